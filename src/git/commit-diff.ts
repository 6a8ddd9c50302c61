import { canBeUtf16, getNonTextReason, getUnsentCoverage } from '../diff/encoding.ts';
import { createExclusionMatcher } from '../diff/exclude.ts';
import { FILE_START, parsePatch } from '../diff/patch.ts';
import type { ReviewOptions } from '../options/review-options.ts';
import { ReviewFailure } from '../records/reasons.ts';
import type { FileCoverage } from '../records/types.ts';
import { formatLargestPaths } from '../render/run-text.ts';
import {
  type ChangedFile,
  ChangeTooLargeError,
  FILE_TOO_LARGE,
  listChangedFiles,
  MAX_FILE_MIB,
  removeFiles,
  transcodeUtf16Files,
} from './changed-files.ts';
import { findMergeBase } from './commits.ts';
import type { Repository } from './repository.ts';
import { type GitOptions, runGitOrThrow } from './run-git.ts';

const MAX_PATCH_MIB = 64;
const FILTER_THRESHOLD_BYTES = 2 ** 18;
/** Every default is explicit, so that the patch is identical across git versions. */
const PATCH_FLAGS = [
  '-r',
  '-p',
  '--text',
  '--full-index',
  '--no-ext-diff',
  '--no-textconv',
  '--find-renames=50%',
  '-l1000',
  '--diff-algorithm=myers',
  '--indent-heuristic',
];

interface TextPatch {
  /** Null if the patch exceeds MAX_PATCH_MIB. The other fields then cover only the files read before that. */
  patch: Buffer | null;
  unreviewable: FileCoverage[];
  /** Both names of every file that git reported. */
  reportedPaths: Set<string>;
  /** Both names of every file that can be UTF-16. */
  utf16Candidates: Set<string>;
  /** By path, the size of each section that is in the patch. */
  sectionSizes: Map<string, number>;
}

/**
 * Streams `git diff-tree` and drops unreviewable sections on arrival, so that binary files do not accumulate in memory.
 */
async function readPatch(commits: readonly string[], contextLines: number, options: GitOptions): Promise<TextPatch> {
  const unreviewable: FileCoverage[] = [];
  const reportedPaths = new Set<string>();
  const utf16Candidates = new Set<string>();
  const sectionSizes = new Map<string, number>();
  // `buffer` holds the filtered patch up to `patchLength`, then unfiltered output up to `bufferedLength`. Pages that
  // are never written use no physical memory.
  let buffer = Buffer.alloc(FILTER_THRESHOLD_BYTES);
  let [patchLength, bufferedLength] = [0, 0];

  const isTooLarge = (): boolean => patchLength > MAX_PATCH_MIB * 2 ** 20;
  const filterSectionsUpTo = (end: number): void => {
    for (const file of parsePatch(buffer.subarray(patchLength, end))) {
      reportedPaths.add(file.path).add(file.oldPath);
      if (canBeUtf16(file)) utf16Candidates.add(file.path).add(file.oldPath);
      const unsentCoverage = getUnsentCoverage(file);
      if (unsentCoverage) unreviewable.push(unsentCoverage);
      else {
        sectionSizes.set(file.path, file.bytes.length);
        patchLength += file.bytes.copy(buffer, patchLength);
      }
    }
    bufferedLength = patchLength + buffer.copy(buffer, patchLength, end, bufferedLength);
  };
  const onOutput = (chunk: Buffer): 'stop' | undefined => {
    if (isTooLarge()) return 'stop';
    if (bufferedLength + chunk.length > buffer.length) {
      const previousBuffer = buffer;
      buffer = Buffer.alloc(8 * Math.max(previousBuffer.length, chunk.length));
      previousBuffer.copy(buffer, 0, 0, bufferedLength);
    }
    const start = bufferedLength;
    bufferedLength += chunk.copy(buffer, start);
    const lastSectionOffset = start - patchLength < FILTER_THRESHOLD_BYTES ? 0 : chunk.lastIndexOf(FILE_START) + 1;
    if (lastSectionOffset > 0) filterSectionsUpTo(start + lastSectionOffset);
    return undefined;
  };

  await runGitOrThrow(['diff-tree', ...PATCH_FLAGS, `--unified=${contextLines}`, ...commits], { ...options, onOutput });
  if (!isTooLarge()) filterSectionsUpTo(bufferedLength);
  const patch = isTooLarge() ? null : buffer.subarray(0, patchLength);
  return { patch, unreviewable, reportedPaths, utf16Candidates, sectionSizes };
}

const SAMPLE_BYTES = 2 ** 21;

/** True for a pure rename or a mode change. */
function hasUnchangedContent(
  { blobs: [blob, newBlob], isInBase }: ChangedFile,
  files: readonly ChangedFile[],
): boolean {
  if (newBlob) return blob === newBlob;
  return files.some((other) => other.isInBase !== isInBase && other.blobs.length === 1 && other.blobs[0] === blob);
}

/** Classifies a file above MAX_FILE_MIB from its first SAMPLE_BYTES: binary is `unreviewable`, text is `missed`. */
async function readOversizedCoverage(
  file: ChangedFile,
  files: readonly ChangedFile[],
  options: GitOptions,
): Promise<FileCoverage> {
  const { path, blobs } = file;
  if (hasUnchangedContent(file, files)) return { path, state: 'unreviewable', reason: 'no changed text' };
  const chunks: Buffer[] = [];
  let byteCount = 0;
  const onOutput = (chunk: Buffer): 'stop' | undefined => {
    chunks.push(chunk);
    byteCount += chunk.length;
    return byteCount >= SAMPLE_BYTES ? 'stop' : undefined;
  };
  await runGitOrThrow(['cat-file', 'blob', ...blobs.slice(-1)], { ...options, onOutput });
  const reason = getNonTextReason(path, Buffer.concat(chunks, SAMPLE_BYTES));
  if (reason === 'binary') return { path, state: 'unreviewable', reason };
  return { path, state: 'missed', reason: FILE_TOO_LARGE };
}

export type DiffOptions = Pick<ReviewOptions, 'diff-mode' | 'context-lines' | 'exclude'>;

/** The input that a review takes from a repository, apart from the tree for `context: tree`. */
export interface CommitDiff {
  baseSha: string;
  headSha: string;
  diffBaseSha: string;
  diffMode: DiffOptions['diff-mode'];
  /** The sections of git's output for files with reviewable text. UTF-16 files are transcoded to UTF-8 first. */
  patch: Buffer;
  /**
   * Coverage of the changed files outside `patch`, and a `reviewed` entry for each transcoded file. Other entries for
   * files in `patch` are ignored, so a run's complete coverage is accepted.
   */
  leftOut: FileCoverage[];
}

/** Files that git had not diffed when the limit was reached are ranked by the size of their content. */
function createPatchSizeError(
  files: readonly ChangedFile[],
  leftOut: readonly FileCoverage[],
  { sectionSizes }: TextPatch,
  blobSizes: ReadonlyMap<string, number>,
): ChangeTooLargeError {
  const leftOutPaths = new Set(leftOut.map(({ path }) => path));
  const missed = files.filter(({ path }) => !leftOutPaths.has(path));
  const getSize = ({ path, blobs }: ChangedFile): number =>
    sectionSizes.get(path) ?? Math.max(0, ...blobs.map((blob) => blobSizes.get(blob) ?? 0));
  const largest = formatLargestPaths(
    missed.map((file) => [file.path, getSize(file)]),
    'bytes',
  );
  const reason = `the patch is larger than ${MAX_PATCH_MIB} MiB`;
  return new ChangeTooLargeError(
    `The patch is larger than ${MAX_PATCH_MIB} MiB, a fixed limit. Largest files: ${largest}. Add files to \`exclude\`, or split the change.`,
    [...leftOut, ...missed.map(({ path }): FileCoverage => ({ path, state: 'missed', reason }))],
  );
}

/** A transcoded file that git no longer reports has the same text in both commits. */
function getTranscodedCoverage(
  reasons: ReadonlyMap<string, string>,
  { reportedPaths, sectionSizes }: TextPatch,
): FileCoverage[] {
  return [...reasons].flatMap(([path, reason]): FileCoverage[] => {
    if (sectionSizes.has(path)) return [{ path, state: 'reviewed', reason }];
    return reportedPaths.has(path) ? [] : [{ path, state: 'unreviewable', reason: `no changed text: ${reason}` }];
  });
}

/** Diffs two locally available commits. Excluded files are never read, diffed or fetched. */
export async function computeCommitDiff(
  repository: Repository,
  { baseSha, headSha }: Pick<CommitDiff, 'baseSha' | 'headSha'>,
  options: DiffOptions,
  signal: AbortSignal,
  knownFiles?: readonly ChangedFile[],
): Promise<CommitDiff> {
  const diffMode = options['diff-mode'];
  const diffBaseSha = diffMode === 'endpoints' ? baseSha : await findMergeBase(repository, baseSha, headSha, signal);
  const readOptions = await repository.getReadOptions(signal);
  await repository.fetchMissingTrees([diffBaseSha, headSha], signal);
  const files = knownFiles ?? (await listChangedFiles(diffBaseSha, headSha, readOptions));

  const omitted = new Map<ChangedFile, FileCoverage>();
  const findExcludingGlob = createExclusionMatcher(options.exclude);
  for (const file of files) {
    const glob = findExcludingGlob(file.path);
    if (glob) omitted.set(file, { path: file.path, state: 'excluded', reason: glob });
  }
  const selected = files.filter((file) => !omitted.has(file));
  const selectedBlobs = selected.flatMap(({ blobs }) => blobs);
  const blobSizes = await repository.fetchMissingObjects(selectedBlobs, signal);
  for (const file of selected) {
    const isOversized = file.blobs.some((blob) => (blobSizes.get(blob) ?? 0) > MAX_FILE_MIB * 2 ** 20);
    if (isOversized) omitted.set(file, await readOversizedCoverage(file, selected, readOptions));
  }
  const included = selected.filter((file) => !omitted.has(file));
  const commits = await removeFiles([diffBaseSha, headSha], [...omitted.keys()], readOptions);
  const rawPatch = await readPatch(commits, options['context-lines'], readOptions);

  const utf16Candidates = rawPatch.patch ? included.filter(({ path }) => rawPatch.utf16Candidates.has(path)) : [];
  const transcoded = await transcodeUtf16Files(commits, utf16Candidates, blobSizes, readOptions);
  const { reasons } = transcoded;
  const textPatch =
    reasons.size > 0 ? await readPatch(transcoded.commits, options['context-lines'], readOptions) : rawPatch;
  const { patch } = textPatch;
  const leftOut = [...omitted.values(), ...textPatch.unreviewable];
  if (!patch) throw createPatchSizeError(included, leftOut, textPatch, blobSizes);
  const unreportedFile = included.find((file) => !rawPatch.reportedPaths.has(file.path));
  if (unreportedFile)
    throw new ReviewFailure('git_error', `Git's patch lacks the changed file ${JSON.stringify(unreportedFile.path)}.`);
  return {
    baseSha,
    headSha,
    diffBaseSha,
    diffMode,
    patch,
    leftOut: [...leftOut, ...getTranscodedCoverage(reasons, textPatch)],
  };
}
