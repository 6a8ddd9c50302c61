// Ranks reviewers by all their paired comparisons. Holm's step-down procedure (Holm 1979, A Simple Sequentially
// Rejective Multiple Test Procedure) limits the probability of any false "better than" to FAMILY_ERROR_RATE.
import type { RunFilter } from '../dataset/filter.ts';
import { sum } from '../stats/intervals.ts';
import { scorePairsWithSample } from './comparison-scores.ts';
import { METRICS, type MetricName } from './metrics.ts';
import { compareOnMetric, type MetricComparison, type PairedScores, pairRuns } from './paired-comparison.ts';
import type { EvaluationDataset } from './projections.ts';
import { countLostData, type ReviewerRuns } from './reviewers.ts';
import { type SeverityLookup, selectKnownDefects } from './score.ts';

const FAMILY_ERROR_RATE = 0.05;

/** The metrics on which a loss offsets a lead on another metric. */
export const TRADE_OFF_METRICS: readonly MetricName[] = ['defects', 'false-findings', 'cost', 'failure-rate'];

export interface RankingEntry {
  id: string;
  /** In ranking order. */
  betterThan: string[];
}

/** The first-ranked reviewer is significantly worse than `other` on `metric`. */
export interface TradeOff {
  metric: MetricName;
  other: string;
  /** The two values on their shared changes. */
  value: number;
  otherValue: number;
}

export interface Ranking {
  /** Best first. Reviewers that cannot be compared with any other are last. */
  ranking: RankingEntry[];
  /** No reviewer is better than one in its own tier, and each is worse than at least one in the previous tier. */
  tiers: string[][];
  /** For each metric, the highest-ranked reviewer that is better on it than the leader. */
  tradeOffs: TradeOff[];
}

export interface RankingOptions {
  metric: MetricName;
  filter: RunFilter;
  getSeverity: SeverityLookup;
}

interface ReviewerPair {
  a: string;
  b: string;
  scores: PairedScores;
  /** At FAMILY_ERROR_RATE, without correction. */
  comparison: MetricComparison;
}

type Win = Record<'winner' | 'loser', string>;

function compareAllPairs(
  dataset: EvaluationDataset,
  reviewers: readonly ReviewerRuns[],
  { metric, filter, getSeverity }: RankingOptions,
): ReviewerPair[] {
  return reviewers.flatMap((a, index) =>
    reviewers.slice(index + 1).flatMap((b) => {
      const { pairs } = pairRuns(a, b);
      if (pairs.length === 0) return [];
      const identities = [a.identity, b.identity];
      const context = { knownDefects: selectKnownDefects(dataset.defects, identities), getSeverity };
      const lostData = countLostData(dataset, identities, filter);
      const scores = scorePairsWithSample(dataset, pairs, METRICS[metric], context, lostData).pairedScores;
      const comparison = compareOnMetric(scores, METRICS[metric], FAMILY_ERROR_RATE);
      return comparison ? { a: a.id, b: b.id, scores, comparison } : [];
    }),
  );
}

/** Tests every undecided pair at FAMILY_ERROR_RATE / the number of undecided pairs, until no further pair is decided. */
function findWins(pairs: readonly ReviewerPair[], metric: MetricName): Win[] {
  const wins: Win[] = [];
  let candidates = pairs.filter(({ comparison }) => comparison.verdict !== 'inconclusive');
  for (let previousCount = -1; wins.length > previousCount; ) {
    previousCount = wins.length;
    const significanceLevel = FAMILY_ERROR_RATE / (pairs.length - previousCount);
    candidates = candidates.filter(({ a, b, scores }) => {
      const verdict = compareOnMetric(scores, METRICS[metric], significanceLevel)?.verdict ?? 'inconclusive';
      if (verdict !== 'inconclusive') wins.push(verdict === 'a' ? { winner: a, loser: b } : { winner: b, loser: a });
      return verdict === 'inconclusive';
    });
  }
  return wins;
}

/** Each tier has the reviewers that none of the remaining ones beats or, in a cycle, that the fewest beat. */
export function groupIntoTiers(ids: readonly string[], wins: readonly Win[]): string[][] {
  const tiers: string[][] = [];
  const remaining = new Set(ids);
  while (remaining.size > 0) {
    const lossCounts = [...remaining].map((id) =>
      sum(wins, ({ winner, loser }) => Number(loser === id && remaining.has(winner))),
    );
    const minLossCount = Math.min(...lossCounts);
    const tier = [...remaining].filter((_, index) => lossCounts[index] === minLossCount);
    for (const id of tier) remaining.delete(id);
    tiers.push(tier);
  }
  return tiers;
}

/** Sorts the reviewers of `pairs` by their mean paired difference from all reviewers, best first. */
function sortByMeanDifference(pairs: readonly ReviewerPair[], metric: MetricName): string[] {
  const sign = METRICS[metric].higherIsBetter ? 1 : -1;
  const differences = new Map<string, number[]>();
  for (const { a, b, comparison } of pairs) {
    const difference = sign * comparison.difference.value;
    // The initial 0 is the reviewer's difference from itself.
    differences.set(a, [...(differences.get(a) ?? [0]), difference]);
    differences.set(b, [...(differences.get(b) ?? [0]), -difference]);
  }
  return [...differences]
    .map(([id, values]) => ({ id, mean: sum(values, (value) => value) / values.length }))
    .sort((first, second) => second.mean - first.mean)
    .map(({ id }) => id);
}

/** Bonferroni-corrected for the number of the leader's pairs. `ids` is in ranking order. */
function findTradeOffs(
  pairs: readonly ReviewerPair[],
  [leader, ...others]: string[],
  rankedMetric: MetricName,
): TradeOff[] {
  const leaderPairs = others.flatMap((other) =>
    pairs.filter(({ a, b }) => (a === leader && b === other) || (a === other && b === leader)),
  );
  return TRADE_OFF_METRICS.filter((metric) => metric !== rankedMetric).flatMap((metric) => {
    for (const pair of leaderPairs) {
      const [side, otherSide] = pair.a === leader ? (['a', 'b'] as const) : (['b', 'a'] as const);
      const result = compareOnMetric(pair.scores, METRICS[metric], FAMILY_ERROR_RATE / leaderPairs.length);
      if (result?.verdict !== otherSide) continue;
      const [value, otherValue] = [result[side].value, result[otherSide].value];
      if (value !== null && otherValue !== null) return { metric, other: pair[otherSide], value, otherValue };
    }
    return [];
  });
}

const hasValues = ({ comparison: { a, b, verdict } }: ReviewerPair): boolean =>
  verdict !== 'inconclusive' || !(a.awaits || b.awaits);

const hasOutput = ({ runsByChange }: ReviewerRuns): boolean =>
  [...runsByChange.values()].some((runs) =>
    runs.some(({ run }) => run.status === 'completed' || run.status === 'partial'),
  );

export function rankReviewers(
  dataset: EvaluationDataset,
  reviewers: readonly ReviewerRuns[],
  options: RankingOptions,
): Ranking {
  const pairs = compareAllPairs(dataset, reviewers, options);
  const wins = findWins(pairs, options.metric);
  // Otherwise a reviewer whose runs all failed is in the top tier until there are enough changes to beat it.
  const unrankedIds = reviewers
    .filter((reviewer) => !hasOutput(reviewer) && !wins.some(({ loser }) => loser === reviewer.id))
    .map(({ id }) => id);
  const rankedPairs = pairs.filter(
    (pair) => hasValues(pair) && !unrankedIds.includes(pair.a) && !unrankedIds.includes(pair.b),
  );
  const tiers = groupIntoTiers(sortByMeanDifference(rankedPairs, options.metric), wins);
  const rankedIds = tiers.flat();
  const ids = [...new Set([...rankedIds, ...reviewers.map(({ id }) => id)])];
  const ranking = ids.map((id) => {
    const losers = new Set(wins.filter(({ winner }) => winner === id).map(({ loser }) => loser));
    return { id, betterThan: rankedIds.filter((other) => losers.has(other)) };
  });
  const hasLeader = Boolean(ranking[0]?.betterThan.length);
  return { ranking, tiers, tradeOffs: hasLeader ? findTradeOffs(pairs, rankedIds, options.metric) : [] };
}
