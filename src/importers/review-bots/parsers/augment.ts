import { type BotParser, matchCount } from '../bot-parser.ts';

export const augment: BotParser = {
  name: 'augment',
  logins: ['augmentcode'],
  brandPattern: /\bAugment Code\b/g,
  outcomePatterns: { clean: /^Review completed\. No suggestions at this time/ },
  parsePost: (body) => ({ statedInlineCount: matchCount(body, /^Review completed\. (\d+) suggestions? posted/) }),
};
