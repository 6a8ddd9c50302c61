import { readFileSync } from 'node:fs';
import path from 'node:path';
import { describe, expect, test } from 'vitest';
import { readDataset } from '../../src/dataset/read-labels.ts';
import { sampleChanges } from '../../src/labels/changes.ts';
import { runCli } from '../support/bundle.ts';
import { createCostFields, createDatasetBuilder, createPairedDataset } from '../support/dataset-builder.ts';
import { createScratchDirectory } from '../support/scratch.ts';

const anyNumber = expect.any(Number);
const clearLeadDataset = createPairedDataset(10, 'T:d1 T F', 'T:d1', createCostFields(1), createCostFields(0.1));
clearLeadDataset.addDefect('d1', 1);

test('report --json has the documented fields', async () => {
  const result = await clearLeadDataset.runCli('report', '--json');
  expect(result.code).toBe(0);
  expect(result.json().reviewers[0]).toMatchObject({
    name: 'a',
    configKey: expect.stringMatching(/^v1-/),
    runs: { completed: 10, zeroFindings: 0, partial: 0, failed: 0, cancelled: 0, skipped: 0, missing: 0 },
    findings: { total: 30, true: 20, false: 10, uncertain: 0, disputed: 0, pending: 0, duplicates: 0 },
    precision: { value: 2 / 3, low: anyNumber, high: anyNumber },
    recall: { found: 1, known: 1, value: 1, low: 0, high: 1 },
  });
});

test('compare --json has the documented fields, and accepts a metric and a margin', async () => {
  expect((await clearLeadDataset.runCli('compare', 'a', 'b', '--json')).json()).toMatchObject({
    verdict: 'a',
    metric: 'defects',
    changes: 10,
    difference: { value: 1, low: anyNumber, high: anyNumber },
  });
  const result = await clearLeadDataset.runCli(
    'compare',
    'a',
    'b',
    '--json',
    '--metric',
    'false-findings',
    '--margin',
    '0.1',
  );
  expect(result.json()).toMatchObject({
    verdict: 'b',
    metric: 'false-findings',
    margin: { cheaper: 'b', noWorse: 'yes' },
  });
});

test('one pull request has an unbounded interval, and an inconclusive verdict exits 0', async () => {
  const result = await createPairedDataset(1, 'T', '').runCli('compare', 'a', 'b', '--json');
  expect(result.code).toBe(0);
  expect(result.json()).toMatchObject({ verdict: 'inconclusive', difference: { value: 1, low: null, high: null } });
});

test('--sample selects the same changes as the triage page', async () => {
  const data = createPairedDataset(20, '?', '');
  const { changes } = readDataset(data.dataset);
  const sample = sampleChanges(changes, 8, '1');
  expect(sampleChanges(changes.toReversed(), 12, '1').slice(0, 8)).toEqual(sample);
  for (const { runs } of sample) data.addLabel(runs[0].findings[0].finding.findingId, { validity: 'TRUE' });
  const runComparison = async (...flags) =>
    (await data.runCli('compare', 'a', 'b', '--json', '--sample', '8', ...flags)).json();
  expect(await runComparison()).toMatchObject({ verdict: 'a', changes: 8, openLabels: 0 });
  expect((await runComparison('--seed', 'other')).openLabels).toBeGreaterThan(0);
});

describe('filters', () => {
  const data = createDatasetBuilder();
  const createReplay = (round) => ({ suite: 'nightly', round, case: 'one', repeat: 1 });
  data.addRun('a', 1, '', { startedAt: '2027-01-01T23:59:59Z' });
  data.addRun('b', 2, '', { startedAt: '2027-01-02T00:00:00Z', repository: 'acme/till' });
  data.addRun('c', 3, '', { startedAt: '2027-01-03T12:00:00Z', replay: createReplay('first') });
  data.addRun('d', 3, '', { startedAt: null, replay: createReplay('second') });

  test.each([
    ['--repository ACME/till', 'b'],
    ['--since 2027-01-02', 'bc'],
    ['--until 2027-01-02', 'ab'],
    ['--suite nightly', 'cd'],
    ['--suite nightly --round second', 'd'],
    ['--repository acme/none', ''],
    ['--pull-request 3', 'cd'],
    ['--reviewer B', 'b'],
  ])('%s', async (flags, names) => {
    const { reviewers } = (await data.runCli('report', '--json', ...flags.split(' '))).json();
    expect(reviewers.map(({ name }) => name).join('')).toBe(names);
  });
});

test('--output infers the format from the file extension, and prints the text', async () => {
  const outputDirectory = createScratchDirectory();
  for (const [name, start] of Object.entries({ 'new/page.HTML': '<!doctype html>', 'summary.md': '## a against b' })) {
    const { stdout } = await clearLeadDataset.runCli('compare', 'a', 'b', '--output', path.join(outputDirectory, name));
    expect(stdout).toMatch(/^a is better than b on confirmed defects per change, but /);
    expect(readFileSync(path.join(outputDirectory, name), 'utf8').slice(0, start.length)).toBe(start);
  }
});

test.each([
  ['compare a zebra', 'The reviewers are: a, b.'],
  ['compare a A', 'Name two different reviewers'],
  ['compare a b --metric findings', 'defects'],
  ['compare a b --metric recall --margin 5', 'Write 5 percentage points as 0.05'],
  ['report --since 02/01/2027', 'a date such as'],
  ['report --since 2027-02-01 --until 2027-01-01', 'Swap them'],
  ['report --output report.pdf', '.html, .md or .txt'],
  ['report --prices absent.yml', 'absent.yml'],
])('%s exits 2', async (line, message) => {
  expect(await clearLeadDataset.runCli(...line.split(' '))).toMatchObject({
    code: 2,
    stdout: '',
    stderr: expect.stringContaining(message),
  });
});

test('a single run directory is accepted as a dataset', async () => {
  const [{ directory }] = readDataset(clearLeadDataset.dataset).runs;
  const { reviewers } = (await runCli(['report', '--json', '--dataset', directory])).json();
  expect(reviewers).toMatchObject([{ name: 'a', findings: { pending: 3 } }]);
});
