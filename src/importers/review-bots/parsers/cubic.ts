import { type BotParser, matchCount } from '../bot-parser.ts';
import { stripMarkup } from '../markup.ts';

export const cubic: BotParser = {
  name: 'cubic',
  logins: ['cubic-dev-ai'],
  isIncremental: true,
  outcomePatterns: { clean: /^\*\*No issues found\*\* across/m },
  addressedPattern: /^✅ Addressed in/m,
  parseComment(body) {
    const text = stripMarkup(body.replace(/^✅ Addressed in.*/m, ''));
    const [prefix = '', severity] = /^(P\d): */.exec(text) ?? [];
    return { text: text.slice(prefix.length), severity };
  },
  parsePost: (body) => ({ statedInlineCount: matchCount(body, /^\*\*(\d+) issues? found\*\* across/m) }),
};
