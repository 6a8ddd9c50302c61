import type {
  JSONValue,
  LanguageModelV4GenerateResult,
  LanguageModelV4Message,
  LanguageModelV4ToolCall,
} from '@ai-sdk/provider';
import { ReviewFailure } from '../records/reasons.ts';
import { normalizeUsage } from '../records/run.ts';
import type { Usage } from '../records/types.ts';
import { getArrayAt, getNumberAt, getStringAt, getValueAt } from '../util/json.ts';
import type { ModelResponse } from './stream.ts';
import { unwrapAnswer } from './unwrap.ts';

/**
 * With the user's own provider key, OpenRouter's `cost` is only its fee. Otherwise `cost` already includes
 * `upstream_inference_cost`.
 */
function computeCostUsd(reportedUsage: unknown): number | null {
  const cost = getNumberAt(reportedUsage, 'cost');
  const upstreamCost = getNumberAt(reportedUsage, 'cost_details', 'upstream_inference_cost');
  const isBilledUpstream = getValueAt(reportedUsage, 'is_byok') ?? (upstreamCost ?? 0) > (cost ?? 0);
  if (!isBilledUpstream) return cost;
  return upstreamCost === null ? null : (cost ?? 0) + upstreamCost;
}

/** Input tokens include cached ones, and output tokens include reasoning, however the server divides them. */
export function parseUsage({ usage, response }: LanguageModelV4GenerateResult): Usage | null {
  const { inputTokens, outputTokens, raw } = usage;
  const reportedUsage = getValueAt(response?.body, 'usage');
  const [input, cached] = [inputTokens.total ?? 0, inputTokens.cacheRead ?? 0];
  const [output, reasoning] = [outputTokens.total ?? 0, outputTokens.reasoning ?? 0];
  const totalTokens = getNumberAt(reportedUsage, 'total_tokens');
  const inputTotal = cached > input ? input + cached : input;
  if (!inputTotal) return normalizeUsage({ costUsd: computeCostUsd(reportedUsage) || null });
  // xAI counts reasoning outside `completion_tokens`, but inside `total_tokens`.
  const isReasoningSeparate = reasoning > output || totalTokens === inputTotal + output + reasoning;
  // The SDK substitutes 0 for a count that the server omitted.
  const getIfReported = (count: number | undefined, zeroField: RegExp): number | undefined =>
    count || zeroField.test(JSON.stringify(raw ?? {})) ? count : undefined;
  return normalizeUsage({
    inputTokens: inputTotal,
    outputTokens: getIfReported(
      isReasoningSeparate ? output + reasoning : outputTokens.total,
      /(output_tokens|completion_tokens|candidatesTokenCount)":0/,
    ),
    cacheReadTokens: getIfReported(inputTokens.cacheRead, /(cached|cache_read)\w*":0/),
    cacheWriteTokens: getIfReported(inputTokens.cacheWrite, /cache_(write|creation)\w*":0/),
    reasoningTokens: getIfReported(outputTokens.reasoning, /(reasoning|thinking|thoughts)\w*":0/),
    costUsd: computeCostUsd(reportedUsage),
  });
}

const UNFINISHED_STATUSES = ['incomplete', 'failed', 'cancelled', 'in_progress', 'queued'];

type AssistantContent = Extract<LanguageModelV4Message, { role: 'assistant' }>['content'];

/** One model response, normalised across providers. */
export interface Reply {
  /** The answer, without inline reasoning or a code fence. */
  text: string;
  rawText: string;
  /** Reasoning that the server sent apart from `rawText`. */
  reasoning: string | undefined;
  /** The error that ended a stream. */
  streamError: unknown;
  toolCalls: LanguageModelV4ToolCall[];
  finishReason: string;
  /** Set for an abnormal finish reason. `text` is then incomplete, even if it is valid JSON. */
  failure: ReviewFailure | null;
  servedModel: string | null;
  usage: Usage | null;
  warnings: LanguageModelV4GenerateResult['warnings'];
  /** What the server that the response identifies does with a prompt that exceeds its context window. */
  overflowBehavior: 'truncates' | 'rejects' | 'unknown';
  /** The assistant message to resend after tool calls, including the provider's reasoning signatures. */
  assistantMessage: LanguageModelV4Message;
}

export function parseToolInput({ input }: LanguageModelV4ToolCall): Record<string, unknown> {
  try {
    return { ...JSON.parse(input) };
  } catch {
    return {};
  }
}

function getFinishFailure({
  finishReason: { unified, raw },
  response,
}: LanguageModelV4GenerateResult): ReviewFailure | null {
  if (unified === 'length')
    return new ReviewFailure('output_truncated', "The answer was truncated at the model's output token limit.");
  if (unified === 'content-filter')
    return new ReviewFailure('refused', 'The model or its content filter declined to answer.');
  // The SDK treats an OpenAI response without a finish reason as complete, regardless of its status.
  const unfinishedStatus = UNFINISHED_STATUSES.find((status) => status === getValueAt(response?.body, 'status'));
  // Some compatible servers omit the finish reason of a normal stop, or use a non-standard value.
  const isNormalFinish =
    unified === 'stop' || unified === 'tool-calls' || /^(|eos|eos_token|end_turn|stop)$/i.test(raw ?? '');
  if (isNormalFinish && !unfinishedStatus) return null;
  return new ReviewFailure('provider_error', `The provider ended the answer early (${raw ?? unfinishedStatus}).`);
}

function buildAssistantContent(content: LanguageModelV4GenerateResult['content']): AssistantContent {
  return content.flatMap((part): AssistantContent => {
    const providerOptions = part.providerMetadata;
    if (part.type === 'tool-call') {
      return [
        {
          type: part.type,
          toolCallId: part.toolCallId,
          toolName: part.toolName,
          input: parseToolInput(part),
          providerOptions,
        },
      ];
    }
    // Anthropic rejects a blank text block.
    const isRetained = part.type === 'reasoning' || (part.type === 'text' && part.text.trim());
    return isRetained ? [{ type: part.type, text: part.text, providerOptions }] : [];
  });
}

/** Ollama's response ids on the Responses and Messages protocols, which have no `system_fingerprint`. */
const OLLAMA_RESPONSE_ID = /^(resp_\d{2,6}|msg_[0-9a-f]{24})$/;

/** Ollama truncates by default, at any `num_ctx`, even though it echoes `truncation: "disabled"`. */
function isTruncatingServer(responseBody: unknown): boolean {
  return (
    getValueAt(responseBody, 'system_fingerprint') === 'fp_ollama' ||
    OLLAMA_RESPONSE_ID.test(getStringAt(responseBody, 'id') ?? '') ||
    getValueAt(responseBody, 'truncation') === 'auto'
  );
}

/** Response headers of OpenAI, Anthropic, Azure, Bedrock and Groq. */
const REJECTING_SERVICE_HEADERS = [
  'openai-processing-ms',
  'anthropic-organization-id',
  'x-ms-region',
  'x-amzn-bedrock-content-type',
  'x-groq-region',
];

function getOverflowBehavior({ response }: ModelResponse): Reply['overflowBehavior'] {
  if (isTruncatingServer(response?.body)) return 'truncates';
  const headers = response?.headers ?? {};
  // LiteLLM forwards the headers of its upstream server with a prefix.
  const isRejecting = ['', 'llm_provider-'].some(
    (prefix) =>
      headers[`${prefix}server`] === 'llama.cpp' || REJECTING_SERVICE_HEADERS.some((name) => prefix + name in headers),
  );
  return isRejecting ? 'rejects' : 'unknown';
}

/** OpenRouter requires `reasoning_details` back, which the SDK's Chat Completions client does not read. */
function buildAssistantMessage({ content, response }: ModelResponse): LanguageModelV4Message {
  const details = getArrayAt(response?.body, 'choices', 0, 'message', 'reasoning_details') as JSONValue[];
  const providerOptions = details.length > 0 ? { openaiCompatible: { reasoning_details: details } } : undefined;
  return { role: 'assistant', content: buildAssistantContent(content), providerOptions };
}

export function parseReply(result: ModelResponse): Reply {
  const { content, structuredOutputText, finishReason, response, streamError } = result;
  const joinParts = (type: 'text' | 'reasoning'): string =>
    content.map((part) => (part.type === type ? part.text : '')).join('');
  const [rawText, reasoning] = [structuredOutputText ?? joinParts('text'), joinParts('reasoning')];
  const toolCalls = content.filter((part) => part.type === 'tool-call');
  const failure = getFinishFailure(result);
  return {
    text: unwrapAnswer(rawText, toolCalls.length > 0 || failure ? '' : reasoning),
    rawText,
    reasoning: reasoning || undefined,
    streamError,
    toolCalls,
    finishReason: finishReason.raw ?? finishReason.unified,
    failure,
    // Google names the served model only in the body.
    servedModel: response?.modelId || getStringAt(response?.body, 'modelVersion'),
    usage: parseUsage(result),
    warnings: result.warnings,
    overflowBehavior: getOverflowBehavior(result),
    assistantMessage: buildAssistantMessage(result),
  };
}
