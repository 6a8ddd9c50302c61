// From the operands of `compare` or `queue` to the paired scores that both use.

import { type EvaluationFilter, type RunSelection, selectRuns } from './evaluation-dataset.ts';
import type { Metric } from './metrics.ts';
import { type ComparedReviewer, resolveOperands } from './operands.ts';
import {
  addEstimatedScores,
  buildPairedFrame,
  type PairedRuns,
  type PairedScores,
  type Pairing,
  pairRuns,
  type Side,
  scorePairs,
} from './paired-comparison.ts';
import type { EvaluationDataset } from './projections.ts';
import { countLostData, groupRunsByReviewer, type ReviewerRuns } from './reviewers.ts';
import type { SamplingFrame } from './sampling/order.ts';
import { drawSampleIfUnlabelled, type Sample } from './sampling/sample.ts';
import { createSeverityLookup, type LostData, type ScoreContext, selectKnownDefects } from './score.ts';

export interface SampledScores {
  pairedScores: PairedScores;
  frame: SamplingFrame;
  /** Null if every finding in `frame` has a label. */
  sample: Sample | null;
}

export interface ComparisonScores extends SampledScores {
  selection: RunSelection;
  reviewers: ReviewerRuns[];
  reviewerA: ComparedReviewer;
  reviewerB: ComparedReviewer;
  operandNotes: string[];
  pairing: Pairing;
  context: ScoreContext;
  lostData: LostData;
}

/** Like `scorePairs`, with the estimates from the sample that the queue for `metric` serves. */
export function scorePairsWithSample(
  dataset: EvaluationDataset,
  pairs: readonly PairedRuns[],
  metric: Metric,
  context: ScoreContext,
  lostData: LostData,
): SampledScores {
  const boundedScores = scorePairs(pairs, context, lostData);
  const frame = buildPairedFrame(pairs, boundedScores, metric);
  const sample = drawSampleIfUnlabelled(dataset, frame);
  return { pairedScores: addEstimatedScores(boundedScores, pairs, context, sample), frame, sample };
}

export function computeComparisonScores(
  dataset: EvaluationDataset,
  selectors: Record<Side, string>,
  metric: Metric,
  filter: EvaluationFilter,
): ComparisonScores {
  const selection = selectRuns(dataset, filter);
  const reviewers = groupRunsByReviewer(selection);
  const { a: reviewerA, b: reviewerB, notes: operandNotes } = resolveOperands(reviewers, selectors);
  const identities = [reviewerA.identity, reviewerB.identity];
  const getSeverity = createSeverityLookup(dataset);
  const context = { knownDefects: selectKnownDefects(dataset.defects, identities), getSeverity };
  const lostData = countLostData(dataset, identities, filter);
  const pairing = pairRuns(reviewerA, reviewerB);
  const sampledScores = scorePairsWithSample(dataset, pairing.pairs, metric, context, lostData);
  return { selection, reviewers, reviewerA, reviewerB, operandNotes, pairing, context, lostData, ...sampledScores };
}
