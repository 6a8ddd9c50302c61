// Resolves the references in a fix's message to ancestors of the fix.
import { type Commit, collectAncestors } from '../git/history.ts';
import type { MiningContext } from './context.ts';
import type { AnalyzedFix } from './fix-analyzer.ts';
import { parseReferences, type Reference } from './fix-message.ts';

export type ResolvedReference = Reference & { commit: Commit };

function findUniqueCommit({ graph }: MiningContext, isMatch: (commit: Commit) => boolean): Commit | undefined {
  const matches = [...graph.values()].filter(isMatch);
  return matches.length === 1 ? matches[0] : undefined;
}

/** Of the commits of a pull request, prefers the one that blame ranks highest. */
async function resolvePullRequest(
  number: number,
  fix: AnalyzedFix,
  context: MiningContext,
): Promise<Commit | undefined> {
  const { graph, changes, pullRequests } = context;
  await pullRequests?.loadCommits(fix.suspects.map(({ commit }) => commit.sha));
  const isInPullRequest = ({ sha }: Commit): boolean =>
    (pullRequests?.getPullRequest(sha)?.number ?? changes.get(sha)?.pullRequest) === number;
  return (
    fix.suspects.map(({ commit }) => commit).find(isInPullRequest) ??
    [...graph.values()].find(isInPullRequest) ??
    graph.get((await pullRequests?.fetchMergeCommit(number)) ?? '')
  );
}

/** Omits a reference that is ambiguous, names another repository's pull request, or is no ancestor of the fix. */
export async function resolveReferences(fix: AnalyzedFix, context: MiningContext): Promise<ResolvedReference[]> {
  const { graph, repositoryName } = context;
  const resolved = new Map<string, ResolvedReference>();
  for (const reference of parseReferences(fix.message)) {
    const { target, repository, subject } = reference;
    const isForeign = repository !== null && repository.toLowerCase() !== repositoryName?.toLowerCase();
    if (typeof target === 'number' && isForeign) continue;
    const commit =
      typeof target === 'number'
        ? await resolvePullRequest(target, fix, context)
        : (findUniqueCommit(context, ({ sha }) => sha.startsWith(target)) ??
          findUniqueCommit(context, (other) => other.subject === subject));
    const isAncestor = commit && collectAncestors(graph, fix.commit.parents, commit.index).has(commit.sha);
    if (isAncestor && !resolved.has(commit.sha)) resolved.set(commit.sha, { ...reference, commit });
  }
  return [...resolved.values()];
}
