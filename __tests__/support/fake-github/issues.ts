/** Adds `issues`, in the shape of the REST API, and the routes that list, create and update them. */
export function addIssues(github) {
  const issues = [];
  github.issues = issues;
  github.route('GET /repos/:owner/:repo/issues', 'issues: read', ({ query: { creator, state = 'open' } }) => ({
    items: issues.filter((issue) => (!creator || issue.user.login === creator) && ['all', issue.state].includes(state)),
  }));
  github.route('POST /repos/:owner/:repo/issues', 'issues: write', ({ body, user }) => {
    const number = github.nextId();
    const html_url = `${github.serverUrl}/${github.repository}/issues/${number}`;
    issues.unshift({ ...body, number, user, html_url, state: 'open' });
    return { status: 201, json: issues[0] };
  });
  github.route('PATCH /repos/:owner/:repo/issues/:number', 'issues: write', ({ params, body }) => {
    const issue = issues.find(({ number }) => number === Number(params.number));
    return issue ? { json: Object.assign(issue, body) } : { status: 404, json: { message: 'Not Found' } };
  });
}
