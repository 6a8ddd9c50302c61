// The state transitions of the screen for candidate defects.
import type { CandidateStatus } from '../../mining/candidates.ts';
import type { Queue } from '../server/protocol.ts';
import { toTitleCase } from './format.ts';
import { trackSave } from './labelling.ts';
import { callApi } from './navigation.ts';
import { type State, state, updateState } from './state.ts';

/** An `index` past the end of `candidateIds` selects the first candidate, so that skipped ones return. */
async function showCandidate(candidateIds: string[], index: number, changes: Partial<State> = {}): Promise<void> {
  const defectId = candidateIds[index] ?? candidateIds[0];
  const candidate = defectId === undefined ? null : await callApi('candidate', { defectId });
  const queue = { ...(state.queue as Queue), pendingCandidateCount: candidateIds.length };
  updateState({ ...changes, candidateIds, candidate, queue });
}

export const getCandidateIndex = (): number => state.candidateIds.indexOf(state.candidate?.defectId ?? '');

export async function openCandidates(): Promise<void> {
  await showCandidate(await callApi('candidates', {}), 0, { screen: 'candidates', notice: null });
}

export async function moveToAdjacentCandidate(step: 1 | -1): Promise<void> {
  const { candidateIds } = state;
  await showCandidate(candidateIds, (getCandidateIndex() + step + candidateIds.length) % candidateIds.length);
}

export async function saveCandidateStatus(status: Exclude<CandidateStatus, 'pending'>): Promise<void> {
  if (!state.candidate) return;
  const { defectId, title } = state.candidate;
  const candidateIds = await trackSave(callApi('decide', { defectId, status }));
  await showCandidate(candidateIds, getCandidateIndex(), {
    decidedCandidateIds: [...state.decidedCandidateIds, defectId],
    notice: { text: `Saved · ${toTitleCase(status)} · ${title}` },
  });
}

export async function undoCandidateStatus(): Promise<void> {
  const defectId = state.decidedCandidateIds.at(-1) as string;
  const candidateIds = await trackSave(callApi('decide', { defectId, status: 'pending' }));
  await showCandidate(candidateIds, candidateIds.indexOf(defectId), {
    decidedCandidateIds: state.decidedCandidateIds.slice(0, -1),
    notice: { text: 'Undone' },
  });
}
