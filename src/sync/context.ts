import { type Dataset, MIB, readRunRecord } from '../dataset/index.ts';
import type { Run } from '../records/types.ts';
import { captureInputError } from '../util/errors.ts';
import type { Host } from '../util/host.ts';
import type { DataBranch } from './data-branch.ts';
import type { TargetRequest } from './target.ts';

export interface SyncRequest extends TargetRequest {
  pullOnly: boolean;
  includeUnpushed?: boolean;
  /** Treats a reviewed repository of unknown visibility as public. */
  assumePublic: boolean;
  /** Treats a remote of unknown visibility as private. */
  privateRemote?: boolean;
}

export interface TransferCounts {
  runs: number;
  /** Files of labels, defects, missing reviews and checkpoints. */
  batches: number;
  /** Lines added to or removed from triage.ndjson. */
  lines: number;
}

export interface WithheldRun {
  runId: string;
  reason: 'unpushed' | 'credential';
  commit: string | null;
}

export interface SyncResult {
  remote: string;
  branch: string;
  /** Null while the branch does not exist. */
  commit: string | null;
  pulled: TransferCounts;
  pushed: TransferCounts;
  /** The number of runs not pushed because their status is `running`. */
  unfinished: number;
  /** The number of withheld records: the `withheld` runs, and label and defect batches that may quote unpushed code. */
  unpublished: number;
  withheld: WithheldRun[];
  /** One error message for each record that could not be transferred. */
  faults: string[];
}

/** The state of one sync of a dataset with a branch. */
export interface SyncContext {
  dataset: Dataset;
  branch: DataBranch;
  /** The directory of the bare repository and of the merge state of triage.ndjson. */
  storeDirectory: string;
  host: Host;
  result: SyncResult;
}

/** Bounds memory use and the size of one push, whatever the size of the dataset. */
export const MAX_BATCH_BYTES = 32 * MIB;

/** Returns the result of `operation`. If it throws an InputError, adds the message to `result.faults` and returns null. */
export function captureRecordError<T>({ result }: SyncContext, operation: () => T): T | null {
  return captureInputError(operation, (message) => result.faults.push(message));
}

/** Skips damaged runs without a warning, since the transfer reports those that it cannot push. */
export function readIntactRuns(dataset: Dataset): Run[] {
  const readRuns = (directory: string): Run[] =>
    captureInputError(
      () => [readRunRecord(directory)],
      () => {},
    ) ?? [];
  return dataset.listRunDirectories().flatMap(readRuns);
}
