import { readFileSync } from 'node:fs';
import path from 'node:path';
import { describe, expect, test } from 'vitest';
import { readDataset } from '../../src/dataset/read-labels.ts';
import { runCli } from '../support/bundle.ts';
import { createScratchDirectory } from '../support/scratch.ts';

const directory = process.env.REVIEWSET_BENCHMARKS;
if (!directory) throw new Error('Set REVIEWSET_BENCHMARKS to a directory with martian/, aacr/ and expected.json.');
const readJson = (...names) => JSON.parse(readFileSync(path.join(directory, ...names), 'utf8'));
const expected = readJson('expected.json');
const judges = Object.keys(expected.martian.judges);

async function runCommand(dataset, ...args) {
  const { code, stderr, json } = await runCli([...args, '--dataset', dataset, '--json']);
  expect(code, stderr).toBe(0);
  return json();
}

const importJudge = (dataset, judge) =>
  runCommand(dataset, 'import', 'martian', path.resolve(directory, 'martian'), '--judge', judge);

/** A judge lists a text once, though a tool's review holds it twice. Here both copies are findings, and both FALSE. */
function countRepeatedFalseTexts(judge, tool) {
  const candidates = readJson('martian/results', judge, 'candidates.json');
  const copies = Object.entries(readJson('martian/results', judge, 'evaluations.json')).flatMap(([url, tools]) =>
    (tools[tool]?.false_positives ?? []).flatMap(({ candidate }) =>
      (candidates[url]?.[tool] ?? []).filter(({ text }) => text === candidate).slice(1),
    ),
  );
  return copies.length;
}

function getCountsByName(reviewers) {
  const counts = reviewers.map(({ name, recall, findings }) => [name, [recall.found, recall.known, findings.false]]);
  return Object.fromEntries(counts);
}

describe.each(judges)('Martian under %s', (judge) => {
  const dataset = createScratchDirectory();

  test('the report gives the published tp, tp + fn and fp for every tool', async () => {
    await importJudge(dataset, judge);
    const published = Object.entries(expected.martian.judges[judge]).map(([tool, { tp, fn, fp }]) => {
      return [tool, [tp, tp + fn, fp + (judge.includes('opus') ? 0 : countRepeatedFalseTexts(judge, tool))]];
    });
    const { reviewers } = await runCommand(dataset, 'report', '--model-labels');
    expect(getCountsByName(reviewers)).toEqual(Object.fromEntries(published));
    expect(await importJudge(dataset, judge)).toMatchObject({ runs: 0, labels: 0, defects: 0 });
    await runCommand(dataset, 'verify');
  });

  test("match's confident links reach F1 0.84 against the judge", async () => {
    const { rowsByFinding } = readDataset(dataset, true);
    const judged = new Set(
      [...rowsByFinding.values()]
        .flat()
        .flatMap(({ findingId, defectIds = [] }) => defectIds.map((id) => findingId + id)),
    );
    const links = (await runCommand(dataset, 'match')).filter(({ confident, defectId }) => confident && defectId);
    const agreed = links.filter(({ findingId, defectId }) => judged.has(findingId + defectId));
    expect((2 * agreed.length) / (links.length + judged.size)).toBeGreaterThanOrEqual(0.84);
  });
});

test('all judges in one dataset give the counts that each gives alone', async () => {
  const combinedDataset = createScratchDirectory();
  const alone = [];
  for (const judge of judges) {
    const singleJudgeDataset = createScratchDirectory();
    await Promise.all([importJudge(combinedDataset, judge), importJudge(singleJudgeDataset, judge)]);
    alone.push(...(await runCommand(singleJudgeDataset, 'report', '--model-labels')).reviewers);
  }
  const getCountsByConfigKey = (reviewers) =>
    getCountsByName(reviewers.map((one) => ({ ...one, name: one.configKey })));
  const { reviewers } = await runCommand(combinedDataset, 'report', '--model-labels');
  expect(getCountsByConfigKey(reviewers)).toEqual(getCountsByConfigKey(alone));
});

test('AACR gives the published true and false counts for every model', async () => {
  const dataset = createScratchDirectory();
  await runCommand(dataset, 'import', 'aacr', path.resolve(directory, 'aacr'));
  const { reviewers } = await runCommand(dataset, 'report');
  const counts = reviewers.map(({ name, findings }) => {
    return [name === 'human' ? '' : name, { positive: findings.true, negative: findings.false }];
  });
  expect(Object.fromEntries(counts)).toEqual(expected.aacr.by_source_model);
  expect(reviewers.filter(({ recall }) => recall !== null)).toEqual([]);
  await runCommand(dataset, 'verify');
});
