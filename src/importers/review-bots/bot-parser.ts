import { unescape as unescapeUrlText } from 'node:querystring';
import { splitTitle, stripMarkup } from './markup.ts';

export interface ParsedFinding {
  title?: string;
  text: string;
  /** In the reviewer's own words. */
  severity?: string;
  isNitpick?: boolean;
}

/** A finding in the body of a review or of an issue comment. */
export interface BodyFinding extends ParsedFinding {
  path?: string;
  /** The SHA-256 of the path, from a link to the diff. */
  pathSha256?: string;
  startLine?: number;
  line?: number;
  /** Set if the finding names its own commit. */
  commitSha?: string;
  isAddressed?: boolean;
}

export interface BodySection {
  findings: BodyFinding[];
  statedCount?: number;
  /** The findings could not be posted inline, and `statedInlineCount` includes them. */
  replacesInline?: boolean;
}

/** What the body of a review or of an issue comment says. */
export interface ParsedPost {
  sections?: BodySection[];
  statedInlineCount?: number;
  /** Possibly abbreviated. */
  headSha?: string;
  /** The start of the range that the bot says it reviewed. */
  rangeStartSha?: string;
  /** Titles and severities that the inline comments lack, by comment id. */
  threadDetails?: Map<string, Pick<ParsedFinding, 'title' | 'severity'>>;
}

/**
 * - `clean`: the review found nothing.
 * - `finished`: the review ended, so it found nothing if it is known to have no inline comments.
 * - `unsplit`: the post is a review in free prose, whose findings cannot be counted.
 */
export type PostOutcome = 'rate_limited' | 'failed' | 'skipped' | 'clean' | 'finished' | 'unsplit';

/** The formats of one reviewer. Register it in parsers/registry.ts. */
export interface BotParser {
  /** The reviewer's name in the dataset. */
  name: string;
  /** In lower case, without `[bot]`. */
  logins: string[];
  /** An account of type `User` that the vendor also posts from. */
  userLogin?: string;
  /** The ids of accounts that share a login with the reviewer, but are coding agents. */
  agentIds?: number[];
  /** A global pattern for the product name, which is replaced in the text of findings. */
  brandPattern?: RegExp;
  /** Set if a later review of a pull request omits what an earlier one covered or reported. */
  isIncremental?: boolean;
  /** Set if the bot's summary lists its inline comments again, and keeps each finding's title when it is rewritten. */
  repeatsByTitle?: boolean;
  /** Tested in the order given, on reviews and issue comments only. */
  outcomePatterns?: Partial<Record<PostOutcome, RegExp>>;
  /** The reaction to a pull request that means `clean`. */
  cleanReaction?: string;
  /** Matches the bot's own comment or reply once it considers a finding fixed. */
  addressedPattern?: RegExp;
  /** Parses the first comment of a thread. The default is `parsePlainComment`. */
  parseComment?(body: string): ParsedFinding;
  /** Splits a comment that reports on several commits. */
  splitPost?(body: string): string[];
  parsePost?(body: string): ParsedPost;
}

export function parsePlainComment(body: string): ParsedFinding {
  return splitTitle(stripMarkup(body));
}

/** The number in the first capture group of `pattern`. */
export function matchCount(text: string, pattern: RegExp): number | undefined {
  const digits = pattern.exec(text)?.[1];
  return digits === undefined ? undefined : Number(digits);
}

export function parseLineRange(first?: string, last?: string): Pick<BodyFinding, 'startLine' | 'line'> {
  return first ? { startLine: Number(first), line: Number(last ?? first) } : {};
}

export const PERMALINK_PATTERN =
  /https?:\/\/[^\s/]+\/[^\s/]+\/[^\s/]+\/blob\/([0-9a-f]{40})\/([^\s#?)]+)(?:\?plain=1)?(?:#L(\d+)(?:-L(\d+))?)?/;

/** The location in the first link to a file at a commit. */
export function parsePermalink(text: string): Pick<BodyFinding, 'commitSha' | 'path' | 'startLine' | 'line'> {
  const [, commitSha, encodedPath, first, last] = PERMALINK_PATTERN.exec(text) ?? [];
  return encodedPath ? { commitSha, path: unescapeUrlText(encodedPath), ...parseLineRange(first, last) } : {};
}
