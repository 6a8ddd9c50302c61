// Compares the judge with the model's latency alone.
import { rmSync } from 'node:fs';
import path from 'node:path';
import { buildJudgeReply, SAMPLE_PATCH } from '../../__tests__/support/judge-model.ts';
import { startModelServer } from '../../__tests__/support/model-server.ts';
import { storeSampleRun } from '../../__tests__/support/records.ts';
import { createScratchDirectory } from '../../__tests__/support/scratch.ts';
import { type BenchmarkResult, buildCliRun, measureScript, scaleCount } from '../measure.ts';
import { generateFinding, generateText } from '../synthetic-data.ts';

const [CHANGE_COUNT, CONCURRENCY, MODEL_MS] = [scaleCount(400), 16, 200];

export async function* runBenchmarks(): AsyncGenerator<BenchmarkResult> {
  const dataset = createScratchDirectory();
  for (let pullRequest = 1; pullRequest <= CHANGE_COUNT; pullRequest++) {
    for (const name of ['alpha', 'beta']) {
      const findings = [1, 2, 3].map((line) => generateFinding(generateText(25), line));
      storeSampleRun(dataset, { name, pullRequest, findings, patch: SAMPLE_PATCH });
    }
  }
  const server = await startModelServer((request) => ({ ...buildJudgeReply(request), delayMs: MODEL_MS }));
  const args = [
    'judge',
    '--model=openai-compatible/judge',
    `--base-url=${server.baseUrl}`,
    `--concurrency=${CONCURRENCY}`,
  ];
  const measurement = await measureScript(() => {
    rmSync(path.join(dataset, 'triage'), { recursive: true, force: true });
    return buildCliRun([...args, '--dataset', dataset]);
  }, 1);
  await server.close();
  yield {
    name: `judge, ${CHANGE_COUNT} changes with 6 findings each`,
    measurement,
    baseline: { name: `a ${MODEL_MS} ms model, ${CONCURRENCY} at once`, ms: (CHANGE_COUNT * MODEL_MS) / CONCURRENCY },
    maxRatio: 2,
  };
}
