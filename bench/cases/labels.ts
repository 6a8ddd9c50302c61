import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import Papa from 'papaparse';
import { runCli } from '../../__tests__/support/bundle.ts';
import { readCsv } from '../../__tests__/support/csv.ts';
import { createScratchDirectory } from '../../__tests__/support/scratch.ts';
import { computeFindingReference } from '../../src/records/ids.ts';
import { formatCount } from '../../src/util/text.ts';
import { type BenchmarkResult, buildCliRun, measureScript, measureSource, selectSizes } from '../measure.ts';
import { createLabelledDataset } from '../synthetic-data.ts';

type SheetRow = Record<string, string>;

/** Steps of the baseline script, whose working directory is the dataset. */
const READ_RUNS = `for (const id of fs.readdirSync('runs')) JSON.parse(read('runs/' + id + '/run.json'));`;
const buildReadSource = (kind: string): string =>
  `for (const name of fs.readdirSync('${kind}')) lines('${kind}/' + name);`;
const buildWriteSource = (rows: number): string => `
  const row = (n) => JSON.stringify({ findingId: 'f'.repeat(36) + n, validity: 'TRUE', author: { id: 'bench', kind: 'human' }, at: new Date() });
  fs.writeFileSync('.bare.tmp', Array.from({ length: ${rows} }, (_, n) => row(n)).join('\\n'), { flush: true });
  fs.renameSync('.bare.tmp', '.bare');`;
const buildBaselineSource = (dataset: string, steps: string[]): string => `
  import { spawnSync } from 'node:child_process';
  import fs from 'node:fs';
  spawnSync('git', ['config', 'user.name']);
  process.chdir(${JSON.stringify(dataset)});
  const read = (file) => fs.readFileSync(file, 'utf8');
  const lines = (file) => read(file).split('\\n').filter(Boolean).map((line) => JSON.parse(line));
  ${steps.join('\n')}`;

/** Writes the exported CSV with every empty validity set, and the same labels as NDJSON. */
async function createLabelInputs(dataset: string): Promise<{ sheet: string; ndjsonFile: string; pending: SheetRow[] }> {
  const output = createScratchDirectory();
  await runCli(['export', 'csv', '--dataset', dataset, '--output', output]);
  const [sheet, ndjsonFile] = [path.join(output, 'findings.csv'), path.join(output, 'typed.ndjson')];
  const all = readCsv<SheetRow>(sheet);
  const pending = all
    .filter(({ validity }) => !validity)
    .map((measureCase) => Object.assign(measureCase, { validity: 'true' }));
  writeFileSync(sheet, Papa.BYTE_ORDER_MARK + Papa.unparse(all));
  writeFileSync(
    ndjsonFile,
    pending.map(({ findingId, validity }) => JSON.stringify({ findingId, validity })).join('\n'),
  );
  return { sheet, ndjsonFile, pending };
}

export async function* runBenchmarks(): AsyncGenerator<BenchmarkResult> {
  for (const runs of selectSizes(50, 5000)) {
    const dataset = createLabelledDataset(runs);
    const { sheet, ndjsonFile, pending } = await createLabelInputs(dataset);
    const listBatches = (): string[] =>
      ['triage', 'defects'].flatMap((kind) => readdirSync(`${dataset}/${kind}`).map((name) => `${kind}/${name}`));
    const original = listBatches();
    const prepareRun = (args: string[]) => () => {
      for (const batch of listBatches()) if (!original.includes(batch)) rmSync(`${dataset}/${batch}`);
      return buildCliRun([...args, '--dataset', dataset]);
    };
    const measureCase = async (name: string, args: string[], ...steps: string[]): Promise<BenchmarkResult> => {
      prepareRun([])();
      const baseline = await measureSource('git user, reads and write', buildBaselineSource(dataset, steps));
      return {
        name: `${name}, ${formatCount(4 * runs, 'finding')}`,
        baseline,
        measurement: await measureScript(prepareRun(args)),
        maxRatio: 2,
      };
    };
    const { findingId = '', headSha = '' } = pending[0] ?? {};
    const defect = ['defect', '--head', headSha.slice(0, 8), '--title', 'Missed', '--origin', 'independent'];
    const importSteps = [
      READ_RUNS,
      buildReadSource('triage'),
      buildReadSource('defects'),
      buildWriteSource(pending.length),
    ];
    const splitSheet = `read(${JSON.stringify(sheet)}).split('\\n').map((line) => line.split(','));`;
    yield await measureCase('label by id', ['label', findingId, '--validity=true'], buildWriteSource(1));
    yield await measureCase(
      'label by reference',
      ['label', computeFindingReference(findingId), '--validity=true'],
      READ_RUNS,
      buildWriteSource(1),
    );
    yield await measureCase('defect', defect, READ_RUNS, buildReadSource('defects'), buildWriteSource(1));
    yield await measureCase(
      'import triage, NDJSON',
      ['import', 'triage', ndjsonFile],
      `lines(${JSON.stringify(ndjsonFile)});`,
      ...importSteps,
    );
    yield await measureCase('import triage, CSV', ['import', 'triage', sheet], splitSheet, ...importSteps);
  }
}
