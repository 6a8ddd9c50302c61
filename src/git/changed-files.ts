import { type DecodedText, decodeUtf16 } from '../diff/encoding.ts';
import { decodePath, quotePath } from '../diff/patch.ts';
import { ReviewFailure } from '../records/reasons.ts';
import { LOSSY_DECODING } from '../records/run.ts';
import type { FileCoverage } from '../records/types.ts';
import { formatLargestDirectories } from '../render/run-text.ts';
import { batchBySize } from '../util/collections.ts';
import { formatCount } from '../util/text.ts';
import { type GitOptions, readBlobs, runGitOrThrow, splitOutputLines } from './run-git.ts';

export const MAX_FILE_MIB = 8;
/** Coverage `reason` of a text file above MAX_FILE_MIB. */
export const FILE_TOO_LARGE = `larger than ${MAX_FILE_MIB} MiB`;

/** A change that exceeds a size limit before its patch is complete. `coverage` lists its files. */
export class ChangeTooLargeError extends ReviewFailure {
  readonly coverage: FileCoverage[];

  constructor(message: string, coverage: FileCoverage[]) {
    super('too_large', message);
    this.coverage = coverage;
  }
}

export interface ChangedFile {
  path: string;
  /** The path's bytes, which need not be UTF-8. */
  rawPath: string;
  isInBase: boolean;
  /** The blob ids of the old and new versions that exist. Empty for a submodule. */
  blobs: string[];
  /** The mode and object id in the base and in the head. */
  versions: readonly [FileVersion, FileVersion];
}

interface FileVersion {
  mode: string;
  objectId: string;
}

export type CommitPair = readonly [from: string, to: string];

const MAX_CHANGED_FILES = 100_000;
const RAW_RECORD = /:(\d+) (\d+) (\w+) (\w+) \w\0([^\0]+)\0/g;
const COMMIT_WITH_RECORDS = /\w+\0(?::[^\0]+\0[^\0]+\0)*/gy;
const RAW_DIFF_ARGS = ['diff-tree', '-r', '--raw', '-z', '--no-renames'];
const [ABSENT_MODE, SUBMODULE_MODE] = ['000000', '160000'];

/** Compares trees only, so no blob is read or fetched. A rename is listed as a deletion and an addition. */
export async function listChangedFiles(from: string, to: string, options: GitOptions): Promise<ChangedFile[]> {
  return parseRawDiff((await runGitOrThrow([...RAW_DIFF_ARGS, from, to], options)).toString('latin1'));
}

/** Like `listChangedFiles` for each of `ranges`, in one process. */
export async function listChangedFilesByRange(
  ranges: readonly { from: string; to: string }[],
  options: GitOptions,
): Promise<ChangedFile[][]> {
  const input = ranges.map(({ from, to }) => `${to} ${from}\n`).join('');
  const listings = await runGitOrThrow([...RAW_DIFF_ARGS, '--stdin', '--always'], { ...options, input });
  const fileLists = Array.from(listings.toString('latin1').matchAll(COMMIT_WITH_RECORDS), ([text]) =>
    parseRawDiff(text),
  );
  if (fileLists.length === ranges.length) return fileLists;
  throw new ReviewFailure('git_error', `git diff-tree listed ${fileLists.length} of ${ranges.length} changes.`);
}

function createFileCountError(files: readonly ChangedFile[]): ChangeTooLargeError {
  const paths = files.map(({ path }) => path);
  const reason = `more than ${formatCount(MAX_CHANGED_FILES, 'file')}`;
  return new ChangeTooLargeError(
    `The change has ${reason}, a fixed limit that counts excluded files too. Largest directories up to the limit: ${formatLargestDirectories(paths)}. Check \`base\`, or split the change.`,
    paths.map((path) => ({ path, state: 'missed', reason })),
  );
}

function parseRawDiff(listing: string): ChangedFile[] {
  const files: ChangedFile[] = [];
  for (const [, oldMode = '', newMode = '', oldId = '', newId = '', rawPath = ''] of listing.matchAll(RAW_RECORD)) {
    if (files.length === MAX_CHANGED_FILES) throw createFileCountError(files);
    const blobs = [oldId, newId].filter((_, side) => ![ABSENT_MODE, SUBMODULE_MODE].includes(side ? newMode : oldMode));
    files.push({
      path: decodePath(rawPath),
      rawPath,
      isInBase: oldMode !== ABSENT_MODE,
      blobs,
      versions: [
        { mode: oldMode, objectId: oldId },
        { mode: newMode, objectId: newId },
      ],
    });
  }
  return files;
}

const COMMIT_START = 'commit refs/pruned\nmark :1\ncommitter reviewset <> 0 +0000\ndata 0\n';
/** Prints the SHA. `reset` leaves no ref to update, so that concurrent reviews do not contend for its lock. */
const COMMIT_END = '\nget-mark :1\nreset refs/pruned\n\n';

/** Commits the fast-import file commands of each side on top of that side of `commits`. */
async function importCommits(
  commits: CommitPair,
  getCommands: (side: 0 | 1) => Buffer[],
  options: GitOptions,
): Promise<CommitPair> {
  const chunks = ([0, 1] as const).flatMap((side) => [
    Buffer.from(`${COMMIT_START}from ${commits[side]}\n`),
    ...getCommands(side),
    Buffer.from(COMMIT_END),
  ]);
  const output = await runGitOrThrow(['fast-import', '--quiet'], { ...options, input: Buffer.concat(chunks) });
  const [from = '', to = ''] = splitOutputLines(output);
  return [from, to];
}

/** Returns copies of `commits` without `files`. Pathspecs would be slow and could exceed the command line limit. */
export async function removeFiles(
  commits: CommitPair,
  files: readonly ChangedFile[],
  options: GitOptions,
): Promise<CommitPair> {
  if (files.length === 0) return commits;
  const getDeletions = (side: 0 | 1): Buffer[] =>
    files
      .filter(({ versions }) => versions[side].mode !== ABSENT_MODE)
      .map(({ rawPath }) => Buffer.from(`D ${quotePath(rawPath)}\n`, 'latin1'));
  return importCommits(commits, getDeletions, options);
}

/** For each of `fileLists`, creates two root commits that contain only its old and new versions. Uses one process. */
export async function createCommitPairs(
  fileLists: readonly (readonly ChangedFile[])[],
  options: GitOptions,
): Promise<CommitPair[]> {
  const formatCommit = (files: readonly ChangedFile[], side: 0 | 1): string => {
    const commands = files.flatMap(({ rawPath, versions: { [side]: version } }) =>
      version.mode === ABSENT_MODE ? [] : `M ${version.mode} ${version.objectId} ${quotePath(rawPath)}\n`,
    );
    return `${COMMIT_START}${commands.join('')}${COMMIT_END}`;
  };
  const input = Buffer.from(
    fileLists.map((files) => formatCommit(files, 0) + formatCommit(files, 1)).join(''),
    'latin1',
  );
  const shas = splitOutputLines(await runGitOrThrow(['fast-import', '--quiet'], { ...options, input }));
  return fileLists.map((_, index) => [shas[2 * index] ?? '', shas[2 * index + 1] ?? '']);
}

/**
 * Returns copies of `commits` in which each version of `files` has the content that `getText` returns for it, if any.
 */
async function rewriteFiles(
  commits: CommitPair,
  files: readonly ChangedFile[],
  getText: (blob: string) => string | undefined,
  options: GitOptions,
): Promise<CommitPair> {
  if (files.length === 0) return commits;
  const getModifications = (side: 0 | 1): Buffer[] =>
    files.flatMap(({ rawPath, versions }) => {
      const text = getText(versions[side].objectId);
      if (text === undefined) return [];
      const command = `M ${versions[side].mode} inline ${quotePath(rawPath)}\ndata ${Buffer.byteLength(text)}\n`;
      return [Buffer.from(command, 'latin1'), Buffer.from(`${text}\n`)];
    });
  return importCommits(commits, getModifications, options);
}

const TRANSCODE_BATCH_BYTES = 2 ** 24;

interface TranscodedCommits {
  commits: CommitPair;
  /** By path, the coverage `reason` of each transcoded file. */
  reasons: Map<string, string>;
}

function describeTranscoding(versions: readonly (DecodedText | undefined)[]): string {
  const [before, after = before] = versions.map((version) => version?.encoding ?? 'an 8-bit encoding');
  const description = before === after ? `decoded from ${after}` : `re-encoded from ${before} to ${after}`;
  return versions.some((version) => version?.isLossy)
    ? `${LOSSY_DECODING}: invalid UTF-16, ${description}`
    : description;
}

/**
 * Rewrites `commits` so that each of `candidates` with a UTF-16 byte order mark is UTF-8. Git splits lines at the byte
 * 0x0A, so only a diff of the transcoded text has the file's line numbers.
 */
export async function transcodeUtf16Files(
  commits: CommitPair,
  candidates: readonly ChangedFile[],
  blobSizes: ReadonlyMap<string, number>,
  options: GitOptions,
): Promise<TranscodedCommits> {
  const result: TranscodedCommits = { commits, reasons: new Map() };
  const getSize = ({ blobs }: ChangedFile): number => blobs.reduce((sum, blob) => sum + (blobSizes.get(blob) ?? 0), 0);
  for (const batch of batchBySize(candidates, getSize, TRANSCODE_BATCH_BYTES)) {
    const blobIds = batch.flatMap(({ blobs }) => blobs);
    const contents = await readBlobs(blobIds, options);
    const texts = new Map(Array.from(contents, ([blob, content]) => [blob, decodeUtf16(content) ?? undefined]));
    const files = batch.filter(({ blobs }) => blobs.some((blob) => texts.get(blob)));
    for (const { path, blobs } of files) {
      result.reasons.set(path, describeTranscoding(blobs.map((blob) => texts.get(blob))));
    }
    result.commits = await rewriteFiles(result.commits, files, (blob) => texts.get(blob)?.text, options);
  }
  return result;
}
