import type { CostCalculator } from '../llm/prices.ts';
import { normalizeUsage } from '../records/run.ts';
import { InputError } from '../util/errors.ts';
import type { TaskProgress } from './progress.ts';
import type { CellRun, ResolvedReviewer, RoundCell } from './round-state.ts';
import { isFailure, isFinished } from './round-summary.ts';
import { type RoundContext, runCell } from './run-cell.ts';
import { isMetered, type RequestUsage, type StopConditions } from './stop-conditions.ts';

/** Throws if a reviewer's model has no price, which `max-cost` requires. */
export function assertPricesKnown(reviewers: Iterable<ResolvedReviewer>, prices: CostCalculator): void {
  for (const reviewer of reviewers) {
    const { identity, sourceLocation } = reviewer;
    if (!isMetered(reviewer) || prices(identity, normalizeUsage({ inputTokens: 1, outputTokens: 1 })) !== null)
      continue;
    throw new InputError(
      `${sourceLocation}: no price is known for ${identity.model}, so \`max-cost\` cannot be enforced. Set \`prices\`, or use \`max-tokens\`.`,
    );
  }
}

interface SchedulerOptions {
  concurrency: number;
  stopConditions: StopConditions;
  onProgress: (progress: TaskProgress) => void;
  onRun?: (run: CellRun) => void;
}

/** Starts `cells` in order and waits until every started run is finalized. Returns the number of finished cells. */
export async function runCells(
  cells: readonly RoundCell[],
  round: RoundContext,
  { concurrency, stopConditions, onProgress, onRun }: SchedulerOptions,
): Promise<number> {
  // 25% more cells than request slots, so that a prepared cell is waiting whenever a slot is released.
  const maxActiveCells = concurrency + Math.floor(concurrency / 4);
  const activeCells = new Set<Promise<unknown>>();
  const errors: unknown[] = [];
  const startedAt = Date.now();
  const counts = { done: 0, failed: 0, total: cells.length };
  const reportProgress = (): void => onProgress({ ...counts, elapsedMs: Date.now() - startedAt });

  const executeCell = async (cell: RoundCell, finishReview: (usage: RequestUsage) => void): Promise<void> => {
    const run = await runCell(cell, round);
    finishReview({
      tokens: run.tokens,
      costUsd: run.costUsd,
      wasAnswered: run.findingCount !== null,
      failureCode: run.reason?.code ?? null,
      description: `run ${run.runId}`,
    });
    onRun?.(run);
    if (!isFinished(run)) return;
    counts.done++;
    if (isFailure(run)) counts.failed++;
    reportProgress();
  };

  if (cells.length > 0) reportProgress();
  for (const [index, cell] of cells.entries()) {
    await stopConditions.waitForCapacity(activeCells, maxActiveCells);
    if (round.host.signal.aborted || errors.length > 0 || !stopConditions.hasBudget()) break;
    if (stopConditions.isStopped(cell.reviewer)) {
      counts.total--;
      continue;
    }
    round.patchLoader.prefetchPatch(cells[index + maxActiveCells] ?? cell);
    const inputBytes = stopConditions.isBudgeted ? await round.patchLoader.getPatchSize(cell) : 0;
    const finishReview = stopConditions.startRequest(cell.reviewer, inputBytes);
    const promise: Promise<unknown> = executeCell(cell, finishReview)
      .catch((error) => errors.push(error))
      .finally(() => activeCells.delete(promise));
    activeCells.add(promise);
  }
  await Promise.all(activeCells);
  if (errors.length > 0) throw errors[0];
  return counts.done;
}
