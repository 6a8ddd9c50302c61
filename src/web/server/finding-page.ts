import { readRunPatch } from '../../dataset/index.ts';
import { type PatchFile, parseHunk, parseHunkLines, parsePatch } from '../../diff/patch.ts';
import { type Change, formatChange } from '../../labels/changes.ts';
import type { LabelledFinding, LabelledRun } from '../../labels/resolve.ts';
import { groupDuplicates } from '../../matching/index.ts';
import { computeSha256 } from '../../records/ids.ts';
import { getAnchoredPath } from '../../records/run.ts';
import type { Finding, Run } from '../../records/types.ts';
import { replaceControlCharacters, truncateText } from '../../util/text.ts';
import type { DiffRow } from './protocol.ts';

const TARGET_PAGE_SIZE = 100;
const MAX_PAGE_SIZE = 200;
const NEARBY_LINES = 10;

export type DiffFile = Pick<PatchFile, 'path' | 'hunks'>;
export type ReviewedChange = Change<LabelledRun>;

/** The findings that are shown together: all of a change's, or one chunk if it has more than `MAX_PAGE_SIZE`. */
export interface FindingPage {
  change: ReviewedChange;
  title: string;
  findings: LabelledFinding[];
}

/** Hashes an id, so that the client cannot derive the run, the reviewer or the time from it. */
export const computeOpaqueId = (id: string): string => computeSha256(id).slice(0, 16);

const compareStrings = (a: string, b: string): number => Number(a > b) - Number(a < b);

/** Orders by location, then by fingerprint. Run order or answer order would reveal the reviewer or its severity. */
function compareByLocation(a: LabelledFinding, b: LabelledFinding): number {
  return (
    compareStrings(a.finding.path ?? '', b.finding.path ?? '') ||
    (a.finding.line ?? 0) - (b.finding.line ?? 0) ||
    compareStrings(a.fingerprint, b.fingerprint)
  );
}

const areDistant = (a: Finding, b: Finding): boolean =>
  a.path !== b.path || (b.line ?? 0) - (a.line ?? 0) > NEARBY_LINES;

/** Splits between distant locations where possible, so that duplicates stay in one chunk. */
function chunkFindings(findings: LabelledFinding[]): LabelledFinding[][] {
  const chunks: LabelledFinding[][] = [];
  let chunk: LabelledFinding[] = [];
  for (const next of findings.sort(compareByLocation)) {
    const isFull =
      chunk.length >= TARGET_PAGE_SIZE && areDistant((chunk.at(-1) as LabelledFinding).finding, next.finding);
    if (isFull || chunk.length === MAX_PAGE_SIZE) {
      chunks.push(chunk);
      chunk = [];
    }
    chunk.push(next);
  }
  return [...chunks, chunk];
}

/** Pages the findings of `selectedRuns`. `change` keeps all its runs, since labels and links are resolved across them. */
export function paginateChange(change: ReviewedChange, selectedRuns: readonly LabelledRun[]): FindingPage[] {
  const title = formatChange(change);
  const findings = selectedRuns.flatMap((member) => member.findings);
  if (findings.length <= MAX_PAGE_SIZE) return [{ change, title, findings }];
  return chunkFindings(findings).map((chunk, index, { length }) => ({
    change,
    title: `${title}, part ${index + 1} of ${length}`,
    findings: chunk,
  }));
}

const MAX_LINE_LENGTH = 2000;
const GAP_ROW: DiffRow = { kind: 'gap', oldLine: null, newLine: null, text: '' };

/** A type change appears in a patch as a deletion and an addition; findings refer to the addition. */
const getPatchSize = ({ status, bytes }: PatchFile): number => (status === 'deleted' ? 0 : bytes.length);

/**
 * Merges the patches of all runs, taking the largest version of each file. A run's own patch could identify its
 * reviewer by context size or excluded files.
 */
export function readMergedDiff({ runs }: ReviewedChange): PatchFile[] {
  const mergedDigests = new Set<string | null>();
  const largestByPath = new Map<string, PatchFile>();
  for (const { run, directory } of runs) {
    const patch = run.patchSha256 && mergedDigests.has(run.patchSha256) ? null : readRunPatch(directory);
    if (!patch) continue;
    mergedDigests.add(run.patchSha256);
    for (const file of parsePatch(patch.content)) {
      const largest = largestByPath.get(file.path);
      if (!largest || getPatchSize(file) > getPatchSize(largest)) largestByPath.set(file.path, file);
    }
  }
  return [...largestByPath.values()].sort((a, b) => (a.path < b.path ? -1 : 1));
}

export function buildDiffRows({ hunks }: DiffFile): DiffRow[] {
  return hunks.flatMap((hunk, index) => {
    const rows = parseHunkLines(hunk).map(({ kind, oldLine, newLine, text }) => ({
      kind,
      oldLine,
      newLine,
      text: replaceControlCharacters(truncateText(text.replace(/\r$/, ''), MAX_LINE_LENGTH)),
    }));
    return index > 0 ? [GAP_ROW, ...rows] : rows;
  });
}

export interface LayoutEntry {
  id: string;
  group: number;
  labelled: LabelledFinding;
  run: Run;
  /** An index into the layout's `files`, or null if neither the diff nor a comment's hunk has the finding's file. */
  file: number | null;
}

/** The label-independent data of a page. */
export interface PageLayout {
  entries: LayoutEntry[];
  /** The first `diffFileCount` are the change's diff. Each of the others is the hunk of an imported comment. */
  files: DiffFile[];
  diffFileCount: number;
}

const groupsByPage = new WeakMap<FindingPage, LabelledFinding[][]>();

/** Partitions the findings of `page` into groups of likely duplicates. */
export function getDuplicateGroups(page: FindingPage): LabelledFinding[][] {
  let groups = groupsByPage.get(page);
  if (!groups) {
    const placed = page.findings.toSorted(compareByLocation).map((labelled) => ({ ...labelled.finding, labelled }));
    groups = groupDuplicates(placed).map((members) => members.map(({ labelled }) => labelled));
    groupsByPage.set(page, groups);
  }
  return groups;
}

function buildLayout(page: FindingPage, diffFiles: readonly DiffFile[]): PageLayout {
  const files = [...diffFiles];
  const fileIndexes = new Map<string | null, number>(files.map(({ path }, index) => [path, index]));
  const addHunkFile = ({ path, source }: Finding): number | null =>
    path && source?.hunk ? files.push({ path, hunks: [parseHunk(Buffer.from(source.hunk))] }) - 1 : null;
  const runs = new Map(page.change.runs.map(({ run }) => [run.runId, run]));
  const entries = getDuplicateGroups(page).flatMap((members, group) =>
    members.map((labelled) => ({
      id: computeOpaqueId(labelled.finding.findingId),
      group,
      labelled,
      run: runs.get(labelled.finding.runId) as Run,
      file: fileIndexes.get(getAnchoredPath(labelled.finding)) ?? addHunkFile(labelled.finding),
    })),
  );
  return { entries, files, diffFileCount: diffFiles.length };
}

/** Caches the layout of one page only, since patches can be large. */
export function createLayoutCache(): (page: FindingPage) => PageLayout {
  let last: (PageLayout & { part: FindingPage }) | undefined;
  return (page) => {
    if (last?.part !== page) {
      const diffFiles =
        last?.part.change === page.change ? last.files.slice(0, last.diffFileCount) : readMergedDiff(page.change);
      last = { part: page, ...buildLayout(page, diffFiles) };
    }
    return last;
  };
}
