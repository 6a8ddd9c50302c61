import {
  type BodyFinding,
  type BodySection,
  type BotParser,
  matchCount,
  type ParsedFinding,
  parseLineRange,
  parsePlainComment,
} from '../bot-parser.ts';
import { removeDetails, removeQuotePrefix, replaceOutsideCode, splitAtMatches } from '../markup.ts';

/** Such as `_⚠️ Potential issue_ | _🟠 Major_`. */
const HEADER_PATTERN = /^\s*_[^_\n]+_(?: \| _[^_\n]+_)*[ \t]*(?:\n|$)/;
const BOILERPLATE_SUMMARY = /Committable suggestion|Analysis chain|🧰 Tools|🪛|Learnings (used|added)/;
const BOILERPLATE_LINE =
  /^(?:✅ (?:Addressed in|Confirmed as addressed)|> Committable suggestion skipped|_Sources?: ).*/gm;
const SECTION_PATTERN = /<summary>[^\w\n<]*([A-Z][a-z ]*[Cc]omments[a-z ]*) \((\d+)\)<\/summary>/g;
const FILE_PATTERN = /<summary>([^\n<]+?)(?:-\d+-\d+)? \(\d+\)<\/summary><blockquote>/g;
const ENTRY_PATTERN = /^(?:Line range hint\s+)?`(\d+)(?:-(\d+))?`: /gm;
const NOTICE_PATTERN =
  /<!-- This is an auto-generated comment: (?!summarize).*?(?:<!-- end of auto-generated comment|$)/gs;

function parseComment(body: string): ParsedFinding {
  const header = HEADER_PATTERN.exec(body)?.[0] ?? '';
  const text = replaceOutsideCode(removeDetails(body.slice(header.length), BOILERPLATE_SUMMARY), BOILERPLATE_LINE);
  return {
    ...parsePlainComment(text),
    severity: /Critical|Major|Minor|Trivial/.exec(header)?.[0],
    isNitpick: header.includes('Nitpick'),
  };
}

function parseSectionFindings(sectionName: string, text: string): BodyFinding[] {
  return splitAtMatches(text, FILE_PATTERN).flatMap(({ match: [, path], content }) => {
    const [entries = ''] = content.split('</blockquote></details>');
    return splitAtMatches(entries, ENTRY_PATTERN).map(({ match: [, first, last], content: entry }) => {
      const finding = parseComment(entry);
      const isNitpick = finding.isNitpick || sectionName.startsWith('Nitpick');
      return { ...finding, isNitpick, path, ...parseLineRange(first, last) };
    });
  });
}

/** Omits "Duplicate comments", which repeat earlier findings, and "Additional comments", which are not actionable. */
function parseSections(body: string): BodySection[] {
  return splitAtMatches(body, SECTION_PATTERN).flatMap(({ match: [, name = '', count], content }) => {
    if (/^(Duplicate|Additional)/.test(name)) return [];
    const findings = parseSectionFindings(
      name,
      content.startsWith('<blockquote>\n>') ? removeQuotePrefix(content) : content,
    );
    return { findings, statedCount: Number(count), replacesInline: name.includes('failed to post') };
  });
}

export const coderabbit: BotParser = {
  name: 'coderabbit',
  logins: ['coderabbitai'],
  brandPattern: /\bCodeRabbit(?:AI)?\b/g,
  isIncremental: true,
  outcomePatterns: {
    rate_limited: /auto-generated comment: rate limited by|^[>#\s]{0,9}Review limit reached/m,
    failed: /auto-generated comment: failure by/,
    skipped: /auto-generated comment: (skip review|review paused) by/,
    clean: /No actionable comments were generated/,
  },
  addressedPattern: /^✅ (Addressed in commit|Confirmed as addressed)/m,
  parseComment,
  splitPost: (body) => [body.replace(NOTICE_PATTERN, ''), ...(body.match(NOTICE_PATTERN) ?? [])],
  parsePost(body) {
    const [, rangeStartSha, headSha] = /between ([0-9a-f]{40}) and ([0-9a-f]{40})/.exec(body) ?? [];
    const isContinuation = body.slice(0, 200).includes('Review continued from previous batch');
    const statedInlineCount =
      matchCount(body, /^\*\*Actionable comments posted: (\d+)/m) ?? (isContinuation ? 0 : undefined);
    return { sections: parseSections(body), statedInlineCount, rangeStartSha, headSha };
  },
};
