// GitHub's GraphQL API for past pull requests. Queries are validated and executed against GitHub's published schema.
import { setTimeout as sleep } from 'node:timers/promises';
import { schema as publishedSchema } from '@octokit/graphql-schema';
import { buildClientSchema, execute, GraphQLError, parse, validate, valueFromASTUntyped } from 'graphql';
import { createGitHttpHandler } from '../git.ts';
import { createErrorResponse, GITHUB_TOKEN, startFakeGitHub } from './server.ts';

const SCHEMA = buildClientSchema(publishedSchema.json);
const MAX_NODE_COUNT = 500_000;
const TIMEOUT_MESSAGE = 'Something went wrong while executing your query. This may be the result of a timeout.';
const HOUR_MS = 3_600_000;

export const formatTime = (time) => new Date(time).toISOString().replace(/\.\d+/, '');
/** GraphQL gives a bot's login without `[bot]`. */
export const createBot = (login, databaseId) => ({ __typename: 'Bot', login, databaseId });
export const createPerson = (login) => ({ __typename: 'User', login, databaseId: 7 });

const createTypedError = (type, message) => new GraphQLError(message, { extensions: { type } });

/** Cursors are keys and not offsets, so an update between two pages shifts nothing. */
function createConnection(items, { first, after }, getKey = (_item, index) => index) {
  const keyedItems = items.map((item, index) => ({ item, key: getKey(item, index) }));
  const remaining = after ? keyedItems.filter(({ key }) => key > Number(atob(after))) : keyedItems;
  const page = remaining.slice(0, first);
  const endCursor = page.length > 0 ? btoa(String(page.at(-1).key)) : null;
  return {
    totalCount: items.length,
    nodes() {
      if (first) return page.map(({ item }) => item);
      throw createTypedError('MISSING_PAGINATION_BOUNDARIES', 'You must provide a `first` or `last` value.');
    },
    pageInfo: { hasNextPage: page.length < remaining.length, endCursor },
  };
}

/** Counts possible nodes and connection requests by GitHub's documented formula. */
function measureSelection(selectionSet, variables, parentCount, cost) {
  for (const selection of selectionSet?.selections ?? []) {
    const argument = selection.arguments?.find(({ name }) => ['first', 'ids'].includes(name.value));
    const value = argument && valueFromASTUntyped(argument.value, variables);
    const size = value?.length ?? value ?? 1;
    if (argument) {
      cost.requests += parentCount;
      cost.nodes += parentCount * size;
      cost.hasInvalidPageSize ||= size < 1 || size > 100;
    }
    measureSelection(selection.selectionSet, variables, parentCount * size, cost);
  }
  return cost;
}

/** Adds methods that post on `pullRequest`. Each advances its `updatedAt` by a minute. */
function addPostingMethods(pullRequest, github) {
  const createPost = (author, body, fragment) => {
    const id = String(2 ** 32 + github.nextId());
    const time = formatTime(Date.parse(pullRequest.updatedAt) + 60_000);
    pullRequest.updatedAt = time;
    return {
      fullDatabaseId: id,
      author,
      body,
      url: `${pullRequest.url}#${fragment}${id}`,
      createdAt: time,
      updatedAt: time,
    };
  };
  const createReviewComment = (author, review, { body, line = 1, startLine = null, thumbsUp = 0 }) => ({
    ...createPost(author, body, 'discussion_r'),
    state: review.state === 'PENDING' ? 'PENDING' : 'SUBMITTED',
    diffHunk: `@@ -${line},0 +${line},1 @@\n+hunk of the comment`,
    originalCommit: review.commit,
    originalLine: line,
    originalStartLine: startLine,
    pullRequestReview: review,
    reactionGroups: [{ content: 'THUMBS_UP', reactors: { totalCount: thumbsUp } }],
  });
  /** `comments` are `{ path, line, body }`. Returns their threads. `commit` is null if GitHub has deleted it. */
  pullRequest.addReview = (author, commit, body, comments = [], state = 'COMMENTED') => {
    const review = { ...createPost(author, body, 'pullrequestreview-'), state, commit: commit && { oid: commit } };
    pullRequest.reviews.push(Object.assign(review, { submittedAt: state === 'PENDING' ? null : review.createdAt }));
    return comments.map(({ path, isResolved = false, ...fields }) => {
      const root = createReviewComment(author, review, fields);
      const id = `thread-${root.fullDatabaseId}`;
      const thread = {
        __typename: 'PullRequestReviewThread',
        id,
        path,
        isResolved,
        diffSide: 'RIGHT',
        subjectType: 'LINE',
        comments: [root],
      };
      thread.addReply = (replyAuthor, replyBody) => {
        pullRequest.addReview(replyAuthor, pullRequest.headRefOid, '');
        const reply = createReviewComment(replyAuthor, pullRequest.reviews.at(-1), { ...fields, body: replyBody });
        thread.comments.push({ ...reply, originalCommit: root.originalCommit, replyTo: root });
      };
      pullRequest.reviewThreads.push(thread);
      github.nodes.set(id, thread);
      return thread;
    });
  };
  pullRequest.addComment = (author, body) => pullRequest.comments.push(createPost(author, body, 'issuecomment-'));
}

/**
 * A fake GitHub that serves the repository at `directory` as acme/shop. Settings on the result: `latencyMs`,
 * `pointLimit` in points, `maxNodeCount` (a larger query times out) and `brokenNodeIds` (these resolve with an error).
 */
export async function startGitHubWithReviews(directory, { enterprise = true } = {}) {
  const git = createGitHttpHandler({ 'acme/shop': directory }, { token: GITHUB_TOKEN });
  const github = Object.assign(await startFakeGitHub({ enterprise, git }), {
    nodes: new Map(),
    pastPullRequests: [],
    latencyMs: 0,
    pointLimit: { limit: 5000, used: 0 },
    maxNodeCount: MAX_NODE_COUNT,
    brokenNodeIds: new Set(),
  });

  /** `commits` are SHAs, oldest first. By default, pull request N is opened N hours after 2024-01-01. */
  github.addPullRequest = ({ base, commits, isMerged = true, ...fields }) => {
    const number = github.pastPullRequests.length + 1;
    const updatedAt = formatTime(Date.UTC(2024, 0, 1) + number * HOUR_MS);
    const pullRequest = {
      ...{ __typename: 'PullRequest', id: `pull-${number}`, number, updatedAt, mergedAt: isMerged ? updatedAt : null },
      ...{ url: `${github.url}/acme/shop/pull/${number}`, author: createPerson('contributor') },
      ...{ baseRefOid: base, headRefOid: commits.at(-1), commits: commits.map((oid) => ({ commit: { oid } })) },
      ...{ reviews: [], comments: [], reviewThreads: [], reactions: [], timelineItems: [], ...fields },
    };
    addPostingMethods(pullRequest, github);
    github.pastPullRequests.push(pullRequest);
    github.nodes.set(pullRequest.id, pullRequest);
    return pullRequest;
  };

  function resolveNode({ id }) {
    if (github.brokenNodeIds.has(id)) return new GraphQLError(TIMEOUT_MESSAGE);
    return github.nodes.get(id) ?? createTypedError('NOT_FOUND', `Could not resolve to a node with the id '${id}'.`);
  }
  function listPullRequests({ states, orderBy, ...page }) {
    if (orderBy?.field !== 'UPDATED_AT' || orderBy.direction !== 'DESC') throw new Error('Unsupported orderBy.');
    if (!github.permissions['pull-requests'])
      throw createTypedError('FORBIDDEN', 'Resource not accessible by integration');
    const getKey = ({ updatedAt, number }) => -(Date.parse(updatedAt) * 100 + number);
    const items = github.pastPullRequests.filter(
      ({ mergedAt }) => !states || states.includes(mergedAt ? 'MERGED' : 'OPEN'),
    );
    return createConnection(
      items.sort((a, b) => getKey(a) - getKey(b)),
      page,
      getKey,
    );
  }
  const rootValue = {
    node: resolveNode,
    nodes: ({ ids }) => ids.map((id) => resolveNode({ id })),
    repository: ({ owner, name }) =>
      `${owner}/${name}` === github.repository
        ? { pullRequests: listPullRequests }
        : createTypedError('NOT_FOUND', `Could not resolve to a Repository with the name '${owner}/${name}'.`),
  };
  function resolveField(source, args, _context, { fieldName, returnType }) {
    const value = source[fieldName];
    if (typeof value === 'function') return value(args);
    return Array.isArray(value) && /Connection!?$/.test(String(returnType)) ? createConnection(value, args) : value;
  }

  function executeQuery({ query, variables }) {
    const document = parse(query);
    const errors = validate(SCHEMA, document);
    if (errors.length > 0) return { errors };
    const cost = measureSelection(document.definitions[0].selectionSet, variables, 1, { requests: 0, nodes: 0 });
    const rejectQuery = (type, message) => ({ data: null, errors: [{ type, message }] });
    if (cost.hasInvalidPageSize) return rejectQuery('EXCESSIVE_PAGINATION', '`first` must be between 1 and 100.');
    if (cost.nodes > MAX_NODE_COUNT) return rejectQuery('MAX_NODE_LIMIT_EXCEEDED', 'Too many possible nodes.');
    const { pointLimit } = github;
    if (pointLimit.used >= pointLimit.limit) return rejectQuery('RATE_LIMITED', 'API rate limit exceeded.');
    pointLimit.used += Math.max(1, Math.round(cost.requests / 100));
    if (cost.nodes > github.maxNodeCount) return rejectQuery(undefined, TIMEOUT_MESSAGE);
    const result = execute({
      schema: SCHEMA,
      document,
      rootValue,
      variableValues: variables,
      fieldResolver: resolveField,
    });
    const formatError = ({ message, path, extensions }) => ({ type: extensions.type, path, message });
    return { data: result.data, errors: result.errors?.map(formatError) };
  }

  github.routeGraphQL(async ({ body }) => {
    await sleep(github.latencyMs);
    const json = executeQuery(body);
    const { limit, used } = github.pointLimit;
    const reset = Math.round((Date.now() + HOUR_MS / 2) / 1000);
    const headers = {
      'x-ratelimit-limit': limit,
      'x-ratelimit-remaining': Math.max(0, limit - used),
      'x-ratelimit-reset': reset,
    };
    return { json, headers };
  });
  github.route('GET /repos/:owner/:repo', 'contents: read', async ({ params: { owner, repo } }) => {
    await sleep(github.latencyMs);
    // GitHub redirects from a former name.
    if (!['acme/shop', github.repository].includes(`${owner}/${repo}`.toLowerCase()))
      return createErrorResponse(404, 'Not Found');
    return { json: { full_name: github.repository, private: true, visibility: 'private' } };
  });
  github.countApiRequests = () => github.requestsTo(/\/graphql$|\/repos\//).length;
  github.env = { GITHUB_API_URL: github.apiUrl, GITHUB_SERVER_URL: github.url, GITHUB_TOKEN: github.token };
  return github;
}
