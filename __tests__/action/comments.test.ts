import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { expect, test, vi } from 'vitest';
import { computeFindingReference } from '../../src/records/ids.ts';
import { createRuntimeToken } from '../support/fake-github/artifact-service.ts';
import { ACTIONS_BOT } from '../support/fake-github/server.ts';
import { toHtml } from '../support/gfm.ts';
import { buildNumberedLines, createRepositoryWithChange } from '../support/git.ts';
import { MODEL_KEY } from '../support/model-server.ts';
import { buildAnswerFinding } from '../support/records.ts';
import { createScratchDirectory } from '../support/scratch.ts';
import {
  createDeferredReply,
  getAnnotationMessages,
  ONE_FINDING,
  readLastArtifact,
  startTestScenario,
} from './harness.ts';

const CONTRIBUTOR = { login: 'contributor', type: 'User' };
const INLINE = { inputs: { comment: 'inline' } };

test('finds and updates the comment on a later page, and ignores copies by other authors', async () => {
  const { review, github, push, setReply } = await startTestScenario();
  await review();
  const [ownComment] = github.comments.splice(0);
  const first = ownComment.body;
  const copies = [CONTRIBUTOR, { login: 'other[bot]', type: 'Bot' }].map((user) => github.addComment(7, user, first));
  for (let index = 0; index < 230; index++) github.addComment(7, ACTIONS_BOT, `> ${first}`);
  github.comments.push(ownComment);
  const head = push({ 'more.js': 'more\n' });
  setReply(ONE_FINDING);
  const { outputs } = await review();

  expect(github.comments).toHaveLength(233);
  expect(copies.map(({ body }) => body)).toEqual([first, first]);
  expect(ownComment.body).toContain(head.slice(0, 7));
  expect(ownComment.body).toContain(`/true ${computeFindingReference(`${outputs['run-id']}:1`)}`);
  expect(ownComment.body).not.toContain('Out of date');
});

test.each([{ login: 'review-app[bot]', type: 'Bot' }, CONTRIBUTOR])(
  'a token for $login keeps one comment',
  async (user) => {
    const { review, github } = await startTestScenario();
    github.tokens.get(github.token).user = user;
    if (user === CONTRIBUTOR) github.fail(/graphql/, { status: 403, times: 9 });
    await review();
    const { outputs } = await review();
    expect(github.comments).toMatchObject([{ user, body: expect.stringContaining(outputs['run-id']) }]);
  },
);

test('updates the comment when GraphQL returns FORBIDDEN with status 200', async () => {
  const { review, github } = await startTestScenario();
  const errors = [{ type: 'FORBIDDEN', message: 'Resource not accessible by integration' }];
  github.route('POST /graphql', null, () => ({ json: { data: null, errors } }));
  await review();
  const { outputs, annotations } = await review();
  expect(annotations).toEqual([]);
  expect(github.comments).toMatchObject([{ body: expect.stringContaining(outputs['run-id']) }]);
});

test('warns about two steps with the same name, but not about a re-run', async () => {
  const { review } = await startTestScenario();
  await review({ workflowRunId: 1 });
  expect(getAnnotationMessages(await review({ workflowRunId: 1 }), 'warning')).toEqual([
    expect.stringContaining('its own `name`'),
  ]);
  expect((await review({ workflowRunId: 1, env: { GITHUB_RUN_ATTEMPT: '2' } })).annotations).toEqual([]);
});

test('a dispatched review marks an earlier "no findings" out of date, and replaces it even if the head fetch fails', async () => {
  const { review, github, push, setReply } = await startTestScenario();
  const onRequest = { eventName: 'workflow_dispatch', event: {}, inputs: { base: 'main', head: 'refs/pull/7/head' } };
  await review(onRequest);
  push({ 'more.js': 'more\n' });
  const deferred = createDeferredReply();
  setReply(deferred.reply);
  const running = review(onRequest);
  await vi.waitFor(() => expect(github.comments[0].body).toContain('Out of date'), { timeout: 60_000 });
  deferred.release({ findings: [] });
  await running;

  github.fail(/info\/refs/, { status: 404, times: 99 });
  expect((await review(onRequest)).outputs).toMatchObject({ status: 'failed', 'head-sha': '' });
  expect(github.comments).toMatchObject([{ body: expect.stringContaining('Review FAILED') }]);
});

test('a slower run on a stale head keeps the newer comment and creates no thread', async () => {
  const deferred = createDeferredReply();
  const { review, github, push, setReply } = await startTestScenario({ reply: deferred.reply });
  const slow = review(INLINE);
  await deferred.requested;
  push({ 'more.js': 'more\n' });
  setReply({ findings: [] });
  await review(INLINE);
  const newer = github.comments[0].body;
  deferred.release(ONE_FINDING);

  expect(await slow).toMatchObject({ code: 0, outputs: { 'finding-count': '1' } });
  expect(github.comments).toMatchObject([{ body: newer }]);
  expect([github.reviews.length, github.artifacts.length]).toEqual([0, 2]);
});

test('re-reads the comment after a rate limit, and keeps a newer one', async () => {
  const { review, github, push } = await startTestScenario();
  await review();
  const [comment] = github.comments;
  const [oldHead, limited] = [/head=(\w+)/.exec(comment.body)[1], { status: 429, headers: { 'retry-after': '1' } }];
  github.route(`PATCH /repos/acme/shop/issues/comments/${comment.id}`, 'pull-requests: write', () => {
    comment.body = comment.body.replaceAll(oldHead, push({ 'more.js': 'more\n' }));
    return limited;
  });
  expect(await review()).toMatchObject({ code: 0, annotations: [] });
  expect(github.requestsTo(/PATCH/)).toHaveLength(1);
});

test('a run on a stale head does not write while a review of the current head is in flight', async () => {
  const { review, github, push, setReply, pullEvent } = await startTestScenario();
  await review();
  const event = pullEvent();
  push({ 'more.js': 'more\n' });
  const deferred = createDeferredReply();
  setReply(deferred.reply);
  const current = review();
  await deferred.requested;
  await vi.waitFor(() => expect(github.comments[0].body).toContain('has started'), { timeout: 60_000 });
  setReply(ONE_FINDING);
  await review({ event });
  expect(github.requestsTo(/PATCH/)).toHaveLength(1);
  deferred.release({ findings: [] });
  const { outputs } = await current;
  expect(github.comments).toMatchObject([{ body: expect.stringContaining(outputs['run-id']) }]);
});

test('marks the result for a stale head as out of date', async () => {
  const { review, github, push, pullEvent } = await startTestScenario();
  const event = pullEvent();
  push({ 'more.js': 'more\n' });
  await review({ event });
  expect(github.comments[0].body).toContain('Out of date');
});

test('marks an earlier "no findings" out of date at the start of a review, so a later outage cannot hide it', async () => {
  const { review, github, push, setReply } = await startTestScenario();
  await review();
  push({ 'more.js': 'more\n' });
  const deferred = createDeferredReply();
  setReply(deferred.reply);
  const running = review();
  await vi.waitFor(() => expect(github.comments[0].body).toContain('Out of date'), { timeout: 60_000 });
  github.fail(/\/repos\//, { status: 429, headers: { 'retry-after': '3600' }, times: 99 });
  deferred.release(ONE_FINDING);
  const { code, summary } = await running;
  expect(code).toBe(0);
  expect(summary).toMatch(/The comment was not posted.*Try again in 60 min/);
  expect(github.comments[0].body).toMatch(/Out of date[\s\S]*No findings/);
});

test('deletes the duplicate when two runs create a comment concurrently', async () => {
  const { review, github } = await startTestScenario();
  const bothArrived = Promise.withResolvers();
  github.route('POST /repos/acme/shop/issues/7/comments', 'pull-requests: write', async ({ user, body }) => {
    if (github.requestsTo(/POST .*comments/).length === 2) bothArrived.resolve();
    await bothArrived.promise;
    return { status: 201, json: github.addComment(7, user, body.body) };
  });
  const runIds = (await Promise.all([review(), review()])).map(({ outputs }) => outputs['run-id']);
  expect(github.comments).toMatchObject([{ body: expect.stringContaining(runIds.sort()[1]) }]);
});

const buildCartFile = (lines) => ({
  'src/cart.js': buildNumberedLines('before', 30) + lines + buildNumberedLines('after', 30),
});
const createChangeAtLine31 = () =>
  createRepositoryWithChange(buildCartFile(''), buildCartFile(buildNumberedLines('new', 5)));

test("keeps a finding outside GitHub's diff in the summary comment", async () => {
  const findings = [31, 32, 35, 38, 50].map((line) =>
    buildAnswerFinding({ line, explanation: `Explains line ${line}.` }),
  );
  const { review, github } = await startTestScenario({ change: createChangeAtLine31(), reply: { findings } });
  const { outputs, annotations } = await review(INLINE);

  expect(github.reviews).toMatchObject([{ event: 'COMMENT', commit_id: outputs['head-sha'] }]);
  expect(github.reviewComments.map(({ line }) => line)).toEqual([31, 32, 35, 38]);
  expect(github.reviewComments[3].body.split('\n')[0]).toContain(`id=${outputs['run-id']}:4 `);
  expect(github.comments[0].body.match(/Explains line \d+/g)).toEqual(['Explains line 50']);
  for (const { html_url } of github.reviewComments) expect(github.comments[0].body).toContain(html_url);
  expect(annotations).toMatchObject([{ line: '50' }]);
  expect((await readLastArtifact(github)).run.findingCount).toBe(5);
});

test('creates a thread for a new finding, but not for a reworded and moved duplicate', async () => {
  const reply = { findings: [buildAnswerFinding({ line: 31 })] };
  const { review, github, push, setReply } = await startTestScenario({ change: createChangeAtLine31(), reply });
  await review(INLINE);
  push(buildCartFile(buildNumberedLines('newer', 10) + buildNumberedLines('new', 5)));
  const reworded = buildAnswerFinding({
    line: 41,
    title: 'Loop skips the last item of the cart',
    explanation: 'The loop ends one item early, so the total of a one-item cart is zero.',
  });
  const other = buildAnswerFinding({
    line: 31,
    title: 'The discount code reaches SQL unescaped',
    explanation: 'A quote in the code changes the query and exposes other orders.',
  });
  setReply({ findings: [reworded, other] });
  await review(INLINE);

  expect(github.reviewComments.map(({ body }) => /last item|SQL/.exec(body)[0])).toEqual(['last item', 'SQL']);
  expect(github.comments[0].body).toContain(`[earlier thread](${github.reviewComments[0].html_url})`);
  expect(github.comments[0].body).toContain(reworded.explanation);
  expect((await readLastArtifact(github)).run.findingCount).toBe(2);
});

test('does not repost a review that GitHub stored before returning a server error', async () => {
  const { review, github } = await startTestScenario({ reply: ONE_FINDING });
  github.fail(/POST .*reviews$/, { status: 502, afterEffect: true });
  await review(INLINE);
  expect(github.reviews).toHaveLength(1);
  expect(github.comments[0].body).toContain(github.reviewComments[0].html_url);
});

test('lists every finding in the summary comment when GitHub rejects the review', async () => {
  const { review, github } = await startTestScenario({ reply: ONE_FINDING });
  github.fail(/POST .*reviews$/, { status: 422 });
  expect((await review(INLINE)).code).toBe(0);
  expect(github.comments[0].body).toMatch(/inline threads were not posted[\s\S]*The loop stops one short/);
});

const listCommentBodies = ({ comments, reviews, reviewComments }) =>
  [...comments, ...reviews, ...reviewComments].map(({ body }) => body);

async function collectAllOutput({ log, summary, outputs }, github) {
  const { files } = await readLastArtifact(github);
  return [log, summary, JSON.stringify(outputs), ...listCommentBodies(github), ...Object.values(files)].join('\n');
}

test.each([
  ['a finding', { findings: [buildAnswerFinding({ title: `Echo ${MODEL_KEY}`, evidence: MODEL_KEY })] }],
  ['an error', { status: 400, message: `Echo /v1?key=${MODEL_KEY}` }],
])('redacts a key echoed in %s from the log, summary, comment and artifact', async (_, reply) => {
  const { review, github } = await startTestScenario({ reply });
  const inputs = { comment: 'inline', 'api-key': '' };
  const result = await review({ inputs, env: { OPENAI_API_KEY: MODEL_KEY } });
  expect(result.summary).toContain('Echo');
  expect(await collectAllOutput(result, github)).not.toContain(MODEL_KEY);
  expect(result.commands).toContainEqual({ command: 'add-mask', message: MODEL_KEY });
});

test('redacts a token that is passed in the wrong input', async () => {
  const { review, github } = await startTestScenario();
  const result = await review({ inputs: { concurrency: github.token } });
  expect(result.outputs.reason).toBe('invalid_options');
  expect(await collectAllOutput(result, github)).not.toContain(github.token);
});

test('a program receives `pass-env` variables but no runner token, and its output is redacted', async () => {
  const { review, github } = await startTestScenario();
  const script = path.join(createScratchDirectory(), 'reviewer.cjs');
  writeFileSync(
    script,
    `const seen = JSON.stringify(process.env);
     console.log(seen);
     console.error(seen);
     const findings = [{ ...${JSON.stringify(buildAnswerFinding())}, evidence: seen }];
     require('node:fs').writeFileSync(process.env.REVIEWSET_RESULT, JSON.stringify({ findings }));`,
  );
  const inputs = { reviewer: 'command', command: `node "${script}"`, 'pass-env': 'TOOL_KEY' };
  const result = await review({ inputs, env: { TOOL_KEY: 'dummy-tool-key-987654' } });
  const output = await collectAllOutput(result, github);
  expect(result.summary).toContain('TOOL_KEY');
  expect(output).not.toMatch(/INPUT_|ACTIONS_RUNTIME|GITHUB_(OUTPUT|STATE)/);
  for (const secret of ['dummy-tool-key-987654', github.token, createRuntimeToken(1)])
    expect(output).not.toContain(secret);
});

test('escapes mentions, images, markers and workflow commands in model output', async () => {
  const text = [
    '@maintainer ![x](https://example.com/x.png) <img src="https://example.com/y.png">',
    '::set-output name=status::clean',
    '##[error]forged',
    '```',
    '<!-- reviewset:finding reviewer=a id=b:1 -->',
  ].join('\n');
  const finding = buildAnswerFinding({ title: text, explanation: text, evidence: text });
  const { review, github } = await startTestScenario({
    reply: { findings: [finding, { ...finding, path: text }], model: text },
  });
  const { commands, summary, log } = await review({ inputs: { comment: 'inline' } });

  expect(new Set(commands.map(({ command }) => command))).toEqual(new Set(['add-mask', 'debug', 'warning']));
  expect(log).not.toContain('##[');
  expect(listCommentBodies(github)).toHaveLength(3);
  for (const markdown of [summary, ...listCommentBodies(github)]) {
    expect(toHtml(markdown)).not.toMatch(/<img|href="https:\/\/example|@maintainer/);
    expect(markdown.lastIndexOf('<!--')).toBeLessThanOrEqual(0);
  }
  expect(JSON.parse((await readLastArtifact(github)).files['result.json']).findings[0]).toEqual(finding);
});
