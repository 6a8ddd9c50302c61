import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { parsePatch } from '../../src/diff/patch.ts';
import { prefetchCommits } from '../../src/git/commits.ts';
import { Repository } from '../../src/git/repository.ts';
import { buildReviewOptions, createHost, loadCommitDiff, readCommitDiff } from '../support/changes.ts';
import { createGitHttpHandler, createRepositoryWithChange, createSampleChange } from '../support/git.ts';
import { serveOnLoopback } from '../support/loopback.ts';
import { createScratchDirectory } from '../support/scratch.ts';

const token = 'remote-token-123';
const getPatchPaths = ({ patch }) => parsePatch(patch).map((file) => file.path);

/** `intercept` returns true if it has answered the request instead of the server. */
async function serveRepository({ directory }, options = {}, intercept = () => false) {
  const handle = createGitHttpHandler({ 'acme/shop': directory }, { token, ...options });
  const server = await serveOnLoopback((...exchange) => intercept(...exchange) || handle(...exchange));
  onTestFinished(server.close);
  return { remote: { url: `${server.url}/acme/shop`, token } };
}

test('branches, tags, short SHAs and ancestors are resolved with no checkout', async () => {
  const origin = createSampleChange();
  origin.git('tag', '--annotate', '-m', 'First', 'v1', 'main');
  const location = { ...(await serveRepository(origin)), directory: createScratchDirectory() };
  for (const base of ['origin/main', 'v1', 'feature~1', `${origin.head}^`, origin.base.slice(0, 9)]) {
    expect(await readCommitDiff(location, { base, head: 'feature' })).toMatchObject({
      baseSha: origin.base,
      headSha: origin.head,
    });
  }
});

test("with no checkout HEAD is the given commit, and never the remote's default branch", async () => {
  const origin = createSampleChange();
  origin.git('switch', '--quiet', 'main');
  const [location, revisions] = [await serveRepository(origin), { base: 'HEAD~1', head: 'HEAD' }];
  const change = await readCommitDiff({ ...location, headSha: origin.head }, revisions);
  expect([change.baseSha, change.headSha]).toEqual([origin.base, origin.head]);
  await expect(readCommitDiff(location, { base: 'main', head: 'HEAD' })).rejects.toMatchObject({
    code: 'commit_unavailable',
  });
});

test('origin/NAME is the branch, though a tag has its name', async () => {
  const origin = createSampleChange();
  origin.git('tag', 'feature', 'main');
  expect(await readCommitDiff(await serveRepository(origin), { base: 'main', head: 'origin/feature' })).toMatchObject({
    headSha: origin.head,
  });
});

test('a push that creates a branch is diffed against the default branch', async () => {
  const origin = createSampleChange();
  origin.git('switch', '--quiet', 'main');
  const change = await readCommitDiff(await serveRepository(origin), { base: '0'.repeat(40), head: origin.head });
  expect([change.baseSha, getPatchPaths(change)]).toEqual([origin.base, ['src/cart.js']]);
});

test("a fork's head comes through the pull ref from a server without filters or fetching by SHA, and is checked", async () => {
  const origin = createSampleChange();
  const later = origin.commit({ 'later.js': 'pushed since\n' });
  const unrelatedCommit = origin.commit({ 'unrelated.js': 'in no pull request\n' });
  origin.git('update-ref', 'refs/pull/7/head', later);
  origin.git('switch', '--quiet', 'main');
  origin.git('branch', '-D', 'feature');
  const settings = { 'uploadpack.allowFilter': false, 'uploadpack.allowAnySHA1InWant': false };
  const location = await serveRepository(origin, { settings, protocol: 0 });
  const change = await readCommitDiff(location, { base: origin.base, head: origin.head, pullRequest: 7 });
  expect([change.headSha, getPatchPaths(change)]).toEqual([origin.head, ['src/cart.js']]);
  await expect(
    readCommitDiff(location, { base: origin.base, head: unrelatedCommit, pullRequest: 7 }),
  ).rejects.toMatchObject({
    code: 'commit_unavailable',
  });
});

test('excluded and unchanged files are never fetched, and the token never reaches the disk', async () => {
  const origin = createRepositoryWithChange({ 'same.js': 'same\n' }, { 'new.js': 'new\n', 'dist/app.js': 'built\n' });
  const host = createHost();
  const repository = new Repository(await serveRepository(origin), host);
  await loadCommitDiff(repository, origin, buildReviewOptions(), host.signal);
  const blobs = ['new.js', 'same.js', 'dist/app.js'].map((name) => origin.git('rev-parse', `HEAD:${name}`));
  expect([...(await repository.getObjectSizes(blobs, host.signal)).keys()]).toEqual([blobs[0]]);
  const written = readdirSync(host.temporaryDirectory, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => readFileSync(path.join(entry.parentPath, entry.name), 'latin1'));
  expect(written.join()).not.toMatch(/remote-token|Authorization|127\.0\.0\.1/i);
});

test('one missing commit does not fail the other diffs of a shared repository', async () => {
  const origin = createSampleChange();
  const [host, lost] = [createHost(), 'f'.repeat(40)];
  const repository = new Repository(await serveRepository(origin), host);
  await prefetchCommits(repository, [origin.base, origin.head, lost], host.signal);
  const loads = [origin.head, lost, origin.head].map((head) =>
    loadCommitDiff(repository, { ...origin, head }, buildReviewOptions(), host.signal),
  );
  const settled = await Promise.allSettled(loads);
  expect(settled.map(({ value, reason }) => value?.headSha ?? reason.code)).toEqual([
    origin.head,
    'commit_unavailable',
    origin.head,
  ]);
});

test('reports a rejected token without prompting', async () => {
  const origin = createSampleChange();
  const { remote } = await serveRepository(origin);
  await expect(readCommitDiff({ remote: { ...remote, token: 'expired-token-1' } }, origin)).rejects.toMatchObject({
    code: 'commit_unavailable',
    message: expect.stringContaining('refused the credentials'),
  });
});

test('a transient server error is retried', async () => {
  const origin = createSampleChange();
  let faults = 0;
  const location = await serveRepository(origin, {}, (_, response) => faults++ < 1 && response.writeHead(502).end());
  expect(getPatchPaths(await readCommitDiff(location, { base: 'main', head: 'feature' }))).toEqual(['src/cart.js']);
});

test('a hung fetch and its helper end on cancellation', async () => {
  const origin = createSampleChange();
  const controller = new AbortController();
  let connectionClosed = null;
  const location = await serveRepository(origin, {}, ({ socket }) => {
    connectionClosed = once(socket, 'close').catch(() => {});
    controller.abort(new Error('Cancelled.'));
    return true;
  });
  await expect(readCommitDiff(location, origin, {}, createHost({ signal: controller.signal }))).rejects.toThrow(
    'Cancelled.',
  );
  // The connection belongs to git-remote-http, a grandchild.
  await connectionClosed;
});
