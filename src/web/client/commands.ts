import type { Action, Severity, Validity } from '../../records/types.ts';
import { type Filter, type LabelEdit, VIEWS } from '../server/protocol.ts';
import { moveToAdjacentCandidate, saveCandidateStatus, undoCandidateStatus } from './candidate-queue.ts';
import { toTitleCase } from './format.ts';
import {
  applyLabel,
  getSelectedFindings,
  linkCurrentFinding,
  markDistinct,
  saveValidity,
  toggleField,
  undoEdit,
} from './labelling.ts';
import { applyFilter, moveToAdjacentChange, moveToAdjacentFile, moveToAdjacentFinding } from './navigation.ts';
import { moveToNextScreen } from './screens.ts';
import {
  type DialogName,
  enqueueTask,
  getCheckedFindings,
  getCurrentFinding,
  getCurrentGroup,
  isChecked,
  isQueued,
  type Screen,
  state,
  updateState,
} from './state.ts';

/** Whether `element` is wholly outside the visible area of the scrolling list of cards. */
function isScrolledOut(element: Element): boolean {
  const { top, bottom } = element.getBoundingClientRect();
  const pane = element.closest('.cards')?.getBoundingClientRect();
  return pane !== undefined && (bottom <= pane.top || top >= pane.bottom);
}

/** Whether the headline of any ticked card is out of view. A card without a title starts with its explanation. */
function hasHiddenCheckedCard(): boolean {
  return [...document.querySelectorAll('article:has(:checked)')].some((card) =>
    isScrolledOut(card.querySelector('h3, .prose') ?? card),
  );
}

export interface Command {
  /** An upper-case letter requires Shift. */
  key: string;
  name: string;
  /** Shown in the help dialog and as the tooltip. */
  description: string;
  run(): unknown;
  isAvailable?(): boolean;
  isPressed?(): boolean;
  /** Whether subsequent keystrokes are text input instead of shortcuts. */
  capturesText?: true;
  /** Whether key auto-repeat runs it again. Never set for a label command. */
  isRepeatable?: true;
  /** Whether it is independent of the current finding, which may then be out of view. */
  isGlobal?: true;
}

const hasFinding = (): boolean => state.cursor !== null;
const hasGroup = (): boolean => getCheckedFindings().length > 0;
const createDialogOpener = (dialog: DialogName) => ({
  run: () => updateState({ dialog, notice: null }),
  capturesText: true as const,
});

function defineLabelCommand(
  key: string,
  field: 'validity' | 'action' | 'severity',
  value: string,
  description: string,
) {
  const isPressed = (): boolean => getCurrentFinding()?.ownLabel[field] === value;
  return { key, name: toTitleCase(value), description: description, isAvailable: hasFinding, isPressed };
}

const createValidityCommand = (key: string, value: Validity, description: string): Command => ({
  ...defineLabelCommand(key, 'validity', value, description),
  run: () =>
    saveValidity(
      value,
      getCurrentGroup().filter(({ id }) => id === state.cursor),
    ),
});
const createActionCommand = (key: string, value: Action, description: string): Command => ({
  ...defineLabelCommand(key, 'action', value, description),
  run: () => toggleField('action', value),
});
const createSeverityCommand = (key: string, value: Severity, description: string): Command => ({
  ...defineLabelCommand(key, 'severity', value, description),
  run: () => toggleField('severity', value),
});
const createGroupCommand = (key: string, value: Validity, description: string): Command => ({
  key,
  name: toTitleCase(value),
  description,
  isAvailable: hasGroup,
  run: () => (hasHiddenCheckedCard() ? updateState({ dialog: value }) : saveValidity(value, getSelectedFindings())),
});
const createNavigationCommand = (key: string, name: string, run: () => unknown): Command => ({
  key,
  name,
  description: '',
  run,
  isRepeatable: true,
});

export function toggleChecked(findingId: string | null): void {
  const finding = getCurrentGroup().find(({ id }) => id === findingId);
  if (!finding || getCurrentGroup().length === 1) return;
  const wasChecked = isChecked(finding);
  const separatedIds = new Set(state.separatedIds);
  if (wasChecked) separatedIds.add(finding.id);
  else separatedIds.delete(finding.id);
  updateState({ checkedById: new Map(state.checkedById).set(finding.id, !wasChecked), separatedIds });
}

export function createLinkCommand(name: string, sameAs: LabelEdit['sameAs']): Command {
  return { key: '', name, description: 'Link the finding to this.', run: () => linkCurrentFinding(sameAs) };
}

function moveToAdjacentView(step: number): Promise<void> {
  const views = Object.keys(VIEWS) as Filter['view'][];
  return applyFilter({ view: views.at((views.indexOf(state.filter.view) + step) % views.length) });
}

export const VALIDITY_COMMANDS = [
  createValidityCommand('t', 'TRUE', 'The problem is real in this commit, as described. Saves the link that is shown.'),
  createValidityCommand('f', 'FALSE', 'It is not: the claim is wrong, or describes no problem.'),
  createValidityCommand('u', 'UNCERTAIN', 'You looked, and cannot tell.'),
];

export const GROUP_COMMANDS = [
  createGroupCommand('T', 'TRUE', 'All ticked findings are true, and are the one defect that is shown.'),
  createGroupCommand('F', 'FALSE', 'All ticked findings are false.'),
  createGroupCommand('U', 'UNCERTAIN', 'All ticked findings are uncertain.'),
  {
    key: 'L',
    name: 'Link',
    description: 'Link all ticked findings to a defect.',
    isAvailable: hasGroup,
    ...createDialogOpener('linkGroup'),
  },
];

export const ACTION_COMMANDS = [
  {
    ...defineLabelCommand('i', 'action', 'FIXED', 'A change removed it. Asks for evidence.'),
    ...createDialogOpener('fixed'),
  },
  createActionCommand('p', 'PLANNED', 'It is to be fixed, and is not yet.'),
  createActionCommand('a', 'ACCEPTED', 'The team will live with it.'),
  createActionCommand('d', 'DISMISSED', 'Set aside without a change.'),
];

export const SEVERITY_COMMANDS = [
  createSeverityCommand('1', 'MINOR', 'Little harm; it can wait.'),
  createSeverityCommand('2', 'MAJOR', 'Wrong behaviour that users would meet.'),
  createSeverityCommand('3', 'CRITICAL', 'A breach, lost data or an outage.'),
];

export const EDIT_COMMANDS = {
  evidence: {
    key: 'e',
    name: 'Evidence',
    description: 'Record the evidence for your label.',
    isAvailable: hasFinding,
    ...createDialogOpener('evidence'),
  },
  link: {
    key: 'l',
    name: 'Link',
    description: 'True, and the same as a defect or finding.',
    isAvailable: hasFinding,
    ...createDialogOpener('link'),
  },
  distinct: {
    key: 'n',
    name: 'None of these',
    description: 'The true finding is none of the defects and duplicates that are offered.',
    isAvailable: () => Boolean(getCurrentFinding()?.needsLink),
    run: markDistinct,
  },
  settle: {
    key: 's',
    name: 'Settle',
    description: 'Decide a dispute.',
    isAvailable: () => Boolean(getCurrentFinding()?.disputed.length),
    ...createDialogOpener('settle'),
  },
  missed: {
    key: 'm',
    name: 'Missed defect',
    description: 'Record what no reviewer reported.',
    isAvailable: () => state.change !== null,
    isGlobal: true,
    ...createDialogOpener('missed'),
  },
  clear: {
    key: 'c',
    name: 'Clear',
    description: 'Clear all your label fields on this finding.',
    isAvailable: () => Object.values(getCurrentFinding()?.ownLabel ?? {}).some(Boolean),
    run: () => applyLabel({ validity: null, action: null, severity: null, defectIds: null, evidence: '' }, 'Cleared'),
  },
  undo: {
    key: 'z',
    name: 'Undo',
    description: 'Revert the last edit of this tab.',
    isGlobal: true,
    isAvailable: () => Boolean(state.queue?.canUndo),
    run: undoEdit,
  },
} satisfies Record<string, Command>;

export const NAVIGATION_COMMANDS = {
  next: createNavigationCommand('j', 'Next finding', () => moveToAdjacentFinding(1)),
  previous: createNavigationCommand('k', 'Previous finding', () => moveToAdjacentFinding(-1)),
  nextChange: createNavigationCommand('J', 'Next change', () => moveToAdjacentChange(1)),
  previousChange: createNavigationCommand('K', 'Previous change', () => moveToAdjacentChange(-1)),
  nextFile: createNavigationCommand('o', 'Next file', () => moveToAdjacentFile(1)),
  previousFile: createNavigationCommand('O', 'Previous file', () => moveToAdjacentFile(-1)),
  nextView: createNavigationCommand('v', 'Next filter', () => moveToAdjacentView(1)),
  previousView: createNavigationCommand('V', 'Previous filter', () => moveToAdjacentView(-1)),
  reload: createNavigationCommand('r', 'Back to the start', () => applyFilter({})),
  search: {
    ...createNavigationCommand('/', 'Search', () => document.getElementById('search')?.focus()),
    capturesText: true,
  },
  nextScreen: { key: 'g', name: 'Next screen', description: '', isGlobal: true, run: moveToNextScreen },
  help: { key: '?', name: 'Keys', description: '', isGlobal: true, ...createDialogOpener('help') },
} satisfies Record<string, Command>;

const hasCandidate = (): boolean => state.candidate !== null;

export const CANDIDATE_COMMANDS = {
  confirm: {
    key: 't',
    name: 'Confirm',
    description: 'The original change introduced this defect. It becomes a known defect.',
    isAvailable: hasCandidate,
    run: () => saveCandidateStatus('confirmed'),
  },
  reject: {
    key: 'f',
    name: 'Reject',
    description: 'It did not, or the fix repairs no defect.',
    isAvailable: hasCandidate,
    run: () => saveCandidateStatus('rejected'),
  },
  undo: { ...EDIT_COMMANDS.undo, isAvailable: () => state.decidedCandidateIds.length > 0, run: undoCandidateStatus },
  next: createNavigationCommand('j', 'Skip', () => moveToAdjacentCandidate(1)),
  previous: createNavigationCommand('k', 'Previous', () => moveToAdjacentCandidate(-1)),
} satisfies Record<string, Command>;

type CommandSections = Record<string, readonly Command[]>;

const FINDING_COMMAND_SECTIONS: CommandSections = {
  Validity: VALIDITY_COMMANDS,
  'Likely duplicates': [
    ...GROUP_COMMANDS,
    {
      key: 'x',
      name: 'Tick',
      description: 'Put this finding in the group, or leave it out.',
      run: () => toggleChecked(state.cursor),
    },
  ],
  Action: ACTION_COMMANDS,
  'Your severity': SEVERITY_COMMANDS,
  More: Object.values(EDIT_COMMANDS),
  Navigation: Object.values(NAVIGATION_COMMANDS),
};

const COMMON_COMMANDS = [NAVIGATION_COMMANDS.nextScreen, NAVIGATION_COMMANDS.help];

export const COMMAND_SECTIONS: Record<Screen, CommandSections> = {
  findings: FINDING_COMMAND_SECTIONS,
  candidates: { 'Candidate defects': Object.values(CANDIDATE_COMMANDS), Navigation: COMMON_COMMANDS },
  overview: { Navigation: COMMON_COMMANDS },
};

function findCommandByKey(key: string): Command | undefined {
  return Object.values(COMMAND_SECTIONS[state.screen])
    .flat()
    .find((command) => command.key === key);
}

/** The most recently requested command, which may still be queued behind a save. */
let lastQueued: { command: Command; task: () => unknown } | undefined;

/** A command that has waited longer behind a request is dropped, unless it only navigates. */
const MAX_QUEUE_DELAY_MS = 300;

const getSelectionKey = (): string =>
  [
    state.screen,
    state.candidate?.defectId,
    state.change?.id,
    state.cursor,
    ...getCheckedFindings().map(({ id }) => id),
  ].join();

/** The current card, if it is scrolled out of its pane. */
function findHiddenCard(): Element | null {
  const card = document.querySelector('article[aria-current=true]');
  return card && isScrolledOut(card) ? card : null;
}

/** Queues `command`. It is dropped if the selection changes before it runs. */
export function executeCommand(command: Command): void {
  const selectionKey = getSelectionKey();
  const deadline = state.isBusy ? performance.now() + MAX_QUEUE_DELAY_MS : Number.POSITIVE_INFINITY;
  const showWarning = (reason: string): void => updateState({ warning: `“${command.name}” was ignored: ${reason}` });
  const runCommand = (): unknown => {
    if (!command.isRepeatable) {
      const hasSelectionChanged = !command.isGlobal && getSelectionKey() !== selectionKey;
      if (hasSelectionChanged || performance.now() > deadline)
        return showWarning('the page was still saving or loading.');
      const hiddenCard = command.isGlobal ? null : findHiddenCard();
      hiddenCard?.scrollIntoView({ block: 'nearest' });
      if (hiddenCard) return showWarning('the selected finding was out of view. It is shown now.');
    }
    return command.isAvailable?.() === false || command.run();
  };
  if (state.warning) updateState({ warning: null });
  lastQueued = { command, task: runCommand };
  enqueueTask(runCommand);
}

/** Focuses `pane`, so that arrow keys scroll it, unless another element has the focus. */
export function focusPaneIfUnfocused(pane: HTMLElement): void {
  if (document.activeElement === document.body) pane.focus({ preventScroll: true, focusVisible: false });
}

/** Derives letter case from Shift, ignoring Caps Lock. Uses the physical key on non-Latin layouts. */
function normalizeKey({ key, code, shiftKey }: KeyboardEvent): string {
  if (!/^\p{L}$/u.test(key)) return key;
  const letter = /[a-z]/i.test(key) ? key : code.replace('Key', '');
  return shiftKey ? letter.toUpperCase() : letter.toLowerCase();
}

function findCommand(event: KeyboardEvent): Command | undefined {
  if (event.altKey) return undefined;
  if (event.ctrlKey || event.metaKey) return normalizeKey(event) === 'z' ? findCommandByKey('z') : undefined;
  return state.areShortcutsEnabled ? findCommandByKey(normalizeKey(event)) : undefined;
}

export function handleKeyDown(event: KeyboardEvent): void {
  // A held Enter would press the focused button once per finding.
  if (event.repeat && event.key === 'Enter' && event.target instanceof HTMLButtonElement) event.preventDefault();
  const isTyping = state.dialog !== null || (event.target as Element).id === 'search';
  const isAboutToType = lastQueued?.command.capturesText && isQueued(lastQueued.task);
  const command = isTyping || isAboutToType ? undefined : findCommand(event);
  if (!command) return;
  event.preventDefault();
  if (!event.repeat || (command.isRepeatable && !(lastQueued && isQueued(lastQueued.task)))) executeCommand(command);
}
