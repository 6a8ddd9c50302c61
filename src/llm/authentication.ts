// Authenticates a request after its URL and body are final, as a signature requires.
import type { Authentication } from '../options/credentials.ts';

/** Given to a provider's SDK in place of a missing API key, so that it never searches for credentials itself. */
export const PLACEHOLDER_KEY = 'reviewset-no-api-key';

type RequestSigner = (url: string, init: RequestInit) => Promise<Headers | Record<string, string>>;

async function createRequestSigner({ credentials }: Authentication, send: typeof fetch): Promise<RequestSigner> {
  switch (credentials?.type) {
    case undefined:
      return async () => ({});
    case 'bearer':
    case 'subscription':
      return async () => ({ authorization: `Bearer ${credentials.token}` });
    case 'aws': {
      const { AwsV4Signer } = await import('aws4fetch');
      return async (url, { body }) => {
        const signer = new AwsV4Signer({ ...credentials, service: 'bedrock', method: 'POST', url, body: String(body) });
        return (await signer.sign()).headers;
      };
    }
    case 'entra': {
      const getToken = (await import('./entra-token.ts')).createEntraTokenSource(credentials, send);
      return async (_url, { signal }) => ({ authorization: `Bearer ${await getToken(signal ?? null)}` });
    }
    case 'google': {
      const getHeaders = (await import('./google-token.ts')).createGoogleHeaderSource(credentials.fileContent);
      return (_url, { signal }) => getHeaders(signal ?? null);
    }
  }
}

/** Wraps `send` so that it adds the custom headers, and the credentials other than an API key. */
export async function createAuthenticatedFetch(
  authentication: Authentication,
  send: typeof fetch,
): Promise<typeof fetch> {
  const signRequest = await createRequestSigner(authentication, send);
  return async (url, init = {}) => {
    const headers = new Headers([...new Headers(init.headers)].filter(([, value]) => !value.includes(PLACEHOLDER_KEY)));
    for (const added of [await signRequest(String(url), init), authentication.headers])
      for (const [name, value] of new Headers(added)) headers.set(name, value);
    return send(url, { ...init, headers: Object.fromEntries(headers) });
  };
}
