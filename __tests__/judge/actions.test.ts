import { expect, onTestFinished, test } from 'vitest';
import { openDataset } from '../../src/dataset/index.ts';
import { startSyncScenario } from '../collect/scenario.ts';
import { getTimestampDaysAgo, publishRun } from '../support/fake-github/actions-history.ts';
import { buildJudgeReply, SAMPLE_PATCH } from '../support/judge-model.ts';
import { startModelServer } from '../support/model-server.ts';
import { buildAnswerFinding } from '../support/records.ts';
import { startReplayScenario } from '../support/replay-scenario.ts';
import { runAction } from '../support/runner.ts';

const JUDGE_KEY = 'dummy-judge-key-0123456789';

async function startJudgeServer() {
  const server = await startModelServer((request) => buildJudgeReply(request), { key: JUDGE_KEY });
  onTestFinished(server.close);
  return {
    server,
    inputs: { 'judge-model': 'openai/arbiter', 'judge-base-url': server.baseUrl, 'judge-api-key': JUDGE_KEY },
  };
}

test('collect pushes its runs even if the judge fails, and the next step judges them', async () => {
  const { github, filesOn } = await startSyncScenario();
  const { inputs } = await startJudgeServer();
  const runCollect = (overrides = {}) =>
    runAction({ github, action: 'collect', eventName: 'schedule', inputs: { ...inputs, ...overrides } });
  const listDirectories = () => filesOn('acme/shop', 'reviewset-data').map((file) => file.split('/')[0]);
  publishRun(github, { createdAt: getTimestampDaysAgo(2), patch: SAMPLE_PATCH });

  const misconfigured = await runCollect({ 'judge-api-key': '' });
  expect([misconfigured.code, misconfigured.log]).toEqual([1, expect.stringContaining('`judge-api-key`')]);
  const rejected = await runCollect({ 'judge-api-key': 'dummy-expired-key-0123456789' });
  expect(rejected).toMatchObject({ code: 0, summary: expect.stringContaining('judged 0 of 1 finding') });
  expect(listDirectories()).toContain('runs');
  expect(listDirectories()).not.toContain('triage');
  const accepted = await runCollect();
  expect(accepted).toMatchObject({ code: 0, summary: expect.stringContaining('judged 1 finding') });
  expect(listDirectories()).toContain('triage');
});

test('replay judges the findings of its round', async () => {
  const scenario = await startReplayScenario({ reply: () => ({ findings: [buildAnswerFinding()] }) });
  onTestFinished(scenario.close);
  const { inputs } = await startJudgeServer();
  const { code, summary, outputs } = await scenario.run({ inputs });
  expect([code, summary]).toEqual([0, expect.stringContaining(`judged ${outputs.completed} findings`)]);
  expect(openDataset(outputs.dataset).readRows('triage')).toHaveLength(Number(outputs.completed));
});
