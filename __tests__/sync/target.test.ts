import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { createStoredRun } from '../collect/scenario.ts';
import { runCli } from '../support/bundle.ts';
import { createRepository, runGitSync, serveGit } from '../support/git.ts';
import { createScratchDirectory } from '../support/scratch.ts';

const BRANCH = 'reviewset-data';
const posixTest = test.skipIf(process.platform === 'win32');

/** A checkout with one run, an empty origin, and a home whose git settings `configure` adds to. */
function createWorkstation(...initFlags) {
  const [remote, checkout, home] = [
    createRepository('--bare', ...initFlags),
    createRepository(),
    createScratchDirectory(),
  ];
  checkout.git('remote', 'add', 'origin', remote.directory);
  const dataset = `${checkout.directory}/.reviewset`;
  // A run of a public repository, so that sync does not query its visibility.
  const addRun = () => createStoredRun({ repositoryVisibility: 'public' }, dataset);
  addRun();
  const configure = (settings, file = '.gitconfig') => {
    for (const setting of Object.entries(settings)) runGitSync(home, ['config', '--file', file, ...setting]);
  };
  async function runSync(...args) {
    const result = await runCli(['sync', '--json', ...args], { cwd: checkout.directory, env: { HOME: home } });
    expect(result.code, result.stderr).toBe(0);
    return result.json();
  }
  return { remote, checkout, home, dataset, addRun, configure, runSync };
}

test('a remote that uses SHA-256 is pushed to and pulled from', async () => {
  const { remote, checkout, runSync, addRun } = createWorkstation('--object-format=sha256');
  expect((await runSync()).commit).toHaveLength(64);
  const server = await serveGit({ 'acme/shop': remote.directory });
  onTestFinished(server.close);
  checkout.git('remote', 'set-url', 'origin', `${server.url}/acme/shop`);
  addRun();
  expect((await runSync()).pushed.runs).toBe(1);
  expect((await runSync('--dataset', createScratchDirectory())).pulled.runs).toBe(2);
});

posixTest(
  'settings that a conditional include gives the checkout apply, and a credential helper is called once',
  async () => {
    const { remote, checkout, home, configure, runSync } = createWorkstation();
    const server = await serveGit({ 'acme/shop': remote.directory }, { token: 'dummy-password' });
    onTestFinished(server.close);
    checkout.git('remote', 'set-url', 'origin', `${server.url}/acme/shop`);
    const helper = '!f() { echo username=me; echo password=dummy-password; }; f';
    configure({ 'user.name': 'At work', 'user.email': 'work@example.com', 'credential.helper': helper }, 'work');
    configure({ 'credential.helper': '!f() { echo $1 >> ~/asked; }; f' });
    configure({ [`includeIf.gitdir:${checkout.git('rev-parse', '--absolute-git-dir')}.path`]: 'work' });
    await runSync();
    expect(remote.git('log', '--format=%cn %ce', BRANCH)).toBe('At work work@example.com');
    expect(readFileSync(`${home}/asked`, 'utf8')).toMatch(/^(get\nstore\n)+$/);
  },
);

posixTest('commits are signed for a user who signs', async () => {
  const { remote, home, configure, runSync, addRun } = createWorkstation();
  execFileSync('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', `${home}/key`]);
  writeFileSync(`${home}/signers`, `me@example.com ${readFileSync(`${home}/key.pub`)}`);
  configure({ 'user.email': 'me@example.com', 'gpg.format': 'ssh', 'user.signingKey': `${home}/key` });
  configure({ 'commit.gpgSign': 'true', 'log.showSignature': 'true' });
  await runSync();
  addRun();
  await runSync();
  expect(remote.git('-c', `gpg.ssh.allowedSignersFile=${home}/signers`, 'log', '--format=%G?', BRANCH)).toBe('G\nG');
});

posixTest("the user's hooks do not run, and the remote's do", async () => {
  const { remote, home, configure, runSync } = createWorkstation();
  const addHook = (directory, name, line) => {
    mkdirSync(`${directory}/hooks`, { recursive: true });
    writeFileSync(`${directory}/hooks/${name}`, `#!/bin/sh\n${line}\n`, { mode: 0o755 });
  };
  for (const name of ['pre-push', 'reference-transaction']) addHook(home, name, 'exit 1');
  addHook(remote.directory, 'pre-receive', 'echo ran > note');
  configure({ 'core.hooksPath': `${home}/hooks` });
  remote.git('config', 'core.hooksPath', 'hooks');
  expect((await runSync()).pushed.runs).toBe(1);
  expect(readFileSync(`${remote.directory}/note`, 'utf8')).toBe('ran\n');
});

test("a remote's pushurl is the push destination", async () => {
  const { checkout, runSync } = createWorkstation();
  const writable = createRepository('--bare');
  checkout.git('remote', 'set-url', '--push', 'origin', writable.directory);
  expect((await runSync()).commit).toBe(writable.git('rev-parse', BRANCH));
});

test('sync defaults to the last pushed remote, and ignores later pull-only remotes', async () => {
  const { remote, runSync, addRun } = createWorkstation();
  const [data, other] = [createRepository('--bare'), createWorkstation()];
  await Promise.all([other.runSync(), runSync('--remote', data.directory, '--branch', 'main')]);
  await runSync('--remote', other.remote.directory, '--pull-only');
  addRun();
  expect(await runSync()).toMatchObject({ remote: data.directory, branch: 'main', pushed: { runs: 2 } });
  expect(remote.git('for-each-ref')).toBe('');
  await runSync('--remote', 'origin');
  expect(await runSync()).toMatchObject({ remote: remote.directory, branch: BRANCH });
});

test('ignores file manager metadata in the runs directory', async () => {
  const { dataset, runSync } = createWorkstation();
  for (const name of ['Thumbs.db', 'desktop.ini']) writeFileSync(`${dataset}/runs/${name}`, '');
  expect(await runSync()).toMatchObject({ pushed: { runs: 1 }, faults: [] });
  expect((await runCli(['report', '--dataset', dataset])).code).toBe(0);
});
