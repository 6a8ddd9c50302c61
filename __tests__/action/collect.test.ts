import { expect, onTestFinished, test } from 'vitest';
import { verifyDataset } from '../../src/dataset/verify.ts';
import { computeFindingReference } from '../../src/records/ids.ts';
import { startSyncScenario } from '../collect/scenario.ts';
import { runCli } from '../support/bundle.ts';
import { addHistory, createUser, getTimestampDaysAgo, publishRun } from '../support/fake-github/actions-history.ts';
import { createRepository } from '../support/git.ts';
import { buildAnswerFinding } from '../support/records.ts';
import { runAction } from '../support/runner.ts';
import { PULL_REQUEST, startScenario } from '../support/scenario.ts';
import { buildZip } from '../support/zip.ts';

async function startScheduledCollect() {
  const scenario = await startSyncScenario();
  const step = (inputs) => runAction({ github: scenario.github, action: 'collect', eventName: 'schedule', inputs });
  return { ...scenario, step };
}

test('with default inputs, each scheduled run adds only new records to the data branch', async () => {
  const { github, step, git } = await startScheduledCollect();
  const { findings } = publishRun(github, { createdAt: getTimestampDaysAgo(2) });
  publishRun(github, { workflowRunId: 2, createdAt: getTimestampDaysAgo(2) }).artifact.expired = true;
  const first = await step();
  const commit = git('acme/shop', 'rev-parse', 'reviewset-data');
  expect(first).toMatchObject({ code: 0, outputs: { runs: '1', missing: '1', labels: '0', complete: 'true', commit } });
  expect(first.summary).toMatch(/up to date.*Runs added \| 1.*not a review without findings.*Pushed 1 run/s);
  expect(first.log).not.toContain(github.token);

  expect((await step()).outputs).toMatchObject({ runs: '0', missing: '0', commit });
  github.addComment(1, createUser('developer'), `/true ${computeFindingReference(findings[0].findingId)}`);
  const third = await step();
  expect([third.outputs.labels, github.storage.requests]).toEqual(['1', 1]);
  expect(verifyDataset(third.outputs.dataset)).toMatchObject({ runs: 1, faults: [] });
});

test('at the rate limit, pushes the collected runs and succeeds; the next run resumes', async () => {
  const { github, step } = await startScheduledCollect();
  for (let id = 1; id <= 12; id++) publishRun(github, { workflowRunId: id, createdAt: getTimestampDaysAgo(13 - id) });
  github.rateLimit = { limit: 1000, left: 107 };
  const first = await step({ concurrency: 1 });
  expect(first).toMatchObject({
    code: 0,
    outputs: { runs: '5', complete: 'false' },
    summary: expect.stringContaining('stopped early'),
  });
  github.rateLimit.left = 1000;
  expect((await step()).outputs).toMatchObject({ runs: '7', complete: 'true' });
  expect(github.storage.requests).toBe(12);
});

test('keeps the dataset in another repository, unless that is public', async () => {
  const { github, step, filesOn } = await startScheduledCollect();
  const { run } = publishRun(github, { repositoryVisibility: 'private' });
  github.visibility['acme/data'] = 'public';
  const inputs = { 'data-repository': 'acme/data', 'data-branch': 'main' };
  const leaking = await step(inputs);
  expect(leaking).toMatchObject({ code: 1, outputs: { complete: 'false', commit: '' } });
  expect(leaking.summary).toMatch(/FAILED.*Nothing was pushed/s);
  expect(filesOn('acme/data', 'main')).toEqual([]);
  github.visibility['acme/data'] = 'private';
  expect((await step(inputs)).outputs.runs).toBe('1');
  expect([filesOn('acme/shop'), filesOn('acme/data', 'main')]).toEqual([
    [],
    expect.arrayContaining([`runs/${run.runId}/run.json`]),
  ]);
});

test('escapes text from an invalid artifact in the log and the summary', async () => {
  const { github, step } = await startScheduledCollect();
  const name = '../\n::set-output name=runs::9\n<img src=x> ##[error]';
  publishRun(github).artifact.zip = buildZip([{ name, content: 'x' }]);
  const result = await step({ sync: false });
  expect(result).toMatchObject({ code: 0, outputs: { runs: '0', missing: '1', commit: '' } });
  expect(result.commands.map(({ command }) => command)).toEqual(['add-mask', 'warning']);
  expect(result.summary).toContain('1 artifact refused');
  expect(result.summary).not.toMatch(/[^\\]<img/);
});

test('fails the step and names a missing permission or an invalid input', async () => {
  const { github, step } = await startScheduledCollect();
  github.permissions.actions = 'none';
  expect(await step()).toMatchObject({ code: 1, summary: expect.stringMatching(/FAILED.*actions: read/s) });
  expect(await step({ since: 'May' })).toMatchObject({ code: 1, summary: expect.stringMatching(/bad inputs.*since/s) });
});

const findings = [
  buildAnswerFinding(),
  buildAnswerFinding({ line: 1, title: 'A default argument is slow', explanation: 'Each call makes a new zero.' }),
  buildAnswerFinding({ line: 3, title: 'Prices are not rounded', explanation: 'Cents drift in floating point.' }),
];

test('end to end: reviews, concurrent collects in two clones, labels, sync and report', async () => {
  const { github, review, setReply, push, change, close } = await startScenario();
  await addHistory(github);
  onTestFinished(close);
  const reviewAs = (name, comment) => review({ inputs: { name, comment } });

  setReply({ findings });
  const { outputs } = await reviewAs('alpha', 'inline');
  setReply({ findings: [] });
  await reviewAs('beta', 'none');
  push({ 'README.md': 'A shop.\n' });
  setReply({ text: 'Looks good to me!' });
  expect((await reviewAs('beta', 'none')).outputs.status).toBe('failed');
  const step = { name: 'Run acme/reviewset@v1', conclusion: 'cancelled' };
  const jobs = [{ name: 'review', conclusion: 'cancelled', steps: [step] }];
  github.workflows.push({
    name: 'Review',
    file: 'review.yml',
    text: 'jobs: {review: {steps: [{uses: acme/reviewset@v1}]}}',
  });
  github.addWorkflowRun({ id: 4, conclusion: 'cancelled', jobs });

  const thread = github.reviewComments.find(({ body }) => body.includes('never counted'));
  const reply = (login, body) =>
    github.addReviewComment(PULL_REQUEST, createUser(login), { body, in_reply_to_id: thread.id });
  reply('developer', '/true\n/fixed 9f8e7d6');
  reply('reader', '/false');
  const [, reference] = /default argument is slow.*?ref `(\w+)`/s.exec(github.comments[0].body);
  github.addComment(PULL_REQUEST, createUser('maintainer'), `/false ${reference} it costs nothing`);

  const env = { GITHUB_API_URL: github.apiUrl, GITHUB_SERVER_URL: github.serverUrl, GITHUB_TOKEN: github.token };
  const clones = [createRepository(), createRepository()].map((clone) => {
    clone.git('remote', 'add', 'origin', `${github.serverUrl}/acme/shop`);
    const cli = async (...args) => {
      const result = await runCli([...args, '--json'], { cwd: clone.directory, env });
      expect(result.code, result.stderr).toBe(0);
      return result.json();
    };
    return { ...clone, cli };
  });
  const runInClones = (...args) => Promise.all(clones.map(({ cli }) => cli(...args)));
  for (const collected of await runInClones('collect'))
    expect(collected).toMatchObject({ runs: 3, labels: 2, missing: 1 });
  const third = `${outputs['run-id']}:3`;
  await clones[0].cli('label', third, '--validity', 'TRUE', '--author', 'developer');
  await clones[1].cli('label', third, '--validity', 'FALSE', '--author', 'maintainer');
  await runInClones('sync');
  await runInClones('sync');

  const scheduled = await runAction({ github, action: 'collect' });
  expect(scheduled.outputs).toMatchObject({ runs: '0', labels: '0', missing: '0', complete: 'true' });
  const reports = [
    ...(await runInClones('report')),
    await clones[0].cli('report', '--dataset', scheduled.outputs.dataset),
  ];
  for (const { reviewers } of reports) {
    expect(reviewers).toMatchObject([
      {
        name: 'alpha',
        runs: { completed: 1, zeroFindings: 0, failed: 0, missing: 0 },
        findings: { total: 3, true: 1, false: 1, disputed: 1, pending: 0 },
        precision: { value: 0.5 },
      },
      { name: 'beta', runs: { completed: 1, zeroFindings: 1, failed: 1, missing: 1 }, findings: { total: 0 } },
    ]);
  }
  for (const verifyResult of await runInClones('verify')) expect(verifyResult).toMatchObject({ runs: 3, faults: [] });
  for (const { git } of clones) expect(git('status', '--porcelain')).toBe('');
  expect(change.git('ls-tree', '-r', '--name-only', 'reviewset-data')).not.toMatch(/events.ndjson|stderr.log/);
});
