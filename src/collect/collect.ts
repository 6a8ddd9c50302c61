import { openDataset } from '../dataset/index.ts';
import {
  compareCursors,
  listArtifactWindows,
  listRunArtifacts,
  type RunArtifact,
} from '../github/artifact-download.ts';
import { createGitHubClient, createRateLimitedClient, hasStatus } from '../github/client.ts';
import {
  DAY_MS,
  fetchRepository,
  filterRepositoryRecords,
  parseRepositoryArgument,
  parseTimestamp,
} from '../github/repository.ts';
import type { COLLECT_OPTIONS } from '../options/dataset-options.ts';
import type { OptionValues } from '../options/option.ts';
import { computeSha256 } from '../records/ids.ts';
import type { MissingRun } from '../records/types.ts';
import { groupBy } from '../util/collections.ts';
import { getErrorMessage, InputError } from '../util/errors.ts';
import type { Host } from '../util/host.ts';
import { formatCount } from '../util/text.ts';
import { type CollectCursor, loadCursor } from './checkpoint.ts';
import {
  type CollectContext,
  type CollectResult,
  createEmptyResult,
  readCollectedRuns,
  recordFailure,
} from './context.ts';
import { importArtifacts } from './import-artifacts.ts';
import { buildLostArtifactRow, type CollectedState, findMissingRuns } from './missing-runs.ts';
import { createReplyCollector } from './replies.ts';

/** How far back the first collect searches for jobs without an artifact: GitHub's default artifact retention. */
const INITIAL_JOB_WINDOW_MS = 90 * DAY_MS;
/** Bounds the work that a killed collect loses. */
const CHECKPOINT_INTERVAL_PAGES = 50;
const WORKFLOW_RUN_CONCURRENCY = 8;

function recordMissingRuns(
  { dataset, result }: CollectContext,
  state: CollectedState,
  rows: readonly MissingRun[],
): void {
  const knownIds = new Set(state.missing.map(({ missingId }) => missingId));
  const newRows = [...groupBy(rows, ({ missingId }) => missingId)].flatMap(([id, [row]]) =>
    row && !knownIds.has(id) ? row : [],
  );
  dataset.addMissingRuns(newRows);
  state.missing = state.missing.concat(newRows);
  result.missing += newRows.length;
}

async function importAndRecord(
  context: CollectContext,
  state: CollectedState,
  artifacts: RunArtifact[],
): Promise<void> {
  const { lostArtifacts, pendingArtifacts } = await importArtifacts(context, artifacts);
  state.pendingArtifacts = state.pendingArtifacts.concat(pendingArtifacts);
  if (lostArtifacts.length === 0) return;
  const reviewerNames = [...new Set((await readCollectedRuns(context)).map(({ name }) => name))];
  const rows = lostArtifacts.map((lost) => buildLostArtifactRow(context.repository.fullName, lost, reviewerNames));
  recordMissingRuns(context, state, rows);
}

async function collectArtifacts(
  context: CollectContext,
  state: CollectedState,
  cursor: CollectCursor,
  retryLost: boolean,
) {
  const lostRunIds = new Set(retryLost ? [] : state.missing.map(({ runId }) => runId));
  const windows = listArtifactWindows(context.repository, cursor.getStartTime('artifacts', 0), cursor.artifactCursor);
  let unsavedPageCount = 0;
  for await (const { artifacts, cursor: windowCursor, pageCount } of windows) {
    const untried = artifacts.filter(({ runId }) => !lostRunIds.has(runId));
    await importAndRecord(context, state, untried);
    const [oldestPending] = state.pendingArtifacts.toSorted(compareCursors);
    const position = oldestPending ? { time: oldestPending.time, id: oldestPending.id - 1 } : windowCursor;
    if (position) cursor.advanceArtifacts(position);
    if (context.result.stopped) return;
    unsavedPageCount += pageCount;
    if (unsavedPageCount < CHECKPOINT_INTERVAL_PAGES) continue;
    cursor.save();
    unsavedPageCount = 0;
  }
  cursor.finishArtifacts();
}

async function collectMissingRuns(
  context: CollectContext,
  state: CollectedState,
  cursor: CollectCursor,
): Promise<void> {
  const startTime = cursor.getStartTime('jobs', context.repository.openedAt - INITIAL_JOB_WINDOW_MS);
  let search = await findMissingRuns(context, state, startTime);
  recordMissingRuns(context, state, search.rows);
  if (search.unlistedArtifacts.length > 0) {
    await importAndRecord(context, state, search.unlistedArtifacts);
    state.runs = await readCollectedRuns(context);
    search = await findMissingRuns(context, state, startTime);
    recordMissingRuns(context, state, search.rows);
  }
  cursor.advanceList('jobs', search.checkedUntil);
}

/** Replies are collected last, because they refer to collected runs and do not expire. */
async function collectRepository(context: CollectContext, cursor: CollectCursor, options: CollectRequest['options']) {
  const { repository, dataset, result } = context;
  const missing = await filterRepositoryRecords(repository, dataset.readRows('missing'));
  const state: CollectedState = { runs: [], missing, pendingArtifacts: [] };
  await collectArtifacts(context, state, cursor, options.since !== null);
  if (result.stopped) return;
  state.runs = await readCollectedRuns(context);
  await collectMissingRuns(context, state, cursor).catch((error) => recordFailure(context, error));

  const collectReplies = createReplyCollector(context, state, options['comment-authors']);
  const firstRunTime = state.runs.reduce(
    (earliest, run) => Math.min(earliest, parseTimestamp(run.startedAt)),
    state.pendingArtifacts[0]?.time ?? Infinity,
  );
  for (const kind of ['threads', 'conversation'] as const) {
    if (result.stopped || state.runs.length === 0) return;
    cursor.advanceList(kind, await collectReplies(kind, cursor.getStartTime(kind, firstRunTime)));
  }
}

interface CollectRequest {
  dataset: string;
  /** Each as owner/name, or as a URL. */
  repositories: readonly string[];
  token: string;
  options: OptionValues<typeof COLLECT_OPTIONS>;
  host: Host;
}

/** Saves a checkpoint after an error or a signal too, so the next call resumes from there. */
export async function collectRepositories(request: CollectRequest): Promise<CollectResult> {
  const { repositories, token, options, host } = request;
  const dataset = openDataset(request.dataset);
  const names = repositories.map((value) => parseRepositoryArgument(value, host));
  const { concurrency, since, 'include-forks': includeForks, 'comment-authors': authors } = options;
  const scope = computeSha256(JSON.stringify([includeForks, authors.toSorted()])).slice(0, 16);
  const github = await createRateLimitedClient(token, host);
  const result = createEmptyResult();
  for (const name of names) {
    let cursor: CollectCursor | undefined;
    try {
      const repository = await fetchRepository(github, name);
      dataset.prepareDirectory();
      cursor = loadCursor(dataset, { repository: repository.fullName, scope }, since);
      const context = { repository, dataset, host, concurrency, includeForks, result };
      await collectRepository(context, cursor, options);
    } catch (error) {
      const isInputError = error instanceof InputError || hasStatus(error, 401, 404);
      if (isInputError && !cursor && names.length === 1) throw new InputError(getErrorMessage(error));
      recordFailure({ result, host }, error);
    }
    cursor?.save();
    if (result.stopped) break;
  }
  return result;
}

export function formatCollectResult({ runs, labels, missing, forks, stopped }: CollectResult): string {
  return [
    `Collected ${formatCount(runs, 'new run')} and ${formatCount(labels, 'new label')}.`,
    missing > 0 && `Recorded ${formatCount(missing, 'review')} as missing.`,
    forks > 0 && `Skipped ${formatCount(forks, 'artifact')} uploaded by a fork's workflow; see \`include-forks\`.`,
    stopped && `${stopped} Progress is saved; run the same command to resume.`,
  ]
    .filter(Boolean)
    .join('\n');
}

/** Imports the artifacts of the other jobs and attempts of the caller's own workflow run, so it does no fork check. */
export async function collectWorkflowRun(
  request: Pick<CollectRequest, 'dataset' | 'token' | 'host'> & { repository: string; workflowRunId: number },
): Promise<{ added: number; faults: string[] }> {
  const { host } = request;
  const repository = await fetchRepository(await createGitHubClient(request.token, host), request.repository);
  const [dataset, result] = [openDataset(request.dataset), createEmptyResult()];
  const context = { repository, dataset, host, concurrency: WORKFLOW_RUN_CONCURRENCY, includeForks: true, result };
  const { lostArtifacts } = await importArtifacts(context, await listRunArtifacts(repository, request.workflowRunId));
  const expired = lostArtifacts
    .filter(({ reason }) => reason === 'expired')
    .map(({ artifact }) => `${artifact.name} has expired.`);
  return { added: result.runs, faults: [...result.faults, ...result.refused, ...expired].concat(result.stopped ?? []) };
}
