import { statSync } from 'node:fs';
import { listVisiblePaths, MIB } from '../../dataset/index.ts';
import { compareReviewers } from '../../evaluation/compare.ts';
import type { EvaluationFilter } from '../../evaluation/evaluation-dataset.ts';
import type { EvaluationDataset, RunProjection } from '../../evaluation/projections.ts';
import { buildComparisonDocument } from '../../evaluation/render/comparison-document.ts';
import { buildFindingsSection } from '../../evaluation/render/shared-sections.ts';
import { buildReport, type ReviewerReport } from '../../evaluation/report.ts';
import { type Document, renderMarkdown } from '../../render/document.ts';
import { joinBlocks, renderDetails } from '../../render/markdown.ts';
import type { RoundSummary } from '../../replay/round-summary.ts';
import { sum } from '../../stats/intervals.ts';
import { formatCount } from '../../util/text.ts';

/** Well below the maximum zip size that `collect` accepts. */
const MAX_BATCH_BYTES = 256 * MIB;
/** Limits the per-file memory of zipping. The largest suite produces 250 batches. */
const MAX_BATCH_RUNS = 400;
const MIN_INTERVAL_MS = 5 * 60_000;
/** The interval grows with elapsed time, so a five-day job uploads about 100 artifacts; the limit is 500. */
const INTERVAL_TO_ELAPSED_RATIO = 1 / 20;

/** The runs of one artifact. */
interface RunBatch {
  /** The newest run, which the artifact is named after. */
  runId: string;
  runCount: number;
  files: string[];
}

/** Uploads finished runs in periodic batches, so that a killed job loses only its latest runs. */
export class ArtifactBatcher {
  readonly #uploadBatch: (batch: RunBatch) => Promise<void>;
  readonly #startedAt = Date.now();
  #flushedAt = Date.now();
  #uploadQueue = Promise.resolve();
  #batch: RunBatch = { runId: '', runCount: 0, files: [] };
  #batchBytes = 0;

  /** `uploadBatch` must not reject. */
  constructor(uploadBatch: (batch: RunBatch) => Promise<void>) {
    this.#uploadBatch = uploadBatch;
  }

  addRun({ runId, directory }: { runId: string; directory: string }): void {
    const batch = this.#batch;
    const files = listVisiblePaths(directory);
    batch.files.push(...files);
    batch.runCount++;
    if (runId > batch.runId) batch.runId = runId;
    for (const file of files) this.#batchBytes += statSync(file).size;
    const isDue =
      Date.now() - this.#flushedAt >=
      Math.max(MIN_INTERVAL_MS, (Date.now() - this.#startedAt) * INTERVAL_TO_ELAPSED_RATIO);
    if (isDue || this.#batchBytes >= MAX_BATCH_BYTES || batch.runCount >= MAX_BATCH_RUNS) void this.flush();
  }

  /** Resolves when all added runs have been uploaded. */
  flush(): Promise<void> {
    const batch = this.#batch;
    if (batch.runCount > 0) this.#uploadQueue = this.#uploadQueue.then(() => this.#uploadBatch(batch));
    this.#batch = { runId: '', runCount: 0, files: [] };
    this.#batchBytes = 0;
    this.#flushedAt = Date.now();
    return this.#uploadQueue;
  }
}

const hasLabels = ({ findings }: ReviewerReport): boolean => findings.total > findings.pending;

function renderComparison(
  dataset: EvaluationDataset,
  a: ReviewerReport,
  b: ReviewerReport,
  filters: EvaluationFilter,
): string {
  const document = buildComparisonDocument(compareReviewers(dataset, { a: a.id, b: b.id }, filters));
  const verdict = renderMarkdown({ ...document, sections: [], footer: [], nextStep: undefined });
  return joinBlocks(verdict, renderDetails('All metrics', renderMarkdown(document).slice(verdict.length).trim()));
}

/** Renders the round with label counts. With `shouldCompare`, compares the suite's first reviewer with each other one. */
export function renderLabelledSummary(
  document: Document,
  summary: RoundSummary,
  dataset: EvaluationDataset,
  shouldCompare: boolean,
): string {
  const getReviewerIndex = ({ configKey, name }: Pick<RunProjection['reviewer'], 'configKey' | 'name'>): number => {
    const exactIndex = summary.reviewers.findIndex((row) => row.configKey === configKey && row.name === name);
    return exactIndex >= 0 ? exactIndex : summary.reviewers.findIndex((row) => row.configKey === configKey);
  };
  const where = ({ replay, reviewer }: RunProjection): boolean =>
    replay?.suite === summary.suite && replay.round === summary.round && getReviewerIndex(reviewer) >= 0;
  const reviewers = buildReport(dataset, { where }).reviewers.toSorted(
    (a, b) => getReviewerIndex(a) - getReviewerIndex(b),
  );
  const pending = sum(reviewers, ({ findings }) => findings.pending);
  const notes = [
    'A finding that is identical to a labelled one inherits its label.',
    pending > 0 ? `${formatCount(pending, 'finding has', 'findings have')} none yet: see \`reviewset triage\`.` : '',
  ];
  const labels = { ...buildFindingsSection('Labels', reviewers), notes: [notes.join(' ')] };
  const [first, ...others] = reviewers;
  const comparisons = others.map(
    (other) =>
      shouldCompare && first && [first, other].some(hasLabels) && renderComparison(dataset, first, other, { where }),
  );
  return joinBlocks(renderMarkdown({ ...document, sections: [...document.sections, labels] }), ...comparisons);
}
