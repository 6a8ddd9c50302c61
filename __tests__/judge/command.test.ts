import { readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { openDataset } from '../../src/dataset/index.ts';
import { verifyDataset } from '../../src/dataset/verify.ts';
import { startCli } from '../support/bundle.ts';
import { createDatasetBuilder, createRange } from '../support/dataset-builder.ts';
import { createRepositoryWithChange } from '../support/git.ts';
import { buildJudgeReply, parseJudgeInput, SAMPLE_PATCH } from '../support/judge-model.ts';
import { MODEL_KEY, PROVIDER_NAMES, startModelServer } from '../support/model-server.ts';
import { createScratchDirectory } from '../support/scratch.ts';

async function startJudgeScenario(getReply = (request) => buildJudgeReply(request)) {
  const builder = createDatasetBuilder();
  const server = await startModelServer(getReply);
  onTestFinished(server.close);
  const env = {
    OPENAI_API_KEY: MODEL_KEY,
    ANTHROPIC_API_KEY: MODEL_KEY,
    GOOGLE_GENERATIVE_AI_API_KEY: MODEL_KEY,
    GITHUB_SERVER_URL: server.url,
  };
  const startJudge = (args = [], { model = 'openai/arbiter', cwd = undefined } = {}) =>
    startCli(
      [
        'judge',
        '--model',
        model,
        '--base-url',
        server.baseUrl,
        '--dataset',
        builder.dataset,
        '--max-retries=0',
        ...args,
      ],
      { env, cwd },
    );
  return {
    ...builder,
    server,
    startJudge,
    runJudge: (...args) => startJudge(...args).finished,
    addTitledRun: (name, pullRequest, titles, fields = {}) =>
      builder.addRun(name, pullRequest, '', {
        patch: SAMPLE_PATCH,
        findings: titles.map((title) => ({ title })),
        ...fields,
      }),
    readPredictions: () =>
      openDataset(builder.dataset)
        .readRows('triage')
        .filter(({ source }) => source === 'judge'),
  };
}

test('stores predictions, duplicates and links, blind to reviewer names and human labels', async () => {
  const scenario = await startJudgeScenario((request) =>
    buildJudgeReply(request, ({ title }, { findings, knownDefects }) => {
      if (title === 'wrong') return { validity: 'FALSE', confidence: 0.7 };
      if (title === 'original') return { defectIds: [knownDefects[0].id] };
      return { duplicateOf: findings.find((other) => other.title === 'original').id };
    }),
  );
  const [originalId, wrongId] = scenario.addTitledRun('alpha-reviewer', 1, ['original', 'wrong']);
  const [rewordedId, identicalId] = scenario.addTitledRun('beta-reviewer', 1, ['reworded', 'wrong']);
  scenario.addDefect('d-0000000001', 1, { title: 'From an incident' });
  scenario.addDefect('d-0000000002', 1, { title: 'Derived from a label', origin: 'reviewer' });
  scenario.addLabel(wrongId, { validity: 'TRUE', evidence: 'Human evidence', defectIds: ['d-0000000002'] });

  const { code, stdout } = await scenario.runJudge();
  expect([code, stdout.split('\n')[0]]).toEqual([0, 'openai/arbiter judged 4 findings.']);
  expect(stdout).not.toMatch(/TRUE|FALSE/);
  const [request] = scenario.server.requests;
  expect(parseJudgeInput(request).findings).toHaveLength(3);
  expect(request.text).toContain('items.length - 1; i++');
  expect(request.text).not.toMatch(/alpha|beta|Human evidence|Derived from|MAJOR|[0-9a-f]{8}-[0-9a-f]{4}/);
  expect(Object.fromEntries(scenario.readPredictions().map((row) => [row.findingId, row]))).toMatchObject({
    [originalId]: { validity: 'TRUE', confidence: 0.9, evidence: 'Line 2 shows it.', defectIds: ['d-0000000001'] },
    [rewordedId]: {
      duplicateOf: originalId,
      defectIds: ['d-0000000001'],
      author: { id: 'openai/arbiter', kind: 'model' },
    },
    [wrongId]: { validity: 'FALSE', confidence: 0.7 },
    [identicalId]: { validity: 'FALSE' },
  });
  expect(verifyDataset(scenario.dataset).faults).toEqual([]);
  expect(scenario.getLabel(originalId).validity).toBeNull();

  const [laterId] = scenario.addTitledRun('gamma-reviewer', 1, ['original']);
  expect((await scenario.runJudge(['--json'])).json()).toMatchObject({
    predictedCount: 1,
    alreadyPredictedCount: 4,
    requestCount: 0,
  });
  expect(scenario.getLabel(laterId, true)).toMatchObject({ validity: 'TRUE', inherited: false });
});

test.each(PROVIDER_NAMES.filter((name) => name !== 'openai'))('works with the %s protocol', async (provider) => {
  const scenario = await startJudgeScenario();
  scenario.addTitledRun('alpha', 1, ['first']);
  const { code, stdout } = await scenario.runJudge([], { model: `${provider}/arbiter` });
  expect([code, scenario.readPredictions().length], stdout).toEqual([0, 1]);
});

test('a failed request predicts nothing, is redacted, and is the only one that the next call repeats', async () => {
  let isFailing = true;
  const scenario = await startJudgeScenario((request) => {
    const [{ title }] = parseJudgeInput(request).findings;
    if (isFailing && title === 'error') return { status: 500, message: `Rejected ${MODEL_KEY}\n::error::injected` };
    if (isFailing && title === 'omitted') return { text: '{"predictions":[]}' };
    if (isFailing && title === 'inverted')
      return buildJudgeReply(request, () => ({ validity: 'FALSE', confidence: 0.1 }));
    return buildJudgeReply(request, () => ({ reason: `It contains ${MODEL_KEY}.` }));
  });
  for (const [index, title] of ['error', 'omitted', 'inverted', `key ${MODEL_KEY}`].entries())
    scenario.addTitledRun('alpha', index + 1, [title]);
  const { code, stdout, stderr } = await scenario.runJudge();
  expect([code, stdout.split('\n')[0]]).toEqual([1, 'openai/arbiter judged 1 of 4 findings.']);
  expect(stdout).toMatch(/2 findings \(schema_violation\)/);
  expect(stdout).not.toMatch(/^::/m);
  expect(stdout + stderr + scenario.server.requests.map(({ text }) => text)).not.toContain(MODEL_KEY);
  expect(scenario.readPredictions()).toMatchObject([{ evidence: 'It contains ***.' }]);
  isFailing = false;
  expect((await scenario.runJudge(['--json'])).json()).toMatchObject({
    requestCount: 3,
    predictedCount: 3,
    failures: [],
  });
});

test('a dry run counts the filtered requests and writes nothing; a budget leaves findings pending', async () => {
  const scenario = await startJudgeScenario();
  for (const pullRequest of createRange(5)) scenario.addTitledRun('alpha', pullRequest, ['first']);
  scenario.addTitledRun('beta', 1, createRange(25).map(String));
  scenario.addTitledRun('beta', 6, ['no patch'], { patch: null, baseSha: null, diffBaseSha: null });
  const estimate = (await scenario.runJudge(['--dry-run', '--json', '--reviewer', 'beta'])).json();
  expect(estimate).toMatchObject({ pendingCount: 25, requestCount: 2, withoutCodeCount: 1, costUsd: null });
  expect([scenario.server.requests, scenario.readPredictions()]).toEqual([[], []]);
  const result = (await scenario.runJudge(['--json', '--reviewer', 'alpha', '--max-tokens', '10'])).json();
  expect(result).toMatchObject({
    predictedCount: 1,
    pendingCount: 4,
    stopReasons: [expect.stringContaining('Budget exhausted')],
  });
});

test('stops after repeated authentication failures', async () => {
  const scenario = await startJudgeScenario(() => ({ status: 401 }));
  for (const pullRequest of createRange(20)) scenario.addTitledRun('alpha', pullRequest, ['first']);
  expect((await scenario.runJudge(['--json', '--concurrency=1'])).json()).toMatchObject({
    failedCount: 5,
    pendingCount: 15,
  });
});

test.skipIf(process.platform === 'win32')('SIGINT keeps the finished predictions', async () => {
  const scenario = await startJudgeScenario((request) =>
    request.number === 1 ? buildJudgeReply(request) : { hang: true },
  );
  for (const pullRequest of createRange(3)) scenario.addTitledRun('alpha', pullRequest, ['first']);
  const { child, finished } = scenario.startJudge(['--concurrency=1']);
  await vi.waitUntil(() => scenario.server.requests.length === 2, { timeout: 20_000 });
  child.kill('SIGINT');
  expect((await finished).stdout).toMatch(/judged 1 of 3 findings.*Interrupted/s);
  expect(scenario.readPredictions()).toHaveLength(1);
});

test('with --context tree, the judge reads files of the head commit', async () => {
  const repository = createRepositoryWithChange(
    { 'limits.js': 'const LIMIT = 7;\n' },
    { 'limits.js': 'const LIMIT = 8;\n' },
  );
  writeFileSync(path.join(repository.directory, 'limits.js'), 'uncommitted');
  const scenario = await startJudgeScenario((request) =>
    request.number === 1
      ? { toolCalls: [{ name: 'read_file', input: { path: 'limits.js' } }] }
      : buildJudgeReply(request),
  );
  scenario.addTitledRun('alpha', 1, ['first'], { repository: null, headSha: repository.head });
  scenario.addTitledRun('alpha', 2, ['second'], { repository: repository.directory });
  const result = (await scenario.runJudge(['--context=tree', '--json'], { cwd: repository.directory })).json();
  expect(result).toMatchObject({
    author: 'openai/arbiter+tree',
    predictedCount: 1,
    failures: [{ code: 'commit_unavailable' }],
  });
  expect(JSON.stringify(scenario.server.requests[1].body)).toContain('1 const LIMIT = 8;');
});

test('a labelling sheet shows no prediction, and a label that agrees with the judge is imported', async () => {
  const scenario = await startJudgeScenario();
  const [findingId] = scenario.addTitledRun('alpha', 1, ['first']);
  await scenario.runJudge();
  const outputDirectory = createScratchDirectory();
  await scenario.runCli('export', 'csv', '--output', outputDirectory);
  const sheetFile = path.join(outputDirectory, 'findings.csv');
  expect(readFileSync(sheetFile, 'utf8')).not.toMatch(/TRUE|Line 2 shows|arbiter/);
  writeFileSync(sheetFile, `findingId,validity,modelLabelled\n${findingId},TRUE,true\n`);
  expect((await scenario.runCli('import', 'triage', sheetFile, '--author', 'first')).code).toBe(2);
  writeFileSync(sheetFile, `findingId,validity\n${findingId},TRUE\n`);
  expect((await scenario.runCli('import', 'triage', sheetFile, '--author', 'first')).code).toBe(0);
  expect(scenario.buildReport().judges).toMatchObject([{ model: 'openai/arbiter', findingCount: 1, agreement: 1 }]);
});

test('a run without a patch is diffed with git, and predicts nothing if its commits are unavailable', async () => {
  const repository = createRepositoryWithChange(
    { 'limits.js': 'const LIMIT = 7;\n' },
    { 'limits.js': 'const LIMIT = 8;\n' },
  );
  const scenario = await startJudgeScenario();
  const fields = { patch: null, repository: null };
  scenario.addTitledRun('alpha', 1, ['first'], { ...fields, diffBaseSha: repository.base, headSha: repository.head });
  scenario.addTitledRun('alpha', 2, ['second'], fields);
  const result = (await scenario.runJudge(['--json'], { cwd: repository.directory })).json();
  expect(result).toMatchObject({ predictedCount: 1, pendingCount: 0, failures: [{ code: 'commit_unavailable' }] });
  expect(scenario.server.requests.map(({ text }) => text)).toEqual([expect.stringContaining('1 +const LIMIT = 8;')]);
});
