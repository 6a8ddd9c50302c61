import type { Validity } from '../../records/types.ts';
import { getErrorMessage } from '../../util/errors.ts';
import type {
  CandidateView,
  ChangeView,
  DiffRow,
  Filter,
  FindingView,
  ItemPage,
  ItemQuery,
  Overview,
  Queue,
} from '../server/protocol.ts';

/** A Validity names the dialog that confirms it for the ticked findings. */
export type DialogName = 'evidence' | 'fixed' | 'link' | 'linkGroup' | 'settle' | 'missed' | 'help' | Validity;

export interface ShownFile {
  file: number;
  rows: DiffRow[];
}

export type Screen = 'findings' | 'candidates' | 'overview';

export type ItemList = Omit<ItemQuery, 'offset'> & ItemPage;

export interface State {
  screen: Screen;
  /** The ids of the pending candidate defects. */
  candidateIds: string[];
  candidate: CandidateView | null;
  /** The undo stack of the candidates screen. */
  decidedCandidateIds: readonly string[];
  overview: Overview | null;
  /** The list that a count of the overview opened. */
  itemList: ItemList | null;
  filter: Filter;
  queue: Queue | null;
  /** Null past the end of the queue. */
  change: ChangeView | null;
  /** The id of the finding that commands apply to. */
  cursor: string | null;
  diff: ShownFile | null;
  /** Findings edited since the filter was set. They stay navigable even if they no longer match it. */
  editedIds: ReadonlySet<string>;
  /** Explicit checkbox states of likely duplicates, by finding id. */
  checkedById: ReadonlyMap<string, boolean>;
  /** Findings that were unchecked. No link to their group is proposed for them. */
  separatedIds: ReadonlySet<string>;
  /** Suggested aliases that the user has declined in this tab. */
  declinedAliases: readonly string[];
  isBusy: boolean;
  isSaving: boolean;
  /** The reason why the last command was ignored. */
  warning: string | null;
  dialog: DialogName | null;
  notice: { text: string; isError?: boolean } | null;
  areShortcutsEnabled: boolean;
  isFinished: boolean;
}

export const state: Readonly<State> = {
  screen: 'findings',
  candidateIds: [],
  candidate: null,
  decidedCandidateIds: [],
  overview: null,
  itemList: null,
  filter: { view: 'open', search: '' },
  queue: null,
  change: null,
  cursor: null,
  diff: null,
  editedIds: new Set(),
  checkedById: new Map(),
  separatedIds: new Set(),
  declinedAliases: [],
  isBusy: false,
  isSaving: false,
  warning: null,
  dialog: null,
  notice: null,
  areShortcutsEnabled: true,
  isFinished: false,
};

let renderListener = (): void => {};

export function setRenderListener(listener: () => void): void {
  renderListener = listener;
}

/** Renders synchronously, so that the next key event applies to the visible state. */
export function updateState(changes: Partial<State>): void {
  Object.assign(state, changes);
  renderListener();
}

export function getCurrentFinding(): FindingView | undefined {
  return state.change?.findings.find(({ id }) => id === state.cursor);
}

/** The current finding and its likely duplicates. */
export function getCurrentGroup(): FindingView[] {
  const group = getCurrentFinding()?.group;
  return state.change?.findings.filter((finding) => finding.group === group) ?? [];
}

/** By default, a group's pending findings are checked, or if there are none, those that need a link. */
export function isChecked(finding: FindingView): boolean {
  const isPending = (member: FindingView): boolean => member.state === 'pending';
  return (
    state.checkedById.get(finding.id) ??
    (isPending(finding) || (finding.needsLink && !getCurrentGroup().some(isPending)))
  );
}

/** A finding without duplicates counts as a checked group of one. */
export function getCheckedFindings(): FindingView[] {
  const group = getCurrentGroup();
  return group.length > 1 ? group.filter(isChecked) : group;
}

type Task = () => unknown;

const queuedTasks: Task[] = [];
let startedTaskCount = 0;

/** Runs tasks serially, in input order. A failure discards the queued tasks. */
export async function enqueueTask(task: Task): Promise<void> {
  queuedTasks.push(task);
  if (state.isBusy) return;
  startedTaskCount++;
  Object.assign(state, { isBusy: true });
  document.body.ariaBusy = 'true';
  try {
    for (let next = queuedTasks.shift(); next; next = queuedTasks.shift()) await next();
  } catch (error) {
    queuedTasks.length = 0;
    Object.assign(state, { notice: { text: getErrorMessage(error), isError: true } });
  }
  updateState({ isBusy: false });
  document.body.ariaBusy = 'false';
}

export const isQueued = (task: Task): boolean => queuedTasks.includes(task);

/** Changes whenever the page leaves the idle state. */
export const getStartedTaskCount = (): number => startedTaskCount;

/** Whether the queue lists `finding`. A deferred finding is listed only with the current group. */
export function isListed({ isDeferred, group }: FindingView): boolean {
  return !isDeferred || group === getCurrentFinding()?.group;
}
