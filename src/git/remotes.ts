import { existsSync } from 'node:fs';
import path from 'node:path';
import type { Host } from '../util/host.ts';
import {
  buildUserEnvironment,
  type GitConfig,
  type GitOptions,
  type GitResult,
  queryGit,
  runGit,
  runGitOrThrow,
} from './run-git.ts';

/** A checkout's remotes and git config. Outside a checkout, only global and system config. */
export interface GitRemoteConfig {
  /** URLs by remote name. */
  remotes: Map<string, string>;
  /** Every effective config entry, in git's order, with conditional includes resolved. */
  settings: { scope: string; key: string; value: string }[];
}

export interface RepositoryAddress {
  /** The HTTP or HTTPS origin of the server, also for an SSH URL. */
  origin: string;
  /** On GitHub, owner/name. */
  repository: string;
}

const INHERITED_CONFIG_KEY =
  /^(credential|http|url|ssh|user|committer|gpg)\.|^(core\.(sshcommand|askpass)|commit\.gpgsign)$/;
const DEFAULT_CONFIG: GitConfig = [
  ['user.name', 'reviewset'],
  ['user.email', 'reviewset@users.noreply.github.com'],
  // Resets the helper list, which would otherwise contain each global helper twice.
  ['credential.helper', ''],
];

export async function readRemoteConfig(cwd: string, { env, signal }: Host): Promise<GitRemoteConfig> {
  const { stdout } = await queryGit(['config', '--list', '--show-scope', '-z'], {
    env: buildUserEnvironment(env),
    signal,
    cwd,
  });
  const remoteConfig: GitRemoteConfig = { remotes: new Map(), settings: [] };
  const entries = stdout.matchAll(/(\w+)\0([^\n\0]+)(?:\n([^\0]*))?\0/g);
  for (const [, scope = '', key = '', value = 'true'] of entries) {
    const remote = /^remote\.(.+)\.url$/.exec(key)?.[1];
    if (remote && !remoteConfig.remotes.has(remote)) remoteConfig.remotes.set(remote, value);
    remoteConfig.settings.push({ scope, key, value });
  }
  return remoteConfig;
}

/** The config with which another repository connects and commits as this checkout does. */
export function getInheritedConfig({ settings }: GitRemoteConfig): GitConfig {
  // `extraheader` values accumulate, and the other repository reads the global ones itself.
  const isGlobalHeader = (scope: string, key: string): boolean =>
    key.endsWith('.extraheader') && !['local', 'worktree'].includes(scope);
  const inherited = settings.filter(({ scope, key }) => INHERITED_CONFIG_KEY.test(key) && !isGlobalHeader(scope, key));
  return [...DEFAULT_CONFIG, ...inherited.map(({ key, value }) => [key, value] as const)];
}

/** Returns the `pushurl` of the remote with `url`. Of several, prefers the one for the same repository. */
export function getPushUrl(url: string, { remotes, settings }: GitRemoteConfig): string | undefined {
  const name = [...remotes.keys()].find((remote) => remotes.get(remote) === url);
  const urls = settings.flatMap(({ key, value }) => (key === `remote.${name}.pushurl` ? value : []));
  return (
    urls.find((other) => getRepositoryKey(parseRemoteUrl(other)) === getRepositoryKey(parseRemoteUrl(url))) ?? urls[0]
  );
}

/** Returns the URL of `origin`, or else of the only remote. */
export function getDefaultRemoteUrl({ remotes }: GitRemoteConfig): string | undefined {
  return remotes.get('origin') ?? (remotes.size === 1 ? [...remotes.values()][0] : undefined);
}

/** Returns null for a local path. */
export function parseRemoteUrl(url: string): RepositoryAddress | null {
  const normalizedUrl = url.includes('://') ? url : url.replace(/^([^/\\:]{2,}):/, 'ssh://$1/');
  if (!/^(?!file:)[\w+]+:\/\//.test(normalizedUrl) || !URL.canParse(normalizedUrl)) return null;
  const { protocol, origin, hostname, pathname } = new URL(normalizedUrl);
  return {
    origin: /^https?:$/.test(protocol) ? origin : `https://${hostname.toLowerCase().replace(/^ssh\./, '')}`,
    repository: pathname.replace(/^\/+|(\.git)?\/*$/g, ''),
  };
}

/** A key that is equal for the SSH and HTTPS URLs of one repository. */
export const getRepositoryKey = (address: RepositoryAddress | null): string =>
  address ? `${address.origin}/${address.repository}`.toLowerCase() : '';

/** Resolves `remote`: a remote name, `owner/name` on `serverOrigin`, a URL or a path. */
export function resolveRemoteUrl(remote: string, remoteConfig: GitRemoteConfig, serverOrigin: string): string {
  const configuredUrl = remoteConfig.remotes.get(remote);
  if (configuredUrl) return configuredUrl;
  const isLocalRepository = ['HEAD', '.git'].some((name) => existsSync(path.join(remote, name)));
  if (isLocalRepository || !/^[\w-]+\/[\w.-]+$/.test(remote)) return remote;
  // Reuses the default remote's protocol, since an SSH user may have no HTTPS credentials.
  const defaultUrl = getDefaultRemoteUrl(remoteConfig) ?? '';
  const address = parseRemoteUrl(defaultUrl);
  const name = remote.replace(/\.git$/, '');
  return address?.origin === serverOrigin
    ? `${defaultUrl.slice(0, defaultUrl.lastIndexOf(address.repository))}${name}.git`
    : `${serverOrigin}/${name}.git`;
}

export const removeUrlCredentials = (text: string): string => text.replace(/(https?:\/\/)[^/@\s]*@/g, '$1');

export interface RemoteConnection {
  url: string;
  pushUrl?: string;
  settings: GitConfig;
  /** Alternative credentials, in the order in which they are tried. */
  authConfigs: GitConfig[];
}

/** The name under which a RemoteClient's commands address the remote. */
export const REMOTE_NAME = 'reviewset';
export const MISSING_REF_ERROR = /couldn't find remote ref/;
export const OBJECT_FORMAT_ERROR = /mismatched algorithms|this repository's (hash algorithm|object format)/;
/** Errors that a server returns only after successful authentication. */
const AUTHENTICATED_ERRORS = [MISSING_REF_ERROR, OBJECT_FORMAT_ERROR, /rejected]/, /not our ref/];

/** Runs git in a bare repository at `directory` that has one remote. Fetched files are never checked out or executed. */
export class RemoteClient {
  readonly directory: string;
  readonly #connection: RemoteConnection;
  readonly #host: Host;
  #authConfigs: GitConfig[];

  constructor(directory: string, connection: RemoteConnection, host: Host) {
    this.directory = path.resolve(directory);
    this.#connection = connection;
    this.#host = host;
    this.#authConfigs = connection.authConfigs;
  }

  getOptions(authConfig: GitConfig = [], canPrompt = false): GitOptions {
    const { url, pushUrl, settings } = this.#connection;
    const overrides: GitConfig = [
      // The user's global hooks expect a work tree.
      ['core.hooksPath', '/dev/null'],
      // A background process would hold git's locks after the caller has released its own.
      ['gc.autoDetach', 'false'],
      ['maintenance.autoDetach', 'false'],
      [`remote.${REMOTE_NAME}.url`, url],
      ...(pushUrl ? [[`remote.${REMOTE_NAME}.pushurl`, pushUrl] as const] : []),
    ];
    const { env, signal } = this.#host;
    return {
      env: { ...buildUserEnvironment(env), GIT_DIR: this.directory, GIT_TERMINAL_PROMPT: canPrompt ? '1' : '0' },
      signal,
      config: [...settings, ...overrides, ...authConfig],
    };
  }

  async initRepository(objectFormat: 'sha1' | 'sha256'): Promise<void> {
    await this.runLocalCommand(['init', '--quiet', '--bare', '--template=', `--object-format=${objectFormat}`]);
  }

  /** Returns stdout as text. Throws on a non-zero exit code. */
  async runLocalCommand(args: string[], input?: string | Buffer): Promise<string> {
    return String(await runGitOrThrow(args, { ...this.getOptions(), input }));
  }

  /** Tries each of `authConfigs` until the server accepts one. Later commands start with that one. */
  async runNetworkCommand(args: string[], input?: string): Promise<GitResult> {
    const { TERM, CI, GIT_TERMINAL_PROMPT } = this.#host.env;
    const isInteractive = Boolean(TERM) && !CI && GIT_TERMINAL_PROMPT !== '0';
    for (let index = 0; ; index++) {
      const isLast = index >= this.#authConfigs.length - 1;
      const options = this.getOptions(this.#authConfigs[index], isInteractive && isLast);
      const result = await runGit(args, { ...options, input });
      const isAuthenticated =
        result.code === 0 || AUTHENTICATED_ERRORS.some((pattern) => pattern.test(`${result.stderr}${result.stdout}`));
      if (isAuthenticated) this.#authConfigs = this.#authConfigs.slice(index);
      if (isAuthenticated || isLast) return result;
    }
  }
}
