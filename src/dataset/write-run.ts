import {
  appendFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { open } from 'node:fs/promises';
import path from 'node:path';
import validateFinding from '../records/generated/finding.strict.ts';
import validateRun from '../records/generated/run.strict.ts';
import { computeSha256 } from '../records/ids.ts';
import type { Answer, Finding, Run } from '../records/types.ts';
import { serializeRecord } from '../records/validation.ts';
import { createStagingPath, writeFileAtomically } from '../util/atomic-file.ts';
import { hasErrorCode, InputError } from '../util/errors.ts';
import { readRecordFile } from './damage.ts';
import { getRunDirectory, LOG_FILES, listVisibleEntries, prepareDataset, RUN_FILES } from './layout.ts';
import { readRun, readRunRecord, type StoredRun } from './read-runs.ts';
import type { RunFiles } from './run-files.ts';

export function serializeRun(run: Run): string {
  return serializeRecord(validateRun, run, 2);
}

export function serializeFindings(findings: readonly Finding[]): string {
  return findings.map((finding) => serializeRecord(validateFinding, finding)).join('');
}

/** Creates a run directory atomically. Returns false, and changes nothing, if it exists. */
export function createRunDirectory(
  dataset: string,
  runId: string,
  files: Record<string, string | Uint8Array>,
): boolean {
  const directory = getRunDirectory(dataset, runId);
  if (existsSync(directory)) return false;
  if (!existsSync(path.dirname(directory))) prepareDataset(dataset);
  const stagingPath = createStagingPath(directory);
  mkdirSync(stagingPath, { recursive: true });
  try {
    for (const [name, content] of Object.entries(files)) writeFileSync(stagingPath + path.sep + name, content);
    renameSync(stagingPath, directory);
    return true;
  } catch (error) {
    rmSync(stagingPath, { recursive: true, force: true });
    if (hasErrorCode(error, 'ENOTEMPTY', 'EEXIST')) return false;
    throw error;
  }
}

/** Returns false if an identical run exists, and throws if a different run has the same id. */
export function addValidatedRun(dataset: string, { runId }: Run, { sourceName, files }: RunFiles): boolean {
  if (createRunDirectory(dataset, runId, Object.fromEntries(files))) return true;
  const directory = getRunDirectory(dataset, runId);
  if (files.get(RUN_FILES.run)?.toString() === readRecordFile(path.join(directory, RUN_FILES.run))) return false;
  throw new InputError(`${sourceName} differs from ${directory}, which has the same run id and was kept.`);
}

/** Writes one run directory, in an order that keeps it readable if the process is killed at any point. */
export class RunWriter {
  readonly directory: string;
  readonly #digests: Record<string, string> = {};

  /** Creates the directory, with `run` as its run.json. */
  constructor(dataset: string, run: Run) {
    this.directory = getRunDirectory(dataset, run.runId);
    createRunDirectory(dataset, run.runId, {
      [RUN_FILES.run]: serializeRun(run),
      [RUN_FILES.events]: '',
      [RUN_FILES.stderr]: '',
    });
  }

  /** Atomic, but without fsync. */
  #replaceFile(name: string, content: string | Uint8Array): void {
    const file = path.join(this.directory, name);
    const stagingPath = createStagingPath(file);
    writeFileSync(stagingPath, content);
    renameSync(stagingPath, file);
  }

  /** Returns the file's digest. */
  writeFile(name: string, content: string | Uint8Array): string {
    this.#replaceFile(name, content);
    this.#digests[name] = computeSha256(content);
    return this.#digests[name];
  }

  appendLog(name: string, line: string): void {
    const file = path.join(this.directory, name);
    try {
      appendFileSync(file, `${line}\n`);
    } catch (error) {
      truncatePartialLine(file);
      throw error;
    }
  }

  /** Saves the current state of `run`, which `finalizeInterruptedRun` recovers after a crash. */
  writeCheckpoint(run: Run): void {
    this.#replaceFile(RUN_FILES.run, serializeRun({ ...run, files: this.#digests }));
  }

  /** Writes run.json last, so that `findingCount` never refers to a missing file. */
  finalizeRun(draft: Run, result: { answer: Answer; findings: Finding[] } | null): StoredRun {
    if (result) {
      this.writeFile(RUN_FILES.result, `${JSON.stringify(result.answer, null, 2)}\n`);
      this.writeFile(RUN_FILES.findings, serializeFindings(result.findings));
    } else {
      removePartialFiles(this.directory);
      for (const name of RESULT_FILES) delete this.#digests[name];
    }
    const run = { ...draft, finishedAt: new Date().toISOString(), files: this.#digests };
    this.#replaceFile(RUN_FILES.run, serializeRun(run));
    return { directory: this.directory, run, findings: result?.findings ?? [] };
  }

  /** Calls fsync on run.json. Separate from `finalizeRun` and asynchronous, so that it does not block other reviews. */
  async flushRunRecord(): Promise<void> {
    const file = await open(path.join(this.directory, RUN_FILES.run), 'r+');
    await file.sync().finally(() => file.close());
  }
}

const RESULT_FILES: readonly string[] = [RUN_FILES.findings, RUN_FILES.result];

function truncatePartialLine(logFile: string): void {
  truncateSync(logFile, readFileSync(logFile).lastIndexOf('\n') + 1);
}

function removePartialFiles(directory: string): void {
  for (const name of readdirSync(directory)) {
    if (name.endsWith('.tmp') || RESULT_FILES.includes(name)) rmSync(path.join(directory, name));
  }
}

/** Sets the status of a `running` run, whose process died, to `cancelled`. Returns any other run unchanged. */
export function finalizeInterruptedRun(directory: string): StoredRun {
  const storedRun = readRunRecord(directory);
  if (storedRun.status !== 'running') return readRun(directory);
  removePartialFiles(directory);
  truncatePartialLine(path.join(directory, RUN_FILES.events));
  const hashedFiles = listVisibleEntries(directory).filter(
    (name) => name !== RUN_FILES.run && !LOG_FILES.includes(name),
  );
  const files = Object.fromEntries(
    hashedFiles.map((name) => [name, computeSha256(readFileSync(path.join(directory, name)))]),
  );
  const run: Run = {
    ...storedRun,
    status: 'cancelled',
    reason: { code: 'interrupted', message: 'The process ended before the review did.' },
    patchSha256: files[RUN_FILES.patch] ?? null,
    finishedAt: new Date().toISOString(),
    files,
  };
  writeFileAtomically(path.join(directory, RUN_FILES.run), serializeRun(run));
  return { directory, run, findings: [] };
}
