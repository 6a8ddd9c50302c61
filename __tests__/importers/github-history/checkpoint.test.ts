import fc from 'fast-check';
import { expect, test } from 'vitest';
import { excludeTimes, mergeRanges } from '../../../src/importers/github-history/checkpoint.ts';

const TIMES = Array.from({ length: 31 }, (_, time) => time);
const timeArbitrary = fc.integer({ min: 0, max: 30 });
const rangeArbitrary = fc
  .tuple(timeArbitrary, timeArbitrary)
  .map(([a, b]) => ({ from: Math.min(a, b), to: Math.max(a, b) }));
const listTimes = (ranges) => TIMES.filter((time) => ranges.some(({ from, to }) => from <= time && time <= to));

test('mergeRanges keeps exactly the same times, in non-adjacent ranges', () => {
  const property = fc.property(fc.array(rangeArbitrary, { maxLength: 5 }), (ranges) => {
    const merged = mergeRanges(ranges);
    expect(listTimes(merged)).toEqual(listTimes(ranges));
    expect(merged.every(({ from }, index) => index === 0 || from > merged[index - 1].to + 1)).toBe(true);
  });
  fc.assert(property, { seed: 1 });
});

test('excludeTimes removes exactly the given times', () => {
  const property = fc.property(rangeArbitrary, fc.array(timeArbitrary), (range, times) => {
    expect(listTimes(excludeTimes(range, times))).toEqual(listTimes([range]).filter((time) => !times.includes(time)));
  });
  fc.assert(property, { seed: 1 });
});
