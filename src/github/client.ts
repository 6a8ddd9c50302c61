import type { getOctokit } from '@actions/github';
import { VERSION } from '../records/generated/constants.ts';
import { getErrorMessage } from '../util/errors.ts';
import { createFetch } from '../util/fetch.ts';
import type { Host } from '../util/host.ts';
import { runWithRetry } from '../util/retry.ts';
import { toSingleLine, truncateText } from '../util/text.ts';

export type GitHubClient = ReturnType<typeof getOctokit>;

/** `response` is absent after a connection error. */
interface OctokitError {
  response?: { status: number; headers: Record<string, string | undefined> };
}

export const PAGE_SIZE = 100;
const SECONDARY_RATE_LIMIT_WAIT_MS = 60_000;
const BACKOFF_DELAYS_MS = [250, 1000, 4000];
const MAX_RETRY_DELAY_MS = 65_000;
const REQUEST_TIMEOUT_MS = 30_000;
/** The share of the hourly rate limit that a collect leaves for review jobs, which need it to post comments. */
const RESERVED_RATE_LIMIT_FRACTION = 0.1;

function getRequiredPermission(method: string, path: string): string {
  if (/\/issues(\/\d+)?$/.test(path)) return `issues: ${method === 'GET' ? 'read' : 'write'}`;
  const scope = /\/(issues|pulls)\b/.test(path) ? 'pull-requests' : /\/actions\//.test(path) ? 'actions' : 'contents';
  return `${scope}: ${method === 'GET' ? 'read' : 'write'}`;
}

/** The delay from Retry-After or X-RateLimit-Reset. Null if the response is not a rate limit. */
function getRateLimitWaitMs({ response }: OctokitError, message: string): number | null {
  if (response?.status !== 403 && response?.status !== 429) return null;
  const { 'retry-after': seconds, 'x-ratelimit-remaining': remaining, 'x-ratelimit-reset': reset } = response.headers;
  if (Number(seconds) >= 0) return Number(seconds) * 1000;
  if (remaining === '0' && Number(reset) > 0) return Math.max(1000, Number(reset) * 1000 - Date.now());
  return response.status === 429 || /rate limit/i.test(message) ? SECONDARY_RATE_LIMIT_WAIT_MS : null;
}

/** A failed request. The message includes the remedy. */
export class GitHubError extends Error {
  override name = 'GitHubError';
  /** Null if there was no response. */
  readonly status: number | null;
  readonly rateLimitWaitMs: number | null;
  readonly isWrite: boolean;
  /** A connection error or a 5xx status. The request may have taken effect. */
  readonly isTransient: boolean;

  constructor(cause: unknown, method: string, path: string) {
    super();
    const detail = truncateText(toSingleLine(getErrorMessage(cause)).replace(/ - https:\S+$/, ''), 300);
    this.status = (cause as OctokitError).response?.status ?? null;
    this.rateLimitWaitMs = getRateLimitWaitMs(cause as OctokitError, detail);
    this.isWrite = method !== 'GET' && !path.endsWith('/graphql');
    this.isTransient = this.status === null || this.status >= 500;
    const outcome = this.status === null ? 'did not respond to' : `returned ${this.status} for`;
    const remedy = this.#formatRemedy(getRequiredPermission(method, path));
    this.message = `GitHub ${outcome} ${method} ${path}: ${detail.replace(/\.$/, '')}. ${remedy}`.trim();
  }

  #formatRemedy(permission: string): string {
    if (this.rateLimitWaitMs !== null) return `Try again in ${Math.ceil(this.rateLimitWaitMs / 60_000)} min.`;
    if (this.status === 401) return 'Check that the GitHub token is valid and has not expired.';
    if (this.status === 403) return `The token needs the permission \`${permission}\`.`;
    if (this.status === 404) return `Check the name, and that the token has \`${permission}\` on the repository.`;
    return this.isTransient ? 'Try again later.' : '';
  }
}

/** `resetTime` is the X-RateLimit-Reset header, in epoch seconds. */
export class RateLimitExhaustedError extends Error {
  constructor(state: 'exhausted' | 'nearly exhausted', resetTime: string | undefined) {
    const minutes = Math.max(1, Math.ceil((Number(resetTime) * 1000 - Date.now()) / 60_000) || 60);
    super(`GitHub's rate limit is ${state}. It resets in ${minutes} min.`);
  }
}

export function isRateLimitError(error: unknown): boolean {
  return error instanceof RateLimitExhaustedError || (error instanceof GitHubError && error.rateLimitWaitMs !== null);
}

/** False for a rate-limit response, whatever its status. */
export function hasStatus(error: unknown, ...statuses: number[]): boolean {
  return error instanceof GitHubError && error.rateLimitWaitMs === null && statuses.includes(error.status ?? 0);
}

/** Resolves to null if `request` fails with one of `statuses`. */
export function allowStatus<T>(request: Promise<T>, ...statuses: number[]): Promise<T | null> {
  return request.catch((error) => (hasStatus(error, ...statuses) ? null : Promise.reject(error)));
}

/** Retries `operation` when one of its requests of the given `kind` gets a transient error or a short rate limit. */
function retryRequest<T>(operation: () => Promise<T>, kind: 'read' | 'write', { signal, notify }: Host): Promise<T> {
  return runWithRetry(operation, {
    maxRetries: BACKOFF_DELAYS_MS.length,
    signal,
    getDelayMs(error, attemptNumber) {
      if (!(error instanceof GitHubError) || error.isWrite !== (kind === 'write')) return null;
      const delayMs = error.rateLimitWaitMs ?? (error.isTransient ? BACKOFF_DELAYS_MS[attemptNumber - 1] : undefined);
      return delayMs === undefined || delayMs > MAX_RETRY_DELAY_MS ? null : delayMs;
    },
    onRetry({ delayMs }) {
      if (delayMs > 5000) notify(`GitHub's rate limit is reached. Retrying in ${Math.ceil(delayMs / 1000)} s.`);
    },
  });
}

/**
 * A failed write may have taken effect, and another run may write during a retry delay. `readThenWrite` must therefore
 * read the current state and write only what is missing, because it is retried as a unit.
 */
export function retryIdempotentWrite<T>(readThenWrite: () => Promise<T>, host: Host): Promise<T> {
  return retryRequest(readThenWrite, 'write', host);
}

/**
 * Octokit for GITHUB_API_URL, with proxy support. Failed requests throw a GitHubError. Reads are retried; writes are
 * retried only by `retryIdempotentWrite`. A request without its own `request.signal` times out after REQUEST_TIMEOUT_MS.
 */
export async function createGitHubClient(token: string, host: Host): Promise<GitHubClient> {
  const [{ getOctokit }, fetch] = await Promise.all([import('@actions/github'), createFetch(host.env)]);
  const baseUrl = (host.env.GITHUB_API_URL || 'https://api.github.com').replace(/\/+$/, '');
  const github = getOctokit(token, { baseUrl, userAgent: `reviewset/${VERSION}`, request: { fetch } });
  github.hook.wrap('request', (send, options) => {
    const { method, url } = github.request.endpoint.parse(options);
    const callerSignal: AbortSignal | undefined = options.request.signal;
    const sendAttempt = async () => {
      const signal = AbortSignal.any([host.signal, callerSignal ?? AbortSignal.timeout(REQUEST_TIMEOUT_MS)]);
      // Inner hooks are bound to `options`, so it must be mutated instead of copied.
      options.request = { ...options.request, signal };
      try {
        return await send(options);
      } catch (error) {
        host.signal.throwIfAborted();
        throw new GitHubError(error, method, new URL(url).pathname);
      }
    };
    return retryRequest(sendAttempt, 'read', host);
  });
  return github;
}

/** A client that rejects all requests once only RESERVED_RATE_LIMIT_FRACTION of the rate limit remains. */
export async function createRateLimitedClient(token: string, host: Host): Promise<GitHubClient> {
  const github = await createGitHubClient(token, host);
  let reserveError: RateLimitExhaustedError | null = null;
  github.hook.before('request', () => {
    if (reserveError) throw reserveError;
  });
  github.hook.after('request', ({ headers }) => {
    const getHeader = (name: string): number => Number(headers[`x-ratelimit-${name}`]);
    if (!(getHeader('remaining') <= getHeader('limit') * RESERVED_RATE_LIMIT_FRACTION)) return;
    reserveError ??= new RateLimitExhaustedError('nearly exhausted', headers['x-ratelimit-reset']);
  });
  return github;
}
