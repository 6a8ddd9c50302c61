import { compareReviewers } from '../../src/evaluation/compare.ts';
import { METRIC_NAMES } from '../../src/evaluation/metrics.ts';
import { buildReport } from '../../src/evaluation/report.ts';
import { BASELINE, computeTrueValues, createSeededRandom, simulateDataset } from './simulated-reviews.ts';

/** Null without a finite interval, which would otherwise count as covering every `trueValue`. */
export const containsValue = (interval, trueValue) =>
  interval && Number.isFinite(interval.high - interval.low)
    ? interval.low <= trueValue && trueValue <= interval.high
    : null;

/** For each key, the fraction of trials in which it was true, excluding trials in which it was null. */
export function computeTrueRates(trials) {
  const computeRate = (key) =>
    trials.filter((trial) => trial[key]).length / trials.filter((trial) => trial[key] !== null).length;
  return Object.fromEntries(Object.keys(trials[0]).map((key) => [key, computeRate(key)]));
}

/**
 * Runs the real report and comparison on many synthetic datasets, in which reviewer a finds `lead` times what b does.
 * Returns each interval's coverage, each metric's winner rate, and the power on the default metric.
 */
export function runSimulation({ scenario, pullRequests, lead, trials, seed }) {
  const random = createSeededRandom(seed);
  const reviewers = { a: { ...BASELINE, recall: BASELINE.recall * lead }, b: BASELINE };
  const [a, b] = [computeTrueValues(scenario, reviewers.a), computeTrueValues(scenario, reviewers.b)];
  const covered = [];
  const decided = [];
  let wins = 0;
  for (let trial = 0; trial < trials; trial++) {
    const dataset = simulateDataset(random, scenario, reviewers, pullRequests);
    const [report] = buildReport(dataset, { where: (run) => run.reviewer.name === 'a' }).reviewers;
    const { verdict, metrics } = compareReviewers(dataset, { a: 'a', b: 'b' });
    covered.push({
      precision: containsValue(report.precision, a.precision),
      recall: containsValue(report.recall, a.recall),
      defects: containsValue(report.defectsPerChange, a.defects),
      defectsDifference: containsValue(metrics.defects.difference, a.defects - b.defects),
      precisionDifference: containsValue(metrics.precision.difference, a.precision - b.precision),
      recallDifference: containsValue(metrics.recall.difference, a.recall - b.recall),
    });
    decided.push(Object.fromEntries(METRIC_NAMES.map((name) => [name, metrics[name].verdict !== 'inconclusive'])));
    if (verdict === 'a') wins++;
  }
  return { coverage: computeTrueRates(covered), winners: computeTrueRates(decided), power: wins / trials };
}
