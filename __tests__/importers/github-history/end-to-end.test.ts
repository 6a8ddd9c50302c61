import { readFileSync, writeFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { stringify } from 'yaml';
import { startSyncScenario } from '../../collect/scenario.ts';
import { getProjectPath, runCli } from '../../support/bundle.ts';
import { addHistory } from '../../support/fake-github/actions-history.ts';
import { startModelServer } from '../../support/model-server.ts';
import { createJsonDirectory } from '../../support/published-sets.ts';
import { buildAnswerFinding } from '../../support/records.ts';
import { createBot, createReviewComment } from '../../support/review-history.ts';
import { runAction } from '../../support/runner.ts';
import { buildReviewerConfig } from '../../support/suite.ts';
import { BUGBOT, buildBugbotComment, buildGeminiComment, GEMINI, startHistoryScenario } from './scenario.ts';

test("compares two bots and one of our reviewers, starting from a repository's history", async () => {
  const { github, origin, cwd, dataset, createCommits, runCommand, runImport, readRuns } = await startHistoryScenario();
  const changes = [1, 2, 3].map((number) => createCommits({ 5: `defect ${number}` }, { 5: `fixed ${number}` }));
  // The base branch has advanced, so the diffs must start at the merge base.
  origin.git('switch', '--quiet', 'main');
  const base = origin.commit({ 'unrelated.txt': 'Another change\n' });
  for (const [index, commits] of changes.entries()) {
    const pullRequest = github.addPullRequest({ base, commits });
    pullRequest.addReview(BUGBOT, commits[0], '', [buildBugbotComment('Wrong total', 5)]);
    // On the last pull request, Gemini reviews a later push.
    const comments = [buildGeminiComment('Rename the variable.', 12), buildGeminiComment('Cache the price.', 25)];
    pullRequest.addReview(GEMINI, commits[index === 2 ? 1 : 0], '## Code Review\n\nA summary.', comments);
  }
  const model = await startModelServer({ findings: [buildAnswerFinding({ line: 5, evidence: 'defect' })] });
  onTestFinished(model.close);
  writeFileSync(`${cwd}/suite.yml`, stringify({ reviewers: [buildReviewerConfig(model, 'ours')] }));

  expect((await runImport()).code).toBe(0);
  expect((await runCommand('suite', 'add', 'suite.yml', '--all', '--offline', '--json')).json()).toMatchObject({
    frozen: 3,
    unpushed: [],
  });
  expect((await runCommand('replay', 'suite.yml')).code).toBe(0);
  expect(model.requests.map(({ text }) => /defect \d|fixed \d|Another/.exec(text)[0]).sort()).toEqual([
    'defect 1',
    'defect 2',
    'defect 3',
  ]);
  const firstRuns = readRuns().filter(({ run }) => run.pullRequest === 1);
  expect(new Set(firstRuns.map(({ directory }) => readFileSync(`${directory}/change.patch`, 'utf8'))).size).toBe(1);

  const metadata = { schemaVersion: 1, author: { id: 'maintainer', kind: 'human' }, at: '2025-01-01T00:00:00Z' };
  dataset.addLabels(
    readRuns().flatMap(({ findings }) =>
      findings.map(({ findingId, line }) => ({ ...metadata, findingId, validity: line === 5 ? 'TRUE' : 'FALSE' })),
    ),
  );
  const compareReviewers = async (a, b) => {
    const { changes, difference } = (await runCommand('compare', a, b, '--metric', 'false-findings', '--json')).json();
    return [changes, Math.abs(difference.value)];
  };
  expect(await compareReviewers('bugbot', 'gemini')).toEqual([2, 2]);
  expect(await compareReviewers('ours', 'gemini')).toEqual([2, 2]);
  expect(await compareReviewers('ours', 'bugbot')).toEqual([3, 0]);
});

test('the collect action imports incrementally, with its checkpoint on the data branch', async () => {
  const { github, origin, addReviewedPullRequests } = await startHistoryScenario();
  addHistory(github);
  addReviewedPullRequests(2);
  const runStep = () =>
    runAction({ github, action: 'collect', eventName: 'schedule', inputs: { 'import-reviews': true } });
  const first = await runStep();
  expect(first).toMatchObject({ code: 0, outputs: { complete: 'true' } });
  expect(first.summary).toMatch(/Added 2 runs.*bugbot/s);
  expect(first.log).not.toContain(github.token);
  expect(origin.git('ls-tree', '-r', '--name-only', 'reviewset-data')).toMatch(/change\.patch.*signals\//s);

  addReviewedPullRequests(1)[0].updatedAt = new Date().toISOString();
  expect((await runStep()).summary).toMatch(/Added 1 run.* 1 pull request\./);
});

test('the collect action stops an import at its timeout, pushes the progress, and resumes', async () => {
  const { github, origin, cwd, addReviewedPullRequests } = await startHistoryScenario();
  addHistory(github);
  const [oldest] = addReviewedPullRequests(1);
  for (let index = 0; index < 50; index++)
    github.addPullRequest({ base: oldest.baseRefOid, commits: [oldest.headRefOid] });
  const expiryFile = `${cwd}/expired`;
  // The timeout expires while the second chunk, which has only the oldest pull request, is being read.
  oldest.reactions = () => {
    writeFileSync(expiryFile, '');
    return { nodes: [], pageInfo: { hasNextPage: false } };
  };
  const preloadUrl = pathToFileURL(getProjectPath('__tests__/fixtures/expire-timeout.js'));
  const runStep = (env) =>
    runAction({ github, action: 'collect', eventName: 'schedule', inputs: { 'import-reviews': true }, env });
  const first = await runStep({ NODE_OPTIONS: `--import=${preloadUrl}`, EXPIRY_FILE: expiryFile });
  expect(first).toMatchObject({ code: 0, outputs: { complete: 'false' } });
  expect(first.summary).toContain('The import reached its timeout');
  expect(origin.git('ls-tree', '-r', '--name-only', 'reviewset-data')).not.toContain('run.json');

  const second = await runStep({});
  expect(second).toMatchObject({ code: 0, outputs: { complete: 'true' } });
  expect(second.log).toContain('read 1 pull request,');
  expect(second.summary).toContain('Added 1 run');
});

test.each([
  ['the API', false],
  ['saved files of another server', true],
])('private comments from %s do not reach a public data branch', async (_source, isDump) => {
  const { cwd, runCommand, runImport, addReviewedPullRequests } = await startHistoryScenario();
  addReviewedPullRequests(1);
  // The saved comments are from github.com, so the public acme/shop of this server is another repository.
  const dump = createJsonDirectory({ 'dump.json': [createReviewComment(1, createBot('cursor'), 'Private text.')] });
  await (isDump ? runCommand('import', 'github', '--from', dump) : runImport());
  const destination = await startSyncScenario();
  Object.assign(destination.github.visibility, { 'acme/shop': 'public', 'acme/data': 'public' });
  const env = { ...destination.env, GITHUB_SERVER_URL: destination.github.url };
  const args = ['sync', '--remote', `${destination.github.url}/acme/data`, '--include-unpushed'];
  expect(await runCli(args, { cwd, env })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Nothing was pushed'),
  });
  expect(destination.filesOn('acme/data')).toEqual([]);
});
