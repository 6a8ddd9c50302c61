// Usage: node bench/simulation.ts [TRIALS]. Prints the tables of docs/methodology/intervals.md. The same seeds give the same tables.
import { SCENARIOS } from '../__tests__/support/simulated-reviews.ts';
import { runSimulation } from '../__tests__/support/simulation.ts';

const SIZES = [10, 50, 200];
const LEADS = [1.25, 1.5, 2];
const INTERVALS = {
  precision: 'precision',
  recall: 'recall',
  defects: 'defects',
  defectsDifference: 'Δ defects',
  precisionDifference: 'Δ precision',
  recallDifference: 'Δ recall',
};
const trials = Number(process.argv[2] ?? 2000);

const formatPercent = (rate: number): string => (Number.isNaN(rate) ? '–' : `${(100 * rate).toFixed(1)}%`);
const printRow = (...cells: (string | number)[]): void => console.log(`| ${cells.join(' | ')} |`);

function printHeader(...columns: string[]): void {
  printRow('scenario', 'pull requests', ...columns);
  printRow('---', '--:', ...columns.map(() => '--:'));
}

const settings = Object.entries(SCENARIOS).flatMap(([name, scenario]) =>
  SIZES.map((pullRequests) => ({ name, scenario, pullRequests, seed: 1000 + pullRequests })),
);

console.log(`Identical reviewers, ${trials} datasets a row: coverage of each interval.\n`);
printHeader(...Object.values(INTERVALS), 'winner on defects', 'worst other metric');
for (const setting of settings) {
  const { coverage, winners } = runSimulation({ ...setting, lead: 1, trials });
  const { defects, ...others } = winners;
  const rates = [
    ...Object.keys(INTERVALS).map((name) => coverage[name]),
    defects,
    Math.max(...Object.values<number>(others)),
  ];
  printRow(setting.name, setting.pullRequests, ...rates.map(formatPercent));
}

console.log(`\nOne reviewer finds more defects, ${trials / 4} datasets a cell: how often it was named the winner.\n`);
printHeader(...LEADS.map((lead) => `${lead} times`), 'least coverage of Δ defects');
for (const setting of settings) {
  const results = LEADS.map((lead) => runSimulation({ ...setting, lead, trials: trials / 4 }));
  const minCoverage = Math.min(...results.map(({ coverage }) => coverage.defectsDifference));
  printRow(
    setting.name,
    setting.pullRequests,
    ...[...results.map(({ power }) => power), minCoverage].map(formatPercent),
  );
}
