// The sampled estimates and the queue, on simulated datasets in memory.
import jStat from 'jstat';
import { describe, expect, test } from 'vitest';
import { compareReviewers } from '../../src/evaluation/compare.ts';
import { buildReport } from '../../src/evaluation/report.ts';
import { buildQueue } from '../../src/evaluation/sampling/queue.ts';
import { resolveDatasetLabels } from '../../src/labels/resolve.ts';
import { FINAL_LEVEL_FRACTION } from '../../src/stats/intervals.ts';
import { DEFAULT_SIGNIFICANCE_LEVEL, listInterimAnalyses } from '../../src/stats/sequential.ts';
import {
  createAccurateJudge,
  createSimulatedDataset,
  REVIEWERS,
  simulateLabelling,
} from '../support/labelling-simulation.ts';
import { createSeededRandom } from '../support/simulated-reviews.ts';

const LARGE_LEAD = { recall: { a: 0.3, b: 0.7 } };
const EQUAL_RECALL = { recall: { a: 0.4, b: 0.4 } };
const getWidth = ({ low, high }) => high - low;

function createSimulation(overrides = {}) {
  const simulation = createSimulatedDataset(7, { pullRequests: 300, ...overrides });
  const { dataset, labelFindings, problemByFindingId } = simulation;
  const listQueue = (limit) =>
    buildQueue(dataset, { reviewers: REVIEWERS, limit }).decisions.map((one) => one.findingIds);
  return {
    ...simulation,
    problems: [...new Set(problemByFindingId.values())],
    listQueue,
    labelQueue: (limit) => listQueue(limit).map((findingIds) => labelFindings(findingIds)),
    compare: (options) => compareReviewers(dataset, { ...REVIEWERS, ...options }),
  };
}

test.each([50, 200, 100_000])('the interim analyses of %i units spend their part of the significance level', (size) => {
  createSeededRandom(size);
  const boundaries = listInterimAnalyses(size).map(({ sampleSize, levelFraction }) => ({
    sampleSize,
    quantile: jStat.normal.inv(1 - (levelFraction * DEFAULT_SIGNIFICANCE_LEVEL) / 2, 0, 1),
  }));
  const crossesBoundary = () => {
    let total = 0;
    return boundaries.some(({ sampleSize, quantile }, index) => {
      total += jStat.randn() * Math.sqrt(sampleSize - (boundaries[index - 1]?.sampleSize ?? 0));
      return Math.abs(total) > quantile * Math.sqrt(sampleSize);
    });
  };
  const trialCount = 50_000;
  const errorRate = Array.from({ length: trialCount }, crossesBoundary).filter(Boolean).length / trialCount;
  const expectedMaximum = (1 - FINAL_LEVEL_FRACTION) * DEFAULT_SIGNIFICANCE_LEVEL;
  expect(errorRate).toBeGreaterThan(0.005);
  expect(errorRate).toBeLessThan(expectedMaximum + 2 * Math.sqrt(expectedMaximum / trialCount));
});

describe('the order', () => {
  test('is the same after labelling, with a judge, and for the report', () => {
    const { dataset, listQueue, labelQueue } = createSimulation();
    const expected = listQueue();
    expect(buildQueue(dataset, {}).decisions.map(({ findingIds }) => findingIds)).toEqual(expected);
    dataset.modelRowsByFinding.set(expected[3][0], [{ validity: 'TRUE', author: { id: 'judge', kind: 'model' } }]);
    labelQueue(45);
    expect(listQueue()).toEqual(expected.slice(45));
  });

  test('keeps the relative order of existing decisions when runs are added', () => {
    const before = createSimulation({ pullRequests: 100 }).listQueue().map(String);
    const after = createSimulation().listQueue().map(String);
    expect(after.filter((decision) => before.includes(decision))).toEqual(before);
  });

  test('audits shared groups at a lower rate', () => {
    const decisions = createSimulation({ pullRequests: 1000 }).listQueue();
    const getSharedFraction = (list) => list.filter(({ length }) => length > 1).length / list.length;
    const ratio = getSharedFraction(decisions.slice(0, 500)) / getSharedFraction(decisions);
    expect(ratio).toBeGreaterThan(0.3);
    expect(ratio).toBeLessThan(0.75);
  });
});

test('a sample gives a verdict, and its intervals cover the fully labelled values', () => {
  const { dataset, labelQueue, compare } = createSimulation(LARGE_LEAD);
  labelQueue(180);
  const [sampled, sampledReport] = [compare(), buildReport(dataset)];
  expect(sampled).toMatchObject({ verdict: 'b', sampling: { sampleSize: 180, remainingDecisions: 0 } });
  expect(sampled.bounds.high).toBeGreaterThan(0);
  labelQueue();
  const [complete, completeReport] = [compare(), buildReport(dataset)];
  const expectCovered = (interval, { value }) => {
    expect(interval.low).toBeLessThan(value);
    expect(interval.high).toBeGreaterThan(value);
  };
  for (const name of ['defects', 'false-findings', 'precision']) {
    expect(sampled.metrics[name].a.isEstimated).toBe(true);
    expect(complete.metrics[name].a.isEstimated).toBeUndefined();
    expectCovered(sampled.metrics[name].difference, complete.metrics[name].difference);
  }
  for (const key of ['defectsPerChange', 'falsePerChange', 'precision']) {
    expect(sampledReport.reviewers[1][key].isEstimated).toBe(true);
    expectCovered(sampledReport.reviewers[1][key], completeReport.reviewers[1][key]);
  }
  expect(sampled.metrics['serious-defects'].a).toMatchObject({ value: null, awaits: 'ratings' });
});

test('looking after every batch gives the same first verdict as looking at each analysis', () => {
  const overrides = { pullRequests: 200, recall: { a: 0.35, b: 0.6 } };
  const getLastLook = (everyBatch) => simulateLabelling(3, overrides, { everyBatch, stopAtVerdict: true }).at(-1);
  expect(getLastLook(true)).toMatchObject({ ...getLastLook(false), verdict: 'b' });
});

describe('predictions', () => {
  const getSampledWidth = (prepare) => {
    const simulation = createSimulation({ pullRequests: 600 });
    prepare(simulation);
    simulation.labelQueue(100);
    return getWidth(simulation.compare().difference);
  };
  const addModelRows = ({ dataset, problemByFindingId }, predict) => {
    for (const [findingId, problem] of problemByFindingId) {
      const row = { findingId, validity: predict(problem) ? 'TRUE' : 'FALSE', author: { id: 'judge', kind: 'model' } };
      if (!dataset.rowsByFinding.has(findingId)) dataset.modelRowsByFinding.set(findingId, [row]);
    }
  };
  const addSignals = ({ dataset, problemByFindingId }) => {
    dataset.signals = new Map([...problemByFindingId].map(([id, { isTrue }]) => [id, { linesChanged: isTrue }]));
  };

  test.each([
    ['a correct judge', (simulation) => addModelRows(simulation, ({ isTrue }) => isTrue)],
    ['a judge that is always wrong', (simulation) => addModelRows(simulation, ({ isTrue }) => !isTrue)],
    ['outcome signals', addSignals],
  ])('from %s narrow the interval', (_, prepare) => {
    expect(getSampledWidth(prepare)).toBeLessThan(0.7 * getSampledWidth(() => {}));
  });

  test('from the labels of an earlier round narrow the interval', () => {
    const { dataset, problemByFindingId, labelFindings, problems } = createSimulation({ pullRequests: 600 });
    for (const { findingIds } of problems) labelFindings(findingIds);
    const laterRuns = dataset.runs.map(({ run, findings }) => ({
      directory: '',
      run: {
        ...run,
        runId: `later-${run.runId}`,
        startedAt: '2027-03-01T00:00:00Z',
        replay: { suite: 's', round: '2' },
      },
      findings: findings.map((one) => {
        const findingId = `later-${one.finding.findingId}`;
        return { ...one, fingerprint: findingId, finding: { ...one.finding, findingId } };
      }),
    }));
    const computeWidth = (earlierRows) => {
      const resolve = (triage) =>
        resolveDatasetLabels([...dataset.runs, ...laterRuns], { triage, defects: [], missing: [] }, false);
      const { decisions } = buildQueue(resolve(earlierRows), { reviewers: REVIEWERS, limit: 100 }, { round: '2' });
      const rows = decisions.flatMap(({ findingIds }) =>
        findingIds.map((findingId) => {
          const { isTrue } = problemByFindingId.get(findingId.replace('later-', ''));
          return { findingId, validity: isTrue ? 'TRUE' : 'FALSE', at: '2027-03-02T00:00:00Z' };
        }),
      );
      return getWidth(compareReviewers(resolve([...earlierRows, ...rows]), REVIEWERS, { round: '2' }).difference);
    };
    expect(computeWidth([...dataset.rowsByFinding.values()].flat())).toBeLessThan(0.7 * computeWidth([]));
  });

  test('that cover only the unlabelled findings change no estimate', () => {
    const simulation = createSimulation();
    simulation.labelQueue(100);
    const expected = simulation.compare().difference;
    addModelRows(simulation, ({ reviewers }) => reviewers.includes('a'));
    expect(simulation.compare().difference.value).toBeCloseTo(expected.value, 9);
  });

  test('alone give an unverified estimate and no verdict', () => {
    const { compare, labelQueue } = createSimulation({ ...LARGE_LEAD, judge: createAccurateJudge(1) });
    const { verdict, a, metrics } = compare();
    expect([verdict, metrics.defects.a.value]).toEqual(['inconclusive', null]);
    labelQueue();
    expect(compare().a.unverified).toBeNull();
    expect(a.unverified.defects).toBeCloseTo(compare().metrics.defects.a.value, 9);
  });
});

describe('labels outside the queue', () => {
  const favoursA = ({ isTrue, reviewers }) => String(reviewers) === (isTrue ? 'a' : 'b');

  test('are no sample', () => {
    const { problems, labelFindings, compare } = createSimulation(EQUAL_RECALL);
    for (const { findingIds } of problems.filter(favoursA)) labelFindings(findingIds);
    expect(compare()).toMatchObject({ verdict: 'inconclusive', sampling: { sampleSize: 0, estimatedFindings: 0 } });
  });

  test('count as known values, and narrow the interval', () => {
    const { problems, labelFindings, labelQueue, compare } = createSimulation();
    const earlier = problems.filter(({ pullRequest }) => pullRequest <= 200);
    for (const { findingIds } of earlier) labelFindings(findingIds);
    labelQueue(70);
    const unaided = createSimulation();
    unaided.labelQueue(70);
    expect(compare().sampling.sampleSize).toBe(60);
    expect(compare().sampling.knownDecisions).toBeGreaterThan(earlier.length - 5);
    expect(getWidth(compare().difference)).toBeLessThan(0.6 * getWidth(unaided.compare().difference));
  });

  test('do not bias the estimate when replies follow the sample', () => {
    const { problems, labelFindings, labelQueue, compare, dataset } = createSimulation(EQUAL_RECALL);
    labelQueue(100);
    const expectedDifference = compare().difference.value;
    const replied = problems.filter(
      (problem) => favoursA(problem) && !dataset.rowsByFinding.has(problem.findingIds[0]),
    );
    for (const { findingIds } of replied.slice(0, 100))
      labelFindings(findingIds, { source: 'https://example.test/comment/1' });
    expect(compare().difference.value).toBeCloseTo(expectedDifference, 9);
  });
});

describe('labels in queue order stay in the population', () => {
  test('when a first pass labelled only the true findings', () => {
    const { listQueue, labelFindings, labelQueue, compare, problemByFindingId } = createSimulation(EQUAL_RECALL);
    const decisions = listQueue();
    for (const findingIds of decisions.slice(0, 0.8 * decisions.length))
      if (problemByFindingId.get(findingIds[0]).isTrue) labelFindings(findingIds);
    labelQueue(100);
    const { sampling, metrics } = compare();
    labelQueue();
    expect(sampling.knownDecisions).toBeLessThan(5);
    expect(Math.abs(metrics.defects.a.value - compare().metrics.defects.a.value)).toBeLessThan(0.1);
  });

  test('when pull requests are added, so that the new ones do not represent the old', () => {
    const { labelFindings, labelQueue, compare } = createSimulation();
    const earlierDecisions = createSimulation({ pullRequests: 240 }).listQueue();
    for (const findingIds of earlierDecisions.slice(0, 0.8 * earlierDecisions.length)) labelFindings(findingIds);
    labelQueue(40);
    expect(compare().sampling.knownDecisions).toBeLessThan(5);
    expect(compare().sampling.sampleSize).toBeGreaterThanOrEqual(100);
  });
});

test.each([
  ['skipped', () => {}],
  ['UNCERTAIN', (labelFindings, findingIds) => labelFindings(findingIds, { validity: 'UNCERTAIN' })],
])('%s decisions are bounded', (_, withhold) => {
  const complete = createSimulation();
  complete.labelQueue(180);
  const { listQueue, labelFindings, compare, problemByFindingId } = createSimulation();
  listQueue(200).forEach((findingIds, index) => {
    const { isTrue, reviewers } = problemByFindingId.get(findingIds[0]);
    if (isTrue && String(reviewers) === 'b' && index < 60) withhold(labelFindings, findingIds);
    else labelFindings(findingIds);
  });
  const { sampling, difference } = compare();
  expect(sampling.sampleSize).toBe(180);
  expect(difference.low).toBeCloseTo(complete.compare().difference.low, 6);
  expect(difference.high).toBeGreaterThan(complete.compare().difference.high);
});

test('a lower significance level widens the interval', () => {
  const { labelQueue, compare } = createSimulation();
  labelQueue(100);
  expect(getWidth(compare({ significanceLevel: 0.005 }).difference)).toBeGreaterThan(getWidth(compare().difference));
});
