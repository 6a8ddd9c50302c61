import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import { getProjectPath, startScript } from '../__tests__/support/bundle.ts';
import { createScratchDirectory } from '../__tests__/support/scratch.ts';

/** `--smoke` checks that the cases run: each uses a small input once, so its figures mean nothing. */
export const IS_SMOKE_TEST = process.argv.includes('--smoke');

/** A smoke test uses only the first of `sizes`. */
export const selectSizes = <Size>(...sizes: Size[]): Size[] => (IS_SMOKE_TEST ? sizes.slice(0, 1) : sizes);

export const scaleCount = (count: number): number => (IS_SMOKE_TEST ? Math.ceil(count / 50) : count);

export interface Measurement {
  ms: number;
  peakMiB?: number;
}

/** A measurement and the baseline that was timed in the same benchmark run. */
export interface BenchmarkResult {
  name: string;
  measurement: Measurement;
  baseline: Measurement & { name: string };
  /** Targets for the ratio of time to baseline, and for peak memory. */
  maxRatio?: number;
  maxMiB?: number;
}

export interface ScriptRun {
  script: string;
  args?: string[];
  cwd?: string;
  env?: Record<string, string | undefined>;
  exitCode?: number;
}

let cacheRoot = '';

/** The runs of one case share a compile cache, as the commands of one user do. */
export function buildCliRun(args: string[], rest: Partial<ScriptRun> = {}): ScriptRun {
  if (!existsSync(cacheRoot)) cacheRoot = createScratchDirectory();
  return { script: getProjectPath('dist/cli.js'), args, ...rest, env: { XDG_CACHE_HOME: cacheRoot, ...rest.env } };
}

export function computeMedian(values: number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] as number;
}

async function timeScript({ script, args, cwd, env, exitCode = 0 }: ScriptRun): Promise<number> {
  const { finished, startedAt } = startScript(script, args, { cwd, env });
  const { code, stdout, stderr } = await finished;
  if (code !== exitCode)
    throw new Error(`${script} ${args?.join(' ')} exited ${code}:\n${stderr}${stdout.slice(-2000)}`);
  return performance.now() - startedAt;
}

/** Returns the median time of `runs` runs. One preceding run warms the file cache and measures peak memory. */
export async function measureScript(prepare: () => ScriptRun | Promise<ScriptRun>, runs = 5): Promise<Measurement> {
  const report = path.join(createScratchDirectory(), 'peak');
  const first = await prepare();
  const NODE_OPTIONS = `--import ${pathToFileURL(getProjectPath('bench/report-peak.js'))}`;
  const firstMs = await timeScript({ ...first, env: { ...first.env, NODE_OPTIONS, PEAK_REPORT: report } });
  const peakMiB = Number(readFileSync(report, 'utf8')) / 1024;
  if (IS_SMOKE_TEST) return { ms: firstMs, peakMiB };
  const times = [];
  for (let run = 0; run < runs; run++) times.push(await timeScript(await prepare()));
  return { ms: computeMedian(times), peakMiB };
}

/** Times a few lines of JavaScript in a process of their own, as a baseline. */
export async function measureSource(name: string, source: string, runs = 5): Promise<BenchmarkResult['baseline']> {
  const script = path.join(createScratchDirectory(), 'baseline.mjs');
  writeFileSync(script, source);
  return { name, ...(await measureScript(() => ({ script }), runs)) };
}

export const measureNodeStartup = (): Promise<BenchmarkResult['baseline']> => measureSource('bare Node', '', 15);
