import { cpSync, existsSync, mkdirSync } from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { createStoredRun } from '../collect/scenario.ts';
import { runCli } from '../support/bundle.ts';
import { createScratchDirectory } from '../support/scratch.ts';

test('every directory of a work tree uses the dataset at its root', async () => {
  const root = createScratchDirectory();
  const subdirectory = path.join(root, 'src', 'cart');
  for (const directory of [subdirectory, path.join(root, '.git')]) mkdirSync(directory, { recursive: true });
  for (const cwd of [subdirectory, root]) await runCli(['import', 'run', createStoredRun().directory], { cwd });
  for (const cwd of [subdirectory, root]) expect((await runCli(['verify', '--json'], { cwd })).json().runs).toBe(2);
  expect(existsSync(path.join(subdirectory, '.reviewset'))).toBe(false);
});

test('importing a run directory used as a dataset includes its nested runs and warns about skipped labels', async () => {
  const [outerRun, nestedRun] = [createStoredRun().directory, createStoredRun().directory];
  cpSync(nestedRun, path.join(outerRun, 'runs', path.basename(nestedRun)), { recursive: true });
  mkdirSync(path.join(outerRun, 'triage'));
  const { json, stderr } = await runCli(['import', 'run', outerRun, '--json']);
  expect(json()).toEqual({ added: 2, present: 0, faults: [] });
  expect(stderr).toContain(`not the labels in ${path.join(outerRun, 'triage')}.`);
});
