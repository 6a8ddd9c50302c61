// Usage: node bench/sampling.ts [--datasets N] [--pull-requests N] [--seed N] [--every-batch] [ROW...]
// Prints the tables of docs/methodology/sampling.md. The same seed gives the same rows.
import { parseArgs } from 'node:util';
import { createAccurateJudge, predictWithBias, simulateLabelling } from '../__tests__/support/labelling-simulation.ts';
import { SIZE_DISTRIBUTIONS } from '../__tests__/support/stress-scenarios.ts';

const EQUAL = { recall: { a: 0.4, b: 0.4 } };
const ROWS: Record<string, object> = {
  'no-judge': {},
  'judge-85': { judge: createAccurateJudge(0.85) },
  'judge-95': { judge: createAccurateJudge(0.95) },
  equal: EQUAL,
  'equal-judge-95': { ...EQUAL, judge: createAccurateJudge(0.95) },
  'equal-random-judge': { ...EQUAL, judge: createAccurateJudge(0.5) },
  'equal-biased-judge': { ...EQUAL, judge: predictWithBias },
  'equal-wrong-groups': { ...EQUAL, judge: createAccurateJudge(0.85), wrongGroupRate: 0.3 },
  'equal-cherry-picked': { ...EQUAL, cherryPicks: { initial: 50, perBatch: 5 } },
  'equal-sparse': { ...EQUAL, defects: 0.4, sampleSize: (random: () => number) => -Math.log(random()) },
  'equal-heavy-tailed': { ...EQUAL, sampleSize: SIZE_DISTRIBUTIONS['log-normal, σ 1.5'] },
};
/** Separates the seeds of the rows, so that they are independent. */
const ROW_SEED_STRIDE = 100_000;

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    datasets: { type: 'string', default: '1000' },
    'pull-requests': { type: 'string', default: '1000' },
    seed: { type: 'string', default: '50000000' },
    'every-batch': { type: 'boolean', default: false },
  },
});
const datasetCount = Number(values.datasets);
const pullRequests = Number(values['pull-requests']);
const formatRate = (count: number, total = datasetCount): string => `${((100 * count) / total).toFixed(1)}%`;

for (const name of positionals.length > 0 ? positionals : Object.keys(ROWS)) {
  const rowIndex = Object.keys(ROWS).indexOf(name);
  if (rowIndex < 0) throw new Error(`Unknown row "${name}". The rows are: ${Object.keys(ROWS).join(', ')}.`);
  const isEqual = name.startsWith('equal');
  const options = { everyBatch: values['every-batch'], stopAtVerdict: !isEqual };
  const results = Array.from({ length: datasetCount }, (_, index) => {
    const seed = Number(values.seed) + rowIndex * ROW_SEED_STRIDE + index;
    const looks = simulateLabelling(seed, { ...ROWS[name], pullRequests }, options);
    const decisionCount = looks.find(({ verdict }) => verdict !== 'inconclusive')?.decisionCount ?? Infinity;
    return { decisionCount, isCovered: looks.every(({ isCovered }) => isCovered) };
  });
  const counts = results.map(({ decisionCount }) => decisionCount).sort((a, b) => a - b);
  const formatShare = (limit: number): string => formatRate(counts.filter((count) => count <= limit).length);
  const cells = isEqual
    ? [`winner ${formatShare(Number.MAX_VALUE)}`]
    : [
        `median ${counts[Math.floor(datasetCount / 2)]}`,
        ...[100, 180, 280, 440].map((limit) => `by ${limit}: ${formatShare(limit)}`),
      ];
  const coverage = `covered at every look ${formatRate(results.filter(({ isCovered }) => isCovered).length)}`;
  console.log(
    `| ${[name, `${datasetCount} datasets of ${pullRequests} pull requests`, ...cells, coverage].join(' | ')} |`,
  );
}
