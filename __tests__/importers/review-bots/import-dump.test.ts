import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { selectChanges } from '../../../src/dataset/filter.ts';
import { openDataset } from '../../../src/dataset/index.ts';
import { verifyDataset } from '../../../src/dataset/verify.ts';
import { compareReviewers } from '../../../src/evaluation/compare.ts';
import { readEvaluationDataset } from '../../../src/evaluation/evaluation-dataset.ts';
import { buildReport } from '../../../src/evaluation/report.ts';
import { parseReviews } from '../../../src/importers/review-bots/build-runs.ts';
import { importDump } from '../../../src/importers/review-bots/import-dump.ts';
import { parseJsonSequence, readDump } from '../../../src/importers/review-bots/read-dump.ts';
import { ReviewStore } from '../../../src/importers/review-bots/store-runs.ts';
import { runCli } from '../../support/bundle.ts';
import { createJsonDirectory } from '../../support/published-sets.ts';
import {
  BASE,
  createBot,
  createHistory,
  createIssueComment,
  createReview,
  createReviewComment,
  FIRST,
  SECOND,
} from '../../support/review-history.ts';
import { createScratchDirectory } from '../../support/scratch.ts';

const [rabbit, bugbot, gemini] = ['coderabbitai', 'cursor', 'gemini-code-assist'].map(createBot);
const createDataset = () => openDataset(path.join(createScratchDirectory(), 'dataset'));
const importObjects = (dataset, objects) =>
  importDump(dataset, createJsonDirectory({ 'dump.json': objects }), () => {});
const readCurrentRuns = (dataset) => selectChanges(dataset.readLabelledRuns().changes, {}).flatMap(({ runs }) => runs);
const readEvaluation = (dataset) => readEvaluationDataset(dataset.directory, () => null);
const NOTHING_ADDED = { runs: 0, revisions: 0, findings: 0, signals: 0 };

test('the CLI imports a dump, names a count mismatch, and compares on the same commit and range', async () => {
  const source = createJsonDirectory({
    inline: [createReviewComment(1, rabbit, 'First.'), createReviewComment(2, bugbot, 'Second.', { minute: 1 })],
    'more/reviews.json': [
      createReview(3, createBot('devin-ai-integration'), '**Devin Review** found 2 potential issues.'),
    ],
  });
  const cwd = createScratchDirectory();
  const imported = await runCli(['import', 'github', '--from', source], { cwd });
  expect(imported.stdout).toMatch(
    /^Added 3 runs and 2 findings.*coderabbit +1 +1 +1.*format may have changed.*Next, .*reviewset triage\n$/s,
  );
  const { stdout } = await runCli(['compare', 'coderabbit', 'bugbot'], { cwd });
  expect(stdout).toContain('Both reviewed 1 pull request. Pairing on the same commit and range leaves 1.');
  expect(stdout).toContain('bugbot posted after coderabbit on 1 paired change');
});

describe('a second import', () => {
  const first = createReviewComment(1, rabbit, '**First**\n\nOriginal text.');
  const second = createReviewComment(2, rabbit, 'Second.');

  test('ignores edited and deleted comments, and stores only changed signals', () => {
    const dataset = createDataset();
    const review = createReview(1, rabbit, '**Actionable comments posted: 2**');
    importObjects(dataset, [review, first, second]);
    const storedRuns = readCurrentRuns(dataset);
    expect(importObjects(dataset, [review, first, second]).added).toEqual(NOTHING_ADDED);
    const edited = { ...first, body: 'Rewritten.\n\n✅ Addressed in commit 2222222' };
    expect(importObjects(dataset, [review, edited]).added).toEqual({ ...NOTHING_ADDED, signals: 1 });
    expect(readCurrentRuns(dataset)).toEqual(storedRuns);
    expect([...dataset.readSignals()]).toEqual([[`${storedRuns[0].run.runId}:1`, { addressed: true }]]);
    expect(dataset.readRows('triage')).toEqual([]);
  });

  test('adds a later comment as a revision that keeps the findings, labels and signals', () => {
    const dataset = createDataset();
    importObjects(dataset, [{ ...first, reactions: { '+1': 1 } }]);
    const { findingId } = readCurrentRuns(dataset)[0].findings[0].finding;
    const author = { id: 'labeller', kind: 'human' };
    dataset.addLabels([
      { schemaVersion: 1, findingId, validity: 'TRUE', action: 'PLANNED', author, at: '2026-03-02T00:00:00Z' },
    ]);
    expect(importObjects(dataset, [second]).added).toMatchObject({ runs: 0, revisions: 1, findings: 1 });
    const [{ findings }, ...otherRuns] = readCurrentRuns(dataset);
    expect(otherRuns).toEqual([]);
    expect(findings.map(({ finding, label }) => [finding.explanation, label.validity, label.action])).toEqual([
      ['Original text.', 'TRUE', 'PLANNED'],
      ['Second.', null, null],
    ]);
    expect(dataset.readSignals().get(findings[0].finding.findingId)).toEqual({ reactions: { up: 1, down: 0 } });
    expect(buildReport(readEvaluation(dataset)).reviewers[0].runs.total).toBe(1);
    expect(verifyDataset(dataset.directory).faults).toEqual([]);
  });

  test('replaces a rate limit with the review that followed it', () => {
    const dataset = createDataset();
    const notice = `<!-- This is an auto-generated comment: rate limited by coderabbit.ai -->\nbetween ${BASE} and ${FIRST}`;
    importObjects(dataset, [createIssueComment(9, rabbit, notice)]);
    expect(readCurrentRuns(dataset)).toMatchObject([{ run: { status: 'failed', findingCount: null, headSha: FIRST } }]);
    importObjects(dataset, [first]);
    expect(readCurrentRuns(dataset)).toMatchObject([{ run: { status: 'completed', findingCount: 1 } }]);
  });

  test('adds the diff and "lines changed" to a run that had neither', () => {
    const dataset = createDataset();
    importObjects(dataset, [first, second]);
    const [run] = parseReviews(createHistory({ reviewComments: [first, second] })).runs;
    const store = new ReviewStore(dataset);
    expect(store.needsDiff(run)).toBe(true);
    const patch =
      'diff --git a/src/cart.js b/src/cart.js\n--- a/src/cart.js\n+++ b/src/cart.js\n@@ -11,0 +12 @@\n+total\n';
    run.diff = { diffBaseSha: BASE, patch: Buffer.from(patch) };
    run.findings[0].signals.linesChanged = true;
    store.addRuns([run]);
    expect(store.needsDiff(run)).toBe(false);
    expect(buildReport(readEvaluation(dataset)).reviewers).toMatchObject([
      { runs: { total: 1 }, findings: { byAnchor: { added: 2 } }, linesChanged: { changed: 1, known: 1 } },
    ]);
    expect(verifyDataset(dataset.directory).faults).toEqual([]);
  });
});

test('an incremental review is not paired with a full review of the same commit', () => {
  const dataset = createDataset();
  importObjects(dataset, [
    createReviewComment(1, bugbot, 'First.'),
    createReviewComment(2, bugbot, 'Second.', { commit: SECOND, minute: 10 }),
    createReviewComment(3, gemini, 'Third.', { commit: SECOND, minute: 11 }),
  ]);
  expect(compareReviewers(readEvaluation(dataset), { a: 'bugbot', b: 'gemini' })).toMatchObject({
    changes: 0,
    pairing: { sharedPullRequests: 1, pairedPullRequests: 0 },
  });
});

test('the first report asks for labels, even if a bot has no metric per change', async () => {
  const dataset = createDataset();
  importObjects(dataset, [
    createReviewComment(1, bugbot, 'First.'),
    createReviewComment(2, createBot('linter'), 'Second.'),
  ]);
  expect((await runCli(['report', '--dataset', dataset.directory])).stdout).toContain('reviewset triage');
});

describe('dump files', () => {
  const comments = [createReviewComment(1, rabbit, 'Größe "]["'), createReviewComment(2, rabbit, 'Second \\')];
  const writeDump = (content) => {
    const directory = createJsonDirectory({ 'a.json': [createReviewComment(3, bugbot, 'Valid.')] });
    writeFileSync(path.join(directory, 'b.json'), content);
    return directory;
  };

  test.each([
    ['concatenated pages', comments.map((comment) => JSON.stringify([comment])).join('')],
    ['slurped pages', JSON.stringify(comments.map((comment) => [comment]))],
    ['one object per line', comments.map((comment) => `${JSON.stringify(comment)}\r\n`).join('')],
    ['UTF-16', Buffer.from(`\ufeff${JSON.stringify(comments)}`, 'utf16le')],
    ['overlapping pages', JSON.stringify([...comments, ...comments])],
  ])('%s read like one array', (_name, content) => {
    expect(readDump(writeDump(content), () => {})).toEqual(readDump(writeDump(JSON.stringify(comments)), () => {}));
  });

  test.each([
    ['truncated', JSON.stringify(comments).slice(0, -9)],
    ['empty', ''],
    ['an API error', '{"message": "Not Found", "documentation_url": "https://docs.github.com"}'],
    ['without a commit', JSON.stringify([{ ...comments[0], original_commit_id: 'HEAD' }])],
  ])('a file that is %s is named, and nothing is imported', (_name, content) => {
    const dataset = createDataset();
    expect(() => importDump(dataset, writeDump(content), () => {})).toThrow(
      /b\.json is malformed.*Nothing was imported/s,
    );
    expect(existsSync(dataset.directory)).toBe(false);
  });

  test('the run keeps the raw body, and comments on issues are ignored', () => {
    const dataset = createDataset();
    const html_url = 'https://github.com/acme/shop/issues/8#issuecomment-4';
    importObjects(dataset, [
      comments[0],
      createIssueComment(4, rabbit, 'No actionable comments were generated', { html_url }),
    ]);
    expect(readdirSync(path.join(dataset.directory, 'runs'))).toHaveLength(1);
    const posts = JSON.parse(readFileSync(path.join(dataset.listRunDirectories()[0], 'comments.json'), 'utf8'));
    expect(posts.map(({ body }) => body)).toEqual([comments[0].body]);
  });

  test('parseJsonSequence inverts concatenation', () => {
    fc.assert(
      fc.property(fc.array(fc.array(fc.jsonValue({ maxDepth: 2 })), { minLength: 1, maxLength: 3 }), (values) => {
        const texts = values.map((value) => JSON.stringify(value));
        expect(parseJsonSequence(texts.join(''))).toEqual(texts.map((text) => JSON.parse(text)));
      }),
      { seed: 1 },
    );
  });
});
