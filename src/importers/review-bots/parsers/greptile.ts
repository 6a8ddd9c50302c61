import {
  type BodySection,
  type BotParser,
  matchCount,
  type ParsedFinding,
  parseLineRange,
  parsePermalink,
  parsePlainComment,
} from '../bot-parser.ts';
import { splitAtMatches } from '../markup.ts';

const SECTION_PATTERN = /(Additional Comments|Comments Outside Diff) \((\d+)\)/g;
/** A path and an optional line range, as a numbered item or in bold. */
const ENTRY_PATTERN =
  /^(?:\d+\. |\*\*)`([^`\n]+)`(?:\*\*)?(?:, line (\d+)(?:-(\d+))?)?(?:\*\*)?(?: \(\[link\].*)? *$/gm;

function parseComment(body: string): ParsedFinding {
  const finding = parsePlainComment(body);
  const [prefix = '', kind] = /^\*\*(logic|syntax|style):\*\* */.exec(finding.text) ?? [];
  const severity = /<img alt="(P\d)"/.exec(body)?.[1];
  return { ...finding, text: finding.text.slice(prefix.length), severity, isNitpick: kind === 'style' };
}

function parseSections(body: string): BodySection[] {
  return splitAtMatches(body, SECTION_PATTERN).map(({ match: [, name, count], content }) => ({
    findings: splitAtMatches(content, ENTRY_PATTERN).map(({ match: [heading, path, first, last], content: entry }) => ({
      ...parseComment(heading.startsWith('**') ? entry : entry.replace(/^ {3}/gm, '')),
      commitSha: parsePermalink(heading).commitSha,
      path,
      ...parseLineRange(first, last),
    })),
    statedCount: Number(count),
    replacesInline: name === 'Additional Comments',
  }));
}

export const greptile: BotParser = {
  name: 'greptile',
  logins: ['greptile-apps'],
  brandPattern: /\bGreptile\b/g,
  isIncremental: true,
  outcomePatterns: {
    rate_limited: /^[^\n]{0,80}Your (free )?trial has ended/,
    skipped: /<!-- greptile-status -->\s*Too many files changed/,
    clean: /files? reviewed, no comments/,
  },
  parseComment,
  parsePost: (body) => ({
    sections: parseSections(body),
    statedInlineCount: matchCount(body, /files? reviewed, (\d+) comment/),
    headSha: /Last reviewed commit:(?:[^\n]{0,300}\/commit\/| )([0-9a-f]{7,40})/.exec(body)?.[1],
  }),
};
