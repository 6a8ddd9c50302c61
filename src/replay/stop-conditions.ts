import { formatValue } from '../evaluation/render/number-format.ts';
import type { ReviewOptions } from '../options/review-options.ts';
import { formatCount } from '../util/text.ts';
import { Budget, type PendingRequest } from './budget.ts';

interface BudgetOptions {
  'max-tokens': number | null;
  'max-cost': number | null;
}

const BUDGET_TYPES = [
  { option: 'max-tokens', field: 'tokens', formatAmount: (tokens: number) => formatCount(tokens, 'token') },
  { option: 'max-cost', field: 'costUsd', formatAmount: (dollars: number) => formatValue(dollars, 'usd') },
] as const;

/** Reason codes of failures that are likely to recur in every request of the caller. */
const PERSISTENT_FAILURE_CODES: readonly unknown[] = ['auth_error', 'rate_limited', 'reviewer_unavailable'];
const MAX_CONSECUTIVE_FAILURES = 5;

/** A reviewer or a judge. Compared by object identity. */
export interface MeteredCaller {
  options: Pick<ReviewOptions, 'name' | 'reviewer'>;
  /** Defaults to `reviewer`. */
  role?: 'reviewer' | 'judge';
}

/** The usage and outcome of a finished review or judge request. */
export interface RequestUsage {
  tokens: number | null;
  costUsd: number | null;
  wasAnswered: boolean;
  failureCode: string | null;
  /** Names the request in a stop reason. */
  description: string;
}

/** A `command` reviewer need not report usage, because it may not call a model. */
export const isMetered = ({ options }: MeteredCaller): boolean => options.reviewer !== 'command';

/** Stops all requests on an exhausted budget, or those of one caller on repeated failures. */
export class StopConditions {
  readonly #budgets: ((typeof BUDGET_TYPES)[number] & { budget: Budget })[];
  readonly #consecutiveFailures = new Map<MeteredCaller, number>();
  readonly #stopReasons = new Map<MeteredCaller, string>();

  constructor(limits: BudgetOptions) {
    this.#budgets = BUDGET_TYPES.flatMap((budgetType) => {
      const limit = limits[budgetType.option];
      return limit === null ? [] : { ...budgetType, budget: new Budget(limit) };
    });
  }

  /** A false result is final only when no request is in flight. */
  hasBudget(): boolean {
    return this.#budgets.every(({ budget }) => budget.hasCapacity());
  }

  get isBudgeted(): boolean {
    return this.#budgets.length > 0;
  }

  /** Resolves when fewer than `maxTaskCount` tasks are active and `hasBudget` is final. Each task removes itself from the set. */
  async waitForCapacity(activeTasks: ReadonlySet<Promise<unknown>>, maxTaskCount: number): Promise<void> {
    while (activeTasks.size >= maxTaskCount || (activeTasks.size > 0 && !this.hasBudget()))
      await Promise.race(activeTasks);
  }

  isStopped(caller: MeteredCaller): boolean {
    return this.#stopReasons.has(caller);
  }

  /** Reserves budget for a request. Returns the function to call when it has finished. */
  startRequest(caller: MeteredCaller, inputBytes: number): (usage: RequestUsage) => void {
    const request = { groupKey: caller.options.name, inputBytes };
    for (const { budget } of this.#budgets) budget.startRequest(request);
    return (usage) => this.#finishRequest(caller, request, usage);
  }

  #finishRequest(caller: MeteredCaller, request: PendingRequest, usage: RequestUsage): void {
    const { wasAnswered, failureCode, description } = usage;
    const prefix = `Stopped ${caller.role ?? 'reviewer'} "${caller.options.name}"`;
    for (const { budget, field, option } of this.#budgets) {
      budget.finishRequest(request, usage[field] ?? (isMetered(caller) ? null : 0));
      if (usage[field] === null && wasAnswered && isMetered(caller)) {
        this.#stopReasons.set(
          caller,
          `${prefix}: ${description} has no known usage, so \`${option}\` cannot be enforced.`,
        );
      }
    }
    const isPersistentFailure = !wasAnswered && PERSISTENT_FAILURE_CODES.includes(failureCode);
    const failureCount = isPersistentFailure ? (this.#consecutiveFailures.get(caller) ?? 0) + 1 : 0;
    this.#consecutiveFailures.set(caller, failureCount);
    if (failureCount === MAX_CONSECUTIVE_FAILURES) {
      this.#stopReasons.set(caller, `${prefix} after ${failureCount} consecutive failures (${failureCode}).`);
    }
  }

  getStopReasons(): string[] {
    const budgetReasons = this.#budgets
      .filter(({ budget }) => !budget.hasCapacity())
      .map(
        ({ budget, option, formatAmount }) =>
          `Budget exhausted: ${formatAmount(budget.spent)} used; \`${option}\` is ${formatAmount(budget.limit)}.`,
      );
    return [...budgetReasons, ...this.#stopReasons.values()];
  }
}
