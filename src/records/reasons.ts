import { getErrorMessage, isDiskFullError } from '../util/errors.ts';
import type { Reason } from './types.ts';

/** The remedy for each reason code. Run summaries and the generated docs both show this text. */
export const REMEDIES = {
  timeout: 'Raise `timeout-seconds`, use a faster model, or `exclude` files that need no review.',
  invalid_output: 'The answer was not JSON. Read it in events.ndjson, and use a model that supports structured output.',
  empty_output: 'The reviewer gave no answer. Read events.ndjson and stderr.log, then run it again.',
  schema_violation:
    'The answer violated review.schema.json, or dropped a finding. Read it in events.ndjson; check the prompt and model.',
  self_labelled: 'The answer contained validity or action labels, which only people give. Check the prompt.',
  output_truncated: 'Raise `max-output-tokens`, or lower `max-part-bytes` so that each answer is shorter.',
  refused: 'The model declined or its content filter stopped it. Use another model, or `exclude` the affected file.',
  provider_error: "Check `model`, `base-url` and the provider's status, then run it again.",
  auth_error: 'Check that the API key is current, belongs to this provider and may use this model.',
  rate_limited:
    "If the account has no credit, add some in the provider's billing settings. Otherwise run it again later or lower `concurrency`.",
  reviewer_exit: 'Read stderr.log in the run directory for the error output of the program.',
  reviewer_killed:
    'A signal terminated the program, often because memory ran out. Read stderr.log in the run directory.',
  reviewer_unavailable:
    'Check `model`, `base-url` and that the server is running. For an agent CLI, also check `executable`, or that npm can install it.',
  no_credentials:
    "Set `api-key` from a repository secret, or in the CLI the provider's key variable. Forks and Dependabot get no secrets on `pull_request`.",
  commit_unavailable:
    'Check `base` and `head`. Locally, run `git fetch`; in a workflow the token needs `contents: read`. A force-push can remove a commit.',
  pull_request_unavailable: 'Check that the token has `pull-requests: read` on the repository, then run it again.',
  no_write_access: 'A comment starts a review only if its author has write access. Ask such a user to comment.',
  no_merge_base: 'The commits share no history. Choose another `base`, or set `diff-mode: endpoints`.',
  git_error: 'Check that git is installed and can reach the repository, then run it again.',
  prompt_unavailable: 'Check the `prompt-file` path. On a pull request the file must exist in the base commit.',
  too_large: 'Reduce the change, or raise the limit that the message names if that limit is an option.',
  unreadable_file: 'Commit the file as UTF-8, or as UTF-16 with a byte order mark, outside Git LFS; or `exclude` it.',
  nothing_to_review: 'If that is unexpected, check `base`, `head` and `exclude`.',
  invalid_options: 'Correct the option that the message names.',
  interrupted: 'The job was cancelled or killed before the review ended. Run it again.',
  disk_full:
    'Free space or raise the quota on the disk of the dataset and of the temporary directory, then run it again.',
  count_mismatch:
    'An imported review states another number of findings than was parsed. Import its missing comments. If none are missing, the format has changed: report it with comments.json.',
  bot_error: 'An imported bot reported an error. Read its notice in comments.json, and request another review.',
  bot_skipped: "An imported bot skipped the review. Read its notice in comments.json, and check the bot's settings.",
  internal_error: 'This is a bug in reviewset. Please report it with run.json and events.ndjson.',
} as const;

export type ReasonCode = keyof typeof REMEDIES;

/** Returns null for an unknown `code`, such as one from a later release. */
export function getRemedy(code: string): string | null {
  return Object.hasOwn(REMEDIES, code) ? REMEDIES[code as ReasonCode] : null;
}

/** The message that a front end prints for an error that ended its command. */
export function formatFatalError(error: unknown): string {
  const message = getErrorMessage(error);
  return isDiskFullError(error) ? `The disk is full: ${message}\n${REMEDIES.disk_full}` : message;
}

/** The failure of a review or of one of its parts, with its stored reason code. */
export class ReviewFailure extends Error {
  override name = 'ReviewFailure';
  readonly code: ReasonCode;

  constructor(code: ReasonCode, message: string) {
    super(message);
    this.code = code;
  }

  get reason(): Reason {
    return { code: this.code, message: this.message || this.code };
  }
}
