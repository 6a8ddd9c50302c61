import { readFileSync } from 'node:fs';
import { expect, test, vi } from 'vitest';
import { verifyDataset } from '../../../src/dataset/verify.ts';
import { runCli, startCli } from '../../support/bundle.ts';
import { createPerson } from '../../support/fake-github/review-history.ts';
import { runGitSync } from '../../support/git.ts';
import { BUGBOT, buildBugbotComment, CODEX, MISSING_SHA, SOURCE_PATH, startHistoryScenario } from './scenario.ts';

const listPullRequestNumbers = (runs) => runs.map(({ run }) => run.pullRequest).sort((a, b) => a - b);

test("imports the checkout's repository with diffs and outcome signals", async () => {
  const { github, base, cwd, dataset, createCommits, runCommand, readRuns, readSignals } = await startHistoryScenario();
  const commits = createCommits({ 5: 'first defect', 20: 'second defect' }, { 5: 'fixed' });
  const pullRequest = github.addPullRequest({ base, commits });
  const [fixedThread] = pullRequest.addReview(BUGBOT, commits[0], '', [
    buildBugbotComment('Fixed', 5, { isResolved: true, thumbsUp: 2 }),
    buildBugbotComment('Ignored', 20),
  ]);
  fixedThread.addReply(createPerson('contributor'), 'Done, thanks.');
  const draft = { path: SOURCE_PATH, line: 5, body: 'Unpublished draft' };
  pullRequest.addReview(createPerson('maintainer'), commits[0], 'Unpublished review', [draft], 'PENDING');
  const openCommits = createCommits({ 9: 'defect' }, { 9: 'fixed' });
  github
    .addPullRequest({ base, commits: openCommits, isMerged: false })
    .addReview(BUGBOT, openCommits[0], '', [buildBugbotComment('Open', 9)]);
  runGitSync(cwd, ['init', '--quiet']);
  runGitSync(cwd, ['remote', 'add', 'origin', `${github.url}/acme/shop.git`]);

  const result = await runCommand('import', 'github');
  expect(result).toMatchObject({ code: 0, stderr: expect.stringContaining('acme/shop: read 2 pull requests') });
  const runs = readRuns();
  expect(listPullRequestNumbers(runs)).toEqual([1, 2]);
  const { run, findings, directory } = runs.find((stored) => stored.run.pullRequest === 1);
  expect(run).toMatchObject({ baseSha: base, diffBaseSha: base, headSha: commits[0], repositoryVisibility: 'private' });
  expect(readFileSync(`${directory}/change.patch`, 'utf8')).toContain('+first defect');
  expect(findings).toMatchObject([
    { title: 'Fixed', line: 5, anchor: 'added' },
    { title: 'Ignored', line: 20, anchor: 'added' },
  ]);
  const signals = readSignals();
  expect(signals.Fixed).toMatchObject({ linesChanged: true, resolved: true, reactions: { up: 2, down: 0 } });
  expect(JSON.stringify(signals.Fixed)).toContain('Done, thanks.');
  expect(signals.Ignored).toMatchObject({ linesChanged: false, resolved: false });
  expect(signals.Open?.linesChanged).toBeUndefined();
  expect(verifyDataset(dataset.directory).faults).toEqual([]);
});

test("keeps the comment's own hunk when the reviewed commit is gone", async () => {
  const { github, base, createCommits, runImport, readRuns, readSignals } = await startHistoryScenario();
  const commits = createCommits({ 5: 'rewritten' });
  const pullRequest = github.addPullRequest({ base, commits });
  pullRequest.addReview(BUGBOT, null, '', [buildBugbotComment('Deleted', 4)]);
  pullRequest.addReview(BUGBOT, MISSING_SHA, '', [buildBugbotComment('Unfetchable', 5)]);
  pullRequest.addReview(BUGBOT, commits[0], '', [buildBugbotComment('Available', 6)]);
  expect((await runImport()).json()).toMatchObject({ commitsWithoutDiff: 1, faults: [] });
  for (const title of ['Deleted', 'Unfetchable']) {
    const { run, findings } = readRuns().find((stored) => stored.findings[0]?.title === title);
    expect(run.patchSha256).toBeNull();
    expect(JSON.stringify(findings)).toContain('hunk of the comment');
    expect(readSignals()[title]?.linesChanged).toBeUndefined();
  }
  expect(readRuns().filter(({ run }) => run.patchSha256)).toHaveLength(1);
});

test('a commit that was reviewed before a retarget gets no diff, which would include the former base branch', async () => {
  const { github, base, createCommits, runImport, runCommand, readRuns } = await startHistoryScenario();
  const [, stackedSha] = createCommits({ 2: 'former base branch' }, { 5: 'defect' });
  const [rebasedSha] = createCommits({ 5: 'rebased defect' });
  const pullRequest = github.addPullRequest({ base, commits: [rebasedSha] });
  pullRequest.addReview(BUGBOT, stackedSha, '', [buildBugbotComment('Stacked', 5)]);
  pullRequest.addComment(createPerson('contributor'), 'The former base branch is merged.');
  pullRequest.timelineItems.push({ __typename: 'AutomaticBaseChangeSucceededEvent', createdAt: pullRequest.updatedAt });
  pullRequest.addReview(BUGBOT, rebasedSha, '', [buildBugbotComment('Rebased', 6)]);
  expect((await runImport()).json()).toMatchObject({ commitsWithoutDiff: 1, faults: [] });
  expect(Object.fromEntries(readRuns().map(({ run }) => [run.headSha, [run.baseSha, run.diffBaseSha]]))).toEqual({
    [stackedSha]: [null, null],
    [rebasedSha]: [base, base],
  });
  const merged = await runCommand('suite', 'add', 'suite.yml', '--merged', '1', '--repository', 'acme/shop');
  expect(merged.stderr).toContain('another base branch');
});

test('reads every page of every list', async () => {
  const { github, base, createCommits, runImport, readRuns, readSignals } = await startHistoryScenario();
  const commits = createCommits({ 5: 'defect' });
  const pullRequest = github.addPullRequest({ base, commits });
  for (let index = 0; index < 120; index++) github.addPullRequest({ base, commits });
  for (let index = 1; index <= 160; index++) {
    pullRequest.addComment(createPerson('contributor'), `Note ${index}`);
    pullRequest.addReview(BUGBOT, commits[0], '', [buildBugbotComment(`Defect ${index}`, index)]);
  }
  const lastThread = pullRequest.reviewThreads.at(-1);
  for (let index = 1; index <= 12; index++) lastThread.addReply(createPerson('contributor'), `Reply ${index}`);
  pullRequest.addComment(CODEX, 'You have reached your Codex usage limits for code reviews.');

  expect((await runImport()).json()).toMatchObject({ pullRequestsRead: 121, faults: [] });
  const outcomes = readRuns().map(({ run }) => [run.reviewer.name, run.status, run.findingCount]);
  expect(outcomes.sort()).toEqual([
    ['bugbot', 'completed', 160],
    ['codex', 'failed', null],
  ]);
  expect(JSON.stringify(readSignals()['Defect 160'])).toContain('Reply 12');
});

test('a later import reads only updated pull requests, and keeps edited and deleted findings with their labels', async () => {
  const { github, dataset, addReviewedPullRequests, runImport, runCommand, readRuns } = await startHistoryScenario();
  const [edited, deleted] = addReviewedPullRequests(3);
  await runImport();
  const originalRuns = readRuns();
  const { findingId } = originalRuns.find(({ run }) => run.pullRequest === 2).findings[0];
  expect((await runCommand('label', findingId, '--validity', 'TRUE', '--author', 'maintainer')).code).toBe(0);

  const [recordPaths, requestCount] = [dataset.listRecordPaths(), github.requests.length];
  expect((await runImport()).json().pullRequestsRead).toBe(0);
  expect(github.requests.length - requestCount).toBe(2);
  expect(dataset.listRecordPaths()).toEqual(recordPaths);

  edited.reviewThreads[0].comments[0].body = buildBugbotComment('Reworded', 5).body;
  deleted.reviewThreads.length = 0;
  for (const pullRequest of [edited, deleted]) pullRequest.updatedAt = new Date().toISOString();
  expect((await runImport()).json()).toMatchObject({ pullRequestsRead: 2, faults: [] });
  expect(readRuns()).toEqual(originalRuns);
  expect(verifyDataset(dataset.directory).faults).toEqual([]);
});

test('--limit and --since select recent pull requests, and a later import adds the older ones', async () => {
  const { addReviewedPullRequests, runImport, readRuns } = await startHistoryScenario();
  addReviewedPullRequests(26);
  await runImport('--limit', '2');
  expect(listPullRequestNumbers(readRuns())).toEqual([25, 26]);
  expect((await runImport('--limit', '2')).json().pullRequestsRead).toBe(0);
  expect((await runImport('--since', '2024-01-02')).json().pullRequestsRead).toBe(1);
  expect((await runImport()).json().pullRequestsRead).toBe(23);
  expect(readRuns()).toHaveLength(26);
});

test.each([
  ['nearly exhausted', { limit: 100, used: 80 }, 20],
  ['exhausted', { limit: 100, used: 100 }, 0],
])('stops when the rate limit is %s, and resumes', async (state, pointLimit, importedCount) => {
  const { github, addReviewedPullRequests, runImport, readRuns } = await startHistoryScenario();
  addReviewedPullRequests(25);
  github.pointLimit = pointLimit;
  const result = await runImport();
  expect([result.code, readRuns().length]).toEqual([1, importedCount]);
  expect(result.json().stopped).toContain(`rate limit is ${state}. It resets in 3`);
  github.pointLimit.used = 0;
  expect((await runImport()).json()).toMatchObject({ pullRequestsRead: 25 - importedCount, stopped: null });
  expect(readRuns()).toHaveLength(25);
});

test('retries after a secondary rate limit, and shrinks queries that time out', async () => {
  const { github, addReviewedPullRequests, runImport, readRuns } = await startHistoryScenario();
  addReviewedPullRequests(6);
  github.fail(/graphql$/, { status: 403, message: 'Secondary rate limit', headers: { 'retry-after': '0' } });
  github.maxNodeCount = 500;
  expect((await runImport()).code).toBe(0);
  expect(readRuns()).toHaveLength(6);
});

test('names a pull request that returns errors with status 200, and reads it on the next import', async () => {
  const { github, addReviewedPullRequests, runImport, readRuns } = await startHistoryScenario();
  github.brokenNodeIds.add(addReviewedPullRequests(4)[1].id);
  expect(await runImport()).toMatchObject({ code: 1, stderr: expect.stringContaining('acme/shop#2 was not imported') });
  expect(listPullRequestNumbers(readRuns())).toEqual([1, 3, 4]);
  github.brokenNodeIds.clear();
  expect((await runImport()).json()).toMatchObject({ pullRequestsRead: 1, faults: [] });
  expect(readRuns()).toHaveLength(4);
});

test('a failed git fetch is not treated as a deleted commit', async () => {
  const { github, addReviewedPullRequests, runImport, readRuns } = await startHistoryScenario();
  addReviewedPullRequests(1);
  github.fail(/info\/refs$/, { status: 403 });
  expect(await runImport()).toMatchObject({ code: 1, stderr: expect.stringContaining('could not be fetched') });
  expect(readRuns()).toEqual([]);
  await runImport();
  expect(readRuns()[0].run.patchSha256).not.toBeNull();
});

test('names the remedy for a missing token, repository or permission', async () => {
  const { github, runCommand, runImport } = await startHistoryScenario({ enterprise: false });
  const expectError = (result, code, text) =>
    expect(result).toMatchObject({ code, stderr: expect.stringContaining(text) });
  const env = { ...github.env, GITHUB_TOKEN: '' };
  expectError(await runCli(['import', 'github', 'acme/shop'], { env }), 2, 'Set GITHUB_TOKEN');
  expectError(await runCommand('import', 'github', 'acme/other'), 2, 'Check the name');
  delete github.permissions['pull-requests'];
  expectError(await runImport(), 1, '`pull-requests: read`');
});

test('a renamed repository is not imported twice', async () => {
  const { github, addReviewedPullRequests, runImport, readRuns } = await startHistoryScenario();
  addReviewedPullRequests(2);
  await runImport();
  github.repository = 'acme/store';
  expect((await runImport()).json()).toMatchObject({ pullRequestsRead: 0, faults: [] });
  expect(readRuns()).toHaveLength(2);
});

test.skipIf(process.platform === 'win32')('resumes after SIGINT', async () => {
  const { github, cwd, addReviewedPullRequests, runImport, readRuns } = await startHistoryScenario();
  const [oldest] = addReviewedPullRequests(1);
  const { baseRefOid: base, headRefOid: head } = oldest;
  for (let index = 0; index < 50; index++) github.addPullRequest({ base, commits: [head] });
  const { child, output, finished } = startCli(['import', 'github', 'acme/shop'], { cwd, env: github.env });
  github.fail(/info\/refs$/, { hang: true });
  await vi.waitUntil(() => github.requestsTo(/info\/refs$/).length > 0, { timeout: 60_000 });
  expect(output.stderr).toContain('read 50 pull requests');
  child.kill('SIGINT');
  expect((await finished).stdout).toContain('interrupted. Progress is saved');
  expect((await runImport()).json().pullRequestsRead).toBe(1);
  expect(readRuns()).toHaveLength(1);
});

test('a finding on a lock file, which the patch omits, is not anchored to an unknown file', async () => {
  const { github, origin, base, runImport, readRuns } = await startHistoryScenario();
  const head = origin.commit({ 'package-lock.json': '{}\n', 'src/new.js': 'text\n' });
  const comment = buildBugbotComment('Stale dependency', 1, { path: 'package-lock.json' });
  github.addPullRequest({ base, commits: [head] }).addReview(BUGBOT, head, '', [comment]);
  await runImport();
  const [{ run, findings }] = readRuns();
  expect(run.imported.review.patch.leftOut).toMatchObject([{ path: 'package-lock.json', state: 'excluded' }]);
  expect([run.coverage, findings[0].anchor]).toEqual([[], 'outside_diff']);
});
