import type { Api, ChangeView, Filter, FindingView, QueuedChange } from '../server/protocol.ts';
import {
  getCurrentFinding,
  getCurrentGroup,
  getStartedTaskCount,
  type ShownFile,
  type State,
  state,
  updateState,
} from './state.ts';

/** A reload keeps the tab's undo stack. A duplicated tab copies sessionStorage, and must get a stack of its own. */
function createTabId(): string {
  const [navigation] = performance.getEntriesByType('navigation') as PerformanceNavigationTiming[];
  const tabId = (navigation?.type === 'reload' && sessionStorage.getItem('tabId')) || crypto.randomUUID();
  sessionStorage.setItem('tabId', tabId);
  return tabId;
}

const tabId = createTabId();

export async function callApi<Name extends keyof Api>(
  name: Name,
  request: Parameters<Api[Name]>[0],
): Promise<ReturnType<Api[Name]>> {
  const init = {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ ...request, tabId }),
  };
  const response = await fetch(`api/${name}`, init).catch(() => {
    throw new Error('reviewset is not answering. Start `reviewset triage` again, and open the URL that it prints.');
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

type Direction = 1 | -1;

const isReachable = ({ id, matches }: FindingView): boolean => matches || state.editedIds.has(id);

async function fetchFileDiff(change: ChangeView, file: number | null): Promise<ShownFile | null> {
  if (file === null || change.files.length === 0) return null;
  if (change.id === state.change?.id && file === state.diff?.file) return state.diff;
  return { file, rows: await callApi('diff', { change: change.id, file }) };
}

/** Fetches the diff first, so that the finding and its diff render in one update. */
export async function showFinding(change: ChangeView, finding: FindingView | undefined): Promise<void> {
  const diff = await fetchFileDiff(change, finding?.path ? finding.file : change.diffFileCount > 0 ? 0 : null);
  const isSameGroup = getCurrentGroup().some(({ id }) => id === finding?.id);
  updateState({ change, cursor: finding?.id ?? null, diff, checkedById: isSameGroup ? state.checkedById : new Map() });
}

/** Reads the change when the task runs: a save that ran before it has replaced the one that was clicked. */
export async function showFindingById(findingId: string): Promise<void> {
  const finding = state.change?.findings.find(({ id }) => id === findingId);
  if (state.change && finding) await showFinding(state.change, finding);
}

export async function showFile(file: number): Promise<void> {
  if (state.change) updateState({ diff: await fetchFileDiff(state.change, file) });
}

export async function moveToAdjacentFile(direction: Direction): Promise<void> {
  const files = state.change?.files.length;
  if (files) await showFile(state.diff ? (state.diff.file + direction + files) % files : 0);
}

export async function openChange(id: string | undefined, from: Direction = 1): Promise<void> {
  if (id === undefined) return updateState({ change: null, cursor: null, diff: null });
  const change = await callApi('change', { change: id, filter: state.filter });
  const inOrder = from === 1 ? change.findings : change.findings.toReversed();
  await showFinding(change, inOrder.find(isReachable) ?? inOrder[0]);
}

/** The index of the current change in the queue, or the queue's length past its end. */
export function getChangeIndex(): number {
  const changes = state.queue?.changes ?? [];
  return state.change ? changes.findIndex(({ id }) => id === state.change?.id) : changes.length;
}

export async function moveToAdjacentChange(direction: Direction, from: Direction = 1): Promise<void> {
  const next = state.queue?.changes[getChangeIndex() + direction];
  if (next || direction === 1) await openChange(next?.id, from);
}

function getFindingsAfterCursor(direction: Direction): FindingView[] {
  const findings = state.change?.findings ?? [];
  const inOrder = direction === 1 ? findings : findings.toReversed();
  return inOrder.slice(inOrder.indexOf(getCurrentFinding() as FindingView) + 1);
}

export async function moveToAdjacentFinding(direction: Direction): Promise<void> {
  const group = getCurrentFinding()?.group;
  const next = getFindingsAfterCursor(direction).find((finding) => isReachable(finding) || finding.group === group);
  await (next && state.change ? showFinding(state.change, next) : moveToAdjacentChange(direction, direction));
}

/**
 * Moves to the next finding that matches the filter: pending ones in the current group, then its open links, then later
 * ones.
 */
export async function moveToNextMatch(labelledIds: readonly string[]): Promise<void> {
  const group = getCurrentGroup().filter(({ matches }) => matches);
  const next =
    group.find(({ id, state: labelState }) => labelState === 'pending' && !labelledIds.includes(id)) ??
    group.find(({ needsLink, needsRating }) => needsLink || needsRating) ??
    getFindingsAfterCursor(1).find(({ id, matches }) => matches && !labelledIds.includes(id));
  if (next && state.change) return showFinding(state.change, next);
  const nextChange = state.queue?.changes.slice(getChangeIndex() + 1).find(({ matching }) => matching > 0);
  const isEndOfBatch = !nextChange && state.queue?.sampling && state.filter.view === 'open' && !state.filter.search;
  await (isEndOfBatch ? applyFilter({}, state.notice) : openChange(nextChange?.id));
}

/** Also loads the next batch of the sampled queue. */
export async function applyFilter(changes: Partial<Filter>, notice: State['notice'] = null): Promise<void> {
  const filter = { ...state.filter, ...changes };
  const queue = await callApi('queue', { filter });
  // Skips rendering, because the old change beside the new queue would flicker.
  Object.assign(state, { filter, queue, editedIds: new Set(), checkedById: new Map(), notice });
  await openChange(queue.changes[0]?.id);
}

const POLL_INTERVAL_MS = 1000;

/** Finished changes keep their index, so that the previous change stays reachable. */
function mergeChanges(shown: readonly QueuedChange[], latest: readonly QueuedChange[]): QueuedChange[] {
  const merged = new Map(shown.map((change) => [change.id, { ...change, matching: 0 }]));
  for (const change of latest) merged.set(change.id, change);
  return [...merged.values()];
}

async function loadExternalEdits(): Promise<void> {
  const { filter, queue: shownQueue, change: shownChange } = state;
  const taskCount = getStartedTaskCount();
  const isIdle = (): boolean => !state.isBusy && state.dialog === null && getStartedTaskCount() === taskCount;
  if (!shownQueue || !isIdle() || (await callApi('revision', {})) === shownQueue.revision) return;
  const queue = await callApi('queue', { filter });
  const change = shownChange && (await callApi('change', { change: shownChange.id, filter }));
  if (!isIdle()) return;
  const isSameDiff = change?.files.join('\n') === shownChange?.files.join('\n');
  updateState({
    queue: { ...queue, changes: mergeChanges(shownQueue.changes, queue.changes) },
    change,
    cursor: change?.findings.some(({ id }) => id === state.cursor) ? state.cursor : null,
    diff: isSameDiff ? state.diff : null,
    // "Saved" may no longer describe the finding.
    notice: state.notice?.isError ? state.notice : { text: 'Updated with edits from another tab or command' },
  });
}

export async function pollForEdits(): Promise<void> {
  // Ignores connection errors: the next command reports them.
  if (!document.hidden && state.screen === 'findings') await loadExternalEdits().catch(() => {});
  if (!state.isFinished) setTimeout(pollForEdits, POLL_INTERVAL_MS);
}
