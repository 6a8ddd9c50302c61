import fc from 'fast-check';
import { expect, test } from 'vitest';
import { createAuthorResolver, parseMailmap } from '../../src/labels/aliases.ts';
import { resolveDefects } from '../../src/labels/defects.ts';
import { buildDefectUndoRow, buildLabelRows, findOrBuildDefect } from '../../src/labels/edits.ts';
import { getAuthorKey, resolveLabel } from '../../src/labels/label.ts';
import { addAuthor, removeAuthor } from '../../src/sync/manual-labels.ts';

const OPTIONS = { seed: 11, numRuns: 300 };
const NO_DEFECTS = resolveDefects([]);
const names = fc.constantFrom('a', 'b', 'c', 'd');
const createHuman = (id) => ({ id, kind: 'human' });

/** Applies `edits` in sequence, each with the timestamp `second` and with all earlier rows seen. */
function applyEdits(edits) {
  const rows = [];
  for (const { name, second, ...fields } of edits) {
    const author = createHuman(name);
    const metadata = { schemaVersion: 1, author, at: new Date(second * 1000).toISOString() };
    rows.push(...buildLabelRows([{ findingId: 'f', ...fields }], () => rows, author, metadata));
  }
  return rows;
}

test('a label depends on the sequence of edits, not on timestamps or file order', () => {
  const edit = fc.record({
    name: fc.constantFrom('a', 'b', 'c'),
    second: fc.nat(5),
    validity: fc.constantFrom('TRUE', 'FALSE', null),
    settles: fc.constantFrom(true, undefined, undefined),
  });
  const resolveValidity = (rows) => {
    const { validity, disputed } = resolveLabel(rows, NO_DEFECTS);
    return { validity, disputed };
  };
  fc.assert(
    fc.property(fc.array(edit, { minLength: 1, maxLength: 8 }), (edits) => {
      const expected = resolveValidity(applyEdits(edits.map((fields, second) => ({ ...fields, second }))));
      expect(resolveValidity(applyEdits(edits))).toEqual(expected);
      expect(resolveValidity(applyEdits(edits).reverse())).toEqual(expected);
    }),
    { ...OPTIONS, numRuns: 1000 },
  );
});

test('an undone defect is active exactly while some author links to it', () => {
  const author = createHuman('a');
  const details = { title: 'One item is free', path: null, line: null, origin: 'reviewer' };
  const { defect } = findOrBuildDefect({ headSha: 'a'.repeat(40), url: null }, details, NO_DEFECTS, author);
  const defectRows = [defect, buildDefectUndoRow(defect, resolveDefects([defect]), author)];
  const edit = fc.record({ name: names, second: fc.nat(5), defectIds: fc.constantFrom([defect.defectId], [], null) });
  fc.assert(
    fc.property(fc.array(edit, { maxLength: 6 }), (edits) => {
      const latestLinks = new Map(edits.map(({ name, defectIds }) => [name, defectIds]));
      const isLinked = [...latestLinks.values()].some((defectIds) => defectIds?.length);
      expect(resolveDefects(defectRows, () => applyEdits(edits)).active.has(defect.defectId)).toBe(isLinked);
    }),
    OPTIONS,
  );
});

test('chains and cycles of aliases join exactly the connected names, and no model', () => {
  fc.assert(
    fc.property(fc.array(fc.tuple(names, names), { maxLength: 5 }), names, (pairs, name) => {
      const resolveAuthor = createAuthorResolver(pairs.map(([alias, canonicalName]) => ({ alias, canonicalName })));
      const getKey = (id) => getAuthorKey({ author: resolveAuthor(createHuman(id)) });
      const connected = new Set(['a']);
      for (const id of connected)
        for (const other of pairs.filter((pair) => pair.includes(id)).flat()) connected.add(other);
      expect(getKey(name.toUpperCase()) === getKey('a')).toBe(connected.has(name));
      expect(getAuthorKey({ author: resolveAuthor({ id: name, kind: 'model' }) })).toBe(`model ${name}`);
    }),
    OPTIONS,
  );
});

test('any .mailmap text gives each alias one non-empty canonical name', () => {
  const tokens = fc.constantFrom('A', 'b', ' ', '<', '>', '<a@x>', '<b@x>', '<>', '#', '\n', '\r\n');
  fc.assert(
    fc.property(fc.array(tokens, { maxLength: 30, size: 'max' }), (parts) => {
      const aliases = parseMailmap(parts.join(''));
      expect(new Set(aliases.map(({ alias }) => alias.toLowerCase())).size).toBe(aliases.length);
      expect(aliases.filter(({ alias, canonicalName }) => !alias || !canonicalName)).toEqual([]);
    }),
    OPTIONS,
  );
});

test('an email that two people share in .mailmap does not join them', () => {
  const resolveAuthor = createAuthorResolver(parseMailmap('First <team@example.com>\nSecond <team@example.com>\n'));
  const keys = ['First', 'Second'].map((id) => getAuthorKey({ author: resolveAuthor(createHuman(id)) }));
  expect(keys).toEqual(['human first', 'human second']);
});

test('addAuthor keeps the fields of a line, and removeAuthor restores its bytes', () => {
  fc.assert(
    fc.property(fc.string(), fc.string({ unit: 'binary' }), (evidence, name) => {
      const line = JSON.stringify({ findingId: 'f', evidence });
      const attributedLine = addAuthor(line, name);
      expect(JSON.parse(attributedLine)).toEqual({ findingId: 'f', evidence, author: `${name} (triage.ndjson)` });
      expect(addAuthor(attributedLine, 'other')).toBe(attributedLine);
      expect(removeAuthor(attributedLine, name)).toBe(line);
    }),
    OPTIONS,
  );
});
