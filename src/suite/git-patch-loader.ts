import pLimit from 'p-limit';
import { createExclusionMatcher } from '../diff/exclude.ts';
import { type ChangedFile, listChangedFilesByRange } from '../git/changed-files.ts';
import { type CommitDiff, computeCommitDiff, type DiffOptions } from '../git/commit-diff.ts';
import { fetchAvailableCommits, findMergeBase, resolveCommits } from '../git/commits.ts';
import type { Repository } from '../git/repository.ts';
import { runGit } from '../git/run-git.ts';
import { ReviewFailure } from '../records/reasons.ts';
import { groupBy } from '../util/collections.ts';
import { runWithDeadline } from '../util/deadline.ts';
import type { RepositoryPool } from './repository-pool.ts';
import { type Case, getCommitRangeKey } from './suite-file.ts';

/** A case to diff with git, and the options to diff it with. */
export interface DiffRequest {
  case: Case;
  options: DiffOptions;
}

export const MAX_GIT_PROCESSES = 4;
/** Cases per git invocation, limited by the maximum length of a Windows command line. */
const MAX_BATCH_SIZE = 200;
/** For `base...head`, rev-parse prints the head, the base and each merge base. */
const SINGLE_MERGE_BASE_PATTERN = /^(\w+)\n(\w+)\n\^(\w+)\n(?!\^)/gm;

/** A prefetch failure recurs when the case is loaded, and is recorded then. */
function ignoreReviewFailure(error: unknown): never[] {
  if (error instanceof ReviewFailure) return [];
  throw error;
}

const getRangeKey = ({ case: suiteCase, options }: DiffRequest): string =>
  `${getCommitRangeKey(suiteCase)} ${options['diff-mode']}`;

/**
 * Fetches the objects of one repository's cases in three steps: commits, trees, then the blobs of changed files. Each
 * git invocation covers many cases, because process startup dominates the cost.
 */
class RepositoryPrefetch {
  readonly repository: Repository;
  readonly #mergeBases = new Map<string, string>();
  readonly #changedFilesByRange = new Map<string, ChangedFile[]>();
  #localCommits = new Map<string, unknown>();

  constructor(repository: Repository) {
    this.repository = repository;
  }

  async fetchObjects(requests: readonly DiffRequest[], signal: AbortSignal): Promise<void> {
    const commits = [...new Set(requests.flatMap(({ case: { base, head } }) => [base, head]))];
    await fetchAvailableCommits(this.repository, commits, signal).catch(ignoreReviewFailure);
    this.#localCommits = await this.repository.getObjectSizes(commits, signal);
    for (let from = 0; from < requests.length; from += MAX_BATCH_SIZE) {
      await this.#fetchTreesAndBlobs(requests.slice(from, from + MAX_BATCH_SIZE), signal).catch(ignoreReviewFailure);
    }
  }

  async computeDiff(request: DiffRequest, signal: AbortSignal): Promise<CommitDiff> {
    const { case: suiteCase, options } = request;
    // Diff from the cached merge base, so that git does not compute it again.
    const endpoints = { baseSha: await this.#resolveDiffBase(request, signal), headSha: suiteCase.head };
    const [endpointOptions, files] = [
      { ...options, 'diff-mode': 'endpoints' } as const,
      this.#changedFilesByRange.get(getRangeKey(request)),
    ];
    const change = await computeCommitDiff(this.repository, endpoints, endpointOptions, signal, files);
    // Copy the patch: it is a view that would retain a much larger buffer.
    return { ...change, patch: Buffer.from(change.patch), baseSha: suiteCase.base, diffMode: options['diff-mode'] };
  }

  #hasCommits({ base, head }: Case): boolean {
    return this.#localCommits.has(base) && this.#localCommits.has(head);
  }

  /** Caches unique merge bases. `#resolveDiffBase` resolves the remaining cases individually. */
  async #findMergeBases(cases: readonly Case[], signal: AbortSignal): Promise<void> {
    const ranges = cases.map(({ base, head }) => `${base}...${head}`);
    const { code, stdout, stderr } = await runGit(
      ['rev-parse', ...ranges],
      await this.repository.getReadOptions(signal),
    );
    if (code !== 0 || stderr) return;
    for (const [, head = '', base = '', mergeBase = ''] of stdout.toString().matchAll(SINGLE_MERGE_BASE_PATTERN)) {
      this.#mergeBases.set(getCommitRangeKey({ base, head }), mergeBase);
    }
  }

  /** Returns the commit to diff from. Individually fetches commits that the batch fetch did not supply. */
  async #resolveDiffBase({ case: suiteCase, options }: DiffRequest, signal: AbortSignal): Promise<string> {
    if (!this.#hasCommits(suiteCase)) {
      for (const result of Object.values(await resolveCommits(this.repository, suiteCase, signal))) {
        if (result instanceof ReviewFailure) throw result;
      }
    }
    if (options['diff-mode'] === 'endpoints') return suiteCase.base;
    const key = getCommitRangeKey(suiteCase);
    const mergeBase =
      this.#mergeBases.get(key) ?? (await findMergeBase(this.repository, suiteCase.base, suiteCase.head, signal));
    this.#mergeBases.set(key, mergeBase);
    return mergeBase;
  }

  async #fetchTreesAndBlobs(requests: readonly DiffRequest[], signal: AbortSignal): Promise<void> {
    const { repository } = this;
    const localCases = requests.map((request) => request.case).filter((suiteCase) => this.#hasCommits(suiteCase));
    await this.#findMergeBases(localCases, signal);
    const resolveRange = async (request: DiffRequest) => [
      { request, from: await this.#resolveDiffBase(request, signal), to: request.case.head },
    ];
    const ranges = (
      await pLimit(MAX_GIT_PROCESSES).map(requests, (request) => resolveRange(request).catch(ignoreReviewFailure))
    ).flat();
    if (ranges.length === 0) return;
    await repository.fetchMissingTrees([...new Set(ranges.flatMap(({ from, to }) => [from, to]))], signal);
    const listings = await listChangedFilesByRange(ranges, await repository.getReadOptions(signal));
    const blobs = ranges.flatMap(({ request }, index) => {
      const [files, getExclusion] = [listings[index] as ChangedFile[], createExclusionMatcher(request.options.exclude)];
      this.#changedFilesByRange.set(getRangeKey(request), files);
      return files.flatMap((file) => (getExclusion(file.path) ? [] : file.blobs));
    });
    await repository.fetchMissingObjects(blobs, signal);
  }
}

const GIT_TIMEOUT_MINUTES = 20;

/** Reviewers with the same key are sent the same patch. */
export function getDiffOptionsKey(options: DiffOptions): string {
  return JSON.stringify([options['diff-mode'], options['context-lines'], options.exclude]);
}

/** Computes patches with git. The first request for a repository prefetches the objects of all its requests. */
export class GitPatchLoader {
  readonly #repositories: RepositoryPool;
  readonly #signal: AbortSignal;
  readonly #requestsByRepository: Map<string, DiffRequest[]>;
  readonly #prefetches = new Map<string, Promise<RepositoryPrefetch>>();
  readonly #limit = pLimit(MAX_GIT_PROCESSES);

  constructor(repositories: RepositoryPool, requests: readonly DiffRequest[], signal: AbortSignal) {
    this.#repositories = repositories;
    this.#signal = signal;
    this.#requestsByRepository = groupBy(requests, (request) => JSON.stringify(request.case.repository));
  }

  async loadPatch(request: DiffRequest): Promise<CommitDiff> {
    const prefetch = await this.prefetchRepository(request.case);
    return this.#limit(() => this.#runWithTimeout((signal) => prefetch.computeDiff(request, signal)));
  }

  prefetchRepository(suiteCase: Case): Promise<RepositoryPrefetch> {
    const key = JSON.stringify(suiteCase.repository);
    const fetch =
      this.#prefetches.get(key) ?? this.#startPrefetch(suiteCase, this.#requestsByRepository.get(key) ?? []);
    this.#prefetches.set(key, fetch);
    return fetch;
  }

  async #startPrefetch(suiteCase: Case, requests: readonly DiffRequest[]): Promise<RepositoryPrefetch> {
    const prefetch = new RepositoryPrefetch((await this.#repositories.openRepository(suiteCase)).repository);
    await this.#runWithTimeout((signal) => prefetch.fetchObjects(requests, signal));
    return prefetch;
  }

  #runWithTimeout<T>(task: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const createTimeoutError = (): Error =>
      new ReviewFailure('git_error', `Git did not finish within ${GIT_TIMEOUT_MINUTES} minutes.`);
    return runWithDeadline(Date.now() + GIT_TIMEOUT_MINUTES * 60_000, createTimeoutError, this.#signal, task);
  }
}
