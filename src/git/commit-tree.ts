import { appendFileSync, existsSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { decodeUtf16 } from '../diff/encoding.ts';
import { ReviewFailure } from '../records/reasons.ts';
import { formatLargestDirectories, formatLargestPaths } from '../render/run-text.ts';
import { hasErrorCode } from '../util/errors.ts';
import { formatCount } from '../util/text.ts';
import { listTreeEntries, type Repository, readBlob, type TreeEntry } from './repository.ts';
import { formatGitError, type GitOptions, runGit, runGitOrThrow } from './run-git.ts';

type SizedEntry = TreeEntry & { bytes: number };

/** Files and directories that agents load as instructions or settings, at any depth. */
const AGENT_FILE =
  /(^|\/)((AGENTS?|CLAUDE|GEMINI)(\.(local|override))?\.md|\.(agents|aictrl|aider[^/]*|claude|clinerules|codex|cursor|cursorrules|gemini|mcp\.json|opencode|windsurf|windsurfrules)|(aictrl|opencode)\.jsonc?|\.github\/(copilot-instructions\.md|instructions|prompts|agents))(\/|$)/i;
/** Path components that escape the tree or address .git. Only a crafted commit contains them. */
const UNSAFE_PATH = /(^|\/)(\.{0,2}|\.git[. ]*|git~1)(\/|$)/i;
const INVALID_WINDOWS_PATH = /[\\:*?"<>|\p{Cc}]|[. ](\/|$)|(^|\/)(con|prn|aux|nul|com\d|lpt\d)(\.|\/|$)/iu;

function isExportable({ path }: TreeEntry): boolean {
  if (process.platform === 'win32' && INVALID_WINDOWS_PATH.test(path)) return false;
  return !AGENT_FILE.test(path) && !UNSAFE_PATH.test(path);
}

/** Returns false if the file system rejects the name, for example when two names differ only in case. */
function tryCreateEntry(file: string, createEntry: () => void): boolean {
  try {
    mkdirSync(path.dirname(file), { recursive: true });
    createEntry();
    return true;
  } catch (error) {
    if (hasErrorCode(error, 'EEXIST', 'ENOTDIR', 'EISDIR', 'ENAMETOOLONG', 'EILSEQ', 'EPERM')) return false;
    throw error;
  }
}

/** Streams the blobs through one git process. `openEntry` returns the writer for an entry's content. */
async function streamBlobs(
  entries: readonly SizedEntry[],
  options: GitOptions,
  openEntry: (entry: SizedEntry) => (bytes: Buffer) => void,
): Promise<void> {
  let [nextIndex, remainingBytes] = [0, 0];
  let writeChunk = (_: Buffer): void => {};
  // With an empty `--batch` format, each blob is enclosed in two newlines.
  const onOutput = (chunk: Buffer): undefined => {
    for (let offset = 0; offset < chunk.length; ) {
      if (remainingBytes === 0) {
        const entry = entries[nextIndex++] as SizedEntry;
        [writeChunk, remainingBytes] = [openEntry(entry), entry.bytes + 1];
        offset++;
      }
      const length = Math.min(remainingBytes, chunk.length - offset);
      remainingBytes -= length;
      writeChunk(chunk.subarray(offset, offset + length - (remainingBytes === 0 ? 1 : 0)));
      offset += length;
    }
  };
  const input = entries.map(({ blob }) => `${blob}\n`).join('');
  await runGitOrThrow(['cat-file', '--buffer', '--batch='], { ...options, input, onOutput });
}

/** Runs after all files are written, and links only to existing entries, so no link escapes or is written through. */
function createSymlinks(directory: string, links: Map<string, Buffer>): void {
  const internalLinks = [...links].flatMap(([link, targetBytes]) => {
    const target = targetBytes.toString();
    const resolved = path.posix.join(path.posix.dirname(link), target).replace(/\/$/, '');
    const isInside = !/^\/|[\\:\0]/.test(target) && !UNSAFE_PATH.test(resolved);
    const [from, to] = [path.join(directory, link), path.join(directory, resolved)];
    return isInside && existsSync(to) && tryCreateEntry(from, () => {}) ? [{ from, to }] : [];
  });
  for (const { from, to } of internalLinks)
    tryCreateEntry(from, () => symlinkSync(path.relative(path.dirname(from), to) || '.', from));
}

/**
 * Unlike `git checkout` and `git archive`, ignores .gitattributes: no filter runs and `export-ignore` has no effect.
 */
async function exportTree(entries: readonly SizedEntry[], directory: string, options: GitOptions): Promise<void> {
  const links = new Map<string, Buffer>();
  await streamBlobs(entries.filter(isExportable), options, (entry) => {
    if (entry.kind === 'link') {
      return (bytes) => links.set(entry.path, Buffer.concat([links.get(entry.path) ?? Buffer.alloc(0), bytes]));
    }
    const file = path.join(directory, entry.path);
    const mode = entry.kind === 'executable' ? 0o755 : 0o644;
    const isCreated = tryCreateEntry(file, () => writeFileSync(file, '', { flag: 'wx', mode }));
    return (bytes) => isCreated && appendFileSync(file, bytes);
  });
  createSymlinks(directory, links);
}

interface SearchMatch {
  path: string;
  line: number;
  text: string;
}

const MAX_TREE_FILES = 200_000;
const MAX_TREE_GIB = 2;

function createTreeSizeError(limit: string, largest: string): ReviewFailure {
  return new ReviewFailure(
    'too_large',
    `The commit has more than ${limit}, the limit for \`context: tree\`. Largest: ${largest}. Use \`context: diff\`.`,
  );
}

/** One commit's files, read from git's objects. */
export class CommitTree {
  readonly #repository: Repository;
  readonly #commit: string;
  readonly #entries: SizedEntry[];
  readonly #files: Map<string, SizedEntry>;
  readonly #listing: { path: string; bytes: number }[];
  readonly #signal: AbortSignal;

  /** Fetches all missing blobs in one request. `signal` aborts this call, and `lifetimeSignal` later ones. */
  static async open(
    repository: Repository,
    commit: string,
    signal: AbortSignal,
    lifetimeSignal: AbortSignal,
  ): Promise<CommitTree> {
    const entries = await listTreeEntries(repository, commit, signal);
    if (entries.length > MAX_TREE_FILES) {
      throw createTreeSizeError(
        formatCount(MAX_TREE_FILES, 'file'),
        formatLargestDirectories(entries.map(({ path }) => path)),
      );
    }
    const sizes = await repository.fetchMissingObjects(
      entries.map(({ blob }) => blob),
      signal,
    );
    const sizedEntries = entries.map((entry) => ({ ...entry, bytes: sizes.get(entry.blob) ?? 0 }));
    if (sizedEntries.reduce((sum, { bytes }) => sum + bytes, 0) > MAX_TREE_GIB * 2 ** 30) {
      const fileSizes = sizedEntries.map(({ path, bytes }) => [path, bytes] as const);
      throw createTreeSizeError(`${MAX_TREE_GIB} GiB`, formatLargestPaths(fileSizes, 'bytes'));
    }
    return new CommitTree(repository, commit, sizedEntries, lifetimeSignal);
  }

  private constructor(repository: Repository, commit: string, entries: SizedEntry[], signal: AbortSignal) {
    this.#repository = repository;
    this.#commit = commit;
    this.#entries = entries;
    this.#files = new Map(entries.filter(({ kind }) => kind !== 'link').map((entry) => [entry.path, entry]));
    this.#listing = [...this.#files.values()].map(({ path, bytes }) => ({ path, bytes }));
    this.#signal = signal;
  }

  async list(): Promise<{ path: string; bytes: number }[]> {
    return this.#listing;
  }

  /** A UTF-16 file is transcoded to UTF-8, as in the patch. */
  async read(path: string): Promise<Buffer | null> {
    const file = this.#files.get(path);
    if (!file) return null;
    const content = await readBlob(this.#repository, file.blob, this.#signal);
    const decoded = decodeUtf16(content);
    return decoded ? Buffer.from(decoded.text) : content;
  }

  async search(text: string, directory: string | null, limit: number): Promise<SearchMatch[]> {
    const prefix = (directory ?? '').replace(/^(\.?\/)+|^\.$|\/+$/g, '');
    const isKnown = !prefix || this.#listing.some(({ path }) => `${path}/`.startsWith(`${prefix}/`));
    if (!isKnown || !text || /[\n\0]/.test(text)) return [];
    const chunks: Buffer[] = [];
    let lineCount = 0;
    const onOutput = (chunk: Buffer): 'stop' | undefined => {
      chunks.push(chunk);
      for (let offset = chunk.indexOf('\n'); offset >= 0; offset = chunk.indexOf('\n', offset + 1)) lineCount++;
      return lineCount >= limit ? 'stop' : undefined;
    };
    const args = ['grep', '-F', '-I', '-n', '-z', '-f', '-', this.#commit, '--', ...(prefix ? [prefix] : [])];
    const result = await runGit(args, {
      ...(await this.#repository.getReadOptions(this.#signal)),
      input: text,
      onOutput,
    });
    if (result.code > 1) throw new ReviewFailure('git_error', `git grep failed: ${formatGitError(result)}`);
    const matches = Buffer.concat(chunks)
      .toString()
      .matchAll(/\w+:([^\0]+)\0(\d+)\0([^\n]*)\n/gy);
    return [...matches].slice(0, limit).map(([, path = '', line, text = '']) => ({ path, line: Number(line), text }));
  }

  async exportTo(directory: string): Promise<void> {
    await exportTree(this.#entries, directory, await this.#repository.getReadOptions(this.#signal));
  }
}
