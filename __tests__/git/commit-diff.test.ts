import { randomBytes } from 'node:crypto';
import { mkdirSync, readdirSync, statSync } from 'node:fs';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, describe, expect, test } from 'vitest';
import { parsePatch } from '../../src/diff/patch.ts';
import { readRepositoryName } from '../../src/git/checkout.ts';
import { Repository } from '../../src/git/repository.ts';
import { buildReviewOptions, createHost, loadCommitDiff, readCommitDiff } from '../support/changes.ts';
import { createEdgeRepository, EDGE_CASES } from '../support/edge-repo.ts';
import {
  buildNumberedLines,
  createRepository,
  createRepositoryWithChange,
  createSampleChange,
  openRepository,
  runGitSync,
  serveGit,
} from '../support/git.ts';
import { createScratchDirectory } from '../support/scratch.ts';

const FEATURE = { base: 'main', head: 'feature' };
const getPatchPaths = ({ patch }) => parsePatch(patch).map((file) => file.path);
const computeFingerprint = (directory) =>
  readdirSync(directory, { recursive: true }).map((name) => `${name} ${statSync(path.join(directory, name)).mtimeMs}`);

function createClone({ directory }, ...flags) {
  const clone = createScratchDirectory();
  runGitSync(directory, ['config', 'uploadpack.allowFilter', 'true']);
  runGitSync(clone, ['clone', '--quiet', ...flags, pathToFileURL(directory).href, '.']);
  return openRepository(clone);
}

/** `main` gains two commits after `feature` branches off. */
function createRepositoryWithMovedBase() {
  const origin = createSampleChange();
  origin.git('switch', '--quiet', 'main');
  origin.commit({ 'foreign.txt': 'one\n' });
  origin.commit({ 'foreign.txt': 'two\n' });
  return origin;
}

test('a moved base adds its own files to the diff only in endpoints mode', async () => {
  const { directory, base } = createRepositoryWithMovedBase();
  expect(await readCommitDiff({ directory }, FEATURE)).toMatchObject({ diffBaseSha: base });
  expect(getPatchPaths(await readCommitDiff({ directory }, FEATURE))).toEqual(['src/cart.js']);
  expect(getPatchPaths(await readCommitDiff({ directory }, FEATURE, { 'diff-mode': 'endpoints' }))).toEqual([
    'foreign.txt',
    'src/cart.js',
  ]);
});

test('resolves any revision syntax, from a subdirectory or a linked worktree', async () => {
  const { directory, git, base, head } = createSampleChange();
  git('tag', '--annotate', '-m', 'First', 'v1', 'main');
  const linked = path.join(
    createScratchDirectory(),
    'linked: "tree"'.replace(process.platform === 'win32' ? /[:"]/g : /$/, ''),
  );
  git('worktree', 'add', '--quiet', '--detach', linked);
  for (const [place, from] of [
    [path.join(directory, 'src'), 'v1'],
    [linked, 'HEAD~1'],
    [directory, base.slice(0, 8)],
    [directory, ':/Start'],
  ]) {
    expect(await readCommitDiff({ directory: place }, { base: from, head: 'HEAD' })).toMatchObject({
      baseSha: base,
      headSha: head,
    });
  }
});

test.each(['mian', '--output=x', 'main..feature', 'main:src', '@{upstream}', 'f'.repeat(40)])(
  'reports that the base %s is not a commit',
  async (base) => {
    const failure = await readCommitDiff({ directory: createSampleChange().directory }, { base, head: 'HEAD' }).catch(
      (error) => error,
    );
    expect(failure).toMatchObject({ code: 'commit_unavailable', message: expect.stringContaining(base) });
  },
);

test('a SHA-256 repository is read', async () => {
  const { directory, commit } = createRepository('--object-format=sha256');
  const [base, head] = [commit({ a: '1\n' }), commit({ a: '2\n', 'yarn.lock': '1\n' })];
  const change = await readCommitDiff({ directory }, { base, head });
  expect([change.headSha.length, getPatchPaths(change)]).toEqual([64, ['a']]);
});

describe('an incomplete clone', () => {
  test("a shallow clone with an advanced base yields only the head's changes, and stays shallow", async () => {
    const origin = createRepositoryWithMovedBase();
    const clone = createClone(origin, '--depth=1', '--no-single-branch', '--branch=feature');
    const head = clone.commit({ 'unpushed.js': 'one\n' });
    const before = computeFingerprint(clone.directory);
    const change = await readCommitDiff({ directory: clone.directory }, { base: 'origin/main', head });
    expect([change.diffBaseSha, getPatchPaths(change)]).toEqual([origin.base, ['src/cart.js', 'unpushed.js']]);
    expect(computeFingerprint(clone.directory)).toEqual(before);
  });

  test('a shallow clone fetches a missing base', async () => {
    const origin = createRepositoryWithMovedBase();
    const { directory } = createClone(origin, '--depth=1', '--branch=feature');
    const change = await readCommitDiff({ directory }, { base: 'origin/main', head: 'HEAD' });
    expect([change.diffBaseSha, getPatchPaths(change)]).toEqual([origin.base, ['src/cart.js']]);
  });

  test.each(['HEAD~2', '@^^', 'feature~2'])(
    'a shallow clone resolves %s from its local commit, pushed or not',
    async (base) => {
      const origin = createRepositoryWithMovedBase();
      const clone = createClone(origin, '--depth=1', '--branch=feature');
      clone.commit({ 'unpushed.js': 'one\n' });
      const change = await readCommitDiff({ directory: clone.directory }, { base, head: 'HEAD' });
      expect([change.baseSha, getPatchPaths(change)]).toEqual([origin.base, ['src/cart.js', 'unpushed.js']]);
    },
  );

  test('a clone fetches from a remote that is not named origin', async () => {
    const { directory } = createClone(createRepositoryWithMovedBase(), '--filter=blob:none', '--origin=upstream');
    expect(getPatchPaths(await readCommitDiff({ directory }, { base: 'main', head: 'upstream/feature' }))).toEqual([
      'src/cart.js',
    ]);
  });

  test('a shallow clone without a remote returns a certain merge base and rejects an uncertain one', async () => {
    const clone = createClone(createRepositoryWithMovedBase(), '--depth=1', '--no-single-branch', '--branch=feature');
    clone.git('branch', 'main', 'origin/main');
    clone.git('remote', 'remove', 'origin');
    clone.commit({ 'next.js': 'one\n' });
    expect(
      getPatchPaths(await readCommitDiff({ directory: clone.directory }, { base: 'HEAD~1', head: 'HEAD' })),
    ).toEqual(['next.js']);
    await expect(readCommitDiff({ directory: clone.directory }, FEATURE)).rejects.toMatchObject({
      code: 'no_merge_base',
      message: expect.stringContaining('git fetch --unshallow'),
    });
  });

  test.each(['blob:none', 'tree:0'])(
    'a clone with --filter=%s yields the same patch as a complete clone, and is not modified',
    async (filter) => {
      const origin = createRepositoryWithMovedBase();
      const { directory } = createClone(origin, `--filter=${filter}`, '--no-checkout');
      const before = computeFingerprint(directory);
      const change = await readCommitDiff({ directory }, { base: 'origin/main', head: 'origin/feature' });
      expect(change).toEqual(await readCommitDiff({ directory: origin.directory }, FEATURE));
      expect(computeFingerprint(directory)).toEqual(before);
    },
  );
});

describe('files omitted from the patch', () => {
  test('excluded, binary and oversized files are listed', async () => {
    const metadata = Buffer.from('<rdf:li>xmp.did:0123</rdf:li>\n'.repeat(3000));
    const { directory } = createRepositoryWithChange(
      { 'dist/moved.js': buildNumberedLines('moved', 20), 'yarn.lock': 'old\n', swap: 'a file\n' },
      {
        'dist/moved.js': null,
        'src/moved.js': buildNumberedLines('moved', 20),
        'yarn.lock': null,
        'web/dist/app.js': 'built\n',
        'photo.jpg': randomBytes(200_000),
        'logo.png': Buffer.concat([metadata, randomBytes(200_000)]),
        'poster.pdf': Buffer.concat([metadata, randomBytes(9 * 2 ** 20)]),
        'film.mp4': Buffer.alloc(9 * 2 ** 20),
        'dump.sql': 'insert;\n'.repeat(1.1 * 2 ** 20),
        'padded.js': Buffer.concat([Buffer.from('steal() //'), Buffer.alloc(500)]),
      },
    );
    const change = await readCommitDiff({ directory }, FEATURE);
    expect(getPatchPaths(change)).toEqual(['padded.js', 'src/moved.js']);
    expect(Object.fromEntries(change.leftOut.map(({ path, state, reason }) => [path, `${state}: ${reason}`]))).toEqual({
      'dist/moved.js': 'excluded: dist/**/*.{js,mjs,cjs,css,d.ts,d.mts,d.cts}',
      'web/dist/app.js': 'excluded: **/{client,frontend,ui,web}/dist/**/*.{js,mjs,cjs,css,d.ts,d.mts,d.cts}',
      'yarn.lock': 'excluded: *.lock',
      'photo.jpg': 'unreviewable: binary',
      'logo.png': 'unreviewable: binary',
      'poster.pdf': 'unreviewable: binary',
      'film.mp4': 'unreviewable: binary',
      'dump.sql': 'missed: larger than 8 MiB',
    });
  });

  test('dropping binary sections from a long patch preserves every text section', async () => {
    const files = Array.from({ length: 12 }, (_, index) => [
      [`${index}.bin`, randomBytes(index * 30_000 + 1000)],
      [`${index}.txt`, buildNumberedLines(`file ${index}`, index * 4000 + 1)],
    ]);
    const { directory, git } = createRepositoryWithChange({}, Object.fromEntries(files.flat()));
    const { patch, leftOut } = await readCommitDiff({ directory }, FEATURE);
    expect(patch.equals(Buffer.from(`${git('diff', '--full-index', 'main', '--', '*.txt')}\n`))).toBe(true);
    expect(leftOut).toHaveLength(12);
  });

  test('an oversized file that was only moved is not missed', async () => {
    const dump = 'insert;\n'.repeat(1.1 * 2 ** 20);
    const { directory } = createRepositoryWithChange({ 'old.sql': dump }, { 'old.sql': null, 'new.sql': dump });
    const { leftOut } = await readCommitDiff({ directory }, FEATURE);
    expect(leftOut.map(({ reason }) => reason)).toEqual(['no changed text', 'no changed text']);
  });

  test('paths with tabs, newlines, quotes or bytes that are not UTF-8 are exact, excluded or not', async () => {
    const { directory, git } = createRepository('--bare');
    const names = ['a\tb', 'a\nb', 'a\rb', '"q"', 'b\\', ' lead', 'trail ', 'caf\xe9', 'x b/y'];
    const quoteName = (name) => `"${name.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`;
    const files = [...names, ...names.map((name) => `dist/${name}`)].map(
      (name) => `M 644 inline ${quoteName(name)}\ndata 2\n1\n`,
    );
    const commit = (branch) => `commit refs/heads/${branch}\ncommitter c <c> 1 +0000\ndata 0\n`;
    runGitSync(
      directory,
      ['fast-import'],
      Buffer.from(`${commit('main')}\n${commit('feature')}from refs/heads/main\n${files.join('')}`, 'latin1'),
    );
    const change = await readCommitDiff(
      { directory },
      { base: 'main', head: git('rev-parse', 'feature') },
      { exclude: 'dist/' },
    );
    const shown = names.map((name) => name.replace('\xe9', '\\351')).sort();
    expect(getPatchPaths(change).sort()).toEqual(shown);
    expect(change.leftOut.map(({ path }) => path).sort()).toEqual(shown.map((name) => `dist/${name}`));
  });

  test('a file that becomes an excluded directory is still reviewed as deleted', async () => {
    const { directory, commit } = createRepository();
    const base = commit({ dist: 'a script\n' });
    commit({ dist: null });
    mkdirSync(path.join(directory, 'dist'));
    const change = await readCommitDiff({ directory }, { base, head: commit({ 'dist/a.js': 'built\n' }) });
    expect([getPatchPaths(change), change.leftOut.map(({ path }) => path)]).toEqual([['dist'], ['dist/a.js']]);
  });
});

test.each([
  ['https://github.com/acme/shop.git', 'acme/shop'],
  ['https://user:secret@git.example.com:8443/group/acme/shop.js/', 'acme/shop.js'],
  ['git@github.com:acme/shop.git', 'acme/shop'],
  ['ssh://git@github.com/acme/shop', 'acme/shop'],
  ['/srv/git/acme/shop.git', null],
  ['file:///srv/git/acme/shop.git', null],
  ['C:/git/acme/shop', null],
])('the origin %s is the repository %s', async (url, name) => {
  const { directory, git } = createRepository();
  git('remote', 'add', 'origin', url);
  expect(await readRepositoryName({ directory, ...createHost() })).toBe(name);
});

// The bundle reviews these cases from a clone, in review/edge-repo.test.ts. Here they come over HTTP, as in the action.

const { directory } = createEdgeRepository();
const server = await serveGit({ 'acme/edge': directory });
afterAll(server.close);
const host = createHost();
const remote = new Repository({ remote: { url: `${server.url}/acme/edge` } }, host);
const fetchCommitDiff = ({ base, headSha }) =>
  loadCommitDiff(remote, { base, head: headSha }, buildReviewOptions(), host.signal);

test.each(EDGE_CASES)('$branch is the same from a remote as from a clone', async (edge) => {
  const loads = [fetchCommitDiff(edge), readCommitDiff({ directory }, { base: edge.base, head: edge.headSha })];
  const [fromRemote, fromClone] = await Promise.all(loads.map((load) => load.catch(({ code }) => code)));
  expect(fromRemote).toEqual(fromClone);
  expect(fromRemote.headSha ?? fromRemote).toBe(edge.mergeBases.length > 0 ? edge.headSha : 'no_merge_base');
});

test('preserves Latin-1 bytes', async () => {
  const { patch } = await fetchCommitDiff(EDGE_CASES.find(({ branch }) => branch === 'latin1'));
  expect(patch.includes(Buffer.from('+caf\xe9\n', 'latin1'))).toBe(true);
});
