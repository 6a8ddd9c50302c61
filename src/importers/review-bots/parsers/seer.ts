import type { BotParser } from '../bot-parser.ts';
import { stripMarkup } from '../markup.ts';

const ADDRESSED_PATTERN = /^\*Resolved in .*/m;

export const seer: BotParser = {
  name: 'seer',
  logins: ['sentry', 'seer-by-sentry'],
  brandPattern: /\bSeer\b/g,
  addressedPattern: ADDRESSED_PATTERN,
  parseComment: (body) => ({
    text: stripMarkup(body.replace(ADDRESSED_PATTERN, '').replace(/^.{0,3}Did we get this right\?.*/m, '')).replace(
      /^\*\*Bug:\*\* */,
      '',
    ),
    severity: /<sub>Severity: (\w+)/.exec(body)?.[1],
  }),
};
