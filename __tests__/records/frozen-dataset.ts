import { cpSync, globSync, readFileSync, statSync } from 'node:fs';
import path from 'node:path';
import { expect } from 'vitest';
import { computeSha256 } from '../../src/records/ids.ts';
import { runCli } from '../support/bundle.ts';
import { createScratchDirectory } from '../support/scratch.ts';

/** Copies the directory `fixture`. `runCommand` runs the CLI on the copy's `dataset` directory, and returns its JSON. */
export function openFixtureCopy(fixture) {
  const cwd = createScratchDirectory();
  cpSync(fixture, cwd, { recursive: true });
  const runCommand = async (args, env = {}) => {
    const result = await runCli([...args, '--dataset=dataset', '--json'], { cwd, env });
    expect(result.code, result.stderr).toBe(0);
    return result.json();
  };
  return { cwd, runCommand };
}

export function computeFixtureDigest(fixture) {
  const files = globSync('**', { cwd: fixture }).filter((name) => statSync(path.join(fixture, name)).isFile());
  const digests = files.map((name) => computeSha256(readFileSync(path.join(fixture, name))));
  return computeSha256(digests.sort().join());
}
