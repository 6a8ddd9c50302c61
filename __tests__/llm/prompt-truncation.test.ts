import { describe, expect, test } from 'vitest';
import { runCliReview, startScriptedModel } from '../review/harness.ts';
import { buildNumberedLines, createRepositoryWithChange, createSampleChange } from '../support/git.ts';
import { PROTOCOLS } from '../support/model-protocols.ts';
import { PROVIDER_NAMES } from '../support/model-server.ts';
import { buildAnswerFinding } from '../support/records.ts';

/** The fields that identify Ollama 0.24.0 on each protocol. */
const OLLAMA_FIELDS = {
  openai: { id: 'resp_482913', truncation: 'disabled' },
  'openai-compatible': { id: 'chatcmpl-482', system_fingerprint: 'fp_ollama' },
  anthropic: { id: 'msg_5f1c0a9e7b3d2c4e6a8b0d1f' },
};

const createChange = (lineCount) =>
  createRepositoryWithChange({}, { 'a.js': buildNumberedLines('const value = row', lineCount) });
const isProbe = ({ text }) => text.includes('only here to test the token count');

function buildResponse({ provider, body }, inputTokens, fields, findings = []) {
  const reply = { text: JSON.stringify({ findings }), toolCalls: [], model: 'm', inputTokens, outputTokens: 5 };
  return { raw: { ...PROTOCOLS[provider].buildReply(reply, body), ...fields } };
}

/** Reviews against a server that reads at most `contextTokens`, and expects each line in an untruncated request. */
async function expectSplitUntilComplete(provider, { lineCount, contextTokens, charactersPerToken, fields }) {
  const countTokens = ({ text }) => Math.ceil(text.length / charactersPerToken);
  const model = await startScriptedModel(
    (request) => buildResponse(request, Math.min(countTokens(request), contextTokens), fields),
    provider,
    { isIdentified: false },
  );
  const { run } = await runCliReview(createChange(lineCount), { ...model.options, 'max-parts': 40 });
  expect(run.status).toBe('completed');
  expect(run.parts[0].status).toBe('split');
  const untruncated = model.requests.filter((request) => !isProbe(request) && countTokens(request) <= contextTokens);
  expect(new Set(untruncated.flatMap(({ text }) => text.match(/= row \d+/g))).size).toBe(lineCount);
}

describe('a truncated prompt', () => {
  test.each([
    ['openai', 4096],
    ['openai-compatible', 12_000],
    ['openai', 12_345],
    ['openai-compatible', 12_345],
    ['anthropic', 12_345],
  ])('is split on Ollama as %s with num_ctx %i', (provider, contextTokens) =>
    expectSplitUntilComplete(provider, {
      lineCount: contextTokens > 5000 ? 1200 : 150,
      contextTokens,
      charactersPerToken: 1,
      fields: OLLAMA_FIELDS[provider],
    }),
  );

  test.each([
    [8192, 1150],
    [8000, 1150],
    [7777, 3600],
    [7777, 1150],
  ])('is split on an unidentified server with a window of %i tokens', (contextTokens, lineCount) =>
    expectSplitUntilComplete('openai-compatible', { lineCount, contextTokens, charactersPerToken: 4 }),
  );

  test.each(PROVIDER_NAMES)('is not completed on %s if 177 KB are always counted as 4,096 tokens', async (provider) => {
    const model = await startScriptedModel({ findings: [], inputTokens: 4096 }, provider);
    const { run } = await runCliReview(createChange(7400), { ...model.options, 'max-parts': 2 });
    expect(run).toMatchObject({ status: 'failed', findingCount: null, reason: { code: 'too_large' } });
    expect(run.reason.message).toContain('to 4096 tokens');
  });

  test('is detected from its ratio if the server rejects the probe', async () => {
    const model = await startScriptedModel((request) =>
      isProbe(request) ? { status: 400 } : { findings: [], inputTokens: 4096 },
    );
    expect((await runCliReview(createChange(7400), { ...model.options, 'max-parts': 1 })).run.status).toBe('failed');
  });

  test('is detected when the server drops the change from a corrective turn', async () => {
    const model = await startScriptedModel(({ texts }) => {
      if (texts.length === 2) return { findings: [buildAnswerFinding({ line: '1-2' })] };
      return { findings: [buildAnswerFinding()], inputTokens: Math.ceil(texts.toSpliced(1, 1).join('').length / 4) };
    });
    const { run } = await runCliReview(createChange(200), model.options);
    expect(run).toMatchObject({ status: 'failed', reason: { message: expect.stringContaining('truncated') } });
  });
});

describe('a server that reads the whole prompt completes the review in one part', () => {
  const countTokens = ({ text }) => Math.ceil(text.length / 4);
  const buildCachedUsage = (request) => ({ prompt_tokens_details: { cached_tokens: countTokens(request) - 2048 } });

  test.each([
    ['without usage', 'openai-compatible', () => ({ usage: undefined }), 1],
    ['with zero usage', 'openai', () => ({ usage: { input_tokens: 0, output_tokens: 0 } }), 1],
    [
      'with cached tokens beside input_tokens',
      'anthropic',
      (request) => ({
        usage: { input_tokens: 2048, cache_read_input_tokens: countTokens(request) - 2048, output_tokens: 5 },
      }),
      1,
    ],
    [
      'with cached tokens outside prompt_tokens',
      'openai-compatible',
      (request) => ({ usage: { prompt_tokens: 2048, ...buildCachedUsage(request) } }),
      1,
    ],
    [
      'with cached tokens that it does not report',
      'openai-compatible',
      (request) => ({ usage: { prompt_tokens: isProbe(request) ? 600 : 2048 } }),
      2,
    ],
    [
      'with a dense tokenizer',
      'openai-compatible',
      ({ text }) => ({ usage: { prompt_tokens: Math.ceil(text.length / 20) } }),
      2,
    ],
    ['as Ollama', 'openai', () => OLLAMA_FIELDS.openai, 2],
  ])('%s', async (_, provider, buildFields, requestCount) => {
    const model = await startScriptedModel(
      (request) => buildResponse(request, countTokens(request), buildFields(request)),
      provider,
    );
    const { run } = await runCliReview(createChange(2000), model.options);
    expect(run).toMatchObject({ status: 'completed', parts: [{ status: 'completed' }] });
    expect(model.requests).toHaveLength(requestCount);
  });

  test('with runs of one character, and without a probe', async () => {
    const model = await startScriptedModel({ findings: [], inputTokens: 2900 });
    const repository = createRepositoryWithChange({}, { 'a.txt': `${'='.repeat(400)}\n`.repeat(300) });
    expect((await runCliReview(repository, model.options)).run.status).toBe('completed');
    expect(model.requests).toHaveLength(1);
  });

  test('if it rejects the probe as too long', async () => {
    const model = await startScriptedModel([
      { findings: [], inputTokens: 2048 },
      { status: 400, message: 'prompt is too long' },
    ]);
    expect((await runCliReview(createChange(200), model.options)).run.parts).toMatchObject([{ status: 'completed' }]);
  });
});

test.each([1, 4])('an unidentified server is probed once for similar parts at concurrency %i', async (concurrency) => {
  const model = await startScriptedModel({ findings: [] }, 'openai-compatible', { isIdentified: false });
  const { run } = await runCliReview(createChange(1000), { ...model.options, 'max-part-bytes': 6000, concurrency });
  expect(run.status).toBe('completed');
  expect(run.parts.length).toBeGreaterThan(3);
  expect(model.requests.filter(isProbe)).toHaveLength(1);
});

test('a gateway that forwards the headers of an identified service is not probed', async () => {
  const serverOptions = { headerPrefix: 'llm_provider-' };
  const model = await startScriptedModel({ findings: [] }, 'openai-compatible', serverOptions);
  const { run } = await runCliReview(createChange(1000), model.options);
  expect([run.status, model.requests.length]).toEqual(['completed', 1]);
});

test('the tokens of a probe are recorded, and the Responses API is asked not to truncate', async () => {
  const model = await startScriptedModel((request) =>
    buildResponse(request, request.number * 700, OLLAMA_FIELDS.openai),
  );
  const { run } = await runCliReview(createSampleChange(), model.options);
  expect(run.usage.inputTokens).toBe(2100);
  expect(model.requests.map(({ body }) => body)).toMatchObject([{ truncation: 'disabled' }, { max_output_tokens: 16 }]);
});
