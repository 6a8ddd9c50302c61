import { sum } from './intervals.ts';

export const countOrderedPairs = (size: number): number => size * (size - 1);

/** Counts the ordered pairs of equal elements in `values`. */
export function countMatchingPairs(values: readonly unknown[]): number {
  const counts = new Map<unknown, number>();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return sum([...counts.values()], countOrderedPairs);
}

/**
 * Krippendorff's alpha for nominal data (Krippendorff 2004, Content Analysis): 0 is chance agreement and 1 is perfect.
 * `units` has two or more ratings for each rated item. Returns null if it is empty or all ratings are equal.
 */
export function computeKrippendorffAlpha(units: readonly (readonly unknown[])[]): number | null {
  const ratings = units.flat();
  if (ratings.length === 0) return null;
  const observed = sum(units, (unit) => countMatchingPairs(unit) / (unit.length - 1)) / ratings.length;
  const expected = countMatchingPairs(ratings) / countOrderedPairs(ratings.length);
  return expected === 1 ? null : (observed - expected) / (1 - expected);
}

/**
 * Cohen's kappa (Cohen 1960, A Coefficient of Agreement for Nominal Scales) of a square confusion matrix. Returns null
 * if the matrix is empty or chance agreement is 1.
 */
export function computeCohenKappa(matrix: readonly (readonly number[])[]): number | null {
  const total = sum(matrix.flat(), Number);
  const observed = sum([...matrix.entries()], ([index, row]) => row[index] ?? 0) * total;
  const expected = sum(
    [...matrix.entries()],
    ([index, row]) => sum(row, Number) * sum(matrix, (other) => other[index] ?? 0),
  );
  return expected === total ** 2 ? null : (observed - expected) / (total ** 2 - expected);
}
