// Stratified prediction-powered estimation, as a model-assisted estimator (Särndal, Swensson and Wretman 1992).
// Each finding contributes its stratum's sample rate. A sampled finding adds its residual times the inverse sampling rate.
// The result is one pseudo-value `Score` per change, so the jackknife over pull requests measures both sources of
// error: which pull requests were reviewed, and which findings were labelled.
import { sum } from '../../stats/intervals.ts';
import { addBounded, type Bounded, type Bounds, clampToBounds, createBounded, EPSILON, isExact } from '../bounds.ts';
import type { BoundedValue, Metric } from '../metrics.ts';
import type { EvaluatedFinding, EvaluatedRun } from '../projections.ts';
import {
  COUNT_FIELDS,
  type CountField,
  computeFindingScores,
  copyWithoutFindings,
  createEmptyCounts,
  type FindingScore,
  getRunWeights,
  type Score,
  type ScoreContext,
} from '../score.ts';
import { createSuspectFinder } from '../suspected-duplicates.ts';
import type { ScoredRuns } from './order.ts';
import { isUnlabelled } from './order.ts';
import { predictValidity } from './predictors.ts';
import type { Sample } from './sample.ts';
import { type StratifiedUnit, stratifyUnits } from './strata.ts';

export interface EstimatedScores {
  /** Pseudo-values in the order of the input. One can be negative; only sums are meaningful. */
  scores: Score[];
  /** Each count holds the variance to add to its total, for the strata in which the sampled values are all equal. */
  varianceFloors: FindingScore;
}

/** The findings of one run share a `RunTarget`. */
interface RunTarget {
  entry: ScoredRuns;
  score: Score;
  /** The counts of `score`, in the order of COUNT_FIELDS. */
  counts: Bounded[];
  /** What one finding of the run can add to each of `counts`. */
  weights: number[];
}

interface TargetFinding {
  finding: EvaluatedFinding;
  target: RunTarget;
}

interface ReviewerUnit extends StratifiedUnit {
  findings: TargetFinding[];
}

/** The lower limit of a stratum's residual sum of squares: a quarter of one deviating unit. */
const MIN_SUM_OF_SQUARES = 0.25;
/** In a difference, a shared unit deviates only if its grouping is wrong. Both sides add this limit. */
const MIN_SHARED_SUM_OF_SQUARES = 0.1;

/**
 * Lists the unlabelled findings before a TRUE `finding` in `run` that may report the same defect. Only a defect's first
 * finding counts, so the value of `finding` is bounded until they are labelled.
 */
export function listUnlabelledSuspects({ findings }: EvaluatedRun, finding: EvaluatedFinding): EvaluatedFinding[] {
  if (finding.label.validity !== 'TRUE') return [];
  const candidates = findings.slice(0, findings.indexOf(finding)).filter(isUnlabelled);
  if (candidates.length === 0) return [];
  return createSuspectFinder([...candidates, finding])(candidates.length).flatMap((index) => candidates[index] ?? []);
}

/** Returns a memoised function that gives what a finding contributes to its score by its own label. */
function createFindingScorer(
  knownFindings: ReadonlySet<EvaluatedFinding>,
  context: ScoreContext,
): (item: TargetFinding) => FindingScore {
  const scoreByFinding = new Map<EvaluatedFinding, FindingScore>();
  return ({ finding, target: { entry } }) => {
    if (!scoreByFinding.has(finding)) {
      // A defect counts for its first finding. Known findings go first, so that a sampled finding cannot count it again.
      const runs = entry.runs.map((run) => ({
        directory: run.directory,
        run: run.run,
        findings: run.findings.toSorted((a, b) => Number(knownFindings.has(b)) - Number(knownFindings.has(a))),
      }));
      const findingScores = computeFindingScores(entry.change, runs, context);
      for (const run of runs) {
        for (const other of run.findings) {
          const findingScore = findingScores.get(other) as FindingScore;
          scoreByFinding.set(other, findingScore);
          if (listUnlabelledSuspects(run, other).length === 0) continue;
          for (const field of COUNT_FIELDS) findingScore[field].min = 0;
        }
      }
    }
    return scoreByFinding.get(finding) as FindingScore;
  };
}

type FindingScorer = ReturnType<typeof createFindingScorer>;

/** `fieldIndex` is an index into COUNT_FIELDS. */
function sumWeights(units: readonly ReviewerUnit[], fieldIndex: number): number {
  let total = 0;
  for (const { findings } of units)
    for (const { target } of findings) total += target.entry.weight * (target.weights[fieldIndex] as number);
  return total;
}

/** The ratio of the labelled values of `units` to their weights. Null if their weights are zero. */
function computeRates(units: readonly ReviewerUnit[], fieldIndex: number, getScore: FindingScorer): Bounded | null {
  const totalWeight = sumWeights(units, fieldIndex);
  if (totalWeight === 0) return null;
  const rates = createBounded();
  for (const { findings } of units) {
    for (const item of findings)
      addScaled(rates, getScore(item)[COUNT_FIELDS[fieldIndex] as CountField], item.target.entry.weight / totalWeight);
  }
  return rates;
}

function addScaled(target: Bounded, { observed, min, max }: Bounded, factor: number): void {
  addBounded(target, factor * observed, factor * min, factor * max);
}

/** Adds the pseudo-values of one count in `stratum` to the scores, and returns the stratum's variance floor. */
function addStratumEstimate(
  stratum: readonly ReviewerUnit[],
  fieldIndex: number,
  getScore: FindingScorer,
  options: { fallbackRate: number; minSumOfSquares: number },
): number {
  const stratumWeight = sumWeights(stratum, fieldIndex);
  if (stratumWeight === 0) return 0;
  const sampled = stratum.filter((unit) => unit.isSampled && sumWeights([unit], fieldIndex) > 0);
  // A stratum with no sampled unit is bounded.
  const rates = computeRates(sampled, fieldIndex, getScore) ?? createBounded(options.fallbackRate, 0, 1);
  for (const { findings } of stratum) {
    for (const { target } of findings)
      addScaled(target.counts[fieldIndex] as Bounded, rates, target.weights[fieldIndex] as number);
  }
  if (sampled.length === 0) return 0;

  const sampledWeight = sumWeights(sampled, fieldIndex);
  const expansionFactor = stratumWeight / sampledWeight;
  const unsampledFraction = 1 - 1 / expansionFactor;
  // Bessel's correction. The residuals sum to zero, so it changes the variance and not the estimate.
  const residualFactor = expansionFactor * Math.sqrt(1 + unsampledFraction / Math.max(1, sampled.length - 1));
  let sumOfSquares = 0;
  for (const { findings } of sampled) {
    let unitResidual = 0;
    for (const item of findings) {
      const { counts, weights, entry } = item.target;
      const weight = weights[fieldIndex] as number;
      const values = getScore(item)[COUNT_FIELDS[fieldIndex] as CountField];
      addScaled(counts[fieldIndex] as Bounded, values, residualFactor);
      addScaled(counts[fieldIndex] as Bounded, rates, -residualFactor * weight);
      unitResidual += entry.weight * (values.observed - weight * rates.observed);
    }
    sumOfSquares += unitResidual ** 2;
  }
  const minSumOfSquares = options.minSumOfSquares * (sampledWeight / sampled.length) ** 2;
  return Math.max(0, minSumOfSquares - sumOfSquares) * expansionFactor ** 2 * Math.max(0, unsampledFraction - EPSILON);
}

/** Returns a copy of each of `scores` with empty counts, and the target of each run. */
function createRunTargets(
  entries: readonly ScoredRuns[],
  scores: readonly Score[],
): { emptyScores: Score[]; targetByRun: Map<EvaluatedRun, RunTarget> } {
  const targetByRun = new Map<EvaluatedRun, RunTarget>();
  const emptyScores = entries.map((entry, index) => {
    const score = copyWithoutFindings(scores[index] as Score);
    const counts = COUNT_FIELDS.map((field) => score[field]);
    for (const run of entry.runs) {
      if (run.findings.length === 0) continue;
      const { all, completed } = getRunWeights(run, entry.runs);
      const weights = [all, all, score.knownCount > 0 ? all : 0, completed, completed];
      targetByRun.set(run, { entry, score, counts, weights });
    }
    return score;
  });
  return { emptyScores, targetByRun };
}

/**
 * Estimates one reviewer's `scores`, which summarise `entries` in the same order. `sample.analysis` must be set.
 * A finding outside the sample's population keeps its own value and bounds. The caller applies `boundFailedRuns`.
 */
export function estimateScores(
  entries: readonly ScoredRuns[],
  scores: readonly Score[],
  sample: Sample,
  context: ScoreContext,
  isPaired: boolean,
): EstimatedScores {
  const { emptyScores, targetByRun } = createRunTargets(entries, scores);
  const sampleSize = sample.analysis?.sampleSize ?? 0;
  const units: ReviewerUnit[] = [];
  const populationFindings = new Set<EvaluatedFinding>();
  sample.population.forEach((unit, index) => {
    const findings: TargetFinding[] = [];
    for (const { run, finding } of unit.members) {
      const target = targetByRun.get(run);
      if (!target) continue;
      findings.push({ finding, target });
      populationFindings.add(finding);
    }
    if (findings.length === 0) return;
    const probability = predictValidity(sample.dataset, unit);
    units.push({ findings, isShared: unit.isShared, isSampled: index < sampleSize, probability });
  });
  const exactItems: TargetFinding[] = [];
  for (const [run, target] of targetByRun)
    for (const finding of run.findings) if (!populationFindings.has(finding)) exactItems.push({ finding, target });
  const getScore = createFindingScorer(new Set(exactItems.map(({ finding }) => finding)), context);
  const sampledUnits = units.filter(({ isSampled }) => isSampled);

  // `findingCount` and `unresolved` cover the findings whose labels are used.
  const usedUnits = sampledUnits.length > 0 ? sampledUnits : units;
  for (const item of exactItems.concat(usedUnits.flatMap(({ findings }) => findings))) {
    item.target.score.findingCount++;
    item.target.score.unresolved.push(...getScore(item).unresolved);
  }
  const strata = stratifyUnits(units);
  const varianceFloors = createEmptyCounts();
  COUNT_FIELDS.forEach((field, fieldIndex) => {
    for (const item of exactItems) addScaled(item.target.score[field], getScore(item)[field], 1);
    const fallbackRate = computeRates(sampledUnits, fieldIndex, getScore)?.observed ?? 0;
    varianceFloors[field].observed = sum(strata, (stratum) => {
      const minSumOfSquares = isPaired && stratum[0]?.isShared ? MIN_SHARED_SUM_OF_SQUARES : MIN_SUM_OF_SQUARES;
      return addStratumEstimate(stratum, fieldIndex, getScore, { fallbackRate, minSumOfSquares });
    });
  });
  return { scores: emptyScores, varianceFloors };
}

/** The variance floor of `metric`, whose terms over `scores` have the total `denominator`. */
export function getVarianceFloor(
  { scores, varianceFloors }: EstimatedScores,
  metric: Metric,
  denominator: number,
): number {
  if (denominator === 0) return 0;
  return metric.getNumerator({ ...(scores[0] as Score), ...varianceFloors }, 'observed') / denominator ** 2;
}

/** Takes the value from `estimated`, clamped to the worst-case bounds of `bounded`. */
export function mergeEstimatedValue(bounded: BoundedValue, estimated: BoundedValue): BoundedValue {
  const { bounds } = bounded;
  if (isExact(bounds)) return bounded;
  if (estimated.value === null) return { ...bounded, awaits: bounded.awaits && estimated.awaits };
  return { value: clampToBounds(estimated.value, bounds), bounds, awaits: null, isEstimated: true };
}

/** The intersection of two intervals, extended to contain `value`. */
export function intersectIntervals(first: Bounds, second: Bounds, value: number): Bounds {
  return {
    low: Math.min(value, Math.max(first.low, second.low)),
    high: Math.max(value, Math.min(first.high, second.high)),
  };
}
