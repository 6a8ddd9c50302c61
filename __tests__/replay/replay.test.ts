import { cpSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { listRunDirectories, listVisibleEntries } from '../../src/dataset/layout.ts';
import { startSuite } from '../suite/harness.ts';
import { buildNumberedLines, createGitHttpHandler } from '../support/git.ts';
import { serveOnLoopback } from '../support/loopback.ts';
import { buildAnswerFinding, createFakeSha } from '../support/records.ts';

const THOUSAND_TOKENS = { findings: [], inputTokens: 900, outputTokens: 100 };

function writePrices({ cwd }) {
  writeFileSync(path.join(cwd, 'prices.yml'), 'openai-compatible/alpha: {input: 1000, output: 1000}\n');
  return '--prices=prices.yml';
}

describe('budgets', () => {
  test('a dry run estimates the pending cells, and neither sends nor writes', async () => {
    const suite = await startSuite({ cases: 3, repeats: 2 });
    const estimate = (await suite.replay('--dry-run', writePrices(suite))).json();
    expect(estimate).toMatchObject({ cells: 6, requests: 6, finished: 0 });
    expect(estimate.costUsd).toBeCloseTo((estimate.inputTokens + estimate.outputTokens) / 1000);
    expect([suite.model.requests, listVisibleEntries(suite.dataset)]).toEqual([[], []]);
    await suite.replay('--shard=1/2');
    expect((await suite.replay('--dry-run')).json()).toMatchObject({ requests: 3, finished: 3, costUsd: null });
  });

  test.each([['--max-tokens=3000'], ['--max-cost=3']])(
    '%s stops the round and reports the pending cells',
    async (budget) => {
      const suite = await startSuite({ cases: 8, reply: THOUSAND_TOKENS });
      const { code, stdout } = await suite.cli(['replay', suite.file, budget, writePrices(suite)]);
      expect(code).toBe(1);
      expect(stdout).toMatch(/Of 8 reviews, 3 completed, 5 left to run.*Budget exhausted/s);
      expect(suite.runs().map(({ status }) => status)).toEqual(Array(3).fill('completed'));
      expect((await suite.replay()).json()).toMatchObject({ completed: 8, ran: 5 });
    },
  );

  test('a small first case does not let large ones overrun the budget together', async () => {
    const generateFiles = (n) => ({ 'a.js': buildNumberedLines('line', n === 1 ? 1 : 4000) });
    const suite = await startSuite({ cases: 6, generateFiles });
    expect((await suite.replay('--max-tokens=10000')).json()).toMatchObject({ completed: 2, remaining: 4 });
  });

  test('a cost budget without a price, or a missing key, is rejected before anything is recorded', async () => {
    const suite = await startSuite();
    expect(await suite.replay('--max-cost=1')).toMatchObject({ code: 2, stderr: expect.stringMatching(/no price/) });
    suite.rewriteSuite({ reviewers: { alpha: {}, beta: { model: 'anthropic/beta' } } });
    const { code, stderr } = await suite.replay();
    expect([code, stderr]).toEqual([
      2,
      expect.stringMatching(/weekly.yml:\d+: beta has no API key. Set ANTHROPIC_API_KEY/),
    ]);
    expect([suite.model.requests, suite.runs()]).toEqual([[], []]);
  });

  test('a reviewer with an invalid key is stopped, and the others continue', async () => {
    const reply = ({ model }) => (model === 'beta' ? { status: 401 } : { findings: [] });
    const suite = await startSuite({ cases: 8, reviewers: { alpha: {}, beta: {} }, reply });
    const { reviewers, stops } = (await suite.replay('--concurrency=1')).json();
    expect(reviewers).toMatchObject([
      { zeroFindings: 8 },
      { zeroFindings: 0, failed: 5, remaining: 3, findings: null },
    ]);
    expect(stops).toEqual(['Stopped reviewer "beta" after 5 consecutive failures (auth_error).']);
  });
});

describe('concurrency', () => {
  /** Returns 429 above `capacity` concurrent requests, and answers none until `barrierCount` have arrived. */
  function createLimitedModel(capacity, barrierCount) {
    const barrier = Promise.withResolvers();
    const stats = { active: 0, maxActive: 0, rejected: 0 };
    const reply = async ({ number }) => {
      if (number === barrierCount) barrier.resolve();
      if (stats.active >= capacity) {
        stats.rejected++;
        return { status: 429 };
      }
      stats.maxActive = Math.max(stats.maxActive, ++stats.active);
      await barrier.promise;
      await sleep(20);
      stats.active--;
      return { findings: [] };
    };
    return { stats, reply };
  }

  test('concurrency limits the total requests of all reviewers, and progress shows the remaining time', async () => {
    const { stats, reply } = createLimitedModel(Infinity, 12);
    const suite = await startSuite({ repeats: 15, reviewers: { alpha: {}, beta: {} }, reply });
    const { stderr } = await suite.replay('--concurrency=12');
    expect(stats.maxActive).toBe(12);
    expect(stderr).toMatch(/^(\[[#-]+\] \d+\/60.*\n)+$/);
    expect(stderr).toMatch(/30\/60, about \d+ s left/);
  });

  test('rate limits caused by concurrency reduce the limit and fail no cell', async () => {
    const { stats, reply } = createLimitedModel(2, 3);
    const suite = await startSuite({ cases: 1, repeats: 12, reviewers: { alpha: { 'max-retries': 0 } }, reply });
    expect((await suite.replay('--concurrency=8')).json()).toMatchObject({ completed: 12, failed: 0, retried: 0 });
    expect(stats.rejected).toBeGreaterThan(0);
  });
});

describe('patch sources', () => {
  test('the fetch count is the same for 12 cases as for 2, even with an unavailable commit', async () => {
    const countFetches = async (cases) => {
      const suite = await startSuite({ cases, repeats: 2, reviewers: { alpha: {}, beta: {} } });
      const git = createGitHttpHandler(
        { 'acme/shop': suite.repository.directory },
        { token: 'dummy-token-0123456789' },
      );
      let fetches = 0;
      const server = await serveOnLoopback((request, ...rest) => {
        if (request.url.includes('info/refs')) fetches++;
        return git(request, ...rest);
      });
      onTestFinished(server.close);
      const present = suite.repository.buildCases('acme/shop');
      suite.rewriteSuite({ cases: [...present, { ...present[0], head: createFakeSha('gone') }] });
      const env = { GITHUB_SERVER_URL: server.url, GITHUB_TOKEN: 'dummy-token-0123456789' };
      const summary = (await suite.cli(['replay', suite.file, '--json'], env)).json();
      expect(summary).toMatchObject({ completed: cases * 4, failed: 4 });
      expect(suite.runs()[0]).toMatchObject({ repository: 'acme/shop', pullRequest: 1 });
      return fetches;
    };
    expect(await countFetches(12)).toBe(await countFetches(2));
  });

  test('an unavailable commit fails only its own case', async () => {
    const suite = await startSuite();
    const [first, second] = suite.repository.buildCases(suite.repository.directory);
    suite.rewriteSuite({ cases: [{ ...first, head: createFakeSha('gone') }, second] });
    expect((await suite.replay('--dry-run')).json()).toMatchObject({ unavailable: 1, requests: 1 });
    expect((await suite.replay()).json()).toMatchObject({ completed: 1, failures: [{ code: 'commit_unavailable' }] });
  });

  test('without the repository, only reviewers that need the commits fail', async () => {
    const suite = await startSuite({ cases: 1 });
    await suite.cli(['suite', 'add', suite.file, '--freeze']);
    rmSync(suite.repository.directory, { recursive: true });
    suite.rewriteSuite({ reviewers: { diff: {}, tree: { context: 'tree' }, narrow: { 'context-lines': 3 } } });
    await suite.replay();
    const [diff, tree, narrow] = suite.runs();
    expect(diff.status).toBe('completed');
    const unavailable = { status: 'failed', findingCount: null, reason: { code: 'commit_unavailable' } };
    expect(tree).toMatchObject({ ...unavailable, patchSha256: diff.patchSha256 });
    expect(narrow).toMatchObject(unavailable);
    expect(narrow.reason.message).toContain('The frozen patch has `context-lines: 40`');
  });

  test('a frozen patch that was altered is rejected before anything is sent', async () => {
    const suite = await startSuite();
    const { frozenDirectory } = (await suite.cli(['suite', 'add', suite.file, '--freeze', '--json'])).json();
    const patch = path.join(
      frozenDirectory,
      listVisibleEntries(frozenDirectory).findLast((name) => name.endsWith('.patch')),
    );
    writeFileSync(patch, readFileSync(patch, 'utf8').replaceAll('\n', '\r\n'));
    expect(await suite.replay()).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('does not match its patchSha256'),
    });
    expect(suite.model.requests).toEqual([]);
  });

  test('a reviewer that reads the tree sees no history, later commit or label', async () => {
    const suite = await startSuite({ cases: 1 });
    const { repository, cwd } = suite;
    repository.git('switch', '--quiet', '--force', 'case-1');
    repository.commit({ 'later-fix.js': 'fixed\n' });
    mkdirSync(suite.dataset);
    writeFileSync(path.join(suite.dataset, 'triage.ndjson'), '');
    const script = path.join(cwd, 'list.cjs');
    const finding = `{ ...${JSON.stringify(buildAnswerFinding())}, evidence: fs.readdirSync('.').sort().join() }`;
    writeFileSync(
      script,
      `const fs = require('fs'); fs.writeFileSync(process.env.REVIEWSET_RESULT, JSON.stringify({ findings: [${finding}] }));`,
    );
    suite.rewriteSuite({
      reviewers: { lister: { reviewer: 'command', command: `node "${script}"`, context: 'tree' } },
    });
    await suite.replay();
    const result = readFileSync(path.join(suite.dataset, 'runs', suite.runs()[0].runId, 'result.json'), 'utf8');
    expect(JSON.parse(result).findings[0].evidence).toBe('README.md,src');
  });
});

test('a second round reports drift from the first', async () => {
  const suite = await startSuite({ reply: { findings: [buildAnswerFinding()], model: 'alpha-01' } });
  await suite.replay('--round=first');
  suite.setReply(({ text }) => (text.includes('case2.js') ? { status: 400 } : { findings: [], model: 'alpha-02' }));
  const { stdout } = await suite.cli(['replay', suite.file, '--round=second']);
  expect(stdout).toContain('Of 2 reviews, 1 completed, 1 FAILED.');
  expect(stdout).toContain('alpha is now served by alpha-02, not alpha-01.');
  expect(stdout).toMatch(/Since round first\n.*\n.*0% \(0 of 2\) → 50% \(1 of 2\) +1.00 → 0.00/);
});

test('replay counts a copied run once, and reruns only the cell whose run.json is empty', async () => {
  const suite = await startSuite();
  const { cells, completed, tokens } = (await suite.replay()).json();
  expect(tokens).toBeGreaterThan(0);
  const [copied, emptied] = listRunDirectories(suite.dataset);
  cpSync(copied, `${copied} copy`, { recursive: true });
  writeFileSync(path.join(suite.dataset, 'runs', 'notes.txt'), 'text');

  const withCopy = await suite.replay();
  expect(withCopy.json()).toMatchObject({ cells, completed, tokens, ran: 0 });
  expect(withCopy.stderr).toContain('2 damaged records were skipped');

  writeFileSync(path.join(emptied, 'run.json'), '');
  const withEmptyRun = await suite.replay();
  expect(withEmptyRun.code).toBe(0);
  expect(withEmptyRun.json()).toMatchObject({ cells, completed, ran: 1 });
  expect(withEmptyRun.stderr).toContain('3 damaged records were skipped');
});
