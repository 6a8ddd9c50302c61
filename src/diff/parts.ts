import { type Hunk, type PatchFile, parseHunk } from './patch.ts';

const TEST_AFFIX = /^test_|[._-](test|spec)s?$|(?<=[a-z])(Tests?|Spec)$/;
const TEST_DIRECTORY = /(^|\/)(tests?|specs?|__tests__)\//;

function classifyFile(file: PatchFile): { file: PatchFile; directory: string; stem: string; isTest: boolean } {
  const { path } = file;
  const directory = path.slice(0, path.lastIndexOf('/') + 1);
  const name = path.slice(directory.length).replace(/(?<=.)\.[^.]*$/, '');
  const stem = name.replace(TEST_AFFIX, '');
  return { file, directory, stem, isTest: stem !== name || TEST_DIRECTORY.test(directory) };
}

/**
 * Groups files with the same stem and directory (cart.c, cart.h) and their tests in any directory. Sorted by directory.
 */
function groupRelatedFiles(files: readonly PatchFile[]): PatchFile[][] {
  const classifiedFiles = files.map(classifyFile);
  const sourceDirectoriesByStem = new Map<string, Set<string>>();
  for (const { directory, stem, isTest } of classifiedFiles) {
    if (!isTest)
      sourceDirectoriesByStem.set(stem, (sourceDirectoriesByStem.get(stem) ?? new Set<string>()).add(directory));
  }
  const groups = new Map<string, PatchFile[]>();
  for (const { file, directory, stem, isTest } of classifiedFiles) {
    const sources = sourceDirectoriesByStem.get(stem);
    const [groupDirectory] = isTest && sources?.size === 1 ? sources : [directory];
    const key = `${groupDirectory}\0${stem}`;
    if (!groups.get(key)?.push(file)) groups.set(key, [file]);
  }
  return [...groups].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, group]) => group);
}

/** An upper bound on the length of the `@@` line of a split hunk. */
const RANGES_BYTES = '@@ -10000000,10000000 +10000000,10000000 @@\n'.length;
const [ADDED, REMOVED, NO_NEWLINE_MARKER] = Buffer.from('+-\\');

function formatRange(start: number, count: number): string {
  return `${count === 0 ? start - 1 : start},${count}`;
}

/** Returns the end offset of the line at `start`, including a following "No newline at end of file" marker. */
function findLineEnd(bytes: Buffer, start: number): number {
  const end = bytes.indexOf('\n', start) + 1 || bytes.length;
  return bytes[end] === NO_NEWLINE_MARKER ? findLineEnd(bytes, end) : end;
}

/**
 * Splits `hunk` at line boundaries into hunks of at most `maxBytes`, with recomputed ranges. A longer line becomes its
 * own hunk. Hunks that contain only context are dropped.
 */
export function* splitHunk(hunk: Hunk, maxBytes: number): Generator<Hunk> {
  const { bytes } = hunk;
  if (bytes.length <= maxBytes) return yield hunk;
  let { oldStart, newStart } = hunk;
  for (let start = findLineEnd(bytes, 0), end = start; start < bytes.length; start = end) {
    let [oldCount, newCount, isChanged] = [0, 0, false];
    do {
      if (bytes[end] !== ADDED) oldCount++;
      if (bytes[end] !== REMOVED) newCount++;
      isChanged ||= bytes[end] === ADDED || bytes[end] === REMOVED;
      end = findLineEnd(bytes, end);
    } while (end < bytes.length && RANGES_BYTES + findLineEnd(bytes, end) - start <= maxBytes);
    const ranges = `@@ -${formatRange(oldStart, oldCount)} +${formatRange(newStart, newCount)} @@\n`;
    if (isChanged) yield parseHunk(Buffer.concat([Buffer.from(ranges), bytes.subarray(start, end)]));
    oldStart += oldCount;
    newStart += newCount;
  }
}

/** The files, or hunks of one file, that are sent in one request. */
export interface PatchPart {
  files: PatchFile[];
  bytes: number;
  /** True if the part is a single line that exceeds the size limit. */
  isOverlong: boolean;
}

const sumBytes = (items: readonly { bytes: Buffer }[]): number =>
  items.reduce((sum, { bytes }) => sum + bytes.length, 0);
const createPart = (files: PatchFile[], isOverlong = false): PatchPart => ({
  files,
  bytes: sumBytes(files),
  isOverlong,
});

export function joinPatch(files: readonly PatchFile[]): Buffer {
  return Buffer.concat(files.map(({ bytes }) => bytes));
}

export function getUniquePaths(files: readonly PatchFile[]): string[] {
  return [...new Set(files.map(({ path }) => path))];
}

/** Next-fit bin packing: fills batches of `maxBytes` in order, and never splits a group. */
function* batchGroups<Item extends { bytes: Buffer }>(groups: Iterable<Item[]>, maxBytes: number): Generator<Item[]> {
  let [batch, availableBytes]: [Item[], number] = [[], maxBytes];
  for (const group of groups) {
    const bytes = sumBytes(group);
    if (bytes > availableBytes && batch.length > 0) {
      yield batch;
      [batch, availableBytes] = [[], maxBytes];
    }
    for (const item of group) batch.push(item);
    availableBytes -= bytes;
  }
  if (batch.length > 0) yield batch;
}

function* splitFileHunks({ hunks }: PatchFile, maxBytes: number): Generator<Hunk[]> {
  for (const hunk of hunks) for (const smallerHunk of splitHunk(hunk, maxBytes)) yield [smallerHunk];
}

function* splitFile(file: PatchFile, maxBytes: number): Generator<PatchPart> {
  // Reserves at least half of `maxBytes` for hunks, in case the header alone exceeds it.
  const availableBytes = Math.max(maxBytes - file.header.length, maxBytes / 2);
  for (const hunks of batchGroups(splitFileHunks(file, availableBytes), availableBytes)) {
    const bytes = Buffer.concat([file.header, ...hunks.map((hunk) => hunk.bytes)]);
    yield createPart([{ ...file, hunks, bytes }], sumBytes(hunks) > availableBytes);
  }
}

/**
 * Splits a patch by file, then by hunk, then by line, so that each changed line is in exactly one part. Files that need
 * several parts come last, so that one large file cannot exhaust `max-parts`. Yields lazily, since splitting a file
 * copies it.
 */
export function* splitPatch(files: readonly PatchFile[], maxBytes: number): Generator<PatchPart> {
  if (files.length === 0) return;
  if (sumBytes(files) <= maxBytes) return yield createPart([...files]);
  const groups = groupRelatedFiles(files.filter(({ bytes }) => bytes.length <= maxBytes)).flatMap((group) =>
    sumBytes(group) <= maxBytes ? [group] : group.map((file) => [file]),
  );
  for (const batch of batchGroups(groups, maxBytes)) yield createPart(batch);
  const oversizedFiles = files
    .filter(({ bytes }) => bytes.length > maxBytes)
    .sort((a, b) => a.bytes.length - b.bytes.length);
  for (const file of oversizedFiles) yield* splitFile(file, maxBytes);
}
