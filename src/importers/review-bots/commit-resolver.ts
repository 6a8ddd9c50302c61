// Determines the commit that an issue comment or a reaction refers to. Only reviews have one in the API.
import { isFullSha } from '../../records/ids.ts';
import type { PullRequestHistory } from './pull-request-history.ts';

export interface CommitResolver {
  /** Returns null if `prefix` is abbreviated and does not match exactly one known commit. */
  expandSha(prefix: string | undefined): string | null;
  /** The head commit at `time`, if the reviews before and after it leave only one possibility. */
  inferHeadSha(time: string): string | null;
  /** Whether `sha` is a commit of the pull request, as opposed to one of its base branch. */
  isPullRequestCommit(sha: string): boolean;
}

export function createCommitResolver(pullRequest: PullRequestHistory): CommitResolver {
  const { reviews, reviewComments, issueComments, commitShas = [], headSha } = pullRequest;
  const reviewedShas = [
    ...reviews.map((review) => review.commit_id),
    ...reviewComments.map((comment) => comment.original_commit_id),
  ];
  const ownShas = new Set([...commitShas, headSha, ...reviewedShas].flatMap((sha) => sha ?? []));
  // A review that only wraps a reply can name an older commit.
  const replyReviewIds = new Set(
    reviewComments.filter((comment) => comment.in_reply_to_id).map((comment) => comment.pull_request_review_id),
  );
  const timeline = reviews
    .filter(({ id, commit_id, submitted_at }) => commit_id && submitted_at && !replyReviewIds.has(id))
    .map(({ commit_id, submitted_at }) => ({ sha: commit_id, time: Date.parse(submitted_at ?? '') }))
    .sort((a, b) => a.time - b.time);
  return {
    expandSha(prefix) {
      if (!prefix || isFullSha(prefix)) return prefix ?? null;
      const linkedShas = issueComments.flatMap(({ body }) => body.match(/(?<=\/commit\/)[0-9a-f]{40}/g) ?? []);
      const matches = [...new Set([...ownShas, ...linkedShas])].filter((sha) => sha.startsWith(prefix));
      return matches.length === 1 ? (matches[0] ?? null) : null;
    },
    inferHeadSha(time) {
      if (commitShas.length === 1 && ownShas.size === 1) return commitShas[0] ?? null;
      const previousSha = timeline.findLast((entry) => entry.time <= Date.parse(time))?.sha;
      const nextSha = timeline.find((entry) => entry.time > Date.parse(time))?.sha ?? headSha;
      return previousSha && previousSha === nextSha ? previousSha : null;
    },
    isPullRequestCommit: (sha) => ownShas.has(sha),
  };
}
