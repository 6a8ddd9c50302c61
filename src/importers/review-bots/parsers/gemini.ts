import { type BotParser, parsePlainComment } from '../bot-parser.ts';

export const gemini: BotParser = {
  name: 'gemini',
  logins: ['gemini-code-assist'],
  brandPattern: /\bGemini Code Assist\b/g,
  outcomePatterns: {
    finished: /^## Code Review\b/,
    rate_limited: /^[> ]*You have reached your daily quota limit/m,
  },
  parseComment: (body) => ({
    ...parsePlainComment(body),
    severity: /!\[(critical|high|medium|low)\]/.exec(body)?.[1],
  }),
};
