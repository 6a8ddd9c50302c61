import { expect, test, vi } from 'vitest';
import { runWithRetry } from '../../src/util/retry.ts';

const rejectAttempt = (attemptNumber) => Promise.reject(new Error(`attempt ${attemptNumber}`));

test('retries after the delay of the policy, and rejects with the last error after maxRetries', async () => {
  const onRetry = vi.fn();
  const result = runWithRetry(rejectAttempt, { maxRetries: 2, getDelayMs: (_, attempt) => attempt, onRetry });
  await expect(result).rejects.toThrow('attempt 3');
  expect(onRetry.mock.calls.map(([{ delayMs }]) => delayMs)).toEqual([1, 2]);
});

test.each([
  ['the error is not retryable', { getDelayMs: () => null }],
  ['the delay would pass the deadline', { getDelayMs: () => 60_000, deadline: Date.now() + 30_000 }],
])('does not retry if %s', async (_, policy) => {
  await expect(runWithRetry(rejectAttempt, { maxRetries: 3, ...policy })).rejects.toThrow('attempt 1');
});

test('an abort ends a delay with its reason, but does not discard a result', async () => {
  const controller = new AbortController();
  const onRetry = () => setImmediate(() => controller.abort(new Error('cancelled')));
  const policy = { maxRetries: 1, getDelayMs: () => 60_000, signal: controller.signal, onRetry };
  await expect(runWithRetry(rejectAttempt, policy)).rejects.toThrow('cancelled');
  expect(await runWithRetry(async () => 'written', policy)).toBe('written');
});
