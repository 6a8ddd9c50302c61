import { existsSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { resolveRowAuthors } from '../labels/aliases.ts';
import type { RunRevision } from '../labels/changes.ts';
import { type Defects, isGeneratedDefectId, resolveDefects } from '../labels/defects.ts';
import { isByModel } from '../labels/label.ts';
import {
  createPendingFinding,
  type FindingCore,
  type LabelledDataset,
  resolveDatasetLabels,
} from '../labels/resolve.ts';
import type { DamagedRecord } from '../records/damage.ts';
import { computeFindingReference } from '../records/ids.ts';
import type { Author, Defect, Finding, Run, TriageRow } from '../records/types.ts';
import { InputError } from '../util/errors.ts';
import { readAuthorResolver } from './authors.ts';
import { listBatchFiles, readBatches, readBatchFile } from './batches.ts';
import { collectDamage } from './damage.ts';
import { MANUAL_LABELS_FILE } from './layout.ts';
import {
  createFindingLookup,
  type FindingIds,
  type FindingLookup,
  mapLineEntries,
  normalizeFindingName,
  parseManualLines,
  readUtf8File,
  splitNonBlankLines,
} from './manual-labels.ts';
import { readRuns } from './read-runs.ts';

/**
 * Returns a function that rewrites a row's `defectIds` to the letter case used in `storedRows` or the defect batches,
 * so that case never splits a defect. Reads the defect batches on first use.
 */
export function createDefectIdNormalizer(
  dataset: string,
  storedRows: readonly TriageRow[],
): (row: TriageRow) => TriageRow {
  let idByLowerCase: Map<string, string> | undefined;
  function normalizeId(defectId: string): string {
    idByLowerCase ??= new Map(
      [
        ...storedRows.flatMap((row) => row.defectIds ?? []),
        ...readBatches(dataset, 'defects').map((row) => row.defectId),
      ].map((id) => [id.toLowerCase(), id]),
    );
    const storedId = idByLowerCase.get(defectId.toLowerCase());
    if (storedId !== undefined) return storedId;
    if (isGeneratedDefectId(defectId)) {
      throw new InputError(
        `There is no defect ${defectId}. Check the id against the defects.csv of \`reviewset export csv\`.`,
      );
    }
    idByLowerCase.set(defectId.toLowerCase(), defectId);
    return defectId;
  }
  return (row) => (row.defectIds ? { ...row, defectIds: [...new Set(row.defectIds.map(normalizeId))] } : row);
}

/**
 * Returns the rows on `findingIds`. A row with `author` and `at` was validated when written, so an unknown id means
 * that its run was removed, and the row is skipped. An unknown id in any other row is an error.
 */
function readTriageBatch(file: string, findingIds: FindingIds): TriageRow[] {
  const rows = readBatchFile(file, 'triage');
  if (rows.every((row) => findingIds.has(row.findingId))) return rows;
  const resolveFindingId = createFindingLookup(findingIds);
  const entries = splitNonBlankLines(readUtf8File(file)).map(({ line }, index) => ({ line, value: rows[index] }));
  mapLineEntries(file, entries, (row) => row && !(row.author && row.at) && resolveFindingId(row.findingId));
  return rows.filter((row) => findingIds.has(row.findingId));
}

function readManualRows(
  dataset: string,
  resolveFindingId: FindingLookup,
  storedRows: readonly TriageRow[] = [],
): TriageRow[] {
  const file = path.join(dataset, MANUAL_LABELS_FILE);
  if (!existsSync(file)) return [];
  const entries = parseManualLines(readUtf8File(file), file, resolveFindingId);
  return mapLineEntries(file, entries, createDefectIdNormalizer(dataset, storedRows)).map(({ value }) => value);
}

export function readManualLabels(dataset: string, findingIds: FindingIds): TriageRow[] {
  return readManualRows(dataset, createFindingLookup(findingIds));
}

/**
 * All rows, or those on `findingId`, for a command that has not read the runs and so cannot check finding ids. Without
 * `findingId`, a row of triage.ndjson keeps its short reference.
 */
export function readUncheckedTriage(dataset: string, findingId?: string): TriageRow[] {
  const files = listBatchFiles(dataset, 'triage').filter(
    (file) => !findingId || readFileSync(file).includes(findingId),
  );
  const reference = findingId && computeFindingReference(findingId);
  const expandReference = (name: string): string => (findingId && name === reference ? findingId : name);
  const rows = files
    .flatMap((file) => readBatchFile(file, 'triage'))
    .concat(readManualRows(dataset, (name) => expandReference(normalizeFindingName(name))))
    .filter((row) => !findingId || row.findingId === findingId);
  return resolveRowAuthors(rows, readAuthorResolver(dataset));
}

/** The rows on `findingIds`: the batches in the order written, then triage.ndjson. */
export function readTriage(dataset: string, findingIds: FindingIds): TriageRow[] {
  const batchRows = listBatchFiles(dataset, 'triage').flatMap((file) => readTriageBatch(file, findingIds));
  const rows = batchRows.concat(readManualRows(dataset, createFindingLookup(findingIds), batchRows));
  return resolveRowAuthors(rows, readAuthorResolver(dataset));
}

export function readDefectRows(dataset: string): Defect[] {
  return resolveRowAuthors(readBatches(dataset, 'defects'), readAuthorResolver(dataset));
}

/** The defects, for a command that does not read the runs. Rows by models count only with `includeModels`. */
export function readDefects(dataset: string, includeModels = true): Defects {
  const isIncluded = (row: { author?: Author }): boolean => includeModels || !isByModel(row);
  return resolveDefects(readDefectRows(dataset).filter(isIncluded), () =>
    readUncheckedTriage(dataset).filter(isIncluded),
  );
}

/** Selects the fields of each record that are retained in memory. */
export interface Projection<ProjectedRun, ProjectedFinding> {
  projectRun(run: Run): ProjectedRun;
  projectFinding(finding: Finding): ProjectedFinding;
}

export interface WithDamage {
  /** Records that could not be read, and are therefore absent from the other fields. */
  damaged: DamagedRecord[];
}

export function readProjectedDataset<ProjectedRun extends RunRevision, ProjectedFinding extends FindingCore>(
  dataset: string,
  { projectRun, projectFinding }: Projection<ProjectedRun, ProjectedFinding>,
  modelLabels = false,
): LabelledDataset<ProjectedRun, ProjectedFinding> & WithDamage {
  const { result, damaged } = collectDamage(() => {
    const findingIds = new Set<string>();
    const runs = Array.from(readRuns(dataset), ({ directory, run, findings }) => {
      for (const { findingId } of findings) findingIds.add(findingId);
      const pendingFindings = findings.map((finding) => createPendingFinding(finding, projectFinding(finding)));
      return { directory, run: projectRun(run), findings: pendingFindings };
    });
    const rows = {
      triage: readTriage(dataset, findingIds),
      defects: readDefectRows(dataset),
      missing: readBatches(dataset, 'missing'),
    };
    return resolveDatasetLabels(runs, rows, modelLabels);
  });
  return { ...result, damaged };
}

export function readDataset(dataset: string, modelLabels = false): LabelledDataset & WithDamage {
  return readProjectedDataset(dataset, { projectRun: (run) => run, projectFinding: (finding) => finding }, modelLabels);
}
