import { validate } from '@octokit/graphql-schema';
import { expect, test } from 'vitest';
import { buildCommitQuery, MERGE_COMMIT_QUERY, PullRequestLookup } from '../../src/github/commit-pull-requests.ts';
import { startSyncScenario } from '../collect/scenario.ts';
import { createFakeSha, storeSampleRun } from '../support/records.ts';
import { runAction } from '../support/runner.ts';
import { buildCartSource, createMinedRepository, DEFECTIVE_LOOP } from './harness.ts';

test("the queries are valid in GitHub's published schema", () => {
  expect(
    [buildCommitQuery([createFakeSha(1), createFakeSha(2)]), MERGE_COMMIT_QUERY].flatMap((query) => validate(query)),
  ).toEqual([]);
});

test.each([
  ['recognises a bug by its issue type', true],
  ['omits issue types on a server without them', false],
])('the lookup %s', async (_name, hasIssueTypes) => {
  const graphql = async (query) => {
    const selectsIssueType = query.includes('issueType');
    if (selectsIssueType && !hasIssueTypes)
      throw { name: 'GraphqlResponseError', errors: [{ extensions: { code: 'undefinedField' } }], headers: {} };
    const issue = { labels: { nodes: [] }, ...(selectsIssueType && { issueType: { name: 'Bug' } }) };
    const baseRepository = { nameWithOwner: 'acme/shop' };
    const node = { number: 8, mergedAt: '2025-01-01', baseRepository, closingIssuesReferences: { nodes: [issue] } };
    return { repository: { ...baseRepository, c0: { associatedPullRequests: { nodes: [node] } } } };
  };
  const lookup = new PullRequestLookup({ graphql }, 'acme/shop');
  await lookup.loadCommits([createFakeSha(1)]);
  expect(lookup.getPullRequest(createFakeSha(1))).toMatchObject({ number: 8, closesBugIssue: hasIssueTypes });
});

/** Answers the commit query from `pullRequestsBySha`. */
function routePullRequests(github, pullRequestsBySha) {
  const buildNode = ({ label, ...fields }) => ({
    ...fields,
    mergedAt: '2027-01-01T00:00:00Z',
    baseRepository: { nameWithOwner: 'acme/shop' },
    closingIssuesReferences: { nodes: label ? [{ labels: { nodes: [{ name: label }] } }] : [] },
  });
  github.routeGraphQL(({ body }) => {
    const commits = Array.from(body.query.matchAll(/(c\d+): object\(oid: "(\w+)"/g), ([, alias, sha]) => [
      alias,
      { associatedPullRequests: { nodes: [pullRequestsBySha[sha] ?? []].flat().map(buildNode) } },
    ]);
    return { json: { data: { repository: { nameWithOwner: 'acme/shop', ...Object.fromEntries(commits) } } } };
  });
}

test('the collect action finds a fix by its bug issue, and maps a rebased commit to the head of its pull request', async () => {
  const { github, directories, git: hostedGit, filesOn } = await startSyncScenario();
  const { commit, commitDefect, commitFix, git, rootSha } = createMinedRepository();
  git('switch', '--quiet', '--create', 'feature');
  const headSha = commit({ 'src/cart.js': buildCartSource(DEFECTIVE_LOOP, 2) });
  git('switch', '--quiet', 'main');
  const introducingSha = commitDefect();
  const fixSha = commitFix('Stop the cart total at the last item');
  git('push', '--quiet', directories['acme/shop'], 'main', 'feature:refs/pull/7/head');
  hostedGit('acme/shop', 'symbolic-ref', 'HEAD', 'refs/heads/main');
  routePullRequests(github, {
    [introducingSha]: { number: 7, baseRefOid: rootSha, headRefOid: headSha },
    [fixSha]: { number: 8, baseRefOid: introducingSha, headRefOid: fixSha, label: 'type: bug' },
  });
  const runStep = () => runAction({ github, action: 'collect', eventName: 'schedule', inputs: { mine: true } });
  const first = await runStep();
  expect(first).toMatchObject({ code: 0, summary: expect.stringContaining('0 known defects and 1 candidate') });
  const batchPath = filesOn('acme/shop').find((file) => file.startsWith('candidates/'));
  const candidate = JSON.parse(hostedGit('acme/shop', 'show', `reviewset-data:${batchPath}`));
  expect(candidate).toMatchObject({
    repository: 'acme/shop',
    fixSha,
    introducingSha,
    headSha,
    pullRequest: 7,
    line: 5,
  });
  expect((await runStep()).summary).toContain('no new commits');
});

test('names the remedy when a reviewed commit cannot be fetched', async () => {
  const { github, env } = await startSyncScenario();
  const { commitDefect, commitFix, git, rootSha, dataset, cli } = createMinedRepository();
  git('remote', 'add', 'origin', `${github.url}/acme/shop.git`);
  commitFix(`Stop at the last item\n\nFixes: ${commitDefect('Add the cart total (#7)')}`);
  storeSampleRun(dataset.directory, {
    repository: 'acme/shop',
    pullRequest: 7,
    baseSha: rootSha,
    headSha: createFakeSha(1),
  });
  const result = await cli(['mine'], { ...env, GITHUB_TOKEN: '' });
  expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining('Check that `git fetch origin` works') });
});

test('sync withholds the candidate and the defect of a fix until the fix is pushed', async () => {
  const { github, directories, env, filesOn } = await startSyncScenario();
  const { commitDefect, commitFix, git, mine, cli } = createMinedRepository();
  git('remote', 'add', 'origin', `${github.url}/acme/shop.git`);
  const introducingSha = commitDefect();
  git('push', '--quiet', directories['acme/shop'], 'main');
  commitFix(`Stop at the last item\n\nFixes: ${introducingSha}`);
  await mine();
  const syncMinedFiles = async () => {
    expect((await cli(['sync'], env)).code).toBe(0);
    return filesOn('acme/shop').filter((file) => /^(candidates|defects)\//.test(file));
  };
  expect(await syncMinedFiles()).toEqual([]);
  git('push', '--quiet', directories['acme/shop'], 'main');
  expect(await syncMinedFiles()).toHaveLength(2);
});
