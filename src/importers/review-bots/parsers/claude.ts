import { type BotParser, matchCount, PERMALINK_PATTERN, parsePermalink, parsePlainComment } from '../bot-parser.ts';
import { splitAtMatches, stripMarkup } from '../markup.ts';

const SEVERITY_BY_MARKER: Record<string, string> = { '🔴': 'important', '🟡': 'nit', '🟣': 'pre-existing' };
const PERMALINK_LINE_PATTERN = new RegExp(`^ *${PERMALINK_PATTERN.source} *$`, 'gm');
const FOOTER_PATTERN = /^🤖 Generated with \[?Claude Code.*/ms;

export const claude: BotParser = {
  name: 'claude',
  logins: ['claude'],
  brandPattern: /\bClaude Code(?: Review)?\b/g,
  outcomePatterns: {
    failed: /^\*\*Claude encountered an error/,
    clean: /^#+ Code review\s+No issues found/i,
    unsplit: /^#+ [^\n]{0,40}review/im,
  },
  parseComment(body) {
    const [prefix = '', marker = ''] = /^(🔴|🟡|🟣) */u.exec(body) ?? [];
    const finding = parsePlainComment(body.slice(prefix.length).replace(FOOTER_PATTERN, ''));
    return { ...finding, severity: SEVERITY_BY_MARKER[marker], isNitpick: marker === '🟡' };
  },
  parsePost(body) {
    const statedCount = matchCount(body, /^#+ Code review\s+Found (\d+) issue/im);
    if (statedCount === undefined) return {};
    const findings = splitAtMatches(body.replace(FOOTER_PATTERN, ''), /^\d+\. /gm).map(({ content }) => ({
      text: stripMarkup(content.replace(PERMALINK_LINE_PATTERN, '')),
      ...parsePermalink(content.match(PERMALINK_LINE_PATTERN)?.[0] ?? content),
    }));
    return { sections: [{ findings, statedCount }], headSha: findings[0]?.commitSha };
  },
};
