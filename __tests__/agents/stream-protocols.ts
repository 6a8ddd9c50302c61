// The two streaming protocols that the agent CLIs speak: Anthropic's Messages API and OpenAI's Responses API.

const getContentTexts = (content) =>
  typeof content === 'string'
    ? [content]
    : (content ?? []).flatMap((part) => getContentTexts(part.text ?? part.content));

/** Claude Code takes its answer as the input of a tool call. */
function buildAnthropicBlocks({ answer, text, toolCalls = [] }, number) {
  const calls = answer ? [{ name: 'StructuredOutput', input: answer }] : toolCalls;
  return [
    ...(text === undefined
      ? []
      : [
          [
            { type: 'text', text: '' },
            { type: 'text_delta', text },
          ],
        ]),
    ...calls.map(({ name, input }, index) => [
      { type: 'tool_use', id: `toolu_${number}_${index}`, name, input: {} },
      { type: 'input_json_delta', partial_json: JSON.stringify(input) },
    ]),
  ];
}

const anthropic = {
  path: '/v1/messages',
  key: (headers) => headers.authorization?.replace('Bearer ', '') ?? headers['x-api-key'],
  texts: ({ system, messages }) => [...getContentTexts(system), ...getContentTexts(messages)],
  error(status, message) {
    const type = { 400: 'invalid_request_error', 401: 'authentication_error', 429: 'rate_limit_error' }[status];
    return { type: 'error', error: { type: type ?? 'api_error', message } };
  },
  events(reply, { model, number }) {
    const blocks = buildAnthropicBlocks(reply, number);
    const usualStop = blocks.at(-1)?.[0].type === 'tool_use' ? 'tool_use' : 'end_turn';
    const stop_reason = { length: 'max_tokens', refusal: 'refusal' }[reply.stop] ?? usualStop;
    const usage = {
      input_tokens: (reply.inputTokens ?? 1000) - 300,
      cache_read_input_tokens: 200,
      cache_creation_input_tokens: 100,
    };
    const message = { id: `msg_${number}`, type: 'message', role: 'assistant', model: `${model}-served`, content: [] };
    return [
      { type: 'message_start', message: { ...message, stop_reason: null, usage: { ...usage, output_tokens: 1 } } },
      ...blocks.flatMap(([content_block, delta], index) => [
        { type: 'content_block_start', index, content_block },
        { type: 'content_block_delta', index, delta },
        { type: 'content_block_stop', index },
      ]),
      { type: 'message_delta', delta: { stop_reason, stop_sequence: null }, usage: { output_tokens: 50 } },
      { type: 'message_stop' },
    ];
  },
};

function buildOpenAiItems({ answer, text = answer && JSON.stringify(answer), toolCalls = [] }, number) {
  const content = [{ type: 'output_text', text, annotations: [] }];
  return [
    ...(text === undefined ? [] : [{ type: 'message', id: `msg_${number}`, role: 'assistant', content }]),
    ...toolCalls.map(({ name, input }, index) => ({
      call_id: `call_${number}_${index}`,
      name,
      ...(typeof input === 'string'
        ? { type: 'custom_tool_call', input }
        : { type: 'function_call', arguments: JSON.stringify(input) }),
    })),
  ];
}

const openai = {
  path: '/v1/responses',
  key: (headers) => headers.authorization?.replace('Bearer ', ''),
  texts: ({ instructions, input }) => [...getContentTexts(instructions), ...getContentTexts(input)],
  error: (_status, message, code = null) => ({ error: { message, type: 'invalid_request_error', param: null, code } }),
  events(reply, { model, number }) {
    const output = buildOpenAiItems(reply, number);
    const response = { id: `resp_${number}`, object: 'response', model: `${model}-served` };
    const usage = {
      input_tokens: reply.inputTokens ?? 1000,
      input_tokens_details: { cached_tokens: 200 },
      output_tokens: 50,
      output_tokens_details: { reasoning_tokens: 20 },
      total_tokens: (reply.inputTokens ?? 1000) + 50,
    };
    const reason = { length: 'max_output_tokens', refusal: 'content_filter' }[reply.stop];
    const status = reason ? 'incomplete' : 'completed';
    return [
      { type: 'response.created', response: { ...response, status: 'in_progress' } },
      ...output.map((item, output_index) => ({ type: 'response.output_item.done', output_index, item })),
      {
        type: `response.${status}`,
        response: { ...response, status, output, usage, incomplete_details: reason ? { reason } : null },
      },
    ];
  },
};

export const STREAM_PROTOCOLS = [anthropic, openai];
