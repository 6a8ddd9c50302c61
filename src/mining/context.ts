import type { CommitGraph } from '../git/history.ts';
import type { Repository } from '../git/repository.ts';
import type { GitOptions } from '../git/run-git.ts';
import type { PullRequestLookup } from '../github/commit-pull-requests.ts';
import type { MergedChange } from './merged-changes.ts';

/** The complete history of one repository. */
export interface MiningContext {
  repository: Repository;
  /** owner/name, or null without a network remote. */
  repositoryName: string | null;
  gitOptions: GitOptions;
  graph: CommitGraph;
  changes: ReadonlyMap<string, MergedChange>;
  /** Null without a token, or outside GitHub. */
  pullRequests: PullRequestLookup | null;
  /** The commits that stored runs reviewed, by pull request number, the newest first. */
  reviewedPushes: ReadonlyMap<number | null, { baseSha: string; headSha: string }[]>;
}
