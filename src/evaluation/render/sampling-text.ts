// States which results rest on a sample of labels, and which on a judge alone.
import { removeFalsy } from '../../render/document.ts';
import { sum } from '../../stats/intervals.ts';
import { formatCount } from '../../util/text.ts';
import type { JudgeAgreement } from '../judge-agreement.ts';
import type { SamplingProgress } from '../sampling/progress.ts';
import type { UnverifiedEstimate } from '../sampling/unverified.ts';
import { formatNumber, formatRate, formatValue } from './number-format.ts';

interface SampledResult {
  sampling: SamplingProgress;
  modelAuthors: readonly string[];
  judges: readonly JudgeAgreement[];
}

function formatJudgeRange(judges: readonly JudgeAgreement[]): string | false {
  if (judges.length === 0) return false;
  const rates = judges.map(({ agreement }) => agreement);
  const range = [...new Set([Math.min(...rates), Math.max(...rates)].map(formatRate))].join(' to ');
  const findingCount = sum(judges, (judge) => judge.findingCount);
  return `The judge agrees with people on ${range} of ${formatCount(findingCount, 'finding')}${judges.length > 1 ? ', by reviewer' : ''}.`;
}

/** Returns false if nothing is estimated and no judge has been checked. */
export function formatSamplingProgress(
  { sampling, modelAuthors, judges }: SampledResult,
  isAnswered = false,
): string | false {
  const { labelledFindings, estimatedFindings, sampleSize, remainingDecisions, decisionsToNextAnalysis } = sampling;
  const labelled = formatCount(labelledFindings, 'finding');
  const sentences = removeFalsy(
    estimatedFindings > 0 &&
      `${modelAuthors.length > 0 ? 'Labelled:' : 'People labelled'} ${labelled}; ${formatNumber(estimatedFindings)} more are estimated from a random sample of ${formatCount(sampleSize, 'decision')}.`,
    estimatedFindings > 0 &&
      !isAnswered &&
      remainingDecisions > 0 &&
      `About ${formatCount(remainingDecisions, 'decision')} to go; estimates next update after ${formatNumber(decisionsToNextAnalysis)}.`,
    formatJudgeRange(judges),
  );
  return sentences.length > 0 && sentences.join(' ');
}

export function formatUnverifiedValue(value: number | null | undefined): string | null {
  return value === null || value === undefined ? null : formatValue(value, 'count');
}

/** One sentence for the two sides of a comparison, or false if neither has a prediction. */
export function formatUnverifiedEstimates(
  sides: readonly { id: string; unverified: UnverifiedEstimate | null }[],
): string | false {
  const entries = sides.flatMap(({ id, unverified }) => {
    if (!unverified) return [];
    const defects = formatUnverifiedValue(unverified.defects);
    return `${id} has ${defects ? `${defects} defects per change and ` : ''}${formatRate(unverified.precision)} precision`;
  });
  return entries.length > 0 && `Unverified, from the judge alone: ${entries.join('; ')}.`;
}
