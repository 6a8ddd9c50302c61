// Withholds runs that contain unpushed code or a credential, and the labels and defects that may quote them.
import { existsSync } from 'node:fs';
import path from 'node:path';
import type { BatchKind, Dataset } from '../dataset/index.ts';
import { findCommitsOnRemote, findLocalCommits, findReachableCommits } from '../git/pushed-commits.ts';
import {
  type GitRemoteConfig,
  getDefaultRemoteUrl,
  getRepositoryKey,
  parseRemoteUrl,
  readRemoteConfig,
  resolveRemoteUrl,
} from '../git/remotes.ts';
import { getGitHubOrigin } from '../github/urls.ts';
import { computeSha256, extractRunId } from '../records/ids.ts';
import type { Run } from '../records/types.ts';
import { groupBy } from '../util/collections.ts';
import { captureRecordError, readIntactRuns, type SyncContext, type SyncRequest, type WithheldRun } from './context.ts';
import { isRemotePossiblyPublic } from './privacy.ts';
import { getAuthConfigs, type TargetRequest } from './target.ts';
import { type DefectCommits, getUnredactedCommand, type OutgoingRecord, redactRunFiles } from './transfer.ts';

interface CommitReference {
  /** owner/name, if a record gives it. */
  repository: string | null;
  commit: string;
}

/** The commits whose content a run contains. With `endpoints`, the base need not be an ancestor of the head. */
const getRunCommits = ({ headSha, baseSha, diffMode }: Run): string[] =>
  [headSha, diffMode === 'endpoints' ? baseSha : null].flatMap((commit) => commit ?? []);

/** False for a run from a workflow or an imported benchmark, and for a replay of a change that a workflow reviewed. */
const isLocalRun = ({ trigger, repositoryVisibility }: Run): boolean => !trigger && !repositoryVisibility;

/** The remotes whose refs prove a push: only the commit's own repository if `mayBePublic`, otherwise any. */
function selectRemotes(
  remoteConfig: GitRemoteConfig,
  repository: string | null,
  context: SyncContext,
  mayBePublic: boolean,
) {
  const isNetworkDestination = parseRemoteUrl(context.branch.location.url) !== null;
  const codeUrl = repository
    ? `${getGitHubOrigin(context.host.env)}/${repository}`
    : (getDefaultRemoteUrl(remoteConfig) ?? '');
  return [...remoteConfig.remotes].filter(([, url]) => {
    if (mayBePublic) return getRepositoryKey(parseRemoteUrl(url)) === getRepositoryKey(parseRemoteUrl(codeUrl));
    // Another local checkout can contain unpushed commits too.
    return !(isNetworkDestination && existsSync(path.join(url, '.git')));
  });
}

/** The URLs to query. A record does not name its host, so only servers of the checkout or the data branch are used. */
function selectUrls(
  remoteConfig: GitRemoteConfig,
  remoteUrls: string[],
  repository: string | null,
  context: SyncContext,
): string[] {
  const dataUrl = context.branch.location.url;
  const knownUrls = [...remoteUrls, dataUrl];
  if (!repository) return knownUrls;
  const namedUrl = knownUrls.find((url) => parseRemoteUrl(url)?.repository.toLowerCase() === repository.toLowerCase());
  if (namedUrl) return [namedUrl];
  const server = getGitHubOrigin(context.host.env);
  const isKnownServer = knownUrls.some((url) => parseRemoteUrl(url)?.origin === server);
  if (isKnownServer && /^[\w-]+\/[\w.-]+$/.test(repository))
    return [resolveRemoteUrl(repository, remoteConfig, server)];
  return knownUrls.filter((url) => !parseRemoteUrl(url));
}

/** Returns the commits that are proven to be pushed. `mayBePublic` refers to the sync destination. */
async function findPushedCommits(
  references: readonly CommitReference[],
  runs: readonly Run[],
  { context, request, mayBePublic }: { context: SyncContext; request: TargetRequest; mayBePublic: boolean },
): Promise<Set<string>> {
  const { host, branch } = context;
  const workflowRuns = runs.filter((run) =>
    mayBePublic ? run.repositoryVisibility === 'public' : !isLocalRun(run) && !run.replay,
  );
  const pushed = new Set(workflowRuns.flatMap(getRunCommits));
  const unverified = references.filter(({ commit }) => !pushed.has(commit));
  if (unverified.length === 0) return pushed;
  const remoteConfig = await readRemoteConfig('.', host);
  for (const [repository, group] of groupBy(unverified, (reference) => reference.repository)) {
    const getRemaining = (): string[] =>
      [...new Set(group.map(({ commit }) => commit))].filter((commit) => !pushed.has(commit));
    const remotes = selectRemotes(remoteConfig, repository, context, mayBePublic);
    const localCommits = await findLocalCommits('.', getRemaining(), host);
    const remoteNames = remotes.map(([name]) => name);
    for (const commit of await findReachableCommits('.', localCommits, { remoteNames }, host)) pushed.add(commit);
    const remoteUrls = remotes.map(([, url]) => url);
    for (const url of new Set(selectUrls(remoteConfig, remoteUrls, repository, context))) {
      if (getRemaining().length === 0) break;
      const location = { url, settings: branch.location.settings, authConfigs: getAuthConfigs(url, request) };
      const found = await findCommitsOnRemote(location, getRemaining(), new Set(localCommits), host);
      for (const commit of found) pushed.add(commit);
    }
  }
  return pushed;
}

interface SharedRecords {
  records: OutgoingRecord[];
  /** Whether labels of this run may be pushed. */
  isRunShared(runId: string): boolean;
}

function hasUnredactableCredential(context: SyncContext, run: Run): boolean {
  const command = getUnredactedCommand(run);
  if (!command) return false;
  const source = captureRecordError(context, () => context.dataset.readRunFiles(run.runId));
  return !source || !redactRunFiles(source.files, command);
}

/** Stores the shareable rows of a batch as a new batch, so that one withheld row does not block the others. */
function extractSharedRows(dataset: Dataset, record: OutgoingRecord, isShared: readonly boolean[]): OutgoingRecord[] {
  const lines = String(dataset.readBatchFile(record.path))
    .split('\n')
    .filter((line) => line.trim());
  if (!isShared.includes(true) || lines.length !== isShared.length) return [];
  const content = `${lines.filter((_line, index) => isShared[index]).join('\n')}\n`;
  const extractPath = record.path.replace(/ndjson$/, `${computeSha256(content).slice(0, 8)}.ndjson`);
  if (dataset.hasRecord(extractPath)) return [];
  dataset.addBatchFile(record.kind as BatchKind, path.basename(extractPath), content, extractPath);
  return [{ ...record, path: extractPath }];
}

/** The commits of `runs` and `defects` that are not known to be pushed. */
async function findUnpushedCommits(
  context: SyncContext,
  request: SyncRequest,
  { runs, defects, allRuns }: { runs: Run[]; defects: DefectCommits[]; allRuns: Run[] },
): Promise<Set<string>> {
  const references = [
    ...runs.flatMap((run) => getRunCommits(run).map((commit) => ({ repository: run.repository, commit }))),
    ...defects.flatMap(({ repository = null, fixSha, headSha }) => {
      const commit = fixSha ?? headSha;
      return commit ? { repository, commit } : [];
    }),
  ];
  if (references.length === 0) return new Set();
  const mayBePublic = await isRemotePossiblyPublic(context, request);
  const pushed = await findPushedCommits(references, allRuns, { context, request, mayBePublic });
  return new Set(references.map(({ commit }) => commit).filter((commit) => !pushed.has(commit)));
}

/** Returns the `candidates` that may be pushed, and records the others in `context.result`. */
export async function selectSharedRecords(
  context: SyncContext,
  candidates: readonly OutgoingRecord[],
  branchRecords: ReadonlyMap<string, unknown>,
  request: SyncRequest,
): Promise<SharedRecords> {
  const { dataset, result } = context;
  const { includeUnpushed = false } = request;
  const runs = candidates.flatMap(({ run }) => run ?? []);
  const localRuns = includeUnpushed ? [] : runs.filter(isLocalRun);
  const defects = includeUnpushed ? [] : candidates.flatMap((record) => record.defects ?? []).filter(({ set }) => !set);
  const allRuns = localRuns.length + defects.length > 0 ? readIntactRuns(dataset) : [];
  const runsByHead = groupBy(allRuns, ({ headSha }) => headSha);
  const unpushed = await findUnpushedCommits(context, request, {
    runs: localRuns,
    defects: defects.filter(({ headSha, fixSha }) => fixSha || !runsByHead.has(headSha)),
    allRuns,
  });

  const withheld = new Map<string, WithheldRun>();
  for (const run of localRuns) {
    const commit = getRunCommits(run).find((candidate) => unpushed.has(candidate)) ?? null;
    const quotesUnknownCommit = !run.headSha && Boolean(run.findingCount || run.patchSha256);
    if (commit || quotesUnknownCommit) withheld.set(run.runId, { runId: run.runId, reason: 'unpushed', commit });
  }
  for (const run of runs.filter((candidate) => hasUnredactableCredential(context, candidate))) {
    withheld.set(run.runId, { runId: run.runId, reason: 'credential', commit: run.headSha });
  }
  result.withheld = [...withheld.values()];

  // Without the run, there is no evidence that the code which its labels quote was pushed.
  const isRunShared = (runId: string): boolean =>
    !withheld.has(runId) && (includeUnpushed || branchRecords.has(`runs/${runId}`) || dataset.hasRun(runId));
  const isDefectShared = ({ headSha, changeUrl, set, fixSha }: DefectCommits): boolean => {
    if (includeUnpushed || set) return true;
    // A mined defect quotes its fix, and the change that the fix descends from.
    if (fixSha) return !unpushed.has(fixSha);
    if (!headSha) return Boolean(changeUrl);
    const headRuns = runsByHead.get(headSha)?.filter(({ status }) => status !== 'running');
    return headRuns ? headRuns.some(({ runId }) => isRunShared(runId)) : !unpushed.has(headSha);
  };
  result.unpublished = 0;
  const records = candidates.flatMap((record): OutgoingRecord[] => {
    const isShared = [
      ...(record.run ? [isRunShared(record.run.runId)] : []),
      ...(record.labels?.map(({ findingId }) => isRunShared(extractRunId(findingId))) ?? []),
      ...(record.defects?.map(isDefectShared) ?? []),
    ];
    if (!isShared.includes(false)) return [record];
    result.unpublished++;
    return record.run ? [] : extractSharedRows(dataset, record, isShared);
  });
  return { records, isRunShared };
}

const MAX_LISTED_RUNS = 10;

const WITHHELD_REASONS = {
  unpushed: ({ commit }: WithheldRun): string =>
    commit ? `commit ${commit.slice(0, 12)} is not known to be pushed` : 'it names no commit',
  credential: (): string => 'its patch or findings contain a credential from its `command`. Run the review again',
};

export function formatWithheldRuns(withheld: readonly WithheldRun[]): string[] {
  const lines = withheld
    .slice(0, MAX_LISTED_RUNS)
    .map((run) => `  ${run.runId}: ${WITHHELD_REASONS[run.reason](run)}.`);
  return withheld.length > MAX_LISTED_RUNS ? [...lines, '  --json lists all runs.'] : lines;
}
