// Validates the objects of a dump. They are in REST shape, or in the GraphQL shape that `gh pr view --json` prints.
import { InputError } from '../../util/errors.ts';
import { getStringAt, getValueAt } from '../../util/json.ts';
import { type JsonObject, parseCommitSha, parsePositiveInteger } from '../importer.ts';
import type {
  GitHubIssueComment,
  GitHubReview,
  GitHubReviewComment,
  GitHubUser,
  PullRequestHistory,
} from './pull-request-history.ts';

interface PullRequestAddress extends Pick<PullRequestHistory, 'repository' | 'number' | 'url'> {
  /** The number is that of an issue. The API lists comments on issues and on pull requests together. */
  isIssue: boolean;
}

export type DumpObject = { address: PullRequestAddress | null } & (
  | { kind: 'pullRequest'; value: Partial<PullRequestHistory> }
  | { kind: 'review'; value: GitHubReview }
  | { kind: 'reviewComment'; value: GitHubReviewComment }
  | { kind: 'issueComment'; value: GitHubIssueComment }
);

const WEB_URL_PATTERN = /^(https?:\/\/[\w.:-]+)\/([\w.-]+\/[\w.-]+)\/(pull|issues)\/([1-9]\d{0,9})(?:[#/][\w#/-]*)?$/;
const API_URL_PATTERN =
  /^(https?:\/\/)(?:api\.)?([\w.:-]+)(?:\/api\/v3)?\/repos\/([\w.-]+\/[\w.-]+)\/(?:pulls|issues)\/(\d+)$/;

function getWebUrl(object: JsonObject): string | null {
  return [object.html_url, object.url].map(String).find((url) => WEB_URL_PATTERN.test(url)) ?? null;
}

function parseAddress(object: JsonObject): PullRequestAddress | null {
  const url =
    getWebUrl(object) ??
    String(object.pull_request_url ?? object.issue_url).replace(API_URL_PATTERN, '$1$2/$3/pull/$4');
  const [, origin, repository, kind, number] = WEB_URL_PATTERN.exec(url) ?? [];
  if (!repository) return null;
  return {
    repository,
    number: Number(number),
    url: `${origin}/${repository}/pull/${number}`,
    isIssue: kind === 'issues',
  };
}

function parseUser(object: JsonObject): GitHubUser | null {
  const user = object.user ?? object.author;
  const login = getStringAt(user, 'login');
  const type = getStringAt(user, 'type') ?? getStringAt(user, '__typename') ?? undefined;
  return login ? { login, id: parsePositiveInteger(getValueAt(user, 'id')) ?? undefined, type } : null;
}

function requireField<Value>(object: JsonObject, field: string, value: Value | null): Value {
  if (value !== null) return value;
  throw new InputError(`the object with id ${JSON.stringify(object.id)} has no valid "${field}"`);
}

function parseTimestamp(value: unknown): string | null {
  return typeof value === 'string' ? new Date(value).toJSON() : null;
}

function parsePost(object: JsonObject) {
  const url = getWebUrl(object);
  // The URL gives the database id of a GraphQL object, so that both shapes of one post have the same id.
  const id =
    parsePositiveInteger(object.id) ??
    parsePositiveInteger(/#\D+(\d+)$/.exec(url ?? '')?.[1]) ??
    getStringAt(object, 'id');
  const body = object.body ?? '';
  return {
    id: requireField(object, 'id', id),
    user: parseUser(object),
    body: requireField(object, 'body', typeof body === 'string' ? body : null),
    html_url: url,
  };
}

function parseIssueComment(object: JsonObject): GitHubIssueComment {
  const createdAt = requireField(object, 'created_at', parseTimestamp(object.created_at ?? object.createdAt));
  return { ...parsePost(object), created_at: createdAt, updated_at: parseTimestamp(object.updated_at) ?? createdAt };
}

function parseReviewComment(object: JsonObject): GitHubReviewComment {
  const countReactions = (content: string): number =>
    parsePositiveInteger(getValueAt(object, 'reactions', content)) ?? 0;
  return {
    ...parseIssueComment(object),
    pull_request_review_id: parsePositiveInteger(object.pull_request_review_id),
    in_reply_to_id: parsePositiveInteger(object.in_reply_to_id),
    path: requireField(object, 'path', getStringAt(object, 'path')),
    original_commit_id: requireField(object, 'original_commit_id', parseCommitSha(object.original_commit_id)),
    original_line: parsePositiveInteger(object.original_line),
    original_start_line: parsePositiveInteger(object.original_start_line),
    side: getStringAt(object, 'side'),
    subject_type: getStringAt(object, 'subject_type'),
    diff_hunk: getStringAt(object, 'diff_hunk'),
    reactions: object.reactions ? { '+1': countReactions('+1'), '-1': countReactions('-1') } : undefined,
  };
}

function parseReview(object: JsonObject): GitHubReview {
  const submittedAt = parseTimestamp(object.submitted_at ?? object.submittedAt);
  return {
    ...parsePost(object),
    state: getStringAt(object, 'state') ?? 'COMMENTED',
    commit_id: parseCommitSha(object.commit_id ?? getValueAt(object, 'commit', 'oid')),
    submitted_at: object.state === 'PENDING' ? null : requireField(object, 'submitted_at', submittedAt),
  };
}

function parsePullRequest(object: JsonObject): Partial<PullRequestHistory> {
  const isPrivate = getValueAt(object, 'base', 'repo', 'private');
  return {
    author: parseUser(object),
    baseSha: parseCommitSha(getValueAt(object, 'base', 'sha') ?? object.baseRefOid),
    headSha: parseCommitSha(getValueAt(object, 'head', 'sha') ?? object.headRefOid),
    repositoryVisibility: typeof isPrivate === 'boolean' ? (isPrivate ? 'private' : 'public') : null,
  };
}

/** Returns null for an object of another kind, and throws if a required field is invalid. */
export function parseDumpObject(object: JsonObject): DumpObject | null {
  const address = parseAddress(object);
  const hasField = (...fields: string[]): boolean => fields.some((field) => Object.hasOwn(object, field));
  if (hasField('number', 'reviews'))
    return address && { address, kind: 'pullRequest', value: parsePullRequest(object) };
  if (!hasField('user', 'author')) return null;
  if (hasField('diff_hunk', 'original_commit_id', 'pull_request_review_id'))
    return {
      address: requireField(object, 'html_url', address),
      kind: 'reviewComment',
      value: parseReviewComment(object),
    };
  if (hasField('submitted_at', 'submittedAt') || object.state === 'PENDING')
    return { address, kind: 'review', value: parseReview(object) };
  return address && hasField('body') ? { address, kind: 'issueComment', value: parseIssueComment(object) } : null;
}
