import { getExecOutput } from '@actions/exec';
import { filterVariables, findOnPath } from '../process/environment.ts';
import { type CapturedOutput, type CaptureOptions, captureProcess, SpawnError } from '../process/run-process.ts';
import { ReviewFailure } from '../records/reasons.ts';
import { getErrorMessage } from '../util/errors.ts';
import type { Environment } from '../util/host.ts';

export type GitConfig = readonly (readonly [key: string, value: string])[];

export interface GitOptions extends CaptureOptions {
  /** Passed as environment variables, so that a token appears neither in a file nor in the process list. */
  config?: GitConfig;
}

export type GitResult = CapturedOutput;

function createSpawnFailure(error: unknown): ReviewFailure {
  return new ReviewFailure('git_error', `Git could not be started: ${getErrorMessage(error)}`);
}

function addConfigVariables(env: Environment, config: GitConfig): Environment {
  const firstIndex = Number(env.GIT_CONFIG_COUNT) || 0;
  const variables = config.flatMap(([key, value], index) => [
    [`GIT_CONFIG_KEY_${firstIndex + index}`, key],
    [`GIT_CONFIG_VALUE_${firstIndex + index}`, value],
  ]);
  return { ...env, ...Object.fromEntries(variables), GIT_CONFIG_COUNT: String(firstIndex + config.length) };
}

/** Resolves for any exit code. `stdout` is bytes, since a patch need not be UTF-8. */
export async function runGit(args: readonly string[], options: GitOptions): Promise<GitResult> {
  const executable = findOnPath('git', options.env);
  if (!executable) throw createSpawnFailure('no git executable is on PATH.');
  const env = addConfigVariables(options.env, options.config ?? []);
  return captureProcess(executable, args, { ...options, env }).catch((error) => {
    throw error instanceof SpawnError ? createSpawnFailure(error) : error;
  });
}

/**
 * Runs a short local query that reads no stdin and prints text, such as `git config`. @actions/exec can neither kill a
 * process nor return bytes, so every other command uses `runGit`.
 */
export async function queryGit(
  args: string[],
  { env, signal, cwd }: Pick<GitOptions, 'env' | 'signal' | 'cwd'>,
): Promise<{ code: number; stdout: string; stderr: string }> {
  signal.throwIfAborted();
  const options = { env: env as Record<string, string>, cwd, silent: true, ignoreReturnCode: true };
  const { exitCode, stdout, stderr } = await getExecOutput('git', args, options).catch((error) => {
    throw createSpawnFailure(error);
  });
  signal.throwIfAborted();
  return { code: exitCode ?? 128, stdout, stderr };
}

/** The last 5 lines of `stderr` other than hints, on one line. */
export function formatGitError({ stderr, code }: Pick<GitResult, 'code' | 'stderr'>): string {
  const lines = stderr.split('\n').filter((line) => line.trim() && !line.startsWith('hint:'));
  return lines.slice(-5).join(' ') || `exit code ${code}`;
}

/** Returns stdout. Throws a `git_error` failure on a non-zero exit code. */
export async function runGitOrThrow(args: readonly string[], options: GitOptions): Promise<Buffer> {
  const result = await runGit(args, options);
  if (result.code !== 0) throw new ReviewFailure('git_error', `git ${args[0]} failed: ${formatGitError(result)}`);
  return result.stdout;
}

export function splitOutputLines(stdout: Buffer): string[] {
  return stdout.toString().split('\n').filter(Boolean);
}

/** Returns the size in bytes of each of `objectIds` that is available locally. */
export async function readObjectSizes(objectIds: readonly string[], options: GitOptions): Promise<Map<string, number>> {
  const args = ['cat-file', '--buffer', '--batch-check=%(objectname) %(objectsize)'];
  const output = await runGitOrThrow(args, { ...options, input: `${objectIds.join('\n')}\n` });
  return new Map(Array.from(String(output).matchAll(/^(\w+) (\d+)$/gm), ([, id = '', size]) => [id, Number(size)]));
}

/** Returns the content of each of `objectIds`, which must be available locally. */
export async function readBlobs(objectIds: readonly string[], options: GitOptions): Promise<Map<string, Buffer>> {
  const uniqueIds = [...new Set(objectIds)];
  const input = `${uniqueIds.join('\n')}\n`;
  const output = await runGitOrThrow(['cat-file', '--buffer', '--batch=%(objectsize)'], { ...options, input });
  const blobs = new Map<string, Buffer>();
  let offset = 0;
  for (const objectId of uniqueIds) {
    const start = output.indexOf('\n', offset) + 1;
    const end = start + Number(output.toString('latin1', offset, start));
    blobs.set(objectId, output.subarray(start, end));
    offset = end + 1;
  }
  return blobs;
}

/** Variables that select a repository, as set in a git hook. They would redirect a command to the user's repository. */
const REPOSITORY_VARIABLE =
  /^GIT_(DIR|WORK_TREE|COMMON_DIR|INDEX_FILE|(ALTERNATE_)?OBJECT_DIRECTOR(Y|IES)|NAMESPACE|(SHALLOW|GRAFT)_FILE|PREFIX|QUARANTINE_PATH)$/i;
const STARTUP_VARIABLE = /^(PATH|PATHEXT|SystemRoot|(DY)?LD_LIBRARY_PATH|DEVELOPER_DIR|GIT_EXEC_PATH)$/i;

/** The environment for network commands: keeps the user's proxy, certificates and credentials. */
export function buildUserEnvironment(env: Environment): Environment {
  return { ...filterVariables(env, (name) => !REPOSITORY_VARIABLE.test(name)), LC_ALL: 'C', GIT_TERMINAL_PROMPT: '0' };
}

/** The environment for reading objects: ignores user and system config, so that output depends on the commits only. */
export function buildIsolatedEnvironment(env: Environment): Environment {
  return {
    ...filterVariables(env, (name) => STARTUP_VARIABLE.test(name)),
    LC_ALL: 'C',
    GIT_CONFIG_NOSYSTEM: '1',
    GIT_CONFIG_GLOBAL: '/dev/null',
    GIT_ATTR_NOSYSTEM: '1',
    GIT_LITERAL_PATHSPECS: '1',
  };
}

/** Sends `token` to the origin of `url` only. The empty value clears a header left by actions/checkout. */
export function buildTokenConfig(url: string, token: string | null | undefined): GitConfig {
  if (!token || !/^https?:/i.test(url)) return [];
  const key = `http.${new URL(url).origin}/.extraheader`;
  return [
    [key, ''],
    [key, `Authorization: Basic ${Buffer.from(`x-access-token:${token}`).toString('base64')}`],
  ];
}
