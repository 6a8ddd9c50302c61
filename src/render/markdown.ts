// GitHub-flavoured Markdown builders that escape untrusted text.
import { replaceControlCharacters, toSingleLine } from '../util/text.ts';

/** Disables mentions, issue references, autolinks and bot `/commands`, which a backslash does not. */
const ZERO_WIDTH_SPACE = '\u200b';
const AUTOLINK_PREFIXES = /@(?=\S)|#(?=\d)|\bGH-(?=\d)|:(?=\/\/)|www(?=\.)|^\/(?=\w)/gi;
const ENTITIES: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '`': '&#96;', '|': '&#124;' };
const CODE_SPAN = /(?<!`)`([^`]+)`(?!`)/;
const FENCE_LINE = /^[ \t]*```[\w+#-]*[ \t]*$/m;
/** Models often open a line with a label such as `**Trigger:**`. */
const BOLD_LABEL = /^\\\*\\\*([A-Za-z][A-Za-z :]*)\\\*\\\*(?=[ :])/gm;
/** Matches up to the character that would make a line a list item, a thematic break or a table delimiter row. */
const LIST_OR_RULE_START = /^(?=[-+=:])|^\d+(?=[.)]( |$))/;

function escapeSyntax(plain: string): string {
  return plain
    .replace(AUTOLINK_PREFIXES, `$&${ZERO_WIDTH_SPACE}`)
    .replace(/[\\*[\]~$#]|(?<![A-Za-z\d])_|_(?![A-Za-z\d])/g, '\\$&')
    .replace(/[&<>`|]/g, (character) => ENTITIES[character] as string);
}

/** Disables mentions and HTML comments in code, because bots and the action's own markers match on comment source. */
function escapeMentions(source: string): string {
  return source.replace(/<(?=!--)|(?<!\w)@(?=\w)/g, `$&${ZERO_WIDTH_SPACE}`);
}

/** Inline code. Safe in a table cell and in a link's label. */
export function renderCode(plain: string): string {
  const line = toSingleLine(plain);
  return line && !/[`|]/.test(line) ? `\`${escapeMentions(line)}\`` : `<code>${escapeSyntax(line)}</code>`;
}

/** Escapes `plain` as a single line, for any Markdown context. Code spans are preserved. */
export function escapeMarkdown(plain: string): string {
  return toSingleLine(plain)
    .split(CODE_SPAN)
    .map((piece, index) => (index % 2 === 1 ? renderCode(piece) : escapeSyntax(piece)))
    .join('')
    .replace(LIST_OR_RULE_START, '$&\\');
}

/** Escapes `plain`, preserving line and paragraph breaks. */
export function renderParagraphs(plain: string): string {
  return replaceControlCharacters(plain)
    .split('\n')
    .map(escapeMarkdown)
    .join('\n')
    .trim()
    .replace(/\n+/g, (breaks) => (breaks.length > 1 ? '\n\n' : '<br>\n'));
}

/** A fenced block that its content cannot close. It must start a line, outside any list or quote. */
export function renderCodeBlock(plain: string, language: 'text' | 'diff' = 'text'): string {
  const source = escapeMentions(replaceControlCharacters(plain))
    .replace(/^[^\S\n]*\/(?=\w)/gm, `$&${ZERO_WIDTH_SPACE}`)
    .replace(/^\n+/, '')
    .trimEnd();
  const longestRun = (source.match(/`+/g) ?? []).reduce((longest, run) => Math.max(longest, run.length), 2);
  const fence = '`'.repeat(longestRun + 1);
  return `${fence}${language}\n${source}\n${fence}`;
}

/** Like `renderParagraphs`, but preserves fenced code. The result must start a line, outside any list or quote. */
export function renderProse(plain: string): string {
  const pieces = replaceControlCharacters(plain).split(FENCE_LINE);
  const renderText = (piece: string): string => renderParagraphs(piece).replace(BOLD_LABEL, '<b>$1</b>');
  const isCode = (index: number): boolean => index % 2 === 1;
  return joinBlocks(
    ...pieces.map((piece, index) => piece.trim() && (isCode(index) ? renderCodeBlock(piece) : renderText(piece))),
  );
}

/** `label` is Markdown. `url` must be trusted. */
export function renderLink(label: string, url: string): string {
  const encodeCharacter = (character: string): string => `%${character.charCodeAt(0).toString(16).padStart(2, '0')}`;
  return `[${label}](${url.replace(/[\0- ()<>|\\`"]/g, encodeCharacter)})`;
}

/** Cells are Markdown. `rightAligned` lists 0-based column indexes. */
export function renderTable(header: string[], rows: string[][], rightAligned: number[] = []): string {
  const rule = header.map((_, column) => (rightAligned.includes(column) ? '--:' : '---'));
  return [header, rule, ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

/** A collapsible section. `summary` must be trusted plain text: it is not escaped. */
export function renderDetails(summary: string, body: string, isOpen = false): string {
  return `<details${isOpen ? ' open' : ''}><summary>${summary}</summary>\n\n${body}\n\n</details>`;
}

type AlertKind = 'NOTE' | 'WARNING' | 'CAUTION';

export function renderAlert(kind: AlertKind, markdown: string): string {
  return `[!${kind}]\n${markdown}`.replace(/^/gm, '> ');
}

/** Joins the non-empty blocks with blank lines. */
export function joinBlocks(...parts: (string | false | null | undefined)[]): string {
  return parts.filter(Boolean).join('\n\n');
}

/** The size of `block` in bytes, including the blank line after it. */
export const measureBlock = (block: string): number => Buffer.byteLength(block) + 2;

/** The longest prefix of `items` whose rendering fits in `maxBytes`. */
export function sliceToFit<T>(items: readonly T[], render: (item: T) => string, maxBytes: number): T[] {
  let remainingBytes = maxBytes;
  const end = items.findIndex((item) => {
    remainingBytes -= measureBlock(render(item));
    return remainingBytes < 0;
  });
  return items.slice(0, end < 0 ? items.length : end);
}
