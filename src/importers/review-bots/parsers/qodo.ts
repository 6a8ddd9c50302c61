import {
  type BodyFinding,
  type BotParser,
  type ParsedFinding,
  parseLineRange,
  parsePlainComment,
} from '../bot-parser.ts';
import { removeDetails, removeQuotePrefix, splitAtMatches, stripMarkup } from '../markup.ts';

const SEVERITY_PATTERN = /alt="(Action required|Remediation recommended|Informational)"/g;
const ADDRESSED_PATTERN = /✓ Resolved|✅ <s>/;
const BOILERPLATE_SUMMARY =
  /^(<\w+>)?(Code|Relevance|Resolution reason|Referred Code|Suggestion [Ii]mp\w+.*)(<\/\w+>)?$/;
const BOILERPLATE_LINE =
  /^(\[(Dismiss|View) ↗|`\[(Suggestion processed|To ensure code)|- \[[ x]\] |> Learn more about|<p><b>Resolving commit).*/gm;

/** Removes the category tags, which start with a symbol, from a title. */
const parseTitle = (html: string): string =>
  stripMarkup(html.replace(/<code>[^\w<] ?[^<]*<\/code>|✅/gu, '').replace(/\\(?=\W)/g, ''));
const parseText = (html: string): string =>
  stripMarkup(removeDetails(html, BOILERPLATE_SUMMARY).replace(BOILERPLATE_LINE, ''));

function parseLocation(html: string): Partial<BodyFinding> {
  const [, pathSha256, first, last] = /#diff-([0-9a-f]{64})R(\d+)(?:-R(\d+))?/.exec(html) ?? [];
  const path = /\[([^[\]\n]+?) ?\\?\[R?\d+(?:-\d+)?\\?\]\]\(/.exec(html)?.[1];
  return { path, pathSha256, ...parseLineRange(first, last) };
}

function parseComment(body: string): ParsedFinding {
  const heading = /^(?:<s>)?\d+\\?\. (.+)$/m.exec(body);
  const severity = [...body.matchAll(SEVERITY_PATTERN)][0]?.[1];
  if (!heading || !severity) return parsePlainComment(body.replace(/^\*\*Suggestion:\*\*/, ''));
  return {
    title: parseTitle(heading[1] ?? ''),
    text: parseText(body.slice(heading.index + heading[0].length)),
    severity,
  };
}

/** "Code Review by Qodo". */
function parseReview(body: string): BodyFinding[] {
  return splitAtMatches(body, SEVERITY_PATTERN).flatMap(({ match: [, severity], content: group }) =>
    splitAtMatches(group, /<summary> *\d+\. +(.+?)<\/summary>/g).map(({ match: [, heading = ''], content }) => {
      const description = /<summary>Description<\/summary>(.*?)<\/details>/s.exec(removeQuotePrefix(content))?.[1];
      const isAddressed = ADDRESSED_PATTERN.test(heading);
      return {
        title: parseTitle(heading),
        text: parseText(description ?? ''),
        severity,
        isAddressed,
        ...parseLocation(content),
      };
    }),
  );
}

/** "PR Code Suggestions": one table row for each finding. */
function parseSuggestions(body: string): BodyFinding[] {
  return splitAtMatches(body, /<details><summary>(?!<b>|Suggestion importance)(.+?)<\/summary>\s+___/g).map(
    ({ match: [, heading = ''], content }) => {
      const [cell = '', severity] = content.split(/<\/td><td align=center>(\w+)/);
      const text = parseText(cell.replace(/^\[.*#diff-.*$/gm, '')).replace(/^\*\*(.+)\*\*/, '$1');
      return {
        title: parseTitle(heading),
        text,
        severity,
        isAddressed: ADDRESSED_PATTERN.test(heading),
        ...parseLocation(cell),
      };
    },
  );
}

/** "PR Reviewer Guide" and "PR Compliance Guide": a finding starts with a bold link to the diff, or is a security concern. */
function parseGuide(body: string): BodyFinding[] {
  const pattern =
    /<a href='([^']*#diff-[^']*)'>\s*<strong>(.+?)<\/strong><\/a>:?|<strong>Security concerns<\/strong><br>/g;
  const linkedFindings = splitAtMatches(body, pattern).map(({ match: [, link = '', title], content }) => ({
    title: title && parseTitle(title),
    text: parseText(content.split(/<\/summary>|<details|<\/details>|<\/td>/)[0] ?? ''),
    ...parseLocation(link),
  }));
  // In the security table, the text is the bold part and the link follows it.
  const securityPattern = /<summary><strong>([^<\n]+)<\/strong><\/summary><br>\s*<b>Description:<\/b>(.*?)<\/a>/gs;
  const securityFindings = Array.from(body.matchAll(securityPattern), ([, title, html = '']) => ({
    title,
    text: parseText(html.split(/<strong><a href|<a href/)[0] ?? ''),
    ...parseLocation(html),
  }));
  return [...linkedFindings, ...securityFindings];
}

function parseFindings(body: string): BodyFinding[] {
  if (body.includes('Code Review by Qodo')) return parseReview(body);
  if (body.startsWith('## PR Code Suggestions')) return parseSuggestions(body);
  return /^## PR (Reviewer|Compliance) Guide/.test(body) ? parseGuide(body) : [];
}

export const qodo: BotParser = {
  name: 'qodo',
  logins: ['qodo-code-review', 'qodo-free-for-open-source-projects', 'qodo-merge-pro', 'qodo-merge-for-open-source'],
  brandPattern: /\bQodo(?: Merge)?\b|\bPR-Agent\b/g,
  isIncremental: true,
  repeatsByTitle: true,
  outcomePatterns: {
    skipped: /Qodo reviews are paused/,
    failed: /Failed to generate code suggestions/,
    clean: /Great, no issues found!|No major issues detected/,
  },
  addressedPattern: ADDRESSED_PATTERN,
  parseComment,
  parsePost(body) {
    const [current = ''] = body.split(
      /<!-- (?:FOLDED_SECTION_START|qodo-previous-reviews:start)|#### Previous suggestions/,
    );
    const findings = parseFindings(current);
    // The header counts the open findings by category.
    const counts = Array.from(current.matchAll(/<code>[^\w<]+[A-Z][a-z ]+ \((\d+)\)<\/code>/g), ([, count]) =>
      Number(count),
    );
    const addressedCount = findings.filter(({ isAddressed }) => isAddressed).length;
    const statedCount = counts.length > 0 ? counts.reduce((total, count) => total + count, addressedCount) : undefined;
    const commitPattern = /(?:<!-- (?:\S+\/commit\/)?|until commit \S*?\/commit\/)([0-9a-f]{7,40})(?: -->|\))/;
    return { sections: [{ findings, statedCount }], headSha: commitPattern.exec(current)?.[1] };
  },
};
