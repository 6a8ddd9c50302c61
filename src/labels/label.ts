// Resolves the append-only triage rows of one finding to a label. Each field is resolved independently:
//   1. Sort the rows oldest first (row-order.ts).
//   2. Take each author's latest row that sets the field. A null value retracts that author's earlier value.
//   3. If a human is among those authors, drop the rows by models: a model never disputes a human.
//   4. If one of the remaining rows has `settles`, the latest such row alone decides.
//   5. Otherwise the field has a value only if all authors agree, and is disputed if they do not.
// resolve.ts then propagates validity between identical findings.
import {
  type Action,
  type Author,
  SCHEMA_VERSION,
  type Severity,
  type TriageRow,
  type Validity,
} from '../records/types.ts';
import { sortRows } from './row-order.ts';

export type LabelField = 'validity' | 'action' | 'severity' | 'defectIds';
export type LabelState = 'true' | 'false' | 'uncertain' | 'disputed' | 'pending';

export const LABEL_FIELDS: readonly LabelField[] = ['validity', 'action', 'severity', 'defectIds'];

/** The resolved label of one finding. A field is null if no author set it, or if it is in `disputed`. */
export interface Label {
  validity: Validity | null;
  action: Action | null;
  /** Set by a label author. The reviewer's severity is on the finding. */
  severity: Severity | null;
  /** Canonical ids, sorted. */
  defectIds: readonly string[] | null;
  disputed: readonly LabelField[];
  /** Whether the validity, or its dispute, was propagated from an identical finding on the same change. */
  inherited: boolean;
  /** The rows that were resolved, oldest first. */
  rows: readonly TriageRow[];
}

export const PENDING_LABEL: Label = {
  validity: null,
  action: null,
  severity: null,
  defectIds: null,
  disputed: [],
  inherited: false,
  rows: [],
};

const STATE_BY_VALIDITY = { TRUE: 'true', FALSE: 'false', UNCERTAIN: 'uncertain' } as const;

export function getLabelState({ validity, disputed }: Label): LabelState {
  if (validity) return STATE_BY_VALIDITY[validity];
  return disputed.includes('validity') ? 'disputed' : 'pending';
}

/** Set by an AuthorResolver. JSON omits symbol keys, so a row keeps its original author and an alias can be withdrawn. */
export const CANONICAL_NAME = Symbol('canonicalName');
export type ResolvedAuthor = Author & { [CANONICAL_NAME]?: string };

export const getCanonicalName = (author: ResolvedAuthor): string => author[CANONICAL_NAME] ?? author.id;

/** Equal for all aliases of one author. Rows without `author` belong to the local user. */
export function getAuthorKey({ author }: { author?: Author }): string {
  return author ? `${author.kind} ${getCanonicalName(author).toLowerCase()}` : 'human';
}

export function isByModel({ author }: { author?: Author }): boolean {
  return author?.kind === 'model';
}

export function filterRowsByAuthor(author: Author | undefined, rows: readonly TriageRow[]): TriageRow[] {
  const authorKey = getAuthorKey({ author });
  return rows.filter((row) => getAuthorKey(row) === authorKey);
}

/** `action: FIXED` is invalid without `evidence`. Writers reject such a row, and readers ignore its action. */
export function isFixWithoutEvidence({ action, evidence }: Pick<TriageRow, 'action' | 'evidence'>): boolean {
  return action === 'FIXED' && !evidence?.trim();
}

function setsField(row: TriageRow, field: LabelField): boolean {
  return row[field] !== undefined && !(field === 'action' && isFixWithoutEvidence(row));
}

/**
 * Whether `row` only repeats the value that the same author settled in `previous`, and so keeps `settles`. The
 * exception is a generated row without `supersedes` or `source`, which is how release 1.0 stored an undo of `settles`.
 */
function isRepeatedSettlement(row: TriageRow, previous: TriageRow | undefined, field: LabelField): boolean {
  if (!previous?.settles || row.settles !== undefined) return false;
  const isLegacyUndo = row.schemaVersion && row.at && !row.supersedes && !row.source;
  const formatValue = (value: unknown): string => String([value].flat().sort());
  return !isLegacyUndo && formatValue(row[field]) === formatValue(previous[field]);
}

/** Each author's latest row that sets `field`, unless it sets it to null. `rows` and the result are oldest first. */
export function getLatestRowPerAuthor(rows: readonly TriageRow[], field: LabelField): TriageRow[] {
  const latestRows: TriageRow[] = [];
  for (const row of rows) {
    if (!setsField(row, field)) continue;
    const index = latestRows.findIndex((other) => getAuthorKey(other) === getAuthorKey(row));
    if (index >= 0 && row[field] !== null && isRepeatedSettlement(row, latestRows[index], field)) {
      // The row keeps its index, so a repetition does not override another author's later settlement.
      latestRows[index] = { ...row, settles: true };
      continue;
    }
    if (index >= 0) latestRows.splice(index, 1);
    if (row[field] !== null) latestRows.push(row);
  }
  return latestRows;
}

/** Like `getLatestRowPerAuthor`, but omits the rows by models if a human has set `field`. */
export function getEffectiveRows(rows: readonly TriageRow[], field: LabelField): TriageRow[] {
  const latestRows = getLatestRowPerAuthor(rows, field);
  return latestRows.every(isByModel) ? latestRows : latestRows.filter((row) => !isByModel(row));
}

/** Whether a human set the validity on this finding itself, as opposed to an identical finding. */
export function hasHumanValidity({ rows }: Label): boolean {
  return getLatestRowPerAuthor(rows, 'validity').some((row) => !isByModel(row));
}

/** The latest settling row, or else every effective row. */
function getDecidingRows(rows: readonly TriageRow[], field: LabelField): TriageRow[] {
  const latestRows = getEffectiveRows(rows, field);
  const settlingRow = latestRows.findLast((row) => row.settles);
  return settlingRow ? [settlingRow] : latestRows;
}

/** The distinct canonical ids that `row` links to, sorted. */
function getCanonicalIds({ defectIds }: TriageRow, getCanonicalId: (defectId: string) => string): string[] {
  const ids = defectIds?.map(getCanonicalId) ?? [];
  return ids.length > 1 ? [...new Set(ids)].sort() : ids;
}

/** `findingRows` are the rows of one finding, in the order read. Defect ids are compared after merges are applied. */
export function resolveLabel(
  findingRows: readonly TriageRow[],
  { getCanonicalId }: { getCanonicalId(defectId: string): string },
): Label {
  const rows = sortRows(findingRows);
  let { disputed } = PENDING_LABEL;
  function resolveField<Value>(field: LabelField, getValue: (row: TriageRow) => Value | undefined): Value | null {
    const values = getDecidingRows(rows, field).map(getValue);
    const value = values[0] ?? null;
    if (values.every((other, index) => index === 0 || String(other) === String(value))) return value;
    disputed = [...disputed, field];
    return null;
  }
  const validity = resolveField('validity', (row) => row.validity);
  const action = resolveField('action', (row) => row.action);
  const severity = resolveField('severity', (row) => row.severity);
  const defectIds = resolveField('defectIds', (row) => getCanonicalIds(row, getCanonicalId));
  return { validity, action, severity, defectIds, disputed, inherited: false, rows };
}

/** One author's current values for one finding. A field is null if the author has not set it. */
export type AuthorLabel = Required<Pick<TriageRow, LabelField | 'evidence' | 'settles'>>;

/** `rows` are the rows of one finding, oldest first. */
export function getAuthorLabel(author: Author | undefined, rows: readonly TriageRow[]): AuthorLabel {
  const authorRows = filterRowsByAuthor(author, rows);
  const latestRows = LABEL_FIELDS.map((field) => getLatestRowPerAuthor(authorRows, field)[0]);
  const [validityRow, actionRow, severityRow, defectIdsRow] = latestRows;
  return {
    validity: validityRow?.validity ?? null,
    action: actionRow?.action ?? null,
    severity: severityRow?.severity ?? null,
    defectIds: defectIdsRow?.defectIds ?? null,
    evidence: authorRows.findLast((row) => row.evidence !== undefined)?.evidence ?? '',
    settles: latestRows.some((row) => row?.settles),
  };
}

/** The fields that reviewset adds to every triage, defect and alias row that it writes. */
export interface RowMetadata {
  schemaVersion: typeof SCHEMA_VERSION;
  author: Author;
  at: string;
}

export function buildRowMetadata(author: Author): RowMetadata {
  return { schemaVersion: SCHEMA_VERSION, author, at: new Date().toISOString() };
}
