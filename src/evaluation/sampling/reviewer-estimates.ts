// Estimates one reviewer's metrics in `report` from the sample.
import { sumRatioTerms } from '../../stats/intervals.ts';
import { DEFAULT_SIGNIFICANCE_LEVEL } from '../../stats/sequential.ts';
import { groupBy } from '../../util/collections.ts';
import { computeBoundedTerms, estimateMetric, type Metric, type MetricEstimate } from '../metrics.ts';
import { boundFailedRuns, type Score, type ScoreContext } from '../score.ts';
import { estimateScores, getVarianceFloor, intersectIntervals, mergeEstimatedValue } from './estimated-scores.ts';
import type { ScoredRuns } from './order.ts';
import type { Sample } from './sample.ts';

/** Narrows the worst-case estimate `bounded` of `metric`, or returns it if the sample does not cover the metric. */
export type SampleEstimator = (metric: Metric, bounded: MetricEstimate | null) => MetricEstimate | null;

interface ReviewerScores {
  entries: readonly ScoredRuns[];
  /** In the order of `entries`. */
  scores: readonly Score[];
  damagedScores: readonly Score[];
}

export function createSampleEstimator(
  { entries, scores, damagedScores }: ReviewerScores,
  sample: Sample | null,
  context: ScoreContext,
): SampleEstimator {
  if (!sample?.analysis) return (_, bounded) => bounded;
  const nominalLevel = sample.analysis.levelFraction * DEFAULT_SIGNIFICANCE_LEVEL;
  const estimated = estimateScores(entries, scores, sample, context, false);
  boundFailedRuns(estimated.scores, scores);
  const clusters = [...groupBy([...estimated.scores, ...damagedScores], (score) => score.pullRequestKey).values()];
  return (metric, bounded) => {
    if (!bounded || metric.unknownKinds.length === 0) return bounded;
    const terms = computeBoundedTerms(clusters, metric);
    const varianceFloor = getVarianceFloor(estimated, metric, sumRatioTerms(terms.observed).denominator);
    const sampled = estimateMetric(estimated.scores, metric, terms, { nominalLevel, varianceFloor });
    const merged = sampled && mergeEstimatedValue(bounded, sampled);
    if (!sampled || !merged?.isEstimated) return { ...bounded, ...merged };
    return { ...merged, ...intersectIntervals(bounded, sampled, merged.value as number) };
  };
}
