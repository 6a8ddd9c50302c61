import { parseOptions } from '../../src/options/option.ts';
import { REVIEWER_OPTIONS, resolveReviewOptions } from '../../src/reviewers/registry.ts';

/** Parses and resolves reviewer options, including `api-key`, as the action does. */
export function parseReviewOptions(getRawValue, env) {
  return resolveReviewOptions(parseOptions(REVIEWER_OPTIONS, getRawValue), env, getRawValue('api-key')?.trim() || null);
}
