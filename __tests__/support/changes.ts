import { computeCommitDiff } from '../../src/git/commit-diff.ts';
import { resolveCommits } from '../../src/git/commits.ts';
import { Repository } from '../../src/git/repository.ts';
import { createCleanEnvironment } from './bundle.ts';
import { parseReviewOptions } from './options.ts';
import { createScratchDirectory } from './scratch.ts';

export function createHost({ env = {}, signal = new AbortController().signal } = {}) {
  const directories = { temporaryDirectory: createScratchDirectory(), cacheDirectory: createScratchDirectory() };
  return { env: createCleanEnvironment(env), ...directories, signal, notify: () => {} };
}

/** Parses review options from their string form. Without `model`, the reviewer is `command`. */
export function buildReviewOptions(values = {}, env = {}) {
  const inputs = values.model ? values : { reviewer: 'command', command: 'review', ...values };
  return parseReviewOptions((name) => inputs[name]?.toString(), env);
}

export async function loadCommitDiff(repository, revisions, options, signal) {
  const { base, head } = await resolveCommits(repository, revisions, signal);
  for (const commit of [base, head]) if (commit instanceof Error) throw commit;
  return computeCommitDiff(repository, { baseSha: base, headSha: head }, options, signal);
}

/** Opens a repository, reads one change and closes it. */
export async function readCommitDiff(location, revisions, values = {}, host = createHost()) {
  const repository = new Repository(location, host);
  try {
    return await loadCommitDiff(repository, revisions, buildReviewOptions(values), host.signal);
  } finally {
    repository.close();
  }
}

/** Builds a git patch that adds `files`, without creating a repository. */
export function buildAdditionPatch(files) {
  const sections = Object.entries(files).map(([path, content]) => {
    const lines = content.replace(/\n$/, '').split('\n');
    const header = `diff --git a/${path} b/${path}\nnew file mode 100644\n--- /dev/null\n+++ b/${path}\n`;
    return `${header}@@ -0,0 +1,${lines.length} @@\n${lines.map((line) => `+${line}\n`).join('')}`;
  });
  return Buffer.from(sections.join(''));
}

export function buildCommitDiff(files) {
  const [baseSha, headSha] = ['a'.repeat(40), 'b'.repeat(40)];
  return {
    baseSha,
    headSha,
    diffBaseSha: baseSha,
    diffMode: 'merge-base',
    patch: buildAdditionPatch(files),
    leftOut: [],
  };
}
