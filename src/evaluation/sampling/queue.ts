// The labelling decisions that a comparison or the report needs next. No prediction affects or appears in the result.
import type { Interval } from '../../stats/intervals.ts';
import { groupBy } from '../../util/collections.ts';
import type { UnknownKind } from '../bounds.ts';
import { computeComparisonScores } from '../comparison-scores.ts';
import { type EvaluationFilter, selectRuns } from '../evaluation-dataset.ts';
import { DEFAULT_METRIC, listUnresolved, METRICS, type Metric, type MetricName } from '../metrics.ts';
import { type ComparisonVerdict, compareOnMetric, type Side } from '../paired-comparison.ts';
import type { EvaluatedFinding, EvaluationDataset } from '../projections.ts';
import { groupRunsByReviewer, listScoredChanges } from '../reviewers.ts';
import { computeScore, createSeverityLookup, type Score, selectKnownDefects } from '../score.ts';
import { listUnlabelledSuspects } from './estimated-scores.ts';
import type { SamplingFrame, SamplingUnit } from './order.ts';
import { isUnlabelled } from './order.ts';
import { estimateRemainingDecisions, type SamplingProgress, summarizeProgress } from './progress.ts';
import { drawSample, type Sample } from './sample.ts';

export interface QueueOptions {
  /** The operands of `compare`. Without them, the queue serves the report on all reviewers. */
  reviewers?: Record<Side, string> | null;
  metric?: MetricName;
  /** The maximum length of `decisions`. */
  limit?: number;
}

/** One suspected defect. */
export interface Decision {
  /** Findings on one change that the matcher groups. They can still need different labels. */
  findingIds: string[];
  /** The annotations that some of them lack. */
  needs: UnknownKind[];
}

export interface Queue extends SamplingProgress {
  /** In the order to label them. The list continues after the question is answered. */
  decisions: Decision[];
  /** The comparison has a winner, or no decision is left. */
  isAnswered: boolean;
  /** Null for the report. */
  verdict: ComparisonVerdict | null;
  /** As in `compare`. Null for the report. */
  difference: Interval | null;
}

function listDecisions(sample: Sample, scores: readonly Score[], metric: Metric, limit: number): Decision[] {
  if (metric.unknownKinds.length === 0) return [];
  // An UNCERTAIN or disputed finding has had its decision, and stays bounded.
  const unresolvedByFinding = groupBy(
    listUnresolved(scores, { ...metric, unknownKinds: metric.unknownKinds.filter((kind) => kind !== 'labels') }),
    ({ finding }) => finding,
  );
  const decisions = new Map<SamplingUnit, Decision>();
  const addDecision = (unit: SamplingUnit): void => {
    const needs = new Set<UnknownKind>(unit.isLabelled ? [] : ['labels']);
    for (const { finding } of unit.members)
      for (const { kind } of unresolvedByFinding.get(finding) ?? []) needs.add(kind);
    if (needs.size === 0 || decisions.size >= limit) return;
    decisions.set(unit, {
      findingIds: unit.members.map(({ finding }) => finding.finding.findingId),
      needs: [...needs],
    });
  };
  let unitByFinding: Map<EvaluatedFinding, SamplingUnit> | undefined;
  for (const unit of sample.knownUnits) addDecision(unit);
  for (const unit of sample.population) {
    if (decisions.size >= limit) break;
    addDecision(unit);
    for (const { run, finding } of unit.members) {
      if (isUnlabelled(finding)) continue;
      for (const suspect of listUnlabelledSuspects(run, finding)) {
        unitByFinding ??= new Map(
          sample.population.flatMap((one) => one.members.map((member) => [member.finding, one])),
        );
        addDecision(unitByFinding.get(suspect) as SamplingUnit);
      }
    }
  }
  return [...decisions.values()];
}

function buildReportQueue(dataset: EvaluationDataset, metric: Metric, limit: number, filter: EvaluationFilter): Queue {
  const reviewers = groupRunsByReviewer(selectRuns(dataset, filter));
  const frame: SamplingFrame = reviewers.map(listScoredChanges);
  const getSeverity = createSeverityLookup(dataset);
  const scores = reviewers.flatMap(({ identity }, index) => {
    const context = { knownDefects: selectKnownDefects(dataset.defects, [identity]), getSeverity };
    return frame[index]?.map(({ change, runs }) => computeScore(change, runs, context)) ?? [];
  });
  const sample = drawSample(dataset, frame);
  const decisions = listDecisions(sample, scores, metric, limit);
  return {
    ...summarizeProgress(frame, sample),
    decisions,
    isAnswered: decisions.length === 0,
    verdict: null,
    difference: null,
  };
}

/** Labels may be resolved again in place between calls. The grouping of findings is then reused. */
export function buildQueue(dataset: EvaluationDataset, options: QueueOptions, filter: EvaluationFilter = {}): Queue {
  const { reviewers, limit = Infinity } = options;
  const metric = METRICS[options.metric ?? DEFAULT_METRIC];
  if (!reviewers) return buildReportQueue(dataset, metric, limit, filter);

  const { pairedScores, frame, sample } = computeComparisonScores(dataset, reviewers, metric, filter);
  const comparison = compareOnMetric(pairedScores, metric);
  const verdict = comparison?.verdict ?? 'inconclusive';
  const scores = [...pairedScores.scores.a, ...pairedScores.scores.b];
  // A fully labelled frame can still lack links or ratings.
  const isResolved = !sample && listUnresolved(scores, metric).length === 0;
  const decisions = isResolved ? [] : listDecisions(sample ?? drawSample(dataset, frame), scores, metric, limit);
  return {
    ...summarizeProgress(frame, sample),
    remainingDecisions: estimateRemainingDecisions(sample, comparison, metric),
    decisions,
    isAnswered: verdict !== 'inconclusive' || decisions.length === 0,
    verdict,
    difference: comparison?.difference ?? null,
  };
}
