// How much of an evaluation is labelled, how much is estimated, and how many decisions remain.
import { projectHalfWidth, sum } from '../../stats/intervals.ts';
import { DEFAULT_SIGNIFICANCE_LEVEL } from '../../stats/sequential.ts';
import type { Metric } from '../metrics.ts';
import { getTargetEffectSize, type MetricComparison } from '../paired-comparison.ts';
import type { SamplingFrame } from './order.ts';
import { isUnlabelled } from './order.ts';
import type { Sample } from './sample.ts';

export interface SamplingProgress {
  /** Findings with a label, including UNCERTAIN and disputed ones. */
  labelledFindings: number;
  unlabelledFindings: number;
  /** The unlabelled findings that the estimates cover. The others are bounded. */
  estimatedFindings: number;
  /** Decisions in the random sample behind the estimates. 0 before the first interim analysis. */
  sampleSize: number;
  /** Decisions that were made independently of the queue, and count only as their own values. */
  knownDecisions: number;
  /** Decisions until the estimates are next updated. */
  decisionsToNextAnalysis: number;
  /** The approximate number of decisions until a verdict. For a report, until every finding is labelled. */
  remainingDecisions: number;
}

function countUnlabelledUnits(sample: Sample | null, sampleSize = Infinity): number {
  return sum(sample?.population.slice(0, sampleSize) ?? [], (unit) => Number(!unit.isLabelled));
}

export function summarizeProgress(frame: SamplingFrame, sample: Sample | null): SamplingProgress {
  let [findingCount, unlabelledFindings] = [0, 0];
  for (const entries of frame) {
    for (const { runs } of entries) {
      for (const { findings } of runs) {
        findingCount += findings.length;
        for (const finding of findings) unlabelledFindings += Number(isUnlabelled(finding));
      }
    }
  }
  const sampleSize = sample?.analysis?.sampleSize ?? 0;
  const estimatedUnits = sample?.analysis ? sample.population.slice(sampleSize) : [];
  const nextAnalysis = sample?.analyses.find((analysis) => analysis.sampleSize > sampleSize);
  return {
    labelledFindings: findingCount - unlabelledFindings,
    unlabelledFindings,
    estimatedFindings: sum(estimatedUnits, ({ members }) =>
      sum(members, ({ finding }) => Number(isUnlabelled(finding))),
    ),
    sampleSize,
    knownDecisions: sample?.knownUnits.length ?? 0,
    decisionsToNextAnalysis: countUnlabelledUnits(sample, nextAnalysis?.sampleSize) || countUnlabelledUnits(sample),
    remainingDecisions: countUnlabelledUnits(sample),
  };
}

/** The planning value of the decisions to a verdict, while no estimate exists. */
const DEFAULT_PLANNED_SAMPLE_SIZE = 280;

/** Counts the decisions up to the first interim analysis at which the target effect size would exclude zero. */
export function estimateRemainingDecisions(
  sample: Sample | null,
  comparison: MetricComparison | null,
  metric: Metric,
): number {
  if (!sample || metric.unknownKinds.length === 0 || (comparison && comparison.verdict !== 'inconclusive')) return 0;
  const { analysis, analyses } = sample;
  if (!analysis || !comparison)
    return countUnlabelledUnits(sample, DEFAULT_PLANNED_SAMPLE_SIZE) || countUnlabelledUnits(sample);
  const effectSize = getTargetEffectSize(comparison);
  const decisiveAnalysis = analyses.find(
    ({ sampleSize, levelFraction }) =>
      sampleSize > analysis.sampleSize &&
      projectHalfWidth(
        comparison.estimate,
        sampleSize / analysis.sampleSize,
        levelFraction * DEFAULT_SIGNIFICANCE_LEVEL,
      ) < effectSize,
  );
  return countUnlabelledUnits(sample, decisiveAnalysis?.sampleSize);
}
