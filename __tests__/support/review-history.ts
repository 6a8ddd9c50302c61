// Builds GitHub's REST objects for the pull request acme/shop#7.
export const PULL_REQUEST_URL = 'https://github.com/acme/shop/pull/7';
export const [BASE, FIRST, SECOND, THIRD] = ['b', '1', '2', '3'].map((digit) => digit.repeat(40));

export const createBot = (login) => ({ login: `${login}[bot]`, type: 'Bot' });
export const createPerson = (login) => ({ login, type: 'User' });
export const formatMinute = (minute) => new Date(Date.UTC(2026, 2, 1, 9, minute)).toISOString();

export const createReview = (id, user, body, { commit = FIRST, minute = 0, ...fields } = {}) => ({
  id,
  user,
  body,
  state: 'COMMENTED',
  commit_id: commit,
  submitted_at: formatMinute(minute),
  html_url: `${PULL_REQUEST_URL}#pullrequestreview-${id}`,
  ...fields,
});

export const createIssueComment = (id, user, body, { minute = 0, ...fields } = {}) => ({
  id,
  user,
  body,
  created_at: formatMinute(minute),
  html_url: `${PULL_REQUEST_URL}#issuecomment-${id}`,
  ...fields,
});

/** `commit_id` and `line` have moved on, as they do after a push. */
export const createReviewComment = (id, user, body, { commit = FIRST, ...fields } = {}) => ({
  ...createIssueComment(id, user, body, { minute: fields.minute }),
  html_url: `${PULL_REQUEST_URL}#discussion_r${id}`,
  pull_request_review_id: 1,
  path: 'src/cart.js',
  commit_id: 'f'.repeat(40),
  line: 99,
  original_commit_id: commit,
  original_line: 12,
  diff_hunk: '@@ -11,1 +11,2 @@\n const items = [];\n+const total = items[0].price;',
  ...fields,
});

export const createHistory = (fields) => ({
  repository: 'acme/shop',
  repositoryVisibility: 'public',
  number: 7,
  url: PULL_REQUEST_URL,
  author: createPerson('author'),
  baseSha: BASE,
  headSha: THIRD,
  reviews: [],
  reviewComments: [],
  issueComments: [],
  isComplete: true,
  ...fields,
});
