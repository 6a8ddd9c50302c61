import { existsSync } from 'node:fs';
import path from 'node:path';
import { isGeneratedDefectId } from '../labels/defects.ts';
import { isFixWithoutEvidence } from '../labels/label.ts';
import { buildFindingId } from '../records/ids.ts';
import type { Defect, TriageRow } from '../records/types.ts';
import { captureInputError, InputError } from '../util/errors.ts';
import { BATCH_KINDS, listBatchFiles, readBatchFile } from './batches.ts';
import { captureDamage } from './damage.ts';
import { assertIsDataset, listRunDirectories, MANUAL_LABELS_FILE, RUN_FILES } from './layout.ts';
import { readManualLabels } from './read-labels.ts';
import { listRunErrors, parseRunRecord, readRunFiles } from './run-files.ts';

export interface VerifyResult {
  runs: number;
  /** Runs with status `running`: in progress, or killed. They are valid, but never synced. */
  unfinished: number;
  findings: number;
  /** The rows of all batches and of triage.ndjson. */
  rows: number;
  faults: string[];
}

const captureError = <Value>(result: VerifyResult, read: () => Value): Value | null =>
  captureInputError(read, (message) => result.faults.push(message));

/** Returns the ids of the findings that the runs report. */
function verifyRuns(dataset: string, result: VerifyResult): Set<string> {
  const findingIds = new Set<string>();
  const runIds = new Set<string>();
  for (const directory of listRunDirectories(dataset)) {
    const isDatasetRoot = directory === dataset;
    const source = captureError(result, () => readRunFiles(directory, { logs: false, isDataset: isDatasetRoot }));
    if (!source) continue;
    const run = captureError(result, () => parseRunRecord(source));
    if (run) result.faults.push(...listRunErrors(run, source, isDatasetRoot ? undefined : path.basename(directory)));
    const runId = run?.runId ?? directory;
    if (runIds.has(runId)) continue;
    runIds.add(runId);
    result.runs++;
    if (run?.status === 'running') result.unfinished++;
    // Bounded by the file size, so that a corrupt `findingCount` cannot exhaust memory.
    const findingCount = Math.min(run?.findingCount ?? 0, source.files.get(RUN_FILES.findings)?.length ?? 0);
    for (let ordinal = 1; run && ordinal <= findingCount; ordinal++) findingIds.add(buildFindingId(run.runId, ordinal));
  }
  return findingIds;
}

function listLabelErrors(row: TriageRow, findingIds: Set<string>, defectIds: Set<string>): string[] {
  const faults = (row.defectIds ?? [])
    .filter((id) => isGeneratedDefectId(id) && !defectIds.has(id))
    .map((id) => `links ${row.findingId} to the defect ${id}, which is not in the dataset`);
  if (!findingIds.has(row.findingId)) faults.push(`labels ${row.findingId}, which is not in the dataset`);
  if (isFixWithoutEvidence(row)) faults.push(`marks ${row.findingId} FIXED without evidence`);
  return faults;
}

function verifyRecords(dataset: string): VerifyResult {
  const result: VerifyResult = { runs: 0, unfinished: 0, findings: 0, rows: 0, faults: [] };
  const findingIds = verifyRuns(dataset, result);
  const rowsByFile = new Map<string, TriageRow[]>();
  const defectIds = new Set<string>();
  for (const kind of BATCH_KINDS) {
    for (const file of listBatchFiles(dataset, kind)) {
      const rows = captureError(result, () => readBatchFile(file, kind)) ?? [];
      result.rows += rows.length;
      if (kind === 'triage') rowsByFile.set(file, rows as TriageRow[]);
      if (kind === 'defects') for (const { defectId } of rows as Defect[]) defectIds.add(defectId);
    }
  }
  const manualRows = captureError(result, () => readManualLabels(dataset, findingIds)) ?? [];
  result.rows += manualRows.length;
  rowsByFile.set(path.join(dataset, MANUAL_LABELS_FILE), manualRows);
  for (const [file, rows] of rowsByFile) {
    for (const row of rows)
      result.faults.push(...listLabelErrors(row, findingIds, defectIds).map((error) => `${file} ${error}.`));
  }
  return { ...result, findings: findingIds.size };
}

/** Reads every record and digest, and lists all errors instead of stopping at the first. */
export function verifyDataset(dataset: string): VerifyResult {
  assertIsDataset(dataset);
  const { result, damaged } = captureDamage(() => verifyRecords(dataset));
  const faults = [...new Set([...result.faults, ...damaged.map(({ cause }) => cause)])];
  if (result.runs + result.rows + faults.length === 0 && !existsSync(path.join(dataset, '.gitignore'))) {
    throw new InputError(`${dataset} holds no records, so nothing was checked. Name a dataset with --dataset.`);
  }
  return { ...result, faults };
}
