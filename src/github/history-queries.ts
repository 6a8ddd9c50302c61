// The GraphQL queries that read past pull requests, and the types of their results.
import type { Connection } from './graphql.ts';

/** `login` lacks the `[bot]` suffix of the REST API. Null for a deleted account. */
export type ActorNode = { __typename: string; login: string; databaseId?: number | null } | null;

/** Null if GitHub no longer has the commit. */
type CommitNode = { oid: string } | null;

export interface CommentNode {
  fullDatabaseId: string;
  author: ActorNode;
  body: string;
  url: string;
  createdAt: string;
  updatedAt: string;
}

export interface ReviewNode extends CommentNode {
  state: string;
  submittedAt: string | null;
  commit: CommitNode;
}

export interface ReviewCommentNode extends CommentNode {
  state: 'PENDING' | 'SUBMITTED';
  diffHunk: string;
  originalCommit: CommitNode;
  originalLine: number | null;
  originalStartLine: number | null;
  replyTo: { fullDatabaseId: string } | null;
  pullRequestReview: { fullDatabaseId: string } | null;
  reactionGroups: { content: string; reactors: { totalCount: number } }[] | null;
}

export interface ThreadNode {
  id: string;
  path: string;
  diffSide: 'LEFT' | 'RIGHT';
  subjectType: 'LINE' | 'FILE';
  isResolved: boolean;
  comments: Connection<ReviewCommentNode>;
}

export interface ReactionNode {
  createdAt: string;
  user: { login: string; databaseId: number | null } | null;
}

export interface PullRequestStub {
  id: string;
  number: number;
  updatedAt: string;
}

export interface PullRequestNode extends PullRequestStub {
  url: string;
  author: ActorNode;
  mergedAt: string | null;
  baseRefOid: string;
  headRefOid: string;
  reviews: Connection<ReviewNode>;
  comments: Connection<CommentNode>;
  reviewThreads: Connection<ThreadNode>;
  /** Thumbs-up only, which is how Codex reports a review without findings. */
  reactions: Connection<ReactionNode>;
  commits: Connection<{ commit: { oid: string } }>;
  /** Force pushes, which have `beforeCommit`, and changes of the base branch, which have `retargetedAt`. */
  timelineItems: Connection<{ beforeCommit?: CommitNode; retargetedAt?: string }>;
}

export type ReviewStub = Pick<ReviewNode, 'author' | 'state' | 'submittedAt' | 'commit'>;

export interface MergedPullRequestNode
  extends Pick<PullRequestNode, keyof PullRequestStub | 'author' | 'baseRefOid' | 'headRefOid'> {
  mergedAt: string;
  reviews: Connection<ReviewStub>;
  /** Changes of the base branch only. */
  timelineItems: Connection<{ retargetedAt?: string }>;
}

const AUTHOR = 'author { __typename login ... on Bot { databaseId } ... on User { databaseId } }';
const COMMENT_FIELDS = `fullDatabaseId ${AUTHOR} body url createdAt updatedAt`;
const REVIEW_STUB_FIELDS = `${AUTHOR} state submittedAt commit { oid }`;
const REVIEW_COMMENT_FIELDS = `${COMMENT_FIELDS} state diffHunk originalCommit { oid } originalLine originalStartLine
  replyTo { fullDatabaseId } pullRequestReview { fullDatabaseId } reactionGroups { content reactors { totalCount } }`;
const RETARGET_TYPES = 'BASE_REF_CHANGED_EVENT, AUTOMATIC_BASE_CHANGE_SUCCEEDED_EVENT';
const RETARGET_FIELDS = `... on BaseRefChangedEvent { retargetedAt: createdAt }
  ... on AutomaticBaseChangeSucceededEvent { retargetedAt: createdAt }`;
const NEXT_PAGE = 'first: $first, after: $after';

const selectConnection = (name: string, args: string, fields: string): string =>
  `${name}(${args}) { nodes { ${fields} } pageInfo { hasNextPage endCursor } }`;

const THREAD_FIELDS = `id path diffSide subjectType isResolved
  ${selectConnection('comments', 'first: 10', REVIEW_COMMENT_FIELDS)}`;

/** The selection of each connection of PullRequestNode, given its paging arguments. */
const PULL_REQUEST_CONNECTIONS = {
  reviews: (page: string) => selectConnection('reviews', page, `${COMMENT_FIELDS} state submittedAt commit { oid }`),
  comments: (page: string) => selectConnection('comments', page, COMMENT_FIELDS),
  reviewThreads: (page: string) => selectConnection('reviewThreads', page, THREAD_FIELDS),
  reactions: (page: string) =>
    selectConnection('reactions', `${page}, content: THUMBS_UP`, 'createdAt user { login databaseId }'),
  commits: (page: string) => selectConnection('commits', page, 'commit { oid }'),
  timelineItems: (page: string) =>
    selectConnection(
      'timelineItems',
      `${page}, itemTypes: [HEAD_REF_FORCE_PUSHED_EVENT, ${RETARGET_TYPES}]`,
      `... on HeadRefForcePushedEvent { beforeCommit { oid } } ${RETARGET_FIELDS}`,
    ),
};

const buildNextPageQuery = (type: string, selection: string): string =>
  `query NextPage($id: ID!, $first: Int!, $after: String) { node(id: $id) { ... on ${type} { page: ${selection} } } }`;

const buildListQuery = (filter: string, fields: string): string =>
  `query ListPullRequests($owner: String!, $repo: String!, $first: Int!, $after: String) {
    repository(owner: $owner, name: $repo) {
      page: ${selectConnection('pullRequests', `${NEXT_PAGE}, orderBy: { field: UPDATED_AT, direction: DESC } ${filter}`, fields)}
    }
  }`;

export const HISTORY_QUERIES = {
  pullRequestStubs: buildListQuery('', 'id number updatedAt'),
  mergedPullRequests: buildListQuery(
    'states: MERGED',
    `id number updatedAt mergedAt ${AUTHOR} baseRefOid headRefOid
    ${selectConnection('reviews', 'first: 5', REVIEW_STUB_FIELDS)}
    ${selectConnection('timelineItems', `first: 20, itemTypes: [${RETARGET_TYPES}]`, RETARGET_FIELDS)}`,
  ),
  pullRequests: `query ReadPullRequests($ids: [ID!]!, $first: Int!) {
    nodes(ids: $ids) {
      ... on PullRequest {
        id number updatedAt url ${AUTHOR} mergedAt baseRefOid headRefOid
        ${Object.values(PULL_REQUEST_CONNECTIONS)
          .map((select) => select('first: $first'))
          .join('\n')}
      }
    }
  }`,
  reviews: buildNextPageQuery('PullRequest', PULL_REQUEST_CONNECTIONS.reviews(NEXT_PAGE)),
  comments: buildNextPageQuery('PullRequest', PULL_REQUEST_CONNECTIONS.comments(NEXT_PAGE)),
  reviewThreads: buildNextPageQuery('PullRequest', PULL_REQUEST_CONNECTIONS.reviewThreads(NEXT_PAGE)),
  reactions: buildNextPageQuery('PullRequest', PULL_REQUEST_CONNECTIONS.reactions(NEXT_PAGE)),
  commits: buildNextPageQuery('PullRequest', PULL_REQUEST_CONNECTIONS.commits(NEXT_PAGE)),
  timelineItems: buildNextPageQuery('PullRequest', PULL_REQUEST_CONNECTIONS.timelineItems(NEXT_PAGE)),
  reviewStubs: buildNextPageQuery('PullRequest', selectConnection('reviews', NEXT_PAGE, REVIEW_STUB_FIELDS)),
  threadComments: buildNextPageQuery(
    'PullRequestReviewThread',
    selectConnection('comments', NEXT_PAGE, REVIEW_COMMENT_FIELDS),
  ),
};
