import { createErrorResponse } from './server.ts';

const MAX_BODY_LENGTH = 65_536;
const REPO = '/repos/:owner/:repo';
const NOT_FOUND = { status: 404, json: { message: 'Not Found' } };

function validateBody(body) {
  if (!body) return createErrorResponse(422, 'Validation Failed', [{ field: 'body', message: 'Body cannot be blank' }]);
  if ([...body].length <= MAX_BODY_LENGTH) return null;
  return createErrorResponse(422, 'Validation Failed', [{ field: 'body', message: 'Body is too long' }]);
}

/** Walks the patch line by line, unlike the code under test, which reads hunk headers. */
function isLineInPatch(file, targetLine, side) {
  const [startPattern, linePattern] = side === 'LEFT' ? [/-(\d+)/, /^[ -]/] : [/\+(\d+)/, /^[ +]/];
  let line = 0;
  return (file?.patch ?? '').split('\n').some((text) => {
    if (text.startsWith('@@')) line = Number(startPattern.exec(text)[1]);
    return linePattern.test(text) && line++ === targetLine;
  });
}

/**
 * Adds `pulls` (number to `{ head: { sha }, files: [{ filename, patch }] }`), `comments` (the conversation),
 * `reviews` and `reviewComments` (threads), all shaped as in the REST API and with `pull`, their number.
 * `addComment(pull, user, body)` and `addReviewComment(pull, user, fields)` write as someone else.
 */
export function addPullRequests(github) {
  const state = { pulls: new Map(), comments: [], reviews: [], reviewComments: [] };
  const { pulls, comments, reviews, reviewComments } = state;
  const api = `${github.apiUrl}/repos/${github.repository}`;

  const storeComment = (list, pull, user, anchor, fields) => {
    const id = github.nextId();
    const now = new Date().toISOString().replace(/\.\d+/, '');
    const html_url = `${github.serverUrl}/${github.repository}/pull/${pull}#${anchor}${id}`;
    list.push({ id, pull, user, html_url, created_at: now, updated_at: now, ...fields });
    return list.at(-1);
  };
  const addComment = (pull, user, body) =>
    storeComment(comments, pull, user, 'issuecomment-', { body, issue_url: `${api}/issues/${pull}` });
  const addReviewComment = (pull, user, fields) =>
    storeComment(reviewComments, pull, user, 'discussion_r', { pull_request_url: `${api}/pulls/${pull}`, ...fields });
  Object.assign(github, state, { addComment, addReviewComment });

  const addPullRoute = (pattern, level, handle) =>
    github.route(pattern, `pull-requests: ${level}`, (request) => {
      const { owner, repo, number } = request.params;
      const pull = `${owner}/${repo}` === github.repository && pulls.get(Number(number));
      return pull ? handle({ number: Number(number), pull }, request) : NOT_FOUND;
    });
  const createListHandler =
    (list) =>
    ({ number }) => ({ items: list.filter(({ pull }) => pull === number) });
  // As on GitHub, write access is enough to change anyone's comment.
  const addCommentRoute = (method, handle) =>
    github.route(`${method} ${REPO}/issues/comments/:id`, 'pull-requests: write', ({ params, body }) => {
      const comment = comments.find(({ id }) => id === Number(params.id));
      return comment ? handle(comment, body) : NOT_FOUND;
    });

  addPullRoute(`GET ${REPO}/pulls/:number`, 'read', ({ number, pull }) => ({
    json: { number, base: pull.base, head: pull.head },
  }));
  github.route(`GET ${REPO}/pulls`, 'pull-requests: read', ({ query }) => ({
    items: [...pulls]
      .map(([number, { base, head }]) => ({ number, base, head }))
      .filter(({ head }) => head.label === query.head),
  }));
  addPullRoute(`GET ${REPO}/pulls/:number/files`, 'read', ({ pull }) => ({ items: pull.files?.slice(0, 3000) ?? [] }));
  addPullRoute(`GET ${REPO}/pulls/:number/comments`, 'read', createListHandler(reviewComments));
  addPullRoute(`GET ${REPO}/issues/:number/comments`, 'read', createListHandler(comments));
  addPullRoute(
    `POST ${REPO}/issues/:number/comments`,
    'write',
    ({ number }, { body: { body }, user }) =>
      validateBody(body) ?? { status: 201, json: addComment(number, user, body) },
  );
  addCommentRoute('PATCH', (comment, { body }) => validateBody(body) ?? { json: Object.assign(comment, { body }) });
  addCommentRoute('DELETE', (comment) => {
    comments.splice(comments.indexOf(comment), 1);
    return { status: 204 };
  });

  addPullRoute(
    `POST ${REPO}/pulls/:number/reviews`,
    'write',
    ({ number, pull: { files = [] } }, { body: review, user }) => {
      const { comments: threads = [], ...fields } = review;
      const errorResponse = [review, ...threads].map(({ body }) => validateBody(body)).find(Boolean);
      if (errorResponse) return errorResponse;
      const findFile = (path) => files.find(({ filename }) => filename === path);
      if (!threads.every(({ path, line, side }) => isLineInPatch(findFile(path), line, side))) {
        return createErrorResponse(422, 'Unprocessable Entity', ['Line could not be resolved']);
      }
      const stored = storeComment(reviews, number, user, 'pullrequestreview-', fields);
      for (const thread of threads) {
        const location = { commit_id: review.commit_id, original_line: thread.line, pull_request_review_id: stored.id };
        addReviewComment(number, user, { ...thread, ...location });
      }
      return { json: stored };
    },
  );
}
