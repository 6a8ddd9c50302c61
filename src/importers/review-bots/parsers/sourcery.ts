import { type BotParser, matchCount } from '../bot-parser.ts';
import { splitAtMatches, stripMarkup } from '../markup.ts';

/** Such as `**issue (bug_risk):**`. */
const KIND_PATTERN = /^(?:🚨 )?\*\*(?:🚨 )?(\w+)(?: \([\w -]+\))?:\*\* */;
const ADDRESSED_PATTERN = /^✅ Addressed in .*/m;

export const sourcery: BotParser = {
  name: 'sourcery',
  logins: ['sourcery-ai'],
  userLogin: 'SourceryAI',
  brandPattern: /\bSourcery\b/g,
  outcomePatterns: {
    rate_limited: /^Sorry[^\n]{0,80}you have reached your \w+ rate limit/,
    skipped: /^Sorry[^\n]{0,80}(unable to review this pull request|larger than the review limit)/,
    clean: /^Hey[^\n]{0,80}I've reviewed your changes and they look great/,
  },
  addressedPattern: ADDRESSED_PATTERN,
  parseComment(body) {
    const [prefix = '', kind] = KIND_PATTERN.exec(body) ?? [];
    const text = stripMarkup(body.slice(prefix.length).replace(ADDRESSED_PATTERN, ''));
    const [title, ...paragraphs] = text.split('\n\n');
    const isNitpick = kind === 'nitpick';
    return kind && paragraphs.length > 0 ? { title, text: paragraphs.join('\n\n'), isNitpick } : { text, isNitpick };
  },
  parsePost(body) {
    if (!body.startsWith('Hey')) return {};
    const [feedback = ''] = body.split(/<details>|^\*\*\*$|^\*\*Blocking issues/m);
    const findings = splitAtMatches(feedback, /^- /gm).map(({ content }) => ({ text: stripMarkup(content) }));
    const statedInlineCount = matchCount(body, /^Hey[^\n]{0,80}I've found (\d+) issue/);
    return { sections: /feedback:/.test(feedback) ? [{ findings }] : [], statedInlineCount };
  },
};
