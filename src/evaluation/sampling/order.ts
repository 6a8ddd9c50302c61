// The sampling units of an evaluation, in a pseudo-random order that depends on no label and no prediction.
import { hash } from 'node:crypto';
import { getLabelState } from '../../labels/label.ts';
import { groupDuplicates } from '../../matching/index.ts';
import { filterOrReuse } from '../../util/collections.ts';
import type { EvaluatedChange, EvaluatedFinding, EvaluatedRun, EvaluationDataset } from '../projections.ts';

/** The runs that one `Score` summarises. */
export interface ScoredRuns {
  change: EvaluatedChange;
  runs: EvaluatedRun[];
  weight: number;
}

/** The evaluated runs, with one list for each reviewer. */
export type SamplingFrame = readonly (readonly ScoredRuns[])[];

export interface RunFinding {
  run: EvaluatedRun;
  finding: EvaluatedFinding;
}

/** Suspected duplicates among all findings on one change, whichever reviewer or round reported them. */
interface DuplicateGroup {
  members: RunFinding[];
  /** Uniform on [0, 1). A hash of the id of the oldest member, so a later run does not change it. */
  randomKey: number;
}

/** One labelling decision: the members of a duplicate group that are in the frame. */
export interface SamplingUnit {
  members: RunFinding[];
  /** Includes the members outside the frame. */
  groupMembers: readonly RunFinding[];
  /** Every reviewer in the frame reported it, and there are at least two. */
  isShared: boolean;
  /** Every member has a label, which can be UNCERTAIN or disputed. */
  isLabelled: boolean;
  /** That of its `DuplicateGroup`. */
  randomKey: number;
  sortKey: number;
}

/** The sampling rate of shared units relative to the others. They affect a difference only if the grouping is wrong. */
const SHARED_SAMPLING_RATE = 0.5;
const RANDOM_KEY_HEX_DIGITS = 12;

/** Unlike `isPending`, false for an UNCERTAIN or disputed finding. */
export const isUnlabelled = ({ label }: EvaluatedFinding): boolean => getLabelState(label) === 'pending';

function computeRandomKey(findingId: string): number {
  const digits = hash('sha256', `queue ${findingId}`, 'hex').slice(0, RANDOM_KEY_HEX_DIGITS);
  return Number.parseInt(digits, 16) / 16 ** RANDOM_KEY_HEX_DIGITS;
}

function buildDuplicateGroups({ runs }: EvaluatedChange): DuplicateGroup[] {
  const getRunSortKey = ({ run }: EvaluatedRun): string => `${run.startedAt ?? ''} ${run.runId}`;
  const items = runs
    .toSorted((a, b) => (getRunSortKey(a) < getRunSortKey(b) ? -1 : 1))
    .flatMap((run) =>
      run.findings.map((finding) => {
        const { title, explanation, path, line } = finding.finding;
        return { title, explanation, path, line, runId: run.run.runId, member: { run, finding } };
      }),
    );
  return groupDuplicates(items).map((group) => {
    const members = group.map(({ member }) => member);
    return { members, randomKey: computeRandomKey((members[0] as RunFinding).finding.finding.findingId) };
  });
}

/** Grouping reads no label, so it is reused when labels are resolved again on the same `changes`. */
const groupCache = new WeakMap<EvaluationDataset['changes'], Map<string, DuplicateGroup[]>>();

function listDuplicateGroups({ changes }: EvaluationDataset, changeKeys: ReadonlySet<string>): DuplicateGroup[] {
  const groupsByChange = groupCache.get(changes) ?? new Map<string, DuplicateGroup[]>();
  groupCache.set(changes, groupsByChange);
  return changes.flatMap((change) => {
    if (!changeKeys.has(change.key)) return [];
    const groups = groupsByChange.get(change.key) ?? buildDuplicateGroups(change);
    groupsByChange.set(change.key, groups);
    return groups;
  });
}

/**
 * Sequential Poisson sampling (Ohlsson 1998): sorts by the random key divided by the sampling rate. Every prefix of the
 * result is a simple random sample of the shared units, and of the others.
 */
export function orderSamplingUnits(dataset: EvaluationDataset, frame: SamplingFrame): SamplingUnit[] {
  const reviewerIndexByRun = new Map<EvaluatedRun, number>();
  const changeKeys = new Set<string>();
  frame.forEach((entries, reviewerIndex) => {
    for (const { change, runs } of entries) {
      changeKeys.add(change.key);
      for (const run of runs) reviewerIndexByRun.set(run, reviewerIndex);
    }
  });
  const isInFrame = ({ run }: RunFinding): boolean => reviewerIndexByRun.has(run);
  const units: SamplingUnit[] = [];
  for (const { members: groupMembers, randomKey } of listDuplicateGroups(dataset, changeKeys)) {
    const members = filterOrReuse(groupMembers, isInFrame);
    if (members.length === 0) continue;
    const isShared =
      frame.length > 1 &&
      members.length >= frame.length &&
      new Set(members.map(({ run }) => reviewerIndexByRun.get(run))).size === frame.length;
    units.push({
      members,
      groupMembers,
      isShared,
      isLabelled: !members.some(({ finding }) => isUnlabelled(finding)),
      randomKey,
      sortKey: randomKey / (isShared ? SHARED_SAMPLING_RATE : 1),
    });
  }
  return units.sort((a, b) => a.sortKey - b.sortKey);
}
