// The HTTP layer between the AI SDK and a server.
import { AsyncLocalStorage } from 'node:async_hooks';
import { APICallError, type LanguageModelV4 } from '@ai-sdk/provider';
import { tryParseJson } from '../util/json.ts';
import { type Adaptations, adaptRequestBody, type RequestBody, type SentRequest } from './adaptations.ts';
import { findErrorInBody } from './provider-errors.ts';
import { collectStream, isMalformedEvent, type ModelResponse } from './stream.ts';

/** Real responses are under 1 MiB. The SDK alone would read up to 2 GiB. */
const MAX_REPLY_MIB = 16;
/** Each token of a stream has an envelope of about 300 bytes. */
const MAX_STREAM_MIB = 64;
const STREAM_CONTENT_TYPE = /event-?stream/i;
const SERVER_SENT_EVENT = /^\s*(data|event|id)?:/;
const DONE_MARKER = /\[DONE]\s*$/;
const STREAM_TAIL_BYTES = 32;

/** The state of one model call, shared with the `fetch` that the SDK invokes for it. */
export interface Exchange extends SentRequest {
  adaptations: Adaptations;
  /** The complete response of a server that ignored the request to stream, or whose events the SDK cannot parse. */
  bufferedResponse?: Response;
  /** The last bytes of a streamed response. */
  streamTail?: string;
}

const currentExchange = new AsyncLocalStorage<Exchange>();

function limitBody({ body }: Response, maxMib: number, exchange: Exchange): ReadableStream<Uint8Array> | undefined {
  let byteCount = 0;
  return body?.pipeThrough(
    new TransformStream<Uint8Array, Uint8Array>({
      transform(chunk, controller) {
        byteCount += chunk.length;
        if (byteCount > maxMib * 2 ** 20) throw new Error(`the reply is longer than ${maxMib} MiB, the limit.`);
        const chunkTail = Buffer.from(chunk.subarray(-STREAM_TAIL_BYTES)).toString();
        exchange.streamTail = `${exchange.streamTail ?? ''}${chunkTail}`.slice(-STREAM_TAIL_BYTES);
        controller.enqueue(chunk);
      },
    }),
  );
}

/** Sends the SDK's request body through `send`, with adaptations applied. Must be called within `callModel`. */
export async function sendModelRequest(
  sdkBody: RequestBody,
  send: (body: string) => Promise<Response>,
): Promise<Response> {
  const exchange = currentExchange.getStore() as Exchange;
  if (exchange.bufferedResponse) return exchange.bufferedResponse;
  exchange.body = adaptRequestBody(sdkBody, exchange.adaptations);
  const response = await send(JSON.stringify(exchange.body));
  if (response.ok && STREAM_CONTENT_TYPE.test(response.headers.get('content-type') ?? '')) {
    return new Response(limitBody(response, MAX_STREAM_MIB, exchange), response);
  }
  const text = await new Response(limitBody(response, MAX_REPLY_MIB, exchange)).text();
  const bufferedResponse = new Response(text || null, response);
  if (!response.ok || SERVER_SENT_EVENT.test(text)) return bufferedResponse;
  const error = findErrorInBody(tryParseJson(text), Object.fromEntries(response.headers));
  if (error) throw error;
  if (!exchange.isStreaming) return bufferedResponse;
  exchange.bufferedResponse = bufferedResponse;
  throw new APICallError({ message: 'The response is not a stream.', url: response.url, requestBodyValues: null });
}

/** Sends one HTTP request, and sets `exchange.body` to its body. */
export function callModel(model: LanguageModelV4, exchange: Exchange): Promise<ModelResponse> {
  return currentExchange.run(exchange, async () => {
    if (!exchange.isStreaming) return model.doGenerate(exchange.call);
    try {
      const result = await model.doStream({ ...exchange.call, includeRawChunks: true });
      const response = await collectStream(result, () => DONE_MARKER.test(exchange.streamTail ?? ''));
      if (!response.completedBody || !isMalformedEvent(response.streamError)) return response;
      exchange.bufferedResponse = Response.json(response.completedBody, { headers: result.response?.headers });
    } catch (error) {
      if (!exchange.bufferedResponse) throw error;
    }
    // Parses `bufferedResponse`, without a second request.
    return model.doGenerate(exchange.call);
  });
}
