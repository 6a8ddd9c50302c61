// The headline and the first table of a report.
import { buildTable, type Column, removeFalsy, type Section } from '../../render/document.ts';
import { formatCount } from '../../util/text.ts';
import { isExact } from '../bounds.ts';
import { type BoundedValue, METRICS, type MetricName } from '../metrics.ts';
import type { RankedReviewerReport, Report } from '../report.ts';
import { getStateList, LISTS, linkToList } from './list-links.ts';
import {
  capitalizeText,
  formatBoundedValue,
  formatBounds,
  formatNumber,
  getDisplayedBounds,
  NONE,
  UNKNOWN,
} from './number-format.ts';
import { formatUnverifiedValue } from './sampling-text.ts';
import {
  BOUNDS_NOTE,
  countOpenFindings,
  hasReviewOutput,
  REVIEWER_COLUMN,
  SELECTION_REASON,
} from './shared-sections.ts';
import { formatTradeOffs } from './verdict-text.ts';

/** With the other lines of the short output, this many rows fill a terminal of 24 lines. */
const MAX_SHORT_ROWS = 12;
const MAX_NAMES_LISTED = 3;

export function sortByRanking({ ranking, reviewers }: Report): RankedReviewerReport[] {
  const reviewerById = new Map(reviewers.map((reviewer) => [reviewer.id, reviewer]));
  return ranking.map(({ id }) => reviewerById.get(id) as RankedReviewerReport);
}

function formatNames(ids: readonly string[]): string {
  const names = ids.length > MAX_NAMES_LISTED ? [...ids.slice(0, 2), `${ids.length - 2} more`] : ids;
  return removeFalsy(names.slice(0, -1).join(', '), names.at(-1)).join(' and ');
}

function getNoRankingReason({ reviewers, metric }: Report): string {
  if (reviewers.filter(hasReviewOutput).length < 2) return 'only one reviewer completed a review';
  const values = reviewers.map(({ rankedValue }) => rankedValue);
  if (values.some((value) => value?.awaits === 'prices'))
    return 'some runs have no known cost; set prices with --prices';
  if (values.some((value) => value?.awaits)) return 'too few findings are labelled, rated or linked';
  if (reviewers.some(({ runs }) => runs.selectedOnFindings > 0)) return SELECTION_REASON;
  return values.every(Boolean) ? 'no two reviewers have reviewed the same change' : METRICS[metric].undefinedReason;
}

export function formatRankingHeadline(report: Report): string {
  const rankedCount = report.tiers.flat().length || report.ranking.length;
  const unrankedIds = report.ranking.slice(rankedCount).map(({ id }) => id);
  const result = formatRankingResult({ ...report, ranking: report.ranking.slice(0, rankedCount) });
  return unrankedIds.length > 0 ? `${result} Not ranked: ${formatNames(unrankedIds)}.` : result;
}

function formatRankingResult(report: Report): string {
  const { ranking, tiers, tradeOffs, reviewers, metric } = report;
  const { title, unit } = METRICS[metric];
  const [leader] = ranking;
  if (!leader) return 'There are no runs to report on. Check the dataset and the filters.';
  if (!reviewers.some(hasReviewOutput)) return 'No review completed, so nothing is known about quality.';
  if (ranking.length === 1) {
    const value = reviewers[0]?.rankedValue;
    return `${capitalizeText(title)} of ${leader.id}: ${value ? formatBoundedValue(value, unit) : UNKNOWN}.`;
  }
  const [topTier] = tiers;
  if (!topTier) return `No ranking on ${title}: ${getNoRankingReason(report)}.`;
  if (tiers.length === 1) return `No reviewer is shown to be better than another on ${title}.`;
  if (leader.betterThan.length === 0) return `${formatNames(topTier)} share the top tier on ${title}.`;
  const tradeOffText =
    ranking.length === 2 ? formatTradeOffs(tradeOffs, ranking[1]?.id) : formatTradeOffs(tradeOffs.slice(0, 1));
  const undecided = ranking.slice(1).flatMap(({ id }) => (leader.betterThan.includes(id) ? [] : id));
  if (undecided.length === 0) {
    const others = ranking.length > 3 ? `all ${ranking.length - 1} others` : formatNames(leader.betterThan);
    return `${leader.id} is better than ${others} on ${title}${tradeOffText && `, but ${tradeOffText}`}.`;
  }
  return (
    `${leader.id} leads on ${title}: beats ${leader.betterThan.length} of ${ranking.length - 1} others, ` +
    `not separated from ${formatNames(undecided)}.${tradeOffText && ` It ${tradeOffText}.`}`
  );
}

const METRIC_COLUMNS: Partial<Record<MetricName, { header: string; list: string }>> = {
  defects: { header: 'defects/change', list: getStateList('true') },
  'serious-defects': { header: 'serious/change', list: LISTS.serious },
  'false-findings': { header: 'false/change', list: getStateList('false') },
  precision: { header: 'precision', list: getStateList('true') },
  recall: { header: 'recall', list: LISTS.known },
  'failure-rate': { header: 'failure rate', list: LISTS.incompleteRuns },
};

export const getMetricList = (metric: MetricName): string => METRIC_COLUMNS[metric]?.list ?? LISTS.runs;

/** Any open finding may be one more unique defect. */
function formatUniqueCount({ uniqueDefects, maxUniqueDefects, findings }: RankedReviewerReport): string {
  if (!uniqueDefects) return NONE;
  const low = uniqueDefects.filter(({ unconfirmed }) => !unconfirmed).length;
  return formatBounds({ low, high: maxUniqueDefects + countOpenFindings(findings) }, 'count', formatNumber);
}

function formatCostPerDefect({ costPerDefect, costPerChange, defectsPerChange }: RankedReviewerReport): string {
  if (costPerDefect) return formatBoundedValue(costPerDefect, 'usd');
  return costPerChange?.value != null && defectsPerChange?.value === 0 ? 'no defect' : UNKNOWN;
}

export function buildRankingSection(report: Report, isVerbose: boolean): Section {
  const { tiers, ranking, metric } = report;
  const reviewers = sortByRanking(report);
  const isRanked = tiers.length > 0;
  const buildLinkedColumn = (
    header: string,
    list: string | ((reviewer: RankedReviewerReport) => string),
    formatCell: (reviewer: RankedReviewerReport) => string,
  ): Column<RankedReviewerReport> => [
    header,
    (reviewer) =>
      hasReviewOutput(reviewer)
        ? linkToList(formatCell(reviewer), typeof list === 'string' ? list : list(reviewer), reviewer.id)
        : NONE,
  ];
  const formatRankedValue = (value: BoundedValue | null): string =>
    value ? formatBoundedValue(value, METRICS[metric].unit) : NONE;
  const countFailures = ({ runs }: RankedReviewerReport): number => (runs.failed ?? 0) + runs.partial;
  const hasUniqueDefects = reviewers.some(({ uniqueDefects, findings }) => uniqueDefects && findings.true > 0);
  const hasUnverified = reviewers.some(({ unverified, rankedValue }) => unverified && rankedValue?.awaits);
  const columns = removeFalsy<Column<RankedReviewerReport>>(
    isRanked && ['tier', ({ id }) => String(tiers.findIndex((tier) => tier.includes(id)) + 1 || NONE)],
    REVIEWER_COLUMN,
    isRanked && ['beats', ({ id }) => formatNumber(ranking.find((entry) => entry.id === id)?.betterThan.length ?? 0)],
    reviewers.some(({ changes }) => changes < report.changes) && ['changes', ({ changes }) => formatNumber(changes)],
    buildLinkedColumn(
      METRIC_COLUMNS[metric]?.header ?? METRICS[metric].title,
      getMetricList(metric),
      ({ rankedValue }) => formatRankedValue(rankedValue),
    ),
    hasUnverified && ['unverified', ({ unverified }) => formatUnverifiedValue(unverified?.defects) ?? NONE],
    ...(['true', 'false'] as const).map((state) =>
      buildLinkedColumn(state, getStateList(state), (reviewer) => formatNumber(reviewer.findings[state])),
    ),
    reviewers.some(({ findings }) => countOpenFindings(findings) > 0) &&
      buildLinkedColumn('open', getStateList('open'), ({ findings }) => formatNumber(countOpenFindings(findings))),
    hasUniqueDefects &&
      buildLinkedColumn(
        'unique',
        ({ uniqueDefects }) => (uniqueDefects?.length ? LISTS.unique : getStateList('open')),
        formatUniqueCount,
      ),
    reviewers.some(({ cost }) => cost.pricedRuns > 0) && ['cost/defect', formatCostPerDefect],
    reviewers.some(countFailures) && [
      reviewers.some(({ runs }) => runs.partial > 0) ? 'incomplete' : 'failed',
      (reviewer) =>
        linkToList(formatNumber(countFailures(reviewer) || reviewer.runs.failed), LISTS.incompleteRuns, reviewer.id),
    ],
  );
  const shown = isVerbose ? reviewers : reviewers.slice(0, MAX_SHORT_ROWS);
  const hasRange = reviewers.some(({ rankedValue }) => rankedValue && !isExact(getDisplayedBounds(rankedValue)));
  const legend = removeFalsy(
    isRanked && 'beats: paired wins (95% jointly)',
    hasUnverified && 'unverified: defects per change by the judge alone',
    hasUniqueDefects && 'unique: found only by it',
    hasRange && !isVerbose && 'ranges: unknowns',
  );
  const notes = removeFalsy(
    shown.length < reviewers.length &&
      `And ${formatCount(reviewers.length - shown.length, 'more reviewer')}; --verbose lists all.`,
    legend.length > 0 && `${legend.join('; ')}.`,
    isVerbose &&
      isRanked &&
      'The data do not separate the reviewers within a tier. Each is beaten by at least one in the tier above.',
    hasRange && isVerbose && BOUNDS_NOTE,
  );
  return {
    title: isRanked ? `Ranking on ${METRICS[metric].title}` : 'Reviewers',
    table: buildTable(shown, columns, isRanked ? 2 : 1),
    notes,
    isPrimary: true,
  };
}

export function buildPairedResultsSection({ ranking }: Report): Section {
  const table = buildTable(
    ranking.filter(({ betterThan }) => betterThan.length > 0 && ranking.length > 2),
    [REVIEWER_COLUMN, ['is better than', ({ betterThan }) => betterThan.join(', ')]],
    2,
  );
  return { title: 'Paired results', table, notes: [] };
}
