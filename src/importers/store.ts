import path from 'node:path';
import { type Dataset, RUN_FILES, readRun, readRunRecord, serializeFindings, serializeRun } from '../dataset/index.ts';
import { isByModel } from '../labels/label.ts';
import { buildFindingId, computeSha256 } from '../records/ids.ts';
import { buildFinding } from '../records/run.ts';
import { SCHEMA_VERSION, type TriageRow } from '../records/types.ts';
import { InputError } from '../util/errors.ts';
import type { ImportBatch, ImportedFinding, ImportedRun } from './importer.ts';

/** Counts of added records. `present` counts the runs and missing runs that were already stored. */
export interface ImportCounts {
  runs: number;
  findings: number;
  labels: number;
  defects: number;
  missing: number;
  present: number;
}

function serializeResult({ findings }: ImportedRun): string {
  return `${JSON.stringify({ findings: findings.map(({ answer }) => answer) }, null, 2)}\n`;
}

/** The files of the run directory. `extraFiles` are stored too, with their digests. */
export function buildRunFiles(
  imported: ImportedRun,
  extraFiles: Record<string, string | Buffer> = {},
): Record<string, string | Buffer> {
  const { run, findings } = imported;
  const contents = { ...extraFiles };
  if (run.findingCount !== null) {
    contents[RUN_FILES.findings] = serializeFindings(
      findings.map(({ answer, anchor = null, source }, index) => ({
        ...buildFinding(run, index, answer, anchor),
        source,
      })),
    );
    contents[RUN_FILES.result] = serializeResult(imported);
  }
  const files = Object.fromEntries(Object.entries(contents).map(([name, content]) => [name, computeSha256(content)]));
  return { ...contents, [RUN_FILES.run]: serializeRun({ ...run, files }) };
}

/** Compares `path`, `line` and `explanation` only. The other fields are derived and vary with the importer version. */
function hasSameFindings(directory: string, imported: ImportedRun): boolean {
  if (readRunRecord(directory).files[RUN_FILES.result] === computeSha256(serializeResult(imported))) return true;
  const serializeKeys = (findings: readonly ImportedFinding['answer'][]): string =>
    JSON.stringify(findings.map((finding) => [finding.path, finding.line, finding.explanation]));
  return serializeKeys(readRun(directory).findings) === serializeKeys(imported.findings.map(({ answer }) => answer));
}

/** Throws if the dataset has a different version of the run, because labels refer to findings by index. */
function isAlreadyImported(dataset: Dataset, storedIds: ReadonlySet<string>, imported: ImportedRun): boolean {
  const { runId, reviewer, imported: origin, findingCount } = imported.run;
  if (!storedIds.has(runId)) {
    const commitlessId = imported.commitlessIds?.find((id) => storedIds.has(id));
    if (!commitlessId) return imported.aliasIds?.some((id) => storedIds.has(id)) ?? false;
    throw new InputError(
      `${dataset.getRunDirectory(commitlessId)} is the same run by ${reviewer.name}, imported without a commit, and would be counted twice. Nothing was imported. Move that directory out of the dataset first.`,
    );
  }
  const directory = dataset.getRunDirectory(runId);
  if (findingCount === null || hasSameFindings(directory, imported)) return true;
  throw new InputError(
    `${directory} contains different findings by ${reviewer.name} on ${origin?.url ?? 'this change'}, from an earlier version of these files${origin?.source === 'sarif' ? ' or another --root' : ''}. Nothing was imported. Move that directory out of the dataset, or use another --dataset.`,
  );
}

function getNewLabels(dataset: Dataset, runs: readonly ImportedRun[]): TriageRow[] {
  const rows = runs.flatMap(({ run, findings }) =>
    findings.flatMap(({ label }, index): TriageRow[] =>
      label ? [{ schemaVersion: SCHEMA_VERSION, findingId: buildFindingId(run.runId, index + 1), ...label }] : [],
    ),
  );
  if (rows.length === 0) return rows;
  const getKey = ({ findingId, source }: TriageRow): string => `${findingId} ${source}`;
  const storedKeys = new Set(dataset.readRows('triage').map(getKey));
  return rows.filter((row) => !storedKeys.has(getKey(row)));
}

/** Returns the first row for each ID that is not in `storedIds`. */
function selectNewRows<Row>(rows: readonly Row[], getId: (row: Row) => string, storedIds: ReadonlySet<string>): Row[] {
  const newRows = new Map<string, Row>();
  for (const row of rows) {
    const id = getId(row);
    if (!storedIds.has(id) && !newRows.has(id)) newRows.set(id, row);
  }
  return [...newRows.values()];
}

/** Idempotent. Labels are written last, so an interrupted import leaves no dangling label and a rerun completes it. */
export function storeImport(dataset: Dataset, batch: ImportBatch, notify: (message: string) => void): ImportCounts {
  const { runs, missing = [], warnings = [] } = batch;
  dataset.prepareDirectory();
  const storedIds = new Set(dataset.listRunDirectories().map((directory) => path.basename(directory)));
  for (const { missingId } of dataset.readRows('missing')) storedIds.add(missingId);
  const storedDefectIds = new Set(dataset.readRows('defects').map(({ defectId }) => defectId));
  const newRuns = runs.filter((run) => !isAlreadyImported(dataset, storedIds, run));
  const newLabels = getNewLabels(dataset, runs);
  const newDefects = selectNewRows(batch.defects, ({ defectId }) => defectId, storedDefectIds);
  const newMissing = selectNewRows(missing, ({ missingId }) => missingId, storedIds);

  dataset.addDefects(newDefects);
  const addedRuns = newRuns.filter((imported) => dataset.addRunIfAbsent(imported.run.runId, buildRunFiles(imported)));
  for (const { runningId } of runs) if (runningId) dataset.removeRunningRun(runningId);
  dataset.addMissingRuns(newMissing);
  dataset.addLabels(newLabels);

  for (const warning of warnings) notify(warning);
  if (newLabels.some(isByModel))
    notify('The labels are by a model: `report` and `compare` count them only with --model-labels.');
  return {
    runs: addedRuns.length,
    findings: addedRuns.reduce((sum, { run }) => sum + (run.findingCount ?? 0), 0),
    labels: newLabels.length,
    defects: newDefects.length,
    missing: newMissing.length,
    present: runs.length - addedRuns.length + missing.length - newMissing.length,
  };
}
