// The merged pull request that brought each commit into a repository.
import type { GitHubClient } from './client.ts';
import { GraphQLError, queryGraphQL, queryWithPageReduction } from './graphql.ts';
import { splitRepositoryName } from './repository.ts';

export interface MergedPullRequest {
  number: number;
  baseSha: string;
  headSha: string;
  closesBugIssue: boolean;
}

interface IssueNode {
  labels: { nodes: { name: string }[] } | null;
  issueType?: { name: string } | null;
}

interface PullRequestNode {
  number: number;
  mergedAt: string | null;
  baseRefOid: string;
  headRefOid: string;
  baseRepository: { nameWithOwner: string } | null;
  closingIssuesReferences: { nodes: (IssueNode | null)[] } | null;
}

interface CommitQueryData {
  repository: { nameWithOwner: string } & Record<
    `c${number}`,
    { associatedPullRequests?: { nodes: PullRequestNode[] } } | null
  >;
}

const COMMITS_PER_QUERY = 50;
const BUG_LABEL = /(?<!not[ -]a[ -])\b(bugs?|defect|regression)\b/i;

export function buildCommitQuery(shas: readonly string[], hasIssueTypes = true): string {
  return `query CommitPullRequests($owner: String!, $repo: String!) {
    repository(owner: $owner, name: $repo) {
      nameWithOwner
      ${shas.map((sha, index) => `c${index}: object(oid: "${sha}") { ...PullRequests }`).join('\n')}
    }
  }
  fragment PullRequests on Commit {
    associatedPullRequests(first: 5) {
      nodes {
        number mergedAt baseRefOid headRefOid baseRepository { nameWithOwner }
        closingIssuesReferences(first: 3) { nodes { labels(first: 20) { nodes { name } } ${hasIssueTypes ? 'issueType { name }' : ''} } }
      }
    }
  }`;
}

export const MERGE_COMMIT_QUERY = `query MergeCommit($owner: String!, $repo: String!, $number: Int!) {
  repository(owner: $owner, name: $repo) { pullRequest(number: $number) { mergeCommit { oid } } }
}`;

/** A commit is also in every later release pull request, so the first one to be merged is its own. */
function selectPullRequest(nodes: readonly PullRequestNode[], repository: string): MergedPullRequest | null {
  const [node] = nodes
    .filter(({ mergedAt, baseRepository }) => mergedAt && baseRepository?.nameWithOwner === repository)
    .sort((a, b) => String(a.mergedAt).localeCompare(String(b.mergedAt)));
  if (!node) return null;
  const closesBugIssue = (node.closingIssuesReferences?.nodes ?? [])
    .flatMap((issue) => [issue?.issueType, ...(issue?.labels?.nodes ?? [])])
    .some((category) => category && BUG_LABEL.test(category.name));
  return { number: node.number, baseSha: node.baseRefOid, headSha: node.headRefOid, closesBugIssue };
}

export class PullRequestLookup {
  readonly #github: GitHubClient;
  readonly #variables: { owner: string; repo: string };
  readonly #bySha = new Map<string, MergedPullRequest | null>();
  #hasIssueTypes = true;

  constructor(github: GitHubClient, repository: string) {
    this.#github = github;
    this.#variables = splitRepositoryName(repository);
  }

  /** Null unless `loadCommits` found one. */
  getPullRequest(sha: string): MergedPullRequest | null {
    return this.#bySha.get(sha) ?? null;
  }

  /** Omits `issueType` once the server has rejected it, as an Enterprise Server without issue types does. */
  async #queryCommits(shas: readonly string[]): Promise<CommitQueryData> {
    const hasIssueTypes = this.#hasIssueTypes;
    try {
      return await queryGraphQL(this.#github, buildCommitQuery(shas, hasIssueTypes), this.#variables);
    } catch (error) {
      if (!(hasIssueTypes && error instanceof GraphQLError && error.kind === 'schema')) throw error;
      this.#hasIssueTypes = false;
      return this.#queryCommits(shas);
    }
  }

  /** `shas` must be full SHAs. */
  async loadCommits(shas: readonly string[]): Promise<void> {
    const pendingShas = [...new Set(shas)].filter((sha) => !this.#bySha.has(sha));
    while (pendingShas.length > 0) {
      await queryWithPageReduction(COMMITS_PER_QUERY, async (pageSize) => {
        const { repository } = await this.#queryCommits(pendingShas.slice(0, pageSize));
        for (const [index, sha] of pendingShas.splice(0, pageSize).entries()) {
          const nodes = repository[`c${index}`]?.associatedPullRequests?.nodes ?? [];
          this.#bySha.set(sha, selectPullRequest(nodes, repository.nameWithOwner));
        }
      });
    }
  }

  /** Null if `number` is an issue, or a pull request that was not merged. */
  async fetchMergeCommit(number: number): Promise<string | null> {
    type Data = { repository: { pullRequest: { mergeCommit: { oid: string } | null } | null } };
    try {
      const { repository } = await queryGraphQL<Data>(this.#github, MERGE_COMMIT_QUERY, { ...this.#variables, number });
      return repository.pullRequest?.mergeCommit?.oid ?? null;
    } catch (error) {
      if (error instanceof GraphQLError && error.kind === 'not-found') return null;
      throw error;
    }
  }
}
