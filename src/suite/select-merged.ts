import { fetchAvailableCommits } from '../git/commits.ts';
import { createGitHubClient, type GitHubClient, hasStatus } from '../github/client.ts';
import { completeConnection, isRetargetedAfter, listMergedPullRequests } from '../github/history.ts';
import type { MergedPullRequestNode } from '../github/history-queries.ts';
import {
  detectRepository,
  fetchRepository,
  parseRepositoryArgument,
  parseTimestamp,
  requireGitHubToken,
} from '../github/repository.ts';
import { getErrorMessage, InputError } from '../util/errors.ts';
import type { Host } from '../util/host.ts';
import { formatCount } from '../util/text.ts';
import type { RepositoryPool } from './repository-pool.ts';
import type { SelectedCase } from './select-cases.ts';

interface MergedSelection {
  count: number;
  /** Defaults to the repository of the working directory. */
  repository: string | null;
  token: string | null;
  host: Host;
}

/**
 * The commit of the first review by anyone but the author: later commits may contain fixes for its findings. The final
 * head if there was no review, and null if GitHub no longer has the commit or the base branch changed afterwards.
 */
async function findFirstReviewedCommit(github: GitHubClient, node: MergedPullRequestNode): Promise<string | null> {
  await completeConnection(github, 'reviewStubs', node.id, node.reviews);
  const [firstReview] = node.reviews.nodes
    .filter(({ state, author }) => state !== 'PENDING' && (!author || author.login !== node.author?.login))
    .sort((a, b) => parseTimestamp(a.submittedAt) - parseTimestamp(b.submittedAt));
  if (!firstReview) return node.headRefOid;
  return isRetargetedAfter(node, firstReview.submittedAt) ? null : (firstReview.commit?.oid ?? null);
}

/** Selects the `count` most recently merged pull requests whose first reviewed commit can still be fetched. */
export async function selectMergedCases(
  { count, repository: argument, token, host }: MergedSelection,
  repositories: RepositoryPool,
): Promise<SelectedCase[]> {
  const name = argument
    ? parseRepositoryArgument(argument, host)
    : await detectRepository(host, 'reviewset suite add SUITE --merged N --repository OWNER/NAME');
  const github = await createGitHubClient(requireGitHubToken(token, '--merged'), host);
  const remote = await fetchRepository(github, name).catch((error) => {
    throw hasStatus(error, 401, 404) ? new InputError(getErrorMessage(error)) : error;
  });
  const nodes = listMergedPullRequests(remote);
  const selectedCases: SelectedCase[] = [];
  let skippedCount = 0;
  for (let isExhausted = false; !isExhausted && selectedCases.length < count; ) {
    const candidates: SelectedCase[] = [];
    while (selectedCases.length + candidates.length < count) {
      const { done, value: node } = await nodes.next();
      isExhausted = Boolean(done);
      if (done) break;
      const head = await findFirstReviewedCommit(github, node);
      const origin = { repository: remote.fullName, isOnGitHub: true, pullRequest: node.number };
      if (head) candidates.push({ ...origin, base: node.baseRefOid, head, runDirectories: [] });
      else skippedCount++;
    }
    if (!candidates[0]) break;
    const locator = { kind: 'github', name: remote.fullName } as const;
    const { repository } = await repositories.openRepository({ repository: locator, head: candidates[0].head });
    const commits = candidates.flatMap(({ base, head }) => [base, head]);
    const available = await fetchAvailableCommits(repository, commits, host.signal);
    const availableCases = candidates.filter(({ base, head }) => available.has(base) && available.has(head));
    selectedCases.push(...availableCases);
    skippedCount += candidates.length - availableCases.length;
  }
  if (skippedCount > 0) {
    host.notify(
      `Skipped ${formatCount(skippedCount, 'pull request')} whose first reviewed commit no longer exists or had another base branch.`,
    );
  }
  if (selectedCases.length > 0) return selectedCases;
  throw new InputError(`${remote.fullName} has no merged pull request to add. Pass --base and --head instead.`);
}
