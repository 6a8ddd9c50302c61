import { sum } from '../stats/intervals.ts';

/** Source code has fewer bytes per token than the 4 that is typical of prose. */
const BYTES_PER_TOKEN = 3.5;

export const estimateTokenCount = (prompt: string): number => Math.ceil(Buffer.byteLength(prompt) / BYTES_PER_TOKEN);

export interface PendingRequest {
  /** Requests with the same key, such as a reviewer name, are assumed to have similar usage per input byte. */
  groupKey: string;
  inputBytes: number;
}

interface UsageSample {
  amount: number;
  inputBytes: number;
}

/**
 * A limit on tokens or USD. Usage is known only after a request ends, so each pending request reserves its group's
 * maximum usage so far, scaled up if its input is larger. A group's first request reserves the entire budget.
 */
export class Budget {
  readonly limit: number;
  readonly #maxUsageByGroup = new Map<string, UsageSample>();
  readonly #pendingRequests = new Set<PendingRequest>();
  #spent = 0;

  constructor(limit: number) {
    this.limit = limit;
  }

  get spent(): number {
    return this.#spent;
  }

  /** Whether another request may start. A false result is final only when no request is pending. */
  hasCapacity(): boolean {
    return this.#spent + sum([...this.#pendingRequests], (request) => this.#estimateUsage(request)) < this.limit;
  }

  startRequest(request: PendingRequest): void {
    this.#pendingRequests.add(request);
  }

  /** `amount` is null for a request without a response; its group then adopts the maximum usage of all groups. */
  finishRequest(request: PendingRequest, amount: number | null): void {
    this.#pendingRequests.delete(request);
    this.#spent += amount ?? 0;
    const previousMax = this.#maxUsageByGroup.get(request.groupKey) ?? [];
    const samples =
      amount === null
        ? [...this.#maxUsageByGroup.values()]
        : [{ amount, inputBytes: request.inputBytes }, previousMax].flat();
    const [maxUsage] = samples.sort((a, b) => b.amount - a.amount);
    if (maxUsage) this.#maxUsageByGroup.set(request.groupKey, maxUsage);
  }

  #estimateUsage({ groupKey, inputBytes }: PendingRequest): number {
    const maxUsage = this.#maxUsageByGroup.get(groupKey);
    return maxUsage ? maxUsage.amount * Math.max(1, inputBytes / Math.max(1, maxUsage.inputBytes)) : Infinity;
  }
}
