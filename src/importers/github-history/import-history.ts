// `import github` over the network: lists pull requests, newest first, and imports those that changed.
import { type Dataset, openDataset } from '../../dataset/index.ts';
import { createRateLimitedClient, hasStatus, isRateLimitError } from '../../github/client.ts';
import { isRetargetedAfter, listPullRequests, PullRequestReader } from '../../github/history.ts';
import type { PullRequestNode, PullRequestStub } from '../../github/history-queries.ts';
import {
  fetchRepository,
  type GitHubRepository,
  parseRepositoryArgument,
  parseTimestamp,
} from '../../github/repository.ts';
import { getGitHubOrigin } from '../../github/urls.ts';
import { RepositoryPool } from '../../suite/repository-pool.ts';
import { getErrorMessage, InputError, isDiskFullError } from '../../util/errors.ts';
import type { Host } from '../../util/host.ts';
import { formatCount } from '../../util/text.ts';
import { parseReviews } from '../review-bots/build-runs.ts';
import { ReviewStore } from '../review-bots/store-runs.ts';
import { formatImportSummary, type ImportSummary } from '../review-bots/summary.ts';
import { excludeTimes, findStoredName, ImportCheckpoint } from './checkpoint.ts';
import { convertPullRequest } from './convert.ts';
import { type PullRequestRuns, storeRunsWithDiffs } from './git-evidence.ts';

export interface HistoryImportRequest {
  dataset: string;
  /** Each as owner/name, or as a URL. */
  repositories: readonly string[];
  token: string;
  /** Only pull requests updated at or after this timestamp. */
  since: string | null;
  /** Only this many of each repository's most recently updated pull requests. */
  limit: number | null;
  host: Host;
}

interface HistoryProgress {
  /** Pull requests that were new or updated since the last import. */
  pullRequestsRead: number;
  /** Reviewed commits that are gone, too large, or based on a former base branch. Their findings show the comment's own hunk. */
  commitsWithoutDiff: number;
  /** Why the import ended early, if a rate limit or a signal ended it. */
  stopped: string | null;
  faults: string[];
}

export type HistoryImportResult = ImportSummary & HistoryProgress;

interface ImportContext {
  request: HistoryImportRequest;
  dataset: Dataset;
  store: ReviewStore;
  repositories: RepositoryPool;
  progress: HistoryProgress;
}

/** Pull requests per git fetch, checkpoint and progress message. */
const CHUNK_SIZE = 50;
/** Pull requests updated this recently are read again next time, because GitHub's lists can lag behind writes. */
const OVERLAP_MS = 10 * 60_000;

interface Chunk {
  stubs: PullRequestStub[];
  /** Every pull request updated at or after this time is in this or an earlier chunk, or is already imported. */
  from: number;
}

/** Yields the pull requests that the checkpoint lacks. Stops listing once it contains all older ones. */
async function* listPendingChunks(
  repository: GitHubRepository,
  checkpoint: ImportCheckpoint,
  { since, limit }: HistoryImportRequest,
): AsyncGenerator<Chunk> {
  let from = parseTimestamp(since);
  let stubs: PullRequestStub[] = [];
  let listedCount = 0;
  for await (const stub of listPullRequests(repository)) {
    const time = parseTimestamp(stub.updatedAt);
    if (time < from || checkpoint.containsRange({ from, to: time })) break;
    if (listedCount++ === limit) {
      from = time + 1;
      break;
    }
    if (checkpoint.containsRange({ from: time, to: time })) continue;
    if (stubs.length === CHUNK_SIZE) {
      yield { stubs, from: time + 1 };
      stubs = [];
    }
    stubs.push(stub);
  }
  yield { stubs, from };
}

/** A commit that was reviewed against a former base branch gets no `baseSha`: its diff would include that branch. */
function buildPullRequestRuns(node: PullRequestNode, repository: GitHubRepository): PullRequestRuns {
  const { runs, unknownReviews } = parseReviews(convertPullRequest(node, repository));
  const retargetedShas = new Set(runs.filter((run) => isRetargetedAfter(node, run.postedAt)).map((run) => run.headSha));
  return {
    runs: runs.map((run) =>
      retargetedShas.has(run.headSha) ? { ...run, pullRequest: { ...run.pullRequest, baseSha: null } } : run,
    ),
    unknownReviews,
    mergedHeadSha: node.mergedAt ? node.headRefOid : null,
  };
}

async function importRepository(repository: GitHubRepository, context: ImportContext): Promise<void> {
  const { request, dataset, store, repositories, progress } = context;
  const repositoryName = await findStoredName(dataset, repository);
  const { signal, notify } = request.host;
  const checkpoint = new ImportCheckpoint(dataset, repositoryName);
  const reader = new PullRequestReader(repository.github);
  const failedTimes: number[] = [];
  let importedCount = 0;
  for await (const { stubs, from } of listPendingChunks(repository, checkpoint, request)) {
    const pullRequests: PullRequestRuns[] = [];
    let resultCount = 0;
    let readError: unknown;
    try {
      for await (const result of reader.readPullRequests(stubs)) {
        if ('node' in result) {
          pullRequests.push(buildPullRequestRuns(result.node, { ...repository, fullName: repositoryName }));
        } else {
          failedTimes.push(parseTimestamp(result.stub.updatedAt));
          progress.faults.push(`${repositoryName}#${result.stub.number} was not imported. ${result.error.message}`);
        }
        resultCount++;
      }
    } catch (error) {
      // The pull requests that were read have used the rate limit, so they are stored first.
      readError = error;
    }
    signal.throwIfAborted();
    progress.commitsWithoutDiff += await storeRunsWithDiffs(pullRequests, {
      repositoryName,
      repositories,
      store,
      signal,
    });
    progress.pullRequestsRead += pullRequests.length;
    importedCount += pullRequests.length;
    const unreadStub = stubs[resultCount];
    const range = {
      from: unreadStub ? parseTimestamp(unreadStub.updatedAt) + 1 : from,
      to: repository.openedAt - OVERLAP_MS,
    };
    // An import that reads nothing writes nothing, so a nightly job adds no commit to the data branch.
    if (resultCount > 0) checkpoint.addRanges(excludeTimes(range, failedTimes));
    if (readError) throw readError;
    const date = stubs.at(-1)?.updatedAt.slice(0, 10);
    if (date) notify(`${repositoryName}: read ${formatCount(importedCount, 'pull request')}, back to ${date}.`);
  }
}

/** Saves a checkpoint after each chunk, so that the next call resumes after an error, a rate limit or a signal. */
export async function importGitHubHistory(request: HistoryImportRequest): Promise<HistoryImportResult> {
  const { token, host } = request;
  const names = request.repositories.map((value) => parseRepositoryArgument(value, host));
  const github = await createRateLimitedClient(token, host);
  const dataset = openDataset(request.dataset);
  const store = new ReviewStore(dataset);
  const progress: HistoryProgress = { pullRequestsRead: 0, commitsWithoutDiff: 0, stopped: null, faults: [] };
  for (const name of names) {
    const repositories = new RepositoryPool({ serverUrl: getGitHubOrigin(host.env), token }, host);
    try {
      const repository = await fetchRepository(github, name).catch((error) => {
        throw names.length === 1 && hasStatus(error, 401, 404) ? new InputError(getErrorMessage(error)) : error;
      });
      dataset.prepareDirectory();
      await importRepository(repository, { request, dataset, store, repositories, progress });
    } catch (error) {
      if (error instanceof InputError || isDiskFullError(error)) throw error;
      if (host.signal.reason?.name === 'TimeoutError') progress.stopped = 'The import reached its timeout.';
      else if (host.signal.aborted) progress.stopped = 'The import was interrupted.';
      else if (isRateLimitError(error)) progress.stopped = getErrorMessage(error);
      else progress.faults.push(`${name} was not imported completely. ${getErrorMessage(error)}`);
    } finally {
      await repositories.close();
    }
    if (progress.stopped) break;
  }
  return { ...store.getSummary(), ...progress };
}

export function formatHistoryImport(result: HistoryImportResult, dataset: string): string {
  const { commitsWithoutDiff, stopped, faults } = result;
  const isIncomplete = stopped !== null || faults.length > 0;
  return [
    isIncomplete && `${stopped ?? 'The import is incomplete.'} Progress is saved; run the same command to resume.`,
    commitsWithoutDiff > 0 &&
      `No diff is available for ${formatCount(commitsWithoutDiff, 'reviewed commit')}, so triage shows each comment's own hunk.`,
    formatImportSummary(result, dataset),
  ]
    .filter(Boolean)
    .join('\n');
}
