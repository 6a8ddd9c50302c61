// Validates records and copies them between the branch and the dataset.
import path from 'node:path';
import { assertRunSize, type Dataset, parseBatch, parseValidRun, RUN_FILES } from '../dataset/index.ts';
import { parseRemoteUrl } from '../git/remotes.ts';
import { extractRunId } from '../records/ids.ts';
import type { Defect, Run, TriageRow } from '../records/types.ts';
import { createRedactor, findCommandCredentials, redactCommand } from '../review/redaction.ts';
import { batchBySize } from '../util/collections.ts';
import { InputError } from '../util/errors.ts';
import { type BranchRecord, parseRecordPath, type RecordName } from './branch-layout.ts';
import { captureRecordError, MAX_BATCH_BYTES, type SyncContext } from './context.ts';
import type { CodeOrigin } from './privacy.ts';

const formatSourceName = ({ branch }: SyncContext, record: RecordName): string =>
  `${branch.location.branch}:${record.path}`;

const listBlobIds = (records: readonly BranchRecord[]): string[] =>
  records.flatMap(({ files }) => files.flatMap(({ objectId, isRegularFile }) => (isRegularFile ? objectId : [])));

function storeRecord(context: SyncContext, record: BranchRecord, blobs: Map<string, Buffer>): void {
  const { dataset, result } = context;
  const sourceName = formatSourceName(context, record);
  const specialFile = record.files.find(({ isRegularFile }) => !isRegularFile);
  if (specialFile) throw new InputError(`${sourceName} contains a symbolic link or a submodule: ${specialFile.path}.`);
  const files = new Map(
    record.files.map((file) => [file.path.slice(record.path.length + 1), blobs.get(file.objectId) as Buffer]),
  );
  if (record.kind === 'runs') {
    const { runId } = parseValidRun({ sourceName, files }, path.basename(record.path));
    if (dataset.addRunIfAbsent(runId, Object.fromEntries(files))) result.pulled.runs++;
    return;
  }
  const [content = Buffer.alloc(0)] = files.values();
  dataset.addBatchFile(record.kind, path.basename(record.path), content, sourceName);
  result.pulled.batches++;
}

/** Validates and stores those of `records` that the dataset lacks. Runs come first, since batches refer to them. */
export async function pullRecords(context: SyncContext, records: Iterable<BranchRecord>): Promise<void> {
  const { dataset, branch, host } = context;
  const missingRecords = [...records]
    .filter((record) => !dataset.hasRecord(record.path))
    .sort((a, b) => Number(a.kind !== 'runs') - Number(b.kind !== 'runs'));
  if (missingRecords.length === 0) return;
  const sizes = await branch.readBlobSizes([...new Set(listBlobIds(missingRecords))]);
  const sizedRecords = missingRecords.flatMap((record) => {
    const files = record.files.map((file) => ({ name: path.basename(file.path), size: sizes.get(file.objectId) ?? 0 }));
    if (captureRecordError(context, () => assertRunSize(formatSourceName(context, record), files)) === null) return [];
    return [{ ...record, bytes: files.reduce((total, { size }) => total + size, 0) }];
  });
  for (const batch of batchBySize(sizedRecords, ({ bytes }) => bytes, MAX_BATCH_BYTES)) {
    host.signal.throwIfAborted();
    const blobs = await branch.readBlobs(listBlobIds(batch));
    for (const record of batch) captureRecordError(context, () => storeRecord(context, record, blobs));
  }
}

/** Returns the run's `command` if it contains a literal credential, as runs of release 1.0.0 can. */
export function getUnredactedCommand({ reviewer: { config } }: Run): string | null {
  const { command } = config;
  return typeof command === 'string' && findCommandCredentials(command).length > 0 ? command : null;
}

/**
 * The files of a run without the credentials of `command`. Only run.json can be redacted, since digests cover the
 * other files: returns null if one of those holds a credential.
 */
export function redactRunFiles(files: ReadonlyMap<string, Buffer>, command: string): Map<string, Buffer> | null {
  const { redactSource, redactAnswer, redactMessage } = createRedactor(
    { 'api-key': null, 'base-url': null, 'pass-env': [], command },
    {},
  );
  const otherTexts = [...files].flatMap(([name, content]) => (name === RUN_FILES.run ? [] : String(content)));
  if (otherTexts.some((text) => redactAnswer(text) !== text)) return null;
  const run: unknown = JSON.parse(String(files.get(RUN_FILES.run)), (key, value: unknown) => {
    if (typeof value !== 'string') return value;
    if (key === 'message') return redactMessage(value);
    return redactSource(value === command ? redactCommand(value) : value);
  });
  return new Map(files).set(RUN_FILES.run, Buffer.from(`${JSON.stringify(run, null, 2)}\n`));
}

/** The fields of a defect or candidate that decide whether it may be pushed. */
export type DefectCommits = Pick<Defect, 'headSha' | 'changeUrl' | 'set' | 'repository' | 'fixSha'>;

interface RecordMetadata {
  origins: CodeOrigin[];
  run?: Run;
  labels?: Pick<TriageRow, 'findingId'>[];
  defects?: DefectCommits[];
}

export type OutgoingRecord = RecordName & RecordMetadata;
type LoadedRecord = RecordName & { files: [string, Buffer][]; bytes: number };

const UNKNOWN_ORIGIN: CodeOrigin = { repository: null, visibility: null, serverUrl: null };

/** Returns null for a run whose status is `running`. */
function readRecordMetadata(dataset: Dataset, { path: recordPath, kind }: RecordName): RecordMetadata | null {
  const absolutePath = path.join(dataset.directory, recordPath);
  if (kind === 'runs') {
    const run = dataset.readRunRecord(path.basename(recordPath));
    if (run.status === 'running') return null;
    const { repository, repositoryVisibility: visibility, trigger, imported } = run;
    // A saved comment can come from another server, where the same name is another repository.
    const importedOrigin = imported?.review ? parseRemoteUrl(imported.url ?? '')?.origin : null;
    return { origins: [{ repository, visibility, serverUrl: trigger?.serverUrl ?? importedOrigin ?? null }], run };
  }
  const text = String(dataset.readBatchFile(recordPath));
  if (kind === 'defects' || kind === 'candidates') {
    const defects = parseBatch(text, kind, absolutePath);
    // A mined row quotes its fix, which no run accounts for.
    const names = new Set(defects.flatMap(({ fixSha, repository }) => (fixSha ? [repository ?? null] : [])));
    return { origins: Array.from(names, (repository) => ({ ...UNKNOWN_ORIGIN, repository })), defects };
  }
  if (kind === 'triage' || kind === 'signals') {
    const labels = parseBatch(text, kind, absolutePath);
    // A label has the visibility of its run. Without the run, the repository that its evidence quotes is unknown.
    const hasRuns = labels.every(({ findingId }) => dataset.hasRun(extractRunId(findingId)));
    return { origins: hasRuns ? [] : [UNKNOWN_ORIGIN], labels };
  }
  const repositories = parseBatch(text, kind, absolutePath).flatMap((row) =>
    'repository' in row ? row.repository : [],
  );
  return { origins: Array.from(new Set(repositories), (repository) => ({ ...UNKNOWN_ORIGIN, repository })) };
}

/** Returns the finished records that the branch has never contained, so that a deletion on the branch is permanent. */
export async function findOutgoingRecords(
  context: SyncContext,
  branchRecords: ReadonlyMap<string, unknown>,
): Promise<OutgoingRecord[]> {
  const { dataset, branch, result } = context;
  const localPaths = dataset.listRecordPaths().filter((recordPath) => !branchRecords.has(recordPath));
  const removedFiles = result.commit && localPaths.length > 0 ? await branch.listRemovedPaths(result.commit) : [];
  const removedPaths = new Set(removedFiles.map((file) => parseRecordPath(file)?.path));
  const readRecord = (recordPath: string): OutgoingRecord | null => {
    const record = parseRecordPath(recordPath);
    if (!record) {
      throw new InputError(
        `${path.join(dataset.directory, recordPath)} is not a valid record name, so it is not synced.`,
      );
    }
    const metadata = readRecordMetadata(dataset, record);
    if (!metadata) result.unfinished++;
    return metadata && { ...record, ...metadata };
  };
  return localPaths
    .filter((recordPath) => !removedPaths.has(recordPath))
    .flatMap((recordPath) => captureRecordError(context, () => readRecord(recordPath)) ?? []);
}

function readValidatedFiles(dataset: Dataset, record: RecordName): [string, Buffer][] {
  const absolutePath = path.join(dataset.directory, record.path);
  if (record.kind === 'runs') {
    const runId = path.basename(record.path);
    const source = dataset.readRunFiles(runId);
    const command = getUnredactedCommand(parseValidRun(source, runId));
    const files = command ? redactRunFiles(source.files, command) : source.files;
    if (!files) throw new InputError(`${absolutePath} contains a credential from its \`command\`.`);
    return Array.from(files, ([name, content]) => [`${record.path}/${name}`, content]);
  }
  const content = dataset.readBatchFile(record.path);
  parseBatch(String(content), record.kind, absolutePath);
  return [[record.path, content]];
}

/** Reads one record at a time. An invalid record is reported in `result.faults` and skipped. */
export function* loadOutgoingRecords(
  context: SyncContext,
  records: readonly OutgoingRecord[],
): Generator<LoadedRecord> {
  for (const record of records) {
    // A checkpoint would make other collectors skip the workflow run of a record that was not pushed.
    if (record.kind === 'checkpoints' && context.result.faults.length > 0) continue;
    const files = captureRecordError(context, () => readValidatedFiles(context.dataset, record));
    if (files) yield { ...record, files, bytes: files.reduce((total, [, content]) => total + content.length, 0) };
  }
}
