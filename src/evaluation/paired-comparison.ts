// The paired comparison of reviewers a and b. Every difference is a minus b.
//   1. `pairRuns` matches their runs on the same change and round, and drops the rest.
//   2. `scorePairs` averages each side's runs to one score per pair, and clusters the scores by pull request.
//   3. `compareOnMetric` computes a confidence interval of the difference under three imputations of the missing data.
//      A side wins only if the union of the three excludes zero. With a random sample of the labels (sampling/), the
//      same is computed on estimated scores, and the two unions are intersected.
//   4. `testNonInferiority` applies a margin to that interval; `estimateRequiredData` explains an inconclusive result.
import {
  computeDifferenceInterval,
  computeSampleSizeFactor,
  type DifferenceEstimate,
  estimateDifference,
  FINAL_LEVEL_FRACTION,
  type Interval,
  MIN_PULL_REQUESTS,
  type RatioTerms,
  sum,
  sumRatioTerms,
} from '../stats/intervals.ts';
import { DEFAULT_SIGNIFICANCE_LEVEL } from '../stats/sequential.ts';
import { groupBy } from '../util/collections.ts';
import { type Bounds, clampToBounds, computeBounds, EPSILON } from './bounds.ts';
import { type BoundedValue, computeBoundedTerms, computeBoundedValue, type Metric } from './metrics.ts';
import { type EvaluatedChange, type EvaluatedRun, isCompleted, isScoredRun } from './projections.ts';
import type { ReviewerRuns } from './reviewers.ts';
import {
  type EstimatedScores,
  estimateScores,
  getVarianceFloor,
  intersectIntervals,
  mergeEstimatedValue,
} from './sampling/estimated-scores.ts';
import type { SamplingFrame, ScoredRuns } from './sampling/order.ts';
import type { Sample } from './sampling/sample.ts';
import {
  boundFailedRuns,
  computeScore,
  createDamagedScores,
  type LostData,
  type Score,
  type ScoreContext,
} from './score.ts';

export type Side = 'a' | 'b';
const SIDES: readonly Side[] = ['a', 'b'];
export type ComparisonVerdict = Side | 'inconclusive';

/** The scored runs of each reviewer on one change, in one round. */
export interface PairedRuns extends Record<Side, EvaluatedRun[]> {
  change: EvaluatedChange;
  /** 1 / the number of rounds in which `change` is paired, so that each change has a total weight of 1. */
  weight: number;
}

export interface Pairing {
  pairs: PairedRuns[];
  /** The reviewers share changes but no round, so each one's rounds are pooled. */
  isAcrossRounds: boolean;
  /** Returns equal keys for runs that may be paired. */
  getRoundKey(run: EvaluatedRun): string;
}

/** Both sides are in the same order: flat in `scores`, and with one list for each pull request in `clusters`. */
interface ClusteredScores {
  scores: Record<Side, Score[]>;
  clusters: Record<Side, Score[][]>;
}

export interface PairedScores extends ClusteredScores {
  /** The pseudo-values at the last interim analysis. Null if labelling has reached none. */
  estimated: (ClusteredScores & Record<Side, EstimatedScores> & { levelFraction: number }) | null;
}

/** One reviewer's result on the shared changes. `part` is the observed numerator and `whole` the denominator. */
export interface MetricTotal extends BoundedValue {
  part: number;
  whole: number;
}

export interface MetricComparison extends Record<Side, MetricTotal> {
  /** The difference on the observed data, or its estimate from a sample of the labels. */
  estimate: DifferenceEstimate;
  /** The difference with every unknown resolved to minimise it, and to maximise it. */
  lowerBound: Interval;
  upperBound: Interval;
  /** The observed difference, with the union of the observed, `lowerBound` and `upperBound` intervals. */
  difference: Interval;
  /** The range of the three point estimates, which excludes sampling error. */
  bounds: Bounds;
  /** Pull requests on which the two sides' observed terms differ. */
  differingCount: number;
  /** The winner by the observed interval alone. */
  leader: ComparisonVerdict;
  /** The winner by `difference`: `leader`, unless an unknown could remove its lead. */
  verdict: ComparisonVerdict;
}

/** Equal for runs of one change that covered the same commits. An imported review without a commit matches no other. */
function getRangeKey({ run: { runId, headSha, imported } }: EvaluatedRun): string {
  if (!imported?.review) return '';
  return headSha ? (imported.review.sinceSha ?? '') : runId;
}

/** Runs outside any replay form one round for each range. */
function getReplayKey(evaluatedRun: EvaluatedRun): string {
  const { replay } = evaluatedRun.run;
  return replay ? `${replay.suite}\n${replay.round}` : getRangeKey(evaluatedRun);
}

function pairRunsByKey(a: ReviewerRuns, b: ReviewerRuns, getRoundKey: Pairing['getRoundKey']): PairedRuns[] {
  return [...a.runsByChange].flatMap(([change, runsOfA]) => {
    const roundsOfA = groupBy(runsOfA.filter(isScoredRun), getRoundKey);
    const roundsOfB = groupBy(b.runsByChange.get(change)?.filter(isScoredRun) ?? [], getRoundKey);
    const sharedRounds = [...roundsOfA].filter(([key]) => roundsOfB.has(key));
    const weight = 1 / sharedRounds.length;
    return sharedRounds.map(([key, runs]) => ({ change, a: runs, b: roundsOfB.get(key) ?? [], weight }));
  });
}

/** Pairs by change, range and round, or by change and range alone if that gives no pair. */
export function pairRuns(a: ReviewerRuns, b: ReviewerRuns): Pairing {
  const pairs = pairRunsByKey(a, b, getReplayKey);
  if (pairs.length > 0) return { pairs, isAcrossRounds: false, getRoundKey: getReplayKey };
  const pooledPairs = pairRunsByKey(a, b, getRangeKey);
  return { pairs: pooledPairs, isAcrossRounds: pooledPairs.length > 0, getRoundKey: getRangeKey };
}

export function filterCompletedPairs(pairs: readonly PairedRuns[]): PairedRuns[] {
  return pairs
    .map((pair) => ({ ...pair, a: pair.a.filter(isCompleted), b: pair.b.filter(isCompleted) }))
    .filter(({ a, b }) => a.length > 0 && b.length > 0);
}

/** Partitions the runs of one side of `pairing`. An unscored run is paired if its change and round are. */
export function splitPairedRuns(
  reviewer: ReviewerRuns,
  { pairs, getRoundKey }: Pairing,
): { pairedRunsByChange: ReviewerRuns['runsByChange']; unpairedRuns: EvaluatedRun[] } {
  const pairsByChange = groupBy(pairs, ({ change }) => change);
  const pairedRunsByChange: ReviewerRuns['runsByChange'] = new Map();
  const unpairedRuns: EvaluatedRun[] = [];
  for (const [change, runs] of reviewer.runsByChange) {
    const roundKeys = pairsByChange.get(change)?.flatMap(({ a }) => a.map(getRoundKey)) ?? [];
    const pairedRuns: EvaluatedRun[] = [];
    for (const run of runs) (roundKeys.includes(getRoundKey(run)) ? pairedRuns : unpairedRuns).push(run);
    if (pairedRuns.length > 0) pairedRunsByChange.set(change, pairedRuns);
  }
  return { pairedRunsByChange, unpairedRuns };
}

function listScoredRuns(pairs: readonly PairedRuns[], side: Side): ScoredRuns[] {
  return pairs.map((pair) => ({ change: pair.change, runs: pair[side], weight: pair.weight }));
}

/** The frame has the pairs on which `metric` is defined, such as those with a known defect for recall, or else all. */
export function buildPairedFrame(
  pairs: readonly PairedRuns[],
  { scores }: PairedScores,
  metric: Metric,
): SamplingFrame {
  const definedPairs = pairs.filter((_, index) =>
    SIDES.every((side) => metric.isDefined(scores[side][index] as Score)),
  );
  return SIDES.map((side) => listScoredRuns(definedPairs.length > 0 ? definedPairs : pairs, side));
}

function clusterScores(a: Score[], b: Score[], damagedScores: readonly Score[]): ClusteredScores {
  const scores = { a: [...a, ...damagedScores], b: [...b, ...damagedScores] };
  const clusterSide = (side: Side): Score[][] => [...groupBy(scores[side], (score) => score.pullRequestKey).values()];
  return { scores, clusters: { a: clusterSide('a'), b: clusterSide('b') } };
}

/** Scores both sides of each pair, and appends to both the placeholder scores for `lostData`. */
export function scorePairs(pairs: readonly PairedRuns[], context: ScoreContext, lostData: LostData): PairedScores {
  const scoreSide = (side: Side): Score[] =>
    pairs.map((pair) => computeScore(pair.change, pair[side], context, pair.weight));
  const [a, b] = [scoreSide('a'), scoreSide('b')];
  const allScores = [...a, ...b];
  boundFailedRuns(allScores);
  return { ...clusterScores(a, b, createDamagedScores(allScores, lostData)), estimated: null };
}

/** Adds the estimates from `sample` to the result of `scorePairs` on the same `pairs`. */
export function addEstimatedScores(
  pairedScores: PairedScores,
  pairs: readonly PairedRuns[],
  context: ScoreContext,
  sample: Sample | null,
): PairedScores {
  if (!sample?.analysis || pairs.length === 0) return pairedScores;
  const { scores } = pairedScores;
  const estimateSide = (side: Side): EstimatedScores =>
    estimateScores(listScoredRuns(pairs, side), scores[side], sample, context, true);
  const [a, b] = [estimateSide('a'), estimateSide('b')];
  boundFailedRuns([...a.scores, ...b.scores], [...scores.a, ...scores.b]);
  const clustered = clusterScores(a.scores, b.scores, scores.a.slice(pairs.length));
  return { ...pairedScores, estimated: { ...clustered, a, b, levelFraction: sample.analysis.levelFraction } };
}

/** Returns the side that is better at every point of an interval of differences. */
function getWinningSide({ low, high }: Interval, { higherIsBetter }: Metric): ComparisonVerdict {
  if (low <= 0 && high >= 0) return 'inconclusive';
  return low > 0 === higherIsBetter ? 'a' : 'b';
}

/** Clamps the interval of a difference of rates to [-1, 1]. */
function computeClampedInterval(estimate: DifferenceEstimate): Interval {
  const { value, low, high } = computeDifferenceInterval(estimate);
  if (!Number.isFinite(value)) return { value, low: -Infinity, high: Infinity };
  const limit = estimate.unit === 'rate' ? 1 : Infinity;
  return { value, low: Math.max(low, -limit), high: Math.min(high, limit) };
}

function countDifferingClusters(a: readonly RatioTerms[], b: readonly RatioTerms[]): number {
  return a.filter(({ numerator, denominator }, index) => {
    const other = b[index] as RatioTerms;
    return Math.abs(numerator - other.numerator) + Math.abs(denominator - other.denominator) > EPSILON;
  }).length;
}

function buildMetricTotal(terms: readonly RatioTerms[], { value, ...rest }: BoundedValue): MetricTotal {
  const { numerator, denominator } = sumRatioTerms(terms);
  return { value, part: numerator, whole: denominator, ...rest };
}

function compareScores(
  { scores, clusters }: ClusteredScores,
  metric: Metric,
  nominalLevel: number,
  varianceFloor = 0,
): MetricComparison | null {
  const estimateTerms = (a: RatioTerms[], b: RatioTerms[]): DifferenceEstimate | null =>
    estimateDifference(a, b, metric.unit, nominalLevel, varianceFloor);
  const termsA = computeBoundedTerms(clusters.a, metric, clusters.b);
  const termsB = computeBoundedTerms(clusters.b, metric, clusters.a);
  const valueA = computeBoundedValue(scores.a, metric, termsA);
  const valueB = computeBoundedValue(scores.b, metric, termsB);
  const estimate = estimateTerms(termsA.observed, termsB.observed);
  if (!estimate || !valueA || !valueB) return null;

  const observed = computeClampedInterval(estimate);
  const lowerBound = computeClampedInterval(estimateTerms(termsA.min, termsB.max) ?? estimate);
  const upperBound = computeClampedInterval(estimateTerms(termsA.max, termsB.min) ?? estimate);
  const difference = {
    value: observed.value,
    low: Math.min(observed.low, lowerBound.low),
    high: Math.max(observed.high, upperBound.high),
  };
  const differingCount = countDifferingClusters(termsA.observed, termsB.observed);
  const hasEnoughClusters = Math.min(differingCount, estimate.clusterCount) >= MIN_PULL_REQUESTS;
  return {
    a: buildMetricTotal(termsA.observed, valueA),
    b: buildMetricTotal(termsB.observed, valueB),
    estimate,
    lowerBound,
    upperBound,
    difference,
    bounds: computeBounds(observed.value, lowerBound.value, upperBound.value),
    differingCount,
    leader: hasEnoughClusters ? getWinningSide(observed, metric) : 'inconclusive',
    verdict: hasEnoughClusters ? getWinningSide(difference, metric) : 'inconclusive',
  };
}

/**
 * Returns null if `metric` is undefined for either side. Two equal reviewers get a winner with a probability of about
 * `significanceLevel` at most, over all calls while the findings are labelled.
 */
export function compareOnMetric(
  pairedScores: PairedScores,
  metric: Metric,
  significanceLevel = DEFAULT_SIGNIFICANCE_LEVEL,
): MetricComparison | null {
  const bounded = compareScores(pairedScores, metric, FINAL_LEVEL_FRACTION * significanceLevel);
  const { estimated } = pairedScores;
  if (!bounded || !estimated || metric.unknownKinds.length === 0) return bounded;
  const varianceFloor = sum(SIDES, (side) => {
    const { denominator } = sumRatioTerms(computeBoundedTerms([estimated.scores[side]], metric).observed);
    return getVarianceFloor(estimated[side], metric, denominator);
  });
  const sampled = compareScores(estimated, metric, estimated.levelFraction * significanceLevel, varianceFloor);
  if (!sampled) return bounded;
  const totals = {
    a: { ...bounded.a, ...mergeEstimatedValue(bounded.a, sampled.a) },
    b: { ...bounded.b, ...mergeEstimatedValue(bounded.b, sampled.b) },
  };
  if (sampled.a.awaits || sampled.b.awaits) return { ...bounded, ...totals };

  const value = clampToBounds(sampled.difference.value, bounded.bounds);
  const difference = { value, ...intersectIntervals(bounded.difference, sampled.difference, value) };
  // Pseudo-values differ on almost every pull request, so the labelled ones are counted.
  const hasEnoughClusters = Math.min(bounded.differingCount, sampled.estimate.clusterCount) >= MIN_PULL_REQUESTS;
  return {
    ...bounded,
    ...totals,
    estimate: sampled.estimate,
    difference,
    leader: hasEnoughClusters ? sampled.leader : 'inconclusive',
    verdict: hasEnoughClusters ? getWinningSide(difference, metric) : 'inconclusive',
  };
}

type NonInferiorityAnswer = 'yes' | 'no' | 'inconclusive';

/** Whether each side is worse than the other by at most the margin `value`. */
export interface NonInferiorityResult extends Record<Side, NonInferiorityAnswer> {
  value: number;
  /** Null if the bounds of the cost difference include zero. */
  cheaper: Side | null;
  /** The answer for `cheaper`. */
  noWorse: NonInferiorityAnswer | null;
}

/** Non-inferiority test by confidence interval: a side passes if its loss is at most `margin` over the whole interval. */
export function testNonInferiority(
  margin: number,
  comparison: MetricComparison | null,
  metric: Metric,
  costComparison: MetricComparison | null,
): NonInferiorityResult {
  const testSide = (side: Side): NonInferiorityAnswer => {
    // Pull requests on which both sides scored zero are no evidence of non-inferiority.
    if (!comparison || comparison.estimate.informativeCount < MIN_PULL_REQUESTS) return 'inconclusive';
    const sign = (side === 'a') === metric.higherIsBetter ? -1 : 1;
    const losses = [sign * comparison.difference.low, sign * comparison.difference.high];
    if (Math.max(...losses) <= margin) return 'yes';
    return Math.min(...losses) > margin ? 'no' : 'inconclusive';
  };
  const answers = { a: testSide('a'), b: testSide('b') };
  const { low, high } = costComparison?.bounds ?? { low: 0, high: 0 };
  const cheaper = high < -1e-12 ? 'a' : low > 1e-12 ? 'b' : null;
  return { value: margin, ...answers, cheaper, noWorse: cheaper && answers[cheaper] };
}

/** The additional data that an inconclusive comparison requires. */
export interface RequiredData {
  /** `labels` if annotating the unresolved findings could give a verdict without more changes. */
  kind: 'labels' | 'changes';
  /** Unresolved findings for this metric, counting identical ones once. */
  labels: number;
  /** Approximate number of additional shared changes that detect the effect size `toShow` with 80% power. */
  changes: number;
  toShow: number;
}

/** Floor of the effect size, relative to the higher of the two values. The sample size diverges as the effect nears 0. */
const MIN_RELATIVE_EFFECT = 0.2;

/** The difference that a power analysis assumes. */
export function getTargetEffectSize({ a, b, estimate }: MetricComparison): number {
  const minEffectSize = MIN_RELATIVE_EFFECT * Math.max(a.value ?? a.part / a.whole, b.value ?? b.part / b.whole);
  return Math.max(Math.abs(estimate.value), minEffectSize) || MIN_RELATIVE_EFFECT;
}

function roundUpToTwoDigits(value: number): number {
  const step = 10 ** Math.max(0, Math.floor(Math.log10(value)) - 1);
  return Math.ceil(value / step) * step;
}

/** Returns null if neither labels nor changes would help, as when a missing price or damaged record blocks a lead. */
export function estimateRequiredData(
  comparison: MetricComparison | null,
  metric: Metric,
  unresolvedCount: number,
  changeCount: number,
): RequiredData | null {
  if (!comparison)
    return unresolvedCount > 0 ? { kind: 'labels', labels: unresolvedCount, changes: 0, toShow: 0 } : null;
  const { a, b, estimate, lowerBound, upperBound, leader, differingCount } = comparison;
  const hasLeader = leader !== 'inconclusive';
  if (hasLeader && unresolvedCount === 0) return null;

  const hasDecisiveBound =
    estimate.clusterCount >= MIN_PULL_REQUESTS &&
    [lowerBound, upperBound].some((interval) => getWinningSide(interval, metric) !== 'inconclusive');
  const requiresLabels = unresolvedCount > 0 && (hasLeader || hasDecisiveBound || a.awaits || b.awaits);
  const effectSize = getTargetEffectSize(comparison);
  const sampleSizeFactor = Math.max(
    computeSampleSizeFactor(estimate, effectSize),
    MIN_PULL_REQUESTS / Math.min(differingCount || Infinity, estimate.clusterCount),
  );
  return {
    kind: requiresLabels ? 'labels' : 'changes',
    labels: unresolvedCount,
    changes: hasLeader
      ? 0
      : roundUpToTwoDigits(Math.max(changeCount * (sampleSizeFactor - 1), MIN_PULL_REQUESTS - differingCount)),
    toShow: effectSize,
  };
}
