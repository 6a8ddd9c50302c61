// Simulates a person who labels what the real queue lists, on an in-memory dataset with a known true difference.
import jStat from 'jstat';
import { compareReviewers } from '../../src/evaluation/compare.ts';
import { createRunProjector } from '../../src/evaluation/projections.ts';
import { buildQueue } from '../../src/evaluation/sampling/queue.ts';
import { PENDING_LABEL } from '../../src/labels/label.ts';
import { resolveChangeLabels, resolveDatasetLabels } from '../../src/labels/resolve.ts';
import { buildSampleRun } from './records.ts';
import { createSeededRandom } from './simulated-reviews.ts';

export const BATCH_SIZE = 20;
export const REVIEWERS = { a: 'a', b: 'b' };
const DETECTION_CORRELATION = 0.36;
const HUMAN = { id: 'simulated', kind: 'human' };
const JUDGE = { id: 'simulated-judge', kind: 'model' };
const TERM_COUNT = 500;

/** `sampleSize` draws a pull request's size, with a mean of 1. `judge` maps a problem to the predicted validity. */
export const REFERENCE_SCENARIO = {
  pullRequests: 1000,
  defects: 2,
  recall: { a: 0.4, b: 0.5 },
  sampleSize: (_random) => jStat.gamma.sample(2, 1 / 2),
  judge: null,
  /** The probability that a defect of a alone has the text of a false finding of b, where b has one. */
  wrongGroupRate: 0,
  /** Labels outside the queue, all in favour of a: before the first batch, and after each batch. */
  cherryPicks: { initial: 0, perBatch: 0 },
};

export const createAccurateJudge =
  (accuracy) =>
  (random, { isTrue }) =>
    isTrue === random() < accuracy;

/** 85% accurate, except that it accepts 60% of the false findings of a and rejects 40% of the true findings of b. */
export function predictWithBias(random, { isTrue, reviewers }) {
  const isFavoured = reviewers.includes('a');
  const errorRate = isTrue ? (isFavoured ? 0.15 : 0.4) : isFavoured ? 0.6 : 0.15;
  return isTrue === random() >= errorRate;
}

function samplePoisson(random, mean) {
  const sampleExponential = () => -Math.log(random());
  let count = 0;
  for (let time = sampleExponential(); time < mean; time += sampleExponential()) count++;
  return count;
}

/** Lists the distinct problems that the reviewers report on one pull request. */
function sampleProblems(random, scenario, thresholds) {
  const meanDefects = scenario.defects * scenario.sampleSize(random);
  const problems = [];
  for (let count = samplePoisson(random, meanDefects); count > 0; count--) {
    const ease = Math.sqrt(DETECTION_CORRELATION) * jStat.randn();
    const isDetected = (name) => ease + Math.sqrt(1 - DETECTION_CORRELATION) * jStat.randn() < thresholds[name];
    const reviewers = ['a', 'b'].filter(isDetected);
    if (reviewers.length > 0) problems.push({ isTrue: true, reviewers });
  }
  for (const name of ['a', 'b']) {
    for (let count = samplePoisson(random, meanDefects * scenario.recall[name]); count > 0; count--)
      problems.push({ isTrue: false, reviewers: [name] });
  }
  for (const [index, problem] of problems.entries())
    Object.assign(problem, { index, textIndex: index, findingIds: [] });
  const falseProblems = problems.filter(({ isTrue, reviewers }) => !isTrue && reviewers[0] === 'b');
  for (const problem of problems.filter(({ isTrue, reviewers }) => isTrue && String(reviewers) === 'a')) {
    if (falseProblems.length > 0 && random() < scenario.wrongGroupRate) falseProblems.pop().textIndex = problem.index;
  }
  return problems;
}

const projectRun = createRunProjector(() => null);
const RUN_TEMPLATES = {
  a: projectRun(buildSampleRun({ name: 'a' }).run),
  b: projectRun(buildSampleRun({ name: 'b' }).run),
};

/** Returns a dataset with no human label, and a function that gives findings their true labels. */
export function createSimulatedDataset(seed, overrides = {}) {
  const scenario = { ...REFERENCE_SCENARIO, ...overrides };
  const random = createSeededRandom(seed);
  // The first outputs of the generator are correlated between consecutive seeds.
  for (let count = 0; count < 10; count++) random();
  const thresholds = { a: jStat.normal.inv(scenario.recall.a, 0, 1), b: jStat.normal.inv(scenario.recall.b, 0, 1) };
  const runs = [];
  const modelRows = [];
  const problemByFindingId = new Map();
  for (let pullRequest = 1; pullRequest <= scenario.pullRequests; pullRequest++) {
    const problems = sampleProblems(random, scenario, thresholds);
    for (const problem of problems)
      Object.assign(problem, { pullRequest, prediction: scenario.judge?.(random, problem) });
    for (const name of ['a', 'b']) {
      const runId = `${seed}-${pullRequest}-${name}`;
      const reported = problems.filter(({ reviewers }) => reviewers.includes(name));
      const findings = reported.map((problem, index) => {
        const findingId = `${runId}:${index + 1}`;
        problem.findingIds.push(findingId);
        problemByFindingId.set(findingId, problem);
        if (scenario.judge)
          modelRows.push({ findingId, validity: problem.prediction ? 'TRUE' : 'FALSE', author: JUDGE });
        const title = `t${problem.textIndex % TERM_COUNT}`;
        const finding = {
          findingId,
          path: title,
          line: 1,
          title,
          explanation: title,
          severity: null,
          category: null,
          anchor: null,
        };
        return { finding, fingerprint: findingId, label: PENDING_LABEL, defectKeys: [] };
      });
      runs.push({
        directory: '',
        run: { ...RUN_TEMPLATES[name], runId, pullRequest, headSha: `${pullRequest}` },
        findings,
      });
    }
  }
  const dataset = resolveDatasetLabels(runs, { triage: modelRows, defects: [], missing: [] }, false);

  let clock = Date.parse('2027-02-01');
  /** `fields` override those of the true label. */
  function labelFindings(findingIds, fields = {}) {
    const at = new Date(clock++).toISOString();
    for (const findingId of findingIds) {
      const { isTrue, index, pullRequest } = problemByFindingId.get(findingId);
      const label = isTrue ? { validity: 'TRUE', defectIds: [`d${index}`] } : { validity: 'FALSE' };
      dataset.rowsByFinding.set(findingId, [{ findingId, ...label, author: HUMAN, at, ...fields }]);
      resolveChangeLabels(dataset.changes[pullRequest - 1], dataset.rowsByFinding, dataset.defects);
    }
  }
  const trueDifference = scenario.defects * (scenario.recall.a - scenario.recall.b);
  return { scenario, dataset, problemByFindingId, labelFindings, trueDifference };
}

/**
 * Labels the queue in batches until it is empty or `stopAtVerdict` applies, and returns the result of each look.
 * With `everyBatch`, it runs the whole of `compare` after each batch. Otherwise it looks only after the batches that
 * complete an interim analysis, and takes the verdict and the interval from the queue, which computes the same ones.
 */
export function simulateLabelling(seed, overrides, { everyBatch = false, stopAtVerdict = false } = {}) {
  const { scenario, dataset, problemByFindingId, labelFindings, trueDifference } = createSimulatedDataset(
    seed,
    overrides,
  );
  const favourableProblems = [...new Set(problemByFindingId.values())].filter(
    ({ isTrue, reviewers }) => String(reviewers) === (isTrue ? 'a' : 'b'),
  );
  const cherryPick = (count) => {
    for (const { findingIds } of favourableProblems.splice(0, count))
      if (!dataset.rowsByFinding.has(findingIds[0])) labelFindings(findingIds);
  };
  cherryPick(scenario.cherryPicks.initial);
  const looks = [];
  let decisionCount = 0;
  for (let queue = buildQueue(dataset, { reviewers: REVIEWERS }); queue.decisions.length > 0; ) {
    const batchCount = everyBatch ? 1 : Math.ceil(queue.decisionsToNextAnalysis / BATCH_SIZE) || 1;
    for (const { findingIds } of queue.decisions.slice(0, batchCount * BATCH_SIZE)) {
      labelFindings(findingIds);
      // A wrong group holds two problems, and takes two decisions.
      decisionCount += new Set(findingIds.map((findingId) => problemByFindingId.get(findingId))).size;
      if (decisionCount % BATCH_SIZE === 0) cherryPick(scenario.cherryPicks.perBatch);
    }
    queue = buildQueue(dataset, { reviewers: REVIEWERS });
    const { verdict, difference } = everyBatch ? compareReviewers(dataset, REVIEWERS) : queue;
    looks.push({
      decisionCount,
      verdict,
      isCovered: difference.low <= trueDifference && trueDifference <= difference.high,
    });
    if (stopAtVerdict && verdict !== 'inconclusive') break;
  }
  return looks;
}
