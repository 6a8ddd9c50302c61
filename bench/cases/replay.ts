// Compares replay with the model's latency alone, and freezing with `git diff`.
import { rmSync } from 'node:fs';
import path from 'node:path';
import { buildNumberedLines } from '../../__tests__/support/git.ts';
import { MODEL_KEY } from '../../__tests__/support/model-server.ts';
import { buildAnswerFinding } from '../../__tests__/support/records.ts';
import { startReplayScenario } from '../../__tests__/support/replay-scenario.ts';
import { createScratchDirectory } from '../../__tests__/support/scratch.ts';
import { type BenchmarkResult, buildCliRun, measureScript, measureSource, scaleCount } from '../measure.ts';

const [NAMES, REPEATS, CONCURRENCY, MODEL_MS] = [['first', 'second', 'third'], 3, 16, 200];

/** One to five files, of 2 to 45 KB in all. */
function generateCaseFiles(n: number): Record<string, string> {
  const file = (index: number) => [
    `src/area${n}/module${index}.ts`,
    buildNumberedLines(`call(${n}, ${index}); //`, 100 + (n % 7) * 50),
  ];
  return Object.fromEntries(Array.from({ length: 1 + (n % 5) }, (_, index) => file(index)));
}

export async function startRound(cases: number) {
  const reply = () => {
    // The mock server would otherwise retain every request.
    scenario.model.requests.length = 0;
    return { findings: [buildAnswerFinding()], delayMs: MODEL_MS };
  };
  const scenario = await startReplayScenario({
    cases,
    generateFiles: generateCaseFiles,
    names: NAMES,
    repeats: REPEATS,
    reply,
  });
  const env = { MODEL_KEY, GITHUB_SERVER_URL: scenario.github.serverUrl, GITHUB_TOKEN: scenario.github.token };
  const cliOptions = { cwd: scenario.workspace, env };
  const buildReplayRun = (dataset: string) =>
    buildCliRun(['replay', 'weekly.yml', `--concurrency=${CONCURRENCY}`, '--dataset', dataset], cliOptions);
  const freeze = ['suite', 'add', 'weekly.yml', '--freeze'];
  const ms = (cases * NAMES.length * REPEATS * MODEL_MS) / CONCURRENCY;
  return {
    ...scenario,
    cliOptions,
    buildReplayRun,
    freeze,
    modelBaseline: { name: `a ${MODEL_MS} ms model, ${CONCURRENCY} at once`, ms },
  };
}

const buildBaselineSource = ({
  directory,
  base,
  heads,
}: {
  directory: string;
  base: string;
  heads: string[];
}): string => `
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
for (const head of ${JSON.stringify(heads)}) {
  const patch = execFileSync('git', ['diff', '--unified=40', '${base}...' + head], { cwd: ${JSON.stringify(directory)} });
  writeFileSync(head + '.patch', patch, { flush: true });
}
`;

export async function* runBenchmarks(): AsyncGenerator<BenchmarkResult> {
  const { repository, workspace, cliOptions, buildReplayRun, freeze, modelBaseline, job, rewriteSuite, close } =
    await startRound(scaleCount(50));
  const prepareRun = () => buildReplayRun(createScratchDirectory());
  yield {
    name: 'replay, 50 cases × 3 × 3, fetched',
    measurement: await measureScript(prepareRun, 3),
    baseline: modelBaseline,
  };

  rewriteSuite({ cases: repository.buildCases(repository.directory) });
  const freezeMeasurement = await measureScript(() => {
    rmSync(path.join(workspace, 'frozen-patches'), { recursive: true, force: true });
    return buildCliRun(freeze, cliOptions);
  }, 3);
  const diffs = await measureSource('git diff to a file, 50 times', buildBaselineSource(repository), 3);
  yield { name: 'suite add, freezing 50 cases', measurement: freezeMeasurement, baseline: diffs, maxRatio: 2 };

  rewriteSuite();
  yield {
    name: 'replay, 50 cases × 3 × 3, frozen',
    measurement: await measureScript(prepareRun, 3),
    baseline: modelBaseline,
    maxRatio: 1.25,
  };
  const step = () => job({ inputs: { concurrency: CONCURRENCY } }).step('main');
  yield {
    name: 'replay action, the same with its upload',
    measurement: await measureScript(step, 3),
    baseline: modelBaseline,
  };
  await close();
}
