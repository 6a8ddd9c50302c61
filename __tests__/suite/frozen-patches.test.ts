import { globSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { getSentPaths } from '../review/harness.ts';
import { createRepositoryWithChange } from '../support/git.ts';
import { startSuite } from './harness.ts';

const FILES = {
  'a.js': 'a\n',
  'migrate.sql': Buffer.from('\ufeffselect 1;\n', 'utf16le'),
  'src/cmd/dist/build.go': 'package main\n',
};
/** What release 1.0.0 records for FILES with its default `exclude`. */
const VERSION_1_OMITTED_FILES = [
  { path: 'src/cmd/dist/build.go', state: 'excluded', reason: 'dist/' },
  { path: 'migrate.sql', state: 'unreviewable', reason: 'UTF-16 text' },
];

/** Freezes a patch that contains only a.js, and records `omittedFiles` as its `leftOut`. */
async function createFrozenSuite(omittedFiles) {
  const suite = await startSuite({ cases: 1 });
  const repository = createRepositoryWithChange({}, FILES);
  const [base, head] = repository.git('rev-parse', 'main', 'HEAD').split('\n');
  const cases = [{ repository: repository.directory, base, head }];
  suite.rewriteSuite({ cases, reviewers: { alpha: { exclude: 'dist/, *.sql' } } });
  const { frozenDirectory } = (await suite.cli(['suite', 'add', suite.file, '--freeze', '--json'])).json();
  const [indexPath] = globSync(path.join(frozenDirectory, '*.json'));
  const index = JSON.parse(readFileSync(indexPath, 'utf8'));
  index.patches[0].leftOut = omittedFiles;
  writeFileSync(indexPath, JSON.stringify(index));
  suite.rewriteSuite({ cases });
  const deleteRepository = () => rmSync(repository.directory, { recursive: true });
  return { ...suite, deleteRepository, frozenSha256: index.patches[0].patchSha256 };
}

test('a version 1 patch replays without its repository, and the omitted files are reported', async () => {
  const suite = await createFrozenSuite(VERSION_1_OMITTED_FILES);
  suite.deleteRepository();
  const { code, stderr } = await suite.replay();
  expect([code, stderr]).toEqual([0, expect.stringMatching(/stored patch is replayed.*build\.go/)]);
  const [run] = suite.runs();
  expect(run).toMatchObject({ status: 'completed', patchSha256: suite.frozenSha256 });
  expect(run.coverage).toEqual(expect.arrayContaining(VERSION_1_OMITTED_FILES));
});

test('--freeze adds the files that a version 1 patch omits', async () => {
  const suite = await createFrozenSuite(VERSION_1_OMITTED_FILES);
  await suite.cli(['suite', 'add', suite.file, '--freeze']);
  suite.deleteRepository();
  await suite.replay();
  expect(getSentPaths(suite.model.requests[0]).sort()).toEqual(Object.keys(FILES));
  expect(suite.runs()[0].coverage).toContainEqual({
    path: 'migrate.sql',
    state: 'reviewed',
    reason: 'decoded from UTF-16LE',
  });
});

test('a patch with a non-default exclusion is not replayed for a reviewer with the default `exclude`', async () => {
  const suite = await createFrozenSuite([{ path: 'migrate.sql', state: 'excluded', reason: '*.sql' }]);
  suite.deleteRepository();
  expect((await suite.replay()).json()).toMatchObject({ failures: [{ code: 'commit_unavailable' }] });
});
