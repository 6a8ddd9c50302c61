// Sections, warnings and the footer that reports and comparisons share.

import {
  buildTable,
  type Column,
  joinRichText,
  type RichText,
  removeFalsy,
  type Section,
} from '../../render/document.ts';
import { sum } from '../../stats/intervals.ts';
import { groupBy } from '../../util/collections.ts';
import { formatCount } from '../../util/text.ts';
import type { FindingCounts, RunCounts } from '../aggregates.ts';
import type { Provenance } from '../evaluation-dataset.ts';
import type { JudgeAgreement } from '../judge-agreement.ts';
import type { Report, ReportWarning } from '../report.ts';
import { type CommandFormatter, createCommandFormatter } from './command-line.ts';
import { getStateList, getStatusList, LISTS, linkToList } from './list-links.ts';
import { formatNumber, formatRate, formatSignedDifference, NONE } from './number-format.ts';

export interface DocumentOptions {
  /** False limits the document to one terminal screen. */
  isVerbose: boolean;
  formatCommand: CommandFormatter;
}

export const DEFAULT_DOCUMENT_OPTIONS: DocumentOptions = {
  isVerbose: true,
  formatCommand: createCommandFormatter(null, {}),
};

export interface ReviewerCounts {
  id: string;
  runs: RunCounts;
  findings: FindingCounts;
}

export const REVIEWER_COLUMN: Column<{ id: string }> = ['reviewer', ({ id }) => id];

export const BOUNDS_NOTE =
  'A range instead of a value spans what open labels, missing links, failed runs and damaged records allow.';

export const SELECTION_REASON = 'the source has a run only where the reviewer reported something';

export const countOpenFindings = ({ pending, uncertain, disputed }: FindingCounts): number =>
  pending + uncertain + disputed;

/** Without a completed or partial run, the finding count is undefined rather than zero. */
export const hasReviewOutput = ({ runs }: ReviewerCounts): boolean => runs.completed + runs.partial > 0;

function formatRunReasons({ id, runs: { reasons, setupFailures } }: ReviewerCounts): string | false {
  const entries = reasons.map(({ status, code, runs }) => `${formatNumber(runs)} ${status} (${code})`);
  const unscored = setupFailures > 0 ? ` Not scored: ${formatCount(setupFailures, 'setup failure')}.` : '';
  return entries.length > 0 && `${id}: ${entries.join(', ')}.${unscored}`;
}

export function buildRunsSection(title: string, reviewers: readonly ReviewerCounts[]): Section {
  const statuses = ['partial', 'failed', 'cancelled', 'skipped'] as const;
  const table = buildTable(reviewers, [
    REVIEWER_COLUMN,
    ['completed', ({ id, runs }) => linkToList(formatNumber(runs.completed), getStatusList('completed'), id)],
    [
      'of those, no findings',
      ({ id, runs }) => linkToList(formatNumber(runs.zeroFindings), LISTS.runsWithoutFindings, id),
    ],
    ...statuses.map(
      (status): Column<ReviewerCounts> => [
        status,
        ({ id, runs }) => linkToList(formatNumber(runs[status]), getStatusList(status), id),
      ],
    ),
    ['missing', ({ runs }) => formatNumber(runs.missing)],
  ]);
  return { title, table, notes: removeFalsy(...reviewers.map(formatRunReasons)) };
}

export function buildFindingsSection(title: string, reviewers: readonly ReviewerCounts[]): Section {
  const fields = ['total', 'true', 'false', 'uncertain', 'disputed', 'pending', 'duplicates', 'inherited'] as const;
  const lists: Partial<Record<(typeof fields)[number], string>> = {
    total: LISTS.findings,
    duplicates: LISTS.duplicates,
    inherited: LISTS.inherited,
  };
  const columns = fields.map(
    (field): Column<ReviewerCounts> => [
      field,
      (reviewer) =>
        hasReviewOutput(reviewer)
          ? linkToList(formatNumber(reviewer.findings[field]), lists[field] ?? getStateList(field), reviewer.id)
          : NONE,
    ],
  );
  return { title, table: buildTable(reviewers, [REVIEWER_COLUMN, ...columns]), notes: [] };
}

const MAX_REASONS_LISTED = 3;

/** Such as " (3 timeout, 1 auth_error)", or '' if no run failed. */
function formatFailureReasons(reviewers: readonly ReviewerCounts[]): string {
  const reasons = reviewers.flatMap(({ runs }) => runs.reasons).filter(({ status }) => status === 'failed');
  const entries = Array.from(
    groupBy(reasons, ({ code }) => code),
    ([code, group]) => ({ code, count: sum(group, ({ runs }) => runs) }),
  )
    .sort((a, b) => b.count - a.count)
    .map(({ code, count }) => `${formatNumber(count)} ${code}`);
  const listed = entries.length > MAX_REASONS_LISTED ? [...entries.slice(0, MAX_REASONS_LISTED), '…'] : entries;
  return listed.length > 0 ? ` (${listed.join(', ')})` : '';
}

/** Such as "40 runs: 37 completed, 3 failed (3 timeout)". The links are for one reviewer if `reviewers` has one. */
export function formatRunTotals(reviewers: readonly ReviewerCounts[]): RichText {
  const id = reviewers.length === 1 ? reviewers[0]?.id : undefined;
  const sumRuns = (key: Exclude<keyof RunCounts, 'reasons'>): number => sum(reviewers, ({ runs }) => runs[key] ?? 0);
  const total = linkToList(formatCount(sumRuns('total'), 'run'), LISTS.runs, id);
  const hasKnownFailures = reviewers.some(({ runs }) => runs.failed !== null);
  const outcomes = (['completed', 'partial', 'failed', 'cancelled', 'skipped'] as const)
    .filter((status) => sumRuns(status) > 0 || (status === 'failed' && hasKnownFailures))
    .map(
      (status): RichText => [
        linkToList(formatNumber(sumRuns(status)), getStatusList(status), id),
        ` ${status}${status === 'failed' ? formatFailureReasons(reviewers) : ''}`,
      ],
    );
  const missing = sumRuns('missing') > 0 ? `; ${formatNumber(sumRuns('missing'))} more left no record` : '';
  if (!hasKnownFailures && sumRuns('completed') === sumRuns('total')) return [total, missing];
  return [total, ': ', joinRichText(outcomes, ', '), missing];
}

/** Such as "12 findings: 7 true, 3 false, 2 open." It is empty if no run has output. */
export function formatFindingTotals(reviewers: readonly ReviewerCounts[]): RichText {
  if (!reviewers.some(hasReviewOutput)) return '';
  const id = reviewers.length === 1 ? reviewers[0]?.id : undefined;
  const counts = {
    true: sum(reviewers, ({ findings }) => findings.true),
    false: sum(reviewers, ({ findings }) => findings.false),
    open: sum(reviewers, ({ findings }) => countOpenFindings(findings)),
  };
  const total = counts.true + counts.false + counts.open;
  if (total === 0) return 'No findings.';
  const states = Object.entries(counts).map(
    ([state, count]): RichText => [linkToList(formatNumber(count), getStateList(state), id), ` ${state}`],
  );
  return [linkToList(formatCount(total, 'finding'), LISTS.findings, id), ': ', joinRichText(states, ', '), '.'];
}

export function buildJudgesSection(judges: readonly JudgeAgreement[]): Section {
  const buildMatrixColumn = (human: 'TRUE' | 'FALSE'): Column<JudgeAgreement> => [
    `of labelled ${human.toLowerCase()}`,
    ({ matrix }) => Object.values(matrix[human]).map(formatNumber).join(' / '),
  ];
  const table = buildTable(
    judges,
    [
      ['reviewer', ({ reviewer }) => reviewer],
      ['judge', ({ model }) => model],
      ['findings', ({ findingCount }) => formatNumber(findingCount)],
      buildMatrixColumn('TRUE'),
      buildMatrixColumn('FALSE'),
      ['agree', ({ agreement }) => formatRate(agreement)],
      ['kappa', ({ kappa }) => kappa?.toFixed(2) ?? NONE],
      ['bias', ({ trueRateBias }) => formatSignedDifference(trueRateBias, 'rate')],
    ],
    2,
  );
  const notes = [
    "Of the findings that people labelled, the judge predicted true / false / uncertain. Bias is the judge's share of true minus theirs; a gap between reviewers is favouritism.",
  ];
  return { title: 'Judge agreement with people', table, notes };
}

function formatWarning({ name, kind, values }: ReportWarning): string {
  return kind === 'configurations'
    ? `${name} has ${values.length} configurations (${values.join(', ')}). Each has a row of its own.`
    : `${name} was served by different models (${values.join('; ')}), and its metrics mix them. Split them with --since or --until.`;
}

export function formatSharedWarnings(
  result: Provenance & Pick<Report, 'flags' | 'judges' | 'unattributedMissing'>,
  reviewers: readonly ReviewerCounts[],
): string[] {
  const { modelAuthors, modelRowsIgnored, unattributedMissing, damagedRecordCount } = result;
  const unrecorded = reviewers.filter(({ runs }) => runs.failed === null).map(({ id }) => id);
  const selected = reviewers.filter(({ runs }) => runs.selectedOnFindings > 0).map(({ id }) => id);
  // Once people have checked the judge, their sample corrects its bias, which --model-labels would not.
  const modelLabelsHint = result.judges.length > 0 ? '' : ' unless report or compare has --model-labels';
  const subject = unrecorded.length === reviewers.length ? '' : ` for ${unrecorded.join(', ')}`;
  return removeFalsy(
    damagedRecordCount > 0 &&
      `Skipped: ${formatCount(damagedRecordCount, 'damaged record')}, which \`reviewset verify\` names.`,
    modelAuthors.length > 0 && `Unconfirmed model labels are counted: ${modelAuthors.join(', ')}.`,
    modelRowsIgnored > 0 &&
      `Only predictions${modelLabelsHint}: ${formatCount(modelRowsIgnored, 'row')} written by models.`,
    ...result.flags.map(formatWarning),
    unrecorded.length > 0 && `Failures are unknown${subject}: in the source, a failed review looks like a clean one.`,
    selected.length > 0 &&
      `No per-change metric uses the imported runs of ${selected.join(', ')}: ${SELECTION_REASON}.`,
    unattributedMissing > 0 &&
      `${formatCount(unattributedMissing, 'review job')} left no run and cannot be attributed to one reviewer. The outcome is unknown.`,
  );
}

export function formatFooter({ filters, credits }: Provenance, isVerbose: boolean): string[] {
  const { repository = [], suite, round, since, until, sample, seed, head, reviewer, run } = filters;
  const conditions = removeFalsy(
    repository.length > 0 && `in ${repository.join(', ')}`,
    suite && `of the suite ${suite}`,
    round && `in the round ${round}`,
    Boolean(filters['pull-request']) && `on pull request ${filters['pull-request']}`,
    head && `on head commit ${head}`,
    reviewer && `by ${reviewer.join(', ')}`,
    run && `with id ${run}`,
    since && `from ${since}`,
    until && `until ${until}`,
    Boolean(sample) && `on a random sample of ${formatCount(sample ?? 0, 'change')} (seed ${seed})`,
  );
  const scope = removeFalsy(conditions.length > 0 && `Only runs ${conditions.join(', ')}.`);
  if (!isVerbose) return scope;
  return removeFalsy(
    ...scope,
    ...credits.map((credit) => `Data: ${credit}`),
    'Ranges in brackets are approximate 95% intervals, with the pull request as the unit. There is none where too few pull requests inform it.',
    'A review with no findings does not make a change safe.',
  );
}
