import { hash } from 'node:crypto';
import { normalizeKeyword } from '../dataset/manual-labels.ts';

/**
 * Matches text that a spreadsheet may evaluate: a formula character after any whitespace, control or zero-width
 * characters, which importers strip, or a leading tab or line break. Papa Parse's own pattern misses these.
 */
export const FORMULA_PATTERN = /^(?:[\t\r\n]|[\s\p{Cc}\p{Cf}]*[=+\-@＝＋－＠])/u;

/** Removes the apostrophe that `export csv` puts before text that matches FORMULA_PATTERN. */
export function unescapeFormula(cell: string): string {
  return cell.startsWith("'") && FORMULA_PATTERN.test(cell.slice(1)) ? cell.slice(1) : cell;
}

/** The editable columns of an exported sheet. Each maps to the triage row field of the same name. */
export const LABEL_COLUMNS = ['validity', 'action', 'severity', 'defectIds', 'evidence'] as const;
export type LabelColumn = (typeof LABEL_COLUMNS)[number];

/** Each cell's text, before any quoting. */
export type LabelCells = Record<LabelColumn, string | null>;

export const STAMP_PATTERN = /^s(_[0-9a-f]{8}|_){5}$/;

/**
 * Ignores what spreadsheets normalize on save: whitespace, the apostrophe that escapes a formula, the case and locale
 * of TRUE, and the format of numeric-looking text such as the SHA 0123456.
 */
function computeTextDigest(cell: string): string {
  const normalized = normalizeKeyword(cell.replace(/^['\s]+|\s+/g, ''));
  return normalized && hash('sha256', String(Number(normalized) || normalized)).slice(0, 8);
}

/** Digest cache for enum values, which fill most non-empty cells. */
const keywordDigests = new Map<string, string>();
const MAX_KEYWORD_LENGTH = 'UNCERTAIN'.length;

function getCellDigest(cell: string | null): string {
  if (!cell) return '';
  const digest = keywordDigests.get(cell) ?? computeTextDigest(cell);
  if (cell.length <= MAX_KEYWORD_LENGTH) keywordDigests.set(cell, digest);
  return digest;
}

/** The `labelStamp` column: one digest per label cell, from which an import detects edited cells. */
export function computeLabelStamp(cells: LabelCells): string {
  return ['s', ...LABEL_COLUMNS.map((column) => getCellDigest(cells[column]))].join('_');
}

export function getEditedColumns(cells: LabelCells, stamp: string): LabelColumn[] {
  const digests = stamp.split('_').slice(1);
  return LABEL_COLUMNS.filter((column, index) => getCellDigest(cells[column]) !== digests[index]);
}
