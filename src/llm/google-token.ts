import { GoogleAuth, JWT } from 'google-auth-library';
import { ReviewFailure } from '../records/reasons.ts';
import { getErrorMessage } from '../util/errors.ts';
import { getStringAt } from '../util/json.ts';

const SCOPE = 'https://www.googleapis.com/auth/cloud-platform';

/** `fromJSON` uses only `fileContent`. The library's default credential chain would query the metadata service. */
function createAuthClient(fileContent: object): ReturnType<GoogleAuth['fromJSON']> {
  const oauth2TokenUrl = getStringAt(fileContent, 'token_uri');
  const options = oauth2TokenUrl ? { endpoints: { oauth2TokenUrl } } : {};
  const client = new GoogleAuth({ scopes: SCOPE }).fromJSON(fileContent, options as object);
  // A service account signs its own token, which saves a request.
  if (client instanceof JWT) client.useJWTAccessWithScope = true;
  return client;
}

/** Returns a function that gives the authorization headers for a Google credentials file. The library caches tokens. */
export function createGoogleHeaderSource(fileContent: object): (signal: AbortSignal | null) => Promise<Headers> {
  let client: ReturnType<typeof createAuthClient> | undefined;
  async function getHeaders(): Promise<Headers> {
    try {
      client ??= createAuthClient(fileContent);
      return await client.getRequestHeaders();
    } catch (error) {
      throw new ReviewFailure('auth_error', `GOOGLE_APPLICATION_CREDENTIALS gave no token: ${getErrorMessage(error)}`);
    }
  }
  // The library takes no abort signal.
  return (signal) =>
    new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const onAbort = (): void => reject(signal?.reason);
      signal?.addEventListener('abort', onAbort);
      getHeaders()
        .then(resolve, reject)
        .finally(() => signal?.removeEventListener('abort', onAbort));
    });
}
