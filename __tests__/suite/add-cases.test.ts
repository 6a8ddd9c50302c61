import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { runCli } from '../support/bundle.ts';
import { serveGit } from '../support/git.ts';
import { storeSampleRun } from '../support/records.ts';
import { PULL_REQUEST, startScenario } from '../support/scenario.ts';
import { createScratchDirectory } from '../support/scratch.ts';
import { startSuite } from './harness.ts';

const readSuiteCases = (file) => parse(readFileSync(file, 'utf8')).cases;

test('--base and --head create a suite, preserve its comments and skip duplicate cases', async () => {
  const { repository } = await startSuite();
  const file = path.join(repository.directory, 'suites', 'new.yml');
  const addCases = (head) =>
    runCli(['suite', 'add', 'suites/new.yml', '--base=main', '--head', head], { cwd: repository.directory });
  expect((await addCases('case-1')).stdout).toMatch(/Added 1 case.*\nFrozen in .*frozen-patches: 1 case/);
  const editedText = readFileSync(file, 'utf8').replace(repository.heads[0], '$&  # the rounding bug');
  writeFileSync(file, editedText);
  await addCases('case-2');
  expect((await addCases('case-2')).stdout).toContain('Already in the suite: 1 case');
  expect(readFileSync(file, 'utf8').startsWith(editedText)).toBe(true);
  expect(readSuiteCases(file)).toEqual(
    repository.heads.map((head) => ({ repository: '..', base: repository.base, head })),
  );
});

test("a clone's origin is written without its credentials", async () => {
  const { repository } = await startSuite({ cases: 1 });
  const server = await serveGit({});
  onTestFinished(server.close);
  repository.git('remote', 'add', 'origin', `${server.url.replace('//', '//user:dummy-secret@')}/acme/shop.git`);
  await runCli(['suite', 'add', 's.yml', '--base=main', '--head=case-1'], { cwd: repository.directory });
  expect(readSuiteCases(path.join(repository.directory, 's.yml'))[0].repository).toBe(`${server.url}/acme/shop.git`);
});

test('a case from a non-GitHub clone records the origin URL', async () => {
  const { repository, model } = await startSuite({ cases: 1 });
  const [cwd, origin] = [repository.directory, `${model.url}/acme/shop.git`];
  repository.git('remote', 'add', 'origin', origin);
  const reviewer = ['--model=openai-compatible/alpha', `--base-url=${model.baseUrl}`];
  await runCli(['review', '--base=main', '--head=case-1', ...reviewer], { cwd });
  await runCli(['suite', 'add', 's.yml', '--all'], { cwd });
  expect(readSuiteCases(path.join(cwd, 's.yml'))[0].repository).toBe(origin);
});

test('in a subdirectory, the case path is the repository root', async () => {
  const { repository } = await startSuite({ cases: 1 });
  const cwd = path.join(repository.directory, 'docs');
  mkdirSync(cwd);
  await runCli(['suite', 'add', '../s.yml', '--base=main', '--head=case-1'], { cwd });
  expect(readSuiteCases(path.join(repository.directory, 's.yml'))[0].repository).toBe('.');
});

test('--pr selects the first reviewed push, --run selects any run, and both freeze the original patch', async () => {
  const pull = await startScenario({ reply: { status: 400 } });
  onTestFinished(pull.close);
  const suite = await startSuite();
  const review = async () => (await pull.review({ env: { RUNNER_TEMP: suite.cwd } })).outputs;
  await review();
  pull.setReply({ findings: [] });
  pull.push({ 'second.js': 'second\n' });
  const reviewed = await review();
  pull.push({ 'fix.js': 'fixed\n' });
  const fixed = await review();
  rmSync(pull.change.directory, { recursive: true });

  suite.rewriteSuite({ cases: [] });
  const env = { GITHUB_SERVER_URL: pull.github.serverUrl };
  const addCases = (...flags) =>
    suite.cli(['suite', 'add', suite.file, '--dataset=reviewset', '--json', ...flags], env);
  expect((await addCases(`--pr=${PULL_REQUEST}`)).json()).toMatchObject({ added: 1, frozen: 1 });
  expect((await addCases('--run', fixed['run-id'])).json()).toMatchObject({ added: 1, frozen: 1 });
  const common = { repository: 'acme/shop', 'pull-request': PULL_REQUEST };
  expect(readSuiteCases(suite.file)).toMatchObject(
    [reviewed, fixed].map((run) => ({ ...common, head: run['head-sha'] })),
  );
  expect((await suite.cli(['replay', suite.file], env)).code).toBe(0);
  const liveTexts = pull.model.requests.slice(-2).map(({ text }) => text);
  expect(new Set(suite.model.requests.map(({ text }) => text))).toEqual(new Set(liveTexts));
});

test("--freeze uses an earlier run's patch when the commits are unavailable", async () => {
  const suite = await startSuite({ cases: 1 });
  await suite.replay();
  rmSync(suite.repository.directory, { recursive: true });
  const freeze = (...flags) => suite.cli(['suite', 'add', suite.file, '--freeze', ...flags]);
  expect(await freeze('--dataset=other')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('NOT frozen: 1 case'),
  });
  expect((await freeze()).code).toBe(0);
  expect((await suite.replay('--dataset=other')).json()).toMatchObject({ completed: 1 });
});

test('--sample is deterministic, and a larger sample contains a smaller one', async () => {
  const cwd = createScratchDirectory();
  for (let pullRequest = 1; pullRequest <= 20; pullRequest++)
    storeSampleRun(path.join(cwd, '.reviewset'), { pullRequest });
  const addCases = async (file, ...flags) =>
    (await runCli(['suite', 'add', file, '--offline', '--json', ...flags], { cwd })).json();
  expect(await addCases('a.yml', '--sample=3')).toMatchObject({ added: 3, frozen: 0, unfrozen: { length: 3 } });
  expect(await addCases('a.yml', '--sample=5')).toMatchObject({ added: 2, present: 3 });
  await addCases('b.yml', '--sample=5', '--seed=other');
  expect(readSuiteCases(path.join(cwd, 'b.yml'))).not.toEqual(readSuiteCases(path.join(cwd, 'a.yml')));
});

test('an imported AACR dataset becomes a suite, whose replay is measured against its defects', async () => {
  const suite = await startSuite();
  const { repository, cwd } = suite;
  const server = await serveGit({ 'acme/shop': repository.directory });
  onTestFinished(server.close);
  const samples = repository.heads.map((head, index) => ({
    githubPrUrl: `https://github.com/acme/shop/pull/${index + 1}`,
    source_commit: repository.base,
    target_commit: head,
    comments: [{ note: 'Off by one.', path: `src/case${index + 1}.js`, side: 'right', from_line: 2, to_line: 2 }],
  }));
  writeFileSync(path.join(cwd, 'positive_samples.json'), JSON.stringify(samples));
  writeFileSync(path.join(cwd, 'negative_samples.json'), '[]');
  const cli = (...args) => suite.cli([...args, '--json'], { GITHUB_SERVER_URL: server.url });
  await cli('import', 'aacr', '.');
  suite.rewriteSuite({ cases: [] });
  expect((await cli('suite', 'add', suite.file, '--all')).json()).toMatchObject({ added: 2, frozen: 2 });
  rmSync(repository.directory, { recursive: true });
  expect((await cli('replay', suite.file)).json()).toMatchObject({ completed: 2 });
  expect(suite.runs().filter(({ replay }) => replay)).toMatchObject(Array(2).fill({ repositoryVisibility: 'public' }));
  const { changes, reviewers } = (await cli('report')).json();
  expect([changes, reviewers[0]]).toMatchObject([2, { name: 'alpha', recall: { found: 0, known: 2 } }]);
});

test.each([
  [[], 'No cases selected'],
  [['--head=case-1'], '--head requires --base'],
  [['--base=mian', '--head=case-1'], '"mian" is not a commit'],
  [['--base=case-1', '--head=main'], 'case-1 already contains main'],
  [['--pr=99'], 'no reviewable change of pull request 99'],
  [['--run=nope'], 'the id of a run'],
])('%j is rejected, and nothing is written', async (flags, message) => {
  const { repository } = await startSuite({ cases: 1 });
  const cwd = repository.directory;
  storeSampleRun(path.join(cwd, '.reviewset'));
  const result = await runCli(['suite', 'add', 's.yml', ...flags], { cwd });
  expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  expect(existsSync(path.join(cwd, 's.yml'))).toBe(false);
});
