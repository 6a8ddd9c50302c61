// The result of `report`: each reviewer's counts and metrics, and their ranking.
import { isSelectedOnFindings } from '../records/run.ts';
import type { ReviewerIdentity } from '../records/types.ts';
import { type RatioTerms, sum, sumRatioTerms } from '../stats/intervals.ts';
import { groupBy } from '../util/collections.ts';
import {
  computeWeeklyTrend,
  countActions,
  countDefects,
  countFindings,
  countRuns,
  countServedModels,
  type DefectCounts,
  type FindingCounts,
  type RunCounts,
  summarizeUsage,
  type TrendPoint,
  type UsageSummary,
} from './aggregates.ts';
import { type Agreement, computeLabellerAgreement, computeRepeatAgreement } from './agreement.ts';
import { buildProvenance, type EvaluationFilter, type Provenance, selectRuns } from './evaluation-dataset.ts';
import { countLinesChanged, type LinesChanged } from './imported-reviews.ts';
import { computeJudgeAgreement, type JudgeAgreement } from './judge-agreement.ts';
import {
  type BoundedValue,
  computeBoundedTerms,
  DEFAULT_METRIC,
  estimateMetric,
  METRICS,
  type Metric,
  type MetricEstimate,
  type MetricName,
  REPORT_METRIC_KEYS,
  REPORT_METRICS,
  type ReportMetricKey,
  type ScoreClusters,
} from './metrics.ts';
import { filterMissedDefects, listRecordedDefects, type MissedDefect } from './missed.ts';
import type { EvaluationDataset } from './projections.ts';
import { type Ranking, rankReviewers } from './ranking.ts';
import { countLostData, groupRunsByReviewer, listScoredChanges, type ReviewerRuns } from './reviewers.ts';
import { type SamplingProgress, summarizeProgress } from './sampling/progress.ts';
import { createSampleEstimator, type SampleEstimator } from './sampling/reviewer-estimates.ts';
import { drawSampleIfUnlabelled, type Sample } from './sampling/sample.ts';
import { computeUnverifiedEstimate, type UnverifiedEstimate } from './sampling/unverified.ts';

import {
  boundFailedRuns,
  computeScore,
  createDamagedScores,
  createSeverityLookup,
  type LostData,
  type Score,
  type ScoreContext,
  selectKnownDefects,
} from './score.ts';
import { countReviewerMaxUniqueDefects, listReviewerUniqueDefects, type UniqueDefect } from './unique-defects.ts';

type MetricEstimates = Record<ReportMetricKey, MetricEstimate | null>;

export interface ReviewerReport extends UsageSummary, MetricEstimates, Omit<ReviewerIdentity, 'config'> {
  /** The operand that selects this reviewer in `compare`. */
  id: string;
  servedModels: Record<string, number>;
  /** Changes with a scored run. */
  changes: number;
  pullRequests: number;
  runs: RunCounts;
  findings: FindingCounts;
  actions: Record<string, number>;
  defects: DefectCounts;
  precision: (MetricEstimate & { true: number; labelled: number }) | null;
  /** `found` is the mean over each change's runs, so it may be a fraction. */
  recall: (MetricEstimate & { found: number; known: number }) | null;
  noRecallReason: string | null;
  linesChanged: LinesChanged | null;
  agreement: Agreement;
  trend: TrendPoint[];
  /** Null once a sample of labels exists, and without predictions by a model. */
  unverified: UnverifiedEstimate | null;
  /** `costPerChange` divided by `defectsPerChange`. Null if either is unknown, or if no defect is confirmed. */
  costPerDefect: BoundedValue | null;
  /** The report's `metric`, over all changes of this reviewer. */
  rankedValue: MetricEstimate | null;
}

export interface RankedReviewerReport extends ReviewerReport {
  /** Defects that no other reviewer found, on the changes that another reviewed too. Null if there is no such change. */
  uniqueDefects: UniqueDefect[] | null;
  /** Also counts the confirmed defects that resemble another reviewer's open or unlinked finding. */
  maxUniqueDefects: number;
  /** Recorded defects on its changes to which none of its findings is linked. Null if no defect is recorded. */
  missedDefectCount: number | null;
}

function computeRecall(
  scores: Score[],
  clusters: ScoreClusters,
  applySample: SampleEstimator,
): ReviewerReport['recall'] {
  const terms = computeBoundedTerms(clusters, METRICS.recall);
  const estimate = applySample(METRICS.recall, estimateMetric(scores, METRICS.recall, terms));
  const { numerator, denominator } = sumRatioTerms(terms.observed);
  // Rounding removes the floating-point error of summing means such as thirds.
  return estimate && { found: Number(numerator.toFixed(9)), known: denominator, ...estimate };
}

/** Returns TRUE and TRUE + FALSE for each pull request, counting every finding of every run. */
function countLabelsByPullRequest({ runsByChange }: ReviewerRuns): RatioTerms[] {
  return [...groupBy(runsByChange, ([change]) => change.pullRequestKey).values()].map((changes) => {
    const terms = { numerator: 0, denominator: 0 };
    for (const { label } of changes.flatMap(([, runs]) => runs).flatMap(({ findings }) => findings)) {
      if (label.validity === 'TRUE') terms.numerator++;
      if (label.validity === 'TRUE' || label.validity === 'FALSE') terms.denominator++;
    }
    return terms;
  });
}

/**
 * Unlike in a comparison, the value counts findings, so that it equals TRUE / (TRUE + FALSE) of the reported counts.
 * The bounds are those of the metric, which counts a repeated defect once.
 */
function computePrecision(
  reviewer: ReviewerRuns,
  scores: Score[],
  clusters: ScoreClusters,
  applySample: SampleEstimator,
): ReviewerReport['precision'] {
  const terms = { ...computeBoundedTerms(clusters, METRICS.precision), observed: countLabelsByPullRequest(reviewer) };
  const estimate = applySample(METRICS.precision, estimateMetric(scores, METRICS.precision, terms));
  const { numerator, denominator } = sumRatioTerms(terms.observed);
  return estimate && { ...estimate, true: numerator, labelled: denominator };
}

function getNoRecallReason({ runsByChange }: ReviewerRuns, context: ScoreContext, runCounts: RunCounts): string {
  const setNames = context.knownDefects.listExcludedSets(runsByChange.keys());
  if (setNames.length > 0) {
    return `This reviewer helped to build the known defects (${setNames.slice(0, 3).join(', ')}), so finding them proves nothing.`;
  }
  return runCounts.selectedOnFindings > 0
    ? 'The source omits the changes on which this reviewer reported nothing.'
    : 'No defect on these changes is known independently of the reviewers. Record one with `reviewset defect`.';
}

function computeCostPerDefect({
  costPerChange: cost,
  defectsPerChange: defects,
}: MetricEstimates): BoundedValue | null {
  if (!cost || cost.value === null || !defects?.value) return null;
  const bounds = { low: cost.bounds.low / defects.bounds.high, high: cost.bounds.high / defects.bounds.low };
  return { value: cost.value / defects.value, bounds, awaits: null, ...(defects.isEstimated && { isEstimated: true }) };
}

function buildReviewerReport(
  reviewer: ReviewerRuns,
  context: ScoreContext,
  lostData: LostData,
  sample: Sample | null,
  rankedMetric: Metric,
  signals: EvaluationDataset['signals'],
): ReviewerReport {
  const { config: _config, ...identity } = reviewer.identity;
  const runGroups = [...reviewer.runsByChange.values()];
  const runs = runGroups.flat();
  const findings = runs.flatMap((run) => run.findings);
  const runCounts = countRuns(runs, reviewer.missingCount);

  const entries = listScoredChanges(reviewer);
  const scores = entries.map((entry) => computeScore(entry.change, entry.runs, context));
  boundFailedRuns(scores);
  const damagedScores = createDamagedScores(scores, lostData);
  const clusters = [...groupBy([...scores, ...damagedScores], ({ pullRequestKey }) => pullRequestKey).values()];
  const applySample = createSampleEstimator({ entries, scores, damagedScores }, sample, context);
  const recall = computeRecall(scores, clusters, applySample);
  const precision = computePrecision(reviewer, scores, clusters, applySample);
  const estimate = (metric: Metric): MetricEstimate | null =>
    applySample(metric, estimateMetric(scores, metric, computeBoundedTerms(clusters, metric)));
  const estimates = REPORT_METRIC_KEYS.map((key) => [key, estimate(REPORT_METRICS[key].metric)]);
  return {
    ...identity,
    id: reviewer.id,
    servedModels: countServedModels(runs),
    changes: scores.length,
    pullRequests: clusters.length - damagedScores.length,
    runs: runCounts,
    findings: countFindings(runs),
    actions: countActions(findings),
    defects: countDefects(runGroups, context.getSeverity),
    precision,
    recall,
    noRecallReason: recall ? null : getNoRecallReason(reviewer, context, runCounts),
    ...(Object.fromEntries(estimates) as MetricEstimates),
    linesChanged: countLinesChanged(findings, signals),
    agreement: { labellers: computeLabellerAgreement(findings), repeats: computeRepeatAgreement(runGroups) },
    ...summarizeUsage(runs),
    trend: computeWeeklyTrend(scores),
    unverified: computeUnverifiedEstimate(entries, sample),
    rankedValue: rankedMetric === METRICS.precision ? precision : estimate(rankedMetric),
    costPerDefect: computeCostPerDefect(Object.fromEntries(estimates)),
  };
}

/** A reviewer name with several configurations or served models. */
export interface ReportWarning {
  name: string;
  kind: 'configurations' | 'served-models';
  values: string[];
}

export interface Report extends Ranking, Provenance {
  changes: number;
  pullRequests: number;
  sampling: SamplingProgress;
  judges: JudgeAgreement[];
  /** The metric of `ranking`. */
  metric: MetricName;
  /** Sorted by id. */
  reviewers: RankedReviewerReport[];
  /** Recorded defects that no selected reviewer found. */
  missed: MissedDefect[];
  flags: ReportWarning[];
  /** Missing runs that cannot be attributed to one reviewer. */
  unattributedMissing: number;
}

export function getServedModelWarnings(
  reviewers: readonly { id: string; servedModels: Record<string, number> }[],
): ReportWarning[] {
  return reviewers
    .map(
      ({ id, servedModels }): ReportWarning => ({ name: id, kind: 'served-models', values: Object.keys(servedModels) }),
    )
    .filter(({ values }) => values.length > 1);
}

function getConfigurationWarnings(reviewers: readonly ReviewerReport[]): ReportWarning[] {
  return [...groupBy(reviewers, ({ name }) => name)]
    .map(
      ([name, group]): ReportWarning => ({
        name,
        kind: 'configurations',
        values: group.map(({ configKey }) => configKey),
      }),
    )
    .filter(({ values }) => values.length > 1);
}

/** Precision, if the sources leave fewer than two reviewers with a per-change value. No label affects the choice. */
function chooseDefaultMetric(reviewers: readonly ReviewerRuns[]): MetricName {
  const perChangeReviewerCount = reviewers.filter(({ runsByChange }) =>
    [...runsByChange.values()].some((runs) => runs.some(({ run }) => !isSelectedOnFindings(run))),
  ).length;
  return perChangeReviewerCount < 2 && reviewers.length >= 2 ? 'precision' : DEFAULT_METRIC;
}

export function buildReport(
  dataset: EvaluationDataset,
  filter: EvaluationFilter = {},
  requestedMetric: MetricName | null = null,
): Report {
  const selection = selectRuns(dataset, filter);
  const getSeverity = createSeverityLookup(dataset);
  const reviewerRuns = groupRunsByReviewer(selection);
  const metric = requestedMetric ?? chooseDefaultMetric(reviewerRuns);
  // The ranking needs the most memory, so it runs before the other results are allocated.
  const ranking = rankReviewers(dataset, reviewerRuns, { metric, filter, getSeverity });
  const frame = reviewerRuns.map(listScoredChanges);
  const sample = drawSampleIfUnlabelled(dataset, frame);
  const recordedDefects = listRecordedDefects(dataset, reviewerRuns);
  const reviewers = reviewerRuns.map((reviewer) => {
    const knownDefects = selectKnownDefects(dataset.defects, [reviewer.identity]);
    const report = buildReviewerReport(
      reviewer,
      { getSeverity, knownDefects },
      countLostData(dataset, [reviewer.identity], filter),
      sample,
      METRICS[metric],
      dataset.signals,
    );
    return {
      ...report,
      uniqueDefects: listReviewerUniqueDefects(reviewer, getSeverity),
      maxUniqueDefects: countReviewerMaxUniqueDefects(reviewer),
      missedDefectCount:
        recordedDefects.length > 0
          ? sum(recordedDefects, ({ missedBy }) => Number(missedBy.includes(reviewer.id)))
          : null,
    };
  });
  return {
    changes: selection.changes.length,
    pullRequests: new Set(selection.changes.map(({ pullRequestKey }) => pullRequestKey)).size,
    metric,
    ...ranking,
    reviewers,
    sampling: summarizeProgress(frame, sample),
    judges: computeJudgeAgreement(dataset, reviewerRuns),
    missed: filterMissedDefects(
      recordedDefects,
      reviewers.map(({ id }) => id),
    ),
    flags: [...getConfigurationWarnings(reviewers), ...getServedModelWarnings(reviewers)],
    unattributedMissing: selection.missing.length - sum(reviewers, ({ runs }) => runs.missing),
    ...buildProvenance(dataset, selection.changes, filter),
  };
}
