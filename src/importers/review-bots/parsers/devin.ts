import { type BotParser, matchCount } from '../bot-parser.ts';
import { splitTitle, stripMarkup } from '../markup.ts';

const SEVERITY_BY_MARKER: Record<string, string> = { '🔴': 'severe', '🟡': 'non-severe', '🚩': 'flag', '📝': 'info' };

export const devin: BotParser = {
  name: 'devin',
  logins: ['devin-ai-integration'],
  brandPattern: /\bDevin(?: Review)?\b/g,
  isIncremental: true,
  outcomePatterns: { clean: /Devin Review: No Issues Found/ },
  addressedPattern: /^✅ \*\*Resolved\*\*/,
  parseComment(body) {
    const text = stripMarkup(body);
    const [prefix = '', marker = ''] = /^(🔴|🟡|🚩|📝) */u.exec(text) ?? [];
    const isNitpick = marker === '🚩' || marker === '📝';
    return { ...splitTitle(text.slice(prefix.length)), severity: SEVERITY_BY_MARKER[marker], isNitpick };
  },
  parsePost: (body) => ({
    statedInlineCount: matchCount(body, /^\*\*Devin Review\*\* found (\d+) (?:new )?potential issue/),
  }),
};
