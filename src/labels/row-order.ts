// Causal order of rows. A row lists the ids of the rows that it supersedes; timestamps order only concurrent rows.
import { computeSha256 } from '../records/ids.ts';
import type { Author } from '../records/types.ts';
import { groupBy } from '../util/collections.ts';

export interface VersionedRow {
  author?: Author;
  at?: string;
  supersedes?: string[];
}

/** Part of the stored format. Omits `author` and `defectIds`, which readers normalise. */
const HASHED_FIELDS = [
  'at',
  'supersedes',
  'validity',
  'action',
  'severity',
  'evidence',
  'settles',
  'title',
  'withdrawn',
  'mergedInto',
];

/** Derived from the content, so rows of every release have one. Hashing `supersedes` rules out cycles. */
export function computeRowId(row: VersionedRow): string {
  return computeSha256(JSON.stringify(row, HASHED_FIELDS)).slice(0, 16);
}

/** A row without `at` takes the timestamp of the preceding row. Equal timestamps keep the input order. */
function sortByTimestamp<Row extends VersionedRow>(rows: readonly Row[]): Row[] {
  let timestamp = 0;
  const entries = rows.map((row) => {
    timestamp = Date.parse(row.at ?? '') || timestamp;
    return { row, timestamp };
  });
  return entries.sort((a, b) => a.timestamp - b.timestamp).map(({ row }) => row);
}

/** Sorts the rows of one finding, defect or alias, oldest first: a depth-first topological sort in timestamp order. */
export function sortRows<Row extends VersionedRow>(rows: readonly Row[]): readonly Row[] {
  if (rows.length < 2) return rows;
  const byTimestamp = sortByTimestamp(rows);
  if (!rows.some((row) => row.supersedes)) return byTimestamp;
  const indexesById = groupBy(byTimestamp.keys(), (index) => computeRowId(byTimestamp[index] as Row));
  const visited = new Set<number>();
  const sorted = new Set<number>();
  const stack = [...byTimestamp.keys()].reverse();
  for (let index = stack.pop(); index !== undefined; index = stack.pop()) {
    if (visited.has(index)) {
      sorted.add(index);
      continue;
    }
    visited.add(index);
    const predecessors = (byTimestamp[index]?.supersedes ?? []).flatMap((id) => indexesById.get(id) ?? []);
    stack.push(index, ...predecessors.filter((other) => !visited.has(other)).sort((a, b) => b - a));
  }
  return Array.from(sorted, (index) => byTimestamp[index] as Row);
}

/**
 * The `supersedes` field for a row that follows `seenRows`. An id is omitted only if a row of the same author lists
 * it, so the order survives a filter by author or author kind.
 */
export function buildSupersedes(seenRows: readonly VersionedRow[]): Pick<VersionedRow, 'supersedes'> {
  const datedRows = seenRows.filter((row) => row.at);
  const rowsByAuthor = groupBy(datedRows, ({ author }) => `${author?.kind} ${author?.id}`);
  const ids = [...rowsByAuthor.values()].flatMap((rows) => {
    const supersededIds = new Set(rows.flatMap((row) => row.supersedes ?? []));
    return rows.map(computeRowId).filter((id) => !supersededIds.has(id));
  });
  return ids.length > 0 ? { supersedes: [...new Set(ids)].sort() } : {};
}
