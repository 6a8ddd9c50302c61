import path from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { type Dataset, MANUAL_LABELS_FILE } from '../dataset/index.ts';
import {
  createFindingLookup,
  FIELD_PARSERS,
  type FindingLookup,
  type LineEntry,
  mapLineEntries,
  parseManualLines,
  readUtf8File,
} from '../dataset/manual-labels.ts';
import { type ChangeRef, type Defects, findInvalidLink, getChangeRef } from '../labels/defects.ts';
import { buildLabelRows } from '../labels/edits.ts';
import {
  buildRowMetadata,
  filterRowsByAuthor,
  getAuthorKey,
  getAuthorLabel,
  getLatestRowPerAuthor,
  isByModel,
  LABEL_FIELDS,
  type Label,
  type RowMetadata,
  resolveLabel,
} from '../labels/label.ts';
import { getConfidence, JUDGE_SOURCE } from '../labels/predictions.ts';
import { listFindingIds } from '../records/ids.ts';
import type { Author, Finding, Run, TriageRow } from '../records/types.ts';
import { groupBy } from '../util/collections.ts';
import { InputError } from '../util/errors.ts';
import type { Host } from '../util/host.ts';
import type { SheetLabel } from './label-sheet.ts';

/** Includes model labels, because an export with --model-labels shows them. */
function readExportableLabels(dataset: Dataset): Map<string, Label> {
  const projection = { projectRun: (run: Run) => run, projectFinding: ({ findingId }: Finding) => ({ findingId }) };
  const labelled = dataset.readProjectedRuns(projection, true).runs.flatMap(({ findings }) => findings);
  return new Map(labelled.map(({ finding, label }) => [finding.findingId, label]));
}

/** Rejects a cell of a sheet without `labelStamp` that may be an exported label. Loads findings on the first call. */
function createCopiedLabelCheck(dataset: Dataset): (row: TriageRow, isModelLabelled?: boolean) => void {
  let labelsByFinding: Map<string, Label> | undefined;
  return (row, isModelLabelled) => {
    labelsByFinding ??= readExportableLabels(dataset);
    const { rows: storedRows, inherited, validity } = labelsByFinding.get(row.findingId) as Label;
    // Rejecting a blind label for agreeing with the judge would reveal the prediction.
    const rows = storedRows.filter(({ source }) => isModelLabelled || source !== JUDGE_SOURCE);
    const authorLabel = getAuthorLabel(row.author, rows);
    const copiedField = LABEL_FIELDS.find((field) => {
      const equalsRowValue = (value: unknown): boolean => String(value) === String(row[field]);
      if (!row[field] || equalsRowValue(authorLabel[field])) return false;
      if (field === 'validity' && inherited) return equalsRowValue(validity);
      return getLatestRowPerAuthor(rows, field).some((other) => equalsRowValue(other[field]));
    });
    if (!copiedField) return;
    throw new InputError(
      `${copiedField}=${row[copiedField]} equals an inherited label or a label by another author, and without \`labelStamp\` it cannot be distinguished from an exported value. Keep that column, or add --own if you entered every label in this sheet.`,
    );
  };
}

/** A user-defined defect name has no defect row, and is valid in any commit. */
function assertValidDefectLinks({ defectIds }: TriageRow, changeRef: ChangeRef, defects: Defects): void {
  const link = findInvalidLink(defectIds ?? [], changeRef, defects, ['merged', 'user-defined']);
  if (!link) return;
  throw new InputError(
    link.status === 'inactive'
      ? `The defect ${link.defectId} is withdrawn. Remove the link, or restore it with \`reviewset defect\`.`
      : `The defect ${link.defectId} is in another commit than this finding. Record one for this commit.`,
  );
}

const IMPORTED_FIELDS = [...LABEL_FIELDS, 'evidence'] as const;
type ImportedField = (typeof IMPORTED_FIELDS)[number];

interface LabelDiff {
  rows: readonly TriageRow[];
  outdated: ImportedField[];
  /** Considers human labels only, like `report` by default. */
  isDisputed: boolean;
}

const findLastRowWithField = (rows: readonly TriageRow[], field: ImportedField): TriageRow | undefined =>
  rows.findLast((row) => row[field] !== undefined);

const hasAnyValue = (rows: readonly TriageRow[]): boolean =>
  IMPORTED_FIELDS.some((field) => findLastRowWithField(rows, field)?.[field]);

/** Whether the file repeats the previously imported value of `field`, which the author has since changed elsewhere. */
function isOutdated(field: ImportedField, fileRows: readonly TriageRow[], authorRows: readonly TriageRow[]): boolean {
  const row = findLastRowWithField(fileRows, field);
  if (!row) return false;
  const hasSameValue = (other?: TriageRow): boolean => isDeepStrictEqual(other?.[field], row[field]);
  const imported = authorRows.filter(({ source }) => source === row.source);
  return hasSameValue(findLastRowWithField(imported, field)) && !hasSameValue(findLastRowWithField(authorRows, field));
}

/** Keeps `evidence` if `action` is FIXED, which requires it. */
function omitFields(fields: readonly ImportedField[], row: TriageRow): TriageRow {
  const result = { ...row };
  for (const field of fields) if (field !== 'evidence' || result.action !== 'FIXED') delete result[field];
  return result;
}

/** Groups `rows` by finding. Each group has the line number of its last row. */
function groupRowsByFinding(rows: readonly LineEntry<TriageRow>[]): LineEntry<TriageRow[]>[] {
  return Array.from(groupBy(rows, ({ value }) => value.findingId).values(), (entries) => ({
    line: entries.at(-1)?.line ?? 0,
    value: entries.map(({ value }) => value),
  }));
}

/** Returns the rows to store for one author's `fileRows` on one finding; none if the resolved label is unchanged. */
function diffAuthorRows(
  fileRows: readonly TriageRow[],
  storedRows: readonly TriageRow[],
  defects: Defects,
  buildRows: (edits: readonly TriageRow[]) => TriageRow[],
): Omit<LabelDiff, 'isDisputed'> {
  const author = fileRows[0]?.author;
  const authorRows = filterRowsByAuthor(author, storedRows);
  if (authorRows.length === 0) return { rows: hasAnyValue(fileRows) ? buildRows(fileRows) : [], outdated: [] };
  const before = resolveLabel(authorRows, defects).rows;
  const outdated = IMPORTED_FIELDS.filter((field) => isOutdated(field, fileRows, before));
  const edits = fileRows
    .map((row) => omitFields(outdated, row))
    .filter((row) => IMPORTED_FIELDS.some((field) => field in row));
  const rows = buildRows(edits);
  const after = resolveLabel([...authorRows, ...rows], defects).rows;
  return {
    rows: isDeepStrictEqual(getAuthorLabel(author, before), getAuthorLabel(author, after)) ? [] : rows,
    outdated,
  };
}

/** Diffs `fileRows` against `storedRows` of one finding, author by author. */
function diffFindingRows(
  fileRows: readonly TriageRow[],
  storedRows: readonly TriageRow[],
  defects: Defects,
  metadata: RowMetadata,
): LabelDiff {
  const buildRows = (edits: readonly TriageRow[]): TriageRow[] =>
    buildLabelRows(edits, () => storedRows, metadata.author, metadata);
  const diffs = Array.from(groupBy(fileRows, getAuthorKey).values(), (authorRows) =>
    diffAuthorRows(authorRows, storedRows, defects, buildRows),
  );
  const rows = diffs.flatMap((diff) => diff.rows);
  const humanRows = [...storedRows, ...rows].filter((row) => !isByModel(row));
  const isDisputed = rows.length > 0 && resolveLabel(humanRows, defects).disputed.length > 0;
  return { rows, outdated: diffs.flatMap((diff) => diff.outdated), isDisputed };
}

interface TriageImportRequest {
  file: string;
  /** Default for rows without an author. */
  author: Author;
  /** Attributes every non-empty cell of a sheet without `labelStamp` to `author`. */
  allowCopiedLabels: boolean;
}

interface TriageImportCounts {
  rows: number;
  imported: number;
  unchanged: number;
  /** Findings that got a new label and are disputed with it. */
  disputed: number;
}

function readChangeRefs(dataset: Dataset): Map<string, ChangeRef> {
  dataset.assertExists();
  const changeRefs = new Map<string, ChangeRef>();
  for (const { run } of dataset.readRuns()) {
    const changeRef = getChangeRef(run);
    for (const findingId of listFindingIds(run)) changeRefs.set(findingId, changeRef);
  }
  return changeRefs;
}

async function readLabels(file: string, resolveFindingId: FindingLookup): Promise<LineEntry<SheetLabel | null>[]> {
  const text = readUtf8File(file);
  if (!/\S/.test(text)) throw new InputError(`${file} is empty. Save the labels in it first.`);
  if (/\.(nd)?jsonl?$/i.test(file) || /^\s*\{/.test(text)) {
    const rows = parseManualLines(text, file, resolveFindingId);
    return rows.map(({ line, value }) => ({ line, value: { row: value, isAttributed: true } }));
  }
  const { parseLabelSheet } = await import('./label-sheet.ts');
  return parseLabelSheet(text, file, resolveFindingId);
}

/** Importing the dataset's own triage.ndjson would duplicate its rows under a second author and cause disputes. */
function isManualLabelFile(dataset: Dataset, file: string): boolean {
  return path.resolve(dataset.directory, MANUAL_LABELS_FILE) === path.resolve(file);
}

/** Drops unknown fields. If `author` is a model, the row is attributed to a model whatever it declares. */
function buildImportedEdit(parsedRow: TriageRow, author: Author): TriageRow {
  const row: TriageRow = { findingId: parsedRow.findingId, author, source: 'import' };
  for (const name in parsedRow)
    if (Object.hasOwn(FIELD_PARSERS, name)) Reflect.set(row, name, Reflect.get(parsedRow, name));
  if (author.kind === 'model' && row.author) row.author = { ...row.author, kind: 'model' };
  const confidence = getConfidence(parsedRow);
  if (confidence !== null && isByModel(row)) row.confidence = confidence;
  return row;
}

/** Stores the new labels of `file` in one batch, or none if any row is invalid. Idempotent. */
export async function importTriage(
  dataset: Dataset,
  { file, author, allowCopiedLabels }: TriageImportRequest,
  host: Host,
): Promise<TriageImportCounts> {
  const changeRefs = readChangeRefs(dataset);
  const storedRows = dataset.readLabels(changeRefs);
  const storedByFinding = groupBy(storedRows, ({ findingId }) => findingId);
  const defects = dataset.readDefects();
  const labels = await readLabels(file, createFindingLookup(changeRefs));
  if (isManualLabelFile(dataset, file)) {
    host.notify(`${file} is valid. Every command reads it directly, so nothing was imported.`);
    return { rows: labels.length, imported: 0, unchanged: labels.length, disputed: 0 };
  }
  const assertNotCopied = createCopiedLabelCheck(dataset);
  const normalizeDefectIds = dataset.createDefectIdNormalizer(storedRows);
  const resolveAuthor = dataset.readAuthorResolver();
  const nonEmptyLabels = labels.filter((label): label is LineEntry<SheetLabel> => label.value !== null);
  const rows = mapLineEntries(file, nonEmptyLabels, (label) => {
    const row = buildImportedEdit(normalizeDefectIds(label.row), author);
    row.author = resolveAuthor(row.author ?? author);
    if (!label.isAttributed && !allowCopiedLabels) assertNotCopied(row, label.isModelLabelled);
    if (row.defectIds) assertValidDefectLinks(row, changeRefs.get(row.findingId) as ChangeRef, defects);
    return row;
  });
  const metadata = buildRowMetadata(author);
  const diffs = mapLineEntries(file, groupRowsByFinding(rows), (fileRows) =>
    diffFindingRows(fileRows, storedByFinding.get((fileRows[0] as TriageRow).findingId) ?? [], defects, metadata),
  );
  const newRows = diffs.flatMap(({ value }) => value.rows);
  dataset.addLabels(newRows);
  for (const { line, value } of diffs.filter(({ value }) => value.outdated.length > 0)) {
    host.notify(
      `${file}:${line}: This ${value.outdated.join(' and ')} was imported before and has been changed since. The newer value is kept; to revert it, use \`reviewset label\`.`,
    );
  }
  const disputed = diffs.filter(({ value }) => value.isDisputed).length;
  return { rows: labels.length, imported: newRows.length, unchanged: labels.length - newRows.length, disputed };
}
