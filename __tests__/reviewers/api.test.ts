import { describe, expect, onTestFinished, test } from 'vitest';
import { TOOL_LIMITS } from '../../src/llm/conversation.ts';
import { parseRetryAfterMs } from '../../src/llm/provider-errors.ts';
import { ReviewFailure } from '../../src/records/reasons.ts';
import { serveOnLoopback } from '../support/loopback.ts';
import { PROVIDER_NAMES } from '../support/model-server.ts';
import { buildAnswerFinding } from '../support/records.ts';
import { createFakeTree, runApiReview, VALID_ANSWER } from './harness.ts';

const RETRY_IMMEDIATELY = { 'retry-after': '0' };
const TREE = createFakeTree({ 'src/a.js': 'one\ntwo\n', 'long.txt': 'line\n'.repeat(1000) });

describe.each([...PROVIDER_NAMES.map((provider) => `${provider}/m`), 'anthropic/claude-next', 'google/gemini-2.5-pro'])(
  '%s',
  (model) => {
    test('asks for structured output and records the served model and token use', async () => {
      const { outcome, requests, usages, servedModels } = await runApiReview(model, {
        ...VALID_ANSWER,
        model: 'm-2027',
        inputTokens: 11,
        outputTokens: 7,
      });
      expect(JSON.parse(outcome)).toEqual(VALID_ANSWER);
      expect(requests[0].schema.required).toEqual(['findings']);
      expect(requests[0].texts).toEqual(['Review.', 'A patch.']);
      expect(servedModels).toEqual(['m-2027']);
      expect(usages).toMatchObject([
        { inputTokens: 11, outputTokens: 7, cacheReadTokens: null, reasoningTokens: null, costUsd: null },
      ]);
    });

    test('gets two corrective turns and keeps the rejected answers', async () => {
      const { outcome, requests, events } = await runApiReview(model, [
        { text: '' },
        { findings: [buildAnswerFinding({ line: 0 })] },
        VALID_ANSWER,
      ]);
      expect(JSON.parse(outcome)).toEqual(VALID_ANSWER);
      expect(requests[2].texts.at(-1)).toContain('/findings/0/line must be >= 1');
      expect(events.filter(({ type }) => type === 'reply')[1].text).toContain('"line":0');
    });

    test('gets no third corrective turn', async () => {
      const { outcome, requests } = await runApiReview(model, { text: 'Looks good to me.' });
      expect(outcome).toBeInstanceOf(ReviewFailure);
      expect(outcome.code).toBe('invalid_output');
      expect(requests).toHaveLength(3);
    });

    test.each([
      ['a valid answer that was cut off', { findings: [], stop: 'length' }, 'output_truncated', 1],
      ['a refusal', { text: 'No.', stop: 'refusal' }, 'refused', 1],
      ['429', { status: 429, headers: RETRY_IMMEDIATELY }, 'rate_limited', 4],
      ['429 with a wait past the deadline', { status: 429, headers: { 'retry-after': '3600' } }, 'rate_limited', 1],
      ['an exhausted quota', { status: 429, message: 'insufficient_quota' }, 'rate_limited', 1],
      ['500', { status: 500, headers: RETRY_IMMEDIATELY }, 'provider_error', 4],
      ['a filtered prompt', { status: 403, message: 'Your input was flagged.' }, 'refused', 1],
      ['an unknown model', { status: 404 }, 'reviewer_unavailable', 1],
      [
        'a prompt that is too long',
        { status: 400, message: 'prompt is too long: 9 tokens > 8 maximum' },
        'too_large',
        1,
      ],
    ])('fails on %s', async (_name, reply, code, attempts) => {
      const { outcome, requests } = await runApiReview(model, reply);
      expect(outcome.code).toBe(code);
      expect(requests).toHaveLength(attempts);
    });

    test('does not retry an invalid API key', async () => {
      const { outcome, requests } = await runApiReview(model, VALID_ANSWER, { options: { 'api-key': 'expired' } });
      expect([outcome.code, requests.length]).toEqual(['auth_error', 1]);
    });

    test('classifies an error in the body of an HTTP 200 response', async () => {
      const raw = { error: { code: 429, message: 'Limited upstream. Try again in 0.01s.' } };
      const { outcome, requests } = await runApiReview(model, { raw });
      expect(outcome).toMatchObject({ code: 'rate_limited', message: expect.stringContaining('Limited upstream') });
      expect(requests).toHaveLength(4);
    });

    test('retries a dropped connection and honours Retry-After', async () => {
      const times = [];
      const replies = [{ cut: true }, { status: 429, headers: { 'retry-after': '0.3' } }, VALID_ANSWER];
      const { outcome, events } = await runApiReview(model, () => replies[times.push(Date.now()) - 1]);
      expect(JSON.parse(outcome)).toEqual(VALID_ANSWER);
      expect(events.filter(({ type }) => type === 'retry')[1]).toMatchObject({ status: 429, waitMs: 300 });
      expect(times[2] - times[1]).toBeGreaterThanOrEqual(295);
    });

    test('reads, searches and lists the head tree, and nothing outside it', async () => {
      const toolCalls = [
        { name: 'read_file', input: { path: './src/a.js' } },
        { name: 'read_file', input: { path: 'long.txt', start_line: 11 } },
        { name: 'read_file', input: { path: '../outside' } },
        { name: 'search', input: { text: 'two' } },
        { name: 'list_files', input: { directory: 'src/' } },
      ];
      const { outcome, requests, filesRead } = await runApiReview(model, [{ toolCalls }, VALID_ANSWER], { tree: TREE });
      expect(JSON.parse(outcome)).toEqual(VALID_ANSWER);
      expect(filesRead).toEqual(['src/a.js', 'long.txt']);
      for (const expected of ['1 one\n2 two', 'goes on at line 411', 'no such file', 'src/a.js:2: two'])
        expect(requests[1].text).toContain(expected);
    });

    test('fails a model that exceeds the tool turn limit', async () => {
      const { outcome, requests } = await runApiReview(
        model,
        { toolCalls: [{ name: 'list_files', input: {} }] },
        { tree: TREE },
      );
      expect(outcome.code).toBe('invalid_output');
      expect(requests).toHaveLength(TOOL_LIMITS.turns + 1);
      expect(requests.at(-1).text).toContain('Give your answer now');
    });
  },
);

test('asks OpenAI not to store the request', async () => {
  expect((await runApiReview('openai/m', VALID_ANSWER)).requests[0].body.store).toBe(false);
});

test('asks Anthropic to cache a conversation only if tools are enabled', async () => {
  const script = [{ toolCalls: [{ name: 'list_files', input: {} }] }, VALID_ANSWER];
  const getCacheMarkers = ({ requests }) =>
    requests.map(({ body }) => body.messages.map(({ content }) => !!content[0].cache_control));
  expect(getCacheMarkers(await runApiReview('anthropic/claude-next', script, { tree: TREE }))).toEqual([
    [true],
    [false, false, true],
  ]);
  expect(getCacheMarkers(await runApiReview('anthropic/claude-next', VALID_ANSWER))).toEqual([[false]]);
});

test('a long list of files shows its top level, and a truncated line contains no lone surrogate', async () => {
  const many = Array.from({ length: 400 }, (_, index) => [`app/a/${index}.js`, '']);
  const tree = createFakeTree({ ...Object.fromEntries(many), 'app/z/z.js': '', 'app/wide': `.${'🙂'.repeat(20_000)}` });
  const toolCalls = [
    { name: 'list_files', input: { directory: 'app' } },
    { name: 'read_file', input: { path: 'app/wide' } },
  ];
  const { outcome, requests } = await runApiReview('openai/m', [{ toolCalls }, VALID_ANSWER], { tree });
  expect(JSON.parse(outcome)).toEqual(VALID_ANSWER);
  expect(requests[1].texts).toContain('app/a/\napp/z/\napp/wide');
});

test('redirects are not followed, so the API key is not forwarded', async () => {
  const redirectedUrls = [];
  const redirectTarget = await serveOnLoopback((request, response) =>
    response.end(String(redirectedUrls.push(request.url))),
  );
  onTestFinished(redirectTarget.close);
  const { outcome } = await runApiReview('anthropic/m', { status: 307, headers: { location: redirectTarget.url } });
  expect([outcome.code, redirectedUrls]).toEqual(['reviewer_unavailable', []]);
});

test.each([
  [{ 'retry-after': '2' }, '', 2000],
  [{ 'retry-after': '2', 'retry-after-ms': '150' }, '', 150],
  [{ 'retry-after': 'Thu, 01 Jan 1970 00:01:10 GMT' }, '', 10_000],
  [{ 'retry-after': 'Thu, 01 Jan 1970 00:00:10 GMT' }, '', 0],
  [{}, '{"retryDelay": "1.5s"}', 1500],
  [{ 'retry-after': 'soon' }, '', null],
])('the retry delay for %j %s is %s ms', (headers, body, wait) => {
  expect(parseRetryAfterMs(headers, body, 60_000)).toBe(wait);
});
