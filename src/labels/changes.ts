import { computeSha256 } from '../records/ids.ts';
import type { Run } from '../records/types.ts';
import { groupBy } from '../util/collections.ts';

/** The fields of a run that identify the code that it reviewed. */
export type RunRevision = Pick<
  Run,
  'runId' | 'repository' | 'pullRequest' | 'baseSha' | 'headSha' | 'diffBaseSha' | 'imported' | 'replay'
>;

export function getRunRevision(run: RunRevision): RunRevision {
  const { runId, repository, pullRequest, baseSha, headSha, diffBaseSha, imported, replay } = run;
  return { runId, repository, pullRequest, baseSha, headSha, diffBaseSha, imported, replay };
}

/** One diff, with every run on it, including failed runs. */
export interface Change<Member> {
  /** `<diffBaseSha>..<headSha>`, or a fallback key if either SHA is unknown. */
  key: string;
  /** Shared by all pushes to one pull request. Unique for a change outside any pull request. */
  pullRequestKey: string;
  repository: string | null;
  pullRequest: number | null;
  headSha: string | null;
  diffBaseSha: string | null;
  url: string | null;
  runs: Member[];
}

type WithRun = { run: RunRevision };

/** Keys that identify a run's change without `diffBaseSha`, the most specific first. */
function getFallbackKeys({ headSha, baseSha, pullRequest, imported, replay }: RunRevision): string[] {
  const fallbackKeys = replay ? [`case ${replay.suite} ${replay.round} ${replay.case}`] : [];
  // An imported review without a diff joins its later revision, and not a run with another merge base.
  if (headSha && imported?.review) fallbackKeys.push(`${imported.url?.toLowerCase()} ${headSha}`);
  if (headSha) return [...fallbackKeys, `${baseSha}...${headSha}`, `#${pullRequest}..${headSha}`, `..${headSha}`];
  return imported?.url ? [imported.url] : fallbackKeys;
}

function getDiffKey({ diffBaseSha, headSha }: RunRevision): string | null {
  return diffBaseSha && headSha ? `${diffBaseSha}..${headSha}` : null;
}

/** Maps fallback keys to diff keys, so that a run that failed before computing `diffBaseSha` joins its change. */
function indexDiffKeys(members: readonly WithRun[]): Map<string, string> {
  const diffKeys = new Map<string, string>();
  const unresolvedIds = new Set(
    members.flatMap(({ run }) => (run.diffBaseSha ? [] : (run.headSha ?? run.replay?.case ?? []))),
  );
  if (unresolvedIds.size === 0) return diffKeys;
  for (const { run } of members) {
    const key = (unresolvedIds.has(run.headSha ?? '') || unresolvedIds.has(run.replay?.case ?? '')) && getDiffKey(run);
    if (!key) continue;
    for (const fallbackKey of getFallbackKeys(run)) if (!diffKeys.has(fallbackKey)) diffKeys.set(fallbackKey, key);
  }
  return diffKeys;
}

function resolveFallbackKey(run: RunRevision, diffKeys: ReadonlyMap<string, string>): string {
  const fallbackKeys = getFallbackKeys(run);
  return (
    fallbackKeys.map((fallbackKey) => diffKeys.get(fallbackKey)).find(Boolean) ??
    fallbackKeys.at(-1) ??
    `run ${run.runId}`
  );
}

function buildChange<Member extends WithRun>(key: string, runs: Member[]): Change<Member> {
  const { repository, pullRequest } = (runs.find(({ run }) => run.pullRequest !== null) ?? (runs[0] as Member)).run;
  const headSha = runs.find(({ run }) => run.headSha)?.run.headSha ?? null;
  const diffBaseSha = runs.find(({ run }) => run.diffBaseSha)?.run.diffBaseSha ?? null;
  const url = runs.find(({ run }) => run.imported?.url)?.run.imported?.url ?? null;
  const pullRequestKey =
    pullRequest !== null && (repository || !url)
      ? `${repository?.toLowerCase() ?? ''}#${pullRequest}`
      : (url ?? headSha ?? key);
  return { key, pullRequestKey, repository, pullRequest, headSha, diffBaseSha, url, runs };
}

/** Partitions `members` by change, preserving their order. */
export function groupChanges<Member extends WithRun>(members: readonly Member[]): Change<Member>[] {
  const diffKeys = indexDiffKeys(members);
  const groups = groupBy(members, ({ run }) => getDiffKey(run) ?? resolveFallbackKey(run, diffKeys));
  return Array.from(groups, ([key, runs]) => buildChange(key, runs));
}

/** Formats as "acme/shop#12 at 1a2b3c4". The result is untrusted text. */
export function formatChange({ repository, pullRequest, headSha, url, key }: Change<unknown>): string {
  const location = pullRequest === null ? (url ?? repository) : `${repository ?? ''}#${pullRequest}`;
  return [location, headSha?.slice(0, 7)].filter(Boolean).join(' at ') || key;
}

/**
 * Sorts by a hash of `seed` and the head SHA, so the sample is independent of the findings and contains every smaller
 * sample. `changes` must be all changes of the dataset; filter afterwards.
 */
export function sampleChanges<Sampled extends Pick<Change<unknown>, 'key' | 'headSha'>>(
  changes: readonly Sampled[],
  size: number | null,
  seed: string,
): Sampled[] {
  if (size === null) return [...changes];
  return changes
    .map((change) => ({ change, sortKey: computeSha256(`${seed} ${change.headSha ?? change.key}`) + change.key }))
    .sort((a, b) => (a.sortKey < b.sortKey ? -1 : 1))
    .slice(0, size)
    .map(({ change }) => change);
}
