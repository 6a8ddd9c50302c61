// Each test runs the bundled CLI on a dataset in which some result is unknown or a run failed.
import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { extractRunId } from '../../src/records/ids.ts';
import {
  createCostFields,
  createDatasetBuilder,
  createDistinctFinding,
  createPairedDataset,
  createRange,
} from '../support/dataset-builder.ts';

const FAILED = { status: 'failed' };

const getComparison = async (data, ...flags) => (await data.runCli('compare', 'a', 'b', '--json', ...flags)).json();
const getReviewers = async (data) => (await data.runCli('report', '--json')).json().reviewers;
const getOutput = async (data, ...args) => (await data.runCli(...args)).stdout.replace(/ +/g, ' ');
const createReplayFields = (round) => ({ replay: { suite: 'nightly', round, case: 'one', repeat: 1 } });

test('one defect reported in three files does not win', async () => {
  const findings = ['cart', 'order', 'invoice'].map((name) => ({
    path: `src/${name}.js`,
    title: `The ${name} total omits the last item`,
  }));
  expect(await getComparison(createPairedDataset(10, 'T T T', 'T', { findings }))).toMatchObject({
    verdict: 'inconclusive',
    restsOnUnlinked: true,
    bounds: { low: 0, high: 2 },
    unresolved: { duplicates: 20 },
  });
});

test('a 401 before each completed run is shown and not scored', async () => {
  const data = createPairedDataset(10, 'T', 'T');
  const reason = { code: 'auth_error', message: 'HTTP 401' };
  for (const pullRequest of createRange(10)) data.addRun('b', pullRequest, '', { ...FAILED, reason });
  expect(await getComparison(data)).toMatchObject({
    verdict: 'inconclusive',
    difference: { value: 0 },
    metrics: { 'failure-rate': { b: { value: 0 } } },
    b: { runs: { completed: 10, failed: 10, setupFailures: 10 } },
  });
});

test.each([18, 30])('failing %i of 30 runs wins on neither cost nor false findings', async (failureCount) => {
  const data = createDatasetBuilder();
  for (const pullRequest of createRange(30)) {
    if (pullRequest <= failureCount) data.addRun('a', pullRequest, '', { ...FAILED, ...createCostFields(0.001) });
    else data.addRun('a', pullRequest, 'T F', createCostFields(0.1));
    data.addRun('b', pullRequest, 'T F', createCostFields(0.1));
  }
  const { metrics, margin } = await getComparison(data, '--margin', '0.1');
  expect(Object.values(metrics).map(({ verdict }) => verdict)).not.toContain('a');
  expect(margin.cheaper).not.toBe('a');
  const [{ costPerChange, falsePerChange, trend }] = await getReviewers(data);
  expect([costPerChange?.value, falsePerChange?.value]).toEqual(
    failureCount < 30 ? [expect.closeTo(0.1), 1] : [undefined, undefined],
  );
  expect(trend[0].falsePerChange).toBe(failureCount < 30 ? 1 : null);
});

test('pending findings are not shown as zero defects', async () => {
  const data = createPairedDataset(10, '? ? ?', '? ? ?');
  data.addLabel(data.ids.a[0], { validity: 'FALSE' });
  const [{ defectsPerChange, trend }] = await getReviewers(data);
  expect(defectsPerChange).toMatchObject({ value: null, awaits: 'labels', bounds: { low: 0, high: 2.9 } });
  expect(trend[0].defectsPerChange).toBeNull();
  for (const command of [['report'], ['compare', 'a', 'b']]) {
    const page = await getOutput(data, ...command, '--format', 'html');
    expect(page).toContain('not labelled: up to 2.90');
    expect(page).not.toContain('0.00');
  }
});

test.each([
  ['unlabelled', '?', 'labels'],
  ['unlinked', 'T', 'links'],
])('%s findings are not misses', async (_, otherLabel, awaits) => {
  const data = createDatasetBuilder();
  for (const pullRequest of createRange(6)) {
    data.addDefect(`d${pullRequest}`, pullRequest);
    data.addRun('a', pullRequest, pullRequest === 1 ? 'T:d1' : otherLabel);
  }
  const [{ recall }] = await getReviewers(data);
  expect(recall).toMatchObject({ value: null, awaits, bounds: { low: expect.closeTo(1 / 6), high: 1 } });
});

test('a defect recorded after a TRUE label is not linked yet', async () => {
  const data = createDatasetBuilder();
  data.addRun('a', 1, 'T');
  data.addDefect('d1', 1, { path: 'src/0.js', line: 2 });
  expect(await getOutput(data, 'report', '--verbose')).toContain('– not linked: up to 100%');
});

test('a pending finding of the other reviewer prevents a confirmed "found only by" entry', async () => {
  const data = createDatasetBuilder();
  const finding = createDistinctFinding('shared');
  data.addRun('a', 1, 'T', { findings: [finding] });
  data.addRun('b', 1, '?', { findings: [{ ...finding, explanation: 'A different explanation.' }] });
  const [findingId] = data.addRun('a', 2, 'T');
  data.addRun('b', 2, '?', { findings: [createDistinctFinding('other', { path: 'lib/other.js' })] });
  expect((await getComparison(data)).onlyA).toMatchObject([{ findingId, unconfirmed: true }]);
});

test('runs are paired within a round', async () => {
  const data = createPairedDataset(8, 'T', 'T', createReplayFields('shared'), createReplayFields('shared'));
  for (const pullRequest of createRange(8)) {
    data.addRun('a', pullRequest, '', createReplayFields('alone'));
    data.addRun('b', pullRequest, 'T T T');
  }
  expect(await getComparison(data)).toMatchObject({
    difference: { value: 0 },
    pairedAcrossRounds: false,
    a: { unpairedRuns: { total: 8 } },
    b: { unpairedRuns: { total: 8 } },
  });
});

test('the cost is unknown when only failed runs have a price', async () => {
  const data = createPairedDataset(8, 'T', 'T', {}, createCostFields(0.1));
  for (const pullRequest of createRange(4))
    data.addRun('a', 8 + pullRequest, '', { ...FAILED, ...createCostFields(0.002) });
  const [{ cost, costPerChange }] = await getReviewers(data);
  expect([cost.perRunUsd, cost.totalUsd, costPerChange?.value ?? null]).toEqual([null, null, null]);
  expect(await getOutput(data, 'report', '--format', 'html')).toContain('Cost unknown: a.');
});

test('a source that has a run only with findings has no per-change metric', async () => {
  const fields = { imported: { source: 'aacr', url: null, credit: 'AACR-Bench', failuresRecorded: false } };
  const data = createPairedDataset(8, 'T F', 'T', fields, fields);
  expect((await getReviewers(data))[0]).toMatchObject({
    defectsPerChange: null,
    falsePerChange: null,
    precision: { value: 0.5 },
  });
  expect(await getComparison(data)).toMatchObject({ verdict: 'inconclusive', difference: null });
});

test('a count has no interval when one of ten pull requests has findings', async () => {
  const data = createPairedDataset(9, '', '');
  data.addRun('a', 10, 'T T T');
  data.addRun('b', 10, 'T');
  expect((await getReviewers(data))[0].defectsPerChange).toMatchObject({ value: 0.3, low: null, high: null });
  expect((await getComparison(data)).difference).toMatchObject({ low: null, high: null });
});

test('a finding that is marked FIXED without a validity is within the bounds of fixed defects', async () => {
  const data = createDatasetBuilder();
  data.addLabel(data.addRun('a', 1, '?')[0], { action: 'FIXED', evidence: 'abc1234' });
  expect((await getReviewers(data))[0]).toMatchObject({
    actions: { fixed: 1 },
    defects: { bounds: { fixed: { low: 0, high: 1 } } },
  });
});

test('the verdict is inconclusive if the damaged runs could reverse it', async () => {
  const data = createPairedDataset(14, 'T T', 'T');
  for (const findingId of data.ids.b.slice(0, 6)) {
    writeFileSync(path.join(data.dataset, 'runs', extractRunId(findingId), 'findings.ndjson'), '{');
  }
  expect(await getComparison(data)).toMatchObject({
    verdict: 'inconclusive',
    restsOnDamage: true,
    damagedRecordCount: 6,
  });
});
