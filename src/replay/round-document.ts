// Builds the documents for a round summary and a dry-run estimate.

import {
  formatFraction,
  formatNumber,
  formatUsd,
  formatValue,
  NONE,
  UNKNOWN,
} from '../evaluation/render/number-format.ts';
import { buildTable, type Column, type Document, removeFalsy, type Section } from '../render/document.ts';
import { formatCount, truncateText } from '../util/text.ts';
import type { CellCounts, CostEstimate, Drift, ReviewerStats, RoundEstimate, RoundSummary } from './round-summary.ts';

type Named<Row> = Row & { name: string };

const NAME_COLUMN: Column<{ name: string }> = ['reviewer', ({ name }) => name];

function renderOutcomes({ reviewers, retried }: RoundSummary): Section {
  const createCountColumn = (heading: string, field: keyof CellCounts): Column<CellCounts> => [
    heading,
    (row) => formatNumber(row[field]),
  ];
  const createOptionalColumn = (heading: string, field: keyof CellCounts): Column<CellCounts> | false =>
    reviewers.some((row) => row[field]) && createCountColumn(heading, field);
  const columns = removeFalsy<Column<Named<CellCounts>>>(
    NAME_COLUMN,
    createCountColumn('with findings', 'withFindings'),
    createCountColumn('no findings', 'zeroFindings'),
    createOptionalColumn('partial', 'partial'),
    createCountColumn('failed', 'failed'),
    createOptionalColumn('skipped', 'skipped'),
    createOptionalColumn('left', 'remaining'),
    ['findings', ({ findings }) => (findings === null ? NONE : formatNumber(findings))],
    createCountColumn('tokens', 'tokens'),
    ['cost', ({ costUsd }) => formatUsd(costUsd)],
  );
  const notes = removeFalsy(
    retried > 0 && `Failed or partial before a retry, and still in the dataset: ${formatCount(retried, 'run')}.`,
  );
  return { title: 'Reviews', table: buildTable(reviewers, columns), notes };
}

function renderFailures(summary: RoundSummary): Section {
  const columns: Column<RoundSummary['failures'][number]>[] = [
    NAME_COLUMN,
    ['reason', ({ code }) => code],
    ['reviews', ({ cells }) => formatNumber(cells)],
    ['for example', ({ example }) => truncateText(example, 300)],
  ];
  return {
    title: 'Reasons for failed and partial reviews',
    table: buildTable(summary.failures, columns, 4),
    notes: [],
  };
}

const formatServedModels = ({ servedModels }: ReviewerStats): string => servedModels.join(', ') || UNKNOWN;

function renderDrift({ drift, previousRound }: RoundSummary): Section {
  const createDriftColumn = (heading: string, formatStats: (stats: ReviewerStats) => string): Column<Drift> => [
    heading,
    ({ before, now }) =>
      formatStats(before) === formatStats(now) ? formatStats(now) : `${formatStats(before)} → ${formatStats(now)}`,
  ];
  const columns: Column<Drift>[] = [
    NAME_COLUMN,
    createDriftColumn('served model', formatServedModels),
    ['cases', ({ cases }) => formatNumber(cases)],
    createDriftColumn(
      'failed or partial',
      ({ failedOrPartial: n, runs }) => `${formatValue(n / runs, 'rate')} (${formatFraction(n, runs)})`,
    ),
    createDriftColumn('findings per review', ({ findings, completed }) =>
      completed ? formatValue(findings / completed, 'count') : NONE,
    ),
    createDriftColumn('cost per review', ({ costUsd, completed }) =>
      completed ? formatUsd(costUsd && costUsd / completed) : NONE,
    ),
  ];
  const notes = [
    'On the cases of both rounds. Findings and cost are of completed reviews; more findings are not better.',
  ];
  return { title: `Since round ${previousRound}`, table: buildTable(drift, columns, 2), notes };
}

function formatDriftWarnings({ name, before, now, otherPatches }: Drift): string[] {
  const isKnown = before.servedModels.length > 0 && now.servedModels.length > 0;
  return removeFalsy(
    isKnown &&
      formatServedModels(before) !== formatServedModels(now) &&
      `${name} is now served by ${formatServedModels(now)}, not ${formatServedModels(before)}.`,
    String(before.configKeys) !== String(now.configKeys) &&
      `${name} has a different configuration from the previous round.`,
    otherPatches > 0 &&
      `${name} received different patches from the previous round for ${formatCount(otherPatches, 'case')}.`,
  );
}

function formatHeadline(summary: RoundSummary): string {
  const outcomeCounts = Object.entries({
    partial: summary.partial,
    FAILED: summary.failed,
    skipped: summary.skipped,
    'left to run': summary.remaining,
  }).flatMap(([outcome, cells]) => (cells > 0 ? `, ${formatNumber(cells)} ${outcome}` : []));
  return `Of ${formatCount(summary.cells, 'review')}, ${formatNumber(summary.completed)} completed${outcomeCounts.join('')}.`;
}

/** Next-step messages, which differ between the CLI and the action. */
export interface NextStepHints {
  toFinish: string;
  toRetry: string;
  whenDone: string | null;
}

export function renderRoundSummary(summary: RoundSummary, hints: NextStepHints): Document {
  const { suite, round, shard, remaining, failed, partial } = summary;
  const nextSteps = removeFalsy(remaining > 0 && hints.toFinish, failed + partial > 0 && hints.toRetry);
  return {
    title: `Replay of ${suite}, round ${round}${shard ? `, shard ${shard}` : ''}`,
    headline: formatHeadline(summary),
    lead: nextSteps.length > 0 ? nextSteps : removeFalsy(hints.whenDone),
    cautions: [...summary.stops, ...summary.drift.flatMap(formatDriftWarnings)],
    sections: [renderOutcomes(summary), renderFailures(summary), renderDrift(summary)],
    footer: [],
  };
}

export function renderRoundEstimate(estimate: RoundEstimate): Document {
  const { suite, round, cells, finished, requests, inputTokens, outputTokens, costUsd, unavailable } = estimate;
  const columns: Column<Named<CostEstimate>>[] = [
    NAME_COLUMN,
    ['reviews', (row) => formatNumber(row.cells)],
    ['requests', (row) => formatNumber(row.requests)],
    ['tokens in', (row) => formatNumber(row.inputTokens)],
    ['tokens out', (row) => formatNumber(row.outputTokens)],
    ['cost', (row) => formatUsd(row.costUsd)],
  ];
  const cost = costUsd === null ? 'an unknown cost' : formatUsd(costUsd);
  const notes = removeFalsy(
    'Token counts are estimated from byte sizes. They exclude retries, tree reads and additional agent turns.',
    costUsd === null && 'A model has no known price. Set `--prices`, or the input `prices`.',
  );
  return {
    title: `Dry run of ${suite}, round ${round}`,
    headline: `${formatCount(cells, 'review')} to run: ${formatCount(requests, 'request')}, about ${formatCount(inputTokens + outputTokens, 'token')} and ${cost}.`,
    lead: removeFalsy(
      finished > 0 && `Finished already: ${formatCount(finished, 'review')}.`,
      'Nothing was sent to a model.',
    ),
    cautions: removeFalsy(
      unavailable > 0 &&
        `${formatCount(unavailable, 'review')} would fail: the patch is not frozen and git cannot supply it.`,
    ),
    sections: [{ title: 'Estimate', table: buildTable(estimate.reviewers, columns), notes }],
    footer: [],
  };
}
