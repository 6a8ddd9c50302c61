import Papa from 'papaparse';
import {
  assertNotMisspelled,
  FINDING_REFERENCE_PATTERN,
  type FindingLookup,
  type LineEntry,
  mapLineEntries,
  normalizeFieldName,
  parseManualRow,
} from '../dataset/manual-labels.ts';
import {
  getEditedColumns,
  LABEL_COLUMNS,
  type LabelColumn,
  STAMP_PATTERN,
  unescapeFormula,
} from '../exporters/csv-cells.ts';
import { assertFixHasEvidence } from '../labels/edits.ts';
import { getAuthorKey, LABEL_FIELDS } from '../labels/label.ts';
import { createValueError } from '../options/option.ts';
import type { TriageRow } from '../records/types.ts';
import { groupBy } from '../util/collections.ts';
import { InputError } from '../util/errors.ts';

const DELIMITERS = [',', ';', '\t', '|'];
const MAX_HEADER_LINE = 100;

interface Sheet {
  header: LineEntry<string[]>;
  rows: LineEntry<string[]>[];
}

/** Finds the first line that has `keyColumn` as a cell. This skips title rows and determines the delimiter. */
function findHeader(text: string, keyColumn: string): { line: number; offset: number; delimiter: string } | undefined {
  let offset = 0;
  for (const [index, content] of text.split('\n', MAX_HEADER_LINE).entries()) {
    const delimiter = DELIMITERS.find((candidate) =>
      content
        .split(candidate)
        .some((cell) => normalizeFieldName(cell.replaceAll('"', '')) === normalizeFieldName(keyColumn)),
    );
    if (delimiter) return { line: index + 1, offset, delimiter };
    offset += content.length + 1;
  }
  return undefined;
}

function countLineBreaks(text: string, from: number, to: number): number {
  let lineBreakCount = 0;
  for (let index = text.indexOf('\n', from); index >= 0 && index < to; index = text.indexOf('\n', index + 1))
    lineBreakCount++;
  return lineBreakCount;
}

/** Parses delimited text saved by a spreadsheet. Skips empty rows and repeated headers. */
export function parseSheet(content: string, file: string, keyColumn: string): Sheet {
  const text = content.replace(/\r\n?/g, '\n');
  const start = findHeader(text, keyColumn);
  if (!start) {
    throw new InputError(
      `${file}:1: No line names a \`${keyColumn}\` column. Keep the header that \`reviewset export csv\` wrote, and save the sheet as "CSV UTF-8".`,
    );
  }
  const records: LineEntry<string[]>[] = [];
  const table = text.slice(start.offset);
  let [line, offset] = [start.line, 0];
  Papa.parse<string[]>(table, {
    delimiter: start.delimiter,
    newline: '\n',
    step({ data: cells, errors, meta: { cursor } }) {
      // Continuing would merge all rows up to the next quote into one cell.
      if (errors.length > 0) {
        throw new InputError(
          `${file}:${line}: A cell starts with a quote and does not end with one. Put the whole cell in quotes, and double ("") those inside it.`,
        );
      }
      if (cells.some((cell) => cell.trim())) records.push({ line, value: cells });
      line += countLineBreaks(table, offset, cursor);
      offset = cursor;
    },
  });
  const [header, ...rows] = records as [LineEntry<string[]>, ...LineEntry<string[]>[]];
  return { header, rows: rows.filter(({ value }) => value.some((cell, index) => cell !== header.value[index])) };
}

const COLUMNS = [
  'findingId',
  ...LABEL_COLUMNS,
  'settles',
  'author',
  'authorKind',
  'at',
  'labelStamp',
  'modelLabelled',
] as const;
type SheetColumn = (typeof COLUMNS)[number];
type SheetCells = Record<SheetColumn, string>;

const EMPTY_CELLS = Object.fromEntries(COLUMNS.map((column) => [column, ''])) as SheetCells;

export interface SheetLabel {
  row: TriageRow;
  /** Whether `labelStamp` or `author` shows that the cells are not exported labels of another author. */
  isAttributed: boolean;
  /** Whether the row was exported with --model-labels and shows a model's label. */
  isModelLabelled?: boolean;
}

function parseHeader(header: readonly string[]): Map<SheetColumn, number> {
  const columns = new Map<SheetColumn, number>();
  for (const [index, name] of header.entries()) {
    const column = COLUMNS.find((known) => normalizeFieldName(known) === normalizeFieldName(name));
    if (column === undefined) assertNotMisspelled(name, COLUMNS);
    else if (columns.has(column)) throw new InputError(`Two columns are named \`${column}\`. Rename or remove one.`);
    else columns.set(column, index);
  }
  if (LABEL_COLUMNS.some((column) => columns.has(column))) return columns;
  throw new InputError(`The header has no label column. Add one of ${LABEL_COLUMNS.join(', ')}.`);
}

/** Removes the apostrophe that escapes a formula. */
const parseCell = (cell = ''): string => unescapeFormula(cell).trim();

/** The label columns that the row sets. A column absent from the header is unchanged, not cleared. */
function getAssignedColumns(cells: SheetCells, columnIndexes: ReadonlyMap<SheetColumn, number>): LabelColumn[] {
  if (!cells.labelStamp) return LABEL_COLUMNS.filter((column) => cells[column]);
  if (!STAMP_PATTERN.test(cells.labelStamp))
    throw createValueError('labelStamp', cells.labelStamp, 'the text that was exported');
  const edited = getEditedColumns(cells, cells.labelStamp).filter((column) => columnIndexes.has(column));
  if (edited.includes('evidence') && cells.action.toUpperCase() === 'FIXED') {
    assertFixHasEvidence({ action: 'FIXED', evidence: cells.evidence }, 'Keep the evidence, or change the action.');
  }
  return edited.filter((column) => cells[column] || column !== 'evidence');
}

function parseSheetLabel(
  cells: SheetCells,
  assignedColumns: readonly LabelColumn[],
  resolveFindingId: FindingLookup,
): SheetLabel | null {
  const { findingId, action, evidence, settles, author, authorKind, at, labelStamp } = cells;
  if (assignedColumns.length === 0) {
    if (/:\d+$/.test(findingId) || FINDING_REFERENCE_PATTERN.test(findingId)) resolveFindingId(findingId);
    return null;
  }
  if (authorKind && !author) throw new InputError('The row has an `authorKind` but no `author`. Set `author`.');
  const fields: Record<string, unknown> = { findingId, source: `sheet ${labelStamp}` };
  if (assignedColumns.includes('action') && action.toUpperCase() === 'FIXED') fields.evidence = evidence;
  for (const column of assignedColumns) fields[column] = cells[column] || null;
  if (author) fields.author = { id: author, kind: authorKind || undefined };
  if (settles) fields.settles = settles;
  if (at) fields.at = at;
  return {
    row: parseManualRow(fields, resolveFindingId),
    isAttributed: Boolean(labelStamp || author),
    isModelLabelled: cells.modelLabelled.toLowerCase() === 'true',
  };
}

/** Sheets can be sorted, so row order cannot resolve two values for one field. */
function assertNoConflictingRows(file: string, labels: readonly LineEntry<SheetLabel | null>[]): void {
  const valuesByKey = new Map<string, string>();
  const byFinding = groupBy(labels, ({ value }) => value?.row.findingId);
  const repeated = [...byFinding.values()].filter(({ length }) => length > 1).flat();
  mapLineEntries(file, repeated, (label) => {
    if (!label) return;
    const { row } = label;
    for (const field of LABEL_FIELDS.filter((name) => name in row)) {
      const key = `${row.findingId} ${field} ${row.at} ${getAuthorKey(row)}`;
      const previousValue = valuesByKey.get(key) ?? String(row[field]);
      if (previousValue !== String(row[field])) {
        throw new InputError(`An earlier row gives this finding the ${field} ${previousValue}. Keep one of the two.`);
      }
      valuesByKey.set(key, previousValue);
    }
  });
}

/** Returns one entry per row, with a null value if no label cell differs from the export. */
export function parseLabelSheet(
  text: string,
  file: string,
  resolveFindingId: FindingLookup,
): LineEntry<SheetLabel | null>[] {
  const { header, rows } = parseSheet(text, file, 'findingId');
  const [{ value: columns }] = mapLineEntries(file, [header], parseHeader) as [LineEntry<Map<SheetColumn, number>>];
  const labels = mapLineEntries(file, rows, (row) => {
    if (row.length > header.value.length && row.slice(header.value.length).some((cell) => cell.trim())) {
      throw new InputError(
        'The row has more cells than the header. Put quotes around a cell that contains the delimiter.',
      );
    }
    const cells = { ...EMPTY_CELLS };
    for (const [column, index] of columns) if (row[index]) cells[column] = parseCell(row[index]);
    return parseSheetLabel(cells, getAssignedColumns(cells, columns), resolveFindingId);
  });
  assertNoConflictingRows(file, labels);
  return labels;
}
