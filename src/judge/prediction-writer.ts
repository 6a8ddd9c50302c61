import type { Dataset } from '../dataset/index.ts';
import { buildRowMetadata } from '../labels/label.ts';
import { JUDGE_SOURCE } from '../labels/predictions.ts';
import type { TriageRow } from '../records/types.ts';
import type { PredictionEdit } from './response.ts';

/** Bounds both the number of batch files and the work that a killed process loses. */
const FLUSH_DELAY_MS = 2000;

/** Buffers predictions, and stores them as triage batches. */
export class PredictionWriter {
  readonly #dataset: Dataset;
  readonly #authorId: string;
  #rows: TriageRow[] = [];
  #timer: NodeJS.Timeout | undefined;
  #hasFlushFailed = false;

  constructor(dataset: Dataset, authorId: string) {
    this.#dataset = dataset;
    this.#authorId = authorId;
  }

  addPredictions(edits: readonly PredictionEdit[]): void {
    const metadata = buildRowMetadata({ id: this.#authorId, kind: 'model' });
    for (const edit of edits) this.#rows.push({ ...edit, ...metadata, source: JUDGE_SOURCE });
    if (this.#hasFlushFailed) this.flushRows();
    this.#timer ??= setTimeout(() => {
      try {
        this.flushRows();
      } catch {
        // The rows stay buffered. The next call repeats the write, and throws to its caller.
        this.#hasFlushFailed = true;
      }
    }, FLUSH_DELAY_MS);
  }

  flushRows(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#dataset.addLabels(this.#rows);
    this.#rows = [];
    this.#hasFlushFailed = false;
  }
}
