// Serves the sampled queue in batches. Estimates change only at an interim analysis, so the decisions before the next
// one can be made in any order: the page presents them change by change, and computes the queue once per batch.
import type { RunFilter } from '../../dataset/filter.ts';
import type { EvaluationDataset } from '../../evaluation/projections.ts';
import { buildQueue, type Decision, type QueueOptions } from '../../evaluation/sampling/queue.ts';

/** Leaves room for new decisions beside the skipped ones, which every batch repeats. */
const MIN_BATCH_SIZE = 20;

export interface Batch {
  decisions: Decision[];
  findingIds: ReadonlySet<string>;
  /** The estimated number of decisions after this batch. */
  laterDecisionCount: number;
  /** Whether the batch is all that the report lacks, so that no finding needs to be deferred. */
  isExhaustive: boolean;
  hasVerdict: boolean;
}

const needsLabel = ({ needs }: Decision): boolean => needs.includes('labels');

export function computeBatch(
  dataset: EvaluationDataset,
  { reviewers, metric }: QueueOptions,
  filter: RunFilter,
): Batch {
  const queue = buildQueue(dataset, { reviewers, metric }, filter);
  const labelDecisions = queue.decisions.filter(needsLabel);
  const firstDeferred = labelDecisions[Math.max(MIN_BATCH_SIZE, queue.decisionsToNextAnalysis)];
  const endIndex = firstDeferred ? queue.decisions.indexOf(firstDeferred) : queue.decisions.length;
  const decisions = queue.isAnswered ? [] : queue.decisions.slice(0, endIndex);
  return {
    decisions,
    findingIds: new Set(decisions.flatMap(({ findingIds }) => findingIds)),
    laterDecisionCount: firstDeferred ? Math.max(0, queue.remainingDecisions - decisions.filter(needsLabel).length) : 0,
    isExhaustive: !reviewers && !firstDeferred,
    hasVerdict: queue.verdict === 'a' || queue.verdict === 'b',
  };
}
