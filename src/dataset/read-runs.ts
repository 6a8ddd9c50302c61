import { existsSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { getRunRevision, groupChanges, sampleChanges } from '../labels/changes.ts';
import validateFinding from '../records/generated/finding.open.ts';
import validateRun from '../records/generated/run.open.ts';
import { buildFindingId } from '../records/ids.ts';
import type { Finding, Run } from '../records/types.ts';
import { parseRecord, parseRecordLines } from '../records/validation.ts';
import { InputError } from '../util/errors.ts';
import {
  describeUnreadableFindings,
  describeUnreadableRun,
  getDamageCause,
  readRecordFile,
  reportDamage,
} from './damage.ts';
import { createRunPredicate, type RunFilter } from './filter.ts';
import { assertDatasetExists, listRunDirectories, RUN_FILES } from './layout.ts';

export interface StoredRunRecord {
  directory: string;
  run: Run;
}

export interface StoredRun extends StoredRunRecord {
  /** Empty when `run.findingCount` is null, which is not the same as zero findings. */
  findings: Finding[];
}

export function readRunRecord(directory: string): Run {
  const file = directory + path.sep + RUN_FILES.run;
  return parseRecord(validateRun, readRecordFile(file), file);
}

function readFindings(directory: string, { runId, findingCount }: Pick<Run, 'runId' | 'findingCount'>): Finding[] {
  if (findingCount === null) return [];
  const file = directory + path.sep + RUN_FILES.findings;
  const findings = parseRecordLines<Finding>(validateFinding, readRecordFile(file), file);
  if (findings.length !== findingCount) {
    throw new InputError(
      `${file} holds ${findings.length} findings, but its run reported ${findingCount}. Restore the file.`,
    );
  }
  // Labels are keyed by `findingId`, so a finding with a wrong id would get the wrong labels.
  const invalidIndex = findings.findIndex(({ findingId }, index) => findingId !== buildFindingId(runId, index + 1));
  if (invalidIndex < 0) return findings;
  throw new InputError(`${file}: finding ${invalidIndex + 1} has another finding's id. Restore the file.`);
}

export function readRun(directory: string): StoredRun {
  const run = readRunRecord(directory);
  return { directory, run, findings: readFindings(directory, run) };
}

/** Returns null if the run has no change.patch. */
export function readRunPatch(directory: string): { file: string; content: Buffer } | null {
  const file = path.join(directory, RUN_FILES.patch);
  return existsSync(file) ? { file, content: readFileSync(file) } : null;
}

/** Returns null if the run has no prompt.md, as when it was imported or ended before its prompt was loaded. */
export function readRunPrompt(directory: string): string | null {
  const file = path.join(directory, RUN_FILES.prompt);
  return existsSync(file) ? readFileSync(file, 'utf8') : null;
}

/** Returns null, and reports the damage, if findings.ndjson is unreadable or inconsistent with run.json. */
export function readIntactFindings(directory: string, run: Pick<Run, 'runId' | 'findingCount'>): Finding[] | null {
  try {
    return readFindings(directory, run);
  } catch (error) {
    reportDamage(describeUnreadableFindings(directory, readRunRecord(directory), getDamageCause(error)));
    return null;
  }
}

/** Returns null, and reports the damage, if run.json is unreadable. */
export function readIntactRunRecord(directory: string): Run | null {
  try {
    return readRunRecord(directory);
  } catch (error) {
    reportDamage(describeUnreadableRun(directory, getDamageCause(error)));
    return null;
  }
}

/**
 * Yields each run of `dataset` once, and reports the entries that it skips. Of several directories with one `runId`,
 * the one named after the id is used, so directories with other names are yielded last.
 */
export function* readRunRecords(dataset: string): Generator<StoredRunRecord> {
  const directoriesByRunId = new Map<string, string>();
  const renamedDirectories: string[] = [];
  for (const directory of listRunDirectories(dataset)) {
    const run = readIntactRunRecord(directory);
    if (!run) continue;
    if (directory.endsWith(`runs${path.sep}${run.runId}`)) {
      directoriesByRunId.set(run.runId, directory);
      yield { directory, run };
    } else renamedDirectories.push(directory);
  }
  for (const directory of renamedDirectories) {
    const run = readRunRecord(directory);
    const original = directoriesByRunId.get(run.runId);
    if (original) {
      const cause = `${original} and ${directory} hold the same run, which is counted once. Keep one intact copy, at the first path.`;
      reportDamage({ path: directory, kind: 'duplicate', cause });
    } else {
      directoriesByRunId.set(run.runId, directory);
      yield { directory, run };
    }
  }
}

/** A sample is taken from all changes, so it costs a first pass over `dataset`. */
function readSampledRunIds(dataset: string, { sample, seed }: RunFilter): Set<string> | null {
  if (!sample) return null;
  const members = Array.from(readRunRecords(dataset), ({ run }) => ({ run: getRunRevision(run) }));
  const changes = sampleChanges(groupChanges(members), sample, seed ?? '');
  return new Set(changes.flatMap(({ runs }) => runs.map(({ run }) => run.runId)));
}

export function* readFilteredRuns(dataset: string, filter: RunFilter): Generator<StoredRunRecord> {
  const matchesFilter = createRunPredicate(filter);
  const sampledRunIds = readSampledRunIds(dataset, filter);
  for (const stored of readRunRecords(dataset)) {
    if (matchesFilter(stored.run) && (sampledRunIds?.has(stored.run.runId) ?? true)) yield stored;
  }
}

/** Streams the intact runs of `dataset` with their findings. */
export function* readRuns(dataset: string): Generator<StoredRun> {
  assertDatasetExists(dataset);
  for (const { directory, run } of readRunRecords(dataset)) {
    const findings = readIntactFindings(directory, run);
    if (findings) yield { directory, run, findings };
  }
}
