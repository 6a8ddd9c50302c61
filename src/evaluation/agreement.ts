import { getEffectiveRows } from '../labels/label.ts';
import { computeKrippendorffAlpha, countMatchingPairs, countOrderedPairs } from '../stats/agreement.ts';
import { type EvaluatedFinding, type EvaluatedRun, isCompleted } from './projections.ts';
import { isPending } from './score.ts';
import { isUnlinked } from './suspected-duplicates.ts';

export interface Agreement {
  /** Inter-rater agreement on findings whose validity two or more authors set. `alpha` is Krippendorff's. */
  labellers: { findings: number; agreed: number; value: number | null; alpha: number | null };
  /** Overlap between completed runs on the same change. `sameDefects` is null while a finding is pending or unlinked. */
  repeats: { changes: number; sameDefects: number | null; sameFindings: number | null };
}

export function computeLabellerAgreement(findings: readonly EvaluatedFinding[]): Agreement['labellers'] {
  const units = findings
    .filter(({ label }) => label.rows.length > 1)
    .map(({ label }) => getEffectiveRows(label.rows, 'validity').map(({ validity }) => validity))
    .filter((ratings) => ratings.length > 1);
  const agreed = units.filter((ratings) => new Set(ratings).size === 1).length;
  const value = units.length > 0 ? agreed / units.length : null;
  return { findings: units.length, agreed, value, alpha: computeKrippendorffAlpha(units) };
}

/** Pooled Dice coefficient: the mean number of keys that two runs of a change share, over the mean number in one run. */
function computeOverlap(
  runGroups: readonly EvaluatedRun[][],
  getKeys: (finding: EvaluatedFinding) => string | readonly string[],
): number | null {
  let sharedCount = 0;
  let reportedCount = 0;
  for (const runs of runGroups) {
    const keys = runs.flatMap(({ findings }) => [...new Set(findings.flatMap(getKeys))]);
    sharedCount += countMatchingPairs(keys) / countOrderedPairs(runs.length);
    reportedCount += keys.length / runs.length;
  }
  return reportedCount > 0 ? sharedCount / reportedCount : null;
}

/** Each of `runGroups` has one reviewer's runs on one change. */
export function computeRepeatAgreement(runGroups: readonly EvaluatedRun[][]): Agreement['repeats'] {
  const repeats = runGroups.map((runs) => runs.filter(isCompleted)).filter((runs) => runs.length > 1);
  const hasUnresolved = repeats.flat().some(({ findings }) => findings.some(isPending) || findings.some(isUnlinked));
  return {
    changes: repeats.length,
    sameDefects: hasUnresolved ? null : computeOverlap(repeats, ({ defectKeys }) => defectKeys),
    sameFindings: computeOverlap(repeats, ({ fingerprint }) => fingerprint),
  };
}
