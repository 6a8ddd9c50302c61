// Usage: node bench/ranking-simulation.ts [TRIALS]. Prints the table of docs/methodology/ranking.md, from fixed seeds.
import { BASELINE, createSeededRandom, SCENARIOS, simulateDataset } from '../__tests__/support/simulated-reviews.ts';
import { selectRuns } from '../src/evaluation/evaluation-dataset.ts';
import type { EvaluationDataset } from '../src/evaluation/projections.ts';
import { type RankingEntry, rankReviewers } from '../src/evaluation/ranking.ts';
import { groupRunsByReviewer } from '../src/evaluation/reviewers.ts';

const REVIEWER_COUNT = 12;
const SIZES = [30, 100];
const trialCount = Number(process.argv[2] ?? 200);

function rankDataset(dataset: EvaluationDataset): RankingEntry[] {
  const reviewers = groupRunsByReviewer(selectRuns(dataset, {}));
  return rankReviewers(dataset, reviewers, { metric: 'defects', filter: {}, getSeverity: () => undefined }).ranking;
}

/** Reviewer r0 finds `lead` times the defects of the others. */
function simulateRankings(scenario: object, pullRequestCount: number, lead: number, count: number): RankingEntry[][] {
  const random = createSeededRandom(2000 + pullRequestCount);
  const reviewers = Object.fromEntries(
    Array.from({ length: REVIEWER_COUNT }, (_, index) => [
      `r${index}`,
      { ...BASELINE, recall: BASELINE.recall * (index === 0 ? lead : 1) },
    ]),
  );
  return Array.from({ length: count }, () =>
    rankDataset(simulateDataset(random, scenario, reviewers, pullRequestCount)),
  );
}

console.log(
  '| scenario | pull requests | equal reviewers: any "better than" | twice the defects: others beaten, of 11 |',
);
console.log('| --- | --: | --: | --: |');
for (const [name, scenario] of Object.entries(SCENARIOS)) {
  for (const size of SIZES) {
    const errorCount = simulateRankings(scenario, size, 1, trialCount).filter((ranking) =>
      ranking.some(({ betterThan }) => betterThan.length > 0),
    ).length;
    const rankings = simulateRankings(scenario, size, 2, Math.ceil(trialCount / 10));
    const wins = rankings.flat().flatMap(({ id, betterThan }) => (id === 'r0' ? betterThan : []));
    console.log(
      `| ${name} | ${size} | ${errorCount} of ${trialCount} | ${(wins.length / rankings.length).toFixed(1)} |`,
    );
  }
}
