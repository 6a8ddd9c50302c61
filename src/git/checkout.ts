import { existsSync, readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { ReviewFailure } from '../records/reasons.ts';
import type { Environment } from '../util/host.ts';
import {
  formatGitError,
  type GitConfig,
  type GitOptions,
  type GitResult,
  queryGit,
  runGit,
  splitOutputLines,
} from './run-git.ts';

/** The user's repository, which is never written to. */
export interface Checkout {
  objectDirectory: string;
  objectFormat: string;
  /** The commits whose parents a shallow clone lacks. */
  shallowBoundaries: ReadonlySet<string>;
  /** A partial clone may lack trees and blobs of its commits. */
  isPartial: boolean;
}

export interface CheckoutAccess {
  directory: string;
  env: Environment;
  signal: AbortSignal;
}

function getCheckoutOptions({ directory, env, signal }: CheckoutAccess): GitOptions {
  // Disables lazy fetching, with which a query would write objects into a partial clone.
  const readOnly = { LC_ALL: 'C', GIT_NO_REPLACE_OBJECTS: '1', GIT_NO_LAZY_FETCH: '1', GIT_ALLOW_PROTOCOL: 'none' };
  return { cwd: directory, env: { ...env, ...readOnly }, signal };
}

function runInCheckout(args: string[], access: CheckoutAccess, input?: string): Promise<GitResult> {
  return runGit(args, { ...getCheckoutOptions(access), input });
}

export async function readCheckout(access: CheckoutAccess): Promise<Checkout> {
  const result = await runInCheckout(
    ['rev-parse', '--show-object-format', '--git-path', 'objects', '--git-path', 'shallow'],
    access,
  );
  const [objectFormat = '', ...gitPaths] = splitOutputLines(result.stdout);
  const [objectDirectory, shallowFile] = gitPaths.map((gitPath) => path.resolve(access.directory, gitPath));
  if (result.code !== 0 || !objectDirectory || !shallowFile) {
    throw new ReviewFailure('git_error', `Git cannot read ${access.directory}: ${formatGitError(result)}`);
  }
  const packDirectory = path.join(objectDirectory, 'pack');
  return {
    objectDirectory,
    objectFormat,
    shallowBoundaries: new Set(existsSync(shallowFile) ? splitOutputLines(readFileSync(shallowFile)) : []),
    isPartial: existsSync(packDirectory) && readdirSync(packDirectory).some((name) => name.endsWith('.promisor')),
  };
}

/** The stdin of `cat-file --batch-check` that resolves each of `revisions` to a commit. */
export function formatCommitQuery(revisions: readonly string[]): string {
  // After ":/" a suffix would become part of the text to search for.
  return revisions.map((revision) => (revision.startsWith(':/') ? `${revision}\n` : `${revision}^{commit}\n`)).join('');
}

export function parseCommitIds(output: Buffer): (string | null)[] {
  return splitOutputLines(output).map((line) => /^([0-9a-f]+) commit \d+$/.exec(line)?.[1] ?? null);
}

/** Returns the commit SHA of each of `revisions`, or null where the checkout cannot resolve it. */
export async function resolveInCheckout(revisions: string[], access: CheckoutAccess): Promise<(string | null)[]> {
  const { code, stdout } = await runInCheckout(['cat-file', '--batch-check'], access, formatCommitQuery(revisions));
  if (code === 0) return parseCommitIds(stdout);
  if (revisions.length === 1) return [null];
  // Some errors, such as `@{upstream}` with no upstream, abort the batch. Resolve each revision separately.
  return (await Promise.all(revisions.map((revision) => resolveInCheckout([revision], access)))).flat();
}

/**
 * Returns the URL of `origin`, or else of the first remote, with the local connection config. Null without a remote.
 */
export async function readOriginRemote(access: CheckoutAccess): Promise<{ url: string; config: GitConfig } | null> {
  const keyPattern = '^(remote\\..*\\.url$|core\\.sshcommand$|http\\.|credential\\.|url\\.)';
  const args = ['config', '--local', '--includes', '-z', '--get-regexp', keyPattern];
  const { stdout } = await queryGit(args, getCheckoutOptions(access));
  const settings = [...stdout.matchAll(/([^\n\0]+)\n([^\0]*)\0/g)].map(
    ([, key = '', value = '']) => [key, value] as const,
  );
  const remotes = settings.filter(([key]) => key.startsWith('remote.'));
  const [, url] = remotes.find(([key]) => key === 'remote.origin.url') ?? remotes[0] ?? [];
  if (!url) return null;
  const config = settings.filter(([key]) => !key.startsWith('remote.'));
  return { url: url.startsWith('.') ? path.resolve(access.directory, url) : url, config };
}

/** Returns `owner/name` from a remote URL, or null for a local path. */
export function parseRepositoryName(url: string): string | null {
  const pattern = /^(?:(?!file:)\w+:\/\/[^/]+\/|[^/:]{2,}:(?!\/\/))(?:.*\/)?([\w.-]+\/[\w.-]+?)(?:\.git)?\/?$/;
  return pattern.exec(url)?.[1] ?? null;
}

/** Returns `owner/name` from the URL of `origin`, or null. Rejects outside a repository. */
export async function readRepositoryName(access: CheckoutAccess): Promise<string | null> {
  const result = await queryGit(['remote', 'get-url', 'origin'], getCheckoutOptions(access));
  if (result.code === 128) {
    throw new ReviewFailure('git_error', `Git cannot read ${access.directory}: ${formatGitError(result)}`);
  }
  return parseRepositoryName(result.stdout.trim());
}

/** Returns the shallow boundaries within `range`, or null if the checkout lacks a commit that `range` names. */
export async function findShallowBoundaries(
  range: string[],
  { shallowBoundaries }: Checkout,
  access: CheckoutAccess,
): Promise<string[] | null> {
  const { code, stdout } = await runInCheckout(['rev-list', ...range], access);
  return code === 0 ? splitOutputLines(stdout).filter((commit) => shallowBoundaries.has(commit)) : null;
}

/**
 * Returns the merge base if every shallow boundary is its ancestor, so that it is certain. Otherwise returns the
 * boundaries that may hide it.
 */
export async function findShallowMergeBase(
  base: string,
  head: string,
  checkout: Checkout,
  access: CheckoutAccess,
): Promise<{ mergeBase: string | null; boundaries: string[] }> {
  const [mergeBase] = splitOutputLines((await runInCheckout(['merge-base', base, head], access)).stdout);
  const hiddenBoundaries = mergeBase
    ? await findShallowBoundaries([base, head, `^${mergeBase}`], checkout, access)
    : null;
  if (mergeBase && hiddenBoundaries?.length === 0) return { mergeBase, boundaries: [] };
  // Queried separately, since the checkout may contain only one of the two commits.
  const boundaries = await Promise.all([base, head].map((side) => findShallowBoundaries([side], checkout, access)));
  return { mergeBase: null, boundaries: [...new Set(boundaries.flatMap((found) => found ?? []))] };
}
