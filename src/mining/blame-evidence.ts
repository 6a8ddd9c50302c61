// The SZZ step: which commits last changed the lines that a fix removes, and the lines around its edits.
import { parseHunkLines } from '../diff/patch.ts';
import { type BlamedLine, blameRanges } from '../git/history.ts';
import type { GitOptions } from '../git/run-git.ts';
import { type Edit, type EditedFile, isCodeLine } from './fix-diff.ts';

/** What blame says about one commit. A proximity is 1 / the distance from the nearest edit, in lines of code. */
export interface BlameEvidence {
  removesCode: boolean;
  removesComment: boolean;
  replacementProximity: number;
  insertionProximity: number;
  /** The commit's line that is most closely involved in the fix, and the strength of that involvement. */
  location: BlamedLine;
  locationWeight: number;
}

const NEIGHBOUR_LINES = 40;
const MAX_BLAMED_FILES = 20;
const MAX_EDITS_PER_FILE = 100;

/** False for a new or empty file, a submodule, and a path that is not UTF-8, which no argument can name. */
function isBlameable({ file }: EditedFile): boolean {
  if (file.header.includes(' 160000\n') || /\\[23]\d\d/.test(file.oldPath)) return false;
  return file.hunks.slice(0, 1).some((hunk) => parseHunkLines(hunk).some(({ kind }) => kind !== 'added'));
}

function addEditEvidence(evidence: Map<string, BlameEvidence>, edit: Edit, lines: Map<number, BlamedLine>): void {
  const getEvidence = (location: BlamedLine, locationWeight: number): BlameEvidence => {
    const entry = evidence.get(location.sha) ?? {
      ...{ removesCode: false, removesComment: false, replacementProximity: 0, insertionProximity: 0 },
      ...{ location, locationWeight },
    };
    if (locationWeight > entry.locationWeight) Object.assign(entry, { location, locationWeight });
    evidence.set(location.sha, entry);
    return entry;
  };
  const end = edit.oldStart + edit.removed.length;
  const hasCode = [...edit.removed, ...edit.added].some(isCodeLine);
  for (let lineNumber = edit.oldStart; lineNumber < end; lineNumber++) {
    const line = lines.get(lineNumber);
    if (line && (!hasCode || isCodeLine(line.text))) getEvidence(line, 2).removesCode = true;
    else if (line) getEvidence(line, 0.4).removesComment = true;
  }
  const proximityKey = edit.removed.length > 0 ? 'replacementProximity' : 'insertionProximity';
  for (const [first, step] of [
    [edit.oldStart - 1, -1],
    [end, 1],
  ] as const) {
    let distance = 0;
    for (let offset = 0; offset < NEIGHBOUR_LINES; offset++) {
      const line = lines.get(first + step * offset);
      if (!line || !isCodeLine(line.text)) continue;
      const proximity = 1 / ++distance;
      const entry = getEvidence(line, proximity);
      entry[proximityKey] = Math.max(entry[proximityKey], proximity);
    }
  }
}

/** Blames `files` at `parentSha`, and returns the evidence by commit SHA. */
export async function collectBlameEvidence(
  parentSha: string,
  files: readonly EditedFile[],
  options: GitOptions,
): Promise<Map<string, BlameEvidence>> {
  const evidence = new Map<string, BlameEvidence>();
  for (const { file, edits: allEdits } of files.filter(isBlameable).slice(0, MAX_BLAMED_FILES)) {
    const edits = allEdits.slice(0, MAX_EDITS_PER_FILE);
    const ranges = edits.map(
      ({ oldStart, removed }) =>
        [Math.max(1, oldStart - NEIGHBOUR_LINES), oldStart + removed.length + NEIGHBOUR_LINES] as const,
    );
    const lines = await blameRanges(parentSha, file.oldPath, ranges, options);
    for (const edit of edits) addEditEvidence(evidence, edit, lines);
  }
  return evidence;
}
