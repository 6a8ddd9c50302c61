// Drives the bundle through real servers. The model has no knowledge, so these tests say nothing about review quality.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { runCliReview } from '../review/harness.ts';
import { buildNumberedLines, createRepositoryWithChange, createSampleChange } from '../support/git.ts';
import { MODEL_KEY } from '../support/model-server.ts';
import {
  createTinyModel,
  killAllServers,
  LITELLM_KEY,
  startLiteLlm,
  startLlamaCpp,
  startOllama,
} from './model-servers.ts';

/** No power of two, and no multiple of 500 or 512. The prompt of the sample change has about 2,900 tokens. */
const CONTEXT_TOKENS = 4321;
const EVENTS_BEFORE_KILL = 30;
const servers = {};
let endlessModelPath: string;
let sampleChange: ReturnType<typeof createSampleChange>;

const createChange = (lineCount) =>
  createRepositoryWithChange({}, { 'a.js': buildNumberedLines('const value = row', lineCount) });
const filterEvents = ({ events }, type) => events.filter((event) => event.type === type);

beforeAll(async () => {
  const [modelPath, endlessPath] = await Promise.all([createTinyModel(), createTinyModel('--endless')]);
  endlessModelPath = endlessPath;
  sampleChange = createSampleChange();
  [servers.llamaCpp, servers.ollama, servers.endlessUpstream] = await Promise.all([
    startLlamaCpp(modelPath, CONTEXT_TOKENS),
    startOllama(modelPath, CONTEXT_TOKENS),
    startLlamaCpp(endlessModelPath, 8192),
  ]);
  const buildRoute = ({ url }) => ({ model: 'openai/tiny', api_base: `${url}/v1`, api_key: MODEL_KEY });
  servers.liteLlm = await startLiteLlm({
    llama: buildRoute(servers.llamaCpp),
    endless: buildRoute(servers.endlessUpstream),
    ollama: { model: 'ollama_chat/tiny', api_base: servers.ollama.url },
  });
});
afterAll(killAllServers);

const TARGETS = {
  'llama.cpp': { server: 'llamaCpp', modelId: 'tiny', key: MODEL_KEY },
  Ollama: { server: 'ollama', modelId: 'tiny', key: MODEL_KEY },
  'LiteLLM over llama.cpp': { server: 'liteLlm', modelId: 'llama', key: LITELLM_KEY },
  'LiteLLM over Ollama': { server: 'liteLlm', modelId: 'ollama', key: LITELLM_KEY },
};

function runReview(targetName, { repository = sampleChange, key = TARGETS[targetName].key, ...options } = {}) {
  const { server, modelId } = TARGETS[targetName];
  const defaults = { model: `openai-compatible/${modelId}`, 'base-url': `${servers[server].url}/v1`, 'max-retries': 0 };
  return runCliReview(repository, { ...defaults, ...options }, { OPENAI_COMPATIBLE_API_KEY: key });
}

describe.each(Object.keys(TARGETS))('%s', (targetName) => {
  test('returns a valid answer and its usage in the first turn', async () => {
    const review = await runReview(targetName);
    expect(review.run).toMatchObject({ status: 'completed', reason: null });
    expect(review.run.usage.inputTokens).toBeGreaterThan(2000);
    expect(review.run.adaptations).toBeUndefined();
    expect(filterEvents(review, 'reply')).toHaveLength(1);
  });

  test('accepts tools with context: tree, and enforces the schema in the corrective turn', async () => {
    const review = await runReview(targetName, { context: 'tree' });
    expect(review.run).toMatchObject({ status: 'completed', reason: null });
    expect(filterEvents(review, 'correction')).toHaveLength(1);
  });

  test('splits a change that exceeds the context window', async () => {
    const { run } = await runReview(targetName, { repository: createChange(70) });
    expect(run).toMatchObject({ status: 'completed', reason: null });
    expect(run.parts.map(({ status }) => status)).toEqual(['split', 'completed', 'completed']);
    expect(run.parts[0].reason.code).toBe('too_large');
  });
});

test.each(['llama.cpp', 'LiteLLM over llama.cpp'])('%s rejects an invalid key', async (targetName) => {
  const review = await runReview(targetName, { key: 'sk-invalid-dummy-key' });
  expect(review.run).toMatchObject({ status: 'failed', findingCount: null, reason: { code: 'auth_error' } });
  expect(filterEvents(review, 'provider_error')).toHaveLength(1);
});

test('Ollama, which checks no key, reports an unknown model', async () => {
  const { run } = await runReview('Ollama', { key: 'sk-invalid-dummy-key', model: 'openai-compatible/absent' });
  expect(run.reason).toMatchObject({ code: 'reviewer_unavailable', message: expect.stringContaining('absent') });
});

test('llama.cpp completes a corrective turn on the Responses protocol', async () => {
  const review = await runReview('llama.cpp', { model: 'openai/tiny' });
  expect(review.run).toMatchObject({ status: 'completed', adaptations: ['llama-cpp-responses'] });
  expect(filterEvents(review, 'correction')).toHaveLength(1);
});

describe.each([
  ['Ollama', 'ollama/tiny'],
  ['Ollama', 'openai/tiny'],
  ['LiteLLM over Ollama', 'openai-compatible/ollama'],
])("%s as %s completes a run only if Ollama's log shows no truncation", (targetName, model) => {
  test.each([
    [50, false],
    [74, true],
    [130, true],
  ])('%i lines', async (lineCount, isTruncationExpected) => {
    const logOffset = servers.ollama.readLog().length;
    // One line cannot be split, so the run has exactly one prompt.
    const line = buildNumberedLines('const value = row', lineCount).replaceAll('\n', ';    ');
    const { run } = await runReview(targetName, {
      model,
      repository: createRepositoryWithChange({}, { 'a.js': line }),
    });
    // The log of the review's request ends at its access log entry. The probe follows it.
    const [requestLog] = servers.ollama
      .readLog()
      .slice(logOffset)
      .split(/POST +"\/(?:v1\/|api\/chat)/);
    expect(requestLog.includes('truncating input prompt')).toBe(isTruncationExpected);
    expect(run).toMatchObject(
      isTruncationExpected ? { status: 'failed', reason: { code: 'too_large' } } : { status: 'completed' },
    );
  });
});

/** Relays TCP connections to `url`, and kills `server` after `EVENTS_BEFORE_KILL` events. Returns a `base-url`. */
async function startKillingRelay(url, server) {
  let eventCount = 0;
  const relay = createServer((client) => {
    const upstream = connect(new URL(url).port, '127.0.0.1');
    client.on('error', () => upstream.destroy()).pipe(upstream);
    upstream.on('error', () => client.end()).pipe(client);
    upstream.on('data', (chunk) => {
      eventCount += String(chunk).split('data: ').length - 1;
      if (eventCount >= EVENTS_BEFORE_KILL) server.kill();
    });
  });
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void relay.close());
  return `http://127.0.0.1:${relay.address().port}/v1`;
}

async function expectInterruptedRun(targetName, url, server, options) {
  const review = await runReview(targetName, { ...options, 'base-url': await startKillingRelay(url, server) });
  expect(review.run).toMatchObject({ status: 'failed', findingCount: null, reason: { code: 'provider_error' } });
  expect(filterEvents(review, 'reply')[0].text).toMatch(/^\{\s*"findings"/);
}

describe('a server that is killed during its answer fails the run, and the partial answer is logged', () => {
  test.each([
    ['llama.cpp', startLlamaCpp],
    ['Ollama', startOllama],
  ])('%s', async (targetName, startServer) => {
    const server = await startServer(endlessModelPath, 8192);
    await expectInterruptedRun(targetName, server.url, server);
  });

  test('llama.cpp behind LiteLLM', () =>
    expectInterruptedRun('LiteLLM over llama.cpp', servers.liteLlm.url, servers.endlessUpstream, {
      model: 'openai-compatible/endless',
    }));
});
