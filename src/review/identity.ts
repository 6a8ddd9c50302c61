import { expandExcludeGlobs } from '../diff/exclude.ts';
import type { DiffOptions } from '../git/commit-diff.ts';
import type { ReviewOptions } from '../options/review-options.ts';
import { ANSWER_SCHEMA } from '../records/generated/constants.ts';
import { computeConfigKey, computeSha256 } from '../records/ids.ts';
import type { ReviewerIdentity } from '../records/types.ts';
import { getReviewerDescriptor } from '../reviewers/registry.ts';
import type { Environment } from '../util/host.ts';
import { buildInstructions, PRESENTATION_VERSION } from './prompt.ts';
import { createRedactor, type Redactor, redactCommand } from './redaction.ts';

/** A prompt file's text, null for the built-in instructions, or undefined for a file that could not be read. */
export type Guidance = string | null | undefined;

/** Variables that hold machine-specific directories, innermost first. */
const MACHINE_DIRECTORY_VARIABLES = ['GITHUB_WORKSPACE', 'RUNNER_TEMP', 'HOME', 'USERPROFILE'];

function replaceMachineDirectories(command: string, env: Environment): string {
  return MACHINE_DIRECTORY_VARIABLES.reduce((result, name) => {
    const directory = env[name]?.replace(/[\\/]$/, '');
    return directory
      ? result.replaceAll(`${directory}/`, `$${name}/`).replaceAll(`${directory}\\`, `$${name}/`)
      : result;
  }, command);
}

function stripUrlCredentials(url: string): string {
  if (!URL.canParse(url)) return url;
  const { origin, pathname } = new URL(url);
  return origin + pathname.replace(/\/+$/, '');
}

/** The options that determine change.patch, as stored in `reviewer.config`. */
function buildDiffConfig(options: DiffOptions): DiffOptions {
  return {
    'diff-mode': options['diff-mode'],
    'context-lines': options['context-lines'],
    exclude: expandExcludeGlobs(options.exclude),
  };
}

/**
 * Depends on neither a running reviewer nor the change, so configKey is the same for every run status. `cliVersion` is
 * hashed only with `executable`, because a pinned version is among the fixed settings.
 */
export function buildReviewerIdentity(
  options: ReviewOptions,
  guidance: Guidance,
  env: Environment,
  cliVersion: string | null = null,
  { redactSource }: Redactor = createRedactor(options, env),
): ReviewerIdentity {
  const { reviewer, model, command, context, temperature, reasoning, 'base-url': baseUrl } = options;
  const config = {
    reviewer,
    model,
    'base-url': baseUrl && redactSource(stripUrlCredentials(baseUrl)),
    command: command && replaceMachineDirectories(redactSource(redactCommand(command)), env),
    'pass-env': [...new Set(options['pass-env'])].sort(),
    temperature,
    reasoning,
    'max-output-tokens': options['max-output-tokens'],
    context,
    ...buildDiffConfig(options),
    'max-part-bytes': options['max-part-bytes'],
    'max-parts': options['max-parts'],
    'timeout-seconds': options['timeout-seconds'],
    'max-retries': options['max-retries'],
    promptSha256: guidance === undefined ? null : computeSha256(buildInstructions(guidance, context)),
    schemaSha256: computeSha256(JSON.stringify(ANSWER_SCHEMA)),
    presentation: PRESENTATION_VERSION,
    adapter: {
      ...getReviewerDescriptor(options).getFixedSettings(options),
      ...(options.executable && { version: cliVersion }),
    },
  };
  return { name: options.name, kind: reviewer, model, cliVersion, configKey: computeConfigKey(config), config };
}
