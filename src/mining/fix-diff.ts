// The parts of a diff that can change behaviour, and excerpts of diffs for display.
import { type PatchFile, parseHunkLines } from '../diff/patch.ts';

/** A maximal run of removed and added lines. */
export interface Edit {
  /** The first removed line or, for an insertion, the line that follows it. */
  oldStart: number;
  removed: string[];
  added: string[];
}

export interface EditedFile {
  file: PatchFile;
  edits: Edit[];
}

const TEST_PATH =
  /(^|\/)(tests?|__tests__|testdata|specs?|e2e|fixtures)\/|(_test|_spec|\.test|\.spec)\.\w+$|(^|\/)(test_|conftest\.)/i;
const DOCUMENTATION_PATH =
  /(^|\/)(docs?|documentation|man)\/|(?<!cmakelists|requirements)\.(mdx?|rst|txt|scd|adoc|\d)$|(^|\/)(changelog|changes|news|readme|licen[cs]e|authors)$/i;
const COMMENT_LINE = /^\s*(\/\/|\/\*|\*( |\/|$)|#( |$)|$)/;
const INDENTATION_SENSITIVE_PATH = /\.(py|ya?ml)$|(^|\/)Makefile$/;
const MAX_EXCERPT_BYTES = 12 * 1024;

export const isProductPath = (path: string): boolean => !TEST_PATH.test(path) && !DOCUMENTATION_PATH.test(path);

/** False for comments, blank lines and lines of punctuation only. */
export const isCodeLine = (text: string): boolean => !COMMENT_LINE.test(text) && /[\p{L}\d]/u.test(text);

export const removeWhitespace = (text: string): string => text.replace(/\s+/g, '');

export function listEdits({ hunks }: PatchFile): Edit[] {
  const edits: Edit[] = [];
  for (const hunk of hunks) {
    let nextOldLine = hunk.oldStart;
    let edit: Edit | null = null;
    for (const { kind, text } of parseHunkLines(hunk)) {
      if (kind === 'context') edit = null;
      else if (!edit) {
        edit = { oldStart: nextOldLine, removed: [], added: [] };
        edits.push(edit);
      }
      if (kind !== 'context') edit?.[kind].push(text);
      if (kind !== 'added') nextOldLine++;
    }
  }
  return edits;
}

/** Whether `file` is product code with a change other than to comments and whitespace. */
export function changesBehaviour({ file, edits }: EditedFile): boolean {
  const keepsIndentation = INDENTATION_SENSITIVE_PATH.test(file.path);
  const normalizeLines = (lines: string[]): string => {
    const code = lines.filter((line) => !COMMENT_LINE.test(line));
    // Whitespace within a string literal is data.
    const text = code.map((line) => line.replace(/("[^"]*"|'[^']*')|\s+/g, '$1')).join('');
    return keepsIndentation ? `${/^\s*/.exec(code[0] ?? '')?.[0]}${text}` : text;
  };
  return (
    isProductPath(file.path) && edits.some(({ removed, added }) => normalizeLines(removed) !== normalizeLines(added))
  );
}

/** The files and edits to trace: those of product code, or all if there are none. */
export function selectTracedEdits(files: readonly EditedFile[]): EditedFile[] {
  const productFiles = files.filter(({ file }) => isProductPath(file.path));
  const selectedFiles = productFiles.length > 0 ? productFiles : [...files];
  const codeFiles = selectedFiles
    .map(({ file, edits }) => ({
      file,
      edits: edits.filter(({ removed, added }) => [...removed, ...added].some(isCodeLine)),
    }))
    .filter(({ edits }) => edits.length > 0);
  return codeFiles.length > 0 ? codeFiles : selectedFiles;
}

/** Where `line` of the old side is on the new side. `isExact` is false if an edit replaced it. */
export function mapLine(edits: readonly Edit[], line: number): { line: number; isExact: boolean } {
  let offset = 0;
  for (const { oldStart, removed, added } of edits) {
    if (line < oldStart) break;
    if (line < oldStart + removed.length) {
      return { line: Math.max(1, oldStart + offset + Math.min(line - oldStart, added.length - 1)), isExact: false };
    }
    offset += added.length - removed.length;
  }
  return { line: line + offset, isExact: true };
}

/** At most `maxLines` lines of a hunk, centred on the new-side `focusLine`, as a hunk with correct ranges. */
function sliceHunk(hunk: PatchFile['hunks'][number], focusLine: number | null, maxLines: number): string {
  const lines = parseHunkLines(hunk);
  if (lines.length <= maxLines) return hunk.bytes.toString();
  const start = Math.max(0, lines.findIndex(({ newLine }) => newLine !== null && newLine === focusLine) - maxLines / 2);
  const [skipped, kept] = [lines.slice(0, start), lines.slice(start, start + maxLines)];
  const formatRange = (first: number, otherKind: string): string => {
    const [skippedCount = 0, count] = [skipped, kept].map(
      (part) => part.filter(({ kind }) => kind !== otherKind).length,
    );
    return `${first + skippedCount - (count ? 0 : 1)},${count}`;
  };
  const body = kept.map(({ kind, text }) => `${{ added: '+', removed: '-', context: ' ' }[kind]}${text}\n`).join('');
  return `@@ -${formatRange(hunk.oldStart, 'added')} +${formatRange(hunk.newStart, 'removed')} @@\n${body}`;
}

/** A valid patch of bounded size. Prefers product code, and the hunks nearest to the new-side `focusLine`. */
export function buildExcerpt(files: readonly PatchFile[], focusLine: number | null = null): string {
  let remainingBytes = MAX_EXCERPT_BYTES;
  const sections: string[] = [];
  for (const { header, hunks } of files.toSorted(
    (a, b) => Number(isProductPath(b.path)) - Number(isProductPath(a.path)),
  )) {
    const focusIndex = Math.max(
      0,
      hunks.findLastIndex(({ newStart }) => newStart <= (focusLine ?? 0)),
    );
    const keptHunks: string[] = [];
    for (const [index, hunk] of [...hunks.entries()].sort(
      ([a], [b]) => Math.abs(a - focusIndex) - Math.abs(b - focusIndex),
    )) {
      const text = sliceHunk(hunk, focusLine, 80);
      const byteCount = Buffer.byteLength(text) + (keptHunks.length === 0 ? header.length : 0);
      if (byteCount > remainingBytes) break;
      remainingBytes -= byteCount;
      keptHunks[index] = text;
    }
    if (keptHunks.length > 0) sections.push(header.toString(), keptHunks.join(''));
  }
  return sections.join('');
}
