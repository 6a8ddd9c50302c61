import { type ChildProcess, type ChildProcessWithoutNullStreams, spawnSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { addAbortListener, once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import type { Readable } from 'node:stream';
import spawn from 'cross-spawn';
import { getErrorMessage, hasErrorCode } from '../util/errors.ts';
import type { Environment } from '../util/host.ts';

/** Inherited by every descendant, so that one which leaves the process group can still be found. */
const TREE_ID_VARIABLE = 'REVIEWSET_PROCESS_TREE';

/** Returns '' if the process has exited or belongs to another user. */
function readProcFile(pid: string, name: string): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, 'latin1');
  } catch {
    return '';
  }
}

function readStartTime(pid: string): number {
  return Number(readProcFile(pid, 'stat').split(') ').at(-1)?.split(' ')[19]);
}

function findTreeProcesses(treeId: string): number[] {
  const entry = `${TREE_ID_VARIABLE}=${treeId}`;
  if (process.platform === 'linux') {
    const ownStartTime = readStartTime('self');
    return readdirSync('/proc')
      .filter(
        (pid) =>
          /^\d+$/.test(pid) && readStartTime(pid) >= ownStartTime && readProcFile(pid, 'environ').includes(entry),
      )
      .map(Number);
  }
  const { stdout } = spawnSync('/bin/ps', ['-AEww', '-o', 'pid=,command='], { encoding: 'utf8', maxBuffer: 2 ** 26 });
  return (stdout ?? '').split('\n').flatMap((line) => (line.includes(entry) ? [Number.parseInt(line, 10)] : []));
}

function sendSignal(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch {
    // The process has already exited.
  }
}

/** Sends SIGTERM to the child's process group. Windows has no equivalent, so the tree is killed there. */
function terminateTree(child: ChildProcess, treeId: string): void {
  if (process.platform === 'win32') killTree(child, treeId);
  else if (child.pid) sendSignal(-child.pid, 'SIGTERM');
}

function killTree(child: ChildProcess, treeId: string): void {
  if (!child.pid) return;
  if (process.platform !== 'win32') {
    sendSignal(-child.pid, 'SIGKILL');
    for (const pid of findTreeProcesses(treeId)) sendSignal(pid, 'SIGKILL');
  } else if (child.exitCode === null && child.signalCode === null) {
    // Only while the child is running, since Windows reuses process ids quickly.
    spawnSync('taskkill', ['/PID', String(child.pid), '/T', '/F'], {
      // Windows searches `cwd` for the executable first, so it must not be the checkout.
      cwd: path.dirname(process.execPath),
      stdio: 'ignore',
      windowsHide: true,
    });
  }
}

const MAX_LINE_LENGTH = 8 * 2 ** 20;
const OVERLONG_LINE_PLACEHOLDER = `[a line of more than ${MAX_LINE_LENGTH} characters was left out]`;

/**
 * Calls `onLine` for each non-blank line, in bounded memory. A line above MAX_LINE_LENGTH is replaced instead of
 * truncated, since a truncated secret could not be redacted.
 */
export function readLines(stream: Readable, onLine: (line: string) => void): void {
  let line: string | null = '';
  const appendText = (text: string): void => {
    line = line !== null && line.length + text.length <= MAX_LINE_LENGTH ? line + text : null;
  };
  const flushLine = (): void => {
    if (line === null) onLine(OVERLONG_LINE_PLACEHOLDER);
    else if (line.trim()) onLine(line.replace(/\r$/, ''));
    line = '';
  };
  stream.setEncoding('utf8').on('data', (chunk: string) => {
    chunk.split('\n').forEach((text, index) => {
      if (index > 0) flushLine();
      appendText(text);
    });
  });
  stream.on('close', flushLine);
}

const DEADLINE_GRACE_MS = 5000;
/** A runner sends SIGTERM 7.5 s after SIGINT, and the run must be finalised and uploaded by then. */
const CANCELLATION_GRACE_MS = 1500;
/** How long a descendant that survived the kill may keep the pipes open. */
const DRAIN_TIMEOUT_MS = 500;

export interface ProcessRequest {
  /** An executable and its arguments, or a shell command line. */
  command: readonly [string, ...string[]] | string;
  cwd: string;
  env: Environment;
  input?: string;
  deadline: AbortSignal;
  cancellation: AbortSignal;
  onStdout: (line: string) => void;
  onStderr: (line: string) => void;
}

export interface ProcessExit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

function spawnProcess({ command, cwd, env }: ProcessRequest, treeId: string): ChildProcessWithoutNullStreams {
  const shell = typeof command === 'string';
  const [file, ...args] = shell ? [command] : command;
  return spawn(file, args, {
    cwd,
    env: { ...env, [TREE_ID_VARIABLE]: treeId },
    shell,
    // Makes the child a process group leader. On Windows, `detached` would open a console instead.
    detached: process.platform !== 'win32',
    windowsHide: true,
  }) as ChildProcessWithoutNullStreams;
}

/**
 * Runs a program until it exits, then kills its remaining descendants. Rejects if it cannot be spawned, or with the
 * abort reason of `deadline` or `cancellation`, regardless of how the program then exits.
 */
export async function runProcess(request: ProcessRequest): Promise<ProcessExit> {
  const { deadline, cancellation } = request;
  cancellation.throwIfAborted();
  deadline.throwIfAborted();
  const treeId = randomUUID();
  const child = spawnProcess(request, treeId);
  await once(child, 'spawn');
  readLines(child.stdout, request.onStdout);
  readLines(child.stderr, request.onStderr);
  // Ignores EPIPE: the program may exit without reading stdin.
  child.stdin.on('error', () => {}).end(request.input);

  const timers: NodeJS.Timeout[] = [];
  const killAndDrain = (): void => {
    killTree(child, treeId);
    timers.push(
      setTimeout(() => [child.stdin, child.stdout, child.stderr].map((pipe) => pipe.destroy()), DRAIN_TIMEOUT_MS),
    );
  };
  let stoppedBy: AbortSignal | undefined;
  const stopOnAbort = (signal: AbortSignal, graceMs: number): Disposable =>
    addAbortListener(signal, () => {
      if (!stoppedBy) terminateTree(child, treeId);
      stoppedBy ??= signal;
      timers.push(setTimeout(killAndDrain, graceMs));
    });
  const listeners = [stopOnAbort(cancellation, CANCELLATION_GRACE_MS), stopOnAbort(deadline, DEADLINE_GRACE_MS)];
  // A shell exits on SIGTERM immediately, but its child still gets the grace period.
  child.on('exit', () => stoppedBy ?? killAndDrain());

  try {
    const [code, signal] = await once(child, 'close');
    stoppedBy?.throwIfAborted();
    return { code, signal };
  } finally {
    if (stoppedBy) killTree(child, treeId);
    for (const listener of listeners) listener[Symbol.dispose]();
    for (const timer of timers) clearTimeout(timer);
  }
}

export interface CaptureOptions {
  env: Environment;
  /** An abort kills the process tree, and the call rejects with `signal.reason`. */
  signal: AbortSignal;
  cwd?: string;
  input?: string | Buffer;
  /** Receives stdout, which is then not buffered. Returning 'stop' kills the process and counts as exit code 0. */
  onOutput?: (chunk: Buffer) => 'stop' | undefined;
}

export interface CapturedOutput {
  /** 128 if a signal from elsewhere ended the process. */
  code: number;
  stdout: Buffer;
  stderr: string;
}

/** The executable could not be started. */
export class SpawnError extends Error {}

/**
 * Runs a trusted tool and returns stdout as bytes, whatever the exit code. Unlike in `runProcess`, the child keeps the
 * controlling terminal, so that it can prompt for credentials, and a daemon that it starts outlives a normal exit.
 */
export async function captureProcess(
  file: string,
  args: readonly string[],
  { env, signal, cwd, input, onOutput }: CaptureOptions,
): Promise<CapturedOutput> {
  signal.throwIfAborted();
  const treeId = randomUUID();
  const child = spawn(file, args, { cwd, env: { ...env, [TREE_ID_VARIABLE]: treeId }, windowsHide: true });
  await once(child, 'spawn').catch((error) => {
    throw new SpawnError(getErrorMessage(error));
  });
  const [stdout, stderr]: [Buffer[], Buffer[]] = [[], []];
  let stopReason: { error?: unknown } | undefined;
  const stopProcess = (reason: { error?: unknown }): void => {
    stopReason ??= reason;
    killTree(child, treeId);
    child.kill('SIGKILL');
    for (const stream of child.stdio) stream?.destroy();
  };
  child.stdout?.on('data', (chunk: Buffer) => {
    try {
      if (!onOutput) stdout.push(chunk);
      else if (onOutput(chunk) === 'stop') stopProcess({});
    } catch (error) {
      stopProcess({ error });
    }
  });
  child.stderr?.on('data', (chunk: Buffer) => stderr.push(chunk));
  child.stdin?.on('error', () => {}).end(input);
  const listener = addAbortListener(signal, () => stopProcess({ error: signal.reason }));
  const [code] = await once(child, 'close').finally(() => listener[Symbol.dispose]());
  if (stopReason?.error) throw stopReason.error;
  return {
    code: stopReason ? 0 : (code ?? 128),
    stdout: Buffer.concat(stdout),
    stderr: Buffer.concat(stderr).toString(),
  };
}

export function isProcessRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return hasErrorCode(error, 'EPERM');
  }
}
