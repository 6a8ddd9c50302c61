import type { Dataset } from '../dataset/index.ts';
import { type ArtifactCursor, compareCursors } from '../github/artifact-download.ts';
import { HOUR_MS, parseTimestamp } from '../github/repository.ts';
import { type Checkpoint, SCHEMA_VERSION } from '../records/types.ts';

const LIST_NAMES = ['artifacts', 'jobs', 'threads', 'conversation'] as const;
type ListName = (typeof LIST_NAMES)[number];

/** Re-read before each checkpoint, because GitHub can add an item to a list late and out of order. */
const OVERLAP_MS = HOUR_MS;

export interface CollectCursor {
  /** The time from which to read `list`. `defaultTime` applies if there is no checkpoint. */
  getStartTime(list: ListName, defaultTime: number): number;
  advanceList(list: ListName, time: number): void;
  /** Where to resume the list of artifacts. */
  artifactCursor: ArtifactCursor | null;
  /** Every artifact up to `cursor` is collected. */
  advanceArtifacts(cursor: ArtifactCursor): void;
  /** The list was read to its end, so the next collect with this `since` starts again. */
  finishArtifacts(): void;
  /** Writes a checkpoint if any position advanced. Call it only after the collected records are written. */
  save(): void;
}

export function loadCursor(
  dataset: Dataset,
  key: Pick<Checkpoint, 'repository' | 'scope'>,
  since: string | null,
): CollectCursor {
  const checkpoints = dataset.readRows('checkpoints').filter(({ repository }) => repository === key.repository);
  const scopeRows = checkpoints.filter(({ scope }) => scope === key.scope);
  const timesByList = new Map(
    LIST_NAMES.map((list) => [list, scopeRows.reduce((latest, row) => Math.max(latest, parseTimestamp(row[list])), 0)]),
  );
  let cursor = scopeRows
    .flatMap((row) => row.artifactCursor ?? [])
    .sort(compareCursors)
    .at(-1);
  // An interrupted `since` has its own scope, whose last row is the position to resume from.
  const sinceScope = `${key.scope} ${since}`;
  let savedSinceCursor = checkpoints.findLast(({ scope }) => scope === sinceScope)?.artifactCursor;
  let sinceCursor = savedSinceCursor;
  let hasAdvanced = false;
  // A `since` later than the checkpoint skips items, so it must not advance the checkpoint.
  const isAfterGap = (list: ListName): boolean => parseTimestamp(since) > (timesByList.get(list) ?? 0);
  const advanceList = (list: ListName, time: number): void => {
    if (time <= (timesByList.get(list) ?? 0) || isAfterGap(list)) return;
    timesByList.set(list, time);
    hasAdvanced = true;
  };
  const createRow = (scope: string, artifactCursor: ArtifactCursor | undefined): Checkpoint => {
    const times = [...timesByList].map(([list, time]) => [list, time ? new Date(time).toISOString() : null]);
    return { schemaVersion: SCHEMA_VERSION, ...key, scope, ...Object.fromEntries(times), artifactCursor };
  };
  return {
    getStartTime: (list, defaultTime) =>
      since ? parseTimestamp(since) : Math.max(0, (timesByList.get(list) || defaultTime) - OVERLAP_MS),
    advanceList,
    artifactCursor: (since ? sinceCursor : cursor) ?? null,
    advanceArtifacts(nextCursor) {
      if (since) sinceCursor = nextCursor;
      if (isAfterGap('artifacts') || (cursor && compareCursors(nextCursor, cursor) <= 0)) return;
      advanceList('artifacts', nextCursor.time);
      cursor = nextCursor;
      hasAdvanced = true;
    },
    finishArtifacts() {
      sinceCursor = undefined;
    },
    save() {
      const rows = hasAdvanced ? [createRow(key.scope, cursor)] : [];
      if (sinceCursor !== savedSinceCursor) rows.push(createRow(sinceScope, sinceCursor));
      dataset.addCheckpoints(rows);
      hasAdvanced = false;
      savedSinceCursor = sinceCursor;
    },
  };
}
