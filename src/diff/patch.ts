import { isUtf8 } from 'node:buffer';

const ESCAPED_CHARACTERS: Record<string, string> = { a: '\x07', b: '\b', t: '\t', n: '\n', v: '\v', f: '\f', r: '\r' };

/**
 * Decodes a git path from a Latin-1 string with one character per byte. A path that is not UTF-8 gets git's octal
 * escapes, since U+FFFD could give two files the same name.
 */
export function decodePath(bytes: string): string {
  if (!/[\x80-\xff]/.test(bytes)) return bytes;
  const buffer = Buffer.from(bytes, 'latin1');
  return isUtf8(buffer)
    ? buffer.toString()
    : bytes.replace(/[\x80-\xff]/g, (byte) => `\\${byte.charCodeAt(0).toString(8)}`);
}

/** Reverses git's C-style quoting, if the path is quoted. */
export function unquotePath(quotedPath: string): string {
  if (!quotedPath.startsWith('"')) return quotedPath;
  return quotedPath
    .slice(1, -1)
    .replace(/\\([0-7]{3}|.)/g, (_, code: string) =>
      code.length === 3 ? String.fromCharCode(Number.parseInt(code, 8)) : (ESCAPED_CHARACTERS[code] ?? code),
    );
}

export function quotePath(path: string): string {
  return `"${path.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`;
}

export interface Hunk {
  /** The number of the hunk's first line on each side. On a side with no lines, that of the line which follows. */
  oldStart: number;
  newStart: number;
  /** The hunk's bytes, including its `@@` line. */
  bytes: Buffer;
}

/** One `diff --git` section. A file whose type changes has two: a deletion, then an addition. */
export interface PatchFile {
  path: string;
  /** Differs from `path` only after a rename. */
  oldPath: string;
  status: 'added' | 'deleted' | 'modified' | 'renamed';
  /** The lines before the first hunk. */
  header: Buffer;
  hunks: Hunk[];
  bytes: Buffer;
}

export interface DiffLine {
  kind: 'added' | 'removed' | 'context';
  oldLine: number | null;
  newLine: number | null;
  /** Excludes the marker and the newline, but not a carriage return. */
  text: string;
}

/** Content lines start with a marker, so file content cannot match either delimiter. */
export const FILE_START = Buffer.from('\ndiff --git ');
const HUNK_START = Buffer.from('\n@@ -');
const HUNK_RANGES = /^@@ -(\d+)(,0)?\S* \+(\d+)(,0)?/;

/** Splits after the leading newline of each `delimiter`, without copying. */
function splitAtDelimiter(bytes: Buffer, delimiter: Buffer): Buffer[] {
  const starts = [0];
  for (let offset = bytes.indexOf(delimiter); offset >= 0; offset = bytes.indexOf(delimiter, offset + 1))
    starts.push(offset + 1);
  return starts.map((start, index) => bytes.subarray(start, starts[index + 1]));
}

export function parseHunk(bytes: Buffer): Hunk {
  const [, oldStart = 0, isOldEmpty, newStart = 0, isNewEmpty] =
    HUNK_RANGES.exec(bytes.toString('latin1', 0, 64)) ?? [];
  return {
    oldStart: Number(oldStart) + (isOldEmpty ? 1 : 0),
    newStart: Number(newStart) + (isNewEmpty ? 1 : 0),
    bytes,
  };
}

function parseFileHeader(header: string): Pick<PatchFile, 'path' | 'oldPath' | 'status'> {
  const [, renameSource, renameTarget] = /\nrename from (.+)\nrename to (.+)/.exec(header) ?? [];
  if (renameSource && renameTarget) {
    return {
      path: decodePath(unquotePath(renameTarget)),
      oldPath: decodePath(unquotePath(renameSource)),
      status: 'renamed',
    };
  }
  // The two names are equal apart from their prefixes, so the midpoint separates them even if they contain spaces.
  const names = header.slice(FILE_START.length - 1, header.indexOf('\n'));
  const path = decodePath(unquotePath(names.slice((names.length + 1) / 2)).slice('b/'.length));
  if (header.includes('\nnew file mode ')) return { path, oldPath: path, status: 'added' };
  return { path, oldPath: path, status: header.includes('\ndeleted file mode ') ? 'deleted' : 'modified' };
}

/** Parses a git patch, such as a run's change.patch, without decoding its lines (see `parseHunkLines`). */
export function parsePatch(patch: Buffer): PatchFile[] {
  const hasPreamble = patch.indexOf(FILE_START.subarray(1)) !== 0;
  return splitAtDelimiter(patch, FILE_START)
    .slice(hasPreamble ? 1 : 0)
    .map((bytes) => {
      const [header = bytes, ...hunks] = splitAtDelimiter(bytes, HUNK_START);
      const { path, oldPath, status } = parseFileHeader(header.toString('latin1'));
      return { path, oldPath, status, header, hunks: hunks.map(parseHunk), bytes };
    });
}

/** Only "\n" ends a line, as in git. Bytes that are not UTF-8 become U+FFFD. */
export function parseHunkLines(hunk: Hunk): DiffLine[] {
  let { oldStart: oldLine, newStart: newLine } = hunk;
  const lines: DiffLine[] = [];
  for (const line of hunk.bytes.toString().split('\n')) {
    const text = line.slice(1);
    if (line[0] === '+') lines.push({ kind: 'added', oldLine: null, newLine: newLine++, text });
    else if (line[0] === '-') lines.push({ kind: 'removed', oldLine: oldLine++, newLine: null, text });
    else if (line[0] === ' ') lines.push({ kind: 'context', oldLine: oldLine++, newLine: newLine++, text });
  }
  return lines;
}
