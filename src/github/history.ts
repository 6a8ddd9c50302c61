// Reads past pull requests with their reviews, threads and comments.
import { type GitHubClient, GitHubError, PAGE_SIZE } from './client.ts';
import {
  type Connection,
  canRetrySmaller,
  GraphQLError,
  iterateConnection,
  queryGraphQL,
  queryWithPageReduction,
} from './graphql.ts';
import {
  HISTORY_QUERIES,
  type MergedPullRequestNode,
  type PullRequestNode,
  type PullRequestStub,
} from './history-queries.ts';
import { type GitHubRepository, parseTimestamp } from './repository.ts';

/** Pull requests per query. With NESTED_PAGE_SIZE threads each, a query costs 6 points of the hourly rate limit. */
const MAX_BATCH_SIZE = 10;
const NESTED_PAGE_SIZE = 50;

function iteratePullRequests<Node>({ github, repo }: GitHubRepository, query: string): AsyncGenerator<Node> {
  type Data = { repository: { page: Connection<Node> } };
  return iterateConnection(
    async (page) => (await queryGraphQL<Data>(github, query, { ...repo, ...page })).repository.page,
    PAGE_SIZE,
  );
}

/** Yields all pull requests, most recently updated first. */
export const listPullRequests = (repository: GitHubRepository): AsyncGenerator<PullRequestStub> =>
  iteratePullRequests(repository, HISTORY_QUERIES.pullRequestStubs);

/** Yields the merged pull requests, most recently merged first. */
export async function* listMergedPullRequests(repository: GitHubRepository): AsyncGenerator<MergedPullRequestNode> {
  // GitHub sorts only by `updatedAt`, which is an upper bound on the `mergedAt` of every later node.
  const buffered: MergedPullRequestNode[] = [];
  for await (const node of iteratePullRequests<MergedPullRequestNode>(repository, HISTORY_QUERIES.mergedPullRequests)) {
    buffered.push(node);
    buffered.sort((a, b) => Date.parse(b.mergedAt) - Date.parse(a.mergedAt));
    while (buffered[0] && buffered[0].mergedAt >= node.updatedAt) yield buffered.shift() as MergedPullRequestNode;
  }
  yield* buffered;
}

/** Whether the base branch changed after `timestamp`. GitHub keeps no commit of the former base branch. */
export function isRetargetedAfter(
  node: Pick<MergedPullRequestNode, 'timelineItems'>,
  timestamp: string | null,
): boolean {
  return node.timelineItems.nodes.some(
    ({ retargetedAt }) => retargetedAt && Date.parse(retargetedAt) > parseTimestamp(timestamp),
  );
}

/** Appends the remaining pages to `connection`, which belongs to the node `id`. */
export async function completeConnection<Node>(
  github: GitHubClient,
  queryName: keyof typeof HISTORY_QUERIES,
  id: string,
  connection: Connection<Node>,
): Promise<void> {
  if (!connection.pageInfo.hasNextPage) return;
  type Data = { node: { page: Connection<Node> } };
  const nodes = iterateConnection(
    async (page) => (await queryGraphQL<Data>(github, HISTORY_QUERIES[queryName], { id, ...page })).node.page,
    PAGE_SIZE,
    connection.pageInfo.endCursor,
  );
  for await (const node of nodes) connection.nodes.push(node);
}

async function completePullRequest(github: GitHubClient, node: PullRequestNode): Promise<void> {
  for (const name of ['reviews', 'comments', 'reviewThreads', 'reactions', 'commits', 'timelineItems'] as const) {
    await completeConnection<unknown>(github, name, node.id, node[name]);
  }
  for (const { id, comments } of node.reviewThreads.nodes) {
    await completeConnection(github, 'threadComments', id, comments);
  }
}

export type PullRequestResult =
  { stub: PullRequestStub; node: PullRequestNode } | { stub: PullRequestStub; error: Error };

const isPullRequestError = (error: unknown): error is Error =>
  canRetrySmaller(error) || (error instanceof GraphQLError && error.kind === 'not-found');

/** After this many consecutive pull requests fail with status 502 or 504, the cause is an outage and not their size. */
const MAX_CONSECUTIVE_GATEWAY_ERRORS = 3;

/** Reads pull requests in batches whose size halves after a failed query, and grows by one after a successful one. */
export class PullRequestReader {
  readonly #github: GitHubClient;
  #batchSize = MAX_BATCH_SIZE;
  #gatewayErrorCount = 0;

  constructor(github: GitHubClient) {
    this.#github = github;
  }

  /**
   * Yields a result for each of `stubs`, in order, with every connection complete. Throws on an error that is not
   * specific to one pull request, such as a rate limit. Sequential, as GitHub's secondary rate limits require.
   */
  async *readPullRequests(stubs: readonly PullRequestStub[]): AsyncGenerator<PullRequestResult> {
    for (let offset = 0; offset < stubs.length; ) {
      const batch = stubs.slice(offset, offset + this.#batchSize);
      try {
        const nodes = await this.#readBatch(batch);
        this.#batchSize = Math.min(MAX_BATCH_SIZE, this.#batchSize + 1);
        this.#gatewayErrorCount = 0;
        yield* batch.map((stub, index) => ({ stub, node: nodes[index] as PullRequestNode }));
      } catch (error) {
        if (batch.length > 1 && isPullRequestError(error)) {
          this.#batchSize = Math.floor(batch.length / 2);
          continue;
        }
        if (!isPullRequestError(error)) throw error;
        if (error instanceof GitHubError && ++this.#gatewayErrorCount >= MAX_CONSECUTIVE_GATEWAY_ERRORS) throw error;
        yield { stub: batch[0] as PullRequestStub, error };
      }
      offset += batch.length;
    }
  }

  async #readBatch(batch: readonly PullRequestStub[]): Promise<PullRequestNode[]> {
    const ids = batch.map(({ id }) => id);
    const sendQuery = (first: number) =>
      queryGraphQL<{ nodes: PullRequestNode[] }>(this.#github, HISTORY_QUERIES.pullRequests, { ids, first });
    const { nodes } = await (batch.length > 1
      ? sendQuery(NESTED_PAGE_SIZE)
      : queryWithPageReduction(NESTED_PAGE_SIZE, sendQuery));
    for (const node of nodes) await completePullRequest(this.#github, node);
    return nodes;
  }
}
