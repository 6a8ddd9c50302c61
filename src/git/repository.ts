import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { quotePath } from '../diff/patch.ts';
import { ReviewFailure } from '../records/reasons.ts';
import type { Host } from '../util/host.ts';
import { runWithRetry } from '../util/retry.ts';
import { type Checkout, type CheckoutAccess, readCheckout, readOriginRemote } from './checkout.ts';
import {
  buildIsolatedEnvironment,
  buildTokenConfig,
  buildUserEnvironment,
  formatGitError,
  type GitConfig,
  type GitOptions,
  type GitResult,
  readObjectSizes,
  runGit,
  runGitOrThrow,
  splitOutputLines,
} from './run-git.ts';

interface FetchRemote {
  url: string;
  config: GitConfig;
}

/** `tree:0` fetches commits only; `blob:none` adds their trees. Objects requested by id are fetched regardless. Null fetches everything. */
type FetchFilter = 'tree:0' | 'blob:none' | null;

const FETCH_ARGS = ['fetch', '--quiet', '--no-tags', '--no-write-fetch-head', '--no-recurse-submodules', '--stdin'];
const FETCH_CONFIG: GitConfig = [
  ['protocol.version', '2'],
  ['core.hooksPath', '/dev/null'],
  ['gc.auto', '0'],
  ['maintenance.auto', 'false'],
  ['fetch.writeCommitGraph', 'false'],
  ['fetch.prune', 'false'],
  ['fetch.pruneTags', 'false'],
  // Set per fetch and not in the config file, so that no other command fetches lazily.
  ['remote.reviewset.promisor', 'true'],
  ['remote.reviewset.partialCloneFilter', 'blob:none'],
];

/** A temporary bare repository. Stores fetched objects, and reads the checkout's objects as an alternate. */
class TemporaryRepository {
  readonly #directory: string;
  readonly #host: Host;
  readonly #alternateObjectDirectory: string | undefined;
  #lastFetch: Promise<void> = Promise.resolve();
  hasFetched = false;

  /** Writes the files of `git init` directly, which saves a process. */
  constructor(host: Host, objectFormat: string, checkout: Checkout | null) {
    this.#host = host;
    this.#alternateObjectDirectory = checkout ? quotePath(checkout.objectDirectory) : undefined;
    mkdirSync(host.temporaryDirectory, { recursive: true });
    this.#directory = mkdtempSync(path.resolve(host.temporaryDirectory, 'reviewset-git-'));
    for (const name of ['objects', 'refs']) mkdirSync(path.join(this.#directory, name));
    writeFileSync(path.join(this.#directory, 'HEAD'), 'ref: refs/heads/unborn\n');
    writeFileSync(
      path.join(this.#directory, 'config'),
      '[core]\nrepositoryFormatVersion = 1\nbare = true\nquotePath = false\nfsync = none\n' +
        `[extensions]\nobjectFormat = ${objectFormat}\n[fastimport]\nunpackLimit = 0\n`,
    );
  }

  /** Options for reading objects without network access or user config. */
  getReadOptions(signal: AbortSignal): GitOptions {
    const locationVariables = {
      GIT_DIR: this.#directory,
      GIT_ALTERNATE_OBJECT_DIRECTORIES: this.#alternateObjectDirectory,
    };
    return { cwd: this.#directory, env: { ...buildIsolatedEnvironment(this.#host.env), ...locationVariables }, signal };
  }

  /** Fetches run sequentially and without the alternate: negotiation would treat a shallow history as complete. */
  fetch(remote: FetchRemote, refspecs: readonly string[], filter: FetchFilter, signal: AbortSignal): Promise<void> {
    this.hasFetched = true;
    const negotiation = filter === 'tree:0' ? 'default' : 'noop';
    const runFetch = async (): Promise<void> => {
      const result = await runGit([...FETCH_ARGS, filter ? `--filter=${filter}` : '--no-filter', 'reviewset'], {
        cwd: this.#directory,
        env: { ...buildUserEnvironment(this.#host.env), GIT_DIR: this.#directory },
        config: [
          ...remote.config,
          ...FETCH_CONFIG,
          ['fetch.negotiationAlgorithm', negotiation],
          ['remote.reviewset.url', remote.url],
        ],
        input: `${refspecs.join('\n')}\n`,
        signal,
      });
      if (result.code !== 0) throw new FetchError(result);
    };
    this.#lastFetch = this.#lastFetch.then(runFetch, runFetch);
    return this.#lastFetch;
  }

  remove(): void {
    rmSync(this.#directory, { recursive: true, force: true, maxRetries: 5 });
  }
}

export interface RepositoryLocation {
  /** A checkout. If `remote` is set, it only saves fetches, and may be shallow, empty or absent. */
  directory?: string | null;
  /** The source of objects that the checkout lacks. Defaults to the checkout's `origin`. */
  remote?: { url: string; token?: string | null } | null;
  /** The SHA to which `HEAD` resolves without a checkout. */
  headSha?: string;
  /** The remote's object format, used without a checkout. */
  objectFormat?: 'sha1' | 'sha256';
}

const TRANSIENT_ERROR =
  /returned error: (429|5\d\d)|HTTP (429|5\d\d)|early EOF|Connection reset|Empty reply|unexpected disconnect/;
const RETRY_DELAYS_MS = [500, 2000];
/** After a 401 response, git reports only that it cannot prompt for credentials. */
const AUTHENTICATION_ERROR = /could not read (Username|Password)|Authentication failed/;
/** Git before 2.31 rejects FETCH_ARGS, or ignores the GIT_CONFIG_* variables that define the remote. */
const OLD_GIT_ERROR = /unknown option|'reviewset' does not appear/;

/** A fetch exited with a non-zero code. */
class FetchError extends Error {
  readonly isTransient: boolean;

  constructor(result: GitResult) {
    super(formatFetchError(result));
    this.isTransient = TRANSIENT_ERROR.test(result.stderr);
  }
}

function formatFetchError(result: GitResult): string {
  if (AUTHENTICATION_ERROR.test(result.stderr)) return 'the server refused the credentials, or there were none';
  if (OLD_GIT_ERROR.test(result.stderr)) return 'fetching needs git 2.31 or later';
  return formatGitError(result).replace(/(?<=:\/\/)[^/\s]*@/g, '');
}

/** The objects of a local or remote repository. Opens lazily, supports concurrent reviews, and must be closed. */
export class Repository {
  readonly location: RepositoryLocation;
  readonly #host: Host;
  readonly #objectSizes = new Map<string, number>();
  readonly #commitsWithTrees = new Set<string>();
  #checkout: Promise<Checkout | null> | undefined;
  #temporaryRepository: TemporaryRepository | undefined;

  constructor(location: RepositoryLocation, host: Host) {
    this.location = location;
    this.#host = host;
  }

  /** Returns null if there is no checkout. */
  getCheckoutAccess(signal: AbortSignal): CheckoutAccess | null {
    const { directory, remote } = this.location;
    // From an empty workspace, git would search parent directories and could find an unrelated repository.
    if (!directory || (remote && !['.git', 'HEAD'].some((name) => existsSync(path.join(directory, name))))) return null;
    return { directory, env: this.#host.env, signal };
  }

  getCheckout(signal: AbortSignal): Promise<Checkout | null> {
    const access = this.getCheckoutAccess(signal);
    if (!access) return Promise.resolve(null);
    this.#checkout ??= readCheckout(access).catch((error) => {
      if (this.location.remote && !signal.aborted) return null;
      this.#checkout = undefined;
      throw error;
    });
    return this.#checkout;
  }

  async #openTemporaryRepository(signal: AbortSignal): Promise<TemporaryRepository> {
    const checkout = await this.getCheckout(signal);
    this.#temporaryRepository ??= new TemporaryRepository(
      this.#host,
      checkout?.objectFormat ?? this.location.objectFormat ?? 'sha1',
      checkout,
    );
    return this.#temporaryRepository;
  }

  /** Options for git commands that read objects. */
  async getReadOptions(signal: AbortSignal): Promise<GitOptions> {
    return (await this.#openTemporaryRepository(signal)).getReadOptions(signal);
  }

  async #resolveRemote(signal: AbortSignal): Promise<FetchRemote | null> {
    const { remote } = this.location;
    if (remote) return { url: remote.url, config: buildTokenConfig(remote.url, remote.token) };
    const access = this.getCheckoutAccess(signal);
    return access && readOriginRemote(access);
  }

  /**
   * Returns null on success, or the error message. Retries transient errors. One missing object fails the entire fetch.
   */
  async fetch(refspecs: readonly string[], filter: FetchFilter, signal: AbortSignal): Promise<string | null> {
    const [temporaryRepository, remote] = await Promise.all([
      this.#openTemporaryRepository(signal),
      this.#resolveRemote(signal),
    ]);
    if (!remote) return 'the repository has no remote';
    try {
      await runWithRetry(() => temporaryRepository.fetch(remote, refspecs, filter, signal), {
        maxRetries: RETRY_DELAYS_MS.length,
        getDelayMs: (error, attemptNumber) =>
          error instanceof FetchError && error.isTransient ? (RETRY_DELAYS_MS[attemptNumber - 1] ?? null) : null,
        signal,
      });
      return null;
    } catch (error) {
      if (error instanceof FetchError) return error.message;
      throw error;
    }
  }

  /** Returns the size in bytes of each of `objectIds` that is available locally. */
  async getObjectSizes(objectIds: readonly string[], signal: AbortSignal): Promise<Map<string, number>> {
    const uncachedIds = objectIds.filter((id) => !this.#objectSizes.has(id));
    const isEmpty = !(await this.getCheckout(signal)) && !this.#temporaryRepository?.hasFetched;
    if (uncachedIds.length > 0 && !isEmpty) {
      const readSizes = await readObjectSizes(uncachedIds, await this.getReadOptions(signal));
      for (const [id, size] of readSizes) this.#objectSizes.set(id, size);
    }
    const sizes = new Map<string, number>();
    for (const id of objectIds) if (this.#objectSizes.has(id)) sizes.set(id, this.#objectSizes.get(id) ?? 0);
    return sizes;
  }

  /** Fetches the trees or blobs among `objectIds` that are missing locally, and returns the sizes of all. */
  async fetchMissingObjects(objectIds: readonly string[], signal: AbortSignal): Promise<Map<string, number>> {
    const sizes = await this.getObjectSizes(objectIds, signal);
    const missingIds = [...new Set(objectIds)].filter((id) => !sizes.has(id));
    if (missingIds.length === 0) return sizes;
    const fetchError = await this.fetch(missingIds, 'blob:none', signal);
    if (fetchError) throw new ReviewFailure('git_error', `The commits' files could not be fetched: ${fetchError}`);
    return this.getObjectSizes(objectIds, signal);
  }

  /** Whether the trees and blobs of every local commit are available locally. */
  async #hasAllObjects(signal: AbortSignal): Promise<boolean> {
    const checkout = await this.getCheckout(signal);
    return checkout !== null && !checkout.isPartial && !this.#temporaryRepository?.hasFetched;
  }

  /** Fetches the trees of `commits` that are missing locally. */
  async fetchMissingTrees(commits: readonly string[], signal: AbortSignal): Promise<void> {
    if (await this.#hasAllObjects(signal)) return;
    if (commits.every((commit) => this.#commitsWithTrees.has(commit))) return;
    const output = await runGitOrThrow(
      ['rev-list', '--no-walk', '--format=%T', ...commits],
      await this.getReadOptions(signal),
    );
    await this.fetchMissingObjects(
      splitOutputLines(output).filter((line) => !line.startsWith('commit ')),
      signal,
    );
    for (const commit of commits) this.#commitsWithTrees.add(commit);
  }

  close(): void {
    this.#temporaryRepository?.remove();
  }
}

export interface TreeEntry {
  path: string;
  kind: 'file' | 'executable' | 'link';
  blob: string;
}

const KIND_BY_MODE: Record<string, TreeEntry['kind']> = { 100755: 'executable', 120000: 'link' };

/** Lists the files and symbolic links of a local `commit`, restricted to `pathspecs` if any are given. */
export async function listTreeEntries(
  repository: Repository,
  commit: string,
  signal: AbortSignal,
  ...pathspecs: string[]
): Promise<TreeEntry[]> {
  await repository.fetchMissingTrees([commit], signal);
  const listing = await runGitOrThrow(
    ['ls-tree', '-r', '-z', commit, '--', ...pathspecs],
    await repository.getReadOptions(signal),
  );
  return listing
    .toString()
    .split('\0')
    .flatMap((record) => {
      const [, mode = '', blob, path] = /^(\d+) blob (\w+)\t(.+)/s.exec(record) ?? [];
      return blob && path ? [{ path, blob, kind: KIND_BY_MODE[mode] ?? 'file' }] : [];
    });
}

export async function readBlob(repository: Repository, blob: string, signal: AbortSignal): Promise<Buffer> {
  return runGitOrThrow(['cat-file', 'blob', blob], await repository.getReadOptions(signal));
}
