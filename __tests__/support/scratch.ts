import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import os from 'node:os';
import path from 'node:path';

const createdDirectories = [];
process.on('exit', removeScratchDirectories);

export function removeScratchDirectories() {
  for (const directory of createdDirectories.splice(0))
    rmSync(directory, { recursive: true, force: true, maxRetries: 3 });
}

/** Creates an empty directory that is removed when the test file or benchmark ends. */
export function createScratchDirectory() {
  const directory = realpathSync(mkdtempSync(path.join(os.tmpdir(), 'reviewset-test-')));
  createdDirectories.push(directory);
  return directory;
}
