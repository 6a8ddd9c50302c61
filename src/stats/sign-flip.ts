// Fisher's (1935) paired randomisation test. It is exact if each difference is as likely to have the opposite sign.
import jStat from 'jstat';
import { sum } from './intervals.ts';

/** The largest difference is scaled to this integer. Rounding preserves the symmetry, so the test stays exact. */
const MAX_WEIGHT = 48;
/** The convolution is quadratic in the number of differences. Above this, the normal approximation is used. */
const MAX_EXACT_COUNT = 300;

/** The one-sided p-value: the probability that independent random signs give at least the sum of `differences`. */
export function computeSignFlipPValue(differences: readonly number[]): number {
  const largest = differences.reduce((maximum, value) => Math.max(maximum, Math.abs(value)), 0);
  if (largest < 1e-12) return 1;
  const weights = differences
    .map((value) => Math.sign(value) * Math.round((MAX_WEIGHT * Math.abs(value)) / largest))
    .filter((weight) => weight !== 0);
  if (weights.length > MAX_EXACT_COUNT) {
    return jStat.normal.cdf(-sum(weights, Number) / Math.sqrt(sum(weights, (weight) => weight ** 2)), 0, 1);
  }
  // The sum is at least the observed one exactly if the weights with a negative sign total at most `limit`.
  const limit = sum(weights, (weight) => Math.max(0, -weight));
  const probabilities = new Float64Array(limit + 1);
  probabilities[0] = 1;
  for (const weight of weights) {
    for (let total = limit; total >= 0; total--) {
      probabilities[total] = ((probabilities[total] as number) + (probabilities[total - Math.abs(weight)] ?? 0)) / 2;
    }
  }
  return probabilities.reduce((total, probability) => total + probability, 0);
}
