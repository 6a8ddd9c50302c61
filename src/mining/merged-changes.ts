// Partitions a history into the changes that were reviewed, from the commit graph alone.
import type { Commit, CommitGraph } from '../git/history.ts';

/** A merged branch, or else a single commit: a squashed pull request, a rebased commit or a direct push. */
export interface MergedChange {
  /** Null for a root commit. */
  baseSha: string | null;
  headSha: string;
  pullRequest: number | null;
}

/** A larger merge is a release or a long-lived branch, which nobody reviewed as one change. */
const MAX_BRANCH_COMMITS = 50;

function parsePullRequestNumber(subject: string): number | null {
  const [, merged, squashed] = /^Merge pull request #(\d{1,9})\b|\(#(\d{1,9})\)$/.exec(subject) ?? [];
  return Number(merged ?? squashed) || null;
}

/** Maps every commit that `tips` reach to its change. A merge commit maps to the change that it merges. */
export function mapMergedChanges(graph: CommitGraph, tips: readonly string[]): Map<string, MergedChange> {
  const changes = new Map<string, MergedChange>();
  /** Assigns the unassigned first-parent chain from `tip`. Returns the merges on it, the newest first. */
  const assignChain = (tip: string, branch: MergedChange | null): Commit[] => {
    const chain: Commit[] = [];
    for (let commit = graph.get(tip); commit && !changes.has(commit.sha); commit = graph.get(commit.parents[0] ?? '')) {
      chain.push(commit);
    }
    const isOneChange = branch && chain.length <= MAX_BRANCH_COMMITS && chain.at(-1)?.parents.length !== 0;
    for (const { sha, parents, subject } of chain) {
      const ownChange = {
        baseSha: parents[0] ?? null,
        headSha: parents[1] ?? sha,
        pullRequest: parsePullRequestNumber(subject),
      };
      // `git pull` makes earlier pull requests the second parent of a merge. They stay separate changes.
      const isOwnPullRequest = ownChange.pullRequest !== null && (parents.length > 1 || !branch?.pullRequest);
      changes.set(sha, isOneChange && !isOwnPullRequest ? branch : ownChange);
    }
    return chain.filter(({ parents }) => parents.length > 1);
  };
  for (const tip of tips) {
    // The oldest merge goes first, so that a commit belongs to the merge that first brought it in.
    const merges = assignChain(tip, null);
    for (let merge = merges.pop(); merge; merge = merges.pop()) {
      const change = changes.get(merge.sha) as MergedChange;
      for (const [index, parent] of merge.parents.slice(1).entries()) {
        for (const nested of assignChain(parent, index === 0 ? change : { ...change, headSha: parent }))
          merges.push(nested);
      }
    }
  }
  return changes;
}
