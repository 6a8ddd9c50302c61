import type { ImportedReview, OutcomeSignals, Reason, Run } from '../../records/types.ts';
import type { ImportedFinding } from '../importer.ts';
import type { PullRequestHistory } from './pull-request-history.ts';

export interface ReviewFinding extends ImportedFinding {
  source: NonNullable<ImportedFinding['source']>;
  signals: OutcomeSignals;
}

/** An unmodified review or comment, as stored in the run's comments.json. */
export interface RawPost {
  id: string;
  url: string | null;
  author: string | null;
  postedAt: string;
  body: string;
}

export interface ReviewDiff {
  diffBaseSha: string;
  patch: Buffer;
  details?: ImportedReview['patch'];
}

/** What one reviewer posted about one commit of a pull request, before it is stored. */
export interface ReviewRun extends Pick<ImportedReview, 'sinceSha' | 'postedAfter'> {
  pullRequest: PullRequestHistory;
  reviewerName: string;
  /** False if no statement of this reviewer is known to mean that it found nothing. */
  canReportClean: boolean;
  /** Null if no post names the commit, as in most rate limit notices. */
  headSha: string | null;
  status: Exclude<Run['status'], 'running' | 'cancelled'>;
  reason: Reason | null;
  postedAt: string;
  findings: ReviewFinding[];
  posts: RawPost[];
  /** The diff of the whole pull request at `headSha`, from the merge base. Set by a caller that has the commits. */
  diff?: ReviewDiff;
}
