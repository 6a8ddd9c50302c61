import { computeSha256 } from '../records/ids.ts';
import { allowStatus, hasStatus, PAGE_SIZE } from './client.ts';
import { type GitHubRepository, parseTimestamp, type RepositoryClient } from './repository.ts';

// A marker is the hidden first line of each comment that reviewset posts. Anyone can forge one, so check the author too.

export interface SummaryMarker {
  /** From `computeReviewerKey`. */
  reviewer: string;
  runId: string;
  headSha: string | null;
  /** Orders pushes: unlike a run id, it does not change when an old workflow run is re-run. */
  workflowRunId: number;
  /** Distinguishes steps that share a reviewer name. Absent in a comment of release 1.0.0. */
  stepKey?: string | undefined;
}

export interface ThreadMarker {
  reviewer: string;
  findingId: string;
}

const SUMMARY_MARKER_PATTERN =
  /^<!-- reviewset:summary reviewer=(\w+) run=([\w-]+) head=(\w*) order=(\d+)(?: step=(\w+))? -->/;
const THREAD_MARKER_PATTERN = /^<!-- reviewset:finding reviewer=(\w+) id=([\w-]+:\d+) -->/;

export const computeReviewerKey = (name: string): string => computeSha256(name).slice(0, 16);

export function formatSummaryMarker({ reviewer, runId, headSha, workflowRunId, stepKey }: SummaryMarker): string {
  const step = stepKey ? ` step=${stepKey}` : '';
  return `<!-- reviewset:summary reviewer=${reviewer} run=${runId} head=${headSha ?? ''} order=${workflowRunId}${step} -->`;
}

export function formatThreadMarker({ reviewer, findingId }: ThreadMarker): string {
  return `<!-- reviewset:finding reviewer=${reviewer} id=${findingId} -->`;
}

/** Matches only at the start of `body`, so a quoted marker is ignored. */
export function parseSummaryMarker(body: string): SummaryMarker | null {
  const [, reviewer, runId, headSha, order, stepKey] = SUMMARY_MARKER_PATTERN.exec(body) ?? [];
  return reviewer && runId
    ? { reviewer, runId, headSha: headSha || null, workflowRunId: Number(order), stepKey }
    : null;
}

export function parseThreadMarker(body: string): ThreadMarker | null {
  const [, reviewer, findingId] = THREAD_MARKER_PATTERN.exec(body) ?? [];
  return reviewer && findingId ? { reviewer, findingId } : null;
}

/** `threads`: review comments on the diff. `conversation`: issue comments on the pull request. */
export type CommentKind = 'threads' | 'conversation';

export interface Comment {
  id: number;
  body?: string;
  user: { login: string; type?: string } | null;
  html_url: string;
  created_at: string;
  updated_at: string;
  in_reply_to_id?: number;
  pull_request_url?: string;
  issue_url?: string;
}

const URL_FRAGMENT_PREFIXES = { threads: 'discussion_r', conversation: 'issuecomment-' };

/** The fragment of a comment URL, which survives a repository rename. Empty if `url` is not a comment URL. */
export const getCommentFragment = (url = ''): string => /#((?:discussion_r|issuecomment-)\d+)$/.exec(url)?.[1] ?? '';

/** The comment id in `url`, or null if it is not the URL of a comment of this `kind`. */
export function parseCommentId(kind: CommentKind, url: string | undefined): number | null {
  return Number(getCommentFragment(url).split(URL_FRAGMENT_PREFIXES[kind])[1]) || null;
}

export function getPullRequestNumber(comment: Comment): number {
  return Number((comment.pull_request_url ?? comment.issue_url)?.split('/').at(-1));
}

/**
 * All comments of a repository that were updated since `startTime`, in order of update. Paginates by timestamp, because
 * an edit moves a comment to the end of the list, and pagination by page number would then skip another comment.
 */
export async function* listCommentPages(
  { github, repo }: GitHubRepository,
  kind: CommentKind,
  startTime: number,
): AsyncGenerator<Comment[]> {
  const list =
    kind === 'threads' ? github.rest.pulls.listReviewCommentsForRepo : github.rest.issues.listCommentsForRepo;
  const seenVersions = new Set<string>();
  const getVersion = ({ id, updated_at }: Comment): string => `${id} ${updated_at}`;
  for (let sinceTime = startTime, page = 1; ; ) {
    const since = new Date(sinceTime).toISOString().replace(/\.\d+/, '');
    const { data, headers } = await list({
      ...repo,
      per_page: PAGE_SIZE,
      sort: 'updated',
      direction: 'asc',
      since,
      page,
    });
    const comments: Comment[] = data;
    yield comments.filter((comment) => !seenVersions.has(getVersion(comment)));
    if (!headers.link?.includes('rel="next"')) return;
    for (const comment of comments) seenVersions.add(getVersion(comment));
    const nextTime = parseTimestamp(comments.at(-1)?.updated_at) - 1000;
    page = nextTime > sinceTime ? 1 : page + 1;
    sinceTime = Math.max(sinceTime, nextTime);
  }
}

/** Null if the comment was deleted. */
export async function fetchComment(
  { github, repo }: GitHubRepository,
  kind: CommentKind,
  id: number,
): Promise<Comment | null> {
  const getComment = kind === 'threads' ? github.rest.pulls.getReviewComment : github.rest.issues.getComment;
  return (await allowStatus<{ data: Comment }>(getComment({ ...repo, comment_id: id }), 404))?.data ?? null;
}

/** A comment's `author_association` is insufficient, since a member or collaborator may have only read access. */
export async function hasWriteAccess({ github, repo, fullName }: RepositoryClient, username: string): Promise<boolean> {
  try {
    const response = await allowStatus(github.rest.repos.getCollaboratorPermissionLevel({ ...repo, username }), 404);
    return ['admin', 'write'].includes(response?.data.permission ?? '');
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    throw new Error(
      `Cannot check write access: GitHub returned 403 for the permission of ${username} on ${fullName}. Use a workflow token, or the token of a user with write access.`,
    );
  }
}
