// Reviews of many files, of much excluded output, and of parts in parallel.
import { spawnSync } from 'node:child_process';
import { GIT_ENVIRONMENT } from '../../__tests__/support/git.ts';
import { type BenchmarkResult, computeMedian, type Measurement, scaleCount } from '../measure.ts';
import { type Change, createSourceChange, generateFiles, measureReview } from './review.ts';

function timeGitDiff({ directory }: Change): number {
  const timeOnce = (): number => {
    const startedAt = performance.now();
    spawnSync('git', ['diff', '--unified=40', 'main...feature'], {
      cwd: directory,
      env: GIT_ENVIRONMENT,
      stdio: 'ignore',
    });
    return performance.now() - startedAt;
  };
  return computeMedian(Array.from({ length: 5 }, timeOnce));
}

export async function* runBenchmarks(): AsyncGenerator<BenchmarkResult> {
  const small = await measureReview(createSourceChange(5, 200));
  const large = {
    'review, 3,000 files': () => createSourceChange(scaleCount(3000), 20),
    'review, 50 MB of excluded output': () =>
      createSourceChange(
        5,
        200,
        generateFiles(scaleCount(50), (index) => `dist/chunk${index}.js`, 20_000),
      ),
  };
  for (const [name, create] of Object.entries(large)) {
    const change = create();
    const baseline = { name: 'git diff and a small review', ms: timeGitDiff(change) + small.ms };
    yield { name, measurement: await measureReview(change), baseline, maxRatio: 2, maxMiB: 200 };
  }

  const eightFiles = createSourceChange(8, 200);
  const measureInParts = (...flags: string[]): Promise<Measurement> =>
    measureReview(eightFiles, { flags: ['--max-part-bytes', '5000', ...flags], delayMs: scaleCount(2000), runs: 1 });
  const serial = { name: 'the same, one at a time', ...(await measureInParts('--concurrency', '1')) };
  yield { name: 'review, 8 parts at 2 s each', measurement: await measureInParts(), baseline: serial, maxRatio: 0.3 };
}
