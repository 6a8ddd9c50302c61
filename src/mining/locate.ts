// Maps an introducing commit to the change that was reviewed, and carries the defect's path and line to its head.
import { type PatchFile, parseHunkLines, parsePatch } from '../diff/patch.ts';
import { fetchAvailableCommits } from '../git/commits.ts';
import { type Commit, readDiff } from '../git/history.ts';
import { listTreeEntries } from '../git/repository.ts';
import { ReviewFailure } from '../records/reasons.ts';
import type { Candidate } from '../records/types.ts';
import type { MiningContext } from './context.ts';
import type { AnalyzedFix } from './fix-analyzer.ts';
import { buildExcerpt, isCodeLine, listEdits, mapLine } from './fix-diff.ts';
import type { MergedChange } from './merged-changes.ts';
import { isRebasedTogether } from './ranking.ts';

export type LocatedDefect = Pick<Candidate, 'baseSha' | 'headSha' | 'pullRequest' | 'path' | 'line' | 'changePatch'>;

interface Location {
  path: string;
  line: number;
}

function getPullRequestNumber(sha: string, { pullRequests, changes }: MiningContext): number | null {
  return pullRequests?.getPullRequest(sha)?.number ?? changes.get(sha)?.pullRequest ?? null;
}

/** Without pull request numbers, commits of one author that were rebased together count as one pull request. */
export function isSameChange(a: Commit, b: Commit, context: MiningContext): boolean {
  const [first, second] = [a, b].map(({ sha }) => getPullRequestNumber(sha, context));
  if (first || second) return first === second;
  if (context.changes.get(a.sha) === context.changes.get(b.sha)) return true;
  return a.authorEmail === b.authorEmail && isRebasedTogether(a, b);
}

/** The first line of code that `commit` adds to a file of the fix. For a commit to which blame attributes no line. */
function findSharedLocation(commitFiles: readonly PatchFile[], fix: AnalyzedFix): Location | null {
  const file = commitFiles.find(
    ({ path, status }) => status !== 'deleted' && fix.tracedFiles.some((traced) => traced.file.oldPath === path),
  );
  const firstLine = file?.hunks.flatMap(parseHunkLines).find(({ kind, text }) => kind === 'added' && isCodeLine(text));
  return file ? { path: file.path, line: firstLine?.newLine ?? Math.max(1, file.hunks[0]?.newStart ?? 1) } : null;
}

/** Returns null if `toSha` lacks the file. `toSha` may be a pull request head that is outside the history. */
async function translateLocation(location: Location, fromSha: string, toSha: string, context: MiningContext) {
  const { repository, gitOptions, graph } = context;
  if (fromSha === toSha) return { ...location, isExact: true };
  if (!graph.has(toSha)) {
    const [entry] = await listTreeEntries(repository, toSha, gitOptions.signal, location.path);
    if (!entry) return null;
    await repository.fetchMissingObjects([entry.blob], gitOptions.signal);
  }
  const readFile = async (...pathspec: string[]): Promise<PatchFile | undefined> =>
    parsePatch(await readDiff(['-U0', fromSha, toSha, '--', ...pathspec], gitOptions)).find(
      ({ oldPath }) => oldPath === location.path,
    );
  let file = await readFile(location.path);
  // A pathspec hides the new name of a renamed file.
  if (file?.status === 'deleted') file = await readFile();
  if (file?.status === 'deleted') return null;
  return { path: file?.path ?? location.path, ...mapLine(file ? listEdits(file) : [], location.line) };
}

/** The commits that reviewers saw, in order of preference: those of stored runs, then the pull request's final head. */
export function listReviewedRanges(sha: string, context: MiningContext): { baseSha: string; headSha: string }[] {
  const number = getPullRequestNumber(sha, context);
  const pullRequest = context.pullRequests?.getPullRequest(sha);
  return [...((number && context.reviewedPushes.get(number)) || []), ...(pullRequest ? [pullRequest] : [])];
}

/** Fetches the reviewed commits of `shas` that the clone lacks, and returns all that are available. */
export async function fetchReviewedCommits(shas: readonly string[], context: MiningContext): Promise<Set<string>> {
  const commits = shas
    .flatMap((sha) => listReviewedRanges(sha, context))
    .flatMap(({ baseSha, headSha }) => [baseSha, headSha]);
  if (commits.length === 0) return new Set();
  return fetchAvailableCommits(context.repository, commits, context.gitOptions.signal).catch((error) => {
    if (!(error instanceof ReviewFailure)) throw error;
    throw new ReviewFailure(
      error.code,
      `The clone lacks reviewed commits of merged pull requests. ${error.message}. Check that \`git fetch origin\` works, and run the command again.`,
    );
  });
}

/**
 * Chooses the first reviewed range that has the defect's line unchanged, or else the change as it was merged. Returns
 * null for a root commit, which is no change.
 */
export async function locateDefect(
  fix: AnalyzedFix,
  commit: Commit,
  availableShas: ReadonlySet<string>,
  context: MiningContext,
): Promise<LocatedDefect | null> {
  const { gitOptions, graph, changes } = context;
  const merged = changes.get(commit.sha) as MergedChange;
  const [parentSha] = commit.parents;
  if (!merged.baseSha || !parentSha) return null;
  const blamedLine = fix.evidence.get(commit.sha)?.location;
  const commitFiles = parsePatch(
    await readDiff([parentSha, commit.sha, '--', ...(blamedLine ? [blamedLine.path] : [])], gitOptions),
  );
  const origin = blamedLine ?? findSharedLocation(commitFiles, fix);
  const finalHeadSha = context.pullRequests?.getPullRequest(commit.sha)?.headSha;
  const mergedRange = { baseSha: merged.baseSha, headSha: merged.headSha };
  const reviewedRanges = listReviewedRanges(commit.sha, context).filter(
    ({ baseSha, headSha }) => availableShas.has(baseSha) && availableShas.has(headSha),
  );
  for (const range of [...reviewedRanges, mergedRange]) {
    const { baseSha, headSha } = range;
    const location = origin && (await translateLocation(origin, commit.sha, headSha, context));
    // Without a line, only the final head is known to have the defect.
    if (range !== mergedRange && !(origin ? location?.isExact : headSha === finalHeadSha)) continue;
    const isCommitItself = baseSha === parentSha && headSha === commit.sha;
    const canDiffRange = location && !isCommitItself && (graph.has(baseSha) || graph.has(headSha));
    const files = canDiffRange
      ? parsePatch(await readDiff([`${baseSha}...${headSha}`, '--', location.path], gitOptions))
      : commitFiles.filter(({ path }) => !location || path === location.path);
    const { path = null, line = null } = location ?? {};
    const pullRequest = getPullRequestNumber(commit.sha, context);
    return { baseSha, headSha, pullRequest, path, line, changePatch: buildExcerpt(files, line) };
  }
  return null;
}
