import { existsSync, mkdirSync, readdirSync, statSync } from 'node:fs';
import path from 'node:path';
import { writeFileAtomically } from '../util/atomic-file.ts';
import { hasErrorCode, InputError, isDiskFullError } from '../util/errors.ts';
import { findWorkTreeRoot, isWorkTreeRoot, protectFromGitClean, readOptionalFile } from './git-protection.ts';

export const DEFAULT_DATASET = '.reviewset';

/** The default dataset is at the root of the enclosing git work tree, if there is one. */
export function findDefaultDataset(): string {
  const workTree = findWorkTreeRoot(process.cwd());
  return workTree ? path.relative('.', path.join(workTree, DEFAULT_DATASET)) || '.' : DEFAULT_DATASET;
}

export const MANUAL_LABELS_FILE = 'triage.ndjson';

export const RUN_FILES = {
  run: 'run.json',
  findings: 'findings.ndjson',
  result: 'result.json',
  patch: 'change.patch',
  prompt: 'prompt.md',
  schema: 'review.schema.json',
  events: 'events.ndjson',
  stderr: 'stderr.log',
} as const;

/** Excluded from digests and from sync. */
export const LOG_FILES: readonly string[] = [RUN_FILES.events, RUN_FILES.stderr];

export function getRunDirectory(dataset: string, runId: string): string {
  return path.join(dataset, 'runs', runId);
}

/** Matches dotfiles, including staging files, and the metadata files of macOS and Windows file managers. */
export const isIgnoredEntry = (name: string): boolean => /^(\.|__MACOSX$|thumbs\.db$|desktop\.ini$)/i.test(name);

/** The sorted names in `directory`, without ignored entries. */
export function listVisibleEntries(directory: string): string[] {
  if (!existsSync(directory)) return [];
  return readdirSync(directory)
    .filter((name) => !isIgnoredEntry(name))
    .sort();
}

export function listVisiblePaths(directory: string): string[] {
  return listVisibleEntries(directory).map((name) => path.join(directory, name));
}

/** Oldest first, as run ids sort by time. A run directory is itself a dataset of one run. */
export function listRunDirectories(dataset: string): string[] {
  const runsDirectory = path.join(dataset, 'runs');
  const runDirectories = listVisibleEntries(runsDirectory).map((name) => runsDirectory + path.sep + name);
  return existsSync(path.join(dataset, RUN_FILES.run)) ? [dataset, ...runDirectories] : runDirectories;
}

export function assertDatasetExists(dataset: string): void {
  if (existsSync(dataset)) {
    if (statSync(dataset).isDirectory()) return;
    throw new InputError(
      `${dataset} is a file, and a dataset is a directory. \`reviewset import run\` adds a zip to one.`,
    );
  }
  throw new InputError(
    `There is no dataset at ${dataset}. Name one with --dataset, or start one with \`reviewset import github\`, \`review\`, \`collect\` or \`sync\`.`,
  );
}

const RECORD_DIRECTORIES = ['runs', 'triage', 'defects', 'aliases', 'missing', 'checkpoints', 'candidates', 'signals'];
const DATASET_ENTRIES = [
  '.gitignore',
  'runs',
  'triage',
  MANUAL_LABELS_FILE,
  'defects',
  'aliases',
  'missing',
  'checkpoints',
  'candidates',
  'signals',
];
/** For read-only commands, so that an unrelated directory is not reported as an empty dataset. */
export function assertIsDataset(dataset: string): void {
  assertDatasetExists(dataset);
  const entries = listVisibleEntries(dataset);
  if (entries.length === 0 || entries.some((name) => name === RUN_FILES.run || DATASET_ENTRIES.includes(name))) return;
  throw new InputError(
    `${dataset} holds no records, only other files. Name the dataset with --dataset; \`reviewset import run\` adds downloaded runs to one.`,
  );
}

const IGNORE_ALL = '*\n';
const IGNORE_DATASET_ENTRIES = DATASET_ENTRIES.map((name) => `/${name}\n`).join('');
/** Entries that commands create in a dataset besides the records. */
const WORKING_ENTRY_PATTERN = /^\.(git|sync|replay|.*\.(tmp|lock))$/;

/** Whether `patterns` is IGNORE_DATASET_ENTRIES, or that list as written by a release with fewer kinds of records. */
function isGeneratedEntryList(patterns: string): boolean {
  const names = patterns.split('\n').filter(Boolean);
  return patterns.startsWith('/.gitignore\n/runs\n') && names.every((name) => DATASET_ENTRIES.includes(name.slice(1)));
}

function containsOnlyDatasetEntries(dataset: string): boolean {
  return readdirSync(dataset).every((name) => DATASET_ENTRIES.includes(name) || WORKING_ENTRY_PATTERN.test(name));
}

/** In a directory that also holds the user's files, those files stay visible in `git status`. */
function writeIgnoreFile(dataset: string): void {
  const patterns = containsOnlyDatasetEntries(dataset) ? IGNORE_ALL : IGNORE_DATASET_ENTRIES;
  writeFileAtomically(path.join(dataset, '.gitignore'), patterns);
}

/**
 * Repairs an empty .gitignore, which a full disk can leave, and protects the records from `git clean`. Applies only to
 * a directory that is identifiable as a dataset, by the content of its .gitignore or by the default name.
 */
export function protectDataset(dataset: string): void {
  try {
    if (isWorkTreeRoot(dataset) || existsSync(path.join(dataset, RUN_FILES.run))) return;
    const ignoreFile = path.join(dataset, '.gitignore');
    const hasDefaultName = path.basename(dataset) === DEFAULT_DATASET;
    const hasOnlyOwnEntries = containsOnlyDatasetEntries(dataset);
    if ((hasOnlyOwnEntries || hasDefaultName) && readOptionalFile(ignoreFile) === '') writeIgnoreFile(dataset);
    const patterns = readOptionalFile(ignoreFile);
    const hasRecords = () => listVisibleEntries(dataset).some((name) => DATASET_ENTRIES.includes(name));
    // Protecting the whole directory hides it from git, so any file of the user's in it must be ignored already.
    const canHideDirectory = hasOnlyOwnEntries
      ? hasDefaultName || patterns === IGNORE_ALL
      : patterns === IGNORE_ALL && hasRecords();
    if (canHideDirectory) {
      protectFromGitClean(dataset);
    } else if (isGeneratedEntryList(patterns ?? '')) {
      if (patterns !== IGNORE_DATASET_ENTRIES) writeFileAtomically(ignoreFile, IGNORE_DATASET_ENTRIES);
      for (const name of RECORD_DIRECTORIES) {
        mkdirSync(path.join(dataset, name), { recursive: true });
        protectFromGitClean(path.join(dataset, name));
      }
    }
  } catch (error) {
    // The dataset is absent or read-only, or a concurrent process has just protected it. Reading must still work.
    const codes = ['ENOENT', 'ENOTDIR', 'EACCES', 'EPERM', 'EROFS', 'ENOTEMPTY', 'EEXIST'];
    if (!hasErrorCode(error, ...codes) && !isDiskFullError(error)) throw error;
  }
}

/** A directory with one of these entries is an existing dataset or has its own ignore rules. */
const INITIALIZED_MARKERS = ['.gitignore', 'runs', RUN_FILES.run];

/** A new dataset ignores itself, so it never shows in `git status`. */
export function prepareDataset(dataset: string): void {
  try {
    mkdirSync(dataset, { recursive: true });
    const isNew = !readdirSync(dataset).some((name) => INITIALIZED_MARKERS.includes(name));
    if (isNew && !isWorkTreeRoot(dataset)) writeIgnoreFile(dataset);
  } catch (error) {
    if (!hasErrorCode(error, 'EEXIST', 'ENOTDIR', 'EACCES', 'EROFS')) throw error;
    throw new InputError(`${dataset} is not a writable directory. Name another with --dataset.`);
  }
  protectDataset(dataset);
}
