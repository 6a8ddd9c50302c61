// The result of `compare`. paired-comparison.ts has the statistical method. Every difference is a minus b.
import { type Interval, sum } from '../stats/intervals.ts';
import { groupBy } from '../util/collections.ts';
import { InputError } from '../util/errors.ts';
import {
  computeWeeklyTrend,
  countFindings,
  countRuns,
  countServedModels,
  type FindingCounts,
  type RunCounts,
  type TrendPoint,
} from './aggregates.ts';
import type { Bounds, UnknownKind } from './bounds.ts';
import { computeComparisonScores } from './comparison-scores.ts';
import { buildProvenance, type EvaluationFilter, type Provenance } from './evaluation-dataset.ts';
import { evaluateGate, type Gate } from './gate.ts';
import { type PairingSummary, summarizePairing } from './imported-reviews.ts';
import { computeJudgeAgreement, type JudgeAgreement } from './judge-agreement.ts';
import { DEFAULT_METRIC, listUnresolved, METRIC_NAMES, METRICS, type Metric, type MetricName } from './metrics.ts';
import type { ComparedReviewer } from './operands.ts';
import {
  addEstimatedScores,
  type ComparisonVerdict,
  compareOnMetric,
  estimateRequiredData,
  filterCompletedPairs,
  type MetricComparison,
  type MetricTotal,
  type NonInferiorityResult,
  type PairedRuns,
  type PairedScores,
  type Pairing,
  type RequiredData,
  type Side,
  scorePairs,
  splitPairedRuns,
  testNonInferiority,
} from './paired-comparison.ts';
import { type EvaluatedRun, type EvaluationDataset, isCompleted } from './projections.ts';
import { getServedModelWarnings, type ReportWarning } from './report.ts';
import { diffSettings, type SettingDifference } from './reviewers.ts';
import { diffPrompts, listUniqueFalseFindings, type UniqueFalseFinding } from './revision.ts';
import { estimateRemainingDecisions, type SamplingProgress, summarizeProgress } from './sampling/progress.ts';
import { computeUnverifiedEstimate, type UnverifiedEstimate } from './sampling/unverified.ts';
import { type LostData, NO_LOST_DATA, type Score, type SeverityLookup } from './score.ts';
import { countMaxUniqueDefects, findUniqueDefects, type UniqueDefect } from './unique-defects.ts';

export interface MetricResult extends Record<Side, MetricTotal | null> {
  verdict: ComparisonVerdict;
  difference: Interval | null;
  /** The minimum and maximum of the difference over all resolutions of the unknowns. */
  bounds: Bounds | null;
}

export interface ComparedSide {
  id: string;
  name: string;
  configKey: string;
  /** Set if the side is one round of its reviewer. */
  round: string | null;
  model: string | null;
  servedModels: Record<string, number>;
  /** On the shared changes. */
  runs: RunCounts;
  findings: FindingCounts;
  /** Changes on which the two reviewers have no scored runs in the same round. */
  unpairedChanges: number;
  unpairedRuns: RunCounts;
  /** The length of `onlyA` or `onlyB`, plus the defects that resemble an open or unlinked finding of the other side. */
  maxUniqueDefects: number;
  trend: TrendPoint[];
  /** Null once a sample of labels exists, and without predictions by a model. */
  unverified: UnverifiedEstimate | null;
}

export interface Comparison extends Provenance, Omit<MetricResult, Side>, Record<Side, ComparedSide> {
  metric: MetricName;
  changes: number;
  pullRequests: number;
  differingPullRequests: number;
  /** Findings that lack an annotation which can change `metric`. */
  openLabels: number;
  /** The same findings, by the annotation that they lack. One finding can lack several. */
  unresolved: Record<UnknownKind, number>;
  /** The two share no round, so their runs are paired by change alone. */
  pairedAcrossRounds: boolean;
  /** Null unless a reviewer was imported from pull request comments. */
  pairing: PairingSummary | null;
  /** Null if there is a winner, or if neither labels nor changes would produce one. */
  needs: RequiredData | null;
  margin: NonInferiorityResult | null;
  /** There is no verdict because the leader's failed runs could account for its lead. */
  restsOnFailures: boolean;
  /** There is no verdict only because damaged records could reverse it. */
  restsOnDamage: boolean;
  /** There is no verdict, and the leader has suspected duplicates. */
  restsOnUnlinked: boolean;
  metrics: Record<MetricName, MetricResult>;
  /** `metric` over completed runs, on the changes where both have one. */
  completedOnly: MetricResult & { changes: number };
  onlyA: UniqueDefect[];
  onlyB: UniqueDefect[];
  falseOnlyA: UniqueFalseFinding[];
  falseOnlyB: UniqueFalseFinding[];
  settings: SettingDifference[];
  promptDiff: string | null;
  /** States which configuration or round an ambiguous operand selected. */
  operandNotes: string[];
  gate: Gate | null;
  sampling: SamplingProgress;
  judges: JudgeAgreement[];
  flags: ReportWarning[];
  unattributedMissing: number;
}

const listSideRuns = (pairs: readonly PairedRuns[], side: Side): EvaluatedRun[] => pairs.flatMap((pair) => pair[side]);

function listUniqueDefects(side: Side, pairs: readonly PairedRuns[], getSeverity: SeverityLookup): UniqueDefect[] {
  return [...groupBy(pairs, (pair) => pair.change)].flatMap(([change, changePairs]) =>
    findUniqueDefects(
      change,
      listSideRuns(changePairs, side),
      listSideRuns(changePairs, side === 'a' ? 'b' : 'a'),
      getSeverity,
    ),
  );
}

export interface CompareOptions extends Record<Side, string> {
  metric?: MetricName;
  /** In the metric's unit; a rate ranges from 0 to 1. */
  margin?: number | null;
  /** Two-sided, over all calls while the findings are labelled. Defaults to 0.05. */
  significanceLevel?: number;
  /** If set, the result has a `gate`, with a as the baseline and b as the candidate. */
  gate?: { requiredMetric: MetricName | null } | null;
}

/** Findings on one change with the same fingerprint count once, since one label covers them. */
function countUnresolvedFindings({ scores }: PairedScores, metric: Metric, kind?: UnknownKind): number {
  const unresolvedScores = [...scores.a, ...scores.b].filter(({ unresolved }) => unresolved.length > 0);
  return sum([...groupBy(unresolvedScores, ({ changeKey }) => changeKey).values()], (changeScores) => {
    const entries = listUnresolved(changeScores, metric).filter((entry) => !kind || entry.kind === kind);
    return new Set(entries.map(({ finding }) => finding.fingerprint)).size;
  });
}

function toMetricResult(comparison: MetricComparison | null): MetricResult {
  if (!comparison) return { verdict: 'inconclusive', a: null, b: null, difference: null, bounds: null };
  const { verdict, a, b, difference, bounds } = comparison;
  return { verdict, a, b, difference, bounds };
}

const hasWinner = (comparison: MetricComparison | null): boolean =>
  toMetricResult(comparison).verdict !== 'inconclusive';

function summarizeSide(
  side: Side,
  reviewer: ComparedReviewer,
  pairing: Pairing,
  scores: readonly Score[],
  unverified: UnverifiedEstimate | null,
): ComparedSide {
  const { pairedRunsByChange, unpairedRuns } = splitPairedRuns(reviewer, pairing);
  const pairedRuns = [...pairedRunsByChange.values()].flat();
  const { name, configKey, model } = reviewer.identity;
  const pairsByChange = groupBy(pairing.pairs, ({ change }) => change);
  return {
    id: reviewer.id,
    name,
    configKey,
    round: reviewer.round,
    model,
    servedModels: countServedModels(pairedRuns),
    runs: countRuns(pairedRuns, reviewer.missingCount),
    findings: countFindings(pairedRuns),
    unpairedChanges: reviewer.runsByChange.size - pairedRunsByChange.size,
    unpairedRuns: countRuns(unpairedRuns, 0),
    maxUniqueDefects: sum([...pairsByChange.values()], (pairs) =>
      countMaxUniqueDefects(listSideRuns(pairs, side), listSideRuns(pairs, side === 'a' ? 'b' : 'a')),
    ),
    trend: computeWeeklyTrend(scores),
    unverified,
  };
}

export function assertMarginInRange(metric: MetricName, margin: number | null): void {
  if (METRICS[metric].unit !== 'rate' || (margin ?? 0) < 1) return;
  throw new InputError(`\`margin\` is ${margin}, but ${metric} ranges from 0 to 1. Write 5 percentage points as 0.05.`);
}

export function compareReviewers(
  dataset: EvaluationDataset,
  options: CompareOptions,
  filter: EvaluationFilter = {},
): Comparison {
  const { metric: metricName = DEFAULT_METRIC, margin = null, significanceLevel } = options;
  const metric = METRICS[metricName];
  assertMarginInRange(metricName, margin);
  const {
    selection,
    reviewers,
    reviewerA,
    reviewerB,
    operandNotes,
    pairing,
    context,
    lostData,
    pairedScores,
    frame,
    sample,
  } = computeComparisonScores(dataset, options, metric, filter);
  const { pairs } = pairing;
  const { getSeverity } = context;
  const compareSubset = (subset: readonly PairedRuns[], subsetLostData: LostData): MetricComparison | null =>
    compareOnMetric(
      addEstimatedScores(scorePairs(subset, context, subsetLostData), subset, context, sample),
      metric,
      significanceLevel,
    );
  const comparisons = new Map(
    METRIC_NAMES.map((name) => [name, compareOnMetric(pairedScores, METRICS[name], significanceLevel)]),
  );
  const comparison = comparisons.get(metricName) ?? null;
  const { verdict, difference, bounds } = toMetricResult(comparison);
  const isInconclusive = verdict === 'inconclusive';

  // Sensitivity analyses: whether failed runs, damaged records or suspected duplicates prevent a winner.
  const hasFailures = pairs.some(({ a, b }) => !a.every(isCompleted) || !b.every(isCompleted));
  const completedPairs = filterCompletedPairs(pairs);
  const completedComparison = hasFailures ? compareSubset(completedPairs, lostData) : comparison;
  const restsOnFailures =
    isInconclusive &&
    hasFailures &&
    Boolean(metric.requiresCompletedRun) &&
    (completedPairs.length === 0 || hasWinner(completedComparison));
  const restsOnDamage =
    isInconclusive && lostData.runCount + lostData.rowCount > 0 && hasWinner(compareSubset(pairs, NO_LOST_DATA));
  const leaderScores = comparison && comparison.leader !== 'inconclusive' ? pairedScores.scores[comparison.leader] : [];
  const restsOnUnlinked =
    isInconclusive && listUnresolved(leaderScores, metric).some(({ kind }) => kind === 'duplicates');
  const needsMoreData = isInconclusive && !restsOnFailures && !restsOnDamage;

  const openLabels = countUnresolvedFindings(pairedScores, metric);
  const changes = [...new Set(pairs.map(({ change }) => change))];
  const a = summarizeSide(
    'a',
    reviewerA,
    pairing,
    pairedScores.scores.a,
    computeUnverifiedEstimate(frame[0] ?? [], sample),
  );
  const b = summarizeSide(
    'b',
    reviewerB,
    pairing,
    pairedScores.scores.b,
    computeUnverifiedEstimate(frame[1] ?? [], sample),
  );
  const result: Omit<Comparison, 'gate'> = {
    verdict,
    metric: metricName,
    changes: changes.length,
    pullRequests: new Set(changes.map(({ pullRequestKey }) => pullRequestKey)).size,
    differingPullRequests: comparison?.differingCount ?? 0,
    difference,
    bounds,
    openLabels,
    unresolved: {
      labels: countUnresolvedFindings(pairedScores, metric, 'labels'),
      ratings: countUnresolvedFindings(pairedScores, metric, 'ratings'),
      links: countUnresolvedFindings(pairedScores, metric, 'links'),
      duplicates: countUnresolvedFindings(pairedScores, metric, 'duplicates'),
    },
    pairedAcrossRounds: pairing.isAcrossRounds,
    pairing: summarizePairing(reviewerA, reviewerB, pairs),
    needs: needsMoreData ? estimateRequiredData(comparison, metric, openLabels, changes.length) : null,
    margin: margin === null ? null : testNonInferiority(margin, comparison, metric, comparisons.get('cost') ?? null),
    restsOnFailures,
    restsOnDamage,
    restsOnUnlinked,
    metrics: Object.fromEntries(
      [...comparisons].map(([name, result]) => [name, toMetricResult(result)]),
    ) as Comparison['metrics'],
    completedOnly: {
      changes: new Set(completedPairs.map(({ change }) => change)).size,
      ...toMetricResult(completedComparison),
    },
    a,
    b,
    onlyA: listUniqueDefects('a', pairs, getSeverity),
    onlyB: listUniqueDefects('b', pairs, getSeverity),
    falseOnlyA: listUniqueFalseFindings('a', pairs),
    falseOnlyB: listUniqueFalseFindings('b', pairs),
    promptDiff: diffPrompts(reviewerA, reviewerB),
    operandNotes,
    settings: diffSettings({ ...reviewerA, ...a }, { ...reviewerB, ...b }),
    sampling: {
      ...summarizeProgress(frame, sample),
      remainingDecisions: estimateRemainingDecisions(sample, comparison, metric),
    },
    judges: computeJudgeAgreement(dataset, [reviewerA, reviewerB], changes),
    flags: getServedModelWarnings([a, b]),
    unattributedMissing: selection.missing.length - sum(reviewers, ({ missingCount }) => missingCount),
    ...buildProvenance(dataset, changes, filter),
  };
  return { ...result, gate: options.gate ? evaluateGate(result, options.gate.requiredMetric) : null };
}
