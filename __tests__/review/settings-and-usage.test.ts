import { expect, test } from 'vitest';
import { prepareRequestBody } from '../../src/llm/providers.ts';
import { createSampleChange } from '../support/git.ts';
import { runCliReview, startScriptedModel } from './harness.ts';

const repository = createSampleChange();

async function reviewWithSettings(modelName, settings) {
  const model = await startScriptedModel({ findings: [] }, modelName.split('/')[0]);
  const { run } = await runCliReview(repository, { ...model.options, model: modelName, ...settings });
  return { run, bodies: model.requests.map(({ body }) => body) };
}

test.each([
  ['openai/my-deployment', { reasoning: 'high', temperature: 0 }, { reasoning: { effort: 'high' }, temperature: 0 }],
  ['openai/gpt-5', { reasoning: 'high' }, { reasoning: { effort: 'high' } }],
  ['openai-compatible/m', { reasoning: 'none', temperature: 0 }, { reasoning_effort: 'none', temperature: 0 }],
  ['anthropic/claude-sonnet-4-5', { reasoning: 'high' }, { thinking: { type: 'enabled' } }],
  ['anthropic/claude-sonnet-4-5', { reasoning: 'none', temperature: 0 }, { temperature: 0 }],
  ['anthropic/claude-opus-4-6', { reasoning: 'low' }, { output_config: { effort: 'low' } }],
  ['google/gemini-2.5-flash', { reasoning: 'none' }, { generationConfig: { thinkingConfig: { thinkingBudget: 0 } } }],
  ['google/gemini-3-pro-preview', { reasoning: 'high', temperature: 0 }, { generationConfig: { temperature: 0 } }],
])('%s is sent %j', async (modelName, settings, expectedBody) => {
  const { run, bodies } = await reviewWithSettings(modelName, settings);
  expect(run.status).toBe('completed');
  expect(bodies).toMatchObject([expectedBody]);
});

test.each([
  ['openai/gpt-5', { temperature: 0 }, '`temperature: 0`'],
  ['anthropic/claude-sonnet-4-5', { temperature: 0, reasoning: 'high' }, '`temperature: 0` with `reasoning: high`'],
  ['anthropic/claude-sonnet-4-5', { temperature: 1.5 }, 'set it to 1.'],
  ['anthropic/claude-opus-4-6', { reasoning: 'minimal' }, 'set it to low.'],
  ['google/gemini-2.5-pro', { reasoning: 'none' }, '`reasoning: none`'],
  ['google/gemini-3-pro-preview', { reasoning: 'none' }, '`reasoning: none`'],
])('%s with %j is rejected before any request', async (modelName, settings, expectedText) => {
  const { run, bodies } = await reviewWithSettings(modelName, settings);
  expect(run.reason).toEqual({ code: 'invalid_options', message: expect.stringContaining(expectedText) });
  expect(bodies).toEqual([]);
});

test('only OpenRouter receives the field that disables context compression', () => {
  const buildBody = (baseUrl) =>
    prepareRequestBody({}, 'openai-compatible', { 'base-url': baseUrl, temperature: null, reasoning: null });
  expect(buildBody('https://openrouter.ai/api/v1')).toEqual({
    plugins: [{ id: 'context-compression', enabled: false }],
  });
  expect(buildBody('http://127.0.0.1/v1')).toEqual({});
});

const buildReasoningUsage = (completion_tokens, reasoning_tokens, total_tokens) => ({
  completion_tokens,
  total_tokens,
  completion_tokens_details: { reasoning_tokens },
});
const UPSTREAM = { cost_details: { upstream_inference_cost: 0.22 } };

test.each([
  ['reasoning outside completion_tokens', buildReasoningUsage(100, 5000, 6000), { outputTokens: 5100 }],
  ['little reasoning outside completion_tokens', buildReasoningUsage(100, 40, 1040), { outputTokens: 140 }],
  ['reasoning inside completion_tokens', buildReasoningUsage(100, 40, 1000), { outputTokens: 100 }],
  ['an upstream cost alone', { cost: 0, ...UPSTREAM }, { costUsd: 0.22 }],
  ['an upstream cost and a fee', { cost: 0.03, is_byok: true, ...UPSTREAM }, { costUsd: 0.25 }],
  ['an upstream cost that cost includes', { cost: 0.22, is_byok: false, ...UPSTREAM }, { costUsd: 0.22 }],
  ['an unreported upstream cost', { cost: 0, is_byok: true }, { costUsd: null }],
  ['a free model', { cost: 0 }, { costUsd: 0 }],
])('usage with %s is recorded in full', async (_, usage, expectedUsage) => {
  const choices = [{ message: { content: '{"findings":[]}' }, finish_reason: 'stop' }];
  const model = await startScriptedModel(
    { raw: { choices, usage: { prompt_tokens: 900, ...usage } } },
    'openai-compatible',
  );
  expect((await runCliReview(repository, model.options)).run.usage).toMatchObject(expectedUsage);
});
