// Parses manually entered labels, from triage.ndjson or a spreadsheet, tolerating differences in case and spelling.
import { readFileSync, statSync } from 'node:fs';
import { distance } from 'fastest-levenshtein';
import { isGeneratedDefectId } from '../labels/defects.ts';
import { assertFixHasEvidence } from '../labels/edits.ts';
import { LABEL_FIELDS } from '../labels/label.ts';
import { createValueError } from '../options/option.ts';
import { computeFindingReference } from '../records/ids.ts';
import { ACTIONS, type Author, SCHEMA_VERSION, SEVERITIES, type TriageRow, VALIDITIES } from '../records/types.ts';
import { groupBy } from '../util/collections.ts';
import { captureInputError, hasErrorCode, InputError } from '../util/errors.ts';

/** A Set of finding ids, or a Map keyed by them. */
export interface FindingIds {
  has(findingId: string): boolean;
  keys(): Iterable<string>;
}

/** Resolves a finding id or short reference to the id. Throws an InputError if it is unknown or ambiguous. */
export type FindingLookup = (name: string) => string;

export const FINDING_REFERENCE_PATTERN = /^[0-9a-f]{7}$/;

/** Lower-cases `name`, and removes the whitespace, backticks and `#` of a name pasted from a comment. */
export function normalizeFindingName(name: string): string {
  return name.replace(/[\s`#]/g, '').toLowerCase();
}

export function createFindingLookup(knownNames: FindingIds): FindingLookup {
  let idsByReference: Map<string, string[]> | undefined;
  return (input) => {
    const name = knownNames.has(input) ? input : normalizeFindingName(input);
    if (knownNames.has(name)) return name;
    if (FINDING_REFERENCE_PATTERN.test(name)) idsByReference ??= groupBy(knownNames.keys(), computeFindingReference);
    const [match, ...others] = idsByReference?.get(name) ?? [];
    if (match === undefined) {
      throw new InputError(
        `There is no finding ${JSON.stringify(input)} in the dataset. Use a findingId from a run's findings.ndjson or its 7-character reference, and collect or import that run first.`,
      );
    }
    if (others.length > 0) {
      throw new InputError(`The reference ${name} matches ${[match, ...others].join(' and ')}. Use the full id.`);
    }
    return match;
  };
}

/** Spreadsheets parse TRUE and FALSE as booleans, and save them in the user's locale. */
const LOCALIZED_BOOLEANS = {
  TRUE: ['WAHR', 'VRAI', 'VERDADERO', 'VERDADEIRO', 'VERO', 'WAAR', 'PRAWDA', 'SANT', 'SAND', 'TOSI', 'ИСТИНА'],
  FALSE: ['FALSCH', 'FAUX', 'FALSO', 'ONWAAR', 'FAŁSZ', 'FALSKT', 'FALSK', 'EPÄTOSI', 'ЛОЖЬ'],
};

const BOOLEAN_BY_LOCALIZED_NAME = new Map(
  Object.entries(LOCALIZED_BOOLEANS).flatMap(([word, spellings]) => spellings.map((spelling) => [spelling, word])),
);

/** Upper-cases `text` and translates localized booleans to TRUE and FALSE. */
export function normalizeKeyword(text: string): string {
  const word = text.trim().normalize('NFKC').toUpperCase();
  return BOOLEAN_BY_LOCALIZED_NAME.get(word) ?? word;
}

const formatValue = (value: unknown): string => (typeof value === 'string' ? value : JSON.stringify(value));

function parseEnum<Keyword extends string>(words: readonly Keyword[], value: unknown, name: string): Keyword {
  const keyword = normalizeKeyword(formatValue(value));
  const word = words.find((candidate) => candidate === keyword);
  if (word === undefined) throw createValueError(name, formatValue(value), `one of ${words.join(', ')}`);
  return word;
}

function parseText(value: unknown, name: string): string {
  if (typeof value !== 'string' || !value.trim()) throw createValueError(name, formatValue(value), 'text in quotes');
  return value.trim();
}

const NO_DEFECT_PATTERN = /^(none|null|n\/?a|[-–—?])$/i;

/** Splits on semicolons and commas. Whitespace separates only generated ids, since a user-defined name may contain it. */
function splitDefectList(list: string, name: string): string[] {
  return list.split(/[;\n]/).flatMap((entry) => {
    const words = entry.split(/[\s,]+/).filter(Boolean);
    if (words.every(isGeneratedDefectId)) return words;
    const names = entry.split(',').map((it) => it.trim().replace(/\s+/g, ' '));
    if (names.length > 1 && names.some((it) => it.includes(' '))) {
      throw createValueError(name, list, 'one name without a comma, or several with semicolons between them');
    }
    return names.filter(Boolean);
  });
}

function parseDefectIds(value: unknown, name: string): string[] | null {
  const parseId = (id: unknown): string => parseText(typeof id === 'number' ? String(id) : id, name);
  const ids = Array.isArray(value) ? value.map(parseId) : splitDefectList(parseId(value), name);
  const validIds = ids.filter((id) => !NO_DEFECT_PATTERN.test(id));
  return validIds.length > 0 ? [...new Set(validIds)] : null;
}

function parseAuthor(value: unknown, name: string): Author {
  if (typeof value !== 'object' || value === null) return { id: parseText(value, name), kind: 'human' };
  const { id, kind = 'human' } = Object.fromEntries(Object.entries(value).map(([key, to]) => [key.toLowerCase(), to]));
  const isModel = parseEnum(['HUMAN', 'MODEL'], kind, `${name}.kind`) === 'MODEL';
  return { id: parseText(id ?? null, `${name}.id`), kind: isModel ? 'model' : 'human' };
}

/** Accepts only year-first dates, because 01/02/2027 is ambiguous. */
function parseTimestamp(value: unknown, name: string): string {
  const pattern = /^(\d{4})[-/](\d\d)[-/](\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d:?\d\d)?)?$/;
  const [, year, month, day, time = '00:00', zone = 'Z'] = pattern.exec(formatValue(value).trim().toUpperCase()) ?? [];
  const date = new Date(`${year}-${month}-${day}T${time}${zone}`);
  const isValidDay = new Date(`${year}-${month}-${day}`).getUTCDate() === Number(day);
  if (!isValidDay || Number.isNaN(date.getTime()))
    throw createValueError(name, formatValue(value), 'a time such as 2027-01-31T09:30:00Z');
  return date.toISOString();
}

type FieldParsers = { [Field in keyof TriageRow]?: (value: unknown, name: string) => TriageRow[Field] };

/** The parser of each field of a manually entered row. */
export const FIELD_PARSERS = {
  findingId: parseText,
  validity: (value, name) => parseEnum(VALIDITIES, value, name),
  action: (value, name) => parseEnum(ACTIONS, value, name),
  severity: (value, name) => parseEnum(SEVERITIES, value, name),
  defectIds: parseDefectIds,
  evidence: parseText,
  settles: (value, name) => parseEnum(['TRUE', 'FALSE'], value, name) === 'TRUE',
  author: parseAuthor,
  at: parseTimestamp,
  source: parseText,
} satisfies FieldParsers;

type Field = keyof typeof FIELD_PARSERS;
const FIELDS = Object.keys(FIELD_PARSERS) as Field[];

/** Maps `Finding ID`, `finding_id` and `findingId` to the same string. */
export const normalizeFieldName = (name: string): string => name.toLowerCase().replace(/[\s_-]/g, '');

const FIELD_BY_NAME = new Map(
  FIELDS.flatMap((field) => [field, normalizeFieldName(field)].map((name) => [name, field])),
);

/** Unknown fields are allowed, except at edit distance 1 from a known one: that typo would silently drop a label. */
export function assertNotMisspelled(name: string, knownNames: readonly string[]): void {
  const similarField = knownNames.find(
    (field) => field.length > 5 && distance(normalizeFieldName(name), normalizeFieldName(field)) === 1,
  );
  if (similarField) throw new InputError(`\`${name}\` is not known. Did you mean \`${similarField}\`?`);
}

function assertAllowedUnknownField(name: string, value: unknown): void {
  assertNotMisspelled(name, FIELDS);
  if (normalizeFieldName(name) === 'schemaversion' && Number(value) > SCHEMA_VERSION) {
    throw new InputError(
      `The row has schemaVersion ${value}; this release reads ${SCHEMA_VERSION}. Upgrade reviewset.`,
    );
  }
  if (normalizeFieldName(name) === 'explanation' || normalizeFieldName(name) === 'configkey') {
    throw new InputError(
      `The row has \`${name}\`, so it looks like a finding, whose severity and evidence are the reviewer's. Keep findingId and your own labels only, with your reason in \`evidence\`.`,
    );
  }
}

/** Parses a manually entered object, ignoring case. Throws an InputError for an invalid or ambiguous value. */
export function parseManualRow(input: Record<string, unknown>, resolveFindingId: FindingLookup): TriageRow {
  const row: Record<string, unknown> & Partial<TriageRow> = {};
  let unknownField: string | undefined;
  for (const name of Object.keys(input)) {
    const value = input[name];
    const field = FIELD_BY_NAME.get(name) ?? FIELD_BY_NAME.get(normalizeFieldName(name));
    if (field === undefined) {
      assertAllowedUnknownField(name, value);
      if (normalizeFieldName(name) !== 'schemaversion') unknownField ??= name;
      Object.defineProperty(row, name, { value, enumerable: true });
    } else if (field in row) {
      throw new InputError(`\`${field}\` is given twice. Keep one.`);
    } else if (value === null) {
      if (LABEL_FIELDS.some((labelField) => labelField === field)) row[field as string] = null;
    } else if (typeof value !== 'string' || value.trim()) {
      row[field as string] = FIELD_PARSERS[field](value, name);
    }
  }
  if (row.findingId === undefined) throw new InputError('The row has no `findingId`. Add it, or remove the row.');
  // A row with only `evidence` is valid, unless it has an unknown field, which probably contains the label.
  if (!LABEL_FIELDS.some((field) => field in row) && (unknownField || !('evidence' in row))) {
    const unknownFieldHint = unknownField ? `, and \`${unknownField}\` is not known` : '';
    throw new InputError(
      `The row has no label${unknownFieldHint}. Give one of ${LABEL_FIELDS.join(', ')}, or remove the row.`,
    );
  }
  assertFixHasEvidence(row, 'Add it to the row.');
  return Object.assign(row, { findingId: resolveFindingId(row.findingId) });
}

const MAX_FILE_MIB = 256;
const MAX_REPORTED_ERRORS = 20;

/** A value read from a file, with the 1-based line on which it starts. */
export interface LineEntry<T> {
  line: number;
  value: T;
}

export function readUtf8File(file: string): string {
  try {
    if (statSync(file).size > MAX_FILE_MIB * 2 ** 20) {
      throw new InputError(`${file} is larger than ${MAX_FILE_MIB} MiB. Split it.`);
    }
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file));
  } catch (error) {
    if (hasErrorCode(error, 'ERR_ENCODING_INVALID_ENCODED_DATA')) {
      throw new InputError(`${file} is not UTF-8 text. Save it as UTF-8; a spreadsheet calls that "CSV UTF-8".`);
    }
    if (!hasErrorCode(error, 'ENOENT', 'ENOTDIR', 'EISDIR', 'EACCES')) throw error;
    throw new InputError(`${file} is not a file that can be read. Check the path.`);
  }
}

/** Maps every entry. Throws one InputError that lists up to MAX_REPORTED_ERRORS invalid lines. */
export function mapLineEntries<From, To>(
  file: string,
  entries: Iterable<LineEntry<From>>,
  convert: (value: From) => To,
): LineEntry<To>[] {
  const converted: LineEntry<To>[] = [];
  const errors: string[] = [];
  for (const { line, value } of entries) {
    captureInputError(
      () => converted.push({ line, value: convert(value) }),
      (message) => {
        if (errors.length === MAX_REPORTED_ERRORS) throw new InputError(`${errors.join('\n')}\nThere are more.`);
        errors.push(`${file}:${line}: ${message}`);
      },
    );
  }
  if (errors.length > 0) throw new InputError(errors.join('\n'));
  return converted;
}

export function splitNonBlankLines(text: string): LineEntry<string>[] {
  return text
    .split(/\r\n?|\n/)
    .map((content, index) => ({ line: index + 1, value: content.trim() }))
    .filter(({ value }) => value !== '');
}

function parseJsonObject(line: string): Record<string, unknown> {
  try {
    if (line.startsWith('{')) return JSON.parse(line);
  } catch {
    // Reported below, with an example instead of the parser's message.
  }
  throw new InputError(
    'The line is not one JSON object. Write each row on a line of its own, with straight double quotes and no comma after it: {"findingId":"…","validity":"TRUE"}',
  );
}

export function parseManualLines(text: string, file: string, resolveFindingId: FindingLookup): LineEntry<TriageRow>[] {
  if (/^\s*\[/.test(text)) {
    throw new InputError(`${file}:1: This is a JSON array. Write one object a line, as \`jq -c '.[]'\` does.`);
  }
  return mapLineEntries(file, splitNonBlankLines(text), (line) =>
    parseManualRow(parseJsonObject(line), resolveFindingId),
  );
}
