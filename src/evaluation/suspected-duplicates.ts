import { isFindingId } from '../labels/resolve.ts';
import { createCosineScorer, isAtSameLine } from '../matching/similarity.ts';
import type { EvaluatedFinding, FindingProjection } from './projections.ts';

/**
 * TF-IDF cosine, with no penalty for another file. It is below the matcher's thresholds because the costs differ: a
 * false suspicion widens a bound until someone links the findings, and a missed duplicate can produce a false winner.
 */
const MIN_SIMILARITY = 0.15;
/** Comparison is quadratic. Above this count, all findings are suspected of being one defect. */
const MAX_COMPARED_FINDINGS = 1000;
const NO_KEYS: ReadonlySet<string> = new Set();

/** Whether `finding` is TRUE and no labeller has said which defect it is. */
export function isUnlinked({ label, defectKeys }: EvaluatedFinding): boolean {
  return label.defectIds === null && defectKeys.length > 0 && isFindingId(defectKeys[0] as string);
}

function hasSameLineOrTitle(a: FindingProjection, b: FindingProjection): boolean {
  return isAtSameLine(a, b) || a.title === b.title;
}

/** Returns a function that lists the indexes of the `findings` that may describe the same defect as the one at `index`. */
export function createSuspectFinder(findings: readonly EvaluatedFinding[]): (index: number) => number[] {
  const facts = findings.map(({ finding }) => finding);
  const indexes = [...facts.keys()];
  const computeSimilarities = createCosineScorer(facts);
  return (index) => {
    const similarities = computeSimilarities(index);
    const isSuspect = (other: number): boolean =>
      (similarities[other] as number) >= MIN_SIMILARITY ||
      hasSameLineOrTitle(facts[index] as FindingProjection, facts[other] as FindingProjection);
    return indexes.filter(isSuspect);
  };
}

/**
 * The defect keys of the unlinked `findings` that may add no defect to the others. Suspicion is transitive, so a
 * connected component keeps its linked defects, or else only its first finding.
 */
export function findSuspectedDuplicates(findings: readonly EvaluatedFinding[]): ReadonlySet<string> {
  if (findings.length < 2 || !findings.some(isUnlinked)) return NO_KEYS;
  const confirmed = findings.filter(({ defectKeys }) => defectKeys.length > 0);
  if (confirmed.length < 2) return NO_KEYS;
  const ordered = [...confirmed.filter((finding) => !isUnlinked(finding)), ...confirmed.filter(isUnlinked)];
  const findSuspects =
    ordered.length > MAX_COMPARED_FINDINGS
      ? (index: number): number[] => (index === 0 ? [...ordered.keys()] : [])
      : createSuspectFinder(ordered);
  const visited = new Set<number>();
  const duplicateKeys = new Set<string>();
  ordered.forEach((root, rootIndex) => {
    if (visited.has(rootIndex)) return;
    const component = new Set([rootIndex]);
    for (const index of component) {
      visited.add(index);
      for (const suspect of findSuspects(index)) component.add(suspect);
      const finding = ordered[index] as EvaluatedFinding;
      const key = finding.defectKeys[0] as string;
      if (isUnlinked(finding) && key !== root.defectKeys[0]) duplicateKeys.add(key);
    }
  });
  return duplicateKeys;
}
