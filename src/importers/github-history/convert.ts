// Converts GraphQL nodes to the REST objects that the review parsers read.
import type { ActorNode, CommentNode, PullRequestNode, ThreadNode } from '../../github/history-queries.ts';
import type { GitHubRepository } from '../../github/repository.ts';
import type {
  GitHubIssueComment,
  GitHubReviewComment,
  GitHubUser,
  PullRequestHistory,
} from '../review-bots/pull-request-history.ts';

function convertActor(actor: ActorNode): GitHubUser | null {
  if (!actor) return null;
  const { __typename: type, login, databaseId } = actor;
  return { login: type === 'Bot' ? `${login}[bot]` : login, id: databaseId ?? undefined, type };
}

function convertComment({ fullDatabaseId, author, body, url, createdAt, updatedAt }: CommentNode): GitHubIssueComment {
  const id = Number(fullDatabaseId);
  return { id, user: convertActor(author), body, html_url: url, created_at: createdAt, updated_at: updatedAt };
}

/** Omits pending comments, which are the unpublished drafts of the token's user. */
function convertThread(thread: ThreadNode): GitHubReviewComment[] {
  const comments = thread.comments.nodes.filter(({ state }) => state !== 'PENDING');
  return comments.map((comment) => {
    const countReactions = (content: string): number =>
      comment.reactionGroups?.find((group) => group.content === content)?.reactors.totalCount ?? 0;
    return {
      ...convertComment(comment),
      pull_request_review_id: Number(comment.pullRequestReview?.fullDatabaseId) || null,
      in_reply_to_id: Number(comment.replyTo?.fullDatabaseId) || null,
      path: thread.path,
      original_commit_id: comment.originalCommit?.oid ?? null,
      original_line: comment.originalLine,
      original_start_line: comment.originalStartLine,
      side: thread.diffSide,
      subject_type: thread.subjectType.toLowerCase(),
      diff_hunk: comment.diffHunk,
      reactions: { '+1': countReactions('THUMBS_UP'), '-1': countReactions('THUMBS_DOWN') },
    };
  });
}

export function convertPullRequest(node: PullRequestNode, repository: GitHubRepository): PullRequestHistory {
  const threads = node.reviewThreads.nodes;
  return {
    repository: repository.fullName,
    repositoryVisibility: repository.visibility,
    number: node.number,
    url: node.url,
    author: convertActor(node.author),
    baseSha: node.baseRefOid,
    headSha: node.headRefOid,
    commitShas: [
      ...node.timelineItems.nodes.flatMap(({ beforeCommit }) => beforeCommit?.oid ?? []),
      ...node.commits.nodes.map(({ commit }) => commit.oid),
    ],
    reviews: node.reviews.nodes
      .filter(({ state }) => state !== 'PENDING')
      .map((review) => ({
        ...convertComment(review),
        state: review.state,
        commit_id: review.commit?.oid ?? null,
        submitted_at: review.submittedAt,
      })),
    reviewComments: threads.flatMap(convertThread),
    issueComments: node.comments.nodes.map(convertComment),
    reactions: node.reactions.nodes.map(({ user, createdAt }) => ({
      // The schema types every reactor as a User. Only a bot's login can contain brackets.
      user: user && {
        login: user.login,
        id: user.databaseId ?? undefined,
        type: user.login.endsWith('[bot]') ? 'Bot' : 'User',
      },
      content: '+1',
      created_at: createdAt,
    })),
    threadResolutions: Object.fromEntries(
      threads.flatMap(({ comments, isResolved }) =>
        comments.nodes.slice(0, 1).map((root) => [root.fullDatabaseId, isResolved]),
      ),
    ),
    isComplete: true,
  };
}
