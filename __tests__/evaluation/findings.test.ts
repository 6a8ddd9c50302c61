import { describe, expect, test } from 'vitest';
import { listFindings } from '../../src/evaluation/findings.ts';
import { buildCodeUrl, getChangeDetails } from '../../src/evaluation/links.ts';
import { findMissedDefects } from '../../src/evaluation/missed.ts';
import { createDatasetBuilder, createHumanAuthor, MODEL } from '../support/dataset-builder.ts';
import { createFakeSha } from '../support/records.ts';

const LONG_DESCRIPTION = `${'The retry loop charges the card again. '.repeat(8)}The end.`;
const data = createDatasetBuilder();
const [, , falseId, pendingId] = data.addRun('a', 1, 'T:d1 T:d2 ? ?');
data.addRun('b', 1, 'T:d1 U');
data.addRun('a', 2, '');
data.addRun('b', 2, '', { status: 'failed' });
data.addLabel(falseId, { validity: 'FALSE', action: 'DISMISSED', evidence: 'The caller checks it.' });
data.addLabel(pendingId, { validity: 'TRUE', evidence: 'A prediction.', author: MODEL });
for (const id of ['d1', 'd2']) data.addDefect(id, 1);
data.addDefect('d3', 2, { description: LONG_DESCRIPTION, path: 'src/pay.js', line: 7 });
data.addDefect('unreviewed', 3);
const dataset = data.readForEvaluation();

describe('findings', () => {
  test("prints the findings behind a count, with the labellers' reasons and links", async () => {
    const args = ['findings', '--reviewer', 'a', '--outcome', 'false'];
    expect((await data.runCli(...args, '--json')).json()).toMatchObject([
      {
        findingId: falseId,
        reviewer: 'a',
        outcome: 'false',
        labels: [{ author: 'first', validity: 'FALSE', reason: 'The caller checks it.' }],
        changeUrl: 'https://github.com/acme/shop/pull/1',
        codeUrl: expect.stringContaining(`https://github.com/acme/shop/blob/${createFakeSha('head 1')}/src/2.js#L`),
      },
    ]);
    expect((await data.runCli(...args)).stdout).toContain('> first: FALSE, DISMISSED: The caller checks it.');
  });

  test.each([
    [[], 6],
    [['true'], 3],
    [['open'], 2],
    [['pending', 'dismissed'], 2],
    [['fixed'], 0],
  ])('with the outcomes %j lists %i', (outcomes, count) => {
    expect(listFindings(dataset, {}, outcomes)).toHaveLength(count);
  });

  test('are unique against the reviewers that --reviewer leaves out', () => {
    const pair = createDatasetBuilder();
    pair.addRun('a', 1, 'T:d1 T:d2');
    pair.addRun('b', 1, 'T:d1');
    expect(listFindings(pair.readForEvaluation(), { reviewer: ['a'] }, ['unique'])).toMatchObject([
      { defectIds: ['d2'] },
    ]);
  });

  test("do not reveal a model's prediction", () => {
    expect(listFindings(dataset, {}, ['pending'])).toMatchObject([{ findingId: pendingId, labels: [] }]);
  });

  test('have both sides of a dispute, and the reason behind an inherited label', () => {
    const repeated = createDatasetBuilder();
    const fields = { findings: [{ title: 'Same' }] };
    const [id] = repeated.addRun('a', 1, '?', fields);
    repeated.addRun('b', 1, '?', fields);
    repeated.addLabel(id, { validity: 'TRUE', evidence: 'It crashes.' });
    repeated.addLabel(id, { validity: 'FALSE', evidence: 'Unreachable.', author: createHumanAuthor('second') });
    expect(listFindings(repeated.readForEvaluation(), { reviewer: ['b'] }, ['disputed'])).toMatchObject([
      { inherited: true, labels: [{ reason: 'It crashes.' }, { reason: 'Unreachable.' }] },
    ]);
  });
});

describe('missed', () => {
  const listMissed = (...reviewer) => findMissedDefects(dataset, { reviewer }).missed;

  test('lists the defects on reviewed changes that none of the reviewers found', () => {
    expect(listMissed()).toMatchObject([{ defectId: 'd3', missedBy: ['a', 'b'], unconfirmed: false }]);
    expect(listMissed('a', 'b')).toHaveLength(1);
  });

  test('marks a defect that an open finding may describe, and names who found it', () => {
    expect(listMissed('b')).toMatchObject([{ defectId: 'd2', foundBy: ['a'], unconfirmed: true }, { defectId: 'd3' }]);
  });

  test('prints a long description whole, with a link to the pull request, as does the report', async () => {
    const { stdout } = await data.runCli('missed');
    expect(stdout).toContain(LONG_DESCRIPTION);
    expect(stdout).toContain('https://github.com/acme/shop/pull/2');
    const page = (await data.runCli('report', '--format', 'html')).stdout;
    expect(page).toContain(LONG_DESCRIPTION);
    expect(page).toContain('href="https://github.com/acme/shop/pull/2"');
  });

  test('tells a failed review from a review that missed the defect', async () => {
    expect(listMissed()).toMatchObject([{ defectId: 'd3', failedFor: ['b'], reviewFailed: false }]);
    expect((await data.runCli('missed', '--reviewer', 'b')).stdout).toMatch(
      /For 1 of those, every review of the change failed\..*d3 .*\(review failed\)/s,
    );
  });

  test('takes --reviewer several times, and prints an array with --json', async () => {
    const result = await data.runCli('missed', '--reviewer', 'a', '--reviewer', 'b', '--json');
    expect(result.json()).toMatchObject([{ defectId: 'd3', description: LONG_DESCRIPTION }]);
  });
});

test.each([
  ['findings --outcome wrong', 'one of true, false, pending'],
  ['missed --reviewer zebra', 'The reviewers are: a, b.'],
])('%s exits 2', async (line, message) => {
  expect(await data.runCli(...line.split(' '))).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
});

describe('links', () => {
  const change = { key: 'k', repository: 'acme/shop', pullRequest: 1, headSha: 'abc', url: null, runs: [] };
  const buildRuns = (serverUrl) => [{ run: { trigger: { serverUrl } } }];

  test.each([
    [{ runs: buildRuns('https://git.example') }, 'https://git.example/acme/shop/pull/1'],
    [{ pullRequest: null }, 'https://github.com/acme/shop/commit/abc'],
    [{ runs: buildRuns('javascript:alert(1)//') }, null],
    [{ url: 'javascript:alert(1)' }, null],
    [{ url: 'https://github.com@other.example/' }, null],
    [{ repository: '../..' }, null],
    [{ repository: null }, null],
  ])('%j gives %s', (fields, expected) => {
    expect(getChangeDetails({ ...change, ...fields }).changeUrl).toBe(expected);
  });

  test('a path that leaves the commit has no link', () => {
    expect(buildCodeUrl(getChangeDetails(change), { path: '../../x', line: 1 })).toBeNull();
  });
});
