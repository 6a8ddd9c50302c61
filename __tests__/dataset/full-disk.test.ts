import { readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { createStoredRun } from '../collect/scenario.ts';
import { startReview, startScriptedModel, waitForReview } from '../review/harness.ts';
import { getProjectPath, runCli } from '../support/bundle.ts';
import { createSampleChange } from '../support/git.ts';

const NODE_OPTIONS = `--import ${pathToFileURL(getProjectPath('__tests__/fixtures/inject-fault.js'))}`;
const parseStepCount = ({ stderr }) => Number(/steps: (\d+)/.exec(stderr)[1]);

test('ENOSPC at any write of the first command is reported, and a retry repairs the dataset', async () => {
  const { directory: runDirectory } = createStoredRun({ findings: [{}] });
  const importRun = ({ directory }, env) => runCli(['import', 'run', runDirectory], { cwd: directory, env });
  const stepCount = parseStepCount(await importRun(createSampleChange(), { NODE_OPTIONS, FAULT: 'none' }));
  expect(stepCount).toBeGreaterThan(10);

  for (let step = 1; step <= stepCount; step++) {
    const repository = createSampleChange();
    const dataset = path.join(repository.directory, '.reviewset');
    const failed = await importRun(repository, { NODE_OPTIONS, FAULT: 'full-disk', FAULT_STEP: step });
    expect(failed, `step ${step}`).toMatchObject({ code: 1, stderr: expect.stringContaining('The disk is full') });

    expect(await importRun(repository), `step ${step}`).toMatchObject({ code: 0, stderr: '' });
    repository.git('clean', '-xfd');
    expect(readdirSync(dataset).sort(), `step ${step}`).toEqual(['.git', '.gitignore', 'runs']);
    expect(readdirSync(path.join(dataset, 'runs'))).toHaveLength(1);
    expect(readFileSync(path.join(dataset, '.gitignore'), 'utf8')).toBe('*\n');
    expect(repository.git('status', '--porcelain')).toBe('');
  }
}, 120_000);

test('a review that cannot write its findings fails with the reason disk_full', async () => {
  const { options } = await startScriptedModel(() => ({ findings: [] }));
  const repository = createSampleChange();
  const stepCount = parseStepCount(await startReview(repository, options, { NODE_OPTIONS, FAULT: 'none' }).finished);
  // The last two steps write and rename run.json. The step before them renames findings.ndjson.
  const env = { NODE_OPTIONS, FAULT: 'write-error', FAULT_STEP: stepCount - 2 };
  const { code, run, stdout } = await waitForReview(startReview(repository, options, env));
  expect(code).toBe(1);
  expect(run).toMatchObject({ status: 'failed', findingCount: null, reason: { code: 'disk_full' } });
  expect(stdout).toContain('Free space');
});
