import { type RunFilter, selectChanges } from '../../dataset/filter.ts';
import { type Dataset, openDataset, type WithDamage } from '../../dataset/index.ts';
import type { MetricName } from '../../evaluation/metrics.ts';
import type { readPriceFile } from '../../evaluation/price-file.ts';
import type { EvaluatedChange } from '../../evaluation/projections.ts';
import type { QueueOptions } from '../../evaluation/sampling/queue.ts';
import { applySubscriptions } from '../../evaluation/subscriptions.ts';
import { resolveDefects } from '../../labels/defects.ts';
import { isByModel } from '../../labels/label.ts';
import { type LabelledDataset, resolveChangeLabels } from '../../labels/resolve.ts';
import type { Author, Defect, TriageRow } from '../../records/types.ts';
import { InputError } from '../../util/errors.ts';
import { type Batch, computeBatch } from './batch.ts';
import { createEvaluationCopy, type EvaluationCopy } from './evaluation-copy.ts';
import { computeOpaqueId, type FindingPage, paginateChange, type ReviewedChange } from './finding-page.ts';

export interface TriageSettings {
  dataset: string;
  author: Author;
  blind: boolean;
  filter: RunFilter;
  /** The operands of `--compare`. Null serves the report on all reviewers. */
  reviewers: NonNullable<QueueOptions['reviewers']> | null;
  metric: MetricName;
  prices: Awaited<ReturnType<typeof readPriceFile>>;
}

export interface EditRows {
  triage: TriageRow[];
  defects: Defect[];
}

/** An in-memory copy of the dataset, updated with each edit of one author. */
export class TriageSession {
  readonly settings: TriageSettings;
  readonly storage: Dataset;
  readonly written: EditRows = { triage: [], defects: [] };
  /** By opaque id, in seeded random order. */
  pages = new Map<string, FindingPage>();
  dataset: LabelledDataset & WithDamage;
  /** Increases with every load and every edit. */
  revision = 0;
  private evaluationCopy: EvaluationCopy | undefined;
  private currentBatch: (Batch & { revision: number }) | undefined;
  private defectRows: Defect[] | undefined;
  private loadedVersion = '';
  private batchFileCount = 0;

  constructor(settings: TriageSettings) {
    this.settings = settings;
    this.storage = openDataset(settings.dataset);
    this.dataset = this.load();
  }

  private load(): LabelledDataset & WithDamage {
    const { filter } = this.settings;
    const version = this.storage.readVersion();
    const batchFileCount = this.storage.countLabelBatches();
    const dataset = this.storage.readLabelledRuns();
    this.settings.author = this.storage.readAuthorResolver()(this.settings.author);
    const changesByKey = new Map(dataset.changes.map((change) => [change.key, change]));
    const selected = selectChanges(dataset.changes, { ...filter, sample: filter.sample ?? dataset.changes.length });
    this.pages = new Map(
      selected.flatMap(({ key, runs }) =>
        paginateChange(changesByKey.get(key) as ReviewedChange, runs).map((page, index) => [
          computeOpaqueId(`${key} ${index}`),
          page,
        ]),
      ),
    );
    this.defectRows = undefined;
    this.evaluationCopy = undefined;
    this.loadedVersion = version;
    this.batchFileCount = batchFileCount;
    this.revision++;
    return dataset;
  }

  /** Reloads the dataset if another process has written to it. */
  refresh(): void {
    const isCurrent =
      this.storage.readVersion() === this.loadedVersion && this.storage.countLabelBatches() === this.batchFileCount;
    if (!isCurrent) this.dataset = this.load();
  }

  get evaluation(): EvaluationCopy {
    if (!this.evaluationCopy) {
      const { calculateCost, subscriptions } = this.settings.prices;
      this.evaluationCopy = createEvaluationCopy(this.dataset, this.storage.readSignals(), calculateCost);
      applySubscriptions(this.evaluationCopy, subscriptions);
    }
    return this.evaluationCopy;
  }

  getEvaluatedChange({ key }: ReviewedChange): EvaluatedChange {
    return this.evaluation.changesByKey.get(key) as EvaluatedChange;
  }

  /** Constant between calls of `advanceBatch`, so that an edit does not reorder the page. */
  get batch(): Batch {
    this.currentBatch ??= {
      ...computeBatch(this.evaluation, this.settings, this.settings.filter),
      revision: this.revision,
    };
    return this.currentBatch;
  }

  /** Recomputes the batch if the dataset has changed since it was computed. */
  advanceBatch(): void {
    if (this.currentBatch?.revision !== this.revision) this.currentBatch = undefined;
  }

  getPage(id: string): FindingPage {
    const page = this.pages.get(id);
    if (!page) throw new InputError('That change is no longer in the queue. Reload the page.');
    return page;
  }

  private getDefectRows(): Defect[] {
    this.defectRows ??= this.storage.readDefectRows().filter((row) => !isByModel(row));
    return this.defectRows;
  }

  private storeDefects(defects: readonly Defect[]): void {
    if (defects.length === 0) return;
    this.storage.addDefects(defects);
    this.batchFileCount++;
    this.written.defects.push(...defects);
    this.defectRows?.push(...defects);
  }

  private storeTriage(rows: readonly TriageRow[]): void {
    if (rows.length === 0) return;
    this.storage.addLabels(rows);
    this.batchFileCount++;
    this.written.triage.push(...rows);
    const { rowsByFinding } = this.dataset;
    for (const row of rows) {
      const earlier = rowsByFinding.get(row.findingId) ?? [];
      // Matches the order on reload: manual rows without `at` follow all batch rows.
      const orderedRows = [...earlier.filter(({ at }) => at), row, ...earlier.filter(({ at }) => !at)];
      rowsByFinding.set(row.findingId, orderedRows);
    }
  }

  /** Writes new defects, then labels, then withdrawals, so that a crash never leaves a dangling link. */
  storeRows(change: ReviewedChange, { triage, defects }: EditRows): void {
    const wasCurrent = this.storage.readVersion() === this.loadedVersion;
    // Whether an undone defect is active depends on the links to it.
    const affectsDefects = defects.length > 0 || triage.some(({ defectIds }) => defectIds !== undefined);
    const defectRows = affectsDefects ? this.getDefectRows() : null;
    this.storeDefects(defects.filter(({ withdrawn }) => !withdrawn));
    this.storeTriage(triage);
    this.storeDefects(defects.filter(({ withdrawn }) => withdrawn));
    if (defectRows)
      this.dataset.defects = resolveDefects(defectRows, () => [...this.dataset.rowsByFinding.values()].flat());
    this.evaluation.defects = this.dataset.defects;
    resolveChangeLabels(change, this.dataset.rowsByFinding, this.dataset.defects);
    resolveChangeLabels(this.getEvaluatedChange(change), this.dataset.rowsByFinding, this.dataset.defects);
    this.revision++;
    if (wasCurrent) this.loadedVersion = this.storage.readVersion();
  }
}
