import type { StoredRun } from '../dataset/index.ts';
import { getUniquePaths, type PatchPart } from '../diff/parts.ts';
import { readRepositoryName } from '../git/checkout.ts';
import { Repository } from '../git/repository.ts';
import { getMissingKeyMessage, type ReviewOptions } from '../options/review-options.ts';
import { ReviewFailure } from '../records/reasons.ts';
import { getReviewerDescriptor } from '../reviewers/registry.ts';
import type { Reviewer } from '../reviewers/reviewer.ts';
import { InputError } from '../util/errors.ts';
import type { Host } from '../util/host.ts';
import { formatCount } from '../util/text.ts';
import { loadInputs, type PromptResult, type ReviewInputs, readLocalPrompt, readPromptFile } from './load-inputs.ts';
import type { RunRequest } from './request.ts';
import { RunBuilder } from './run-builder.ts';
import { createFailedOutcome, type RunOutcome, toReviewFailure } from './run-outcome.ts';
import { sendParts } from './send-parts.ts';

/** Reviews one change and stores the run, whatever its status. Rejects only if the dataset cannot be written. */
export async function runReview(request: RunRequest): Promise<StoredRun> {
  const localPrompt = readLocalPrompt(request);
  const runBuilder = new RunBuilder(request, localPrompt instanceof ReviewFailure ? undefined : localPrompt);
  request.onStart?.(runBuilder.directory);
  const outcome = await executeReview(request, runBuilder, localPrompt);
  return storeRun(runBuilder, applyAuthErrorSkip(outcome, request), request.host.signal);
}

/** Loads the inputs and the reviewer concurrently, then reviews each part. Converts every error to an outcome. */
async function executeReview(
  request: RunRequest,
  runBuilder: RunBuilder,
  localPrompt: PromptResult,
): Promise<RunOutcome> {
  const preflightOutcome = getPreflightOutcome(request);
  // A run that fails preflight still records its change, and the version of an `executable`, which is in configKey.
  const pendingInputs = loadInputs(request, runBuilder, localPrompt, !preflightOutcome);
  const pendingReviewer = !preflightOutcome || request.options.executable ? startReviewer(request, runBuilder) : null;
  try {
    const inputs = await pendingInputs;
    if (preflightOutcome) return preflightOutcome;
    if (!pendingReviewer || inputs.plan.parts.length === 0) return runBuilder.recordPartOutcomes(inputs.plan, []);
    return await reviewChange(request, runBuilder, inputs, await pendingReviewer.promise);
  } catch (error) {
    return preflightOutcome ?? createFailedOutcome(toReviewFailure(error, request.host.signal));
  } finally {
    await pendingReviewer?.dispose();
  }
}

/** Returns the outcome if `request` already determines it (`skip`, `fail` or a missing API key), else null. */
function getPreflightOutcome({ skip, fail, options }: RunRequest): RunOutcome | null {
  if (skip) return { status: 'skipped', cause: skip, findings: null };
  if (fail) return createFailedOutcome(fail);
  const message = getMissingKeyMessage(options);
  return message ? createFailedOutcome(new ReviewFailure('no_credentials', message)) : null;
}

/** Starts loading or installing the reviewer. `dispose` aborts an unfinished installation and waits for it to stop. */
function startReviewer({ options, host, reviewer: getReviewer }: RunRequest, runBuilder: RunBuilder) {
  const controller = new AbortController();
  const signal = AbortSignal.any([host.signal, controller.signal]);
  const creation = getReviewer?.() ?? getReviewerDescriptor(options).create(options, { ...host, signal });
  const promise = creation.then((reviewer) => {
    runBuilder.recordCliVersion(reviewer.cliVersion);
    return reviewer;
  });
  const settled = promise.catch(() => {});
  async function dispose(): Promise<void> {
    // The version of an `executable` is hashed into configKey, so its detection is never aborted.
    if (!options.executable) controller.abort();
    await settled;
  }
  return { promise, dispose };
}

async function reviewChange(
  { options, host, scheduler, onSend }: RunRequest,
  runBuilder: RunBuilder,
  { plan, instructions, tree, remainingMs }: ReviewInputs,
  reviewer: Reviewer,
): Promise<RunOutcome> {
  if (reviewer.cliVersion) runBuilder.writeCheckpoint();
  onSend?.(plan.parts);
  const partOutcomes = await sendParts(plan, {
    options,
    host,
    scheduler,
    reviewer,
    instructions,
    tree,
    logger: runBuilder.logger,
    deadline: Date.now() + remainingMs,
    reportedFindings: new Set(),
  });
  return runBuilder.recordPartOutcomes(plan, partOutcomes);
}

function applyAuthErrorSkip(outcome: RunOutcome, { skipOnAuthError }: RunRequest): RunOutcome {
  const isAuthError = outcome.status === 'failed' && outcome.cause.code === 'auth_error';
  return isAuthError && skipOnAuthError ? { status: 'skipped', cause: skipOnAuthError, findings: null } : outcome;
}

/** If the findings cannot be written, such as on a full disk, stores a failed run instead. */
async function storeRun(runBuilder: RunBuilder, outcome: RunOutcome, cancellation: AbortSignal): Promise<StoredRun> {
  try {
    return runBuilder.finalizeRun(outcome);
  } catch (error) {
    return runBuilder.finalizeRun(createFailedOutcome(toReviewFailure(error, cancellation)));
  } finally {
    await runBuilder.flush();
  }
}

interface LocalReviewRequest {
  directory: string;
  base: string;
  head: string;
  dataset: string;
  options: ReviewOptions;
  host: Host;
}

/** An invalid `directory` or `prompt-file` throws InputError, because a failed run would count against the reviewer. */
async function validateLocalRequest({
  directory,
  options,
  host,
}: LocalReviewRequest): Promise<{ name: string | null; text: string | null }> {
  try {
    const text = options['prompt-file'] && readPromptFile(options['prompt-file']);
    // Uses its own signal, so that a cancellation during this short command is recorded by the run.
    return { text, name: await readRepositoryName({ directory, env: host.env, signal: new AbortController().signal }) };
  } catch (error) {
    if (!(error instanceof ReviewFailure)) throw error;
    const hint = error.code === 'git_error' ? ' Run `reviewset review` inside a git repository.' : '';
    throw new InputError(error.message.replace(/\.?$/, '.') + hint);
  }
}

function formatProgressLine(parts: readonly PatchPart[], reviewer: string): string {
  const files = formatCount(getUniquePaths(parts.flatMap((part) => part.files)).length, 'file');
  return `Reviewing ${files}${parts.length > 1 ? ` in ${parts.length} parts` : ''} with ${reviewer}.`;
}

/** Reviews `base`..`head` of the repository that contains `directory`. */
export async function runLocalReview(request: LocalReviewRequest): Promise<StoredRun> {
  const { directory, base, head, dataset, options, host } = request;
  const { name, text } = await validateLocalRequest(request);
  const repository = new Repository({ directory }, host);
  try {
    const prompt = text ? ({ from: 'text', text } as const) : null;
    return await runReview({
      dataset,
      options,
      host,
      source: { repository, base, head },
      prompt,
      metadata: { repository: name },
      onSend: (parts) => host.notify(formatProgressLine(parts, options.name)),
    });
  } finally {
    repository.close();
  }
}
