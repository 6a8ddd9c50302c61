import { rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { groupBy } from '../../src/util/collections.ts';
import { createHangingResponder, startSuite } from '../suite/harness.ts';
import { runCli } from '../support/bundle.ts';
import { buildNumberedLines } from '../support/git.ts';
import { getCellKey } from '../support/suite.ts';

const TWO_REVIEWERS = { alpha: {}, beta: {} };
const filterCompleted = (runs) => runs.filter(({ status }) => status === 'completed');

test('frozen cases replay without their repository, and a killed round resumes with one finished run per cell', async () => {
  const { answer, reached } = createHangingResponder(8, 4);
  const suite = await startSuite({ cases: 4, repeats: 2, reviewers: TWO_REVIEWERS });
  const { repository, model, dataset, file } = suite;
  const inRepository = (...args) => runCli([...args, '--json', '--dataset', dataset], { cwd: repository.directory });
  suite.rewriteSuite({ cases: [] });
  const liveDigests = new Map();
  for (const head of repository.heads) {
    const live = await inRepository(
      'review',
      '--base=main',
      `--head=${head}`,
      '--model=openai-compatible/alpha',
      `--base-url=${model.baseUrl}`,
    );
    liveDigests.set(head, live.json().patchSha256);
    expect((await inRepository('suite', 'add', file, '--base=main', `--head=${head}`)).json()).toMatchObject({
      frozen: 1,
    });
  }
  const liveTexts = new Set(model.requests.splice(0).map(({ text }) => text));
  rmSync(repository.directory, { recursive: true });
  rmSync(dataset, { recursive: true });

  suite.setReply(answer);
  const killed = suite.start('--concurrency=4');
  await reached;
  // No wait is needed: an answered run is finalized before the next request is sent.
  killed.child.kill('SIGKILL');
  await killed.finished;
  suite.setReply({ findings: [] });
  const resumed = await suite.replay();

  expect(resumed.json()).toMatchObject({ cells: 16, completed: 16, ran: 8, remaining: 0, failed: 0 });
  expect(resumed.code).toBe(0);
  expect(model.requests).toHaveLength(16 + 4);
  const runs = suite.runs();
  expect([...groupBy(filterCompleted(runs), getCellKey).values()].map(({ length }) => length)).toEqual(
    Array(16).fill(1),
  );
  expect(new Set(runs.map(({ status }) => status))).toEqual(new Set(['completed', 'cancelled']));
  for (const run of filterCompleted(runs)) expect(run.patchSha256).toBe(liveDigests.get(run.headSha));
  expect(new Set(model.requests.map(({ text }) => text))).toEqual(liveTexts);
  expect((await suite.cli(['verify'])).code).toBe(0);
});

test('shards cover every cell exactly once, even concurrently in one dataset', async () => {
  const suite = await startSuite({ cases: 5, repeats: 2, reviewers: TWO_REVIEWERS });
  const shards = await Promise.all(['1/3', '2/3', '3/3'].map((shard) => suite.replay('--shard', shard)));
  expect(shards.map((shard) => shard.json().completed)).toEqual([8, 6, 6]);
  expect(new Set(suite.runs().map(getCellKey)).size).toBe(20);
  expect((await suite.replay()).json()).toMatchObject({ cells: 20, completed: 20, ran: 0 });
  expect(suite.model.requests).toHaveLength(20);
});

test.skipIf(process.platform === 'win32')(
  'Ctrl-C finalizes in-flight runs, and the lock rejects a concurrent replay',
  async () => {
    const { answer, reached } = createHangingResponder(1);
    const suite = await startSuite({ cases: 3, reply: answer });
    const first = suite.start('--concurrency=1');
    await reached;
    expect(await suite.replay()).toMatchObject({ code: 2, stderr: expect.stringContaining('is running this round') });
    first.child.kill('SIGINT');
    const cancelled = await first.finished;
    expect(cancelled.code).toBe(130);
    expect(cancelled.json()).toMatchObject({
      completed: 1,
      failed: 0,
      remaining: 2,
      stops: ['The replay was cancelled.'],
    });
    expect(suite.runs().map(({ status }) => status)).toEqual(['completed', 'cancelled']);
  },
);

test('a cell killed between parts resends only the unanswered parts', async () => {
  const { answer, reached } = createHangingResponder(2);
  const generateFiles = () =>
    Object.fromEntries(['a', 'b', 'c'].map((name) => [`${name}.js`, buildNumberedLines(name, 600)]));
  const reviewers = { alpha: { 'max-part-bytes': 8000, concurrency: 1 } };
  const suite = await startSuite({ cases: 1, generateFiles, reviewers, reply: answer });
  const killed = suite.start();
  await reached;
  killed.child.kill('SIGKILL');
  await killed.finished;
  suite.setReply({ findings: [] });
  expect((await suite.replay()).code).toBe(0);
  const [{ parts, coverage }] = filterCompleted(suite.runs());
  expect(suite.model.requests).toHaveLength(parts.length + 1);
  expect(coverage.map(({ state }) => state)).toEqual(['reviewed', 'reviewed', 'reviewed']);
});

test('a failed cell reruns only with --retry-failed, and its failed run is retained', async () => {
  const rejectSecondCase = ({ text }) => (text.includes('case2.js') ? { status: 400 } : { findings: [] });
  const suite = await startSuite({ reply: rejectSecondCase });
  const first = await suite.replay();
  expect(first.code).toBe(1);
  expect(first.json()).toMatchObject({ zeroFindings: 1, failed: 1, failures: [{ code: 'provider_error', cells: 1 }] });
  const before = suite.runs();
  suite.setReply({ findings: [] });
  expect((await suite.replay()).json()).toMatchObject({ failed: 1, ran: 0 });
  const retried = await suite.replay('--retry-failed');
  expect(retried.json()).toMatchObject({ completed: 2, failed: 0, retried: 1, ran: 1 });
  expect(suite.runs().slice(0, 2)).toEqual(before);
  expect((await suite.cli(['report', '--json'])).json().reviewers[0].runs).toMatchObject({ completed: 2, failed: 1 });
});

test('live runs and other rounds do not count; a renamed reviewer keeps its runs, an altered one does not', async () => {
  const suite = await startSuite({ cases: 1 });
  const { model, repository, dataset } = suite;
  const live = ['review', '--base=main', '--head=case-1', '--name=alpha', '--model=openai-compatible/alpha'];
  await runCli([...live, `--base-url=${model.baseUrl}`, '--dataset', dataset], { cwd: repository.directory });
  const countExecutedCells = async (...flags) => (await suite.replay(...flags)).json().ran;
  expect([await countExecutedCells(), await countExecutedCells('--round=next')]).toEqual([1, 1]);
  expect(new Set(suite.runs().map(({ reviewer }) => reviewer.configKey)).size).toBe(1);
  suite.rewriteSuite({ reviewers: { renamed: { model: 'openai-compatible/alpha' } } });
  expect(await countExecutedCells()).toBe(0);
  suite.rewriteSuite({ reviewers: { alpha: { temperature: 0.5 } } });
  expect(await countExecutedCells()).toBe(1);
});
