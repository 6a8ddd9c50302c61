// The result of `import github`.
import { createCommandFormatter } from '../../evaluation/render/command-line.ts';
import { buildTable, type Column, removeFalsy, renderText } from '../../render/document.ts';
import { formatCount, formatInteger } from '../../util/text.ts';
import type { ReviewRun } from './review-run.ts';

/** Counts of what the source contains, including what was already stored. */
export interface ReviewerSummary {
  name: string;
  pullRequests: number;
  runs: number;
  findings: number;
  nitpicks: number;
  partial: number;
  failed: number;
  skipped: number;
  /** Reviews without a recognizable outcome, which have no run. */
  unknown: number;
}

export interface ImportSummary {
  pullRequests: number;
  /** `revisions` supersede stored runs. `signals` counts the findings whose outcome signals changed. */
  added: { runs: number; revisions: number; findings: number; signals: number };
  /** Most findings first. */
  reviewers: ReviewerSummary[];
  /** The partial runs. */
  countMismatches: { reviewer: string; url: string; headSha: string | null; message: string }[];
}

export class SummaryBuilder {
  readonly #added: ImportSummary['added'] = { runs: 0, revisions: 0, findings: 0, signals: 0 };
  readonly #reviewers = new Map<string, ReviewerSummary>();
  readonly #countMismatches: ImportSummary['countMismatches'] = [];
  readonly #reviewersByUrl = new Map<string, Set<string>>();

  #getReviewer(name: string): ReviewerSummary {
    const counts = {
      pullRequests: 0,
      runs: 0,
      findings: 0,
      nitpicks: 0,
      partial: 0,
      failed: 0,
      skipped: 0,
      unknown: 0,
    };
    const reviewer = this.#reviewers.get(name) ?? { name, ...counts };
    this.#reviewers.set(name, reviewer);
    return reviewer;
  }

  countAdded(kind: 'runs' | 'revisions', findingCount: number): void {
    this.#added[kind]++;
    this.#added.findings += findingCount;
  }

  countReviews(reviews: readonly ReviewRun[], unknownReviews: readonly string[], signalCount: number): void {
    this.#added.signals += signalCount;
    for (const name of unknownReviews) this.#getReviewer(name).unknown++;
    for (const {
      reviewerName,
      pullRequest: { url },
      headSha,
      status,
      reason,
      findings,
    } of reviews) {
      const reviewer = this.#getReviewer(reviewerName);
      const names = this.#reviewersByUrl.get(url) ?? new Set();
      if (!names.has(reviewerName)) reviewer.pullRequests++;
      this.#reviewersByUrl.set(url, names.add(reviewerName));
      reviewer.runs++;
      reviewer.findings += findings.length;
      reviewer.nitpicks += findings.filter(({ source }) => source.isNitpick).length;
      if (status !== 'completed') reviewer[status]++;
      if (status === 'partial')
        this.#countMismatches.push({ reviewer: reviewerName, url, headSha, message: reason?.message ?? '' });
    }
  }

  buildSummary(): ImportSummary {
    return {
      pullRequests: this.#reviewersByUrl.size,
      added: this.#added,
      reviewers: [...this.#reviewers.values()].sort((a, b) => b.findings - a.findings),
      countMismatches: this.#countMismatches,
    };
  }
}

const MAX_LISTED_MISMATCHES = 3;
const COUNT_FIELDS = [
  'pullRequests',
  'runs',
  'findings',
  'nitpicks',
  'partial',
  'failed',
  'skipped',
  'unknown',
] as const;

function formatHeadline({ added, pullRequests }: ImportSummary, dataset: string): string {
  const changes = removeFalsy(
    added.runs + added.findings > 0 &&
      `Added ${formatCount(added.runs, 'run')} and ${formatCount(added.findings, 'finding')} to ${dataset}.`,
    added.revisions > 0 && `Revised ${formatCount(added.revisions, 'stored run')}.`,
    added.runs === 0 && added.signals > 0 && `Updated the outcome signals of ${formatCount(added.signals, 'finding')}.`,
  );
  const scope = pullRequests > 0 ? ` Found reviews on ${formatCount(pullRequests, 'pull request')}.` : '';
  return (changes.join(' ') || `Nothing new for ${dataset}.`) + scope;
}

function formatMismatches({ countMismatches }: ImportSummary): string[] {
  if (countMismatches.length === 0) return [];
  const examples = countMismatches
    .slice(0, MAX_LISTED_MISMATCHES)
    .map(
      ({ reviewer, url, headSha, message }) =>
        `${reviewer} on ${url}${headSha ? ` at ${headSha.slice(0, 7)}` : ''}: ${message}`,
    );
  return [
    `${formatCount(countMismatches.length, 'run is', 'runs are')} partial: the bot's own count differs from what was parsed. Comments are missing from the source, or the format may have changed.${countMismatches.length > examples.length ? ' --json lists all.' : ''}`,
    ...examples,
  ];
}

export function formatImportSummary(summary: ImportSummary, dataset: string): string {
  const { reviewers } = summary;
  const columns = COUNT_FIELDS.filter(
    (field, index) => index < 3 || reviewers.some((reviewer) => reviewer[field] > 0),
  ).map(
    (field): Column<ReviewerSummary> => [
      field === 'pullRequests' ? 'pull requests' : field,
      (reviewer) => formatInteger(reviewer[field]),
    ],
  );
  const hasUnknown = reviewers.some(({ unknown }) => unknown > 0);
  const notes = [
    ...removeFalsy(
      hasUnknown &&
        'unknown: reviews with neither countable findings nor a statement that there are none. They have no run.',
    ),
    ...formatMismatches(summary),
  ];
  const [command, purpose] = reviewers.some(({ findings }) => findings > 0)
    ? ['triage', 'label the findings']
    : ['report', 'see the state of the dataset'];
  const formatCommand = createCommandFormatter(dataset, {});
  return renderText({
    title: 'Import',
    headline: formatHeadline(summary, dataset),
    lead: [],
    cautions: [],
    sections: [
      { title: 'Reviewers', table: buildTable(reviewers, [['reviewer', ({ name }) => name], ...columns]), notes },
    ],
    footer: [],
    nextStep: { purpose, command: formatCommand([command]) },
  });
}
