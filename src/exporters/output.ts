import { existsSync, lstatSync, mkdirSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { BATCH_KINDS, MANUAL_LABELS_FILE, RUN_FILES } from '../dataset/index.ts';
import { createStagingPath } from '../util/atomic-file.ts';
import { getErrorMessage, hasErrorCode, InputError } from '../util/errors.ts';

export const DEFAULT_OUTPUT = 'reviewset-export';

const TABLE_EXTENSION_PATTERN = /\.(csv|tsv|xlsx?|ods|(nd)?json|jsonl|parquet|sarif)$/i;

/** Throws if `output` would overwrite labels, or is a path from which `dataset` reads records. */
export function assertValidOutput(dataset: string, output: string): void {
  if (output === '-')
    throw new InputError('--output is "-"; expected a path. An export writes files, not standard output.');
  const [entry = ''] = path.relative(dataset, output).toLowerCase().split(path.sep);
  if (['runs', ...BATCH_KINDS].includes(entry) || path.basename(output).toLowerCase() === MANUAL_LABELS_FILE) {
    throw new InputError(`--output ${output} is reserved for dataset records. Use another path.`);
  }
}

export function isDirectoryPath(output: string): boolean {
  return /[\\/]$/.test(output) || (existsSync(output) && statSync(output).isDirectory());
}

/** `output` is a directory, or the findings file, in which case the other two tables are its siblings. */
export function getTablePaths(output: string, extension: string): [runs: string, findings: string, defects: string] {
  const { dir, name, ext } = path.parse(output);
  const isFile = TABLE_EXTENSION_PATTERN.test(ext) && !isDirectoryPath(output);
  if (isFile && ext.toLowerCase().replace(/^\.jsonl?$/, '.ndjson') !== `.${extension}`) {
    throw new InputError(`--output has the extension ${ext}; expected .${extension} or a directory.`);
  }
  const getTablePath = (table: string): string =>
    isFile ? path.join(dir, `${name}.${table}${ext}`) : path.join(output, `${table}.${extension}`);
  return [getTablePath('runs'), isFile ? output : getTablePath('findings'), getTablePath('defects')];
}

/** Findings may quote private code, so a newly created DEFAULT_OUTPUT directory gets a .gitignore. */
function prepareOutputPath(file: string): void {
  const directory = path.dirname(file);
  if (existsSync(path.join(directory, RUN_FILES.run))) {
    throw new InputError(`${directory} is a run directory, which is immutable. Use another --output.`);
  }
  const isNew = mkdirSync(directory, { recursive: true }) !== undefined;
  if (isNew && directory === DEFAULT_OUTPUT) writeFileSync(path.join(directory, '.gitignore'), '*\n');
  if (lstatSync(file, { throwIfNoEntry: false })?.isFile() === false) {
    throw new InputError(`${file} exists and is not a regular file. Use another --output.`);
  }
}

/** `write` writes staging files, which replace `files` only if it succeeds. */
export function replaceFiles<Result>(files: readonly string[], write: (stagingPaths: string[]) => Result): Result {
  const moves = files.map((file) => ({ file, staged: createStagingPath(file) }));
  try {
    for (const file of files) prepareOutputPath(file);
    const result = write(moves.map(({ staged }) => staged));
    for (const { file, staged } of moves) renameSync(staged, file);
    return result;
  } catch (error) {
    for (const { staged } of moves) if (existsSync(staged)) rmSync(staged);
    if (!hasErrorCode(error, 'EEXIST', 'ENOTDIR', 'EISDIR', 'EACCES', 'EPERM', 'EBUSY', 'EROFS')) throw error;
    throw new InputError(
      `Cannot write ${files.join(', ')}: ${getErrorMessage(error)}. Close any program that has it open, or use another --output.`,
    );
  }
}

const replaceLoneSurrogates = (_: string, value: unknown): unknown =>
  typeof value === 'string' ? Buffer.from(value).toString() : value;

/** Replaces lone surrogates, which model output can contain and for which DuckDB rejects the entire file. */
export function serializeWellFormed(value: object): string {
  const json = JSON.stringify(value);
  return json.includes('\\ud') ? JSON.stringify(value, replaceLoneSurrogates) : json;
}
