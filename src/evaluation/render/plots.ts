import { type RichText, removeFalsy } from '../../render/document.ts';
import { html, type Markup } from '../../render/html.ts';
import { sum, type Unit } from '../../stats/intervals.ts';
import type { TrendPoint } from '../aggregates.ts';
import { type Bounds, isExact } from '../bounds.ts';
import type { Comparison } from '../compare.ts';
import { type BoundedValue, METRICS, type MetricEstimate } from '../metrics.ts';
import type { MetricTotal } from '../paired-comparison.ts';
import { getStateList, LISTS, linkToList } from './list-links.ts';
import {
  capitalizeText,
  formatBoundedValue,
  formatBounds,
  formatDifference,
  formatFraction,
  formatNumber,
  formatValue,
  getDisplayedBounds,
  MISSING_ANNOTATION_TEXT,
  NONE,
} from './number-format.ts';
import {
  type ColorClass,
  computeTicks,
  createScale,
  type FigureOptions,
  renderFigure,
  renderGridLines,
  renderRow,
  renderTickLabels,
  type Scale,
} from './plot-layout.ts';
import { countOpenFindings, hasReviewOutput, type ReviewerCounts } from './shared-sections.ts';
import { getDifferenceBounds, getDisplayedDifference, orderMetricNames } from './verdict-text.ts';

type Segment = [color: ColorClass, name: string, getCount: (reviewer: ReviewerCounts) => number];

interface BarPlotOptions extends Pick<FigureOptions, 'title' | 'caption'> {
  formatSummary(reviewer: ReviewerCounts, total: number): RichText;
}

function renderBarPlot(
  { formatSummary, ...figureOptions }: BarPlotOptions,
  reviewers: readonly ReviewerCounts[],
  segments: Segment[],
): Markup {
  const getTotal = (reviewer: ReviewerCounts): number => sum(segments, ([, , getCount]) => getCount(reviewer));
  const x = createScale(0, Math.max(1, ...reviewers.map(getTotal)));
  const bars = reviewers.map((reviewer) => {
    const pieces = segments.map(([color, name, getCount], index) => {
      const offset = sum(segments.slice(0, index), ([, , getCount]) => getCount(reviewer));
      return html`<rect class="${color}" x="${x(offset)}%" y="5" width="${x(getCount(reviewer))}%" height="16"><title>${name}: ${formatNumber(getCount(reviewer))}</title></rect>`;
    });
    return renderRow(reviewer.id, html`${pieces}`, formatSummary(reviewer, getTotal(reviewer)));
  });
  const nonEmptySegments = segments.filter(([, , getCount]) => reviewers.some(getCount));
  return renderFigure(
    { ...figureOptions, legend: nonEmptySegments.map(([color, name]) => [color, name]), layout: 'rows' },
    html`${bars}`,
  );
}

export function renderRunsPlot(reviewers: readonly ReviewerCounts[]): Markup {
  const caption = 'Runs by outcome.';
  const formatSummary: BarPlotOptions['formatSummary'] = ({ id, runs }, total) =>
    linkToList(
      runs.failed === null ? formatNumber(total) : `${formatFraction(runs.completed, total)} completed`,
      LISTS.runs,
      id,
    );
  return renderBarPlot({ title: 'Did the review run?', caption, formatSummary }, reviewers, [
    ['good', 'with findings', ({ runs }) => runs.completed - runs.zeroFindings],
    ['calm', 'no findings', ({ runs }) => runs.zeroFindings],
    ['warn', 'partial', ({ runs }) => runs.partial],
    ['bad', 'failed', ({ runs }) => runs.failed ?? 0],
    ['idle', 'cancelled, skipped, missing', ({ runs }) => runs.cancelled + runs.skipped + runs.missing],
  ]);
}

export function renderLabelsPlot(reviewers: readonly ReviewerCounts[]): Markup {
  const caption = 'Findings by label, and how many are confirmed.';
  const formatSummary: BarPlotOptions['formatSummary'] = (reviewer, total) =>
    hasReviewOutput(reviewer)
      ? linkToList(formatFraction(reviewer.findings.true, total), getStateList('true'), reviewer.id)
      : NONE;
  return renderBarPlot({ title: 'Was it right?', caption, formatSummary }, reviewers, [
    ['good', 'true', ({ findings }) => findings.true],
    ['bad', 'false', ({ findings }) => findings.false],
    ['idle', 'open: pending, uncertain, disputed', ({ findings }) => countOpenFindings(findings)],
  ]);
}

interface CostPoint {
  id: string;
  cost: BoundedValue | null;
  defects: BoundedValue | null;
}

/** Each point is at the worst corner of its bounds, and is numbered since names would overlap. Null if no reviewer has both values. */
export function renderCostPlot(reviewers: readonly CostPoint[]): Markup | null {
  const points = reviewers.flatMap(({ id, cost, defects }) =>
    !cost || cost.awaits || !defects || defects.awaits
      ? []
      : { id, cost: cost.bounds, defects: getDisplayedBounds(defects) },
  );
  if (points.length === 0) return null;
  const costs = computeTicks(1.05 * Math.max(...points.map(({ cost }) => cost.high)));
  const levels = computeTicks(1.05 * Math.max(...points.map(({ defects }) => defects.high)));
  const x = createScale(0, costs.at(-1) ?? 1);
  const y = createScale(levels.at(-1) ?? 1, 0);
  const grid = levels.map(
    (level) => html`<line class="rule" x2="100%" y1="${y(level)}%" y2="${y(level)}%"/>
<text class="end" x="-12" y="${y(level)}%" dy="4">${String(level)}</text>`,
  );
  const areas = points.map(
    ({ cost, defects }) =>
      html`<rect class="open" x="${x(cost.low)}%" y="${y(defects.high)}%" width="${Math.max(0.5, x(cost.high) - x(cost.low))}%" height="${Math.max(1, y(defects.low) - y(defects.high))}%"/>`,
  );
  const dots = points.map(
    (
      { id, cost, defects },
      index,
    ) => html`<g class="good dot"><title>${id}</title><circle cx="${x(cost.high)}%" cy="${y(defects.low)}%" r="9"/>
<text class="middle" x="${x(cost.high)}%" y="${y(defects.low)}%" dy="4">${index + 1}</text></g>`,
  );
  const names = points.map(
    ({ id, cost, defects }) =>
      html`<li>${id} <span class="soft">${formatBounds(defects, 'count')} for ${formatBounds(cost, 'usd')}</span></li>`,
  );
  const unpriced = reviewers.filter(({ cost }) => !cost || cost.awaits).map(({ id }) => id);
  const unpricedNote = unpriced.length > 0 ? ` Cost unknown: ${unpriced.join(', ')}.` : '';
  const caption = `Confirmed defects per change (up) against the cost of a review (across). Top left is best.${unpricedNote}`;
  return renderFigure(
    { title: 'Quality against cost', caption, layout: 'scatter' },
    html`<svg height="${points.length > 4 ? 240 : 130}" aria-hidden="true">${renderGridLines(costs, x)}${grid}${renderTickLabels(costs, x, (cost) => `$${cost}`, '100%')}${areas}${dots}</svg><ol>${names}</ol>`,
  );
}

type ErrorBar = Pick<MetricEstimate, 'low' | 'high' | 'bounds'>;

/** Draws a dot only for exact `bounds`, and a line only for a finite interval. */
function renderErrorBar({ low, high, bounds }: ErrorBar, x: Scale, color: ColorClass): Markup {
  const [from, to] = [x(bounds.low), x(bounds.high)];
  const line =
    Number.isFinite(high - low) && html`<line class="stroke" x1="${x(low)}%" x2="${x(high)}%" y1="13" y2="13"/>`;
  const dot = isExact(bounds) && html`<circle cx="${from}%" cy="13" r="5"/>`;
  return html`<rect class="open" x="${Math.min(from, to)}%" y="6" width="${Math.abs(to - from)}%" height="14"/>
<g class="${color}">${line}${dot}</g>`;
}

function buildBoundsLegend(errorBars: readonly ErrorBar[]): NonNullable<FigureOptions['legend']> {
  const isOpen = errorBars.some(({ bounds }) => !isExact(bounds));
  return isOpen ? [['open', 'the range that the unknowns allow']] : [];
}

/** Draws `rows` in order. Null if none has a value. */
export function renderIntervalPlot(
  title: string,
  description: string,
  unit: Unit,
  rows: [string, MetricEstimate | null][],
): Markup | null {
  const toErrorBar = (estimate: MetricEstimate): ErrorBar => ({ ...estimate, bounds: getDisplayedBounds(estimate) });
  const estimates = rows.flatMap(([, estimate]) => (estimate && !estimate.awaits ? toErrorBar(estimate) : []));
  if (estimates.length === 0) return null;
  const upperEnds = estimates.flatMap(({ high, bounds }) => [high, bounds.high]).filter(Number.isFinite);
  const ticks = computeTicks(unit === 'rate' ? 1 : Math.max(...upperEnds));
  const x = createScale(0, ticks.at(-1) ?? 1);
  const grid = html`${renderGridLines(ticks, x)}`;
  const marks = rows.map(([name, estimate]) =>
    estimate && !estimate.awaits
      ? renderRow(
          name,
          html`${grid}${renderErrorBar(toErrorBar(estimate), x, 'good')}`,
          formatBoundedValue(estimate, unit),
        )
      : renderRow(name, grid, estimate?.awaits ? MISSING_ANNOTATION_TEXT[estimate.awaits] : NONE),
  );
  const axis = renderTickLabels(ticks, x, (tick) => (unit === 'rate' ? formatValue(tick, unit) : String(tick)));
  const caption = `${description} The line is the 95% interval.`;
  return renderFigure(
    { title, caption, legend: buildBoundsLegend(estimates), layout: 'rows' },
    html`${marks}${renderRow('', axis, '', 20)}`,
  );
}

/** A forest plot. Each metric has its own scale, oriented so that left always favours a. */
export function renderDifferencePlot(comparison: Comparison): Markup | null {
  const { metrics, metric, a, b } = comparison;
  const differences = removeFalsy(
    ...orderMetricNames(metric).map((name) => {
      const [difference, bounds] = [getDisplayedDifference(metrics[name]), getDifferenceBounds(metrics[name])];
      return difference && bounds && { ...difference, bounds, name };
    }),
  );
  if (differences.length === 0) return null;
  const rows = differences.map(({ name, ...difference }) => {
    const { title, unit, higherIsBetter } = METRICS[name];
    const { value, low, high, bounds } = difference;
    const ends = [value, low, high, bounds.low, bounds.high].filter(Number.isFinite);
    const axisLimit = (1.1 * Math.max(...ends.map(Math.abs)) || 1) * (higherIsBetter ? -1 : 1);
    const x = createScale(-axisLimit, axisLimit);
    // Each row has its own scale, so a dot without a line would be at the edge and look like a large lead.
    const errorBar = Number.isFinite(high - low) ? difference : { bounds, low: -axisLimit, high: axisLimit };
    const style = name === metric && 'strong';
    const renderCell = (total: MetricTotal | null): Markup =>
      html`<div class="value ${style}">${total?.awaits ? MISSING_ANNOTATION_TEXT[total.awaits] : total && formatBoundedValue(total, unit)}</div>`;
    return html`<div class="name ${style}">${capitalizeText(title)}</div>${renderCell(metrics[name].a)}
<svg height="26" role="img"><title>Difference: ${formatDifference(difference, bounds, unit)}</title>${renderGridLines([0], x, 'zero')}
${renderErrorBar(errorBar, x, metrics[name].verdict === 'inconclusive' ? 'plain' : 'good')}</svg>${renderCell(metrics[name].b)}`;
  });
  const caption =
    'The dot is the difference and the line its 95% interval. Each row has its own scale. A line from edge to edge is unbounded.';
  const legend: FigureOptions['legend'] = [
    ['good', 'a clear lead'],
    ['plain', 'inconclusive'],
    ...buildBoundsLegend(differences),
  ];
  return renderFigure(
    { title: 'Differences and confidence intervals', caption, legend, layout: 'duel' },
    html`<div class="sides strong"><div>← ${a.id} is better</div><div>${b.id} is better →</div></div>${rows}`,
  );
}

const TREND_SERIES: [ColorClass, string, (point: TrendPoint) => Bounds | null][] = [
  ['bad', 'false findings', ({ bounds }) => bounds.falsePerChange],
  ['good', 'confirmed defects', ({ bounds }) => bounds.defectsPerChange],
];

/** One row per reviewer, on a shared scale. Null if the runs span fewer than two weeks. */
export function renderTrendPlot(reviewers: readonly { id: string; trend: TrendPoint[] }[]): Markup | null {
  const datedReviewers = reviewers.filter(({ trend }) => trend.length > 0);
  const points = datedReviewers.flatMap(({ trend }) => trend);
  const weeks = [...new Set(points.map(({ week }) => week))].sort();
  const [first, last] = [weeks[0], weeks.at(-1)];
  if (!first || !last || first === last) return null;
  const x = createScale(Date.parse(first), Date.parse(last));
  const series = TREND_SERIES.filter(([, , getBounds]) => points.some((point) => getBounds(point)?.high));
  if (series.length === 0) return null;
  const highest = points.reduce(
    (top, point) => Math.max(top, ...series.map(([, , getBounds]) => getBounds(point)?.high ?? 0)),
    0,
  );
  const axisMax = computeTicks(highest).at(-1) ?? 1;
  const y = createScale(1.15 * axisMax, 0);
  const strips = datedReviewers.map(({ id, trend }) => {
    const lines = series.map(([color, , getBounds]) => {
      const listVertices = (end: keyof Bounds): Markup[] =>
        trend.flatMap((point) => {
          const bounds = getBounds(point);
          return bounds ? html`${x(Date.parse(point.week))},${y(bounds[end])} ` : [];
        });
      // A band between the bounds, which is a line where they are exact.
      return html`<polygon class="stroke band ${color}" points="${listVertices('high')}${listVertices('low').reverse()}"/>`;
    });
    const marks = html`<line class="zero" x2="100%" y1="100%" y2="100%"/><svg viewBox="0 0 100 100" preserveAspectRatio="none">${lines}</svg>`;
    return renderRow(id, marks, '', Math.max(40, 180 / datedReviewers.length));
  });
  const axis = html`<text y="15">${first}</text><text class="end" x="100%" y="15">${last}</text>`;
  const legend = series.map(([color, name]): [ColorClass, string] => [color, name]).reverse();
  const caption = `Week by week, from 0 to ${axisMax} per change. A band spans what is not known yet. A week with few changes has high variance.`;
  return renderFigure(
    { title: 'Trend', caption, legend, layout: 'rows' },
    html`${strips}${renderRow('', axis, '', 20)}`,
  );
}
