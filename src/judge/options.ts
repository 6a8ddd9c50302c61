import { PRICES_OPTION } from '../evaluation/price-file.ts';
import { type OptionValues, parseOptions } from '../options/option.ts';
import type { ReviewOptions } from '../options/review-options.ts';
import { REPLAY_OPTIONS } from '../replay/options.ts';
import { REVIEWER_OPTIONS, resolveReviewOptions } from '../reviewers/registry.ts';
import type { Environment } from '../util/host.ts';

const withDescription = <Definition>(option: Definition, description: string): Definition => ({
  ...option,
  description,
});

export const JUDGE_OPTIONS = {
  model: REVIEWER_OPTIONS.model,
  'base-url': REVIEWER_OPTIONS['base-url'],
  context: withDescription(REVIEWER_OPTIONS.context, "With tree, the judge may also read the head commit's files."),
  concurrency: REPLAY_OPTIONS.concurrency,
  'max-tokens': withDescription(
    REPLAY_OPTIONS['max-tokens'],
    'Token budget of this invocation. No request starts after it is reached.',
  ),
  'max-cost': withDescription(
    REPLAY_OPTIONS['max-cost'],
    'Cost budget of this invocation in USD. No request starts after it is reached.',
  ),
  prices: PRICES_OPTION,
  'max-part-bytes': withDescription(
    REVIEWER_OPTIONS['max-part-bytes'],
    'Of a larger patch, the judge sees the hunks nearest to the findings.',
  ),
  'timeout-seconds': withDescription(
    REVIEWER_OPTIONS['timeout-seconds'],
    'Timeout for each request, including its retries.',
  ),
  'max-retries': REVIEWER_OPTIONS['max-retries'],
  'max-output-tokens': withDescription(
    REVIEWER_OPTIONS['max-output-tokens'],
    "Maximum output tokens per request. Defaults to the model's own limit.",
  ),
  temperature: withDescription(REVIEWER_OPTIONS.temperature, "The sampling temperature. Defaults to the provider's."),
  reasoning: withDescription(REVIEWER_OPTIONS.reasoning, "The reasoning effort. Defaults to the provider's."),
};

type JudgeFlags = OptionValues<typeof JUDGE_OPTIONS>;

/** `name` is the author id of the judge's rows. */
export type JudgeOptions = ReviewOptions & Pick<JudgeFlags, 'max-tokens' | 'max-cost' | 'prices'>;

/** Resolves the connection as for the `api` reviewer. A flag that is absent from `flags` takes its default. */
export function resolveJudgeOptions(
  flags: Partial<JudgeFlags>,
  env: Environment,
  apiKey: string | null = null,
): JudgeOptions {
  const values = { ...parseOptions({ ...REVIEWER_OPTIONS, ...JUDGE_OPTIONS }, () => undefined), ...flags };
  const options = resolveReviewOptions({ ...values, reviewer: 'api' }, env, apiKey);
  return { ...values, ...options, name: `${options.model}${options.context === 'tree' ? '+tree' : ''}` };
}
