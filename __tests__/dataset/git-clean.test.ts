import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { createStoredRun } from '../collect/scenario.ts';
import { getProjectPath, runCli } from '../support/bundle.ts';
import { createSampleChange, openRepository } from '../support/git.ts';
import { createScratchDirectory } from '../support/scratch.ts';

const VERSION_1_DATASET = getProjectPath('__tests__/fixtures/dataset-v1/dataset');

async function storeLabelledRun(cwd, ...flags) {
  const { directory, run } = createStoredRun({ findings: [{}] });
  expect((await runCli(['import', 'run', directory, ...flags], { cwd })).code).toBe(0);
  const labelled = await runCli(['label', `${run.runId}:1`, '--validity=TRUE', '--author=maintainer', ...flags], {
    cwd,
  });
  expect(labelled).toMatchObject({ code: 0, stderr: '' });
  return run;
}

const readCounts = async (cwd, ...flags) => (await runCli(['verify', '--json', ...flags], { cwd })).json();
const getStatus = (repository) => repository.git('status', '--porcelain', '--untracked-files=all');

test.each(['clean -xfd', 'clean -Xfd', 'clean -fd', 'stash --all'])('git %s keeps runs and labels', async (command) => {
  const repository = createSampleChange();
  const { runId } = await storeLabelledRun(repository.directory);
  const typedFile = path.join(repository.directory, '.reviewset', 'triage.ndjson');
  writeFileSync(typedFile, `{"findingId":"${runId}:1","action":"PLANNED"}\n`);
  expect(getStatus(repository)).toBe('');

  repository.git(...command.split(' '));

  expect(existsSync(path.join(repository.directory, '.reviewset', 'runs', runId, 'run.json'))).toBe(true);
  expect(await readCounts(repository.directory)).toMatchObject({ runs: 1, rows: 2, faults: [] });
  repository.git('add', '--all');
  expect(getStatus(repository)).toBe('');
});

test.each([true, false])('a read protects a version 1 dataset (has .gitignore: %s)', async (hasIgnoreFile) => {
  const repository = createSampleChange();
  const dataset = path.join(repository.directory, '.reviewset');
  cpSync(VERSION_1_DATASET, dataset, { recursive: true });
  if (hasIgnoreFile) writeFileSync(path.join(dataset, '.gitignore'), '*\n');
  else rmSync(path.join(dataset, '.gitignore'), { force: true });
  const expected = await readCounts(repository.directory);
  expect(expected.rows).toBeGreaterThan(0);

  repository.git('clean', '-xfd');

  expect(getStatus(repository)).toBe('');
  expect(await readCounts(repository.directory)).toEqual(expected);
});

test('a linked worktree protects its dataset', async () => {
  const worktree = openRepository(path.join(createScratchDirectory(), 'linked'));
  createSampleChange().git('worktree', 'add', '--detach', worktree.directory);
  await storeLabelledRun(worktree.directory);
  expect(getStatus(worktree)).toBe('');
  worktree.git('clean', '-xfd');
  expect(await readCounts(worktree.directory)).toMatchObject({ runs: 1, rows: 1 });
});

test.each(['build/review [data]', 'src'])('--dataset %s is protected, and hides no other file', async (dataset) => {
  const repository = createSampleChange();
  await storeLabelledRun(repository.directory, '--dataset', dataset);
  writeFileSync(path.join(repository.directory, 'src', 'new.js'), '');
  expect(getStatus(repository)).toBe('?? src/new.js');
  repository.git('clean', '-xfd');
  expect(getStatus(repository)).toBe('');
  expect(await readCounts(repository.directory, '--dataset', dataset)).toMatchObject({ runs: 1, rows: 1 });
});

test.each([true, false])('records beside .reviewset/prompt.md are protected (tracked: %s)', async (isTracked) => {
  const repository = createSampleChange();
  mkdirSync(path.join(repository.directory, '.reviewset'));
  writeFileSync(path.join(repository.directory, '.reviewset', 'prompt.md'), 'Look for bugs.\n');
  if (isTracked) repository.commit({});
  await storeLabelledRun(repository.directory);
  expect(getStatus(repository)).toBe(isTracked ? '' : '?? .reviewset/prompt.md');
  repository.git('clean', '-xfd');
  expect(getStatus(repository)).toBe('');
  expect(await readCounts(repository.directory)).toMatchObject({ runs: 1, rows: 1, faults: [] });
});

test('new records of a committed dataset stay visible to git', async () => {
  const repository = createSampleChange();
  cpSync(VERSION_1_DATASET, path.join(repository.directory, '.reviewset'), { recursive: true });
  rmSync(path.join(repository.directory, '.reviewset', '.gitignore'), { force: true });
  repository.commit({});
  await storeLabelledRun(repository.directory);
  expect(getStatus(repository)).toContain('?? .reviewset/triage/');
  expect(existsSync(path.join(repository.directory, '.reviewset', '.git'))).toBe(false);
});

test('a copy is a complete dataset, and is protected in another checkout without its empty directories', async () => {
  const [source, target] = [createSampleChange(), createSampleChange()];
  await storeLabelledRun(source.directory);
  const copy = path.join(target.directory, '.reviewset');
  cpSync(path.join(source.directory, '.reviewset'), copy, { recursive: true });
  for (const name of ['objects', 'refs']) rmSync(path.join(copy, '.git', name), { recursive: true });
  expect(await readCounts(target.directory)).toMatchObject({ runs: 1, rows: 1, faults: [] });
  target.git('clean', '-xfd');
  expect(getStatus(target)).toBe('');
  expect(await readCounts(copy)).toMatchObject({ runs: 1, rows: 1, faults: [] });
});

test('a dataset outside a working tree gets no .git', async () => {
  const directory = createScratchDirectory();
  await storeLabelledRun(directory);
  expect(readdirSync(path.join(directory, '.reviewset')).sort()).toEqual(['.gitignore', 'runs', 'triage']);
});

test('an empty .gitignore is repaired', async () => {
  const repository = createSampleChange();
  const ignoreFile = path.join(repository.directory, '.reviewset', '.gitignore');
  mkdirSync(path.dirname(ignoreFile));
  writeFileSync(ignoreFile, '');
  await storeLabelledRun(repository.directory);
  expect(readFileSync(ignoreFile, 'utf8')).toBe('*\n');
  expect(getStatus(repository)).toBe('');
});
