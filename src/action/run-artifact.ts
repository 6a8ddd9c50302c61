import { listVisiblePaths, type StoredRun } from '../dataset/index.ts';
import {
  type ArtifactUpload,
  findArtifact,
  formatArtifactName,
  type UploadedArtifact,
  uploadArtifact,
} from '../github/artifact-upload.ts';
import { getErrorMessage } from '../util/errors.ts';
import type { Environment } from '../util/host.ts';
import { logInfo } from './runner.ts';

/** `runId` and `label` form the artifact name. */
type RunUpload = Pick<ArtifactUpload, 'directory' | 'files'> & { runId: string; label: string };

/** A slower failure means that @actions/artifact exhausted its own retries, so the upload is not repeated. */
const OUTAGE_THRESHOLD_MS = 30_000;

/** A failed upload may still have been finalised. If not, its name stays reserved, so the retry uses a new name. */
export async function uploadRuns(
  runs: RunUpload,
  retentionDays: number | null,
  env: Environment,
): Promise<UploadedArtifact> {
  const { runId, label, directory, files } = runs;
  const upload = (name: string): Promise<UploadedArtifact> =>
    uploadArtifact({ name, directory, files, retentionDays }, env);
  const name = formatArtifactName(runId, label);
  const startedAt = Date.now();
  try {
    return await upload(name);
  } catch (error) {
    if (Date.now() - startedAt > OUTAGE_THRESHOLD_MS) throw error;
    logInfo(`The upload failed; retrying once. ${getErrorMessage(error)}`);
    const existing = await findArtifact(name, env).catch(() => null);
    return existing ?? upload(formatArtifactName(runId, `retry-${startedAt}-${label}`));
  }
}

export async function uploadRun(
  { run, directory }: StoredRun,
  retentionDays: number | null,
  env: Environment,
): Promise<UploadedArtifact> {
  const files = listVisiblePaths(directory);
  return uploadRuns({ runId: run.runId, label: run.reviewer.name, directory, files }, retentionDays, env);
}
