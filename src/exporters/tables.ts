import { getCanonicalName, getLabelState } from '../labels/label.ts';
import type { LabelledFinding } from '../labels/resolve.ts';
import type { Defect, MissingRun } from '../records/types.ts';
import type { ExportedRun } from './source.ts';

interface CellTypes {
  text: string;
  integer: number;
  decimal: number;
  boolean: boolean;
  /** ISO 8601, in UTC. */
  time: string;
  list: readonly string[];
}

export type ColumnType = keyof CellTypes;
export type Columns = Readonly<Record<string, ColumnType>>;
export type TableCell = CellTypes[ColumnType] | null;

/** Null means unknown. Keys are in column order. */
export type TableRow<Table extends Columns = Columns> = { [Name in keyof Table]: CellTypes[Table[Name]] | null };

/** Returns null outside the safe integer range, because such a line number would change the column's inferred type. */
export function toIntegerCell(number: number | null): number | null {
  return Number.isSafeInteger(number) ? number : null;
}

/** Writes one table to one file, a batch of rows at a time. */
export interface TableWriter {
  write(rows: readonly TableRow[]): void;
  finish(): void;
}

export interface TableFormat {
  extension: string;
  open(file: string, columns: Columns): TableWriter;
}

export const RUN_COLUMNS = {
  runId: 'text',
  status: 'text',
  reasonCode: 'text',
  reasonMessage: 'text',
  findingCount: 'integer',
  failuresRecorded: 'boolean',
  reviewer: 'text',
  reviewerKind: 'text',
  model: 'text',
  servedModels: 'list',
  cliVersion: 'text',
  configKey: 'text',
  config: 'text',
  repository: 'text',
  pullRequest: 'integer',
  changeKey: 'text',
  baseSha: 'text',
  headSha: 'text',
  diffBaseSha: 'text',
  patchSha256: 'text',
  filesReviewed: 'integer',
  filesExcluded: 'integer',
  filesUnreviewable: 'integer',
  filesMissed: 'integer',
  inputTokens: 'integer',
  outputTokens: 'integer',
  cacheReadTokens: 'integer',
  cacheWriteTokens: 'integer',
  reasoningTokens: 'integer',
  reportedCostUsd: 'decimal',
  startedAt: 'time',
  finishedAt: 'time',
  event: 'text',
  workflowRunId: 'integer',
  runAttempt: 'integer',
  suite: 'text',
  suiteRound: 'text',
  suiteCase: 'text',
  suiteRepeat: 'integer',
  importedFrom: 'text',
  changeUrl: 'text',
  credit: 'text',
} as const satisfies Columns;

type RunRow = TableRow<typeof RUN_COLUMNS>;

export function buildRunRow({ run, change }: ExportedRun): RunRow {
  const { reason, reviewer, fileCounts, usage, trigger, replay, imported } = run;
  return {
    runId: run.runId,
    status: run.status,
    reasonCode: reason?.code ?? null,
    reasonMessage: reason?.message ?? null,
    findingCount: run.findingCount,
    failuresRecorded: imported?.failuresRecorded ?? true,
    reviewer: reviewer.name,
    reviewerKind: reviewer.kind,
    model: reviewer.model,
    servedModels: run.servedModels,
    cliVersion: reviewer.cliVersion,
    configKey: reviewer.configKey,
    config: JSON.stringify(reviewer.config),
    repository: run.repository,
    pullRequest: run.pullRequest,
    changeKey: change.key,
    baseSha: run.baseSha,
    headSha: run.headSha,
    diffBaseSha: run.diffBaseSha,
    patchSha256: run.patchSha256,
    filesReviewed: fileCounts?.reviewed ?? null,
    filesExcluded: fileCounts?.excluded ?? null,
    filesUnreviewable: fileCounts?.unreviewable ?? null,
    filesMissed: fileCounts?.missed ?? null,
    inputTokens: usage?.inputTokens ?? null,
    outputTokens: usage?.outputTokens ?? null,
    cacheReadTokens: usage?.cacheReadTokens ?? null,
    cacheWriteTokens: usage?.cacheWriteTokens ?? null,
    reasoningTokens: usage?.reasoningTokens ?? null,
    reportedCostUsd: usage?.costUsd ?? null,
    startedAt: run.startedAt,
    finishedAt: run.finishedAt,
    event: trigger?.event ?? null,
    workflowRunId: trigger?.workflowRunId ?? null,
    runAttempt: trigger?.runAttempt ?? null,
    suite: replay?.suite ?? null,
    suiteRound: replay?.round ?? null,
    suiteCase: replay?.case ?? null,
    suiteRepeat: replay?.repeat ?? null,
    importedFrom: imported?.source ?? null,
    changeUrl: imported?.url ?? null,
    credit: imported?.credit ?? null,
  };
}

const UNKNOWN_RUN = Object.fromEntries(Object.keys(RUN_COLUMNS).map((name) => [name, null])) as RunRow;

/** Missing runs are exported so that failure rates computed from the table are unbiased. */
export function buildMissingRunRow(missing: MissingRun): RunRow {
  const { runId, reason, reviewerName, repository, pullRequest, headSha, workflowRunId, runAttempt } = missing;
  const fields = { runId, reviewer: reviewerName, repository, pullRequest, headSha, workflowRunId, runAttempt };
  return { ...UNKNOWN_RUN, ...fields, status: 'missing', reasonCode: reason, failuresRecorded: true };
}

/** Column order: the reported finding, the editable label, then provenance. */
export const FINDING_COLUMNS = {
  findingId: 'text',
  path: 'text',
  line: 'integer',
  title: 'text',
  explanation: 'text',
  reportedEvidence: 'text',
  validity: 'text',
  action: 'text',
  severity: 'text',
  defectIds: 'list',
  evidence: 'text',
  outcome: 'text',
  inherited: 'boolean',
  disputedFields: 'list',
  labelledBy: 'list',
  modelLabelled: 'boolean',
  defectKeys: 'list',
  reportedSeverity: 'text',
  category: 'text',
  anchor: 'text',
  runId: 'text',
  runStatus: 'text',
  reviewer: 'text',
  model: 'text',
  configKey: 'text',
  repository: 'text',
  pullRequest: 'integer',
  changeKey: 'text',
  headSha: 'text',
} as const satisfies Columns;

type FindingRow = TableRow<typeof FINDING_COLUMNS>;

export function buildFindingRow(labelled: LabelledFinding, { run, change, modelLabelled }: ExportedRun): FindingRow {
  const { finding, label, defectKeys } = labelled;
  return {
    findingId: finding.findingId,
    path: finding.path,
    line: toIntegerCell(finding.line),
    title: finding.title,
    explanation: finding.explanation,
    reportedEvidence: finding.evidence,
    validity: label.validity,
    action: label.action,
    severity: label.severity,
    defectIds: label.defectIds ?? [],
    evidence: label.rows.findLast(({ evidence }) => evidence)?.evidence ?? null,
    outcome: getLabelState(label),
    inherited: label.inherited,
    disputedFields: label.disputed,
    labelledBy: [...new Set(label.rows.flatMap(({ author }) => (author ? getCanonicalName(author) : [])))],
    modelLabelled: modelLabelled.has(labelled),
    defectKeys,
    reportedSeverity: finding.severity,
    category: finding.category,
    anchor: finding.anchor,
    runId: run.runId,
    runStatus: run.status,
    reviewer: run.reviewer.name,
    model: finding.model,
    configKey: finding.configKey,
    repository: run.repository,
    pullRequest: run.pullRequest,
    changeKey: change.key,
    headSha: finding.headSha,
  };
}

export const DEFECT_COLUMNS = {
  defectId: 'text',
  headSha: 'text',
  changeUrl: 'text',
  path: 'text',
  line: 'integer',
  title: 'text',
  description: 'text',
  severity: 'text',
  origin: 'text',
  publishedSet: 'text',
  contributors: 'list',
  author: 'text',
  authorKind: 'text',
} as const satisfies Columns;

export function buildDefectRow(defect: Defect): TableRow<typeof DEFECT_COLUMNS> {
  const { defectId, headSha, changeUrl = null, path, line, title, description, severity, origin, author } = defect;
  return {
    ...{ defectId, headSha, changeUrl, path, line: toIntegerCell(line), title, description, severity, origin },
    publishedSet: defect.set ?? null,
    contributors: defect.contributors ?? [],
    author: author.id,
    authorKind: author.kind,
  };
}
