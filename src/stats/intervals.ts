// Cluster-robust confidence intervals for ratios of sums. Each cluster is one pull request.
// docs/methodology/intervals.md lists the methods and their simulated coverage.
import jStat from 'jstat';
import { DEFAULT_SIGNIFICANCE_LEVEL } from './sequential.ts';

export type Unit = 'count' | 'rate' | 'usd';

export interface Interval {
  value: number;
  low: number;
  high: number;
}

/** One cluster's contribution to the ratio Σ numerator / Σ denominator. */
export interface RatioTerms {
  numerator: number;
  denominator: number;
}

/** Set when the terms are pseudo-values from a sample of the labels. */
export interface SamplingAdjustment {
  /** The two-sided nominal level of the interim analysis. */
  nominalLevel: number;
  /** Added to the jackknife variance of the ratio. */
  varianceFloor: number;
}

interface SampleSize {
  /** Clusters with a positive denominator. */
  clusterCount: number;
  /** (Σ denominator)² / Σ denominator² (Kish 1965, Survey Sampling). Below `clusterCount` when cluster sizes differ. */
  effectiveSampleSize: number;
}

interface RatioEstimate extends SampleSize {
  value: number;
  denominator: number;
  /** For each cluster, `value` minus the ratio without that cluster. */
  leaveOneOutDeltas: number[];
}

/** A paired difference of two ratios, with the inputs of its confidence interval. */
export interface DifferenceEstimate extends SampleSize {
  value: number;
  unit: Unit;
  /** Jackknife variance of `value`. */
  variance: number;
  /** Clusters in which either numerator is positive. Equals `clusterCount` for a rate. */
  informativeCount: number;
  /** Distance from `value` of the two pseudo-observations that `computeHalfWidth` adds. */
  pseudoObservationOffset: number;
  /** Relative growth of the variance per unit that the difference moves away from zero. 0 for a rate. */
  varianceSlope: number;
  /** The two-sided nominal level of the interval. */
  nominalLevel: number;
}

/** The smallest n at which a two-sided sign test can reach p < 0.05: 2 / 2⁶ = 0.031, and 2 / 2⁵ = 0.063. */
export const MIN_PULL_REQUESTS = 6;
// Nominal confidence levels. Those above 0.95 were calibrated by simulation, to give 95% coverage on skewed counts.
const RATE_CONFIDENCE_LEVEL = 0.95;
const MEAN_CONFIDENCE_LEVEL = 0.98;
/** The part of the significance level that a difference spends on the fully labelled data: a nominal 97.5% by default. */
export const FINAL_LEVEL_FRACTION = 0.5;
/** Calibrated by simulation on 10 clusters of very unequal size. */
const VARIANCE_SLOPE_FACTOR = 3;
const Z_FOR_80_PERCENT_POWER = 0.8416;
/** Unequal cluster sizes reduce the sample size of the t quantile to no less than this. */
const MIN_EFFECTIVE_SAMPLE_SIZE = 7;

export function sum<Item>(items: readonly Item[], getValue: (item: Item) => number): number {
  return items.reduce((total, item) => total + getValue(item), 0);
}

export function sumRatioTerms(clusters: readonly RatioTerms[]): RatioTerms & { value: number } {
  const numerator = sum(clusters, (cluster) => cluster.numerator);
  const denominator = sum(clusters, (cluster) => cluster.denominator);
  return { value: numerator / denominator, numerator, denominator };
}

/** Two-sided quantile of Student's t, with degrees of freedom from the effective sample size. */
function computeTQuantile(confidenceLevel: number, { clusterCount, effectiveSampleSize }: SampleSize): number {
  const sampleSize = Math.min(clusterCount, Math.max(effectiveSampleSize, MIN_EFFECTIVE_SAMPLE_SIZE));
  return jStat.studentt.inv((1 + confidenceLevel) / 2, sampleSize - 1);
}

/** Returns null if the denominators sum to zero. */
function estimateRatio(clusters: readonly RatioTerms[]): RatioEstimate | null {
  const { value, denominator: total } = sumRatioTerms(clusters);
  if (total === 0) return null;
  return {
    value,
    denominator: total,
    leaveOneOutDeltas: clusters.map(({ numerator, denominator }) =>
      denominator < total ? (numerator - value * denominator) / (total - denominator) : 0,
    ),
    clusterCount: sum(clusters, ({ denominator }) => Number(denominator > 0)),
    effectiveSampleSize: total ** 2 / sum(clusters, ({ denominator }) => denominator * denominator),
  };
}

/** Delete-one-cluster jackknife, centred on the full-sample estimate (Wolter 2007, Introduction to Variance Estimation). */
function computeJackknifeVariance(leaveOneOutDeltas: readonly number[], clusterCount: number): number {
  return (sum(leaveOneOutDeltas, (delta) => delta ** 2) * (clusterCount - 1)) / clusterCount;
}

/**
 * Returns the t² / n term of a score interval, where n is the sample size divided by the design effect (Kish 1965).
 * `unitVariance` is the variance of one independent observation. If it is zero, the design effect is undefined, and
 * the observations in a cluster are treated as perfectly correlated.
 */
function computeScoreWeight(
  ratio: RatioEstimate,
  unitVariance: number,
  confidenceLevel: number,
  sampling?: SamplingAdjustment,
): number {
  const { nominalLevel = 1, varianceFloor = 0 } = sampling ?? {};
  const variance = computeJackknifeVariance(ratio.leaveOneOutDeltas, ratio.clusterCount) + varianceFloor;
  // The floor of n equal labels is 0.25 / n², which gives their number.
  const sampleSize =
    unitVariance < 1e-12
      ? Math.min(ratio.effectiveSampleSize, Math.sqrt(0.25 / varianceFloor))
      : Math.min(ratio.denominator, unitVariance / variance);
  return computeTQuantile(Math.max(confidenceLevel, 1 - nominalLevel), ratio) ** 2 / sampleSize;
}

/** Wilson (1927) score interval for a proportion, adjusted for the design effect. Null if the denominators sum to zero. */
export function computeWilsonInterval(clusters: readonly RatioTerms[], sampling?: SamplingAdjustment): Interval | null {
  const ratio = estimateRatio(clusters);
  if (!ratio || ratio.clusterCount < 2) return ratio && { value: ratio.value, low: 0, high: 1 };
  const value = Math.max(0, Math.min(1, ratio.value));
  const unitVariance = value * (1 - value);
  const weight = computeScoreWeight(ratio, unitVariance, RATE_CONFIDENCE_LEVEL, sampling);
  const center = (value + weight / 2) / (1 + weight);
  const halfWidth = Math.sqrt(weight * unitVariance + weight ** 2 / 4) / (1 + weight);
  return {
    value,
    low: Math.max(0, Math.min(value, center - halfWidth)),
    high: Math.min(1, Math.max(value, center + halfWidth)),
  };
}

/**
 * Score interval for a Poisson mean (variance = mean), adjusted for the design effect. Null if the denominators sum to
 * zero, and unbounded if fewer than MIN_PULL_REQUESTS numerators are positive.
 */
export function computePoissonScoreInterval(
  clusters: readonly RatioTerms[],
  sampling?: SamplingAdjustment,
): Interval | null {
  const ratio = estimateRatio(clusters);
  if (!ratio) return null;
  const { value } = ratio;
  const informativeCount = sum(clusters, ({ numerator }) => Number(numerator > 0));
  if (informativeCount < MIN_PULL_REQUESTS) return { value, low: -Infinity, high: Infinity };
  const weight = computeScoreWeight(ratio, value, MEAN_CONFIDENCE_LEVEL, sampling);
  const center = value + weight / 2;
  const halfWidth = Math.sqrt(weight * value + weight ** 2 / 4);
  return { value, low: Math.max(0, center - halfWidth), high: center + halfWidth };
}

/**
 * Estimates the ratio of `a` minus the ratio of `b`, which list the same clusters in the same order. The jackknife
 * deletes a cluster from both at once, so variation that the two share cancels. Null if either ratio is undefined.
 */
export function estimateDifference(
  a: readonly RatioTerms[],
  b: readonly RatioTerms[],
  unit: Unit,
  nominalLevel = FINAL_LEVEL_FRACTION * DEFAULT_SIGNIFICANCE_LEVEL,
  varianceFloor = 0,
): DifferenceEstimate | null {
  const [ratioA, ratioB] = [estimateRatio(a), estimateRatio(b)];
  if (!ratioA || !ratioB) return null;
  const value = ratioA.value - ratioB.value;
  const clusterCount = Math.min(ratioA.clusterCount, ratioB.clusterCount);
  const deltas = ratioA.leaveOneOutDeltas.map((delta, index) => delta - (ratioB.leaveOneOutDeltas[index] as number));
  const meanClusterSize = Math.max(1, Math.min(ratioA.denominator, ratioB.denominator) / clusterCount);
  const nonZeroClusters = a.filter(({ numerator }, index) => numerator + (b[index] as RatioTerms).numerator > 0);
  // Variance function at the sum m of both ratios: m + m² for a count (negative binomial), m² for a cost (scale-free).
  const ratioSum = ratioA.value + ratioB.value;
  const modelVariance = ratioSum * (ratioSum + Number(unit === 'count'));
  return {
    value,
    unit,
    nominalLevel,
    variance: computeJackknifeVariance(deltas, clusterCount) + varianceFloor,
    clusterCount,
    informativeCount: unit === 'rate' ? clusterCount : nonZeroClusters.length,
    effectiveSampleSize: Math.min(ratioA.effectiveSampleSize, ratioB.effectiveSampleSize),
    pseudoObservationOffset: unit === 'usd' ? Math.abs(value) : 1 / Math.sqrt(meanClusterSize),
    varianceSlope: unit === 'rate' || value === 0 ? 0 : (VARIANCE_SLOPE_FACTOR * Math.abs(value)) / modelVariance,
  };
}

/**
 * Returns (t + `powerQuantile`) × the standard error at `sampleSizeFactor` times the sample size. Adds two
 * pseudo-observations at ±`pseudoObservationOffset`, so that zero sample variance does not give a zero-width interval.
 */
function computeHalfWidth(estimate: DifferenceEstimate, sampleSizeFactor = 1, powerQuantile = 0): number {
  const clusterCount = estimate.clusterCount * sampleSizeFactor;
  const effectiveSampleSize = estimate.effectiveSampleSize * sampleSizeFactor;
  if (clusterCount < 2) return Infinity;
  const pseudoVariance = 2 * (estimate.pseudoObservationOffset / clusterCount) ** 2;
  const standardError = Math.sqrt(estimate.variance / sampleSizeFactor + pseudoVariance);
  const tQuantile = computeTQuantile(1 - estimate.nominalLevel, { clusterCount, effectiveSampleSize });
  return (tQuantile + powerQuantile) * standardError;
}

/**
 * Paired t interval with a skewness correction: the end away from zero is at the distance d that solves the score
 * equation d² = halfWidth² × (1 + varianceSlope × d). Unbounded for a count or cost with too few informative clusters.
 */
export function computeDifferenceInterval(estimate: DifferenceEstimate): Interval {
  const { value, varianceSlope, unit, informativeCount } = estimate;
  if (unit !== 'rate' && informativeCount < MIN_PULL_REQUESTS) return { value, low: -Infinity, high: Infinity };
  const halfWidth = computeHalfWidth(estimate);
  const shift = varianceSlope > 0 ? (varianceSlope * halfWidth ** 2) / 2 : 0;
  const outerWidth = shift + Math.hypot(halfWidth, shift);
  return value < 0
    ? { value, low: value - outerWidth, high: value + halfWidth }
    : { value, low: value - halfWidth, high: value + outerWidth };
}

/** The half-width that `estimate` would have at `nominalLevel` with `sampleSizeFactor` times the sample. */
export function projectHalfWidth(estimate: DifferenceEstimate, sampleSizeFactor: number, nominalLevel: number): number {
  return computeHalfWidth({ ...estimate, nominalLevel }, sampleSizeFactor);
}

/** Power analysis: the multiple of the sample size that detects `effectSize` with 80% power, searched in 3% steps. */
export function computeSampleSizeFactor(estimate: DifferenceEstimate, effectSize: number): number {
  let factor = 1 + 1 / estimate.clusterCount;
  while (factor < 1e6 && computeHalfWidth(estimate, factor, Z_FOR_80_PERCENT_POWER) > effectSize) factor *= 1.03;
  return factor;
}
