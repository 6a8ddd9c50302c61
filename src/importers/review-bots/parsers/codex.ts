import {
  type BotParser,
  type ParsedFinding,
  PERMALINK_PATTERN,
  parsePermalink,
  parsePlainComment,
} from '../bot-parser.ts';
import { removeDetails, splitAtMatches } from '../markup.ts';

const BADGE_PATTERN = /(?:<sub>){0,2}!\[(P\d) Badge\]\([^()\s]*\)(?:<\/sub>)* */;
const ENTRY_PATTERN = new RegExp(`^${PERMALINK_PATTERN.source}\\s+(?=\\*\\*<sub>)`, 'gm');

function parseComment(body: string): ParsedFinding {
  return { ...parsePlainComment(body.replace(BADGE_PATTERN, '')), severity: BADGE_PATTERN.exec(body)?.[1] };
}

export const codex: BotParser = {
  name: 'codex',
  logins: ['chatgpt-codex-connector'],
  brandPattern: /\bCodex Review\b/g,
  outcomePatterns: {
    rate_limited: /^You have reached your Codex usage limits for code reviews/,
    failed: /^Codex Review: Something went wrong/,
    clean: /^Codex Review: Didn.t find any major issues/,
  },
  cleanReaction: '+1',
  parseComment,
  parsePost(body) {
    const findings = splitAtMatches(removeDetails(body, /About Codex/), ENTRY_PATTERN).map(({ match, content }) => ({
      ...parseComment(content),
      ...parsePermalink(match[0]),
    }));
    return { sections: [{ findings }], headSha: /\*\*Reviewed commit:\*\* `?([0-9a-f]{7,40})/.exec(body)?.[1] };
  },
};
