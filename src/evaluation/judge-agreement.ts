// How well each model's predictions agree with human labels, for each reviewer separately.
import { hasHumanValidity } from '../labels/label.ts';
import { listPredictions, type PredictionSource } from '../labels/predictions.ts';
import { VALIDITIES, type Validity } from '../records/types.ts';
import { computeCohenKappa } from '../stats/agreement.ts';
import { sum } from '../stats/intervals.ts';
import type { EvaluatedChange } from './projections.ts';
import type { ReviewerRuns } from './reviewers.ts';

/** Finding counts, indexed by the human validity and then by the predicted validity. */
export type ConfusionMatrix = Record<Validity, Record<Validity, number>>;

export interface JudgeAgreement {
  model: string;
  /** The reviewer's id. */
  reviewer: string;
  /** Findings with a human validity and a prediction. Identical findings on one change count once. */
  findingCount: number;
  matrix: ConfusionMatrix;
  /** The share of those findings on which both validities are equal. */
  agreement: number;
  /** Cohen's kappa. Null if both gave every finding the same validity. */
  kappa: number | null;
  /** The model's share of TRUE minus the humans' share. A difference between reviewers indicates favouritism. */
  trueRateBias: number;
}

function createConfusionMatrix(): ConfusionMatrix {
  const createRow = (): Record<Validity, number> => ({ TRUE: 0, FALSE: 0, UNCERTAIN: 0 });
  return { TRUE: createRow(), FALSE: createRow(), UNCERTAIN: createRow() };
}

function buildMatricesByModel(
  dataset: PredictionSource,
  runsByChange: ReviewerRuns['runsByChange'],
  changes: ReadonlySet<EvaluatedChange> | undefined,
): Map<string, ConfusionMatrix> {
  const matrices = new Map<string, ConfusionMatrix>();
  for (const [change, runs] of runsByChange) {
    if (changes && !changes.has(change)) continue;
    const countedKeys = new Set<string>();
    for (const { finding, fingerprint, label } of runs.flatMap(({ findings }) => findings)) {
      // A finding that has a prediction inherits its validity only from a human label.
      if (!label.validity || !(label.inherited || hasHumanValidity(label))) continue;
      for (const { model, validity } of listPredictions(dataset, finding.findingId)) {
        if (countedKeys.has(fingerprint + model)) continue;
        countedKeys.add(fingerprint + model);
        const matrix = matrices.get(model) ?? createConfusionMatrix();
        matrices.set(model, matrix);
        matrix[label.validity][validity]++;
      }
    }
  }
  return matrices;
}

function summarizeMatrix(matrix: ConfusionMatrix): Omit<JudgeAgreement, 'model' | 'reviewer'> {
  const counts = VALIDITIES.map((human) => VALIDITIES.map((predicted) => matrix[human][predicted]));
  const findingCount = sum(counts.flat(), Number);
  return {
    findingCount,
    matrix,
    agreement: sum(VALIDITIES, (validity) => matrix[validity][validity]) / findingCount,
    kappa: computeCohenKappa(counts),
    trueRateBias: sum(VALIDITIES, (validity) => matrix[validity].TRUE - matrix.TRUE[validity]) / findingCount,
  };
}

/** One entry per model and reviewer, sorted by model. `changes`, if given, restricts the counts to those changes. */
export function computeJudgeAgreement(
  dataset: PredictionSource,
  reviewers: readonly ReviewerRuns[],
  changes?: readonly EvaluatedChange[],
): JudgeAgreement[] {
  if (dataset.modelRowsByFinding.size === 0) return [];
  const changeSet = changes && new Set(changes);
  return reviewers
    .flatMap(({ id, runsByChange }) =>
      Array.from(buildMatricesByModel(dataset, runsByChange, changeSet), ([model, matrix]) => ({
        model,
        reviewer: id,
        ...summarizeMatrix(matrix),
      })),
    )
    .sort((a, b) => Number(a.model > b.model) - Number(a.model < b.model));
}
