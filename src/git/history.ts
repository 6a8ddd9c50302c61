// Bulk queries over a complete history: the commit graph, messages, patches and blame.
import { decodePath, unquotePath } from '../diff/patch.ts';
import { InputError } from '../util/errors.ts';
import { formatCount } from '../util/text.ts';
import { resolveInCheckout } from './checkout.ts';
import type { Repository } from './repository.ts';
import { type GitOptions, runGitOrThrow, splitOutputLines } from './run-git.ts';

export interface Commit {
  sha: string;
  parents: string[];
  /** The position in topological order. A commit's index is lower than that of each ancestor. */
  index: number;
  authorEmail: string;
  /** In seconds since 1970. */
  authorTime: number;
  commitTime: number;
  subject: string;
}

/** Commits by SHA, in topological order, the newest first. */
export type CommitGraph = ReadonlyMap<string, Commit>;

export interface BlamedLine {
  sha: string;
  /** The location of the line in the commit `sha`. */
  path: string;
  line: number;
  text: string;
}

const MAX_PATCH_BYTES = 512 * 1024;
const REMOTE_HEAD_REF = 'refs/fetched/head';
/** Git treats a larger file as binary, and does not diff it. */
const DIFF_CONFIG = [['core.bigFileThreshold', '1m']] as const;

/** Resolves `revisions` in the checkout. Without a checkout, fetches the remote's default branch and returns its tip. */
export async function resolveTips(repository: Repository, revisions: string[], signal: AbortSignal): Promise<string[]> {
  const access = repository.getCheckoutAccess(signal);
  if (!access) {
    const fetchError = await repository.fetch([`+HEAD:${REMOTE_HEAD_REF}`], null, signal);
    if (fetchError) throw new InputError(`The history could not be fetched: ${fetchError}`);
    const output = await runGitOrThrow(['rev-parse', REMOTE_HEAD_REF], await repository.getReadOptions(signal));
    return [output.toString().trim()];
  }
  await repository.getCheckout(signal).catch((error: Error) => {
    throw signal.aborted ? error : new InputError(`${error.message}. Run the command in a clone of the repository.`);
  });
  const shas = await resolveInCheckout(
    revisions.map((revision) => revision.replace(/[\n\r\0]/g, ' ')),
    access,
  );
  return revisions.map((revision, index) => {
    const sha = shas[index];
    if (sha) return sha;
    throw new InputError(
      `${JSON.stringify(revision)} is not a commit of this clone. Check the name, or fetch the commit.`,
    );
  });
}

/** Fetches what a shallow or partial checkout lacks of the history of `tips` into the scratch repository. */
export async function completeHistory(
  repository: Repository,
  tips: readonly string[],
  signal: AbortSignal,
  notify: (message: string) => void,
): Promise<void> {
  const checkout = await repository.getCheckout(signal);
  if (checkout?.shallowBoundaries.size) {
    notify('The clone is shallow. Fetching its history into a temporary repository.');
    const fetchError = await repository.fetch([...checkout.shallowBoundaries], null, signal);
    if (fetchError) {
      throw new InputError(
        `The clone is shallow, and its history could not be fetched: ${fetchError}. Run \`git fetch --unshallow\`.`,
      );
    }
  }
  if (!checkout?.isPartial) return;
  const args = ['rev-list', '--objects', '--missing=print', '--quiet', ...tips];
  const missingIds = splitOutputLines(await runGitOrThrow(args, await repository.getReadOptions(signal))).map((line) =>
    line.slice(1),
  );
  if (missingIds.length === 0) return;
  notify(`The clone is partial. Fetching ${formatCount(missingIds.length, 'object')} into a temporary repository.`);
  const fetchError = await repository.fetch(missingIds, null, signal);
  // Unlike a missing parent, a missing file cannot change a result: git fails if it needs the file.
  if (fetchError) notify(`The objects could not be fetched: ${fetchError}. If git needs one, clone without --filter.`);
}

async function readLogRecords(args: string[], shas: readonly string[], options: GitOptions): Promise<string[]> {
  if (shas.length === 0) return [];
  const output = await runGitOrThrow(['log', '-z', '--stdin', ...args], { ...options, input: `${shas.join('\n')}\n` });
  return output.toString().split('\0').slice(0, -1);
}

export async function readCommitGraph(tips: readonly string[], options: GitOptions): Promise<CommitGraph> {
  const records = await readLogRecords(['--date-order', '--format=%H%n%P%n%ae%n%at%n%ct%n%s'], tips, options);
  return new Map(
    records.map((record, index) => {
      const [sha = '', parentList = '', authorEmail = '', authorTime, commitTime, subject = ''] = record.split('\n');
      const parents = parentList ? parentList.split(' ') : [];
      const times = { authorTime: Number(authorTime), commitTime: Number(commitTime) };
      return [sha, { sha, parents, index, authorEmail, ...times, subject }];
    }),
  );
}

/** The SHAs of `tips` and their ancestors, except those whose index exceeds `maxIndex`. */
export function collectAncestors(graph: CommitGraph, tips: readonly string[], maxIndex = Infinity): Set<string> {
  const ancestors = new Set(tips.filter((sha) => graph.has(sha)));
  for (const sha of ancestors) {
    for (const parent of graph.get(sha)?.parents ?? []) {
      if ((graph.get(parent)?.index ?? Infinity) <= maxIndex) ancestors.add(parent);
    }
  }
  return ancestors;
}

export async function readMessages(shas: readonly string[], options: GitOptions): Promise<Map<string, string>> {
  const records = await readLogRecords(['--no-walk=unsorted', '--format=%H %B'], shas, options);
  return new Map(
    records.map((record) => [record.slice(0, record.indexOf(' ')), record.slice(record.indexOf(' ') + 1)]),
  );
}

/** Streams each commit's patch against its first parent to `onPatch`, truncated to about MAX_PATCH_BYTES. */
export async function streamPatches(
  commits: readonly Commit[],
  contextLines: number,
  options: GitOptions,
  onPatch: (commit: Commit, patch: Buffer) => void,
): Promise<void> {
  if (commits.length === 0) return;
  let [commitIndex, byteCount] = [-1, 0];
  let parts: Buffer[] = [];
  let pending = Buffer.from('\n');
  const appendPart = (part: Buffer): void => {
    if (byteCount < MAX_PATCH_BYTES) parts.push(part);
    byteCount += part.length;
  };
  const finishCommit = (): void => {
    const [commit, patch] = [commits[commitIndex++], Buffer.concat(parts)];
    if (commit) onPatch(commit, patch.subarray(1, patch.lastIndexOf('\n') + 1));
    [parts, byteCount] = [[], 0];
  };
  // Each patch follows a line with only the commit's SHA. No line of a patch has that form.
  const onOutput = (chunk: Buffer): undefined => {
    pending = Buffer.concat([pending, chunk]);
    for (let next = commits[commitIndex + 1]; next; next = commits[commitIndex + 1]) {
      const offset = pending.indexOf(`\n${next.sha}\n`);
      if (offset < 0) break;
      appendPart(pending.subarray(0, offset + 1));
      finishCommit();
      pending = pending.subarray(offset + 1 + next.sha.length);
    }
    // Keeps enough bytes to match a SHA-256 line that spans two chunks.
    const consumedLength = Math.max(0, pending.length - 66);
    appendPart(pending.subarray(0, consumedLength));
    pending = pending.subarray(consumedLength);
  };
  const input = commits.map(({ sha, parents }) => `${[sha, ...parents.slice(0, 1)].join(' ')}\n`).join('');
  const args = ['diff-tree', '--stdin', '--always', '--root', '-r', '-M', `--unified=${contextLines}`];
  await runGitOrThrow(args, { ...options, config: DIFF_CONFIG, input, onOutput });
  appendPart(pending);
  finishCommit();
}

/** Runs `git diff` with `args`. */
export function readDiff(args: readonly string[], options: GitOptions): Promise<Buffer> {
  return runGitOrThrow(['diff', '-M', ...args], { ...options, config: DIFF_CONFIG });
}

/** Blames inclusive `ranges` of a file, ignoring whitespace and moves within it. The keys are line numbers at `sha`. */
export async function blameRanges(
  sha: string,
  path: string,
  ranges: readonly (readonly [start: number, end: number])[],
  options: GitOptions,
): Promise<Map<number, BlamedLine>> {
  const rangeArgs = ranges.map(([start, end]) => `-L${start},${end}`);
  const output = await runGitOrThrow(['blame', '--porcelain', '-w', '-M', ...rangeArgs, sha, '--', path], options);
  const lines = new Map<number, BlamedLine>();
  const pathsBySha = new Map<string, string>();
  let header: string[] | null = null;
  for (const text of output.toString().split('\n')) {
    header ??= text.split(' ');
    const [blamedSha = '', originalLine, finalLine] = header;
    if (text.startsWith('filename ')) {
      pathsBySha.set(
        blamedSha,
        decodePath(unquotePath(Buffer.from(text.slice('filename '.length)).toString('latin1'))),
      );
    } else if (text.startsWith('\t')) {
      const location = { path: pathsBySha.get(blamedSha) ?? path, line: Number(originalLine) };
      lines.set(Number(finalLine), { sha: blamedSha, ...location, text: text.slice(1) });
      header = null;
    }
  }
  return lines;
}
