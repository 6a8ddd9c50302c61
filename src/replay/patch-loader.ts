import { LRUCache } from 'lru-cache';
import type { CommitDiff } from '../git/commit-diff.ts';
import { ReviewFailure } from '../records/reasons.ts';
import {
  FrozenPatches,
  getPatchMismatch,
  isUsableWithoutGit,
  readStoredPatch,
  readVerifiedPatch,
  type StoredPatch,
} from '../suite/frozen-patches.ts';
import type { DiffRequest } from '../suite/git-patch-loader.ts';
import { GitPatchLoader, getDiffOptionsKey } from '../suite/git-patch-loader.ts';
import type { RepositoryPool } from '../suite/repository-pool.ts';
import { type Case, getCommitRangeKey } from '../suite/suite-file.ts';
import type { Host } from '../util/host.ts';
import { formatCount } from '../util/text.ts';
import type { ResolvedReviewer, RoundCell, RunIndex } from './round-state.ts';

interface LoaderDependencies {
  suiteFile: string;
  repositories: RepositoryPool;
  runIndex: RunIndex;
  host: Host;
}

/** Evicted diffs are recomputed if a later repeat needs them. */
const MAX_CACHE_BYTES = 32 * 2 ** 20;

const getPatchKey = ({ case: suiteCase, reviewer }: RoundCell): string =>
  getCommitRangeKey(suiteCase) + getDiffOptionsKey(reviewer.options);

/** Loads a cell's patch from the first available source: a frozen patch, git, or an earlier run. */
export class PatchLoader {
  readonly #ledger: RunIndex;
  readonly #host: Host;
  readonly #frozenPatches: FrozenPatches;
  readonly #git: GitPatchLoader;
  readonly #matchingPatches = new Map<string, StoredPatch>();
  readonly #mismatchReasons = new Map<string, string>();
  /** In-flight and failed diffs. Successful ones move to `#diffCache`. */
  readonly #diffPromises = new Map<string, Promise<CommitDiff>>();
  readonly #diffCache = new LRUCache<string, CommitDiff>({
    maxSize: MAX_CACHE_BYTES,
    sizeCalculation: ({ patch }) => Math.max(1, patch.length),
  });

  /** Throws an InputError if a frozen patch is damaged, before any request is sent. */
  constructor(cells: readonly RoundCell[], { suiteFile, repositories, runIndex, host }: LoaderDependencies) {
    const frozenPatches = new FrozenPatches(suiteFile);
    const diffRequests = new Map<string, DiffRequest>();
    const mismatchedCases = new Map<ResolvedReviewer, Set<Case>>();
    for (const cell of cells) {
      const [key, { options }] = [getPatchKey(cell), cell.reviewer];
      if (!this.#matchingPatches.has(key) && !diffRequests.has(key))
        this.#selectFrozenPatch(key, frozenPatches.listPatches(cell.case), cell);
      if (!this.#matchingPatches.has(key) || options.context === 'tree')
        diffRequests.set(key, { case: cell.case, options });
      if (this.#mismatchReasons.has(key))
        mismatchedCases.set(cell.reviewer, (mismatchedCases.get(cell.reviewer) ?? new Set()).add(cell.case));
    }
    for (const [{ options }, { size }] of mismatchedCases) {
      host.notify(
        `${options.name}: the frozen patches of ${formatCount(size, 'case')} do not match its diff options, so they are loaded from git. Run \`reviewset suite add --freeze\` to freeze matching patches.`,
      );
    }
    this.#ledger = runIndex;
    this.#host = host;
    this.#frozenPatches = frozenPatches;
    this.#git = new GitPatchLoader(repositories, [...diffRequests.values()], host.signal);
  }

  async loadPatch(cell: RoundCell): Promise<CommitDiff> {
    // If the fetch fails, the pipeline records the patch and then fails to export the tree, so the run can be paired.
    if (cell.reviewer.options.context === 'tree') await this.#git.prefetchRepository(cell.case).catch(() => {});
    const frozen = this.#matchingPatches.get(getPatchKey(cell));
    return frozen ? readStoredPatch(frozen) : this.#getDiff(cell);
  }

  /** Returns the size in bytes, or 0 if the patch cannot be loaded. */
  getPatchSize(cell: RoundCell): Promise<number> {
    return this.loadPatch(cell).then(
      ({ patch }) => patch.length,
      () => 0,
    );
  }

  /** Starts the diff in the background, while earlier cells wait for model responses. */
  prefetchPatch(cell: RoundCell): void {
    if (!this.#matchingPatches.has(getPatchKey(cell))) this.#getDiff(cell).catch(() => {});
  }

  /** Must resolve before the repositories are closed. */
  async waitForPendingDiffs(): Promise<void> {
    await Promise.allSettled(this.#diffPromises.values());
  }

  #selectFrozenPatch(key: string, patches: readonly StoredPatch[], { reviewer: { options } }: RoundCell): void {
    const matchingPatch = patches.find((stored) => !getPatchMismatch(stored, options));
    if (matchingPatch) {
      readStoredPatch(matchingPatch);
      this.#matchingPatches.set(key, matchingPatch);
    } else if (patches[0]) this.#mismatchReasons.set(key, getPatchMismatch(patches[0], options) ?? '');
  }

  async #getDiff(cell: RoundCell): Promise<CommitDiff> {
    const key = getPatchKey(cell);
    const existing = this.#diffCache.get(key) ?? this.#diffPromises.get(key);
    if (existing) return existing;
    const promise = this.#git.loadPatch({ case: cell.case, options: cell.reviewer.options }).catch((error) => {
      if (error instanceof ReviewFailure) return this.#readFallbackPatch(cell, error);
      throw error;
    });
    this.#diffPromises.set(key, promise);
    const diff = await promise;
    this.#diffPromises.delete(key);
    this.#diffCache.set(key, diff);
    return diff;
  }

  #readFallbackPatch(cell: RoundCell, failure: ReviewFailure): CommitDiff {
    const { options } = cell.reviewer;
    let fallback = this.#frozenPatches.listPatches(cell.case).find((stored) => isUsableWithoutGit(stored, options));
    for (const directory of this.#ledger.getCaseHistory(cell.case).directories) {
      const stored = readVerifiedPatch(directory);
      if (stored && !getPatchMismatch(stored, options)) return readStoredPatch(stored);
      if (stored && isUsableWithoutGit(stored, options)) fallback ??= stored;
    }
    if (fallback) {
      this.#host.notify(
        `${options.name}: git cannot supply ${cell.case.head.slice(0, 12)}, so its stored patch is replayed. That patch ${getPatchMismatch(fallback, options)}, which the current defaults review.`,
      );
      return readStoredPatch(fallback);
    }
    const mismatchReason = this.#mismatchReasons.get(getPatchKey(cell));
    if (!mismatchReason || failure.code === 'too_large') throw failure;
    throw new ReviewFailure(
      failure.code,
      `${failure.message} The frozen patch ${mismatchReason}, unlike this reviewer.`,
    );
  }
}
