// Resolves the two operands of a comparison. An operand is a reviewer selector with an optional `@ROUND` suffix.
import { groupBy } from '../util/collections.ts';
import { InputError } from '../util/errors.ts';
import type { Side } from './paired-comparison.ts';
import type { EvaluatedRun } from './projections.ts';
import { findReviewers, type ReviewerRuns } from './reviewers.ts';

export interface ComparedReviewer extends ReviewerRuns {
  /** If set, `runsByChange` has only this round, and `id` ends in `@round`. */
  round: string | null;
}

export interface ResolvedOperands extends Record<Side, ComparedReviewer> {
  /** One sentence for each default that was applied. */
  notes: string[];
}

const listRuns = ({ runsByChange }: ReviewerRuns): EvaluatedRun[] => [...runsByChange.values()].flat();

function getLatestStartTime(reviewer: ReviewerRuns): number {
  return listRuns(reviewer).reduce((latest, { run }) => Math.max(latest, Date.parse(run.startedAt ?? '') || 0), 0);
}

const sortLatestFirst = (reviewers: readonly ComparedReviewer[]): ComparedReviewer[] =>
  reviewers.toSorted((a, b) => getLatestStartTime(b) - getLatestStartTime(a));

/** One entry for each replay round in which `reviewer` has a run, latest first. */
export function splitByRound(reviewer: ReviewerRuns): ComparedReviewer[] {
  const entryByRound = new Map<string, ComparedReviewer>();
  for (const [change, changeRuns] of reviewer.runsByChange) {
    for (const [round, runs] of groupBy(changeRuns, ({ run }) => run.replay?.round)) {
      if (round === undefined) continue;
      const entry = entryByRound.get(round) ?? {
        identity: reviewer.identity,
        id: `${reviewer.id}@${round}`,
        runsByChange: new Map(),
        missingCount: 0,
        round,
      };
      entry.runsByChange.set(change, runs);
      entryByRound.set(round, entry);
    }
  }
  return sortLatestFirst([...entryByRound.values()]);
}

/** Latest first. A reviewer's id takes precedence over a round name, and a round name over a configKey prefix. */
function listMatches(reviewers: readonly ReviewerRuns[], operand: string): ComparedReviewer[] {
  if (operand.includes('@') && !reviewers.some(({ id, identity }) => operand === id || operand === identity.name)) {
    const rounds = reviewers.flatMap(splitByRound);
    const matches = rounds.filter(({ id, identity, round }) => [id, `${identity.name}@${round}`].includes(operand));
    if (matches.length > 0) return sortLatestFirst(matches);
    const ownRounds = rounds.filter(({ identity }) => operand.startsWith(`${identity.name}@`));
    if (
      ownRounds.length > 0 &&
      !ownRounds.some(({ identity }) => `${identity.name}@${identity.configKey}`.startsWith(operand))
    ) {
      const choices = ownRounds.slice(0, 10).map(({ id }) => id);
      throw new InputError(`"${operand}" matches no round or configKey. The latest rounds are: ${choices.join(', ')}.`);
    }
  }
  return sortLatestFirst(findReviewers(reviewers, operand).map((reviewer) => ({ ...reviewer, round: null })));
}

/** The previous and the latest of `matches`, or else the previous and the latest round of its only entry. */
function resolveRevisions(matches: readonly ComparedReviewer[], operand: string): ResolvedOperands {
  const [first] = matches as [ComparedReviewer];
  const [b, a] = matches.length > 1 ? matches : splitByRound(first);
  if (!a || !b) {
    throw new InputError(
      `A and B both select ${first.id}. Name two different reviewers, or two rounds of one as NAME@ROUND.`,
    );
  }
  const kind = matches.length > 1 ? 'configuration' : 'round';
  return { a, b, notes: [`Comparing the previous ${kind} of ${operand}, ${a.id}, with the latest, ${b.id}.`] };
}

/** A name with several configurations selects the one that ran last, unless the other operand selects that one. */
export function resolveOperands(reviewers: readonly ReviewerRuns[], operands: Record<Side, string>): ResolvedOperands {
  const matches = { a: listMatches(reviewers, operands.a), b: listMatches(reviewers, operands.b) };
  const formatIds = (side: Side): string => matches[side].map(({ id }) => id).join('\n');
  if (formatIds('a') === formatIds('b')) return resolveRevisions(matches.a, operands.a);

  const notes: string[] = [];
  const selectLatest = (side: Side, otherMatches: readonly ComparedReviewer[]): ComparedReviewer => {
    const [latest, previous] = matches[side] as [ComparedReviewer, ComparedReviewer?];
    if (!previous) return latest;
    const isTaken = otherMatches.length === 1 && otherMatches[0]?.id === latest.id;
    const selected = isTaken ? previous : latest;
    notes.push(
      `${operands[side]} has ${matches[side].length} configurations. Using the ${isTaken ? 'previous' : 'latest'}, ${selected.id}.`,
    );
    return selected;
  };
  const [a, b] = [selectLatest('a', matches.b), selectLatest('b', matches.a)];
  if (a.identity === b.identity && (a.round === null || b.round === null || a.round === b.round)) {
    throw new InputError(`${a.id} and ${b.id} have runs in common. Specify a different round for each, as NAME@ROUND.`);
  }
  return { a, b, notes };
}
