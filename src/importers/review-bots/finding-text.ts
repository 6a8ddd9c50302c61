// Converts a parsed finding to its stored fields, without anything that would reveal the reviewer in blind triage.
import type { Severity } from '../../records/types.ts';
import { toSingleLine, truncateText } from '../../util/text.ts';
import { EMPTY_ANSWER, NO_TEXT, parsePositiveInteger } from '../importer.ts';
import type { BodyFinding, BotParser } from './bot-parser.ts';
import { replaceOutsideCode } from './markup.ts';
import { BOT_PARSERS } from './parsers/registry.ts';
import type { ReviewFinding } from './review-run.ts';

const MAX_TITLE_LENGTH = 160;
const BRAND_PLACEHOLDER = '[reviewer]';
const BOT_HANDLES = BOT_PARSERS.flatMap(({ name, logins }) => [...logins, name]).join('|');
const MENTION_PATTERN = new RegExp(`(?<!\\w)@(?:${BOT_HANDLES})(?![\\w/-])(?:\\[bot\\])?`, 'gi');
/** The name in a dotfile such as `.vendor.toml`, which a bot cites as its own configuration. */
const CONFIG_FILE_PATTERN = /(?<=(?<!\w)\.)[a-z]{4,}(?=\.(?:toml|ya?ml|json)\b)/g;
const LINK_PATTERN = /\[[^[\]\n]*\]\(https?:\/\/[^\s)]*\)|https?:\/\/[^\s)<>]+/g;

const SEVERITY_PATTERNS: [Severity, RegExp][] = [
  ['CRITICAL', /^(critical|p0)$/i],
  ['MAJOR', /^(major|high|p1|important|severe|action required)$/i],
  ['MINOR', /./],
];

/** Keeps only the label of a link that is signed or that points to the vendor. */
function removeVendorLink(link: string, { name, logins }: BotParser): string {
  const [, label = '', url = link] = /^\[(.*)\]\((.*)\)$/.exec(link) ?? [];
  const hostname = url.split('/')[2] ?? '';
  const vendorNames = [name, ...logins].map((login) => login.split('-')[0] ?? login);
  const isVendorLink = vendorNames.some((vendor) => hostname.includes(vendor));
  return isVendorLink || /[?&](data|token|jwt|sig|signature|prompt)=/i.test(url) ? label : link;
}

export function removeBranding(text: string, parser: BotParser): string {
  const unlinked = replaceOutsideCode(text, LINK_PATTERN, (link) => removeVendorLink(link, parser));
  const unmentioned = replaceOutsideCode(unlinked, MENTION_PATTERN, () => BRAND_PLACEHOLDER).replace(
    CONFIG_FILE_PATTERN,
    (name) => (parser.logins.some((login) => login.startsWith(name)) ? BRAND_PLACEHOLDER : name),
  );
  return parser.brandPattern
    ? replaceOutsideCode(unmentioned, parser.brandPattern, () => BRAND_PLACEHOLDER)
    : unmentioned;
}

/** The first sentence. Every finding gets a title, because a missing one would identify the bots that write none. */
function deriveTitle(text: string): string {
  const firstLine = text.split('\n', 1)[0] ?? '';
  if (firstLine.startsWith('```')) return 'Suggested change';
  return firstLine.split(/(?<!\b(?:e\.g|i\.e|vs))\. |。/, 1)[0]?.replaceAll('**', '') ?? '';
}

export function buildReviewFinding(
  parsed: BodyFinding,
  parser: BotParser,
  source: Pick<ReviewFinding['source'], 'key' | 'url' | 'hunk'>,
): ReviewFinding {
  const { severity, isNitpick = false } = parsed;
  const text = removeBranding(parsed.text, parser).trim();
  const title = toSingleLine(parsed.title ? removeBranding(parsed.title, parser) : deriveTitle(text));
  const line = parsePositiveInteger(parsed.line);
  const startLine = parsePositiveInteger(parsed.startLine);
  const mappedSeverity = SEVERITY_PATTERNS.find(([, pattern]) => pattern.test(severity ?? ''))?.[0];
  return {
    answer: {
      ...EMPTY_ANSWER,
      path: parsed.path || null,
      line,
      severity: mappedSeverity ?? (isNitpick ? 'MINOR' : null),
      title: truncateText(title.replace(/[.:]$/, ''), MAX_TITLE_LENGTH) || null,
      explanation: text || title || NO_TEXT,
    },
    source: {
      ...source,
      severity: severity || null,
      isNitpick,
      startLine: line && startLine && startLine < line ? startLine : null,
    },
    signals: parsed.isAddressed ? { addressed: true } : {},
  };
}
