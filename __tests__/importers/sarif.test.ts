import { readFileSync, rmSync } from 'node:fs';
import path from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { writeBatch } from '../../src/dataset/batches.ts';
import { readDataset } from '../../src/dataset/read-labels.ts';
import { escapeMessage, unescapeMessage } from '../../src/sarif/descriptor.ts';
import { runCli } from '../support/bundle.ts';
import { createRepository } from '../support/git.ts';
import { createJsonDirectory } from '../support/published-sets.ts';
import { createFakeSha, storeSampleRun } from '../support/records.ts';
import { createScratchDirectory } from '../support/scratch.ts';

async function exportSarif(dataset, ...args) {
  const file = path.join(createScratchDirectory(), 'out.sarif');
  const counts = (await runCli(['export', 'sarif', '--dataset', dataset, '--output', file, '--json', ...args])).json();
  return { file, counts, runs: JSON.parse(readFileSync(file, 'utf8')).runs };
}

function createAllStatusesDataset() {
  const dataset = createScratchDirectory();
  for (const status of ['completed', 'failed', 'cancelled', 'skipped', 'running']) {
    storeSampleRun(dataset, { name: status, status });
  }
  storeSampleRun(dataset, { name: 'partial', status: 'partial', findings: [{}] });
  return dataset;
}

describe('export sarif', () => {
  test('only a completed run can read as clean', async () => {
    const { runs, counts } = await exportSarif(createAllStatusesDataset());
    const summaries = runs.map((run) => [
      run.tool.driver.name,
      run.invocations[0].executionSuccessful,
      run.results?.length,
    ]);
    expect(summaries).toEqual([
      ['completed', true, 0],
      ...['failed', 'cancelled', 'skipped', 'running'].map((name) => [name, false, undefined]),
      ['partial', false, 1],
    ]);
    expect(runs[1].invocations[0].toolExecutionNotifications[0].message.text).toContain('timeout');
    expect(counts).toMatchObject({ incomplete: 5, unfitForCodeScanning: ['runs that did not complete'] });
  });

  test('a result has what code scanning needs, with escaped paths and text', async () => {
    const dataset = createScratchDirectory();
    const { findings } = storeSampleRun(dataset, {
      findings: [{ path: '//文档/a b#1.ts', severity: 'CRITICAL', title: '[go](https://example.com) {0}' }, {}],
    });
    writeBatch(dataset, 'triage', [{ schemaVersion: 1, findingId: findings[1].findingId, validity: 'FALSE' }]);
    const { runs, counts } = await exportSarif(dataset);
    const [first, second] = runs[0].results;
    expect(first).toMatchObject({ level: 'error', suppressions: [], properties: { outcome: 'pending' } });
    expect(first.message.text).toMatch(/^\\\[go\\\]\(https:\/\/example.com\) \{\{0\}\}\n/);
    expect(first.locations[0].physicalLocation).toMatchObject({
      artifactLocation: { uri: '%E6%96%87%E6%A1%A3/a%20b%231.ts' },
      region: { startLine: 2 },
    });
    expect(runs[0].tool.driver.rules[first.ruleIndex].id).toBe(first.ruleId);
    expect(second.suppressions).toMatchObject([{ status: 'accepted' }]);
    expect(counts.unfitForCodeScanning).toEqual([]);
    const narrowed = await exportSarif(dataset, '--omit-false');
    expect(narrowed.runs[0].results).toEqual([first]);
    expect(narrowed.counts).toMatchObject({ findings: 1, rejected: 1 });
  });

  test('a run that was never collected has no results, and a source that records none claims no success', async () => {
    const dataset = createScratchDirectory();
    storeSampleRun(dataset, { imported: { source: 'martian', url: null, credit: null, failuresRecorded: false } });
    const job = { repository: 'acme/shop', workflowRunId: 1, runAttempt: 1, job: null, runId: null, reason: 'expired' };
    const unknown = { reviewerName: null, headSha: null, pullRequest: null };
    writeBatch(dataset, 'missing', [
      { schemaVersion: 1, missingId: 'm', ...job, ...unknown, at: '2027-01-01T00:00:00Z' },
    ]);
    const { file, runs } = await exportSarif(dataset);
    const [imported, missing] = runs;
    expect(imported).not.toHaveProperty('invocations');
    expect(missing).not.toHaveProperty('results');
    expect(missing.invocations).toMatchObject([{ executionSuccessful: false }]);
    const again = await runCli(['import', 'sarif', file, '--dataset', dataset, '--json']);
    expect(again.json()).toMatchObject({ runs: 0, present: 2 });
  });

  test('an escaped message has no link or placeholder, and round-trips', () => {
    const property = fc.property(fc.string({ unit: fc.constantFrom(...'{}[]()\\0a', '](') }), (text) => {
      const escaped = escapeMessage(text);
      expect(escaped.replace(/\\[\\[\]]|\{\{|\}\}/g, '.')).not.toMatch(/\]\(|[{}]/);
      expect(unescapeMessage(escaped)).toBe(text);
    });
    fc.assert(property);
  });

  test('reports a file that spans commits, and --head narrows it', async () => {
    const dataset = createScratchDirectory();
    for (const pullRequest of [1, 2]) storeSampleRun(dataset, { pullRequest });
    expect((await exportSarif(dataset)).counts.unfitForCodeScanning).toContain('runs on several commits');
    const narrowed = await exportSarif(dataset, '--head', createFakeSha('head 2').slice(0, 7));
    expect(narrowed.counts).toMatchObject({ runs: 1, unfitForCodeScanning: [] });
  });
});

describe('import sarif', () => {
  const buildResult = (uri, fields) => ({
    ruleId: 'no-eval',
    level: 'error',
    message: { text: 'Avoid eval.' },
    locations: [{ physicalLocation: { artifactLocation: { uri }, region: { startLine: 3 } } }],
    ...fields,
  });
  const writeLog = (...runs) => {
    const log = { version: '2.1.0', runs: runs.map((run) => ({ tool: { driver: { name: 'lint' } }, ...run })) };
    return path.join(createJsonDirectory({ 'log.sarif': log }), 'log.sarif');
  };

  test('pairs with reviews of the same head, makes paths relative, and adds nothing the second time', async () => {
    const repository = createRepository();
    const headSha = repository.commit({ 'a.js': 'eval(x)\n' });
    const dataset = createScratchDirectory();
    storeSampleRun(dataset, { headSha });
    const suppressed = buildResult('b.js', { suppressions: [{ kind: 'inSource' }] });
    const file = writeLog({ results: [buildResult(path.join(repository.directory, 'a.js')), suppressed] });
    const args = ['import', 'sarif', file, '--head', 'HEAD', '--dataset', dataset, '--json'];
    expect((await runCli(args, { cwd: repository.directory })).json()).toMatchObject({ runs: 1, findings: 1 });
    expect((await runCli(args, { cwd: repository.directory })).json()).toMatchObject({ runs: 0, present: 1 });
    const withPullRequest = await runCli([...args, '--pull-request', '7'], { cwd: repository.directory });
    expect(withPullRequest.json()).toMatchObject({ runs: 0, present: 1 });
    const { changes, runs } = readDataset(dataset);
    expect(changes).toHaveLength(1);
    const imported = runs.find(({ run }) => run.imported);
    expect(imported.findings[0].finding).toMatchObject({ path: 'a.js', line: 3, severity: 'MAJOR', headSha });
    expect(imported.run.imported.failuresRecorded).toBe(false);
    expect((await runCli(['verify', '--dataset', dataset])).code).toBe(0);
  });

  test('after a round trip, no run that failed reads as clean', async () => {
    const { file } = await exportSarif(createAllStatusesDataset());
    const dataset = createScratchDirectory();
    await runCli(['import', 'sarif', file, '--dataset', dataset]);
    const runs = readDataset(dataset).runs.map(({ run }) => [run.reviewer.name, [run.status, run.findingCount]]);
    const failed = ['failed', null];
    expect(Object.fromEntries(runs)).toEqual({
      ...{ completed: ['completed', 0], partial: ['partial', 1] },
      ...{ failed, cancelled: ['cancelled', null], skipped: ['skipped', null], running: ['running', null] },
    });
    expect((await runCli(['verify', '--dataset', dataset])).code).toBe(0);
  });

  test('an export adds nothing to its own dataset, or to one that has an earlier export of its runs', async () => {
    const [own, other] = [createScratchDirectory(), createScratchDirectory()];
    const title = 'Use `{{ a }}` or [b](c)';
    const [{ findingId }] = storeSampleRun(own, { findings: [{ title }] }).findings;
    const importInto = async (dataset) =>
      (await runCli(['import', 'sarif', (await exportSarif(own)).file, '--dataset', dataset, '--json'])).json();
    expect(await importInto(other)).toMatchObject({ runs: 1 });
    expect(readDataset(other).runs[0].findings[0].finding).toMatchObject({
      title,
      severity: 'MAJOR',
      category: 'correctness',
    });
    writeBatch(own, 'triage', [{ schemaVersion: 1, findingId, validity: 'FALSE' }]);
    for (const dataset of [own, other]) expect(await importInto(dataset)).toMatchObject({ runs: 0, present: 1 });
  });

  test('a log saved again with its keys in another order is the same run, and a later analysis is not', async () => {
    const dataset = createScratchDirectory();
    const countAddedRuns = async (run) =>
      (await runCli(['import', 'sarif', writeLog(run), '--dataset', dataset, '--json'])).json().runs;
    const buildInvocations = (startTimeUtc) => [{ executionSuccessful: true, startTimeUtc }];
    const results = [buildResult('a.js')];
    expect(await countAddedRuns({ results, invocations: buildInvocations('2027-01-01T00:00:00Z') })).toBe(1);
    expect(await countAddedRuns({ invocations: buildInvocations('2027-01-01T00:00:00Z'), results })).toBe(0);
    expect(await countAddedRuns({ results, invocations: buildInvocations('2027-01-02T00:00:00Z') })).toBe(1);
  });

  test("another machine's paths stay absolute, with a notice, until --root names its checkout", async () => {
    const file = writeLog({ results: [buildResult('file:///D:/a/shop/src/a.js')] });
    const importWith = async (...args) => {
      const dataset = createScratchDirectory();
      const { stderr } = await runCli(['import', 'sarif', file, '--dataset', dataset, ...args]);
      return [readDataset(dataset).runs[0].findings[0].finding.path, stderr.includes('--root')];
    };
    expect(await importWith()).toEqual(['D:/a/shop/src/a.js', true]);
    expect(await importWith('--root', 'D:\\a\\shop')).toEqual(['src/a.js', false]);
  });

  test.each([
    ['--head', createFakeSha('head'), '--pull-request', '7'],
    ['--root', '/build/shop'],
  ])('a log that is imported again with %s never counts twice', async (...flags) => {
    const dataset = createScratchDirectory();
    const args = [
      'import',
      'sarif',
      writeLog({ results: [buildResult('file:///build/shop/a.js')] }),
      '--dataset',
      dataset,
    ];
    await runCli(args);
    const rejection = await runCli([...args, ...flags]);
    const [first, ...others] = readDataset(dataset).runs;
    expect(others).toEqual([]);
    expect(rejection).toMatchObject({ code: 2, stderr: expect.stringContaining(first.directory) });
    rmSync(first.directory, { recursive: true });
    expect((await runCli([...args, ...flags, '--json'])).json()).toMatchObject({ runs: 1 });
  });

  test.each([
    ['a log without runs', () => [writeLog()], 'has no run'],
    ['an absent file', () => ['absent.sarif'], 'absent.sarif'],
    ['an unknown revision', () => [writeLog({ results: [] }), '--head', 'nowhere'], 'full commit SHA'],
  ])('%s exits 2', async (_, args, message) => {
    const rejection = await runCli(['import', 'sarif', ...args()]);
    expect(rejection).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  });
});
