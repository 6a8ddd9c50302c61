// Collects a streamed response into the form of a complete one.
import {
  InvalidResponseDataError,
  JSONParseError,
  type LanguageModelV4GenerateResult,
  type LanguageModelV4Reasoning,
  type LanguageModelV4StreamPart,
  type LanguageModelV4StreamResult,
  type LanguageModelV4Text,
  TypeValidationError,
} from '@ai-sdk/provider';
import { getArrayAt, getStringAt, getValueAt } from '../util/json.ts';
import { findErrorInBody } from './provider-errors.ts';

export interface ModelResponse extends LanguageModelV4GenerateResult {
  /** The error that ended a stream. `content` holds what arrived before it. */
  streamError?: unknown;
  /** The whole response body, which the last event of the Responses protocol repeats. */
  completedBody?: unknown;
}

/** Whether `error` reports an event that the SDK could not parse. */
export function isMalformedEvent(error: unknown): boolean {
  return TypeValidationError.isInstance(error) || JSONParseError.isInstance(error);
}

/** The fields of a response body that reply.ts reads and the SDK does not expose. */
const BODY_FIELDS = ['id', 'system_fingerprint', 'truncation', 'status', 'usage', 'modelVersion'];
const UNKNOWN_USAGE: ModelResponse['usage'] = {
  inputTokens: { total: undefined, noCache: undefined, cacheRead: undefined, cacheWrite: undefined },
  outputTokens: { total: undefined, text: undefined, reasoning: undefined },
};

type TextBlock = LanguageModelV4Text | LanguageModelV4Reasoning;
type TextPart = Extract<LanguageModelV4StreamPart, { type: `${'text' | 'reasoning'}-${string}`; id: string }>;

/** OpenRouter streams one `reasoning_details` entry as fragments with the same type and index. */
function appendReasoningDetail(details: Record<string, unknown>[], fragment: Record<string, unknown>): void {
  const previous = details.at(-1);
  const field = { 'reasoning.text': 'text', 'reasoning.summary': 'summary' }[String(fragment.type)];
  if (!field || !previous || previous.type !== fragment.type || previous.index !== fragment.index) {
    details.push({ ...fragment });
    return;
  }
  const text = `${previous[field] ?? ''}${fragment[field] ?? ''}`;
  Object.assign(previous, Object.fromEntries(Object.entries(fragment).filter(([, value]) => value)), { [field]: text });
}

class StreamCollector {
  readonly #blocks = new Map<string, TextBlock>();
  readonly #reasoningDetails: Record<string, unknown>[] = [];
  readonly #body: Record<string, unknown> = {
    choices: [{ message: { reasoning_details: this.#reasoningDetails } }],
  };
  readonly result: ModelResponse;

  constructor(headers: Record<string, string> | undefined) {
    this.result = {
      content: [],
      finishReason: { unified: 'error', raw: undefined },
      usage: UNKNOWN_USAGE,
      warnings: [],
      response: { headers, body: this.#body },
    };
  }

  #addText(part: TextPart): void {
    const type = part.type.startsWith('text') ? 'text' : 'reasoning';
    let block = this.#blocks.get(`${type} ${part.id}`);
    if (!block || part.type.endsWith('-start')) {
      block = { type, text: '' } as TextBlock;
      this.#blocks.set(`${type} ${part.id}`, block);
      this.result.content.push(block);
    }
    if ('delta' in part) block.text += part.delta;
    if (part.providerMetadata) block.providerMetadata = part.providerMetadata;
  }

  #addRawChunk(chunk: unknown): void {
    // The Responses and Messages protocols nest the response in an event.
    const nested = getValueAt(chunk, 'response') ?? getValueAt(chunk, 'message');
    const body = typeof nested === 'object' ? nested : chunk;
    for (const field of BODY_FIELDS) this.#body[field] = getValueAt(body, field) ?? this.#body[field];
    for (const fragment of getArrayAt(chunk, 'choices', 0, 'delta', 'reasoning_details')) {
      appendReasoningDetail(this.#reasoningDetails, { ...(fragment as object) });
    }
    if (getValueAt(chunk, 'type') === 'response.completed') this.result.completedBody = body;
    const isErrorEvent = getValueAt(body, 'type') === 'error' && !getValueAt(body, 'error');
    this.result.streamError ??= findErrorInBody(isErrorEvent ? { error: body } : body, this.result.response?.headers);
  }

  addPart(part: LanguageModelV4StreamPart): void {
    const { result } = this;
    if (part.type === 'raw') this.#addRawChunk(part.rawValue);
    else if (/^(text|reasoning)-(start|delta|end)$/.test(part.type)) this.#addText(part as TextPart);
    else if (part.type === 'tool-call') result.content.push(part);
    else if (part.type === 'stream-start') result.warnings = part.warnings;
    else if (part.type === 'error') result.streamError ??= part.error;
    else if (part.type === 'finish') Object.assign(result, { finishReason: part.finishReason, usage: part.usage });
    else if (part.type === 'response-metadata' && part.modelId) {
      result.response = { ...result.response, modelId: part.modelId };
    }
  }
}

/** OpenAI may precede its answer with commentary messages. */
function getFinalAnswerText({ content }: ModelResponse): string | undefined {
  const isFinalAnswer = ({ providerMetadata = {} }: TextBlock): boolean =>
    Object.values(providerMetadata).some((metadata) => getStringAt(metadata, 'phase') === 'final_answer');
  return content.filter((part) => part.type === 'text').findLast(isFinalAnswer)?.text;
}

/** `hasDoneMarker` tells, once the stream has ended, whether it ended with Chat Completions' `[DONE]`. */
export async function collectStream(
  { stream, response }: LanguageModelV4StreamResult,
  hasDoneMarker: () => boolean,
): Promise<ModelResponse> {
  const collector = new StreamCollector(response?.headers);
  const { result } = collector;
  try {
    for await (const part of stream) collector.addPart(part);
  } catch (error) {
    result.streamError ??= error;
  }
  const { streamError, finishReason } = result;
  if (InvalidResponseDataError.isInstance(streamError) && /without a finish reason/.test(streamError.message)) {
    result.streamError = undefined;
  }
  if (!finishReason.raw && ['error', 'other', 'interrupted'].includes(finishReason.unified)) {
    // Some compatible servers omit the finish reason of a normal stop.
    const isComplete = hasDoneMarker() && !result.streamError;
    result.finishReason = isComplete ? { unified: 'stop', raw: undefined } : { unified: 'error', raw: 'stream closed' };
  }
  return { ...result, structuredOutputText: getFinalAnswerText(result) };
}
