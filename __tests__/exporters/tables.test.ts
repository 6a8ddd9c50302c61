import { readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import fc from 'fast-check';
import { asyncBufferFromFile, parquetReadObjects } from 'hyparquet';
import Papa from 'papaparse';
import { expect, test } from 'vitest';
import { writeBatch } from '../../src/dataset/batches.ts';
import { openDataset } from '../../src/dataset/index.ts';
import { readDataset } from '../../src/dataset/read-labels.ts';
import { formatCsvLines } from '../../src/exporters/csv.ts';
import { openExportSource } from '../../src/exporters/source.ts';
import { DEFECT_COLUMNS, FINDING_COLUMNS, RUN_COLUMNS } from '../../src/exporters/tables.ts';
import { exportNdjson } from '../../src/exporters/write-tables.ts';
import { getProjectPath, runCli } from '../support/bundle.ts';
import { readCsv } from '../support/csv.ts';
import { createRepository } from '../support/git.ts';
import { storeSampleRun } from '../support/records.ts';
import { createScratchDirectory } from '../support/scratch.ts';

const FORMULA = '=HYPERLINK("https://example.com","x")';
const ESCAPED_FIELDS = { title: FORMULA, explanation: 'a;=1\n"文"' };
const at = '2027-01-02T00:00:00Z';

const READERS = {
  ndjson: (file) => readFileSync(file, 'utf8').split('\n').filter(Boolean).map(JSON.parse),
  csv: readCsv,
  parquet: async (file) => parquetReadObjects({ file: await asyncBufferFromFile(file) }),
};

function createSampleDataset() {
  const dataset = createScratchDirectory();
  const { findings } = storeSampleRun(dataset, { findings: [{}, ESCAPED_FIELDS] });
  storeSampleRun(dataset, { name: 'beta', findings: [{}], servedModels: ['beta-1'] });
  storeSampleRun(dataset, { name: 'clean' });
  storeSampleRun(dataset, { name: 'broken', status: 'failed' });
  const [first, second] = findings.map(({ findingId }) => ({ schemaVersion: 1, findingId, at }));
  writeBatch(dataset, 'triage', [
    {
      ...first,
      validity: 'TRUE',
      severity: 'MINOR',
      evidence: '-1 fails',
      author: { id: 'maintainer', kind: 'human' },
    },
    { ...second, validity: 'FALSE', author: { id: 'judge', kind: 'model' } },
  ]);
  const job = { repository: 'acme/shop', workflowRunId: 2 ** 40, runAttempt: 1, job: null, runId: null };
  const unknown = { reviewerName: null, headSha: null, pullRequest: null };
  writeBatch(dataset, 'missing', [{ schemaVersion: 1, missingId: 'm', ...job, ...unknown, reason: 'expired', at }]);
  return dataset;
}

async function exportAs(format, dataset, args = [], output = createScratchDirectory()) {
  const result = await runCli(['export', format, '--dataset', dataset, '--output', output, '--json', ...args]);
  const readTable = (name) => READERS[format](path.join(output, `${name}.${format}`));
  return { ...result, output, table: readTable };
}

test.each([
  ['ndjson', [2, 1, 0, null, null]],
  ['csv', ['2', '1', '0', '', '']],
  ['parquet', [2n, 1n, 0n, null, null]],
])('%s distinguishes clean, failed and missing runs, and joins labels', async (format, findingCounts) => {
  const { table, json } = await exportAs(format, createSampleDataset());
  expect(json()).toMatchObject({ runs: 5, findings: 3, defects: 0 });
  const [runs, findings] = [await table('runs'), await table('findings')];
  expect(runs.map(({ status }) => status)).toEqual(['completed', 'completed', 'completed', 'failed', 'missing']);
  expect(runs.map(({ findingCount }) => findingCount)).toEqual(findingCounts);
  for (const run of runs) expect(Object.keys(run)).toEqual(Object.keys(RUN_COLUMNS));
  expect(Object.keys(findings[0]).filter((name) => name !== 'labelStamp')).toEqual(Object.keys(FINDING_COLUMNS));
  expect(findings).toMatchObject([
    { validity: 'TRUE', severity: 'MINOR', reportedSeverity: 'MAJOR', reviewer: 'alpha' },
    { outcome: 'pending', explanation: 'a;=1\n"文"' },
    { outcome: 'true', inherited: format === 'csv' ? 'true' : true },
  ]);
});

test('Parquet has timestamp and list types, and a schema for an empty table', async () => {
  const { table } = await exportAs('parquet', createSampleDataset());
  expect((await table('runs'))[1]).toMatchObject({
    startedAt: new Date('2027-01-01T10:00Z'),
    servedModels: ['beta-1'],
  });
  expect(await table('defects')).toEqual([]);
});

test.each(Object.keys(READERS))('%s keeps every row of a table that is written in several batches', async (format) => {
  const dataset = createScratchDirectory();
  const titles = Array.from({ length: 4001 }, (_, index) => `Finding ${index}`);
  storeSampleRun(dataset, { findings: titles.map((title) => ({ title })) });
  const findings = await (await exportAs(format, dataset)).table('findings');
  expect(findings.map(({ title }) => title)).toEqual(titles);
});

test.each(Object.keys(READERS))('%s replaces lone surrogates and unsafe integers', async (format) => {
  const dataset = createScratchDirectory();
  storeSampleRun(dataset, { findings: [{ line: 1e30, title: 'cut \ud83d', explanation: 'whole \\ud83d 😀' }] });
  const [finding] = await (await exportAs(format, dataset)).table('findings');
  expect(finding).toMatchObject({
    line: format === 'csv' ? '' : null,
    title: 'cut \ufffd',
    explanation: 'whole \\ud83d 😀',
  });
});

test('any text round-trips through a CSV cell and never starts a formula', () => {
  const text = fc.string({ unit: fc.constantFrom(...'a ,;"\r\n\t=+-@文'), minLength: 1 });
  const property = fc.property(fc.array(text, { minLength: 1 }), (cells) => {
    const [read] = Papa.parse(formatCsvLines([cells]), { delimiter: ',', newline: '\r\n' }).data;
    expect(read.map((cell) => cell.replace(/^'/, ''))).toEqual(cells);
    expect(read.filter((cell) => /^[=+\-@\t\r\n]/.test(cell))).toEqual([]);
  });
  fc.assert(property);
});

test('a file path as --output receives the findings, with runs and defects as siblings', async () => {
  const directory = createScratchDirectory();
  await exportAs('csv', createSampleDataset(), [], path.join(directory, 'labels.csv'));
  const rows = ['labels', 'labels.runs', 'labels.defects'].map(
    (name) => READERS.csv(path.join(directory, `${name}.csv`)).length,
  );
  expect(rows).toEqual([3, 5, 0]);
});

test("a model's labels appear only on request, marked as such", async () => {
  const dataset = createSampleDataset();
  expect((await exportAs('ndjson', dataset)).stderr).toContain('--model-labels');
  const { table } = await exportAs('ndjson', dataset, ['--model-labels']);
  expect(table('findings')[1]).toMatchObject({ validity: 'FALSE', modelLabelled: true, labelledBy: ['judge'] });
  expect(table('findings')[2]).toMatchObject({ inherited: true, modelLabelled: false });
  storeSampleRun(dataset, { name: 'inheritor', findings: [ESCAPED_FIELDS] });
  const inheritor = await exportAs('ndjson', dataset, ['--model-labels', '--reviewer', 'inheritor']);
  expect(inheritor.table('findings')).toMatchObject([{ validity: 'FALSE', inherited: true, modelLabelled: true }]);
});

test('a filter keeps a label inherited from a run that it excludes', async () => {
  const { table } = await exportAs('ndjson', createSampleDataset(), ['--reviewer', 'beta']);
  expect(table('findings')).toMatchObject([{ reviewer: 'beta', validity: 'TRUE', inherited: true }]);
});

test('--sample exports the runs of that many changes', async () => {
  const dataset = createScratchDirectory();
  for (const pullRequest of [1, 2, 3])
    for (const name of ['alpha', 'beta']) storeSampleRun(dataset, { name, pullRequest });
  const runs = (await exportAs('ndjson', dataset, ['--sample', '2'])).table('runs');
  expect(runs).toHaveLength(4);
  expect(new Set(runs.map(({ changeKey }) => changeKey)).size).toBe(2);
});

test('CSV escapes formulas, and import triage reads only the edited cell', async () => {
  const dataset = createSampleDataset();
  const { table, output } = await exportAs('csv', dataset);
  expect(table('findings').slice(0, 2)).toMatchObject([{ evidence: "'-1 fails" }, { title: `'${FORMULA}` }]);
  const sheet = path.join(output, 'findings.csv');
  writeFileSync(sheet, readFileSync(sheet, 'utf8').replace(/,,,,,(?=,"pending")/, ',uncertain,,,,'));
  expect((await runCli(['import', 'triage', sheet, '--dataset', dataset, '--author', 'reader'])).code).toBe(0);
  const rows = [...readDataset(dataset).rowsByFinding.values()].flat();
  expect(rows.filter(({ author }) => author.id === 'reader')).toMatchObject([{ validity: 'UNCERTAIN' }]);
});

test('CSV escapes a formula after leading whitespace or zero-width characters', async () => {
  const dataset = createScratchDirectory();
  const formulas = [' =3+3', '\u00a0+1', '\u200b@SUM(1)', '  \t-1'];
  storeSampleRun(dataset, { findings: [...formulas, ' a = 1'].map((title) => ({ title })) });
  const { table } = await exportAs('csv', dataset);
  expect(table('findings').map(({ title }) => title)).toEqual([...formulas.map((title) => `'${title}`), ' a = 1']);
});

test('a new export replaces an unmodified sheet and backs up an edited one', async () => {
  const dataset = createSampleDataset();
  const { output } = await exportAs('csv', dataset);
  const listBackups = () => readdirSync(output).filter((name) => name.includes('edited'));
  await exportAs('csv', dataset, [], output);
  expect(listBackups()).toEqual([]);
  writeFileSync(path.join(output, 'findings.csv'), 'edited labels');
  expect((await exportAs('csv', dataset, [], output)).stderr).toContain(listBackups()[0]);
  expect(readFileSync(path.join(output, listBackups()[0]), 'utf8')).toBe('edited labels');
});

test('a failed export leaves the previous files intact', async () => {
  const dataset = createSampleDataset();
  const { output, table } = await exportAs('ndjson', dataset);
  const source = openExportSource(openDataset(dataset), {}, false);
  function* iterateUntilError() {
    const [firstRun] = source.runs;
    yield firstRun;
    throw new Error('Read failed.');
  }
  await expect(exportNdjson({ ...source, runs: iterateUntilError() }, output)).rejects.toThrow('Read failed.');
  expect(readdirSync(output)).toHaveLength(3);
  expect(table('findings')).toHaveLength(3);
});

test("never overwrites a run's own findings.ndjson", async () => {
  const { directory } = readDataset(createSampleDataset()).runs[0];
  const result = await exportAs('ndjson', directory, [], directory);
  expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining('is a run directory') });
});

test.each([
  ['ndjson', 'triage.ndjson', 'reserved for dataset records'],
  ['ndjson', 'triage', 'reserved for dataset records'],
  ['sarif', 'runs/all.sarif', 'reserved for dataset records'],
  ['sarif', 'link.sarif', 'not a regular file'],
  ['csv', 'labels.xlsx', 'expected .csv'],
  ['ndjson', '-', 'not standard output'],
])('export %s rejects the output %s, and changes nothing', async (format, output, message) => {
  const dataset = createSampleDataset();
  writeFileSync(path.join(dataset, 'triage.ndjson'), '\n');
  symlinkSync('triage.ndjson', path.join(dataset, 'link.sarif'));
  const before = readdirSync(dataset, { recursive: true });
  const result = await runCli(['export', format, '--dataset', '.', `--output=${output}`], { cwd: dataset });
  expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  expect(readdirSync(dataset, { recursive: true })).toEqual(before);
  expect(readFileSync(path.join(dataset, 'link.sarif'), 'utf8')).toBe('\n');
});

test('NDJSON may be named .jsonl', async () => {
  const file = path.join(createScratchDirectory(), 'findings.jsonl');
  await exportAs('ndjson', createSampleDataset(), [], file);
  expect(READERS.ndjson(file)).toHaveLength(3);
});

test('the default output directory is ignored by git', async () => {
  const repository = createRepository();
  await runCli(['export', 'csv', '--dataset', createSampleDataset()], { cwd: repository.directory });
  expect(readdirSync(path.join(repository.directory, 'reviewset-export'))).toContain('findings.csv');
  expect(repository.git('status', '--porcelain')).toBe('');
});

test('the docs name every column', () => {
  const page = readFileSync(getProjectPath('docs/reference/exports.md'), 'utf8');
  const columns = [RUN_COLUMNS, FINDING_COLUMNS, DEFECT_COLUMNS].flatMap(Object.keys);
  expect(columns.filter((name) => !page.includes(`\`${name}\``))).toEqual([]);
});
