import { describe, expect, test } from 'vitest';
import { countExpectedReviews, extractReviewJobs } from '../../src/collect/missing-runs.ts';
import { readBatches } from '../../src/dataset/batches.ts';
import { readRuns } from '../../src/dataset/read-runs.ts';
import { importRuns } from '../../src/importers/runs.ts';
import { computeFindingReference } from '../../src/records/ids.ts';
import { filterStillMissing } from '../../src/records/run.ts';
import { createUser, getTimestampDaysAgo, publishRun } from '../support/fake-github/actions-history.ts';
import { startCollectScenario } from './scenario.ts';

const STEP = 'Run acme/reviewset@v1';
const WORKFLOW = 'jobs:\n  test:\n    steps: [{run: npm test}]\n  review:\n    steps: [{uses: acme/reviewset@v1}]\n';

function buildJob(name, conclusion, steps = {}, rest = {}) {
  const listed = Object.entries({ 'Set up job': 'success', ...steps });
  return { name, conclusion, steps: listed.map(([name, conclusion]) => ({ name, conclusion })), ...rest };
}
const buildReviewJob = (conclusion, name = 'review', rest = {}) =>
  buildJob(name, conclusion, { [STEP]: conclusion }, rest);
function readMissingRuns(dataset) {
  const runs = Array.from(readRuns(dataset), ({ run }) => run);
  return filterStillMissing(readBatches(dataset, 'missing'), runs);
}

async function startWorkflowScenario(text = WORKFLOW) {
  const scenario = await startCollectScenario();
  scenario.github.workflows.push({ name: 'Review', file: 'review.yml', text });
  return scenario;
}

describe('countExpectedReviews', () => {
  const formatExpression = (source) => `\${{ ${source} }}`;
  const steps = [{ name: `Ask ${formatExpression('matrix.model')}`, uses: 'acme/reviewset@v1' }];
  const file = {
    jobs: { ai: { name: `AI [${formatExpression('matrix.os')}]`, steps }, local: { steps: [{ uses: './' }] } },
  };
  const reviewJobs = extractReviewJobs(file, new Set(['local', 'shared']));

  test.each([
    ['a named step', buildJob('AI [linux]', 'failure', { 'Ask x': 'failure', 'Post Ask x': 'success' }), 1],
    ['an unnamed step in any job', buildReviewJob('cancelled', 'other'), 1],
    [
      'a step skipped after an earlier failure',
      buildJob('AI [a]', 'failure', { Build: 'failure', 'Ask x': 'skipped' }),
      1,
    ],
    ['a failed set-up', buildJob('AI [a]', 'failure', { 'Set up job': 'failure' }), 1],
    ['a job known from its runs', buildJob('local (linux, 20)', 'failure'), 1],
    ['a job of a reusable workflow', buildJob('call / shared', 'timed_out'), 1],
    ['a step skipped by `if`', buildJob('AI [a]', 'failure', { 'Ask x': 'skipped', Test: 'failure' }), 0],
    ['a job from before the step was added', buildJob('AI [a]', 'failure', { Test: 'failure' }), 0],
    ['a skipped job', { name: 'AI [a]', conclusion: 'skipped', steps: [] }, 0],
    ['a job cancelled in the queue', { name: 'local', conclusion: 'cancelled', steps: [] }, 0],
    ['an unrelated job with a matching step name', buildJob('local-tests', 'failure', { 'Ask x': 'failure' }), 0],
    ['the collect action', buildJob('nightly', 'failure', { 'Run acme/reviewset/collect@v1': 'failure' }), 0],
  ])('%s', (_name, job, expectedCount) => expect(countExpectedReviews(job, reviewJobs)).toBe(expectedCount));
});

test('counts a review job without an artifact once, and no other job', async () => {
  const { github, dataset, collect } = await startWorkflowScenario();
  github.workflows.push({ name: 'Lint', file: 'lint.yml', text: 'jobs: {review: {}}' });
  const failedTests = buildJob('test', 'failure', { 'Run npm test': 'failure' });
  const runs = [
    { jobs: [buildReviewJob('success')] },
    { conclusion: 'failure', jobs: [buildReviewJob('success'), failedTests] },
    { conclusion: 'failure', jobs: [buildReviewJob('failure'), failedTests] },
    { conclusion: 'failure', jobs: [{ name: 'review', conclusion: 'skipped', steps: [] }, failedTests] },
    { status: 'in_progress', conclusion: null, jobs: [buildReviewJob(null)] },
    { conclusion: 'failure', fork: true, jobs: [buildReviewJob('failure')] },
    { conclusion: 'failure', workflow: 1, jobs: [buildJob('review', 'failure')] },
  ];
  for (const [index, run] of runs.entries()) github.addWorkflowRun({ id: index + 1, ...run });
  for (const workflowRunId of [1, 2]) publishRun(github, { workflowRunId });
  expect((await collect()).json()).toMatchObject({ missing: 1, faults: [] });
  expect(readMissingRuns(dataset)).toMatchObject([
    { workflowRunId: 3, reason: 'no_artifact', reviewerName: 'alpha', pullRequest: 1 },
  ]);
  expect(github.requestsTo(/runs\/1\/jobs/)).toEqual([]);
  expect((await collect()).json().missing).toBe(0);

  github.addWorkflowRun({
    id: 5,
    conclusion: 'cancelled',
    updatedAt: getTimestampDaysAgo(0.01),
    jobs: [buildReviewJob('cancelled')],
  });
  expect((await collect()).json().missing).toBe(1);
});

test('counts the jobs of a workflow that has never uploaded an artifact', async () => {
  const { github, dataset, collect } = await startWorkflowScenario();
  github.addWorkflowRun({ id: 1, conclusion: 'failure', jobs: [buildReviewJob('failure')] });
  await collect();
  expect(readMissingRuns(dataset)).toMatchObject([{ job: 'review', reviewerName: null }]);
});

test('names the reviewer of a matrix job without an artifact, until its run is imported', async () => {
  const { github, dataset, collect } = await startWorkflowScenario('jobs: {review: {steps: [{uses: ./}]}}');
  for (const name of ['alpha', 'beta']) publishRun(github, { name });
  publishRun(github, { workflowRunId: 2 });
  const late = publishRun(github, { workflowRunId: 2, name: 'beta' });
  github.artifacts.pop();
  github.addWorkflowRun({
    id: 2,
    conclusion: 'failure',
    jobs: [buildJob('review (a)', 'success'), buildJob('review (b)', 'failure')],
  });
  await collect();
  expect(readMissingRuns(dataset)).toMatchObject([{ job: 'review (b)', reviewerName: 'beta' }]);
  await importRuns(dataset, [late.directory]);
  expect(readMissingRuns(dataset)).toEqual([]);
});

test('counts each attempt separately, without the jobs copied from an earlier attempt', async () => {
  const { github, dataset, collect } = await startWorkflowScenario();
  const secondAttempt = { run_attempt: 2, started_at: getTimestampDaysAgo(0.5) };
  const jobs = [buildReviewJob('success', 'review (a)'), buildReviewJob('failure', 'review (b)')];
  jobs.push({ ...jobs[0], run_attempt: 2 }, buildReviewJob('success', 'review (b)', secondAttempt));
  github.addWorkflowRun({
    id: 1,
    attempt: 2,
    createdAt: getTimestampDaysAgo(20),
    updatedAt: getTimestampDaysAgo(0.4),
    jobs,
  });
  publishRun(github);
  publishRun(github, { name: 'beta', runAttempt: 2 });
  await collect();
  expect(readMissingRuns(dataset)).toMatchObject([{ runAttempt: 1, job: 'review (b)' }]);
});

test('an expired artifact is missing once, unless its run was collected before or is imported after', async () => {
  const { github, dataset, collect } = await startWorkflowScenario();
  const early = publishRun(github, { name: 'openai/gpt x' });
  await collect();
  const late = publishRun(github, { name: 'openai/gpt x', workflowRunId: 2 });
  for (const { artifact } of [early, late]) artifact.expired = true;
  for (const id of [1, 2]) github.addWorkflowRun({ id, conclusion: 'failure', jobs: [buildReviewJob('failure')] });
  await collect('--since', '2020-01-01');
  expect(readMissingRuns(dataset)).toMatchObject([
    { runId: late.run.runId, reason: 'expired', reviewerName: 'openai/gpt x' },
  ]);
  await importRuns(dataset, [late.directory]);
  github.artifacts.length = 0;
  await collect('--since', '2020-01-01');
  expect(readMissingRuns(dataset)).toEqual([]);
});

test("imports an artifact that is absent from the repository's list, and its replies", async () => {
  const { github, dataset, collect } = await startWorkflowScenario();
  publishRun(github, { createdAt: getTimestampDaysAgo(2) });
  github.addWorkflowRun({ id: 2, jobs: [buildReviewJob('success')] });
  const { artifact, findings } = publishRun(github, { workflowRunId: 2 });
  artifact.unlisted = true;
  github.addComment(1, createUser('developer'), `/true ${computeFindingReference(findings[0].findingId)}`);
  expect((await collect()).json()).toMatchObject({ runs: 2, missing: 0, labels: 1, faults: [] });
  expect(readBatches(dataset, 'missing')).toEqual([]);
});

test('an artifact that is deleted before its download is missing, under the name of its reviewer', async () => {
  const { github, dataset, collect } = await startWorkflowScenario();
  const { artifact } = publishRun(github);
  artifact.name = artifact.name.replace('alpha', 'retry-1798761600000-alpha');
  github.fail(/zip$/, { status: 410 });
  expect((await collect()).json()).toMatchObject({ runs: 0, missing: 1, faults: [] });
  expect(readMissingRuns(dataset)).toMatchObject([{ reason: 'expired', reviewerName: 'alpha' }]);
});

test('retries a failed job listing in the next collect', async () => {
  const { github, collect } = await startWorkflowScenario();
  for (const id of [1, 2]) {
    github.addWorkflowRun({
      id,
      createdAt: getTimestampDaysAgo(9 / id),
      conclusion: 'failure',
      jobs: [buildReviewJob('failure')],
    });
  }
  github.fail(/runs\/1\/jobs/, { status: 400 });
  expect((await collect()).json()).toMatchObject({ missing: 1, faults: [expect.stringContaining('400')] });
  expect((await collect()).json()).toMatchObject({ missing: 1, faults: [] });
});

test('limits job requests for a workflow that is older than its review step', async () => {
  const { github, collect } = await startWorkflowScenario();
  for (let id = 1; id <= 1200; id++) github.addWorkflowRun({ id, jobs: [buildJob('test', 'success')] });
  publishRun(github, { workflowRunId: 1200 });
  expect((await collect()).json()).toMatchObject({ runs: 1, missing: 0, faults: [] });
  expect(github.requests.length).toBeLessThan(75);
});

test('after a repository rename, earlier runs are not missing and their findings can be labelled', async () => {
  const { github, collect } = await startWorkflowScenario();
  github.addWorkflowRun({ id: 1, jobs: [buildReviewJob('success')] });
  const { findings } = publishRun(github, { repository: 'acme/store' });
  publishRun(github, { repository: 'acme/hidden', workflowRunId: 2 });
  const moved = { status: 301, headers: { location: `${github.apiUrl}/repos/acme/shop` } };
  github.route('GET /repos/acme/store', null, () => moved);
  github.addComment(1, createUser('developer'), `/true ${computeFindingReference(findings[0].findingId)}`);
  expect((await collect()).json()).toMatchObject({ runs: 2, missing: 0, labels: 1, faults: [] });
});
