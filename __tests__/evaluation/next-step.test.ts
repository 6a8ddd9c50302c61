// The short output of `report` and `compare`: the headline, its length and the next step.
import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { COMMANDS } from '../../src/cli/registry.ts';
import { RUN_FILTER_FLAGS } from '../../src/dataset/filter.ts';
import { createCommandFormatter, quoteShellWord } from '../../src/evaluation/render/command-line.ts';
import { buildComparisonDocument } from '../../src/evaluation/render/comparison-document.ts';
import { buildReportDocument } from '../../src/evaluation/render/report-document.ts';
import { buildQueue } from '../../src/evaluation/sampling/queue.ts';
import { renderText } from '../../src/render/document.ts';
import { runCli } from '../support/bundle.ts';
import { createCostFields, createDatasetBuilder, createPairedDataset, MODEL } from '../support/dataset-builder.ts';

const SHORT = { isVerbose: false, formatCommand: createCommandFormatter('my data', {}) };
const buildShortComparison = (data, options) => buildComparisonDocument(data.compareReviewers(options), SHORT);
/** Splits `line` as a POSIX shell does. */
const splitShellWords = (line) =>
  execFileSync('sh', ['-c', `printf '%s\\0' ${line}`], { encoding: 'utf8' })
    .split('\0')
    .slice(0, -1);

describe('the headline', () => {
  const noisy = createPairedDataset(10, `T:d1 T:d2 ${'F '.repeat(33)}`, 'T:d1 F');

  test('states a trade-off', () => {
    const expected = 'a is better than b on confirmed defects per change, but has 33 times the false findings.';
    expect(buildShortComparison(noisy).headline).toBe(expected);
    expect(buildReportDocument(noisy.buildReport(), SHORT).headline).toBe(expected);
    expect(buildShortComparison(noisy, { metric: 'false-findings' }).headline).toBe(
      'b is better than a on false findings per change, but is worse on confirmed defects per change (1.00 against 2.00).',
    );
  });

  test('gives no value of zero when every run failed', () => {
    const data = createDatasetBuilder();
    data.addRun('a', 1, '', { status: 'failed' });
    data.addDefect('d1', 1);
    const text = renderText(buildReportDocument(data.buildReport(), SHORT));
    expect(text).toMatch(/^No review completed.*\n1 reviewer, 1 change, 1 run: 1 failed \(1 \w+\)\.\n/);
  });

  test("is the margin's answer, with no request for more changes", () => {
    const document = buildShortComparison(createPairedDataset(20, 'T', 'T'), { margin: 0.25 });
    expect(document.headline).toBe('a and b are within 0.25 of each other on confirmed defects per change.');
    expect(renderText(document)).not.toMatch(/Inconclusive|more changes/);
  });
});

describe('the next step of a comparison', () => {
  test.each([
    ['a winner', createPairedDataset(10, 'T F', ''), {}, 'findings --reviewer a --outcome false'],
    [
      'open findings',
      createPairedDataset(10, '?', '?'),
      { metric: 'precision' },
      'triage --compare a b --metric precision',
    ],
    [
      'failures',
      createPairedDataset(10, 'F', '', {}, { status: 'failed' }),
      { metric: 'false-findings' },
      'compare a b --metric failure-rate',
    ],
    [
      'no prices',
      createPairedDataset(10, '', '', createCostFields(1)),
      { metric: 'cost' },
      'report --reviewer a --reviewer b --verbose',
    ],
  ])('with %s', (_, data, options, expected) => {
    expect(buildShortComparison(data, options).nextStep.command).toBe(`reviewset ${expected} --dataset 'my data'`);
  });

  test('with too few changes leads to more runs, and not to the same comparison', async () => {
    const { command } = buildShortComparison(createPairedDataset(3, 'T', '')).nextStep;
    expect(command).toBe('reviewset suite add --help');
    expect(await runCli(splitShellWords(command).slice(1))).toMatchObject({ code: 0 });
  });

  test('opens only the 2 findings that it names', () => {
    const data = createPairedDataset(7, 'T', '');
    const openIds = [8, 9].flatMap((pullRequest) => {
      data.addRun('a', pullRequest, '');
      return data.addRun('b', pullRequest, '?');
    });
    data.addRun('c', 1, '? ? ?');
    data.addRun('a', 10, '? ? ?');
    expect(buildShortComparison(data).nextStep).toEqual({
      purpose: 'label up to 2 open findings',
      command: "reviewset triage --compare a b --dataset 'my data'",
    });
    const { decisions } = buildQueue(data.readForEvaluation(), { reviewers: { a: 'a', b: 'b' } });
    expect(decisions.flatMap(({ findingIds }) => findingIds).sort()).toEqual(openIds.sort());
  });

  test('asks for the 6 differing pull requests that a verdict takes', () => {
    const { needs } = createPairedDataset(
      4,
      'T:d1 T:d2 T:d3 T:d4 T:d5 T:d6',
      'T:d1 T:d2 T:d3 T:d4 T:d5 T:d6',
    ).compareReviewers();
    expect(needs.changes).toBeGreaterThanOrEqual(6);
  });

  test('runs as printed, with the dataset, the filters and quoted names', async () => {
    const data = createDatasetBuilder();
    const names = ["it's $(a)", 'b, "c"'];
    for (const name of names) data.addRun(name, 1, 'T');
    const { stdout } = await data.runCli('report', '--since', '2020-01-01');
    const [program, ...args] = splitShellWords(stdout.trimEnd().split('\n').at(-1));
    expect([program, ...args]).toEqual([
      'reviewset',
      'compare',
      names[1],
      names[0],
      '--since',
      '2020-01-01T00:00:00.000Z',
      '--dataset',
      data.dataset,
    ]);
    expect(await runCli(args)).toMatchObject({ code: 0, stdout: expect.stringContaining('Inconclusive') });
  });
});

test('a shell reads back any quoted word', () => {
  const words = fc.sample(fc.string(), { seed: 1, numRuns: 300 });
  expect(splitShellWords(words.map(quoteShellWord).join(' '))).toEqual(words);
});

test('the short comparison fits one screen, names failures, and repeats no line', async () => {
  const data = createPairedDataset(10, 'T F ?', 'T', createCostFields(1), createCostFields(2));
  data.addRun('a', 1, '', { status: 'failed' });
  const lines = (await data.runCli('compare', 'a', 'b')).stdout.trimEnd().split('\n');
  expect(lines.length).toBeLessThanOrEqual(24);
  expect(lines.join('\n')).toMatch(/a, 11 runs: 10 completed, 1 failed \(1 \w+\)/);
  expect(new Set(lines.filter(Boolean)).size).toBe(lines.filter(Boolean).length);
  expect((await data.runCli('compare', 'a', 'b', '--verbose')).stdout).toContain('Runs on the shared changes');
});

test("a judge's values without human labels are marked as unverified", () => {
  const data = createPairedDataset(10, '?', '?');
  for (const id of data.ids.a) data.addLabel(id, { validity: 'TRUE', author: MODEL });
  for (const id of data.ids.b) data.addLabel(id, { validity: 'FALSE', author: MODEL });
  expect(renderText(buildShortComparison(data))).toMatch(/^Inconclusive.*\nUnverified, from the judge alone: a has /);
  expect(renderText(buildReportDocument(data.buildReport(), SHORT))).toContain(
    'unverified: defects per change by the judge alone',
  );
});

test('an estimate from a sample is shown with its counts, and not as its worst-case bounds', () => {
  const data = createPairedDataset(60, '? ? ?', '?');
  const { decisions } = buildQueue(data.readForEvaluation(), { reviewers: { a: 'a', b: 'b' }, limit: 60 });
  for (const id of decisions.flatMap(({ findingIds }) => findingIds))
    data.addLabel(id, { validity: 'TRUE', defectIds: [] });
  const texts = [buildShortComparison(data), buildReportDocument(data.buildReport(), SHORT)].map(renderText);
  for (const text of texts) {
    expect(text).toMatch(/about [23]\.\d\d/);
    expect(text).toContain('People labelled 60 findings; 180 more are estimated from a random sample of 60 decisions.');
  }
});

test.each(['report', 'compare', 'findings', 'missed', 'triage', 'export csv', 'export sarif'])(
  '%s takes every run filter',
  async (name) => {
    const { flags } = await COMMANDS[name].load();
    expect(Object.keys(flags)).toEqual(expect.arrayContaining(Object.keys(RUN_FILTER_FLAGS)));
  },
);
