import { existsSync, statSync } from 'node:fs';
import path from 'node:path';
import type { Environment } from '../util/host.ts';

const STARTUP_VARIABLES = 'PATH HOME USER LOGNAME SHELL LANG LANGUAGE LC_ALL LC_CTYPE TZ CI';
const WINDOWS_VARIABLES =
  'PATHEXT COMSPEC SYSTEMROOT SYSTEMDRIVE WINDIR OS USERNAME USERPROFILE HOMEDRIVE HOMEPATH APPDATA LOCALAPPDATA ' +
  'PROGRAMDATA PROGRAMFILES PROGRAMFILES(X86) PROGRAMW6432 PSMODULEPATH PROCESSOR_ARCHITECTURE NUMBER_OF_PROCESSORS';
const NETWORK_VARIABLES =
  'HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY NODE_USE_ENV_PROXY ' +
  'NODE_EXTRA_CA_CERTS NODE_USE_SYSTEM_CA SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE';
/** Interpreters from setup-* actions need LD_LIBRARY_PATH. A runner kills orphan processes by RUNNER_TRACKING_ID. */
const RUNNER_VARIABLES = 'LD_LIBRARY_PATH RUNNER_TRACKING_ID';

const ALLOWED_VARIABLES = new Set(
  [STARTUP_VARIABLES, WINDOWS_VARIABLES, NETWORK_VARIABLES, RUNNER_VARIABLES].join(' ').split(' '),
);

const ACTION_VARIABLE = /^(INPUT|STATE|ACTIONS|GITHUB|GH)_/i;

export function filterVariables(env: Environment, shouldKeep: (name: string) => boolean): Environment {
  return Object.fromEntries(Object.entries(env).filter(([name]) => shouldKeep(name)));
}

/** Omits relative entries, which would resolve against the child's working directory. */
function parsePathVariable(env: Environment): { name: string; directories: string[] } {
  const name = Object.keys(env).find((key) => key.toUpperCase() === 'PATH') ?? 'PATH';
  return { name, directories: (env[name] ?? '').split(path.delimiter).filter(path.isAbsolute) };
}

/** With `context: tree`, the child's working directory holds untrusted files, which must not resolve as executables. */
function sanitizePathVariable(env: Environment, isTrusted = (_directory: string): boolean => true): Environment {
  const { name, directories } = parsePathVariable(env);
  return {
    ...env,
    // An empty PATH would mean the current directory.
    [name]: directories.filter(isTrusted).join(path.delimiter) || undefined,
    ...(process.platform === 'win32' && { NoDefaultCurrentDirectoryInExePath: '1' }),
  };
}

/** Returns the absolute path of `program`. On Windows, spawn and `which` would search the working directory first. */
export function findOnPath(program: string, env: Environment): string | undefined {
  const needsNoExtension = process.platform !== 'win32' || /\.(exe|cmd|bat)$/i.test(program);
  const names = needsNoExtension ? [program] : ['exe', 'cmd', 'bat'].map((extension) => `${program}.${extension}`);
  const candidates = parsePathVariable(env).directories.flatMap((directory) =>
    names.map((name) => path.join(directory, name)),
  );
  return candidates.find((file) => existsSync(file) && statSync(file).isFile());
}

/** The environment of a reviewer program: ALLOWED_VARIABLES and `passedNames`. */
export function buildAllowedEnvironment(env: Environment, passedNames: readonly string[]): Environment {
  const variables = filterVariables(env, (name) => ALLOWED_VARIABLES.has(name.toUpperCase()));
  return sanitizePathVariable({ ...variables, ...Object.fromEntries(passedNames.map((name) => [name, env[name]])) });
}

/**
 * The environment of an agent CLI. `homeDirectory` hides the user's settings, credentials and instruction files. A
 * version manager's `node` shim needs the real home directory, so the running `node` is prepended to PATH.
 */
export function buildAgentEnvironment(
  env: Environment,
  passedNames: readonly string[],
  homeDirectory: string,
): Environment {
  const { name, directories } = parsePathVariable(env);
  return {
    ...buildAllowedEnvironment(env, passedNames),
    [name]: [path.dirname(process.execPath), ...directories].join(path.delimiter),
    ...Object.fromEntries(
      ['HOME', 'USERPROFILE', 'APPDATA', 'LOCALAPPDATA'].map((variable) => [variable, homeDirectory]),
    ),
  };
}

/**
 * The environment of npm, whose user configuration may reference any variable. Omits what npx and npm scripts add: the
 * repository's .npmrc as `npm_*` variables, and node_modules/.bin on PATH.
 */
export function buildInstallerEnvironment(env: Environment): Environment {
  const isRepositoryConfig = (name: string): boolean => Boolean(env.npm_execpath) && name.startsWith('npm_');
  const variables = filterVariables(env, (name) => !ACTION_VARIABLE.test(name) && !isRepositoryConfig(name));
  return sanitizePathVariable(variables, (directory) => !/node_modules[\\/]\.bin[\\/]?$/.test(directory));
}
