import { type Hunk, type PatchFile, parseHunkLines, parsePatch } from '../diff/patch.ts';
import { ReviewFailure } from '../records/reasons.ts';
import { groupBy } from '../util/collections.ts';
import { type ChangedFile, createCommitPairs, listChangedFilesByRange, MAX_FILE_MIB } from './changed-files.ts';
import type { Repository } from './repository.ts';
import { type GitOptions, runGitOrThrow } from './run-git.ts';

/** Inclusive line numbers of `path` in the commit `from`, to compare with the commit `to`. */
export interface LineRange {
  from: string;
  to: string;
  path: string;
  startLine: number;
  endLine: number;
}

const DIFF_FLAGS = ['-r', '-p', '--text', '--unified=0', '--find-renames=50%', '--diff-filter=a'];
/** Content lines start with a marker, so they cannot match. */
const COMMIT_HEADER = /(?<=^|\n)[0-9a-f]{40,64}\n/;
/** With more added files than this, a deleted file is not checked for a rename, and its ranges are unknown. */
const MAX_RENAME_CANDIDATES = 200;

/** True if `hunk`, which has no context lines, removes a line of the range or inserts between two of its lines. */
function isRangeChangedByHunk({ startLine, endLine }: Pick<LineRange, 'startLine' | 'endLine'>, hunk: Hunk): boolean {
  const removedCount = parseHunkLines(hunk).filter(({ kind }) => kind === 'removed').length;
  return hunk.oldStart <= endLine && hunk.oldStart + removedCount > startLine;
}

/** The changed files among `paths` and their possible rename targets. Null if there are too many of those. */
function selectFilesToDiff(files: readonly ChangedFile[], paths: ReadonlySet<string>): ChangedFile[] | null {
  const selected = files.filter(({ path, isInBase }) => isInBase && paths.has(path));
  if (selected.every(({ blobs }) => blobs.length === 2)) return selected;
  const addedFiles = files.filter(({ isInBase }) => !isInBase);
  return addedFiles.length > MAX_RENAME_CANDIDATES ? null : [...selected, ...addedFiles];
}

/** Diffs all of `fileLists` in one process, without context lines or added files. */
async function diffFileLists(fileLists: readonly ChangedFile[][], options: GitOptions): Promise<PatchFile[][]> {
  const input = (await createCommitPairs(fileLists, options)).map(([from, to]) => `${to} ${from}\n`).join('');
  const output = await runGitOrThrow(['diff-tree', '--stdin', '--always', ...DIFF_FLAGS], { ...options, input });
  const patches = output.toString('latin1').split(COMMIT_HEADER).slice(1);
  if (patches.length === fileLists.length) return patches.map((patch) => parsePatch(Buffer.from(patch, 'latin1')));
  throw new ReviewFailure('git_error', `git diff-tree compared ${patches.length} of ${fileLists.length} changes.`);
}

/**
 * Maps each of `ranges` to whether its lines were modified or deleted. Follows renames. A range is absent if that cannot
 * be determined within the size limits. The commits must be available locally, unless `from` equals `to`.
 */
export async function findChangedLineRanges(
  repository: Repository,
  ranges: readonly LineRange[],
  signal: AbortSignal,
): Promise<Map<LineRange, boolean>> {
  const results = new Map(ranges.filter(({ from, to }) => from === to).map((range) => [range, false]));
  const pendingRanges = ranges.filter((range) => !results.has(range));
  const groups = [...groupBy(pendingRanges, ({ from, to }) => `${from} ${to}`).values()] as [
    LineRange,
    ...LineRange[],
  ][];
  if (groups.length === 0) return results;
  const commitPairs = groups.map(([range]) => range);
  await repository.fetchMissingTrees([...new Set(commitPairs.flatMap(({ from, to }) => [from, to]))], signal);
  const options = await repository.getReadOptions(signal);
  const listings = await listChangedFilesByRange(commitPairs, options).catch((error) => {
    if (error instanceof ReviewFailure && error.code === 'too_large') return [];
    throw error;
  });
  const selections = listings.map((files, index) =>
    selectFilesToDiff(files, new Set(groups[index]?.map(({ path }) => path))),
  );
  const blobs = selections.flatMap((files) => files?.flatMap((file) => file.blobs) ?? []);
  const blobSizes = await repository.fetchMissingObjects(blobs, signal);
  const isOversized = (file: ChangedFile): boolean =>
    file.blobs.some((blob) => (blobSizes.get(blob) ?? 0) > MAX_FILE_MIB * 2 ** 20);

  const comparisons = groups.flatMap((group, index) => {
    const files = selections[index];
    return files && !files.some(isOversized) ? [{ group, files }] : [];
  });
  const sectionLists = await diffFileLists(
    comparisons.map(({ files }) => files),
    options,
  );
  for (const [index, { group }] of comparisons.entries()) {
    for (const range of group) {
      const hunks = sectionLists[index]?.flatMap((file) => (file.oldPath === range.path ? file.hunks : [])) ?? [];
      results.set(
        range,
        hunks.some((hunk) => isRangeChangedByHunk(range, hunk)),
      );
    }
  }
  return results;
}
