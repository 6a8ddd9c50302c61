import path from 'node:path';
import type { RunFilter } from '../dataset/filter.ts';
import type { Dataset } from '../dataset/index.ts';
import { findMergeBase, resolveCommits } from '../git/commits.ts';
import { type Change, groupChanges, type RunRevision, sampleChanges } from '../labels/changes.ts';
import { createValueError } from '../options/option.ts';
import { ReviewFailure } from '../records/reasons.ts';
import type { Run } from '../records/types.ts';
import { groupBy } from '../util/collections.ts';
import { InputError } from '../util/errors.ts';
import type { Host } from '../util/host.ts';
import type { RepositoryPool } from './repository-pool.ts';
import type { CommitRange } from './suite-file.ts';

interface StoredRunMetadata {
  directory: string;
  run: RunRevision & Pick<Run, 'findingCount' | 'reason' | 'startedAt' | 'trigger'>;
}

export interface SelectedCase extends CommitRange {
  /** Null if no run records it. */
  repository: string | null;
  /** True if a run has a workflow trigger. */
  isOnGitHub: boolean;
  pullRequest: number | null;
  /** Runs of the change, whose patches can be frozen. */
  runDirectories: string[];
}

export interface CaseSelection {
  run: string[];
  pr: string[];
  sample: number | null;
  seed: string;
  all: boolean;
  /** Restricts the runs that the other fields select from. */
  filter?: RunFilter;
}

const hasCommits = ({ run }: StoredRunMetadata): boolean => run.baseSha !== null && run.headSha !== null;

function readChanges(dataset: Dataset, filter?: RunFilter): Change<StoredRunMetadata>[] {
  dataset.assertExists();
  const storedRuns = Array.from(dataset.readRuns(filter), ({ directory, run: record }): StoredRunMetadata => {
    // Drop the large fields, to limit memory use on large datasets.
    const { coverage: _coverage, parts: _parts, reviewer: _reviewer, files: _files, ...run } = record;
    return { directory, run };
  });
  const getStartTime = ({ run }: StoredRunMetadata): number => Date.parse(run.startedAt ?? '') || 0;
  return groupChanges(storedRuns.sort((a, b) => getStartTime(a) - getStartTime(b)));
}

function toSelectedCase(change: Change<StoredRunMetadata>, storedRun = change.runs.find(hasCommits)): SelectedCase {
  const { baseSha, headSha } = storedRun?.run ?? {};
  if (!storedRun || !baseSha || !headSha) {
    throw new InputError(
      `Run ${(storedRun ?? change.runs[0])?.run.runId} records no commits, so it cannot be replayed.`,
    );
  }
  const { repository, pullRequest } = change;
  const runDirectories = [storedRun, ...change.runs].map(({ directory }) => directory);
  const isOnGitHub = change.runs.some(({ run }) => run.trigger);
  return { base: baseSha, head: headSha, repository, isOnGitHub, pullRequest, runDirectories };
}

/** Prefers the first reviewed push, because later pushes may contain fixes for its findings. */
function getFirstChangePerPullRequest(changes: readonly Change<StoredRunMetadata>[]): Change<StoredRunMetadata>[] {
  const replayableChanges = changes.filter(({ runs }) =>
    runs.some((storedRun) => hasCommits(storedRun) && storedRun.run.reason?.code !== 'nothing_to_review'),
  );
  const wasReviewed = ({ runs }: Change<StoredRunMetadata>): boolean =>
    runs.some(({ run }) => run.findingCount !== null);
  const pullRequests = groupBy(replayableChanges, ({ pullRequestKey }) => pullRequestKey);
  return [...pullRequests.values()].flatMap((pushes) => pushes.find(wasReviewed) ?? pushes.slice(0, 1));
}

function selectByRunId(changes: readonly Change<StoredRunMetadata>[], runId: string): SelectedCase {
  for (const change of changes) {
    const storedRun = change.runs.find(({ run }) => run.runId === runId.toLowerCase());
    if (storedRun) return toSelectedCase(change, storedRun);
  }
  throw createValueError('run', runId, 'the id of a run in the dataset, which is the name of its directory in runs/');
}

function selectByPullRequest(firstChanges: readonly Change<StoredRunMetadata>[], value: string): SelectedCase {
  const [, repository, number] = /^(?:([\w.-]+\/[\w.-]+)(?=#))?#?(\d+)$/.exec(value.toLowerCase()) ?? [];
  if (!number) throw createValueError('pr', value, 'a number, or owner/name#number');
  const [first, second] = firstChanges.filter(
    (change) =>
      change.pullRequest === Number(number) && (!repository || change.repository?.toLowerCase() === repository),
  );
  if (second)
    throw createValueError(
      'pr',
      value,
      `a repository as well, such as ${first?.repository ?? second.repository}#${number}`,
    );
  if (first) return toSelectedCase(first);
  throw new InputError(
    `The dataset has no reviewable change of pull request ${value}. Run \`reviewset collect\` or \`sync\`, or pass --base and --head.`,
  );
}

export function selectDatasetCases(dataset: Dataset, selection: CaseSelection): SelectedCase[] {
  const changes = readChanges(dataset, selection.filter);
  const firstChanges = getFirstChangePerPullRequest(changes);
  const isSampling = selection.all || selection.sample !== null;
  if (isSampling && firstChanges.length === 0) {
    throw new InputError(
      `No run in ${dataset.directory} records the commits of a reviewable change, so none can be replayed.`,
    );
  }
  return [
    ...selection.run.map((runId) => selectByRunId(changes, runId)),
    ...selection.pr.map((value) => selectByPullRequest(firstChanges, value)),
    ...(isSampling
      ? sampleChanges(firstChanges, selection.sample, selection.seed).map((change) => toSelectedCase(change))
      : []),
  ];
}

/** Selects `base` and `head` from the repository of the working directory. */
export async function selectByRevisions(
  base: string,
  head: string,
  repositories: RepositoryPool,
  host: Host,
): Promise<SelectedCase> {
  const unwrapCommit = (resolved: string | ReviewFailure): string => {
    if (resolved instanceof ReviewFailure) throw resolved;
    return resolved;
  };
  try {
    const { repository } = await repositories.openRepository({
      repository: { kind: 'path', directory: path.resolve() },
      head,
    });
    const resolved = await resolveCommits(repository, { base, head }, host.signal);
    const commits = { base: unwrapCommit(resolved.base), head: unwrapCommit(resolved.head) };
    if ((await findMergeBase(repository, commits.base, commits.head, host.signal)) === commits.head) {
      throw new InputError(
        `${base} already contains ${head}, so the diff is empty. Set --base to a commit from before the merge.`,
      );
    }
    return { ...commits, repository: null, isOnGitHub: false, pullRequest: null, runDirectories: [] };
  } catch (error) {
    throw error instanceof ReviewFailure ? new InputError(error.message) : error;
  }
}
