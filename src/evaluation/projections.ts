// The fields of each run and finding that evaluation retains in memory while the dataset is streamed.

import type { Change, RunRevision } from '../labels/changes.ts';
import type { LabelledDataset, LabelledFinding, LabelledRun } from '../labels/resolve.ts';
import type { CostCalculator } from '../llm/prices.ts';
import type { DamagedRecord } from '../records/damage.ts';
import { getAnchoredPath } from '../records/run.ts';
import { isSetupFailure } from '../records/setup-failures.ts';
import { type Anchor, CATEGORIES, type Finding, type OutcomeSignals, type Run } from '../records/types.ts';

export interface RunProjection
  extends RunRevision,
    Pick<Run, 'status' | 'reviewer' | 'usage' | 'trigger' | 'startedAt'> {
  /** The model that served the run, or `a + b` for several. */
  servedModel: string | null;
  reasonCode: string | null;
  isSetupFailure: boolean;
  durationMs: number | null;
  /** The usage of each request, if there were several. */
  requestUsages: Run['usage'][] | null;
  costUsd: number | null;
}

export type FindingProjection = Pick<
  Finding,
  'findingId' | 'path' | 'line' | 'title' | 'explanation' | 'severity' | 'category' | 'anchor'
> &
  Partial<Pick<Finding, 'evidence'>>;

export type EvaluationDataset = LabelledDataset<RunProjection, FindingProjection> & {
  damaged?: readonly DamagedRecord[];
  /** By finding id. */
  signals?: ReadonlyMap<string, OutcomeSignals>;
};
export type EvaluatedRun = LabelledRun<RunProjection, FindingProjection>;
export type EvaluatedFinding = LabelledFinding<FindingProjection>;
export type EvaluatedChange = Change<EvaluatedRun>;

export const ANCHORS: readonly Anchor[] = ['added', 'context', 'outside_diff', 'unknown_file'];
const SERVED_MODEL_SEPARATOR = ' + ';
const MAX_UNTITLED_LENGTH = 200;

/** Prices each request separately, since the price tier depends on its size. Returns null if any request is unpriced. */
function computeRunCost(
  { reviewer, servedModel, usage, requestUsages, startedAt }: RunProjection,
  calculateCost: CostCalculator,
): number | null {
  const pricedReviewer = reviewer.model
    ? reviewer
    : { model: servedModel?.includes(SERVED_MODEL_SEPARATOR) ? null : servedModel };
  if (!requestUsages) return calculateCost(pricedReviewer, usage, startedAt);
  let total = 0;
  for (const request of requestUsages) {
    const cost = calculateCost(pricedReviewer, request, startedAt);
    if (cost === null) return null;
    total += cost;
  }
  return total;
}

function getRequestUsages({ parts }: Run): RunProjection['requestUsages'] {
  if (parts.length < 2 || !parts.some(({ usage }) => usage)) return null;
  return parts.filter(({ usage, status }) => usage || status === 'completed').map(({ usage }) => usage);
}

function formatServedModels({ servedModels }: Run): string | null {
  return (servedModels?.length === 1 ? servedModels[0] : servedModels?.toSorted().join(SERVED_MODEL_SEPARATOR)) || null;
}

/** Runs with the same reviewer name and configKey share one `reviewer` object, which callers use as a Map key. */
export function createRunProjector(calculateCost: CostCalculator): (run: Run) => RunProjection {
  const identities = new Map<string, Run['reviewer']>();
  return (run) => {
    const identityKey = `${run.reviewer.configKey} ${run.reviewer.name}`;
    const reviewer = identities.get(identityKey) ?? run.reviewer;
    identities.set(identityKey, reviewer);
    const durationMs = run.startedAt && run.finishedAt ? Date.parse(run.finishedAt) - Date.parse(run.startedAt) : -1;
    const projection: RunProjection = {
      runId: run.runId,
      repository: run.repository,
      pullRequest: run.pullRequest,
      baseSha: run.baseSha,
      headSha: run.headSha,
      diffBaseSha: run.diffBaseSha,
      imported: run.imported,
      replay: run.replay,
      trigger: run.trigger,
      status: run.status,
      reasonCode: run.reason?.code ?? null,
      isSetupFailure: isSetupFailure(run),
      reviewer,
      servedModel: formatServedModels(run),
      usage: run.usage,
      startedAt: run.startedAt,
      durationMs: durationMs >= 0 ? durationMs : null,
      requestUsages: getRequestUsages(run),
      costUsd: null,
    };
    projection.costUsd = computeRunCost(projection, calculateCost);
    return projection;
  };
}

export function projectFinding(finding: Finding): FindingProjection {
  const { findingId, line, explanation, severity } = finding;
  const path = getAnchoredPath(finding);
  const category = CATEGORIES.find((name) => name === finding.category) ?? null;
  const anchor = ANCHORS.find((name) => name === finding.anchor) ?? null;
  const title = finding.title ?? explanation.slice(0, MAX_UNTITLED_LENGTH);
  return { findingId, path, line, title, explanation, severity, category, anchor };
}

/** Whether `title` is only the start of `explanation`, which `projectFinding` substitutes for a missing title. */
export function isUntitled({ title, explanation }: FindingProjection): boolean {
  return title === explanation.slice(0, MAX_UNTITLED_LENGTH);
}

/** For output that shows whole findings. Metrics do not need `evidence`, which can be large. */
export function projectFindingWithEvidence(finding: Finding): FindingProjection {
  return { ...projectFinding(finding), evidence: finding.evidence };
}

/** Excludes setup failures and cancelled, skipped or unfinished runs, which the reviewer did not cause. */
export function isScoredRun({ run }: EvaluatedRun): boolean {
  if (run.status === 'completed') return true;
  return (run.status === 'partial' || run.status === 'failed') && !run.isSetupFailure;
}

export function isCompleted({ run }: EvaluatedRun): boolean {
  return run.status === 'completed';
}
