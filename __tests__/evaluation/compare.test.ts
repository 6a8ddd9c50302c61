import { describe, expect, test } from 'vitest';
import {
  createCostFields,
  createDatasetBuilder,
  createDistinctFinding,
  createHumanAuthor,
  createPairedDataset,
  createRange,
  createReviewerFields,
} from '../support/dataset-builder.ts';
import { createFakeSha } from '../support/records.ts';

const repeatTrueLabel = (count) => 'T '.repeat(count);

test('the difference is paired, and changes sign when A and B are swapped', () => {
  const data = createDatasetBuilder();
  for (const [index, count] of [2, 3, 1, 2, 4, 2, 1, 3, 2, 2].entries())
    data.addRun('a', index + 1, repeatTrueLabel(count));
  for (const [index, count] of [1, 1, 0, 1, 2, 0, 1, 1, 0, 1].entries())
    data.addRun('b', index + 1, repeatTrueLabel(count));
  const [value, low, high] = [1.4, 0.69527, 2.19698];
  const matchCloseTo = (number) => expect.closeTo(number, 4);
  expect(data.compareReviewers()).toMatchObject({
    verdict: 'a',
    metric: 'defects',
    changes: 10,
    differingPullRequests: 9,
    difference: { value: matchCloseTo(value), low: matchCloseTo(low), high: matchCloseTo(high) },
    metrics: { defects: { a: { value: 2.2, part: 22, whole: 10 }, b: { value: 0.8 } } },
    needs: null,
  });
  expect(data.compareReviewers({ a: 'B', b: 'A' })).toMatchObject({
    verdict: 'b',
    difference: { low: matchCloseTo(-high), high: matchCloseTo(-low) },
  });
});

test('changes that only one reviewer reviewed are excluded and counted', () => {
  const data = createPairedDataset(8, 'T', 'T');
  for (const number of createRange(9)) data.addRun('a', 100 + number, 'T T T');
  data.addRun('b', 101, '', { status: 'cancelled' });
  expect(data.compareReviewers()).toMatchObject({
    verdict: 'inconclusive',
    changes: 8,
    difference: { value: 0 },
    a: { unpairedChanges: 9, findings: { total: 8 } },
    b: { unpairedChanges: 1, unpairedRuns: { cancelled: 1 } },
  });
});

test('the difference is null without a shared change', () => {
  const data = createDatasetBuilder();
  data.addRun('a', 1, 'T');
  data.addRun('b', 1, 'T', { diffBaseSha: createFakeSha('another base') });
  expect(data.compareReviewers()).toMatchObject({ verdict: 'inconclusive', changes: 0, difference: null });
});

describe('a higher finding count does not win', () => {
  test.each([
    ['unlabelled findings', '? ? ? ? ?', '?'],
    ['false findings', 'T F F F F', 'T'],
    ['the same defect again', 'T:d1 T:d1 T:d1', 'T:d1'],
  ])('%s', (_, labelsOfA, labelsOfB) => {
    expect(createPairedDataset(10, labelsOfA, labelsOfB).compareReviewers()).toMatchObject({
      verdict: 'inconclusive',
      difference: { value: 0 },
    });
  });

  test('repeats are averaged', () => {
    const data = createPairedDataset(10, 'T', 'T');
    for (const number of createRange(10)) data.addRun('a', number, 'T');
    expect(data.compareReviewers()).toMatchObject({ verdict: 'inconclusive', changes: 10, difference: { value: 0 } });
  });

  test('thirty pushes to three pull requests give no verdict', () => {
    const data = createDatasetBuilder();
    for (const push of createRange(30)) {
      data.addRun('a', 1 + (push % 3), 'T', { headSha: createFakeSha(push) });
      data.addRun('b', 1 + (push % 3), '', { headSha: createFakeSha(push) });
    }
    expect(data.compareReviewers()).toMatchObject({
      verdict: 'inconclusive',
      changes: 30,
      pullRequests: 3,
      needs: { kind: 'changes' },
    });
  });

  test('a lead that depends on unlinked findings in one file is inconclusive', () => {
    const findings = [{ line: 1 }, { line: 2 }];
    expect(createPairedDataset(10, 'T T', 'T', { findings }).compareReviewers()).toMatchObject({
      verdict: 'inconclusive',
      restsOnUnlinked: true,
    });
    expect(createPairedDataset(10, 'T T', 'T').compareReviewers()).toMatchObject({
      verdict: 'a',
      restsOnUnlinked: false,
    });
  });
});

describe('a failed run', () => {
  test.each([
    ['after reading the change', {}],
    ['before it knew the merge base', { diffBaseSha: null }],
  ])('%s scores zero defects, and is excluded from completedOnly', (_, fields) => {
    const data = createPairedDataset(4, 'T', 'T');
    for (const number of createRange(12)) {
      data.addRun('a', 10 + number, 'T');
      data.addRun('b', 10 + number, '', { status: 'failed', ...fields });
    }
    expect(data.compareReviewers()).toMatchObject({
      verdict: 'a',
      changes: 16,
      difference: { value: 0.75 },
      completedOnly: { verdict: 'inconclusive', changes: 4, difference: { value: 0 } },
      metrics: { 'failure-rate': { verdict: 'a', b: { value: 0.75 } } },
      b: { runs: { completed: 4, failed: 12, zeroFindings: 0 } },
    });
  });

  test('is averaged with its retry', () => {
    const data = createPairedDataset(1, 'T', '', {}, { status: 'failed' });
    data.addRun('b', 1, 'T');
    expect(data.compareReviewers()).toMatchObject({
      difference: { value: 0.5 },
      completedOnly: { difference: { value: 0 } },
    });
  });
});

describe('open labels', () => {
  test('make the verdict inconclusive while they could reverse it', () => {
    const data = createPairedDataset(10, 'T', '? ?');
    expect(data.compareReviewers()).toMatchObject({
      verdict: 'inconclusive',
      difference: { value: 1 },
      bounds: { low: -1, high: 1 },
      needs: { kind: 'labels', labels: 20 },
    });
    for (const id of data.ids.b) data.addLabel(id, { validity: 'FALSE' });
    expect(data.compareReviewers()).toMatchObject({ verdict: 'a', openLabels: 0 });
    for (const id of data.ids.b) data.addLabel(id, { validity: 'TRUE' });
    expect(data.compareReviewers().verdict).toBe('b');
  });

  test('include uncertain and disputed ones', () => {
    expect(createPairedDataset(10, 'T', 'F U').compareReviewers()).toMatchObject({
      verdict: 'inconclusive',
      openLabels: 10,
    });
    const data = createPairedDataset(10, 'T', 'F');
    for (const id of data.ids.b) data.addLabel(id, { validity: 'TRUE', author: createHumanAuthor('second') });
    expect(data.compareReviewers()).toMatchObject({ verdict: 'inconclusive', openLabels: 10 });
  });

  test('do not block a verdict that they cannot reverse', () => {
    expect(createPairedDataset(10, 'T T T ?', 'F ?').compareReviewers()).toMatchObject({
      verdict: 'a',
      bounds: { low: 2, high: 4 },
      openLabels: 20,
    });
  });

  test('count once for identical findings of both reviewers', () => {
    expect(
      createPairedDataset(3, '?', '?', { findings: [{}] }, { findings: [{}] }).compareReviewers().needs,
    ).toMatchObject({
      kind: 'labels',
      labels: 3,
    });
  });
});

test('adding the estimated number of changes gives a verdict', () => {
  const data = createDatasetBuilder();
  let added = 0;
  const addChanges = (changes) => {
    for (const _ of createRange(changes)) {
      data.addRun('a', ++added, ['T T', 'T', ''][added % 3]);
      data.addRun('b', added, ['', '', 'T'][added % 3]);
    }
  };
  addChanges(9);
  const { needs } = data.compareReviewers();
  expect(needs).toMatchObject({ kind: 'changes', labels: 0, toShow: expect.closeTo(2 / 3) });
  // The textbook size for a mean of 2/3 and a variance of 7/4 is (2.17 + 0.84)² * 1.75 / (4/9) = 36.
  expect(9 + needs.changes).toBeGreaterThanOrEqual(36);
  expect(9 + needs.changes).toBeLessThan(45);
  addChanges(needs.changes);
  expect(data.compareReviewers().verdict).toBe('a');
});

test('each metric has its own values and direction', () => {
  const data = createPairedDataset(12, '', '', { status: 'skipped' }, { status: 'skipped' });
  for (const number of createRange(12)) {
    const [one, two] = [`one-${number}`, `two-${number}`];
    data.addDefect(one, number, { severity: 'MINOR' });
    data.addDefect(two, number, { severity: 'CRITICAL' });
    data.addRun('a', number, `T:${one} T:${two} F F F F F F`, createCostFields(0.5));
    data.addRun('b', number, `T:${one}`, createCostFields(0.125));
  }
  const expected = {
    defects: ['a', 2, 1],
    'serious-defects': ['a', 1, 0],
    'false-findings': ['b', 6, 0],
    precision: ['b', 0.25, 1],
    recall: ['a', 1, 0.5],
    'failure-rate': ['inconclusive', 0, 0],
    cost: ['b', 0.5, 0.125],
  };
  for (const [metric, [verdict, a, b]] of Object.entries(expected)) {
    const metrics = { [metric]: { a: { value: a }, b: { value: b } } };
    expect(data.compareReviewers({ metric })).toMatchObject({ metric, verdict, difference: { value: a - b }, metrics });
  }
});

test('serious defects await a rating, and an unknown cost is not compared', () => {
  const result = createPairedDataset(10, 'T T', 'T', createCostFields(1)).compareReviewers({
    metric: 'serious-defects',
  });
  expect(result).toMatchObject({ verdict: 'inconclusive', needs: { kind: 'labels', labels: 30 } });
  expect(result.metrics).toMatchObject({ 'serious-defects': { a: { awaits: 'ratings' } }, cost: { difference: null } });
});

describe('a margin', () => {
  test.each([
    [20, 'T', 'T', 0.25, 'yes'],
    [20, 'T', 'T', 0.01, 'inconclusive'],
    [20, 'T T', 'T', 0.25, 'no'],
    [20, 'T', 'T T', 0, 'yes'],
    [20, 'T ?', 'T', 0.25, 'inconclusive'],
    [5, 'T', 'T', 100, 'inconclusive'],
  ])('on %i changes of "%s" against a cheaper "%s", of %f: %s', (size, labelsOfA, labelsOfB, margin, noWorse) => {
    expect(
      createPairedDataset(size, labelsOfA, labelsOfB, createCostFields(1), createCostFields(0.1)).compareReviewers({
        margin,
      }).margin,
    ).toMatchObject({
      cheaper: 'b',
      noWorse,
    });
  });

  test('is tested for both sides when cost is unknown, on a lower-is-better metric', () => {
    const { margin } = createPairedDataset(20, 'F F', 'F').compareReviewers({ metric: 'false-findings', margin: 0.5 });
    expect(margin).toEqual({ value: 0.5, a: 'no', b: 'yes', cheaper: null, noWorse: null });
  });
});

test('lists the defects that only one side found, and the settings that differ', () => {
  const data = createDatasetBuilder();
  const createFields = (name, temperature) => ({
    ...createReviewerFields(name, { model: 'openai/m', temperature }),
    servedModels: [`m-${name}`],
  });
  const findings = createRange(3).map((index) => createDistinctFinding(index, { path: `lib/${index}.js` }));
  const [, linked] = data.addRun('a', 1, 'T:d1 T:d2 T:d2 F', createFields('a', 0));
  const [, unlinked] = data.addRun('b', 1, 'T:d1 T ?', { ...createFields('b', 1), findings });
  const { onlyA, onlyB, settings } = data.compareReviewers();
  const change = `acme/shop#1 at ${createFakeSha('head 1').slice(0, 7)}`;
  expect(onlyA).toMatchObject([
    { findingId: linked, defectId: 'd2', change, path: 'src/1.js', line: 2, severity: null },
  ]);
  expect(onlyB).toMatchObject([{ findingId: unlinked, defectId: null }]);
  expect(settings).toEqual([
    { setting: 'temperature', a: 0, b: 1 },
    { setting: 'servedModels', a: ['m-a'], b: ['m-b'] },
  ]);
});

test('a name with two configurations selects the latest, or the one with a configKey prefix', () => {
  const data = createPairedDataset(1, 'T', 'T');
  const other = createReviewerFields('a', { temperature: 1 });
  data.addRun('a', 1, 'T T', { ...other, startedAt: '2027-01-01T10:00:01.000Z' });
  expect(data.compareReviewers().a.id).toBe(`a@${other.reviewer.configKey}`);
  expect(data.compareReviewers({ a: `a@${other.reviewer.configKey.slice(0, 8)}` }).difference.value).toBe(1);
});
