// Statistics that exist only for reviews imported from pull requests.
import type { OutcomeSignals } from '../records/types.ts';
import type { PairedRuns, Side } from './paired-comparison.ts';
import type { EvaluatedFinding, EvaluatedRun } from './projections.ts';
import type { ReviewerRuns } from './reviewers.ts';

/** An outcome signal, not a measure of validity: lines change for many reasons. */
export interface LinesChanged {
  /** Findings whose lines changed before the merge. */
  changed: number;
  /** Findings for which the signal is known. */
  known: number;
}

/** Returns null if the signal is known for none of `findings`. */
export function countLinesChanged(
  findings: readonly EvaluatedFinding[],
  signals: ReadonlyMap<string, OutcomeSignals> | undefined,
): LinesChanged | null {
  const values = findings.flatMap(({ finding }) => signals?.get(finding.findingId)?.linesChanged ?? []);
  return values.length > 0 ? { changed: values.filter(Boolean).length, known: values.length } : null;
}

export interface PairingSummary {
  /** Pull requests on which both reviewers have a run, on any commit. */
  sharedPullRequests: number;
  /** Those with a pair of runs on the same commit and range. */
  pairedPullRequests: number;
  /** For each side, the paired changes on which it posted after findings of the other side were visible. */
  postedAfterOther: Record<Side, number>;
}

const listPullRequestKeys = ({ runsByChange }: ReviewerRuns): Set<string> =>
  new Set(Array.from(runsByChange.keys(), ({ pullRequestKey }) => pullRequestKey));

const isImportedReview = ({ run }: EvaluatedRun): boolean => Boolean(run.imported?.review);

/** Returns null if neither reviewer has an imported review. */
export function summarizePairing(
  a: ReviewerRuns,
  b: ReviewerRuns,
  pairs: readonly PairedRuns[],
): PairingSummary | null {
  if (![...a.runsByChange.values(), ...b.runsByChange.values()].some((runs) => runs.some(isImportedReview)))
    return null;
  const keysOfB = listPullRequestKeys(b);
  const countPostedAfter = (side: Side, other: ReviewerRuns): number =>
    pairs.filter((pair) =>
      pair[side].some(({ run }) => run.imported?.review?.postedAfter.includes(other.identity.name)),
    ).length;
  return {
    sharedPullRequests: [...listPullRequestKeys(a)].filter((key) => keysOfB.has(key)).length,
    pairedPullRequests: new Set(pairs.map(({ change }) => change.pullRequestKey)).size,
    postedAfterOther: { a: countPostedAfter('a', b), b: countPostedAfter('b', a) },
  };
}
