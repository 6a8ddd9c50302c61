import { formatValue } from '../evaluation/render/number-format.ts';
import { REMEDIES, type ReasonCode } from '../records/reasons.ts';
import { type Document, removeFalsy } from '../render/document.ts';
import { formatCount, formatInteger } from '../util/text.ts';
import type { JudgeResult } from './judge.ts';

const INVALID_RESPONSE_REMEDY = 'Use a model that supports structured output.';

/** Replaces the remedies that refer to a review's files or options. */
const JUDGE_REMEDIES: Partial<Record<ReasonCode, string>> = {
  invalid_output: INVALID_RESPONSE_REMEDY,
  empty_output: INVALID_RESPONSE_REMEDY,
  schema_violation: INVALID_RESPONSE_REMEDY,
  timeout: 'Raise `timeout-seconds`, or use a faster model.',
  output_truncated: 'Raise `max-output-tokens`.',
  refused: 'Use another model.',
  too_large: 'Lower `max-part-bytes`, or use a model with a larger context window.',
  reviewer_unavailable: 'Check `model`, `base-url` and that the server is running.',
  commit_unavailable: 'Run the judge in a clone that has the commits, or set GITHUB_TOKEN.',
};

export const isJudgingIncomplete = ({ isDryRun, failedCount, pendingCount }: JudgeResult): boolean =>
  !isDryRun && failedCount + pendingCount > 0;

function formatHeadline(result: JudgeResult): string {
  const { author, isDryRun, selectedCount, predictedCount, failedCount, pendingCount } = result;
  const targetCount = predictedCount + failedCount + pendingCount;
  if (selectedCount === 0) return 'There are no findings to judge.';
  if (targetCount === 0) return `${author} has nothing left to judge.`;
  if (isDryRun) return `${author} would judge ${formatCount(pendingCount, 'finding')}. No model was called.`;
  const fraction = predictedCount < targetCount ? `${formatInteger(predictedCount)} of ` : '';
  return `${author} judged ${fraction}${formatCount(targetCount, 'finding')}.`;
}

function formatUsage({ isDryRun, requestCount, inputTokens, outputTokens, costUsd }: JudgeResult): string {
  const prefix = isDryRun ? 'about ' : '';
  const tokens =
    inputTokens === null || outputTokens === null
      ? 'token usage unknown'
      : `${prefix}${formatInteger(inputTokens)} input and ${formatInteger(outputTokens)} output tokens`;
  const cost = costUsd === null ? 'cost unknown' : prefix + formatValue(costUsd, 'usd');
  const note = isDryRun ? ' Reasoning tokens and file reads are not included.' : '';
  return `${formatCount(requestCount, 'request')}, ${tokens}, ${cost}.${note}`;
}

/** Shows no prediction. `nextStep` is the front end's own. */
export function buildJudgeDocument(result: JudgeResult, nextStep: string | null): Document {
  const { requestCount, alreadyPredictedCount, withoutCodeCount, failures, stopReasons } = result;
  return {
    title: 'reviewset judge',
    headline: formatHeadline(result),
    lead: removeFalsy(
      requestCount > 0 && formatUsage(result),
      alreadyPredictedCount > 0 && `${formatCount(alreadyPredictedCount, 'finding')} already had a prediction.`,
    ),
    cautions: removeFalsy(
      withoutCodeCount > 0 &&
        `Skipped ${formatCount(withoutCodeCount, 'finding')} whose run has no patch and no commits to diff.`,
      ...failures.map(
        ({ code, message, findingCount }) =>
          `No prediction for ${formatCount(findingCount, 'finding')} (${code}): ${message.replace(/\.?$/, '.')} ${JUDGE_REMEDIES[code] ?? REMEDIES[code]}`,
      ),
      ...stopReasons,
    ),
    sections: [],
    footer: removeFalsy(nextStep),
  };
}
