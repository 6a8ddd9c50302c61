import { existsSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { BUGBOT, MISSING_SHA, startHistoryScenario } from '../importers/github-history/scenario.ts';
import { runCli } from '../support/bundle.ts';
import { createPerson } from '../support/fake-github/review-history.ts';
import { runGitSync } from '../support/git.ts';

test('--merged freezes the most recently merged pull requests at their first reviewed commit', async () => {
  const { github, origin, base, cwd, createCommits, runCommand } = await startHistoryScenario();
  const addPullRequest = (name, fields) => {
    const commits = createCommits({ 5: `${name} draft` }, { 5: `${name} reviewed` }, { 5: `${name} fixed` });
    return { commits, pullRequest: github.addPullRequest({ base, commits, ...fields }) };
  };
  addPullRequest('old', { updatedAt: '2025-01-01T00:00:00Z' });
  const reviewed = addPullRequest('second');
  for (let count = 0; count < 6; count++)
    reviewed.pullRequest.addReview(createPerson('contributor'), reviewed.commits[0], 'Note');
  reviewed.pullRequest.addReview(BUGBOT, reviewed.commits[1], 'First review');
  reviewed.pullRequest.addReview(createPerson('maintainer'), reviewed.commits[2], '', [], 'APPROVED');
  const unreviewed = addPullRequest('third');
  addPullRequest('unfetchable').pullRequest.addReview(BUGBOT, MISSING_SHA, 'Review');
  addPullRequest('deleted').pullRequest.addReview(BUGBOT, null, 'Review');
  addPullRequest('open', { isMerged: false });
  // The checkout has the commits, but no remote branch contains them, as after a squash merge.
  runGitSync(cwd, ['clone', '--quiet', origin.directory, '.']);
  runGitSync(cwd, ['remote', 'set-url', 'origin', `${github.url}/acme/shop.git`]);

  const result = await runCommand('suite', 'add', 'suite.yml', '--merged', '2', '--json');
  expect(result.stderr).toContain('Skipped 2 pull requests');
  expect(result.json()).toMatchObject({ added: 2, frozen: 2, unfrozen: [], unpushed: [] });
  expect(parse(readFileSync(`${cwd}/suite.yml`, 'utf8')).cases).toEqual([
    { repository: 'acme/shop', 'pull-request': 3, base, head: unreviewed.commits[2] },
    { repository: 'acme/shop', 'pull-request': 2, base, head: reviewed.commits[1] },
  ]);
  expect(existsSync(`${cwd}/.reviewset`)).toBe(false);
});

test('--merged names the remedy when there is no token or no merged pull request', async () => {
  const { github, runCommand } = await startHistoryScenario();
  const args = ['suite', 'add', 'suite.yml', '--merged', '2', '--repository', 'acme/shop'];
  const withoutToken = await runCli(args, { env: { ...github.env, GITHUB_TOKEN: '' } });
  expect(withoutToken).toMatchObject({ code: 2, stderr: expect.stringContaining('Set GITHUB_TOKEN') });
  expect(await runCommand(...args)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('no merged pull request'),
  });
});
