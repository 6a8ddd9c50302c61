// The metric registry, and the estimation of one reviewer's metric. To add a metric, add an entry to METRIC_TABLE, and
// one to REPORT_METRICS if `report` should show it. A new input is a field of `Score`, in score.ts.
import {
  computePoissonScoreInterval,
  computeWilsonInterval,
  type RatioTerms,
  type SamplingAdjustment,
  sum,
  sumRatioTerms,
  type Unit,
} from '../stats/intervals.ts';
import { groupBy } from '../util/collections.ts';
import {
  type Bounded,
  type Bounds,
  computeBounds,
  EPSILON,
  type Imputation,
  isExact,
  OPPOSITE_IMPUTATION,
  type UnknownKind,
  type UnresolvedFinding,
} from './bounds.ts';
import type { Score } from './score.ts';

/** A ratio of sums over changes: Σ numerator / Σ denominator. */
export interface Metric {
  /** Lower-case noun phrase, used in sentences and as a row header. */
  title: string;
  unit: Unit;
  higherIsBetter: boolean;
  getNumerator(score: Score, imputation: Imputation): number;
  /** Defaults to 1, which makes the metric a mean per change. */
  getDenominator?(score: Score, imputation: Imputation): number;
  /** Whether the source of `score` supports the metric. A comparison omits a change unless both sides do. */
  isDefined(score: Score): boolean;
  /** The missing annotations that can change the metric. Empty for a metric that uses no labels. */
  unknownKinds: readonly UnknownKind[];
  /** Set if a failed run would improve the metric. A change with no completed run then counts only in the worse bound. */
  requiresCompletedRun?: true;
  /** Shown when a comparison has no value for the metric. */
  undefinedReason: string;
}

const hasNoSelectionBias = (score: Score): boolean => !score.isSelectedOnFindings;
const NO_SHARED_CHANGES = 'no change was reviewed by both';

const METRIC_TABLE = {
  defects: {
    title: 'confirmed defects per change',
    unit: 'count',
    higherIsBetter: true,
    getNumerator: (score, imputation) => score.defects[imputation],
    isDefined: hasNoSelectionBias,
    unknownKinds: ['labels', 'duplicates'],
    undefinedReason: NO_SHARED_CHANGES,
  },
  'serious-defects': {
    title: 'serious defects per change',
    unit: 'count',
    higherIsBetter: true,
    getNumerator: (score, imputation) => score.seriousDefects[imputation],
    isDefined: hasNoSelectionBias,
    unknownKinds: ['labels', 'ratings', 'duplicates'],
    undefinedReason: NO_SHARED_CHANGES,
  },
  'false-findings': {
    title: 'false findings per change',
    unit: 'count',
    higherIsBetter: false,
    getNumerator: (score, imputation) => score.falseFindings[imputation],
    isDefined: hasNoSelectionBias,
    unknownKinds: ['labels'],
    requiresCompletedRun: true,
    undefinedReason: 'no change has a completed run by both',
  },
  precision: {
    title: 'precision',
    unit: 'rate',
    higherIsBetter: true,
    getNumerator: (score, imputation) => score.trueFindings[imputation],
    getDenominator: (score, imputation) =>
      score.trueFindings[imputation] + score.falseFindings[OPPOSITE_IMPUTATION[imputation]],
    isDefined: () => true,
    unknownKinds: ['labels', 'duplicates'],
    requiresCompletedRun: true,
    undefinedReason: 'one of the two has no finding labelled true or false',
  },
  recall: {
    title: 'recall',
    unit: 'rate',
    higherIsBetter: true,
    getNumerator: (score, imputation) => score.recalledDefects[imputation],
    getDenominator: (score) => score.knownCount,
    isDefined: (score) => hasNoSelectionBias(score) && score.knownCount > 0,
    unknownKinds: ['labels', 'links'],
    undefinedReason: 'no defect on these changes is known independently of both reviewers',
  },
  'failure-rate': {
    title: 'failure rate',
    unit: 'rate',
    higherIsBetter: false,
    getNumerator: (score, imputation) => score.failureRate?.[imputation] ?? 0,
    isDefined: (score) => score.failureRate !== null,
    unknownKinds: [],
    undefinedReason: 'the source of these runs does not record failures',
  },
  cost: {
    title: 'cost per change',
    unit: 'usd',
    higherIsBetter: false,
    getNumerator: (score, imputation) => score.costUsd[imputation],
    isDefined: hasNoSelectionBias,
    unknownKinds: [],
    requiresCompletedRun: true,
    undefinedReason: 'no change has a completed run with a known cost for both; set prices with --prices',
  },
} satisfies Record<string, Metric>;

export type MetricName = keyof typeof METRIC_TABLE;
export const METRICS: Record<MetricName, Metric> = METRIC_TABLE;
export const METRIC_NAMES = Object.keys(METRICS) as MetricName[];
export const DEFAULT_METRIC: MetricName = 'defects';

/** The metrics of each reviewer in `report`, by JSON key. One with a `columnHeader` also gets a table column and a plot. */
export const REPORT_METRICS = {
  defectsPerChange: { metric: METRICS.defects, columnHeader: 'defects per change' },
  falsePerChange: { metric: METRICS['false-findings'], columnHeader: 'false per change' },
  costPerChange: { metric: METRICS.cost, columnHeader: null },
  failureRate: { metric: METRICS['failure-rate'], columnHeader: null },
} satisfies Record<string, { metric: Metric; columnHeader: string | null }>;

export type ReportMetricKey = keyof typeof REPORT_METRICS;
export const REPORT_METRIC_KEYS = Object.keys(REPORT_METRICS) as ReportMetricKey[];

export type MissingAnnotation = Exclude<UnknownKind, 'duplicates'> | 'prices';

/** One reviewer's result on one metric. `value` is null while `awaits` is set. */
export interface BoundedValue {
  value: number | null;
  bounds: Bounds;
  awaits: MissingAnnotation | null;
  /** Set if `value` is estimated from a random sample of the labels. `bounds` is the worst case all the same. */
  isEstimated?: true;
}

/** `low` and `high` are the ends of a confidence interval. It contains `bounds` unless `isEstimated` is set. */
export interface MetricEstimate extends BoundedValue, Bounds {}

/** One reviewer's scores, with one list for each pull request. */
export type ScoreClusters = readonly (readonly Score[])[];

/** Whether `score` contributes to `metric` under `imputation`. */
function isIncluded(score: Score, metric: Metric, imputation: Imputation): boolean {
  if (!metric.isDefined(score)) return false;
  if (score.status === 'damaged-run') return imputation !== 'observed';
  if (score.status === 'damaged-row') return imputation !== 'observed' && metric.unknownKinds.length > 0;
  if (score.status === 'failed' && metric.requiresCompletedRun) {
    return imputation === (metric.higherIsBetter ? 'min' : 'max');
  }
  return imputation !== 'observed' || Number.isFinite(metric.getNumerator(score, 'max'));
}

/** Lists the findings in `scores` that lack an annotation which can change `metric`. */
export function listUnresolved(scores: readonly Score[], metric: Metric): UnresolvedFinding[] {
  return scores
    .filter((score) => score.unresolved.length > 0 && metric.isDefined(score))
    .flatMap(({ unresolved }) => unresolved.filter(({ kind }) => metric.unknownKinds.includes(kind)));
}

/**
 * Sums the weighted numerators and denominators of each pull request, under each imputation. `counterparts` has the
 * other reviewer's scores in the same order; a score is omitted if its counterpart is, under the opposite imputation.
 */
export function computeBoundedTerms(
  clusters: ScoreClusters,
  metric: Metric,
  counterparts?: ScoreClusters,
): Bounded<RatioTerms[]> {
  const computeTerms = (imputation: Imputation): RatioTerms[] =>
    clusters.map((scores, clusterIndex) => {
      const terms = { numerator: 0, denominator: 0 };
      scores.forEach((score, index) => {
        const counterpart = counterparts?.[clusterIndex]?.[index];
        if (!isIncluded(score, metric, imputation)) return;
        if (counterpart && !isIncluded(counterpart, metric, OPPOSITE_IMPUTATION[imputation])) return;
        terms.numerator += score.weight * metric.getNumerator(score, imputation);
        terms.denominator += score.weight * (metric.getDenominator?.(score, imputation) ?? 1);
      });
      return terms;
    });
  return { observed: computeTerms('observed'), min: computeTerms('min'), max: computeTerms('max') };
}

/** Returns the most often missing annotation if `value` is zero only for lack of it, or if most findings lack one. */
function getMissingAnnotation(
  scores: readonly Score[],
  metric: Metric,
  value: number,
  bounds: Bounds,
): MissingAnnotation | null {
  if (bounds.high === Infinity) return 'prices';
  if (isExact(bounds)) return null;
  // A suspected duplicate is already counted in `value`.
  const kinds = listUnresolved(scores, metric).flatMap(({ kind }) => (kind === 'duplicates' ? [] : kind));
  const findingCount = sum(scores, (score) => (metric.isDefined(score) ? score.findingCount : 0));
  if (value > EPSILON && 2 * kinds.length <= findingCount) return null;
  return [...groupBy(kinds, (kind) => kind).values()].sort((a, b) => b.length - a.length)[0]?.[0] ?? null;
}

/** Returns null if the observed denominator is zero. */
export function computeBoundedValue(
  scores: readonly Score[],
  metric: Metric,
  terms: Bounded<RatioTerms[]> = computeBoundedTerms([scores], metric),
): BoundedValue | null {
  const { value, denominator } = sumRatioTerms(terms.observed);
  if (denominator === 0) return null;
  const bounds = computeBounds(value, sumRatioTerms(terms.min).value, sumRatioTerms(terms.max).value);
  const awaits = getMissingAnnotation(scores, metric, value, bounds);
  return { value: awaits ? null : value, bounds, awaits };
}

/** Adds to the bounded value the union of the confidence intervals under all imputations. */
export function estimateMetric(
  scores: readonly Score[],
  metric: Metric,
  terms: Bounded<RatioTerms[]>,
  sampling?: SamplingAdjustment,
): MetricEstimate | null {
  const boundedValue = computeBoundedValue(scores, metric, terms);
  if (!boundedValue) return null;
  if (boundedValue.bounds.high === Infinity) return { ...boundedValue, low: -Infinity, high: Infinity };
  const computeInterval = metric.unit === 'rate' ? computeWilsonInterval : computePoissonScoreInterval;
  const samples = isExact(boundedValue.bounds) ? [terms.observed] : Object.values(terms);
  const endpoints = samples
    .flatMap((sample) => computeInterval(sample, sampling) ?? [])
    .flatMap(({ low, high }) => [low, high]);
  return { ...boundedValue, ...computeBounds(...endpoints) };
}
