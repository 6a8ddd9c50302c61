import type { Environment } from '../util/host.ts';
import { resolveBaseUrl } from './base-url.ts';
import { type Authentication, type FileReader, MissingConnectionError, resolveAuthentication } from './credentials.ts';
import { MODEL_SYNTAX, PROVIDERS, parseModel } from './model.ts';
import {
  createValueError,
  defineChoice,
  defineDecimal,
  defineInteger,
  defineList,
  defineString,
  type OptionValues,
  withDefault,
} from './option.ts';

/** Reviewer options. Action inputs, CLI flags and a suite's reviewer keys share these names. */
export const defineReviewerOptions = (reviewerNames: readonly string[]) => ({
  model: defineString('PROVIDER/ID', `The model, as ${MODEL_SYNTAX}.`),
  'base-url': defineString('URL', "Base URL of the provider's API. Required for openai-compatible."),
  reviewer: withDefault('api', defineChoice(reviewerNames, 'The reviewer implementation.')),
  command: defineString('LINE', 'The shell command that `reviewer: command` runs.'),
  'pass-env': defineList(
    'NAMES',
    'Environment variables that a reviewer program may see. Their values are redacted from all output.',
  ),
  executable: defineString('PATH', 'Path of an installed agent CLI, used instead of the pinned npm package.'),
  name: defineString(
    'NAME',
    "The reviewer's display name, which also keys its PR comment. Defaults to reviewer and model.",
  ),
  'prompt-file': defineString(
    'PATH',
    'Replaces the review instructions. On a pull request it is read from the base commit.',
  ),
  'diff-mode': withDefault(
    'merge-base',
    defineChoice(['merge-base', 'endpoints'], 'Compare the head with the merge base, or with the base itself.'),
  ),
  'context-lines': withDefault('40', defineInteger(0, 10_000, 'Unchanged lines shown around each change.')),
  context: withDefault(
    'diff',
    defineChoice(['diff', 'tree'], "With tree, the reviewer may also read the head commit's files."),
  ),
  exclude: withDefault(
    'default',
    defineList(
      'GLOBS',
      'Files to exclude. `default` matches lock files, minified and built output; `none` excludes nothing.',
    ),
  ),
  'timeout-seconds': withDefault(
    '180',
    defineDecimal(0.1, 21_600, 'Timeout for the entire review. A reviewer program gets 5 more seconds to exit.'),
  ),
  'max-part-bytes': withDefault(
    '200000',
    defineInteger(100, 10_000_000, 'A larger change is split into parts of at most this size.'),
  ),
  'max-parts': withDefault(
    '32',
    defineInteger(1, 1000, 'Maximum number of parts. The remaining files are recorded as missed.'),
  ),
  concurrency: withDefault('4', defineInteger(1, 256, 'Maximum number of concurrent requests.')),
  'max-retries': withDefault(
    '3',
    defineInteger(0, 10, 'Retries of a request after a rate limit, server error or lost connection.'),
  ),
  'max-output-tokens': defineInteger(
    1,
    1_000_000,
    "Maximum output tokens per request for `api`. Defaults to the model's own limit.",
  ),
  temperature: defineDecimal(0, 2, "The sampling temperature for `api`. Defaults to the provider's."),
  reasoning: defineChoice(
    ['none', 'minimal', 'low', 'medium', 'high', 'xhigh'],
    "The reasoning effort for `api`. Defaults to the provider's.",
  ),
});

/** The revisions to review. In a replay, each case supplies them. */
export const REVISION_OPTIONS = {
  base: defineString('REVISION', "The base revision of the diff. The action defaults to the event's base."),
  head: defineString(
    'REVISION',
    "The revision to review. Defaults to the event's head in the action, and to HEAD in the CLI.",
  ),
};

export type ParsedOptions = OptionValues<ReturnType<typeof defineReviewerOptions>>;
export type ReviewOptions = Omit<ParsedOptions, 'name'> & { name: string } & Authentication;

function assertValidVariableNames(names: readonly string[]): void {
  for (const name of names) {
    // Shows only the part before "=", since what follows may be a secret.
    const shown = name.replace(/=.*/s, '=…');
    if (!/^[A-Za-z_]\w*$/.test(name)) throw createValueError('pass-env', shown, 'names of variables, without values');
    if (/^(GITHUB_TOKEN|GH_TOKEN|(GH|GITHUB)_ENTERPRISE_TOKEN|ACTIONS_\w*TOKEN\w*|INPUT_\w+)$/i.test(name)) {
      throw createValueError(
        'pass-env',
        name,
        "other variables: a reviewer never gets GitHub's tokens or the action's inputs",
      );
    }
  }
}

/** Resolves the model, base URL and credentials. For `reviewer: command`, `model` is only recorded. */
function resolveConnection(
  options: ParsedOptions,
  env: Environment,
  apiKey: string | null,
  readFile: FileReader,
): Pick<ReviewOptions, 'model' | 'base-url' | keyof Authentication> {
  if (options.reviewer === 'command')
    return { model: options.model, 'base-url': options['base-url'], 'api-key': apiKey };
  if (!options.model)
    throw new MissingConnectionError(
      `No model is set. Set \`model\` to ${MODEL_SYNTAX}, and supply that provider's API key.`,
    );
  const { provider, id } = parseModel(options.model);
  const authentication = resolveAuthentication(provider, options.reviewer, env, apiKey, readFile);
  const baseUrl = resolveBaseUrl(provider, options['base-url'], env, authentication);
  return { model: `${provider}/${id}`, 'base-url': baseUrl, ...authentication };
}

/** Validates the options that do not depend on the reviewer, and derives defaults. A missing API key is not an error here. */
export function completeReviewOptions(
  options: ParsedOptions,
  env: Environment,
  apiKey: string | null,
  readFile: FileReader,
): ReviewOptions {
  assertValidVariableNames(options['pass-env']);
  const connection = resolveConnection(options, env, apiKey, readFile);
  const name = options.name ?? getDefaultReviewerName(options.reviewer, connection.model);
  if (name.length > 200 || /\p{Cc}/u.test(name))
    throw createValueError('name', name, 'one line of at most 200 characters');
  return { ...options, ...connection, name };
}

/** Returns an error message if the reviewer requires credentials and has none, else null. */
export function getMissingKeyMessage(options: ReviewOptions): string | null {
  if (options.reviewer === 'command' || !options.model || options['api-key'] || options.credentials) return null;
  // A gateway can take its credentials in a custom header.
  if (options.headers && options['base-url']) return null;
  const { provider } = parseModel(options.model);
  const { isKeyOptional, keyVariables, otherCredentials = '' } = PROVIDERS[provider];
  if (isKeyOptional) return null;
  return `No API key for ${provider}. Set the action's \`api-key\` input, or ${keyVariables[0]} in the environment. ${otherCredentials}`.trim();
}

export function getDefaultReviewerName(reviewer: string, model: string | null): string {
  return [reviewer !== 'api' && reviewer, model].filter(Boolean).join(':');
}
