// Worst-case bounds for missing data (Manski 1989, Anatomy of the Selection Problem). A missing label, price or record
// is not estimated: each quantity is computed with the imputation that minimises it and the one that maximises it.
import type { EvaluatedFinding } from './projections.ts';

/** `observed` uses only the data that exists. `min` and `max` resolve every unknown to minimise or maximise a quantity. */
export type Imputation = 'observed' | 'min' | 'max';
export type Bounded<Value = number> = Record<Imputation, Value>;

export const OPPOSITE_IMPUTATION: Bounded<Imputation> = { observed: 'observed', min: 'max', max: 'min' };

/** `high` is Infinity, and null in JSON, where no upper bound is known. */
export interface Bounds {
  low: number;
  high: number;
}

/**
 * The annotation that a finding lacks: its validity (`labels`), its severity (`ratings`), whether it is a known defect
 * (`links`), or whether it repeats another finding of its run (`duplicates`).
 */
export type UnknownKind = 'labels' | 'ratings' | 'links' | 'duplicates';

export interface UnresolvedFinding {
  kind: UnknownKind;
  finding: EvaluatedFinding;
}

/** Tolerance for sums of fractional weights. */
export const EPSILON = 1e-9;

export function createBounded(observed = 0, min = observed, max = observed): Bounded {
  return { observed, min, max };
}

export function addBounded(target: Bounded, observed: number, min: number, max: number): void {
  target.observed += observed;
  target.min += min;
  target.max += max;
}

/** Returns the smallest bounds that contain `values`. NaN, the ratio of two empty sums, is ignored. */
export function computeBounds(...values: number[]): Bounds {
  const definedValues = values.filter((value) => !Number.isNaN(value));
  return { low: Math.min(...definedValues), high: Math.max(...definedValues) };
}

export function clampToBounds(value: number, { low, high }: Bounds): number {
  return Math.min(high, Math.max(low, value));
}

export function isExact({ low, high }: Bounds): boolean {
  return high - low < EPSILON;
}
