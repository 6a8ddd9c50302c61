import { removeFalsy } from '../../render/document.ts';
import { renderHtmlPage } from '../../render/html.ts';
import type { Comparison } from '../compare.ts';
import type { EvaluationFilter } from '../evaluation-dataset.ts';
import { METRICS, type Metric, type ReportMetricKey } from '../metrics.ts';
import type { EvaluationDataset } from '../projections.ts';
import type { Report } from '../report.ts';
import { buildComparisonDocument } from './comparison-document.ts';
import { buildComparisonItems, buildReportItems } from './drill-down.ts';
import { renderListViewer } from './list-viewer.ts';
import { capitalizeText } from './number-format.ts';
import {
  renderCostPlot,
  renderDifferencePlot,
  renderIntervalPlot,
  renderLabelsPlot,
  renderRunsPlot,
  renderTrendPlot,
} from './plots.ts';
import { sortByRanking } from './ranking-section.ts';
import { buildReportDocument, REPORT_COLUMNS } from './report-document.ts';
import { type DocumentOptions, hasReviewOutput } from './shared-sections.ts';
import { isMarginAnswered } from './verdict-text.ts';

/** `dataset` and `filter` are those of `report`. They supply the findings that the counts open. */
export function renderReportPage(
  report: Report,
  dataset: EvaluationDataset,
  filter: EvaluationFilter = {},
  options?: DocumentOptions,
): string {
  const reviewers = sortByRanking(report);
  const renderMetricPlot = (key: ReportMetricKey | 'precision' | 'recall', metric: Metric, caption?: string) =>
    renderIntervalPlot(
      capitalizeText(metric.title),
      caption ?? `${metric.higherIsBetter ? 'Higher' : 'Lower'} is better.`,
      metric.unit,
      reviewers.map((reviewer) => [reviewer.id, hasReviewOutput(reviewer) ? reviewer[key] : null]),
    );
  const plots = removeFalsy(
    ...REPORT_COLUMNS.map(({ key, metric }) => renderMetricPlot(key, metric)),
    renderRunsPlot(reviewers),
    renderLabelsPlot(reviewers),
    renderMetricPlot('precision', METRICS.precision, 'The fraction of labelled findings that are true.'),
    renderMetricPlot('recall', METRICS.recall, 'The fraction of independently known defects found.'),
    renderCostPlot(
      reviewers.map((reviewer) => ({
        id: reviewer.id,
        cost: reviewer.costPerChange,
        defects: reviewer.defectsPerChange,
      })),
    ),
    renderTrendPlot(reviewers),
  );
  return renderHtmlPage(buildReportDocument(report, options), {
    plots: reviewers.length > 0 ? plots : [],
    isDecided: report.tiers.length > 1,
    extension: renderListViewer(buildReportItems(dataset, filter, report)),
  });
}

export function renderComparisonPage(
  comparison: Comparison,
  dataset: EvaluationDataset,
  filter: EvaluationFilter = {},
  options?: DocumentOptions,
): string {
  const { a, b, metrics, verdict, changes } = comparison;
  const costs = (['a', 'b'] as const).map((side) => ({
    id: comparison[side].id,
    cost: metrics.cost[side],
    defects: metrics.defects[side],
  }));
  const plots = removeFalsy(
    renderDifferencePlot(comparison),
    renderRunsPlot([a, b]),
    renderLabelsPlot([a, b]),
    renderCostPlot(costs),
    renderTrendPlot([a, b]),
  );
  return renderHtmlPage(buildComparisonDocument(comparison, options), {
    plots: changes > 0 ? plots : [],
    isDecided: verdict !== 'inconclusive' || isMarginAnswered(comparison),
    extension: renderListViewer(buildComparisonItems(dataset, filter, comparison)),
  });
}
