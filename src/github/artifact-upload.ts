import type { Environment } from '../util/host.ts';
import { getServerUrl, getWorkflowRunUrl } from './urls.ts';

const ARTIFACT_NAME_PATTERN = /^reviewset-(?:.*-)?([\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})$/;

/** `runId` makes the name unique across matrix jobs and attempts. `label` is only for readability. */
export function formatArtifactName(runId: string, label: string): string {
  const slug = label.replace(/[^\w.]+/g, '-').slice(0, 60);
  return `reviewset-${slug}-${runId}`.replace(/-{2,}/g, '-');
}

/** Null for another tool's artifact. After an interrupted upload, two artifacts can have the same run id. */
export function parseArtifactRunId(name: string): string | null {
  return ARTIFACT_NAME_PATTERN.exec(name)?.[1] ?? null;
}

export interface ArtifactUpload {
  name: string;
  directory: string;
  /** File paths, each prefixed with `directory`. */
  files: string[];
  retentionDays: number | null;
}

export interface UploadedArtifact {
  id: number;
  url: string;
}

function toUploadedArtifact(id: number, env: Environment): UploadedArtifact {
  return { id, url: `${getWorkflowRunUrl(env)}/artifacts/${id}` };
}

/** Enterprise Server lacks the artifact service that @actions/artifact uses. */
export function supportsArtifacts(env: Environment): boolean {
  return /^github\.com$|\.ghe\.com$|\.localhost$/.test(new URL(getServerUrl(env)).hostname);
}

/** Imports the large @actions/artifact package. Call it early to overlap the import with I/O. */
export async function loadArtifactClient() {
  return (await import('@actions/artifact')).default;
}

/** @actions/artifact retries server errors and rate limits. */
export async function uploadArtifact(upload: ArtifactUpload, env: Environment): Promise<UploadedArtifact> {
  const { name, directory, files, retentionDays } = upload;
  const client = await loadArtifactClient();
  const options = retentionDays ? { retentionDays } : {};
  const { id } = await client.uploadArtifact(name, files, directory, options).catch((error) => {
    // The storage client's error has no message when the response has no body, as from a proxy.
    throw error.message || !error.statusCode
      ? error
      : new Error(`The artifact storage returned status ${error.statusCode}.`);
  });
  if (!id) throw new Error('The artifact service returned no artifact id.');
  return toUploadedArtifact(id, env);
}

/** Finds a finalised artifact of the current workflow run. Rejects if there is none. */
export async function findArtifact(name: string, env: Environment): Promise<UploadedArtifact> {
  const { artifact } = await (await loadArtifactClient()).getArtifact(name);
  return toUploadedArtifact(artifact.id, env);
}
