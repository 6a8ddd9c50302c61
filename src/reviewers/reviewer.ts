import type { FileTree, ModelRecorder } from '../llm/conversation.ts';
import type { Provider } from '../options/model.ts';
import type { ReviewOptions } from '../options/review-options.ts';
import type { ReviewFailure } from '../records/reasons.ts';
import type { Host } from '../util/host.ts';

/** The head commit's files, for `context: tree`. It gives no access to history. */
export interface HeadTree extends FileTree {
  /** Writes the files into an empty `directory`, except agent instruction files and symlinks that point outside it. */
  exportTo(directory: string): Promise<void>;
}

/** Stores each value immediately, with secrets redacted, so that a timeout or a failure loses none. */
export interface Recorder extends ModelRecorder {
  /** Appends to events.ndjson. A string is one line of a program's stdout, JSON or not. */
  logEvent(event: Record<string, unknown> | string): void;
  /** Appends to stderr.log. */
  recordStderr(line: string): void;
  recordExitCode(code: number): void;
}

/** The request to review one part of a change. */
export interface ReviewRequest {
  /** The system prompt. A program without one receives this text, a blank line, and `change`. */
  instructions: string;
  /** The user prompt: the part's patch with line numbers, between delimiter tags. */
  change: string;
  /** The part as a plain git patch. */
  patch: Buffer;
  tree: HeadTree | null;
  /** Aborts at `deadline` and on cancellation. */
  signal: AbortSignal;
  /** When the review times out, in `Date.now()` terms. */
  deadline: number;
  recorder: Recorder;
  /** Shared by all parts of one review, so that a reviewer can deduplicate findings across parts. */
  reportedFindings: Set<string>;
  /** Returns the pipeline's validation error for `answer`, or null if it is valid. */
  validateAnswer(answer: string): ReviewFailure | null;
  /**
   * Records model output that a retry or a later turn replaces. The final answer must retain the findings in `text`
   * and in every answer passed to `validateAnswer`. Set `includeProse` if `text` was intended as the answer.
   */
  recordDraft(text: string, includeProse?: boolean): void;
  /** Call this when a rate-limited request will be retried after `waitMs`. */
  onRateLimit?: (waitMs: number) => void;
}

export interface Reviewer {
  /** The version that the program's `--version` printed. */
  cliVersion: string | null;
  /**
   * Resolves to the raw answer, which the pipeline validates, or rejects with a ReviewFailure; `too_large` splits the
   * part. Settles soon after `signal` aborts, with all child processes terminated. Safe to call concurrently.
   */
  review(request: ReviewRequest): Promise<string>;
}

/** One value of the `reviewer` option. registry.ts lists all descriptors. */
export interface ReviewerDescriptor {
  name: string;
  /** Options that are an error for every reviewer that does not list them. */
  exclusiveOptions: readonly (keyof ReviewOptions)[];
  supportsTree: boolean;
  /** The providers that `model` may name. Default: all. */
  providers?: readonly Provider[];
  /** Built-in settings that can alter an answer, such as a pinned version. Keys and values are hashed into configKey. */
  getFixedSettings(options: ReviewOptions): Record<string, unknown>;
  /** Not subject to the review's timeout, because it may install a program. */
  create(options: ReviewOptions, host: Host): Promise<Reviewer>;
}
