import { readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { openDataset } from '../../src/dataset/index.ts';
import { getProjectPath, runCli } from '../support/bundle.ts';
import { createDistinctFinding, createHumanAuthor } from '../support/dataset-builder.ts';
import { MODEL_KEY } from '../support/model-server.ts';
import { buildAnswerFinding } from '../support/records.ts';
import { startReplayScenario } from '../support/replay-scenario.ts';
import { createScratchDirectory } from '../support/scratch.ts';
import { buildReviewerConfig } from '../support/suite.ts';

const TRUE_FINDING = buildAnswerFinding();
const FALSE_FINDING = buildAnswerFinding(createDistinctFinding('false', { line: 30 }));

async function startScenario(options) {
  const scenario = await startReplayScenario(options);
  onTestFinished(scenario.close);
  const dataset = createScratchDirectory();
  const configureReviewer = (name, fields) =>
    buildReviewerConfig(scenario.model, name, { 'api-key-env': 'MODEL_KEY', ...fields });
  return { ...scenario, dataset, configureReviewer, localInputs: { dataset, sync: 'none', 'upload-artifact': false } };
}

function labelAllFindings(directory) {
  const dataset = openDataset(directory);
  const findings = dataset.readLabelledRuns().runs.flatMap((run) => run.findings);
  const metadata = { schemaVersion: 1, author: createHumanAuthor('maintainer'), at: new Date().toISOString() };
  dataset.addLabels(
    findings.map(({ finding: { findingId, title } }) => ({
      ...metadata,
      findingId,
      validity: title === TRUE_FINDING.title ? 'TRUE' : 'FALSE',
    })),
  );
}

test('replay, edit the prompt, replay, compare: the latest configuration is stated, with the diff', async () => {
  const { workspace, dataset, repository, rewriteSuite, configureReviewer } = await startScenario({ cases: 1 });
  const reviewers = [configureReviewer('current'), configureReviewer('edited', { 'prompt-file': 'prompt.md' })];
  const suiteFile = rewriteSuite({ reviewers, cases: repository.buildCases(repository.directory) });
  const runCommand = (...args) => runCli([...args, '--dataset', dataset], { env: { MODEL_KEY } });
  const builtInPrompt = (await runCli(['prompt'])).stdout;
  for (const addition of ['Ignore tests.', 'Ignore comments.']) {
    writeFileSync(path.join(workspace, 'prompt.md'), `${builtInPrompt}${addition}\n`);
    expect((await runCommand('replay', suiteFile)).code).toBe(0);
  }
  const { stdout } = await runCommand('compare', 'current', 'edited');
  expect(stdout).toMatch(/edited has 2 configurations. Using the latest, edited@\w+/);
  expect(stdout.match(/^ {2}[-+].*/gm)).toEqual(['  +Ignore comments.']);
  expect((await runCommand('compare', 'edited', 'edited')).stdout).toContain('  -Ignore tests.\n  +Ignore comments.');
});

test('the prompt-change workflow fails for lack of labels, then passes and updates its comment', async () => {
  const reply = ({ model }) => ({ findings: model === 'current' ? [TRUE_FINDING, FALSE_FINDING] : [TRUE_FINDING] });
  const { github, model, workspace, dataset, run, rewriteSuite, configureReviewer } = await startScenario({
    cases: 18,
    reply,
  });
  writeFileSync(path.join(workspace, 'prompt.md'), 'Be brief. @acme/all\n');
  rewriteSuite({
    reviewers: [configureReviewer('current'), configureReviewer('candidate', { 'prompt-file': 'prompt.md' })],
  });
  const workflow = parse(readFileSync(getProjectPath('examples/workflows/prompt-change.yml'), 'utf8'));
  Object.assign(github.permissions, workflow.permissions);
  const pullRequest = { number: 7, base: { sha: 'a'.repeat(40) }, head: { sha: 'b'.repeat(40) } };
  github.pulls.set(7, pullRequest);
  const options = {
    eventName: 'pull_request',
    event: { pull_request: pullRequest, repository: { visibility: 'private' } },
    inputs: { ...workflow.jobs.gate.steps.at(-1).with, suite: 'weekly.yml', round: 'pr-7', dataset },
  };
  expect(await run(options)).toMatchObject({ code: 1, outputs: { verdict: 'needs-labels' } });
  expect(github.comments[0].body).toContain('triage --compare current candidate --suite weekly --round pr-7');

  labelAllFindings(dataset);
  expect(await run({ ...options, workflowRunId: 2 })).toMatchObject({ code: 0, outputs: { verdict: 'pass' } });
  expect([github.comments.length, model.requests.length]).toEqual([1, 36]);
  const [{ body }] = github.comments;
  expect(body).toMatch(/Gate passed.*dropped 18 false findings.*\+Be brief.*False findings that went away: 18/s);
  expect(body).not.toContain('@acme/all');
});

test('an unfinished round does not pass the gate, and an unknown reviewer is rejected before any request', async () => {
  const { model, run, localInputs } = await startScenario({ cases: 3 });
  const rejected = await run({ inputs: { ...localInputs, candidate: 'gamma' } });
  expect([rejected.summary, model.requests]).toEqual([expect.stringContaining('one of alpha, beta'), []]);
  const inputs = { ...localInputs, 'fail-if-worse': true, 'fail-on-error': false, 'max-tokens': 1, concurrency: 1 };
  expect(await run({ inputs })).toMatchObject({ code: 1, outputs: { verdict: 'inconclusive' } });
});

test('a scheduled replay is silent until a reviewer drifts, and then keeps one issue', async () => {
  const reply = { findings: [TRUE_FINDING], model: 'alpha-01' };
  const { github, dataset, run, setReply, localInputs } = await startScenario({ cases: 12, names: ['alpha'], reply });
  github.permissions.issues = 'write';
  let workflowRunId = 0;
  const runRound = () => run({ inputs: localInputs, workflowRunId: ++workflowRunId });
  expect((await runRound()).outputs.drift).toBe('unknown');
  labelAllFindings(dataset);
  expect(await runRound()).toMatchObject({ code: 0, annotations: [], outputs: { drift: 'false' } });
  expect(github.requestsTo(/issues/)).toEqual([]);

  setReply({ findings: [], model: 'alpha-01' });
  const { outputs } = await runRound();
  const [issue] = github.issues;
  expect(outputs).toMatchObject({ drift: 'true', 'drift-issue-url': issue.html_url });
  expect(issue.body).toContain('since round run-1: confirmed defects per change from 1.00 to 0.00');

  issue.state = 'closed';
  expect([(await runRound()).annotations, issue.state]).toEqual([[], 'closed']);
  setReply({ findings: [], model: 'alpha-02' });
  await runRound();
  expect(github.issues).toMatchObject([{ state: 'open', body: expect.stringContaining('from alpha-01 to alpha-02') }]);
});
