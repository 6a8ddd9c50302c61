import { expect, onTestFinished, test } from 'vitest';
import { createModelClient } from '../../src/llm/client.ts';
import { ReviewFailure } from '../../src/records/reasons.ts';
import { MODEL_KEY, PROVIDER_NAMES, startModelServer } from '../support/model-server.ts';

const SCHEMA = {
  type: 'object',
  properties: { isDuplicate: { type: 'boolean' } },
  required: ['isDuplicate'],
  additionalProperties: false,
};
const VALID_REPLY = { text: '{"isDuplicate":false}', model: 'm-2027', inputTokens: 10, outputTokens: 2 };

function parseResponse(text) {
  const { isDuplicate } = JSON.parse(text);
  return typeof isDuplicate === 'boolean' ? isDuplicate : new ReviewFailure('schema_violation', 'Expected a boolean.');
}

async function generateValue(provider, script, overrides = {}) {
  const server = await startModelServer(script, { key: MODEL_KEY });
  onTestFinished(server.close);
  const connection = { model: `${provider}/m`, 'base-url': server.baseUrl, 'api-key': MODEL_KEY };
  const sampling = { temperature: null, reasoning: null, 'max-output-tokens': null };
  const client = await createModelClient({ ...connection, ...sampling, 'max-retries': 3, 'timeout-seconds': 60 }, {});
  const result = await client.generateObject({
    schema: SCHEMA,
    schemaName: 'duplicate',
    systemPrompt: 'Compare.',
    userPrompt: 'Two texts.',
    correctionPrompt: 'Try again.',
    parseResponse,
    signal: new AbortController().signal,
    deadline: Date.now() + 60_000,
    ...overrides,
  });
  return { result, requests: server.requests };
}

test.each(PROVIDER_NAMES)(
  "%s: returns a value of the caller's schema, with the usage of all turns",
  async (provider) => {
    const { result, requests } = await generateValue(provider, [{ ...VALID_REPLY, text: '{}' }, VALID_REPLY]);
    expect(result).toMatchObject({ value: false, servedModel: 'm-2027', usage: { inputTokens: 20, outputTokens: 4 } });
    expect(requests[0].schema.required).toEqual(['isDuplicate']);
    expect(requests[0].texts).toEqual(['Compare.', 'Two texts.']);
    expect(requests[1].texts.at(-1)).toBe('Expected a boolean. Try again.');
  },
);

test('calls onRateLimit with the delay after HTTP 429 and 529, but not after HTTP 500', async () => {
  const errors = [429, 500, 529].map((status, index) => ({ status, headers: { 'retry-after-ms': `${index + 1}` } }));
  const waitsMs = [];
  await generateValue('openai', [...errors, VALID_REPLY], { onRateLimit: (waitMs) => waitsMs.push(waitMs) });
  expect(waitsMs).toEqual([1, 3]);
});
