// `queue` through the bundle, and its decisions on stored datasets.
import { expect, test } from 'vitest';
import { readEvaluationDataset } from '../../src/evaluation/evaluation-dataset.ts';
import { buildQueue } from '../../src/evaluation/sampling/queue.ts';
import {
  createDatasetBuilder,
  createDistinctFinding,
  createPairedDataset,
  createRange,
  MODEL,
} from '../support/dataset-builder.ts';

const readQueue = ({ dataset }, options) =>
  buildQueue(
    readEvaluationDataset(dataset, () => null),
    { reviewers: { a: 'a', b: 'b' }, ...options },
  );

test('labelling the queue gives a verdict from a fraction of the findings', async () => {
  const data = createPairedDataset(50, '? ? ?', '? ? ?');
  data.addLabel(data.ids.a[0], { validity: 'FALSE', evidence: 'the reason of the model', author: MODEL });
  const { stdout } = await data.runCli('queue', 'a', 'b', '--limit', '300');
  expect(stdout).toMatch(/^The next 300 decisions\./);
  expect(stdout).toContain('reviewset triage --compare a b');
  expect(stdout).not.toMatch(/FALSE|the reason of the model/);

  const decisions = (await data.runCli('queue', 'a', 'b', '--limit', '30', '--json')).json();
  for (const [findingId] of decisions.map(({ findingIds }) => findingIds))
    data.addLabel(findingId, { validity: data.ids.a.includes(findingId) ? 'TRUE' : 'FALSE' });
  expect((await data.runCli('compare', 'a', 'b', '--json')).json()).toMatchObject({
    verdict: 'a',
    difference: { value: expect.closeTo(3) },
    sampling: { labelledFindings: 30, estimatedFindings: 270, sampleSize: 30 },
  });
  expect((await data.runCli('queue', 'a', 'b', '--json')).json()).toEqual([]);
});

test('one operand is an input error', async () => {
  const { code, stderr } = await createPairedDataset(1, '?', '?').runCli('queue', 'a');
  expect([code, stderr]).toEqual([2, expect.stringContaining('Name two reviewers')]);
});

test('a decision groups the findings of one defect, on shared changes only', () => {
  const data = createDatasetBuilder();
  const fields = { findings: [createDistinctFinding('shared')] };
  const [a, b, c] = ['a', 'b', 'c'].flatMap((name) => data.addRun(name, 1, '?', fields));
  const unpaired = data.addRun('a', 2, '?');
  expect(readQueue(data).decisions).toEqual([{ findingIds: [a, b], needs: ['labels'] }]);
  const reportIds = readQueue(data, { reviewers: null }).decisions.map(({ findingIds }) => findingIds);
  expect(reportIds).toEqual(expect.arrayContaining([[a, b, c], unpaired]));
});

test('the metric selects the decisions', () => {
  const data = createPairedDataset(2, 'T', 'U');
  const listNeeds = (metric) => readQueue(data, { metric }).decisions.flatMap(({ needs }) => needs);
  expect(['defects', 'cost', 'serious-defects'].map(listNeeds)).toEqual([[], [], ['ratings', 'ratings']]);
  const pendingIds = [3, 4].map((pullRequest) => ['a', 'b'].flatMap((name) => data.addRun(name, pullRequest, '?')));
  data.addDefect('d1', 3);
  const recallIds = readQueue(data, { metric: 'recall' }).decisions.flatMap(({ findingIds }) => findingIds);
  expect(recallIds.sort()).toEqual(pendingIds[0].sort());
});

test('repeats that the matcher does not group are counted once in a sample', () => {
  const data = createDatasetBuilder();
  for (const pullRequest of createRange(60)) {
    // The copies share a line and no term, so they are suspected duplicates in separate decisions.
    const findings = createRange(3).map((copy) => createDistinctFinding(`${pullRequest} ${copy}`));
    data.addRun('a', pullRequest, '? ? ?', { findings });
    data.addRun('b', pullRequest, '?');
  }
  const labelDecisions = (decisions) => {
    for (const { findingIds } of decisions) data.addLabel(findingIds[0], { validity: 'TRUE', defectIds: ['1'] });
  };
  const initial = readQueue(data).decisions;
  labelDecisions(initial.slice(0, 100));
  const { verdict, sampleSize, decisions } = readQueue(data);
  expect([verdict, sampleSize]).toEqual(['inconclusive', 100]);
  expect(decisions[0]).not.toEqual(initial[100]);
  labelDecisions(decisions.slice(0, 60));
  const { difference } = readQueue(data);
  expect(difference.low).toBeLessThan(0);
  expect(difference.high).toBeLessThan(1.5);
});
