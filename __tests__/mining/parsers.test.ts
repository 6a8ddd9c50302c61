import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseHunkLines, parsePatch } from '../../src/diff/patch.ts';
import { buildExcerpt, changesBehaviour, listEdits, mapLine } from '../../src/mining/fix-diff.ts';
import { buildDescription, isFixMessage, parseReferences, removeReferences } from '../../src/mining/fix-message.ts';

const PROPERTY_OPTIONS = { seed: 16, numRuns: 200 };

test.each([
  ['Fixes: 1a2b3c4 ("Add the\n cart")', { target: '1a2b3c4', subject: 'Add the cart', statesDefect: true }],
  ['fixes: commit 1A2B3C4\r\n', { target: '1a2b3c4', statesDefect: true }],
  ['This bug was introduced in #12.', { target: 12, statesDefect: true }],
  ['A regression from PR 12', { target: 12, statesDefect: true }],
  ['Broken by https://github.com/acme/shop/pull/12', { target: 12, repository: 'acme/shop' }],
  ['Regression in https://github.com/acme/shop/commit/1a2b3c4', { target: '1a2b3c4', statesDefect: true }],
  ['Commit 1a2b3c4 ("Add the cart") broke checkout.', { target: '1a2b3c4', statesDefect: true }],
  ['Use the option introduced in 1a2b3c4.', { statesDefect: false }],
  ['This reverts commit 1a2b3c4.', { method: 'revert', statesDefect: false }],
  ['This reverts commit 1a2b3c4.\n\nThere is no bug; it is unused.', { method: 'revert', statesDefect: false }],
  ['Reverts acme/shop#12\n\nIt crashes on an empty cart.', { method: 'revert', target: 12, statesDefect: true }],
])('parses the reference in %j', (body, expected) => {
  expect(parseReferences(`Change the cart\n\n${body}`)).toMatchObject([expected]);
});

test.each(['Change\n\nFixes: #12', 'Revert "Revert "Add"" \n\nThis reverts commit 1a2b3c4.'])(
  '%j has no reference',
  (message) => {
    expect(parseReferences(message)).toEqual([]);
  },
);

test('the subject of a reverted fix states no defect of that fix', () => {
  expect(parseReferences('Revert "Fix the crash"\n\nThis reverts commit 1a2b3c4.')).toMatchObject([
    { statesDefect: false },
  ]);
});

test.each([
  ['fix(cart)!: clamp the index', true],
  ['cart: Fix the total', true],
  ['Clamp the index\n\nAn empty cart crashes the page.', true],
  ['feat: add a crash reporter', false],
  ['Fix typos', false],
  ['Add fixed-width prefixes', false],
])('isFixMessage(%j) is %s', (message, expected) => {
  expect(isFixMessage(message)).toBe(expected);
});

test('removeReferences leaves no resolvable reference and no quoted subject', () => {
  const fragments = [
    'Fixes: ',
    'introduced in ',
    'This reverts commit ',
    '1a2b3c4 ("quoted\nsubject")',
    '#12',
    '\n',
    '\n\n',
    ' ',
  ];
  fc.assert(
    fc.property(fc.array(fc.constantFrom(...fragments.map((text) => `${text} `))), (parts) => {
      const text = removeReferences(parts.join(''));
      expect([parseReferences(text), /quoted|subject/.test(text)]).toEqual([[], false]);
    }),
    PROPERTY_OPTIONS,
  );
});

function parseLines(path, lines) {
  const header = `diff --git a/${path} b/${path}\n--- a/${path}\n+++ b/${path}\n@@ -1,9 +1,9 @@\n`;
  return parsePatch(Buffer.from(`${header}${lines.join('\n')}\n`))[0];
}

test.each([
  ['a.js', ['-f(a,b)', '+f(', '+  a, b)'], false],
  ['a.js', ['-// one', '+// two'], false],
  ['a.js', ['-join("")', '+join(" ")'], true],
  ['a.py', ['-    return x', '+return x'], true],
  ['src/a.test.ts', ['-one()', '+two()'], false],
  ['CMakeLists.txt', ['-one()', '+two()'], true],
])('changesBehaviour of %s with %j is %s', (path, lines, expected) => {
  const file = parseLines(path, lines);
  expect(changesBehaviour({ file, edits: listEdits(file) })).toBe(expected);
});

test('mapLine and buildExcerpt keep the line numbers of the diff', () => {
  fc.assert(
    fc.property(fc.array(fc.constantFrom(' ', '+', '-'), { minLength: 1, maxLength: 200, size: 'max' }), (markers) => {
      const file = parseLines(
        'a.js',
        markers.map((marker, index) => `${marker}line${index}`),
      );
      const lines = parseHunkLines(file.hunks[0]);
      const edits = listEdits(file);
      for (const { kind, oldLine, newLine } of lines) {
        if (kind === 'context') expect(mapLine(edits, oldLine)).toEqual({ line: newLine, isExact: true });
        if (kind === 'removed') expect(mapLine(edits, oldLine).isExact).toBe(false);
      }
      const focus = lines.findLast(({ newLine }) => newLine) ?? lines[0];
      const excerptLines = parsePatch(Buffer.from(buildExcerpt([file], focus.newLine)))[0].hunks.flatMap(
        parseHunkLines,
      );
      expect(excerptLines).toContainEqual(focus);
    }),
    { ...PROPERTY_OPTIONS, numRuns: 50 },
  );
});

test('a description omits folded trailers', () => {
  const message =
    'Fix the total\n\nIt was too high.\n\nChangelog-fixed: The total\n is correct.\nAcked-by: maintainer\n';
  expect(buildDescription(message)).toBe('It was too high.');
});
