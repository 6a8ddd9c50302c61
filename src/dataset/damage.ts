import { existsSync, readFileSync } from 'node:fs';
import path from 'node:path';
import type { DamagedRecord, KnownRunFields } from '../records/damage.ts';
import validateFinding from '../records/generated/finding.open.ts';
import type { Finding, Run } from '../records/types.ts';
import { parseRecord, type Validator } from '../records/validation.ts';
import { getErrorMessage, hasErrorCode, InputError, UnsupportedVersionError } from '../util/errors.ts';
import { RUN_FILES } from './layout.ts';

const openLogs = new Set<DamageLog>();

/**
 * Collects the damaged records that any dataset reader skips between construction and `close`. Each front end opens
 * one around its command, so a caller cannot skip a record without the user being told.
 */
class DamageLog {
  readonly #recordsByPath = new Map<string, DamagedRecord>();
  readonly #onRecord: ((record: DamagedRecord, recordCount: number) => void) | undefined;

  /** `onRecord` is called once for each path, however often it is read. */
  constructor(onRecord?: (record: DamagedRecord, recordCount: number) => void) {
    this.#onRecord = onRecord;
    openLogs.add(this);
  }

  get records(): DamagedRecord[] {
    return [...this.#recordsByPath.values()];
  }

  addRecord(record: DamagedRecord): void {
    if (this.#recordsByPath.has(record.path)) return;
    this.#recordsByPath.set(record.path, record);
    this.#onRecord?.(record, this.#recordsByPath.size);
  }

  close(): void {
    openLogs.delete(this);
  }
}

const MAX_NAMED_RECORDS = 20;

/**
 * Runs a front end's command. Passes `warn` the cause of each damaged record when it is first skipped, up to
 * MAX_NAMED_RECORDS, and the total when `command` settles.
 */
export async function runWithDamageWarnings<Result>(
  warn: (message: string) => void,
  command: (log: DamageLog) => Promise<Result>,
): Promise<Result> {
  const log = new DamageLog(({ cause }, recordCount) => {
    if (recordCount <= MAX_NAMED_RECORDS) warn(`Damaged record: ${cause}`);
  });
  try {
    return await command(log);
  } finally {
    log.close();
    const { length } = log.records;
    const total = length === 1 ? '1 damaged record was' : `${length} damaged records were`;
    if (length > 0) warn(`${total} skipped, wholly or in part. \`reviewset verify\` lists every fault.`);
  }
}

export function reportDamage(record: DamagedRecord): void {
  for (const log of openLogs) log.addRecord(record);
}

/** Runs the synchronous function `read`, and returns its result with the damaged records that it skipped. */
export function collectDamage<Result>(read: () => Result): { result: Result; damaged: DamagedRecord[] } {
  const log = new DamageLog();
  try {
    return { result: read(), damaged: log.records };
  } finally {
    log.close();
  }
}

/** Like `collectDamage`, but hides the records from the other open logs. For a caller that prints them itself. */
export function captureDamage<Result>(read: () => Result): { result: Result; damaged: DamagedRecord[] } {
  const outerLogs = [...openLogs];
  openLogs.clear();
  try {
    return collectDamage(read);
  } finally {
    for (const log of outerLogs) openLogs.add(log);
  }
}

/** Throws an InputError if the failure is specific to `file`. Process-wide errors such as EMFILE propagate. */
export function readRecordFile(file: string): string {
  try {
    return readFileSync(file, 'utf8');
  } catch (error) {
    if (hasErrorCode(error, 'ENOENT', 'ENOTDIR')) {
      throw new InputError(`${file} is missing. Restore it, or move that record out of the dataset.`);
    }
    if (!hasErrorCode(error, 'EISDIR', 'EACCES', 'EPERM', 'EIO', 'ELOOP', 'ERR_STRING_TOO_LONG')) throw error;
    throw new InputError(`${file} cannot be read (${getErrorMessage(error)}). Restore the file or its permissions.`);
  }
}

/** Returns the message of an error that describes one damaged record, and rethrows any other error. */
export function getDamageCause(error: unknown): string {
  if (error instanceof InputError && !(error instanceof UnsupportedVersionError)) return error.message;
  throw error;
}

export interface ParsedLines<Row> {
  records: Row[];
  /** One message for each invalid line, or one for a file that cannot be read. */
  errors: string[];
}

export function parseValidLines<Row>(validate: Validator, text: string, file: string): ParsedLines<Row> {
  const parsed: ParsedLines<Row> = { records: [], errors: [] };
  text.split('\n').forEach((line, index) => {
    try {
      if (line.trim()) parsed.records.push(parseRecord<Row>(validate, line, file, index + 1));
    } catch (error) {
      parsed.errors.push(getDamageCause(error));
    }
  });
  return parsed;
}

export function readValidLines<Row>(validate: Validator, file: string): ParsedLines<Row> {
  try {
    return parseValidLines(validate, readRecordFile(file), file);
  } catch (error) {
    return { records: [], errors: [getDamageCause(error)] };
  }
}

const RUN_ID_PATTERN = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;

/** Each finding repeats its run's id, commits and `configKey`, so findings.ndjson can identify a run without run.json. */
function recoverRunFields(directory: string): KnownRunFields {
  const { records, errors } = readValidLines<Finding>(validateFinding, path.join(directory, RUN_FILES.findings));
  const [first] = records;
  const name = path.basename(directory);
  return {
    runId: first?.runId ?? (RUN_ID_PATTERN.test(name) ? name : null),
    configKey: first?.configKey ?? null,
    baseSha: first?.baseSha ?? null,
    headSha: first?.headSha ?? null,
    findingCount: first && errors.length === 0 ? records.length : null,
    run: null,
  };
}

/** Classifies an entry of `runs/` whose run.json could not be read. */
export function describeUnreadableRun(directory: string, cause: string): DamagedRecord {
  const known = recoverRunFields(directory);
  const hasRunFile = Object.values(RUN_FILES).some((name) => existsSync(path.join(directory, name)));
  if (known.runId || hasRunFile) return { path: directory, kind: 'run', cause, known };
  return { path: directory, kind: 'stray', cause: `${directory} is not a run directory. Move it out of the dataset.` };
}

export function describeUnreadableFindings(directory: string, run: Run, cause: string): DamagedRecord {
  const { runId, baseSha, headSha, findingCount, reviewer } = run;
  const known = { runId, configKey: reviewer.configKey, baseSha, headSha, findingCount, run };
  return { path: directory, kind: 'findings', cause, known };
}
