// The HTTP requests of one conversation: retries, adaptations and probes.
import type { LanguageModelV4Message } from '@ai-sdk/provider';
import { ReviewFailure } from '../records/reasons.ts';
import { sumUsage } from '../records/run.ts';
import type { Usage } from '../records/types.ts';
import { computeBackoffMs, runWithRetry } from '../util/retry.ts';
import { type Adaptation, addResponseFormat, findAdaptation, findFallbackAdaptation } from './adaptations.ts';
import type { Conversation, ModelCall } from './conversation.ts';
import type { ProviderModel } from './model-factories.ts';
import { getPromptText, padFirstUserMessage } from './prompt-truncation.ts';
import { findRejectedSetting, isRequestRejection, ProviderError, parseProviderError } from './provider-errors.ts';
import type { ModelOptions } from './providers.ts';
import { parseReply, type Reply } from './reply.ts';
import { isMalformedEvent } from './stream.ts';
import { callModel, type Exchange } from './transport.ts';

const INITIAL_BACKOFF_MS = 500;
/** With the default of 3 retries, the delays add up to between 10.5 and 14 seconds. */
const INITIAL_OVERLOAD_BACKOFF_MS = 2000;
const MAX_BACKOFF_MS = 30_000;
const BACKOFF_JITTER = 0.25;
/** 529 is Anthropic's "overloaded". */
const RATE_LIMIT_STATUSES: readonly unknown[] = [429, 529];
/** The minimum that the Responses API accepts. */
const PROBE_OUTPUT_TOKENS = 16;
/** No context window is too small for a prompt of this length. */
const MIN_OVERFLOW_CHARACTERS = 4000;
const SHORT_TEXT = 'This text is omitted. Give the shortest valid answer.';

export interface ModelRequest<Value> extends Conversation<Value> {
  /** The JSON Schema that is sent as the response format. Only `parseResponse` enforces it. */
  schema: object;
  schemaName: string;
  signal: AbortSignal;
  /** In `Date.now()` terms. No retry starts after it; aborting `signal` at that time is the caller's job. */
  deadline: number;
  /** Called when a rate-limited request will be retried after `waitMs`. */
  onRateLimit?: (waitMs: number) => void;
}

/** Shared by all sessions of one client. */
export interface ServerConnection {
  provider: ProviderModel;
  options: ModelOptions;
  /** The adaptations with which the server has accepted a request. */
  adaptations: Set<Adaptation>;
}

type Call = ModelCall & { maxOutputTokens?: number };

/** Replaces the user messages and tool results, and retains the structure of the conversation. */
function shortenPrompt(prompt: LanguageModelV4Message[]): LanguageModelV4Message[] {
  const output = { type: 'text', value: SHORT_TEXT } as const;
  return prompt.map((message) => {
    if (message.role === 'user') return { ...message, content: [{ type: 'text', text: SHORT_TEXT }] };
    if (message.role !== 'tool') return message;
    return { ...message, content: message.content.map((part) => ({ ...part, output })) };
  });
}

function getRetryDelayMs(error: Error, attempt: number): number | null {
  if (!(error instanceof ProviderError && error.isRetryable)) return null;
  const isOverloaded = error.status === 529 || /overloaded/i.test(error.message);
  const initialMs = isOverloaded ? INITIAL_OVERLOAD_BACKOFF_MS : INITIAL_BACKOFF_MS;
  return error.retryAfterMs ?? computeBackoffMs(attempt, initialMs, MAX_BACKOFF_MS, BACKOFF_JITTER);
}

export class ModelSession {
  usage: Usage | null = null;
  servedModel: string | null = null;
  readonly #connection: ServerConnection;
  readonly #request: ModelRequest<unknown>;
  /** The adaptations that this session tries. Other sessions use them only after the server has accepted them. */
  readonly #trialAdaptations = new Set<Adaptation>();
  #lastExchange: Exchange | undefined;

  constructor(connection: ServerConnection, request: ModelRequest<unknown>) {
    this.#connection = connection;
    this.#request = request;
  }

  /** Sends `call`, and adapts it until the server accepts it. */
  async sendTurn(call: ModelCall): Promise<Reply> {
    let unexplainedError: ProviderError | undefined;
    while (true) {
      try {
        return await this.#retryRequest(() => this.#sendRecordedRequest(call));
      } catch (error) {
        const exchange = this.#lastExchange;
        if (!(error instanceof ProviderError && exchange)) throw error;
        let adaptation = this.#findNamedAdaptation(error, exchange);
        if (!adaptation) {
          if (!isRequestRejection(error)) throw error;
          if (!unexplainedError) await this.#diagnoseRejection(error, call);
          unexplainedError ??= error;
          adaptation = findFallbackAdaptation(exchange, exchange.adaptations);
        }
        if (!adaptation) throw unexplainedError;
        this.#trialAdaptations.add(adaptation);
        this.#request.recorder?.logEvent({ type: 'adaptation', adaptation });
      }
    }
  }

  /** Repeats `call` with `padding` in its prompt. Returns the input token count, or null if none is reported. */
  sendProbe(call: ModelCall, padding: string): Promise<number | null> {
    const probe = { ...call, prompt: padFirstUserMessage(call.prompt, padding), maxOutputTokens: PROBE_OUTPUT_TOKENS };
    return this.#sendOptionalRequest(probe).then((reply) => reply?.usage?.inputTokens ?? null);
  }

  #findNamedAdaptation(error: ProviderError, exchange: Exchange): Adaptation | undefined {
    if (error.isMalformedStream) return exchange.isStreaming ? 'no-streaming' : undefined;
    // A gateway may relay a rejection with any status. Bedrock has a separate permission for streaming.
    const isPermissionError = error.status === 403 && /InvokeModelWithResponseStream/.test(error.message);
    if (!error.status || !(error.code === 'provider_error' || isPermissionError)) return undefined;
    if (error.isRetryable && !/support|invalid|allowed/i.test(error.message)) return undefined;
    return findAdaptation(error.message, exchange, exchange.adaptations);
  }

  /** Throws if the cause of `error` is a setting that the user chose, or the length of the prompt. */
  async #diagnoseRejection(error: ProviderError, call: ModelCall): Promise<void> {
    const setting = findRejectedSetting(error, this.#connection.options);
    if (setting) throw new ReviewFailure('invalid_options', `${error.message} Change or remove \`${setting}\`.`);
    if (getPromptText(call.prompt).length < MIN_OVERFLOW_CHARACTERS) return;
    const isAccepted = (await this.#sendOptionalRequest({ ...call, prompt: shortenPrompt(call.prompt) })) !== null;
    this.#request.recorder?.logEvent({ type: 'overflow_probe', isAccepted });
    if (isAccepted) {
      throw new ReviewFailure('too_large', `${error.message} The same request with a short prompt was accepted.`);
    }
  }

  /** Returns null if the server rejects `call`. */
  #sendOptionalRequest(call: Call): Promise<Reply | null> {
    return this.#retryRequest(async () => {
      try {
        const reply = await this.#sendRequest(call);
        if (reply.streamError) throw reply.streamError;
        // An interrupted stream has no token count, which must not pass for a server that reports none.
        if (reply.failure?.code === 'provider_error' && !reply.usage) throw reply.failure;
        return reply;
      } catch (error) {
        const { code, isRetryable } = parseProviderError(error);
        if (code === 'provider_error' && !isRetryable && !this.#request.signal.aborted) return null;
        throw error;
      }
    });
  }

  async #sendRecordedRequest(call: ModelCall): Promise<Reply> {
    const { recorder, onDraft } = this.#request;
    const reply = await this.#sendRequest(call);
    const { servedModel, finishReason, usage, warnings, rawText: text, reasoning, streamError } = reply;
    recorder?.logEvent({ type: 'reply', servedModel, finishReason, usage, warnings, text, reasoning });
    if (servedModel) recorder?.recordServedModel(servedModel);
    this.servedModel = servedModel ?? this.servedModel;
    if (streamError || reply.failure?.code === 'provider_error') {
      onDraft?.(reply.text);
      if (!isMalformedEvent(streamError)) {
        throw streamError ?? reply.failure;
      }
      const message = 'The provider sent a stream event that is not valid in its protocol.';
      throw Object.assign(new ProviderError('provider_error', message), { isMalformedStream: true });
    }
    for (const adaptation of this.#lastExchange?.adaptations ?? []) {
      this.#connection.adaptations.add(adaptation);
      recorder?.recordAdaptation?.(adaptation);
    }
    return reply;
  }

  async #sendRequest(turn: Call): Promise<Reply> {
    const { model, defaults, schemaDisablesTools } = this.#connection.provider;
    const { schema, schemaName, signal, recorder } = this.#request;
    const adaptations = new Set([...this.#connection.adaptations, ...this.#trialAdaptations]);
    const plainCall = { ...defaults, ...turn, abortSignal: signal };
    const call =
      schemaDisablesTools && turn.toolChoice?.type === 'auto'
        ? plainCall
        : addResponseFormat(plainCall, schemaName, schema, adaptations);
    this.#lastExchange = { call, body: {}, adaptations, isStreaming: !adaptations.has('no-streaming') };
    const reply = parseReply(await callModel(model, this.#lastExchange));
    this.usage = sumUsage([this.usage, reply.usage]);
    recorder?.recordUsage(reply.usage);
    return reply;
  }

  #retryRequest<Result>(send: () => Promise<Result>): Promise<Result> {
    const { signal, deadline, recorder, onRateLimit } = this.#request;
    const sendAttempt = (attempt: number): Promise<Result> =>
      send().catch((cause: unknown) => {
        signal.throwIfAborted();
        const error = parseProviderError(cause);
        const { status, message, body } = error;
        recorder?.logEvent({ type: 'provider_error', attempt, status, message, body });
        throw error;
      });
    return runWithRetry(sendAttempt, {
      maxRetries: this.#connection.options['max-retries'],
      deadline,
      signal,
      getDelayMs: getRetryDelayMs,
      onRetry({ error, attemptNumber: attempt, delayMs: waitMs }) {
        const { status } = error as ProviderError;
        if (RATE_LIMIT_STATUSES.includes(status)) onRateLimit?.(waitMs);
        recorder?.logEvent({ type: 'retry', attempt, status, waitMs });
      },
    });
  }
}
