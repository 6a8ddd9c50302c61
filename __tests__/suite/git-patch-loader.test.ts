import { expect, onTestFinished, test } from 'vitest';
import { computeCommitDiff } from '../../src/git/commit-diff.ts';
import { GitPatchLoader } from '../../src/suite/git-patch-loader.ts';
import { RepositoryPool } from '../../src/suite/repository-pool.ts';
import { createRepository, GIT_ENVIRONMENT } from '../support/git.ts';
import { createScratchDirectory } from '../support/scratch.ts';

/** Two branches that have merged each other, so that their tips have two merge bases. */
function createMergeHeavyHistory() {
  const { directory, git, commit } = createRepository();
  const root = commit({ 'a.js': 'a\n', 'yarn.lock': '1\n' });
  const left = commit({ 'a.js': 'left\n', 'yarn.lock': '2\n', [root]: 'named like a commit\n' });
  git('switch', '--quiet', '--create', 'other', root);
  const right = commit({ 'b c.js': 'right\n' });
  git('merge', '--quiet', '--no-edit', left);
  const rightTip = commit({ 'b c.js': null });
  git('switch', '--quiet', 'main');
  git('merge', '--quiet', '--no-edit', right);
  return { directory, commits: [root, left, right, rightTip, commit({})] };
}

test('batched diffs equal individually computed diffs', { timeout: 120_000 }, async () => {
  const { directory, commits } = createMergeHeavyHistory();
  const { signal } = new AbortController();
  const host = { env: GIT_ENVIRONMENT, signal, temporaryDirectory: createScratchDirectory() };
  const repositories = new RepositoryPool({ serverUrl: '', token: null }, host);
  onTestFinished(() => repositories.close());
  const cases = commits.flatMap((base) =>
    commits.map((head) => ({ repository: { kind: 'path', directory }, base, head })),
  );
  const requests = cases.map((suiteCase, index) => ({
    case: suiteCase,
    options: { 'diff-mode': index % 3 === 0 ? 'endpoints' : 'merge-base', 'context-lines': 3, exclude: ['default'] },
  }));
  const loader = new GitPatchLoader(repositories, requests, signal);
  for (const request of requests) {
    const { repository } = await repositories.openRepository(request.case);
    const endpoints = { baseSha: request.case.base, headSha: request.case.head };
    expect(await loader.loadPatch(request)).toEqual(
      await computeCommitDiff(repository, endpoints, request.options, signal),
    );
  }
});
