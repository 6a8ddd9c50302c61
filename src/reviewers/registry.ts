import { readFileSync } from 'node:fs';
import { parseModel } from '../options/model.ts';
import { createValueError } from '../options/option.ts';
import {
  completeReviewOptions,
  defineReviewerOptions,
  type ParsedOptions,
  type ReviewOptions,
} from '../options/review-options.ts';
import { InputError } from '../util/errors.ts';
import type { Environment } from '../util/host.ts';
import { AICTRL_REVIEWER } from './aictrl.ts';
import { API_REVIEWER } from './api.ts';
import { CLAUDE_REVIEWER } from './claude.ts';
import { CODEX_REVIEWER } from './codex.ts';
import { COMMAND_REVIEWER } from './command.ts';
import type { ReviewerDescriptor } from './reviewer.ts';

const REVIEWERS = [API_REVIEWER, COMMAND_REVIEWER, AICTRL_REVIEWER, CLAUDE_REVIEWER, CODEX_REVIEWER];

export const REVIEWER_OPTIONS = defineReviewerOptions(REVIEWERS.map(({ name }) => name));

/** `reviewer` is a parsed option, so it is always a registered name. */
export function getReviewerDescriptor({ reviewer }: Pick<ReviewOptions, 'reviewer'>): ReviewerDescriptor {
  return REVIEWERS.find(({ name }) => name === reviewer) as ReviewerDescriptor;
}

function getReviewerNames(predicate: (descriptor: ReviewerDescriptor) => boolean): string[] {
  return REVIEWERS.filter(predicate).map(({ name }) => name);
}

function assertSupportedOptions(options: ParsedOptions): void {
  const { reviewer, model } = options;
  const { exclusiveOptions, supportsTree, providers } = getReviewerDescriptor(options);
  for (const option of Object.keys(REVIEWER_OPTIONS) as (keyof ParsedOptions)[]) {
    const names = getReviewerNames((descriptor) => descriptor.exclusiveOptions.includes(option));
    if (names.length > 0 && options[option] !== null && !exclusiveOptions.includes(option)) {
      throw new InputError(`\`${option}\` needs \`reviewer\` to be ${names.join(' or ')}, but it is ${reviewer}.`);
    }
  }
  if (options.context === 'tree' && !supportsTree) {
    const names = getReviewerNames((descriptor) => descriptor.supportsTree).sort();
    throw new InputError(`\`reviewer: ${reviewer}\` does not support \`context: tree\`; only ${names.join(', ')} do.`);
  }
  if (reviewer === 'command' && !options.command) {
    throw new InputError('`reviewer: command` needs `command`: the shell line to run.');
  }
  if (model && providers && !providers.includes(parseModel(model).provider)) {
    const expected = providers.map((provider) => `${provider}/ID`).join(' or ');
    throw createValueError('model', model, `${expected} for \`reviewer: ${reviewer}\``);
  }
}

/** Validates `options` against the selected reviewer, and derives defaults. */
export function resolveReviewOptions(
  options: ParsedOptions,
  env: Environment,
  apiKey: string | null = null,
): ReviewOptions {
  assertSupportedOptions(options);
  return completeReviewOptions(options, env, apiKey, readFileSync);
}
