import { buffer } from 'node:stream/consumers';
import { promisify } from 'node:util';
import yauzl from 'yauzl';
import { computeSha256 } from '../../../src/records/ids.ts';

const SERVICE = '/twirp/github.actions.results.api.v1.ArtifactService';
const createTwirpError = (status, code, msg) => ({ status, json: { code, msg } });
const encodeBase64Url = (value) => Buffer.from(JSON.stringify(value)).toString('base64url');

/** The runner's ACTIONS_RUNTIME_TOKEN for one workflow run: a JWT with a dummy signature. */
export const createRuntimeToken = (workflowRunId) =>
  `${encodeBase64Url({ alg: 'none' })}.${encodeBase64Url({ scp: `Actions.Results:${workflowRunId}:1` })}.dummy`;

/** The files of a zip, by name, as text. */
export async function extractZip(bytes) {
  const zip = await promisify(yauzl.fromBuffer)(bytes, {});
  const entries = [];
  await new Promise((resolve, reject) => {
    zip.on('entry', (entry) => entries.push(entry));
    zip.on('end', resolve).on('error', reject);
  });
  const read = async (entry) => String(await buffer(await promisify(zip.openReadStream).call(zip, entry)));
  return Object.fromEntries(await Promise.all(entries.map(async (entry) => [entry.fileName, await read(entry)])));
}

/** What the real @actions/artifact uploads to. Finished uploads are in `artifacts`: `{ id, name, workflowRunId, zip }`. */
export function addArtifactService(github) {
  const uploads = [];
  github.artifacts = [];
  const find = (workflowRunId, name) =>
    uploads.find((upload) => upload.workflowRunId === workflowRunId && upload.name === name);

  const addTwirpRoute = (method, handle) =>
    github.openRoute(`POST ${SERVICE}/${method}`, ({ body, headers }) => {
      const workflowRunId = Number(body.workflow_run_backend_id);
      const isAllowed = headers.authorization === `Bearer ${createRuntimeToken(workflowRunId)}`;
      return isAllowed ? handle(workflowRunId, body) : createTwirpError(401, 'unauthenticated', 'invalid token');
    });

  addTwirpRoute('CreateArtifact', (workflowRunId, { name, expires_at }) => {
    if (find(workflowRunId, name)) {
      return createTwirpError(409, 'already_exists', 'an artifact with this name already exists on the workflow run');
    }
    const id = github.nextId();
    uploads.push({ id, name, workflowRunId, expiresAt: expires_at ?? null, blocks: new Map() });
    return { json: { ok: true, signed_upload_url: `${github.url}/account/container/${id}?sig=dummy-signature` } };
  });

  github.openRoute('PUT /account/container/:id', ({ params, query, bytes }) => {
    const upload = uploads.find(({ id }) => id === Number(params.id));
    if (!upload || query.sig !== 'dummy-signature') return { status: 403 };
    if (query.comp === 'block') upload.blocks.set(query.blockid, bytes);
    else {
      const order = [...String(bytes).matchAll(/<Latest>(.*?)<\/Latest>/g)];
      upload.zip = Buffer.concat(order.map(([, blockId]) => upload.blocks.get(blockId)));
    }
    return { status: 201 };
  });

  addTwirpRoute('FinalizeArtifact', (workflowRunId, { name, size, hash }) => {
    const upload = find(workflowRunId, name);
    if (!upload?.zip) return createTwirpError(404, 'not_found', 'artifact not found');
    if (Number(size) !== upload.zip.length || (hash && hash !== `sha256:${computeSha256(upload.zip)}`)) {
      return createTwirpError(400, 'invalid_argument', 'size or hash does not match the upload');
    }
    if (!github.artifacts.includes(upload)) github.artifacts.push(upload);
    return { json: { ok: true, artifact_id: String(upload.id) } };
  });

  addTwirpRoute('ListArtifacts', (workflowRunId, { name_filter }) => {
    const artifacts = github.artifacts
      .filter((upload) => upload.workflowRunId === workflowRunId && (name_filter ?? upload.name) === upload.name)
      .map(({ id, name, zip }) => ({
        workflow_run_backend_id: String(workflowRunId),
        workflow_job_run_backend_id: '1',
        database_id: String(id),
        name,
        size: String(zip.length),
      }));
    return { json: { artifacts } };
  });
}
