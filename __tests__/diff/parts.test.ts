import fc from 'fast-check';
import { beforeAll, expect, test } from 'vitest';
import { createAnchorResolver } from '../../src/diff/anchors.ts';
import { getNonTextReason } from '../../src/diff/encoding.ts';
import { createExclusionMatcher } from '../../src/diff/exclude.ts';
import { getUniquePaths, joinPatch, splitPatch } from '../../src/diff/parts.ts';
import { parseHunkLines, parsePatch } from '../../src/diff/patch.ts';
import { formatPartPrompt } from '../../src/review/prompt.ts';
import { buildAdditionPatch, readCommitDiff } from '../support/changes.ts';
import { buildNumberedLines, createRepositoryWithChange, runGitSync } from '../support/git.ts';

const splitFiles = (files, maxBytes) => [...splitPatch(parsePatch(buildAdditionPatch(files)), maxBytes)];

test('a file shares its part with its header and its test, in any directory', () => {
  const paths = [
    '__tests__/cart.test.js',
    'lib/tax.c',
    'lib/tax.h',
    'src/cart.js',
    'src/user.py',
    'tests/test_user.py',
  ];
  const parts = splitFiles(Object.fromEntries(paths.map((path) => [path, buildNumberedLines('line', 40)])), 1200);
  expect(parts.map(({ files }) => getUniquePaths(files))).toEqual([
    ['lib/tax.c', 'lib/tax.h'],
    ['__tests__/cart.test.js', 'src/cart.js'],
    ['src/user.py', 'tests/test_user.py'],
  ]);
});

test('a file that needs several parts comes after the others', () => {
  const parts = splitFiles({ 'a.js': buildNumberedLines('line', 200), 'z.js': 'one\n' }, 1000);
  expect(parts.map(({ files }) => getUniquePaths(files).join())).toEqual(['z.js', 'a.js', 'a.js', 'a.js']);
});

test('a line over the limit gets its own part and is flagged, not truncated', () => {
  const parts = splitFiles({ 'a.js': `one\n${'x'.repeat(5000)}\nthree\n` }, 1000);
  expect(parts.map(({ isOverlong }) => isOverlong)).toEqual([false, true, false]);
  expect(parts[1].files[0].bytes.toString()).toContain(`@@ -0,0 +2,1 @@\n+${'x'.repeat(5000)}\n`);
});

test.each([
  [
    ['default'],
    ['package-lock.json', 'a/Cargo.lock', 'pnpm-lock.yaml', 'go.sum', 'dist/.a.js', 'a.min.js'],
    ['src/lock.js', 'dist', 'distance/a.js', 'build/make.ts', '.github/workflows/issue-lock.yml'],
  ],
  [['none'], [], ['yarn.lock']],
  [['*.md'], ['a.md', '.github/b.md'], ['yarn.lock', 'a.mdx']],
  [['docs'], ['docs', 'docs/a', 'x/docs/a'], ['docs.js']],
  [
    ['/docs/', './gen/*.ts'],
    ['docs/a', 'gen/a.ts'],
    ['x/docs/a', 'x/gen/a.ts', 'gen/x/a.ts'],
  ],
  [['src/**/*.{snap,svg}'], ['src/a.snap', 'src/x/y/a.svg'], ['a.svg']],
  [
    ['src\\gen\\*.ts', 'app/\\[id\\].js'],
    ['src/gen/a.ts', 'app/[id].js'],
    ['src/a.ts', 'app/i.js'],
  ],
  [['- default', `- '*.snap'`, '"*.svg"'], ['yarn.lock', 'a.snap', 'a.svg'], ['a.js']],
  [['app/(shop)/**'], ['app/(shop)/page.tsx'], ['app/shop/page.tsx']],
  [['pages/[id].js'], ['pages/[id].js'], []],
  [['!dist/hand.js', 'default'], ['dist/a.js'], ['dist/hand.js', 'src/a.js']],
])('exclude %j', (globs, excluded, kept) => {
  expect([...excluded, ...kept].filter(createExclusionMatcher(globs))).toEqual(excluded);
});

test.each([
  ['Latin-1', 'caf\xe9 cr\xe8me\n'],
  ['Shift JIS', '\x82\xb1\x82\xf1\x82\xc9\x82\xbf\x82\xcd\n'],
  ['a stray NUL', 'a\0b\n'],
])('%s is text', (_, bytes) => {
  expect(getNonTextReason('notes', Buffer.from(bytes, 'latin1'))).toBeNull();
});

const EDGE_CASE_LINES = [
  '',
  ' ',
  '\r',
  '++ b/x',
  '-- a/x',
  '@@ -1 +1 @@',
  'diff --git a/x b/x',
  '\\ No newline',
  '文\u2028字',
  '7 +x',
];
const line = fc.oneof(fc.constantFrom(...EDGE_CASE_LINES), fc.string({ maxLength: 30 }));
const edit = fc.tuple(fc.constantFrom(...'======+-'), line);
const edited = fc.tuple(fc.array(edit, { maxLength: 120, size: 'max' }), fc.boolean(), fc.boolean());
const buildFileVersion = (edits, absent, ending) =>
  edits.flatMap(([mark, text]) => (mark === absent ? [] : [text])).join('\n') + (ending ? '\n' : '');

// One repository holds all the random files, so that git runs a few times instead of hundreds.
const [before, after] = [{}, {}];
for (const [index, [edits, oldEnding, newEnding]] of fc.sample(edited, 200).entries()) {
  before[`directory${index % 7}/file ${index}.js`] = buildFileVersion(edits, '+', oldEnding);
  after[`directory${index % 7}/file ${index}.js`] = buildFileVersion(edits, '-', newEnding);
}
const patches = {};
const repository = createRepositoryWithChange(before, after);
beforeAll(async () => {
  for (const lines of [0, 3, 40]) {
    patches[lines] = parsePatch((await readCommitDiff(repository, repository, { 'context-lines': lines })).patch);
  }
});

const getAllLines = (files) =>
  files.flatMap(({ path, hunks }) => hunks.flatMap(parseHunkLines).map((line) => ({ path, ...line })));
const getChangedLines = (files) =>
  getAllLines(files)
    .filter(({ kind }) => kind !== 'context')
    .map((line) => JSON.stringify(line))
    .sort();

function expectCorrectLineNumbers(files) {
  const getLineText = (side, path, number) => side[path].split('\n')[number - 1];
  const wrong = getAllLines(files).filter(
    ({ path, oldLine, newLine, text }) =>
      (oldLine && getLineText(before, path, oldLine) !== text) ||
      (newLine && getLineText(after, path, newLine) !== text),
  );
  expect(wrong).toEqual([]);
}

test.each([0, 3, 40])(
  'with %i lines of context, line numbers point at the same text in the files, and counts agree with git',
  (lines) => {
    expectCorrectLineNumbers(patches[lines]);
    const counted = patches[lines].map((file) => {
      const countLines = (kind) => getAllLines([file]).filter((line) => line.kind === kind).length;
      return `${countLines('added')}\t${countLines('removed')}\t${file.path}`;
    });
    expect(counted.join('\n')).toBe(
      runGitSync(repository.directory, ['apply', '--numstat', '--unidiff-zero'], joinPatch(patches[lines])),
    );
    expect(counted.length).toBeGreaterThan(150);
  },
);

test('the line numbers in the prompt are those of the new file', () => {
  for (const file of patches[3]) {
    const numbered = formatPartPrompt({ files: [file] })
      .split('\n')
      .flatMap((text) => (/^\d/.test(text) ? [/^(\d+) [+ ](.*)$/s.exec(text)] : []));
    for (const [, number, text] of numbered) expect(after[file.path].split('\n')[number - 1]).toBe(text);
    expect(numbered.length).toBeGreaterThanOrEqual(getAllLines([file]).filter(({ kind }) => kind === 'added').length);
  }
});

test('the prompt locates a deletion that has no context lines', () => {
  const patch = 'diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -8 +7,0 @@\n-gone\n';
  expect(formatPartPrompt({ files: parsePatch(Buffer.from(patch)) })).toContain('\n@@ 8\n-gone\n');
});

test('an anchor gives the kind of the patch line', () => {
  const resolveAnchor = createAnchorResolver(patches[3], ['yarn.lock']);
  const anchorOf = (path, line) => resolveAnchor(path, line).anchor;
  const shown = getAllLines(patches[3]).filter(({ newLine }) => newLine);
  expect(shown.filter(({ path, newLine, kind }) => anchorOf(path, newLine) !== kind)).toEqual([]);
  expect([anchorOf(shown[0].path, 9999), anchorOf('yarn.lock', 1), anchorOf('made/up.js', 1)]).toEqual([
    'outside_diff',
    'outside_diff',
    'unknown_file',
  ]);
});

test('splitting loses and repeats no changed line, preserves line numbers, and stays under the limit', () => {
  const choices = [
    fc.constantFrom(0, 3, 40),
    fc.nat(140),
    fc.integer({ min: 1, max: 8 }),
    fc.integer({ min: 100, max: 4000 }),
  ];
  fc.assert(
    fc.property(...choices, (lines, first, count, maxBytes) => {
      const files = patches[lines].slice(first, first + count);
      const parts = [...splitPatch(files, maxBytes)];
      const reread = parts.flatMap((part) => parsePatch(joinPatch(part.files)));
      expect(getChangedLines(reread)).toEqual(getChangedLines(files));
      expectCorrectLineNumbers(reread);
      if (maxBytes >= 600) expect(Math.max(...parts.map(({ bytes }) => bytes))).toBeLessThanOrEqual(maxBytes);
    }),
    { numRuns: 150 },
  );
});

test('git accepts split hunks as a valid patch', () => {
  const pieces = [...splitPatch(patches[40], 500)].flatMap(({ files }) => files);
  const counts = runGitSync(repository.directory, ['apply', '--numstat', '--unidiff-zero'], joinPatch(pieces)).split(
    '\n',
  );
  expect(counts).toHaveLength(pieces.length);
  expect(pieces.length).toBeGreaterThan(2 * patches[40].length);
});

test('the parser does not throw on arbitrary bytes', () => {
  const fragment = fc.constantFrom(
    'diff --git ',
    '@@ -',
    '\n',
    '"',
    '\\',
    'a/x b/x',
    '1,2 +3',
    '+',
    'rename from ',
    'rename to ',
  );
  fc.assert(
    fc.property(fc.array(fragment, { maxLength: 30 }), (fragments) => {
      const patch = Buffer.from(fragments.join(''));
      const files = parsePatch(patch);
      getAllLines(files);
      expect(patch.toString().endsWith(joinPatch(files).toString())).toBe(true);
    }),
  );
});
