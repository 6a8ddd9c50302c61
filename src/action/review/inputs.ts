import { PULL_HEAD_REF, readEvent, type WorkflowEvent } from '../../github/event.ts';
import { resolveEvent } from '../../github/event-pull-request.ts';
import { listMaskableSecrets } from '../../options/credentials.ts';
import {
  defineBoolean,
  defineChoice,
  defineInteger,
  defineString,
  type OptionTable,
  type OptionValues,
  parseOptions,
  withDefault,
} from '../../options/option.ts';
import { getDefaultReviewerName, REVISION_OPTIONS, type ReviewOptions } from '../../options/review-options.ts';
import { computeSha256 } from '../../records/ids.ts';
import { createRedactor } from '../../review/redaction.ts';
import { REVIEWER_OPTIONS, resolveReviewOptions } from '../../reviewers/registry.ts';
import { InputError } from '../../util/errors.ts';
import type { Environment, Host } from '../../util/host.ts';
import { toSingleLine, truncateText } from '../../util/text.ts';
import { getInput, maskSecret, readInputs } from '../runner.ts';

/** Inputs that control how a finished run is published. None affects the review result. */
export const PUBLISHING_INPUTS = {
  'github-token': defineString('TOKEN', 'Fetches the commits and writes the comment. It never reaches a reviewer.'),
  comment: withDefault(
    'summary',
    defineChoice(
      ['summary', 'inline', 'none'],
      'On a pull request, `summary` keeps one comment up to date, `inline` adds a thread per finding, and `none` posts nothing.',
    ),
  ),
  'upload-artifact': defineBoolean('Upload the run directory as an artifact, whatever the outcome.', true),
  'retention-days': defineInteger(1, 400, "Artifact retention in days. Defaults to the repository's setting."),
  'fail-on-error': defineBoolean('Fail the step when the review failed or is partial. Findings never fail it.', true),
};

const { model, ...otherReviewerOptions } = REVIEWER_OPTIONS;

export const INPUTS = {
  model,
  'api-key': defineString('KEY', "The provider's API key, from a secret. Defaults to the provider's usual variable."),
  ...otherReviewerOptions,
  ...REVISION_OPTIONS,
  ...PUBLISHING_INPUTS,
};

export const OUTPUTS = {
  status: 'completed, partial, failed, cancelled or skipped.',
  reason: 'The reason code, such as timeout or auth_error. Empty when the review completed.',
  'finding-count':
    'The number of findings, all unconfirmed. `unknown` unless the review completed, or is partial and has findings.',
  'run-id': "The run's id.",
  'run-directory': 'The directory that contains run.json and the other files of the run.',
  'base-sha': 'The full SHA of the base, if it is known.',
  'head-sha': 'The full SHA of the head, if it is known.',
  'artifact-id': "The artifact's id. Empty when nothing was uploaded.",
  'artifact-url': "The artifact's download page. Empty when nothing was uploaded.",
};

export interface ActionSettings {
  event: WorkflowEvent;
  publishing: OptionValues<typeof PUBLISHING_INPUTS>;
  options: ReviewOptions;
  revisions: { base: string; head: string };
  /** Distinguishes the comments of steps that share a reviewer name. */
  stepKey: string;
  /** Set if an input is invalid. `options` then only identifies the reviewer, so that the failure can be recorded. */
  inputError: InputError | null;
}

/** Replaces each invalid input with its default. */
function readValidInputs<Table extends OptionTable>(table: Table): OptionValues<Table> {
  return parseOptions(table, (name) => {
    try {
      table[name]?.parse(getInput(name) || undefined, name);
      return getInput(name);
    } catch {
      return undefined;
    }
  });
}

/** Has the reviewer name that valid inputs would give, so the failure replaces that reviewer's earlier comment. */
function createFallbackOptions(): ReviewOptions {
  const { reviewer, model, name } = readValidInputs(REVIEWER_OPTIONS);
  const defaults = parseOptions(REVIEWER_OPTIONS, () => undefined);
  return {
    ...defaults,
    reviewer,
    name: truncateText(toSingleLine(name ?? (getDefaultReviewerName(reviewer, model) || 'unnamed')), 200),
    'api-key': getInput('api-key') || null,
  };
}

/** Hashes the inputs that define the reviewer, also when another input is invalid. Raising a limit keeps the key. */
function computeStepKey(env: Environment): string {
  const values = readValidInputs(REVIEWER_OPTIONS);
  const { reviewer, model, command, executable, context, exclude, reasoning, temperature } = values;
  const redactedCommand =
    command && createRedactor({ ...values, 'api-key': getInput('api-key') }, env).redactSource(command);
  // The result of a command also depends on its job and its step's `env`, which are not inputs.
  const stepId = command && [env.GITHUB_JOB, env.GITHUB_ACTION];
  const inputs = [reviewer, model, redactedCommand, stepId, executable, context, exclude, reasoning, temperature];
  return computeSha256(JSON.stringify([...inputs, values['prompt-file'], values['diff-mode']])).slice(0, 8);
}

function assertRevisionsSet(revisions: ActionSettings['revisions'], event: WorkflowEvent): void {
  const missing = Object.entries(revisions).find(([, revision]) => !revision)?.[0];
  if (!missing || event.rejection) return;
  throw new InputError(
    `The ${event.name} event has no commit range to review. Set \`${missing}\` to a branch, tag or commit.`,
  );
}

/** Reads the workflow's event, and resolves its pull request through the API where the payload lacks it. */
export function loadEvent(host: Host): Promise<WorkflowEvent> {
  const inputs = { token: getInput('github-token'), hasBaseInput: getInput('base') !== '' };
  return resolveEvent(readEvent(host.env, getInput('head')), inputs, host);
}

export function readSettings(event: WorkflowEvent, env: Environment): ActionSettings {
  // A resolved refs/pull/N/head is pinned to its SHA, so that a concurrent push cannot separate it from `event.head`.
  const headInput = event.head && PULL_HEAD_REF.test(getInput('head')) ? '' : getInput('head');
  const revisions = { base: getInput('base') || (event.base ?? ''), head: headInput || (event.head ?? '') };
  const common = { event, revisions, stepKey: computeStepKey(env), publishing: readValidInputs(PUBLISHING_INPUTS) };
  try {
    // Parses all inputs in one call, so that the error lists every invalid value.
    const apiKey = readInputs(INPUTS)['api-key'];
    const options = resolveReviewOptions(readInputs(REVIEWER_OPTIONS), env, apiKey);
    for (const secret of listMaskableSecrets(options)) maskSecret(secret);
    assertRevisionsSet(revisions, event);
    return { ...common, options, inputError: null };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return { ...common, options: createFallbackOptions(), inputError: error };
  }
}
