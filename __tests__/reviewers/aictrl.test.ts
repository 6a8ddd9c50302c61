import path from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { buildNumberedLines, createRepositoryWithChange } from '../support/git.ts';
import { MODEL_KEY, startModelServer } from '../support/model-server.ts';
import { buildAnswerFinding } from '../support/records.ts';
import {
  buildAictrlToolCalls,
  buildFailedRun,
  buildNodeCommand,
  createShim,
  FAKE_AICTRL_PATH,
  runProgramReview,
} from './program-harness.ts';

const AICTRL = { reviewer: 'aictrl', model: 'openai-compatible/org/small' };

async function runAictrlReview(script, { repository, options, env: extra } = {}) {
  const model = await startModelServer(script, { key: MODEL_KEY });
  onTestFinished(model.close);
  const executable = createShim(`"${process.execPath}" "${FAKE_AICTRL_PATH}"`);
  const env = { OPENAI_COMPATIBLE_API_KEY: MODEL_KEY, ...extra };
  return {
    ...(await runProgramReview({ ...AICTRL, executable, 'base-url': model.baseUrl, ...options }, { repository, env })),
    model,
  };
}

test('an answer delivered as the prompt says is recorded, with version, tokens and cost', async () => {
  const { run, findings, stored, model } = await runAictrlReview(
    buildAictrlToolCalls({ findings: [buildAnswerFinding()] }),
  );
  expect(model.requests[0].text).toMatch(/file answer\.json.*StructuredOutput.*"path":"answer\.json".*"severity"/s);
  expect(model.requests).toHaveLength(1);
  expect(findings).toMatchObject([buildAnswerFinding()]);
  expect(run).toMatchObject({
    status: 'completed',
    exitCode: 0,
    servedModels: null,
    reviewer: { cliVersion: '0.5.4' },
  });
  expect(run.usage).toEqual({
    inputTokens: 1000,
    outputTokens: 50,
    cacheReadTokens: 200,
    cacheWriteTokens: 100,
    reasoningTokens: 20,
    costUsd: 0.875,
  });
  expect(stored('events.ndjson')).toContain('invocation_complete');
});

test('a 100 KB prompt is passed intact through a shim', async () => {
  const repository = createRepositoryWithChange({}, { 'big.js': buildNumberedLines('row', 10_000) });
  const { run, model } = await runAictrlReview(buildAictrlToolCalls({ findings: [] }), { repository });
  expect(run).toMatchObject({ status: 'completed', findingCount: 0 });
  expect(model.requests[0].text.match(/row \d+/g)).toHaveLength(10_000);
});

test('the model may write its answer and nothing else is allowed', async () => {
  const toolCalls = ['bash', 'read', 'write'].map((name) => ({ name, input: { filePath: 'other.js', content: '' } }));
  const { run, stored } = await runAictrlReview([{ toolCalls }, buildAictrlToolCalls({ findings: [] })]);
  expect(run.status).toBe('completed');
  expect(stored('events.ndjson').match(/permission_rejected/g)).toHaveLength(3);
});

test('a GPT model can write its answer with the tool that it gets', async () => {
  const options = { model: 'openai-compatible/gpt-5.5' };
  expect((await runAictrlReview(buildAictrlToolCalls({ findings: [] }, 'apply_patch'), { options })).run.status).toBe(
    'completed',
  );
});

test.each([
  [429, 'rate_limited'],
  [500, 'provider_error'],
])('HTTP %i is retried only max-retries times, and is %s', async (status, reason) => {
  const { run, model } = await runAictrlReview({ status }, { options: { 'max-retries': 1 } });
  expect(run).toMatchObject(buildFailedRun(reason));
  expect(model.requests).toHaveLength(2);
});

test.each([
  ['prose', { text: 'Looks fine.' }, 'invalid_output', 3],
  ['a cut-off answer', { text: '{"find', stop: 'length' }, 'output_truncated', 3],
  ['a broken finding', buildAictrlToolCalls({ findings: [{ path: 'a' }] }), 'schema_violation', 3],
  [
    'the answer in place of its path',
    { toolCalls: [{ name: 'StructuredOutput', input: { findings: [] } }] },
    'schema_violation',
    3,
  ],
  ['401', { status: 401 }, 'auth_error', 1],
  ['a spent quota', { status: 429, headers: { 'retry-after': '18000' } }, 'rate_limited', 1],
  ['an unknown model', { status: 404 }, 'reviewer_unavailable', 1],
  ['too long a prompt', { status: 400, message: 'The prompt is too long.' }, 'too_large', 1],
])('%s fails with its reason code', async (_, reply, reason, exitCode) => {
  const { run } = await runAictrlReview(reply);
  expect(run).toMatchObject({ ...buildFailedRun(reason), exitCode });
});

test.each([
  [0, 'empty_output'],
  [1, 'reviewer_exit'],
  [2, 'reviewer_exit'],
  [130, 'reviewer_killed'],
  [143, 'reviewer_killed'],
])('exit %i with no result or event is %s', async (exitCode, reason) => {
  const source = `if (process.argv[2] === '--version') console.log('aictrl 0.6.0'); else { console.error('gave up'); process.exit(${exitCode}); }`;
  const { run, stored } = await runProgramReview({
    ...AICTRL,
    executable: createShim(buildNodeCommand(source)),
    'base-url': 'http://127.0.0.1:9',
  });
  expect(run).toMatchObject({ ...buildFailedRun(reason), exitCode, reviewer: { cliVersion: '0.6.0' } });
  expect(stored('stderr.log')).toContain('gave up');
});

test('an executable that does not exist is named', async () => {
  const { run } = await runProgramReview({ ...AICTRL, executable: 'no-such-agent', 'base-url': 'http://127.0.0.1:9' });
  expect(run).toMatchObject(buildFailedRun('reviewer_unavailable'));
  expect(run.reason.message).toContain('no-such-agent');
});

test('an executable may be a name on the PATH', async () => {
  const directory = path.dirname(createShim(`"${process.execPath}" "${FAKE_AICTRL_PATH}"`));
  const env = { PATH: directory + path.delimiter + process.env.PATH };
  const { run } = await runAictrlReview(buildAictrlToolCalls({ findings: [] }), {
    options: { executable: 'agent' },
    env,
  });
  expect(run.status).toBe('completed');
});

test.each(['aictrl', 'codex'])('%s refuses context: tree', async (reviewer) => {
  const { code, stderr } = await runProgramReview({ ...AICTRL, reviewer, context: 'tree' });
  expect(code).toBe(2);
  expect(stderr).toContain('does not support `context: tree`');
});
