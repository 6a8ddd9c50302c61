import { describe, expect, test } from 'vitest';
import { normalizeUsage } from '../../src/records/run.ts';
import {
  createCostFields,
  createDatasetBuilder,
  createHumanAuthor,
  createRange,
  createReviewerFields,
} from '../support/dataset-builder.ts';
import { createFakeSha } from '../support/records.ts';

const getFirstReviewer = (data) => data.buildReport().reviewers[0];

describe('runs', () => {
  test('are counted by status and reason, with a separate count for zero findings', () => {
    const data = createDatasetBuilder();
    data.addRun('a', 1, 'T');
    data.addRun('a', 2);
    const statuses = ['partial', 'failed', 'failed', 'cancelled', 'skipped', 'running'];
    for (const [index, status] of statuses.entries()) data.addRun('a', 3 + index, '', { status });
    data.addMissingRun('a', 77);
    const { runs, changes, failureRate } = getFirstReviewer(data);
    expect(runs).toEqual({
      ...{ total: 8, completed: 2, zeroFindings: 1, partial: 1, failed: 2, cancelled: 2, skipped: 1, missing: 1 },
      setupFailures: 0,
      selectedOnFindings: 0,
      reasons: [
        { status: 'failed', code: 'timeout', runs: 2 },
        { status: 'partial', code: 'timeout', runs: 1 },
        { status: 'cancelled', code: 'timeout', runs: 1 },
        { status: 'skipped', code: 'timeout', runs: 1 },
        { status: 'cancelled', code: 'left_running', runs: 1 },
      ],
    });
    expect([changes, failureRate.value]).toEqual([5, 3 / 5]);
  });

  test('that are missing are attributed to a reviewer only on a unique match', () => {
    const data = createDatasetBuilder();
    data.addRun('a/one', 1);
    data.addRun('b', 1);
    data.addMissingRun('a-one', 1);
    data.addMissingRun(null, 2);
    const { reviewers, unattributedMissing } = data.buildReport();
    expect([...reviewers.map(({ runs }) => runs.missing), unattributedMissing]).toEqual([1, 0, 1]);
  });

  test('from a source that records no failures have a null failure count', () => {
    const data = createDatasetBuilder();
    data.addRun('a', 1, '', {
      imported: { source: 'other', url: null, credit: 'A data set', failuresRecorded: false },
    });
    expect(data.buildReport()).toMatchObject({
      credits: ['A data set'],
      reviewers: [{ runs: { failed: null }, failureRate: null }],
    });
  });
});

describe('findings', () => {
  test('are counted by label, and precision is TRUE over TRUE and FALSE', () => {
    const data = createDatasetBuilder();
    data.addRun('a', 1, 'T T T F U ? ? ?');
    expect(getFirstReviewer(data)).toMatchObject({
      findings: { total: 8, true: 3, false: 1, uncertain: 1, disputed: 0, pending: 3, duplicates: 0 },
      precision: { value: 0.75, true: 3, labelled: 4, low: 0, high: 1, bounds: { low: 3 / 8, high: 7 / 8 } },
      defectsPerChange: { value: 3, bounds: { low: 3, high: 7 } },
      falsePerChange: { value: 1, bounds: { low: 1, high: 5 } },
    });
  });

  test('are counted by severity, category and anchor, and a repeat within a run is a duplicate', () => {
    const data = createDatasetBuilder();
    const distinctFields = { severity: 'CRITICAL', category: 'security', anchor: 'unknown_file' };
    data.addRun('a', 1, '', { findings: [{}, {}, distinctFields] });
    data.addRun('a', 1, '', { findings: [{}] });
    expect(getFirstReviewer(data).findings).toMatchObject({
      duplicates: 1,
      bySeverity: { MINOR: 0, MAJOR: 3, CRITICAL: 1 },
      byCategory: { correctness: 3, security: 1, performance: 0, maintainability: 0 },
      byAnchor: { added: 3, context: 0, outside_diff: 0, unknown_file: 1 },
    });
  });

  test("are serious by a labeller's severity or the defect's, never by the reviewer's", () => {
    const data = createDatasetBuilder();
    data.addDefect('d1', 1, { severity: 'CRITICAL' });
    const [major, minor, unrated] = data.addRun('a', 1, 'T T T T:d1');
    data.addLabel(major, { severity: 'MAJOR', action: 'FIXED', evidence: 'abc1234' });
    data.addLabel(minor, { severity: 'MINOR', action: 'PLANNED' });
    data.addLabel(unrated, { action: 'ACCEPTED' });
    data.addLabel(unrated, { action: 'DISMISSED', author: createHumanAuthor('second') });
    const { defects, actions } = getFirstReviewer(data);
    expect(defects).toMatchObject({
      confirmed: 4,
      serious: 2,
      unrated: 1,
      fixed: 1,
      bounds: { serious: { low: 2, high: 3 } },
    });
    expect(actions).toEqual({ fixed: 1, planned: 1, accepted: 0, dismissed: 0, disputed: 1 });
  });

  test('without labels give no precision, and set `awaits` on the metrics', () => {
    const data = createDatasetBuilder();
    data.addDefect('d1', 1);
    const [id] = data.addRun('a', 1, '?');
    expect(getFirstReviewer(data)).toMatchObject({ precision: null, defectsPerChange: { awaits: 'labels' } });
    data.addLabel(id, { validity: 'TRUE' });
    expect(getFirstReviewer(data)).toMatchObject({
      defectsPerChange: { value: 1, awaits: null },
      recall: { found: 0, awaits: 'links', bounds: { low: 0, high: 1 } },
    });
  });
});

describe('intervals are clustered by pull request', () => {
  const buildReviewerReport = (add) => {
    const data = createDatasetBuilder();
    for (const pullRequest of createRange(10)) add(data, pullRequest, pullRequest <= 7 ? 'T' : 'F');
    return getFirstReviewer(data);
  };
  const expectedPrecision = { value: 0.7, low: expect.closeTo(0.34223, 4), high: expect.closeTo(0.91277, 4) };

  test.each([
    ['one finding each', 10, (data, number, label) => data.addRun('a', number, label)],
    ['three repeats', 10, (data, number, label) => createRange(3).map(() => data.addRun('a', number, label))],
    [
      'three pushes',
      30,
      (data, number, label) =>
        createRange(3).map((push) => data.addRun('a', number, label, { headSha: createFakeSha([number, push]) })),
    ],
  ])('%s give the same interval', (_, changes, add) => {
    expect(buildReviewerReport(add)).toMatchObject({
      changes,
      pullRequests: 10,
      precision: expectedPrecision,
      defectsPerChange: { value: expect.closeTo(0.7) },
    });
  });

  test('the same number in another repository is another pull request', () => {
    const data = createDatasetBuilder();
    data.addRun('a', 1);
    data.addRun('a', 1, '', { repository: 'acme/till', headSha: createFakeSha('till') });
    expect(data.buildReport()).toMatchObject({ changes: 2, pullRequests: 2 });
  });
});

test('agreement between labellers', () => {
  const data = createDatasetBuilder();
  const ids = data.addRun('a', 1, 'T T F T T');
  for (const [index, validity] of ['TRUE', 'TRUE', 'FALSE', 'FALSE'].entries()) {
    data.addLabel(ids[index], { validity, author: createHumanAuthor('second') });
  }
  // Five TRUE and three FALSE, one pair at odds: 1 - (2/8) / (2*5*3 / (8*7)).
  expect(getFirstReviewer(data).agreement.labellers).toEqual({
    findings: 4,
    agreed: 3,
    value: 0.75,
    alpha: expect.closeTo(8 / 15, 9),
  });
});

test('agreement between repeats excludes failed runs', () => {
  const data = createDatasetBuilder();
  data.addRun('a', 1, 'T:d1 T:d2 T:d3', { findings: [{ line: 1 }, { line: 2 }, { line: 3 }] });
  data.addRun('a', 1, 'T:d1 T:d2', { findings: [{ line: 1 }, { line: 9 }] });
  data.addRun('a', 1, '', { status: 'failed' });
  expect(getFirstReviewer(data).agreement.repeats).toEqual({ changes: 1, sameDefects: 4 / 5, sameFindings: 2 / 5 });
});

test('tokens, time and cost are summed, and one unknown cost leaves the total unknown', () => {
  const data = createDatasetBuilder();
  for (const seconds of createRange(10)) {
    const usage = normalizeUsage({ inputTokens: 100, outputTokens: 7, costUsd: 0.25 });
    data.addRun('a', seconds, '', { usage, finishedAt: `2027-01-01T10:00:${10 + seconds}Z` });
  }
  expect(getFirstReviewer(data).cost).toEqual({
    pricedRuns: 10,
    unpricedRuns: 0,
    totalUsd: 2.5,
    knownUsd: 2.5,
    perRunUsd: 0.25,
  });
  data.addRun('a', 11, '', { status: 'failed' });
  expect(getFirstReviewer(data)).toMatchObject({
    tokens: { runs: 10, input: 1000, output: 70, cacheRead: null },
    latency: { runs: 10, medianSeconds: 15, p90Seconds: 19 },
    cost: { unpricedRuns: 1, totalUsd: null, knownUsd: 2.5 },
  });
});

test('the trend is grouped by weeks that start on Monday', () => {
  const data = createDatasetBuilder();
  data.addRun('a', 1, 'T T F', { startedAt: '2027-01-03T23:59:59Z' });
  data.addRun('a', 2, 'T ?', { startedAt: '2027-01-04T00:00:00Z' });
  data.addRun('a', 3, '', { startedAt: '2027-01-10T12:00:00Z', status: 'failed' });
  expect(getFirstReviewer(data).trend).toMatchObject([
    { week: '2026-12-28', changes: 1, defectsPerChange: 2, falsePerChange: 1, openPerChange: 0, failureRate: 0 },
    {
      week: '2027-01-04',
      changes: 2,
      defectsPerChange: 0.5,
      falsePerChange: null,
      openPerChange: 0.5,
      failureRate: 0.5,
    },
  ]);
});

describe('one name', () => {
  test('with two configurations has two rows and a flag, even if one has only failed runs', () => {
    const data = createDatasetBuilder();
    const [withTemperature, withDefaults] = [
      createReviewerFields('a', { temperature: 1 }),
      createReviewerFields('a', { temperature: null }),
    ];
    data.addRun('a', 1, 'T', { ...withTemperature, ...createCostFields(1) });
    data.addRun('a', 2, '', { ...withDefaults, status: 'failed' });
    const { reviewers, flags } = data.buildReport();
    const keys = [withTemperature, withDefaults].map(({ reviewer }) => reviewer.configKey).sort();
    expect(reviewers.map(({ id, runs }) => [id, runs.total])).toEqual(keys.map((key) => [`a@${key}`, 1]));
    expect(flags).toEqual([{ name: 'a', kind: 'configurations', values: keys }]);
  });

  test.each([
    [{ promptSha256: 'abc' }, { promptSha256: null }],
    [{ adapter: { version: '1.0' } }, { adapter: { version: null } }],
  ])('includes runs that failed before %j was known', (complete, incomplete) => {
    const data = createDatasetBuilder();
    data.addRun('a', 1, 'T', createReviewerFields('a', complete));
    data.addRun('a', 2, '', { ...createReviewerFields('a', incomplete), status: 'failed' });
    expect(data.buildReport()).toMatchObject({
      reviewers: [{ id: 'a', runs: { completed: 1, failed: 1 } }],
      flags: [],
    });
  });

  test('served by two models is flagged', () => {
    const data = createDatasetBuilder();
    for (const [index, model] of ['m-1', 'm-1', 'm-2'].entries())
      data.addRun('a', index + 1, '', { servedModels: [model] });
    expect(data.buildReport()).toMatchObject({
      reviewers: [{ servedModels: { 'm-1': 2, 'm-2': 1 } }],
      flags: [{ name: 'a', kind: 'served-models', values: ['m-1', 'm-2'] }],
    });
  });
});
