// Scenarios that were not used to calibrate the confidence levels. They share no code with simulated-reviews.ts but the seeding.
import jStat from 'jstat';
import {
  computeDifferenceInterval,
  computePoissonScoreInterval,
  computeWilsonInterval,
  estimateDifference,
  MIN_PULL_REQUESTS,
} from '../../src/stats/intervals.ts';
import { createSeededRandom } from './simulated-reviews.ts';
import { computeTrueRates, containsValue } from './simulation.ts';

const sampleLogNormal = (sigma) => Math.exp(jStat.normal.sample(-(sigma ** 2) / 2, sigma));
const createZeroInflatedSampler = (probability) => (random) => (random() < probability ? 1 / probability : 0);

/** The size of a pull request, with a mean of 1. */
export const SIZE_DISTRIBUTIONS = {
  'Pareto, α 2.2': (random) => (random() ** (-1 / 2.2) * 1.2) / 2.2,
  'log-normal, σ 1': () => sampleLogNormal(1),
  'log-normal, σ 1.5': () => sampleLogNormal(1.5),
  '70% empty': createZeroInflatedSampler(0.3),
  '85% empty': createZeroInflatedSampler(0.15),
  '95% empty': createZeroInflatedSampler(0.05),
};

/** Two defects on average. `strong` finds 60%, `baseline` and `replica` 40%; `steady` has the same mean at any size. */
function samplePullRequest(random, size) {
  const samplePoisson = (mean) => {
    const sampleExponential = () => -Math.log(random());
    let events = 0;
    for (let time = sampleExponential(); time < mean; time += sampleExponential()) events++;
    return events;
  };
  const known = samplePoisson(2 * size);
  const recallFactor = 0.4 + 1.2 * random();
  const sampleFoundCount = (recall) =>
    Array.from({ length: known }, random).filter((draw) => draw < recall * recallFactor).length;
  const strong = sampleFoundCount(0.6);
  return {
    ...{
      one: 1,
      known,
      strong,
      baseline: sampleFoundCount(0.4),
      replica: sampleFoundCount(0.4),
      steady: samplePoisson(0.8),
    },
    reported: strong + samplePoisson(2 * size * random()),
    expensive: 0.02 + 0.1 * size * sampleLogNormal(0.3),
    cheap: 0.01 + 0.02 * size * sampleLogNormal(0.3),
  };
}

function runTrial(rows) {
  const getTerms = (numeratorKey, denominatorKey = 'one') =>
    rows.map((row) => ({ numerator: row[numeratorKey], denominator: row[denominatorKey] }));
  const computeInterval = (a, b, unit, denominatorKey) => {
    const estimate = estimateDifference(getTerms(a, denominatorKey), getTerms(b, denominatorKey), unit);
    return estimate && computeDifferenceInterval(estimate);
  };
  const hasWinner = (a, b) =>
    rows.filter((row) => row[a] !== row[b]).length >= MIN_PULL_REQUESTS &&
    containsValue(computeInterval(a, b, 'count'), 0) === false;
  return {
    precision: containsValue(computeWilsonInterval(getTerms('strong', 'reported')), 1.2 / 2.2),
    recall: containsValue(computeWilsonInterval(getTerms('strong', 'known')), 0.6),
    'has a defects interval': Number.isFinite(computePoissonScoreInterval(getTerms('strong')).high),
    defects: containsValue(computePoissonScoreInterval(getTerms('strong')), 1.2),
    'Δ defects': containsValue(computeInterval('strong', 'baseline', 'count'), 0.4),
    'Δ recall': containsValue(computeInterval('strong', 'baseline', 'rate', 'known'), 0.2),
    'Δ cost': containsValue(computeInterval('expensive', 'cheap', 'usd'), 0.09),
    'winner, identical': hasWinner('baseline', 'replica'),
    'winner, steady against bursty': hasWinner('baseline', 'steady'),
  };
}

/** Returns the coverage of each interval, and the false winner rate between equal reviewers. */
export function runStressScenario({ distribution, pullRequests, trials, seed }) {
  const random = createSeededRandom(seed);
  const sampleRow = () => samplePullRequest(random, SIZE_DISTRIBUTIONS[distribution](random));
  return computeTrueRates(
    Array.from({ length: trials }, () => runTrial(Array.from({ length: pullRequests }, sampleRow))),
  );
}
