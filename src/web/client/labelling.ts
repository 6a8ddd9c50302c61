import type { DefectDetails } from '../../labels/defects.ts';
import type { AuthorLabel } from '../../labels/label.ts';
import type { Validity } from '../../records/types.ts';
import { groupBy } from '../../util/collections.ts';
import type { DefectView, FindingView, LabelEdit, Queue, SaveResult } from '../server/protocol.ts';
import { formatFindingTitle, toTitleCase } from './format.ts';
import { applyFilter, callApi, moveToNextMatch, showFinding } from './navigation.ts';
import { getCheckedFindings, getCurrentFinding, getCurrentGroup, state, updateState } from './state.ts';

export interface LinkProposal {
  /** Empty for a new defect. */
  defectIds: string[];
  /** Findings that share the defect: selected ones, and TRUE duplicates of them. */
  findings: FindingView[];
  /** Set if the matcher suggested the defect. */
  suggestedDefect?: DefectView;
}

/** Independent defects come first: a link to a second record of one would count as a miss in recall. */
function findSuggestedDefect(findings: readonly FindingView[], excludedIds: readonly string[]): DefectView | undefined {
  const suggestions = findings.flatMap((finding) => finding.suggestions.filter(({ confident }) => confident));
  const ranked = [...groupBy(suggestions, ({ defectId }) => defectId)]
    .filter(([defectId]) => !excludedIds.includes(defectId))
    .sort(([, a], [, b]) => b.length - a.length)
    .flatMap(([defectId]) => state.change?.defects.find((defect) => defect.defectId === defectId) ?? []);
  return ranked.find(({ origin }) => origin === 'independent') ?? ranked[0];
}

const isSeparated = ({ id }: FindingView): boolean => state.separatedIds.has(id);

export function hasRecordedDefect({ defectIds }: FindingView): boolean {
  return state.change?.defects.some(({ defectId }) => defectIds?.includes(defectId)) ?? false;
}

function canShareNewDefect(finding: FindingView): boolean {
  const isDistinct = finding.defectIds?.length === 0 || isSeparated(finding);
  return finding.validity === 'TRUE' && !isDistinct && !hasRecordedDefect(finding);
}

export function getLinkProposal(selected: readonly FindingView[]): LinkProposal | null {
  const answered = selected.filter(({ defectIds, needsLink }) => defectIds && !needsLink);
  if (selected.length === 0 || (selected.length === 1 && answered.length === 1)) return null;
  const linked = answered.find(({ defectIds }) => defectIds?.length);
  if (linked) return { defectIds: linked.defectIds ?? [], findings: [linked] };

  const others = getCurrentGroup().filter((finding) => !selected.includes(finding));
  const isSeparate = selected.every(isSeparated);
  const excludedIds = [...selected, ...(isSeparate ? others : [])].flatMap(({ defectIds }) => defectIds ?? []);
  // The matcher is confident about one finding per run, so a repeat takes the suggestion of its group.
  const suggestionSources = selected.length === 1 && !isSeparate ? [...selected, ...others] : selected;
  const suggestedDefect = findSuggestedDefect(suggestionSources, excludedIds);
  if (suggestedDefect) return { defectIds: [suggestedDefect.defectId], findings: [], suggestedDefect };

  if (selected.some(({ defectIds }) => defectIds?.length)) return null;
  const findings = [...selected, ...(isSeparate ? [] : others.filter(canShareNewDefect))];
  if (findings.length < 2) return null;
  return { defectIds: findings.find(({ defectIds }) => defectIds?.length)?.defectIds ?? [], findings };
}

/** Those that the matcher suggests for `finding` come first. */
export function rankDefects({ suggestions }: FindingView): DefectView[] {
  const defects = state.change?.defects ?? [];
  const suggested = suggestions.flatMap(({ defectId }) => defects.find((defect) => defect.defectId === defectId) ?? []);
  return [...new Set([...suggested, ...defects])];
}

function mergeSaveResult(saved: SaveResult): Queue {
  const { progress, linkQuestionCount, canUndo, sampling } = saved;
  const { id, title, matching } = saved.change;
  const queue = state.queue as Queue;
  const index = queue.changes.findIndex((change) => change.id === id);
  const changes = queue.changes.toSpliced(Math.max(index, 0), index < 0 ? 0 : 1, { id, title, matching });
  // An older revision makes the next poll load the edits that this tab has missed.
  const revision = saved.previousRevision === queue.revision ? saved.revision : queue.revision;
  return { ...queue, revision, progress, linkQuestionCount, canUndo, sampling, changes };
}

export async function trackSave<Answer>(request: Promise<Answer>): Promise<Answer> {
  updateState({ isSaving: true, notice: null });
  try {
    return await request;
  } catch (error) {
    throw new Error(`Not saved. ${(error as Error).message}`);
  } finally {
    Object.assign(state, { isSaving: false });
  }
}

const getChangeRequest = () => ({ change: state.change?.id ?? '', filter: state.filter });

/** Resolves once the label is on disk. Moves on only if `edit` sets `validity`, or a severity that was asked for. */
export async function saveLabel(edit: LabelEdit, summary: string): Promise<void> {
  const isRequestedRating = getCurrentFinding()?.needsRating && edit.fields.severity;
  const saved = await trackSave(callApi('label', { ...getChangeRequest(), ...edit }));
  const edited = saved.change.findings.filter(({ id }) => edit.findings.includes(id));
  const subject = edited.length === 1 ? formatFindingTitle(edited[0] as FindingView) : `${edited.length} findings`;
  const dispute = edited.some(({ disputed }) => disputed.length > 0) ? ' (disputed)' : '';
  updateState({
    change: saved.change,
    queue: mergeSaveResult(saved),
    editedIds: new Set([...state.editedIds, ...edit.findings]),
    checkedById: edit.fields.validity ? new Map() : state.checkedById,
    dialog: null,
    notice: { text: `Saved · ${summary}${dispute} · ${subject}` },
  });
  if (edit.fields.validity || isRequestedRating) await moveToNextMatch(edit.findings);
}

export async function applyLabel(fields: Partial<AuthorLabel>, summary: string): Promise<void> {
  if (state.cursor) await saveLabel({ findings: [state.cursor], fields: fields }, summary);
}

/** Sets `field` to `value`, or clears it if it already has that value. */
export async function toggleField<Field extends 'action' | 'severity'>(
  field: Field,
  value: NonNullable<AuthorLabel[Field]>,
) {
  const isSet = getCurrentFinding()?.ownLabel[field] === value;
  await applyLabel({ [field]: isSet ? null : value }, isSet ? `No ${field}` : toTitleCase(value));
}

/** The checked findings, with the current one first, because a new defect copies the text of the first. */
export function getSelectedFindings(): FindingView[] {
  return getCheckedFindings().sort((a, b) => Number(b.id === state.cursor) - Number(a.id === state.cursor));
}

/** TRUE also saves the link that the page shows for `selected`. */
export async function saveValidity(validity: Validity, selected: readonly FindingView[]): Promise<void> {
  const edit = { findings: selected.map(({ id }) => id), fields: { validity } };
  if (validity !== 'TRUE') return saveLabel(edit, toTitleCase(validity));
  const proposal = getLinkProposal(selected);
  if (proposal) {
    const findings = proposal.findings.map(({ id }) => id);
    const sameAs = { defectIds: findings.length > 0 ? [] : proposal.defectIds, findings };
    return saveLabel({ ...edit, sameAs }, proposal.suggestedDefect ? 'True, the known defect' : 'True, one defect');
  }
  if (selected.some(({ needsLink }) => needsLink)) {
    return updateState({ dialog: selected[0] === getCurrentFinding() && selected.length === 1 ? 'link' : 'linkGroup' });
  }
  const hasKnownDefect = state.change?.defects.some(({ origin }) => origin === 'independent');
  const isDistinct = !hasKnownDefect && selected.every((finding) => isSeparated(finding) && !finding.defectIds);
  await saveLabel(isDistinct ? { ...edit, fields: { validity, defectIds: [] } } : edit, 'True');
}

export async function linkCurrentFinding(sameAs: LabelEdit['sameAs']): Promise<void> {
  if (state.cursor) await saveLabel({ findings: [state.cursor], fields: { validity: 'TRUE' }, sameAs }, 'True, linked');
}

/** Closes the link question, and keeps the links that the finding has. */
export async function markDistinct(): Promise<void> {
  await applyLabel({ validity: 'TRUE', defectIds: getCurrentFinding()?.defectIds ?? [] }, 'True, none of these');
}

export async function saveDefect(details: DefectDetails): Promise<void> {
  const saved = await trackSave(callApi('defect', { ...getChangeRequest(), details }));
  const isNew = saved.change.defects.length > (state.change?.defects.length ?? 0);
  const notice = { text: `${isNew ? 'Saved' : 'Recorded already'} · Defect · ${details.title}` };
  updateState({ change: saved.change, queue: mergeSaveResult(saved), dialog: null, notice });
}

export async function undoEdit(): Promise<void> {
  const saved = await trackSave(callApi('undo', { filter: state.filter }));
  const { findings } = saved.change;
  const finding = findings.find(({ id }) => id === (saved.finding ?? state.cursor));
  const subject = saved.finding && finding ? formatFindingTitle(finding) : 'The defect is withdrawn';
  updateState({ queue: mergeSaveResult(saved), checkedById: new Map(), notice: { text: `Undone · ${subject}` } });
  await showFinding(saved.change, finding ?? findings[0]);
}

/** Reloads the queue, because an alias can resolve disputes in any change. */
export async function saveAlias(name: string): Promise<void> {
  await trackSave(callApi('alias', { name }));
  await applyFilter({});
  updateState({ notice: { text: 'Saved · Alias · To revert it, run reviewset alias NAME --withdraw' } });
}

export async function finishSession(): Promise<void> {
  await callApi('finish', {});
  updateState({ isFinished: true, areShortcutsEnabled: false });
}
