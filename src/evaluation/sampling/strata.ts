// Post-stratification of one reviewer's sampling units: by whether they are shared, then by their prediction.
import { sum } from '../../stats/intervals.ts';
import { groupBy } from '../../util/collections.ts';

export interface StratifiedUnit {
  isShared: boolean;
  isSampled: boolean;
  probability: number | null;
}

/** The upper ends of the prediction classes. A unit without a prediction is in the middle class. */
const CLASS_LIMITS = [0.15, 0.4, 0.6, 0.85, Infinity];
/** Adjacent classes are collapsed until each stratum has this many sampled units. */
const MIN_STRATUM_SAMPLE_SIZE = 6;
/** A class is under-represented if its sample size is below its expected size divided by this. */
const UNDER_REPRESENTATION_FACTOR = 4;

const countSampled = (units: readonly StratifiedUnit[]): number => sum(units, ({ isSampled }) => Number(isSampled));

function stratifyByPrediction<Unit extends StratifiedUnit>(units: Unit[]): Unit[][] {
  const unitsByClass = groupBy(units, ({ probability }) =>
    CLASS_LIMITS.findIndex((limit) => (probability ?? 0.5) < limit),
  );
  const samplingRate = countSampled(units) / units.length;
  const strata: Unit[][] = [];
  let remainder: Unit[] = [];
  for (const classIndex of CLASS_LIMITS.keys()) {
    const classUnits = unitsByClass.get(classIndex) ?? [];
    const sampleSize = countSampled(classUnits);
    // Predictions that exist only inside or outside the sample, as when a judge ran later, would bias a collapsed stratum.
    const isUnderRepresented = UNDER_REPRESENTATION_FACTOR * (sampleSize + 0.5) < samplingRate * classUnits.length;
    if (sampleSize < MIN_STRATUM_SAMPLE_SIZE && isUnderRepresented) return [units];
    remainder = remainder.concat(classUnits);
    if (countSampled(remainder) < MIN_STRATUM_SAMPLE_SIZE) continue;
    strata.push(remainder);
    remainder = [];
  }
  return [...strata.slice(0, -1), remainder.concat(strata.at(-1) ?? [])];
}

/** Partitions `units`. The result depends on how many units are sampled, and never on their labels. */
export function stratifyUnits<Unit extends StratifiedUnit>(units: readonly Unit[]): Unit[][] {
  return [...groupBy(units, ({ isShared }) => isShared).values()].flatMap(stratifyByPrediction);
}
