// Streams, wrapped answers and the causes of errors.
import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { unwrapAnswer } from '../../src/llm/unwrap.ts';
import { runApiReview, VALID_ANSWER } from '../reviewers/harness.ts';
import { sendJson, serveOnLoopback } from '../support/loopback.ts';
import { PROVIDER_NAMES } from '../support/model-server.ts';

const COMPATIBLE = 'openai-compatible/m';
const ANSWER = JSON.stringify(VALID_ANSWER);
const EMPTY_ANSWER = '{"findings":[]}';
const NO_RETRIES = { options: { 'max-retries': '0' } };

const wrapInFence = (text) => `\`\`\`json\n${text}\n\`\`\``;
const buildChunk = (delta, finish_reason = null) => ({ choices: [{ delta, finish_reason }] });

describe('unwrapping', () => {
  test.each([
    ['a code fence', { content: wrapInFence(ANSWER) }],
    ['reasoning_content', { reasoning_content: ANSWER, content: '' }],
    ['text after reasoning that is an answer too', { reasoning_content: EMPTY_ANSWER, content: ANSWER }],
    ['text after inline reasoning', { content: `<think>${EMPTY_ANSWER}</think>\n${wrapInFence(ANSWER)}` }],
    ['text after an end tag alone', { content: `Perhaps ${EMPTY_ANSWER}.</think>${ANSWER}` }],
  ])('an answer in %s is accepted in one request, and the reply is logged as sent', async (_, delta) => {
    const { outcome, requests, events } = await runApiReview(COMPATIBLE, { events: [buildChunk(delta, 'stop')] });
    expect([outcome, requests.length]).toEqual([ANSWER, 1]);
    expect(events[0]).toMatchObject({ type: 'reply', text: delta.content, reasoning: delta.reasoning_content });
  });

  test.each([
    ['prose before a fence', { content: `Here it is:\n${wrapInFence(EMPTY_ANSWER)}` }, 'invalid_output'],
    ['two fences', { content: `${wrapInFence(ANSWER)}\n${wrapInFence(EMPTY_ANSWER)}` }, 'invalid_output'],
    ['two objects in a fence', { content: wrapInFence(`${ANSWER}\n${EMPTY_ANSWER}`) }, 'invalid_output'],
    ['unclosed reasoning', { content: `<think>${EMPTY_ANSWER}` }, 'invalid_output'],
    ['prose after reasoning', { reasoning_content: EMPTY_ANSWER, content: 'See above.' }, 'invalid_output'],
    ['prose in reasoning', { reasoning_content: `Perhaps ${EMPTY_ANSWER}` }, 'empty_output'],
    ['a fenced schema violation', { content: wrapInFence('{"findings":[{}]}') }, 'schema_violation'],
  ])('%s fails', async (_, delta, code) => {
    expect((await runApiReview(COMPATIBLE, { events: [buildChunk(delta, 'stop')] })).outcome.code).toBe(code);
  });

  test('fences and tags inside JSON strings are retained', () => {
    const fragment = fc.oneof(fc.string(), fc.constantFrom('```', '<think>', '</think>', '\n', EMPTY_ANSWER));
    fc.assert(
      fc.property(fc.array(fragment), (fragments) => {
        const json = JSON.stringify({ evidence: fragments.join('') });
        for (const text of [json, wrapInFence(json), `<think>Hm.</think>${json}`])
          expect(unwrapAnswer(text)).toBe(json);
      }),
    );
  });
});

describe('streams', () => {
  const answerChunk = buildChunk({ content: EMPTY_ANSWER });

  test.each(PROVIDER_NAMES)('%s is asked to stream', async (provider) => {
    const [{ body, url }] = (await runApiReview(`${provider}/m`, VALID_ANSWER)).requests;
    expect(body.stream ?? url.includes(':streamGenerateContent')).toBe(true);
  });

  test.each([
    ['closes', { events: [answerChunk] }, 'provider_error'],
    ['is disconnected', { events: [answerChunk], cut: true }, 'provider_error'],
    [
      'reports an error',
      { events: [answerChunk, { error: { code: 429, message: 'Limit.' } }, '[DONE]'] },
      'rate_limited',
    ],
  ])('a stream that %s after a valid answer fails, and is retried', async (_, reply, code) => {
    expect((await runApiReview(COMPATIBLE, reply, NO_RETRIES)).outcome.code).toBe(code);
    expect((await runApiReview(COMPATIBLE, [reply, VALID_ANSWER])).outcome).toBe(ANSWER);
  });

  test('[DONE] completes a stream that has no finish reason', async () => {
    expect((await runApiReview(COMPATIBLE, { events: [answerChunk, '[DONE]'] }, NO_RETRIES)).outcome).toBe(
      EMPTY_ANSWER,
    );
  });

  test('a malformed event turns streaming off', async () => {
    const script = [{ events: [{ choices: 'none' }, buildChunk({ content: EMPTY_ANSWER }, 'stop')] }, VALID_ANSWER];
    expect(await runApiReview(COMPATIBLE, script)).toMatchObject({ outcome: ANSWER, adaptations: ['no-streaming'] });
  });

  test("OpenAI's commentary is not part of the final answer", async () => {
    const messageEvents = Object.entries({ commentary: 'Reading.', final_answer: ANSWER }).flatMap(
      ([phase, delta], output_index) => {
        const item = { type: 'message', id: phase, phase };
        return [
          { type: 'response.output_item.added', output_index, item },
          { type: 'response.output_text.delta', output_index, item_id: phase, delta },
          { type: 'response.output_item.done', output_index, item },
        ];
      },
    );
    const events = [...messageEvents, { type: 'response.completed', response: {} }];
    expect((await runApiReview('openai/m', { events })).outcome).toBe(ANSWER);
  });
});

describe('errors', () => {
  test("OpenRouter's error includes the upstream cause", async () => {
    const metadata = { provider_name: 'Acme', raw: '{"error":{"message":"The GPU pool is offline."}}' };
    const error = { code: 502, message: 'Provider returned error', metadata };
    const server = await serveOnLoopback((_, response) => sendJson(response, 502, { error }));
    onTestFinished(server.close);
    const options = { ...NO_RETRIES.options, 'base-url': server.url };
    const { outcome } = await runApiReview(COMPATIBLE, VALID_ANSWER, { options });
    expect(outcome.message).toContain('(Acme: The GPU pool is offline.)');
  });

  test('an empty account gets billing advice, without a retry', async () => {
    const reply = { status: 400, message: 'Your credit balance is too low to access the Anthropic API.' };
    const { outcome, requests } = await runApiReview('anthropic/m', reply);
    expect(outcome.message).toMatch(/credit balance is too low.*billing settings/);
    expect(requests).toHaveLength(1);
  });

  test('the default retries outlast 10 seconds of HTTP 529', async () => {
    let firstRequestAt: number | undefined;
    const { outcome } = await runApiReview('anthropic/m', () => {
      firstRequestAt ??= Date.now();
      return Date.now() - firstRequestAt < 10_000 ? { status: 529, message: 'Overloaded' } : VALID_ANSWER;
    });
    expect(outcome).toBe(ANSWER);
  });
});
