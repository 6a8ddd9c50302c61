import { assertZipSize } from '../dataset/run-zip.ts';
import { computeSha256 } from '../records/ids.ts';
import type { Checkpoint } from '../records/types.ts';
import { getErrorMessage, InputError } from '../util/errors.ts';
import { runWithRetry } from '../util/retry.ts';
import { parseArtifactRunId } from './artifact-upload.ts';
import { allowStatus, type GitHubClient, PAGE_SIZE } from './client.ts';
import { type GitHubRepository, parseTimestamp } from './repository.ts';

type ListedArtifact = Awaited<ReturnType<GitHubClient['rest']['actions']['getArtifact']>>['data'];

/** A reviewset artifact. A replay artifact contains several runs, and `runId` is one of them. */
export interface RunArtifact {
  id: number;
  name: string;
  runId: string;
  sizeBytes: number;
  digest: string | null;
  expired: boolean;
  time: number;
  workflowRunId: number;
  headSha: string | null;
  isHeadInFork: boolean;
}

const DOWNLOAD_RETRY_DELAYS_MS = [250, 2000];
const DOWNLOAD_TIMEOUT_MS = 600_000;

class DownloadError extends Error {}

/** Omits the artifacts of other tools. */
function toRunArtifacts(items: readonly ListedArtifact[]): RunArtifact[] {
  return items.flatMap(({ id, name, workflow_run: workflowRun, ...item }) => {
    const runId = parseArtifactRunId(name);
    if (!runId || !workflowRun?.id) return [];
    return {
      id,
      name,
      runId,
      sizeBytes: item.size_in_bytes,
      digest: item.digest ?? null,
      expired: item.expired,
      time: parseTimestamp(item.created_at),
      workflowRunId: workflowRun.id,
      headSha: workflowRun.head_sha ?? null,
      isHeadInFork: !workflowRun.head_repository_id || workflowRun.head_repository_id !== workflowRun.repository_id,
    };
  });
}

export async function listRunArtifacts(
  { github, repo }: GitHubRepository,
  workflowRunId: number,
): Promise<RunArtifact[]> {
  const query = { ...repo, per_page: PAGE_SIZE, run_id: workflowRunId };
  return toRunArtifacts(await github.paginate(github.rest.actions.listWorkflowRunArtifacts, query));
}

async function readZipResponse(response: Response, { name, digest }: RunArtifact): Promise<Buffer> {
  if (!response.ok || !response.body) {
    await response.body?.cancel();
    throw new Error(`the artifact storage returned status ${response.status}`);
  }
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of response.body as unknown as AsyncIterable<Uint8Array>) {
    size += chunk.length;
    assertZipSize(name, size);
    chunks.push(chunk);
  }
  const bytes = Buffer.concat(chunks);
  if (digest?.startsWith('sha256:') && digest !== `sha256:${computeSha256(bytes)}`) {
    throw new Error('the content does not match the SHA-256 digest that GitHub lists');
  }
  return bytes;
}

/** Returns the zip, or null if the artifact has expired or was deleted. The token is not sent to the storage host. */
export async function downloadArtifact(
  { github, repo }: GitHubRepository,
  artifact: RunArtifact,
  { fetch, signal }: { fetch: typeof globalThis.fetch; signal: AbortSignal },
): Promise<Buffer | null> {
  if (artifact.expired) return null;
  assertZipSize(artifact.name, artifact.sizeBytes);
  const query = { ...repo, artifact_id: artifact.id, archive_format: 'zip', request: { redirect: 'manual' as const } };
  const downloadZip = async (): Promise<Buffer | null> => {
    // The signed URL expires after one minute, so each attempt requests a new one.
    const redirect = await allowStatus(github.rest.actions.downloadArtifact(query), 404, 410);
    if (!redirect) return null;
    try {
      const options = { signal: AbortSignal.any([signal, AbortSignal.timeout(DOWNLOAD_TIMEOUT_MS)]) };
      return await readZipResponse(await fetch(String(redirect.headers.location), options), artifact);
    } catch (error) {
      if (error instanceof InputError) throw error;
      throw new DownloadError(`Cannot download ${artifact.name}: ${getErrorMessage(error)}. Try again later.`);
    }
  };
  return runWithRetry(downloadZip, {
    maxRetries: DOWNLOAD_RETRY_DELAYS_MS.length,
    getDelayMs: (error, attemptNumber) =>
      (error instanceof DownloadError && DOWNLOAD_RETRY_DELAYS_MS[attemptNumber - 1]) || null,
    signal,
  });
}

// GitHub lists a repository's artifacts newest first, by page number only. Reading the list from its old end, in windows
// of pages, lets a collect save its position after each window.

export type ArtifactCursor = NonNullable<Checkpoint['artifactCursor']>;

interface ArtifactWindow {
  artifacts: RunArtifact[];
  /** The newest artifact listed so far, of any tool. Null if there is none. */
  cursor: ArtifactCursor | null;
  pageCount: number;
}

const MAX_WINDOW_PAGES = 32;
/** Limits the pages behind a saved cursor that are read again, for artifacts that GitHub listed late. */
const MAX_OVERLAP_PAGES = 5;

export const compareCursors = (a: ArtifactCursor, b: ArtifactCursor): number => a.time - b.time || a.id - b.id;

const getCursor = ({ id, created_at }: ListedArtifact): ArtifactCursor => ({ time: parseTimestamp(created_at), id });

async function fetchPage({ github, repo }: GitHubRepository, page: number) {
  const { data } = await github.rest.actions.listArtifactsForRepo({ ...repo, per_page: PAGE_SIZE, page });
  return { items: data.artifacts, lastPage: Math.ceil(data.total_count / PAGE_SIZE) };
}

/** Binary search for the last page whose artifacts all satisfy `isUnread`. Page 1 must satisfy it. */
async function findLastUnreadPage(
  repository: GitHubRepository,
  lastPage: number,
  isUnread: (item: ListedArtifact) => boolean,
) {
  let [low, high] = [1, lastPage + 1];
  while (high - low > 2) {
    const middle = Math.floor((low + high) / 2);
    const { items } = await fetchPage(repository, middle);
    if (items.length > 0 && items.every(isUnread)) low = middle;
    else high = middle;
  }
  return low;
}

/**
 * Yields the artifacts created at or after `startTime`, oldest window first, resuming after `savedCursor`. Each window
 * is read towards older pages until it meets the previous one, so an upload that shifts the pages skips no artifact.
 */
export async function* listArtifactWindows(
  repository: GitHubRepository,
  startTime: number,
  savedCursor: ArtifactCursor | null,
): AsyncGenerator<ArtifactWindow> {
  let cursor = savedCursor;
  const isInRange = (item: ListedArtifact): boolean => parseTimestamp(item.created_at) >= startTime;
  const isUnread = (item: ListedArtifact): boolean =>
    isInRange(item) && (!cursor || compareCursors(getCursor(item), cursor) > 0);
  const firstPage = await fetchPage(repository, 1);
  const listedIds = new Set<number>();
  let startPage = firstPage.items.every(isUnread)
    ? await findLastUnreadPage(repository, firstPage.lastPage, isUnread)
    : 1;
  for (let windowIndex = 0; ; windowIndex++) {
    const windowItems: ListedArtifact[] = [];
    let overlapPageCount = 0;
    let page = startPage;
    for (; ; page++) {
      const { items, lastPage } = page === 1 && windowIndex === 0 ? firstPage : await fetchPage(repository, page);
      windowItems.push(...items.filter((item) => isInRange(item) && !listedIds.has(item.id)));
      for (const { id } of items) listedIds.add(id);
      if (!items.some(isUnread)) overlapPageCount++;
      const hasReachedCursor =
        windowIndex === 0
          ? overlapPageCount >= MAX_OVERLAP_PAGES
          : overlapPageCount > 0 || items.some(({ id }) => id === cursor?.id);
      if (hasReachedCursor || page >= lastPage || !items.some(isInRange)) break;
    }
    cursor = windowItems.filter(isUnread).map(getCursor).sort(compareCursors).at(-1) ?? cursor;
    yield { artifacts: toRunArtifacts(windowItems), cursor, pageCount: page - startPage + 1 };
    if (startPage === 1) return;
    startPage = Math.max(1, startPage - Math.min(MAX_WINDOW_PAGES, 2 ** (windowIndex + 1)));
  }
}
