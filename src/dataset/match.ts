import { type Change, getRunRevision, groupChanges, sampleChanges } from '../labels/changes.ts';
import { type Link, linkFindings, linkToDefects } from '../matching/index.ts';
import type { Defect, Finding } from '../records/types.ts';
import { assertFilterMatched, createRunPredicate, type RunFilter } from './filter.ts';
import { assertIsDataset } from './layout.ts';
import { readDefects } from './read-labels.ts';
import { readIntactFindings, readRunRecords } from './read-runs.ts';

export type Suggestion = Link<Finding, Finding | Defect>;

export interface ChangeSuggestions {
  change: Change<unknown>;
  /** Links to defects, then links between findings. */
  links: Suggestion[];
}

/** Reads no labels and writes nothing. Every run on a change affects its scores, whether or not it matches `filter`. */
export function* suggestLinks(dataset: string, filter: RunFilter): Generator<ChangeSuggestions> {
  assertIsDataset(dataset);
  const matchesFilter = createRunPredicate(filter);
  const members = Array.from(readRunRecords(dataset), ({ directory, run }) => ({
    directory,
    run: { ...getRunRevision(run), findingCount: run.findingCount },
    isSelected: matchesFilter(run),
  }));
  const changes = sampleChanges(groupChanges(members), filter.sample ?? null, filter.seed ?? '').filter(({ runs }) =>
    runs.some(({ isSelected }) => isSelected),
  );
  assertFilterMatched(filter, changes.length, dataset);
  const defects = readDefects(dataset);
  for (const change of changes) {
    const selectedRunIds = new Set(change.runs.flatMap(({ run, isSelected }) => (isSelected ? run.runId : [])));
    const isSelected = (item: Finding | Defect): boolean => 'findingId' in item && selectedRunIds.has(item.runId);
    const findings = change.runs.flatMap(({ directory, run }) => readIntactFindings(directory, run) ?? []);
    const links: Suggestion[] = [...linkToDefects(findings, defects.listInChange(change)), ...linkFindings(findings)];
    yield { change, links: links.filter(({ from, to }) => isSelected(from) || isSelected(to)) };
  }
}
