import type { Run } from './types.ts';

/**
 * - `run`: run.json is unreadable, so the run is excluded.
 * - `findings`: run.json is valid and findings.ndjson is not, so the run is excluded.
 * - `triage`, `defects`, `aliases`, `missing`, `checkpoints`, `candidates`, `signals`: a batch lost rows. Its valid rows are used.
 * - `duplicate`: a second directory with the `runId` of a run that is used. No data is lost.
 * - `stray`: an entry that is not a record. No data is lost.
 */
type DamageKind =
  | 'run'
  | 'findings'
  | 'triage'
  | 'defects'
  | 'aliases'
  | 'missing'
  | 'checkpoints'
  | 'candidates'
  | 'signals'
  | 'duplicate'
  | 'stray';

/** Fields recovered from the intact files of a damaged run directory. Null means unknown. */
export interface KnownRunFields {
  runId: string | null;
  configKey: string | null;
  baseSha: string | null;
  headSha: string | null;
  findingCount: number | null;
  /** The content of run.json, for the kind `findings`. */
  run: Run | null;
}

/** A file or directory in a dataset that could not be used in full. */
export interface DamagedRecord {
  path: string;
  kind: DamageKind;
  /** A message that names `path`. It may contain untrusted text. */
  cause: string;
  /** Present for the kinds `run` and `findings`. */
  known?: KnownRunFields;
  /** Present for a batch, if the number of rows that it lost is known. */
  lostRowCount?: number;
}

/** Whether the damage hides data that a metric depends on. */
export function isDataLost({ kind }: DamagedRecord): boolean {
  return !['duplicate', 'stray', 'checkpoints', 'candidates', 'signals'].includes(kind);
}
