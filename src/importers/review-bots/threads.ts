// Converts an inline comment thread to one finding and its outcome signals.
import type { OutcomeSignals } from '../../records/types.ts';
import { type BotParser, type ParsedFinding, parsePlainComment } from './bot-parser.ts';
import { buildReviewFinding, removeBranding } from './finding-text.ts';
import { findParser, isBot } from './parsers/registry.ts';
import type { GitHubReviewComment } from './pull-request-history.ts';
import type { ReviewFinding } from './review-run.ts';

export interface Thread {
  comment: GitHubReviewComment;
  replies: GitHubReviewComment[];
  isResolved: boolean | undefined;
}

/** The hunk of a comment on a new file starts at line 1, however long the file is. */
const MAX_HUNK_LINES = 60;

export const normalizeBody = (body: string): string => body.replaceAll('\r\n', '\n');

/** Keeps the last lines of `hunk`, and adjusts the line numbers in its header. */
function truncateHunk(hunk: string): string {
  const [header = '', ...lines] = hunk.split('\n');
  const [, oldStart, newStart] = /^@@ -(\d+)(?:,\d+)? \+(\d+)/.exec(header) ?? [];
  if (lines.length <= MAX_HUNK_LINES || !newStart) return hunk;
  const keptLines = lines.splice(-MAX_HUNK_LINES);
  const formatRange = (start: string | undefined, marker: string): string => {
    const countLines = (part: string[]): number => part.filter((line) => line[0] === ' ' || line[0] === marker).length;
    return `${marker}${Number(start) + countLines(lines)},${countLines(keptLines)}`;
  };
  return [`@@ ${formatRange(oldStart, '-')} ${formatRange(newStart, '+')} @@`, ...keptLines].join('\n');
}

function buildSignals({ comment, replies, isResolved }: Thread, parser: BotParser): OutcomeSignals {
  const signals: OutcomeSignals = {};
  const ownComments = [comment, ...replies.filter(({ user }) => findParser(user)?.name === parser.name)];
  if (ownComments.some(({ body }) => parser.addressedPattern?.test(body))) signals.addressed = true;
  if (isResolved !== undefined) signals.resolved = isResolved;
  const { '+1': up = 0, '-1': down = 0 } = comment.reactions ?? {};
  if (comment.reactions) signals.reactions = { up, down };
  if (replies.length === 0) return signals;
  signals.replies = replies.map(({ user, body }) => ({
    author: user?.login ?? null,
    isBot: isBot(user),
    text: removeBranding(isBot(user) ? parseThreadComment(body, parser).text : normalizeBody(body), parser),
  }));
  return signals;
}

function parseThreadComment(body: string, { parseComment = parsePlainComment }: BotParser): ParsedFinding {
  return parseComment(normalizeBody(body));
}

/** `details` overrides what the comment itself says. */
export function buildThreadFinding(thread: Thread, parser: BotParser, details?: Partial<ParsedFinding>): ReviewFinding {
  const { id, body, path, side, subject_type, original_line, original_start_line, html_url, diff_hunk } =
    thread.comment;
  // `line` refers to the head commit, so a line on the old side of the diff is stored in `evidence` instead.
  const isOldSide = side === 'LEFT';
  const line = isOldSide || subject_type?.toLowerCase() === 'file' ? undefined : (original_line ?? undefined);
  const finding = buildReviewFinding(
    { ...parseThreadComment(body, parser), ...details, path, line, startLine: original_start_line ?? undefined },
    parser,
    { key: `thread:${id}`, url: html_url, hunk: diff_hunk ? truncateHunk(diff_hunk) : null },
  );
  if (isOldSide && original_line) finding.answer.evidence = `Old side of the diff, line ${original_line}`;
  return { ...finding, signals: buildSignals(thread, parser) };
}
