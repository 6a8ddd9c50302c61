// Measures peak memory with 10 times the cases of `replay`. Takes over two minutes.
import { runCli } from '../../__tests__/support/bundle.ts';
import { createScratchDirectory } from '../../__tests__/support/scratch.ts';
import { type BenchmarkResult, measureScript, scaleCount } from '../measure.ts';
import { startRound } from './replay.ts';

export async function* runBenchmarks(): AsyncGenerator<BenchmarkResult> {
  const { cliOptions, buildReplayRun, freeze, modelBaseline, close } = await startRound(scaleCount(500));
  await runCli(freeze, cliOptions);
  const measurement = await measureScript(() => buildReplayRun(createScratchDirectory()), 1);
  yield {
    name: 'replay, 500 cases × 3 × 3, frozen',
    measurement,
    baseline: modelBaseline,
    maxRatio: 1.25,
    maxMiB: 300,
  };
  await close();
}
