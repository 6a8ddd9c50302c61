// Group sequential design by alpha spending (Lan and DeMets 1983), with a fixed nominal level for each analysis.
// An estimate uses the sample as it was at the last analysis, so the number of times that it is read does not matter.
// docs/methodology/sampling.md gives the design and its simulated error rates.

export const DEFAULT_SIGNIFICANCE_LEVEL = 0.05;

export interface InterimAnalysis {
  sampleSize: number;
  /** The two-sided nominal level of this analysis, as a fraction of the overall significance level. */
  levelFraction: number;
}

/** The relative weights are highest at the sample sizes that one person labels in a few sittings. */
const SCHEDULE = [
  { sampleSize: 30, weight: 1 },
  { sampleSize: 60, weight: 2 },
  { sampleSize: 100, weight: 26 },
  { sampleSize: 180, weight: 34 },
  { sampleSize: 280, weight: 40 },
  { sampleSize: 440, weight: 5 },
  { sampleSize: 700, weight: 2 },
];
/** After SCHEDULE, each analysis has this multiple of the previous sample size, and a weight of 1. */
const SAMPLE_GROWTH_FACTOR = 1.5;
/**
 * The sum of all `levelFraction` values. Nested samples are correlated, so the interim analyses together spend at most
 * half of the significance level. The analysis of the fully labelled data spends the other half.
 */
const TOTAL_LEVEL_FRACTION = 0.56;
const MAX_LEVEL_FRACTION = 0.2;

/** Lists the analyses with a `sampleSize` below `populationSize`, in ascending order. */
export function listInterimAnalyses(populationSize: number): InterimAnalysis[] {
  const schedule = [...SCHEDULE];
  for (let { sampleSize } = SCHEDULE.at(-1) as { sampleSize: number }; sampleSize < populationSize; ) {
    sampleSize = Math.round((sampleSize * SAMPLE_GROWTH_FACTOR) / 20) * 20;
    schedule.push({ sampleSize, weight: 1 });
  }
  const feasible = schedule.filter(({ sampleSize }) => sampleSize < populationSize);
  const totalWeight = feasible.reduce((total, { weight }) => total + weight, 0);
  return feasible.map(({ sampleSize, weight }) => ({
    sampleSize,
    levelFraction: Math.min(MAX_LEVEL_FRACTION, (TOTAL_LEVEL_FRACTION * weight) / totalWeight),
  }));
}
