import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import {
  computeDifferenceInterval,
  computePoissonScoreInterval,
  computeWilsonInterval,
  estimateDifference,
} from '../../src/stats/intervals.ts';
import { SCENARIOS } from '../support/simulated-reviews.ts';
import { runSimulation } from '../support/simulation.ts';
import { runStressScenario } from '../support/stress-scenarios.ts';

const createTerms = (numerator, denominator = 1) => ({ numerator, denominator });
const repeatTerms = (count, numerator, denominator) => Array(count).fill(createTerms(numerator, denominator));
const matchInterval = (value, low, high) => ({ value, low: expect.closeTo(low, 5), high: expect.closeTo(high, 5) });

// The expected ends are the roots of each score equation, from a leave-one-out loop and an integrated t density.
test.each([
  ['single findings', [...repeatTerms(7, 1, 1), ...repeatTerms(3, 0, 1)], matchInterval(0.7, 0.342234, 0.912771)],
  [
    'correlated findings',
    [...repeatTerms(7, 10, 10), ...repeatTerms(3, 0, 10)],
    matchInterval(0.7, 0.342234, 0.912771),
  ],
  ['uncorrelated findings', repeatTerms(10, 7, 10), matchInterval(0.7, 0.588686, 0.791842)],
  [
    'uneven pull requests',
    [createTerms(3, 4), createTerms(1, 2), createTerms(0, 1), createTerms(5, 5)],
    matchInterval(0.75, 0.224928, 0.968763),
  ],
  ['no false finding', repeatTerms(10, 5, 5), matchInterval(1, 0.661491, 1)],
  ['one pull request', [createTerms(40, 50), createTerms(0, 0)], matchInterval(0.8, 0, 1)],
  ['nothing', [createTerms(0, 0)], null],
])('the Wilson interval with %s', (_, clusters, expected) => {
  expect(computeWilsonInterval(clusters)).toEqual(expected);
});

test('the Poisson score interval is wider above the mean than below', () => {
  expect(
    computePoissonScoreInterval([0, 0, 1, 1, 2, 2, 3, 3, 4, 9].map((numerator) => createTerms(numerator))),
  ).toEqual(matchInterval(2.5, 1.007446, 6.203807));
});

describe('for any counts', () => {
  const termsArbitrary = fc
    .tuple(fc.nat(30), fc.nat(30))
    .map(([numerator, rest]) => createTerms(numerator, numerator + rest));
  const clusters = fc
    .array(termsArbitrary, { minLength: 2, maxLength: 40 })
    .filter((all) => all.some(({ denominator }) => denominator));

  test('a rate lies in its interval, within 0 and 1, and mirrors the interval of its complement', () => {
    fc.assert(
      fc.property(clusters, (all) => {
        const { value, low, high } = computeWilsonInterval(all);
        expect([0 <= low, low <= value, value <= high, high <= 1, low < high]).not.toContain(false);
        const opposite = computeWilsonInterval(
          all.map(({ numerator, denominator }) => createTerms(denominator - numerator, denominator)).reverse(),
        );
        expect(opposite).toEqual(matchInterval(expect.closeTo(1 - value, 9), 1 - high, 1 - low));
      }),
    );
  });

  test('a difference lies strictly inside its interval, which mirrors when the sides swap', () => {
    const pairs = fc.array(fc.tuple(termsArbitrary, termsArbitrary), { minLength: 1, maxLength: 40 });
    fc.assert(
      fc.property(pairs, fc.constantFrom('count', 'rate'), (both, unit) => {
        const [a, b] = [both.map(([one]) => one), both.map(([, other]) => other)];
        const estimate = estimateDifference(a, b, unit);
        fc.pre(estimate !== null);
        const { value, low, high } = computeDifferenceInterval(estimate);
        expect([low < value, value < high]).toEqual([true, true]);
        expect(computeDifferenceInterval(estimateDifference(b, a, unit))).toEqual(
          matchInterval(expect.closeTo(-value, 9), -high, -low),
        );
      }),
    );
  });
});

// A short form of bench/simulation.ts.
describe.each([
  [10, 600],
  [50, 400],
  [200, 300],
])('with clustered findings in %i pull requests', (pullRequests, trials) => {
  test('intervals cover at least 93%, and identical reviewers get a winner at most 5% of the time', () => {
    const { coverage, winners } = runSimulation({
      scenario: SCENARIOS.typical,
      pullRequests,
      lead: 1,
      trials,
      seed: 2027,
    });
    for (const [name, covered] of Object.entries(coverage)) expect(covered, name).toBeGreaterThanOrEqual(0.93);
    for (const [name, winnerRate] of Object.entries(winners)) expect(winnerRate, name).toBeLessThanOrEqual(0.05);
  });
});

test('a reviewer that finds twice the defects in 50 pull requests nearly always wins', () => {
  expect(
    runSimulation({ scenario: SCENARIOS.typical, pullRequests: 50, lead: 2, trials: 100, seed: 2027 }).power,
  ).toBeGreaterThan(0.9);
});

test.each(['log-normal, σ 1', '70% empty'])(
  'coverage and false winner rate hold in a scenario not used for calibration: %s',
  (distribution) => {
    for (const [name, rate] of Object.entries(
      runStressScenario({ distribution, pullRequests: 50, trials: 1000, seed: 2027 }),
    )) {
      if (name.startsWith('winner')) expect(rate, name).toBeLessThanOrEqual(0.05);
      else if (name !== 'has a defects interval') expect(rate, name).toBeGreaterThanOrEqual(0.93);
    }
  },
);
