import { readdirSync, readFileSync, statSync } from 'node:fs';
import path from 'node:path';
import validateFinding from '../records/generated/finding.open.ts';
import validateRun from '../records/generated/run.open.ts';
import { buildFindingId, computeSha256 } from '../records/ids.ts';
import type { Finding, Run } from '../records/types.ts';
import { parseRecord, parseRecordLines } from '../records/validation.ts';
import { captureInputError, hasErrorCode, InputError } from '../util/errors.ts';
import { isIgnoredEntry, LOG_FILES, MANUAL_LABELS_FILE, RUN_FILES } from './layout.ts';

/** The files of one run in memory, from a directory, a zip or the data branch. */
export interface RunFiles {
  /** Identifies the source in error messages. */
  sourceName: string;
  files: Map<string, Buffer>;
}

/** File names that are valid and distinct on every file system. Excludes the names that Windows reserves. */
const PORTABLE_NAME_PATTERN = /^(?!(con|prn|aux|nul|com\d|lpt\d)(\.|$))[a-z\d][\w-]{0,63}(\.[a-z\d]{1,16}){0,3}$/;

function listDigestErrors(run: Run, { sourceName, files }: RunFiles): string[] {
  const errors: string[] = [];
  for (const [name, digest] of Object.entries(run.files)) {
    const content = files.get(name);
    if (!content) errors.push(`${sourceName}/${name} is missing.`);
    else if (computeSha256(content) !== digest)
      errors.push(`${sourceName}/${name} has changed: its digest is not the recorded one.`);
  }
  for (const name of files.keys()) {
    if (name === RUN_FILES.run || LOG_FILES.includes(name)) continue;
    if (!Object.hasOwn(run.files, name))
      errors.push(`${sourceName}/${name} is not among the files that run.json lists.`);
    else if (!PORTABLE_NAME_PATTERN.test(name))
      errors.push(`${sourceName}/${name} has a name that a run's file may not have.`);
  }
  const patchDigest = run.files[RUN_FILES.patch];
  if (patchDigest && patchDigest !== run.patchSha256) {
    errors.push(`${sourceName}/${RUN_FILES.patch} is not the patch that patchSha256 names.`);
  }
  return errors;
}

function listResultErrors(run: Run, { sourceName }: RunFiles): string[] {
  const hasResult = run.findingCount !== null;
  const errors = [RUN_FILES.findings, RUN_FILES.result]
    .filter((name) => Object.hasOwn(run.files, name) !== hasResult)
    .map((name) => `${sourceName} is ${run.status}, so it must ${hasResult ? '' : 'not '}have ${name}.`);
  if (run.status === 'completed' && run.coverage.some(({ state }) => state === 'missed')) {
    errors.push(`${sourceName} is completed, but its coverage has a missed file.`);
  }
  return errors;
}

function assertFindingsMatchRun(run: Run, text: string, file: string): void {
  const findings = parseRecordLines<Finding>(validateFinding, text, file);
  if (findings.length !== run.findingCount) {
    throw new InputError(`${file} holds ${findings.length} findings, but its run reported ${run.findingCount}.`);
  }
  const runFields = { runId: run.runId, headSha: run.headSha, configKey: run.reviewer.configKey };
  findings.forEach((finding, index) => {
    for (const [field, value] of Object.entries({ findingId: buildFindingId(run.runId, index + 1), ...runFields })) {
      if (finding[field as keyof Finding] === value) continue;
      throw new InputError(`${file}: the ${field} of finding ${index + 1} should be ${value}.`);
    }
  });
}

export function parseRunRecord({ sourceName, files }: RunFiles): Run {
  const content = files.get(RUN_FILES.run);
  if (!content) throw new InputError(`${sourceName}/${RUN_FILES.run} is missing.`);
  return parseRecord<Run>(validateRun, content.toString(), `${sourceName}/${RUN_FILES.run}`);
}

/** Validates digests, counts and ids against `run`. The files of a run that is still `running` are not checked. */
export function listRunErrors(run: Run, source: RunFiles, expectedId?: string): string[] {
  const errors = expectedId && run.runId !== expectedId ? [`${source.sourceName} holds the run ${run.runId}.`] : [];
  if (run.status === 'running') return errors;
  errors.push(...listDigestErrors(run, source), ...listResultErrors(run, source));
  const findings = source.files.get(RUN_FILES.findings);
  if (findings && run.findingCount !== null) {
    const file = `${source.sourceName}/${RUN_FILES.findings}`;
    captureInputError(
      () => assertFindingsMatchRun(run, findings.toString(), file),
      (message) => errors.push(message),
    );
  }
  return errors;
}

/** Throws an InputError unless `source` is a valid, finished run. */
export function parseValidRun(source: RunFiles, expectedId?: string): Run {
  const run = parseRunRecord(source);
  const errors = listRunErrors(run, source, expectedId);
  if (errors.length > 0) throw new InputError(errors.slice(0, 5).join(' '));
  if (run.status === 'running')
    throw new InputError(`${source.sourceName} never finished: its status is still running.`);
  return run;
}

export const MIB = 2 ** 20;

/** GitHub rejects a push that contains a larger file. */
const MAX_FILE_BYTES = 100 * MIB;
const MAX_RUN_BYTES = 400 * MIB;

/** Call before reading or extracting `files`. */
export function assertRunSize(sourceName: string, files: readonly { name: string; size: number }[]): void {
  const oversizedFile = files.find(({ size }) => size > MAX_FILE_BYTES);
  if (oversizedFile)
    throw new InputError(
      `${sourceName}/${oversizedFile.name} is over the limit of ${MAX_FILE_BYTES / MIB} MiB a file.`,
    );
  if (files.reduce((total, { size }) => total + size, 0) > MAX_RUN_BYTES) {
    throw new InputError(`${sourceName} is over the limit of ${MAX_RUN_BYTES / MIB} MiB a run.`);
  }
}

/**
 * Rejects symbolic links, which could copy any local file into a dataset. With `isDataset`, skips the subdirectories
 * and triage.ndjson of a run directory that is used as a dataset.
 */
export function readRunFiles(
  sourceName: string,
  { logs, isDataset }: { logs: boolean; isDataset?: boolean },
): RunFiles {
  try {
    const entries = readdirSync(sourceName, { withFileTypes: true })
      .filter(({ name }) => !isIgnoredEntry(name) && (logs || !LOG_FILES.includes(name)))
      .filter((entry) => !(isDataset && (entry.isDirectory() || entry.name === MANUAL_LABELS_FILE)))
      .map((entry) => {
        const file = sourceName + path.sep + entry.name;
        if (!entry.isFile())
          throw new InputError(`${file} is a link or a directory. A run may contain only regular files.`);
        return { name: entry.name, file, size: statSync(file).size };
      });
    assertRunSize(sourceName, entries);
    return { sourceName, files: new Map(entries.map(({ name, file }) => [name, readFileSync(file)])) };
  } catch (error) {
    if (!hasErrorCode(error, 'ENOTDIR', 'ENOENT', 'EACCES')) throw error;
    throw new InputError(`${sourceName} cannot be read as a run directory.`);
  }
}
