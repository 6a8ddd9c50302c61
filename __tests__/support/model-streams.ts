// Converts a complete response body of each protocol into its server-sent events.

/** Splits between code points, as a tokenizer's output does. */
const splitText = (text) => text?.match(/.{1,200}/gsu) ?? [];

function buildResponsesItemEvents(item, output_index) {
  const deltas = (item.content ?? []).flatMap(({ type, text, refusal }) =>
    splitText(text ?? refusal).map((delta) => ({
      type: `response.${type}.delta`,
      item_id: item.id,
      output_index,
      content_index: 0,
      delta,
    })),
  );
  return [
    { type: 'response.output_item.added', output_index, item },
    ...deltas,
    { type: 'response.output_item.done', output_index, item },
  ];
}

function buildMessagesBlockEvents(block, index) {
  const isText = block.type === 'text';
  const deltas = splitText(isText ? block.text : JSON.stringify(block.input)).map((text) =>
    isText ? { type: 'text_delta', text } : { type: 'input_json_delta', partial_json: text },
  );
  return [
    { type: 'content_block_start', index, content_block: { ...block, ...(isText ? { text: '' } : { input: {} }) } },
    ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
    { type: 'content_block_stop', index },
  ];
}

const EVENT_BUILDERS = {
  openai: (response) => [
    { type: 'response.created', response: { ...response, status: 'in_progress', output: [], usage: null } },
    ...response.output.flatMap(buildResponsesItemEvents),
    { type: `response.${response.status}`, response },
  ],
  anthropic: ({ content, stop_reason, usage, ...message }) => [
    { type: 'message_start', message: { ...message, content: [], usage: { ...usage, output_tokens: 1 } } },
    ...content.flatMap(buildMessagesBlockEvents),
    { type: 'message_delta', delta: { stop_reason }, usage: { output_tokens: usage.output_tokens } },
    { type: 'message_stop' },
  ],
  google: (response) => [response],
  'openai-compatible'({ choices: [{ message, finish_reason }], usage, ...fields }, requestBody) {
    const { content, tool_calls = [], ...firstDelta } = message;
    const deltas = [
      firstDelta,
      ...splitText(content).map((text) => ({ content: text })),
      ...tool_calls.map((call, index) => ({ tool_calls: [{ index, ...call }] })),
    ];
    return [
      ...deltas.map((delta) => ({ ...fields, choices: [{ index: 0, delta }] })),
      { ...fields, choices: [{ index: 0, delta: {}, finish_reason }] },
      ...(requestBody.stream_options?.include_usage ? [{ ...fields, choices: [], usage }] : []),
    ];
  },
};

export function formatEventStream(provider, responseBody, requestBody) {
  const frames = EVENT_BUILDERS[provider](responseBody, requestBody).map(
    (event) => `${event.type ? `event: ${event.type}\n` : ''}data: ${JSON.stringify(event)}\n\n`,
  );
  return frames.join('') + (provider === 'openai-compatible' ? 'data: [DONE]\n\n' : '');
}
