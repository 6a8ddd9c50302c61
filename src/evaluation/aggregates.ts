// Descriptive statistics of one reviewer's runs: counts, usage and the weekly trend.
import { getLabelState, type LabelState } from '../labels/label.ts';
import { isSelectedOnFindings } from '../records/run.ts';
import { CATEGORIES, type Run, SEVERITIES } from '../records/types.ts';
import { sum } from '../stats/intervals.ts';
import { groupBy } from '../util/collections.ts';
import type { Bounds } from './bounds.ts';
import { computeBoundedValue, METRICS } from './metrics.ts';
import { ANCHORS, type EvaluatedFinding, type EvaluatedRun, isCompleted, isScoredRun } from './projections.ts';
import { isPending, isSerious, type Score, type SeverityLookup } from './score.ts';
import { findSuspectedDuplicates } from './suspected-duplicates.ts';

function countMatching<Item>(items: readonly Item[], predicate: (item: Item) => unknown): number {
  return sum(items, (item) => (predicate(item) ? 1 : 0));
}

/** Counts `items` by key. Each of `initialKeys` is in the result, even with a count of zero. */
function countByKey<Item, Key extends string>(
  items: readonly Item[],
  getKey: (item: Item) => Key | null,
  initialKeys: readonly Key[] = [],
): Record<Key, number> {
  const counts = new Map(initialKeys.map((key) => [key, 0]));
  for (const item of items) {
    const key = getKey(item);
    if (key !== null) counts.set(key, (counts.get(key) ?? 0) + 1);
  }
  return Object.fromEntries(counts) as Record<Key, number>;
}

export interface RunCounts {
  total: number;
  completed: number;
  /** Completed runs with no findings. */
  zeroFindings: number;
  partial: number;
  /** Null instead of 0 if the source of some run does not record failures. */
  failed: number | null;
  /** Failed and partial runs that the setup caused. They are not scored. */
  setupFailures: number;
  /** Runs from a source that has a run only where the reviewer reported a finding. */
  selectedOnFindings: number;
  /** Includes runs that were left `running`. */
  cancelled: number;
  skipped: number;
  /** Not in `total`. */
  missing: number;
  reasons: { status: string; code: string; runs: number }[];
}

export const getFinalStatus = ({ run }: EvaluatedRun): Run['status'] =>
  run.status === 'running' ? 'cancelled' : run.status;
export const getReasonCode = ({ run }: EvaluatedRun): string =>
  run.status === 'running' ? 'left_running' : (run.reasonCode ?? 'unknown');

export function countRuns(runs: readonly EvaluatedRun[], missingCount: number): RunCounts {
  const byStatus = countByKey(runs, getFinalStatus, ['completed', 'partial', 'failed', 'cancelled', 'skipped']);
  const incompleteRuns = runs.filter((run) => !isCompleted(run));
  const reasons = [...groupBy(incompleteRuns, (run) => getFinalStatus(run) + getReasonCode(run)).values()].map(
    (group) => {
      const run = group[0] as EvaluatedRun;
      return { status: getFinalStatus(run), code: getReasonCode(run), runs: group.length };
    },
  );
  const hasUnrecordedFailures = runs.some(({ run }) => run.imported?.failuresRecorded === false);
  return {
    total: runs.length,
    completed: byStatus.completed,
    zeroFindings: countMatching(runs, (run) => isCompleted(run) && run.findings.length === 0),
    partial: byStatus.partial,
    failed: byStatus.failed || (hasUnrecordedFailures ? null : 0),
    setupFailures: countMatching(runs, ({ run }) => run.isSetupFailure),
    selectedOnFindings: countMatching(runs, ({ run }) => isSelectedOnFindings(run)),
    cancelled: byStatus.cancelled,
    skipped: byStatus.skipped,
    missing: missingCount,
    reasons: reasons.sort((a, b) => b.runs - a.runs),
  };
}

export function countServedModels(runs: readonly EvaluatedRun[]): Record<string, number> {
  return countByKey(runs, ({ run }) => run.servedModel);
}

export interface FindingCounts extends Record<LabelState, number> {
  total: number;
  /** Findings with the fingerprint, or only the defects, of earlier findings in the same run. */
  duplicates: number;
  inherited: number;
  /** By the severity that the reviewer reported, not a labeller's. */
  bySeverity: Record<string, number>;
  byCategory: Record<string, number>;
  byAnchor: Record<string, number>;
}

export function listDuplicates({ findings }: EvaluatedRun): EvaluatedFinding[] {
  const seenKeys = new Set<string>();
  return findings.filter(({ fingerprint, defectKeys }) => {
    const keys = defectKeys.length > 0 ? defectKeys : [fingerprint];
    const isDuplicate = keys.every((key) => seenKeys.has(key));
    for (const key of keys) seenKeys.add(key);
    return isDuplicate;
  });
}

export function countFindings(runs: readonly EvaluatedRun[]): FindingCounts {
  const findings = runs.flatMap((run) => run.findings);
  return {
    total: findings.length,
    ...countByKey(findings, ({ label }) => getLabelState(label), ['true', 'false', 'uncertain', 'disputed', 'pending']),
    duplicates: sum(runs, (run) => listDuplicates(run).length),
    inherited: countMatching(findings, ({ label }) => label.inherited),
    bySeverity: countByKey(findings, ({ finding }) => finding.severity ?? 'unknown', SEVERITIES),
    byCategory: countByKey(findings, ({ finding }) => finding.category ?? 'unknown', CATEGORIES),
    byAnchor: countByKey(findings, ({ finding }) => finding.anchor ?? 'unknown', ANCHORS),
  };
}

export function getActionKey({ label }: EvaluatedFinding): string | null {
  return label.action?.toLowerCase() ?? (label.disputed.includes('action') ? 'disputed' : null);
}

/** Counts `findings` by their labelled action, regardless of validity. */
export function countActions(findings: readonly EvaluatedFinding[]): Record<string, number> {
  return countByKey(findings, getActionKey, ['fixed', 'planned', 'accepted', 'dismissed', 'disputed']);
}

export interface DefectCounts {
  confirmed: number;
  /** Rated MAJOR or CRITICAL by a labeller. */
  serious: number;
  unrated: number;
  /** Defects with a finding of this reviewer that is labelled FIXED. */
  fixed: number;
  bounds: Record<'confirmed' | 'serious' | 'fixed', Bounds>;
}

/** Counts each defect once, however many runs found it. Each of `runGroups` has one reviewer's runs on one change. */
export function countDefects(runGroups: readonly EvaluatedRun[][], getSeverity: SeverityLookup): DefectCounts {
  const confirmedKeys = new Set<string>();
  const fixedKeys = new Set<string>();
  const duplicateKeys = new Set<string>();
  let pendingCount = 0;
  let pendingFixedCount = 0;
  for (const runs of runGroups) {
    const findings = runs.flatMap((run) => run.findings);
    for (const { label, defectKeys } of findings) {
      for (const key of defectKeys) {
        confirmedKeys.add(key);
        if (label.action === 'FIXED') fixedKeys.add(key);
      }
    }
    for (const key of findSuspectedDuplicates(findings)) duplicateKeys.add(key);
    const pendingFindings = findings.filter(isPending);
    pendingCount += new Set(pendingFindings.map(({ fingerprint }) => fingerprint)).size;
    pendingFixedCount += countMatching(pendingFindings, ({ label }) => label.action === 'FIXED');
  }
  const severities = [...confirmedKeys].map(getSeverity);
  const serious = countMatching(severities, isSerious);
  const unrated = countMatching(severities, (severity) => !severity);
  const seriousDuplicateCount = countMatching([...duplicateKeys], (key) => isSerious(getSeverity(key)));
  const fixedDuplicateCount = countMatching([...duplicateKeys], (key) => fixedKeys.has(key));
  const [confirmed, fixed] = [confirmedKeys.size, fixedKeys.size];
  const bounds = {
    confirmed: { low: confirmed - duplicateKeys.size, high: confirmed + pendingCount },
    serious: { low: serious - seriousDuplicateCount, high: serious + pendingCount + unrated },
    fixed: { low: fixed - fixedDuplicateCount, high: fixed + pendingFixedCount },
  };
  return { confirmed, serious, unrated, fixed, bounds };
}

export interface UsageSummary {
  /** Sums over the runs that reported each count. Null if none did. */
  tokens: { runs: number } & Record<'input' | 'output' | 'cacheRead' | 'cacheWrite' | 'reasoning', number | null>;
  /** Nearest-rank percentiles over completed runs. */
  latency: { runs: number; medianSeconds: number | null; p90Seconds: number | null };
  cost: {
    pricedRuns: number;
    /** Scored runs with an unknown cost. */
    unpricedRuns: number;
    /** Null unless `unpricedRuns` is 0. */
    totalUsd: number | null;
    /** The sum over `pricedRuns`. */
    knownUsd: number | null;
    /** The mean over completed runs. Null unless each has a price. */
    perRunUsd: number | null;
  };
}

/** Sums the non-null values. Returns null if there are none. */
function sumKnown<Item>(items: readonly Item[], getValue: (item: Item) => number | null): number | null {
  return items.some((item) => getValue(item) !== null) ? sum(items, (item) => getValue(item) ?? 0) : null;
}

export function summarizeUsage(runs: readonly EvaluatedRun[]): UsageSummary {
  const getCost = ({ run }: EvaluatedRun): number | null => run.costUsd;
  const isPriced = (run: EvaluatedRun): boolean => getCost(run) !== null;
  const usages = runs.flatMap(({ run }) => run.usage ?? []);
  const completedRuns = runs.filter(isCompleted);
  const durationsMs = completedRuns.flatMap(({ run }) => run.durationMs ?? []).sort((a, b) => a - b);
  const getQuantileSeconds = (quantile: number): number | null => {
    const durationMs = durationsMs[Math.ceil(quantile * durationsMs.length) - 1];
    return durationMs === undefined ? null : durationMs / 1000;
  };
  const unpricedRuns = countMatching(runs, (run) => !isPriced(run) && isScoredRun(run));
  const knownUsd = sumKnown(runs, getCost);
  const completedUsd = completedRuns.every(isPriced) ? sumKnown(completedRuns, getCost) : null;
  return {
    tokens: {
      runs: usages.length,
      input: sumKnown(usages, (usage) => usage.inputTokens),
      output: sumKnown(usages, (usage) => usage.outputTokens),
      cacheRead: sumKnown(usages, (usage) => usage.cacheReadTokens),
      cacheWrite: sumKnown(usages, (usage) => usage.cacheWriteTokens),
      reasoning: sumKnown(usages, (usage) => usage.reasoningTokens),
    },
    latency: { runs: durationsMs.length, medianSeconds: getQuantileSeconds(0.5), p90Seconds: getQuantileSeconds(0.9) },
    cost: {
      pricedRuns: countMatching(runs, isPriced),
      unpricedRuns,
      totalUsd: unpricedRuns === 0 ? knownUsd : null,
      knownUsd,
      perRunUsd: completedUsd === null ? null : completedUsd / completedRuns.length,
    },
  };
}

export interface TrendPoint {
  /** The Monday that starts the week, in UTC. */
  week: string;
  changes: number;
  /** Null while unknown. */
  defectsPerChange: number | null;
  falsePerChange: number | null;
  bounds: Record<'defectsPerChange' | 'falsePerChange', Bounds | null>;
  /** Findings that are pending, uncertain or disputed. */
  openPerChange: number;
  failureRate: number | null;
}

const DAY_MS = 86_400_000;
const WEEK_MS = 7 * DAY_MS;
/** The Unix epoch is a Thursday. */
const FIRST_MONDAY_MS = 4 * DAY_MS;

/** Groups `scores` by the week of their first run. A score without `startedAt` is omitted. */
export function computeWeeklyTrend(scores: readonly Score[]): TrendPoint[] {
  const scoresByWeek = groupBy(scores, ({ startedAt }) =>
    Math.floor((Date.parse(startedAt ?? '') - FIRST_MONDAY_MS) / WEEK_MS),
  );
  scoresByWeek.delete(Number.NaN);
  return [...scoresByWeek]
    .sort(([a], [b]) => a - b)
    .map(([weekIndex, weekScores]) => {
      const changeCount = sum(weekScores, ({ weight }) => weight);
      const defects = computeBoundedValue(weekScores, METRICS.defects);
      const falseFindings = computeBoundedValue(weekScores, METRICS['false-findings']);
      const openCount = sum(weekScores, (score) => score.weight * (score.defects.max - score.defects.observed));
      return {
        week: new Date(FIRST_MONDAY_MS + weekIndex * WEEK_MS).toISOString().slice(0, 10),
        changes: Math.max(1, Math.round(changeCount)),
        defectsPerChange: defects?.value ?? null,
        falsePerChange: falseFindings?.value ?? null,
        bounds: { defectsPerChange: defects?.bounds ?? null, falsePerChange: falseFindings?.bounds ?? null },
        openPerChange: openCount / changeCount,
        failureRate: computeBoundedValue(weekScores, METRICS['failure-rate'])?.value ?? null,
      };
    });
}
