import { existsSync, readFileSync } from 'node:fs';
import path from 'node:path';
import {
  getDefaultRemoteUrl,
  getInheritedConfig,
  getPushUrl,
  parseRemoteUrl,
  readRemoteConfig,
  removeUrlCredentials,
  resolveRemoteUrl,
} from '../git/remotes.ts';
import { buildTokenConfig, buildUserEnvironment, type GitConfig, queryGit } from '../git/run-git.ts';
import { getGitHubOrigin } from '../github/urls.ts';
import { DEFAULT_DATA_BRANCH } from '../options/dataset-options.ts';
import { createValueError } from '../options/option.ts';
import { writeFileAtomically } from '../util/atomic-file.ts';
import { InputError } from '../util/errors.ts';
import type { Host } from '../util/host.ts';
import { BRANCH_MARKER, SYNC_DIRECTORY } from './branch-layout.ts';
import type { BranchLocation } from './data-branch.ts';

export interface TargetRequest {
  dataset: string;
  /**
   * A remote name, owner/name, a URL or a path. Null selects the saved remote, else `origin`, else GITHUB_REPOSITORY.
   */
  remote: string | null;
  branch: string | null;
  token: string | null;
  host: Host;
}

export interface SyncTarget extends BranchLocation {
  /** The dataset is itself a checkout of this branch. */
  isClone: boolean;
}

const INVALID_BRANCH_NAME = /^[-./]|[./]$|\.lock(\/|$)|\.\.|\/[./]|@\{|[\0- ~^:?*[\\]/;

type SavedTarget = Pick<TargetRequest, 'remote' | 'branch'>;

const getTargetFile = (dataset: string): string => path.join(dataset, SYNC_DIRECTORY, 'target.json');

/** Defaults to the saved target, so that an omitted `--remote` does not copy the dataset to a second remote. */
function applySavedTarget({ dataset, remote, branch }: TargetRequest): SavedTarget {
  if (remote || !existsSync(getTargetFile(dataset))) return { remote, branch };
  const saved: SavedTarget = JSON.parse(readFileSync(getTargetFile(dataset), 'utf8'));
  return { remote: saved.remote, branch: branch ?? saved.branch };
}

/** Saves the request's remote and branch as the dataset's defaults. With `pullOnly`, existing defaults are kept. */
export function saveTarget(request: TargetRequest, pullOnly: boolean): void {
  const file = getTargetFile(request.dataset);
  if (!(request.remote || request.branch) || (pullOnly && existsSync(file))) return;
  const { remote, branch } = applySavedTarget(request);
  writeFileAtomically(file, JSON.stringify({ remote: remote && removeUrlCredentials(remote), branch }));
}

/**
 * `token` is sent to GitHub only. Outside a workflow, the user's credentials come first, since `token` may be
 * read-only.
 */
export function getAuthConfigs(url: string, { token, host }: TargetRequest): GitConfig[] {
  if (!token || !/^https?:/.test(url) || parseRemoteUrl(url)?.origin !== getGitHubOrigin(host.env)) return [[]];
  return host.env.GITHUB_ACTIONS ? [buildTokenConfig(url, token), []] : [[], buildTokenConfig(url, token)];
}

async function readCurrentBranch(cwd: string, { env, signal }: Host): Promise<string | null> {
  const options = { env: buildUserEnvironment(env), signal, cwd };
  return (await queryGit(['symbolic-ref', '--quiet', '--short', 'HEAD'], options)).stdout.trim() || null;
}

export async function resolveTarget(request: TargetRequest): Promise<SyncTarget> {
  const { dataset, host } = request;
  const isCheckout = ['.git', BRANCH_MARKER].every((name) => existsSync(path.join(dataset, name)));
  const remoteConfig = await readRemoteConfig(isCheckout ? dataset : '.', host);
  const cloneBranch = isCheckout ? await readCurrentBranch(dataset, host) : null;
  const requested = applySavedTarget(request);
  const remote = requested.remote ?? getDefaultRemoteUrl(remoteConfig) ?? host.env.GITHUB_REPOSITORY;
  if (!remote) {
    throw new InputError(
      'There is no git remote `origin` here. Run this in your repository, or name one with --remote.',
    );
  }
  const branch = requested.branch ?? cloneBranch ?? DEFAULT_DATA_BRANCH;
  if (INVALID_BRANCH_NAME.test(branch))
    throw createValueError('branch', branch, `a git branch name, such as ${DEFAULT_DATA_BRANCH}`);
  const url = resolveRemoteUrl(remote, remoteConfig, getGitHubOrigin(host.env));
  if (!url.includes(':') && ![url, `${url}.git`].some(existsSync)) {
    throw createValueError('remote', remote, 'the name of a git remote, OWNER/NAME, a URL or the path of a repository');
  }
  return {
    url,
    pushUrl: getPushUrl(url, remoteConfig),
    branch,
    settings: getInheritedConfig(remoteConfig),
    authConfigs: getAuthConfigs(url, request),
    isClone: branch === cloneBranch && url === getDefaultRemoteUrl(remoteConfig),
  };
}
