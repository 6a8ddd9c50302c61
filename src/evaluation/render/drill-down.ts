// The findings, runs and defects behind the counts of a report or comparison, in a form that is ready to display.
import { getLabelState } from '../../labels/label.ts';
import { computeFindingReference } from '../../records/ids.ts';
import { removeFalsy } from '../../render/document.ts';
import { getActionKey, getFinalStatus, getReasonCode, listDuplicates } from '../aggregates.ts';
import type { Comparison } from '../compare.ts';
import { type EvaluationFilter, selectRuns } from '../evaluation-dataset.ts';
import { createLabellerLookup } from '../findings.ts';
import { buildCodeUrl, type ChangeDetails, getChangeDetails } from '../links.ts';
import { type DefectEntry, listRecordedDefects } from '../missed.ts';
import { resolveOperands } from '../operands.ts';
import { pairRuns, splitPairedRuns } from '../paired-comparison.ts';
import {
  type EvaluatedFinding,
  type EvaluatedRun,
  type EvaluationDataset,
  isCompleted,
  isUntitled,
} from '../projections.ts';
import type { Report } from '../report.ts';
import { groupRunsByReviewer, type ReviewerRuns } from '../reviewers.ts';
import { createSeverityLookup, isPending, isSerious, selectKnownDefects } from '../score.ts';
import type { UniqueDefect } from '../unique-defects.ts';
import { getFieldList, getStateList, getStatusList, LISTS } from './list-links.ts';
import { formatLabeller, formatLocation } from './list-text.ts';

/** Every string is untrusted plain text, and every URL is HTTP(S). */
export interface ListItem extends Pick<ChangeDetails, 'change' | 'changeUrl'> {
  /** Names from list-links.ts. */
  lists: string[];
  /** The author of a finding or run, or the reviewers that missed a defect. */
  reviewers: string[];
  title: string;
  /** Short facts, such as the label state. */
  facts: string[];
  location?: string | null;
  codeUrl?: string | null;
  body?: string | null;
  evidence?: string | null;
  /** The labellers' verdicts and reasons. */
  notes?: string[];
}

function buildRunItem(run: EvaluatedRun, reviewer: string, { change, changeUrl }: ChangeDetails): ListItem {
  const status = getFinalStatus(run);
  const lists = removeFalsy<string>(
    LISTS.runs,
    getStatusList(status),
    isCompleted(run) && run.findings.length === 0 && LISTS.runsWithoutFindings,
    (status === 'failed' || status === 'partial') && LISTS.incompleteRuns,
  );
  const title = isCompleted(run) ? status : `${status}: ${getReasonCode(run)}`;
  return {
    lists,
    reviewers: [reviewer],
    title,
    facts: removeFalsy(run.run.startedAt, run.run.runId),
    change,
    changeUrl,
  };
}

function buildDefectItem(defect: DefectEntry): ListItem {
  const { defectId, title, description, severity, foundBy, missedBy, undecidedFor, change, changeUrl, codeUrl } =
    defect;
  return {
    lists: removeFalsy<string>(LISTS.missed, foundBy.length === 0 && LISTS.missedByAll),
    reviewers: missedBy,
    title: title ?? description ?? defectId,
    facts: removeFalsy(severity, defectId),
    change,
    changeUrl,
    location: formatLocation(defect),
    codeUrl,
    body: title && description,
    notes: removeFalsy(
      foundBy.length > 0 && `Found by ${foundBy.join(', ')}.`,
      undecidedFor.length > 0 &&
        `Unconfirmed: an open or unlinked finding by ${undecidedFor.join(', ')} may describe it.`,
    ),
  };
}

/** The lists that depend only on the finding and its label. */
function getLabelLists(labelled: EvaluatedFinding): string[] {
  const { finding, label } = labelled;
  const action = getActionKey(labelled);
  return removeFalsy<string>(
    LISTS.findings,
    getStateList(getLabelState(label)),
    isPending(labelled) && getStateList('open'),
    label.inherited && LISTS.inherited,
    label.validity === 'TRUE' && label.action === 'FIXED' && LISTS.fixedDefects,
    action && getFieldList('action', action),
    ...(['severity', 'category', 'anchor'] as const).map((field) => getFieldList(field, finding[field] ?? 'unknown')),
  );
}

function buildReviewerItems(
  dataset: EvaluationDataset,
  reviewers: readonly ReviewerRuns[],
  uniqueDefects: readonly UniqueDefect[],
): ListItem[] {
  const uniqueIds = new Set(uniqueDefects.map(({ findingId }) => findingId));
  const getSeverity = createSeverityLookup(dataset);
  const getLabellers = createLabellerLookup(dataset);
  const items: ListItem[] = [];
  for (const { id, identity, runsByChange } of reviewers) {
    const knownDefects = selectKnownDefects(dataset.defects, [identity]);
    for (const [change, runs] of runsByChange) {
      const details = getChangeDetails(change);
      const knownIds = knownDefects.listInChange(change).map(({ defectId }) => defectId);
      for (const run of runs) {
        items.push(buildRunItem(run, id, details));
        const duplicates = new Set(listDuplicates(run));
        for (const labelled of run.findings) {
          const { finding, label, defectKeys } = labelled;
          items.push({
            lists: removeFalsy<string>(
              ...getLabelLists(labelled),
              duplicates.has(labelled) && LISTS.duplicates,
              uniqueIds.has(finding.findingId) && LISTS.unique,
              defectKeys.some((key) => isSerious(getSeverity(key))) && LISTS.serious,
              defectKeys.some((key) => knownIds.includes(key)) && LISTS.known,
            ),
            reviewers: [id],
            title: isUntitled(finding) ? '' : (finding.title ?? ''),
            facts: [id, getLabelState(label), computeFindingReference(finding.findingId)],
            change: details.change,
            changeUrl: details.changeUrl,
            location: formatLocation(finding),
            codeUrl: buildCodeUrl(details, finding),
            body: finding.explanation,
            evidence: finding.evidence,
            notes: getLabellers(change, labelled).map(formatLabeller),
          });
        }
      }
    }
  }
  return items;
}

/** `report` must have been built from `dataset` and `filter`. */
export function buildReportItems(dataset: EvaluationDataset, filter: EvaluationFilter, report: Report): ListItem[] {
  const reviewers = groupRunsByReviewer(selectRuns(dataset, filter));
  const uniqueDefects = report.reviewers.flatMap((reviewer) => reviewer.uniqueDefects ?? []);
  const missedDefects = listRecordedDefects(dataset, reviewers).filter(({ missedBy }) => missedBy.length > 0);
  return [...buildReviewerItems(dataset, reviewers, uniqueDefects), ...missedDefects.map(buildDefectItem)];
}

/** Includes only the paired runs. `comparison` must have been built from `dataset` and `filter`. */
export function buildComparisonItems(
  dataset: EvaluationDataset,
  filter: EvaluationFilter,
  comparison: Comparison,
): ListItem[] {
  const reviewers = groupRunsByReviewer(selectRuns(dataset, filter));
  const { a, b } = resolveOperands(reviewers, { a: comparison.a.id, b: comparison.b.id });
  const sides = [a, b] as const;
  const pairing = pairRuns(...sides);
  const pairedSides = sides.map((side) => ({
    ...side,
    runsByChange: splitPairedRuns(side, pairing).pairedRunsByChange,
  }));
  return buildReviewerItems(dataset, pairedSides, [...comparison.onlyA, ...comparison.onlyB]);
}
