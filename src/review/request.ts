import type { PatchPart } from '../diff/parts.ts';
import type { CommitDiff } from '../git/commit-diff.ts';
import type { Repository } from '../git/repository.ts';
import type { ReviewOptions } from '../options/review-options.ts';
import { ReviewFailure } from '../records/reasons.ts';
import type { Run } from '../records/types.ts';
import type { Reviewer } from '../reviewers/reviewer.ts';
import type { Host } from '../util/host.ts';

/** Two revisions of a repository. The caller closes `repository`. */
export interface LiveSource {
  repository: Repository;
  base: string;
  head: string;
  /** Returns a revision that replaces `base`. Subject to the timeout. */
  resolveBase?: (signal: AbortSignal) => Promise<string>;
}

/** A precomputed diff. `repository` is needed only for `context: tree`. */
export interface FrozenSource {
  /** A loader is not subject to the timeout, and may reject with a ReviewFailure. */
  change: CommitDiff | (() => Promise<CommitDiff>);
  repository?: Repository | null;
  /** Full SHAs, recorded if the loader fails. */
  base?: string;
  head?: string;
}

export type PromptSource = { from: 'base' | 'disk'; path: string } | { from: 'text'; text: string };

/**
 * Decides when `send` is called, and may call it again if `isRateLimited(outcome)`. Queue time does not count against
 * the timeout.
 */
export type RequestScheduler = <T>(
  send: (onRateLimit?: (waitMs: number) => void) => Promise<T>,
  isRateLimited: (outcome: T) => boolean,
) => Promise<T>;

export interface RunRequest {
  dataset: string;
  options: ReviewOptions;
  host: Host;
  source: LiveSource | FrozenSource;
  /** Defaults to `prompt-file` on disk, or without one to the built-in instructions. */
  prompt?: PromptSource | null;
  metadata?: Partial<Pick<Run, 'repository' | 'repositoryVisibility' | 'pullRequest' | 'trigger' | 'replay'>>;
  /** Values to redact, in addition to `api-key`, the `pass-env` values and the remote's token. */
  secrets?: readonly (string | null | undefined)[];
  /** Records a `skipped` run for this reason, with the change if it can be read. Nothing is sent. */
  skip?: ReviewFailure | null;
  /** Like `skip`, with status `failed`. */
  fail?: ReviewFailure | null;
  /** Replaces an `auth_error` failure with a `skipped` run. For workflow runs that receive no secrets. */
  skipOnAuthError?: ReviewFailure | null;
  /** Overrides reviewer creation, so that runs can share or wrap one. */
  reviewer?: () => Promise<Reviewer>;
  scheduler?: RequestScheduler;
  /** Called as soon as the run directory exists. */
  onStart?: (directory: string) => void;
  /** Called before the first part is sent. */
  onSend?: (parts: readonly PatchPart[]) => void;
}

/** The error is created lazily, because its stack trace would keep the review in memory for the signal's lifetime. */
export function createTimeoutFactory(timeoutSeconds: number, activity: string): () => ReviewFailure {
  return () => new ReviewFailure('timeout', `Exceeded \`timeout-seconds\` (${timeoutSeconds} s) while ${activity}.`);
}
