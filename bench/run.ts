// Usage: npm run bench [-- [--smoke] CASE...]. Prints a Markdown table. Each file in cases/ exports `runBenchmarks`.
import { readdirSync } from 'node:fs';
import os from 'node:os';
import { removeScratchDirectories } from '../__tests__/support/scratch.ts';
import type { BenchmarkResult } from './measure.ts';

function formatResultRow({ name, measurement, baseline, maxRatio, maxMiB }: BenchmarkResult): string {
  const ratio = measurement.ms / baseline.ms;
  const targets = [maxRatio && `${Number(maxRatio.toFixed(3))}×`, maxMiB && `${maxMiB} MiB`].filter(Boolean).join(', ');
  const missed = ratio > (maxRatio ?? Infinity) || (measurement.peakMiB ?? 0) > (maxMiB ?? Infinity);
  const cells = [
    name,
    measurement.ms.toFixed(0),
    measurement.peakMiB?.toFixed(0) ?? '',
    baseline.name,
    baseline.ms.toFixed(0),
    `${ratio.toPrecision(3)}×`,
    missed ? `${targets}: **missed**` : targets,
  ];
  return `| ${cells.join(' | ')} |`;
}

const availableCases = readdirSync(new URL('cases', import.meta.url)).map((file) => file.replace('.ts', ''));
const caseNames = process.argv.slice(2).filter((argument) => argument !== '--smoke');
const selectedCases = caseNames.length > 0 ? caseNames : availableCases;
const unknownCase = selectedCases.find((name) => !availableCases.includes(name));
if (unknownCase) throw new Error(`There is no case "${unknownCase}". Choose from: ${availableCases.join(', ')}.`);

console.log(
  `Node ${process.version}, ${os.type()} ${os.arch()}, ${os.availableParallelism()} cores (${os.cpus()[0]?.model})\n`,
);
console.log('| job | ms | peak MiB | baseline | ms | ratio | target |\n|---|--:|--:|---|--:|--:|---|');
for (const name of selectedCases) {
  const { runBenchmarks } = await import(`./cases/${name}.ts`);
  for await (const row of runBenchmarks()) console.log(formatResultRow(row));
  removeScratchDirectories();
}
