import {
  buildTable,
  type Column,
  type Document,
  type RichText,
  removeFalsy,
  type Section,
} from '../../render/document.ts';
import type { Unit } from '../../stats/intervals.ts';
import { groupBy } from '../../util/collections.ts';
import { formatCount, formatInteger } from '../../util/text.ts';
import type { DefectCounts } from '../aggregates.ts';
import { isExact } from '../bounds.ts';
import { type MetricEstimate, REPORT_METRIC_KEYS, REPORT_METRICS } from '../metrics.ts';
import type { MissedDefect } from '../missed.ts';
import type { RankedReviewerReport, Report } from '../report.ts';
import { buildLinesChangedSection } from './imported-review-sections.ts';
import { getFieldList, getStateList, LISTS, linkToList, linkToUrl } from './list-links.ts';
import { getReportNextStep } from './next-step.ts';
import {
  formatBoundedValue,
  formatBounds,
  formatFraction,
  formatNumber,
  formatRange,
  formatRate,
  formatSampleSize,
  formatUsd,
  MISSING_ANNOTATION_TEXT,
  NONE,
  UNKNOWN,
} from './number-format.ts';
import {
  buildPairedResultsSection,
  buildRankingSection,
  formatRankingHeadline,
  sortByRanking,
} from './ranking-section.ts';
import { formatSamplingProgress } from './sampling-text.ts';
import {
  buildFindingsSection,
  buildJudgesSection,
  buildRunsSection,
  DEFAULT_DOCUMENT_OPTIONS,
  formatFindingTotals,
  formatFooter,
  formatRunTotals,
  formatSharedWarnings,
  hasReviewOutput,
  REVIEWER_COLUMN,
} from './shared-sections.ts';

type Reviewers = readonly RankedReviewerReport[];
type ReportColumn = Column<RankedReviewerReport>;

const MAX_MISSED_ROWS = 20;

export const REPORT_COLUMNS = REPORT_METRIC_KEYS.flatMap((key) => {
  const { metric, columnHeader } = REPORT_METRICS[key];
  return columnHeader ? { key, metric, columnHeader } : [];
});

function buildSection(title: string, reviewers: Reviewers, columns: ReportColumn[], notes: string[] = []): Section {
  return { title, table: buildTable(reviewers, [REVIEWER_COLUMN, ...columns]), notes };
}

function formatEstimate(estimate: MetricEstimate | null, unit: Unit): string {
  if (!estimate) return NONE;
  return formatBoundedValue(estimate, unit) + (estimate.awaits ? '' : ` (${formatRange(estimate, unit)})`);
}

function formatNoRecallNotes(reviewers: Reviewers): string[] {
  const withoutRecall = reviewers.filter(({ recall }) => !recall);
  return [...groupBy(withoutRecall, ({ noRecallReason }) => noRecallReason)].map(([reason, group]) =>
    group.length === reviewers.length
      ? `No recall. ${reason}`
      : `No recall for ${group.map(({ id }) => id).join(', ')}. ${reason}`,
  );
}

function buildPrecisionRecallSection(reviewers: Reviewers): Section {
  const recall: ReportColumn[] = [
    [
      'known defects found',
      ({ id, recall }) =>
        recall && !recall.awaits
          ? linkToList(
              (isExact(recall.bounds) ? '' : 'at least ') + formatFraction(recall.found, recall.known),
              LISTS.known,
              id,
            )
          : NONE,
    ],
    ['recall', ({ recall }) => formatEstimate(recall, 'rate')],
  ];
  const columns: ReportColumn[] = [
    [
      'true of labelled',
      ({ id, precision }) =>
        precision ? linkToList(formatFraction(precision.true, precision.labelled), getStateList('true'), id) : NONE,
    ],
    ['precision', ({ precision }) => formatEstimate(precision, 'rate')],
    ...(reviewers.some((reviewer) => reviewer.recall) ? recall : []),
  ];
  if (reviewers.some(({ missedDefectCount }) => missedDefectCount))
    columns.push([
      'missed or unlinked',
      ({ id, missedDefectCount }) => linkToList(formatNumber(missedDefectCount), LISTS.missed, id),
    ]);
  return buildSection('Precision and recall', reviewers, columns, formatNoRecallNotes(reviewers));
}

function buildDefectsSection(reviewers: Reviewers): Section {
  const buildCountColumn = (
    heading: string,
    list: string,
    formatCell: (counts: DefectCounts) => string,
  ): ReportColumn => [
    heading,
    (reviewer) => (hasReviewOutput(reviewer) ? linkToList(formatCell(reviewer.defects), list, reviewer.id) : NONE),
  ];
  const columns: ReportColumn[] = [
    ['changes', ({ changes }) => formatNumber(changes)],
    buildCountColumn('distinct', getStateList('true'), ({ bounds }) =>
      formatBounds(bounds.confirmed, 'count', formatNumber),
    ),
    buildCountColumn('of those, fixed', LISTS.fixedDefects, ({ bounds }) =>
      formatBounds(bounds.fixed, 'count', formatNumber),
    ),
    buildCountColumn('serious of rated', LISTS.serious, ({ confirmed, serious, unrated }) =>
      unrated < confirmed
        ? formatFraction(serious, confirmed - unrated)
        : unrated > 0
          ? MISSING_ANNOTATION_TEXT.ratings
          : NONE,
    ),
    ...REPORT_COLUMNS.map(
      ({ key, metric, columnHeader }): ReportColumn => [
        columnHeader,
        (reviewer) => (hasReviewOutput(reviewer) ? formatEstimate(reviewer[key], metric.unit) : NONE),
      ],
    ),
  ];
  const notes = ['Serious is MAJOR or CRITICAL as a labeller rated it. A fix counts only with evidence.'];
  return buildSection('Confirmed defects', reviewers, columns, notes);
}

function buildBreakdownSection(
  title: string,
  field: string,
  reviewers: Reviewers,
  getCounts: (reviewer: RankedReviewerReport) => Record<string, number>,
): Section {
  const keys = [...new Set(reviewers.flatMap((reviewer) => Object.keys(getCounts(reviewer))))];
  const hasData = reviewers.some((reviewer) => keys.some((key) => key !== 'unknown' && getCounts(reviewer)[key]));
  const columns = keys.map(
    (key): ReportColumn => [
      key.replace('_', ' '),
      (reviewer) =>
        hasReviewOutput(reviewer)
          ? linkToList(formatNumber(getCounts(reviewer)[key] ?? 0), getFieldList(field, key), reviewer.id)
          : NONE,
    ],
  );
  return buildSection(title, hasData ? reviewers : [], columns);
}

function buildAgreementSection(reviewers: Reviewers): Section {
  const measured = reviewers.filter(({ agreement }) => agreement.labellers.findings + agreement.repeats.changes > 0);
  return buildSection('Agreement between labellers and between repeats', measured, [
    [
      'labellers agree',
      ({ agreement: { labellers } }) =>
        labellers.findings ? formatFraction(labellers.agreed, labellers.findings) : NONE,
    ],
    ['alpha', ({ agreement }) => agreement.labellers.alpha?.toFixed(2) ?? NONE],
    ['repeated changes', ({ agreement }) => formatNumber(agreement.repeats.changes)],
    ['same defects', ({ agreement }) => formatRate(agreement.repeats.sameDefects)],
    ['identical findings', ({ agreement }) => formatRate(agreement.repeats.sameFindings)],
  ]);
}

function buildUsageSection(reviewers: Reviewers): Section {
  const formatSeconds = (time: number | null): string => (time === null ? UNKNOWN : `${time.toFixed(1)} s`);
  const formatTotalCost = ({ cost }: RankedReviewerReport): string =>
    cost.totalUsd === null && cost.knownUsd !== null
      ? `at least ${formatUsd(cost.knownUsd)}`
      : formatUsd(cost.totalUsd);
  const isUnpriced = reviewers.some(({ cost, tokens }) => tokens.runs > cost.pricedRuns);
  const columns: ReportColumn[] = [
    ['tokens in', ({ tokens }) => formatNumber(tokens.input)],
    ['tokens out', ({ tokens }) => formatNumber(tokens.output)],
    ['median time', ({ latency }) => formatSeconds(latency.medianSeconds)],
    ['p90 time', ({ latency }) => formatSeconds(latency.p90Seconds)],
    ['runs priced', ({ cost }) => formatFraction(cost.pricedRuns, cost.pricedRuns + cost.unpricedRuns)],
    ['cost per change', ({ costPerChange }) => (costPerChange ? formatBoundedValue(costPerChange, 'usd') : UNKNOWN)],
    ['total cost', formatTotalCost],
  ];
  const notes = removeFalsy(isUnpriced && 'Some runs have no known price. Set one with --prices.');
  const hasData = reviewers.some(({ tokens, latency, cost }) => tokens.runs + latency.runs + cost.pricedRuns > 0);
  return buildSection('Tokens, time and cost', hasData ? reviewers : [], columns, notes);
}

export function buildMissedSection({ missed, reviewers }: Report): Section {
  const columns: Column<MissedDefect>[] = [
    ['change', ({ change, changeUrl }) => linkToUrl(change, changeUrl)],
    ['severity', ({ severity }) => severity ?? 'unrated'],
    [
      'defect',
      ({ title, description, defectId, unconfirmed }) =>
        (unconfirmed ? '(unconfirmed) ' : '') + (removeFalsy(title, description).join(': ') || defectId),
    ],
  ];
  const notes = removeFalsy(
    missed.length > MAX_MISSED_ROWS &&
      `And ${formatNumber(missed.length - MAX_MISSED_ROWS)} more; \`reviewset missed\` lists all.`,
  );
  const title = `Missed by ${reviewers.length > 1 ? 'every reviewer' : 'the reviewer'}`;
  return { title, table: buildTable(missed.slice(0, MAX_MISSED_ROWS), columns, 3), notes };
}

function buildDetailSections(report: Report): Section[] {
  const reviewers = sortByRanking(report);
  return [
    buildPairedResultsSection(report),
    buildRunsSection('Runs', reviewers),
    buildFindingsSection('Findings', reviewers),
    buildPrecisionRecallSection(reviewers),
    buildDefectsSection(reviewers),
    buildMissedSection(report),
    buildBreakdownSection('Findings by action', 'action', reviewers, ({ actions }) => actions),
    buildUsageSection(reviewers),
    buildAgreementSection(reviewers),
    buildJudgesSection(report.judges),
    buildBreakdownSection(
      "Findings by the reviewer's own severity",
      'severity',
      reviewers,
      ({ findings }) => findings.bySeverity,
    ),
    buildBreakdownSection('Findings by category', 'category', reviewers, ({ findings }) => findings.byCategory),
    buildBreakdownSection('Findings by anchor', 'anchor', reviewers, ({ findings }) => findings.byAnchor),
  ].map((section) => ({ ...section, isCollapsed: true }));
}

function formatMissedCount({ missed, reviewers }: Report): RichText {
  if (missed.length === 0 || !reviewers.some(hasReviewOutput)) return '';
  const count = linkToList(formatCount(missed.length, 'known defect'), LISTS.missedByAll);
  const failedCount = missed.filter(({ reviewFailed }) => reviewFailed).length;
  const failureNote = failedCount > 0 ? ` (for ${formatInteger(failedCount)}, every review failed)` : '';
  return [missed.some(({ unconfirmed }) => unconfirmed) ? ' Up to ' : ' ', count, ` found by none${failureNote}.`];
}

function formatReportCounts(report: Report): RichText[] {
  const { reviewers, changes, pullRequests } = report;
  if (reviewers.length === 0) return [];
  const hasWinner = reviewers.length > 1 && report.ranking[0]?.betterThan.length === reviewers.length - 1;
  const scope = `${formatCount(reviewers.length, 'reviewer')}, ${formatSampleSize(changes, pullRequests)}`;
  return [
    [`${scope}, `, formatRunTotals(reviewers), '. ', formatFindingTotals(reviewers), formatMissedCount(report)],
    ...removeFalsy(formatSamplingProgress(report, hasWinner)),
  ];
}

export function buildReportDocument(report: Report, { isVerbose, formatCommand } = DEFAULT_DOCUMENT_OPTIONS): Document {
  return {
    title: 'Review report',
    headline: formatRankingHeadline(report),
    lead: formatReportCounts(report),
    cautions: formatSharedWarnings(report, report.reviewers),
    sections: [
      buildRankingSection(report, isVerbose),
      buildLinesChangedSection(report.reviewers),
      ...(isVerbose ? buildDetailSections(report) : []),
    ],
    footer: formatFooter(report, isVerbose),
    nextStep: getReportNextStep(report, formatCommand),
  };
}
