import { existsSync } from 'node:fs';
import path from 'node:path';
import { parseRepositoryName, readOriginRemote } from '../git/checkout.ts';
import { getRepositoryKey, parseRemoteUrl, removeUrlCredentials } from '../git/remotes.ts';
import { Repository, type RepositoryLocation } from '../git/repository.ts';
import { runGit } from '../git/run-git.ts';
import { ReviewFailure } from '../records/reasons.ts';
import type { Host } from '../util/host.ts';
import type { Case, RepositoryLocator } from './suite-file.ts';

/** The server that hosts `owner/name` repositories, and the token that is sent only to that server. */
export interface GitHubAccess {
  serverUrl: string;
  token: string | null;
}

interface OpenRepository {
  repository: Repository;
  /** The repository's URL; for a local directory, the URL of its origin. */
  url: string | null;
}

function isSameRepository(url: string | null, other: string): boolean {
  const address = parseRemoteUrl(url ?? '');
  return address !== null && getRepositoryKey(address) === getRepositoryKey(parseRemoteUrl(other));
}

/** The repositories of a suite's cases, each opened once. */
export class RepositoryPool {
  readonly #github: GitHubAccess;
  readonly #host: Host;
  readonly #repositories = new Map<string, Promise<OpenRepository>>();
  /** Relative to the working directory. */
  #repositoryRoot: Promise<string> | undefined;
  #workingOriginUrl: Promise<string | null> | undefined;

  constructor(github: GitHubAccess, host: Host) {
    this.#github = github;
    this.#host = host;
  }

  /** Rejects with `commit_unavailable` if a local path is not a git repository. */
  openRepository({ repository: locator, head }: Pick<Case, 'repository' | 'head'>): Promise<OpenRepository> {
    const key = JSON.stringify(locator);
    const opened = this.#repositories.get(key) ?? this.#open(locator, head.length === 64 ? 'sha256' : 'sha1');
    this.#repositories.set(key, opened);
    return opened;
  }

  /**
   * Returns the `repository` value for a new case, preferring a form that works on other machines. `recordedName` is a
   * run's `owner/name`, which has no host, or null for the repository of the working directory.
   */
  async formatSuiteLocator(recordedName: string | null, suiteFile: string): Promise<string> {
    const origin = await this.#getWorkingOriginUrl();
    const name = origin && parseRepositoryName(origin);
    if (recordedName && recordedName.toLowerCase() !== name?.toLowerCase()) return recordedName;
    if (name && isSameRepository(origin, `${this.#github.serverUrl}/${name}`)) return recordedName ?? name;
    if (name) return removeUrlCredentials(origin);
    const { env, signal } = this.#host;
    this.#repositoryRoot ??= runGit(['rev-parse', '--show-cdup'], { env, signal }).then(({ stdout }) =>
      stdout.toString().trim(),
    );
    const relative =
      path.relative(path.dirname(suiteFile), await this.#repositoryRoot).replaceAll(path.sep, '/') || '.';
    return /^\.\.?(\/|$)/.test(relative) || path.isAbsolute(relative) ? relative : `./${relative}`;
  }

  async close(): Promise<void> {
    for (const opened of await Promise.allSettled(this.#repositories.values())) {
      if (opened.status === 'fulfilled') opened.value.repository.close();
    }
  }

  async #open(locator: RepositoryLocator, objectFormat: 'sha1' | 'sha256'): Promise<OpenRepository> {
    const createRepository = (location: RepositoryLocation): Repository =>
      new Repository({ ...location, objectFormat }, this.#host);
    if (locator.kind === 'path') {
      const { directory } = locator;
      const repository = createRepository({ directory });
      const checkout = existsSync(directory) && (await repository.getCheckout(this.#host.signal).catch(() => null));
      if (!checkout) throw new ReviewFailure('commit_unavailable', `There is no git repository at ${directory}.`);
      return { repository, url: await this.#readOriginUrl(directory) };
    }
    const { serverUrl, token } = this.#github;
    const url = locator.kind === 'url' ? locator.url : `${serverUrl}/${locator.name}`;
    const remote = { url, token: url.startsWith(`${serverUrl}/`) ? token : null };
    if (!isSameRepository(await this.#getWorkingOriginUrl(), url))
      return { repository: createRepository({ remote }), url };
    // Without a token, use the clone's own remote and credential configuration.
    return { repository: createRepository({ directory: path.resolve(), remote: remote.token ? remote : null }), url };
  }

  async #readOriginUrl(directory: string): Promise<string | null> {
    return (await readOriginRemote({ directory, env: this.#host.env, signal: this.#host.signal }))?.url ?? null;
  }

  #getWorkingOriginUrl(): Promise<string | null> {
    this.#workingOriginUrl ??= this.#readOriginUrl(path.resolve());
    return this.#workingOriginUrl;
  }
}
