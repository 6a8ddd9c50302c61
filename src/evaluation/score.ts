// Reduces one reviewer's runs on one change to a `Score`, the input of every metric.
import type { Defects } from '../labels/defects.ts';
import { areInDifferentFiles } from '../matching/similarity.ts';
import { isSelectedOnFindings } from '../records/run.ts';
import { type Defect, type ReviewerIdentity, SEVERITIES, type Severity } from '../records/types.ts';
import { sum } from '../stats/intervals.ts';
import { addBounded, type Bounded, createBounded, type UnresolvedFinding } from './bounds.ts';
import {
  type EvaluatedChange,
  type EvaluatedFinding,
  type EvaluatedRun,
  type EvaluationDataset,
  isCompleted,
} from './projections.ts';
import { findSuspectedDuplicates, isUnlinked } from './suspected-duplicates.ts';

/** Returns a labeller's severity for a defect key, or undefined if it is unrated. */
export type SeverityLookup = (defectKey: string) => Severity | undefined;

/** Uses the highest severity labelled on any reviewer's finding of the defect, or else the defect row's severity. */
export function createSeverityLookup({ runs, defects }: EvaluationDataset): SeverityLookup {
  const severityByKey = new Map<string, Severity>();
  for (const {
    label: { severity },
    defectKeys,
  } of runs.flatMap(({ findings }) => findings)) {
    if (!severity) continue;
    for (const key of defectKeys) {
      const previous = severityByKey.get(key);
      if (!previous || SEVERITIES.indexOf(severity) > SEVERITIES.indexOf(previous)) severityByKey.set(key, severity);
    }
  }
  return (key) => severityByKey.get(key) ?? defects.active.get(key)?.severity ?? undefined;
}

export function isSerious(severity: Severity | undefined): boolean {
  return severity === 'MAJOR' || severity === 'CRITICAL';
}

/** The ground truth for recall: independent defects from sets to which none of the reviewers contributed. */
interface KnownDefects {
  listInChange(change: EvaluatedChange): Defect[];
  /** Lists the defect sets on `changes` that are excluded because a reviewer contributed to them. */
  listExcludedSets(changes: Iterable<EvaluatedChange>): string[];
}

export function selectKnownDefects(defects: Defects, reviewers: readonly ReviewerIdentity[]): KnownDefects {
  const aliases = reviewers.flatMap(({ name, model }) => (model ? [name, model, model.replace(/^.*\//, '')] : name));
  const reviewerNames = new Set(aliases.map((alias) => alias.toLowerCase()));
  const getSetName = (defect: Defect): string => defect.set ?? defect.defectId;
  const excludedSets = new Set(
    [...defects.active.values()]
      .filter(({ contributors }) => contributors?.some((name) => reviewerNames.has(name.toLowerCase())))
      .map(getSetName),
  );
  const isKnown = (defect: Defect): boolean => defect.origin === 'independent' && !excludedSets.has(getSetName(defect));
  return {
    listInChange: (change) => defects.listInChange(change).filter(isKnown),
    listExcludedSets: (changes) => {
      const setNames = new Set([...changes].flatMap((change) => defects.listInChange(change).map(getSetName)));
      return [...setNames].filter((name) => excludedSets.has(name));
    },
  };
}

/** One reviewer's result on one change: the mean over its runs, so that repeats and retries do not accumulate. */
export interface Score {
  changeKey: string;
  pullRequestKey: string;
  startedAt: string | null;
  /** The scores of one change in several rounds share a weight of 1. */
  weight: number;
  /** A damaged score is a placeholder for an unreadable run, label row or defect row. It has no observed value. */
  status: 'completed' | 'failed' | 'damaged-run' | 'damaged-row';
  completedFraction: number;
  /** The source has a run only where the reviewer reported a finding. */
  isSelectedOnFindings: boolean;
  findingCount: number;
  unresolved: UnresolvedFinding[];
  // Means over all runs: a failed run contributes 0.
  defects: Bounded;
  seriousDefects: Bounded;
  recalledDefects: Bounded;
  knownCount: number;
  /** The fraction of runs that failed or were partial. Null when the source records no failures. */
  failureRate: Bounded | null;
  // Means over the completed runs, if there are any, so that failing does not lower false findings or cost.
  /** TRUE findings that add a defect to their run. */
  trueFindings: Bounded;
  falseFindings: Bounded;
  /** The cost of all runs divided by the number of completed runs. `max` is Infinity if a completed run has no price. */
  costUsd: Bounded;
}

/** The fields of `Score` that are sums over findings. */
export const COUNT_FIELDS = ['defects', 'seriousDefects', 'recalledDefects', 'trueFindings', 'falseFindings'] as const;
export type CountField = (typeof COUNT_FIELDS)[number];

/** What one finding, or a set of them, contributes to a `Score`. */
export type FindingScore = Pick<Score, CountField | 'unresolved'>;

export function createEmptyCounts(): FindingScore {
  return {
    unresolved: [],
    defects: createBounded(),
    seriousDefects: createBounded(),
    recalledDefects: createBounded(),
    trueFindings: createBounded(),
    falseFindings: createBounded(),
  };
}

/** A copy of `score` as it would be if its runs had no findings. */
export function copyWithoutFindings(score: Score): Score {
  const copy = { ...score };
  copy.findingCount = 0;
  copy.costUsd = { ...score.costUsd };
  return Object.assign(copy, createEmptyCounts());
}

/** Returns the object that accumulates the contribution of `finding`. */
type AccumulatorLookup = (finding: EvaluatedFinding) => FindingScore;

export interface ScoreContext {
  knownDefects: KnownDefects;
  getSeverity: SeverityLookup;
}

/** A run's weight in the means over all runs, and in the means over completed runs. */
type RunWeights = Record<'all' | 'completed', number>;

/** `runs` are the runs of one `Score`, and include `run`. */
export function getRunWeights(run: EvaluatedRun, runs: readonly EvaluatedRun[]): RunWeights {
  const completedCount = sum(runs, (other) => Number(isCompleted(other)));
  const all = 1 / runs.length;
  return { all, completed: completedCount > 0 ? Number(isCompleted(run)) / completedCount : all };
}

export function isPending({ label: { validity } }: EvaluatedFinding): boolean {
  return validity !== 'TRUE' && validity !== 'FALSE';
}

/** Whether a TRUE `finding` may be one of the `missed` defects. A link rules out only the defects recorded before it. */
export function isLinkCandidate(finding: EvaluatedFinding, missed: readonly Defect[]): boolean {
  if (isUnlinked(finding)) return true;
  const linkedAt = finding.label.rows.findLast(({ defectIds }) => defectIds)?.at;
  if (!linkedAt) return false;
  return missed.some(
    (defect) => Date.parse(defect.at) > Date.parse(linkedAt) && !areInDifferentFiles(finding.finding, defect),
  );
}

/** Each candidate adds `weight` to the upper bound. Returns the part of that which exceeds the missed defects. */
function addRecall(
  getAccumulator: AccumulatorLookup,
  findings: readonly EvaluatedFinding[],
  known: readonly Defect[],
  weight: number,
): number {
  const foundKeys = new Set(findings.flatMap(({ defectKeys }) => defectKeys));
  const missed = known.filter(({ defectId }) => !foundKeys.has(defectId));
  const isKnown = (key: string): boolean => known.some(({ defectId }) => defectId === key);
  let candidateCount = 0;
  for (const finding of findings) {
    const { defectKeys } = finding;
    const { recalledDefects, unresolved } = getAccumulator(finding);
    for (const key of defectKeys) {
      if (isKnown(key) && foundKeys.delete(key)) addBounded(recalledDefects, weight, weight, weight);
    }
    if (missed.length === 0) continue;
    if (!isPending(finding)) {
      if (defectKeys.length === 0 || defectKeys.some(isKnown) || !isLinkCandidate(finding, missed)) continue;
      unresolved.push({ kind: 'links', finding });
    }
    candidateCount++;
    recalledDefects.max += weight;
  }
  return weight * Math.max(0, candidateCount - missed.length);
}

function addFindings(
  getAccumulator: AccumulatorLookup,
  findings: readonly EvaluatedFinding[],
  weights: RunWeights,
  getSeverity: SeverityLookup,
): void {
  const { all: weight, completed: completedWeight } = weights;
  const duplicateKeys = findSuspectedDuplicates(findings);
  const foundKeys = new Set<string>();
  for (const finding of findings) {
    const score = getAccumulator(finding);
    if (finding.label.validity === 'FALSE')
      addBounded(score.falseFindings, completedWeight, completedWeight, completedWeight);
    if (isPending(finding)) {
      score.unresolved.push({ kind: 'labels', finding });
      score.defects.max += weight;
      score.seriousDefects.max += weight;
      score.trueFindings.max += completedWeight;
      score.falseFindings.max += completedWeight;
    }
    const previousCount = foundKeys.size;
    const isSuspected =
      isUnlinked(finding) &&
      (duplicateKeys.has(finding.defectKeys[0] as string) || finding.label.disputed.includes('defectIds'));
    const minWeight = isSuspected ? 0 : weight;
    for (const key of finding.defectKeys) {
      if (foundKeys.has(key)) continue;
      foundKeys.add(key);
      addBounded(score.defects, weight, minWeight, weight);
      const severity = getSeverity(key);
      if (isSerious(severity)) addBounded(score.seriousDefects, weight, minWeight, weight);
      if (severity) continue;
      score.seriousDefects.max += weight;
      score.unresolved.push({ kind: 'ratings', finding });
    }
    if (foundKeys.size === previousCount) continue;
    addBounded(score.trueFindings, completedWeight, isSuspected ? 0 : completedWeight, completedWeight);
    if (isSuspected) score.unresolved.push({ kind: 'duplicates', finding });
  }
}

/** The upper bound imputes the cost per completed run to each unpriced failed run. */
function computeCost(runs: readonly EvaluatedRun[], completed: readonly EvaluatedRun[]): Bounded {
  const isUnpriced = ({ run }: EvaluatedRun): boolean => run.costUsd === null;
  const cost = sum(runs, ({ run }) => run.costUsd ?? 0) / Math.max(1, completed.length);
  if (completed.some(isUnpriced)) return createBounded(cost, cost, Infinity);
  const unpricedCount = sum(runs, (run) => Number(isUnpriced(run)));
  return createBounded(cost, cost, cost * (1 + unpricedCount / Math.max(1, completed.length)));
}

/** `runs` must be non-empty and satisfy `isScoredRun`. */
export function computeScore(change: EvaluatedChange, runs: EvaluatedRun[], context: ScoreContext, weight = 1): Score {
  const known = context.knownDefects.listInChange(change);
  const completed = runs.filter(isCompleted);
  const hasUnrecordedFailures = runs.some(({ run }) => run.imported?.failuresRecorded === false);
  const score: Score = {
    changeKey: change.key,
    pullRequestKey: change.pullRequestKey,
    startedAt: runs[0]?.run.startedAt ?? null,
    weight,
    status: completed.length > 0 ? 'completed' : 'failed',
    completedFraction: completed.length / runs.length,
    isSelectedOnFindings: runs.some(({ run }) => isSelectedOnFindings(run)),
    findingCount: 0,
    unresolved: [],
    defects: createBounded(),
    seriousDefects: createBounded(),
    recalledDefects: createBounded(),
    knownCount: known.length,
    failureRate: hasUnrecordedFailures ? null : createBounded(1 - completed.length / runs.length),
    trueFindings: createBounded(),
    falseFindings: createBounded(),
    costUsd: computeCost(runs, completed),
  };
  const getAccumulator = (): Score => score;
  for (const run of runs) {
    if (run.findings.length === 0) continue;
    const weights = getRunWeights(run, runs);
    score.findingCount += run.findings.length;
    addFindings(getAccumulator, run.findings, weights, context.getSeverity);
    const excess = known.length > 0 ? addRecall(getAccumulator, run.findings, known, weights.all) : 0;
    score.recalledDefects.max -= excess;
  }
  return score;
}

/** Splits the counts of `computeScore` by finding. A defect counts for the first finding that reports it in each run. */
export function computeFindingScores(
  change: EvaluatedChange,
  runs: readonly EvaluatedRun[],
  context: ScoreContext,
): Map<EvaluatedFinding, FindingScore> {
  const known = context.knownDefects.listInChange(change);
  const scores = new Map<EvaluatedFinding, FindingScore>();
  for (const { findings } of runs) for (const finding of findings) scores.set(finding, createEmptyCounts());
  const getAccumulator = (finding: EvaluatedFinding): FindingScore => scores.get(finding) as FindingScore;
  for (const run of runs) {
    const weights = getRunWeights(run, runs);
    addFindings(getAccumulator, run.findings, weights, context.getSeverity);
    if (known.length > 0) addRecall(getAccumulator, run.findings, known, weights.all);
  }
  return scores;
}

/** The damaged records that may belong to the evaluated reviewers. */
export interface LostData {
  runCount: number;
  /** Label and defect rows. Infinity if a batch lost an unknown number. */
  rowCount: number;
  /** The largest known `findingCount` of a lost run. */
  maxFindingCount: number;
}

export const NO_LOST_DATA: LostData = { runCount: 0, rowCount: 0, maxFindingCount: 0 };

function getMaximum(scores: readonly Score[], getValue: (score: Score) => number): number {
  return scores.reduce((maximum, score) => {
    const value = getValue(score);
    return value > maximum && Number.isFinite(value) ? value : maximum;
  }, 0);
}

/** Widens the bounds of `scores` in place, imputing to each failed run the highest false finding count and cost in `references`. */
export function boundFailedRuns(scores: readonly Score[], references = scores): void {
  const maxFalseCount = getMaximum(references, (score) => score.falseFindings.max);
  const maxCostUsd = getMaximum(references, (score) => score.costUsd.max);
  for (const score of scores) {
    const failedFraction = 1 - score.completedFraction;
    if (failedFraction === 0) continue;
    score.falseFindings.max += failedFraction * (maxFalseCount - score.falseFindings.max);
    score.trueFindings.min *= score.completedFraction;
    if (score.costUsd.max < maxCostUsd) score.costUsd.max += failedFraction * (maxCostUsd - score.costUsd.max);
  }
}

/**
 * Returns a placeholder for each lost run or row: an additional pull request with bounds from zero to the maximum of
 * `scores`. Rows are capped at `scores.length`, which is enough to cancel any lead.
 */
export function createDamagedScores(
  scores: readonly Score[],
  { runCount, rowCount, maxFindingCount }: LostData,
): Score[] {
  if (runCount + rowCount === 0 || scores.length === 0) return [];
  const findingCount = Math.max(
    1,
    maxFindingCount,
    getMaximum(scores, (score) => Math.max(score.defects.max, score.falseFindings.max)),
  );
  const findingRange: Bounded = createBounded(0, 0, findingCount);
  const costRange = createBounded(
    0,
    0,
    getMaximum(scores, (score) => score.costUsd.max),
  );
  const knownCount = getMaximum(scores, (score) => score.knownCount);
  return Array.from({ length: runCount + Math.min(rowCount, scores.length) }, (_, index) => ({
    changeKey: '',
    pullRequestKey: `damaged ${index}`,
    startedAt: null,
    weight: 1,
    status: index < runCount ? 'damaged-run' : 'damaged-row',
    completedFraction: 1,
    isSelectedOnFindings: false,
    findingCount: 0,
    unresolved: [],
    defects: findingRange,
    seriousDefects: findingRange,
    recalledDefects: createBounded(0, 0, knownCount),
    knownCount,
    failureRate: createBounded(0, 0, 1),
    trueFindings: findingRange,
    falseFindings: findingRange,
    costUsd: costRange,
  }));
}
