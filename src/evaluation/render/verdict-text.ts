import { removeFalsy } from '../../render/document.ts';
import { MIN_PULL_REQUESTS } from '../../stats/intervals.ts';
import { formatCount } from '../../util/text.ts';
import type { UnknownKind } from '../bounds.ts';
import type { Comparison, MetricResult } from '../compare.ts';
import type { MissingAnnotation } from '../metrics.ts';
import { METRIC_NAMES, METRICS, type MetricName } from '../metrics.ts';
import type { Side } from '../paired-comparison.ts';
import { TRADE_OFF_METRICS, type TradeOff } from '../ranking.ts';
import {
  formatAbsoluteDifference,
  formatBoundedValue,
  formatBounds,
  formatDifference,
  formatNumber,
  formatRange,
  formatSampleSize,
  formatSignedDifference,
  formatValue,
  getDisplayedBounds,
} from './number-format.ts';
import { formatSamplingProgress, formatUnverifiedEstimates } from './sampling-text.ts';
import { SELECTION_REASON } from './shared-sections.ts';

export const getOtherSide = (side: Side): Side => (side === 'a' ? 'b' : 'a');

const MISSING_ANNOTATION_REASONS: Record<MissingAnnotation, (reviewerName: string) => string> = {
  labels: (reviewerName) => `too few findings by ${reviewerName} are labelled true or false`,
  ratings: (reviewerName) => `too few defects that ${reviewerName} found have a labeller's severity`,
  links: (reviewerName) => `too few true findings by ${reviewerName} are linked to a defect`,
  prices: (reviewerName) => `some completed runs by ${reviewerName} have no known cost; set prices with --prices`,
};

const TRIAGE_VERBS: Record<UnknownKind, string> = {
  labels: 'label',
  ratings: 'rate',
  links: 'link',
  duplicates: 'link',
};

export const orderMetricNames = (metric: MetricName): MetricName[] => [
  metric,
  ...METRIC_NAMES.filter((name) => name !== metric),
];

/** Returns null if the result is inconclusive and either side has no value. */
export function getDisplayedDifference({ verdict, a, b, difference }: MetricResult): MetricResult['difference'] {
  return verdict === 'inconclusive' && (a?.awaits || b?.awaits) ? null : difference;
}

export const isEstimated = ({ a, b }: MetricResult): boolean => Boolean(a?.isEstimated || b?.isEstimated);

/** Like `getDisplayedBounds`, for the difference. */
export function getDifferenceBounds(result: MetricResult): MetricResult['bounds'] {
  const { difference, bounds } = result;
  return (
    difference &&
    bounds &&
    getDisplayedBounds({ value: difference.value, bounds, isEstimated: isEstimated(result) || undefined })
  );
}

/** Why a metric has no difference to show. */
export function getNoDifferenceReason(comparison: Comparison, name: MetricName): string {
  const result = comparison.metrics[name];
  const missingAnnotation = result.a?.awaits ?? result.b?.awaits;
  const isSelected = comparison.a.runs.selectedOnFindings + comparison.b.runs.selectedOnFindings > 0;
  if (!missingAnnotation) return isSelected ? SELECTION_REASON : METRICS[name].undefinedReason;
  const reviewerName = result.a?.awaits === result.b?.awaits ? 'either' : comparison[result.a?.awaits ? 'a' : 'b'].id;
  return MISSING_ANNOTATION_REASONS[missingAnnotation](reviewerName);
}

/** `other` is left out where the sentence has already named it. */
function formatTradeOff({ metric, other, value, otherValue }: TradeOff, isOtherNamed: boolean): string {
  const refer = (preposition: string): string => (isOtherNamed ? '' : ` ${preposition} ${other}`);
  const { title, unit } = METRICS[metric];
  const ratio = value / otherValue;
  const factor = Number.isFinite(ratio) && ratio >= 1.5 && `${Number(ratio.toFixed(ratio < 10 ? 1 : 0))} times`;
  if (factor && metric === 'false-findings') return `has ${factor} the false findings${refer('of')}`;
  if (factor && metric === 'cost') return `costs ${factor} as much${refer('as')}`;
  return `is worse${refer('than')} on ${title} (${formatValue(value, unit)} against ${formatValue(otherValue, unit)})`;
}

/** A predicate whose subject is the leader, or '' if there is no trade-off. The sentence is about `namedOther`. */
export function formatTradeOffs(tradeOffs: readonly TradeOff[], namedOther?: string): string {
  return tradeOffs.map((tradeOff) => formatTradeOff(tradeOff, tradeOff.other === namedOther)).join(' and ');
}

function listTradeOffs(comparison: Comparison, winner: Side): TradeOff[] {
  const loser = getOtherSide(winner);
  return TRADE_OFF_METRICS.flatMap((metric) => {
    const result = comparison.metrics[metric];
    const [value, otherValue] = [result[winner]?.value ?? null, result[loser]?.value ?? null];
    if (result.verdict !== loser || value === null || otherValue === null) return [];
    return { metric, other: comparison[loser].id, value, otherValue };
  });
}

/** The sides that the margin is asked about: the cheaper one, or else the loser, or else both. */
function getMarginSides({ margin, verdict, gate }: Comparison): Side[] {
  if (!margin) return [];
  if (gate) return ['b'];
  if (margin.cheaper) return [margin.cheaper];
  return verdict === 'inconclusive' ? ['a', 'b'] : [getOtherSide(verdict)];
}

export function isMarginAnswered(comparison: Comparison): boolean {
  return getMarginSides(comparison).some((side) => comparison.margin?.[side] !== 'inconclusive');
}

/** One sentence for each side of `getMarginSides` whose answer is among `answers`. */
function formatMarginAnswers(comparison: Comparison, answers: readonly string[]): string[] {
  const { margin, metric } = comparison;
  if (!margin) return [];
  const { title, unit } = METRICS[metric];
  const size = formatAbsoluteDifference(margin.value, unit);
  const sides = getMarginSides(comparison).filter((side) => answers.includes(margin[side]));
  if (sides.length === 2 && sides.every((side) => margin[side] === 'yes')) {
    return [`${comparison.a.id} and ${comparison.b.id} are within ${size} of each other on ${title}.`];
  }
  const relations = { yes: 'is at most', no: 'is more than', inconclusive: 'is not shown to be at most' };
  return sides.map((side) => {
    const subject = `${comparison[side].id}${margin.cheaper ? ', the cheaper one,' : ''}`;
    const suffix = comparison.verdict === 'inconclusive' && margin[side] !== 'inconclusive' ? ` on ${title}` : '';
    return `${subject} ${relations[margin[side]]} ${size} worse than ${comparison[getOtherSide(side)].id}${suffix}.`;
  });
}

export function formatVerdict(comparison: Comparison): string {
  const { verdict, metric, a, b, changes, metrics, needs } = comparison;
  const { title } = METRICS[metric];
  const marginAnswers = formatMarginAnswers(comparison, ['yes', 'no']);
  if (verdict !== 'inconclusive') {
    const tradeOffText = formatTradeOffs(listTradeOffs(comparison, verdict), comparison[getOtherSide(verdict)].id);
    const lead = `${comparison[verdict].id} is better than ${comparison[getOtherSide(verdict)].id} on ${title}`;
    return [`${lead}${tradeOffText && `, but ${tradeOffText}`}.`, ...marginAnswers].join(' ');
  }
  if (marginAnswers.length > 0) return marginAnswers.join(' ');
  if (changes === 0) return `Inconclusive: ${a.id} and ${b.id} have reviewed no change in common.`;
  if (comparison.restsOnDamage) return `Inconclusive: damaged records could reverse the lead in ${title}.`;
  if (comparison.restsOnFailures) return `Inconclusive: a lead in ${title} may come from runs that failed.`;
  if (!getDisplayedDifference(metrics[metric]))
    return `Inconclusive: the two cannot be compared on ${title}, as ${getNoDifferenceReason(comparison, metric)}.`;
  if (comparison.restsOnUnlinked)
    return `Inconclusive: the lead in ${title} may come from suspected duplicates that are linked to no defect.`;
  const cause = needs?.kind === 'labels' ? 'the labels so far' : 'these changes';
  return `Inconclusive: ${cause} do not show whether ${a.id} or ${b.id} is better on ${title}.`;
}

function formatMetricValues({ metric, metrics, a, b, changes, pullRequests }: Comparison): string | false {
  const { unit } = METRICS[metric];
  const result = metrics[metric];
  const difference = getDisplayedDifference(result);
  const bounds = getDifferenceBounds(result);
  if (!difference || !result.a || !result.b || !bounds) return false;
  const scoredCount = METRICS[metric].getDenominator ? changes : Math.round(result.a.whole);
  const interval = Number.isFinite(difference.high - difference.low)
    ? `95% interval: ${formatRange(difference, unit, formatSignedDifference)}`
    : 'no interval';
  const countPrefix = scoredCount < changes ? `${formatNumber(scoredCount)} of ` : '';
  return (
    `On ${countPrefix}${formatSampleSize(changes, pullRequests, 'shared change')}, ${a.id} has ` +
    `${formatBoundedValue({ ...result.a, awaits: null }, unit)} and ${b.id} has ${formatBoundedValue({ ...result.b, awaits: null }, unit)}: a difference of ` +
    `${formatBounds(bounds, unit, formatSignedDifference)} (${interval}).`
  );
}

/** Such as "label or link up to 2 open findings". */
export function formatTriageTask({ metric, unresolved, openLabels, sampling }: Comparison): string {
  if (sampling.remainingDecisions > 0 && sampling.remainingDecisions < unresolved.labels) {
    return `make about ${formatCount(sampling.remainingDecisions, 'labelling decision')}`;
  }
  const verbs = METRICS[metric].unknownKinds.filter((kind) => unresolved[kind] > 0).map((kind) => TRIAGE_VERBS[kind]);
  return `${[...new Set(verbs)].join(' or ')} up to ${formatCount(openLabels, 'open finding')}`;
}

function formatRequiredLabels(comparison: Comparison): string | false {
  const { openLabels, bounds, metric, verdict, needs, restsOnFailures } = comparison;
  if (openLabels === 0 || restsOnFailures || comparison.restsOnDamage || isEstimated(comparison.metrics[metric]))
    return false;
  const { unit } = METRICS[metric];
  const openText = formatCount(openLabels, 'open finding');
  const excludesZero = bounds && bounds.low * bounds.high > 0;
  const intervalCaveat = excludesZero ? ', and its interval could then include zero' : '';
  const boundsText = bounds
    ? ` They could put the difference anywhere from ${formatRange(bounds, unit, formatSignedDifference)}${intervalCaveat}.`
    : '';
  if (verdict !== 'inconclusive')
    return `The verdict holds with the ${openText} labelled against ${comparison[verdict].id}.`;
  if (needs?.kind !== 'labels') return `Labelling the ${openText} would not be enough.`;
  return `It needs more labels: ${openText} can change it.${boundsText}`;
}

function formatRequiredChanges({ needs, metric, differingPullRequests }: Comparison): string | false {
  if (needs?.kind !== 'changes') return false;
  const minimumNote =
    differingPullRequests < MIN_PULL_REQUESTS
      ? ` A verdict takes ${MIN_PULL_REQUESTS} pull requests on which the two differ; so far there ${differingPullRequests === 1 ? 'is' : 'are'} ${differingPullRequests}.`
      : '';
  return `It needs more changes: about ${formatNumber(needs.changes)} more would likely show a real difference of ${formatAbsoluteDifference(needs.toShow, METRICS[metric].unit)}.${minimumNote}`;
}

function formatCompletedOnly({ completedOnly, metric, metrics, a, b }: Comparison): string | false {
  const { changes, verdict } = completedOnly;
  const difference = getDisplayedDifference(completedOnly);
  const hasScoredFailures = [a, b].some(({ runs }) => runs.partial + (runs.failed ?? 0) > runs.setupFailures);
  if (
    !hasScoredFailures ||
    !getDisplayedDifference(metrics[metric]) ||
    !(METRICS[metric].unknownKinds.length > 0 || METRICS[metric].requiresCompletedRun)
  )
    return false;
  const outcome = verdict === 'inconclusive' ? 'inconclusive' : `in favour of ${{ a, b }[verdict].id}`;
  const { unit } = METRICS[metric];
  const differenceText = difference
    ? `the difference is ${formatDifference(difference, getDifferenceBounds(completedOnly), unit)}, ${outcome}`
    : 'there is nothing to compare';
  const rule = METRICS[metric].requiresCompletedRun
    ? 'A lead must hold with each failed run as bad as the worst change.'
    : 'A failed run finds nothing.';
  return `${rule} Over completed runs only (${formatCount(changes, 'change')}), ${differenceText}.`;
}

/** The reasons for the verdict, and the data that an inconclusive one requires. */
export function formatVerdictDetails(comparison: Comparison, isVerbose: boolean): string[] {
  const { gate } = comparison;
  // The required data below is that of a superiority test, which a gate with a margin does not run.
  const isAnswered =
    isMarginAnswered(comparison) || (gate !== null && (gate.verdict === 'pass' || comparison.margin !== null));
  return removeFalsy(
    formatMetricValues(comparison),
    formatUnverifiedEstimates([comparison.a, comparison.b]),
    formatSamplingProgress(comparison),
    ...(comparison.gate ? [] : formatMarginAnswers(comparison, ['inconclusive'])),
    !isAnswered && formatRequiredLabels(comparison),
    !isAnswered && formatRequiredChanges(comparison),
    (isVerbose || comparison.restsOnFailures) && formatCompletedOnly(comparison),
  );
}
