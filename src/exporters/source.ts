import { assertFilterMatched, type RunFilter, selectChanges, selectMissingRuns } from '../dataset/filter.ts';
import { type Dataset, readIntactFindings } from '../dataset/index.ts';
import type { Change } from '../labels/changes.ts';
import { isByModel } from '../labels/label.ts';
import {
  createPendingFinding,
  type LabelledFinding,
  resolveChangeLabels,
  resolveDatasetLabels,
} from '../labels/resolve.ts';
import { listFindingIds } from '../records/ids.ts';
import type { Defect, FileCoverage, MissingRun, Run } from '../records/types.ts';

/** A run without its per-file and per-part arrays. */
export interface RunSummary extends Omit<Run, 'coverage' | 'parts' | 'files' | 'filesRead'> {
  /** Null when the run records no coverage. */
  fileCounts: Record<FileCoverage['state'], number> | null;
}

export interface ExportedRun {
  change: Change<unknown>;
  run: RunSummary;
  findings: LabelledFinding[];
  /** The change's findings whose label depends on a row by a model. */
  modelLabelled: ReadonlySet<LabelledFinding>;
}

export interface ExportSource {
  /** Grouped by change. Only one change's findings are in memory at a time. */
  runs: Iterable<ExportedRun>;
  missing: MissingRun[];
  defects: Defect[];
  modelRowsIgnored: number;
}

function summarizeRun({ coverage, parts, files, filesRead, ...fields }: Run): RunSummary {
  const fileCounts = { reviewed: 0, excluded: 0, unreviewable: 0, missed: 0 };
  for (const { state } of coverage) fileCounts[state]++;
  return Object.assign(fields, { fileCounts: coverage.length > 0 ? fileCounts : null });
}

/** Includes findings that inherit a label from a model-labelled finding with the same fingerprint. */
function findModelLabelled(findings: readonly LabelledFinding[]): Set<LabelledFinding> {
  const direct = findings.filter(({ label }) => label.rows.some(isByModel));
  const fingerprints = new Set(direct.map(({ fingerprint }) => fingerprint));
  const inheriting = findings.filter(({ label, fingerprint }) => label.inherited && fingerprints.has(fingerprint));
  return new Set(direct.concat(inheriting));
}

/** Resolves labels on all runs of a change before applying `filter`, so filtering never changes a label. */
export function openExportSource(dataset: Dataset, filter: RunFilter, modelLabels: boolean): ExportSource {
  dataset.assertIsDataset();
  const storedRuns = Array.from(dataset.readRuns(), ({ directory, run }) => ({
    directory,
    run: summarizeRun(run),
    findings: [],
  }));
  const allRuns = storedRuns.map(({ run }) => run);
  const triage = dataset.readLabels(new Set(allRuns.flatMap(listFindingIds)));
  const rows = { triage, defects: dataset.readRows('defects'), missing: [] };
  const { changes, defects, rowsByFinding, modelRowsIgnored } = resolveDatasetLabels(storedRuns, rows, modelLabels);
  const selectedChanges = selectChanges(changes, filter);
  const selectedRuns = new Set(selectedChanges.flatMap(({ runs }) => runs.map(({ run }) => run)));
  const missing = selectMissingRuns(dataset.readRows('missing'), allRuns, selectedChanges, filter);
  assertFilterMatched(filter, selectedChanges.length + missing.length, dataset.directory);

  function* iterateRuns(): Generator<ExportedRun> {
    for (const change of changes) {
      if (!change.runs.some(({ run }) => selectedRuns.has(run))) continue;
      const runs = change.runs.flatMap(({ directory, run }) => {
        const findings = readIntactFindings(directory, run)?.map((finding) => createPendingFinding(finding, finding));
        return findings ? [{ run, findings }] : [];
      });
      resolveChangeLabels({ ...change, runs }, rowsByFinding, defects);
      const modelLabelled = findModelLabelled(modelLabels ? runs.flatMap(({ findings }) => findings) : []);
      for (const { run, findings } of runs) if (selectedRuns.has(run)) yield { change, run, findings, modelLabelled };
    }
  }
  const selectedDefects =
    selectedChanges.length < changes.length ? selectedChanges.flatMap(defects.listInChange) : defects.active.values();
  return { runs: iterateRuns(), missing, defects: [...new Set(selectedDefects)], modelRowsIgnored };
}
