import { mkdirSync } from 'node:fs';
import path from 'node:path';
import { v7 as uuidv7 } from 'uuid';
import openAlias from '../records/generated/alias.open.ts';
import strictAlias from '../records/generated/alias.strict.ts';
import openCandidate from '../records/generated/candidate.open.ts';
import strictCandidate from '../records/generated/candidate.strict.ts';
import openCheckpoint from '../records/generated/checkpoint.open.ts';
import strictCheckpoint from '../records/generated/checkpoint.strict.ts';
import openDefect from '../records/generated/defect.open.ts';
import strictDefect from '../records/generated/defect.strict.ts';
import openMissing from '../records/generated/missing.open.ts';
import strictMissing from '../records/generated/missing.strict.ts';
import openSignal from '../records/generated/signal.open.ts';
import strictSignal from '../records/generated/signal.strict.ts';
import openTriage from '../records/generated/triage.open.ts';
import strictTriage from '../records/generated/triage.strict.ts';
import type { AliasRow, Candidate, Checkpoint, Defect, MissingRun, SignalRow, TriageRow } from '../records/types.ts';
import { serializeRecord } from '../records/validation.ts';
import { writeFileAtomically } from '../util/atomic-file.ts';
import { InputError } from '../util/errors.ts';
import { type ParsedLines, parseValidLines, readValidLines, reportDamage } from './damage.ts';
import { listVisiblePaths, prepareDataset } from './layout.ts';

export interface RowByKind {
  triage: TriageRow;
  defects: Defect;
  candidates: Candidate;
  aliases: AliasRow;
  missing: MissingRun;
  checkpoints: Checkpoint;
  signals: SignalRow;
}
export type BatchKind = keyof RowByKind;

const VALIDATORS = {
  triage: { open: openTriage, strict: strictTriage },
  defects: { open: openDefect, strict: strictDefect },
  candidates: { open: openCandidate, strict: strictCandidate },
  aliases: { open: openAlias, strict: strictAlias },
  missing: { open: openMissing, strict: strictMissing },
  checkpoints: { open: openCheckpoint, strict: strictCheckpoint },
  signals: { open: openSignal, strict: strictSignal },
};
export const BATCH_KINDS = Object.keys(VALIDATORS) as BatchKind[];

/** The row count in a batch's file name reveals a truncation at a line boundary. It is optional. */
const ROW_COUNT_PATTERN = /\.(\d+)-rows\.ndjson$/;

/** Each batch is a new file, so that datasets merge as a union of files. The write is atomic. */
export function writeBatch<Kind extends BatchKind>(
  dataset: string,
  kind: Kind,
  rows: readonly RowByKind[Kind][],
  name = `${uuidv7()}.${rows.length}-rows`,
): void {
  if (rows.length === 0) return;
  const content = rows.map((row) => serializeRecord(VALIDATORS[kind].strict, row)).join('');
  prepareDataset(dataset);
  mkdirSync(path.join(dataset, kind), { recursive: true });
  writeFileAtomically(path.join(dataset, kind, `${name}.ndjson`), content);
}

/** Reports each entry of the `kind` directory that is not a batch file. */
export function listBatchFiles(dataset: string, kind: BatchKind): string[] {
  return listVisiblePaths(path.join(dataset, kind)).filter((file) => {
    if (file.endsWith('.ndjson')) return true;
    const cause = `${file} is not a batch, whose name ends in .ndjson. Rename it, or move it out of the dataset.`;
    reportDamage({ path: file, kind: 'stray', cause });
    return false;
  });
}

/** Returns null for an intact batch. `writeBatch` never writes an empty one. */
function getBatchError({ records, errors }: ParsedLines<unknown>, file: string): string | null {
  if (errors[0]) return errors.length > 1 ? `${errors[0]} It has ${errors.length} invalid lines.` : errors[0];
  const remedy = 'Restore the file, or move it out of the dataset.';
  if (records.length === 0) return `${file} is empty, so its rows are lost. ${remedy}`;
  const expectedCount = Number(ROW_COUNT_PATTERN.exec(file)?.[1] ?? 0);
  return records.length < expectedCount
    ? `${file} has ${records.length} of its ${expectedCount} rows. ${remedy}`
    : null;
}

/** Returns undefined if neither the name of `file` nor a valid row shows how many rows it had. */
function countLostRows({ records, errors }: ParsedLines<unknown>, file: string): number | undefined {
  const expectedCount = ROW_COUNT_PATTERN.exec(file)?.[1];
  if (expectedCount) return Math.max(errors.length, Number(expectedCount) - records.length);
  return records.length > 0 ? errors.length : undefined;
}

/** Throws unless the batch is intact. For a batch that is transferred to or from another dataset. */
export function parseBatch<Kind extends BatchKind>(text: string, kind: Kind, sourceName: string): RowByKind[Kind][] {
  const parsed = parseValidLines<RowByKind[Kind]>(VALIDATORS[kind].open, text, sourceName);
  const error = getBatchError(parsed, sourceName);
  if (error) throw new InputError(error);
  return parsed.records;
}

/** Stores `content` unchanged. Throws unless it is an intact batch of `kind`. */
export function copyBatch(
  dataset: string,
  kind: BatchKind,
  fileName: string,
  content: string | Buffer,
  sourceName: string,
): void {
  parseBatch(String(content), kind, sourceName);
  mkdirSync(path.join(dataset, kind), { recursive: true });
  writeFileAtomically(path.join(dataset, kind, fileName), content);
}

/** Returns the valid rows, and reports the file if it is damaged. */
export function readBatchFile<Kind extends BatchKind>(file: string, kind: Kind): RowByKind[Kind][] {
  const parsed = readValidLines<RowByKind[Kind]>(VALIDATORS[kind].open, file);
  const cause = getBatchError(parsed, file);
  if (cause) reportDamage({ path: file, kind, cause, lostRowCount: countLostRows(parsed, file) });
  return parsed.records;
}

export function readBatches<Kind extends BatchKind>(dataset: string, kind: Kind): RowByKind[Kind][] {
  return listBatchFiles(dataset, kind).flatMap((file) => readBatchFile(file, kind));
}
