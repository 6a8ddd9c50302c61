// How far the history has been mined. A checkpoint only saves work: without it, the history is read again.
import type { Dataset } from '../dataset/index.ts';
import { computeSha256 } from '../records/ids.ts';
import { SCHEMA_VERSION } from '../records/types.ts';

export interface MiningCheckpoint {
  /** Tips whose whole history has been mined with the same settings. */
  minedShas: string[];
  save(minedSha: string): void;
}

/** `settings` are the options that decide which links are found. */
export function loadCheckpoint(dataset: Dataset, repositoryName: string | null, settings: unknown[]): MiningCheckpoint {
  const scope = `mine ${computeSha256(JSON.stringify(settings)).slice(0, 16)}`;
  const key = { repository: repositoryName ?? 'local', scope };
  const minedShas = dataset
    .readRows('checkpoints')
    .flatMap((row) => (row.repository === key.repository && row.scope === scope && row.minedSha) || []);
  const collectPositions = { artifacts: null, jobs: null, threads: null, conversation: null };
  return {
    minedShas,
    save: (minedSha) =>
      dataset.addCheckpoints([{ schemaVersion: SCHEMA_VERSION, ...key, ...collectPositions, minedSha }]),
  };
}
