import { toSingleLine, truncateText } from '../util/text.ts';
import { type GitHubClient, GitHubError, RateLimitExhaustedError } from './client.ts';

export interface Connection<Node> {
  nodes: Node[];
  pageInfo: { hasNextPage: boolean; endCursor: string | null };
}

interface GraphQLResponseError {
  errors: { type?: string; message?: string; extensions?: { code?: string } }[];
  headers: Record<string, string | undefined>;
}

/** `query` is a failure that a smaller query may avoid, such as GitHub's 10-second timeout. */
type GraphQLErrorKind = 'not-found' | 'forbidden' | 'schema' | 'query';

const REMEDIES: Record<GraphQLErrorKind, string> = {
  'not-found': 'Check the name, and that the token has access to the repository.',
  forbidden: 'The token needs the permissions `pull-requests: read` and `contents: read`.',
  schema: 'This GitHub Enterprise Server lacks a field that reviewset reads. Use `import github --from` instead.',
  query: 'Try again later.',
};

/** An HTTP 200 response with `errors` or without `data`. The message includes the remedy. */
export class GraphQLError extends Error {
  override name = 'GraphQLError';
  readonly kind: GraphQLErrorKind;

  constructor(kind: GraphQLErrorKind, detail: string) {
    const summary = truncateText(toSingleLine(detail), 300).replace(/\.$/, '');
    super(`GitHub's GraphQL API returned an error: ${summary}. ${REMEDIES[kind]}`);
    this.kind = kind;
  }
}

function classifyResponseError({ errors, headers }: GraphQLResponseError): Error {
  const findError = (pattern: RegExp) =>
    errors.find((error) => pattern.test(error.type ?? error.extensions?.code ?? ''));
  if (findError(/^RATE_LIMIT/)) return new RateLimitExhaustedError('exhausted', headers['x-ratelimit-reset']);
  const patterns = [
    ['forbidden', /^(FORBIDDEN|INSUFFICIENT_SCOPES)$/],
    ['schema', /^undefinedField$/],
    ['not-found', /^NOT_FOUND$/],
  ] as const;
  const [kind, pattern] = patterns.find((entry) => findError(entry[1])) ?? (['query', /^/] as const);
  return new GraphQLError(kind, findError(pattern)?.message ?? 'no message');
}

/** Rejects partial data, in which a failed field is indistinguishable from an absent one. */
export async function queryGraphQL<Data>(
  github: GitHubClient,
  query: string,
  variables: Record<string, unknown>,
): Promise<Data> {
  const data = await github.graphql<Data | undefined>(query, variables).catch((error) => {
    throw error.name === 'GraphqlResponseError' ? classifyResponseError(error) : error;
  });
  if (!data) throw new GraphQLError('query', 'the response has no data');
  return data;
}

/** GitHub reports a query that exceeds its time or resource limit as status 502 or 504, or as `errors` in a 200. */
export function canRetrySmaller(error: unknown): boolean {
  if (error instanceof GitHubError) return error.status === 502 || error.status === 504;
  return error instanceof GraphQLError && error.kind === 'query';
}

const MIN_PAGE_SIZE = 5;

/** Calls `sendQuery` with `pageSize`, and halves it down to MIN_PAGE_SIZE while the query is too expensive. */
export async function queryWithPageReduction<Data>(
  pageSize: number,
  sendQuery: (pageSize: number) => Promise<Data>,
): Promise<Data> {
  try {
    return await sendQuery(pageSize);
  } catch (error) {
    if (!canRetrySmaller(error) || pageSize <= MIN_PAGE_SIZE) throw error;
    return queryWithPageReduction(Math.max(MIN_PAGE_SIZE, Math.floor(pageSize / 2)), sendQuery);
  }
}

/** Yields the nodes of a connection after the cursor `after`. Requests a page only when the caller reaches it. */
export async function* iterateConnection<Node>(
  fetchPage: (page: { first: number; after: string | null }) => Promise<Connection<Node>>,
  pageSize: number,
  after: string | null = null,
): AsyncGenerator<Node> {
  for (let cursor = after, hasNextPage = true; hasNextPage; ) {
    const { nodes, pageInfo } = await queryWithPageReduction(pageSize, (first) => fetchPage({ first, after: cursor }));
    yield* nodes;
    [cursor, hasNextPage] = [pageInfo.endCursor, pageInfo.hasNextPage];
  }
}
