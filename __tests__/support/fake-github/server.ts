import { sendJson, serveOnLoopback } from '../loopback.ts';
import { addArtifactService } from './artifact-service.ts';
import { addIssues } from './issues.ts';
import { addPullRequests } from './pull-requests.ts';

export const GITHUB_TOKEN = 'dummy-github-token-0123456789';
export const ACTIONS_BOT = { login: 'github-actions[bot]', type: 'Bot', id: 41898282 };

export const createErrorResponse = (status, message, errors) => ({ status, json: { message, errors } });

function paginateResponse({ items, key, headers: replyHeaders }, url) {
  const size = Math.min(100, Number(url.searchParams.get('per_page') ?? 30));
  const page = Number(url.searchParams.get('page') ?? 1);
  const slice = items.slice((page - 1) * size, page * size);
  const formatLink = (number, rel) => {
    const target = new URL(url);
    target.searchParams.set('page', number);
    return `<${target}>; rel="${rel}"`;
  };
  const last = Math.ceil(items.length / size);
  const headers = page < last ? { link: `${formatLink(page + 1, 'next')}, ${formatLink(last, 'last')}` } : {};
  return { headers: { ...replyHeaders, ...headers }, json: key ? { total_count: items.length, [key]: slice } : slice };
}

function sendResponse(response, { status = 200, json, bytes, headers = {} }) {
  if (json === undefined) response.writeHead(status, headers).end(bytes);
  else sendJson(response, status, json, headers);
}

/**
 * A fake GitHub on one loopback port: REST, the artifact service and, with `git`, git over HTTP.
 *
 * `route('GET /repos/:owner/:repo/x', 'actions: read', handle)` adds a REST route that needs a token with that
 * permission (null: any token). `openRoute` adds one outside the API, with no token. `handle` gets
 * `{ params, query, body, bytes, user, headers }` and returns `{ status, json or bytes, headers }`, or
 * `{ items, key }` for a list to be paged. It may be async. A later route overrides an earlier one.
 *
 * `fail(/POST .*comments$/, failure)` fails the next `times` (1) matching requests with `{ status, message, headers }`,
 * `{ drop: true }` or `{ hang: true }`. With `afterEffect`, the request takes effect first. The failure waits for
 * the promise `until`, if there is one.
 *
 * `tokens` maps a token to `{ user, permissions }`; `permissions` are those of `token`. `requests` lists every request.
 */
export async function startFakeGitHub({ repository = 'acme/shop', enterprise = false, git } = {}) {
  const routes = [];
  const failures = [];
  const apiPrefix = enterprise ? '/api/v3' : '';
  const permissions = { contents: 'read', 'pull-requests': 'write', actions: 'read' };
  const tokens = new Map([[GITHUB_TOKEN, { user: ACTIONS_BOT, permissions }]]);
  const requests = [];

  const addRoute = (pattern, prefix, rest) => {
    const [method, path] = pattern.split(' ');
    const regex = new RegExp(`^${method} ${prefix}${path.replace(/:(\w+)/g, '(?<$1>[^/]+)')}$`);
    routes.unshift({ regex, ...rest });
  };

  function checkAuthorization({ headers }, permission) {
    const grant = tokens.get(headers.authorization?.replace(/^(token|bearer) /i, ''));
    if (!headers['user-agent']) return createErrorResponse(403, 'Request forbidden by administrative rules.');
    if (!grant) return createErrorResponse(401, 'Bad credentials');
    const [scope, level] = permission?.split(': ') ?? [];
    const isAllowed = !permission || [level, 'write'].includes(grant.permissions[scope]);
    return isAllowed ? grant : createErrorResponse(403, 'Resource not accessible by integration');
  }

  async function handleRequest(request, url, line, bytes) {
    const route = routes.find(({ regex }) => regex.test(line));
    if (!route) return createErrorResponse(404, 'Not Found');
    const access = route.isOpen ? {} : checkAuthorization(request, route.permission);
    if (access.status) return access;
    const { headers } = request;
    const body = bytes.length > 0 && /json/.test(headers['content-type']) ? JSON.parse(bytes) : undefined;
    const params = route.regex.exec(line).groups ?? {};
    const query = Object.fromEntries(url.searchParams);
    const reply = await route.handle({ params, query, body, bytes, user: access.user, headers });
    return reply.items ? paginateResponse(reply, url) : reply;
  }

  const server = await serveOnLoopback(async (request, response, bytes) => {
    const url = new URL(request.url, `http://${request.headers.host}`);
    const line = `${request.method} ${url.pathname}`;
    requests.push({ line, url, headers: request.headers, bytes });
    const failure = failures.find(({ regex, times }) => times > 0 && regex.test(line));
    if (failure) failure.times--;
    else if (git && /\/(info\/refs|git-(upload|receive)-pack)$/.test(line)) return git(request, response, bytes);
    const reply = !failure || failure.afterEffect ? await handleRequest(request, url, line, bytes) : null;
    if (!failure) return sendResponse(response, reply);
    await failure.until;
    if (failure.drop) return response.destroy();
    const { status, message = 'Scripted failure', headers } = failure;
    if (!failure.hang) sendResponse(response, { status, headers, json: { message, msg: message } });
  });

  let lastId = 1000;
  const github = {
    ...server,
    repository,
    token: GITHUB_TOKEN,
    tokens,
    permissions,
    requests,
    apiUrl: server.url + apiPrefix,
    // @actions/artifact takes any host but github.com, *.ghe.com and *.localhost for Enterprise Server.
    serverUrl: enterprise ? server.url : `http://github.localhost:${server.port}`,
    nextId: () => ++lastId,
    route: (pattern, permission, handle) => addRoute(pattern, apiPrefix, { permission, handle }),
    routeGraphQL: (handle) => addRoute('POST /graphql', enterprise ? '/api' : '', { handle }),
    openRoute: (pattern, handle) => addRoute(pattern, '', { isOpen: true, handle }),
    fail: (regex, failure) => failures.push({ regex, times: 1, ...failure }),
    requestsTo: (regex) => requests.filter(({ line }) => regex.test(line)),
  };

  const isApp = (user) => user.type === 'Bot';
  github.route('GET /user', null, ({ user }) =>
    isApp(user) ? createErrorResponse(403, 'Resource not accessible by integration') : { json: user },
  );
  github.routeGraphQL(({ user }) => ({ json: { data: { viewer: { login: user.login } } } }));
  addIssues(github);
  addPullRequests(github);
  addArtifactService(github);
  return github;
}
