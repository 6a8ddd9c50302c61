// The OAuth 2.0 client credentials grant of Microsoft Entra ID, with a secret or a federated token.
import { readFile } from 'node:fs/promises';
import type { EntraCredentials } from '../options/credentials.ts';
import { ReviewFailure } from '../records/reasons.ts';
import { getErrorMessage } from '../util/errors.ts';
import { getNumberAt, getStringAt, tryParseJson } from '../util/json.ts';

const SCOPE = 'https://cognitiveservices.azure.com/.default';
const OIDC_AUDIENCE = 'api://AzureADTokenExchange';
const REFRESH_MARGIN_MS = 300_000;

type Signal = AbortSignal | null;

/** Returns the JSON body and its `field`. A status of 429 or 5xx is a `provider_error`, which the client retries. */
async function readTokenResponse(issuer: string, response: Response, field: string) {
  const body = tryParseJson(await response.text());
  const token = response.ok && getStringAt(body, field);
  if (token) return { token, body };
  const detail = getStringAt(body, 'error_description') ?? getStringAt(body, 'message') ?? 'no token.';
  const code = response.status === 429 || response.status >= 500 ? 'provider_error' : 'auth_error';
  throw new ReviewFailure(code, `${issuer} returned HTTP ${response.status}: ${detail}`);
}

/** A federated token expires within minutes, so it is read again for each exchange. */
async function getProofParameters(
  { proof }: EntraCredentials,
  send: typeof fetch,
  signal: Signal,
): Promise<Record<string, string>> {
  if ('clientSecret' in proof) return { client_secret: proof.clientSecret };
  let assertion: string;
  if ('tokenFile' in proof) {
    assertion = await readFile(proof.tokenFile, 'utf8').catch((error: unknown) => {
      throw new ReviewFailure('no_credentials', `Cannot read AZURE_FEDERATED_TOKEN_FILE: ${getErrorMessage(error)}`);
    });
  } else {
    const url = new URL(proof.requestUrl);
    url.searchParams.set('audience', OIDC_AUDIENCE);
    const response = await send(url, { headers: { authorization: `Bearer ${proof.requestToken}` }, signal });
    assertion = (await readTokenResponse("GitHub's OIDC provider", response, 'value')).token;
  }
  return {
    client_assertion_type: 'urn:ietf:params:oauth:client-assertion-type:jwt-bearer',
    client_assertion: assertion.trim(),
  };
}

/** Returns a function that gives an access token, which is cached until shortly before it expires. */
export function createEntraTokenSource(
  credentials: EntraCredentials,
  send: typeof fetch,
): (signal: Signal) => Promise<string> {
  let cached = { token: '', refreshAt: 0 };
  return async (signal) => {
    if (Date.now() < cached.refreshAt) return cached.token;
    const parameters = { grant_type: 'client_credentials', client_id: credentials.clientId, scope: SCOPE };
    const form = new URLSearchParams({ ...parameters, ...(await getProofParameters(credentials, send, signal)) });
    const response = await send(credentials.tokenUrl, { method: 'POST', body: form, redirect: 'manual', signal });
    const { token, body } = await readTokenResponse('Entra ID', response, 'access_token');
    cached = { token, refreshAt: Date.now() + (getNumberAt(body, 'expires_in') ?? 0) * 1000 - REFRESH_MARGIN_MS };
    return token;
  };
}
