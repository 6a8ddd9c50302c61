import { isSetupFailure } from '../records/setup-failures.ts';
import type { Run } from '../records/types.ts';
import type { Case, Suite } from '../suite/suite-file.ts';
import { groupBy } from '../util/collections.ts';
import type { Shard } from './options.ts';
import { type Cell, type CellRun, listCells, type ResolvedReviewer, type RunIndex } from './round-state.ts';

/** Each cell counts in exactly one of the fields from `withFindings` to `remaining`. */
export interface CellCounts {
  cells: number;
  withFindings: number;
  zeroFindings: number;
  partial: number;
  failed: number;
  skipped: number;
  remaining: number;
  /** Failed and partial runs whose cell was run again. */
  retried: number;
  /** Null when no run has a count. */
  findings: number | null;
  tokens: number | null;
  costUsd: number | null;
}

/** One reviewer's statistics for one round. Includes retried runs; excludes setup failures. */
export interface ReviewerStats {
  configKeys: string[];
  servedModels: string[];
  runs: number;
  failedOrPartial: number;
  completed: number;
  /** Total findings of the completed runs. */
  findings: number;
  costUsd: number | null;
}

export interface Drift {
  name: string;
  /** Number of cases that the reviewer ran in both rounds. Only these are compared. */
  cases: number;
  /** Number of compared cases whose `patchSha256` differs between runs. */
  otherPatches: number;
  before: ReviewerStats;
  now: ReviewerStats;
}

/** False for an interrupted run, whose cell remains pending. */
export const isFinished = ({ status }: CellRun): boolean => status !== 'running' && status !== 'cancelled';

export const isFailure = ({ status }: CellRun): boolean => status === 'failed' || status === 'partial';

/** Returns the run that determines a cell's status: the latest completed run, or else the latest finished one. */
export function getCurrentRun(runs: readonly CellRun[]): CellRun | undefined {
  return runs.findLast(({ status }) => status === 'completed') ?? runs.findLast(isFinished);
}

/** Returns null if `field` is null in every run. */
function sumKnownValues(runs: readonly CellRun[], field: 'findingCount' | 'tokens' | 'costUsd'): number | null {
  return runs.reduce<number | null>((sum, run) => (run[field] === null ? sum : (sum ?? 0) + run[field]), null);
}

/** Returns null if a run has an answer but no value for `field`, because the total is then unknown. */
function sumUsage(runs: readonly CellRun[], field: 'tokens' | 'costUsd'): number | null {
  return runs.some((run) => run.findingCount !== null && run[field] === null) ? null : sumKnownValues(runs, field);
}

/** Each element of `cells` lists the runs of one cell. */
export function countCells(cells: readonly (readonly CellRun[])[]): CellCounts {
  const currentRuns = cells.flatMap((runs) => getCurrentRun(runs) ?? []);
  const finished = cells.flat().filter(isFinished);
  const filterByStatus = (status: Run['status']): CellRun[] => currentRuns.filter((run) => run.status === status);
  const zeroFindings = filterByStatus('completed').filter(({ findingCount }) => findingCount === 0).length;
  return {
    cells: cells.length,
    withFindings: filterByStatus('completed').length - zeroFindings,
    zeroFindings,
    partial: filterByStatus('partial').length,
    failed: filterByStatus('failed').length,
    skipped: filterByStatus('skipped').length,
    remaining: cells.length - currentRuns.length,
    retried: finished.filter(isFailure).length - currentRuns.filter(isFailure).length,
    findings: sumKnownValues(currentRuns, 'findingCount'),
    tokens: sumUsage(finished, 'tokens'),
    costUsd: sumUsage(finished, 'costUsd'),
  };
}

function computeReviewerStats(runs: readonly CellRun[]): ReviewerStats {
  const completed = runs.filter(({ status }) => status === 'completed');
  return {
    configKeys: [...new Set(runs.map(({ configKey }) => configKey))].sort(),
    servedModels: [...new Set(runs.flatMap(({ servedModels }) => servedModels))].sort(),
    runs: runs.length,
    failedOrPartial: runs.filter(isFailure).length,
    completed: completed.length,
    findings: sumKnownValues(completed, 'findingCount') ?? 0,
    costUsd: sumUsage(completed, 'costUsd'),
  };
}

/** Returns the round that started most recently before `round`. `runs` must be sorted oldest first. */
export function findPreviousRound(runs: readonly CellRun[], round: string): string | null {
  const rounds = [...new Set(runs.filter(isFinished).map((run) => run.round))];
  return rounds[(rounds.includes(round) ? rounds.indexOf(round) : rounds.length) - 1] ?? null;
}

/** Compares one reviewer's runs in two rounds. Returns null if the rounds share no case. */
export function computeDrift(before: readonly CellRun[], now: readonly CellRun[], name: string): Drift | null {
  const groupByChange = (runs: readonly CellRun[]): Map<string, CellRun[]> =>
    groupBy(
      runs.filter((run) => isFinished(run) && run.status !== 'skipped' && !isSetupFailure(run)),
      ({ change }) => change,
    );
  const earlierRuns = groupByChange(before);
  const pairs = [...groupByChange(now)].flatMap(([change, currentRuns]) => {
    const previousRuns = earlierRuns.get(change);
    return previousRuns ? [{ previousRuns, currentRuns }] : [];
  });
  if (pairs.length === 0) return null;
  const digests = pairs.map(
    ({ previousRuns, currentRuns }) =>
      new Set([...previousRuns, ...currentRuns].flatMap((run) => run.patchSha256 ?? [])),
  );
  return {
    name,
    cases: pairs.length,
    otherPatches: digests.filter(({ size }) => size > 1).length,
    before: computeReviewerStats(pairs.flatMap(({ previousRuns }) => previousRuns)),
    now: computeReviewerStats(pairs.flatMap(({ currentRuns }) => currentRuns)),
  };
}

export interface RoundSummary extends CellCounts {
  suite: string;
  round: string;
  /** For example "2/4". Null if the counts cover the entire round. */
  shard: string | null;
  completed: number;
  /** Number of cells that this invocation finished. */
  ran: number;
  /** Reasons why this invocation left cells pending. */
  stops: string[];
  /** `configKey` is null for a reviewer with no run in the round. */
  reviewers: (CellCounts & { name: string; configKey: string | null })[];
  failures: { name: string; code: string; cells: number; example: string }[];
  previousRound: string | null;
  drift: Drift[];
}

export const isUnfinished = ({ failed, partial, remaining }: CellCounts): boolean => failed + partial + remaining > 0;

export interface CostEstimate {
  /** Number of pending cells. */
  cells: number;
  /** Number of pending cells whose patch cannot be loaded. */
  unavailable: number;
  requests: number;
  inputTokens: number;
  outputTokens: number;
  /** Null when a model has no known price. */
  costUsd: number | null;
}

export interface RoundEstimate extends CostEstimate {
  dryRun: true;
  suite: string;
  round: string;
  /** Number of cells that are not pending. */
  finished: number;
  reviewers: (CostEstimate & { name: string })[];
}

type RunOwner = Pick<ResolvedReviewer, 'options' | 'ownsRun'>;

export interface RoundState {
  suite: Suite;
  round: string;
  shard: Shard;
  reviewers: readonly RunOwner[];
  runIndex: RunIndex;
}

export function getCellRuns({ runIndex, round }: RoundState, cell: Cell<Case, RunOwner>): CellRun[] {
  return runIndex.getRuns(round, cell.case, cell.repeat).filter(cell.reviewer.ownsRun);
}

function groupFailures(name: string, cells: readonly CellRun[][]): RoundSummary['failures'] {
  const failed = cells.flatMap((runs) => getCurrentRun(runs) ?? []).filter(isFailure);
  return Array.from(
    groupBy(failed, ({ reason }) => reason?.code ?? 'unknown'),
    ([code, runs]) => ({ name, code, cells: runs.length, example: runs[0]?.reason?.message ?? '' }),
  );
}

/** Summarizes all stored runs of the round, including those of earlier invocations. */
export function summarizeRound(state: RoundState, invocation: Pick<RoundSummary, 'ran' | 'stops'>): RoundSummary {
  const { suite, round, shard, reviewers, runIndex } = state;
  const cellsByReviewer = groupBy(listCells({ ...suite, reviewers }, shard), ({ reviewer }) => reviewer);
  const rows = reviewers.map((reviewer) => ({
    name: reviewer.options.name,
    cells: (cellsByReviewer.get(reviewer) ?? []).map((cell) => getCellRuns(state, cell)),
  }));
  const previous = findPreviousRound(runIndex.runs, round);
  const earlierRuns = groupBy(
    runIndex.runs.filter((run) => run.round === previous),
    ({ name }) => name,
  );
  const total = countCells(rows.flatMap(({ cells }) => cells));
  return {
    suite: suite.name,
    round,
    shard: shard.total > 1 ? `${shard.index}/${shard.total}` : null,
    completed: total.withFindings + total.zeroFindings,
    ...total,
    ran: invocation.ran,
    stops: total.remaining > 0 ? invocation.stops : [],
    reviewers: rows.map(({ name, cells }) => ({
      name,
      configKey: cells.flat()[0]?.configKey ?? null,
      ...countCells(cells),
    })),
    failures: rows.flatMap(({ name, cells }) => groupFailures(name, cells)),
    previousRound: previous,
    drift: rows.flatMap(({ name, cells }) => computeDrift(earlierRuns.get(name) ?? [], cells.flat(), name) ?? []),
  };
}
