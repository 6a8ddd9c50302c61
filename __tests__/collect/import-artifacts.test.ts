import { readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { collectWorkflowRun } from '../../src/collect/collect.ts';
import { readBatches } from '../../src/dataset/batches.ts';
import { readRuns } from '../../src/dataset/read-runs.ts';
import { verifyDataset } from '../../src/dataset/verify.ts';
import { runCli, startCli } from '../support/bundle.ts';
import { getTimestampDaysAgo, publishRun } from '../support/fake-github/actions-history.ts';
import { createRepository } from '../support/git.ts';
import { createScratchDirectory } from '../support/scratch.ts';
import { buildZip, readZipEntries } from '../support/zip.ts';
import { createStoredRun, listRunIds, startCollectScenario } from './scenario.ts';

const publishRuns = (github, count) =>
  Array.from({ length: count }, (_, index) =>
    publishRun(github, { workflowRunId: index + 1, createdAt: getTimestampDaysAgo(count - index) }),
  );

test('detects the repository and token, imports only reviewset artifacts, and keeps `git status` clean', async () => {
  const { github } = await startCollectScenario({ enterprise: true });
  const { run } = publishRun(github);
  github.addArtifact({ name: 'coverage', workflowRunId: 1, zip: Buffer.from('x') });
  const project = createRepository();
  project.git('remote', 'add', 'origin', 'git@github.localhost:acme/shop.git');
  const env = { GITHUB_API_URL: github.apiUrl, GH_TOKEN: github.token };
  const result = await runCli(['collect'], { cwd: project.directory, env });
  expect(result).toMatchObject({ code: 0, stdout: 'Collected 1 new run and 0 new labels.\n' });
  expect(listRunIds(`${project.directory}/.reviewset`)).toEqual([run.runId]);
  expect(github.storage.requests).toBe(1);
  expect(project.git('status', '--porcelain')).toBe('');
});

test('a second collect downloads nothing, reads no old page and writes no file', async () => {
  const { github, dataset, collect } = await startCollectScenario();
  publishRuns(github, 3);
  for (let index = 0; index < 500; index++) {
    github.addArtifact({ name: 'logs', workflowRunId: 1, createdAt: getTimestampDaysAgo(10), zip: Buffer.from('x') });
  }
  expect((await collect()).json()).toMatchObject({ runs: 3, downloaded: 3 });
  github.requests.length = 0;
  expect((await collect()).json()).toMatchObject({ runs: 0, downloaded: 0 });
  expect(github.requestsTo(/artifacts/)).toHaveLength(2);
  expect(readBatches(dataset, 'checkpoints')).toHaveLength(1);
  publishRun(github, { createdAt: getTimestampDaysAgo(0) });
  expect((await collect()).json()).toMatchObject({ runs: 1, downloaded: 1 });
});

test('`--since` re-reads older artifacts, and a later date does not advance the checkpoint', async () => {
  const { github, collect } = await startCollectScenario();
  publishRun(github, { createdAt: getTimestampDaysAgo(20) });
  await collect();
  for (const days of [30, 10, 1]) publishRun(github, { createdAt: getTimestampDaysAgo(days) });
  expect((await collect('--since', getTimestampDaysAgo(3).slice(0, 10))).json().runs).toBe(1);
  expect((await collect()).json().runs).toBe(1);
  expect((await collect('--since', getTimestampDaysAgo(40).slice(0, 10))).json().runs).toBe(1);
});

test('a first collect with `--since` does not hide older artifacts from the next collect', async () => {
  const { github, collect } = await startCollectScenario();
  for (const days of [30, 1]) publishRun(github, { createdAt: getTimestampDaysAgo(days) });
  expect((await collect('--since', getTimestampDaysAgo(3).slice(0, 10))).json().runs).toBe(1);
  expect((await collect()).json().runs).toBe(1);
});

test("skips a fork's workflow without `--include-forks`, but imports pull_request_target runs", async () => {
  const { github, dataset, collect } = await startCollectScenario();
  github.addWorkflowRun({ id: 1, fork: true });
  github.addWorkflowRun({ id: 2, fork: true, event: 'pull_request_target' });
  const [, ours] = publishRuns(github, 2);
  expect((await collect()).json()).toMatchObject({ runs: 1, forks: 1, missing: 0 });
  expect(listRunIds(dataset)).toEqual([ours.run.runId]);
  expect((await collect('--include-forks')).json()).toMatchObject({ runs: 1, forks: 0 });
});

test('stops before the rate limit is exhausted, saves progress and resumes', async () => {
  const { github, dataset, collect } = await startCollectScenario();
  const published = publishRuns(github, 30);
  github.rateLimit = { limit: 100, left: 25 };
  const first = await collect('--concurrency', '2');
  expect(first.code).toBe(1);
  expect(first.json()).toMatchObject({ stopped: expect.stringMatching(/rate limit.*30 min/), missing: 0, faults: [] });
  expect(github.rateLimit.left).toBeGreaterThan(5);
  expect(listRunIds(dataset)).toContain(published[0].run.runId);
  github.rateLimit.left = 0;
  expect((await collect()).json().stopped).toMatch(/rate limit exceeded/);
  github.rateLimit.left = 100;
  expect((await collect()).code).toBe(0);
  expect([listRunIds(dataset).length, github.storage.requests]).toEqual([30, 30]);
});

test.skipIf(process.platform === 'win32').each(['SIGINT', 'SIGKILL'])('resumes after %s', async (signal) => {
  const { github, dataset, env, collect } = await startCollectScenario();
  publishRuns(github, 20);
  github.latencyMs = 10;
  const { child, finished } = startCli(['collect', 'acme/shop', '--dataset', dataset, '--concurrency', '1'], { env });
  while (github.storage.requests < 3) await sleep(10);
  child.kill(signal);
  expect((await finished).code).toBe(signal === 'SIGINT' ? 130 : null);
  expect((await collect()).json().runs).toBeLessThan(19);
  expect(verifyDataset(dataset)).toMatchObject({ runs: 20, faults: [] });
});

test('retries a failed download in this collect and the next, and does not record it as missing', async () => {
  const { github, collect } = await startCollectScenario();
  const [broken, flaky] = publishRuns(github, 3);
  Object.assign(broken.artifact, { outages: 3 });
  Object.assign(flaky.artifact, { outages: 1 });
  expect((await collect()).json()).toMatchObject({ runs: 2, missing: 0, faults: [expect.stringContaining('503')] });
  expect((await collect()).json()).toMatchObject({ runs: 1, faults: [] });
});

test('retries after a secondary rate limit', async () => {
  const { github, collect } = await startCollectScenario();
  publishRuns(github, 3);
  github.fail(/zip$/, {
    status: 403,
    message: 'You have exceeded a secondary rate limit',
    headers: { 'retry-after': 1 },
  });
  expect((await collect()).json()).toMatchObject({ runs: 3, stopped: null, faults: [] });
});

test('a download with the wrong digest is never stored, and is fetched again later', async () => {
  const { github, dataset, collect } = await startCollectScenario();
  const { artifact } = publishRun(github);
  artifact.digest = `sha256:${'0'.repeat(64)}`;
  expect((await collect()).json()).toMatchObject({ runs: 0, missing: 0, faults: [expect.stringContaining('digest')] });
  expect(listRunIds(dataset)).toEqual([]);
  artifact.digest = null;
  expect((await collect()).json()).toMatchObject({ runs: 1, faults: [] });
});

test('rejects a zip with path traversal, a symbolic link or a false size', async () => {
  const { github, dataset, collect } = await startCollectScenario();
  const entries = [
    { name: '../../escaped', content: 'x' },
    { name: 'stderr.log', content: '../../escaped', mode: 0o120777 },
    { name: 'stderr.log', content: Buffer.alloc(5_000_000), size: 10 },
  ];
  publishRuns(github, 3).forEach(({ artifact, directory }, index) => {
    artifact.zip = buildZip([...readZipEntries(directory), entries[index]]);
  });
  expect((await collect()).json()).toMatchObject({ runs: 0, missing: 3, refused: { length: 3 } });
  expect(readdirSync(dataset).sort()).toEqual(['.gitignore', 'checkpoints', 'missing']);
});

test('paginates a growing list while two collects share one dataset', async () => {
  const { github, dataset, collect } = await startCollectScenario();
  const store = createScratchDirectory();
  for (let id = 1; id <= 230; id++) publishRun(github, { workflowRunId: id, createdAt: getTimestampDaysAgo(1), store });
  const listPage = github.handlers.get('actions/artifacts');
  github.handlers.set('actions/artifacts', (request) => {
    github.addArtifact({ name: 'logs', workflowRunId: 999, zip: Buffer.from('x') });
    return listPage(request);
  });
  const [one, other] = (await Promise.all([collect(), collect()])).map((result) => result.json());
  expect([one.runs + other.runs, one.faults, other.faults]).toEqual([230, [], []]);
  expect(verifyDataset(dataset)).toMatchObject({ runs: 230, faults: [] });
});

test('keeps several repositories in one dataset, each with its own progress', async () => {
  const { github, dataset, collect } = await startCollectScenario();
  const { github: billing } = await startCollectScenario({ repository: 'acme/billing' });
  github.others['acme/billing'] = billing;
  github.visibility['acme/billing'] = 'private';
  publishRun(github, { createdAt: getTimestampDaysAgo(1) });
  await collect();
  publishRun(billing, { repository: 'acme/billing', createdAt: getTimestampDaysAgo(30) });
  expect((await collect(`${github.url}/acme/billing.git`)).json()).toMatchObject({ runs: 1, faults: [] });
  expect(Array.from(readRuns(dataset), ({ run }) => run.repository)).toEqual(['acme/shop', 'acme/billing']);
  expect((await collect('acme/billing')).json()).toMatchObject({ downloaded: 0 });
});

test('records an invalid artifact as missing and does not download it again', async () => {
  const { github, dataset, collect } = await startCollectScenario();
  const [tampered, swapped, huge] = publishRuns(github, 4);
  const clearFindings = (entry) => (entry.name === 'findings.ndjson' ? { ...entry, content: '' } : entry);
  tampered.artifact.zip = buildZip(readZipEntries(tampered.directory).map(clearFindings));
  swapped.artifact.zip = buildZip(readZipEntries(createStoredRun().directory));
  huge.artifact.size = 2 ** 30;
  const first = await collect();
  expect([first.code, first.json().runs, github.storage.requests]).toEqual([1, 1, 3]);
  for (const cause of ['has changed', 'holds the run', 'limit of 512 MiB']) expect(first.stderr).toContain(cause);
  expect(readBatches(dataset, 'missing').map(({ reason }) => reason)).toEqual(['invalid', 'invalid', 'invalid']);
  expect([(await collect()).code, github.storage.requests]).toEqual([0, 3]);
});

test('keeps a run with a newer schemaVersion pending', async () => {
  const { github, collect } = await startCollectScenario();
  const [{ artifact, run }] = publishRuns(github, 3);
  artifact.zip = buildZip([{ name: 'run.json', content: JSON.stringify({ ...run, schemaVersion: 2 }) }]);
  for (const runs of [2, 0]) {
    expect((await collect()).json()).toMatchObject({ runs, missing: 0, faults: [expect.stringContaining('Upgrade')] });
  }
});

test('two artifacts of one run give one run', async () => {
  const { github, collect } = await startCollectScenario();
  const { artifact } = publishRun(github);
  github.addArtifact({
    ...artifact,
    id: github.nextId(),
    name: artifact.name.replace('alpha', 'again'),
    expired: true,
  });
  expect((await collect()).json()).toMatchObject({ runs: 1, missing: 0 });
});

test("reads a replay's artifact of many runs, also from within its workflow run", async () => {
  const { github, dataset, env, collect } = await startCollectScenario();
  const runs = [createStoredRun(), createStoredRun(), createStoredRun({ status: 'failed' })];
  const zip = buildZip(runs.flatMap(({ run, directory }) => readZipEntries(directory, `runs/${run.runId}/`)));
  github.addArtifact({ name: `reviewset-replay-${runs[1].run.runId}`, workflowRunId: 7, zip });
  expect((await collect()).json()).toMatchObject({ runs: 3, downloaded: 1 });
  expect((await collect()).json()).toMatchObject({ runs: 0, downloaded: 0 });
  publishRun(github, { workflowRunId: 8 });
  const host = { env, signal: new AbortController().signal, notify() {} };
  const request = { dataset: `${dataset}-2`, repository: 'acme/shop', workflowRunId: 7, token: github.token, host };
  expect(await collectWorkflowRun(request)).toEqual({ added: 3, faults: [] });
});

test('reports the cause of a failure, and continues with the next repository', async () => {
  const { github, env, dataset, collect } = await startCollectScenario();
  publishRun(github);
  const errorCases = [
    [['acme/shop'], { GITHUB_API_URL: github.apiUrl }, /Set GITHUB_TOKEN or GH_TOKEN/],
    [['acme/shop'], { ...env, GITHUB_TOKEN: 'stale' }, /token is valid/],
    [['acme/shpo'], env, /404.*Check the name/],
    [['shop'], env, /OWNER\/NAME/],
    [[`${github.storage.url}/acme/shop`], env, /Set GITHUB_API_URL/],
    [[], env, /Pass the repository/],
    [['acme/shop', '--since', '01/02/2027'], env, /YYYY-MM-DD/],
  ];
  for (const [args, variables, cause] of errorCases) {
    expect(await runCli(['collect', ...args], { env: variables })).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(cause),
    });
  }
  github.permissions.actions = 'none';
  expect(await collect()).toMatchObject({ code: 1, stderr: expect.stringContaining('`actions: read`') });
  github.permissions.actions = 'read';
  expect((await runCli(['collect', 'acme/gone', 'acme/shop', '--dataset', dataset], { env })).code).toBe(1);
  expect(listRunIds(dataset)).toHaveLength(1);
});

/** Lists `count` unrelated artifacts with three runs among them. Each request uploads `uploadCount` more. */
function addLongList(github, count, getAgeDays, uploadCount) {
  const items = Array.from({ length: count }, (_, index) => ({
    id: 2_000_000 - index,
    name: 'coverage',
    created_at: getTimestampDaysAgo(getAgeDays(index)),
  }));
  if (getAgeDays(0) === getAgeDays(count)) for (const item of items) item.created_at = items[0].created_at;
  const indexes = [0, count / 2 - 1, count - 1];
  for (const index of indexes) {
    Object.assign(publishRun(github, { createdAt: items[index].created_at }).artifact, { id: items[index].id });
  }
  for (const item of github.handlers.get('actions/artifacts')().items) items[2_000_000 - item.id] = item;
  github.handlers.set('actions/artifacts', () => {
    for (let index = 0; index < uploadCount; index++) {
      items.unshift({ id: items[0].id + 1, name: 'logs', created_at: getTimestampDaysAgo(0) });
    }
    return { key: 'artifacts', items };
  });
}

test.each([
  ['95,000 artifacts at 1,000 requests an hour', 95_000, 1000, (index) => 1 + index / 2000, 0, []],
  ['artifacts of one second', 10_000, 90, () => 1, 0, []],
  ['a list that grows', 10_000, 90, (index) => 1 + index / 200, 3, []],
  ['`--since`', 10_000, 90, (index) => 1 + index / 200, 0, ['--since', getTimestampDaysAgo(80).slice(0, 10)]],
])('every rate-limited collect saves progress: %s', async (_name, count, limit, getAgeDays, uploadCount, flags) => {
  const { github, dataset, collect } = await startCollectScenario();
  addLongList(github, count, getAgeDays, uploadCount);
  const results = [];
  while (results.length < 4 && results.at(-1)?.stopped !== null) {
    github.rateLimit = { limit, left: limit };
    results.push((await collect(...flags)).json());
  }
  expect(results[0]).toMatchObject({ stopped: expect.stringContaining('rate limit'), runs: 2 });
  expect(results.at(-1)).toMatchObject({ stopped: null, faults: [] });
  expect([listRunIds(dataset).length, github.storage.requests]).toEqual([3, 3]);
  if (flags.length > 0) return;
  github.requests.length = 0;
  await collect();
  expect(github.requestsTo(/artifacts$/).length).toBeLessThanOrEqual(6);
});
