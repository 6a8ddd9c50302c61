// Runs in a worker, because a grammar can take unbounded time on untrusted text and would block input.
import hljs from 'highlight.js/lib/common';
import type { DiffRow } from '../server/protocol.ts';

export interface Token {
  text: string;
  /** The CSS classes from highlight.js. */
  scope: string;
}

export interface HighlightRequest {
  path: string;
  rows: DiffRow[];
}

const ENTITIES: Record<string, string> = { '&amp;': '&', '&lt;': '<', '&gt;': '>', '&quot;': '"', '&#x27;': "'" };

hljs.registerAliases(['vue', 'svelte', 'htm'], { languageName: 'xml' });

/** Parses highlight.js markup into tokens per line, so that the page never inserts HTML. */
function tokenizeLines(code: string, language: string): Token[][] {
  const lines: Token[][] = [[]];
  const scopes: string[] = [];
  const markup = hljs.highlight(code, { language, ignoreIllegals: true }).value;
  for (const [piece, scope] of markup.matchAll(/<span class="([^"]*)">|<\/span>|\n|[^<\n]+/g)) {
    if (scope !== undefined) scopes.push(scope);
    else if (piece === '</span>') scopes.pop();
    else if (piece === '\n') lines.push([]);
    else
      lines
        .at(-1)
        ?.push({ text: piece.replace(/&[^;]+;/g, (entity) => ENTITIES[entity] ?? entity), scope: scopes.at(-1) ?? '' });
  }
  return lines;
}

function splitHunks(rows: readonly DiffRow[]): DiffRow[][] {
  const hunks: DiffRow[][] = [[]];
  for (const row of rows) {
    if (row.kind === 'gap') hunks.push([]);
    else hunks.at(-1)?.push(row);
  }
  return hunks;
}

/** Highlights the old and new side of each hunk separately, since interleaved lines are not valid code. */
function highlightRows({ path, rows }: HighlightRequest): (Token[] | undefined)[] {
  const language = path.toLowerCase().replace(/.*[./]/, '');
  if (!hljs.getLanguage(language)) return [];
  const tokens = new Map<DiffRow, Token[] | undefined>();
  for (const hunk of splitHunks(rows)) {
    for (const absent of ['added', 'removed']) {
      const side = hunk.filter(({ kind }) => kind !== absent);
      const lines = tokenizeLines(side.map(({ text }) => text).join('\n'), language);
      for (const [index, row] of side.entries()) tokens.set(row, lines[index]);
    }
  }
  return rows.map((row) => tokens.get(row));
}

self.onmessage = ({ data, ports: [port] }: MessageEvent<HighlightRequest>) => port?.postMessage(highlightRows(data));
