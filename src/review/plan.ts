import { hasInvalidUtf8 } from '../diff/encoding.ts';
import { createExclusionMatcher } from '../diff/exclude.ts';
import { elideNotebookImages, IMAGE_DATA_ELIDED } from '../diff/notebook.ts';
import { getUniquePaths, joinPatch, type PatchPart, splitPatch } from '../diff/parts.ts';
import { type PatchFile, parsePatch } from '../diff/patch.ts';
import type { CommitDiff } from '../git/commit-diff.ts';
import type { ReviewOptions } from '../options/review-options.ts';
import { LOSSY_DECODING } from '../records/run.ts';
import type { FileCoverage } from '../records/types.ts';

/** The parts to send, and the files that are known in advance not to be reviewed. */
export interface ReviewPlan {
  /** change.patch, and its files. */
  patch: Buffer;
  files: PatchFile[];
  parts: PatchPart[];
  /** The first part contains all of change.patch. */
  isSinglePart: boolean;
  /** Changed files that are absent from change.patch, or that the parts do not fully cover. */
  omittedFiles: Map<string, FileCoverage>;
  /** By path, the coverage `reason` of each file that is transcoded, decoded lossily or sent without its images. */
  decodingReasons: Map<string, string>;
  /** The `max-parts` that would cover the patch. */
  requiredPartCount: number;
  /** The `max-part-bytes` that would fit the longest line, or 0 if every line fits. */
  requiredPartBytes: number;
}

export const PART_LIMIT_EXCEEDED = 'beyond `max-parts`';
export const LINE_TOO_LONG = 'a line is longer than `max-part-bytes`';

/** Applies `exclude` and splits the patch into parts. Deterministic. */
export function planReview(
  change: Pick<CommitDiff, 'patch' | 'leftOut'>,
  options: Pick<ReviewOptions, 'exclude' | 'max-part-bytes' | 'max-parts'>,
): ReviewPlan {
  const omittedFiles = new Map(change.leftOut.map((entry) => [entry.path, entry]));
  // A frozen patch may have been created with fewer exclusions.
  const getMatchingGlob = createExclusionMatcher(options.exclude);
  const files: PatchFile[] = [];
  const decodingReasons = new Map<string, string>();
  const inputFiles = parsePatch(change.patch);
  for (const file of inputFiles) {
    const glob = getMatchingGlob(file.path);
    if (glob) omittedFiles.set(file.path, { path: file.path, state: 'excluded', reason: glob });
    else {
      const entry = omittedFiles.get(file.path);
      if (entry?.state === 'reviewed' && entry.reason) decodingReasons.set(file.path, entry.reason);
      if (hasInvalidUtf8(file)) decodingReasons.set(file.path, `${LOSSY_DECODING}: not valid UTF-8`);
      omittedFiles.delete(file.path);
      const sentFile = elideNotebookImages(file);
      if (sentFile !== file && !decodingReasons.has(file.path)) decodingReasons.set(file.path, IMAGE_DATA_ELIDED);
      files.push(sentFile);
    }
  }
  const parts: PatchPart[] = [];
  let [requiredPartCount, requiredPartBytes] = [0, 0];
  for (const part of splitPatch(files, options['max-part-bytes'])) {
    if (part.isOverlong) requiredPartBytes = Math.max(requiredPartBytes, part.bytes);
    else requiredPartCount++;
    const reason = part.isOverlong ? LINE_TOO_LONG : PART_LIMIT_EXCEEDED;
    if (!part.isOverlong && parts.length < options['max-parts']) parts.push(part);
    else for (const path of getUniquePaths(part.files)) omittedFiles.set(path, { path, state: 'missed', reason });
  }
  const patch = inputFiles.every((file, index) => file === files[index]) ? change.patch : joinPatch(files);
  const isSinglePart = parts[0]?.bytes === patch.length;
  return {
    patch,
    files,
    parts,
    isSinglePart,
    omittedFiles,
    decodingReasons,
    requiredPartCount,
    requiredPartBytes,
  };
}

/** Returns one entry per changed file. `getMissedReason` returns null for a file whose parts were all reviewed. */
export function buildCoverage(
  { files, omittedFiles, decodingReasons }: ReviewPlan,
  getMissedReason: (path: string) => string | null,
): FileCoverage[] {
  const sentFiles = getUniquePaths(files)
    .filter((path) => !omittedFiles.has(path))
    .map((path): FileCoverage => {
      const reason = getMissedReason(path);
      return { path, state: reason ? 'missed' : 'reviewed', reason: reason ?? decodingReasons.get(path) ?? null };
    });
  return [...omittedFiles.values(), ...sentFiles].sort((a, b) => (a.path < b.path ? -1 : 1));
}
