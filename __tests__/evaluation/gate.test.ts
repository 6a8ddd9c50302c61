import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { describe, expect, test } from 'vitest';
import { buildComparisonDocument } from '../../src/evaluation/render/comparison-document.ts';
import { renderComparisonPage } from '../../src/evaluation/render/pages.ts';
import { renderMarkdown, renderText } from '../../src/render/document.ts';
import {
  createDatasetBuilder,
  createDistinctFinding,
  createPairedDataset,
  createRange,
  createReviewerFields,
} from '../support/dataset-builder.ts';
import { listTags, toHtml } from '../support/gfm.ts';

const NOT_WORSE = { gate: { requiredMetric: null } };
const WITHIN_MARGIN = { ...NOT_WORSE, margin: 0.2 };
const FEWER_FALSE_FINDINGS = { margin: 0.2, gate: { requiredMetric: 'false-findings' } };

test.each([
  ['an equal candidate', 8, 'T F', 'T F', NOT_WORSE, 'pass'],
  ['a better candidate', 8, 'T', 'T T T', NOT_WORSE, 'pass'],
  ['a worse candidate', 8, 'T T', '', NOT_WORSE, 'fail'],
  ['a worse candidate on too few changes', 3, 'T T', '', NOT_WORSE, 'inconclusive'],
  ['no finding on either side', 8, '', '', NOT_WORSE, 'inconclusive'],
  ['no labels', 8, '? ?', '? ?', NOT_WORSE, 'needs-labels'],
  ['no labels and a silent candidate', 8, '? ?', '', NOT_WORSE, 'needs-labels'],
  ['an unlabelled candidate', 8, 'T', '?', NOT_WORSE, 'needs-labels'],
  ['no labels, with a margin', 8, '?', '?', WITHIN_MARGIN, 'needs-labels'],
  ['an equal candidate on too few changes for the margin', 8, 'T', 'T', WITHIN_MARGIN, 'inconclusive'],
  ['a loss beyond the margin', 8, 'T T', '', WITHIN_MARGIN, 'fail'],
  ['a loss within a wide margin', 8, 'T T', 'T', { ...NOT_WORSE, margin: 3 }, 'pass'],
  ['fewer false findings and no loss', 20, 'T F', 'T', FEWER_FALSE_FINDINGS, 'pass'],
  ['fewer false findings and a loss', 20, 'T T F', 'T', FEWER_FALSE_FINDINGS, 'fail'],
  ['as many false findings', 20, 'T F', 'T F', FEWER_FALSE_FINDINGS, 'inconclusive'],
  ['findings that may be false', 20, 'T F', 'T ?', FEWER_FALSE_FINDINGS, 'needs-labels'],
])('the gate on %s', (_, size, baseline, candidate, options, expectedVerdict) => {
  expect(createPairedDataset(size, baseline, candidate).compareReviewers(options).gate.verdict).toBe(expectedVerdict);
});

test('a candidate whose runs fail does not pass on false findings', () => {
  const data = createPairedDataset(8, 'F F', '', {}, { status: 'failed' });
  const { gate, falseOnlyA } = data.compareReviewers({ ...NOT_WORSE, metric: 'false-findings' });
  expect([gate.verdict, falseOnlyA]).toEqual(['fail', []]);
});

test.each([
  ['completed', 'fail'],
  ['failed', 'inconclusive'],
])('a candidate whose runs all fail does not pass against %s runs with no finding', (status, expectedVerdict) => {
  const data = createPairedDataset(8, '', '', { status }, { status: 'failed' });
  expect(data.compareReviewers(NOT_WORSE).gate.verdict).toBe(expectedVerdict);
});

test("a defect that resembles the other reviewer's open finding may still be unique", () => {
  const data = createDatasetBuilder();
  const finding = createDistinctFinding(1);
  data.addRun('a', 1, 'T', { findings: [finding] });
  data.addRun('b', 1, '?', { findings: [{ ...finding, explanation: 'Reworded.' }] });
  expect(renderText(buildComparisonDocument(data.compareReviewers(NOT_WORSE)))).toContain('lost up to 1 defect');
  expect(data.buildReport().reviewers[0]).toMatchObject({ id: 'a', uniqueDefects: [], maxUniqueDefects: 1 });
});

test('a margin that needs labels after a winner leads to a queue that is not empty', async () => {
  const data = createPairedDataset(12, 'T T T', '?');
  const comparison = data.compareReviewers({ ...NOT_WORSE, margin: 2.7 });
  expect(comparison).toMatchObject({ verdict: 'a', gate: { verdict: 'needs-labels' } });
  const [, command, ...flags] = buildComparisonDocument(comparison).nextStep.command.split(' ');
  expect(command).toBe('triage');
  expect((await data.runCli('queue', ...flags, '--json')).json()).toHaveLength(12);
});

test('the exit code is 1 unless the gate passes, and 0 without a gate', async () => {
  const { runCli } = createPairedDataset(8, 'T T', '');
  const results = await Promise.all([
    runCli('compare', 'a', 'b', '--fail-if-worse'),
    runCli('compare', 'b', 'a', '--fail-if-worse'),
    runCli('compare', 'a', 'b'),
    createPairedDataset(8, '?', '?').runCli('compare', 'a', 'b', '--fail-if-worse'),
  ]);
  expect(results.map(({ code, stdout }) => [code, stdout.split('\n')[0]])).toEqual([
    [1, 'Gate FAILED: b is worse than a on confirmed defects per change.'],
    [0, 'Gate passed: a is better than b on confirmed defects per change.'],
    [0, 'a is better than b on confirmed defects per change.'],
    [1, 'Gate not passed, too few labels: b may be worse than a on confirmed defects per change.'],
  ]);
  expect(results[3].stdout).toContain('reviewset triage --compare a b');
});

describe('one reviewer', () => {
  const buildRoundFields = (round, day) => ({
    replay: { suite: 'weekly', round, case: 'case', repeat: 1 },
    startedAt: `2027-01-0${day}T10:00:00.000Z`,
  });

  test('is compared across two rounds, by default the last two', () => {
    const data = createDatasetBuilder();
    for (const pullRequest of createRange(8)) {
      data.addRun('a', pullRequest, 'T T T', buildRoundFields('first', 1));
      data.addRun('a', pullRequest, 'T', buildRoundFields('second', 2));
      data.addRun('a', pullRequest, 'T', buildRoundFields('third', 3));
    }
    const comparison = data.compareReviewers({ a: 'a@first', b: 'a@third' });
    expect(comparison).toMatchObject({ verdict: 'a', difference: { value: 2 }, b: { runs: { total: 8 } } });
    expect(buildComparisonDocument(comparison).nextStep.command).toBe('reviewset missed --reviewer a --round first');
    expect(renderComparisonPage(comparison, data.readForEvaluation())).toContain('a@first is better than a@third');
    expect(data.compareReviewers({ b: 'a' })).toMatchObject({ a: { id: 'a@second' }, b: { id: 'a@third' } });
    expect(() => data.compareReviewers({ a: 'a@frist', b: 'a@third' })).toThrow('a@third, a@second, a@first');
    expect(() => data.compareReviewers({ a: 'a@first', b: 'a' })).toThrow('have runs in common');
  });

  test('with an edited prompt shows the diff as text, and what was dropped and lost', () => {
    const data = createDatasetBuilder();
    const [keptFalse, droppedFalse, lostDefect] = createRange(3).map((line) => createDistinctFinding(line, { line }));
    const hostileLine = '```\n<script>alert(1)</script> @acme/all';
    for (const [day, prompt, labels, findings] of [
      [1, 'Be thorough.\n', 'F F T', [keptFalse, droppedFalse, lostDefect]],
      [2, `Be brief.\n${hostileLine}\n`, '?', [{ ...keptFalse, explanation: 'Reworded.' }]],
    ]) {
      const fields = { ...createReviewerFields('a', { promptSha256: prompt }), ...buildRoundFields('default', day) };
      const [findingId] = data.addRun('a', 1, labels, { ...fields, findings });
      writeFileSync(path.join(data.dataset, 'runs', findingId.split(':')[0], 'prompt.md'), prompt);
    }
    const comparison = data.compareReviewers({ b: 'a' });
    expect(comparison).toMatchObject({
      promptDiff: expect.stringMatching(/^@@ .* @@\n-Be thorough.\n\+Be brief./),
      falseOnlyA: [{ title: droppedFalse.title }],
      onlyA: [{ title: lostDefect.title }],
    });
    expect(listTags(toHtml(renderMarkdown(buildComparisonDocument(comparison))))).not.toContain('script');
    expect(renderComparisonPage(comparison, data.readForEvaluation())).not.toContain('<script>alert');
  });
});
