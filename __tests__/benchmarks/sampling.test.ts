// Estimates from a quarter of the labels of the public sets, against the fully labelled values.
// The Martian reference is model-labelled. Its rows are treated as labels by a person only in memory.
import path from 'node:path';
import { expect, test } from 'vitest';
import { compareReviewers } from '../../src/evaluation/compare.ts';
import { readEvaluationDataset } from '../../src/evaluation/evaluation-dataset.ts';
import { buildReport } from '../../src/evaluation/report.ts';
import { buildQueue } from '../../src/evaluation/sampling/queue.ts';
import { listJudges } from '../../src/importers/martian.ts';
import { resolveChangeLabels } from '../../src/labels/resolve.ts';
import { createCosineScorer } from '../../src/matching/similarity.ts';
import { runCli } from '../support/bundle.ts';
import { createScratchDirectory } from '../support/scratch.ts';

const directory = process.env.REVIEWSET_BENCHMARKS;
if (!directory) throw new Error('Set REVIEWSET_BENCHMARKS to a directory with martian/, aacr/ and expected.json.');
const MIN_COVERAGE = 0.93;
const REPORT_KEYS = ['defectsPerChange', 'falsePerChange', 'precision', 'recall'];
const COMPARED_METRICS = ['defects', 'false-findings', 'precision', 'recall'];

async function importDataset(source, ...flags) {
  const dataset = createScratchDirectory();
  const { code, stderr } = await runCli([
    'import',
    source,
    path.resolve(directory, source),
    ...flags,
    '--dataset',
    dataset,
  ]);
  expect(code, stderr).toBe(0);
  return { ...readEvaluationDataset(dataset, () => null, true), modelLabels: false, modelRowsByFinding: new Map() };
}

/** Each judge extracts its own findings, so a finding gets the label of the most similar one in the same review. */
function addPredictions(dataset, predictorDataset) {
  const getReviewKey = ({ run }) => `${run.imported.url} ${run.reviewer.name}`;
  const findingsByReview = new Map(predictorDataset.runs.map((run) => [getReviewKey(run), run.findings]));
  for (const run of dataset.runs) {
    const candidates = findingsByReview.get(getReviewKey(run)) ?? [];
    const computeCosines = createCosineScorer([...candidates, ...run.findings].map(({ finding }) => finding));
    run.findings.forEach(({ finding: { findingId } }, index) => {
      const cosines = computeCosines(candidates.length + index).slice(0, candidates.length);
      const validity = candidates[cosines.indexOf(Math.max(...cosines))]?.label.validity;
      if (validity)
        dataset.modelRowsByFinding.set(findingId, [
          { findingId, validity, author: { id: 'predictor', kind: 'model' } },
        ]);
    });
  }
}

/** Calls `evaluate` while only the first quarter of the queue's decisions have their labels. */
function evaluateOnQuarter(dataset, reviewers, evaluate) {
  const setRows = (rowsByFinding) => {
    for (const change of dataset.changes) resolveChangeLabels(change, rowsByFinding, dataset.defects);
  };
  const rowsByFinding = new Map();
  setRows(rowsByFinding);
  const quarter = Math.ceil(buildQueue(dataset, { reviewers }).decisions.length / 4);
  const seenIds = new Set();
  // The queue is read again after each batch, because a TRUE label can add decisions on suspected duplicates.
  while (seenIds.size < quarter) {
    const unseen = buildQueue(dataset, { reviewers }).decisions.filter(({ findingIds }) => !seenIds.has(findingIds[0]));
    for (const { findingIds } of unseen.slice(0, Math.min(Math.ceil(quarter / 8), quarter - seenIds.size))) {
      seenIds.add(findingIds[0]);
      for (const findingId of findingIds) rowsByFinding.set(findingId, dataset.rowsByFinding.get(findingId) ?? []);
    }
    setRows(rowsByFinding);
  }
  const result = evaluate();
  setRows(dataset.rowsByFinding);
  return result;
}

/** `pairs` has an interval from the sample and the fully labelled value of the same quantity. */
function expectCoverage(name, pairs, minCount) {
  const coveredCount = pairs.filter(([{ low, high }, { value }]) => low - 1e-9 <= value && value <= high + 1e-9).length;
  console.log(`${name}: ${coveredCount} of ${pairs.length} estimates cover the fully labelled value`);
  expect(pairs.length).toBeGreaterThanOrEqual(minCount);
  expect(coveredCount / pairs.length).toBeGreaterThanOrEqual(MIN_COVERAGE);
}

function listReportEstimates(dataset) {
  const complete = buildReport(dataset).reviewers;
  return evaluateOnQuarter(dataset, null, () => buildReport(dataset)).reviewers.flatMap((reviewer, index) =>
    REPORT_KEYS.filter((key) => reviewer[key]?.isEstimated && complete[index][key].value !== null).map((key) => [
      reviewer[key],
      complete[index][key],
    ]),
  );
}

test('Martian, with one judge as the reference and another as the predictor', async () => {
  const [reference, predictor] = listJudges(path.resolve(directory, 'martian'));
  const dataset = await importDataset('martian', '--judge', reference);
  addPredictions(dataset, await importDataset('martian', '--judge', predictor));
  expectCoverage(`Martian report, ${reference} predicted by ${predictor}`, listReportEstimates(dataset), 20);

  const names = [...new Set(dataset.runs.map(({ run }) => run.reviewer.name))].sort();
  const differences = names.slice(1).flatMap((b, index) => {
    const reviewers = { a: names[index], b };
    const complete = compareReviewers(dataset, reviewers).metrics;
    const sampled = evaluateOnQuarter(dataset, reviewers, () => compareReviewers(dataset, reviewers).metrics);
    return COMPARED_METRICS.filter((name) => sampled[name].a?.isEstimated).map((name) => [
      sampled[name].difference,
      complete[name].difference,
    ]);
  });
  expectCoverage('Martian differences', differences, 10);
}, 300_000);

test('AACR, with no judge', async () => {
  expectCoverage('AACR report', listReportEstimates(await importDataset('aacr')), 4);
}, 300_000);
