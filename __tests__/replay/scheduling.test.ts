import fc from 'fast-check';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { Budget } from '../../src/replay/budget.ts';
import { REPLAY_OPTIONS, SINGLE_SHARD } from '../../src/replay/options.ts';
import { AdaptiveConcurrencyLimit, RateLimiter } from '../../src/replay/rate-limiter.ts';
import { listCells } from '../../src/replay/round-state.ts';

const createRange = (length) => Array.from({ length }, (_, index) => index);
const formatCell = (cell) => `${cell.case}${cell.reviewer}${cell.repeat}`;

describe('cells', () => {
  test('cells are ordered by repeat and case, with a rotating reviewer order', () => {
    const cells = listCells({ cases: ['x', 'y'], reviewers: ['A', 'B'], repeats: 2 }, SINGLE_SHARD);
    expect(cells.map(formatCell)).toEqual(['xA1', 'xB1', 'yB1', 'yA1', 'xB2', 'xA2', 'yA2', 'yB2']);
  });

  test('shards cover every cell exactly once, evenly', () => {
    const size = (max) => fc.integer({ min: 1, max });
    fc.assert(
      fc.property(size(30), size(4), size(4), size(40), (cases, reviewers, repeats, total) => {
        const suite = { cases: createRange(cases), reviewers: [...'ABCD'].slice(0, reviewers), repeats };
        const shards = createRange(total).map((index) => listCells(suite, { index: index + 1, total }));
        const names = shards.flat().map(formatCell);
        expect([names.length, new Set(names).size]).toEqual([cases * reviewers * repeats, names.length]);
        const sizes = shards.map((cells) => cells.length);
        expect(Math.max(...sizes) - Math.min(...sizes)).toBeLessThanOrEqual(reviewers);
      }),
    );
  });

  test.each(['0/4', '5/4', '2', '1/0', 'a/b', '1/300'])('the shard %s is rejected', (text) => {
    expect(() => REPLAY_OPTIONS.shard.parse(text, 'shard')).toThrow('such as 2/4');
  });
});

describe('the adaptive limit', () => {
  afterEach(() => vi.useRealTimers());

  test('a burst of rate limits halves it once, pauses it, and successful requests restore it', async () => {
    vi.useFakeTimers();
    const limit = new AdaptiveConcurrencyLimit(8, new AbortController().signal);
    const slots = await Promise.all(createRange(8).map(() => limit.acquire()));
    for (const slot of slots) slot.onRateLimit(2000);
    for (const slot of slots) slot.release();
    expect(limit.limit).toBe(4);

    const admitted = [];
    for (const _ of createRange(6)) limit.acquire().then((slot) => admitted.push(slot));
    await vi.advanceTimersByTimeAsync(1999);
    expect(admitted).toHaveLength(0);
    await vi.advanceTimersByTimeAsync(1);
    expect(admitted).toHaveLength(4);

    for (const slot of admitted) slot.release();
    for (const _ of createRange(40)) (await limit.acquire()).release();
    expect(limit.limit).toBe(8);
  });

  test("onRateLimit pauses only its endpoint's requests", async () => {
    vi.useFakeTimers();
    const limiter = new RateLimiter(4, new AbortController().signal);
    const schedule = (endpointKey, send) => limiter.createScheduler(endpointKey)(send, () => false);
    await schedule('limited', async (onRateLimit) => onRateLimit(2000));
    const sentKeys = [];
    for (const key of ['limited', 'other']) schedule(key, async () => sentKeys.push(key));
    await vi.advanceTimersByTimeAsync(1999);
    expect(sentKeys).toEqual(['other']);
    await vi.advanceTimersByTimeAsync(1);
    expect(sentKeys).toEqual(['other', 'limited']);
  });

  test('an abort resolves pending acquisitions', async () => {
    const controller = new AbortController();
    const limit = new AdaptiveConcurrencyLimit(1, controller.signal);
    (await limit.acquire()).onRateLimit(60_000);
    const waiting = limit.acquire();
    controller.abort();
    await expect(waiting).resolves.toMatchObject({ isAtMinimumLimit: true });
  });
});

test('a budget is exhausted and exceeded by less than one review, for any concurrency and patch size', () => {
  const amount = fc.integer({ min: 1, max: 500 });
  const createAmountList = (maxLength) => fc.array(amount, { minLength: 1, maxLength });
  fc.assert(
    fc.property(amount, createAmountList(3), createAmountList(20), amount, (limit, prices, sizes, concurrency) => {
      const budget = new Budget(limit * 2000);
      const computeCost = ({ groupKey, inputBytes }) => prices[groupKey] * (inputBytes + 20);
      const [started, pending] = [[], []];
      do {
        if (pending.length < concurrency && budget.hasCapacity()) {
          const request = {
            groupKey: String(started.length % prices.length),
            inputBytes: sizes[started.length % sizes.length],
          };
          started.push(request);
          pending.push(request);
          budget.startRequest(request);
        } else budget.finishRequest(pending[0], computeCost(pending.shift()));
      } while (pending.length > 0 || budget.hasCapacity());
      expect(budget.spent).toBeGreaterThanOrEqual(budget.limit);
      expect(budget.spent - computeCost(started.at(-1))).toBeLessThan(budget.limit);
    }),
  );
});
