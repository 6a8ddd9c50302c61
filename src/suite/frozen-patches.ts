import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { readRunPatch, readRunRecord } from '../dataset/index.ts';
import { createExclusionMatcher, isDefaultExclusion } from '../diff/exclude.ts';
import type { CommitDiff, DiffOptions } from '../git/commit-diff.ts';
import { findLocalCommits, findReachableCommits } from '../git/pushed-commits.ts';
import { readRemoteConfig } from '../git/remotes.ts';
import { computeSha256 } from '../records/ids.ts';
import { ReviewFailure } from '../records/reasons.ts';
import { type FileCoverage, SCHEMA_VERSION } from '../records/types.ts';
import { writeFileAtomically } from '../util/atomic-file.ts';
import { hasErrorCode, InputError } from '../util/errors.ts';
import type { Host } from '../util/host.ts';
import { type DiffRequest, GitPatchLoader } from './git-patch-loader.ts';
import type { RepositoryPool } from './repository-pool.ts';
import type { Case, CommitRange } from './suite-file.ts';

/** A patch file, with the metadata needed to match it against a reviewer's diff options. */
export interface StoredPatch extends Omit<CommitDiff, 'patch'> {
  contextLines: number;
  patchSha256: string;
  file: string;
}

const DIRECTORY_NAME = 'frozen-patches';
const RESTORE_HINT = 'Restore it from version control, or delete the frozen patches of this case and freeze it again.';

/** Returns the patch of the run in `directory`, or null if it is absent or does not match `patchSha256`. */
export function readVerifiedPatch(directory: string): StoredPatch | null {
  const run = readRunRecord(directory);
  const { baseSha, headSha, diffBaseSha, diffMode, patchSha256, coverage } = run;
  const importedPatch = run.imported?.review?.patch;
  const contextLines = importedPatch?.contextLines ?? run.reviewer.config['context-lines'];
  if (!baseSha || !headSha || !diffBaseSha || !diffMode || !patchSha256) return null;
  if (typeof contextLines !== 'number') return null;
  const patch = readRunPatch(directory);
  if (!patch || computeSha256(patch.content) !== patchSha256) return null;
  const leftOut =
    importedPatch?.leftOut ?? coverage.filter(({ state, reason }) => state !== 'reviewed' || reason !== null);
  return { baseSha, headSha, diffBaseSha, diffMode, leftOut, contextLines, patchSha256, file: patch.file };
}

/** The coverage `reason` with which release 1.0.0 left a UTF-16 file out of a patch. */
const FORMER_UTF16_REASON = 'UTF-16 text';

/** The files that `stored` lacks and that git would give a reviewer with `options`. */
function getOmittedFiles({ leftOut }: StoredPatch, options: DiffOptions): FileCoverage[] {
  const omitted = leftOut.filter(({ state, reason }) => state === 'excluded' || reason === FORMER_UTF16_REASON);
  const getExclusion = omitted.length > 0 ? createExclusionMatcher(options.exclude) : null;
  return omitted.filter(({ path }) => !getExclusion?.(path));
}

/** True if `stored` fits `options`, or would fit under the defaults of the release that stored it. */
export function isUsableWithoutGit(stored: StoredPatch, options: DiffOptions): boolean {
  const isOmittedByDefault = ({ state, reason }: FileCoverage): boolean =>
    state !== 'excluded' || isDefaultExclusion(reason ?? '', options.exclude);
  return (
    !getPatchMismatch({ ...stored, leftOut: [] }, options) && getOmittedFiles(stored, options).every(isOmittedByDefault)
  );
}

/**
 * Describes how `stored` differs from the patch that git would produce for `options`, or returns null if it matches.
 * Additional exclusions in `options` are not a mismatch, because the pipeline applies them to a stored patch too.
 */
export function getPatchMismatch(stored: StoredPatch, options: DiffOptions): string | null {
  if (stored.diffMode !== options['diff-mode']) return `has \`diff-mode: ${stored.diffMode}\``;
  if (stored.contextLines !== options['context-lines']) return `has \`context-lines: ${stored.contextLines}\``;
  const [omitted] = getOmittedFiles(stored, options);
  return omitted ? `excludes ${JSON.stringify(omitted.path)}` : null;
}

export function readStoredPatch({ file, contextLines: _, patchSha256, ...metadata }: StoredPatch): CommitDiff {
  const patch = existsSync(file) ? readFileSync(file) : null;
  if (patch && computeSha256(patch) === patchSha256) return { ...metadata, patch };
  throw new InputError(`${file} ${patch ? 'does not match its patchSha256' : 'is missing'}. ${RESTORE_HINT}`);
}

/**
 * The frozen-patches directory next to a suite file. File names derive from commit SHAs, so they remain valid when the
 * suite is copied or renamed.
 */
export class FrozenPatches {
  readonly directory: string;
  #isPrepared = false;

  constructor(suiteFile: string) {
    this.directory = path.join(path.dirname(suiteFile), DIRECTORY_NAME);
  }

  /** Returns one patch per frozen set of diff options. */
  listPatches(commits: CommitRange): StoredPatch[] {
    const index = this.#getFilePath(commits, 'json');
    try {
      const { schemaVersion, patches } = JSON.parse(readFileSync(index, 'utf8'));
      if (schemaVersion > SCHEMA_VERSION) throw new InputError(`${index} is from a later release. Upgrade reviewset.`);
      return patches.map((entry: Omit<StoredPatch, 'file'>): StoredPatch => {
        if (entry.baseSha !== commits.base || entry.headSha !== commits.head)
          throw new TypeError('baseSha or headSha does not match the case.');
        return { ...entry, leftOut: [...entry.leftOut], file: this.#getPatchPath(commits, entry.patchSha256) };
      });
    } catch (error) {
      if (hasErrorCode(error, 'ENOENT')) return [];
      throw error instanceof TypeError || error instanceof SyntaxError
        ? new InputError(`${index} is damaged. ${RESTORE_HINT}`)
        : error;
    }
  }

  addPatch({ patch, ...metadata }: CommitDiff, contextLines: number): void {
    const commits = { base: metadata.baseSha, head: metadata.headSha };
    const patchSha256 = computeSha256(patch);
    const patches = [
      ...this.listPatches(commits).map(({ file: _, ...entry }) => entry),
      { ...metadata, contextLines, patchSha256 },
    ];
    if (!this.#isPrepared) this.#prepareDirectory();
    writeFileAtomically(this.#getPatchPath(commits, patchSha256), patch);
    const index = JSON.stringify({ schemaVersion: SCHEMA_VERSION, patches }, null, 2);
    writeFileAtomically(this.#getFilePath(commits, 'json'), `${index}\n`);
  }

  #prepareDirectory(): void {
    this.#isPrepared = true;
    mkdirSync(this.directory, { recursive: true });
    // Disable line-ending conversion, and override any `*.patch` ignore rule in a parent directory.
    writeFileSync(path.join(this.directory, '.gitattributes'), '* linguist-generated\n*.patch -text -diff\n');
    writeFileSync(path.join(this.directory, '.gitignore'), '!*.patch\n');
  }

  #getPatchPath(commits: CommitRange, patchSha256: string): string {
    return this.#getFilePath(commits, `${patchSha256.replace(/\W/g, '').slice(0, 8)}.patch`);
  }

  #getFilePath({ base, head }: CommitRange, extension: string): string {
    return path.join(this.directory, `${base.slice(0, 12)}-${head.slice(0, 12)}.${extension}`);
  }
}

interface FreezeCandidate {
  case: Case;
  /** Runs whose patches can be frozen without git. */
  runDirectories: readonly string[];
  /** The commits are known to be pushed, even if no branch contains them any more. */
  isOnGitHub?: boolean;
}

interface FreezeContext {
  frozen: FrozenPatches;
  /** The distinct diff options of the suite's reviewers. */
  diffOptions: readonly DiffOptions[];
  /** Null with --offline. */
  repositories: RepositoryPool | null;
  signal: AbortSignal;
}

/** Freezes matching patches from stored runs. Returns the diffs that must come from git. */
function freezeFromRuns(
  { case: suiteCase, runDirectories }: FreezeCandidate,
  { frozen, diffOptions }: FreezeContext,
): DiffRequest[] {
  const lacksPatch = (options: DiffOptions): boolean =>
    frozen.listPatches(suiteCase).every((stored) => getPatchMismatch(stored, options));
  const freezePatch = (stored: StoredPatch): void =>
    frozen.addPatch({ ...readStoredPatch(stored), baseSha: suiteCase.base }, stored.contextLines);
  let unmatchedOptions = diffOptions.filter(lacksPatch);
  let fallbackPatch: StoredPatch | undefined;
  for (const directory of runDirectories) {
    if (unmatchedOptions.length === 0) return [];
    const stored = readVerifiedPatch(directory);
    fallbackPatch ??= stored ?? undefined;
    if (!stored || unmatchedOptions.every((options) => getPatchMismatch(stored, options))) continue;
    freezePatch(stored);
    unmatchedOptions = unmatchedOptions.filter((options) => getPatchMismatch(stored, options));
  }
  // Keep a mismatched patch too: if the commits are unavailable, a reviewer can be configured to match it.
  if (fallbackPatch && frozen.listPatches(suiteCase).length === 0) freezePatch(fallbackPatch);
  return unmatchedOptions.map((options) => ({ case: suiteCase, options }));
}

/** Returns an error message for each case that still lacks a patch for at least one reviewer. */
export async function freezeCases(
  candidates: readonly FreezeCandidate[],
  context: FreezeContext,
): Promise<Map<Case, string>> {
  const { frozen, repositories, signal } = context;
  const requests = candidates.flatMap((candidate) => freezeFromRuns(candidate, context));
  const requiresGit = (request: DiffRequest): boolean =>
    !frozen.listPatches(request.case).some((stored) => isUsableWithoutGit(stored, request.options));
  if (!repositories) {
    return new Map(
      requests
        .filter(requiresGit)
        .map((request) => [request.case, 'No stored run has a patch with matching diff options.']),
    );
  }
  const git = new GitPatchLoader(repositories, requests, signal);
  const errors = new Map<Case, string>();
  const outcomes = await Promise.allSettled(
    requests.map(async (request) => {
      try {
        frozen.addPatch(await git.loadPatch(request), request.options['context-lines']);
      } catch (error) {
        if (!(error instanceof ReviewFailure)) throw error;
        if (requiresGit(request)) errors.set(request.case, error.message);
      }
    }),
  );
  for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
  return errors;
}

// Frozen patches are committed with their suite. Those of unpushed commits are git-ignored, so that a push of the
// suite does not publish a commit that was amended away.

const getIgnorePattern = ({ base, head }: Case): string => `/${base.slice(0, 12)}-${head.slice(0, 12)}.*`;

export function readIgnorePatterns(frozenDirectory: string): Set<string> {
  const file = path.join(frozenDirectory, '.gitignore');
  const lines = existsSync(file) ? readFileSync(file, 'utf8').split(/\r?\n/) : [];
  return new Set(lines.filter((line) => line.startsWith('/')));
}

/** The commits of `cases` that the repository at `directory` contains, each with whether it was pushed from there. */
async function getPushStates(directory: string, cases: readonly Case[], host: Host): Promise<Map<string, boolean>> {
  if (!existsSync(directory)) return new Map();
  const commits = await findLocalCommits(
    directory,
    cases.flatMap(({ base, head }) => [base, head]),
    host,
  );
  const remoteNames = [...(await readRemoteConfig(directory, host)).remotes.keys()];
  const pushed = new Set(await findReachableCommits(directory, commits, { remoteNames }, host));
  return new Map(commits.map((commit) => [commit, pushed.has(commit)]));
}

/** Rewrites the .gitignore of `frozenDirectory`, whose patterns were `previousPatterns`. Returns the ignored cases. */
export async function ignoreUnpushedPatches(
  frozenDirectory: string,
  previousPatterns: ReadonlySet<string>,
  candidates: readonly FreezeCandidate[],
  host: Host,
): Promise<Case[]> {
  if (!existsSync(frozenDirectory)) return [];
  const getDirectory = ({ repository }: Case): string => (repository.kind === 'path' ? repository.directory : '.');
  const cases = candidates.map((candidate) => candidate.case);
  const pushStates = new Map<string, Map<string, boolean>>();
  for (const directory of new Set(cases.map(getDirectory))) {
    pushStates.set(directory, await getPushStates(directory, cases, host));
  }
  const isUnpushed = ({ case: suiteCase, runDirectories, isOnGitHub }: FreezeCandidate): boolean => {
    const runs = runDirectories.map((directory) => readRunRecord(directory));
    if (isOnGitHub || runs.some(({ trigger, repositoryVisibility }) => trigger || repositoryVisibility)) return false;
    // A commit that this machine lacks came from a remote, unless it was reviewed or ignored here and then pruned.
    const wasLocal = previousPatterns.has(getIgnorePattern(suiteCase)) || runs.some(({ replay }) => !replay);
    return [suiteCase.base, suiteCase.head].some(
      (commit) => !(pushStates.get(getDirectory(suiteCase))?.get(commit) ?? !wasLocal),
    );
  };
  const unpushedCases = candidates.filter(isUnpushed).map((candidate) => candidate.case);
  const patterns = new Set(previousPatterns);
  for (const suiteCase of cases) patterns.delete(getIgnorePattern(suiteCase));
  for (const suiteCase of unpushedCases) patterns.add(getIgnorePattern(suiteCase));
  writeFileSync(path.join(frozenDirectory, '.gitignore'), `${['!*.patch', ...patterns].join('\n')}\n`);
  return unpushedCases;
}
