import { lstat, mkdir, mkdtemp, readFile, realpath, rm, writeFile } from 'node:fs/promises';
import { constants } from 'node:os';
import path from 'node:path';
import { type ProcessExit, type ProcessRequest, runProcess } from '../process/run-process.ts';
import { ReviewFailure } from '../records/reasons.ts';
import { getErrorMessage } from '../util/errors.ts';
import type { Host } from '../util/host.ts';
import type { HeadTree, ReviewRequest } from './reviewer.ts';

const MAX_RESULT_MIB = 32;

/** The temporary directories of one program execution. */
export interface Workspace {
  /** The working directory: empty, or the head commit's files. */
  cwd: string;
  /** An agent's HOME, outside `cwd`. Also contains the input files and the result file. */
  homeDirectory: string;
  temporaryDirectory: string;
}

/** A failed cleanup is a warning and never changes the review's status. */
export async function removeDirectory(directory: string, host: Host): Promise<void> {
  await rm(directory, { recursive: true, force: true, maxRetries: 3 }).catch((error: unknown) =>
    host.notify(`Could not remove ${directory}: ${getErrorMessage(error)}`),
  );
}

export async function withWorkspace<T>(
  host: Host,
  tree: HeadTree | null,
  task: (workspace: Workspace) => Promise<T>,
): Promise<T> {
  // Programs report real paths, and on macOS the temporary directory is a symlink.
  const rootDirectory = await realpath(await mkdtemp(path.join(host.temporaryDirectory, 'reviewset-program-')));
  const workspace = {
    cwd: path.join(rootDirectory, 'work'),
    homeDirectory: path.join(rootDirectory, 'home'),
    temporaryDirectory: path.join(rootDirectory, 'tmp'),
  };
  try {
    await Promise.all(Object.values(workspace).map((directory) => mkdir(directory)));
    await tree?.exportTo(workspace.cwd);
    return await task(workspace);
  } finally {
    await removeDirectory(rootDirectory, host);
  }
}

/** Writes a file for the program and returns its path. */
export async function writeInputFile(
  { homeDirectory }: Workspace,
  name: string,
  content: string | Buffer,
): Promise<string> {
  const file = path.join(homeDirectory, name);
  await writeFile(file, content);
  return file;
}

export const getResultPath = ({ homeDirectory }: Workspace): string => path.join(homeDirectory, 'result.json');

/** Null when the program wrote no such file. */
export async function readResultFile(workspace: Workspace): Promise<string | null> {
  const file = getResultPath(workspace);
  const stats = await lstat(file).catch(() => null);
  if (!stats) return null;
  if (!stats.isFile()) throw new ReviewFailure('invalid_output', 'The result is not a regular file.');
  if (stats.size > MAX_RESULT_MIB * 2 ** 20) {
    throw new ReviewFailure(
      'invalid_output',
      `The result has ${stats.size} bytes; the limit is ${MAX_RESULT_MIB} MiB.`,
    );
  }
  return new TextDecoder().decode(await readFile(file));
}

const MAX_STDERR_TAIL_LENGTH = 500;

export type Program = Pick<ProcessRequest, 'command' | 'env' | 'input'> &
  Partial<Pick<ProcessRequest, 'onStdout' | 'onStderr'>>;

export interface ProgramResult extends ProcessExit {
  /** The last complete lines of stderr. */
  stderrTail: string;
}

/** Runs a program in its workspace. Rejects with the signal's reason when it was stopped. */
export async function runInWorkspace(
  program: Program,
  { cwd, temporaryDirectory }: Workspace,
  timeoutSignal: AbortSignal,
  host: Host,
): Promise<ProgramResult> {
  const stderrLines: string[] = [];
  try {
    const exit = await runProcess({
      onStdout: () => {},
      ...program,
      cwd,
      env: { ...program.env, TMPDIR: temporaryDirectory, TEMP: temporaryDirectory, TMP: temporaryDirectory },
      deadline: timeoutSignal,
      cancellation: host.signal,
      onStderr: (line) => {
        program.onStderr?.(line);
        stderrLines.push(line.trim());
        while (stderrLines.length > 1 && stderrLines.join(' ').length > MAX_STDERR_TAIL_LENGTH) stderrLines.shift();
      },
    });
    return { ...exit, stderrTail: stderrLines.join(' ') };
  } catch (error) {
    if (timeoutSignal.aborted || host.signal.aborted) throw error;
    throw new ReviewFailure('reviewer_unavailable', `The program could not be started: ${getErrorMessage(error)}.`);
  }
}

/** Runs a program on one part of the change, and records its output and exit code. */
export async function runAndRecord(
  program: Program,
  workspace: Workspace,
  { recorder, signal }: ReviewRequest,
  host: Host,
): Promise<ProgramResult> {
  const onStdout = (line: string): void => {
    recorder.logEvent(line);
    program.onStdout?.(line);
  };
  const onStderr = (line: string): void => recorder.recordStderr(line);
  const programResult = await runInWorkspace({ ...program, onStdout, onStderr }, workspace, signal, host);
  if (programResult.code !== null) recorder.recordExitCode(programResult.code);
  return programResult;
}

/** A shell or launcher exits with 128 + N if signal N terminated its child. */
function getFatalSignal({ code, signal }: ProcessExit): string | undefined {
  const signalNames = ['SIGINT', 'SIGABRT', 'SIGKILL', 'SIGSEGV', 'SIGTERM'] as const;
  return signal ?? signalNames.find((name) => 128 + constants.signals[name] === code);
}

/** Null after exit code 0. */
export function getExitFailure(name: string, programResult: ProgramResult): ReviewFailure | null {
  if (programResult.code === 0) return null;
  const stderrSuffix = programResult.stderrTail ? ` stderr: ${programResult.stderrTail}` : '';
  const signal = getFatalSignal(programResult);
  return signal
    ? new ReviewFailure('reviewer_killed', `${name} was terminated by ${signal}.${stderrSuffix}`)
    : new ReviewFailure('reviewer_exit', `${name} exited with code ${programResult.code}.${stderrSuffix}`);
}

/** For a program that takes no system prompt. */
export function formatCombinedPrompt({ instructions, change }: Pick<ReviewRequest, 'instructions' | 'change'>): string {
  return `${instructions}\n\n${change}`;
}
