import { setTimeout as sleep } from 'node:timers/promises';
import pRetry from 'p-retry';

interface RetryPolicy {
  maxRetries: number;
  /** The delay before the next attempt, such as a backoff or a Retry-After value. Null if `error` is not retryable. */
  getDelayMs: (error: Error, attemptNumber: number) => number | null;
  /** In `Date.now()` terms. A retry that would start at or after it is skipped. */
  deadline?: number;
  /** Aborts a delay, and the call then rejects with `signal.reason`. `operation` must observe it on its own. */
  signal?: AbortSignal;
  /** Called before each delay. */
  onRetry?: (retry: { error: Error; attemptNumber: number; delayMs: number }) => void;
}

/**
 * Calls `operation` until it resolves or `policy` allows no further attempt, and then rejects with the last error.
 * `attemptNumber` starts at 1. p-retry never retries a TypeError other than a network failure.
 */
export function runWithRetry<T>(operation: (attemptNumber: number) => PromiseLike<T>, policy: RetryPolicy): Promise<T> {
  const { maxRetries, getDelayMs, deadline = Number.POSITIVE_INFINITY, signal, onRetry } = policy;
  // The delay is awaited here because p-retry's own cannot depend on the error. p-retry does not get `signal`, since it
  // would discard the result of an attempt that succeeded during the abort.
  return pRetry(operation, {
    retries: maxRetries,
    minTimeout: 0,
    async shouldRetry({ error, attemptNumber }) {
      const delayMs = getDelayMs(error, attemptNumber);
      if (delayMs === null || Date.now() + delayMs >= deadline) return false;
      onRetry?.({ error, attemptNumber, delayMs });
      await sleep(delayMs, undefined, { signal }).catch(() => signal?.throwIfAborted());
      return true;
    },
  });
}

/** Exponential backoff, doubling from `initialMs` up to `maxMs`, reduced by a random fraction of at most `jitter`. */
export function computeBackoffMs(attemptNumber: number, initialMs: number, maxMs: number, jitter: number): number {
  return Math.round(Math.min(initialMs * 2 ** (attemptNumber - 1), maxMs) * (1 - Math.random() * jitter));
}
