// The findings behind the counts of a report, for `findings`, the HTML report and the local page.
import {
  getAuthorKey,
  getAuthorLabel,
  getCanonicalName,
  getLabelState,
  type Label,
  type LabelState,
} from '../labels/label.ts';
import { computeFindingReference } from '../records/ids.ts';
import type { Action, Author, Severity, Validity } from '../records/types.ts';
import { groupBy } from '../util/collections.ts';
import { type EvaluationFilter, selectRuns } from './evaluation-dataset.ts';
import { buildCodeUrl, type ChangeDetails, getChangeDetails } from './links.ts';
import {
  type EvaluatedChange,
  type EvaluatedFinding,
  type EvaluationDataset,
  type FindingProjection,
  isUntitled,
} from './projections.ts';
import { groupRunsByReviewer, selectReviewers } from './reviewers.ts';
import { createSeverityLookup } from './score.ts';
import { listReviewerUniqueDefects } from './unique-defects.ts';

/** `open` is pending, uncertain or disputed. `unique` is TRUE, with a defect that no other reviewer found. */
export const OUTCOMES = [
  'true',
  'false',
  'pending',
  'uncertain',
  'disputed',
  'open',
  'fixed',
  'planned',
  'accepted',
  'dismissed',
  'unique',
] as const;
export type Outcome = (typeof OUTCOMES)[number];

/** One author's current label. */
export interface LabellerEntry {
  /** Null for a row of triage.ndjson without `author`. */
  author: string | null;
  kind: Author['kind'];
  validity: Validity | null;
  action: Action | null;
  severity: Severity | null;
  /** The `evidence` of the author's rows. */
  reason: string | null;
}

export interface FindingEntry extends FindingProjection, ChangeDetails {
  /** The short id that `label` accepts. */
  reference: string;
  runId: string;
  reviewer: string;
  outcome: LabelState;
  action: Action | null;
  defectIds: readonly string[] | null;
  /** The validity is that of an identical finding, whose labellers are in `labels`. */
  inherited: boolean;
  unique: boolean;
  labels: LabellerEntry[];
  codeUrl: string | null;
}

function listLabellers({ rows }: Label): LabellerEntry[] {
  return [...groupBy(rows, getAuthorKey).values()].flatMap((authorRows) => {
    const author = authorRows[0]?.author;
    const { validity, action, severity, evidence } = getAuthorLabel(author, authorRows);
    if (!validity && !action && !severity && !evidence) return [];
    const name = author ? getCanonicalName(author) : null;
    return { author: name, kind: author?.kind ?? 'human', validity, action, severity, reason: evidence || null };
  });
}

/** Returns a function that lists the labellers of a finding, including those from whom it inherits its validity. */
export function createLabellerLookup(
  dataset: EvaluationDataset,
): (change: EvaluatedChange, finding: EvaluatedFinding) => LabellerEntry[] {
  // A filter may have removed the identical finding from `change`.
  const changeByKey = new Map(dataset.changes.map((change) => [change.key, change]));
  return (change, { label, fingerprint }) => {
    if (!label.inherited) return listLabellers(label);
    const sources = (changeByKey.get(change.key) ?? change).runs
      .flatMap(({ findings }) => findings)
      .filter((other) => other.fingerprint === fingerprint && !other.label.inherited);
    return [label, ...sources.map((source) => source.label)].flatMap(listLabellers);
  };
}

export function hasOutcome(entry: Pick<FindingEntry, 'outcome' | 'action' | 'unique'>, outcome: Outcome): boolean {
  if (outcome === 'open') return entry.outcome !== 'true' && entry.outcome !== 'false';
  if (outcome === 'unique') return entry.unique;
  return entry.outcome === outcome || entry.action?.toLowerCase() === outcome;
}

/** Lists the findings with any of `outcomes`, or all if it is empty, by reviewer and then by change. */
export function listFindings(
  dataset: EvaluationDataset,
  { reviewer: selectors, ...filter }: EvaluationFilter = {},
  outcomes: readonly Outcome[] = [],
): FindingEntry[] {
  // The other reviewers stay selected, since they decide which defects are unique.
  const reviewers = selectReviewers(groupRunsByReviewer(selectRuns(dataset, filter)), selectors);
  const getSeverity = createSeverityLookup(dataset);
  const getLabellers = createLabellerLookup(dataset);
  const entries: FindingEntry[] = [];
  for (const reviewer of reviewers) {
    const uniqueIds = new Set(listReviewerUniqueDefects(reviewer, getSeverity)?.map(({ findingId }) => findingId));
    for (const [change, runs] of reviewer.runsByChange) {
      const details = getChangeDetails(change);
      for (const { run, findings } of runs) {
        for (const labelled of findings) {
          const { finding, label } = labelled;
          const state = {
            outcome: getLabelState(label),
            action: label.action,
            unique: uniqueIds.has(finding.findingId),
          };
          if (outcomes.length > 0 && !outcomes.some((outcome) => hasOutcome(state, outcome))) continue;
          entries.push({
            ...finding,
            title: isUntitled(finding) ? null : finding.title,
            reference: computeFindingReference(finding.findingId),
            runId: run.runId,
            reviewer: reviewer.id,
            ...state,
            defectIds: label.defectIds,
            inherited: label.inherited,
            labels: getLabellers(change, labelled),
            ...details,
            codeUrl: buildCodeUrl(details, finding),
          });
        }
      }
    }
  }
  return entries;
}
