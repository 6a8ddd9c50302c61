// The run filter of every command that reads runs. It selects runs only: labels are resolved on the whole dataset.
import { type Change, sampleChanges } from '../labels/changes.ts';
import { findSupersededRuns, type RevisionMember } from '../labels/revisions.ts';
import {
  createValueError,
  defineBoolean,
  defineInteger,
  defineList,
  defineString,
  type Option,
  type OptionValues,
  withDefault,
} from '../options/option.ts';
import { filterStillMissing } from '../records/run.ts';
import type { MissingRun, Run } from '../records/types.ts';
import { InputError } from '../util/errors.ts';

const TIMESTAMP_PATTERN = /^(\d{4}-\d\d-\d\d)(T\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d))?$/;

/** Parses to an ISO timestamp. A date without a time means `timeOfDay` in UTC. */
function createTimestampOption(timeOfDay: string, description: string): Option<string | null> {
  const parse = (value: string | undefined, name: string): string | null => {
    if (value === undefined) return null;
    const [, day = '', time = timeOfDay] = TIMESTAMP_PATTERN.exec(value) ?? [];
    // Date would parse 30 February as a day in March.
    const iso = new Date(day).toJSON()?.startsWith(day) && new Date(day + time).toJSON();
    if (!iso) throw createValueError(name, value, 'a date such as 2027-01-31, or a time such as 2027-01-31T09:00Z');
    return iso;
  };
  return { description, placeholder: 'DATE', defaultText: null, parse };
}

const HEAD_OPTION: Option<string | null> = {
  ...defineString('SHA', 'Only runs on this head commit, given by its SHA or a prefix of it.'),
  parse(value, name) {
    if (value === undefined || /^[0-9a-f]{4,64}$/i.test(value)) return value?.toLowerCase() ?? null;
    throw createValueError(name, value, 'a commit id, such as `git rev-parse HEAD` prints');
  },
};

/** Values are not split at commas, which a reviewer's name may contain. */
const REVIEWER_OPTION: Option<string[]> = {
  ...defineList('NAME', 'Only runs by these reviewers, each given by name, configKey or name@configKey.'),
  parse: (value) => value?.split('\n') ?? [],
};

export const RUN_FILTER_FLAGS = {
  repository: defineList('OWNER/NAME', 'Only runs in these repositories.'),
  since: createTimestampOption('T00:00:00.000Z', 'Only runs started on or after this day (UTC) or time.'),
  until: createTimestampOption('T23:59:59.999Z', 'Only runs started on or before this day (UTC) or time.'),
  suite: defineString('NAME', 'Only replays of this suite.'),
  round: defineString('NAME', 'Only replays in this round.'),
  'pull-request': defineInteger(1, Number.MAX_SAFE_INTEGER, 'Only runs on this pull request.'),
  head: HEAD_OPTION,
  reviewer: REVIEWER_OPTION,
  run: defineString('ID', 'Only the run with this id.'),
  sample: defineInteger(1, 1_000_000, 'Only a random sample of this many changes, identical in every command.'),
  seed: withDefault('1', defineString('TEXT', 'Seed of the random sample.')),
};

export const MODEL_LABELS_FLAG = {
  'model-labels': defineBoolean('Also count labels and defects written by models. The output then names those models.'),
};

/** An absent or null field matches every run. */
export type RunFilter = Partial<OptionValues<typeof RUN_FILTER_FLAGS>>;

export interface FilterableRun extends Pick<Run, 'repository' | 'pullRequest' | 'headSha' | 'startedAt' | 'replay'> {
  runId: string | null;
  reviewer: { name: string | null; configKey: string | null };
}

const isEqualIgnoringCase = (expected: string, actual: string | null | undefined): boolean =>
  actual?.toLowerCase() === expected.toLowerCase();

/** `selector` is a name, a configKey, or `name@` followed by a prefix of the configKey. */
export function isReviewerSelected(selector: string, { name, configKey }: FilterableRun['reviewer']): boolean {
  if (isEqualIgnoringCase(selector, name) || isEqualIgnoringCase(selector, configKey)) return true;
  return selector.startsWith(`${name}@`) && `${name}@${configKey}`.startsWith(selector);
}

/** Tests every field of `filter` except `sample`, which applies to changes. A run without `startedAt` fails a date filter. */
export function createRunPredicate(filter: RunFilter): (run: FilterableRun) => boolean {
  const {
    repository = [],
    since,
    until,
    suite,
    round,
    'pull-request': pullRequest,
    head,
    reviewer: selectors = [],
    run: runId,
  } = filter;
  if (since && until && since > until) {
    throw new InputError(`\`since\` (${since}) is after \`until\` (${until}). Swap them.`);
  }
  return (run) =>
    (repository.length === 0 || repository.some((name) => isEqualIgnoringCase(name, run.repository))) &&
    (!since || Date.parse(run.startedAt ?? '') >= Date.parse(since)) &&
    (!until || Date.parse(run.startedAt ?? '') <= Date.parse(until)) &&
    (!suite || isEqualIgnoringCase(suite, run.replay?.suite)) &&
    (!round || run.replay?.round === round) &&
    (!pullRequest || run.pullRequest === pullRequest) &&
    (!head || (run.headSha ?? '').startsWith(head)) &&
    (selectors.length === 0 || selectors.some((selector) => isReviewerSelected(selector, run.reviewer))) &&
    (!runId || isEqualIgnoringCase(runId, run.runId));
}

/**
 * The sampled changes that have a matching run, each with only its matching runs. `changes` must be all changes of
 * the dataset, so that the sample does not depend on the other fields of `filter`. A superseded revision is selected
 * only by its id.
 */
export function selectChanges<Member extends { run: FilterableRun } & RevisionMember>(
  changes: readonly Change<Member>[],
  filter: RunFilter,
): Change<Member>[] {
  const matchesFilter = createRunPredicate(filter);
  return sampleChanges(changes, filter.sample ?? null, filter.seed ?? '').flatMap((change) => {
    const superseded = filter.run ? null : findSupersededRuns(change.runs);
    const runs = change.runs.filter((member) => matchesFilter(member.run) && !superseded?.has(member));
    if (runs.length === 0) return [];
    return runs.length === change.runs.length ? change : { ...change, runs };
  });
}

/** The rows of `missing` that match `filter` and that no run in `allRuns` replaces. `selectedChanges` is from `selectChanges`. */
export function selectMissingRuns(
  missing: readonly MissingRun[],
  allRuns: Parameters<typeof filterStillMissing>[1],
  selectedChanges: readonly Change<unknown>[],
  filter: RunFilter,
): MissingRun[] {
  const matchesFilter = createRunPredicate(filter);
  const sampledHeads = filter.sample ? new Set(selectedChanges.map(({ headSha }) => headSha)) : null;
  return filterStillMissing(missing, allRuns).filter(
    (row) =>
      matchesFilter({
        ...row,
        startedAt: row.at,
        replay: null,
        reviewer: { name: row.reviewerName, configKey: null },
      }) &&
      (sampledHeads?.has(row.headSha) ?? true),
  );
}

/** Throws if `filter` is set and `matchCount` is 0, so that a typo is not mistaken for an empty dataset. */
export function assertFilterMatched(filter: RunFilter, matchCount: number, dataset: string): void {
  const flags = Object.keys(RUN_FILTER_FLAGS).flatMap((name) => {
    const value = name === 'seed' ? '' : String(filter[name as keyof RunFilter] ?? '');
    return value ? [`--${name} ${value}`] : [];
  });
  if (matchCount > 0 || flags.length === 0) return;
  throw new InputError(`No run in ${dataset} fits ${flags.join(' ')}. \`reviewset report\` summarizes its runs.`);
}
