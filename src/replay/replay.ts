import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import pLimit from 'p-limit';
import { finalizeInterruptedRun, listVisibleEntries, openDataset } from '../dataset/index.ts';
import { readPrices } from '../evaluation/price-file.ts';
import type { CostCalculator } from '../llm/prices.ts';
import { listSecrets } from '../options/credentials.ts';
import type { OptionValues } from '../options/option.ts';
import { isProcessRunning } from '../process/run-process.ts';
import { ANSWER_SCHEMA } from '../records/generated/constants.ts';
import { computeSha256 } from '../records/ids.ts';
import { ReviewFailure } from '../records/reasons.ts';
import { normalizeUsage } from '../records/run.ts';
import { planReview } from '../review/plan.ts';
import { buildInstructions, formatPartPrompt } from '../review/prompt.ts';
import { sum } from '../stats/intervals.ts';
import { MAX_GIT_PROCESSES } from '../suite/git-patch-loader.ts';
import { type GitHubAccess, RepositoryPool } from '../suite/repository-pool.ts';
import { readSuite, type Suite } from '../suite/suite-file.ts';
import { groupBy } from '../util/collections.ts';
import { InputError } from '../util/errors.ts';
import type { Host } from '../util/host.ts';
import { estimateTokenCount } from './budget.ts';
import { type REPLAY_OPTIONS, type Shard, SINGLE_SHARD } from './options.ts';
import { PatchLoader } from './patch-loader.ts';
import type { TaskProgress } from './progress.ts';
import { RateLimiter } from './rate-limiter.ts';
import {
  assertApiKeysPresent,
  type CellRun,
  listCells,
  type RoundCell,
  RunIndex,
  resolveReviewers,
} from './round-state.ts';
import {
  type CostEstimate,
  getCellRuns,
  getCurrentRun,
  isFailure,
  type RoundEstimate,
  type RoundSummary,
  summarizeRound,
} from './round-summary.ts';
import type { WorkflowContext } from './run-cell.ts';
import { assertPricesKnown, runCells } from './scheduler.ts';
import { StopConditions } from './stop-conditions.ts';

/** Directory for a round's locks and cached responses. Dataset readers and `sync` ignore dot directories. */
function getWorkDirectory(dataset: string, suite: string, round: string): string {
  return path.join(dataset, '.replay', computeSha256(JSON.stringify([suite, round])).slice(0, 16));
}

/** Throws if another process on this machine is running an overlapping shard. Returns the unlock function. */
function lockRound(dataset: string, workDirectory: string, shard: Shard): () => void {
  const lockDirectory = path.join(workDirectory, 'locks', computeSha256(os.hostname()).slice(0, 8));
  const lockFile = path.join(lockDirectory, `${process.pid}-${shard.index}-${shard.total}`);
  const unlock = (): void => rmSync(lockFile, { force: true });
  openDataset(dataset).prepareDirectory();
  mkdirSync(lockDirectory, { recursive: true });
  // Write before listing, so that at least one of two concurrent processes sees the other's lock.
  writeFileSync(lockFile, '');
  for (const name of listVisibleEntries(lockDirectory)) {
    const [pid = 0, index, total] = name.split('-').map(Number);
    const file = path.join(lockDirectory, name);
    if (pid === process.pid) continue;
    if (!isProcessRunning(pid)) rmSync(file, { force: true });
    else if (total !== shard.total || index === shard.index) {
      unlock();
      throw new InputError(
        `Process ${pid} is running this round. Wait for it to exit. If it is not a replay, delete ${file}.`,
      );
    }
  }
  return unlock;
}

/** Assumed output tokens per request if the reviewer has no completed run. */
const DEFAULT_OUTPUT_TOKENS = 1000;

function sumEstimates(estimates: readonly CostEstimate[]): CostEstimate {
  const sumField = (field: keyof CostEstimate): number => sum(estimates, (estimate) => estimate[field] ?? 0);
  return {
    cells: sumField('cells'),
    unavailable: sumField('unavailable'),
    requests: sumField('requests'),
    inputTokens: sumField('inputTokens'),
    outputTokens: sumField('outputTokens'),
    costUsd: estimates.some(({ costUsd }) => costUsd === null) ? null : sumField('costUsd'),
  };
}

async function estimateCell(
  cell: RoundCell,
  patchLoader: PatchLoader,
  outputTokens: number,
  prices: CostCalculator,
): Promise<CostEstimate> {
  const { options, guidance, identity } = cell.reviewer;
  const emptyEstimate = sumEstimates([]);
  const change = await patchLoader.loadPatch(cell).catch((error) => {
    if (!(error instanceof ReviewFailure)) throw error;
  });
  if (!change) return { ...emptyEstimate, cells: 1, unavailable: 1 };
  const { parts, isSinglePart } = planReview(change, options);
  const fixedPrompt = buildInstructions(guidance, options.context) + JSON.stringify(ANSWER_SCHEMA);
  const requests = parts.map((part): CostEstimate => {
    const inputTokens = estimateTokenCount(fixedPrompt + formatPartPrompt(part, isSinglePart));
    const tokens = { inputTokens, outputTokens };
    return { ...emptyEstimate, ...tokens, requests: 1, costUsd: prices(identity, normalizeUsage(tokens)) };
  });
  return { ...sumEstimates(requests), cells: 1 };
}

/** Estimates one reviewer's cells. Request counts come from `planReview`; token counts are approximations. */
async function estimateCells(
  cells: readonly RoundCell[],
  patchLoader: PatchLoader,
  earlierRuns: readonly CellRun[],
  prices: CostCalculator,
): Promise<CostEstimate> {
  const outputTokenCounts = earlierRuns.flatMap(
    (run) => (run.status === 'completed' && run.outputTokensPerRequest) || [],
  );
  const outputTokens =
    outputTokenCounts.length > 0
      ? Math.ceil(sum(outputTokenCounts, Number) / outputTokenCounts.length)
      : DEFAULT_OUTPUT_TOKENS;
  const estimates = await pLimit(MAX_GIT_PROCESSES).map(
    groupBy(cells, (cell) => cell.case).values(),
    async (repeats) => {
      const estimate = await estimateCell(repeats[0] as RoundCell, patchLoader, outputTokens, prices);
      return repeats.map(() => estimate);
    },
  );
  return sumEstimates(estimates.flat());
}

export interface ReplayRequest {
  suite: Suite;
  dataset: string;
  options: Omit<OptionValues<typeof REPLAY_OPTIONS>, 'dry-run'>;
  github: GitHubAccess;
  host: Host;
}

interface ReplayRoundRequest extends ReplayRequest {
  workflow?: WorkflowContext;
  /** Values to redact in addition to the API keys and the GitHub token. */
  secrets?: (string | null | undefined)[];
  onProgress: (progress: TaskProgress) => void;
  /** Called after each run is finalized. */
  onRun?: (run: CellRun) => void;
}

export function readRunnableSuite(file: string, host: Host): Suite {
  const suite = readSuite(file, host.env);
  if (suite.cases.length === 0)
    throw new InputError(`${file} has no \`cases\`. Add cases with \`reviewset suite add\`.`);
  if (suite.reviewers.length > 0) return suite;
  throw new InputError(`${file} has no \`reviewers\`. List at least one, with a \`name\` and a \`model\`.`);
}

/** Calls `usePlan` with the round's pending cells, then closes their repositories. */
async function withRoundPlan<T>(
  request: ReplayRequest,
  usePlan: (plan: Awaited<ReturnType<typeof planRound>>) => Promise<T>,
): Promise<T> {
  const controller = new AbortController();
  const host = { ...request.host, signal: AbortSignal.any([request.host.signal, controller.signal]) };
  const plan = await planRound({ ...request, host });
  try {
    return await usePlan(plan);
  } finally {
    controller.abort();
    await plan.patchLoader.waitForPendingDiffs();
    await plan.repositories.close();
  }
}

async function planRound({ suite, dataset, options, github, host }: ReplayRequest) {
  const [prices, reviewers] = await Promise.all([readPrices(options.prices), resolveReviewers(suite, host)]);
  const runIndex = new RunIndex(dataset, suite, prices);
  const state = { suite, round: options.round, shard: options.shard, reviewers, runIndex };
  const cells = listCells({ ...suite, reviewers }, options.shard);
  const pendingCells = cells.filter((cell) => {
    const currentRun = getCurrentRun(getCellRuns(state, cell));
    return !currentRun || (options['retry-failed'] && isFailure(currentRun));
  });
  const repositories = new RepositoryPool(github, host);
  const patchLoader = new PatchLoader(pendingCells, { suiteFile: suite.file, repositories, runIndex, host });
  return { state, cells, pendingCells, prices, repositories, patchLoader, host };
}

export function estimateReplay(request: ReplayRequest): Promise<RoundEstimate> {
  return withRoundPlan(request, async ({ state, cells, pendingCells, prices, patchLoader }) => {
    const reviewers: RoundEstimate['reviewers'] = [];
    for (const reviewer of state.reviewers) {
      const reviewerCells = pendingCells.filter((cell) => cell.reviewer === reviewer);
      const earlierRuns = state.runIndex.runs.filter(reviewer.ownsRun);
      reviewers.push({
        name: reviewer.options.name,
        ...(await estimateCells(reviewerCells, patchLoader, earlierRuns, prices)),
      });
    }
    const finished = cells.length - pendingCells.length;
    return {
      dryRun: true,
      suite: state.suite.name,
      round: state.round,
      finished,
      ...sumEstimates(reviewers),
      reviewers,
    };
  });
}

/** Runs the cells of a round that have no finished run. */
export async function replayRound(request: ReplayRoundRequest): Promise<RoundSummary> {
  const { suite, dataset, options, github, workflow = null, secrets = [] } = request;
  const workDirectory = getWorkDirectory(dataset, suite.name, options.round);
  const unlock = lockRound(dataset, workDirectory, options.shard);
  return withRoundPlan(request, async ({ state, pendingCells, prices, repositories, patchLoader, host }) => {
    const reviewers = new Set(pendingCells.map(({ reviewer }) => reviewer));
    assertApiKeysPresent(reviewers);
    if (options['max-cost'] !== null) assertPricesKnown(reviewers, prices);
    for (const { status, directory } of pendingCells.flatMap((cell) => getCellRuns(state, cell))) {
      if (status === 'running') finalizeInterruptedRun(directory);
    }
    const round = {
      dataset,
      suite: suite.name,
      name: options.round,
      workDirectory,
      workflow,
      runIndex: state.runIndex,
      repositories,
      patchLoader,
      host,
      secrets: [...secrets, github.token, ...state.reviewers.flatMap(({ options }) => listSecrets(options))],
      rateLimiter: new RateLimiter(options.concurrency, host.signal),
    };
    const stopConditions = new StopConditions(options);
    const ran = await runCells(pendingCells, round, { ...request, concurrency: options.concurrency, stopConditions });
    const stops = host.signal.aborted ? ['The replay was cancelled.'] : stopConditions.getStopReasons();
    return summarizeRound(state, { ran, stops });
  }).finally(unlock);
}

/** Summarizes a round that other jobs ran. Takes each `configKey` from the latest run with the reviewer's name. */
export async function summarizeMergedRound({ suite, dataset, options }: ReplayRequest): Promise<RoundSummary> {
  const runIndex = new RunIndex(dataset, suite, await readPrices(options.prices));
  const reviewers = suite.reviewers.map((suiteReviewer) => {
    const { name } = suiteReviewer.options;
    const latestRun = runIndex.runs.findLast((run) => run.round === options.round && run.name === name);
    return { ...suiteReviewer, ownsRun: (run: CellRun) => run.name === name && run.configKey === latestRun?.configKey };
  });
  return summarizeRound(
    { suite, round: options.round, shard: SINGLE_SHARD, reviewers, runIndex },
    { ran: 0, stops: [] },
  );
}
