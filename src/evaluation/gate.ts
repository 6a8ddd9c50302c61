// Decides whether candidate b may replace baseline a. All checks must pass, which is an intersection-union test
// (Berger 1982), so their significance levels need no correction.
import { defineBoolean, defineChoice, defineDecimal, withDefault } from '../options/option.ts';
import { MIN_PULL_REQUESTS } from '../stats/intervals.ts';
import type { FindingCounts } from './aggregates.ts';
import { type Bounds, isExact } from './bounds.ts';
import { DEFAULT_METRIC, METRIC_NAMES, METRICS, type MetricName } from './metrics.ts';
import type { ComparisonVerdict, MetricTotal, NonInferiorityResult, RequiredData, Side } from './paired-comparison.ts';

/** Flags of `compare`, and inputs of the replay action. */
export const GATE_OPTIONS = {
  metric: withDefault(
    DEFAULT_METRIC,
    defineChoice(METRIC_NAMES, 'Primary metric of the result. Choose it before seeing the results.'),
  ),
  margin: defineDecimal(
    0,
    1000,
    "Non-inferiority margin, in the metric's unit. With `fail-if-worse`, the candidate must be shown to lose at most this.",
  ),
  'fail-if-worse': defineBoolean(
    'Fail if the candidate is worse than the baseline, or if there are too few labels or changes to tell.',
  ),
  'require-better': defineChoice(
    METRIC_NAMES,
    'Also fail unless the candidate is shown to be better on this metric. Implies `fail-if-worse`.',
  ),
};

/** In order of precedence: the gate's verdict is the first one that a check has. */
const GATE_VERDICTS = ['fail', 'needs-labels', 'inconclusive', 'pass'] as const;
export type GateVerdict = (typeof GATE_VERDICTS)[number];

export interface GateCheck {
  rule: 'not-worse' | 'within-margin' | 'better';
  metric: MetricName;
  verdict: GateVerdict;
}

export interface Gate {
  verdict: GateVerdict;
  checks: GateCheck[];
}

/** The fields of `Comparison` that the gate reads. */
interface UngatedComparison extends Record<Side, { findings: FindingCounts }> {
  verdict: ComparisonVerdict;
  metric: MetricName;
  metrics: Record<MetricName, Record<Side, MetricTotal | null> & { verdict: ComparisonVerdict; bounds: Bounds | null }>;
  difference: Bounds | null;
  margin: NonInferiorityResult | null;
  needs: RequiredData | null;
  openLabels: number;
  pullRequests: number;
  restsOnFailures: boolean;
  restsOnDamage: boolean;
}

function checkNotWorse(comparison: UngatedComparison): GateVerdict {
  const { verdict, needs, metrics, metric, openLabels, pullRequests, difference } = comparison;
  if (verdict !== 'inconclusive') return verdict === 'a' ? 'fail' : 'pass';
  const isAwaiting = Boolean(metrics[metric].a?.awaits || metrics[metric].b?.awaits);
  if (openLabels > 0 && (needs?.kind === 'labels' || isAwaiting)) return 'needs-labels';
  // In these cases no candidate could be shown to be worse, so the absence of that result is no evidence.
  const hasInterval = difference && Number.isFinite(difference.high - difference.low);
  const isUntestable = !hasInterval || isAwaiting || pullRequests < MIN_PULL_REQUESTS;
  return isUntestable || comparison.restsOnFailures || comparison.restsOnDamage ? 'inconclusive' : 'pass';
}

function checkMargin({ margin, openLabels }: UngatedComparison): GateVerdict {
  if (margin?.b === 'yes') return 'pass';
  if (margin?.b === 'no') return 'fail';
  return openLabels > 0 ? 'needs-labels' : 'inconclusive';
}

function checkBetter({ metrics, a, b }: UngatedComparison, metric: MetricName): GateVerdict {
  const { verdict, bounds } = metrics[metric];
  if (verdict !== 'inconclusive') return verdict === 'a' ? 'fail' : 'pass';
  const hasOpenFindings = [a, b].some(({ findings }) => findings.total > findings.true + findings.false);
  const dependsOnLabels = METRICS[metric].unknownKinds.length > 0 && !(bounds && isExact(bounds));
  return hasOpenFindings && dependsOnLabels ? 'needs-labels' : 'inconclusive';
}

export function evaluateGate(comparison: UngatedComparison, requiredMetric: MetricName | null): Gate {
  const { metric, margin } = comparison;
  const checks: GateCheck[] = [
    margin
      ? { rule: 'within-margin', metric, verdict: checkMargin(comparison) }
      : { rule: 'not-worse', metric, verdict: checkNotWorse(comparison) },
  ];
  if (requiredMetric) {
    checks.push({ rule: 'better', metric: requiredMetric, verdict: checkBetter(comparison, requiredMetric) });
  }
  // Failed runs find nothing, which `metric` cannot show if the baseline finds little.
  const isUnproven = !margin && comparison.verdict === 'inconclusive';
  if (isUnproven && requiredMetric !== 'failure-rate' && comparison.metrics['failure-rate'].verdict === 'a')
    checks.push({ rule: 'not-worse', metric: 'failure-rate', verdict: 'fail' });
  const verdict = GATE_VERDICTS.find((candidate) => checks.some((check) => check.verdict === candidate));
  return { verdict: verdict as GateVerdict, checks };
}
