// Chooses the one command that a report or a comparison ends with.
import type { NextStep } from '../../render/document.ts';
import { sum } from '../../stats/intervals.ts';
import { formatCount, toSingleLine } from '../../util/text.ts';
import type { Comparison } from '../compare.ts';
import type { Provenance } from '../evaluation-dataset.ts';
import { DEFAULT_METRIC, METRICS, type MetricName } from '../metrics.ts';
import type { Report } from '../report.ts';
import type { CommandFormatter } from './command-line.ts';
import { countOpenFindings, hasReviewOutput, type ReviewerCounts } from './shared-sections.ts';
import { formatTriageTask, isMarginAnswered } from './verdict-text.ts';

/** An id that would be read as a flag, or that does not survive printing, is replaced with the configKey. */
function getSelector({ id, configKey }: { id: string; configKey: string }): string {
  return id.startsWith('-') || id.includes('##[') || id !== toSingleLine(id) ? configKey : id;
}

const getMetricFlag = (metric: MetricName): { metric: string | null } => ({
  metric: metric === DEFAULT_METRIC ? null : metric,
});

/** Whether the data is a published set that only models labelled, so that --model-labels is the way to read it. */
function isModelLabelledImport(
  { modelRowsIgnored, credits }: Provenance,
  reviewers: readonly ReviewerCounts[],
): boolean {
  return (
    modelRowsIgnored > 0 && credits.length > 0 && reviewers.every(({ findings }) => findings.pending === findings.total)
  );
}

const MODEL_LABELS_PURPOSE = "count the source's model labels";

function getInspectionStep(
  reviewer: ReviewerCounts & { configKey: string; round?: string | null },
  formatCommand: CommandFormatter,
): NextStep {
  const { id, round } = reviewer;
  const flags = round
    ? { reviewer: getSelector({ ...reviewer, id: id.slice(0, -`@${round}`.length) }), round }
    : { reviewer: getSelector(reviewer) };
  return reviewer.findings.false > 0
    ? {
        purpose: `read the false findings of ${reviewer.id}`,
        command: formatCommand(['findings'], { ...flags, outcome: 'false' }),
      }
    : { purpose: `see what ${reviewer.id} missed`, command: formatCommand(['missed'], flags) };
}

const isLeaderDecided = ({ ranking: [first, second] }: Report): boolean =>
  Boolean(second && first?.betterThan.includes(second.id));

/** `triage` counts no model label, so it would also open the findings that models labelled. */
export const needsMoreLabels = (report: Report): boolean =>
  !isLeaderDecided(report) &&
  report.modelAuthors.length === 0 &&
  sum(report.reviewers, ({ findings }) => countOpenFindings(findings)) > 0;

export function getReportNextStep(report: Report, formatCommand: CommandFormatter): NextStep {
  const { reviewers, ranking, tiers, metric } = report;
  const [first, second] = ranking.flatMap(({ id }) => reviewers.filter((reviewer) => reviewer.id === id));
  if (!first) return { purpose: 'see the commands that add runs', command: 'reviewset --help' };
  if (report.damagedRecordCount > 0) return { purpose: 'list the damaged records', command: formatCommand(['verify']) };
  if (!reviewers.some(hasReviewOutput)) {
    return { purpose: 'see why each reviewer did not complete', command: formatCommand(['report'], { verbose: true }) };
  }
  const metricFlag = getMetricFlag(metric);
  if (isModelLabelledImport(report, reviewers)) {
    return {
      purpose: MODEL_LABELS_PURPOSE,
      command: formatCommand(['report'], { ...metricFlag, 'model-labels': true }),
    };
  }
  const hasPrecisionOnly = reviewers.some(
    ({ runs, findings }) => runs.selectedOnFindings > 0 && findings.true + findings.false > 0,
  );
  if (tiers.length === 0 && metric !== 'precision' && hasPrecisionOnly) {
    return { purpose: 'rank on precision', command: formatCommand(['report'], { metric: 'precision' }) };
  }
  if (needsMoreLabels(report)) {
    return { purpose: 'label the open findings', command: formatCommand(['triage'], metricFlag) };
  }
  if (second && !isLeaderDecided(report)) {
    const command = formatCommand(['compare', getSelector(first), getSelector(second)], metricFlag);
    return { purpose: `see what would separate ${first.id} and ${second.id}`, command };
  }
  if (second?.uniqueDefects?.length && !report.filters.reviewer) {
    const command = formatCommand(['findings'], { reviewer: getSelector(second), outcome: 'unique' });
    return { purpose: `read what only ${second.id} found`, command };
  }
  return getInspectionStep(first, formatCommand);
}

/** The step depends on the source of the runs. Imported files and published sets cannot be replayed. */
function getMoreChangesStep(comparison: Comparison, quantity: string, formatCommand: CommandFormatter): NextStep {
  if (comparison.credits.length > 0) return getInspectionStep(comparison.b, formatCommand);
  if (comparison.pairing)
    return { purpose: `see how to import ${quantity}`, command: 'reviewset import github --help' };
  return { purpose: `see how to replay both reviewers on ${quantity}`, command: 'reviewset suite add --help' };
}

export function getComparisonNextStep(comparison: Comparison, formatCommand: CommandFormatter): NextStep {
  const { a, b, verdict, metric, needs, margin, changes, filters } = comparison;
  const operands = [getSelector(a), getSelector(b)];
  const formatCompare = (flags = {}): string =>
    formatCommand(['compare', ...operands], { ...getMetricFlag(metric), margin: margin?.value, ...flags });
  const { gate } = comparison;
  if (gate?.verdict === 'needs-labels') {
    const checkedMetric = gate.checks.find((check) => check.verdict === gate.verdict)?.metric ?? metric;
    const metricFlag = getMetricFlag(checkedMetric);
    // `triage --compare` serves nothing once there is a winner, although a margin can still need labels.
    const command =
      comparison.metrics[checkedMetric].verdict === 'inconclusive'
        ? formatCommand(['triage', '--compare', ...operands], metricFlag)
        : formatCommand(['triage'], { ...metricFlag, reviewer: [...new Set([a.configKey, b.configKey])] });
    return { purpose: 'label the open findings, and run the gate again', command };
  }
  if (gate) {
    const requiredMetric = gate.checks.find(({ rule }) => rule === 'better')?.metric;
    const gateFlags = { 'fail-if-worse': true, 'require-better': requiredMetric };
    if (gate.verdict === 'pass') return getInspectionStep(b, formatCommand);
    if (gate.verdict === 'fail')
      return { purpose: `read what ${b.id} lost and added`, command: formatCompare({ ...gateFlags, verbose: true }) };
    if (!comparison.restsOnDamage && !comparison.restsOnFailures)
      return getMoreChangesStep(comparison, 'more changes', formatCommand);
  }
  if (verdict !== 'inconclusive') return getInspectionStep(comparison[verdict], formatCommand);
  if (isMarginAnswered(comparison)) return getInspectionStep(comparison[margin?.cheaper ?? 'b'], formatCommand);
  if (comparison.restsOnDamage) return { purpose: 'list the damaged records', command: formatCommand(['verify']) };
  if (comparison.restsOnFailures) {
    return { purpose: 'compare the failure rates', command: formatCompare({ metric: 'failure-rate', margin: null }) };
  }
  if (METRICS[metric].unknownKinds.length > 0 && isModelLabelledImport(comparison, [a, b])) {
    return { purpose: MODEL_LABELS_PURPOSE, command: formatCompare({ 'model-labels': true }) };
  }
  if (metric !== 'precision' && !comparison.difference && a.runs.selectedOnFindings + b.runs.selectedOnFindings > 0) {
    return { purpose: 'compare on precision', command: formatCompare({ metric: 'precision', margin: null }) };
  }
  if (needs?.kind === 'labels') {
    const command = formatCommand(['triage', '--compare', ...operands], getMetricFlag(metric));
    return { purpose: formatTriageTask(comparison), command };
  }
  if (needs && filters.sample === changes) {
    return { purpose: 'take a larger sample', command: formatCompare({ sample: changes + needs.changes }) };
  }
  if (needs || changes === 0) {
    const quantity = needs ? `about ${formatCount(needs.changes, 'more change')}` : 'shared changes';
    return getMoreChangesStep(comparison, quantity, formatCommand);
  }
  if (metric === 'recall')
    return { purpose: 'record the defects that both missed', command: formatCommand(['triage']) };
  return {
    purpose: 'see the runs, their prices and their failures',
    command: formatCommand(['report'], { reviewer: operands, verbose: true }),
  };
}
