// Groups runs by reviewer identity: one name with one configuration.
import { createRunPredicate, isReviewerSelected, type RunFilter } from '../dataset/filter.ts';
import { formatSuggestion } from '../options/option.ts';
import { type DamagedRecord, isDataLost } from '../records/damage.ts';
import type { ReviewerIdentity } from '../records/types.ts';
import { sum } from '../stats/intervals.ts';
import { filterOrReuse, groupBy } from '../util/collections.ts';
import { InputError } from '../util/errors.ts';
import type { RunSelection } from './evaluation-dataset.ts';
import { type EvaluatedChange, type EvaluatedRun, type EvaluationDataset, isScoredRun } from './projections.ts';
import type { ScoredRuns } from './sampling/order.ts';
import type { LostData } from './score.ts';

export interface SettingDifference extends Record<'a' | 'b', unknown> {
  setting: string;
}

type ReviewerSettings = { identity: ReviewerIdentity; servedModels?: Record<string, number> };

function flattenSettings(value: unknown, name: string): [string, unknown][] {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return [[name, value]];
  return Object.entries(value).flatMap(([key, inner]) => flattenSettings(inner, name ? `${name}.${key}` : key));
}

function getSettings({ identity: { model, config }, servedModels = {} }: ReviewerSettings): Map<string, unknown> {
  const modelNames = Object.keys(servedModels).sort();
  return new Map([
    ...flattenSettings({ model, ...config }, ''),
    ['servedModels', modelNames.length > 0 ? modelNames : null],
  ]);
}

export function diffSettings(first: ReviewerSettings, second: ReviewerSettings): SettingDifference[] {
  const [a, b] = [getSettings(first), getSettings(second)];
  return [...new Set([...a.keys(), ...b.keys()])]
    .map((setting) => ({ setting, a: a.get(setting) ?? null, b: b.get(setting) ?? null }))
    .filter((values) => JSON.stringify(values.a) !== JSON.stringify(values.b));
}

/** Settings that are null only if a run ended before resolving them. Any other null is a configured default. */
const LATE_RESOLVED_SETTINGS = ['promptSha256', 'adapter.version'];

/** Whether `identity` equals `completeIdentity` except for null values of LATE_RESOLVED_SETTINGS. */
function isIncompleteIdentity(identity: ReviewerIdentity, completeIdentity: ReviewerIdentity): boolean {
  if (identity.name !== completeIdentity.name) return false;
  const differences = diffSettings({ identity }, { identity: completeIdentity });
  return (
    differences.length > 0 &&
    differences.every(({ setting, a }) => a === null && LATE_RESOLVED_SETTINGS.includes(setting))
  );
}

export interface ReviewerRuns {
  identity: ReviewerIdentity;
  /** The name, or `name@configKey` if the name has several configurations. */
  id: string;
  runsByChange: Map<EvaluatedChange, EvaluatedRun[]>;
  missingCount: number;
}

/**
 * A run with an incomplete identity has a configKey of its own, which would remove its failure from the configuration
 * that it used. The resolver maps it to the latest matching identity that was in use when it started, or else the first.
 */
function createIdentityResolver(runs: readonly EvaluatedRun[]): (run: EvaluatedRun) => ReviewerIdentity {
  const firstStartTimes = new Map<ReviewerIdentity, string>();
  for (const { run } of runs) {
    const hasOutput = run.status === 'completed' || run.status === 'partial';
    if (hasOutput && !firstStartTimes.has(run.reviewer)) firstStartTimes.set(run.reviewer, run.startedAt ?? '');
  }
  const candidateCache = new Map<ReviewerIdentity, [ReviewerIdentity, string][]>();
  return ({ run: { reviewer, startedAt } }) => {
    if (firstStartTimes.has(reviewer)) return reviewer;
    const candidates =
      candidateCache.get(reviewer) ??
      [...firstStartTimes].filter(([identity]) => isIncompleteIdentity(reviewer, identity));
    candidateCache.set(reviewer, candidates);
    return (candidates.findLast(([, startTime]) => startTime <= (startedAt ?? '')) ?? candidates[0])?.[0] ?? reviewer;
  };
}

/** The `reviewerName` of a missing run may come from an artifact name, which is slugified. */
const slugifyName = (name: string): string =>
  name
    .replace(/[^\w.]+/g, '-')
    .slice(0, 60)
    .replace(/^-|-$/g, '');

/** Sorted by id. A missing run is attributed to a reviewer only if it matches no other. */
export function groupRunsByReviewer({ changes, missing }: RunSelection): ReviewerRuns[] {
  const resolveIdentity = createIdentityResolver(changes.flatMap(({ runs }) => runs));
  const reviewerByIdentity = new Map<ReviewerIdentity, ReviewerRuns>();
  for (const change of changes) {
    for (const [identity, runs] of groupBy(change.runs, resolveIdentity)) {
      const reviewer = reviewerByIdentity.get(identity) ?? {
        identity,
        id: identity.name,
        runsByChange: new Map(),
        missingCount: 0,
      };
      reviewer.runsByChange.set(change, runs);
      reviewerByIdentity.set(identity, reviewer);
    }
  }
  const reviewers = [...reviewerByIdentity.values()];
  for (const group of groupBy(reviewers, ({ identity }) => identity.name).values()) {
    if (group.length > 1) for (const reviewer of group) reviewer.id += `@${reviewer.identity.configKey}`;
  }
  const reviewersBySlug = groupBy(reviewers, ({ identity }) => slugifyName(identity.name));
  for (const { reviewerName } of missing) {
    const [match, secondMatch] =
      reviewerName === null ? reviewers : (reviewersBySlug.get(slugifyName(reviewerName)) ?? []);
    if (match && !secondMatch) match.missingCount++;
  }
  return reviewers.sort((a, b) => (a.id.toLowerCase() < b.id.toLowerCase() ? -1 : 1));
}

/** The changes on which `reviewer` has a scored run, each with those runs. */
export function listScoredChanges({ runsByChange }: ReviewerRuns): ScoredRuns[] {
  return [...runsByChange].flatMap(([change, changeRuns]) => {
    const runs = filterOrReuse(changeRuns, isScoredRun);
    return runs.length > 0 ? { change, runs, weight: 1 } : [];
  });
}

/** `selector` is a name, a configKey, or `name@` followed by a prefix of the configKey. Throws if it matches none. */
export function findReviewers(reviewers: readonly ReviewerRuns[], selector: string): ReviewerRuns[] {
  const matchers: ((identity: ReviewerIdentity) => boolean)[] = [
    ({ name }) => name === selector,
    ({ name }) => name.toLowerCase() === selector.toLowerCase(),
    (identity) => isReviewerSelected(selector, identity),
  ];
  const matches = matchers
    .map((matcher) => reviewers.filter(({ identity }) => matcher(identity)))
    .find(({ length }) => length > 0);
  if (matches) return matches;
  throw createUnknownReviewerError(reviewers, selector);
}

function createUnknownReviewerError(reviewers: readonly ReviewerRuns[], selector: string): InputError {
  const ids = reviewers.map(({ id }) => id);
  const hint = ids.length > 0 ? `The reviewers are: ${ids.join(', ')}.` : 'There are no runs; check the filters.';
  return new InputError(`No selected run is by reviewer "${selector}".${formatSuggestion(selector, ids)} ${hint}`);
}

/** Returns the reviewers that match any of `selectors`, or all if there is none. Throws if a selector matches none. */
export function selectReviewers(reviewers: readonly ReviewerRuns[], selectors: readonly string[] = []): ReviewerRuns[] {
  const unmatched = selectors.find(
    (selector) => !reviewers.some(({ identity }) => isReviewerSelected(selector, identity)),
  );
  if (unmatched !== undefined) throw createUnknownReviewerError(reviewers, unmatched);
  return reviewers.filter(
    ({ identity }) => selectors.length === 0 || selectors.some((selector) => isReviewerSelected(selector, identity)),
  );
}

/** Counts the damaged records that may belong to `reviewers` and match `filter`. */
export function countLostData(
  { damaged = [] }: EvaluationDataset,
  reviewers: readonly ReviewerIdentity[],
  filter: RunFilter,
): LostData {
  const matchesFilter = createRunPredicate(filter);
  const isInScope = ({ known }: DamagedRecord): boolean => {
    if (!known?.configKey) return true;
    const { run, configKey } = known;
    if (run && !matchesFilter(run)) return false;
    return reviewers.some(
      (reviewer) => reviewer.configKey === configKey || (run && isIncompleteIdentity(run.reviewer, reviewer)),
    );
  };
  const lostRecords = damaged.filter(isDataLost);
  const runs = lostRecords.filter((record) => record.known && isInScope(record));
  const batches = lostRecords.filter(({ kind }) => kind === 'triage' || kind === 'defects');
  return {
    runCount: runs.length,
    rowCount: sum(batches, ({ lostRowCount }) => lostRowCount ?? Infinity),
    maxFindingCount: runs.reduce((maximum, { known }) => Math.max(maximum, known?.findingCount ?? 0), 0),
  };
}
