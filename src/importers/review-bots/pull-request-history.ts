// The input of the review import: the subset of GitHub's REST objects that it reads. Every text is untrusted.
import type { Run } from '../../records/types.ts';

export interface GitHubUser {
  /** With or without the `[bot]` suffix, which GraphQL omits. */
  login: string;
  id?: number;
  /** `Bot` or `User`. GraphQL's `__typename`. */
  type?: string;
}

interface GitHubPost {
  /** GraphQL's `fullDatabaseId` as a number, or a node id if the source has nothing else. */
  id: number | string;
  /** Null for a deleted account. */
  user: GitHubUser | null;
  body: string;
  html_url: string | null;
}

export interface GitHubReview extends GitHubPost {
  state: string;
  commit_id: string | null;
  /** Null for a pending review. */
  submitted_at: string | null;
}

export interface GitHubIssueComment extends GitHubPost {
  created_at: string;
  updated_at?: string;
}

export interface GitHubReviewComment extends GitHubIssueComment {
  pull_request_review_id: number | string | null;
  in_reply_to_id?: number | string | null;
  path: string;
  original_commit_id: string | null;
  original_line: number | null;
  original_start_line?: number | null;
  side?: string | null;
  subject_type?: string | null;
  diff_hunk?: string | null;
  reactions?: { '+1'?: number; '-1'?: number };
}

/** A reaction to the pull request itself, which is how some bots report a review without findings. */
export interface GitHubReaction {
  user: GitHubUser | null;
  /** In REST spelling, such as `+1`. */
  content: string;
  created_at: string;
}

/** Everything that was posted on one pull request. */
export interface PullRequestHistory {
  /** owner/name */
  repository: string;
  repositoryVisibility: Run['repositoryVisibility'];
  number: number;
  url: string;
  /** The author's own comments are not findings. Null if unknown. */
  author: GitHubUser | null;
  baseSha: string | null;
  /** The latest head commit. */
  headSha: string | null;
  /** The commits of the pull request, to expand abbreviated SHAs. */
  commitShas?: string[];
  reviews: GitHubReview[];
  reviewComments: GitHubReviewComment[];
  issueComments: GitHubIssueComment[];
  reactions?: GitHubReaction[];
  /** Whether each thread is resolved, keyed by the id of its first comment. An absent key means unknown. */
  threadResolutions?: Record<string, boolean>;
  /** True if the three lists are known to be complete, so that a review without inline comments really has none. */
  isComplete: boolean;
}
