import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import path from 'node:path';
import {
  isIgnoredEntry,
  MANUAL_LABELS_FILE,
  openDataset,
  parseValidRun,
  RUN_FILES,
  type RunFiles,
  readRunFiles,
} from '../dataset/index.ts';
import { captureInputError, InputError } from '../util/errors.ts';

interface RunImportResult {
  added: number;
  /** Already in the dataset. */
  present: number;
  faults: string[];
}

type RunReader = () => RunFiles;

async function openZipRuns(file: string): Promise<RunReader[]> {
  const { assertZipSize, listRunsInZip } = await import('../dataset/run-zip.ts');
  assertZipSize(file, statSync(file).size);
  return (await listRunsInZip(readFileSync(file), file)).map(({ read }) => read);
}

/** Yields run directories and `reviewset*.zip` files, ignoring other artifacts from `gh run download`. */
function* findRunsInDirectory(directory: string): Generator<{ location: string; isZip: boolean }> {
  const entries = readdirSync(directory, { withFileTypes: true }).filter(({ name }) => !isIgnoredEntry(name));
  if (entries.some(({ name }) => name === RUN_FILES.run)) {
    yield { location: directory, isZip: false };
    // A run directory that was used as a dataset can contain further runs.
    if (entries.some((entry) => entry.name === 'runs' && entry.isDirectory()))
      yield* findRunsInDirectory(path.join(directory, 'runs'));
    return;
  }
  for (const entry of entries) {
    const location = path.join(directory, entry.name);
    if (entry.isDirectory()) yield* findRunsInDirectory(location);
    else if (entry.isFile() && /^reviewset.*\.zip$/i.test(entry.name)) yield { location, isZip: true };
  }
}

function findRunCandidates(inputPath: string): Iterable<{ location: string; isZip: boolean }> {
  if (statSync(inputPath).isDirectory()) return findRunsInDirectory(inputPath);
  return path.basename(inputPath) === RUN_FILES.run
    ? findRunsInDirectory(path.dirname(inputPath))
    : [{ location: inputPath, isZip: true }];
}

/** Other tools also write run.json. A damaged reviewset run is recognized by its directory name, files or content. */
function isThirdPartyRun(directory: string): boolean {
  const runFileNames = [RUN_FILES.findings, RUN_FILES.patch, RUN_FILES.schema];
  if (path.basename(directory).startsWith('reviewset')) return false;
  if (runFileNames.some((name) => existsSync(path.join(directory, name)))) return false;
  return !readFileSync(path.join(directory, RUN_FILES.run)).includes('reviewset');
}

/** Labels are never imported with a run, because an untrusted artifact could contain forged ones. */
function warnAboutSkippedLabels(directory: string, dataset: string, notify: (message: string) => void): void {
  const labels = [MANUAL_LABELS_FILE, 'triage', 'defects', 'aliases']
    .map((name) => path.join(directory, name))
    .filter(existsSync);
  if (labels.length === 0) return;
  notify(
    `Only runs are imported, not the labels in ${labels.join(', ')}. To keep them, copy the directories into ${dataset}, and pass ${MANUAL_LABELS_FILE} to \`reviewset import triage\`.`,
  );
}

/** Imports every valid run under `paths`. An invalid run is listed in `faults` and does not stop the import. */
export async function importRuns(
  datasetDirectory: string,
  paths: readonly string[],
  notify: (message: string) => void = () => {},
): Promise<RunImportResult> {
  const missingPath = paths.find((inputPath) => !existsSync(inputPath));
  if (missingPath) throw new InputError(`There is no file or directory at ${missingPath}.`);
  const dataset = openDataset(datasetDirectory);
  const result: RunImportResult = { added: 0, present: 0, faults: [] };
  const recordError = (message: string): void => void result.faults.push(message);
  const importRun = (readFiles: RunReader): void => {
    captureInputError(() => {
      const files = readFiles();
      result[dataset.addRun(parseValidRun(files), files) ? 'added' : 'present']++;
    }, recordError);
  };
  const countProcessed = (): number => result.added + result.present + result.faults.length;
  for (const inputPath of paths) {
    const previousCount = countProcessed();
    const directories = new Set([path.join(inputPath, '.')]);
    for (const { location, isZip } of findRunCandidates(inputPath)) {
      if (!isZip) directories.add(path.join(location, '.'));
      try {
        if (isZip) (await openZipRuns(location)).forEach(importRun);
        else if (!isThirdPartyRun(location)) importRun(() => readRunFiles(location, { logs: true, isDataset: true }));
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        recordError(error.message);
      }
    }
    if (countProcessed() === previousCount)
      recordError(`${inputPath} contains no run: no reviewset run.json was found.`);
    else for (const directory of directories) warnAboutSkippedLabels(directory, datasetDirectory, notify);
  }
  return result;
}
