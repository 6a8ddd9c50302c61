import pLimit, { type LimitFunction } from 'p-limit';
import type { RequestScheduler } from '../review/request.ts';

const MAX_PAUSE_MS = 60_000;
/** The pause after a request that failed with a rate-limit error. */
const DEFAULT_PAUSE_MS = 1000;
/** Enough attempts for the maximum concurrency, 256, to halve to 1. */
const MAX_ATTEMPTS = 9;

/** A permit for one in-flight request. */
interface Slot {
  /** Whether the limit was 1 when the slot was acquired. */
  isAtMinimumLimit: boolean;
  /** Reports a rate-limit response, which pauses new requests for `waitMs`. */
  onRateLimit(waitMs: number): void;
  release(): void;
}

/** AIMD concurrency limit: halves on a rate-limit response, and increases by 1 per `limit` requests without one. */
export class AdaptiveConcurrencyLimit {
  readonly #maxLimit: number;
  readonly #signal: AbortSignal;
  readonly #queue: (() => void)[] = [];
  #limit: number;
  #activeCount = 0;
  #decreaseCount = 0;
  #pausedUntil = 0;
  #pauseTimer: NodeJS.Timeout | undefined;

  /** After `signal` aborts, `acquire` resolves without waiting. */
  constructor(maxLimit: number, signal: AbortSignal) {
    this.#maxLimit = maxLimit;
    this.#limit = maxLimit;
    this.#signal = signal;
    signal.addEventListener('abort', () => this.#drainQueue(), { once: true });
  }

  get limit(): number {
    return Math.floor(this.#limit);
  }

  acquire(): Promise<Slot> {
    return new Promise((resolve) => {
      this.#queue.push(() => resolve(this.#createSlot()));
      this.#drainQueue();
    });
  }

  #createSlot(): Slot {
    const initialDecreaseCount = this.#decreaseCount;
    let wasRateLimited = false;
    this.#activeCount++;
    return {
      isAtMinimumLimit: this.limit === 1,
      onRateLimit: (waitMs) => {
        wasRateLimited = true;
        this.#pausedUntil = Math.max(this.#pausedUntil, Date.now() + Math.min(waitMs, MAX_PAUSE_MS));
        // Concurrent requests are rate-limited together, so only the first of them decreases the limit.
        if (initialDecreaseCount !== this.#decreaseCount) return;
        this.#decreaseCount++;
        this.#limit = Math.max(1, Math.min(this.#limit, this.#activeCount) / 2);
      },
      release: () => {
        this.#activeCount--;
        if (!wasRateLimited) this.#limit = Math.min(this.#maxLimit, this.#limit + 1 / this.limit);
        this.#drainQueue();
      },
    };
  }

  #drainQueue(): void {
    clearTimeout(this.#pauseTimer);
    while (this.#queue.length > 0) {
      if (!this.#signal.aborted) {
        const pauseMs = this.#pausedUntil - Date.now();
        if (pauseMs > 0) this.#pauseTimer = setTimeout(() => this.#drainQueue(), pauseMs);
        if (pauseMs > 0 || this.#activeCount >= this.limit) return;
      }
      this.#queue.shift()?.();
    }
  }
}

/** Limits in-flight requests to `concurrency` in total, and adaptively per endpoint. */
export class RateLimiter {
  readonly #totalLimit: LimitFunction;
  readonly #signal: AbortSignal;
  readonly #endpointLimits = new Map<string, AdaptiveConcurrencyLimit>();

  constructor(concurrency: number, signal: AbortSignal) {
    this.#totalLimit = pLimit(concurrency);
    this.#signal = signal;
  }

  /**
   * Schedulers with the same `endpointKey` share one adaptive limit. A rate-limited request is resent unless that limit
   * was already 1, because the caller's own concurrency may have caused the error.
   */
  createScheduler(endpointKey: string): RequestScheduler {
    const limit =
      this.#endpointLimits.get(endpointKey) ?? new AdaptiveConcurrencyLimit(this.#totalLimit.concurrency, this.#signal);
    this.#endpointLimits.set(endpointKey, limit);
    return async (send, isRateLimited) => {
      for (let attemptNumber = 1; ; attemptNumber++) {
        const slot = await limit.acquire();
        try {
          const outcome = await this.#totalLimit(() => send(slot.onRateLimit));
          if (!isRateLimited(outcome)) return outcome;
          slot.onRateLimit(DEFAULT_PAUSE_MS);
          if (slot.isAtMinimumLimit || attemptNumber === MAX_ATTEMPTS) return outcome;
        } finally {
          slot.release();
        }
      }
    };
  }
}
