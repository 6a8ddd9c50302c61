import { renderAlert } from '../render/markdown.ts';
import type { Host } from '../util/host.ts';
import {
  allowStatus,
  createGitHubClient,
  type GitHubClient,
  hasStatus,
  PAGE_SIZE,
  retryIdempotentWrite,
} from './client.ts';
import { formatSummaryMarker, parseSummaryMarker, type SummaryMarker } from './comments.ts';
import { splitRepositoryName } from './repository.ts';

export interface PullRequest {
  github: GitHubClient;
  host: Host;
  repo: { owner: string; repo: string };
  number: number;
  /** The `comments` whose author is the token's user. */
  filterOwnComments<T extends { user: { login: string } | null }>(comments: T[]): Promise<T[]>;
  /** Not cached. */
  fetchHeadSha(): Promise<string>;
}

interface GraphqlError {
  errors?: { type?: string }[];
}

const ACTIONS_BOT = 'github-actions[bot]';

/** GraphQL identifies any token, REST only a user's. Falls back to ACTIONS_BOT only if both deny access. */
export async function fetchTokenLogin(github: GitHubClient): Promise<string> {
  try {
    return (await github.graphql<{ viewer: { login: string } }>('{ viewer { login } }')).viewer.login;
  } catch (error) {
    // GraphQL reports FORBIDDEN with status 200, so that error is not a GitHubError.
    if (!hasStatus(error, 403, 404) && (error as GraphqlError).errors?.[0]?.type !== 'FORBIDDEN') throw error;
  }
  return (await allowStatus(github.rest.users.getAuthenticated(), 403, 404))?.data.login ?? ACTIONS_BOT;
}

export async function openPullRequest(
  repository: string,
  number: number,
  token: string,
  host: Host,
): Promise<PullRequest> {
  const github = await createGitHubClient(token, host);
  const repo = splitRepositoryName(repository);
  let login: string | undefined;
  return {
    github,
    host,
    repo,
    number,
    async filterOwnComments(comments) {
      if (comments.length > 0) login ??= await fetchTokenLogin(github);
      return comments.filter(({ user }) => user?.login === login);
    },
    fetchHeadSha: async () => (await github.rest.pulls.get({ ...repo, pull_number: number })).data.head.sha,
  };
}

// Summary comments: one for each reviewer name and step key, updated in place.

/** GitHub's limit is 65,536 characters. The remainder is reserved for the marker and the out-of-date notice. */
export const MAX_COMMENT_BYTES = 64_000;

interface PostedComment {
  id: number;
  body: string;
  marker: SummaryMarker;
}

interface SummaryComment {
  marker: SummaryMarker;
  markdown: string;
  /** If false, only an existing comment is updated. */
  mayCreate: boolean;
  /** If false, the comment is not posted for a stale head. */
  hasResult: boolean;
}

const OUT_OF_DATE_PATTERN = /^> \[!WARNING\]\n> \*\*Out of date\.\*\*.*\n\n/;
const formatOutOfDateNotice = (reason: string): string => `${renderAlert('WARNING', `**Out of date.** ${reason}`)}\n\n`;

const stripMarker = ({ body }: PostedComment): string => body.slice(body.indexOf('\n') + 1);

async function listSummaryComments(pull: PullRequest, reviewer: string): Promise<PostedComment[]> {
  const { github, repo, number } = pull;
  const comments = await github.paginate(github.rest.issues.listComments, {
    ...repo,
    issue_number: number,
    per_page: PAGE_SIZE,
  });
  const markedComments = comments.flatMap(({ id, body = '', user }) => {
    const marker = parseSummaryMarker(body);
    return marker?.reviewer === reviewer ? [{ id, body, user, marker }] : [];
  });
  return pull.filterOwnComments(markedComments);
}

/** Positive if `a` takes precedence: the current head first, then the later push, then the later start. */
function comparePrecedence(a: SummaryMarker, b: SummaryMarker, currentHead: string): number {
  const isCurrent = ({ headSha }: SummaryMarker): number => Number(headSha === currentHead);
  const pushOrder = a.headSha === b.headSha ? 0 : a.workflowRunId - b.workflowRunId;
  return isCurrent(a) - isCurrent(b) || pushOrder || Number(a.runId > b.runId) - Number(a.runId < b.runId);
}

type CommentOwner = Pick<SummaryMarker, 'reviewer' | 'stepKey' | 'headSha'>;

/**
 * The comments of `owner`. If it has none, as after an edit of its inputs, it reuses one comment of the same reviewer name
 * on an earlier commit. It never replaces another step's result for its own commit or for the current head.
 */
function selectComments(comments: PostedComment[], owner: CommentOwner, currentHead: string): PostedComment[] {
  const ownComments = comments.filter(({ marker }) => !marker.stepKey || marker.stepKey === owner.stepKey);
  if (ownComments.length > 0) return ownComments;
  return comments.filter(({ marker }) => ![owner.headSha, currentHead].includes(marker.headSha)).slice(0, 1);
}

async function fetchCommentState(pull: PullRequest, owner: CommentOwner) {
  const [comments, currentHead] = await Promise.all([listSummaryComments(pull, owner.reviewer), pull.fetchHeadSha()]);
  const [existing, ...duplicates] = selectComments(comments, owner, currentHead).toSorted(
    (a, b) => comparePrecedence(b.marker, a.marker, currentHead) || a.id - b.id,
  );
  return { existing, duplicates, currentHead };
}

/** Concurrent runs can each create a comment. All of them select the same one to keep. */
async function deleteDuplicates({ github, repo }: PullRequest, duplicates: PostedComment[]): Promise<void> {
  for (const { id } of duplicates)
    await allowStatus(github.rest.issues.deleteComment({ ...repo, comment_id: id }), 404);
}

/** Returns false if the comment was deleted. */
async function updateComment({ github, repo }: PullRequest, { id }: PostedComment, body: string): Promise<boolean> {
  return (await allowStatus(github.rest.issues.updateComment({ ...repo, comment_id: id, body }), 404)) !== null;
}

/** Creates or updates the summary comment, unless another run takes precedence. Also returns the marker it found. */
export async function postSummaryComment(
  pull: PullRequest,
  comment: SummaryComment,
): Promise<{ isPosted: boolean; previousMarker?: SummaryMarker }> {
  const { github, repo, number } = pull;
  const { marker } = comment;
  let previousMarker: SummaryMarker | undefined;
  const isPosted = await retryIdempotentWrite(async () => {
    const { existing, duplicates, currentHead } = await fetchCommentState(pull, marker);
    previousMarker = existing?.marker;
    await deleteDuplicates(pull, duplicates);
    const isStale = marker.headSha !== currentHead;
    if (existing && comparePrecedence(existing.marker, marker, currentHead) > 0) return false;
    // GitHub has no conditional write, and a review of the current head could post between this read and the write.
    const isHeadInReview = existing && OUT_OF_DATE_PATTERN.exec(stripMarker(existing))?.[0].includes(currentHead);
    if (isStale && (isHeadInReview || !comment.hasResult)) return false;
    const notice = isStale ? formatOutOfDateNotice('The pull request has changed since this review began.') : '';
    const body = `${formatSummaryMarker(marker)}\n${notice}${comment.markdown}`;
    if (existing && (existing.body === body || (await updateComment(pull, existing, body)))) return true;
    if (!comment.mayCreate) return false;
    await github.rest.issues.createComment({ ...repo, issue_number: number, body });
    // The comment is already posted. If this cleanup fails, the next run repeats it.
    await fetchCommentState(pull, marker)
      .then((state) => deleteDuplicates(pull, state.duplicates))
      .catch(() => {});
    return true;
  }, pull.host);
  return { isPosted, previousMarker };
}

/**
 * Marks the comment on an earlier commit as soon as a review of `owner.headSha` starts, so that it does not look current
 * even if this run never reaches GitHub again. `reason` is one line of Markdown that contains that SHA.
 */
export async function markOutOfDate(pull: PullRequest, owner: CommentOwner, reason: string): Promise<void> {
  const { headSha } = owner;
  const { existing, currentHead } = await fetchCommentState(pull, owner);
  if (!existing || currentHead !== headSha || existing.marker.headSha === headSha) return;
  const body = `${formatSummaryMarker(existing.marker)}\n${formatOutOfDateNotice(reason)}${stripMarker(existing).replace(OUT_OF_DATE_PATTERN, '')}`;
  await updateComment(pull, existing, body);
}
