// Recorded defects that reviewers did not find, for `missed`, the HTML report and the local page.
import { type Defect, SEVERITIES } from '../records/types.ts';
import { groupBy } from '../util/collections.ts';
import { type EvaluationFilter, selectRuns } from './evaluation-dataset.ts';
import { buildCodeUrl, type ChangeDetails, getChangeDetails } from './links.ts';
import { type EvaluationDataset, isScoredRun } from './projections.ts';
import { groupRunsByReviewer, type ReviewerRuns, selectReviewers } from './reviewers.ts';
import { createSeverityLookup, isLinkCandidate, isPending } from './score.ts';

export interface DefectEntry
  extends Pick<Defect, 'defectId' | 'path' | 'line' | 'title' | 'description' | 'severity' | 'origin'>,
    ChangeDetails {
  codeUrl: string | null;
  /** Reviewers with a TRUE finding that is linked to the defect. */
  foundBy: string[];
  /** The other reviewers with a scored run on the defect's change. */
  missedBy: string[];
  /** Those of `missedBy` with an open or unlinked finding on the change, which may be this defect. */
  undecidedFor: string[];
  /** Those of `missedBy` whose scored runs on the change all failed, which counts against their recall. */
  failedFor: string[];
}

export interface MissedDefect extends DefectEntry {
  /** A label or a link could still show that a selected reviewer found it. */
  unconfirmed: boolean;
  /** Every scored run of the selected reviewers on the change failed. */
  reviewFailed: boolean;
}

/** Lists the recorded defects on the changes where one of `reviewers` has a scored run, most severe first. */
export function listRecordedDefects(dataset: EvaluationDataset, reviewers: readonly ReviewerRuns[]): DefectEntry[] {
  if (dataset.defects.active.size === 0) return [];
  const getSeverity = createSeverityLookup(dataset);
  // Changes with one head commit share their defects.
  const reviews = reviewers.flatMap(({ id, runsByChange }) =>
    [...runsByChange].flatMap(([change, runs]) =>
      runs.some(isScoredRun)
        ? dataset.defects.listInChange(change).map((defect) => ({ defect, id, change, runs }))
        : [],
    ),
  );
  const entries = [...groupBy(reviews, ({ defect }) => defect)].map(([defect, defectReviews]): DefectEntry => {
    const { defectId, path, line, title, description, origin } = defect;
    const [foundBy, missedBy, undecidedFor, failedFor]: [string[], string[], string[], string[]] = [[], [], [], []];
    for (const [id, ownReviews] of groupBy(defectReviews, (review) => review.id)) {
      const scoredRuns = ownReviews.flatMap(({ runs }) => runs.filter(isScoredRun));
      const findings = scoredRuns.flatMap((run) => run.findings);
      const isFound = findings.some(({ defectKeys }) => defectKeys.includes(defectId));
      (isFound ? foundBy : missedBy).push(id);
      if (isFound) continue;
      if (scoredRuns.every(({ run }) => run.status === 'failed')) failedFor.push(id);
      if (
        findings.some(
          (finding) => isPending(finding) || (finding.defectKeys.length > 0 && isLinkCandidate(finding, [defect])),
        )
      )
        undecidedFor.push(id);
    }
    const details = getChangeDetails((defectReviews[0] as (typeof reviews)[number]).change);
    const severity = getSeverity(defectId) ?? null;
    const codeUrl = buildCodeUrl(details, defect);
    return {
      defectId,
      title,
      description,
      path,
      line,
      severity,
      origin,
      ...details,
      codeUrl,
      foundBy,
      missedBy,
      undecidedFor,
      failedFor,
    };
  });
  const getRank = ({ severity }: DefectEntry): number => (severity ? SEVERITIES.indexOf(severity) : -1);
  return entries.sort((a, b) => getRank(b) - getRank(a));
}

/** Keeps the `defects` that one of `reviewerIds` could have found and none did. */
export function filterMissedDefects(defects: readonly DefectEntry[], reviewerIds: readonly string[]): MissedDefect[] {
  const includesSelected = (ids: readonly string[]): boolean => ids.some((id) => reviewerIds.includes(id));
  return defects
    .filter(({ foundBy, missedBy }) => includesSelected(missedBy) && !includesSelected(foundBy))
    .map((defect) => ({
      ...defect,
      unconfirmed: includesSelected(defect.undecidedFor),
      reviewFailed: !includesSelected(defect.missedBy.filter((id) => !defect.failedFor.includes(id))),
    }));
}

export interface MissedDefects {
  reviewerIds: string[];
  /** Recorded defects on the changes that those reviewers reviewed. */
  recordedCount: number;
  missed: MissedDefect[];
}

/** `filter.reviewer` selects the reviewers that must all have missed a defect. The others may appear in `foundBy`. */
export function findMissedDefects(
  dataset: EvaluationDataset,
  { reviewer: selectors, ...filter }: EvaluationFilter = {},
): MissedDefects {
  const reviewers = groupRunsByReviewer(selectRuns(dataset, filter));
  const reviewerIds = selectReviewers(reviewers, selectors).map(({ id }) => id);
  const defects = listRecordedDefects(dataset, reviewers).filter(({ foundBy, missedBy }) =>
    [...foundBy, ...missedBy].some((id) => reviewerIds.includes(id)),
  );
  return { reviewerIds, recordedCount: defects.length, missed: filterMissedDefects(defects, reviewerIds) };
}
