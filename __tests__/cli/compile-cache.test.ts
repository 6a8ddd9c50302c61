import { chmodSync, mkdirSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { describe, expect, test } from 'vitest';
import { runCli } from '../support/bundle.ts';
import { createScratchDirectory } from '../support/scratch.ts';

const listCacheFiles = (directory) =>
  readdirSync(directory, { recursive: true })
    .map((name) => path.join(directory, name))
    .filter((file) => statSync(file).isFile());

async function expectVersionOutput(env) {
  expect(await runCli(['--version'], { env })).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^\d/),
    stderr: '',
  });
}

describe.skipIf(process.platform === 'win32')('the compile cache', () => {
  test('is private, and a corrupt entry is ignored', async () => {
    const cacheRoot = createScratchDirectory();
    await expectVersionOutput({ XDG_CACHE_HOME: cacheRoot });
    expect(statSync(path.join(cacheRoot, 'reviewset/bytecode')).mode & 0o777).toBe(0o700);
    expect(listCacheFiles(cacheRoot)).not.toEqual([]);
    for (const file of listCacheFiles(cacheRoot)) writeFileSync(file, 'corrupt');
    await expectVersionOutput({ XDG_CACHE_HOME: cacheRoot });
  });

  test.each(['.', 'reviewset/bytecode'])('is not used if other users can write to %s', async (name) => {
    const cacheRoot = createScratchDirectory();
    mkdirSync(path.join(cacheRoot, name), { recursive: true });
    chmodSync(path.join(cacheRoot, name), 0o777);
    await expectVersionOutput({ XDG_CACHE_HOME: cacheRoot });
    expect(listCacheFiles(cacheRoot)).toEqual([]);
  });

  test('is not used if the cache root is absent', async () => {
    const home = createScratchDirectory();
    await expectVersionOutput({ HOME: home, TMPDIR: home });
    expect(readdirSync(home)).toEqual([]);
  });
});
