import { readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { describe, expect, test } from 'vitest';
import { readBatches, writeBatch } from '../../src/dataset/batches.ts';
import { readDataset } from '../../src/dataset/read-labels.ts';
import { isSelectedOnFindings } from '../../src/records/run.ts';
import { runCli } from '../support/bundle.ts';
import { createFakeSha, storeSampleRun } from '../support/records.ts';
import { createScratchDirectory } from '../support/scratch.ts';

const MISSING_ROW = {
  ...{ schemaVersion: 1, missingId: '7/1/1', repository: 'acme/shop', workflowRunId: 7, runAttempt: 1, job: 'review' },
  ...{ runId: null, reviewerName: 'alpha', headSha: createFakeSha('head 9'), pullRequest: 9, reason: 'no_artifact' },
  at: '2027-01-01T00:00:00Z',
};

const createFilePath = () => path.join(createScratchDirectory(), 'log.sarif');

async function importFile(file, dataset = createScratchDirectory()) {
  return { dataset, ...(await runCli(['import', 'sarif', file, '--dataset', dataset, '--json'])) };
}

async function exportDataset(dataset) {
  const file = createFilePath();
  await runCli(['export', 'sarif', '--dataset', dataset, '--output', file]);
  return file;
}

function writeLog(run) {
  const file = createFilePath();
  writeFileSync(file, JSON.stringify({ version: '2.1.0', runs: [{ tool: { driver: { name: 'lint' } }, ...run }] }));
  return file;
}

async function importFindings(run) {
  const { dataset } = await importFile(writeLog(run));
  return readDataset(dataset).runs[0].findings.map(({ finding }) => finding);
}

const buildResult = (ruleId, text, region = { startLine: 1 }) => ({
  ruleId,
  message: { text },
  locations: [{ physicalLocation: { artifactLocation: { uri: 'package-lock.json' }, region } }],
});

test('every status and reason round-trips under one reviewer', async () => {
  const source = createScratchDirectory();
  const statuses = ['completed', 'partial', 'failed', 'cancelled', 'skipped', 'running'];
  const runs = statuses.map((status, index) => {
    const tool = { name: 'reviewset', version: `1.0.${index}` };
    const reason = status === 'failed' && { reason: { code: 'auth_error', message: 'HTTP 401 {"error":\n[a](b)}' } };
    const noReason = status === 'running' && { reason: null };
    return storeSampleRun(source, { name: 'alpha', status, pullRequest: index + 1, tool, ...reason, ...noReason }).run;
  });
  writeBatch(source, 'missing', [MISSING_ROW]);
  const file = await exportDataset(source);
  const { dataset, json } = await importFile(file);
  expect(json()).toMatchObject({ runs: 6, missing: 1, present: 0 });
  const getOutcome = ({ pullRequest, status, reason, findingCount }) => ({ pullRequest, status, reason, findingCount });
  const importedRuns = readDataset(dataset).runs.map(({ run }) => run);
  expect(importedRuns.map(getOutcome).sort((a, b) => a.pullRequest - b.pullRequest)).toEqual(runs.map(getOutcome));
  expect(readBatches(dataset, 'missing')).toEqual([MISSING_ROW]);
  const report = (await runCli(['report', '--dataset', dataset, '--json'])).json();
  expect(report.reviewers).toMatchObject([{ runs: { missing: 1 } }]);
  expect((await importFile(file, dataset)).json()).toMatchObject({ runs: 0, missing: 0, present: 7 });
  expect((await runCli(['verify', '--dataset', dataset])).code).toBe(0);
});

const TRIGGER = {
  event: 'pull_request',
  serverUrl: 'https://github.example',
  workflow: 'ci',
  job: 'review',
  workflowRunId: 7,
  runAttempt: 1,
};
const RUN_ID = '0b0e7a52-3f5c-4c1d-9a57-6d2f8e4b1c90';

describe.each([
  ['a missing run with a runId', (dataset) => writeBatch(dataset, 'missing', [{ ...MISSING_ROW, runId: RUN_ID }])],
  ['a missing run without a runId', (dataset) => writeBatch(dataset, 'missing', [MISSING_ROW])],
  ['a running run', (dataset) => storeSampleRun(dataset, { runId: RUN_ID, status: 'running', reason: null })],
])('%s', (_, storeEarlierState) => {
  test('is superseded by its result, in either import order', async () => {
    const [earlier, later] = [createScratchDirectory(), createScratchDirectory()];
    storeEarlierState(earlier);
    storeSampleRun(later, { runId: RUN_ID, trigger: TRIGGER, findings: [{}] });
    const files = await Promise.all([earlier, later].map(exportDataset));
    for (const order of [files, files.toReversed()]) {
      const dataset = createScratchDirectory();
      for (const file of order) expect((await importFile(file, dataset)).code).toBe(0);
      expect((await runCli(['report', '--dataset', dataset, '--json'])).json()).toMatchObject({
        reviewers: [{ runs: { completed: 1, cancelled: 0, missing: 0 } }],
        unattributedMissing: 0,
      });
    }
  });
});

test('a log with only a missing run is imported, and one without its row is rejected', async () => {
  const source = createScratchDirectory();
  writeBatch(source, 'missing', [MISSING_ROW]);
  const file = await exportDataset(source);
  expect((await importFile(file)).json()).toMatchObject({ runs: 0, missing: 1 });
  writeFileSync(file, readFileSync(file, 'utf8').replace('"missing":{', '"other":{'));
  expect(await importFile(file)).toMatchObject({ code: 2, stderr: expect.stringContaining('export sarif') });
});

test('a run that exists only with findings is still identified after a round trip', async () => {
  const source = createScratchDirectory();
  const imported = { source: 'aacr', url: null, credit: null, failuresRecorded: false };
  const { run: nativeRun } = storeSampleRun(createScratchDirectory());
  storeSampleRun(source, { imported, findings: [{}] });
  const { dataset } = await importFile(await exportDataset(source));
  expect([readDataset(dataset).runs[0].run, nativeRun].map(isSelectedOnFindings)).toEqual([true, false]);
});

test('a startLine of digits is a line, and 0 is none', async () => {
  const results = ['3', 3, 0].map((startLine) => buildResult('R1', 'Wrong.', { startLine }));
  expect((await importFindings({ results })).map(({ line }) => line)).toEqual([3, 3, null]);
});

test.each(['3-4', 2.5, [3]])('the startLine %j is rejected, with its value in the error', async (startLine) => {
  const result = await importFile(writeLog({ results: [buildResult('R1', 'Wrong.', { startLine })] }));
  expect(result).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(`"startLine": ${JSON.stringify(startLine)}`),
  });
});

test('rules whose messages start with one line get their own titles and do not match each other', async () => {
  const summaries = ['Prototype pollution', 'Denial of service', 'Denial of service', undefined];
  const rules = summaries.map((text, index) => ({ id: `V-${index}`, shortDescription: { text } }));
  const region = { startLine: 1, snippet: { text: '"left-pad": "1.0.0"' } };
  const results = rules.map(({ id }) => buildResult(id, `Package: left-pad\nVersion: 1.0.0\nAdvisory ${id}`, region));
  const { dataset } = await importFile(writeLog({ tool: { driver: { name: 'scan', rules } }, results }));
  expect(readDataset(dataset).runs[0].findings.map(({ finding }) => finding.title)).toEqual([
    'Prototype pollution',
    'V-1: Denial of service',
    'V-2: Denial of service',
    'Package: left-pad',
  ]);
  expect((await runCli(['match', '--dataset', dataset, '--json'])).json()).toEqual([]);
});

test('a log whose derived titles changed is still the same run', async () => {
  const results = [buildResult('A', 'Package: left-pad\nAdvisory A')];
  const { dataset } = await importFile(writeLog({ results }));
  const tool = { driver: { name: 'lint', rules: [{ id: 'A', shortDescription: { text: 'Summary A' } }] } };
  expect((await importFile(writeLog({ tool, results }), dataset)).json()).toMatchObject({ runs: 0, present: 1 });
});

test('a one-line message is the title, unless another rule has the same message', async () => {
  const rules = ['A', 'B', 'C'].map((id) => ({ id, shortDescription: { text: `Summary ${id}` } }));
  const results = [buildResult('A', 'x is unused.'), buildResult('B', 'Failed.'), buildResult('C', 'Failed.')];
  const findings = await importFindings({ tool: { driver: { name: 'lint', rules } }, results });
  expect(findings.map(({ title }) => title)).toEqual(['x is unused.', 'Summary B', 'Summary C']);
});

test('levels resolve through overrides, components, guids and hierarchical ids', async () => {
  const errorRule = (id) => ({ id, guid: `guid-${id}`, defaultConfiguration: { level: 'error' } });
  const tool = {
    driver: { name: 'lint', rules: [errorRule('lowered'), { id: 'raised' }, errorRule('A'), { id: 'shared' }] },
    extensions: [{ guid: 'plugin', rules: [errorRule('shared')] }],
  };
  const ruleConfigurationOverrides = [
    { descriptor: { index: 0 }, configuration: { level: 'note' } },
    { descriptor: { id: 'raised' }, configuration: { level: 'error' } },
  ];
  const cases = [
    [{ ruleId: 'lowered' }, 'MINOR'],
    [{ ruleId: 'lowered', level: 'error' }, 'MAJOR'],
    [{ ruleIndex: '1' }, 'MAJOR'],
    [{ ruleId: 'A/md5' }, 'MAJOR'],
    [{ rule: { guid: 'guid-A' } }, 'MAJOR'],
    [{ ruleId: 'A', kind: 'review' }, 'MINOR'],
    [{ ruleId: 'shared' }, 'MINOR'],
    [{ rule: { id: 'shared', toolComponent: { guid: 'plugin' } } }, 'MAJOR'],
  ];
  const results = cases.map(([fields]) => ({ message: { text: 'Wrong.' }, ...fields }));
  const invocations = [{ executionSuccessful: true, ruleConfigurationOverrides }];
  const findings = await importFindings({ tool, invocations, results });
  expect(findings.map(({ severity }) => severity)).toEqual(cases.map(([, expected]) => expected));
});

test.each([
  [
    "a notification whose descriptor's level is error",
    {
      executionSuccessful: true,
      toolExecutionNotifications: [{ descriptor: { id: 'crash' }, message: { id: 'default', arguments: ['a.js'] } }],
    },
    'Cannot parse a.js.',
  ],
  ['executionSuccessful as the string "false"', { executionSuccessful: 'false' }, 'lint failed'],
])('%s fails the run', async (_, invocation, expectedMessage) => {
  const messageStrings = { default: { text: 'Cannot parse {0}.' } };
  const notifications = [{ id: 'crash', defaultConfiguration: { level: 'error' }, messageStrings }];
  const run = { tool: { driver: { name: 'lint', notifications } }, invocations: [invocation], results: [] };
  const { dataset } = await importFile(writeLog(run));
  expect(readDataset(dataset).runs[0].run).toMatchObject({
    status: 'failed',
    reason: { message: expect.stringContaining(expectedMessage) },
  });
});
