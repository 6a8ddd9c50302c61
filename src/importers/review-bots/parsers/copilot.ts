import { type BodySection, type BotParser, matchCount, type ParsedPost, parseLineRange } from '../bot-parser.ts';
import { splitAtMatches, stripMarkup } from '../markup.ts';

const SECTION_PATTERN = /(Comments suppressed due to low confidence|Suppressed comments|Previously missed) \((\d+)\)/g;

function parseSections(body: string): BodySection[] {
  return splitAtMatches(body, SECTION_PATTERN).map(({ match: [, name, count], content }) => {
    const [entries = ''] = content.split('</details>');
    const findings = splitAtMatches(entries, /^\*\*([^\n*]+):(\d+)\*\*/gm).flatMap(
      ({ match: [, path, line], content }) =>
        // Several findings on one line are items of one list, followed by the quoted code.
        splitAtMatches(content.split('\n```')[0] ?? '', /^\* /gm).map((item) => ({
          text: stripMarkup(item.content),
          isNitpick: name !== 'Previously missed',
          path,
          ...parseLineRange(line),
        })),
    );
    return { findings, statedCount: Number(count) };
  });
}

function parseThreadDetails(body: string): ParsedPost['threadDetails'] {
  const pattern = /alt="(\w+) severity"[^\n[]{0,300}\[([^\n]{1,300}?)\]\([^\s()]*#discussion_r(\d+)\)/g;
  return new Map(Array.from(body.matchAll(pattern), ([, severity, title, id = '']) => [id, { severity, title }]));
}

export const copilot: BotParser = {
  name: 'copilot',
  logins: ['copilot', 'copilot-pull-request-reviewer'],
  agentIds: [198982749],
  brandPattern: /\b(?:GitHub )?Copilot\b/g,
  isIncremental: true,
  outcomePatterns: {
    rate_limited: /^Copilot was unable to review[^\n]*quota/m,
    failed: /^Copilot encountered an error/m,
    skipped: /^Copilot wasn't able to review/m,
    clean: /generated no (new )?comments|\*\*Findings:\*\* None|\*\*0 open findings\*\*/,
  },
  parseComment: (body) => ({
    text: stripMarkup(body.replace(/^\[nitpick\]/, '')),
    isNitpick: body.startsWith('[nitpick]'),
  }),
  parsePost: (body) => ({
    sections: parseSections(body),
    statedInlineCount: matchCount(body, /and generated (\d+) (?:new )?comment/),
    threadDetails: parseThreadDetails(body),
  }),
};
