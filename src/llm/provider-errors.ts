import { APICallError } from '@ai-sdk/provider';
import type { ReviewOptions } from '../options/review-options.ts';
import { type ReasonCode, ReviewFailure } from '../records/reasons.ts';
import { getErrorMessage } from '../util/errors.ts';
import { getNumberAt, getStringAt, getValueAt, tryParseJson } from '../util/json.ts';

/** Providers share no error code for this. Matches messages of OpenAI, Anthropic, Google, xAI, vLLM and llama.cpp. */
const CONTEXT_OVERFLOW =
  /context[_ ](length|window|size|limit)|(prompt|input) (is )?too long|request[_ ]too[_ ]large|input token count.*exceeds|maximum (model|prompt|allowed input) length|string_above_max_length/i;
/** Google and xAI reject an invalid key with 400, and so does a LiteLLM proxy without a database. */
const INVALID_API_KEY = /API_KEY_INVALID|API key (not valid|expired)|Incorrect API key|No connected db/i;
/** OpenAI and Azure reject a prompt that their filter stops with 400, and OpenRouter with 403. */
const CONTENT_FILTERED = /"content_filter"|content management policy|(prompt|input) was flagged/i;
/** OpenAI reports an empty account with 429, and Anthropic with 400. */
const OUT_OF_CREDIT = /insufficient_quota|credit balance is too low|budget has been exceeded/i;
/** OpenAI, OpenRouter and LiteLLM reject an unknown model id with 400. */
const UNKNOWN_MODEL = /model_not_found|not a valid model|invalid model name/i;
/** Errors from before a connection exists: nothing listens, the host name is unknown, or TLS verification fails. */
const CONNECT_ERROR = /ECONNREFUSED|ConnectionRefused|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|certificate/i;

/** No retry succeeds until the operator adds credit. */
function isOutOfCredit(status: number, body: string): boolean {
  return status === 402 || OUT_OF_CREDIT.test(body);
}

/** Whether `base-url` and `model` lead to no model. `status` is 0 if there was no response. */
function isModelUnavailable(status: number, body: string): boolean {
  if (status === 0) return CONNECT_ERROR.test(body);
  if (status < 300) return body.trimStart().startsWith('<');
  return status < 400 || status === 404 || status === 405 || (status === 400 && UNKNOWN_MODEL.test(body));
}

/** Maps an HTTP error, received directly or relayed by an agent CLI, to a reason code. */
export function classifyHttpError(status: number, body: string): ReasonCode {
  if ((status === 400 || status === 403) && CONTENT_FILTERED.test(body)) return 'refused';
  if (status === 401 || status === 403 || (status === 400 && INVALID_API_KEY.test(body))) return 'auth_error';
  if (status === 413 || (status >= 400 && CONTEXT_OVERFLOW.test(body))) return 'too_large';
  if (status === 429 || isOutOfCredit(status, body)) return 'rate_limited';
  return isModelUnavailable(status, body) ? 'reviewer_unavailable' : 'provider_error';
}

export class ProviderError extends ReviewFailure {
  /** Null if there was no HTTP response. */
  status: number | null = null;
  body: string | null = null;
  isRetryable = false;
  /** The response was a stream with an event that the SDK could not parse. */
  isMalformedStream = false;
  /** The delay that the provider requested before a retry. */
  retryAfterMs: number | null = null;
}

export function parseRetryAfterMs(headers: Record<string, string>, body: string, now: number): number | null {
  const header = headers['retry-after'] ?? '';
  // Google sets `retryDelay`; OpenAI may state the delay only in the message.
  const secondsInBody = /(?:"retryDelay":\s*"|try again in )([\d.]+)s/i.exec(body)?.[1] ?? '';
  const candidatesMs = [
    Number.parseFloat(headers['retry-after-ms'] ?? ''),
    /^[\d.]+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - now,
    Number.parseFloat(secondsInBody) * 1000,
  ];
  const waitMs = candidatesMs.find(Number.isFinite);
  return waitMs === undefined ? null : Math.max(0, Math.ceil(waitMs));
}

/** The HTTP status of an error that a stream reports by name. */
const ERROR_STATUSES = new Map([
  ['rate_limit_exceeded', 429],
  ['rate_limit_error', 429],
  ['overloaded_error', 529],
  ['invalid_request_error', 400],
]);

/** Gateways send status 200 when generation starts, and put a later error in the body, even next to a valid answer. */
export function findErrorInBody(body: unknown, responseHeaders?: Record<string, string>): APICallError | undefined {
  const error = getValueAt(body, 'error') ?? getValueAt(body, 'choices', 0, 'error');
  const message = getStringAt(error, 'message') ?? getStringAt(error);
  if (!message) return undefined;
  const code = getNumberAt(error, 'code') ?? Number(getStringAt(error, 'code'));
  const getNamedStatus = (field: string): number | undefined => ERROR_STATUSES.get(getStringAt(error, field) ?? '');
  return new APICallError({
    message,
    data: error,
    statusCode: code >= 400 && code < 600 ? code : (getNamedStatus('code') ?? getNamedStatus('type') ?? 500),
    responseHeaders,
    responseBody: JSON.stringify({ error }),
    url: '',
    requestBodyValues: null,
  });
}

/** Whether the server refused the request as invalid, for no cause that has its own reason code. */
export function isRequestRejection({ code, status }: ProviderError): boolean {
  return code === 'provider_error' && (status === 400 || status === 422);
}

const SETTING_PATTERNS = [
  ['temperature', /temperature/i],
  ['reasoning', /reasoning|thinking|effort/i],
  ['max-output-tokens', /max.?(output.?|completion.?|new.?)?tokens/i],
] as const;

type SettingName = (typeof SETTING_PATTERNS)[number][0];

/** Returns the option that `error` names, if the user has set it. */
export function findRejectedSetting(
  error: ProviderError,
  options: Pick<ReviewOptions, SettingName>,
): string | undefined {
  return SETTING_PATTERNS.find(([name, pattern]) => options[name] !== null && pattern.test(error.message))?.[0];
}

/** OpenRouter's own message is "Provider returned error". The upstream response is in `metadata.raw`. */
function formatUpstreamCause(responseBody: string): string {
  const metadata = getValueAt(tryParseJson(responseBody), 'error', 'metadata');
  const raw = getValueAt(metadata, 'raw');
  if (!raw) return '';
  const upstreamBody = typeof raw === 'string' ? (tryParseJson(raw) ?? raw) : raw;
  const message =
    getStringAt(upstreamBody, 'error', 'message') ?? getStringAt(upstreamBody, 'message') ?? getStringAt(upstreamBody);
  return ` (${getStringAt(metadata, 'provider_name') ?? 'upstream'}: ${message ?? JSON.stringify(upstreamBody)})`;
}

/** For an unrecognised error body the SDK reports only the status text, so this returns the body. */
function formatErrorDetails({ data, message, statusCode, responseBody = '' }: APICallError): string {
  if (data || !statusCode) return message + formatUpstreamCause(responseBody);
  const isHtml = responseBody.trimStart().startsWith('<');
  const details = isHtml ? 'a web page.' : responseBody.trim() || message || 'no details.';
  const isWrongEndpoint = statusCode === 404 || statusCode === 405 || (statusCode < 400 && isHtml);
  return isWrongEndpoint ? `${details} (Most servers need a \`base-url\` that ends in /v1.)` : details;
}

export function parseProviderError(error: unknown): ProviderError {
  if (error instanceof ProviderError) return error;
  if (error instanceof ReviewFailure) {
    // `provider_error` marks a response that ended prematurely.
    return Object.assign(new ProviderError(error.code, error.message), {
      isRetryable: error.code === 'provider_error',
    });
  }
  if (!APICallError.isInstance(error)) {
    return new ProviderError('provider_error', `The request failed: ${getErrorMessage(error)}`);
  }
  if (error.statusCode === 200 && error.isRetryable) {
    const message = `The connection closed before the answer was complete: ${getErrorMessage(error.cause ?? error)}`;
    return Object.assign(new ProviderError('provider_error', message), { isRetryable: true });
  }
  const { statusCode: status, responseBody: body = '', responseHeaders = {} } = error;
  // If every IP address of a host fails, the cause is an AggregateError, which has a code but no message.
  const code = classifyHttpError(status ?? 0, status ? body : `${error.message} ${getStringAt(error.cause, 'code')}`);
  const prefix = status ? `The provider returned HTTP ${status}` : 'The connection to the provider failed';
  const isTransient = !status || code === 'rate_limited' || code === 'provider_error';
  const isBillingError = isOutOfCredit(status ?? 0, body);
  const advice = isBillingError ? " Add credit or raise the budget in the provider's billing settings." : '';
  return Object.assign(new ProviderError(code, `${prefix}: ${formatErrorDetails(error)}${advice}`), {
    status: status ?? null,
    body: body || null,
    isRetryable: isTransient && error.isRetryable && !isBillingError,
    retryAfterMs: parseRetryAfterMs(responseHeaders, body, Date.now()),
  });
}
