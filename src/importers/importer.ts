import { v5 as uuidv5 } from 'uuid';
import { readUtf8File } from '../dataset/manual-labels.ts';
import type { OptionTable, OptionValues } from '../options/option.ts';
import { computeConfigKey, computeSha256, isFullSha } from '../records/ids.ts';
import { createInitialRun } from '../records/run.ts';
import {
  type Defect,
  type Finding,
  type MissingRun,
  type Run,
  SCHEMA_VERSION,
  type TriageRow,
} from '../records/types.ts';
import { getErrorMessage, InputError } from '../util/errors.ts';
import type { Host } from '../util/host.ts';

type AnswerField = 'path' | 'line' | 'severity' | 'category' | 'title' | 'explanation' | 'evidence';

export interface ImportedFinding {
  answer: Pick<Finding, AnswerField>;
  anchor?: Finding['anchor'];
  source?: Finding['source'];
  label?: Omit<TriageRow, 'findingId'>;
}

export interface ImportedRun {
  run: Run;
  findings: ImportedFinding[];
  /** Other IDs of this run, such as the exported `runId`. The run is skipped if the dataset has one of them. */
  aliasIds?: string[];
  /** The ID that an earlier import with status `running` assigned. This run replaces that record. */
  runningId?: string;
  /** The IDs that an earlier import without `headSha` would have assigned. */
  commitlessIds?: string[];
}

/** The complete, validated content of one source. */
export interface ImportBatch {
  runs: ImportedRun[];
  defects: Defect[];
  missing?: MissingRun[];
  /** Printed after the batch is stored. */
  warnings?: string[];
}

/** Converts another tool's reviews to records, without access to the dataset. Register it in registry.ts. */
export interface Importer<Flags extends OptionTable = OptionTable> {
  /** Names of the positional arguments. `[NAME]` is optional, and `NAME...` is variadic. */
  operands: readonly string[];
  flags: Flags;
  readBatch(request: { operands: string[]; flags: OptionValues<Flags>; host: Host }): Promise<ImportBatch>;
}

/** Infers the type of `flags` for `readBatch`. */
export function defineImporter<Flags extends OptionTable>(importer: Importer<Flags>): Importer<Flags> {
  return importer;
}

const RUN_ID_NAMESPACE = '6f1d5c1e-8f0b-4a57-9d53-0c8a2b7e4f31';

/** Timestamp of imported defects. The earliest time ensures that a user's merge or withdrawal takes precedence. */
const EPOCH_TIMESTAMP = '1970-01-01T00:00:00.000Z';

/** The fields that a source may lack. */
export const EMPTY_ANSWER = { path: null, line: null, severity: null, category: null, title: null, evidence: null };

export function buildImportedReviewer(name: string, config: Record<string, unknown>): Run['reviewer'] {
  return { name, kind: 'imported', model: null, cliVersion: null, configKey: computeConfigKey(config), config };
}

/** A deterministic UUID v5 of `configKey` and `identity`. */
export function computeImportedRunId({ configKey }: Run['reviewer'], identity: readonly unknown[]): string {
  return uuidv5(Buffer.from(JSON.stringify([configKey, ...identity])), RUN_ID_NAMESPACE);
}

export function buildImportedRun(
  reviewer: Run['reviewer'],
  identity: readonly unknown[],
  fields: Partial<Run>,
  findings: ImportedFinding[],
): ImportedRun {
  const runId = computeImportedRunId(reviewer, identity);
  const run: Run = {
    ...createInitialRun(runId, reviewer),
    status: 'completed',
    findingCount: findings.length,
    ...fields,
  };
  return { run, findings };
}

/** `defectId` is `set`, a hyphen and a 16-digit hash of the location and description. */
export function buildPublishedDefect(
  set: string,
  fields: Omit<Defect, 'schemaVersion' | 'defectId' | 'title' | 'origin' | 'at'>,
): Defect {
  const { changeUrl, headSha, path, line, description } = fields;
  const defectId = `${set}-${computeSha256(JSON.stringify([changeUrl, headSha, path, line, description])).slice(0, 16)}`;
  return {
    schemaVersion: SCHEMA_VERSION,
    defectId,
    title: null,
    ...fields,
    origin: 'independent',
    set,
    at: EPOCH_TIMESTAMP,
  };
}

export type JsonObject = Readonly<Record<string, unknown>>;

/** Placeholder for the required `explanation`. Dropping the finding would change its reviewer's counts. */
export const NO_TEXT = '(no text)';

export function readJsonFile(file: string): unknown {
  const text = readUtf8File(file);
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new InputError(`${file} is not valid JSON: ${getErrorMessage(error)}. Check that the file is not truncated.`);
  }
}

/** `sourceName` identifies the file and element in errors. Null and undefined parse as empty. */
export function parseObject(value: unknown, sourceName: string): JsonObject {
  if (typeof (value ?? {}) === 'object' && !Array.isArray(value)) return (value ?? {}) as JsonObject;
  throw new InputError(`${sourceName} must be a JSON object. Use the unmodified published file.`);
}

export function parseObjectArray(value: unknown, sourceName: string): JsonObject[] {
  const entries = value ?? [];
  if (!Array.isArray(entries))
    throw new InputError(`${sourceName} must be a JSON array. Use the unmodified published file.`);
  return entries.flatMap((entry, index) =>
    entry === null ? [] : [parseObject(entry, `${sourceName}, entry ${index + 1}`)],
  );
}

/** Returns a non-blank string unchanged, otherwise null. */
export function parseText(value: unknown): string | null {
  return typeof value === 'string' && value.trim() ? value : null;
}

export function parseUrlField(entry: JsonObject, field: string, sourceName: string): string {
  const url = parseText(entry[field])?.trim();
  if (url) return url;
  throw new InputError(`${sourceName} has no "${field}". Use the unmodified published file.`);
}

export function parsePositiveInteger(value: unknown): number | null {
  const number = typeof value === 'string' ? Number(value) : value;
  return Number.isSafeInteger(number) && Number(number) >= 1 ? Number(number) : null;
}

export function parseCommitSha(value: unknown): string | null {
  const sha = parseText(value)?.trim().toLowerCase() ?? '';
  return isFullSha(sha) ? sha : null;
}

/** Parses the URL of a pull request, commit or repository. */
export function parseChangeUrl(url: string): { repository: string | null; pullRequest: number | null } {
  const [, repository, number] =
    /^(?:[a-z+]+:\/\/)?[^/]+?(?::\d+)?[/:]([\w.-]+\/[\w.-]+?)(?:\.git)?(?:\/pulls?\/(\d+))?(?:[/?#].*)?$/i.exec(url) ??
    [];
  return { repository: repository ?? null, pullRequest: parsePositiveInteger(number) };
}
