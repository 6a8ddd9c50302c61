// Tests whether a reviewer has deteriorated between its baseline round and the current one. docs/methodology/drift.md
// has the method and its simulated error rates.
import { sum } from '../../stats/intervals.ts';
import { computeSignFlipPValue } from '../../stats/sign-flip.ts';
import { groupBy } from '../../util/collections.ts';
import { countServedModels } from '../aggregates.ts';
import { METRICS } from '../metrics.ts';
import { type ComparedReviewer, splitByRound } from '../operands.ts';
import { filterCompletedPairs, type PairedRuns, pairRuns, type Side } from '../paired-comparison.ts';
import { type EvaluatedRun, type EvaluationDataset, isCompleted } from '../projections.ts';
import type { ReviewerRuns } from '../reviewers.ts';
import { createQualityEstimator } from './quality.ts';

/**
 * An alarm requires a one-sided p-value of at most `level`, and a deterioration of at least `minRelativeChange` of the
 * baseline value. The levels total 0.003, which is at most 0.72 expected false alarms in 240 rounds.
 */
const THRESHOLDS = {
  defects: { level: 0.002, minRelativeChange: 0.25 },
  'false-findings': { level: 0.00025, minRelativeChange: 0.5 },
  'failure-rate': { level: 0.0005, minRelativeChange: 0.5 },
  cost: { level: 0.00025, minRelativeChange: 0.25 },
};
/** The default baseline has completed runs on this fraction of the changes of the most complete earlier round. */
const MIN_BASELINE_COVERAGE = 0.8;

export type DriftMetric = keyof typeof THRESHOLDS;

export interface MetricDrift {
  metric: DriftMetric;
  /** Means per change. Null if the labels, prices or completed runs that `metric` requires are missing. */
  values: Record<Side, number> | null;
  /** `unknown` also if there are too few pull requests for any result to reach the level. */
  status: 'drifted' | 'stable' | 'unknown';
  isEstimated: boolean;
}

/** Side a is the baseline round, and b the current one. */
export interface ReviewerDrift {
  name: string;
  operands: Record<Side, string>;
  baselineRound: string;
  changeCount: number;
  servedModels: Record<Side, string[]> & Pick<MetricDrift, 'status'>;
  metrics: MetricDrift[];
}

type RunMeasure = (run: EvaluatedRun) => number;

function testMetric(
  metric: DriftMetric,
  pairs: readonly PairedRuns[],
  measure?: RunMeasure,
  isEstimated = false,
): MetricDrift {
  if (!measure || pairs.length === 0) return { metric, values: null, status: 'unknown', isEstimated: false };
  const { level, minRelativeChange } = THRESHOLDS[metric];
  const sumSide = (subset: readonly PairedRuns[], side: Side): number =>
    sum(subset, (pair) => sum(pair[side], measure) / pair[side].length);
  const values = { a: sumSide(pairs, 'a') / pairs.length, b: sumSide(pairs, 'b') / pairs.length };
  const lossSign = METRICS[metric].higherIsBetter ? -1 : 1;
  const clusters = [...groupBy(pairs, ({ change }) => change.pullRequestKey).values()];
  const losses = clusters.map((cluster) => lossSign * (sumSide(cluster, 'b') - sumSide(cluster, 'a')));
  if (2 ** -losses.length > level) return { metric, values, status: 'unknown', isEstimated };
  const isLarge = lossSign * (values.b - values.a) >= minRelativeChange * values.a;
  const status = isLarge && computeSignFlipPValue(losses) <= level ? 'drifted' : 'stable';
  return { metric, values, status, isEstimated };
}

/** Drifted if models that the baseline never used served most runs, so that an occasional fallback is no alarm. */
function testServedModels(pairs: readonly PairedRuns[]): ReviewerDrift['servedModels'] {
  const countModels = (side: Side): Map<string, number> =>
    new Map(Object.entries(countServedModels(pairs.flatMap((pair) => pair[side]))));
  const [baseline, current] = [countModels('a'), countModels('b')];
  const names = { a: [...baseline.keys()].sort(), b: [...current.keys()].sort() };
  if (baseline.size === 0 || current.size === 0) return { ...names, status: 'unknown' };
  const newModelLead = sum([...current], ([name, runCount]) => (baseline.has(name) ? -runCount : runCount));
  return { ...names, status: newModelLead > 0 ? 'drifted' : 'stable' };
}

/** A fixed baseline detects a gradual decline, which a comparison with the previous round would not. */
function findDefaultBaseline(earlierRounds: readonly ComparedReviewer[]): ComparedReviewer | undefined {
  const coverages = earlierRounds.map(({ runsByChange }) =>
    sum([...runsByChange.values()], (runs) => Number(runs.some(isCompleted))),
  );
  const minCoverage = Math.max(1, MIN_BASELINE_COVERAGE * Math.max(...coverages));
  return earlierRounds[coverages.findLastIndex((coverage) => coverage >= minCoverage)];
}

/**
 * `reviewer` has the runs of one suite. Without `baselineRound`, the baseline is the first round of its configuration.
 * Returns null if it has no runs in `round` or in the baseline.
 */
export function checkDrift(
  dataset: EvaluationDataset,
  reviewer: ReviewerRuns,
  round: string,
  baselineRound: string | null = null,
): ReviewerDrift | null {
  const rounds = splitByRound(reviewer);
  const current = rounds.find((entry) => entry.round === round);
  const otherRounds = rounds.filter((entry) => entry !== current);
  const baseline = baselineRound
    ? otherRounds.find((entry) => entry.round === baselineRound)
    : findDefaultBaseline(otherRounds);
  if (!current || !baseline) return null;

  const { pairs } = pairRuns(baseline, current);
  const completedPairs = filterCompletedPairs(pairs);
  const pricedPairs = completedPairs.filter(({ a, b }) => [...a, ...b].every(({ run }) => run.costUsd !== null));
  const quality = createQualityEstimator(dataset, completedPairs);
  return {
    name: reviewer.identity.name,
    operands: { a: baseline.id, b: current.id },
    baselineRound: baseline.round as string,
    changeCount: pairs.length,
    servedModels: testServedModels(pairs),
    metrics: [
      testMetric('defects', completedPairs, quality?.countDefects, quality?.isEstimated),
      testMetric('false-findings', completedPairs, quality?.countFalseFindings, quality?.isEstimated),
      testMetric('failure-rate', pairs, (run) => Number(!isCompleted(run))),
      testMetric('cost', pricedPairs, ({ run }) => run.costUsd as number),
    ],
  };
}

/** The number of times that a value has doubled or halved, rounded towards zero. */
function countDoublings({ values }: MetricDrift): number {
  return values ? Math.trunc(Math.log2(values.b / values.a)) : 0;
}

/**
 * One string for each signal that drifted. It is equal in later rounds while the same change persists, and includes the
 * magnitude, so that accepting a small change does not suppress a large one.
 */
export function listAlarmKeys({ name, baselineRound, servedModels, metrics }: ReviewerDrift): string[] {
  const signals = metrics
    .filter(({ status }) => status === 'drifted')
    .map((entry) => `${entry.metric} ${countDoublings(entry)}`);
  if (servedModels.status === 'drifted') signals.push(`served-model ${servedModels.b}`);
  return signals.map((signal) => `${name}\n${baselineRound}\n${signal}`);
}
