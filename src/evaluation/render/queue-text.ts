// The terminal output of `queue`. It shows no reviewer name and no prediction, so that labelling from it is blind.

import { formatChange } from '../../labels/changes.ts';
import { formatNextStep, removeFalsy } from '../../render/document.ts';
import { joinBlocks } from '../../render/markdown.ts';
import { formatCount, formatInteger, toSingleLine, truncateText } from '../../util/text.ts';
import type { UnknownKind } from '../bounds.ts';
import { DEFAULT_METRIC } from '../metrics.ts';
import type { EvaluationDataset } from '../projections.ts';
import type { Decision, Queue, QueueOptions } from '../sampling/queue.ts';
import type { CommandFormatter } from './command-line.ts';
import { formatLocation } from './list-text.ts';

const MAX_TITLE_LENGTH = 120;
const TASKS: Record<UnknownKind, string> = {
  labels: 'true or false?',
  ratings: 'how severe?',
  links: 'which known defect?',
  duplicates: 'a duplicate?',
};

function formatDecisions(decisions: readonly Decision[], dataset: EvaluationDataset): string {
  const listedIds = new Set(decisions.flatMap(({ findingIds }) => findingIds));
  const textById = new Map<string, { change: string; line: string }>();
  for (const change of dataset.changes) {
    for (const { finding } of change.runs.flatMap(({ findings }) => findings)) {
      if (!listedIds.has(finding.findingId)) continue;
      const title = truncateText(toSingleLine(finding.title ?? ''), MAX_TITLE_LENGTH);
      const line = removeFalsy(finding.findingId, formatLocation(finding), title).map(toSingleLine).join('  ');
      textById.set(finding.findingId, { change: toSingleLine(formatChange(change)), line });
    }
  }
  return decisions
    .map(({ findingIds, needs }, index) => {
      const texts = findingIds.flatMap((findingId) => textById.get(findingId) ?? []);
      const heading = `${index + 1}. ${texts[0]?.change}: ${needs.map((kind) => TASKS[kind]).join(' ')}`;
      return [heading, ...texts.map(({ line }) => `   ${line}`)].join('\n');
    })
    .join('\n');
}

function formatProgress({ decisions, remainingDecisions, decisionsToNextAnalysis, verdict }: Queue): string {
  const listed = `The next ${formatCount(decisions.length, 'decision')}.`;
  if (remainingDecisions <= decisions.length) return listed;
  const remaining = `${verdict ? 'About ' : ''}${formatInteger(remainingDecisions)} remain in all`;
  return `${listed} ${remaining}, and the estimates next update after ${formatInteger(decisionsToNextAnalysis)}.`;
}

export function formatQueue(
  queue: Queue,
  { reviewers, metric }: QueueOptions,
  dataset: EvaluationDataset,
  formatCommand: CommandFormatter,
): string {
  const flags = { metric: reviewers && metric !== DEFAULT_METRIC ? metric : null };
  const operands = reviewers ? [reviewers.a, reviewers.b] : [];
  if (queue.isAnswered) {
    const hasWinner = queue.verdict === 'a' || queue.verdict === 'b';
    return joinBlocks(
      hasWinner ? 'The question is answered, and needs no more decisions.' : 'No decision is left to make.',
      formatNextStep({
        purpose: 'see the result',
        command: formatCommand([reviewers ? 'compare' : 'report', ...operands], flags),
      }),
    );
  }
  return joinBlocks(
    formatProgress(queue),
    formatDecisions(queue.decisions, dataset),
    formatNextStep({
      purpose: 'label them',
      command: formatCommand(reviewers ? ['triage', '--compare', ...operands] : ['triage'], flags),
    }),
  );
}
