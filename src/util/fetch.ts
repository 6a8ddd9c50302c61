import type { Environment } from './host.ts';

/** The response header timeout of Node's built-in fetch. */
const BUILT_IN_TIMEOUT_MS = 300_000;

const addDefaultScheme = (proxy: string): string => (!proxy || proxy.includes('://') ? proxy : `http://${proxy}`);

/**
 * Returns a fetch that honours HTTP_PROXY, HTTPS_PROXY and NO_PROXY and waits at least `timeoutMs` for a response.
 * Loads undici only if the built-in fetch cannot do that.
 */
export async function createFetch(env: Environment, timeoutMs = 0): Promise<typeof fetch> {
  const httpProxy = addDefaultScheme(env.http_proxy || env.HTTP_PROXY || '');
  const httpsProxy = addDefaultScheme(env.https_proxy || env.HTTPS_PROXY || '');
  if (!httpProxy && !httpsProxy && timeoutMs <= BUILT_IN_TIMEOUT_MS) return fetch;
  const undici = await import('undici');
  const timeout = Math.max(timeoutMs, BUILT_IN_TIMEOUT_MS);
  const noProxy = env.no_proxy || env.NO_PROXY || '';
  const dispatcher = new undici.EnvHttpProxyAgent({
    httpProxy,
    httpsProxy,
    noProxy,
    headersTimeout: timeout,
    bodyTimeout: timeout,
  });
  const proxied: typeof undici.fetch = (url, init) => undici.fetch(url, { ...init, dispatcher });
  return proxied as unknown as typeof fetch;
}
