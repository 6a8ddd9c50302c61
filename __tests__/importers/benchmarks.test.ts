import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { describe, expect, test } from 'vitest';
import { writeBatch } from '../../src/dataset/batches.ts';
import { readDataset } from '../../src/dataset/read-labels.ts';
import { parseChangeUrl } from '../../src/importers/importer.ts';
import { getLabelState } from '../../src/labels/label.ts';
import { runCli } from '../support/bundle.ts';
import { createAacrDirectory, createMartianDirectory } from '../support/published-sets.ts';
import { createFakeSha, storeSampleRun } from '../support/records.ts';
import { createScratchDirectory } from '../support/scratch.ts';

const URL = 'https://github.com/acme/shop/pull/7';
const ZERO_COUNTS = { runs: 0, findings: 0, labels: 0, defects: 0, missing: 0 };

function createDataset() {
  const dataset = path.join(createScratchDirectory(), 'data');
  return { dataset, cli: (...args) => runCli([...args, '--dataset', dataset, '--json']) };
}

const findRunByReviewer = ({ runs }, name) => runs.find(({ run }) => run.reviewer.name === name);
const listOutcomes = ({ findings }) =>
  findings.map(({ finding, label }) => [finding.explanation, getLabelState(label)]);

describe('import martian', () => {
  const golden = [
    {
      url: URL,
      comments: [
        { comment: 'Race at checkout', severity: 'critical' },
        { comment: 'Tax is skipped', severity: 'Cosmetic' },
      ],
    },
  ];
  const candidates = { [URL]: { alpha: ['Two bugs', 'Wrong', 'Unjudged', ' '].map((text) => ({ text })), quiet: [] } };
  const evaluations = {
    [URL]: {
      alpha: {
        true_positives: golden[0].comments.map(({ comment }) => ({
          golden_comment: comment,
          matched_candidate: 'Two bugs',
        })),
        false_positives: [{ candidate: 'Wrong' }],
      },
      unlisted: { false_positives: [{ candidate: '/review' }] },
      skipped: { skipped: true },
    },
  };
  const createSource = () =>
    createMartianDirectory(golden, { judge_one: { candidates, evaluations }, judge_two: { candidates } });

  test("stores runs, independent defects and the judge's labels, which count only on request", async () => {
    const { dataset, cli } = createDataset();
    const counts = (await cli('import', 'martian', createSource(), '--judge', 'one')).json();
    expect(counts).toEqual({ runs: 3, findings: 4, labels: 3, defects: 2, missing: 0, present: 0 });
    const data = readDataset(dataset, true);
    const alpha = findRunByReviewer(data, 'alpha');
    expect(listOutcomes(alpha)).toEqual([
      ['Two bugs', 'true'],
      ['Wrong', 'false'],
      ['Unjudged', 'pending'],
    ]);
    expect(listOutcomes(findRunByReviewer(data, 'unlisted'))).toEqual([['/review', 'false']]);
    const defects = data.defects.listInChange(data.changes[0]);
    expect(defects).toMatchObject([
      { description: 'Race at checkout', severity: 'CRITICAL', origin: 'independent' },
      { description: 'Tax is skipped', severity: null },
    ]);
    expect(alpha.findings[0].defectKeys).toEqual(defects.map(({ defectId }) => defectId).sort());
    expect(alpha.run).toMatchObject({ repository: 'acme/shop', pullRequest: 7, imported: { failuresRecorded: false } });
    expect(alpha.run.imported.credit).toContain('withmartian');
    expect(listOutcomes(findRunByReviewer(readDataset(dataset), 'alpha')).map(([, state]) => state)).toEqual(
      Array(3).fill('pending'),
    );
    expect((await cli('verify')).code).toBe(0);
  });

  test('a second judge adds configurations of its own and no defect', async () => {
    const { dataset, cli } = createDataset();
    await cli('import', 'martian', createSource(), '--judge', 'judge_one');
    const counts = (await cli('import', 'martian', createSource(), '--judge', 'judge_two')).json();
    expect(counts).toMatchObject({ runs: 2, labels: 0, defects: 0 });
    const alphas = readDataset(dataset).runs.filter(({ run }) => run.reviewer.name === 'alpha');
    expect(new Set(alphas.map(({ run }) => run.reviewer.configKey)).size).toBe(2);
  });

  test('a second import completes an interrupted one and does not restore a withdrawn defect', async () => {
    const { dataset, cli } = createDataset();
    const importAgain = async () => (await cli('import', 'martian', createSource(), '--judge', 'one')).json();
    await importAgain();
    const { runs, defects } = readDataset(dataset);
    const [defect] = defects.active.values();
    writeBatch(dataset, 'defects', [{ ...defect, withdrawn: true, at: '2027-01-01T00:00:00Z' }]);
    for (const deletedPath of [runs[0].directory, path.join(dataset, 'triage')])
      rmSync(deletedPath, { recursive: true });
    expect(await importAgain()).toMatchObject({ runs: 1, labels: 3, defects: 0, present: 2 });
    expect(await importAgain()).toEqual({ ...ZERO_COUNTS, present: 3 });
    expect(readDataset(dataset).defects.active.size).toBe(1);
  });

  test('rejects a different version of a stored run', async () => {
    const { dataset, cli } = createDataset();
    await cli('import', 'martian', createMartianDirectory(golden, { judge: { candidates: { [URL]: { alpha: [] } } } }));
    const before = readdirSync(dataset, { recursive: true });
    const result = await cli(
      'import',
      'martian',
      createMartianDirectory(golden, { judge: { candidates, evaluations } }),
    );
    expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining('earlier version') });
    expect(readdirSync(dataset, { recursive: true })).toEqual(before);
  });

  test.each([
    ['no judge among several', () => [createSource()], 'judge_one, judge_two'],
    ['an unknown judge', () => [createSource(), '--judge', 'three'], 'matches no judge'],
    ['the wrong directory', () => [createScratchDirectory()], 'golden_comments/'],
    [
      'a file of another shape',
      () => [createMartianDirectory(golden, { judge: { candidates: [] } })],
      'candidates.json must be',
    ],
  ])('%s exits 2 with a specific error', async (_, args, message) => {
    const result = await createDataset().cli('import', 'martian', ...args());
    expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  });
});

describe('import aacr', () => {
  const commits = { source_commit: createFakeSha('tip'), target_commit: createFakeSha('head 7').toUpperCase() };
  const buildComment = (note, fields) => ({
    ...{ note, path: 'a.c', side: 'right', from_line: 5, to_line: 6, category: 'Code Defect', source_model: 'M' },
    ...fields,
  });
  const buildPullRequest = (...comments) => [{ githubPrUrl: URL, ...commits, comments }];
  const createSource = () =>
    createAacrDirectory(
      buildPullRequest(
        buildComment('Reversed', { from_line: 9, to_line: 3 }),
        buildComment('Old side', { side: 'LEFT' }),
        buildComment('', { from_line: null, to_line: 0, path: '', category: 'Other', source_model: '' }),
        buildComment('Twice'),
      ),
      buildPullRequest(buildComment('Twice')),
    );

  test('stores one finding for each comment, with its label and both commits', async () => {
    const { dataset, cli } = createDataset();
    expect((await cli('import', 'aacr', createSource())).json()).toMatchObject({ runs: 2, findings: 5, defects: 4 });
    const data = readDataset(dataset);
    const model = findRunByReviewer(data, 'M');
    expect(listOutcomes(model).map(([, state]) => state)).toEqual(['true', 'true', 'true', 'false']);
    expect(model.findings.slice(0, 2).map(({ finding }) => finding)).toMatchObject([
      { line: 3, category: 'correctness', severity: null },
      { line: null, evidence: 'Old side of the diff, line 5 to 6' },
    ]);
    expect(findRunByReviewer(data, 'human').findings[0].finding).toMatchObject({
      path: null,
      line: null,
      category: null,
    });
    expect(model.run).toMatchObject({
      baseSha: createFakeSha('tip'),
      headSha: createFakeSha('head 7'),
      pullRequest: 7,
    });
    expect((await cli('verify')).code).toBe(0);
    expect((await cli('import', 'aacr', createSource())).json()).toEqual({ ...ZERO_COUNTS, present: 2 });
  });

  test('its defects give recall to a new reviewer of the same head, and to no contributor', async () => {
    const { dataset, cli } = createDataset();
    await cli('import', 'aacr', createSource());
    storeSampleRun(dataset, { name: 'newcomer', pullRequest: 7 });
    const { reviewers } = (await cli('report')).json();
    const recall = Object.fromEntries(reviewers.map(({ name, recall }) => [name, recall]));
    expect(recall).toMatchObject({ M: null, human: null, newcomer: { found: 0, known: 4 } });
  });

  test('a truncated file imports nothing', async () => {
    const { dataset, cli } = createDataset();
    const broken = createSource();
    writeFileSync(path.join(broken, 'negative_samples.json'), '[{');
    const result = await cli('import', 'aacr', broken);
    expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining('negative_samples.json is not valid') });
    expect(readdirSync(path.dirname(dataset))).toEqual([]);
  });
});

test.each([
  ['https://github.com/cal.com/cal.com/pull/12/files#diff-1', 'cal.com/cal.com', 12],
  ['http://www.github.com/acme/shop/pull/3/', 'acme/shop', 3],
  ['github.com/acme/shop/commit/1a2b3c', 'acme/shop', null],
  ['https://git.example.com:8443/acme/shop.git', 'acme/shop', null],
  ['git@github.com:acme/shop.git', 'acme/shop', null],
  ['https://example.com/shop', null, null],
  ['a mix of changes', null, null],
])('parses the URL %s', (url, repository, pullRequest) => {
  expect(parseChangeUrl(url)).toEqual({ repository, pullRequest });
});
