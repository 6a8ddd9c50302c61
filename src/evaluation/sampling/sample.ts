// Identifies the random sample among the labels. The sample is a prefix of the order in order.ts, whatever the route of
// its labels, so nobody can select its members. A member without a label stays in the sample and is bounded.
import { sum } from '../../stats/intervals.ts';
import { type InterimAnalysis, listInterimAnalyses } from '../../stats/sequential.ts';
import type { EvaluatedFinding, EvaluationDataset } from '../projections.ts';
import { isUnlabelled, orderSamplingUnits, type SamplingFrame, type SamplingUnit } from './order.ts';

export interface Sample {
  dataset: EvaluationDataset;
  /** Units that were labelled independently of the order. Each counts as its own value and represents no other. */
  knownUnits: SamplingUnit[];
  /** All other units, in sampling order. */
  population: SamplingUnit[];
  analyses: InterimAnalysis[];
  /** The last of `analyses` that labelling has reached. Its sample is the first `sampleSize` units of `population`. */
  analysis: InterimAnalysis | null;
}

/** The labelled prefix extends past an unlabelled unit once this many further units are labelled. */
const LABELS_PER_SKIPPED_UNIT = 9;
/** The critical value of a one-sided z test at the 1% level. */
const MAX_ORDER_DEPENDENCE_Z = 2.33;

/** When `finding` first got a validity of its own, in epoch milliseconds. Infinity if that is not recorded. */
export function getLabelTime({ label }: EvaluatedFinding): number {
  const at = label.rows.find(({ validity }) => validity)?.at;
  return at ? Date.parse(at) : Infinity;
}

/** When a labelled `unit` got its last label. */
function getUnitLabelTime({ members }: SamplingUnit): number {
  let latestTime: number | null = null;
  for (const { finding } of members)
    if (!finding.label.inherited) latestTime = Math.max(latestTime ?? -Infinity, getLabelTime(finding));
  return latestTime ?? Infinity;
}

function computeLabelledPrefixLength(units: readonly SamplingUnit[]): number {
  let [balance, maxBalance, prefixLength] = [0, 0, 0];
  units.forEach((unit, index) => {
    balance += unit.isLabelled ? 1 : -LABELS_PER_SKIPPED_UNIT;
    if (balance >= maxBalance) [maxBalance, prefixLength] = [balance, index + 1];
  });
  return prefixLength;
}

/**
 * Selects the units labelled up to the cutoff time that minimises the design variance N (N - n) / n of the remainder.
 * It reads no label's value. The remainder is in random order only if the selected units were labelled independently of
 * it. Otherwise it starts with the skipped units, or those of later runs. A cutoff is therefore rejected if a z test
 * shows that its units have low `randomKey` values.
 */
function selectKnownUnits(units: readonly SamplingUnit[]): Set<SamplingUnit> {
  const prefixLength = computeLabelledPrefixLength(units);
  const labelled = units
    .map((unit, index) => ({
      unit,
      time: unit.isLabelled ? getUnitLabelTime(unit) : Infinity,
      isInPrefix: index < prefixLength,
    }))
    .filter(({ time }) => time < Infinity)
    .sort((a, b) => (a.time === b.time ? 0 : a.time - b.time));
  let [populationSize, sampleSize] = [units.length, prefixLength];
  const computeVariance = (): number => (populationSize * (populationSize - sampleSize)) / sampleSize;
  let best = { knownCount: 0, variance: computeVariance() };
  const meanKey = sum(units, ({ randomKey }) => randomKey) / units.length;
  let keyDeficit = 0;
  labelled.forEach(({ unit, time, isInPrefix }, index) => {
    populationSize--;
    keyDeficit += meanKey - unit.randomKey;
    if (isInPrefix) sampleSize--;
    if (labelled[index + 1]?.time === time) return;
    // A uniform key has a variance of 1 / 12. The last factor is the finite population correction.
    const keyDeficitVariance = ((index + 1) / 12) * (populationSize / units.length);
    if (keyDeficit > MAX_ORDER_DEPENDENCE_Z * Math.sqrt(keyDeficitVariance)) return;
    const variance = computeVariance();
    if (variance < best.variance) best = { knownCount: index + 1, variance };
  });
  return new Set(labelled.slice(0, best.knownCount).map(({ unit }) => unit));
}

export function drawSample(dataset: EvaluationDataset, frame: SamplingFrame): Sample {
  const units = orderSamplingUnits(dataset, frame);
  const knownUnits = selectKnownUnits(units);
  const population = units.filter((unit) => !knownUnits.has(unit));
  const analyses = listInterimAnalyses(population.length);
  const prefixLength = computeLabelledPrefixLength(population);
  // Once labelling has reached the last unit, nothing is left to estimate.
  const reached =
    prefixLength < population.length ? analyses.filter(({ sampleSize }) => sampleSize <= prefixLength) : [];
  return { dataset, knownUnits: [...knownUnits], population, analyses, analysis: reached.at(-1) ?? null };
}

/** Returns null, without grouping any finding, if no finding in `frame` is unlabelled. */
export function drawSampleIfUnlabelled(dataset: EvaluationDataset, frame: SamplingFrame): Sample | null {
  const hasUnlabelled = frame.some((entries) =>
    entries.some(({ runs }) => runs.some(({ findings }) => findings.some(isUnlabelled))),
  );
  return hasUnlabelled ? drawSample(dataset, frame) : null;
}
