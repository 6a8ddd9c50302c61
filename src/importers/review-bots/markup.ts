// Reduces the Markdown and HTML of a comment to its message. Code spans and fenced blocks are never modified.

/** Stands for each character of code in a mask. */
const CODE_CHARACTER = '\ue000';
const FENCE_PATTERN = /^([> \t]*)(`{3,}|~{3,})([^`]*)$/;
const maskText = (text: string): string => CODE_CHARACTER.repeat(text.length);

/** Returns a string of the same length as `text` with its code masked. */
function maskCode(text: string): string {
  let openFence: { indent: number; marker: string } | null = null;
  const maskLine = (line: string): string => {
    const [, prefix = '', marker, info = ''] = FENCE_PATTERN.exec(line) ?? [];
    if (openFence) {
      // An indented fence is a context line of a quoted diff.
      const isClosing = marker?.startsWith(openFence.marker) && !info.trim() && prefix.length <= openFence.indent;
      if (isClosing) openFence = null;
      // Bots nest fences of equal length, which would otherwise mask the rest of the comment.
      else if (line === '</details>' && openFence.marker.length === 3) openFence = null;
      return line === '</details>' && !openFence ? line : maskText(line);
    }
    if (!marker) return line.replace(/``[^`].*?``|`[^`]+`/g, maskText);
    openFence = { indent: prefix.length, marker };
    return maskText(line);
  };
  return text.split('\n').map(maskLine).join('\n');
}

/** Replaces the matches of the global `pattern` that are outside code. `replace` gets the unmasked match. */
export function replaceOutsideCode(
  text: string,
  pattern: RegExp,
  replace: (match: string) => string = () => '',
): string {
  if (text.search(pattern) < 0) return text;
  let result = '';
  let offset = 0;
  for (const { index, 0: match } of maskCode(text).matchAll(pattern)) {
    result += text.slice(offset, index) + replace(text.slice(index, index + match.length));
    offset = index + match.length;
  }
  return result + text.slice(offset);
}

/** Removes each `<details>` element, with its descendants, whose summary matches `summaryPattern`. */
export function removeDetails(text: string, summaryPattern: RegExp): string {
  if (!text.includes('<details')) return text;
  let result = '';
  let offset = 0;
  let depth = 0;
  for (const { index, 0: tag } of maskCode(text).matchAll(/<details\b[^<>]*>|<\/details>/g)) {
    const end = index + tag.length;
    if (depth > 0) {
      depth += tag === '</details>' ? -1 : 1;
      offset = depth === 0 ? end : text.length;
    } else if (tag !== '</details>') {
      const summary = /^[\s>]*<summary>(.*?)<\/summary>/s.exec(text.slice(end, end + 400))?.[1];
      if (!summary || !summaryPattern.test(summary)) continue;
      result += text.slice(offset, index);
      [depth, offset] = [1, text.length];
    }
  }
  return result + text.slice(offset);
}

export const removeQuotePrefix = (text: string): string => text.replace(/^> ?/gm, '');

/** Splits `text` at each match of the global `pattern`, and returns each match with the text up to the next one. */
export function splitAtMatches(text: string, pattern: RegExp): { match: RegExpExecArray; content: string }[] {
  const matches = [...text.matchAll(pattern)];
  return matches.map((match, index) => ({
    match,
    content: text.slice(match.index + match[0].length, matches[index + 1]?.index),
  }));
}

const AGENT_PROMPT_PATTERN = /prompt (for|to fix)|agent prompt|fix all issues/i;
const BOILERPLATE_PATTERNS = [
  /<!--.*?(?:-->|$)|^\[\/\/\]: #[^\n]*/gms,
  /<picture>.*?(?:<\/picture>|$)|<su[bp]>[^\n]*?(?:<\/su[bp]>|$)/gs,
  /\[!\[[^[\]\n]*\]\([^()\n]*\)\]\([^\s]*\)|!\[[^[\]\n]*\]\([^()\n]*\)/g,
  /^[^\n]{0,80}\breact(?:ing)? with (?:👍|:\+1:)[^\n]*/gim,
];
const BLOCK_TAG_PATTERN =
  /<\/?(?:details|blockquote|div|p|pre|h[1-6]|hr|table|tbody|tr|td|dl|dd|ul|li)\b(?: [^<>]*)?\/?>/g;
const INLINE_TAG_PATTERN = /<\/?(?:a|b|i|s|em|strong|ins|img|source|sub|sup|summary)(?: [^<>]*)?\/?>/g;
const ENTITIES: Record<string, string> = { nbsp: ' ', lt: '<', gt: '>', amp: '&', quot: '"', '#x27': "'", '#39': "'" };

function formatSummary(element: string): string {
  const label = element.replace(/<\/?summary>/g, '').replace(/^[^\p{L}\p{N}`<]+/u, '');
  return `${label.trim().replace(/:$/, '')}:`;
}

/** Removes agent prompts, hidden comments, badges and feedback requests, and converts HTML to plain Markdown. */
export function stripMarkup(body: string): string {
  let text = removeDetails(body, AGENT_PROMPT_PATTERN);
  for (const pattern of BOILERPLATE_PATTERNS) text = replaceOutsideCode(text, pattern);
  text = replaceOutsideCode(text, /<summary>[^\n]{0,400}?<\/summary>/g, formatSummary);
  text = replaceOutsideCode(text, /<b><i>|<\/i><\/b>|<\/?code>/g, () => '`');
  text = replaceOutsideCode(text, / ?<br ?\/?>/g, () => ' ');
  text = replaceOutsideCode(text, BLOCK_TAG_PATTERN, () => '\n');
  text = replaceOutsideCode(text, INLINE_TAG_PATTERN);
  text = replaceOutsideCode(
    text,
    /&(?:nbsp|lt|gt|amp|quot|#x27|#39);/g,
    (entity) => ENTITIES[entity.slice(1, -1)] ?? '',
  );
  text = replaceOutsideCode(text, /^[ \t]*(?:(?:[-*_]{3,}|>)[ \t]*)?$/gm);
  return replaceOutsideCode(text, /\n{3,}/g, () => '\n\n').trim();
}

/** Splits off a first line that is a heading or is bold. */
export function splitTitle(text: string): { title?: string; text: string } {
  const match = /^(?:#{1,6} +(.+)|\*\*(.+)\*\*[ \t]*)(?:\n|$)/.exec(text);
  const title = match?.[1] ?? match?.[2];
  return match && title ? { title, text: text.slice(match[0].length).trim() } : { text };
}
