import { sendJson, serveOnLoopback } from '../support/loopback.ts';
import { MODEL_KEY } from '../support/model-server.ts';
import { STREAM_PROTOCOLS } from './stream-protocols.ts';

/**
 * A scripted model that streams, and that refuses any key but MODEL_KEY. `script` is one reply, a list of replies
 * (the last one repeats), or a function from the request to a reply. A reply is one of:
 *   { answer }, { text } or { toolCalls: [{ name, input }] }, with optional stop: 'length' | 'refusal' and inputTokens
 *   any of those with cut: true            the connection drops before the reply ends
 *   { status, message, code, headers }     an error in the provider's own shape
 *   { hang: true }
 */
export async function startStreamingModel(script) {
  const requests = [];
  const getReply = (request) =>
    typeof script === 'function' ? script(request) : [script].flat().slice(0, request.number).at(-1);

  const server = await serveOnLoopback(({ url, headers }, response, bytes) => {
    const protocol = STREAM_PROTOCOLS.find(({ path }) => path === new URL(url, 'http://localhost').pathname);
    if (!protocol) return sendJson(response, 404, { error: { message: `No route ${url}` } });
    const body = JSON.parse(bytes);
    const request = { headers, body, model: body.model, text: protocol.texts(body).join('\n') };
    request.number = requests.push(request);

    const key = protocol.key(headers);
    const reply =
      key === MODEL_KEY ? getReply(request) : { status: 401, message: `Incorrect API key provided: ${key}` };
    if (reply.hang) return;
    if (reply.status) {
      const error = protocol.error(reply.status, reply.message ?? 'Scripted error.', reply.code);
      return sendJson(response, reply.status, error, reply.headers);
    }
    const frames = protocol
      .events(reply, request)
      .map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    if (reply.cut) response.write(frames.slice(0, 2).join(''), () => response.destroy());
    else response.end(frames.join(''));
  });

  return { ...server, baseUrl: `${server.url}/v1`, requests };
}
