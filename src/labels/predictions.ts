// Reads the triage rows by models as predictions. A prediction never depends on a row by a human.
import type { TriageRow, Validity } from '../records/types.ts';
import { getAuthorKey, getCanonicalName, getLatestRowPerAuthor, type ResolvedAuthor } from './label.ts';
import type { LabelledDataset } from './resolve.ts';
import { sortRows } from './row-order.ts';

/** The `source` of the rows that `reviewset judge` writes. */
export const JUDGE_SOURCE = 'judge';

export type PredictionSource = Pick<LabelledDataset, 'modelRowsByFinding' | 'defects'>;

/** One model's current prediction for one finding. */
export interface ModelPrediction {
  /** The author id of the model. */
  model: string;
  validity: Validity;
  /** The probability that `validity` is correct. Null if the row has none. */
  confidence: number | null;
  /** The probability that the finding is TRUE: 0.5 for UNCERTAIN, and 0 or 1 without a `confidence`. */
  probability: number;
  /** Untrusted text. */
  reason: string | null;
  /** Canonical ids of the suggested defects. A finding id stands for the defect that that finding reports. */
  defectIds: readonly string[];
  /** The id of the finding that represents this one's group of duplicates, whatever its validity. */
  duplicateOf: string | null;
}

/** A row of triage.ndjson can have any value in `confidence`. */
export function getConfidence({ confidence }: TriageRow): number | null {
  return typeof confidence === 'number' && confidence >= 0 && confidence <= 1 ? confidence : null;
}

function computeProbability(validity: Validity, confidence: number | null): number {
  if (validity === 'UNCERTAIN') return 0.5;
  return validity === 'TRUE' ? (confidence ?? 1) : 1 - (confidence ?? 1);
}

/** One prediction per model that has set a validity on `findingId`, oldest first. */
export function listPredictions(dataset: PredictionSource, findingId: string): ModelPrediction[] {
  const storedRows = dataset.modelRowsByFinding.get(findingId);
  if (!storedRows) return [];
  const rows = sortRows(storedRows);
  const linkRows = getLatestRowPerAuthor(rows, 'defectIds');
  return getLatestRowPerAuthor(rows, 'validity').map((row) => {
    const validity = row.validity as Validity;
    const confidence = getConfidence(row);
    const defectIds = linkRows.find((linkRow) => getAuthorKey(linkRow) === getAuthorKey(row))?.defectIds ?? [];
    return {
      model: getCanonicalName(row.author as ResolvedAuthor),
      validity,
      confidence,
      probability: computeProbability(validity, confidence),
      reason: row.evidence ?? null,
      defectIds: defectIds.map(dataset.defects.getCanonicalId),
      duplicateOf: typeof row.duplicateOf === 'string' ? row.duplicateOf : null,
    };
  });
}

/** The mean over all models of the probability that `findingId` is TRUE. Null if no model has predicted it. */
export function getPredictedProbability(dataset: PredictionSource, findingId: string): number | null {
  const predictions = listPredictions(dataset, findingId);
  if (predictions.length === 0) return null;
  return predictions.reduce((total, { probability }) => total + probability, 0) / predictions.length;
}
