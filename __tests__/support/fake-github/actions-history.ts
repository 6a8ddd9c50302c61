import { setTimeout as sleep } from 'node:timers/promises';
import { getRunDirectory } from '../../../src/dataset/layout.ts';
import { formatArtifactName } from '../../../src/github/artifact-upload.ts';
import { computeSha256 } from '../../../src/records/ids.ts';
import { serveOnLoopback } from '../loopback.ts';
import { storeSampleRun } from '../records.ts';
import { createScratchDirectory } from '../scratch.ts';
import { buildZip, readZipEntries } from '../zip.ts';
import { createErrorResponse, startFakeGitHub } from './server.ts';

const REPO = '/repos/:owner/:repo';
const [OWN_ID, FORK_ID] = [1, 2];
const NOT_FOUND = createErrorResponse(404, 'Not Found');

const formatTimestamp = (time = Date.now()) => new Date(time).toISOString().replace(/\.\d+/, '');
export const getTimestampDaysAgo = (days) => formatTimestamp(Date.now() - days * 86_400_000);
export const createUser = (login) => ({ login, type: 'User' });

function addArtifactApi(github, route) {
  function toListedArtifact(artifact) {
    artifact.createdAt ??= formatTimestamp();
    artifact.digest ??= `sha256:${computeSha256(artifact.zip)}`;
    const { id, name, digest, expired = false, workflowRunId } = artifact;
    const head_repository_id = github.workflowRuns.get(workflowRunId)?.fork ? FORK_ID : OWN_ID;
    const workflow_run = { id: workflowRunId, repository_id: OWN_ID, head_repository_id, head_sha: 'a'.repeat(40) };
    const size_in_bytes = artifact.size ?? artifact.zip.length;
    return { id, name, size_in_bytes, digest, expired, created_at: artifact.createdAt, workflow_run };
  }
  const list = (artifacts) => ({
    key: 'artifacts',
    items: artifacts
      .map(toListedArtifact)
      .sort((a, b) => Date.parse(b.created_at) - Date.parse(a.created_at) || b.id - a.id),
  });
  route('actions/artifacts', 'actions: read', () => list(github.artifacts.filter(({ unlisted }) => !unlisted)));
  route('actions/runs/:id/artifacts', 'actions: read', ({ params }) =>
    list(github.artifacts.filter(({ workflowRunId }) => workflowRunId === Number(params.id))),
  );
  route('actions/artifacts/:id/zip', 'actions: read', ({ params }) => {
    const artifact = github.artifacts.find(({ id }) => id === Number(params.id));
    if (!artifact || artifact.expired) return artifact ? createErrorResponse(410, 'Artifact has expired') : NOT_FOUND;
    return { status: 302, headers: { location: `${github.storage.url}/${artifact.id}?sig=dummy-signature` } };
  });
}

function addWorkflowApi(github, route) {
  const toListedRun = ({ id, fork, event = 'pull_request', status = 'completed', conclusion = 'success', ...run }) => ({
    id,
    event,
    status,
    conclusion,
    run_attempt: run.attempt ?? 1,
    head_sha: 'a'.repeat(40),
    created_at: run.createdAt,
    updated_at: run.updatedAt ?? run.createdAt,
    repository: { id: OWN_ID },
    head_repository: { id: fork ? FORK_ID : OWN_ID },
    pull_requests: fork ? [] : [{ number: 1 }],
  });
  const addRunRoute = (path, handle) =>
    route(`actions/runs/:id${path}`, 'actions: read', ({ params, query }) => {
      const run = github.workflowRuns.get(Number(params.id));
      return run ? handle(run, query) : NOT_FOUND;
    });
  route('actions/workflows', 'actions: read', () => ({
    key: 'workflows',
    items: github.workflows.map(({ name, file }, id) => ({ id, name, path: `.github/workflows/${file}` })),
  }));
  route('contents/:path', 'contents: read', ({ params }) => {
    const found = github.workflows.find(({ file }) => decodeURIComponent(params.path) === `.github/workflows/${file}`);
    return found?.text
      ? { json: { encoding: 'base64', content: Buffer.from(found.text).toString('base64') } }
      : NOT_FOUND;
  });
  route('actions/workflows/:id/runs', 'actions: read', ({ params, query }) => {
    const runs = [...github.workflowRuns.values()].filter(({ workflow = 0 }) => workflow === Number(params.id));
    const isCapped = ['created', 'status', 'event', 'branch'].some((filter) => query[filter]);
    const items = runs.map(toListedRun).sort((a, b) => b.id - a.id);
    return { key: 'workflow_runs', items: isCapped ? items.slice(0, 1000) : items };
  });
  addRunRoute('', (run) => ({ json: toListedRun(run) }));
  addRunRoute('/jobs', ({ jobs = [], attempt = 1, createdAt }, { filter }) => ({
    key: 'jobs',
    items: jobs
      .map((job) => ({ run_attempt: 1, started_at: createdAt, ...job }))
      .filter((job) => filter === 'all' || job.run_attempt === attempt),
  }));
}

function addCommentApi(github, route) {
  const createListHandler = (comments) => (request) => {
    const { since = '', sort, direction } = request.query;
    if (sort !== 'updated' || direction !== 'asc')
      return createErrorResponse(422, 'The fake supports only sort=updated&direction=asc.');
    const items = comments.filter(({ updated_at }) => updated_at >= since);
    return { items: items.sort((a, b) => a.updated_at.localeCompare(b.updated_at) || a.id - b.id) };
  };
  route('issues/comments', 'pull-requests: read', createListHandler(github.comments));
  route('pulls/comments', 'pull-requests: read', createListHandler(github.reviewComments));
  const createGetHandler = (comments) => (request) => {
    const json = comments.find(({ id }) => id === Number(request.params.id));
    return json ? { json } : NOT_FOUND;
  };
  route('issues/comments/:id', 'pull-requests: read', createGetHandler(github.comments));
  route('pulls/comments/:id', 'pull-requests: read', createGetHandler(github.reviewComments));
  route('collaborators/:login/permission', null, ({ params }) => {
    const permission = github.access[params.login];
    return permission ? { json: { permission } } : NOT_FOUND;
  });
}

/**
 * Adds the endpoints that collect reads. Zips are served by `storage`, another origin, which rejects a token as
 * Azure does. Set `latencyMs`, `rateLimit` ({ limit, left }), `visibility` and `access` (by name), `workflows`
 * ({ name, file, text }), and call `addWorkflowRun` and `addArtifact`. `others` maps a further repository's name to
 * the fake that serves it.
 */
export async function addHistory(github) {
  const storage = await serveOnLoopback(async (request, response) => {
    storage.requests++;
    if (github.latencyMs) await sleep(github.latencyMs);
    const artifact = github.artifacts.find(({ id }) => request.url === `/${id}?sig=dummy-signature`);
    if (!artifact || request.headers.authorization) response.writeHead(403).end();
    else if (artifact.outages-- > 0) response.writeHead(503).end();
    else response.end(artifact.zip);
  });
  const closeApi = github.close;
  const handlers = new Map();
  Object.assign(github, {
    storage: Object.assign(storage, { requests: 0 }),
    latencyMs: 0,
    rateLimit: { limit: 1_000_000, left: 1_000_000 },
    visibility: { [github.repository]: 'private' },
    access: { maintainer: 'admin', developer: 'write', reader: 'read' },
    others: {},
    handlers,
    workflows: [],
    workflowRuns: new Map(),
    addWorkflowRun: (run) => github.workflowRuns.set(run.id, { createdAt: getTimestampDaysAgo(1), ...run }).get(run.id),
    addArtifact: (artifact) => github.artifacts[github.artifacts.push({ id: github.nextId(), ...artifact }) - 1],
    close: () => Promise.all([closeApi(), storage.close()]),
  });

  const route = (path, permission, handle) => {
    handlers.set(path, handle);
    github.route(`GET ${REPO}${path && `/${path}`}`, permission, async (request) => {
      if (github.latencyMs) await sleep(github.latencyMs);
      const { rateLimit } = github;
      const isExhausted = rateLimit.left === 0;
      rateLimit.left = Math.max(0, rateLimit.left - 1);
      const headers = {
        'x-ratelimit-limit': rateLimit.limit,
        'x-ratelimit-remaining': rateLimit.left,
        'x-ratelimit-reset': Math.floor(Date.now() / 1000) + 1800,
      };
      if (isExhausted) return { ...createErrorResponse(403, 'API rate limit exceeded for installation.'), headers };
      const name = `${request.params.owner}/${request.params.repo}`;
      const owner = name === github.repository || !path ? github : github.others[name];
      const reply = owner ? owner.handlers.get(path)(request, name) : NOT_FOUND;
      return { ...reply, headers: { ...reply.headers, ...headers } };
    });
  };
  route('', null, (_request, name) => {
    const visibility = github.visibility[name];
    return visibility
      ? { json: { id: OWN_ID, full_name: name, visibility, private: visibility !== 'public' } }
      : NOT_FOUND;
  });
  for (const add of [addArtifactApi, addWorkflowApi, addCommentApi]) add(github, route);
  return github;
}

export const startGitHubWithHistory = async (options) => addHistory(await startFakeGitHub(options));

/** Adds an artifact in the format that the review action uploads. Other fields are the run's. */
export function publishRun(github, options = {}) {
  const {
    workflowRunId = 1,
    runAttempt = 1,
    createdAt = getTimestampDaysAgo(1),
    store = createScratchDirectory(),
    ...fields
  } = options;
  const { serverUrl } = github;
  const trigger = { event: 'pull_request', serverUrl, workflow: 'Review', job: 'review', workflowRunId, runAttempt };
  const stored = storeSampleRun(store, { patch: 'diff\n', findings: [{}], startedAt: createdAt, trigger, ...fields });
  const directory = getRunDirectory(store, stored.run.runId);
  const name = formatArtifactName(stored.run.runId, stored.run.reviewer.name);
  const artifact = github.addArtifact({ name, workflowRunId, createdAt, zip: buildZip(readZipEntries(directory)) });
  return { ...stored, directory, artifact };
}
