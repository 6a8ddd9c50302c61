import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createSampleChange } from '../support/git.ts';
import { sendJson, serveOnLoopback } from '../support/loopback.ts';
import { startModelServer } from '../support/model-server.ts';
import { createScratchDirectory } from '../support/scratch.ts';
import { buildAictrlToolCalls, buildFailedRun, FAKE_AICTRL_PATH, isWindows, startReview } from './program-harness.ts';

const WORKING_SCRIPT = `import(${JSON.stringify(pathToFileURL(FAKE_AICTRL_PATH))});`;
const MANIFEST = {
  name: '@aictrl/cli',
  version: '0.5.4',
  bin: { aictrl: 'cli.js' },
  scripts: { postinstall: 'exit 1' },
};

function createTarball(source) {
  const cwd = createScratchDirectory();
  mkdirSync(path.join(cwd, 'package'));
  writeFileSync(path.join(cwd, 'package/package.json'), JSON.stringify(MANIFEST));
  writeFileSync(path.join(cwd, 'package/cli.js'), `#!/usr/bin/env node\n${source}\n`);
  execFileSync('tar', ['-czf', 'package.tgz', 'package'], { cwd });
  return readFileSync(path.join(cwd, 'package.tgz'));
}

/** A machine whose user has set npm to a loopback registry, which serves `source` as aictrl, or nothing. */
async function startRegistry(source, beforeDownload = async () => {}) {
  const requests = [];
  const registry = await serveOnLoopback(async ({ url, headers }, response) => {
    requests.push({ url, authorization: headers.authorization });
    if (!source) return sendJson(response, 404, { error: 'Not found' });
    if (url === '/cli.tgz') return beforeDownload().then(() => response.end(createTarball(source)));
    const version = { ...MANIFEST, hasInstallScript: true, dist: { tarball: `${registry.url}/cli.tgz` } };
    sendJson(response, 200, { name: MANIFEST.name, versions: { '0.5.4': version } });
  });
  const model = await startModelServer(buildAictrlToolCalls({ findings: [] }));
  onTestFinished(() => Promise.all([registry.close(), model.close()]));
  const [home, caches] = [createScratchDirectory(), createScratchDirectory()];
  const token = `//127.0.0.1:${registry.port}/:_authToken=\${REGISTRY_TOKEN}`;
  writeFileSync(path.join(home, '.npmrc'), `registry=${registry.url}\n${token}\n`);
  const machineEnv = { HOME: home, USERPROFILE: home, XDG_CACHE_HOME: caches, REGISTRY_TOKEN: 'dummy-registry-token' };
  const aictrl = { reviewer: 'aictrl', model: 'openai-compatible/small', 'base-url': model.baseUrl };
  const cache = path.join(caches, 'reviewset');
  return {
    requests,
    // The CLI's compile cache shares this directory with the installed packages.
    listCachedPackages: () => (existsSync(cache) ? readdirSync(cache).filter((name) => name !== 'bytecode') : []),
    start: (options, { repository, env } = {}) =>
      startReview({ ...aictrl, ...options }, { repository, env: { ...machineEnv, ...env } }),
  };
}

test("the pinned version comes once from the user's registry, outside the review's timeout", async () => {
  const machine = await startRegistry(WORKING_SCRIPT, () => sleep(6000));
  const { run } = await machine.start({ 'timeout-seconds': 6 }).finished;
  expect(run).toMatchObject({ status: 'completed', reviewer: { cliVersion: '0.5.4' } });
  expect(machine.requests).toContainEqual({ url: '/cli.tgz', authorization: 'Bearer dummy-registry-token' });

  machine.requests.length = 0;
  expect((await machine.start().finished).run.status).toBe('completed');
  expect(machine.requests).toEqual([]);
});

test("the repository's .npmrc and node_modules are ignored, even under npx", async () => {
  const machine = await startRegistry(WORKING_SCRIPT);
  const theirs = await serveOnLoopback((_, response) => sendJson(response, 404, {}));
  onTestFinished(theirs.close);
  const repository = createSampleChange();
  const bin = path.join(repository.directory, 'node_modules/.bin');
  mkdirSync(bin, { recursive: true });
  for (const name of ['npm', 'aictrl']) writeFileSync(path.join(bin, name), '#!/bin/sh\nexit 9\n', { mode: 0o755 });
  writeFileSync(path.join(repository.directory, '.npmrc'), `registry=${theirs.url}\n`);
  const env = {
    npm_execpath: 'npm-cli.js',
    npm_config_registry: theirs.url,
    PATH: bin + path.delimiter + process.env.PATH,
  };
  expect((await machine.start({}, { repository, env }).finished).run.status).toBe('completed');
});

test.skipIf(isWindows)("it starts if `node` is a version manager's shim that needs the real HOME", async () => {
  const machine = await startRegistry(WORKING_SCRIPT);
  const shims = createScratchDirectory();
  const managed = `#!/bin/sh\n[ -f "$HOME/.npmrc" ] && exec "${process.execPath}" "$@"\n`;
  writeFileSync(path.join(shims, 'node'), managed, { mode: 0o755 });
  const env = { PATH: shims + path.delimiter + process.env.PATH };
  expect((await machine.start({}, { env }).finished).run.status).toBe('completed');
});

test('two reviews can install concurrently', async () => {
  const machine = await startRegistry(WORKING_SCRIPT);
  const results = await Promise.all([machine.start().finished, machine.start().finished]);
  expect(results.map(({ run }) => run.status)).toEqual(['completed', 'completed']);
  expect(machine.listCachedPackages()).toHaveLength(1);
});

test.each([
  ['is not in the registry', null, '404'],
  ['does not start', `console.error('No binary for this platform.'); process.exit(1);`, 'No binary'],
])('a package that %s fails the run and is not kept', async (_, source, cause) => {
  const machine = await startRegistry(source);
  const { run } = await machine.start().finished;
  expect(run).toMatchObject(buildFailedRun('reviewer_unavailable'));
  expect(run.reason.message).toContain(cause);
  expect(machine.listCachedPackages()).toEqual([]);
});

test.skipIf(isWindows)('a cancelled install finalises the run and leaves nothing', async () => {
  const machine = await startRegistry(WORKING_SCRIPT, () => new Promise(() => {}));
  const { child, finished } = machine.start();
  await vi.waitFor(() => expect(machine.requests.at(-1)?.url).toBe('/cli.tgz'), 60_000);
  child.kill('SIGINT');
  expect((await finished).run.status).toBe('cancelled');
  expect(machine.listCachedPackages()).toEqual([]);
});
