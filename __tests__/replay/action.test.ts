import { readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { createHangingResponder } from '../suite/harness.ts';
import { getProjectPath, runCli } from '../support/bundle.ts';
import { extractZip } from '../support/fake-github/artifact-service.ts';
import { getVisibleText, listTags, toHtml } from '../support/gfm.ts';
import { MODEL_KEY } from '../support/model-server.ts';
import { buildAnswerFinding } from '../support/records.ts';
import { startReplayScenario } from '../support/replay-scenario.ts';
import { runAction } from '../support/runner.ts';
import { createScratchDirectory } from '../support/scratch.ts';
import { getCellKey, readStoredRuns } from '../support/suite.ts';

async function startScenario(options) {
  const started = await startReplayScenario(options);
  onTestFinished(started.close);
  return started;
}

/** Restricts the token to the permissions of an example workflow's job, and returns the inputs of its last step. */
function configureFromExample({ permissions: granted }, name, jobId) {
  const workflow = parse(readFileSync(getProjectPath(`examples/workflows/${name}.yml`), 'utf8'));
  const { permissions = workflow.permissions, steps } = workflow.jobs[jobId];
  for (const scope of Object.keys(granted)) delete granted[scope];
  Object.assign(granted, permissions);
  const { suite: _, ...inputs } = steps.at(-1).with ?? {};
  return inputs;
}

async function readArtifactRuns({ artifacts }) {
  const zips = await Promise.all(artifacts.map(({ zip }) => extractZip(zip)));
  return zips.flatMap(Object.entries).flatMap(([name, text]) => (name.endsWith('/run.json') ? JSON.parse(text) : []));
}

describe('the example workflows, with their own inputs and permissions', () => {
  test('weekly: a round is collected and labelled, and the next reports drift and pending findings', async () => {
    const labelledReply = { findings: [buildAnswerFinding()], model: 'alpha-01' };
    const { github, run, setReply } = await startScenario({
      reply: ({ model }) => (model === 'alpha' ? labelledReply : { findings: [] }),
    });
    const first = await run({ inputs: configureFromExample(github, 'weekly-replay', 'replay') });
    expect(first).toMatchObject({ code: 0, annotations: [] });
    const artifactIds = String(github.artifacts[0].id);
    expect(first.outputs).toMatchObject({ round: 'run-1', completed: '4', failed: '0', 'artifact-ids': artifactIds });
    expect(first.summary).toContain('| alpha | 2 | 0 | 0 | 2 |');
    expect(first.summary).toContain('| beta | 0 | 2 | 0 | 0 |');
    expect(first.summary).not.toContain('against');

    const inputs = configureFromExample(github, 'nightly-collect', 'collect');
    const collect = (extra) => runAction({ github, action: 'collect', inputs: { ...inputs, ...extra } });
    const { dataset, runs } = (await collect()).outputs;
    expect(runs).toBe('4');
    for (const { runId } of readStoredRuns(dataset).filter(({ findingCount }) => findingCount > 0)) {
      await runCli(['label', `${runId}:1`, '--validity=TRUE', '--author=maintainer', '--dataset', dataset]);
    }
    await collect({ dataset });

    const changedReply = {
      findings: [buildAnswerFinding(), buildAnswerFinding({ title: 'Something new' })],
      model: 'alpha-02',
    };
    setReply(({ model }) => (model === 'alpha' ? changedReply : { findings: [] }));
    const { summary } = await run({
      workflowRunId: 2,
      inputs: configureFromExample(github, 'weekly-replay', 'replay'),
    });
    expect(summary).toContain('### Since round run-1');
    expect(summary).toContain('| alpha | alpha-01 → alpha-02 | 2 | 0% (0 of 2) | 1.00 → 2.00 |');
    expect(summary).toContain('| alpha | 4 | 2 | 0 | 0 | 0 | 2 | 0 | 2 |');
    expect(summary).toContain('2 findings have none yet');
    expect(summary).toContain('## alpha against beta');
  });

  test('sharded: the merge job reports a missing shard, then merges and pushes all shards', async () => {
    const { github, model, repository, run } = await startScenario({ cases: 4 });
    const shard = (index) =>
      run({ inputs: { ...configureFromExample(github, 'sharded-replay', 'shard'), shard: `${index}/4` } });
    const merge = () => run({ inputs: configureFromExample(github, 'sharded-replay', 'merge'), env: {} });
    await Promise.all([1, 2, 4].map(shard));
    const incompleteMerge = await merge();
    expect(incompleteMerge).toMatchObject({ code: 1, outputs: { cells: '8', completed: '6', remaining: '2' } });
    await shard(3);
    expect(await merge()).toMatchObject({ code: 0, outputs: { completed: '8', remaining: '0' } });
    expect([model.requests.length, github.artifacts.length]).toEqual([8, 4]);
    expect(new Set((await readArtifactRuns(github)).map(getCellKey)).size).toBe(8);
    expect(repository.git('ls-tree', '-r', '--name-only', 'reviewset-data').match(/run\.json/g)).toHaveLength(8);
  });
});

test('a failed review fails the step, and a re-run retries only failed cells', async () => {
  const message = `<img src=x> @acme/all\n::error::forged ${MODEL_KEY}`;
  const reply = ({ model }) => (model === 'beta' ? { status: 424, message } : { findings: [] });
  const { github, model, run, setReply } = await startScenario({ reply });
  const first = await run();
  expect(first).toMatchObject({ code: 1, outputs: { completed: '2', failed: '2' } });
  expect(first.annotations.map(({ message }) => message)).toEqual(['Of 4 reviews, 2 completed, 2 FAILED.']);
  expect(first.summary).toContain('| beta | 0 | 0 | 2 | – |');
  expect(listTags(toHtml(first.summary))).not.toContain('img');
  expect(first.summary + first.log + JSON.stringify(await extractZip(github.artifacts[0].zip))).not.toContain(
    MODEL_KEY,
  );

  setReply({ findings: [] });
  const second = await run({ attempt: 2 });
  expect(second).toMatchObject({ code: 0, outputs: { completed: '4', failed: '0' } });
  expect(second.summary).toContain('still in the dataset: 2 runs');
  expect([model.requests.length, (await readArtifactRuns(github)).length]).toEqual([6, 6]);
});

test.skipIf(process.platform === 'win32')('a cancelled job uploads its runs, and a re-run resumes', async () => {
  const { answer, reached } = createHangingResponder(2);
  const { github, job, run, setReply, model } = await startScenario({ reply: answer });
  const { child, finished } = job({ inputs: { concurrency: 1 } }).startMain();
  await reached;
  child.kill('SIGINT');
  expect(await finished).toMatchObject({ code: 130, outputs: { completed: '2', remaining: '2' } });
  expect((await readArtifactRuns(github)).map(({ status }) => status)).toEqual(['completed', 'completed', 'cancelled']);
  setReply({ findings: [] });
  expect((await run({ attempt: 2 })).outputs.completed).toBe('4');
  expect(model.requests).toHaveLength(5);
});

test('a failed upload or push fails the step regardless of `fail-on-error`', async () => {
  const { github, run } = await startScenario({ cases: 1 });
  github.fail(/CreateArtifact/, { status: 403, times: 2 });
  const { code, summary, annotations } = await run({ inputs: { 'fail-on-error': false, sync: 'push' } });
  expect([code, annotations.length]).toEqual([1, 2]);
  expect(summary).toContain('An artifact with 2 runs was NOT uploaded');
});

test('an invalid label does not suppress the round summary', async () => {
  const { run } = await startScenario({ cases: 1, reply: { findings: [buildAnswerFinding()] } });
  const dataset = createScratchDirectory();
  writeFileSync(path.join(dataset, 'triage.ndjson'), '{"findingId":\n');
  const { summary } = await run({ inputs: { dataset, sync: 'none', 'upload-artifact': false } });
  expect(summary).toMatch(/Of 2 reviews, 2 completed.*Labels are not shown.*triage.ndjson/s);
});

test('a dry run shows the estimate and sends and uploads nothing', async () => {
  const { github, model, run } = await startScenario();
  expect(await run({ inputs: { 'dry-run': true } })).toMatchObject({
    code: 0,
    summary: expect.stringContaining('4 reviews to run'),
  });
  expect([model.requests, github.artifacts]).toEqual([[], []]);
});

test('a public repository replays its own cases, and no private ones', async () => {
  const { github, model, repository, run, rewriteSuite } = await startScenario({ cases: 1 });
  Object.assign(github.visibility, { 'acme/shop': 'public', 'acme/vault': 'private' });
  rewriteSuite({ cases: repository.buildCases('acme/vault') });
  const rejected = await run({ inputs: { 'assume-public': true } });
  expect([rejected.code, rejected.summary]).toEqual([1, expect.stringContaining('acme/vault is private')]);
  rewriteSuite({ cases: repository.buildCases(repository.directory) });
  expect((await run()).summary).toContain('is not known to be public');
  expect(model.requests).toEqual([]);
  rewriteSuite();
  expect((await run()).code).toBe(0);
});

test('Enterprise Server requires `sync: push` before any request, and stores runs on the data branch', async () => {
  const { github, model, run } = await startScenario({ cases: 1, enterprise: true });
  expect([(await run()).summary, model.requests]).toEqual([expect.stringContaining('Set `sync: push`'), []]);
  github.permissions.contents = 'write';
  expect((await run({ inputs: { sync: 'push' } })).code).toBe(0);
  expect((await run({ inputs: { merge: true } })).outputs.completed).toBe('2');
});

test.each([
  [{ suite: '' }, '`suite` is empty'],
  [{ suite: path.join('no', 'such.yml') }, 'There is no suite file'],
  [{ shard: '0/4' }, 'with I from 1 to N'],
  [{ merge: true, shard: '1/2' }, 'cannot be combined with `shard`'],
])('the inputs %j are rejected', async (inputs, message) => {
  const { code, summary } = await (await startScenario({ cases: 1 })).run({ inputs });
  expect([code, getVisibleText(toHtml(summary))]).toEqual([1, expect.stringContaining(message.replaceAll('`', ''))]);
});
