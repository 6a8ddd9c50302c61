// npm run test:agents. Installs the pinned CLIs with our own installer, then runs the suite with no network.
import os from 'node:os';
import path from 'node:path';
import { ensureInstalled } from '../../src/reviewers/agent.ts';
import { CLAUDE_PACKAGE } from '../../src/reviewers/claude.ts';
import { CODEX_PACKAGE } from '../../src/reviewers/codex.ts';
import { createCleanEnvironment, getProjectPath } from '../support/bundle.ts';
import { runInNamespace } from '../support/loopback.ts';
import { CACHE_DIRECTORY } from './caches.ts';

const host = {
  env: process.env,
  temporaryDirectory: os.tmpdir(),
  cacheDirectory: path.join(CACHE_DIRECTORY, 'reviewset'),
  signal: new AbortController().signal,
  notify: console.error,
};
await Promise.all([CLAUDE_PACKAGE, CODEX_PACKAGE].map((pinnedPackage) => ensureInstalled(pinnedPackage, host)));

const vitest = [getProjectPath('node_modules/vitest/vitest.mjs'), 'run', '--project=agents', ...process.argv.slice(2)];
process.exitCode = runInNamespace(process.execPath, vitest, { cwd: getProjectPath(''), env: createCleanEnvironment() });
