import pLimit from 'p-limit';
import type { Dataset } from '../dataset/index.ts';
import { hasStatus, isRateLimitError } from '../github/client.ts';
import { filterRepositoryRecords, type GitHubRepository } from '../github/repository.ts';
import type { Run } from '../records/types.ts';
import { getErrorMessage } from '../util/errors.ts';
import type { Host } from '../util/host.ts';

/** Printed by `collect --json`, so the keys are public. */
export interface CollectResult {
  /** Runs added. */
  runs: number;
  /** Artifacts downloaded. */
  downloaded: number;
  /** Artifacts skipped because the dataset has their run. */
  present: number;
  /** Artifacts skipped because a fork's workflow uploaded them. */
  forks: number;
  /** Reviews newly recorded as missing. */
  missing: number;
  /** Triage rows created from replies. */
  labels: number;
  /** One message per reply whose label command was ignored. */
  ignoredReplies: string[];
  /** One message per invalid artifact. Its run is recorded as missing. */
  refused: string[];
  /** Errors in work that the next collect retries. */
  faults: string[];
  /** Why collecting stopped early without an error: the rate limit or a signal. */
  stopped: string | null;
}

/** The state of one collect of one repository. */
export interface CollectContext {
  repository: GitHubRepository;
  dataset: Dataset;
  host: Host;
  concurrency: number;
  includeForks: boolean;
  result: CollectResult;
}

/** After this many failures, `processConcurrently` assumes an outage and skips the remaining items. */
const MAX_FAILURES = 10;

export function createEmptyResult(): CollectResult {
  const counts = { runs: 0, downloaded: 0, present: 0, forks: 0, missing: 0, labels: 0 };
  return { ...counts, ignoredReplies: [], refused: [], faults: [], stopped: null };
}

export function recordFailure({ result, host }: Pick<CollectContext, 'result' | 'host'>, error: unknown): void {
  if (host.signal.aborted) result.stopped ??= getErrorMessage(host.signal.reason);
  else if (isRateLimitError(error)) result.stopped ??= getErrorMessage(error);
  else result.faults.push(getErrorMessage(error));
}

/** Processes `items` oldest first. Returns those that failed or were skipped, in the same order. */
export async function processConcurrently<Item extends { time: number }>(
  context: CollectContext,
  items: readonly Item[],
  processItem: (item: Item) => Promise<void>,
): Promise<Item[]> {
  let failureCount = 0;
  const tryItem = async (item: Item): Promise<Item[]> => {
    if (context.result.stopped || failureCount >= MAX_FAILURES) return [item];
    try {
      await processItem(item);
      return [];
    } catch (error) {
      if (failureCount < MAX_FAILURES) recordFailure(context, error);
      failureCount += hasStatus(error, 401, 403) ? MAX_FAILURES : 1;
      return [item];
    }
  };
  const oldestFirst = items.toSorted((a, b) => a.time - b.time);
  return (await pLimit(context.concurrency).map(oldestFirst, tryItem)).flat();
}

export type CollectedRun = Pick<Run, 'runId' | 'pullRequest' | 'findingCount' | 'startedAt' | 'trigger'> & {
  name: string;
};

/** The dataset's runs that the review action created in this repository. */
export function readCollectedRuns({ dataset, repository }: CollectContext): Promise<CollectedRun[]> {
  const runs: (CollectedRun & Pick<Run, 'repository'>)[] = [];
  for (const { run } of dataset.readRuns()) {
    if (run.replay || !run.trigger) continue;
    const { runId, repository, pullRequest, findingCount, startedAt, trigger } = run;
    runs.push({ runId, repository, pullRequest, findingCount, startedAt, trigger, name: run.reviewer.name });
  }
  return filterRepositoryRecords(repository, runs);
}
