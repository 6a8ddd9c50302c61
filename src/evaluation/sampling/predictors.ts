// Predicts whether a sampling unit is TRUE. A prediction only assigns the unit to a stratum, whose rate comes from labels.
import { getPredictedProbability } from '../../labels/predictions.ts';
import type { OutcomeSignals } from '../../records/types.ts';
import { sum } from '../../stats/intervals.ts';
import type { EvaluatedRun, EvaluationDataset } from '../projections.ts';
import { isPending } from '../score.ts';
import type { RunFinding, SamplingUnit } from './order.ts';
import { getLabelTime } from './sample.ts';

function computeMean(values: readonly number[]): number | null {
  return values.length > 0 ? sum(values, (value) => value) / values.length : null;
}

const getRoundKey = ({ run: { replay } }: EvaluatedRun): string => `${replay?.suite} ${replay?.round}`;

/**
 * Uses the labels that the unit's duplicate group had before the unit's latest run started, and those of other rounds
 * that precede the unit's own labels. A label given together with the unit's would exist only for sampled units.
 */
function predictFromEarlierLabels({ members, groupMembers }: SamplingUnit): number | null {
  if (groupMembers.length < 2) return null;
  const isEarlier = ({ run, finding }: RunFinding): boolean => {
    if (isPending(finding)) return false;
    const labelTime = getLabelTime(finding);
    return (
      members.some((member) => labelTime < Date.parse(member.run.run.startedAt ?? '') && member.run !== run) ||
      members.every(
        (member) => getRoundKey(member.run) !== getRoundKey(run) && labelTime < getLabelTime(member.finding),
      )
    );
  };
  return computeMean(groupMembers.filter(isEarlier).map(({ finding }) => Number(finding.label.validity === 'TRUE')));
}

/** The mean over the unit's members of the probability that models gave. Null if no member has one. */
export function predictFromModels(dataset: EvaluationDataset, { members }: SamplingUnit): number | null {
  // Under --model-labels the rows are the labels, which cannot predict themselves.
  if (dataset.modelLabels || dataset.modelRowsByFinding.size === 0) return null;
  return computeMean(
    members.flatMap(({ finding }) => getPredictedProbability(dataset, finding.finding.findingId) ?? []),
  );
}

/** Each signal is one vote. `resolved` is omitted, because a thread is also resolved when it is dismissed. */
function listSignalVotes({ addressed, linesChanged, reactions }: OutcomeSignals): number[] {
  const reactionVote = reactions && reactions.up !== reactions.down ? reactions.up > reactions.down : null;
  return [addressed, linesChanged, reactionVote].flatMap((vote) => (typeof vote === 'boolean' ? Number(vote) : []));
}

function predictFromSignals({ signals }: EvaluationDataset, { members }: SamplingUnit): number | null {
  if (!signals?.size) return null;
  return computeMean(members.flatMap(({ finding }) => listSignalVotes(signals.get(finding.finding.findingId) ?? {})));
}

/** The probability that `unit` is TRUE, from the first predictor that has one. */
export function predictValidity(dataset: EvaluationDataset, unit: SamplingUnit): number | null {
  return predictFromEarlierLabels(unit) ?? predictFromModels(dataset, unit) ?? predictFromSignals(dataset, unit);
}
