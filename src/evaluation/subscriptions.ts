// Converts a reviewer's monthly fee into a cost for each of its runs.
import { groupBy } from '../util/collections.ts';
import { type EvaluatedRun, type EvaluationDataset, isScoredRun } from './projections.ts';

export interface Subscription {
  monthlyUsd: number;
  /** If null, it is derived from the runs in the dataset. */
  monthlyReviewCount: number | null;
}

const MONTH_MS = (365.25 / 12) * 86_400_000;

/** The period is from the first run to the last, and at least one month. Returns null if a run has no start time. */
function computeMonthlyReviewCount(runs: readonly EvaluatedRun[]): number | null {
  const startTimes = runs.map(({ run }) => Date.parse(run.startedAt ?? ''));
  const periodMs = startTimes.reduce((a, b) => Math.max(a, b)) - startTimes.reduce((a, b) => Math.min(a, b));
  return Number.isNaN(periodMs) ? null : runs.length / Math.max(1, periodMs / MONTH_MS);
}

/**
 * Replaces `costUsd` of the scored runs of each subscribed reviewer in place. All runs of the dataset share the fee, so
 * that a filter does not change the cost of a run. Returns a warning for each subscription that cannot be applied.
 */
export function applySubscriptions(
  dataset: EvaluationDataset,
  subscriptions: ReadonlyMap<string, Subscription>,
): string[] {
  if (subscriptions.size === 0) return [];
  const runsByName = groupBy(dataset.runs.filter(isScoredRun), ({ run }) => run.reviewer.name.toLowerCase());
  return [...subscriptions].flatMap(([name, { monthlyUsd, monthlyReviewCount }]) => {
    const runs = runsByName.get(name);
    if (!runs) return `--prices has a subscription for "${name}", but no reviewer with that name has a scored run.`;
    const reviewCount = monthlyReviewCount ?? computeMonthlyReviewCount(runs);
    for (const { run } of runs) run.costUsd = reviewCount === null ? null : monthlyUsd / reviewCount;
    return reviewCount === null
      ? `The cost of "${name}" is unknown, because its runs have no dates. Add its reviews per month in --prices: \`{monthly: ${monthlyUsd}, reviews: 100}\`.`
      : [];
  });
}
