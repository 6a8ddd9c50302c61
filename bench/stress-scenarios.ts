// Usage: node bench/stress-scenarios.ts. Prints the last table of docs/methodology/intervals.md, from fixed seeds.
import { runStressScenario, SIZE_DISTRIBUTIONS } from '../__tests__/support/stress-scenarios.ts';

const rows = Object.keys(SIZE_DISTRIBUTIONS).flatMap((distribution) =>
  [10, 50, 200].map((pullRequests) => {
    const rates = runStressScenario({ distribution, pullRequests, trials: 2000, seed: 86_413 + pullRequests });
    const percents = Object.entries<number>(rates).map(([name, rate]) => [
      name,
      Number.isNaN(rate) ? '–' : `${(100 * rate).toFixed(1)}%`,
    ]);
    return { 'size of a pull request': distribution, 'pull requests': pullRequests, ...Object.fromEntries(percents) };
  }),
);
const header = Object.keys(rows[0]);
for (const cells of [header, header.map((_, index) => (index ? '--:' : '---')), ...rows.map(Object.values)]) {
  console.log(`| ${cells.join(' | ')} |`);
}
