import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { expect, test, vi } from 'vitest';
import { createSampleChange } from '../support/git.ts';
import { buildAnswerFinding } from '../support/records.ts';
import { buildScriptedCommand, runCliReview, startReview, startScriptedModel, waitForReview } from './harness.ts';

const change = createSampleChange();
const testOnPosix = test.skipIf(process.platform === 'win32');
const VALID_FINDING = buildAnswerFinding();

function expectFailure({ code, run, names, stdout }, reason) {
  expect(run).toMatchObject({ status: 'failed', findingCount: null, reason: { code: reason } });
  expect(run.coverage.filter(({ state }) => state === 'reviewed')).toEqual([]);
  expect(names.filter((name) => /findings|result/.test(name))).toEqual([]);
  expect([code, stdout]).toEqual([1, expect.stringMatching(`FAILED[^]*\\(${reason}\\)`)]);
}

/** A terminated process remains a zombie if no init process reaps orphans. */
function expectProcessesExited(events) {
  const { pid } = events.find(({ type }) => type === 'waiting');
  const { stdout } = spawnSync('ps', ['-o', 'stat=', '-p', String(pid)], { encoding: 'utf8' });
  expect(stdout).toMatch(/^\s*(Z|$)/);
}

test.each([
  ['prose', { text: 'Looks good to me!' }, 'invalid_output'],
  ['an empty answer', { text: '' }, 'empty_output'],
  ['a cut-off answer', { text: '{"findings": [{"path": "src', stop: 'length' }, 'output_truncated'],
  ['a valid answer that was cut off', { findings: [], stop: 'length' }, 'output_truncated'],
  ['an error as the answer', { text: '{"error":"The key has expired."}' }, 'schema_violation'],
  [
    'one bad finding of three',
    { findings: [VALID_FINDING, buildAnswerFinding({ line: 0 }), VALID_FINDING] },
    'schema_violation',
  ],
  ['a self-labelled finding', { findings: [buildAnswerFinding({ validity: 'TRUE' })] }, 'self_labelled'],
  ['a refusal', { text: 'I cannot help with that.', stop: 'refusal' }, 'refused'],
  ['a 401', { status: 401 }, 'auth_error'],
  ['a 429', { status: 429, headers: { 'retry-after': '0' } }, 'rate_limited'],
  ['a 500', { status: 500, headers: { 'retry-after': '0' } }, 'provider_error'],
])('%s fails with its reason code, and the output is stored', async (_, reply, reason) => {
  const outcome = await runCliReview(change, (await startScriptedModel(reply)).options);
  expectFailure(outcome, reason);
  expect(outcome.run).toMatchObject({ headSha: change.head, parts: [{ status: 'failed', findingCount: null }] });
  const kept = reply.status
    ? { status: reply.status }
    : { text: reply.text ?? JSON.stringify({ findings: reply.findings }) };
  if (reply.stop !== 'refusal') expect(outcome.events).toContainEqual(expect.objectContaining(kept));
});

test('a corrected answer completes the run, and the rejected one is logged', async () => {
  const model = await startScriptedModel([
    { findings: [VALID_FINDING, buildAnswerFinding({ line: 0 })] },
    { findings: [VALID_FINDING, VALID_FINDING] },
  ]);
  const { run, events } = await runCliReview(change, model.options);
  expect(run).toMatchObject({ status: 'completed', findingCount: 2 });
  expect(events.find(({ type }) => type === 'answer_rejected').text).toContain('"line":0');
});

test('an unresponsive model fails with timeout', async () => {
  const model = await startScriptedModel({ hang: true });
  expectFailure(await runCliReview(change, { ...model.options, 'timeout-seconds': 2 }), 'timeout');
});

test.each([
  ['a missing commit', { head: 'f'.repeat(40) }, {}, 'commit_unavailable'],
  ['an empty key', {}, { OPENAI_API_KEY: '' }, 'no_credentials'],
])('%s fails before any request', async (_, options, env, reason) => {
  const model = await startScriptedModel();
  const outcome = await runCliReview(change, { ...model.options, ...options }, env);
  expectFailure(outcome, reason);
  expect([outcome.run.baseSha, model.requests]).toEqual([change.base, []]);
});

testOnPosix.each([
  ['exits-3', 'reviewer_exit'],
  ['is-killed', 'reviewer_killed'],
  ['reports-an-error', 'schema_violation'],
  ['writes-nothing', 'empty_output'],
])('a command that %s fails with %s', async (behaviour, reason) => {
  expectFailure(await runCliReview(change, buildScriptedCommand(behaviour)), reason);
});

testOnPosix('the result is stored and a grandchild that keeps stdout open is terminated', async () => {
  const { run, events } = await runCliReview(change, buildScriptedCommand('leaves-a-grandchild'));
  expect(run).toMatchObject({ status: 'completed', findingCount: 0 });
  expectProcessesExited(events);
});

testOnPosix('a command that ignores a cancellation is killed, and its late answer is discarded', async () => {
  const started = startReview(change, buildScriptedCommand('answers-when-stopped'));
  const runs = path.join(started.dataset, 'runs');
  const logged = () => readFileSync(path.join(runs, readdirSync(runs)[0], 'events.ndjson'), 'utf8');
  await vi.waitFor(() => expect(logged()).toContain('"waiting"'), { timeout: 60_000 });
  started.child.kill('SIGINT');
  started.child.kill('SIGTERM');
  const { run, events } = await waitForReview(started);
  expect(run).toMatchObject({ status: 'cancelled', reason: { code: 'interrupted' }, findingCount: null });
  expectProcessesExited(events);
});

testOnPosix.each([
  ['SIGINT', 130],
  ['SIGTERM', 143],
])('%s finalises the run as cancelled', async (signal, exitCode) => {
  const model = await startScriptedModel(() => {
    started.child.kill(signal);
    return { hang: true };
  });
  const started = startReview(change, model.options);
  const { code, run } = await waitForReview(started);
  expect([code, run.status, run.findingCount, run.headSha]).toEqual([exitCode, 'cancelled', null, change.head]);
});
