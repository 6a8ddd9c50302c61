// What gateways and self-hosted servers do that the providers' own services do not.
import { Readable } from 'node:stream';
import { expect, onTestFinished, test } from 'vitest';
import { createFakeTree, runApiReview, VALID_ANSWER } from '../reviewers/harness.ts';
import { serveOnLoopback } from '../support/loopback.ts';

const COMPATIBLE = 'openai-compatible/m';
const EMPTY_ANSWER = '{"findings":[]}';
const NO_RETRIES = { options: { 'max-retries': '0' } };

const buildCompletion = (choice, rest) => ({
  raw: { choices: [{ message: { content: EMPTY_ANSWER }, finish_reason: 'stop', ...choice }], ...rest },
});

function buildResponse(status) {
  const content = [{ type: 'output_text', text: EMPTY_ANSWER, annotations: [] }];
  const output = [{ type: 'message', id: 'msg_1', role: 'assistant', content }];
  return { raw: { id: 'resp_1', created_at: 1, model: 'm', status, output } };
}

async function getServerFailure(respond) {
  const server = await serveOnLoopback((_, reply) => respond(reply));
  onTestFinished(server.close);
  return (await runApiReview(COMPATIBLE, VALID_ANSWER, { options: { ...NO_RETRIES.options, 'base-url': server.url } }))
    .outcome;
}

test.each([
  ['the finish reason', COMPATIBLE, buildCompletion({ finish_reason: 'error' })],
  ['an error beside it', COMPATIBLE, buildCompletion({ finish_reason: null, error: { code: 502, message: 'Gone.' } })],
  ['the status cancelled', 'openai/m', buildResponse('cancelled')],
  ['the status incomplete', 'openai/m', buildResponse('incomplete')],
])('a valid answer that %s shows to be unfinished is a failure, and is retried', async (_, model, reply) => {
  expect((await runApiReview(model, reply, NO_RETRIES)).outcome.code).toBe('provider_error');
  expect(JSON.parse((await runApiReview(model, [reply, VALID_ANSWER])).outcome)).toEqual(VALID_ANSWER);
});

test('an empty error field is no error', async () => {
  expect((await runApiReview(COMPATIBLE, buildCompletion({}, { error: {} }))).outcome).toBe(EMPTY_ANSWER);
});

test('an unbounded response is aborted at the size limit', async () => {
  function* generateSpaces() {
    for (;;) yield Buffer.alloc(2 ** 16, ' ');
  }
  const failure = await getServerFailure((reply) => Readable.from(generateSpaces()).pipe(reply));
  expect(failure).toMatchObject({ code: 'provider_error', message: expect.stringContaining('longer than 16 MiB') });
});

test.each([
  [422, '{"detail":"The model is not loaded."}', 'The model is not loaded.'],
  [404, '404 page not found', 'ends in /v1'],
  [200, '<!doctype html><title>Chat</title>', 'a web page. (Most servers'],
  [204, '', 'HTTP 204'],
])('status %i with the body %j is explained', async (status, body, words) => {
  expect((await getServerFailure((reply) => reply.writeHead(status).end(body))).message).toContain(words);
});

test('the query of base-url follows the path', async () => {
  const { requests } = await runApiReview('openai/m', VALID_ANSWER, { query: '/?api-version=preview' });
  expect(requests.map(({ url }) => url)).toEqual(['/v1/responses?api-version=preview']);
});

test('token use that a server leaves out is unknown, and a zero that it reports is zero', async () => {
  expect(await runApiReview(COMPATIBLE, buildCompletion({}, { usage: {} }))).toMatchObject({
    usages: [null],
    servedModels: [],
  });
  const usage = { prompt_tokens: 9, prompt_tokens_details: { cached_tokens: 0 } };
  expect((await runApiReview(COMPATIBLE, buildCompletion({}, { usage }))).usages).toMatchObject([
    { inputTokens: 9, cacheReadTokens: 0, outputTokens: null, reasoningTokens: null },
  ]);
});

test('the response schema is omitted while tools are enabled, and sent in a corrective turn', async () => {
  const script = [{ toolCalls: [{ name: 'list_files', input: {} }] }, { text: 'Done.' }, VALID_ANSWER];
  const { outcome, requests } = await runApiReview(COMPATIBLE, script, { tree: createFakeTree({ 'a.js': '1' }) });
  expect(JSON.parse(outcome)).toEqual(VALID_ANSWER);
  expect(requests.map(({ body, schema }) => [body.tool_choice, Boolean(schema)])).toEqual([
    ['auto', false],
    ['auto', false],
    ['none', true],
  ]);
});

test("a correction does not send the model's reasoning back", async () => {
  const { outcome } = await runApiReview(COMPATIBLE, [
    buildCompletion({ message: { content: 'Fine.', reasoning: 'Hm.' } }),
    VALID_ANSWER,
  ]);
  expect(JSON.parse(outcome)).toEqual(VALID_ANSWER);
});

test.each([
  [3000, 30_000, 'too_large'],
  [4096, 20_000, 'too_large'],
  [4095, 20_000, 'too_large'],
  [2050, 13_000, 'too_large'],
  [4200, 20_000, EMPTY_ANSWER],
])('Ollama reading %i tokens of %i characters gives %s', async (prompt_tokens, characters, expected) => {
  // Only the count of an untruncated prompt grows with the probe's padding.
  const reply = ({ number }) => {
    const usage = {
      prompt_tokens: prompt_tokens + (expected === EMPTY_ANSWER ? 500 * (number - 1) : 0),
      completion_tokens: 5,
    };
    return buildCompletion({}, { system_fingerprint: 'fp_ollama', usage });
  };
  const { outcome } = await runApiReview(COMPATIBLE, reply, { change: 'x'.repeat(characters) });
  expect(outcome.code ?? outcome).toBe(expected);
});
