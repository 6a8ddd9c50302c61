// The session's dataset in the projection that `report`, `compare` and `queue` read, so that all four agree.
import {
  createRunProjector,
  type EvaluatedChange,
  type EvaluatedRun,
  type EvaluationDataset,
  projectFindingWithEvidence,
} from '../../evaluation/projections.ts';
import type { LabelledDataset, LabelledRun } from '../../labels/resolve.ts';
import type { CostCalculator } from '../../llm/prices.ts';

export interface EvaluationCopy extends EvaluationDataset {
  changesByKey: ReadonlyMap<string, EvaluatedChange>;
}

/** Shares `rowsByFinding` with `dataset`. After an edit, resolve the labels of the edited change on both. */
export function createEvaluationCopy(
  dataset: LabelledDataset,
  signals: EvaluationDataset['signals'],
  calculateCost: CostCalculator,
): EvaluationCopy {
  const projectRun = createRunProjector(calculateCost);
  const projectMember = ({ directory, run, findings }: LabelledRun): EvaluatedRun => ({
    directory,
    run: projectRun(run),
    findings: findings.map((labelled) => ({ ...labelled, finding: projectFindingWithEvidence(labelled.finding) })),
  });
  const copiesByRun = new Map(dataset.runs.map((member) => [member, projectMember(member)]));
  const changes = dataset.changes.map((change) => ({
    ...change,
    runs: change.runs.map((member) => copiesByRun.get(member) as EvaluatedRun),
  }));
  const changesByKey = new Map(changes.map((change) => [change.key, change]));
  return { ...dataset, runs: [...copiesByRun.values()], changes, changesByKey, signals };
}
