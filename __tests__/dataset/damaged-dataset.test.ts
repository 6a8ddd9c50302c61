import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { getRunDirectory, listVisiblePaths } from '../../src/dataset/layout.ts';
import { computeFindingReference } from '../../src/records/ids.ts';
import { runCli } from '../support/bundle.ts';
import { openRepository } from '../support/git.ts';
import { storeSampleRun } from '../support/records.ts';
import { createScratchDirectory } from '../support/scratch.ts';

const WORKFLOW_TRIGGER = {
  event: 'pull_request',
  serverUrl: 'http://127.0.0.1',
  workflow: 'review',
  job: 'review',
  workflowRunId: 1,
  runAttempt: 1,
};

/** Each of the reviewers alpha and beta has one finding on each of two pull requests. */
function createDataset(fields = {}) {
  const dataset = createScratchDirectory();
  const cwd = createScratchDirectory();
  const storeRun = (name, pullRequest) => {
    const { run } = storeSampleRun(dataset, { name, pullRequest, findings: [{}], ...fields });
    return { ...run, directory: getRunDirectory(dataset, run.runId) };
  };
  const runs = [storeRun('alpha', 1), storeRun('beta', 1), storeRun('alpha', 2), storeRun('beta', 2)];
  const runCommand = (commandLine) => runCli([...commandLine.split(' '), '--dataset', dataset], { cwd });
  return { dataset, cwd, runs, runCommand };
}

function writeDatasetFile(dataset, relativePath, content) {
  const file = path.join(dataset, relativePath);
  mkdirSync(path.dirname(file), { recursive: true });
  writeFileSync(file, content);
  return file;
}

/** Damages three of the four runs' directories in different ways, and returns the paths that must be reported. */
function corruptRuns({ dataset, runs: [intact, , emptied, overwritten] }) {
  writeFileSync(path.join(emptied.directory, 'run.json'), '');
  cpSync(path.join(intact.directory, 'findings.ndjson'), path.join(overwritten.directory, 'findings.ndjson'));
  cpSync(intact.directory, `${intact.directory} copy`, { recursive: true });
  const strayFile = writeDatasetFile(dataset, 'runs/notes.txt', 'Ask about the second run.\n');
  return [emptied.directory, overwritten.directory, `${intact.directory} copy`, strayFile];
}

test.each(['report', 'compare alpha beta', 'match', 'export ndjson', 'export csv', 'export parquet', 'export sarif'])(
  '%s skips, names and counts damaged runs',
  async (commandLine) => {
    const fixture = createDataset();
    const damagedPaths = corruptRuns(fixture);
    const { code, stderr } = await fixture.runCommand(commandLine);
    expect(code, stderr).toBe(0);
    for (const damagedPath of damagedPaths) expect(stderr).toContain(damagedPath);
    expect(stderr).toContain('4 damaged records were skipped');
  },
);

test.each(['label', 'defect', 'import triage'])('%s writes its row despite damaged runs', async (commandName) => {
  const fixture = createDataset();
  const [emptiedDirectory] = corruptRuns(fixture);
  const [{ runId, headSha }] = fixture.runs;
  const reference = computeFindingReference(`${runId}:1`);
  writeFileSync(path.join(fixture.cwd, 'labels.ndjson'), JSON.stringify({ findingId: reference, validity: 'FALSE' }));
  const operands = {
    label: `${reference} --validity=FALSE`,
    defect: `--head=${headSha.slice(0, 10)} --title=Overflow --origin=independent`,
    'import triage': 'labels.ndjson',
  };
  const { code, stderr } = await fixture.runCommand(`${commandName} ${operands[commandName]} --author=maintainer`);
  expect(code, stderr).toBe(0);
  expect(stderr).toContain(emptiedDirectory);
  expect((await fixture.runCommand('verify --json')).json().rows).toBe(1);
});

test('sync pushes the intact runs, names the damaged ones and exits 1', async () => {
  const fixture = createDataset({ trigger: WORKFLOW_TRIGGER });
  const damagedPaths = corruptRuns(fixture);
  const remote = openRepository(createScratchDirectory());
  remote.git('init', '--bare');
  const { code, stdout, stderr } = await fixture.runCommand(`sync --remote=${remote.directory}`);
  expect(code, stderr).toBe(1);
  for (const damagedPath of damagedPaths) expect(stdout + stderr).toContain(damagedPath);
  const pushedRunIds = remote.git('ls-tree', '-d', '--name-only', 'reviewset-data:runs').split('\n');
  expect(pushedRunIds).toEqual(fixture.runs.slice(0, 2).map(({ runId }) => runId));
});

test('an export contains each intact run once, and --json lists the damaged records', async () => {
  const fixture = createDataset();
  const damagedPaths = corruptRuns(fixture);
  const { damagedRecords } = (await fixture.runCommand('export ndjson --json')).json();
  expect(Object.fromEntries(damagedRecords.map((record) => [record.kind, record.path]))).toEqual({
    run: damagedPaths[0],
    findings: damagedPaths[1],
    duplicate: damagedPaths[2],
    stray: damagedPaths[3],
  });
  const lines = readFileSync(path.join(fixture.cwd, 'reviewset-export', 'runs.ndjson'), 'utf8')
    .trim()
    .split('\n');
  expect(lines.map((line) => JSON.parse(line).runId)).toEqual(fixture.runs.slice(0, 2).map(({ runId }) => runId));
});

test('verify fails, and names each damaged run', async () => {
  const fixture = createDataset();
  const damagedPaths = corruptRuns(fixture);
  const { code, stdout } = await fixture.runCommand('verify');
  expect(code).toBe(1);
  for (const damagedPath of damagedPaths) expect(stdout).toContain(damagedPath);
});

test('verify and report name each damaged batch', async () => {
  const { dataset, cwd, runs, runCommand } = createDataset();
  const rows = runs.map(({ runId }) => JSON.stringify({ findingId: `${runId}:1`, validity: 'FALSE' }));
  writeFileSync(path.join(cwd, 'labels.ndjson'), rows.join('\n'));
  expect((await runCommand('import triage labels.ndjson --author=maintainer')).code).toBe(0);
  const [truncatedBatch] = listVisiblePaths(path.join(dataset, 'triage'));
  const [firstLine] = readFileSync(truncatedBatch, 'utf8').split('\n');
  writeFileSync(truncatedBatch, `${firstLine}\n`);
  const damagedPaths = [
    truncatedBatch,
    writeDatasetFile(dataset, 'triage/empty.ndjson', ''),
    writeDatasetFile(dataset, 'triage/partial-line.ndjson', firstLine.slice(0, 40)),
    writeDatasetFile(dataset, 'defects/zeroed.ndjson', Buffer.alloc(64)),
    writeDatasetFile(dataset, 'missing/notes.txt', 'text'),
  ];

  const verified = await runCommand('verify --json');
  expect(verified.code).toBe(1);
  expect(verified.json()).toMatchObject({ rows: 1, faults: damagedPaths.map(() => expect.any(String)) });
  for (const damagedPath of damagedPaths) expect(verified.json().faults.join('\n')).toContain(damagedPath);

  const reported = await runCommand('report');
  expect(reported.code, reported.stderr).toBe(0);
  expect(reported.stderr).toContain(`${truncatedBatch} has 1 of its 4 rows`);
  expect(reported.stderr).toContain('5 damaged records were skipped');
});

test('a run with a later schemaVersion is rejected, not skipped', async () => {
  const { runs, runCommand } = createDataset();
  const file = path.join(runs[0].directory, 'run.json');
  writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file, 'utf8')), schemaVersion: 2 }));
  expect(await runCommand('report')).toMatchObject({ code: 2, stderr: expect.stringContaining(file) });
});

test('--round in another letter case is rejected', async () => {
  const { runCommand } = createDataset({ replay: { suite: 'weekly', round: 'first', case: 'a', repeat: 1 } });
  const expected = { code: 2, stdout: '', stderr: expect.stringContaining('The rounds are: first.') };
  expect(await runCommand('report --round First')).toMatchObject(expected);
  expect((await runCommand('report --suite Weekly --round first')).code).toBe(0);
});
