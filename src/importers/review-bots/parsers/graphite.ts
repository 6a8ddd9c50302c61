import { type BotParser, parsePlainComment } from '../bot-parser.ts';

export const graphite: BotParser = {
  name: 'graphite',
  logins: ['graphite-app'],
  brandPattern: /\bGraphite(?: Agent)?\b/g,
  parseComment: (body) => parsePlainComment(body.replace(/^[*_]?Spotted by .*/ms, '')),
};
