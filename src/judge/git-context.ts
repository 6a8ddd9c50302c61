// Reads a change's diff and files from the working directory's clone, or else from GitHub.

import path from 'node:path';
import { computeCommitDiff, type DiffOptions } from '../git/commit-diff.ts';
import { CommitTree } from '../git/commit-tree.ts';
import { resolveCommits } from '../git/commits.ts';
import type { Repository } from '../git/repository.ts';
import type { Change } from '../labels/changes.ts';
import type { FileTree } from '../llm/conversation.ts';
import { ReviewFailure } from '../records/reasons.ts';
import type { Redactor } from '../review/redaction.ts';
import type { RepositoryPool } from '../suite/repository-pool.ts';
import { type CommitRange, parseRepositoryLocator } from '../suite/suite-file.ts';

/** A run is untrusted, so its `repository` must not select a local path or another server. */
const REPOSITORY_NAME_PATTERN = /^\w[\w.-]*\/\w[\w.-]*$/;

/** Fetches `base` and `head` if necessary. Rejects with a ReviewFailure if either is unavailable. */
async function openRepositoryWithCommits(
  { repository: name, pullRequest }: Change<unknown>,
  { base, head }: CommitRange,
  repositories: RepositoryPool,
  signal: AbortSignal,
): Promise<Repository> {
  if (name !== null && !REPOSITORY_NAME_PATTERN.test(name)) {
    throw new ReviewFailure(
      'commit_unavailable',
      `The run's repository is ${JSON.stringify(name)}; expected OWNER/NAME.`,
    );
  }
  const locator = await repositories.formatSuiteLocator(name, path.resolve('suite.yml'));
  const { repository } = await repositories.openRepository({
    repository: parseRepositoryLocator(locator, path.resolve()),
    head,
  });
  for (const commit of Object.values(await resolveCommits(repository, { base, head, pullRequest }, signal))) {
    if (commit instanceof ReviewFailure) throw commit;
  }
  return repository;
}

export async function computePatch(
  change: Change<unknown>,
  range: CommitRange,
  options: DiffOptions,
  repositories: RepositoryPool,
  signal: AbortSignal,
): Promise<Buffer> {
  const repository = await openRepositoryWithCommits(change, range, repositories, signal);
  return (await computeCommitDiff(repository, { baseSha: range.base, headSha: range.head }, options, signal)).patch;
}

/** Returns null if the change has no head commit. */
export async function openHeadTree(
  change: Change<unknown>,
  repositories: RepositoryPool,
  redactor: Redactor,
  signal: AbortSignal,
): Promise<FileTree | null> {
  const head = change.headSha;
  if (head === null) return null;
  const repository = await openRepositoryWithCommits(change, { base: head, head }, repositories, signal);
  const tree = await CommitTree.open(repository, head, signal, signal);
  return {
    list: () => tree.list(),
    async read(file) {
      const content = await tree.read(file);
      return content && redactor.redactPatch(content);
    },
    async search(text, directory, limit) {
      const matches = await tree.search(text, directory, limit);
      return matches.map((match) => ({ ...match, text: redactor.redactSource(match.text) }));
    },
  };
}
