import { expect, test } from 'vitest';
import { createAnchorResolver } from '../../src/diff/anchors.ts';
import { parsePatch } from '../../src/diff/patch.ts';
import { readLastArtifact, startTestScenario } from '../action/harness.ts';
import { createRepositoryWithChange } from '../support/git.ts';
import { buildAnswerFinding } from '../support/records.ts';

const formatSection = (path) =>
  `diff --git a/${path} b/${path}\n--- a/${path}\n+++ b/${path}\n@@ -1 +1 @@\n-old\n+new\n`;
const PATHS = ['src/a.js', 'src/index.js', 'lib/index.js', 'b/main.js', 'main.js'];
const resolveAnchor = createAnchorResolver(parsePatch(Buffer.from(PATHS.map(formatSection).join(''))));

test.each(['./src/a.js', 'b/src/a.js', '/src/a.js', 'src\\a.js', 'a.js', '/work/shop/src/a.js', 'C:\\shop\\src\\a.js'])(
  '%s is anchored in src/a.js',
  (path) => {
    expect(resolveAnchor(path, 1)).toEqual({ anchor: 'added', anchoredAt: { path: 'src/a.js', side: 'head' } });
  },
);

test.each([
  ['index.js', 1],
  ['test/src/a.js', 1],
  ['rc/a.js', 1],
  ['a.js', 50],
  ['./', 1],
])('%s:%i denotes no single changed file', (path, line) => {
  expect(resolveAnchor(path, line)).toEqual({ anchor: 'unknown_file' });
});

test('an exact path takes precedence', () => {
  expect(resolveAnchor('b/main.js', 1)).toEqual({ anchor: 'added' });
});

test('a respelled path and line 1 of a deleted file get a thread and a valid link, and are stored as reported', async () => {
  const change = createRepositoryWithChange(
    { 'src/a.js': 'before();\n', 'guard.js': 'checkAccess();\n' },
    { 'src/a.js': 'after();\n', 'guard.js': null },
  );
  const findings = ['./src/a.js', 'guard.js'].map((path) => buildAnswerFinding({ path, line: 1, title: path }));
  const { review, github } = await startTestScenario({ change, reply: { findings } });
  const { summary } = await review({ inputs: { comment: 'inline' } });
  const { files } = await readLastArtifact(github);
  expect(String(files['findings.ndjson']).trim().split('\n').map(JSON.parse)).toMatchObject([
    { path: './src/a.js', anchor: 'added', anchoredAt: { path: 'src/a.js', side: 'head' } },
    { path: 'guard.js', anchor: 'context', anchoredAt: { path: 'guard.js', side: 'base' } },
  ]);
  expect(github.reviewComments).toMatchObject([
    { path: 'src/a.js', side: 'RIGHT' },
    { path: 'guard.js', side: 'LEFT' },
  ]);
  expect(summary).toContain(`/blob/${change.head}/src/a.js#L1`);
  expect(summary).toContain(`/blob/${change.base}/guard.js#L1`);
});
