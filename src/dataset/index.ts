// The interface through which other directories read and write records. scripts/check-imports.ts enforces this.
import { existsSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import path from 'node:path';
import type { AuthorResolver } from '../labels/aliases.ts';
import type { RunRevision } from '../labels/changes.ts';
import type { Defects } from '../labels/defects.ts';
import type { FindingCore, LabelledDataset } from '../labels/resolve.ts';
import type {
  AliasRow,
  Author,
  Candidate,
  Checkpoint,
  Defect,
  MissingRun,
  OutcomeSignals,
  Run,
  SignalRow,
  TriageRow,
} from '../records/types.ts';
import { writeFileAtomically } from '../util/atomic-file.ts';
import { readAuthorResolver, writeAlias } from './authors.ts';
import { BATCH_KINDS, type BatchKind, copyBatch, type RowByKind, readBatches, writeBatch } from './batches.ts';
import type { RunFilter } from './filter.ts';
import {
  assertDatasetExists,
  assertIsDataset,
  getRunDirectory,
  listRunDirectories,
  listVisibleEntries,
  MANUAL_LABELS_FILE,
  prepareDataset,
  protectDataset,
} from './layout.ts';
import { type FindingIds, readUtf8File } from './manual-labels.ts';
import {
  createDefectIdNormalizer,
  type Projection,
  readDataset,
  readDefectRows,
  readDefects,
  readManualLabels,
  readProjectedDataset,
  readTriage,
  type WithDamage,
} from './read-labels.ts';
import { readFilteredRuns, readRunRecord, type StoredRunRecord } from './read-runs.ts';
import { type RunFiles, readRunFiles } from './run-files.ts';
import { addValidatedRun, createRunDirectory, RunWriter } from './write-run.ts';

export { AUTHOR_FLAGS, getImplicitAuthorName, resolveAuthorFlags } from './authors.ts';
export { BATCH_KINDS, type BatchKind, parseBatch } from './batches.ts';
export { runWithDamageWarnings } from './damage.ts';
export { findWorkTreeRoot } from './git-protection.ts';
export {
  DEFAULT_DATASET,
  findDefaultDataset,
  isIgnoredEntry,
  LOG_FILES,
  listVisibleEntries,
  listVisiblePaths,
  MANUAL_LABELS_FILE,
  RUN_FILES,
} from './layout.ts';
export type { Projection, WithDamage } from './read-labels.ts';
export {
  readIntactFindings,
  readRun,
  readRunPatch,
  readRunPrompt,
  readRunRecord,
  type StoredRun,
} from './read-runs.ts';
export { assertRunSize, MIB, parseValidRun, type RunFiles, readRunFiles } from './run-files.ts';
export { finalizeInterruptedRun, type RunWriter, serializeFindings, serializeRun } from './write-run.ts';

const LABEL_BATCH_KINDS: readonly BatchKind[] = ['triage', 'defects', 'aliases'];

/** A dataset directory. Holds no cache: every read reflects the files on disk. */
export class Dataset {
  readonly directory: string;

  constructor(directory: string) {
    this.directory = directory;
  }

  assertExists(): void {
    assertDatasetExists(this.directory);
  }

  /** Like `assertExists`, but also rejects a directory that contains only unrelated files. */
  assertIsDataset(): void {
    assertIsDataset(this.directory);
  }

  /** Creates the directory and its .gitignore if they are absent. */
  prepareDirectory(): void {
    prepareDataset(this.directory);
  }

  protectFromGit(): void {
    protectDataset(this.directory);
  }

  getRunDirectory(runId: string): string {
    return getRunDirectory(this.directory, runId);
  }

  hasRun(runId: string): boolean {
    return existsSync(this.getRunDirectory(runId));
  }

  readRunRecord(runId: string): Run {
    return readRunRecord(this.getRunDirectory(runId));
  }

  /** Excludes the logs. */
  readRunFiles(runId: string): RunFiles {
    return readRunFiles(this.getRunDirectory(runId), { logs: false });
  }

  listRunDirectories(): string[] {
    return listRunDirectories(this.directory);
  }

  /** Streams the run.json records that match `filter`, oldest first. Skips and reports damaged ones. */
  readRuns(filter: RunFilter = {}): Iterable<StoredRunRecord> {
    return readFilteredRuns(this.directory, filter);
  }

  /** All runs and findings, with labels resolved. `selectChanges` filters the result without changing a label. */
  readLabelledRuns(): LabelledDataset & WithDamage {
    return readDataset(this.directory);
  }

  /** Like `readLabelledRuns`, but retains only what `projection` returns. */
  readProjectedRuns<ProjectedRun extends RunRevision, ProjectedFinding extends FindingCore>(
    projection: Projection<ProjectedRun, ProjectedFinding>,
    modelLabels = false,
  ): LabelledDataset<ProjectedRun, ProjectedFinding> & WithDamage {
    return readProjectedDataset(this.directory, projection, modelLabels);
  }

  /** The rows of all batches of `kind`, as stored. */
  readRows<Kind extends BatchKind>(kind: Kind): RowByKind[Kind][] {
    return readBatches(this.directory, kind);
  }

  /** The triage rows on `findingIds`, from batches and triage.ndjson, with author aliases resolved. */
  readLabels(findingIds: FindingIds): TriageRow[] {
    return readTriage(this.directory, findingIds);
  }

  readManualLabels(findingIds: FindingIds): TriageRow[] {
    return readManualLabels(this.directory, findingIds);
  }

  /** The defect rows, with author aliases resolved. */
  readDefectRows(): Defect[] {
    return readDefectRows(this.directory);
  }

  /** The resolved defects, including those recorded by models. */
  readDefects(): Defects {
    return readDefects(this.directory);
  }

  /** The latest value of each outcome signal, by `findingId`. Signals are evidence, never labels. */
  readSignals(): Map<string, OutcomeSignals> {
    const signalsById = new Map<string, OutcomeSignals>();
    const rows = this.readRows('signals').sort((a, b) => Date.parse(a.at) - Date.parse(b.at));
    for (const { schemaVersion: _schemaVersion, at: _at, findingId, ...signals } of rows)
      signalsById.set(findingId, { ...signalsById.get(findingId), ...signals });
    return signalsById;
  }

  readAuthorResolver(): AuthorResolver {
    return readAuthorResolver(this.directory);
  }

  createDefectIdNormalizer(storedRows: readonly TriageRow[]): (row: TriageRow) => TriageRow {
    return createDefectIdNormalizer(this.directory, storedRows);
  }

  /** Creates the directory of a run in progress. */
  startRun(run: Run): RunWriter {
    return new RunWriter(this.directory, run);
  }

  /** Adds a validated run. Returns false if it is present, and throws if a different run has its id. */
  addRun(run: Run, source: RunFiles): boolean {
    return addValidatedRun(this.directory, run, source);
  }

  /** Returns false, without comparing content, if a run with `runId` is present. */
  addRunIfAbsent(runId: string, files: Record<string, string | Uint8Array>): boolean {
    return createRunDirectory(this.directory, runId, files);
  }

  /** Removes the run if its status is `running`. Such a record has no findings and is never synced. */
  removeRunningRun(runId: string): void {
    const directory = this.getRunDirectory(runId);
    if (existsSync(directory) && readRunRecord(directory).status === 'running') rmSync(directory, { recursive: true });
  }

  readManualLabelText(): string {
    return readUtf8File(path.join(this.directory, MANUAL_LABELS_FILE));
  }

  writeManualLabels(content: string): void {
    writeFileAtomically(path.join(this.directory, MANUAL_LABELS_FILE), content);
  }

  /** A deterministic `batchName` makes two writers of the same rows produce the same file. */
  addLabels(rows: readonly TriageRow[], batchName?: string): void {
    writeBatch(this.directory, 'triage', rows, batchName);
  }

  addDefects(rows: readonly Defect[]): void {
    writeBatch(this.directory, 'defects', rows);
  }

  addCandidates(rows: readonly Candidate[]): void {
    writeBatch(this.directory, 'candidates', rows);
  }

  addMissingRuns(rows: readonly MissingRun[]): void {
    writeBatch(this.directory, 'missing', rows);
  }

  addCheckpoints(rows: readonly Checkpoint[]): void {
    writeBatch(this.directory, 'checkpoints', rows);
  }

  addSignals(rows: readonly SignalRow[]): void {
    writeBatch(this.directory, 'signals', rows);
  }

  addAlias(alias: string, author: Author): AliasRow {
    return writeAlias(this.directory, alias, author);
  }

  /** The run directories and batch files, relative to `directory` and with forward slashes. */
  listRecordPaths(): string[] {
    return ['runs', ...BATCH_KINDS].flatMap((kind) =>
      listVisibleEntries(path.join(this.directory, kind))
        .filter((name) => kind === 'runs' || name.endsWith('.ndjson'))
        .map((name) => `${kind}/${name}`),
    );
  }

  /** The modification times of the runs and labels, as one value to compare. */
  readVersion(): string {
    return ['runs', ...LABEL_BATCH_KINDS, MANUAL_LABELS_FILE]
      .map((name) => statSync(path.join(this.directory, name), { throwIfNoEntry: false })?.mtimeMs)
      .join();
  }

  /** Detects a batch that another process writes in the same clock tick, which `readVersion` misses. */
  countLabelBatches(): number {
    return LABEL_BATCH_KINDS.map((kind) => path.join(this.directory, kind))
      .filter((directory) => statSync(directory, { throwIfNoEntry: false })?.isDirectory())
      .flatMap((directory) => readdirSync(directory).filter((name) => name.endsWith('.ndjson'))).length;
  }

  hasRecord(recordPath: string): boolean {
    return existsSync(path.join(this.directory, recordPath));
  }

  /** The unparsed content of the batch at `recordPath`. */
  readBatchFile(recordPath: string): Buffer {
    return readFileSync(path.join(this.directory, recordPath));
  }

  /** Validates a batch file of another dataset and stores it byte for byte. `sourceName` names it in errors. */
  addBatchFile(kind: BatchKind, fileName: string, content: string | Buffer, sourceName: string): void {
    copyBatch(this.directory, kind, fileName, content, sourceName);
  }
}

/** Does no I/O. */
export const openDataset = (directory: string): Dataset => new Dataset(directory);
