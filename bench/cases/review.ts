// An end-to-end review of a small change through the CLI.
import { createHash } from 'node:crypto';
import { createRepositoryWithChange } from '../../__tests__/support/git.ts';
import { MODEL_KEY, startModelServer } from '../../__tests__/support/model-server.ts';
import { buildAnswerFinding } from '../../__tests__/support/records.ts';
import { createScratchDirectory } from '../../__tests__/support/scratch.ts';
import { type BenchmarkResult, buildCliRun, type Measurement, measureNodeStartup, measureScript } from '../measure.ts';

type Files = Record<string, string>;
export type Change = { directory: string };

/** Lines of about 50 bytes that differ from file to file and compress like code. */
function generateSource(seed: string, lines: number): string {
  const generateWord = (line: number): string => createHash('md5').update(`${seed} ${line}`).digest('hex').slice(0, 12);
  return Array.from(
    { length: lines },
    (_, line) => `export const value${line} = lookUp('${generateWord(line)}');\n`,
  ).join('');
}

export function generateFiles(count: number, name: (index: number) => string, lines: number): Files {
  return Object.fromEntries(
    Array.from({ length: count }, (_, index) => [name(index), generateSource(name(index), lines)]),
  );
}

const replaceLine = (files: Files, line: number): Files =>
  Object.fromEntries(Object.entries(files).map(([name, text]) => [name, text.replace(`value${line} `, 'renamed ')]));

export function createSourceChange(count: number, lines: number, added: Files = {}): Change {
  const before = generateFiles(count, (index) => `src/area${index % 50}/module${index}.ts`, lines);
  return createRepositoryWithChange(before, { ...replaceLine(before, lines / 2), ...added });
}

export async function measureReview(
  { directory }: Change,
  { flags = [] as string[], delayMs = 0, runs = 5, env: extraEnv = {} } = {},
): Promise<Measurement> {
  const model = await startModelServer({ findings: [buildAnswerFinding()], delayMs });
  const args = ['review', '--base', 'main', '--model', 'anthropic/scripted', '--base-url', model.baseUrl, ...flags];
  const env = { ANTHROPIC_API_KEY: MODEL_KEY, ...extraEnv };
  return measureScript(
    () => buildCliRun([...args, '--dataset', createScratchDirectory()], { cwd: directory, env }),
    runs,
  ).finally(model.close);
}

export async function* runBenchmarks(): AsyncGenerator<BenchmarkResult> {
  const change = createSourceChange(5, 200);
  const baseline = await measureNodeStartup();
  const measurement = await measureReview(change, { runs: 15 });
  yield { name: 'review, 20 KiB diff', measurement, baseline, maxRatio: 5, maxMiB: 80 };
  const uncached = await measureReview(change, { runs: 15, env: { NODE_DISABLE_COMPILE_CACHE: '1' } });
  yield { name: 'review, the same without the compile cache', measurement: uncached, baseline };
}
