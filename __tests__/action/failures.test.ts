import { expect, test, vi } from 'vitest';
import { computeReviewerKey } from '../../src/github/comments.ts';
import { ACTIONS_BOT } from '../support/fake-github/server.ts';
import { buildNumberedLines, createRepositoryWithChange } from '../support/git.ts';
import { buildAnswerFinding, createFakeSha } from '../support/records.ts';
import {
  createDeferredReply,
  getAnnotationMessages,
  ONE_FINDING,
  readLastArtifact,
  startTestScenario,
} from './harness.ts';

const NO_KEY = { 'api-key': '' };

test.each([
  ['auth_error', { inputs: { 'api-key': 'an-expired-dummy-key' } }],
  ['no_credentials', { inputs: NO_KEY }],
  ['invalid_output', { reply: { text: 'Looks good to me!' } }],
  ['empty_output', { reply: { text: '' } }],
  ['output_truncated', { reply: { text: '{"findings":[', stop: 'length' } }],
  ['schema_violation', { reply: { findings: [buildAnswerFinding(), buildAnswerFinding({ line: 0 })] } }],
  ['self_labelled', { reply: { findings: [buildAnswerFinding({ validity: 'TRUE' })] } }],
  ['refused', { reply: { text: 'I cannot help with that.', stop: 'refusal' } }],
  ['rate_limited', { reply: { status: 429 }, inputs: { 'max-retries': 0 } }],
  ['reviewer_exit', { inputs: { reviewer: 'command', command: 'exit 3', name: 'openai/scripted' } }],
  ['provider_error', { reply: { status: 500 }, inputs: { 'max-retries': 0 } }],
  ['timeout', { reply: { hang: true }, inputs: { 'timeout-seconds': 1 } }],
  ['commit_unavailable', { inputs: { head: createFakeSha('force-pushed away') } }],
  ['invalid_options', { inputs: { 'context-lines': 'many' } }],
])('%s fails the step, is uploaded, and replaces an earlier "no findings"', async (reason, { reply, inputs }) => {
  const { review, github, setReply } = await startTestScenario();
  const marker = `<!-- reviewset:summary reviewer=${computeReviewerKey('openai/scripted')} run=0 head=${createFakeSha('old')} order=0 -->`;
  github.addComment(7, ACTIONS_BOT, `${marker}\nNo findings`);
  if (reply) setReply(reply);
  const result = await review({ inputs });

  expect(result).toMatchObject({ code: 1, outputs: { status: 'failed', reason, 'finding-count': 'unknown' } });
  const { run, files } = await readLastArtifact(github);
  expect(run).toMatchObject({ status: 'failed', findingCount: null });
  expect(files).not.toHaveProperty(['findings.ndjson']);
  expect(getAnnotationMessages(result, 'error')).toEqual([expect.stringContaining(reason)]);
  expect(github.comments).toHaveLength(1);
  for (const markdown of [result.summary, github.comments[0].body]) {
    expect(markdown).toMatch(/FAILED: finding count unknown[\s\S]*What to do/);
    expect(markdown).not.toMatch(/no findings|out of date/i);
  }
  if (reason === 'no_credentials') expect(result.summary).toContain('`api-key`');
});

test('a partial review names the missed file and fails the step, unless fail-on-error is false', async () => {
  const change = createRepositoryWithChange(
    {},
    { 'a.js': buildNumberedLines('alpha', 60), 'b.js': buildNumberedLines('beta', 60) },
  );
  const findings = [buildAnswerFinding({ path: 'a.js' })];
  const reply = ({ text }) => (text.includes('beta 1') ? { text: 'Sorry.' } : { findings });
  const { review } = await startTestScenario({ change, reply });
  const inputs = { 'max-part-bytes': 1200 };
  const strict = await review({ inputs });
  expect(strict).toMatchObject({ code: 1, outputs: { status: 'partial', 'finding-count': '1' } });
  expect(strict.summary).toMatch(/Partial review: 1 file missed[\s\S]*<details open>[\s\S]*`b.js` \| missed/);
  const lenient = await review({ inputs: { ...inputs, 'fail-on-error': false } });
  expect(lenient).toMatchObject({ code: 0, outputs: { status: 'partial' } });
  expect(getAnnotationMessages(lenient, 'error')).toEqual([]);
});

test('lists every invalid input in the summary, and sends no model or git request', async () => {
  const { review, model, github } = await startTestScenario();
  const { code, summary } = await review({
    inputs: { comment: 'yes', 'timeout-seconds': '3m', 'fail-on-error': false },
  });
  expect(code).toBe(1);
  expect(summary).toContain('`comment` is "yes"; expected one of summary, inline, none.');
  expect(summary).toContain('`timeout-seconds` is "3m"');
  expect([...model.requests, ...github.requestsTo(/git-upload-pack/), ...github.comments]).toEqual([]);
});

test.each([
  ['No model is set', { inputs: { model: '' } }],
  ['expected PROVIDER/ID', { inputs: { model: 'gpt' } }],
  ['The schedule event has no commit range to review. Set `base`', { eventName: 'schedule', event: {} }],
])('the summary contains "%s"', async (message, job) => {
  const { code, summary, outputs } = await (await startTestScenario()).review(job);
  expect([code, outputs.reason]).toEqual([1, 'invalid_options']);
  expect(summary).toContain(message);
});

test.each([
  ['a fork', { from: 'contributor/shop' }, {}],
  ['a fork', { from: null }, { model: 'openai-compatible/hosted' }],
  ['a fork', { from: 'contributor/shop' }, { model: 'openai-compatible/hosted', 'base-url': '' }],
  ['Dependabot', { author: 'dependabot[bot]' }, {}],
])(
  'skips a pull request from %s that has no key, with only a notice (%j, %j)',
  async (restrictedFor, origin, inputs) => {
    const { review, github, pullEvent } = await startTestScenario();
    github.permissions['pull-requests'] = 'read';
    const result = await review({ event: pullEvent(origin), inputs: { ...NO_KEY, ...inputs } });
    expect(result).toMatchObject({
      code: 0,
      outputs: { status: 'skipped', reason: 'no_credentials', 'finding-count': 'unknown' },
    });
    expect(result.summary).toMatch(
      new RegExp(`Skipped: nothing was reviewed[\\s\\S]*for ${restrictedFor}[\\s\\S]*pull_request_target`),
    );
    expect(result.annotations).toMatchObject([{ command: 'notice' }]);
    expect((await readLastArtifact(github)).run.status).toBe('skipped');
  },
);

/** Starts the main step, sends it `signal` once `waitForTrigger` resolves, then runs the post step. */
async function killJob(job, signal, waitForTrigger) {
  const running = job.startMain();
  await waitForTrigger();
  running.child.kill(signal);
  const main = await running.finished;
  return { main, post: await job.startPost(main.state).finished };
}

// Windows has no signals that a process can handle.
test.skipIf(process.platform === 'win32').each([
  ['SIGINT', 130],
  ['SIGTERM', 143],
])('%s finalises and publishes the run as cancelled, and the post step does nothing', async (signal, code) => {
  const { reply, requested } = createDeferredReply();
  const { job, github } = await startTestScenario({ reply });
  const { main, post } = await killJob(job(), signal, () => requested);
  expect(main).toMatchObject({ code, outputs: { status: 'cancelled', 'finding-count': 'unknown' } });
  expect(github.artifacts).toHaveLength(1);
  expect(github.comments[0].body).toContain('Cancelled: finding count unknown');
  expect(post.log).toBe('');
});

test('after SIGKILL, the post step finalises, uploads and reports the run', async () => {
  const { reply, requested } = createDeferredReply();
  const { job, github, change } = await startTestScenario({ reply });
  const { post } = await killJob(job(), 'SIGKILL', () => requested);
  const { run, files } = await readLastArtifact(github);
  expect(run).toMatchObject({ reason: { code: 'interrupted' }, findingCount: null, headSha: change.head });
  expect(files['change.patch']).toContain('items.length - 1');
  for (const markdown of [post.summary, github.comments[0].body]) expect(markdown).toContain('finding count unknown');
});

test.each([
  ['the upload', /PUT \/account/],
  ['the comment', /POST .*issues.*comments$/],
])('after SIGKILL during %s, the post step completes publishing without duplicates', async (_, route) => {
  const { job, github } = await startTestScenario({ reply: ONE_FINDING });
  github.fail(route, { hang: true, afterEffect: true });
  const waitForTrigger = () => vi.waitFor(() => expect(github.requestsTo(route)).toHaveLength(1), { timeout: 60_000 });
  const { post } = await killJob(job({ inputs: { comment: 'inline' } }), 'SIGKILL', waitForTrigger);
  expect(post.code).toBe(0);
  expect([github.artifacts.length, github.comments.length, github.reviews.length]).toEqual([1, 1, 1]);
  expect((await readLastArtifact(github)).run).toMatchObject({ status: 'completed', findingCount: 1 });
});

test('the post step records a run when the main step was killed before writing one', async () => {
  const { job, github, model } = await startTestScenario();
  await job().startPost({}).finished;
  expect((await readLastArtifact(github)).run).toMatchObject({ reason: { code: 'interrupted' }, pullRequest: 7 });
  expect(model.requests).toEqual([]);
});

const COMMAND_INPUTS = { reviewer: 'command', model: '', 'base-url': '', 'api-key': '' };
const FAILING_STEP = { ...COMMAND_INPUTS, command: 'exit 3' };
const PASSING_STEP = { ...COMMAND_INPUTS, command: `echo '{"findings":[]}' > "$REVIEWSET_RESULT"` };
const getHeadlines = ({ comments }) => comments.map(({ body }) => /FAILED|No findings/.exec(body)[0]);

test('finding-count is 0 only after a completed review', async () => {
  const change = createRepositoryWithChange({}, { 'a.js': 'a\n', 'b.sql': Buffer.from('select 1;\n', 'utf16le') });
  const { review } = await startTestScenario({ change });
  const getOutputs = async (inputs) => (await review({ inputs: { comment: 'none', ...inputs } })).outputs;
  expect(await getOutputs(FAILING_STEP)).toMatchObject({ status: 'failed', 'finding-count': 'unknown' });
  expect(await getOutputs({})).toMatchObject({ status: 'partial', 'finding-count': 'unknown' });
  expect(await getOutputs({ exclude: '*.sql' })).toMatchObject({ status: 'completed', 'finding-count': '0' });
});

test('two unnamed command steps keep one comment each across pushes and edits', async () => {
  const { review, github, push } = await startTestScenario();
  const runWorkflow = async (workflowRunId, steps) => {
    for (const inputs of steps) await review({ workflowRunId, inputs });
  };
  await runWorkflow(1, [FAILING_STEP, PASSING_STEP]);
  expect(getHeadlines(github)).toEqual(['FAILED', 'No findings']);

  const head = push({ 'second.js': 'second\n' });
  await runWorkflow(2, [PASSING_STEP, { ...FAILING_STEP, command: 'exit 4' }]);
  expect(getHeadlines(github)).toEqual(['FAILED', 'No findings']);
  for (const { body } of github.comments) expect(body).toContain(`head=${head}`);
});

test('two steps that run one command with different environments get a comment each', async () => {
  const { review, github } = await startTestScenario();
  const inputs = { ...PASSING_STEP, command: `test "$MODE" = pass && ${PASSING_STEP.command}`, 'pass-env': 'MODE' };
  for (const mode of ['fail', 'pass']) {
    await review({ workflowRunId: 1, inputs, env: { MODE: mode, GITHUB_ACTION: `step_${mode}` } });
  }
  expect(getHeadlines(github)).toEqual(['FAILED', 'No findings']);
});

test('the comment and the job summary state lossy decoding', async () => {
  const change = createRepositoryWithChange({}, { 'a.c': Buffer.from('// \x82\xb1\x82\xf1\nint a;\n', 'latin1') });
  const { review, github } = await startTestScenario({ change });
  const { summary } = await review();
  for (const markdown of [summary, github.comments[0].body]) expect(markdown).toMatch(/WARNING\][^#]*lossy decoding/);
});
