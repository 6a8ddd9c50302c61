import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { calcPrice } from '@pydantic/genai-prices';
import { describe, expect, test } from 'vitest';
import { readPrices } from '../../src/evaluation/price-file.ts';
import { loadCostCalculator } from '../../src/llm/prices.ts';
import { normalizeUsage } from '../../src/records/run.ts';
import { createDatasetBuilder, createReviewerFields } from '../support/dataset-builder.ts';
import { createScratchDirectory } from '../support/scratch.ts';

const usage = normalizeUsage({ inputTokens: 1_000_000, outputTokens: 100_000 });
const listPrices = await loadCostCalculator();

function writePriceFile(text) {
  const file = path.join(createScratchDirectory(), 'prices.yml');
  writeFileSync(file, text);
  return file;
}

describe('list prices', () => {
  test.each([
    ['openai', 'gpt-5', 50_000],
    ['anthropic', 'claude-sonnet-4-5', 50_000],
    ['anthropic', 'claude-sonnet-4-5', 300_000],
    ['google', 'gemini-2.5-pro', 300_000],
  ])("equal the library's own sum for %s/%s with %i tokens, some cached", (providerId, id, inputTokens) => {
    const tokens = { input_tokens: inputTokens, output_tokens: 900, cache_read_tokens: 7000, cache_write_tokens: 2000 };
    const tokenUsage = normalizeUsage({
      inputTokens,
      outputTokens: 900,
      cacheReadTokens: 7000,
      cacheWriteTokens: 2000,
    });
    expect(listPrices({ model: `${providerId}/${id}` }, tokenUsage)).toBeCloseTo(
      calcPrice(tokens, id, { providerId }).total_price,
      9,
    );
  });

  test('are those of the day of the run', () => {
    const reviewer = { model: 'openai/o3' };
    expect(['2025-05-01', '2025-07-01', '2025-05-02'].map((day) => listPrices(reviewer, usage, day))).toEqual([
      14, 2.8, 14,
    ]);
  });

  test.each([
    ['an unlisted model', { model: 'openai/unlisted' }, usage],
    ['no model', { model: null }, usage],
    [
      'a local server',
      { model: 'openai-compatible/gpt-5', config: { 'base-url': 'http://localhost:11434/v1' } },
      usage,
    ],
    [
      'an unlisted host',
      { model: 'openai-compatible/gpt-5', config: { 'base-url': 'https://models.example/v1' } },
      usage,
    ],
    ['no usage', { model: 'openai/gpt-5' }, null],
    ['half the usage', { model: 'openai/gpt-5' }, normalizeUsage({ inputTokens: 5 })],
  ])('stay unknown with %s', (_, reviewer, tokenUsage) => {
    expect(listPrices(reviewer, tokenUsage)).toBeNull();
  });
});

describe('a prices file', () => {
  test('overrides a reported cost, which overrides the list price', async () => {
    const [reviewer, reported] = [{ model: 'openai/gpt-5' }, { ...usage, costUsd: 9 }];
    expect(listPrices(reviewer, reported)).toBe(9);
    expect((await readPrices(writePriceFile('openai/gpt-5: {input: 2, output: 10}')))(reviewer, reported)).toBe(3);
  });

  test.each([
    '{"openai/mine": {"input": 2, "output": 10, "cache-read": 1}}',
    '\ufeff# Ours\r\n\r\nOpenAI/Mine:\r\n  Input: $2.00\r\n  OUTPUT: "10"\r\n  cacheRead: 1\r\n',
    'mine: {input: 2, output: 10, cache_read: 1}',
  ])('may be written as %j', async (text) => {
    expect(
      (await readPrices(writePriceFile(text)))({ model: 'openai/mine' }, { ...usage, cacheReadTokens: 500_000 }),
    ).toBe(2.5);
  });

  test.each([
    ['', 'lists no models'],
    ['mine: {input: 2', 'not valid YAML or JSON'],
    ['mine: {input: 2}', 'needs both input and output'],
    ['mine: {input: 2, ouptut: 3}', '"ouptut"'],
    ['mine:\n  input: 1,25\n  output: 3', '"1,25" for input'],
    ['mine: {input: -1, output: 3}', '-1 for input'],
  ])('of %j is rejected', async (text, message) => {
    await expect(readPrices(writePriceFile(text))).rejects.toThrow(message);
  });
});

test('report prices each request separately, so that a split change stays in the lower price tier', async () => {
  const data = createDatasetBuilder();
  const half = normalizeUsage({ inputTokens: 150_000, outputTokens: 0 });
  const part = {
    paths: ['a'],
    bytes: 1,
    usage: half,
    durationMs: 1,
    status: 'completed',
    reason: null,
    findingCount: 0,
  };
  data.addRun('a', 1, '', {
    ...createReviewerFields('a', { model: 'google/gemini-2.5-pro' }),
    usage: { ...half, inputTokens: 300_000 },
    parts: [1, 2].map((index) => ({ index, ...part })),
  });
  data.addRun('b', 1, '', { usage });
  const getTotalCosts = async (...flags) =>
    (await data.runCli('report', '--json', ...flags)).json().reviewers.map(({ cost }) => cost.totalUsd);
  expect(await getTotalCosts()).toEqual([0.375, null]);
  expect(await getTotalCosts('--prices', writePriceFile('b: {input: 1, output: 10}'))).toEqual([0.375, 2]);
});
