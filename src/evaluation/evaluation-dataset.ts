// Reads the dataset for `buildReport` and `compareReviewers`, and selects the runs that they evaluate.
import { createRunPredicate, type RunFilter, selectChanges, selectMissingRuns } from '../dataset/filter.ts';
import { openDataset } from '../dataset/index.ts';
import { isByModel } from '../labels/label.ts';
import type { CostCalculator } from '../llm/prices.ts';
import type { Author, MissingRun } from '../records/types.ts';
import { InputError } from '../util/errors.ts';
import {
  createRunProjector,
  type EvaluatedChange,
  type EvaluationDataset,
  projectFinding,
  type RunProjection,
} from './projections.ts';

/** The result can be reused for any number of reports and comparisons. */
export function readEvaluationDataset(
  directory: string,
  calculateCost: CostCalculator,
  modelLabels = false,
  findingProjector = projectFinding,
): EvaluationDataset {
  const projection = { projectRun: createRunProjector(calculateCost), projectFinding: findingProjector };
  const dataset = openDataset(directory);
  return { ...dataset.readProjectedRuns(projection, modelLabels), signals: dataset.readSignals() };
}

/** Throws if no run matches `filter.suite` or `filter.round`. A common mistake is to pass the suite's file name. */
export function assertReplayExists({ runs }: EvaluationDataset, filter: RunFilter): void {
  for (const field of ['suite', 'round'] as const) {
    const matchesFilter = createRunPredicate({ [field]: filter[field] });
    if (!filter[field] || runs.some(({ run }) => matchesFilter(run))) continue;
    const names = [...new Set(runs.flatMap(({ run }) => run.replay?.[field] ?? []))];
    const hint = names.length > 0 ? `The ${field}s are: ${names.join(', ')}.` : 'It has no replay runs.';
    throw new InputError(`There is no ${field} "${filter[field]}" in the dataset. ${hint}`);
  }
}

export interface EvaluationFilter extends RunFilter {
  /** An additional predicate. If it is set, no missing run is selected. */
  where?: (run: RunProjection) => boolean;
}

export interface RunSelection {
  /** The changes with a selected run, each with only its selected runs. */
  changes: EvaluatedChange[];
  missing: MissingRun[];
}

export function selectRuns(dataset: EvaluationDataset, { where, ...filter }: EvaluationFilter): RunSelection {
  const changes = selectChanges(dataset.changes, filter);
  if (where) {
    const filteredChanges = changes.map((change) => ({ ...change, runs: change.runs.filter(({ run }) => where(run)) }));
    return { changes: filteredChanges.filter(({ runs }) => runs.length > 0), missing: [] };
  }
  const allRuns = dataset.runs.map(({ run }) => run);
  return { changes, missing: selectMissingRuns(dataset.missing, allRuns, changes, filter) };
}

/** The label authors, data sources and filter of a result. */
export interface Provenance {
  /** Whether --model-labels was given. */
  modelLabels: boolean;
  /** The models whose labels or defects were counted. */
  modelAuthors: string[];
  modelRowsIgnored: number;
  /** Files and directories that were skipped, wholly or in part. */
  damagedRecordCount: number;
  /** Attributions of imported data. */
  credits: string[];
  filters: RunFilter;
}

function listModelAuthors(dataset: EvaluationDataset, selectedChanges: readonly EvaluatedChange[]): string[] {
  const selectedKeys = new Set(selectedChanges.map(({ key }) => key));
  const authorIds = new Set<string>();
  const addAuthor = (row: { author?: Author }): void => {
    if (row.author && isByModel(row)) authorIds.add(row.author.id);
  };
  // A label can be inherited from a run that the filter excluded, so all runs of a selected change are searched.
  for (const change of dataset.changes.filter(({ key }) => selectedKeys.has(key))) {
    dataset.defects.listInChange(change).forEach(addAuthor);
    for (const { findings } of change.runs) for (const { label } of findings) label.rows.forEach(addAuthor);
  }
  return [...authorIds].sort();
}

export function buildProvenance(
  dataset: EvaluationDataset,
  changes: readonly EvaluatedChange[],
  filter: RunFilter,
): Provenance {
  const { modelLabels, modelRowsIgnored } = dataset;
  const { repository = [], suite = null, round = null, since = null, until = null, sample = null, seed } = filter;
  const optionalFields = (['pull-request', 'head', 'reviewer', 'run'] as const).filter((field) =>
    String(filter[field] ?? ''),
  );
  return {
    modelLabels,
    modelAuthors: modelLabels ? listModelAuthors(dataset, changes) : [],
    modelRowsIgnored,
    damagedRecordCount: dataset.damaged?.length ?? 0,
    credits: [...new Set(changes.flatMap(({ runs }) => runs.flatMap(({ run }) => run.imported?.credit || [])))],
    filters: {
      repository,
      suite,
      round,
      since,
      until,
      sample,
      ...(sample !== null && { seed }),
      ...Object.fromEntries(optionalFields.map((field) => [field, filter[field]])),
    },
  };
}
