import { createAnchorResolver } from '../diff/anchors.ts';
import { UNREADABLE_REASONS } from '../diff/encoding.ts';
import type { PatchPart } from '../diff/parts.ts';
import { getUniquePaths } from '../diff/parts.ts';
import { FILE_TOO_LARGE, MAX_FILE_MIB } from '../git/changed-files.ts';
import type { ReviewOptions } from '../options/review-options.ts';
import { type ReasonCode, ReviewFailure } from '../records/reasons.ts';
import { buildFinding } from '../records/run.ts';
import { isSetupFailure } from '../records/setup-failures.ts';
import type { Answer, AnswerFinding, FileCoverage, Finding, Reason, Run } from '../records/types.ts';
import { formatLargestPaths } from '../render/run-text.ts';
import { getErrorMessage, isDiskFullError } from '../util/errors.ts';
import { formatCount, formatInteger, truncateText } from '../util/text.ts';
import { buildCoverage, LINE_TOO_LONG, PART_LIMIT_EXCEEDED, type ReviewPlan } from './plan.ts';
import type { Redactor } from './redaction.ts';

export interface PartOutcome {
  index: number;
  part: PatchPart;
  result: Answer | ReviewFailure;
  /** The part exceeded the model's input limit. The outcomes of its subparts follow this one. */
  wasSplit: boolean;
  /** Null if the part was never sent. */
  durationMs: number | null;
}

const MAX_MESSAGE_LENGTH = 1000;
/** Codes for local I/O. Other messages can quote a reviewer, which must not be able to choose its reason code. */
const LOCAL_IO_CODES: readonly ReasonCode[] = [
  'internal_error',
  'git_error',
  'commit_unavailable',
  'reviewer_unavailable',
];

/** After a cancellation, `error` is only a consequence of it and is ignored. */
export function toReviewFailure(error: unknown, cancellation: AbortSignal): ReviewFailure {
  if (cancellation.aborted) return new ReviewFailure('interrupted', getErrorMessage(cancellation.reason));
  const failure = error instanceof ReviewFailure ? error : new ReviewFailure('internal_error', getErrorMessage(error));
  if (!LOCAL_IO_CODES.includes(failure.code) || !isDiskFullError(error)) return failure;
  return new ReviewFailure('disk_full', `The disk is full: ${failure.message}`);
}

/** Redacts before truncating, because a truncated secret would no longer match. */
export function buildStoredReason({ reason }: ReviewFailure, redactor: Redactor): Reason {
  return { code: reason.code, message: truncateText(redactor.redactMessage(reason.message), MAX_MESSAGE_LENGTH) };
}

/** A run's final status. `findings` is non-null if and only if the status is `completed` or `partial`. */
export type RunOutcome =
  | { status: 'completed'; cause: null; findings: AnswerFinding[] }
  | { status: 'partial'; cause: ReviewFailure; findings: AnswerFinding[] }
  | { status: 'failed' | 'cancelled' | 'skipped'; cause: ReviewFailure; findings: null };

export function createFailedOutcome(cause: ReviewFailure): RunOutcome {
  return { status: cause.code === 'interrupted' ? 'cancelled' : 'failed', cause, findings: null };
}

function getFailedParts(outcomes: readonly PartOutcome[]): (PartOutcome & { result: ReviewFailure })[] {
  return outcomes.flatMap(({ result, ...rest }) =>
    result instanceof ReviewFailure && !rest.wasSplit ? [{ ...rest, result }] : [],
  );
}

/** A file that spans parts is reviewed only if all of them were. */
export function computeFinalCoverage(plan: ReviewPlan, outcomes: readonly PartOutcome[]): FileCoverage[] {
  const missedFiles = getFailedParts(outcomes).flatMap(({ part, result }) =>
    getUniquePaths(part.files).map((path) => [path, result.code] as const),
  );
  const reasons = new Map(missedFiles);
  return buildCoverage(plan, (path) => reasons.get(path) ?? null);
}

function explainEmptyChange({ coverage, baseSha, headSha, diffBaseSha }: Run): string {
  if (coverage.length > 0) return 'Every changed file is excluded or has no text to review.';
  if (baseSha === headSha) return 'The base and the head are the same commit. Only committed work is reviewed.';
  if (diffBaseSha === headSha) return 'The base already contains the head: it is merged, or the two are swapped.';
  return 'No file differs between the commits.';
}

export function computeRunOutcome(outcomes: readonly PartOutcome[], run: Run): RunOutcome {
  const failures = getFailedParts(outcomes).map(({ result }) => result);
  const interruption = failures.find(({ code }) => code === 'interrupted');
  if (interruption) return createFailedOutcome(interruption);
  const answers = outcomes.flatMap(({ result }) => (result instanceof ReviewFailure ? [] : [result]));
  const findings = answers.flatMap((answer) => answer.findings);
  const missedFiles = run.coverage.filter(({ state }) => state === 'missed');
  if (missedFiles.length === 0 && failures.length === 0) {
    if (answers.length > 0) return { status: 'completed', cause: null, findings };
    return {
      status: 'skipped',
      cause: new ReviewFailure('nothing_to_review', explainEmptyChange(run)),
      findings: null,
    };
  }
  const reasons = [...new Set(missedFiles.map(({ reason }) => reason))].join('; ');
  // A setup failure takes precedence, so that the parts it affected are not scored against the reviewer.
  const cause =
    failures.find(({ reason }) => isSetupFailure({ ...run, status: 'failed', reason })) ??
    failures[0] ??
    new ReviewFailure('too_large', `${formatCount(missedFiles.length, 'file')} did not fit: ${reasons}.`);
  if (answers.length === 0) return createFailedOutcome(cause);
  const failedPartsPrefix =
    failures.length > 0 ? `${failures.length} of ${failures.length + answers.length} parts failed. ` : '';
  return { status: 'partial', cause: new ReviewFailure(cause.code, failedPartsPrefix + cause.message), findings };
}

/** The only modification of reported findings. The path of a changed file is kept, so that its anchor resolves. */
export function redactFindings(
  findings: readonly AnswerFinding[],
  run: Run,
  { redactAnswer }: Redactor,
): AnswerFinding[] {
  const changedPaths = new Set(run.coverage.map(({ path }) => path));
  return findings.map((finding) => ({
    ...finding,
    path: changedPaths.has(finding.path) ? finding.path : redactAnswer(finding.path),
    title: redactAnswer(finding.title),
    explanation: redactAnswer(finding.explanation),
    evidence: redactAnswer(finding.evidence),
  }));
}

export function buildFindings(findings: readonly AnswerFinding[], run: Run, plan: ReviewPlan): Finding[] {
  const resolveAnchor = createAnchorResolver(plan.files, [...plan.omittedFiles.keys()]);
  return findings.map((finding, index) => ({
    ...buildFinding(run, index, finding, null),
    ...resolveAnchor(finding.path, finding.line),
  }));
}

/** Leaves room for the file list in a stored reason of 1,000 characters. */
const MAX_REVIEWER_MESSAGE_LENGTH = 450;

/**
 * Replaces the message of a `too_large` failure with one sentence group per exceeded limit: the limit, the largest
 * files and the option that removes it. The code becomes `unreadable_file` if no size limit was exceeded.
 */
export function explainMissedFiles(
  failure: ReviewFailure,
  coverage: readonly FileCoverage[],
  plan: ReviewPlan,
  options: Pick<ReviewOptions, 'max-parts' | 'max-part-bytes'>,
): ReviewFailure {
  const partLimit = `\`max-parts\` (${formatInteger(options['max-parts'])})`;
  const byteLimit = `\`max-part-bytes\` (${formatInteger(options['max-part-bytes'])})`;
  const formatFiles = (paths: ReadonlySet<string>): string => {
    const files = plan.files.filter(({ path }) => paths.has(path));
    if (files.length === 0) return formatLargestPaths([...paths].map((path) => [path, 0]));
    return formatLargestPaths(
      files.map(({ path, bytes }) => [path, bytes.length]),
      'bytes',
    );
  };
  const allPaths = new Set(plan.files.map(({ path }) => path));
  const explainers: Record<string, (paths: Set<string>) => string> = {
    too_large: (paths) =>
      `${truncateText(failure.message, MAX_REVIEWER_MESSAGE_LENGTH)} Largest files over the reviewer's input limit: ${formatFiles(paths)}. Increase the model's context window, raise ${partLimit} to allow further splitting, or \`exclude\` files.`,
    [PART_LIMIT_EXCEEDED]: (paths) =>
      `${formatCount(paths.size, 'file')} missed: the patch needs ${formatCount(plan.requiredPartCount, 'part')}, more than ${partLimit}. Largest files: ${formatFiles(allPaths)}. Raise \`max-parts\` or ${byteLimit}, or \`exclude\` files.`,
    [LINE_TOO_LONG]: (paths) =>
      `A line is longer than ${byteLimit} in ${formatFiles(paths)}. Raise \`max-part-bytes\` to ${plan.requiredPartBytes}, or \`exclude\` the file.`,
    [FILE_TOO_LARGE]: (paths) =>
      `Over the fixed limit of ${MAX_FILE_MIB} MiB per file: ${formatFiles(paths)}. Split or \`exclude\` the file.`,
  };
  const pathsByReason = new Map<string, Set<string>>();
  for (const { path, state, reason } of coverage) {
    if (state === 'missed' && reason) pathsByReason.set(reason, (pathsByReason.get(reason) ?? new Set()).add(path));
  }
  const sentences = [...pathsByReason].map(
    ([reason, paths]) => explainers[reason]?.(paths) ?? `Not reviewed (${reason}): ${formatFiles(paths)}.`,
  );
  const isUnreadable = [...pathsByReason.keys()].every((reason) => UNREADABLE_REASONS.includes(reason));
  return new ReviewFailure(isUnreadable ? 'unreadable_file' : failure.code, sentences.join(' '));
}
