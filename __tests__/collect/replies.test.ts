import { cpSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseReplyCommands, resolveReplyLabels } from '../../src/collect/reply-parser.ts';
import { readBatches, writeBatch } from '../../src/dataset/batches.ts';
import { readDataset } from '../../src/dataset/read-labels.ts';
import { formatSummaryMarker, formatThreadMarker } from '../../src/github/comments.ts';
import { computeFindingReference } from '../../src/records/ids.ts';
import { ACTIONS, VALIDITIES } from '../../src/records/types.ts';
import { runCli } from '../support/bundle.ts';
import { createUser, getTimestampDaysAgo, publishRun } from '../support/fake-github/actions-history.ts';
import { ACTIONS_BOT } from '../support/fake-github/server.ts';
import { startCollectScenario } from './scenario.ts';

async function startReplyScenario() {
  const scenario = await startCollectScenario();
  const { github } = scenario;
  const published = publishRun(github, { findings: [{}, { line: 9 }], createdAt: getTimestampDaysAgo(10) });
  const ids = published.findings.map(({ findingId }) => findingId);
  const addThread = (findingId, user = ACTIONS_BOT) =>
    github.addReviewComment(1, user, { body: `${formatThreadMarker({ reviewer: 'a', findingId })}\n/true` });
  const addReply = ({ id }, login, body) => github.addReviewComment(1, createUser(login), { body, in_reply_to_id: id });
  const readLabels = () => readDataset(scenario.dataset).runs[0].findings.map(({ label }) => label);
  return {
    ...scenario,
    ...published,
    ids,
    addThread,
    addReply,
    readLabels,
    readRows: () => readBatches(scenario.dataset, 'triage'),
  };
}

test('a reply in a thread becomes one attributed row, however often it is collected', async () => {
  const { github, collect, ids, addThread, addReply, readRows } = await startReplyScenario();
  const start = Object.assign(addThread(ids[0]), { updated_at: getTimestampDaysAgo(20) });
  const comment = addReply(start, 'developer', '/false the caller checks it');
  addReply(start, 'developer', 'Thanks!');
  expect((await collect()).json()).toMatchObject({ labels: 1, ignoredReplies: [] });
  expect((await collect('--since', '2020-01-01')).json().labels).toBe(0);
  expect(readRows()).toEqual([
    {
      schemaVersion: 1,
      findingId: ids[0],
      validity: 'FALSE',
      evidence: 'the caller checks it',
      author: { id: 'developer', kind: 'human' },
      at: new Date(comment.created_at).toISOString(),
      source: comment.html_url,
    },
  ]);
  expect(github.requestsTo(/permission/)).toHaveLength(2);
});

test('a comment labels findings by reference, also after a later run', async () => {
  const { github, collect, ids, readRows } = await startReplyScenario();
  publishRun(github, { workflowRunId: 2 });
  const [first, second] = ids.map(computeFindingReference);
  github.addComment(
    1,
    createUser('maintainer'),
    `/true ${first}\n/fixed ${first} 9f8e7d6\n/planned \`${second.toUpperCase()}\``,
  );
  await collect();
  expect(readRows()).toMatchObject([
    { findingId: ids[0], validity: 'TRUE', action: 'FIXED', evidence: '9f8e7d6' },
    { findingId: ids[1], action: 'PLANNED' },
  ]);
  expect(readRows()[1]).not.toHaveProperty('validity');
});

test('reports why a reply is ignored', async () => {
  const { github, collect, ids, addThread, addReply, readRows, run } = await startReplyScenario();
  const reference = computeFindingReference(ids[0]);
  const otherPullFindingId = publishRun(github, { pullRequest: 2 }).findings[0].findingId;
  const causes = [
    [
      Object.assign(addReply(addThread(ids[0]), 'reader', '/true'), { author_association: 'MEMBER' }),
      'no write access',
    ],
    [addReply(addThread(ids[0]), 'outsider', '/true'), 'no write access'],
    [addReply(addThread(ids[0], createUser('outsider')), 'developer', '/true'), 'comment-authors'],
    [addReply(addThread(ids[0], { login: 'other[bot]', type: 'Bot' }), 'developer', '/true'), 'comment-authors'],
    [addReply(addThread(otherPullFindingId), 'developer', '/true'), 'not been collected'],
    [addReply(addThread(ids[0]), 'developer', '/fixed'), 'needs evidence'],
    [addReply(addThread(ids[0]), 'developer', '/true\n/false'), 'both TRUE and FALSE'],
    [github.addComment(1, createUser('developer'), '/true'), 'reference'],
    [github.addComment(2, createUser('developer'), `/true ${reference}`), 'no collected finding'],
  ];
  github.addComment(1, { login: 'maintainer', type: 'Bot' }, `/true ${reference}`);
  const marker = formatSummaryMarker({ reviewer: 'a', runId: run.runId, headSha: null, workflowRunId: 1 });
  github.addComment(1, createUser('maintainer'), `${marker}\n/true ${reference}`);
  const result = await collect();
  expect([result.code, readRows()]).toEqual([0, []]);
  expect(result.json().ignoredReplies).toEqual(
    causes.map(([{ id }, cause]) => expect.stringMatching(`${id} .*${cause}`)),
  );
  expect((await collect('--comment-authors', 'other[bot]')).json().labels).toBe(1);
});

test('an edit supersedes the earlier label and retracts the fields that it no longer sets', async () => {
  const { collect, ids, addThread, addReply, readRows } = await startReplyScenario();
  const comment = addReply(addThread(ids[0]), 'developer', '/true /planned');
  Object.assign(comment, { created_at: getTimestampDaysAgo(2), updated_at: getTimestampDaysAgo(2) });
  await collect();
  Object.assign(comment, { body: '/false', updated_at: getTimestampDaysAgo(0) });
  expect([(await collect()).json().labels, (await collect()).json().labels]).toEqual([1, 0]);
  expect(readRows()).toMatchObject([{ validity: 'TRUE' }, { validity: 'FALSE', action: null }]);
});

test('an edit of the reference moves the label, and removing the command retracts it', async () => {
  const { github, collect, ids, readRows } = await startReplyScenario();
  const comment = github.addComment(1, createUser('developer'), `/true ${computeFindingReference(ids[0])}`);
  Object.assign(comment, { created_at: getTimestampDaysAgo(3), updated_at: getTimestampDaysAgo(3) });
  await collect();
  Object.assign(comment, { body: `/true ${computeFindingReference(ids[1])}`, updated_at: getTimestampDaysAgo(2) });
  await collect();
  Object.assign(comment, { body: 'Never mind.', updated_at: getTimestampDaysAgo(1) });
  expect([(await collect()).json().labels, (await collect()).json().labels]).toEqual([1, 0]);
  expect(readRows().map(({ findingId, validity }) => [ids.indexOf(findingId), validity])).toEqual([
    [0, 'TRUE'],
    [0, null],
    [1, 'TRUE'],
    [1, null],
  ]);
});

const setCommentAge = (comment, days) =>
  Object.assign(comment, { created_at: getTimestampDaysAgo(days), updated_at: getTimestampDaysAgo(days) });

test('deleting a reply retracts its labels once, and only after GitHub returns 404', async () => {
  const { github, collect, ids, addThread, addReply, readLabels } = await startReplyScenario();
  setCommentAge(addReply(addThread(ids[0]), 'developer', '/true /planned'), 8);
  setCommentAge(github.addComment(1, createUser('developer'), `/false ${computeFindingReference(ids[1])}`), 8);
  github.addComment(1, createUser('developer'), 'Merging.');
  await collect();
  expect((await collect()).json().labels).toBe(0);
  github.reviewComments.pop();
  github.comments.shift();
  github.fail(/comments\/\d+$/, { status: 403, times: 2 });
  expect(await collect()).toMatchObject({ code: 1 });
  expect(readLabels()).toMatchObject([{ validity: 'TRUE' }, { validity: 'FALSE' }]);
  expect([(await collect()).json().labels, (await collect()).json().labels]).toEqual([2, 0]);
  expect(readLabels()).toMatchObject([{ validity: null, action: null }, { validity: null }]);
});

test("editing an old addReply does not override its author's later label", async () => {
  const { collect, ids, addThread, addReply, readLabels } = await startReplyScenario();
  const [corrected, retracted] = ids.map((id) => {
    const start = addThread(id);
    setCommentAge(addReply(start, 'developer', '/false'), 3);
    return setCommentAge(addReply(start, 'developer', '/true /fixed 0000000'), 5);
  });
  await collect();
  Object.assign(corrected, { body: '/true /fixed 9f8e7d6', updated_at: getTimestampDaysAgo(0) });
  Object.assign(retracted, { body: 'See below.', updated_at: getTimestampDaysAgo(0) });
  await collect();
  expect(readLabels()).toMatchObject([
    { validity: 'FALSE', action: 'FIXED' },
    { validity: 'FALSE', action: null },
  ]);
  expect(readLabels()[0].rows.findLast(({ action }) => action).evidence).toBe('9f8e7d6');
});

test('two datasets that collect one reply merge into one row', async () => {
  const { dataset, env, collect, ids, addThread, addReply, readRows } = await startReplyScenario();
  addReply(addThread(ids[0]), 'developer', '/true');
  await Promise.all([collect(), runCli(['collect', 'acme/shop', '--dataset', `${dataset}-2`], { env })]);
  cpSync(`${dataset}-2/triage`, `${dataset}/triage`, { recursive: true });
  expect(readRows()).toHaveLength(1);
});

test("keeps a addReply pending while its run or its author's permission cannot be fetched", async () => {
  const { github, collect, ids, addThread, addReply, artifact } = await startReplyScenario();
  publishRun(github, { workflowRunId: 2 });
  addReply(addThread(ids[0]), 'developer', '/true').updated_at = getTimestampDaysAgo(5);
  github.fail(new RegExp(`${artifact.id}/zip`), { status: 400 });
  expect((await collect()).json()).toMatchObject({ labels: 0, ignoredReplies: [] });
  github.fail(/permission/, { status: 403 });
  expect((await collect()).json()).toMatchObject({ runs: 1, labels: 0, faults: [expect.stringContaining('403')] });
  expect((await collect()).json()).toMatchObject({ labels: 1, faults: [] });
});

test('paginates when more than one page of comments has the same timestamp', async () => {
  const { github, collect, ids } = await startReplyScenario();
  const bodies = Array.from({ length: 350 }, (_, index) =>
    index % 50 === 49 ? `/true ${computeFindingReference(ids[0])}` : 'Fine.',
  );
  const times = [getTimestampDaysAgo(3), getTimestampDaysAgo(2), getTimestampDaysAgo(1)];
  bodies.forEach((body, index) => {
    github.addComment(1, createUser('developer'), body).updated_at = times[Math.floor(index / 130)];
  });
  expect((await collect()).json().labels).toBe(7);
});

test("a addReply supersedes a future-dated label under its author's alias", async () => {
  const { dataset, collect, ids, addThread, addReply, readLabels } = await startReplyScenario();
  await collect();
  const author = { id: 'Lead Developer', kind: 'human' };
  writeBatch(dataset, 'triage', [
    { schemaVersion: 1, findingId: ids[0], validity: 'TRUE', author, at: getTimestampDaysAgo(-1) },
  ]);
  await runCli(['alias', 'developer', '--author', author.id, '--dataset', dataset]);
  addReply(addThread(ids[0]), 'developer', '/false');
  expect((await collect('--since', '2020-01-01')).json().labels).toBe(1);
  expect(readLabels()[0]).toMatchObject({ validity: 'FALSE', disputed: [] });
});

test.each([
  ['/true', [['TRUE'], [], '']],
  ['  /False: the caller checks it\r\nsee cart.js', [['FALSE'], [], 'the caller checks it\nsee cart.js']],
  ['Good catch.\n/true /fixed 1a2b3c4', [['TRUE'], ['FIXED'], '1a2b3c4']],
  ['`/planned 1a2b3c4` next week', [[], ['PLANNED'], '1a2b3c4 next week']],
  ['/false it is not /true', [['FALSE'], [], 'it is not /true']],
  ['```\n/true\n```\n/dismissed\n\n> /false', [[], ['DISMISSED'], '']],
])('reads %j', (body, [validities, actions, rest]) => {
  expect(parseReplyCommands(body)).toEqual([{ validities, actions, rest }]);
});

test.each(['true', 'Is this /true?', '/true?', '/truest', '/fixed/path.js', '<!--\n/true\n-->', '    /true'])(
  'finds no command in %j',
  (body) => expect(parseReplyCommands(body)).toEqual([]),
);

test('parses commands in any letter case, with any line ending and surrounding text', () => {
  const prose = fc.stringMatching(/^[a-z][a-z ,./]{0,30}$/).map((text) => text.trim());
  const commandLine = fc.tuple(fc.mixedCase(fc.constantFrom(...VALIDITIES, ...ACTIONS)), prose);
  fc.assert(
    fc.property(prose, fc.array(commandLine), fc.constantFrom('\n', '\r\n', '\n\n'), (opening, entries, lineEnd) => {
      const parsed = parseReplyCommands(
        [opening, ...entries.map(([command, evidence]) => `/${command} ${evidence}`)].join(lineEnd),
      );
      expect(parsed.map(({ validities, actions, rest }) => [...validities, ...actions, rest])).toEqual(
        entries.map(([command, evidence]) => [command.toUpperCase(), evidence]),
      );
    }),
  );
});

test('parses at most one command line per slash in arbitrary text', () => {
  const piece = fc.oneof(fc.constantFrom('/true', '`', '\n', '\r', '<!--', '-->', ' '), fc.string({ unit: 'binary' }));
  fc.assert(
    fc.property(fc.string({ unit: piece }), (body) => parseReplyCommands(body).length < body.split('/').length),
  );
});

test('ignores commands in block quotes and code fences', () => {
  const lines = fc.array(fc.oneof(fc.constantFrom('/true', '/fixed abc', '```', '~~~', ''), fc.string()));
  fc.assert(
    fc.property(lines, (entries) => {
      expect(parseReplyCommands(entries.map((line) => `> ${line}`).join('\n'))).toEqual([]);
      expect(parseReplyCommands(['`'.repeat(20), ...entries].join('\n'))).toEqual([]);
    }),
  );
});

const findingIds = ['run:1', 'run:2'];
const [A, B] = findingIds.map(computeFindingReference);

test.each([
  [`/true ${A} /fixed 9f8e7d6`, ['run:1 TRUE FIXED 9f8e7d6']],
  [`/false ${A}, ${B} the caller checks`, ['run:1 FALSE the caller checks', 'run:2 FALSE the caller checks']],
  [`/true ${A} and ${B}`, ['run:1 TRUE', 'run:2 TRUE']],
  [`/true ${A} /false ${B} no`, ['run:1 TRUE', 'run:2 FALSE no']],
  [`- /true ref \`${A}\`\n- /planned ${B}`, ['run:1 TRUE', 'run:2 PLANNED']],
])('%j labels every finding that it names', (body, expected) => {
  const labels = resolveReplyLabels(parseReplyCommands(body), { findingIds, threadFindingId: null });
  expect(labels.map((label) => Object.values(label).filter(Boolean).join(' '))).toEqual(expected);
});
