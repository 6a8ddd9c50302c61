import { buildTable, type Section } from '../../render/document.ts';
import { formatCount, formatInteger } from '../../util/text.ts';
import type { Comparison } from '../compare.ts';
import type { ReviewerReport } from '../report.ts';
import { formatFraction } from './number-format.ts';

export function buildLinesChangedSection(reviewers: readonly ReviewerReport[]): Section {
  const rows = reviewers.flatMap(({ id, linesChanged }) => (linesChanged ? { id, ...linesChanged } : []));
  return {
    title: 'Outcome signals',
    table: buildTable(rows, [
      ['reviewer', ({ id }) => id],
      ['lines changed', ({ changed, known }) => formatFraction(changed, known)],
    ]),
    notes: ['Findings whose lines changed before the merge, among those for which this is known. It is not validity.'],
  };
}

export function formatPairingCautions(comparison: Comparison): string[] {
  if (!comparison.pairing) return [];
  const { sharedPullRequests, pairedPullRequests, postedAfterOther } = comparison.pairing;
  const orderCautions = (
    [
      ['a', 'b'],
      ['b', 'a'],
    ] as const
  )
    .filter(([side]) => postedAfterOther[side] > 0)
    .map(
      ([side, other]) =>
        `${comparison[side].id} posted after ${comparison[other].id} on ${formatCount(postedAfterOther[side], 'paired change')}, and could have read its findings.`,
    );
  return [
    `Both reviewed ${formatCount(sharedPullRequests, 'pull request')}. Pairing on the same commit and range leaves ${formatInteger(pairedPullRequests)}.`,
    ...orderCautions,
  ];
}
