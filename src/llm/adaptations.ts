// Servers implement different subsets of their protocol. An adaptation removes or rewrites one part of a request
// after a server has rejected it. None changes a setting that the user chose.
import type { LanguageModelV4CallOptions, LanguageModelV4Message } from '@ai-sdk/provider';
import { getArrayAt, getValueAt } from '../util/json.ts';

export type RequestBody = Record<string, unknown>;

/** A request as it was sent. */
export interface SentRequest {
  call: LanguageModelV4CallOptions;
  body: RequestBody;
  isStreaming: boolean;
}

interface AdaptationRule {
  /** Matches an error that names the rejected part. */
  errorPattern: RegExp;
  /** Whether the request contains that part. */
  isApplicable(request: SentRequest): boolean;
}

const SCHEMA_ERROR = /response.?(format|mime)|schema|text\.format|output.?(config|format)|structured.output|grammar/i;
const VALUE_CONSTRAINTS = ['minLength', 'maxLength', 'minimum', 'maximum', 'minItems', 'maxItems', 'pattern'];

const hasSchema = ({ call }: SentRequest): boolean => getValueAt(call.responseFormat, 'schema') !== undefined;

/** Ordered from the smallest loss to the largest, because the first matching rule is applied. */
const ADAPTATION_RULES = {
  'max-completion-tokens': { errorPattern: /max_completion_tokens/, isApplicable: ({ body }) => 'max_tokens' in body },
  'llama-cpp-responses': {
    errorPattern: /Cannot determine type of 'item'/,
    isApplicable: ({ body }) => Array.isArray(body.input),
  },
  'no-reasoning-content': {
    errorPattern: /reasoning_content/,
    isApplicable: ({ body }) => getArrayAt(body, 'messages').some((item) => getValueAt(item, 'reasoning_content')),
  },
  'no-stream-options': {
    errorPattern: /stream_options|include_usage/,
    isApplicable: ({ body }) => 'stream_options' in body,
  },
  'no-streaming': { errorPattern: /(?<!up|down)stream/i, isApplicable: ({ isStreaming }) => isStreaming },
  'no-schema-with-tools': {
    errorPattern: /tool|function.call/i,
    isApplicable: ({ call }) => call.tools !== undefined && call.responseFormat !== undefined,
  },
  'basic-schema': { errorPattern: /\b(min|max)(_?length|_?items|imum)\b|keyword/i, isApplicable: hasSchema },
  'json-object': { errorPattern: SCHEMA_ERROR, isApplicable: hasSchema },
  'no-response-format': {
    errorPattern: new RegExp(`${SCHEMA_ERROR.source}|json.(object|mode)`, 'i'),
    isApplicable: ({ call }) => call.responseFormat !== undefined,
  },
} satisfies Record<string, AdaptationRule>;

export type Adaptation = keyof typeof ADAPTATION_RULES;
export type Adaptations = ReadonlySet<Adaptation>;

const ALL_ADAPTATIONS = Object.keys(ADAPTATION_RULES) as Adaptation[];
/** Tried in this order if an error names no part of the request. */
const FALLBACK_ADAPTATIONS: Adaptation[] = ['basic-schema', 'json-object', 'no-response-format', 'no-streaming'];

function listApplicable(candidates: Adaptation[], request: SentRequest, applied: Adaptations): Adaptation[] {
  return candidates.filter((name) => !applied.has(name) && ADAPTATION_RULES[name].isApplicable(request));
}

/** Returns the adaptation for the part of `request` that `errorText` names, if any. */
export function findAdaptation(errorText: string, request: SentRequest, applied: Adaptations): Adaptation | undefined {
  return listApplicable(ALL_ADAPTATIONS, request, applied).find((name) =>
    ADAPTATION_RULES[name].errorPattern.test(errorText),
  );
}

export function findFallbackAdaptation(request: SentRequest, applied: Adaptations): Adaptation | undefined {
  return listApplicable(FALLBACK_ADAPTATIONS, request, applied)[0];
}

/** A property that has the name of a keyword is retained, because its value is an object. */
function removeKeywords(schema: object, keywords: readonly string[]): Record<string, unknown> {
  return JSON.parse(JSON.stringify(schema), (key, value) =>
    keywords.includes(key) && typeof value !== 'object' ? undefined : value,
  );
}

function appendSchemaToPrompt(prompt: LanguageModelV4Message[], schema: object): LanguageModelV4Message[] {
  const instruction = `\n\nAnswer with one JSON object that is valid against this JSON Schema:\n${JSON.stringify(schema)}`;
  return prompt.map((message) =>
    message.role === 'system' ? { ...message, content: message.content + instruction } : message,
  );
}

/** Adds the strictest response format that `adaptations` allow. Otherwise the system prompt carries the schema. */
export function addResponseFormat(
  call: LanguageModelV4CallOptions,
  name: string,
  fullSchema: object,
  adaptations: Adaptations,
): LanguageModelV4CallOptions {
  const isOmitted = adaptations.has('no-response-format') || (call.tools && adaptations.has('no-schema-with-tools'));
  if (isOmitted || adaptations.has('json-object')) {
    const prompt = appendSchemaToPrompt(call.prompt, removeKeywords(fullSchema, ['$schema']));
    return { ...call, prompt, responseFormat: isOmitted ? undefined : { type: 'json' } };
  }
  const schema = removeKeywords(fullSchema, ['$schema', ...(adaptations.has('basic-schema') ? VALUE_CONSTRAINTS : [])]);
  return { ...call, responseFormat: { type: 'json', name, schema } };
}

/** llama.cpp's Responses API takes an assistant message only in the form of an output item. */
function toTypedMessage(item: unknown): unknown {
  if (getValueAt(item, 'role') !== 'assistant') return item;
  const text = getValueAt(item, 'content');
  const content = typeof text === 'string' ? [{ type: 'output_text', text }] : text;
  return { ...(item as object), type: 'message', content };
}

/** Applies the adaptations for which the AI SDK has no call option. */
export function adaptRequestBody(sdkBody: RequestBody, adaptations: Adaptations): RequestBody {
  const body = { ...sdkBody };
  if (adaptations.has('no-stream-options')) delete body.stream_options;
  if (adaptations.has('max-completion-tokens') && 'max_tokens' in body) {
    body.max_completion_tokens = body.max_tokens;
    delete body.max_tokens;
  }
  if (adaptations.has('no-reasoning-content')) {
    body.messages = getArrayAt(body, 'messages').map((item) => ({ ...(item as object), reasoning_content: undefined }));
  }
  if (adaptations.has('llama-cpp-responses')) {
    body.input = getArrayAt(body, 'input').map(toTypedMessage);
    // llama.cpp ignores `text.format`, and reads the Chat Completions field instead.
    const schema = getValueAt(body, 'text', 'format', 'schema');
    if (schema && body.tool_choice !== 'auto') body.response_format = { type: 'json_schema', json_schema: { schema } };
  }
  return body;
}
