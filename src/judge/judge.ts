// Asks a model to predict the validity, duplicates and defect links of findings, and stores its triage rows.
import type { RunFilter } from '../dataset/filter.ts';
import { openDataset } from '../dataset/index.ts';
import { readPrices } from '../evaluation/price-file.ts';
import { createModelClient, type ModelClient } from '../llm/client.ts';
import type { ModelRecorder } from '../llm/conversation.ts';
import { getMissingKeyMessage } from '../options/review-options.ts';
import { type ReasonCode, ReviewFailure } from '../records/reasons.ts';
import { normalizeUsage, sumUsage } from '../records/run.ts';
import type { Usage } from '../records/types.ts';
import { estimateTokenCount } from '../replay/budget.ts';
import type { TaskProgress } from '../replay/progress.ts';
import { RateLimiter } from '../replay/rate-limiter.ts';
import { type MeteredCaller, StopConditions } from '../replay/stop-conditions.ts';
import { createRedactor, type Redactor } from '../review/redaction.ts';
import { createTimeoutFactory, type RequestScheduler } from '../review/request.ts';
import { sum } from '../stats/intervals.ts';
import { type GitHubAccess, RepositoryPool } from '../suite/repository-pool.ts';
import { runWithDeadline } from '../util/deadline.ts';
import { InputError } from '../util/errors.ts';
import type { Host } from '../util/host.ts';
import { truncateText } from '../util/text.ts';
import { computePatch, openHeadTree } from './git-context.ts';
import type { JudgeOptions } from './options.ts';
import {
  buildRequests,
  type ChangePlan,
  type JudgePlan,
  type JudgeRequest,
  planJudging,
  readLargestPatch,
} from './plan.ts';
import { PredictionWriter } from './prediction-writer.ts';
import { buildSystemPrompt } from './prompt.ts';
import {
  buildPredictionEdits,
  CORRECTION_PROMPT,
  parseJudgeResponse,
  RESPONSE_SCHEMA,
  type ResponsePrediction,
} from './response.ts';

const ESTIMATED_OUTPUT_TOKENS_PER_FINDING = 120;
const MAX_REASON_LENGTH = 1000;

export interface JudgeInvocation {
  dataset: string;
  filter: RunFilter;
  options: JudgeOptions;
  github: GitHubAccess;
  /** Values to redact in addition to the API key and the GitHub token. */
  secrets?: readonly (string | null | undefined)[];
  host: Host;
}

/** Has no count by validity, which would reveal predictions before a person labels. */
export interface JudgeResult extends Pick<JudgePlan, 'selectedCount' | 'alreadyPredictedCount' | 'withoutCodeCount'> {
  /** The author id of the rows. */
  author: string;
  /** In a dry run, the request, token and cost figures are estimates for `pendingCount` findings. */
  isDryRun: boolean;
  predictedCount: number;
  failedCount: number;
  /** Findings for which no request finished. */
  pendingCount: number;
  requestCount: number;
  inputTokens: number | null;
  outputTokens: number | null;
  costUsd: number | null;
  /** One entry per reason code, with its first message. */
  failures: { code: ReasonCode; message: string; findingCount: number }[];
  stopReasons: string[];
}

type UsagePricer = (usage: Usage | null) => number | null;

async function loadUsagePricer(options: JudgeOptions): Promise<UsagePricer> {
  const calculateCost = await readPrices(options.prices);
  const pricedModel = { model: options.model, config: { 'base-url': options['base-url'] } };
  const priceUsage: UsagePricer = (usage) => calculateCost(pricedModel, usage);
  if (options['max-cost'] === null || priceUsage(normalizeUsage({ inputTokens: 1, outputTokens: 1 })) !== null)
    return priceUsage;
  throw new InputError(
    `No price is known for ${options.model}, so \`max-cost\` cannot be enforced. Set \`prices\`, or use \`max-tokens\`.`,
  );
}

/** Prices each response separately, because the price tier depends on its size. Unknown if any response's is. */
function summarizeUsages(usages: readonly (Usage | null)[], priceUsage: UsagePricer) {
  const costs = usages.map(priceUsage);
  const { inputTokens = null, outputTokens = null } =
    usages.length > 0 ? (sumUsage(usages) ?? {}) : { inputTokens: 0, outputTokens: 0 };
  return { inputTokens, outputTokens, costUsd: costs.includes(null) ? null : sum(costs, Number) };
}

function createInitialResult(plan: JudgePlan, author: string): JudgeResult {
  const { selectedCount, alreadyPredictedCount, withoutCodeCount } = plan;
  const pendingCount = selectedCount - alreadyPredictedCount - withoutCodeCount;
  return {
    author,
    isDryRun: false,
    selectedCount,
    alreadyPredictedCount,
    withoutCodeCount,
    predictedCount: 0,
    failedCount: 0,
    pendingCount,
    requestCount: 0,
    inputTokens: 0,
    outputTokens: 0,
    costUsd: 0,
    failures: [],
    stopReasons: [],
  };
}

interface GitSession {
  options: JudgeOptions;
  host: Host;
  redactor: Redactor;
  repositories: RepositoryPool;
}

interface JudgeSession extends GitSession {
  client: ModelClient;
  scheduleRequest: RequestScheduler;
}

function createGitSession({ options, github, secrets = [], host }: JudgeInvocation): GitSession {
  const redactor = createRedactor(options, host.env, [github.token, ...secrets]);
  return { options, host, redactor, repositories: new RepositoryPool(github, host) };
}

function recordFailure(result: JudgeResult, code: ReasonCode, message: string, findingCount: number): void {
  const failure = result.failures.find((other) => other.code === code);
  if (failure) failure.findingCount += findingCount;
  else result.failures.push({ code, message, findingCount });
  result.failedCount += findingCount;
  result.pendingCount -= findingCount;
}

/** Yields the requests of `plan`. A change whose patch git cannot supply is recorded in `result` as failed. */
async function* iterateRequests(
  plan: JudgePlan,
  { options, host, repositories, redactor }: GitSession,
  result: JudgeResult,
): AsyncGenerator<[ChangePlan, JudgeRequest]> {
  const createTimeoutError = createTimeoutFactory(options['timeout-seconds'], 'reading the change');
  for (const changePlan of plan.changes) {
    const { change, diffRange, pendingIds } = changePlan;
    let patch = readLargestPatch(change);
    try {
      const deadline = Date.now() + options['timeout-seconds'] * 1000;
      if (diffRange)
        patch = await runWithDeadline(deadline, createTimeoutError, host.signal, (signal) =>
          computePatch(change, diffRange, options, repositories, signal),
        );
    } catch (error) {
      if (host.signal.aborted) return;
      if (!(error instanceof ReviewFailure)) throw error;
      recordFailure(result, error.code, redactor.redactMessage(error.message), [...pendingIds.values()].flat().length);
      continue;
    }
    for (const request of buildRequests(changePlan, patch, options['max-part-bytes'])) yield [changePlan, request];
  }
}

/** Builds every prompt, but calls no model and writes nothing. */
export async function estimateJudging(invocation: JudgeInvocation): Promise<JudgeResult> {
  const { dataset, filter, options } = invocation;
  const priceUsage = await loadUsagePricer(options);
  const plan = planJudging(openDataset(dataset), filter, options);
  const result = createInitialResult(plan, options.name);
  const fixedPrompt = buildSystemPrompt(options.context) + JSON.stringify(RESPONSE_SCHEMA);
  const session = createGitSession(invocation);
  const usages: (Usage | null)[] = [];
  try {
    for await (const [, { userPrompt, items }] of iterateRequests(plan, session, result)) {
      const outputTokens = items.findings.size * ESTIMATED_OUTPUT_TOKENS_PER_FINDING;
      usages.push(normalizeUsage({ inputTokens: estimateTokenCount(fixedPrompt + userPrompt), outputTokens }));
    }
  } finally {
    await session.repositories.close();
  }
  invocation.host.signal.throwIfAborted();
  return { ...result, isDryRun: true, requestCount: usages.length, ...summarizeUsages(usages, priceUsage) };
}

interface RequestOutcome {
  /** Null if the invocation was interrupted. */
  response: ResponsePrediction[] | ReviewFailure | null;
  /** One entry per HTTP response, including those of a request that failed. */
  usages: (Usage | null)[];
}

async function sendRequest(
  { items, userPrompt }: JudgeRequest,
  { change }: ChangePlan,
  session: JudgeSession,
): Promise<RequestOutcome> {
  const { options, host, client, redactor, repositories } = session;
  const usages: RequestOutcome['usages'] = [];
  const ignoreEvent = (): void => {};
  const recorder: ModelRecorder = {
    recordUsage: (usage) => void usages.push(usage),
    logEvent: ignoreEvent,
    recordServedModel: ignoreEvent,
    recordFileRead: ignoreEvent,
  };
  const sendAttempt = async (onRateLimit?: (waitMs: number) => void): Promise<RequestOutcome['response']> => {
    const deadline = Date.now() + options['timeout-seconds'] * 1000;
    const createTimeoutError = createTimeoutFactory(options['timeout-seconds'], 'waiting for the judge');
    try {
      const { value } = await runWithDeadline(deadline, createTimeoutError, host.signal, async (signal) =>
        client.generateObject({
          schema: RESPONSE_SCHEMA,
          schemaName: 'predictions',
          systemPrompt: buildSystemPrompt(options.context),
          userPrompt: redactor.redactSource(userPrompt),
          correctionPrompt: CORRECTION_PROMPT,
          parseResponse: (text) => parseJudgeResponse(text, items),
          tree: options.context === 'tree' ? await openHeadTree(change, repositories, redactor, signal) : null,
          recorder,
          signal,
          deadline,
          onRateLimit,
        }),
      );
      return value.map((prediction) => ({
        ...prediction,
        reason: truncateText(redactor.redactAnswer(prediction.reason).trim(), MAX_REASON_LENGTH),
      }));
    } catch (error) {
      if (host.signal.aborted) return null;
      if (error instanceof ReviewFailure) return error;
      throw error;
    }
  };
  const isRateLimited = (response: RequestOutcome['response']): boolean =>
    response instanceof ReviewFailure && response.code === 'rate_limited';
  return { response: await session.scheduleRequest(sendAttempt, isRateLimited), usages };
}

/** Predicts the selected findings that this judge has not predicted yet, so a repeated call resumes. */
export async function judgeFindings(
  invocation: JudgeInvocation,
  onProgress: (progress: TaskProgress) => void,
): Promise<JudgeResult> {
  const { filter, options, host } = invocation;
  const missingKeyMessage = getMissingKeyMessage(options);
  if (missingKeyMessage) throw new InputError(missingKeyMessage);
  const priceUsage = await loadUsagePricer(options);
  const dataset = openDataset(invocation.dataset);
  const plan = planJudging(dataset, filter, options);
  const result = createInitialResult(plan, options.name);
  const session: JudgeSession = {
    ...createGitSession(invocation),
    client: await createModelClient(options, host.env),
    scheduleRequest: new RateLimiter(options.concurrency, host.signal).createScheduler(options.name),
  };
  const writer = new PredictionWriter(dataset, options.name);
  const stopConditions = new StopConditions(options);
  const caller: MeteredCaller = { options, role: 'judge' };
  const usages: RequestOutcome['usages'] = [];
  const [total, startedAt] = [result.pendingCount, Date.now()];

  function reportProgress(): void {
    const done = result.predictedCount + result.failedCount;
    if (total > 0) onProgress({ done, total, failed: result.failedCount, elapsedMs: Date.now() - startedAt });
  }

  /** `previousTask` belongs to the change's preceding request, whose predictions this one's duplicates may refer to. */
  async function runRequest(
    changePlan: ChangePlan,
    request: JudgeRequest,
    previousTask?: Promise<unknown>,
  ): Promise<void> {
    const finishRequest = stopConditions.startRequest(caller, Buffer.byteLength(request.userPrompt));
    const { response, usages: requestUsages } = await sendRequest(request, changePlan, session);
    usages.push(...requestUsages);
    const { inputTokens, outputTokens, costUsd } = summarizeUsages(requestUsages, priceUsage);
    const hasResponse = requestUsages.length > 0;
    finishRequest({
      tokens: hasResponse && inputTokens !== null && outputTokens !== null ? inputTokens + outputTokens : null,
      costUsd: hasResponse ? costUsd : null,
      wasAnswered: Array.isArray(response),
      failureCode: response instanceof ReviewFailure ? response.code : null,
      description: 'a response',
    });
    await previousTask;
    if (response === null) return;
    result.requestCount++;
    if (response instanceof ReviewFailure) {
      recordFailure(result, response.code, session.redactor.redactMessage(response.message), request.findingCount);
    } else {
      const { pendingIds, edits } = changePlan;
      const newEdits = buildPredictionEdits(response, request.items, edits);
      for (const edit of newEdits) edits.set(edit.findingId, edit);
      writer.addPredictions(
        newEdits.flatMap((edit) => (pendingIds.get(edit.findingId) ?? []).map((findingId) => ({ ...edit, findingId }))),
      );
      result.predictedCount += request.findingCount;
      result.pendingCount -= request.findingCount;
    }
    reportProgress();
  }

  const activeTasks = new Set<Promise<unknown>>();
  const errors: unknown[] = [];
  try {
    writer.addPredictions(plan.copiedEdits);
    result.predictedCount = plan.copiedEdits.length;
    result.pendingCount -= plan.copiedEdits.length;
    reportProgress();
    let previous: { changePlan: ChangePlan; task: Promise<unknown> } | undefined;
    for await (const [changePlan, request] of iterateRequests(plan, session, result)) {
      await stopConditions.waitForCapacity(activeTasks, options.concurrency);
      if (host.signal.aborted || errors.length > 0 || !stopConditions.hasBudget() || stopConditions.isStopped(caller))
        break;
      const task: Promise<unknown> = runRequest(
        changePlan,
        request,
        previous?.changePlan === changePlan ? previous.task : undefined,
      )
        .catch((error) => errors.push(error))
        .finally(() => activeTasks.delete(task));
      activeTasks.add(task);
      previous = { changePlan, task };
    }
  } finally {
    await Promise.all(activeTasks);
    await session.repositories.close();
    writer.flushRows();
  }
  if (errors.length > 0) throw errors[0];
  const stopReasons = [...stopConditions.getStopReasons(), ...(host.signal.aborted ? ['Interrupted.'] : [])];
  return { ...result, ...summarizeUsages(usages, priceUsage), stopReasons: result.pendingCount > 0 ? stopReasons : [] };
}
