// Confirmed defects that only one reviewer found.

import type { Severity } from '../records/types.ts';
import { sum } from '../stats/intervals.ts';
import { buildCodeUrl, getChangeDetails } from './links.ts';
import {
  type EvaluatedChange,
  type EvaluatedFinding,
  type EvaluatedRun,
  isScoredRun,
  isUntitled,
} from './projections.ts';
import type { ReviewerRuns } from './reviewers.ts';
import { isPending, type SeverityLookup } from './score.ts';
import { createSuspectFinder, findSuspectedDuplicates, isUnlinked } from './suspected-duplicates.ts';

/** A confirmed defect that no run of another reviewer is known to have found. */
export interface UniqueDefect {
  findingId: string;
  /** Null while the finding is linked to no defect: another reviewer may have reported it with different text. */
  defectId: string | null;
  change: string;
  changeUrl: string | null;
  codeUrl: string | null;
  path: string | null;
  line: number | null;
  title: string | null;
  /** Set by a labeller. */
  severity: Severity | null;
  /** A missing label or link could still show that another reviewer found it, or that it repeats another entry. */
  unconfirmed: boolean;
}

/** Omits a defect that resembles a finding of `otherRuns`, unless labels and links distinguish the two. */
export function findUniqueDefects(
  change: EvaluatedChange,
  ownRuns: readonly EvaluatedRun[],
  otherRuns: readonly EvaluatedRun[],
  getSeverity: SeverityLookup,
): UniqueDefect[] {
  const ownFindings = ownRuns.flatMap(({ findings }) => findings.filter(({ defectKeys }) => defectKeys.length > 0));
  if (ownFindings.length === 0) return [];
  const otherFindings = otherRuns.flatMap(({ findings }) => findings.filter(({ label }) => label.validity !== 'FALSE'));
  const seenKeys = new Set(otherFindings.flatMap(({ defectKeys }) => defectKeys));
  const duplicateKeys = findSuspectedDuplicates(ownFindings);
  const uniqueDefects: UniqueDefect[] = [];
  let findSuspects: ((index: number) => number[]) | undefined;
  for (const [ownIndex, finding] of ownFindings.entries()) {
    const isUndecided = (other?: EvaluatedFinding): boolean =>
      other !== undefined && (isUnlinked(finding) || isUnlinked(other) || isPending(other));
    for (const [keyIndex, key] of finding.defectKeys.entries()) {
      if (seenKeys.has(key)) continue;
      seenKeys.add(key);
      const hasUndecided = otherFindings.some(isUndecided);
      if (hasUndecided) {
        findSuspects ??= createSuspectFinder([...otherFindings, ...ownFindings]);
        if (findSuspects(otherFindings.length + ownIndex).some((index) => isUndecided(otherFindings[index]))) continue;
      }
      const { findingId, path, line, title, explanation } = finding.finding;
      const details = getChangeDetails(change);
      uniqueDefects.push({
        findingId,
        defectId: isUnlinked(finding) || key === findingId ? null : (finding.label.defectIds?.[keyIndex] ?? key),
        change: details.change,
        changeUrl: details.changeUrl,
        codeUrl: buildCodeUrl(details, finding.finding),
        path,
        line,
        title: isUntitled(finding.finding) ? explanation : title,
        severity: getSeverity(key) ?? null,
        unconfirmed: hasUndecided || duplicateKeys.has(key),
      });
    }
  }
  return uniqueDefects;
}

/** The upper bound of `findUniqueDefects`: it also counts the defects that resemble a finding of `otherRuns`. */
export function countMaxUniqueDefects(ownRuns: readonly EvaluatedRun[], otherRuns: readonly EvaluatedRun[]): number {
  const keys = new Set<string>();
  for (const { findings } of ownRuns)
    for (const { defectKeys } of findings) for (const key of defectKeys) keys.add(key);
  for (const { findings } of otherRuns)
    for (const { defectKeys } of findings) for (const key of defectKeys) keys.delete(key);
  return keys.size;
}

/** The changes on which `reviewer` and another both have a scored run. */
function listSharedChanges(
  reviewer: ReviewerRuns,
): { change: EvaluatedChange; ownRuns: EvaluatedRun[]; otherRuns: EvaluatedRun[] }[] {
  return [...reviewer.runsByChange].flatMap(([change, runs]) => {
    const ownRuns = runs.filter(isScoredRun);
    const otherRuns = change.runs.filter((run) => isScoredRun(run) && !ownRuns.includes(run));
    return ownRuns.length > 0 && otherRuns.length > 0 ? { change, ownRuns, otherRuns } : [];
  });
}

/** Returns null if no other reviewer has a scored run on a change of `reviewer`. */
export function listReviewerUniqueDefects(reviewer: ReviewerRuns, getSeverity: SeverityLookup): UniqueDefect[] | null {
  const changes = listSharedChanges(reviewer);
  if (changes.length === 0) return null;
  return changes.flatMap(({ change, ownRuns, otherRuns }) =>
    findUniqueDefects(change, ownRuns, otherRuns, getSeverity),
  );
}

export function countReviewerMaxUniqueDefects(reviewer: ReviewerRuns): number {
  return sum(listSharedChanges(reviewer), ({ ownRuns, otherRuns }) => countMaxUniqueDefects(ownRuns, otherRuns));
}
