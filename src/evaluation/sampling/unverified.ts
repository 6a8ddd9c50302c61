// What the models' predictions alone imply. Their bias is unknown, so these values have no interval and decide nothing.

import { isSelectedOnFindings } from '../../records/run.ts';
import { sum } from '../../stats/intervals.ts';
import type { EvaluatedRun } from '../projections.ts';
import { getRunWeights } from '../score.ts';
import type { ScoredRuns } from './order.ts';
import { isUnlabelled } from './order.ts';
import { predictFromModels } from './predictors.ts';
import type { Sample } from './sample.ts';

/** One reviewer's values by metric name. A per-change value is null if the source does not support it. */
export interface UnverifiedEstimate {
  defects: number | null;
  'false-findings': number | null;
  precision: number;
  /** Findings whose duplicate group has a prediction. The others get the mean prediction of those. */
  predictedFindings: number;
}

/** Returns null if labelling has reached an interim analysis, or no unlabelled finding in `entries` has a prediction. */
export function computeUnverifiedEstimate(
  entries: readonly ScoredRuns[],
  sample: Sample | null,
): UnverifiedEstimate | null {
  if (!sample || sample.analysis || sample.dataset.modelLabels || sample.dataset.modelRowsByFinding.size === 0)
    return null;
  const entryByRun = new Map(entries.flatMap((entry) => entry.runs.map((run) => [run, entry])));
  const items = [...sample.knownUnits, ...sample.population].flatMap((unit) => {
    const probability = predictFromModels(sample.dataset, unit);
    const seenRuns = new Set<EvaluatedRun>();
    return unit.members.flatMap(({ run, finding }) => {
      const entry = entryByRun.get(run);
      const isFirst = !seenRuns.has(run);
      seenRuns.add(run);
      return entry ? { entry, run, finding, probability, isFirst } : [];
    });
  });
  const predicted = items.filter(({ probability }) => probability !== null);
  if (!predicted.some(({ finding }) => isUnlabelled(finding))) return null;

  const meanProbability = sum(predicted, ({ probability }) => probability ?? 0) / predicted.length;
  const totals = { defects: 0, true: 0, false: 0 };
  for (const { entry, run, probability, isFirst } of items) {
    const { all, completed } = getRunWeights(run, entry.runs);
    const trueWeight = entry.weight * (probability ?? meanProbability);
    totals.false += completed * (entry.weight - trueWeight);
    if (!isFirst) continue;
    totals.defects += all * trueWeight;
    totals.true += completed * trueWeight;
  }
  const hasSelectionBias = [...entryByRun.keys()].some(({ run }) => isSelectedOnFindings(run));
  const changeCount = sum(entries, ({ weight }) => weight);
  return {
    defects: hasSelectionBias ? null : totals.defects / changeCount,
    'false-findings': hasSelectionBias ? null : totals.false / changeCount,
    precision: totals.true / (totals.true + totals.false),
    predictedFindings: predicted.length,
  };
}
