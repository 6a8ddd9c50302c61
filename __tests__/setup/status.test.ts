import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { writeBatch } from '../../src/dataset/batches.ts';
import { openDataset } from '../../src/dataset/index.ts';
import { decideCandidate } from '../../src/mining/candidates.ts';
import { createStoredRun } from '../collect/scenario.ts';
import { runCli } from '../support/bundle.ts';
import { buildCandidate } from '../support/candidates.ts';
import { createRepository } from '../support/git.ts';

test('without a command, prints the usage outside a repository', async () => {
  expect(await runCli([])).toMatchObject({ code: 2, stdout: expect.stringContaining('Usage: reviewset COMMAND') });
});

test('without a command, the next step follows the state of the dataset', async () => {
  const { directory: cwd } = createRepository();
  const runCommand = (...args) => runCli(args, { cwd });
  expect(await runCommand()).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^There is no dataset.*\n {2}reviewset import github\n$/s),
  });

  const { directory: runDirectory } = createStoredRun();
  await runCommand('import', 'run', runDirectory);
  expect((await runCommand()).stdout).toMatch(
    /^\.reviewset has 1 run on 1 change\..*Runs: 1 completed\.\nFindings: \d+ pending\..*\n {2}reviewset triage\n$/s,
  );

  for (const { findingId } of (await runCommand('findings', '--json')).json())
    await runCommand('label', findingId, '--validity=true', '--author=maintainer');
  expect((await runCommand('--json')).json()).toMatchObject({
    findings: { pending: 0 },
    nextStep: { command: 'reviewset report' },
  });

  const dataset = path.join(cwd, '.reviewset');
  writeFileSync(path.join(dataset, 'runs', path.basename(runDirectory), 'run.json'), '{');
  expect((await runCli(['--dataset', dataset])).stdout).toContain('reviewset verify --dataset');
});

test('without runs, the next step continues from mined defects or a suite', async () => {
  const { directory: cwd } = createRepository();
  const dataset = path.join(cwd, '.reviewset');
  const candidate = buildCandidate({ title: 'Count the last item' }, 0);
  writeBatch(dataset, 'candidates', [candidate]);
  const getStatusText = async () => (await runCli([], { cwd })).stdout;
  expect(await getStatusText()).toMatch(/Mined defects: 1 pending\..*\n {2}reviewset triage\n$/s);

  decideCandidate(openDataset(dataset), candidate.defectId, 'confirmed', { kind: 'human', id: 'maintainer' });
  expect(await getStatusText()).toMatch(/1 confirmed\..*\n {2}reviewset suite add suite\.yml --defects 1\n$/s);

  writeFileSync(path.join(cwd, 'suite.yml'), 'cases: []\n');
  expect(await getStatusText()).toMatch(/\n {2}reviewset replay suite\.yml\n$/);
});
