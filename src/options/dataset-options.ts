import {
  createValueError,
  defineBoolean,
  defineInteger,
  defineList,
  defineString,
  type Option,
  withDefault,
} from './option.ts';

export const DEFAULT_DATA_BRANCH = 'reviewset-data';

/** Accepts only YYYY-MM-DD, since other date formats are ambiguous. Returns midnight UTC as an ISO timestamp. */
function createDateOption(description: string): Option<string | null> {
  const parseValue = (value: string | undefined, name: string): string | null => {
    if (value === undefined) return null;
    const midnight = `${value}T00:00:00.000Z`;
    if (new Date(midnight).toJSON() === midnight) return midnight;
    throw createValueError(name, value, 'a date in YYYY-MM-DD format, such as 2027-01-31');
  };
  return { description, placeholder: 'DATE', defaultText: null, parse: parseValue };
}

export const COLLECT_OPTIONS = {
  since: createDateOption('Collect from this date (YYYY-MM-DD, UTC) instead of from the last checkpoint.'),
  'include-forks': defineBoolean("Also import artifacts from a fork's workflow, whose content is untrusted."),
  'comment-authors': withDefault(
    'github-actions[bot]',
    defineList('LOGIN', 'The accounts that post the review comments. Only their threads count as findings.'),
  ),
  concurrency: withDefault('16', defineInteger(1, 64, 'Maximum number of concurrent requests.')),
};

export const HISTORY_OPTIONS = {
  since: createDateOption('Import only pull requests updated on or after this date (YYYY-MM-DD, UTC).'),
  limit: defineInteger(1, 1_000_000, "Import only this many of each repository's most recently updated pull requests."),
};

export const ASSUME_PUBLIC = defineBoolean(
  'Allow runs of unknown origin in a public repository. Runs known to be private are still rejected.',
);

export const DATA_BRANCH = defineString(
  'NAME',
  `The branch that stores the dataset. Defaults to \`${DEFAULT_DATA_BRANCH}\`.`,
);
