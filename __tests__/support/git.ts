import { execFileSync, spawn } from 'node:child_process';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { buffer } from 'node:stream/consumers';
import { serveOnLoopback } from './loopback.ts';
import { createScratchDirectory } from './scratch.ts';

const { PATH, SystemRoot } = process.env;

/** No user settings, and fixed names and dates, so that the same files give the same SHAs. */
export const GIT_ENVIRONMENT = {
  PATH,
  SystemRoot,
  GIT_CONFIG_NOSYSTEM: '1',
  GIT_CONFIG_GLOBAL: '/dev/null',
  GIT_AUTHOR_NAME: 'contributor',
  GIT_AUTHOR_EMAIL: 'contributor@example.com',
  GIT_AUTHOR_DATE: '1700000000 +0000',
  GIT_COMMITTER_NAME: 'contributor',
  GIT_COMMITTER_EMAIL: 'contributor@example.com',
  GIT_COMMITTER_DATE: '1700000000 +0000',
};

/** Blocks the event loop, so it cannot reach a server in the same process. */
export function runGitSync(directory, args, input = undefined) {
  const options = { cwd: directory, env: GIT_ENVIRONMENT, input, maxBuffer: 2 ** 28, stdio: 'pipe' };
  return execFileSync('git', ['-c', 'gc.auto=0', '-c', 'maintenance.auto=false', ...args], options)
    .toString()
    .trimEnd();
}

/** `commit({path: content})` writes the files, deletes those given as null, and returns the new SHA. */
export function openRepository(directory) {
  const git = (...args) => runGitSync(directory, args);
  const commit = (files, message = 'Change files') => {
    for (const [name, content] of Object.entries(files)) {
      const file = path.join(directory, name);
      mkdirSync(path.dirname(file), { recursive: true });
      if (content === null) rmSync(file);
      else writeFileSync(file, content);
    }
    git('add', '--all');
    git('commit', '--quiet', '--allow-empty', '-m', message);
    return git('rev-parse', 'HEAD');
  };
  return { directory, git, commit };
}

/** An empty repository on the branch `main`. */
export function createRepository(...initFlags) {
  const repository = openRepository(createScratchDirectory());
  repository.git('init', '--quiet', '--template=', '--initial-branch=main', ...initFlags);
  return repository;
}

/** `main` holds `before`. The branch `feature`, which is checked out, changes it by `after`. */
export function createRepositoryWithChange(before, after) {
  const repository = createRepository();
  const base = repository.commit(before, 'Start');
  repository.git('switch', '--quiet', '--create', 'feature');
  return { ...repository, base, head: repository.commit(after) };
}

const buildCartSource = (bound) =>
  `export function total(items, sum = 0) {\n  for (let i = 0; i < ${bound}; i++) sum += items[i].price;\n  return sum;\n}\n`;

/** Changes line 2 of src/cart.js, which is where `answerFinding()` points. */
export function createSampleChange() {
  return createRepositoryWithChange(
    { 'src/cart.js': buildCartSource('items.length') },
    { 'src/cart.js': buildCartSource('items.length - 1') },
  );
}

/** Lines from "`word` 1" to "`word` `count`". */
export function buildNumberedLines(word, count) {
  return Array.from({ length: count }, (_, index) => `${word} ${index + 1}\n`).join('');
}

const ROUTE = /^\/([^/]+\/[^/]+?)(?:\.git)?(\/(?:info\/refs|git-upload-pack|git-receive-pack))$/;
/** As on GitHub. */
const SETTINGS = { 'uploadpack.allowFilter': true, 'uploadpack.allowAnySHA1InWant': true, 'http.receivepack': true };

function parseBasicPassword({ headersDistinct: { authorization = [] } }) {
  const [, encoded = ''] = authorization.length === 1 ? (/^basic (.+)/i.exec(authorization[0]) ?? []) : [];
  return Buffer.from(encoded, 'base64')
    .toString()
    .replace(/^[^:]*:/, '');
}

/**
 * A request handler that serves `{'owner/name': directory}` through `git http-backend`, and resolves to whether it
 * handled the request. `token` enables authentication, `settings` is git config, and `protocol: 0` simulates an old
 * server.
 */
export function createGitHttpHandler(repositories, { token = null, settings = {}, protocol = 2 } = {}) {
  const flags = Object.entries({ ...SETTINGS, ...settings }).flatMap(([key, value]) => ['-c', `${key}=${value}`]);
  return async (request, response, body) => {
    const url = new URL(request.url, 'http://localhost');
    const [, name, service] = ROUTE.exec(url.pathname) ?? [];
    if (!name) return false;
    if (token && parseBasicPassword(request) !== token) {
      response.writeHead(401, { 'www-authenticate': 'Basic realm="git"' }).end();
    } else if (!repositories[name]) {
      response.writeHead(404).end('Repository not found.');
    } else {
      const env = {
        ...GIT_ENVIRONMENT,
        GIT_PROJECT_ROOT: repositories[name],
        GIT_HTTP_EXPORT_ALL: '1',
        GIT_PROTOCOL: protocol === 2 ? request.headers['git-protocol'] : undefined,
        PATH_INFO: service,
        QUERY_STRING: url.search.slice(1),
        REQUEST_METHOD: request.method,
        CONTENT_TYPE: request.headers['content-type'],
        HTTP_CONTENT_ENCODING: request.headers['content-encoding'],
      };
      const backend = spawn('git', [...flags, 'http-backend'], { env, stdio: ['pipe', 'pipe', 'ignore'] });
      backend.stdin.on('error', () => {}).end(body);
      const output = await buffer(backend.stdout);
      const split = output.indexOf('\r\n\r\n');
      const fields = output.toString('latin1', 0, split).split('\r\n');
      const { Status = '200', ...headers } = Object.fromEntries(fields.map((field) => field.split(': ')));
      response.writeHead(Number.parseInt(Status, 10), headers).end(output.subarray(split + 4));
    }
    return true;
  };
}

/** Starts a loopback git server. A repository's URL is `${url}/owner/name`. */
export function serveGit(repositories, options = {}) {
  const handle = createGitHttpHandler(repositories, options);
  return serveOnLoopback(async (request, response, body) => {
    if (!(await handle(request, response, body))) response.writeHead(404).end();
  });
}
