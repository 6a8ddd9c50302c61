import { randomBytes } from 'node:crypto';
import type { Author, Defect, Run, TriageRow } from '../records/types.ts';
import { groupBy } from '../util/collections.ts';
import type { Change } from './changes.ts';
import { buildRowMetadata, getAuthorKey, getLatestRowPerAuthor } from './label.ts';
import { sortRows } from './row-order.ts';

export type DefectDetails = Pick<Defect, 'path' | 'line' | 'title' | 'description' | 'severity' | 'origin'>;
export type ChangeRef = Pick<Change<unknown>, 'headSha' | 'url'>;

export const getChangeRef = ({ headSha, imported }: Run): ChangeRef => ({ headSha, url: imported?.url ?? null });

/** The id is random, so datasets can be merged, and starts with a letter, so spreadsheets do not parse it as a number. */
export function buildNewDefect({ headSha, url }: ChangeRef, details: DefectDetails, author: Author): Defect {
  const defectId = `d-${randomBytes(6).toString('hex')}`;
  return { defectId, headSha, ...(url && { changeUrl: url }), ...details, ...buildRowMetadata(author) };
}

/** Whether reviewset generated `defectId`. Any other id is a user-defined name, scoped to one commit. */
export const isGeneratedDefectId = (defectId: string): boolean =>
  /^(d-[0-9a-f]{8,}|[a-z]+-[0-9a-f]{16})$/i.test(defectId);

/** The resolved state of all defect rows. */
export interface Defects {
  /** The defects that are neither merged into another nor withdrawn, by id. */
  active: ReadonlyMap<string, Defect>;
  /** Follows `mergedInto` to the end. An id without a row is returned unchanged. */
  getCanonicalId(defectId: string): string;
  /** The active defects with the change's head SHA or, if either SHA is unknown, its URL. */
  listInChange(change: Pick<Change<unknown>, 'headSha' | 'url'>): readonly Defect[];
  /** The rows of one defect, oldest first. */
  getRows(defectId: string): readonly Defect[];
  /** The ids that `mergeDuplicates` merged implicitly with `defectId`. */
  getDuplicateIds(defectId: string): string[];
}

function computeCanonicalIds(latestById: ReadonlyMap<string, Defect>): Map<string, string> {
  const canonicalIds = new Map<string, string>();
  for (const startId of latestById.keys()) {
    if (!latestById.get(startId)?.mergedInto) continue;
    const visitedIds = new Set<string>();
    let id = startId;
    // Concurrent merges can form a cycle. The first id that is visited twice becomes canonical.
    while (!canonicalIds.has(id) && !visitedIds.has(id)) {
      visitedIds.add(id);
      const target = latestById.get(id)?.mergedInto;
      if (target && latestById.has(target)) id = target;
    }
    const canonical = canonicalIds.get(id) ?? id;
    for (const merged of visitedIds) canonicalIds.set(merged, canonical);
  }
  return canonicalIds;
}

/** `origin: independent` is preserved regardless of the direction of the merge. */
function mergeOrigin(canonical: Defect, merged: Defect): Defect {
  if (canonical.origin === 'independent' || merged.origin !== 'independent') return canonical;
  return { ...canonical, origin: merged.origin, set: merged.set, contributors: merged.contributors };
}

/** Equal for two records of one defect. Case, spacing and final punctuation of the title are ignored. */
export function computeDuplicateKey({ headSha, changeUrl, path, line, title, description, origin }: Defect): string {
  const words = (title ?? description ?? '').normalize('NFKC').toLowerCase().split(/\s+/).filter(Boolean);
  const text = words.join(' ').replace(/ ?[.!]$/, '');
  return JSON.stringify([headSha ?? changeUrl, path?.replaceAll('\\', '/').replace(/^\.\//, ''), line, text, origin]);
}

/** Reverts each undo of a defect that a finding still links to, directly or through a merge. */
function restoreLinkedDefects(latestById: Map<string, Defect>, getTriageRows: () => readonly TriageRow[]): void {
  // Release 1.0 wrote no `keepIfLinked`: its undo was a withdrawal with `origin: reviewer` and no `supersedes`.
  const undoneDefects = [...latestById.values()].filter(
    (row) => row.withdrawn && (row.keepIfLinked ?? (row.origin === 'reviewer' && !row.supersedes)),
  );
  if (undoneDefects.length === 0) return;
  const canonicalIds = computeCanonicalIds(latestById);
  const currentLinks = [...groupBy(getTriageRows(), (row) => row.findingId).values()]
    .flatMap((rows) => getLatestRowPerAuthor(sortRows(rows), 'defectIds'))
    .flatMap((row) => (row.defectIds ?? []).map((id) => ({ defectId: canonicalIds.get(id) ?? id, row })));
  const linksByDefect = groupBy(currentLinks, (link) => link.defectId);
  for (const { withdrawn, keepIfLinked, ...defect } of undoneDefects) {
    const isLinked = linksByDefect
      .get(defect.defectId)
      ?.some(({ row }) => keepIfLinked || getAuthorKey(row) !== getAuthorKey(defect));
    if (isLinked) latestById.set(defect.defectId, defect);
  }
}

/** Merges defects that were recorded twice into the one with the lowest id. Returns the groups of ids. Skips published sets. */
function mergeDuplicates(latestById: Map<string, Defect>): string[][] {
  const candidates = [...latestById.values()].filter(
    (row) =>
      !row.withdrawn &&
      !row.mergedInto &&
      !row.set &&
      isGeneratedDefectId(row.defectId) &&
      (row.title ?? row.description),
  );
  const groups = [...groupBy(candidates, computeDuplicateKey).values()].filter((group) => group.length > 1);
  return groups.map((group) => {
    const ids = group.map((row) => row.defectId).sort();
    for (const row of group) if (row.defectId !== ids[0]) latestById.set(row.defectId, { ...row, mergedInto: ids[0] });
    return ids;
  });
}

/** `rows` are in the order read. `getTriageRows` is called only if the creation of a defect was undone. */
export function resolveDefects(rows: readonly Defect[], getTriageRows: () => readonly TriageRow[] = () => []): Defects {
  const rowsById = groupBy(rows, (row) => row.defectId);
  const getRows = (defectId: string): readonly Defect[] => sortRows(rowsById.get(defectId) ?? []);
  const latestById = new Map(Array.from(rowsById.keys(), (defectId) => [defectId, getRows(defectId).at(-1) as Defect]));
  restoreLinkedDefects(latestById, getTriageRows);
  const duplicateGroups = mergeDuplicates(latestById);
  const getDuplicateIds = (defectId: string): string[] =>
    duplicateGroups.find((ids) => ids.includes(defectId))?.filter((id) => id !== defectId) ?? [];
  const canonicalIds = computeCanonicalIds(latestById);
  const getCanonicalId = (defectId: string): string => canonicalIds.get(defectId) ?? defectId;
  const unwithdrawnDefects = [...latestById.values()].filter(({ withdrawn }) => !withdrawn);
  const active = new Map(
    unwithdrawnDefects
      .filter(({ defectId }) => getCanonicalId(defectId) === defectId)
      .map((defect) => [defect.defectId, defect]),
  );
  for (const defect of unwithdrawnDefects) {
    const canonical = active.get(getCanonicalId(defect.defectId));
    if (canonical) active.set(canonical.defectId, mergeOrigin(canonical, defect));
  }
  const byHead = groupBy(active.values(), ({ headSha }) => headSha);
  const byUrl = groupBy(active.values(), ({ changeUrl }) => changeUrl);
  const listInChange: Defects['listInChange'] = ({ headSha, url }) => {
    const defectsByHead = (headSha && byHead.get(headSha)) || [];
    const defectsByUrl = url && byUrl.get(url)?.filter((defect) => !defect.headSha || !headSha);
    return defectsByUrl ? [...defectsByHead, ...defectsByUrl] : defectsByHead;
  };
  return { active, getCanonicalId, listInChange, getRows, getDuplicateIds };
}

/** `merged`: resolves to another defect of the change. `user-defined`: a name without an active defect row. */
type LinkStatus = 'active' | 'merged' | 'user-defined' | 'inactive' | 'other-change';

function getLinkStatus(defectId: string, change: ChangeRef, defects: Defects): LinkStatus {
  const defect = defects.active.get(defects.getCanonicalId(defectId));
  if (!defect) return isGeneratedDefectId(defectId) ? 'inactive' : 'user-defined';
  if (!defects.listInChange(change).includes(defect)) return 'other-change';
  return defect.defectId === defectId ? 'active' : 'merged';
}

/** The first of `defectIds` that is not an active defect of `change` and whose status is not in `allowedStatuses`. */
export function findInvalidLink(
  defectIds: readonly string[],
  change: ChangeRef,
  defects: Defects,
  allowedStatuses: readonly LinkStatus[] = [],
): { defectId: string; status: LinkStatus } | undefined {
  return defectIds
    .map((defectId) => ({ defectId, status: getLinkStatus(defectId, change, defects) }))
    .find(({ status }) => status !== 'active' && !allowedStatuses.includes(status));
}
