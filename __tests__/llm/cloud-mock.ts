// The clouds' model routes and token endpoints on one loopback server.
import { createHash, createHmac } from 'node:crypto';
import { crc32 } from 'node:zlib';
import { onTestFinished } from 'vitest';
import { sendJson, serveOnLoopback } from '../support/loopback.ts';
import { PROTOCOLS } from '../support/model-protocols.ts';
import { formatEventStream } from '../support/model-streams.ts';
import { buildAnswerFinding } from '../support/records.ts';

export const OIDC_TOKEN = 'eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJvaWRjIn0.b2lkYy1zaWduYXR1cmU';
export const ENTRA_TOKEN = 'eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJlbnRyYSJ9.ZW50cmEtc2lnbmF0dXJl';
export const FEDERATED_TOKEN = 'ya29.d.dummy-federated-token';
export const GOOGLE_TOKEN = 'ya29.c.dummy-access-token';

const TOKEN_ROUTES = {
  '/oidc': { value: OIDC_TOKEN },
  '/tenant/oauth2/v2.0/token': { access_token: ENTRA_TOKEN, expires_in: 3599 },
  '/sts': { access_token: FEDERATED_TOKEN, expires_in: 3599 },
  '/refresh': { access_token: GOOGLE_TOKEN, expires_in: 3599 },
  '/serviceAccounts/reviewer:generateAccessToken': { accessToken: GOOGLE_TOKEN, expireTime: '2099-01-01T00:00:00Z' },
};
const MODEL_ROUTES = [
  [/\/responses$/, 'openai'],
  [/\/messages$|:streamRawPredict$|\/invoke-with-response-stream$/, 'anthropic'],
  [/:streamGenerateContent$/, 'google'],
  [/\/chat\/completions$/, 'openai-compatible'],
];
const ANSWER = JSON.stringify({ findings: [buildAnswerFinding()] });
/** Above the count at which an unidentified server is probed for truncation. */
const countInputTokens = (body) => 1100 + Math.ceil(JSON.stringify(body).length / 4);
const READ_CALL = { id: 'call_1', name: 'read_file', input: { path: 'a.js' } };

function encodeUint32(value) {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

/** One message of AWS's binary event stream. */
function encodeAwsEvent(eventType, payload) {
  const headers = Buffer.concat(
    Object.entries({ ':message-type': 'event', ':event-type': eventType }).map(([name, value]) =>
      Buffer.from([name.length, ...Buffer.from(name), 7, 0, value.length, ...Buffer.from(value)]),
    ),
  );
  const body = Buffer.from(JSON.stringify(payload));
  const prelude = Buffer.concat([encodeUint32(16 + headers.length + body.length), encodeUint32(headers.length)]);
  const message = Buffer.concat([prelude, encodeUint32(crc32(prelude)), headers, body]);
  return Buffer.concat([message, encodeUint32(crc32(message))]);
}

function buildConverseEvents(body, isReadTurn) {
  const { toolConfig } = body;
  const toolUse = isReadTurn
    ? { toolUseId: READ_CALL.id, name: READ_CALL.name }
    : { toolUseId: 'answer', name: 'json' };
  const input = isReadTurn ? JSON.stringify(READ_CALL.input) : ANSWER;
  return [
    ['messageStart', { role: 'assistant' }],
    ...(toolConfig ? [['contentBlockStart', { contentBlockIndex: 0, start: { toolUse } }]] : []),
    ['contentBlockDelta', { contentBlockIndex: 0, delta: toolConfig ? { toolUse: { input } } : { text: ANSWER } }],
    ['contentBlockStop', { contentBlockIndex: 0 }],
    ['messageStop', { stopReason: toolConfig ? 'tool_use' : 'end_turn' }],
    [
      'metadata',
      { usage: { inputTokens: countInputTokens(body), outputTokens: 50, totalTokens: countInputTokens(body) + 50 } },
    ],
  ];
}

function sendAwsEvents(response, events) {
  response.writeHead(200, { 'content-type': 'application/vnd.amazon.eventstream' });
  response.end(Buffer.concat(events.map(([eventType, payload]) => encodeAwsEvent(eventType, payload))));
}

function sendAnswer(response, { path, body, text }, isFirstRequest) {
  const isReadTurn = isFirstRequest && text.includes('"read_file"');
  if (path.endsWith('/converse-stream')) return sendAwsEvents(response, buildConverseEvents(body, isReadTurn));
  const protocol = MODEL_ROUTES.find(([pattern]) => pattern.test(path))?.[1];
  if (!protocol) return sendJson(response, 404, { error: { message: `No route ${path}` } });
  const content = isReadTurn ? { text: '', toolCalls: [READ_CALL] } : { text: ANSWER, toolCalls: [] };
  const reply = { ...content, model: 'served', inputTokens: countInputTokens(body), outputTokens: 50 };
  const stream = formatEventStream(protocol, PROTOCOLS[protocol].buildReply(reply, body), body);
  if (!path.startsWith('/model/')) return response.writeHead(200, { 'content-type': 'text/event-stream' }).end(stream);
  const chunks = [...stream.matchAll(/^data: (.*)/gm)].map(([, data]) => ['chunk', { bytes: btoa(data) }]);
  sendAwsEvents(response, chunks);
}

/** With `rejectedPath`, matching requests get a 401 that repeats their headers. */
export async function startCloudMock(rejectedPath = /(?!)/) {
  const [requests, tokenRequests] = [[], []];
  const server = await serveOnLoopback(({ url, headers }, response, bytes) => {
    const [path] = url.split('?');
    const request = { url, path, headers, text: bytes.toString() };
    if (TOKEN_ROUTES[path]) tokenRequests.push(request);
    else requests.push({ ...request, body: JSON.parse(request.text) });
    if (rejectedPath.test(path)) {
      const message = `Denied: ${Object.values(headers).join(' ')}`;
      return sendJson(response, 401, { message, error_description: message, error: { message } });
    }
    return TOKEN_ROUTES[path]
      ? sendJson(response, 200, TOKEN_ROUTES[path])
      : sendAnswer(response, requests.at(-1), requests.length === 1);
  });
  onTestFinished(server.close);
  return { url: server.url, requests, tokenRequests };
}

/** Recomputes the Signature Version 4 of a received request, independently of the library under test. */
export function computeAwsSignature({ path, headers, text }, secretAccessKey) {
  const [, scope, signedHeaders] = /Credential=\w+\/(\S+), SignedHeaders=(\S+),/.exec(headers.authorization);
  const computeHash = (data) => createHash('sha256').update(data).digest('hex');
  const computeHmac = (key, data) => createHmac('sha256', key).update(data).digest();
  const canonicalRequest = [
    'POST',
    path.split('/').map(encodeURIComponent).join('/'),
    '',
    ...signedHeaders.split(';').map((name) => `${name}:${headers[name]}`),
    '',
    signedHeaders,
    computeHash(text),
  ].join('\n');
  const stringToSign = ['AWS4-HMAC-SHA256', headers['x-amz-date'], scope, computeHash(canonicalRequest)].join('\n');
  return computeHmac(scope.split('/').reduce(computeHmac, `AWS4${secretAccessKey}`), stringToSign).toString('hex');
}
