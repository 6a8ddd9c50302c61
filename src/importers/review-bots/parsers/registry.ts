import type { BotParser } from '../bot-parser.ts';
import type { GitHubUser } from '../pull-request-history.ts';
import { augment } from './augment.ts';
import { bugbot } from './bugbot.ts';
import { claude } from './claude.ts';
import { coderabbit } from './coderabbit.ts';
import { codex } from './codex.ts';
import { copilot } from './copilot.ts';
import { cubic } from './cubic.ts';
import { devin } from './devin.ts';
import { gemini } from './gemini.ts';
import { graphite } from './graphite.ts';
import { greptile } from './greptile.ts';
import { human } from './human.ts';
import { qodo } from './qodo.ts';
import { seer } from './seer.ts';
import { sourcery } from './sourcery.ts';

export const BOT_PARSERS: readonly BotParser[] = [
  augment,
  bugbot,
  claude,
  coderabbit,
  codex,
  copilot,
  cubic,
  devin,
  gemini,
  graphite,
  greptile,
  qodo,
  seer,
  sourcery,
];

export const isBot = (user: GitHubUser | null): boolean =>
  user?.type === 'Bot' || Boolean(user?.login.endsWith('[bot]'));

/** Gives one finding for each thread. The first word of the login is taken as the brand. */
function createFallbackParser(login: string): BotParser {
  const brand = /^(?!github)[a-z\d]{4,}/.exec(login)?.[0];
  return { name: login, logins: [login], brandPattern: brand ? new RegExp(`\\b${brand}\\b`, 'gi') : undefined };
}

/** Returns null for a coding agent. A user without a `type`, as `gh pr view` prints it, is identified by login alone. */
export function findParser(user: GitHubUser | null): BotParser | null {
  if (!user) return human;
  if (user.type && !isBot(user)) return BOT_PARSERS.find(({ userLogin }) => userLogin === user.login) ?? human;
  const login = user.login.toLowerCase().replace(/\[bot\]$/, '');
  const parser = BOT_PARSERS.find(({ logins }) => logins.includes(login));
  if (parser) return parser.agentIds?.includes(user.id ?? 0) ? null : parser;
  return isBot(user) ? createFallbackParser(login) : human;
}
