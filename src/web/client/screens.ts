// Routes the URL fragment to a screen, so that links, reloads and the browser's Back button work.
import { openCandidates } from './candidate-queue.ts';
import { applyFilter, callApi } from './navigation.ts';
import { type Screen, state, updateState } from './state.ts';

/** Appends the next page of items to the open list. */
export async function loadMoreItems(): Promise<void> {
  const { itemList } = state;
  if (!itemList) return;
  const { list, reviewer } = itemList;
  const { items, totalCount } = await callApi('items', { list, reviewer, offset: itemList.items.length });
  updateState({ itemList: { list, reviewer, totalCount, items: [...itemList.items, ...items] } });
}

async function openOverview(parameters: URLSearchParams): Promise<void> {
  const [list, reviewer] = [parameters.get('list'), parameters.get('reviewer')];
  const overview = await callApi('overview', {});
  const itemList = list ? { list, reviewer, ...(await callApi('items', { list, reviewer, offset: 0 })) } : null;
  updateState({ screen: 'overview', overview, itemList, notice: null });
}

/** Without a fragment, opens the findings, or the candidate defects if only those are pending. */
export async function openRoutedScreen(): Promise<void> {
  const parameters = new URLSearchParams(location.hash.slice(1));
  if (!state.queue) await applyFilter({});
  if (parameters.has('overview') || parameters.has('list')) return openOverview(parameters);
  const hasOnlyCandidates = !state.change && Boolean(state.queue?.pendingCandidateCount);
  if (parameters.has('candidates') || (!parameters.has('findings') && hasOnlyCandidates)) return openCandidates();
  updateState({ screen: 'findings', notice: null });
}

export function listScreens(): Screen[] {
  const hasCandidates =
    state.screen === 'candidates' || state.decidedCandidateIds.length > 0 || state.queue?.pendingCandidateCount;
  return hasCandidates ? ['findings', 'candidates', 'overview'] : ['findings', 'overview'];
}

export async function moveToNextScreen(): Promise<void> {
  const screens = listScreens();
  history.pushState(null, '', `#${screens[(screens.indexOf(state.screen) + 1) % screens.length]}`);
  await openRoutedScreen();
}
