import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { getProjectPath } from './bundle.ts';
import { openRepository } from './git.ts';
import { createScratchDirectory } from './scratch.ts';

export const EDGE_CASES = JSON.parse(
  readFileSync(getProjectPath('__tests__/fixtures/edge-repo/edge-cases.json'), 'utf8'),
);
const WITHOUT_TEXT = ['rename-pure', 'mode-only', 'empty-added', 'empty-deleted'];
const REASONS = { submodule: 'submodule', binary: 'binary' };

export function createEdgeRepository() {
  const directory = createScratchDirectory();
  execFileSync('bash', [getProjectPath('__tests__/fixtures/edge-repo/make-edge-repo.sh'), directory]);
  return openRepository(directory);
}

/** Throws unless the change was measured from one of the case's merge bases. */
export function getExpectedFiles(edge, { git }, diffBaseSha) {
  const mergeBase = edge.mergeBases.find((name) => git('rev-parse', name) === diffBaseSha);
  if (!mergeBase) throw new Error(`${diffBaseSha} is no merge base of ${edge.branch}.`);
  return edge.files ?? edge.filesByMergeBase[mergeBase];
}

export function getExpectedCoverage({ branch }, files) {
  return files.map(({ path, kind }) => {
    if (kind === 'utf16') return { path, state: 'reviewed', reason: 'decoded from UTF-16LE' };
    if (branch === 'latin1') return { path, state: 'reviewed', reason: 'lossy decoding: not valid UTF-8' };
    const reason = REASONS[kind] ?? (WITHOUT_TEXT.includes(branch) ? 'no changed text' : null);
    return { path, state: reason ? 'unreviewable' : 'reviewed', reason };
  });
}
