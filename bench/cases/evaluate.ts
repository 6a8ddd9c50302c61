// `report`, `compare` and `queue`, beside reading and parsing the same files.
import { BASELINE } from '../../__tests__/support/simulated-reviews.ts';
import { createTeamDataset } from '../../__tests__/support/team-dataset.ts';
import { formatCount } from '../../src/util/text.ts';
import { type BenchmarkResult, buildCliRun, measureScript, measureSource, selectSizes } from '../measure.ts';

const reviewers = {
  first: { ...BASELINE, model: 'openai/gpt-5', recall: 0.5 },
  second: { ...BASELINE, model: 'anthropic/claude-sonnet-4-5' },
};
/** Real defects a change, chosen so that a run has four findings on average. */
const DEFECTS = 5.15;

const buildBaselineSource = (dataset: string): string => `
import { readdirSync, readFileSync } from 'node:fs';
process.chdir(${JSON.stringify(dataset)});
const parseLines = (file) => readFileSync(file, 'utf8').split('\\n').forEach((line) => line && JSON.parse(line));
for (const id of readdirSync('runs')) {
  const run = JSON.parse(readFileSync('runs/' + id + '/run.json', 'utf8'));
  if (run.findingCount !== null) parseLines('runs/' + id + '/findings.ndjson');
}
for (const kind of ['triage', 'defects']) for (const name of readdirSync(kind)) parseLines(kind + '/' + name);
`;

export async function* runBenchmarks(): AsyncGenerator<BenchmarkResult> {
  for (const [size, repeats] of selectSizes([50, 9], [5000, 5], [50_000, 1])) {
    const { dataset, runs, findings } = createTeamDataset({ reviewers, runs: size, defects: DEFECTS });
    const baseline = await measureSource('read and JSON.parse', buildBaselineSource(dataset), repeats);
    for (const command of [['report'], ['compare', 'first', 'second'], ['queue']]) {
      const measurement = await measureScript(
        () => buildCliRun([...command, '--model-labels', '--dataset', dataset]),
        repeats,
      );
      const name = `${command[0]}, ${formatCount(runs, 'run')} with ${formatCount(findings, 'finding')}`;
      yield { name, measurement, baseline, maxRatio: 2, maxMiB: 512 };
    }
  }
}
