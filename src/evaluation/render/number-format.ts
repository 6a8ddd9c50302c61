import type { Interval, Unit } from '../../stats/intervals.ts';
import { formatCount, formatInteger } from '../../util/text.ts';
import { type Bounds, EPSILON, isExact } from '../bounds.ts';
import type { BoundedValue, MissingAnnotation } from '../metrics.ts';

export const UNKNOWN = 'unknown';
export const NONE = '–';
/** Shown instead of a value while `awaits` is set. */
export const MISSING_ANNOTATION_TEXT: Record<MissingAnnotation, string> = {
  labels: 'not labelled',
  ratings: 'not rated',
  links: 'not linked',
  prices: UNKNOWN,
};

/** Never rounds a value strictly between 0 and 1 to 0% or 100%. */
function formatPercentage(fraction: number): string {
  const percent = Number((100 * fraction).toFixed(6));
  if (percent > 0 && percent < 1) return percent < 0.1 ? '<0.1' : percent.toFixed(1);
  if (percent > 99 && percent < 100) return percent > 99.9 ? '>99.9' : percent.toFixed(1);
  return percent.toFixed(0);
}

/** Uses 2 decimal places, or up to 6 to formatEnd `digits` significant digits. */
function formatDecimal(value: number, digits: number): string {
  const decimalPlaces = value < 1e-9 ? 2 : Math.min(6, Math.max(2, digits - 1 - Math.floor(Math.log10(value))));
  return value >= 1000 ? formatInteger(value) : value.toFixed(decimalPlaces);
}

export function formatValue(value: number, unit: Unit): string {
  if (unit === 'rate') return `${formatPercentage(value)}%`;
  return unit === 'usd' ? `$${formatDecimal(value, 2)}` : formatDecimal(value, 1);
}

/** A difference of rates is in percentage points. */
export function formatAbsoluteDifference(difference: number, unit: Unit): string {
  return unit === 'rate' ? `${formatPercentage(Math.abs(difference))} points` : formatValue(Math.abs(difference), unit);
}

export function formatSignedDifference(difference: number, unit: Unit): string {
  return `${Math.abs(difference) < 1e-9 ? '' : difference < 0 ? '−' : '+'}${formatAbsoluteDifference(difference, unit)}`;
}

export function formatRange({ low, high }: Bounds, unit: Unit, formatEnd = formatValue): string {
  if (!Number.isFinite(low) || !Number.isFinite(high)) return 'no interval';
  return `${formatEnd(low, unit).replace(' points', '')} to ${formatEnd(high, unit)}`;
}

/** One number if `bounds` are exact. A lower bound of zero is not printed, since it would read as a result. */
export function formatBounds(bounds: Bounds, unit: Unit, formatEnd = formatValue): string {
  const { low, high } = bounds;
  if (!Number.isFinite(low) || !Number.isFinite(high)) return UNKNOWN;
  if (isExact(bounds)) return formatEnd(low, unit);
  return Math.abs(low) < EPSILON ? `up to ${formatEnd(high, unit)}` : formatRange(bounds, unit, formatEnd);
}

/** The bounds of an estimate from a sample are the worst case, so its value is displayed instead. */
export function getDisplayedBounds({ value, bounds, isEstimated }: Omit<BoundedValue, 'awaits'>): Bounds {
  return isEstimated && value !== null ? { low: value, high: value } : bounds;
}

export function formatBoundedValue(boundedValue: BoundedValue, unit: Unit): string {
  const { awaits, isEstimated } = boundedValue;
  const text = formatBounds(getDisplayedBounds(boundedValue), unit);
  if (isEstimated) return `about ${text}`;
  return awaits && text !== UNKNOWN ? `${MISSING_ANNOTATION_TEXT[awaits]}: ${text}` : text;
}

export function formatDifference(difference: Interval | null, bounds: Bounds | null, unit: Unit): string {
  return difference && bounds
    ? `${formatBounds(bounds, unit, formatSignedDifference)} (${formatRange(difference, unit, formatSignedDifference)})`
    : NONE;
}

/** A count, which averaging over repeats can make a fraction. */
export function formatNumber(number: number | null): string {
  if (number === null) return UNKNOWN;
  return Math.abs(number - Math.round(number)) < 1e-6 || number >= 1000 ? formatInteger(number) : number.toFixed(1);
}

/** "12 changes in 9 pull requests". Pull requests are omitted if there is one per change, since such changes may have none. */
export function formatSampleSize(changes: number, pullRequests: number, noun = 'change'): string {
  return (
    formatCount(changes, noun) + (pullRequests < changes ? ` in ${formatCount(pullRequests, 'pull request')}` : '')
  );
}

export const formatFraction = (numerator: number, denominator: number): string =>
  `${formatNumber(numerator)} of ${formatNumber(denominator)}`;
export const formatUsd = (usd: number | null): string => (usd === null ? UNKNOWN : formatValue(usd, 'usd'));
export const formatRate = (rate: number | null): string => (rate === null ? NONE : formatValue(rate, 'rate'));
export const capitalizeText = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);
