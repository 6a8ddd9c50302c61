import type { Author, Defect, TriageRow } from '../records/types.ts';
import { InputError } from '../util/errors.ts';
import { buildNewDefect, type ChangeRef, computeDuplicateKey, type DefectDetails, type Defects } from './defects.ts';
import {
  buildRowMetadata,
  filterRowsByAuthor,
  getAuthorKey,
  getAuthorLabel,
  isFixWithoutEvidence,
  LABEL_FIELDS,
  type RowMetadata,
} from './label.ts';
import { buildSupersedes, sortRows } from './row-order.ts';

// Builds and validates the triage and defect rows of an edit. Every command that writes such rows uses this module.

export function assertFixHasEvidence(row: Pick<TriageRow, 'action' | 'evidence'>, remedy: string): void {
  if (isFixWithoutEvidence(row)) {
    throw new InputError(`FIXED needs evidence, such as the commit that fixed it. ${remedy}`);
  }
}

/** A line of triage.ndjson without `at` is edited in place and has no stable id, so no row can supersede it. */
function assertNotOverridden(row: TriageRow, seenRows: readonly TriageRow[]): void {
  const undatedRows = filterRowsByAuthor(row.author, seenRows).filter(({ at }) => !at);
  for (const field of LABEL_FIELDS) {
    const undatedRow = undatedRows.findLast((candidate) => candidate[field] !== undefined);
    if (row[field] === undefined || !undatedRow || String(undatedRow[field]) === String(row[field])) continue;
    throw new InputError(
      `Cannot set ${field}=${row[field]} on finding ${row.findingId}: triage.ndjson has a row by the same author with ${field}=${undatedRow[field]} and no \`at\` timestamp, which takes precedence. Edit or delete that row.`,
    );
  }
}

/** The order of two authors' rows matters only if both settle a dispute. */
function selectPredecessors(row: TriageRow, seenRows: readonly TriageRow[]): TriageRow[] {
  return seenRows.filter((seen) => getAuthorKey(seen) === getAuthorKey(row) || (row.settles && seen.settles));
}

/** An edit with its own `at` was made earlier and elsewhere. It supersedes only rows with a future timestamp. */
function selectSeenRows({ at }: TriageRow, storedRows: readonly TriageRow[]): readonly TriageRow[] {
  if (!at) return storedRows;
  const isInFuture = (timestamp = ''): boolean => Date.parse(timestamp) > Date.now();
  return isInFuture(at) ? [] : storedRows.filter((row) => isInFuture(row.at));
}

/**
 * Returns one row for each of `edits`, which supersedes the rows from `getSeenRows` whatever their timestamps. `author`
 * is the default for edits that have none. Throws an InputError if the resulting label is invalid or would not count.
 * Calls that make up one batch can share `metadata`, and so one timestamp.
 */
export function buildLabelRows(
  edits: readonly TriageRow[],
  getSeenRows: (findingId: string) => readonly TriageRow[] | undefined,
  author: Author,
  metadata: RowMetadata = buildRowMetadata(author),
): TriageRow[] {
  const histories = new Map<string, TriageRow[]>();
  const rows = edits.map(({ supersedes, ...edit }) => {
    const history = histories.get(edit.findingId) ?? [...(getSeenRows(edit.findingId) ?? [])];
    histories.set(edit.findingId, history);
    const row: TriageRow = { ...edit, ...metadata, author: edit.author ?? author, at: edit.at ?? metadata.at };
    assertFixHasEvidence(row, 'Add the evidence.');
    if (history.length > 0) {
      assertNotOverridden(row, history);
      Object.assign(row, buildSupersedes(selectPredecessors(row, selectSeenRows(edit, history))));
    }
    history.push(row);
    return row;
  });
  for (const row of rows) {
    if (row.evidence === undefined || row.evidence.trim()) continue;
    const label = getAuthorLabel(row.author, sortRows(histories.get(row.findingId) ?? []));
    assertFixHasEvidence(label, 'Keep the evidence, or change the action first.');
  }
  return rows;
}

/** The new state of a defect, as a row that supersedes all of its rows in `defects`. */
export function buildDefectRow(
  { supersedes, keepIfLinked, ...state }: Defect,
  defects: Defects,
  author: Author,
): Defect {
  return { ...state, ...buildRowMetadata(author), ...buildSupersedes(defects.getRows(state.defectId)) };
}

/** Undoes the creation of a defect. Unlike an explicit withdrawal, it has no effect while any finding links to it. */
export function buildDefectUndoRow(defect: Defect, defects: Defects, author: Author): Defect {
  return { ...buildDefectRow(defect, defects, author), withdrawn: true, keepIfLinked: true };
}

/** A new defect, or with `isNew: false` the known one that has the same commit, path, line, title and origin. */
export function findOrBuildDefect(
  change: ChangeRef,
  details: DefectDetails,
  defects: Defects,
  author: Author,
): { defect: Defect; isNew: boolean } {
  const defect = buildNewDefect(change, details, author);
  const key = computeDuplicateKey(defect);
  const duplicate = defects.listInChange(change).find((existing) => computeDuplicateKey(existing) === key);
  return { defect: duplicate ?? defect, isNew: !duplicate };
}
