// The layout of a data branch. The unit of transfer is a record: a run directory, or one batch file.
import { BATCH_KINDS, type BatchKind, isIgnoredEntry, LOG_FILES, MANUAL_LABELS_FILE } from '../dataset/index.ts';
import { InputError } from '../util/errors.ts';
import type { BranchFile } from './data-branch.ts';

/** The dataset subdirectory for bare repositories, locks and sync state. */
export const SYNC_DIRECTORY = '.sync';

/** Marks a branch as a dataset, and disables line ending conversion, which would change digests on Windows. */
export const BRANCH_MARKER = 'runs/.gitattributes';

export const SCAFFOLD_FILES: Record<string, string> = {
  [BRANCH_MARKER]: '* -text\n',
  'runs/.gitignore': `${LOG_FILES.join('\n')}\n`,
  'README.md':
    '# Review dataset\n\nCode review runs, their findings and their labels, kept by `reviewset sync`.\n' +
    'A clone of this branch is a dataset: `reviewset report --dataset CLONE`.\n',
};

export interface RecordName {
  /** Relative to the dataset, with forward slashes. */
  path: string;
  kind: 'runs' | BatchKind;
}

const RUN_PATH = /^runs\/[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}(?=\/|$)/;
const BATCH_PATH = new RegExp(`^(${BATCH_KINDS.join('|')})/[^./\\\\:\\0-\\x1f][^/\\\\:\\0-\\x1f]*\\.ndjson$`);
/** Files that a new repository commonly contains. */
const BOILERPLATE_PATH = /^(\.|readme|licen[cs]e|codeowners)/i;

/** Returns the record that contains `file`, or null. Only the files of a record are written to disk. */
export function parseRecordPath(file: string): RecordName | null {
  const runPath = RUN_PATH.exec(file)?.[0];
  if (runPath) return { path: runPath, kind: 'runs' };
  const kind = BATCH_PATH.exec(file)?.[1] as BatchKind | undefined;
  return kind ? { path: file, kind } : null;
}

export type BranchRecord = RecordName & { files: BranchFile[] };

export function groupFilesByRecord(files: readonly BranchFile[]): Map<string, BranchRecord> {
  const records = new Map<string, BranchRecord>();
  for (const file of files) {
    const name = file.path.slice(file.path.lastIndexOf('/') + 1);
    const record = parseRecordPath(file.path);
    if (!record || isIgnoredEntry(name) || LOG_FILES.includes(name)) continue;
    if (!records.has(record.path)) records.set(record.path, { ...record, files: [] });
    records.get(record.path)?.files.push(file);
  }
  return records;
}

export function assertDataBranch(branch: string, files: readonly BranchFile[]): void {
  if (files.some(({ path }) => path === BRANCH_MARKER)) return;
  const unrelatedFile = files.find(
    ({ path }) => !parseRecordPath(path) && path !== MANUAL_LABELS_FILE && !BOILERPLATE_PATH.test(path),
  );
  if (!unrelatedFile) return;
  throw new InputError(
    `Branch ${branch} is not a data branch: it contains ${unrelatedFile.path}. Specify a new branch for the dataset.`,
  );
}
