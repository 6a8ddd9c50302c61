import type { BotParser } from '../bot-parser.ts';

/** All people except the author of the pull request. */
export const human: BotParser = {
  name: 'human',
  logins: [],
  isIncremental: true,
  parseComment: (body) => ({ text: body.trim(), isNitpick: /^\W{0,3}nit(pick)?\b/i.test(body) }),
};
