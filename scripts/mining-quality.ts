// Usage: node scripts/mining-quality.ts ORACLE.json CLONES_DIRECTORY
// Measures blame tracing on [{repository, fixSha, introducingShas}], leaving one repository out at a time, and prints
// the weights fitted on all of them. CLONES_DIRECTORY has a full clone of each repository, named without its owner.
import { readFileSync } from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { type Commit, readCommitGraph } from '../src/git/history.ts';
import { Repository } from '../src/git/repository.ts';
import { FixAnalyzer } from '../src/mining/fix-analyzer.ts';
import { CONFIDENT_PROBABILITY, MIN_PROBABILITY } from '../src/mining/ranking.ts';
import { groupBy } from '../src/util/collections.ts';

interface OracleEntry {
  repository: string;
  fixSha: string;
  introducingShas: string[];
}

/** One fix. The last alternative is "none of the suspects", and the last feature is its indicator. */
interface Example extends OracleEntry {
  alternatives: { features: number[]; isCorrect: boolean }[];
}

const L2_PENALTY = 0.5;
const ITERATION_COUNT = 600;
const [oracleFile = '', clonesDirectory = ''] = process.argv.slice(2);
let featureNames: string[] = [];

async function readExamples(name: string, entries: OracleEntry[]): Promise<Example[]> {
  const { signal } = new AbortController();
  const host = { env: process.env, temporaryDirectory: os.tmpdir(), cacheDirectory: '', signal, notify: console.error };
  const repository = new Repository({ directory: path.join(clonesDirectory, path.basename(name)) }, host);
  const options = await repository.getReadOptions(signal);
  const graph = await readCommitGraph(
    entries.map(({ fixSha }) => fixSha),
    options,
  );
  const analyzer = new FixAnalyzer(graph, options);
  const fixes = await analyzer.analyzeFixes(
    await analyzer.readFixes(entries.map(({ fixSha }) => graph.get(fixSha) as Commit)),
  );
  repository.close();
  featureNames = Object.keys(fixes[0]?.suspects[0]?.features ?? {});
  return entries.map((entry, index) => {
    const suspects = (fixes[index]?.suspects ?? []).map(({ commit, features }) => ({
      features: [...Object.values(features), 0],
      isCorrect: entry.introducingShas.includes(commit.sha),
    }));
    const none = {
      features: [...featureNames.map(() => 0), 1],
      isCorrect: !suspects.some(({ isCorrect }) => isCorrect),
    };
    return { ...entry, alternatives: [...suspects, none] };
  });
}

function computeProbabilities({ alternatives }: Example, weights: number[]): number[] {
  const odds = alternatives.map(({ features }) =>
    Math.exp(features.reduce((score, value, index) => score + value * (weights[index] ?? 0), 0)),
  );
  const totalOdds = odds.reduce((sum, value) => sum + value, 0);
  return odds.map((value) => value / totalOdds);
}

/** Maximises the penalised log-likelihood by gradient ascent with momentum. */
function fitWeights(examples: Example[]): number[] {
  let weights = Array.from({ length: featureNames.length + 1 }, () => 0);
  let velocity = [...weights];
  for (let iteration = 0; iteration < ITERATION_COUNT; iteration++) {
    const gradient = weights.map((weight) => -L2_PENALTY * weight);
    for (const example of examples) {
      const probabilities = computeProbabilities(example, weights);
      const correctCount = example.alternatives.filter(({ isCorrect }) => isCorrect).length;
      example.alternatives.forEach(({ features, isCorrect }, alternative) => {
        const residual = Number(isCorrect) / correctCount - (probabilities[alternative] ?? 0);
        features.forEach((value, index) => {
          gradient[index] = (gradient[index] ?? 0) + residual * value;
        });
      });
    }
    velocity = velocity.map((value, index) => 0.9 * value + (0.3 * (gradient[index] ?? 0)) / examples.length);
    weights = weights.map((weight, index) => weight + (velocity[index] ?? 0));
  }
  return weights;
}

function predictLink(example: Example, weights: number[]) {
  const probabilities = computeProbabilities(example, weights).slice(0, -1);
  const probability = Math.max(0, ...probabilities);
  const isCorrect = example.alternatives[probabilities.indexOf(probability)]?.isCorrect ?? false;
  return { probability, isCorrect, expectedCount: example.introducingShas.length };
}

function computeMetrics(predictions: ReturnType<typeof predictLink>[]): Record<string, number> {
  const selectLinks = (threshold: number) => predictions.filter(({ probability }) => probability >= threshold);
  const countCorrect = (links: typeof predictions): number => links.filter(({ isCorrect }) => isCorrect).length;
  const [links, confidentLinks] = [selectLinks(MIN_PROBABILITY), selectLinks(CONFIDENT_PROBABILITY)];
  const expectedCount = predictions.reduce((sum, prediction) => sum + prediction.expectedCount, 0);
  const metrics = {
    fixes: predictions.length,
    precision: countCorrect(links) / links.length,
    recall: countCorrect(links) / expectedCount,
    f1: (2 * countCorrect(links)) / (links.length + expectedCount),
    confidentPrecision: countCorrect(confidentLinks) / confidentLinks.length,
    confidentCoverage: confidentLinks.length / predictions.length,
  };
  return Object.fromEntries(Object.entries(metrics).map(([name, value]) => [name, Number(value.toFixed(3))]));
}

const oracle: OracleEntry[] = JSON.parse(readFileSync(oracleFile, 'utf8'));
const examples: Example[] = [];
for (const [name, entries] of groupBy(oracle, ({ repository }) => repository)) {
  examples.push(...(await readExamples(name, entries)));
}
const folds = Array.from(
  groupBy(examples, ({ repository }) => repository),
  ([name, heldOut]) => {
    const weights = fitWeights(examples.filter(({ repository }) => repository !== name));
    return { name, predictions: heldOut.map((example) => predictLink(example, weights)) };
  },
);
folds.push({ name: 'all', predictions: folds.flatMap(({ predictions }) => predictions) });
console.table(Object.fromEntries(folds.map(({ name, predictions }) => [name, computeMetrics(predictions)])));
console.log(
  fitWeights(examples).map((weight, index) => `${featureNames[index] ?? 'no suspect'}: ${weight.toFixed(2)}`),
);
