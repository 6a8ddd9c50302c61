import { VERSION } from './generated/constants.ts';
import { buildFindingId } from './ids.ts';
import { type Finding, type MissingRun, type OriginalRun, type Run, SCHEMA_VERSION, type Usage } from './types.ts';

/** Creates a run with status `running` and every optional field null or empty. */
export function createInitialRun(runId: string, reviewer: Run['reviewer']): Run {
  return {
    format: 'reviewset.run',
    schemaVersion: SCHEMA_VERSION,
    runId,
    status: 'running',
    reason: null,
    findingCount: null,
    repository: null,
    repositoryVisibility: null,
    pullRequest: null,
    baseSha: null,
    headSha: null,
    diffBaseSha: null,
    diffMode: null,
    patchSha256: null,
    reviewer,
    servedModels: null,
    exitCode: null,
    usage: null,
    coverage: [],
    parts: [],
    filesRead: null,
    trigger: null,
    replay: null,
    imported: null,
    tool: { name: 'reviewset', version: VERSION },
    startedAt: null,
    finishedAt: null,
    files: {},
  };
}

/** Builds the stored record of the finding at zero-based `index` in `run`. */
export function buildFinding(
  { runId, baseSha, headSha, reviewer: { model, configKey } }: Run,
  index: number,
  answer: Pick<Finding, 'path' | 'line' | 'severity' | 'category' | 'title' | 'explanation' | 'evidence'>,
  anchor: Finding['anchor'],
): Finding {
  const findingId = buildFindingId(runId, index + 1);
  return { schemaVersion: SCHEMA_VERSION, findingId, runId, ...answer, baseSha, headSha, model, configKey, anchor };
}

/** The repository path of a finding, which can differ from the `path` that the reviewer reported. */
export function getAnchoredPath(finding: Pick<Finding, 'path' | 'anchoredAt'>): string | null {
  return finding.anchoredAt?.path ?? finding.path;
}

/** Import sources whose files list comments, not reviews. Keyed by `imported.source`, which every version stored. */
const COMMENT_ONLY_SOURCES: ReadonlySet<string> = new Set(['aacr']);

/**
 * True if the run's source has no record of a review without findings. The number of reviewed changes is then unknown,
 * so no per-run or per-change metric can be computed.
 */
export function isSelectedOnFindings({ imported }: Pick<Run, 'imported'>): boolean {
  // For an imported review, `failuresRecorded` is false if the bot has no known way to say that it found nothing.
  if (imported?.review) return !imported.failuresRecorded;
  return imported !== null && COMMENT_ONLY_SOURCES.has(imported.source);
}

/** Prefix of the coverage `reason` of a file whose undecodable bytes were replaced. */
export const LOSSY_DECODING = 'lossy decoding';

const USAGE_FIELDS = [
  'inputTokens',
  'outputTokens',
  'cacheReadTokens',
  'cacheWriteTokens',
  'reasoningTokens',
  'costUsd',
] as const;

/** Sets each negative or non-numeric value, and each fractional token count, to null. Returns null if all are null. */
export function normalizeUsage(reported: Partial<Record<keyof Usage, unknown>>): Usage | null {
  const entries = USAGE_FIELDS.map((field) => {
    const value = reported[field];
    const isValid = field === 'costUsd' ? Number.isFinite(value) : Number.isSafeInteger(value);
    return [field, isValid && Number(value) >= 0 ? value : null];
  });
  return entries.every(([, value]) => value === null) ? null : Object.fromEntries(entries);
}

/** Sums each field over its non-null values. A field with no such value stays null. */
export function sumUsage(usages: readonly (Usage | null)[]): Usage | null {
  const totals: Partial<Usage> = {};
  for (const field of USAGE_FIELDS) {
    for (const usage of usages) {
      if (usage && usage[field] !== null) totals[field] = (totals[field] ?? 0) + usage[field];
    }
  }
  return normalizeUsage(totals);
}

type RunOrigin = Pick<Run, 'runId' | 'trigger' | 'imported'>;

/** The run id and workflow attempt that a missing row would name. For an imported copy, those of the exported run. */
export function getOriginalRun({ runId, trigger, imported }: RunOrigin): OriginalRun {
  const workflowAttempt = trigger ? `${trigger.workflowRunId}/${trigger.runAttempt}` : null;
  return imported?.original ?? { runId, workflowAttempt };
}

/**
 * Deduplicates `rows` by `missingId`, and drops those whose run is now in `runs`. Both cases occur because rows are
 * append-only.
 */
export function filterStillMissing(rows: readonly MissingRun[], runs: Iterable<RunOrigin>): MissingRun[] {
  if (rows.length === 0) return [];
  const present = new Set<string>();
  const unclaimed = new Map<string, Set<string>>();
  for (const run of runs) {
    const { runId, workflowAttempt: attempt } = getOriginalRun(run);
    present.add(runId);
    if (!attempt) continue;
    unclaimed.set(attempt, (unclaimed.get(attempt) ?? new Set<string>()).add(runId));
  }
  const hasArrived = ({ runId, workflowRunId, runAttempt, otherRunIds = [] }: MissingRun): boolean => {
    if (runId) return present.has(runId);
    const candidates = unclaimed.get(`${workflowRunId}/${runAttempt}`) ?? new Set();
    const arrival = [...candidates].find((candidate) => !otherRunIds.includes(candidate));
    return arrival !== undefined && candidates.delete(arrival);
  };
  return [...new Map(rows.map((row) => [row.missingId, row])).values()].filter((row) => !hasArrived(row));
}
