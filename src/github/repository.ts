import { getDefaultRemoteUrl, parseRemoteUrl, type RepositoryAddress, readRemoteConfig } from '../git/remotes.ts';
import { createValueError } from '../options/option.ts';
import { InputError } from '../util/errors.ts';
import { createFetch } from '../util/fetch.ts';
import type { Host } from '../util/host.ts';
import { allowStatus, createGitHubClient, type GitHubClient, GitHubError } from './client.ts';
import { getGitHubOrigin } from './urls.ts';

export interface GitHubRepository {
  github: GitHubClient;
  /** The request parameters that identify the repository. */
  repo: { owner: string; repo: string };
  fullName: string;
  visibility: 'public' | 'private' | 'internal';
  /** GitHub's server time before any list was read. */
  openedAt: number;
}

/** A repository whose metadata has not been fetched. */
export type RepositoryClient = Pick<GitHubRepository, 'github' | 'repo' | 'fullName'>;

/** `hidden`: anonymous access is denied, which is also the response for a repository that does not exist. */
export type Visibility = 'public' | 'private' | 'hidden' | 'unknown';

export const HOUR_MS = 3_600_000;
export const DAY_MS = 24 * HOUR_MS;
const PROBE_TIMEOUT_MS = 15_000;

/** Epoch milliseconds, or 0 if `timestamp` is missing or invalid. */
export const parseTimestamp = (timestamp: string | null | undefined): number => Date.parse(timestamp ?? '') || 0;

export function splitRepositoryName(fullName: string): GitHubRepository['repo'] {
  const [owner = '', repo = ''] = fullName.split('/');
  return { owner, repo };
}

/** Follows GitHub's redirect if `name` is a former name. */
export async function fetchRepository(github: GitHubClient, name: string): Promise<GitHubRepository> {
  const { data, headers } = await github.rest.repos.get(splitRepositoryName(name));
  const openedAt = parseTimestamp(headers.date) || Date.now();
  const visibility = data.visibility === 'internal' ? 'internal' : data.private === false ? 'public' : 'private';
  return { github, repo: splitRepositoryName(data.full_name), fullName: data.full_name, visibility, openedAt };
}

/** The current name of each repository name that was looked up. Undefined if the token has no access. */
const currentNames = new Map<string, string | undefined>();

/** The `records` of this repository, including those from before a rename or transfer. */
export async function filterRepositoryRecords<Item extends { repository: string | null }>(
  { github, fullName }: GitHubRepository,
  records: readonly Item[],
): Promise<Item[]> {
  for (const { repository: name } of records) {
    if (name === null || name === fullName || currentNames.has(name)) continue;
    currentNames.set(name, (await allowStatus(fetchRepository(github, name), 403, 404, 451))?.fullName);
  }
  return records.filter(({ repository: name }) => name === fullName || (name && currentNames.get(name) === fullName));
}

/** Sends the first request of an unauthenticated `git clone`, which works on any git host. */
async function probeAnonymousAccess({ origin, repository }: RepositoryAddress, host: Host): Promise<Visibility> {
  const fetch = await createFetch(host.env);
  try {
    const signal = AbortSignal.any([host.signal, AbortSignal.timeout(PROBE_TIMEOUT_MS)]);
    const response = await fetch(`${origin}/${repository}.git/info/refs?service=git-upload-pack`, { signal });
    await response.body?.cancel();
    const isLoginPage = response.ok && response.headers.get('content-type')?.includes('html');
    if (isLoginPage || response.status === 401 || response.status === 404) return 'hidden';
    return response.ok ? 'public' : 'unknown';
  } catch {
    host.signal.throwIfAborted();
    return 'unknown';
  }
}

export async function fetchVisibility(
  address: RepositoryAddress,
  token: string | null,
  host: Host,
): Promise<Visibility> {
  const { owner, repo } = splitRepositoryName(address.repository);
  if (token && owner && repo && address.origin === getGitHubOrigin(host.env)) {
    try {
      const { data } = await (await createGitHubClient(token, host)).rest.repos.get({ owner, repo });
      return data.private ? 'private' : 'public';
    } catch (error) {
      if (!(error instanceof GitHubError)) throw error;
    }
  }
  return probeAnonymousAccess(address, host);
}

/** Accepts OWNER/NAME, or the repository's URL on the configured server. */
export function parseRepositoryArgument(value: string, host: Host): string {
  const [, origin, name] = /^(?:(https?:\/\/[^/]+)\/)?([\w-]+\/[\w.-]+?)(?:\.git)?\/?$/.exec(value) ?? [];
  if (!name) throw createValueError('repository', value, 'OWNER/NAME, such as acme/shop');
  if (!origin || origin.toLowerCase() === getGitHubOrigin(host.env)) return name;
  throw new InputError(
    `${name} is not on ${getGitHubOrigin(host.env)}. Set GITHUB_API_URL to the API URL of its server.`,
  );
}

/** The OWNER/NAME of the current directory's default git remote, or else GITHUB_REPOSITORY. Errors suggest `usage`. */
export async function detectRepository(host: Host, usage: string): Promise<string> {
  const remote = parseRemoteUrl(getDefaultRemoteUrl(await readRemoteConfig('.', host)) ?? '');
  if (remote && remote.origin !== 'https://github.com' && !host.env.GITHUB_API_URL) {
    throw new InputError(
      `The git remote is on ${remote.origin}. Set GITHUB_API_URL to its API URL, or pass a github.com repository: ${usage}.`,
    );
  }
  const repository = remote?.repository ?? host.env.GITHUB_REPOSITORY;
  if (repository) return repository;
  throw new InputError(`The current directory has no git remote on GitHub. Pass the repository: ${usage}.`);
}

/** `purpose` is the subject of the error message. */
export function requireGitHubToken(token: string | null, purpose: string): string {
  if (token) return token;
  throw new InputError(
    `${purpose} requires a GitHub token. Set GITHUB_TOKEN or GH_TOKEN, for example to $(gh auth token).`,
  );
}
