import { type BotParser, matchCount, parsePlainComment } from '../bot-parser.ts';
import { removeDetails } from '../markup.ts';

const SEVERITY_PATTERN = /^\*\*(\w+) Severity\*\*$/m;

export const bugbot: BotParser = {
  name: 'bugbot',
  logins: ['cursor'],
  brandPattern: /\b(?:Cursor )?Bug[Bb]ot\b/g,
  isIncremental: true,
  outcomePatterns: {
    rate_limited: /Bugbot couldn.t run[^\n]*limit|Bugbot[^\n]{0,80}free trial/i,
    failed: /Bugbot couldn.t run/i,
    skipped: /too large for Bugbot to review/i,
    clean: /Bugbot reviewed your changes and found no (new )?(issues|bugs)/i,
  },
  parseComment(body) {
    const [message = ''] = removeDetails(body, /Additional Locations/).split('<!-- DESCRIPTION END -->');
    const { title, text } = parsePlainComment(message.replace(SEVERITY_PATTERN, ''));
    return { title: title?.replace(/^Bug: /, ''), text, severity: SEVERITY_PATTERN.exec(body)?.[1] };
  },
  parsePost: (body) => ({
    statedInlineCount: matchCount(body, /reviewed your changes[^\n]{0,40} found (\d+) potential issue/),
    headSha: /for commit \W?([0-9a-f]{7,40})/.exec(body)?.[1],
  }),
};
