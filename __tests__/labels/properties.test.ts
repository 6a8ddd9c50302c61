import fc from 'fast-check';
import Papa from 'papaparse';
import { expect, test } from 'vitest';
import { createFindingLookup, FIELD_PARSERS, parseManualLines } from '../../src/dataset/manual-labels.ts';
import { computeLabelStamp, LABEL_COLUMNS } from '../../src/exporters/csv-cells.ts';
import { parseLabelSheet, parseSheet } from '../../src/importers/label-sheet.ts';
import validateRow from '../../src/records/generated/triage.open.ts';
import { SEVERITIES, VALIDITIES } from '../../src/records/types.ts';
import { InputError } from '../../src/util/errors.ts';
import { paginateChange } from '../../src/web/server/finding-page.ts';

const findingId = '01900000-0000-7000-8000-000000000000:1';
const lookUp = createFindingLookup(new Set([findingId]));
const awkward = fc.string({ unit: fc.constantFrom(...`",;\t|\n '=+-@aé1`) });
const lineEnd = fc.constantFrom('\n', '\r\n', '\r');
const delimiter = fc.constantFrom(',', ';', '\t', '|');
const generateMixedCase = (word) => fc.mixedCase(fc.constant(word));

/** The rows read, or none if the input was refused with its place. */
function readOrCatchInputError(read) {
  try {
    return read();
  } catch (error) {
    expect(error).toBeInstanceOf(InputError);
    expect(error.message).toMatch(/^file:\d+: /);
    return [];
  }
}

test('letter case, blank lines and line endings never change a manually entered row', () => {
  const rows = fc.record({ validity: fc.constantFrom(...VALIDITIES), severity: fc.constantFrom(...SEVERITIES) });
  const typed = rows.chain((row) =>
    fc.tuple(fc.constant(row), generateMixedCase(JSON.stringify({ findingId, ...row }))),
  );
  fc.assert(
    fc.property(typed, lineEnd, fc.nat(3), ([row, text], end, blanks) => {
      expect(parseManualLines(end.repeat(blanks) + text + end, 'file', lookUp)).toEqual([
        { line: blanks + 1, value: { findingId, ...row } },
      ]);
    }),
  );
});

test('any JSON value in any field gives a valid row or an InputError with its line number', () => {
  const fields = fc.dictionary(fc.constantFrom(...Object.keys(FIELD_PARSERS), 'other'), fc.jsonValue(), { maxKeys: 2 });
  fc.assert(
    fc.property(fields, (given) => {
      const text = JSON.stringify({ findingId, validity: 'TRUE', ...given });
      for (const { value } of readOrCatchInputError(() => parseManualLines(text, 'file', lookUp))) {
        expect(validateRow(value)).toBe(true);
      }
    }),
    { numRuns: 500 },
  );
});

test('a table round-trips unchanged, each row with the line on which it starts', () => {
  fc.assert(
    fc.property(fc.array(fc.tuple(awkward, awkward)), delimiter, lineEnd, (cells, delimiter, end) => {
      const rows = cells.map((row, at) => [`row-${at}-`, ...row]);
      const text = `Title\n\n${Papa.unparse([['findingId', 'a', 'b'], ...rows], { delimiter, newline: '\n' })}`;
      const lineOf = ([id]) => text.slice(0, text.indexOf(id)).split('\n').length;
      const sheet = parseSheet(text.replaceAll('\n', end), 'file', 'findingId');
      expect(sheet.rows).toEqual(rows.map((row) => ({ line: lineOf(row), value: row })));
    }),
  );
});

test('any text below a header gives labels or an InputError with its line number', () => {
  fc.assert(
    fc.property(awkward, (rest) => {
      const text = `findingId,validity,evidence\n${findingId},TRUE,${rest}`;
      const labels = readOrCatchInputError(() => parseLabelSheet(text, 'file', lookUp));
      expect(labels.flatMap(({ value }) => value?.row ?? []).every(validateRow)).toBe(true);
    }),
    { numRuns: 500 },
  );
});

test('only the edited cell is imported, for any exported evidence', () => {
  fc.assert(
    fc.property(awkward, delimiter, (evidence, delimiter) => {
      const cells = { ...Object.fromEntries(LABEL_COLUMNS.map((name) => [name, null])), validity: 'TRUE', evidence };
      const edited = { findingId, ...cells, severity: 'minor', labelStamp: computeLabelStamp(cells) };
      const text = Papa.unparse([edited], { delimiter, escapeFormulae: true });
      const [{ value }] = parseLabelSheet(text, 'file', lookUp);
      expect(value.row).toEqual({ findingId, severity: 'MINOR', source: expect.any(String) });
    }),
  );
});

test('the pages of a change contain each finding once, within the size limit', () => {
  const locations = fc.array(fc.record({ path: fc.constantFrom('a', 'b', null), line: fc.option(fc.nat(3000)) }), {
    maxLength: 900,
    size: 'max',
  });
  fc.assert(
    fc.property(locations, (reported) => {
      const findings = reported.map((finding, index) => ({ finding, fingerprint: String(index) }));
      const pages = paginateChange({ key: 'change', pullRequest: null }, [{ findings }]);
      const shown = pages.flatMap((page) => page.findings);
      expect([shown.length, new Set(shown).size]).toEqual([findings.length, findings.length]);
      expect(Math.max(...pages.map((page) => page.findings.length))).toBeLessThanOrEqual(200);
    }),
    { numRuns: 20 },
  );
});
