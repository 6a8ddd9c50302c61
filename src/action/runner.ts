// The interface to the Actions runner: log, inputs, outputs, job summary and the step's error handling.
import { writeFileSync } from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import * as core from '@actions/core';
import { runWithDamageWarnings } from '../dataset/index.ts';
import { getServerUrl } from '../github/urls.ts';
import { type OptionTable, type OptionValues, parseOptions } from '../options/option.ts';
import { watchSignals } from '../process/cancellation.ts';
import { formatFatalError } from '../records/reasons.ts';
import type { Trigger } from '../records/types.ts';
import { joinBlocks, renderAlert, renderParagraphs } from '../render/markdown.ts';
import { getErrorMessage, InputError } from '../util/errors.ts';
import type { Environment, Host } from '../util/host.ts';
import { escapeWorkflowCommands } from '../util/text.ts';

const ANNOTATORS = { notice: core.notice, warning: core.warning, error: core.error };
const secrets = new Set<string>();
/** A shorter value is a placeholder such as "anything", and masking it would corrupt unrelated messages. */
const MIN_SECRET_LENGTH = 12;

/** Registers `secret` with the runner's log masking and with `redactSecrets`. */
export function maskSecret(secret: string | null | undefined): void {
  const value = secret?.trim() ?? '';
  if (value.length < MIN_SECRET_LENGTH || secrets.has(value)) return;
  secrets.add(value);
  core.setSecret(value);
}

export function redactSecrets(text: string): string {
  return [...secrets].reduce((redacted, secret) => redacted.replaceAll(secret, '***'), text);
}

export function logInfo(message: string): void {
  core.info(escapeWorkflowCommands(redactSecrets(message)));
}

export function emitAnnotation(
  level: keyof typeof ANNOTATORS,
  message: string,
  properties: core.AnnotationProperties = {},
): void {
  ANNOTATORS[level](escapeWorkflowCommands(redactSecrets(message)), properties);
}

export function failStep(message: string, title = 'reviewset'): void {
  emitAnnotation('error', message, { title });
  process.exitCode = 1;
}

/** GitHub discards a larger summary. */
export const MAX_JOB_SUMMARY_BYTES = 1024 * 1024;

export const getInput = (name: string): string => core.getInput(name);

export function readInputs<Table extends OptionTable>(table: Table): OptionValues<Table> {
  return parseOptions(table, getInput);
}

/** Null is written as the empty string. */
export function setOutputs(outputs: Record<string, string | number | boolean | null>): void {
  for (const [name, value] of Object.entries(outputs)) core.setOutput(name, value);
}

/** The post step receives `value` in the variable STATE_<name>. */
export const saveState: (name: string, value: string) => void = core.saveState;

export function getTrigger(env: Environment): Trigger {
  return {
    event: env.GITHUB_EVENT_NAME || 'unknown',
    serverUrl: getServerUrl(env),
    workflow: env.GITHUB_WORKFLOW || null,
    job: env.GITHUB_JOB || null,
    workflowRunId: Number(env.GITHUB_RUN_ID) || null,
    runAttempt: Number(env.GITHUB_RUN_ATTEMPT) || null,
  };
}

/** Truncates at a line boundary if the renderer did not keep `markdown` within the limit. */
function truncateJobSummary(markdown: string): string {
  const bytes = Buffer.from(markdown);
  if (bytes.length <= MAX_JOB_SUMMARY_BYTES) return markdown;
  const note = renderAlert('NOTE', 'This summary is truncated. The artifact or the dataset has the full result.');
  const end = bytes.lastIndexOf('\n', MAX_JOB_SUMMARY_BYTES - note.length - 2);
  return joinBlocks(note, bytes.toString('utf8', 0, Math.max(0, end)));
}

/** Replaces this step's summary. A failure to write it is a warning. */
export function writeJobSummary(markdown: string): void {
  const file = process.env.GITHUB_STEP_SUMMARY;
  try {
    if (file) writeFileSync(file, truncateJobSummary(`${redactSecrets(markdown)}\n`));
  } catch (error) {
    emitAnnotation('warning', `The job summary was not written: ${getErrorMessage(error)}`);
  }
}

function createRunnerHost(signal: AbortSignal): Host {
  const { env } = process;
  const temporaryDirectory = env.RUNNER_TEMP || os.tmpdir();
  const cacheDirectory = path.join(env.RUNNER_TOOL_CACHE || temporaryDirectory, 'reviewset');
  return { env, temporaryDirectory, cacheDirectory, signal, notify: logInfo };
}

/** Runs one step. A thrown error fails the step, and is shown in the log and in the job summary. */
export async function runStep(title: string, step: (host: Host) => Promise<void>): Promise<void> {
  const cancellation = watchSignals();
  for (const name of ['github-token', 'api-key']) maskSecret(getInput(name));
  try {
    const emitWarning = (message: string): void => emitAnnotation('warning', message);
    await runWithDamageWarnings(emitWarning, () => step(createRunnerHost(cancellation.signal)));
  } catch (error) {
    const outcome = cancellation.signal.aborted ? 'cancelled' : 'FAILED';
    const heading = `${title}: ${outcome}${error instanceof InputError ? ' (bad inputs)' : ''}`;
    failStep(formatFatalError(error), heading);
    writeJobSummary(
      joinBlocks(`## ${heading}`, renderAlert('CAUTION', renderParagraphs(redactSecrets(formatFatalError(error))))),
    );
  }
  cancellation.stopWatching();
  process.exitCode = cancellation.getExitCode() ?? process.exitCode;
}

/** GitHub's expressions convert an empty output to 0, and this value to NaN, for which `==`, `<` and `>` are false. */
export const UNKNOWN_COUNT = 'unknown';

/** Call before anything that can fail or be killed. A later value of an output replaces this one. */
export function initializeCountOutputs(names: readonly string[]): void {
  setOutputs(Object.fromEntries(names.map((name) => [name, UNKNOWN_COUNT])));
}
