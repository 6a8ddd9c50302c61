import type { Dataset } from '../../dataset/index.ts';
import { filterRepositoryRecords, type GitHubRepository } from '../../github/repository.ts';
import { type Checkpoint, SCHEMA_VERSION } from '../../records/types.ts';

/** Inclusive bounds on the `updatedAt` of pull requests, in epoch milliseconds. */
export type TimeRange = NonNullable<Checkpoint['importedRange']>;

const SCOPE = 'import github';

/** Returns the union of `ranges` as disjoint, non-adjacent ranges in ascending order. */
export function mergeRanges(ranges: readonly TimeRange[]): TimeRange[] {
  const merged: TimeRange[] = [];
  for (const { from, to } of ranges.toSorted((a, b) => a.from - b.from)) {
    const last = merged.at(-1);
    if (last && from <= last.to + 1) last.to = Math.max(last.to, to);
    else merged.push({ from, to });
  }
  return merged;
}

/**
 * The time ranges in which every pull request is imported. An update moves a pull request out of all of them, so it is
 * read again. Ranges of different machines combine by union.
 */
export class ImportCheckpoint {
  readonly #dataset: Dataset;
  readonly #repository: string;
  #ranges: TimeRange[];

  constructor(dataset: Dataset, repository: string) {
    this.#dataset = dataset;
    this.#repository = repository;
    const rows = dataset.readRows('checkpoints').filter((row) => row.repository === repository && row.scope === SCOPE);
    this.#ranges = mergeRanges(rows.flatMap(({ importedRange }) => importedRange ?? []));
  }

  containsRange({ from, to }: TimeRange): boolean {
    return this.#ranges.some((range) => range.from <= from && to <= range.to);
  }

  /** Call only after the records of `ranges` are written. Ignores empty and known ranges. */
  addRanges(ranges: readonly TimeRange[]): void {
    const newRanges = ranges.filter((range) => range.from <= range.to && !this.containsRange(range));
    const key = { schemaVersion: SCHEMA_VERSION, repository: this.#repository, scope: SCOPE } as const;
    const collectPositions = { artifacts: null, jobs: null, threads: null, conversation: null };
    this.#dataset.addCheckpoints(newRanges.map((importedRange) => ({ ...key, ...collectPositions, importedRange })));
    this.#ranges = mergeRanges([...this.#ranges, ...newRanges]);
  }
}

/** Splits `range` so that it contains none of `times`. */
export function excludeTimes({ from, to }: TimeRange, times: readonly number[]): TimeRange[] {
  const bounds = [from - 1, ...times.filter((time) => from <= time && time <= to).sort((a, b) => a - b), to + 1];
  return bounds.slice(1).map((bound, index) => ({ from: (bounds[index] as number) + 1, to: bound - 1 }));
}

/** The name in earlier imports of `repository`. After a rename, its current name would import every review twice. */
export async function findStoredName(dataset: Dataset, repository: GitHubRepository): Promise<string> {
  const rows = dataset.readRows('checkpoints').filter(({ scope }) => scope === SCOPE);
  if (rows.some((row) => row.repository === repository.fullName)) return repository.fullName;
  return (await filterRepositoryRecords(repository, rows))[0]?.repository ?? repository.fullName;
}
