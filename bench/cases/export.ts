import { createScratchDirectory } from '../../__tests__/support/scratch.ts';
import { formatInteger } from '../../src/util/text.ts';
import { type BenchmarkResult, buildCliRun, measureScript, measureSource, selectSizes } from '../measure.ts';
import { createLabelledDataset } from '../synthetic-data.ts';

/** Parses every record of a dataset. With `copy`, it also writes each back as a line of that file. */
const buildBaselineSource = (dataset: string, copy: string | null): string => `
  import fs from 'node:fs';
  process.chdir(${JSON.stringify(dataset)});
  const copy = ${JSON.stringify(copy)};
  const output = copy && fs.openSync(copy, 'w');
  const lines = (file) => fs.readFileSync(file, 'utf8').split('\\n').filter(Boolean).map((line) => JSON.parse(line));
  const take = (records) => copy && fs.writeSync(output, records.map((record) => JSON.stringify(record)).join('\\n'));
  for (const id of fs.readdirSync('runs')) {
    take([JSON.parse(fs.readFileSync('runs/' + id + '/run.json', 'utf8')), ...lines('runs/' + id + '/findings.ndjson')]);
  }
  for (const kind of copy ? ['triage', 'defects'] : ['defects']) {
    for (const name of fs.readdirSync(kind)) take(lines(kind + '/' + name));
  }`;

export async function* runBenchmarks(): AsyncGenerator<BenchmarkResult> {
  for (const runs of selectSizes(50, 5000)) {
    const [dataset, output] = [createLabelledDataset(runs), createScratchDirectory()];
    const measureCase = async (
      args: string[],
      baseline: BenchmarkResult['baseline'],
      ...rest: string[]
    ): Promise<BenchmarkResult> => ({
      name: `${args.join(' ')}, ${formatInteger(runs)} runs with ${formatInteger(4 * runs)} findings`,
      measurement: await measureScript(() => buildCliRun([...args, ...rest, '--dataset', dataset, '--json'])),
      baseline,
      maxRatio: 2,
    });
    const copying = await measureSource('read, parse and write', buildBaselineSource(dataset, `${output}/copy`));
    for (const format of ['ndjson', 'csv', 'parquet', 'sarif']) {
      yield await measureCase(['export', format], copying, '--output', output);
    }
    yield await measureCase(['match'], await measureSource('read and parse', buildBaselineSource(dataset, null)));
  }
}
