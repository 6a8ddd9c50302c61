import type { CommandFormatter } from '../evaluation/render/command-line.ts';
import type { NextStep } from '../render/document.ts';
import type { CandidateWithStatus } from './candidates.ts';

export const DEFAULT_SUITE_FILE = 'suite.yml';
const MAX_SUGGESTED_CHANGES = 20;

export function countPendingCandidates(candidates: readonly CandidateWithStatus[]): number {
  return candidates.filter(({ status }) => status === 'pending').length;
}

/** Returns null if no candidate is confirmed or pending. */
export function chooseMiningStep(
  candidates: readonly CandidateWithStatus[],
  formatCommand: CommandFormatter,
): NextStep | null {
  const headShas = new Set(candidates.filter(({ status }) => status === 'confirmed').map(({ headSha }) => headSha));
  if (headShas.size > 0) {
    const defects = Math.min(headShas.size, MAX_SUGGESTED_CHANGES);
    return {
      purpose: 'add the changes with known defects to a suite',
      command: formatCommand(['suite', 'add', DEFAULT_SUITE_FILE], { defects }),
    };
  }
  if (countPendingCandidates(candidates) === 0) return null;
  return { purpose: 'confirm or reject the candidate defects', command: formatCommand(['triage']) };
}
