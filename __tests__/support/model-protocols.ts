// The four provider protocols, as far as a review uses them. Each rejects what the real service rejects.

const getContentText = (content) =>
  typeof content === 'string' ? content : (content ?? []).map((part) => part.text ?? '').join('');
const getBearerToken = (headers) => headers.authorization?.replace('Bearer ', '');
const buildOpenAiError = (status, message, code) => ({
  error: { message, type: status < 500 ? 'invalid_request_error' : 'server_error', param: null, code: code ?? null },
});

/** OpenAI's strict mode requires `additionalProperties: false` and every property in `required`. */
function getStrictModeError(schema) {
  if (schema.type === 'array') return getStrictModeError(schema.items);
  if (schema.type !== 'object') return null;
  if (schema.additionalProperties !== false)
    return "'additionalProperties' is required to be supplied and to be false.";
  const optional = Object.keys(schema.properties).find((key) => !schema.required?.includes(key));
  return optional
    ? `'required' must include '${optional}'.`
    : Object.values(schema.properties).map(getStrictModeError).find(Boolean);
}

const expectsAnswerAsToolCall = ({ tools }) => tools?.[0].functionDeclarations.some(({ name }) => name === 'json');

export const PROTOCOLS = {
  openai: {
    path: /^\/v1\/responses$/,
    getApiKey: getBearerToken,
    buildError: buildOpenAiError,
    getSchema: (body) => body.text?.format?.schema,
    validateRequest(body) {
      if (body.store === false && body.input.some((item) => item.type === 'item_reference'))
        return 'Items are not persisted when `store` is false.';
      return body.text?.format?.strict && getStrictModeError(body.text.format.schema);
    },
    getTexts: (body) => [
      body.instructions ?? '',
      ...body.input.map((item) => item.output ?? getContentText(item.content)),
    ],
    buildReply({ text, toolCalls, stop, model, inputTokens, outputTokens }) {
      const part =
        stop === 'refusal' ? { type: 'refusal', refusal: text } : { type: 'output_text', text, annotations: [] };
      const calls = toolCalls.map(({ id, name, input }) => ({
        type: 'function_call',
        id: `fc_${id}`,
        call_id: id,
        name,
        arguments: JSON.stringify(input),
        status: 'completed',
      }));
      return {
        id: 'resp_1',
        object: 'response',
        created_at: 1,
        model,
        status: stop === 'length' ? 'incomplete' : 'completed',
        incomplete_details: stop === 'length' ? { reason: 'max_output_tokens' } : null,
        output: [
          ...(text ? [{ type: 'message', id: 'msg_1', role: 'assistant', status: 'completed', content: [part] }] : []),
          ...calls,
        ],
        usage: { input_tokens: inputTokens, output_tokens: outputTokens, total_tokens: inputTokens + outputTokens },
      };
    },
  },
  anthropic: {
    path: /^\/v1\/messages$/,
    getApiKey: (headers) => headers['x-api-key'],
    buildError: (status, message) => ({
      type: 'error',
      error: { type: status < 500 ? 'invalid_request_error' : 'api_error', message },
    }),
    getSchema: (body) =>
      body.output_config?.format?.schema ?? body.tools?.find(({ name }) => name === 'json')?.input_schema,
    validateRequest(body) {
      const blocks = body.messages.flatMap(({ content }) => content);
      if (!body.max_tokens) return 'max_tokens: Field required';
      if (body.messages.some(({ content }) => content.length === 0)) return 'all messages must have non-empty content';
      return (
        blocks.some((block) => block.type === 'text' && !block.text.trim()) &&
        'text content blocks must contain non-whitespace text'
      );
    },
    getTexts: (body) => [
      getContentText(body.system),
      ...body.messages.map(({ content }) =>
        content.map((block) => block.text ?? getContentText(block.content)).join(''),
      ),
    ],
    buildReply({ text, toolCalls, stop, model, inputTokens, outputTokens }, body) {
      // Where the schema came as a tool, a model answers by calling that tool.
      const asTool = !stop && /^\{.*\}$/s.test(text) && body.tools?.some(({ name }) => name === 'json');
      const calls = asTool ? [{ id: 'toolu_answer', name: 'json', input: JSON.parse(text) }] : toolCalls;
      return {
        id: 'msg_1',
        type: 'message',
        role: 'assistant',
        model,
        content: [
          ...(text && !asTool ? [{ type: 'text', text }] : []),
          ...calls.map((call) => ({ type: 'tool_use', ...call })),
        ],
        stop_reason: { length: 'max_tokens', refusal: 'refusal' }[stop] ?? (calls.length > 0 ? 'tool_use' : 'end_turn'),
        usage: { input_tokens: inputTokens, output_tokens: outputTokens },
      };
    },
  },
  google: {
    path: /^\/v1(beta)?\/models\/[^/]+:(generateContent|streamGenerateContent)$/,
    getApiKey: (headers) => headers['x-goog-api-key'],
    badKey: { status: 400, message: 'API key not valid. Please pass a valid API key.' },
    buildError: (status, message) => ({
      error: { code: status, message, status: status < 500 ? 'INVALID_ARGUMENT' : 'INTERNAL' },
    }),
    getSchema: (body) => body.generationConfig?.responseJsonSchema,
    validateRequest: (body) =>
      body.contents.some(({ parts }) => parts.length === 0) && 'contents.parts must not be empty.',
    getTexts: (body) =>
      [body.systemInstruction, ...body.contents].map((turn) =>
        (turn?.parts ?? []).map((part) => part.text ?? part.functionResponse?.response.content ?? '').join(''),
      ),
    buildReply: ({ text, toolCalls, stop, model, inputTokens, outputTokens }, body) => ({
      candidates: [
        {
          content: {
            role: 'model',
            parts: [
              // Before Gemini 3, a schema beside tools comes as one more tool.
              ...(text
                ? [
                    expectsAnswerAsToolCall(body)
                      ? { functionCall: { name: 'json', args: JSON.parse(text) } }
                      : { text },
                  ]
                : []),
              ...toolCalls.map(({ name, input }) => ({ functionCall: { name, args: input } })),
            ],
          },
          finishReason: { length: 'MAX_TOKENS', refusal: 'SAFETY' }[stop] ?? 'STOP',
        },
      ],
      usageMetadata: { promptTokenCount: inputTokens, candidatesTokenCount: outputTokens },
      modelVersion: model,
    }),
  },
  'openai-compatible': {
    path: /^\/v1\/chat\/completions$/,
    getApiKey: getBearerToken,
    buildError: buildOpenAiError,
    getSchema: (body) => body.response_format?.json_schema?.schema,
    // As strict as the strictest of these servers: Mistral's models on the order of turns, Groq on reasoning.
    validateRequest({ messages, response_format: format }) {
      if (/(user|tool),user/.test(messages.map(({ role }) => role).join())) return "Unexpected role 'user'";
      if (messages.some((message) => message.reasoning_content && !message.tool_calls))
        return "property 'reasoning_content' is unsupported";
      return format?.json_schema?.strict && getStrictModeError(format.json_schema.schema);
    },
    getTexts: (body) => body.messages.map(({ content }) => getContentText(content)),
    buildReply({ text, toolCalls, stop, model, inputTokens, outputTokens }) {
      const calls = toolCalls.map(({ id, name, input }) => ({
        id,
        type: 'function',
        function: { name, arguments: JSON.stringify(input) },
      }));
      const message = stop === 'refusal' ? { content: null, refusal: text } : { content: text, tool_calls: calls };
      const finish_reason = stop === 'length' ? 'length' : calls.length > 0 ? 'tool_calls' : 'stop';
      return {
        id: 'chatcmpl-1',
        object: 'chat.completion',
        created: 1,
        model,
        choices: [{ index: 0, message: { role: 'assistant', ...message }, finish_reason }],
        usage: {
          prompt_tokens: inputTokens,
          completion_tokens: outputTokens,
          total_tokens: inputTokens + outputTokens,
        },
      };
    },
  },
};
