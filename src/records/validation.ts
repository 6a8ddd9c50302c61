import type { ErrorObject } from 'ajv';
import { InputError, UnsupportedVersionError } from '../util/errors.ts';
import { SCHEMA_VERSION } from './types.ts';

/**
 * A validator from generated/. `*.strict.ts` validates writes; `*.open.ts` validates reads and allows unknown fields.
 */
export type Validator = ((value: unknown) => boolean) & { errors?: ErrorObject[] | null };

function formatSchemaError({ instancePath, keyword, message, params }: ErrorObject): string {
  const location = instancePath || 'the top level';
  if (keyword === 'additionalProperties') return `${location} has the unknown field "${params.additionalProperty}"`;
  if (keyword === 'enum') return `${location} must be one of ${params.allowedValues.map(String).join(', ')}`;
  return `${location} ${message}`;
}

/** Returns one message per schema violation of `value`. */
export function listSchemaErrors(validate: Validator, value: unknown): string[] {
  return validate(value) ? [] : (validate.errors ?? []).map(formatSchemaError);
}

/** Throws if `record` violates its schema, which indicates a bug in the caller. */
export function serializeRecord(validate: Validator, record: object, indent?: number): string {
  const errors = listSchemaErrors(validate, record);
  if (errors.length > 0) throw new Error(`Refusing to write an invalid record: ${errors.join('; ')}.`);
  return `${JSON.stringify(record, null, indent)}\n`;
}

/** Parses one stored record, preserving unknown fields. `file` and `line` are for error messages. */
export function parseRecord<T>(validate: Validator, text: string, file: string, line?: number): T {
  let record: { schemaVersion?: unknown } | null | undefined;
  try {
    record = JSON.parse(text);
  } catch {
    // Reported below.
  }
  if (record !== undefined && validate(record)) return record as T;
  const location = line ? `${file}:${line}` : file;
  if (Number(record?.schemaVersion) > SCHEMA_VERSION) {
    throw new UnsupportedVersionError(
      `${location} has schemaVersion ${record?.schemaVersion}; this release reads ${SCHEMA_VERSION}. Upgrade reviewset.`,
    );
  }
  const detail = record === undefined ? ' is not valid JSON' : `: ${listSchemaErrors(validate, record).join('; ')}`;
  throw new InputError(`${location}${detail}. Restore the file; \`reviewset verify\` lists every error.`);
}

export function parseRecordLines<T>(validate: Validator, text: string, file: string): T[] {
  const records: T[] = [];
  text.split('\n').forEach((line, index) => {
    if (line.trim()) records.push(parseRecord<T>(validate, line, file, index + 1));
  });
  return records;
}
