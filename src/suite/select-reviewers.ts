// The reviewers that `suite add` builds from its flags: each model with each prompt.
import path from 'node:path';
import { parseModel } from '../options/model.ts';
import { defineList, defineString, type OptionValues, parseOptions } from '../options/option.ts';
import { readPromptFile } from '../review/load-inputs.ts';
import { REVIEWER_OPTIONS, resolveReviewOptions } from '../reviewers/registry.ts';
import { getErrorMessage, InputError } from '../util/errors.ts';
import type { Environment } from '../util/host.ts';
import type { Suite } from './suite-file.ts';

const BUILT_IN_PROMPT = 'default';

export const SUITE_REVIEWER_FLAGS = {
  model: defineList('PROVIDER/ID', 'Add a reviewer with this model, named PROVIDER/ID. Repeat it to compare models.'),
  'prompt-file': defineList(
    'PATH',
    'Add each --model once per prompt, named PROVIDER/ID+BASENAME. `default` is the built-in prompt.',
  ),
  'base-url': defineString('URL', 'The base URL of each --model.'),
};

export type ReviewerSelection = OptionValues<typeof SUITE_REVIEWER_FLAGS>;

export type SerializedReviewer = Partial<Record<string, string>> & { name: string; model: string };

function buildReviewer(
  model: string,
  promptFile: string,
  baseUrl: string | null,
  suiteFile: string,
): SerializedReviewer {
  const { provider, id } = parseModel(model);
  const name = `${provider}/${id}`;
  const reviewer = { name, model: name, ...(baseUrl && { 'base-url': baseUrl }) };
  if (promptFile === BUILT_IN_PROMPT) return reviewer;
  try {
    readPromptFile(promptFile);
  } catch (error) {
    throw new InputError(getErrorMessage(error));
  }
  return {
    ...reviewer,
    name: `${name}+${path.parse(promptFile).name}`,
    'prompt-file': path.relative(path.dirname(suiteFile), promptFile).replaceAll(path.sep, '/'),
  };
}

/** Omits the reviewers that `suite` already has. Throws if a name is in use with another model, prompt or URL. */
export function selectNewReviewers(selection: ReviewerSelection, suite: Suite, env: Environment): SerializedReviewer[] {
  const { model: models, 'prompt-file': promptFiles, 'base-url': baseUrl } = selection;
  if (models.length === 0 && (promptFiles.length > 0 || baseUrl))
    throw new InputError('--prompt-file and --base-url require --model.');
  if (/\/\/[^/]*@/.test(baseUrl ?? ''))
    throw new InputError("--base-url contains credentials. Set the provider's key variable instead.");
  const reviewers = models.flatMap((model) =>
    (promptFiles.length > 0 ? promptFiles : [BUILT_IN_PROMPT]).map((promptFile) =>
      buildReviewer(model, promptFile, baseUrl, suite.file),
    ),
  );
  const optionsByName = new Map(suite.reviewers.map(({ options }) => [options.name, options]));
  return reviewers.filter((reviewer) => {
    const options = resolveReviewOptions(
      parseOptions(REVIEWER_OPTIONS, (key) => reviewer[key]),
      env,
    );
    const existingOptions = optionsByName.get(reviewer.name);
    optionsByName.set(reviewer.name, options);
    if (!existingOptions) return true;
    const conflictingKey = (['model', 'prompt-file', 'base-url'] as const).find(
      (key) => existingOptions[key] !== options[key],
    );
    if (!conflictingKey) return false;
    throw new InputError(
      `Two reviewers would be named "${reviewer.name}", with different \`${conflictingKey}\`. Rename the prompt file, or edit ${suite.file}.`,
    );
  });
}
