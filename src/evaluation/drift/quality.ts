// Estimates the defects and false findings of two rounds of one reviewer when labels are incomplete.
//
// Usually only the baseline has labels. Counting those against estimates for the current round would report the
// estimator's bias as drift, so one estimator is applied to both rounds:
//   - A finding that resembles one of the other round takes the mean label of the findings that it resembles.
//   - Any other finding takes the TRUE rate of its stratum, whatever its own label. The stratum is its prediction, from
//     similar labelled findings of other runs or else from the judge.
import { getPredictedProbability } from '../../labels/predictions.ts';
import { sum } from '../../stats/intervals.ts';
import { groupBy } from '../../util/collections.ts';
import type { PairedRuns } from '../paired-comparison.ts';
import type { EvaluatedFinding, EvaluatedRun, EvaluationDataset } from '../projections.ts';
import { isPending } from '../score.ts';
import { createSuspectFinder } from '../suspected-duplicates.ts';

export interface QualityEstimator {
  isEstimated: boolean;
  countDefects(run: EvaluatedRun): number;
  countFalseFindings(run: EvaluatedRun): number;
}

interface FindingEvidence {
  finding: EvaluatedFinding;
  /** Null unless `finding` resembles one of the other round, and one of the similar findings has a label. */
  sharedLabel: number | null;
  prediction: number | null;
}

/** The weight of a prediction against the labels of its stratum, as a number of labels. */
const PRIOR_WEIGHT = 2;

const getLabelValue = ({ label }: EvaluatedFinding): number => Number(label.validity === 'TRUE');
const listFindings = (runs: readonly EvaluatedRun[]): EvaluatedFinding[] => runs.flatMap(({ findings }) => findings);

function computeMeanLabel(findings: readonly EvaluatedFinding[]): number | null {
  const labelled = findings.filter((finding) => !isPending(finding));
  return labelled.length > 0 ? sum(labelled, getLabelValue) / labelled.length : null;
}

function listEvidence(dataset: EvaluationDataset, pair: PairedRuns, changeRuns: EvaluatedRun[]): FindingEvidence[] {
  const baselineFindings = listFindings(pair.a);
  const compared = [...baselineFindings, ...listFindings(pair.b)];
  if (compared.length === 0) return [];
  const otherRuns = changeRuns.filter((run) => !pair.a.includes(run) && !pair.b.includes(run));
  const otherLabelled = listFindings(otherRuns).filter((finding) => !isPending(finding));
  const candidates = [...compared, ...new Map(otherLabelled.map((other) => [other.fingerprint, other])).values()];
  const findSuspects = createSuspectFinder(candidates);
  const isBaseline = (index: number): boolean => index < baselineFindings.length;
  return compared.map((finding, index) => {
    const suspects = findSuspects(index);
    const isShared = suspects.some((other) => other < compared.length && isBaseline(other) !== isBaseline(index));
    const computeMean = (indexes: number[]): number | null =>
      computeMeanLabel(indexes.map((other) => candidates[other] as EvaluatedFinding));
    return {
      finding,
      sharedLabel: isShared ? computeMean(suspects) : null,
      prediction:
        computeMean(suspects.filter((other) => other >= compared.length)) ??
        getPredictedProbability(dataset, finding.finding.findingId),
    };
  });
}

/** `pairs` must have only completed runs. Returns null if no finding has a label or a prediction. */
export function createQualityEstimator(
  dataset: EvaluationDataset,
  pairs: readonly PairedRuns[],
): QualityEstimator | null {
  if (!pairs.some(({ a, b }) => listFindings([...a, ...b]).some(isPending))) {
    return {
      isEstimated: false,
      countDefects: ({ findings }) => new Set(findings.flatMap(({ defectKeys }) => defectKeys)).size,
      countFalseFindings: ({ findings }) => findings.length - sum(findings, getLabelValue),
    };
  }
  const runsByChangeKey = new Map(dataset.changes.map(({ key, runs }) => [key, runs]));
  const evidence = pairs.flatMap((pair) => listEvidence(dataset, pair, runsByChangeKey.get(pair.change.key) ?? []));
  const knownValues = evidence.flatMap(({ finding, sharedLabel, prediction }) =>
    isPending(finding) ? (sharedLabel ?? prediction ?? []) : getLabelValue(finding),
  );
  if (knownValues.length === 0) return null;

  const overallRate = sum(knownValues, Number) / knownValues.length;
  const probabilities = new Map(evidence.map(({ finding, sharedLabel }) => [finding, sharedLabel ?? 0]));
  const strata = groupBy(
    evidence.filter(({ sharedLabel }) => sharedLabel === null),
    ({ prediction }) => (prediction === null ? null : prediction >= 0.5),
  );
  for (const members of strata.values()) {
    const labelled = members.map(({ finding }) => finding).filter((finding) => !isPending(finding));
    const trueCount = sum(labelled, getLabelValue);
    for (const { finding, prediction } of members) {
      const prior = prediction ?? overallRate;
      probabilities.set(finding, (trueCount + PRIOR_WEIGHT * prior) / (labelled.length + PRIOR_WEIGHT));
    }
  }
  const countDefects = ({ findings }: EvaluatedRun): number =>
    sum(findings, (finding) => probabilities.get(finding) ?? 0);
  return { isEstimated: true, countDefects, countFalseFindings: (run) => run.findings.length - countDefects(run) };
}
