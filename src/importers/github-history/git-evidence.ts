// Adds what only git knows to imported runs: the reviewed diff, and whether the commented lines changed.

import pLimit from 'p-limit';
import { findChangedLineRanges, type LineRange } from '../../git/changed-lines.ts';
import { fetchAvailableCommits } from '../../git/commits.ts';
import type { Repository } from '../../git/repository.ts';
import { parseOptions } from '../../options/option.ts';
import { ReviewFailure } from '../../records/reasons.ts';
import { REVIEWER_OPTIONS } from '../../reviewers/registry.ts';
import { type DiffRequest, GitPatchLoader, MAX_GIT_PROCESSES } from '../../suite/git-patch-loader.ts';
import type { RepositoryPool } from '../../suite/repository-pool.ts';
import { groupBy } from '../../util/collections.ts';
import type { ParsedReviews } from '../review-bots/build-runs.ts';
import type { ReviewRun } from '../review-bots/review-run.ts';
import type { ReviewStore } from '../review-bots/store-runs.ts';

/** The runs of one pull request. */
export interface PullRequestRuns extends ParsedReviews {
  /** The final head. Null unless the pull request is merged. */
  mergedHeadSha: string | null;
}

interface StoreContext {
  repositoryName: string;
  repositories: RepositoryPool;
  store: ReviewStore;
  signal: AbortSignal;
}

/** Runs are stored once their patches reach this size, which bounds memory use. */
const MAX_BUFFERED_PATCH_BYTES = 2 ** 24;

/** Leaves `linesChanged` unknown before the merge, without a new-side line, and if either commit is unavailable. */
async function addLinesChanged(
  pullRequests: readonly PullRequestRuns[],
  repository: Repository,
  availableCommits: ReadonlySet<string>,
  signal: AbortSignal,
): Promise<void> {
  const entries = pullRequests.flatMap(({ runs, mergedHeadSha: to }) =>
    runs.flatMap(({ headSha: from, findings }) =>
      findings.flatMap(({ answer: { path, line }, source, signals }) => {
        if (!from || !to || !path || !line) return [];
        if (from !== to && !(availableCommits.has(from) && availableCommits.has(to))) return [];
        const range: LineRange = { from, to, path, startLine: source.startLine ?? line, endLine: line };
        return [{ range, signals }];
      }),
    ),
  );
  const changedRanges = await findChangedLineRanges(
    repository,
    entries.map(({ range }) => range),
    signal,
  );
  for (const { range, signals } of entries)
    if (changedRanges.has(range)) signals.linesChanged = changedRanges.get(range);
}

/** Returns null if the change has no usable diff. Throws on a git error, so that the next import tries again. */
async function loadDiff(loader: GitPatchLoader, request: DiffRequest): Promise<ReviewRun['diff'] | null> {
  try {
    const { patch, diffBaseSha, headSha, leftOut } = await loader.loadPatch(request);
    // A base that contains the head, as after a fast-forward, does not identify the reviewed change.
    if (diffBaseSha === headSha) return null;
    return { patch, diffBaseSha, details: { contextLines: request.options['context-lines'], leftOut } };
  } catch (error) {
    if (error instanceof ReviewFailure && error.code !== 'git_error') return null;
    throw error;
  }
}

/** Stores the runs of `pullRequests`. Returns the number of reviewed commits whose diff is unavailable. */
export async function storeRunsWithDiffs(
  pullRequests: readonly PullRequestRuns[],
  { repositoryName, repositories, store, signal }: StoreContext,
): Promise<number> {
  const locator = { kind: 'github', name: repositoryName } as const;
  const options = parseOptions(REVIEWER_OPTIONS, () => undefined);
  const commits = pullRequests.flatMap(({ runs, mergedHeadSha }) =>
    runs.flatMap(({ pullRequest, headSha }) => (headSha ? [headSha, pullRequest.baseSha, mergedHeadSha] : [])),
  );
  const shas = commits.filter((sha) => sha !== null);
  const { repository } = await repositories.openRepository({ repository: locator, head: shas[0] ?? '' });
  const availableCommits = await fetchAvailableCommits(repository, shas, signal);

  let unavailableCount = 0;
  const requests = new Map<ReviewRun[], DiffRequest>();
  const runGroups = pullRequests.map(({ runs }) => [...groupBy(runs, ({ headSha }) => headSha).values()]);
  for (const runs of runGroups.flat()) {
    const { pullRequest, headSha: head } = runs[0] as ReviewRun;
    const { baseSha: base, number } = pullRequest;
    if (!head || !runs.some((run) => store.needsDiff(run))) continue;
    if (!base || !availableCommits.has(base) || !availableCommits.has(head)) {
      unavailableCount++;
      continue;
    }
    const suiteCase = { id: `${repositoryName}#${number}`, repository: locator, pullRequest: number, base, head };
    requests.set(runs, { case: suiteCase, options });
  }
  const loader = new GitPatchLoader(repositories, [...requests.values()], signal);
  await addLinesChanged(pullRequests, repository, availableCommits, signal);

  const bufferedRuns: ReviewRun[] = [];
  let bufferedBytes = 0;
  const storePullRequest = async (groups: ReviewRun[][]): Promise<void> => {
    const completedRuns: ReviewRun[] = [];
    for (const runs of groups) {
      const request = requests.get(runs);
      const diff = request && (await loadDiff(loader, request));
      if (diff === null) unavailableCount++;
      completedRuns.push(...runs.map((run) => (diff ? { ...run, diff } : run)));
      bufferedBytes += diff?.patch.length ?? 0;
    }
    bufferedRuns.push(...completedRuns);
    if (bufferedBytes < MAX_BUFFERED_PATCH_BYTES) return;
    store.addRuns(bufferedRuns.splice(0));
    bufferedBytes = 0;
  };
  const limit = pLimit(MAX_GIT_PROCESSES);
  const outcomes = await Promise.allSettled(runGroups.map((groups) => limit(storePullRequest, groups)));
  store.addRuns(
    bufferedRuns,
    pullRequests.flatMap(({ unknownReviews }) => unknownReviews),
  );
  for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
  return unavailableCount;
}
