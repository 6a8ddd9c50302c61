import { pathToFileURL } from 'node:url';
import fc from 'fast-check';
import pLimit from 'p-limit';
import { expect, test } from 'vitest';
import { readRuns } from '../../src/dataset/read-runs.ts';
import { finalizeInterruptedRun } from '../../src/dataset/write-run.ts';
import { getProjectPath } from '../support/bundle.ts';
import { buildNumberedLines, createRepositoryWithChange } from '../support/git.ts';
import {
  buildFindingPerFile,
  getSentPaths,
  readValidRun,
  runCliReview,
  startReview,
  startScriptedModel,
} from './harness.ts';

const INJECTION_COUNT = 200;
const NAMES = ['a.js', 'b.js', 'c.js'];
const FAULTS = ['SIGKILL', 'SIGKILL', 'SIGKILL', 'SIGTERM', 'write-error', 'write-error', 'full-disk', 'git-killed'];
const BAD_REPLIES = [{ status: 500 }, { cut: true }, { text: 'All fine.' }, { findings: [], stop: 'length' }];
const change = createRepositoryWithChange(
  {},
  Object.fromEntries([...NAMES, 'yarn.lock'].map((name) => [name, buildNumberedLines(name, 100)])),
);
const OPTIONS = { 'max-part-bytes': 1500, 'max-retries': 0 };
const NODE_OPTIONS = `--import ${pathToFileURL(getProjectPath('__tests__/fixtures/inject-fault.js'))}`;

/** The model finds one problem in every file, so a run that counts fewer than it covers has lost one. */
function expectFindingPerReviewedFile({ run, findings }) {
  const reviewed = run.coverage.filter(({ state }) => state === 'reviewed').map(({ path }) => path);
  expect(run.status).not.toBe('skipped');
  if (run.status === 'completed') expect(reviewed).toEqual(NAMES);
  if (!['completed', 'partial'].includes(run.status)) expect(run.findingCount).toBeNull();
  else expect([findings.map(({ path }) => path), run.findingCount > 0]).toEqual([reviewed, true]);
}

/** Returns the final status of the run. */
async function runWithFault({ fault, step, badReply, badFile }) {
  const script = (request) =>
    badReply && getSentPaths(request).includes(badFile) ? badReply : buildFindingPerFile(request);
  const { options } = await startScriptedModel(script, 'openai-compatible');
  const env = { NODE_OPTIONS, FAULT: fault, FAULT_STEP: step };
  const { dataset, finished } = startReview(change, { ...options, ...OPTIONS }, env);
  const { code } = await finished;
  const [interrupted] = readRuns(dataset);
  if (code === 0) expect(interrupted.run.status).toBe('completed');
  if (!interrupted) return 'absent';
  if (fault !== 'SIGKILL' && fault !== 'full-disk') expect(interrupted.run.status).not.toBe('running');
  expectFindingPerReviewedFile(interrupted);
  finalizeInterruptedRun(interrupted.directory);
  const finalized = readValidRun(interrupted.directory);
  expect(finalized.run.status).toBe(interrupted.run.status.replace('running', 'cancelled'));
  expectFindingPerReviewedFile(finalized);
  return interrupted.run.status;
}

test.skipIf(process.platform === 'win32')(
  `killed or failed at ${INJECTION_COUNT} random points, no run is falsely clean or unreadable`,
  async () => {
    const { options } = await startScriptedModel(buildFindingPerFile, 'openai-compatible');
    const { stderr } = await runCliReview(change, { ...options, ...OPTIONS }, { NODE_OPTIONS, FAULT: 'none' });
    const stepCount = Number(/steps: (\d+)/.exec(stderr)[1]);
    const point = fc.record({
      fault: fc.constantFrom(...FAULTS),
      step: fc.integer({ min: 1, max: stepCount }),
      badReply: fc.option(fc.constantFrom(...BAD_REPLIES), { freq: 2 }),
      badFile: fc.constantFrom(...NAMES),
    });
    const statuses = await pLimit(3).map(fc.sample(fc.noBias(point), INJECTION_COUNT), (each) =>
      runWithFault(each).catch((cause) => Promise.reject(new Error(`At ${JSON.stringify(each)}`, { cause }))),
    );
    expect(new Set(statuses)).toEqual(new Set(['absent', 'running', 'cancelled', 'failed', 'partial', 'completed']));
  },
  900_000,
);
