import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { ArtifactBatcher } from '../../src/action/replay/publish.ts';
import { createScratchDirectory } from '../support/scratch.ts';

test.each([
  ['an hour', 600, 6000, 12],
  ['five days', 2400, 180_000, 120],
  ['no time', 4500, 0, 12],
])('in %s each run is in exactly one batch, and the batch count is bounded', async (_, runCount, gapMs, maxBatches) => {
  vi.useFakeTimers();
  onTestFinished(vi.useRealTimers);
  const directory = createScratchDirectory();
  writeFileSync(path.join(directory, 'run.json'), '{}');
  const batches = [];
  const batcher = new ArtifactBatcher(async (batch) => void batches.push(batch));
  for (let run = 0; run < runCount; run++) {
    vi.advanceTimersByTime(gapMs);
    batcher.addRun({ runId: String(run).padStart(5, '0'), directory });
  }
  await batcher.flush();
  expect(batches.flatMap(({ files }) => files)).toHaveLength(runCount);
  expect(new Set(batches.map(({ runId }) => runId)).size).toBe(batches.length);
  expect(batches.length).toBeGreaterThan(maxBatches / 2);
  expect(batches.length).toBeLessThanOrEqual(maxBatches);
});
