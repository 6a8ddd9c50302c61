import { setTimeout as sleep } from 'node:timers/promises';
import { sendJson, serveOnLoopback } from './loopback.ts';
import { PROTOCOLS } from './model-protocols.ts';
import { formatEventStream } from './model-streams.ts';

export const PROVIDER_NAMES = Object.keys(PROTOCOLS);
const EVENT_STREAM_HEADERS = { 'content-type': 'text/event-stream' };
export const MODEL_KEY = 'dummy-model-key-0123456789';

/**
 * A scripted model that implements all four protocols. Give its `baseUrl` as `base-url`.
 *
 * `script` is one reply, a list of replies (the last one repeats), or a function from the request to a reply.
 * A request is `{ provider, model, texts, text, schema, url, headers, body, number }`; all are kept in `requests`.
 * A reply is one of these, each with an optional `delayMs`:
 *   { findings } or { text }, with optional stop: 'length' | 'refusal', model, inputTokens, outputTokens
 *   { toolCalls: [{ name, input }] }
 *   { status, message, code, headers }   an error in the provider's own shape
 *   { raw }                              any JSON body with status 200
 *   { hang: true } or { cut: true }      no reply, or half of one
 *   { events }                           a list of server-sent events, with `cut` followed by a disconnect
 * With `key`, any other key is refused. Responses identify a service that rejects a context overflow, unless
 * `isIdentified` is false.
 */
export async function startModelServer(
  script = { findings: [] },
  { key, isIdentified = true, headerPrefix = '' } = {},
) {
  const requests = [];
  const getReply = (request) => {
    if (typeof script === 'function') return script(request);
    return Array.isArray(script) ? (script[request.number - 1] ?? script.at(-1)) : script;
  };

  const server = await serveOnLoopback(async ({ url, headers }, response, bytes) => {
    const provider = PROVIDER_NAMES.find((name) => PROTOCOLS[name].path.test(url.split('?')[0]));
    if (!provider) return sendJson(response, 404, { error: { message: `No route ${url}` } });
    const protocol = PROTOCOLS[provider];
    const sendError = ({ status, message = 'Scripted error.', code, headers }) =>
      sendJson(response, status, protocol.buildError(status, message, code), headers);

    const body = JSON.parse(bytes);
    const texts = protocol.getTexts(body).filter(Boolean);
    const model = body.model ?? /models\/([^:]+)/.exec(url)[1];
    const request = {
      provider,
      model,
      texts,
      text: texts.join('\n'),
      schema: protocol.getSchema(body),
      url,
      headers,
      body,
    };
    request.number = requests.push(request);
    if (key && protocol.getApiKey(headers) !== key) {
      return sendError(
        protocol.badKey ?? { status: 401, message: `Incorrect API key provided: ${protocol.getApiKey(headers)}` },
      );
    }
    const validationError = request.text.isWellFormed()
      ? protocol.validateRequest(body)
      : 'Invalid JSON: no low surrogate in string';
    if (validationError) return sendError({ status: 400, message: validationError });

    const reply = await getReply(request);
    if (reply.delayMs) await sleep(reply.delayMs);
    if (reply.hang) return;
    if (isIdentified) response.setHeader(`${headerPrefix}openai-processing-ms`, '1');
    if (reply.events) {
      const stream = reply.events.map(
        (event) => `data: ${typeof event === 'string' ? event : JSON.stringify(event)}\n\n`,
      );
      response.writeHead(200, EVENT_STREAM_HEADERS);
      return response.write(stream.join(''), () => (reply.cut ? response.destroy() : response.end()));
    }
    if (reply.cut) return response.writeHead(200, { 'content-length': 999 }).write('{"id":', () => response.destroy());
    if (reply.status) return sendError(reply);
    const text = reply.text ?? (reply.findings ? JSON.stringify({ findings: reply.findings }) : '');
    const toolCalls = (reply.toolCalls ?? []).map((call, index) => ({
      id: `call_${request.number}_${index}`,
      ...call,
    }));
    const tokens = { inputTokens: Math.ceil(request.text.length / 4), outputTokens: Math.ceil(text.length / 4) };
    if (reply.raw) return sendJson(response, 200, reply.raw);
    const replyBody = protocol.buildReply({ model: `${model}-served`, ...tokens, ...reply, text, toolCalls }, body);
    if (!body.stream && !url.includes(':streamGenerateContent')) return sendJson(response, 200, replyBody);
    response.writeHead(200, EVENT_STREAM_HEADERS).end(formatEventStream(provider, replyBody, body));
  });

  return { ...server, baseUrl: `${server.url}/v1`, requests };
}
