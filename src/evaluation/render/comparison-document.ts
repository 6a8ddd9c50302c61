import { SEVERITIES } from '../../records/types.ts';
import {
  buildTable,
  type Column,
  type Document,
  type RichText,
  removeFalsy,
  type Section,
} from '../../render/document.ts';
import { groupBy } from '../../util/collections.ts';
import { formatCount, truncateText } from '../../util/text.ts';
import { isExact } from '../bounds.ts';
import type { ComparedSide, Comparison } from '../compare.ts';
import { METRICS, type MetricName } from '../metrics.ts';
import type { Side } from '../paired-comparison.ts';
import type { UniqueDefect } from '../unique-defects.ts';
import { formatPairingCautions } from './imported-review-sections.ts';
import { LISTS, linkToList, linkToUrl } from './list-links.ts';
import { getComparisonNextStep } from './next-step.ts';
import { formatBoundedValue, formatDifference, formatFraction, formatNumber, NONE, UNKNOWN } from './number-format.ts';
import { getMetricList } from './ranking-section.ts';
import {
  buildFalseFindingsSections,
  buildPromptListing,
  formatGateCautions,
  formatGateHeadline,
  formatLinkedLocation,
  formatRevisionCounts,
  isRevision,
} from './revision-sections.ts';
import {
  BOUNDS_NOTE,
  buildFindingsSection,
  buildJudgesSection,
  buildRunsSection,
  DEFAULT_DOCUMENT_OPTIONS,
  formatFindingTotals,
  formatFooter,
  formatRunTotals,
  formatSharedWarnings,
} from './shared-sections.ts';
import {
  formatVerdict,
  formatVerdictDetails,
  getDifferenceBounds,
  getDisplayedDifference,
  getNoDifferenceReason,
  orderMetricNames,
} from './verdict-text.ts';

const MAX_DEFECTS_LISTED = 20;

function buildWinnerColumn({ a, b, metrics }: Comparison): Column<MetricName> {
  return ['favours', (name) => ({ a: a.id, b: b.id, inconclusive: NONE })[metrics[name].verdict]];
}

/** Both sides' values on the metrics that can be compared, without intervals. */
function buildShortMetricsSection(comparison: Comparison): Section {
  const { metrics, metric } = comparison;
  const buildSideColumn = (side: Side): Column<MetricName> => [
    comparison[side].id,
    (name) => (metrics[name][side] ? formatBoundedValue(metrics[name][side], METRICS[name].unit) : NONE),
  ];
  const names = orderMetricNames(metric).filter((name) => getDisplayedDifference(metrics[name]));
  const table = buildTable(names, [
    ['metric', (name) => METRICS[name].title],
    buildSideColumn('a'),
    buildSideColumn('b'),
    buildWinnerColumn(comparison),
  ]);
  return { title: 'Side by side', table, notes: [], isPrimary: true };
}

function buildMetricsSection(comparison: Comparison): Section {
  const { metrics, metric } = comparison;
  const buildSideColumn = (side: Side): Column<MetricName> => [
    comparison[side].id,
    (name) => {
      const { unit } = METRICS[name];
      const total = metrics[name][side];
      if (!total) return METRICS[name].unknownKinds.length === 0 ? UNKNOWN : NONE;
      const linkValue = (text: string): RichText => linkToList(text, getMetricList(name), comparison[side].id);
      if (!isExact(total.bounds)) return linkValue(formatBoundedValue(total, unit));
      const counts =
        unit === 'usd' ? formatCount(Math.round(total.whole), 'change') : formatFraction(total.part, total.whole);
      return linkValue(
        `${formatBoundedValue(total, unit)} (${unit === 'count' ? counts.replace(' of ', ' in ') : counts})`,
      );
    },
  ];
  const names = comparison.changes > 0 ? orderMetricNames(metric) : [];
  const table = buildTable(names, [
    ['metric', (name) => METRICS[name].title],
    buildSideColumn('a'),
    buildSideColumn('b'),
    [
      'difference',
      (name) =>
        formatDifference(getDisplayedDifference(metrics[name]), getDifferenceBounds(metrics[name]), METRICS[name].unit),
    ],
    buildWinnerColumn(comparison),
  ]);
  const undefinedNames = names.filter((name) => !getDisplayedDifference(metrics[name]));
  const notes = removeFalsy(
    'Only the first row is the verdict: among many metrics, one can stand out by chance.',
    Object.values(metrics)
      .map(getDifferenceBounds)
      .some((bounds) => bounds && !isExact(bounds)) && BOUNDS_NOTE,
    ...Array.from(
      groupBy(undefinedNames, (name) => getNoDifferenceReason(comparison, name)),
      ([reason, group]) => `Not compared on ${group.map((name) => METRICS[name].title).join(', ')}: ${reason}.`,
    ),
  );
  return { title: 'Side by side', table, notes };
}

function buildUniqueDefectsSection({ id }: ComparedSide, defects: readonly UniqueDefect[], prefix: string): Section {
  const sortedBySeverity = [...SEVERITIES.toReversed(), null].flatMap((level) =>
    defects.filter(({ severity }) => severity === level).slice(0, MAX_DEFECTS_LISTED),
  );
  const table = buildTable<UniqueDefect>(
    sortedBySeverity.slice(0, MAX_DEFECTS_LISTED),
    [
      ['change', ({ change, changeUrl }) => linkToUrl(truncateText(change, 70), changeUrl)],
      ['severity', ({ severity }) => severity ?? 'unrated'],
      ['location', formatLinkedLocation],
      ['finding', ({ title, unconfirmed }) => (unconfirmed ? '(unconfirmed) ' : '') + (title ?? '')],
    ],
    4,
  );
  const unconfirmedCount = defects.filter(({ unconfirmed }) => unconfirmed).length;
  const notes = removeFalsy(
    defects.length > MAX_DEFECTS_LISTED &&
      `And ${formatNumber(defects.length - MAX_DEFECTS_LISTED)} more; --json lists all.`,
    unconfirmedCount > 0 && 'An unconfirmed entry may be an open or unlinked finding with different text.',
  );
  return {
    title: `${prefix} only by ${id}: ${formatCount(defects.length, 'defect')}${unconfirmedCount > 0 ? `, ${formatNumber(unconfirmedCount)} unconfirmed` : ''}`,
    table,
    notes,
    isCollapsed: true,
  };
}

function buildSettingsSection({ settings, a, b }: Comparison): Section {
  // Two long lists may differ in one entry, so each shows only what the other lacks.
  const formatSetting = (value: unknown, other: unknown): string => {
    const uniqueEntries = [value ?? []].flat().filter((entry) => !Array.isArray(other) || !other.includes(entry));
    const text = uniqueEntries.map((entry) => (typeof entry === 'string' ? entry : JSON.stringify(entry))).join(', ');
    const hasMore = Array.isArray(value) && uniqueEntries.length < value.length;
    return text ? (hasMore ? 'also ' : '') + truncateText(text, 60) : NONE;
  };
  const rows = settings.map((entry) => [
    entry.setting,
    formatSetting(entry.a, entry.b),
    formatSetting(entry.b, entry.a),
  ]);
  return { title: 'What differs', table: { header: ['setting', a.id, b.id], rows, textColumnCount: 3 }, notes: [] };
}

function formatExcludedRuns({ id, unpairedChanges, unpairedRuns, runs }: ComparedSide): string | false {
  const statuses = (['completed', 'partial', 'failed', 'cancelled', 'skipped'] as const)
    .filter((status) => unpairedRuns[status])
    .map((status) => `${formatNumber(unpairedRuns[status])} ${status}`);
  const setupFailures = runs.setupFailures + unpairedRuns.setupFailures;
  const parts = removeFalsy(
    unpairedRuns.total > 0 &&
      `${formatCount(unpairedRuns.total, 'run')} that cannot be paired within a change and round (${statuses.join(', ')})`,
    unpairedChanges > 0 && `${formatCount(unpairedChanges, 'change')} with no pair`,
    setupFailures > 0 && `${formatCount(setupFailures, 'setup failure')}, never scored`,
    runs.missing > 0 && `${formatCount(runs.missing, 'missing run')}, whose outcome is unknown`,
  );
  return parts.length > 0 && `Left out for ${id}: ${parts.join('; ')}.`;
}

function formatSideCounts(side: ComparedSide, uniqueDefects: readonly UniqueDefect[]): RichText {
  const unconfirmedCount = uniqueDefects.filter(({ unconfirmed }) => unconfirmed).length;
  const suffix = unconfirmedCount > 0 ? `, ${formatNumber(unconfirmedCount)} unconfirmed` : '';
  const uniqueCount = linkToList(formatCount(uniqueDefects.length, 'defect'), LISTS.unique, side.id);
  const uniqueText = uniqueDefects.length > 0 ? [' ', uniqueCount, ` that only it found${suffix}.`] : '';
  return [`${side.id}, `, formatRunTotals([side]), '. ', formatFindingTotals([side]), uniqueText];
}

function buildDetailSections(comparison: Comparison): Section[] {
  const { a, b } = comparison;
  const sides = comparison.changes > 0 ? [a, b] : [];
  return [
    { ...buildRunsSection('Runs on the shared changes', sides), isCollapsed: true },
    { ...buildFindingsSection('Findings on the shared changes', sides), isCollapsed: true },
    { ...buildJudgesSection(comparison.judges), isCollapsed: true },
    buildSettingsSection(comparison),
    ...(isRevision(comparison) ? buildFalseFindingsSections(comparison) : []),
    buildUniqueDefectsSection(a, comparison.onlyA, isRevision(comparison) ? 'Lost, found' : 'Found'),
    buildUniqueDefectsSection(b, comparison.onlyB, isRevision(comparison) ? 'Gained, found' : 'Found'),
  ];
}

export function buildComparisonDocument(
  comparison: Comparison,
  { isVerbose, formatCommand } = DEFAULT_DOCUMENT_OPTIONS,
): Document {
  const { a, b, changes, gate } = comparison;
  // For a revision, `formatRevisionCounts` has these counts.
  const { onlyA, onlyB } = isRevision(comparison) ? { onlyA: [], onlyB: [] } : comparison;
  return {
    title: `${a.id} against ${b.id}`,
    headline: gate ? formatGateHeadline(gate, comparison) : formatVerdict(comparison),
    lead: [
      ...comparison.operandNotes,
      ...formatVerdictDetails(comparison, isVerbose),
      ...(changes > 0 ? [formatSideCounts(a, onlyA), formatSideCounts(b, onlyB)] : []),
      ...removeFalsy(isRevision(comparison) && formatRevisionCounts(comparison)),
    ],
    listing: buildPromptListing(comparison, isVerbose),
    cautions: removeFalsy(
      ...formatGateCautions(comparison),
      ...formatSharedWarnings(comparison, [a, b]),
      ...formatPairingCautions(comparison),
      comparison.pairedAcrossRounds &&
        !(a.round && b.round) &&
        'The two share no round, so runs from different rounds are paired. Anything else that changed between the rounds is part of the difference.',
      a.configKey === b.configKey && a.name !== b.name && 'Both names have the same configuration.',
      formatExcludedRuns(a),
      formatExcludedRuns(b),
    ),
    sections: isVerbose
      ? [buildMetricsSection(comparison), ...buildDetailSections(comparison)]
      : [buildShortMetricsSection(comparison)],
    footer: formatFooter(comparison, isVerbose),
    nextStep: getComparisonNextStep(comparison, formatCommand),
  };
}
