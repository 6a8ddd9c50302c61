import { computeSha256, isFullSha } from '../records/ids.ts';
import { ReviewFailure } from '../records/reasons.ts';
import {
  findShallowBoundaries,
  findShallowMergeBase,
  formatCommitQuery,
  parseCommitIds,
  resolveInCheckout,
} from './checkout.ts';
import type { Repository } from './repository.ts';
import { formatGitError, runGit, runGitOrThrow, splitOutputLines } from './run-git.ts';

export interface Revisions {
  /** The all-zero SHA, as in the push event that creates a branch, selects the remote's default branch. */
  base: string;
  head: string;
  /** Allows fetching a fork's head through refs/pull/ from a server that rejects a fetch by SHA. */
  pullRequest?: number | null;
}

const ZERO_SHA = /^0{40,64}$/;
const ANCESTRY_SUFFIX = /[~^].*/;
/** A remote would resolve these names to its default branch. */
const LOCAL_HEAD = /^(HEAD|@)$/;
const INVALID_REF_NAME = /^$|^[-+]|[\s:*?[\\]|\.\.|@\{/;
const UNKNOWN_REF_ERROR = /couldn't find remote ref|not our ref/;
const ALL_REFSPECS = ['+refs/heads/*:refs/remotes/origin/*', '+refs/tags/*:refs/tags/*'];

async function resolveLocalCommit(
  repository: Repository,
  revision: string,
  signal: AbortSignal,
): Promise<string | null> {
  const options = { ...(await repository.getReadOptions(signal)), input: formatCommitQuery([revision]) };
  return parseCommitIds(await runGitOrThrow(['cat-file', '--batch-check'], options))[0] ?? null;
}

/** The refspecs that may fetch a revision, and the name that resolves it afterwards. */
interface FetchStrategy {
  refspecs: string[];
  localRevision: string;
}

/** Returns the strategies in order of cost. `ancestry` is the suffix of a revision, such as `~2` in `main~2`. */
function buildFetchStrategies(name: string, ancestry: string, pullRequest: number | null): FetchStrategy[] {
  if (isFullSha(name)) {
    const pullRefspecs = pullRequest ? [[`+refs/pull/${pullRequest}/head:refs/pull/${pullRequest}/head`]] : [];
    return [[name], ...pullRefspecs].map((refspecs) => ({ refspecs, localRevision: name + ancestry }));
  }
  if (LOCAL_HEAD.test(name) || INVALID_REF_NAME.test(name)) return [];
  const ref = `refs/fetched/${computeSha256(name)}`;
  // Fully qualified, since the remote would prefer a tag to a branch of the same name.
  const remoteName = name.replace(/^((refs\/)?remotes\/)?origin\//, name.endsWith('/HEAD') ? '' : 'refs/heads/');
  const refStrategy = { refspecs: [`+${remoteName}:${ref}`], localRevision: ref + ancestry };
  return /^[0-9a-f]{4,}$/i.test(name)
    ? [refStrategy, { refspecs: ALL_REFSPECS, localRevision: name + ancestry }]
    : [refStrategy];
}

/** If the checkout resolves the name before `~` or `^`, only the history beyond its shallow boundaries is fetched. */
async function selectFetchStrategies(
  repository: Repository,
  revision: string,
  pullRequest: number | null,
  signal: AbortSignal,
): Promise<FetchStrategy[]> {
  const name = revision.replace(ANCESTRY_SUFFIX, '');
  const ancestry = revision.slice(name.length);
  const [checkout, access] = [await repository.getCheckout(signal), repository.getCheckoutAccess(signal)];
  if (ancestry && checkout && access) {
    const [startSha] = await resolveInCheckout([name], access);
    const boundaries = startSha && (await findShallowBoundaries([startSha], checkout, access));
    if (boundaries) return boundaries.length > 0 ? [{ refspecs: boundaries, localRevision: startSha + ancestry }] : [];
  }
  return buildFetchStrategies((LOCAL_HEAD.test(name) && repository.location.headSha) || name, ancestry, pullRequest);
}

async function fetchCommit(
  repository: Repository,
  revision: string,
  pullRequest: number | null,
  signal: AbortSignal,
): Promise<string | ReviewFailure> {
  const localSha = isFullSha(revision) && (await resolveLocalCommit(repository, revision, signal));
  if (localSha) return localSha;
  let firstError: string | null = null;
  for (const { refspecs, localRevision } of await selectFetchStrategies(repository, revision, pullRequest, signal)) {
    const fetchError = await repository.fetch(refspecs, 'tree:0', signal);
    const sha = fetchError ? null : await resolveLocalCommit(repository, localRevision, signal);
    if (sha) return sha;
    firstError ??= fetchError;
  }
  return createUnavailableCommitError(revision, firstError);
}

function createUnavailableCommitError(revision: string, fetchError: string | null): ReviewFailure {
  if (revision.includes('..')) {
    return new ReviewFailure(
      'commit_unavailable',
      `${JSON.stringify(revision)} is a range. Give its endpoints as \`base\` and \`head\`.`,
    );
  }
  const isUnknown = !fetchError || UNKNOWN_REF_ERROR.test(fetchError);
  const problem = isUnknown
    ? 'is not a commit of the repository.'
    : `is not available locally and could not be fetched: ${fetchError}`;
  return new ReviewFailure('commit_unavailable', `${JSON.stringify(revision)} ${problem}`);
}

/** Fetches the missing `shas` in one request. Ignores a failure: each commit is then fetched on demand. */
export async function prefetchCommits(
  repository: Repository,
  shas: readonly string[],
  signal: AbortSignal,
): Promise<void> {
  const localSizes = await repository.getObjectSizes(shas, signal);
  const missing = [...new Set(shas)].filter((sha) => !localSizes.has(sha));
  if (missing.length > 0) await repository.fetch(missing, 'tree:0', signal);
}

/**
 * Fetches the missing `shas`, and returns those that are then available locally. A commit that the remote lacks fails
 * the entire fetch, which is repeated without it. Any other fetch error throws `git_error`.
 */
export async function fetchAvailableCommits(
  repository: Repository,
  shas: readonly string[],
  signal: AbortSignal,
): Promise<Set<string>> {
  const localSizes = await repository.getObjectSizes(shas, signal);
  let missing = [...new Set(shas)].filter((sha) => !localSizes.has(sha));
  while (missing.length > 0) {
    const fetchError = await repository.fetch(missing, 'tree:0', signal);
    if (!fetchError) break;
    const remaining = missing.filter((sha) => !fetchError.includes(sha));
    if (remaining.length === missing.length)
      throw new ReviewFailure('git_error', `The commits could not be fetched: ${fetchError}`);
    missing = remaining;
  }
  return new Set((await repository.getObjectSizes(shas, signal)).keys());
}

/**
 * Resolves each revision to the SHA of a locally available commit, or to a failure. Tries the checkout, then the
 * remote.
 */
export async function resolveCommits(
  repository: Repository,
  { base, head, pullRequest = null }: Revisions,
  signal: AbortSignal,
): Promise<{ base: string | ReviewFailure; head: string | ReviewFailure }> {
  const revisions = [ZERO_SHA.test(base) ? 'origin/HEAD' : base, head].map((name) => name.replace(/[\n\r\0]/g, ' '));
  const access = repository.getCheckoutAccess(signal);
  const [checkout, checkoutShas] = await Promise.all([
    repository.getCheckout(signal),
    access ? resolveInCheckout(revisions, access) : [],
  ]);
  const missing = revisions.filter((_, index) => !checkoutShas[index]);
  if (missing.length > 1 && missing.every(isFullSha)) await prefetchCommits(repository, missing, signal);
  const resolveRevision = (
    index: number,
    pullNumber: number | null,
  ): Promise<string | ReviewFailure> | string | ReviewFailure => {
    const revision = revisions[index] ?? '';
    // In a complete clone, an unknown name is most likely a typo, so it causes no fetch.
    const canFetch = repository.location.remote || isFullSha(revision) || checkout?.shallowBoundaries.size;
    return (
      checkoutShas[index] ??
      (canFetch ? fetchCommit(repository, revision, pullNumber, signal) : createUnavailableCommitError(revision, null))
    );
  };
  const [baseSha, headSha] = await Promise.all([resolveRevision(0, null), resolveRevision(1, pullRequest)]);
  return { base: baseSha, head: headSha };
}

/** A shallow clone can yield a wrong merge base. Fetches the ancestors of `boundaries` without modifying the clone. */
async function fetchShallowHistory(repository: Repository, boundaries: string[], signal: AbortSignal): Promise<void> {
  const fetchError = await repository.fetch(boundaries, 'tree:0', signal);
  if (!fetchError) return;
  throw new ReviewFailure(
    'no_merge_base',
    `The clone is too shallow to determine the merge base, and its history could not be fetched: ${fetchError}. Run \`git fetch --unshallow\`.`,
  );
}

/** Returns the merge base that `git merge-base` selects, after fetching any history that a shallow clone lacks. */
export async function findMergeBase(
  repository: Repository,
  base: string,
  head: string,
  signal: AbortSignal,
): Promise<string> {
  const [checkout, access] = [await repository.getCheckout(signal), repository.getCheckoutAccess(signal)];
  if (access && checkout?.shallowBoundaries.size) {
    const { mergeBase, boundaries } = await findShallowMergeBase(base, head, checkout, access);
    if (mergeBase) return mergeBase;
    if (boundaries.length > 0) await fetchShallowHistory(repository, boundaries, signal);
  }
  const result = await runGit(['merge-base', base, head], await repository.getReadOptions(signal));
  const [mergeBase] = splitOutputLines(result.stdout);
  // Git skips an unreadable commit and only prints an `error:` line.
  if (result.code > 1 || /^error:/m.test(result.stderr)) {
    throw new ReviewFailure('git_error', `git merge-base failed: ${formatGitError(result)}`);
  }
  if (!mergeBase) throw new ReviewFailure('no_merge_base', `${base} and ${head} have no commit in common.`);
  return mergeBase;
}

/** Locates the base branch at the time of the event: its tip, or GitHub's test merge of the head into it. */
export interface BaseTipHint {
  sha: string;
  kind: 'tip' | 'merge';
}

interface PullRequestCommits {
  base: string;
  head: string;
  tipHint: BaseTipHint;
}

async function resolveBaseTip(repository: Repository, { head, tipHint }: PullRequestCommits, signal: AbortSignal) {
  if (tipHint.kind === 'tip') return tipHint.sha;
  // Parses the commit object, since a shallow clone hides parents from revision walks.
  const commit = await runGitOrThrow(['cat-file', 'commit', tipHint.sha], await repository.getReadOptions(signal));
  const [, firstParent, secondParent] = /^tree \w+\nparent (\w+)\nparent (\w+)\n/.exec(commit.toString()) ?? [];
  return secondParent === head ? firstParent : undefined;
}

/**
 * The `base` of a pull request event can be older than base commits that `head` has merged since. Returns the base
 * branch's tip if `base` would add those commits to the diff. Otherwise, or on a git failure, returns `base`.
 */
export async function resolveCurrentBase(
  repository: Repository,
  commits: PullRequestCommits,
  signal: AbortSignal,
): Promise<string> {
  const { base, head, tipHint } = commits;
  try {
    await prefetchCommits(repository, [base, head, tipHint.sha], signal);
    const tip = await resolveBaseTip(repository, commits, signal);
    if (!tip || tip === base) return base;
    await prefetchCommits(repository, [tip], signal);
    const [statedMergeBase, currentMergeBase] = await Promise.all(
      [base, tip].map((side) => findMergeBase(repository, side, head, signal)),
    );
    // After the pull request is merged, the tip contains `head`.
    return currentMergeBase === statedMergeBase || currentMergeBase === head ? base : tip;
  } catch (error) {
    signal.throwIfAborted();
    if (error instanceof ReviewFailure) return base;
    throw error;
  }
}
