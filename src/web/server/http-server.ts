import { randomBytes, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import path from 'node:path';
import { json } from 'node:stream/consumers';
import * as z from 'zod';
import { ACTIONS, SEVERITIES, VALIDITIES } from '../../records/types.ts';
import { getErrorMessage, hasErrorCode, InputError } from '../../util/errors.ts';
import { type Api, type Filter, VIEWS } from './protocol.ts';

type RequestBody<Name extends keyof Api> = Parameters<Api[Name]>[0];

const id = z.string().min(1);
const ids = z.array(id);
const optionalText = z.string().trim().min(1).nullable();
const filter = z.object({ view: z.enum(Object.keys(VIEWS) as Filter['view'][]), search: z.string() });
const tabRequest = z.object({ tabId: id.optional(), filter });
const changeRequest = tabRequest.extend({ change: id });

const labelFields = z
  .strictObject({
    validity: z.enum(VALIDITIES).nullable(),
    action: z.enum(ACTIONS).nullable(),
    severity: z.enum(SEVERITIES).nullable(),
    defectIds: ids.nullable(),
    evidence: z.string(),
    settles: z.boolean(),
  })
  .partial();

const labelRequest = changeRequest.extend({
  findings: ids.min(1),
  fields: labelFields.refine(
    (fields) => Object.keys(fields).some((field) => field !== 'settles'),
    'Expected at least one label field',
  ),
  sameAs: z.strictObject({ defectIds: ids, findings: ids }).optional(),
});

const defectDetails = z
  .strictObject({
    title: z.string().trim().min(1),
    path: optionalText,
    line: z.int().min(1).nullable(),
    description: optionalText,
    severity: z.enum(SEVERITIES).nullable(),
    origin: z.enum(['independent', 'reviewer']),
  })
  .refine(({ path, line }) => line === null || path !== null, '`line` requires `path`');

const REQUEST_SCHEMAS: { [Name in keyof Api]: z.ZodType<RequestBody<Name>> } = {
  revision: z.object({}),
  queue: tabRequest,
  change: changeRequest,
  diff: z.object({ change: id, file: z.int().min(0) }),
  label: labelRequest,
  defect: changeRequest.extend({ details: defectDetails }),
  undo: tabRequest,
  alias: z.object({ name: id }),
  candidates: z.object({}),
  candidate: z.object({ defectId: id }),
  decide: z.object({ defectId: id, status: z.enum(['confirmed', 'rejected', 'pending']) }),
  overview: z.object({}),
  items: z.object({ list: id, reviewer: id.nullable(), offset: z.int().min(0) }),
  finish: z.object({}),
};

/** Throws an InputError that names each invalid field of `body`. */
function parseRequest<Name extends keyof Api>(name: Name, body: unknown): RequestBody<Name> {
  const result = REQUEST_SCHEMAS[name].safeParse(body);
  if (result.success) return result.data;
  const problems = result.error.issues.map(({ path, message }) => `${path.join('.') || 'body'}: ${message}`);
  throw new InputError(`Invalid ${name} request. ${problems.slice(0, 5).join('; ')}.`);
}

const MAX_REQUEST_BYTES = 2 ** 20;
const ASSET_TYPES = new Map([
  ['index.html', 'text/html'],
  ['page.css', 'text/css'],
  ['page.js', 'text/javascript'],
  ['highlighter.js', 'text/javascript'],
  ['icon.svg', 'image/svg+xml'],
]);
const CSP_DIRECTIVES = [
  "default-src 'none'",
  ...['script', 'style', 'img', 'connect', 'worker'].map((kind) => `${kind}-src 'self'`),
  ...['base-uri', 'form-action', 'frame-ancestors'].map((directive) => `${directive} 'none'`),
  "require-trusted-types-for 'script'",
  'trusted-types highlighter',
];
const SECURITY_HEADERS = {
  'content-security-policy': CSP_DIRECTIVES.join('; '),
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
  'cache-control': 'no-store',
};

interface HttpResponse {
  status: number;
  type: string;
  body: string | Buffer;
}

interface PageServer {
  /** Contains the access token, which every request requires. */
  url: string;
  close(): void;
}

const createErrorResponse = (status: number, body: string): HttpResponse => ({ status, type: 'text/plain', body });

/** The Host check prevents DNS rebinding. Any port is accepted, so that an SSH tunnel works. */
function isSameOrigin({ method, headers: { host = '', origin } }: IncomingMessage): boolean {
  if (!/^(127\.0\.0\.1|localhost)(:\d+)?$/.test(host)) return false;
  return origin === undefined ? method === 'GET' : origin === `http://${host}`;
}

function isValidToken(requestToken: string, token: string): boolean {
  return (
    Buffer.byteLength(requestToken) === token.length && timingSafeEqual(Buffer.from(requestToken), Buffer.from(token))
  );
}

async function handleApiRequest(api: Api, name: string, request: IncomingMessage): Promise<HttpResponse> {
  if (!Object.hasOwn(api, name)) return createErrorResponse(404, 'Unknown API method.');
  if (!(Number(request.headers['content-length']) <= MAX_REQUEST_BYTES)) {
    return createErrorResponse(413, 'The request body exceeds 1 MiB. Shorten the text.');
  }
  try {
    const answer = api[name as keyof Api](parseRequest(name as keyof Api, await json(request)) as never);
    return { status: 200, type: 'application/json', body: JSON.stringify(answer) };
  } catch (error) {
    return createErrorResponse(
      error instanceof InputError || error instanceof SyntaxError ? 400 : 500,
      getErrorMessage(error),
    );
  }
}

/** Serves the files in `assets` and the API on the loopback interface. Port 0 selects a free port. */
export async function servePage(api: Api, assets: string, port: number): Promise<PageServer> {
  const token = randomBytes(16).toString('hex');
  const files = new Map(
    Array.from(ASSET_TYPES, ([name, type]) => [
      name,
      { status: 200, type, body: readFileSync(path.join(assets, name)) },
    ]),
  );

  async function dispatchRequest(request: IncomingMessage): Promise<HttpResponse> {
    const [, requestToken = '', route = ''] = /^\/([^/]*)\/([^?]*)/.exec(request.url ?? '') ?? [];
    if (!isSameOrigin(request) || !isValidToken(requestToken, token)) {
      return createErrorResponse(
        403,
        'Invalid token or origin. Open the full URL that `reviewset triage` printed; it changes at each start.',
      );
    }
    if (request.method === 'POST' && route.startsWith('api/'))
      return handleApiRequest(api, route.slice('api/'.length), request);
    return (request.method === 'GET' && files.get(route || 'index.html')) || createErrorResponse(404, 'Not found.');
  }

  const server = createServer(async (request, response) => {
    const { status, type, body } = await dispatchRequest(request);
    response.writeHead(status, { ...SECURITY_HEADERS, 'content-type': `${type}; charset=utf-8` }).end(body);
  });
  await once(server.listen(port, '127.0.0.1'), 'listening').catch((error) => {
    if (!hasErrorCode(error, 'EADDRINUSE', 'EACCES')) throw error;
    throw new InputError(`Port ${port} is in use or not permitted. Set another --port, or omit it to use a free port.`);
  });
  const bound = server.address() as AddressInfo;
  return {
    url: `http://${bound.address}:${bound.port}/${token}/`,
    close: () => server.close().closeAllConnections(),
  };
}
