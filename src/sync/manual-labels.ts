import { existsSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { type Dataset, getImplicitAuthorName, MANUAL_LABELS_FILE } from '../dataset/index.ts';
import { normalizeFieldName, splitNonBlankLines } from '../dataset/manual-labels.ts';
import { IMPLICIT_AUTHOR_SUFFIX } from '../labels/aliases.ts';
import { extractRunId, listFindingIds } from '../records/ids.ts';
import { writeFileAtomically } from '../util/atomic-file.ts';
import { formatCount } from '../util/text.ts';
import { captureRecordError, readIntactRuns, type SyncContext } from './context.ts';
import type { BranchFile } from './data-branch.ts';

// Three-way merge of triage.ndjson, the only file of a dataset that is edited manually. A line without `author` is
// unchanged in the dataset where it was written, and gets that user's name on the branch and in other datasets, so that
// conflicting lines of two users resolve to a dispute everywhere.

/** The author of lines that reached the branch without one, from release 1.0.0 or through a plain git push. */
const UNKNOWN_AUTHOR = 'unknown';

const formatAuthorField = (name: string): string => `,"author":${JSON.stringify(name + IMPLICIT_AUTHOR_SUFFIX)}}`;

/** False for a line that is not a JSON object, which the reader reports. */
function isMissingAuthor(line: string): boolean {
  try {
    const fields = Object.entries(JSON.parse(line));
    return (
      line.startsWith('{') &&
      !fields.some(([name, value]) => normalizeFieldName(name) === 'author' && String(value ?? '').trim())
    );
  } catch {
    return false;
  }
}

export function addAuthor(line: string, name = UNKNOWN_AUTHOR): string {
  return isMissingAuthor(line) ? line.slice(0, -1) + formatAuthorField(name) : line;
}

export function removeAuthor(line: string, name: string): string {
  const field = formatAuthorField(name);
  return line.endsWith(field) ? `${line.slice(0, -field.length)}}` : line;
}

interface LineVersions {
  /** The branch's lines at the previous merge. */
  base: readonly string[];
  local: readonly string[];
  remote: readonly string[];
  /** The lines that this dataset pushed. */
  own: ReadonlySet<string>;
}

/** Prefixes each line with its occurrence number. A repeated line is meaningful: it restores an earlier label. */
function addOccurrenceNumbers(lines: readonly string[]): Set<string> {
  const counts = new Map<string, number>();
  return new Set(lines.map((line) => `${counts.set(line, (counts.get(line) ?? 0) + 1).get(line)} ${line}`));
}

const removeOccurrenceNumber = (key: string): string => key.slice(key.indexOf(' ') + 1);

const areLinesEqual = (a: readonly string[], b: readonly string[]): boolean =>
  a.length === b.length && a.every((line, index) => line === b[index]);

/** The multiset difference of `after` and `before`. */
export function getAddedLines(before: readonly string[], after: readonly string[]): string[] {
  const previousKeys = addOccurrenceNumbers(before);
  return [...addOccurrenceNumbers(after)].filter((key) => !previousKeys.has(key)).map(removeOccurrenceNumber);
}

/**
 * Keeps the lines added on either side, local ones last so that they take precedence. Only `own` lines can be deleted:
 * any other line that is missing from `local` is restored, and counted in `restoredCount`.
 */
export function mergeLines(versions: LineVersions): { lines: string[]; restoredCount: number } {
  const [base, local, remote] = [
    addOccurrenceNumbers(versions.base),
    addOccurrenceNumbers(versions.local),
    addOccurrenceNumbers(versions.remote),
  ];
  const deletedLocally = new Set([...remote].filter((key) => base.has(key) && !local.has(key)));
  const isOwn = (key: string): boolean => versions.own.has(removeOccurrenceNumber(key));
  const restoredCount = [...deletedLocally].filter((key) => !isOwn(key)).length;
  if (restoredCount === 0 && areLinesEqual(versions.base, versions.remote))
    return { lines: [...versions.local], restoredCount };
  const retained = [...remote].filter((key) => !(deletedLocally.has(key) && isOwn(key)));
  const added = [...local].filter((key) => !base.has(key) && !remote.has(key));
  return { lines: [...retained, ...added].map(removeOccurrenceNumber), restoredCount };
}

/** Stored in the store directory. Without it, the merge deletes no line. */
interface MergeState {
  commit: string | null;
  base: string[];
  own: string[];
  /** The author of local lines without `author`. Stored, so that a change of `user.name` does not affect it. */
  author?: string;
}

interface ManualLabelChange {
  content: Buffer;
  lines: number;
  /** To be called once `commit` is on the branch. */
  recordPush(commit: string): void;
}

/**
 * Builds the branch's next version, without new lines on withheld runs. Returns null if the branch would not change.
 */
type ManualLabelChangeBuilder = (isRunShared: (runId: string) => boolean) => ManualLabelChange | null;

const splitLines = (text: string): string[] => splitNonBlankLines(text).map(({ value }) => value);
const joinLines = (lines: readonly string[]): string => lines.map((line) => `${line}\n`).join('');
const countChangedLines = (a: string[], b: string[]): number => getAddedLines(a, b).length + getAddedLines(b, a).length;

/** Returns the run id of each line. Throws on an invalid line, which would fail every command in every clone. */
function readLabelledRunIds(dataset: Dataset): string[] {
  const findingIds = new Set(readIntactRuns(dataset).flatMap(listFindingIds));
  return dataset.readManualLabels(findingIds).map(({ findingId }) => extractRunId(findingId));
}

/** Merges the branch's lines into the local file. Returns null if there is nothing to push. */
export async function mergeManualLabels(
  context: SyncContext,
  files: readonly BranchFile[],
): Promise<ManualLabelChangeBuilder | null> {
  const { dataset, branch, storeDirectory, host, result } = context;
  const stateFile = path.join(storeDirectory, 'typed-lines.json');
  const objectId = files.find((entry) => entry.path === MANUAL_LABELS_FILE && entry.isRegularFile)?.objectId;
  if (!objectId && !dataset.hasRecord(MANUAL_LABELS_FILE)) return null;
  const branchLines = objectId ? splitLines(String((await branch.readBlobs([objectId])).get(objectId))) : [];
  const state: MergeState = existsSync(stateFile)
    ? JSON.parse(readFileSync(stateFile, 'utf8'))
    : { commit: null, base: [], own: [] };
  const author = state.author ?? getImplicitAuthorName(dataset.directory, host);
  const saveState = (nextState: MergeState): void =>
    writeFileAtomically(stateFile, JSON.stringify({ ...nextState, author }));
  const ownLines = new Set(state.own);
  const attributeBranchLine = (line: string): string => addAuthor(line, ownLines.has(line) ? author : undefined);
  const remote = branchLines.map(attributeBranchLine);
  // If the branch was deleted or rewound, lines that it lacks do not count as remote deletions.
  const isFastForward = state.commit && result.commit && (await branch.isDescendant(result.commit, state.commit));

  // No `await` between this read and the write, so that a concurrent save in an editor is not overwritten.
  const fileLines = dataset.hasRecord(MANUAL_LABELS_FILE)
    ? captureRecordError(context, () => splitLines(dataset.readManualLabelText()))
    : [];
  if (!fileLines) return null;
  // Until `state.author` is set, the file may contain other users' lines without `author`.
  const pulledLines = new Set(state.author ? [] : [...state.base, ...branchLines]);
  const local = fileLines.map((line) => (pulledLines.has(line) ? attributeBranchLine(line) : addAuthor(line, author)));
  const base = isFastForward && dataset.hasRecord(MANUAL_LABELS_FILE) ? state.base.map(attributeBranchLine) : [];
  const { lines, restoredCount } = mergeLines({
    base,
    local,
    remote,
    own: new Set(state.own.map(attributeBranchLine)),
  });
  const mergedFileLines = lines.map((line) => removeAuthor(line, author));
  if (!areLinesEqual(mergedFileLines, fileLines)) dataset.writeManualLabels(joinLines(mergedFileLines));
  result.pulled.lines += countChangedLines(local, lines);
  if (result.commit !== state.commit || !state.author) saveState({ ...state, commit: result.commit, base: remote });
  if (restoredCount > 0) {
    host.notify(
      `Restored ${formatCount(restoredCount, 'line')} of ${path.join(dataset.directory, MANUAL_LABELS_FILE)} that another dataset added. To override one, add a line with "settles":true.`,
    );
  }

  const reattributedLineCount = branchLines.filter((line) => ownLines.has(line) && addAuthor(line) !== line).length;
  if (areLinesEqual(lines, remote) && reattributedLineCount === 0) return null;
  const runIds = captureRecordError(context, () => readLabelledRunIds(dataset));
  if (!runIds) return null;
  const remoteLines = new Set(remote);
  return (isRunShared) => {
    const shared = lines.filter((line, index) => remoteLines.has(line) || isRunShared(runIds[index] ?? ''));
    if (shared.length < lines.length) result.unpublished++;
    if (areLinesEqual(shared, remote) && reattributedLineCount === 0) return null;
    return {
      content: Buffer.from(joinLines(shared)),
      lines: countChangedLines(remote, shared) + reattributedLineCount,
      recordPush: (commit) =>
        saveState({ commit, base: shared, own: [...state.own, ...getAddedLines(remote, shared)] }),
    };
  };
}
