// Servers that accept only part of their protocol.
import { describe, expect, test } from 'vitest';
import { runCliReview, startScriptedModel } from '../review/harness.ts';
import { createFakeTree, runApiReview, VALID_ANSWER } from '../reviewers/harness.ts';
import { startSuite } from '../suite/harness.ts';
import { buildNumberedLines, createRepositoryWithChange, createSampleChange } from '../support/git.ts';

const COMPATIBLE = 'openai-compatible/m';
const TREE = createFakeTree({ 'a.js': '1' });
const TOOL_CALL = { index: 0, id: 'call_1', type: 'function', function: { name: 'list_files', arguments: '{}' } };

const buildRejection = (message) => ({ status: 400, message });
const buildToolCallStream = (...deltas) => ({
  events: [
    ...deltas.map((delta) => ({ choices: [{ delta }] })),
    { choices: [{ delta: { tool_calls: [TOOL_CALL] }, finish_reason: 'tool_calls' }] },
  ],
});
const rejectJsonSchema = ({ schema }) =>
  schema ? buildRejection('This response_format type is unavailable now') : { findings: [] };

function expectValidAnswer({ outcome }) {
  expect(outcome).toBe(JSON.stringify(VALID_ANSWER));
}

test.each([
  ['json_schema', ({ schema }) => schema, 'This response_format type is unavailable now', ['json-object']],
  [
    'any response format',
    ({ body }) => body.response_format,
    'response_format is not supported',
    ['json-object', 'no-response-format'],
  ],
  [
    'minLength',
    ({ schema }) => JSON.stringify(schema).includes('minLength'),
    "Invalid schema for response_format: 'minLength' is not permitted.",
    ['basic-schema'],
  ],
  [
    'max_tokens',
    ({ body }) => body.max_completion_tokens !== 900,
    "'max_tokens' is not supported. Use 'max_completion_tokens' instead.",
    ['max-completion-tokens'],
  ],
  [
    'stream_options',
    ({ body }) => body.stream_options,
    'Extra inputs are not permitted: stream_options',
    ['no-stream-options'],
  ],
  [
    'streaming',
    ({ body }) => body.stream,
    'Your organization must be verified to stream this model.',
    ['no-streaming'],
  ],
  ['json_schema without naming it', ({ schema }) => schema, 'Bad request.', ['basic-schema', 'json-object']],
  ['a request that does not stream', ({ body }) => !body.stream, 'This model only supports stream mode.', []],
])('a server that rejects %s completes the review', async (_, isRejected, message, expectedAdaptations) => {
  const script = (request) => (isRejected(request) ? buildRejection(message) : VALID_ANSWER);
  const review = await runApiReview(COMPATIBLE, script, {
    options: { 'max-output-tokens': '900', temperature: '0.2' },
  });
  expectValidAnswer(review);
  expect(review.adaptations).toEqual(expectedAdaptations);
  expect(review.requests).toHaveLength(expectedAdaptations.length + 1);
  const { body, schema, texts } = review.requests.at(-1);
  expect([body.temperature, body.max_tokens ?? body.max_completion_tokens]).toEqual([0.2, 900]);
  expect(texts[0].includes('"required":["findings"]')).toBe(!schema);
});

test('minLength is sent to a server that accepts it', async () => {
  const { requests } = await runApiReview(COMPATIBLE, VALID_ANSWER);
  expect(requests[0].schema.properties.findings.items.properties.title.minLength).toBe(1);
});

test('an adaptation is recorded in every run of a round, rejected once, and not part of configKey', async () => {
  const suite = await startSuite({ cases: 3, reply: rejectJsonSchema });
  await suite.replay('--concurrency=1');
  expect(suite.runs()).toMatchObject(Array(3).fill({ status: 'completed', adaptations: ['json-object'] }));
  expect(suite.model.requests).toHaveLength(4);

  const model = await startScriptedModel((request) =>
    request.number === 1 ? { findings: [] } : rejectJsonSchema(request),
  );
  const repository = createSampleChange();
  const { run: plainRun } = await runCliReview(repository, model.options);
  const { run: adaptedRun } = await runCliReview(repository, model.options);
  expect([plainRun.adaptations, adaptedRun.adaptations]).toEqual([undefined, ['json-object']]);
  expect(adaptedRun.reviewer.configKey).toBe(plainRun.reviewer.configKey);
});

test('if no adaptation helps, the first error is reported and none is recorded', async () => {
  const review = await runApiReview(COMPATIBLE, [buildRejection('First cause.'), buildRejection('Second cause.')]);
  expect(review.outcome).toMatchObject({ code: 'provider_error', message: expect.stringContaining('First cause.') });
  expect([review.adaptations, review.requests.length]).toEqual([[], 5]);
});

test.each([
  ['temperature', '0.2', "Unsupported value: 'temperature' does not support 0.2 with this model."],
  ['reasoning', 'low', 'Unrecognized request argument supplied: reasoning_effort'],
  ['max-output-tokens', '900', 'max_tokens must be at most 512'],
])('a rejected `%s` is an error that names the option', async (name, value, message) => {
  const { outcome, requests } = await runApiReview(COMPATIBLE, buildRejection(message), { options: { [name]: value } });
  expect(outcome).toMatchObject({ code: 'invalid_options', message: expect.stringContaining(`remove \`${name}\``) });
  expect(requests).toHaveLength(1);
});

test('no reasoning summary is requested from OpenAI', async () => {
  const { requests } = await runApiReview('openai/gpt-5', VALID_ANSWER, { options: { reasoning: 'high' } });
  expect(requests[0].body.reasoning).toEqual({ effort: 'high' });
});

test("a corrective turn is rewritten for llama.cpp's Responses API", async () => {
  const review = await runApiReview('openai/m', ({ body, number }) => {
    if (number === 1) return { text: 'Done.' };
    const isTyped = body.input.find(({ role }) => role === 'assistant').type === 'message';
    return isTyped ? VALID_ANSWER : buildRejection("Cannot determine type of 'item'");
  });
  expectValidAnswer(review);
  expect(review.adaptations).toEqual(['llama-cpp-responses']);
});

test('a context overflow in unknown words splits the part', async () => {
  const model = await startScriptedModel(({ text }) =>
    text.length > 9000 ? buildRejection('Die Eingabe ist zu lang.') : { findings: [] },
  );
  const repository = createRepositoryWithChange({}, { 'a.js': buildNumberedLines('const value = row', 300) });
  const { run } = await runCliReview(repository, model.options);
  expect(run.status).toBe('completed');
  expect(run.parts.map(({ status }) => status)).toEqual(['split', 'completed', 'completed']);
  expect(run.adaptations).toBeUndefined();
});

describe('context: tree', () => {
  test('OpenRouter receives its reasoning_details back', async () => {
    const fragments = [
      { type: 'reasoning.text', index: 0, text: 'List ' },
      { type: 'reasoning.text', index: 0, text: 'files.', signature: 'c2ln' },
      { type: 'reasoning.encrypted', index: 1, data: 'ZGF0YQ==' },
    ];
    const toolTurn = buildToolCallStream(...fragments.map((fragment) => ({ reasoning_details: [fragment] })));
    const review = await runApiReview(COMPATIBLE, [toolTurn, VALID_ANSWER], { tree: TREE });
    expectValidAnswer(review);
    expect(review.requests[1].body.messages[2].reasoning_details).toEqual([
      { ...fragments[1], text: 'List files.' },
      fragments[2],
    ]);
  });

  test.each([
    ['DeepSeek', 'Hm.', 'Missing `reasoning_content` field in the assistant message', []],
    [
      'Cerebras',
      undefined,
      "property 'messages.2.assistant.reasoning_content' is unsupported",
      ['no-reasoning-content'],
    ],
  ])('%s receives reasoning_content %j', async (_, expectedReasoning, message, expectedAdaptations) => {
    const script = ({ number, body }) => {
      if (number === 1) return buildToolCallStream({ reasoning_content: 'Hm.' });
      return body.messages[2].reasoning_content === expectedReasoning ? VALID_ANSWER : buildRejection(message);
    };
    const review = await runApiReview(COMPATIBLE, script, { tree: TREE });
    expectValidAnswer(review);
    expect(review.adaptations).toEqual(expectedAdaptations);
  });

  test('Groq receives no response format together with tools', async () => {
    const script = ({ number, body }) => {
      if (body.tools && body.response_format)
        return buildRejection('json mode cannot be combined with tool/function calling');
      return number === 1 ? { text: 'Done.' } : VALID_ANSWER;
    };
    const review = await runApiReview(COMPATIBLE, script, { tree: TREE });
    expectValidAnswer(review);
    expect(review.adaptations).toEqual(['no-schema-with-tools']);
  });
});
