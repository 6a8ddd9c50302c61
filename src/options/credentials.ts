// Reads a provider's credentials and custom headers from the environment, or from a file that it names.
import { getErrorMessage, InputError } from '../util/errors.ts';
import { type Environment, getFirstVariable } from '../util/host.ts';
import { getStringAt, getValueAt, tryParseJson } from '../util/json.ts';
import { PROVIDERS, type Provider } from './model.ts';

export interface EntraCredentials {
  type: 'entra';
  tokenUrl: string;
  clientId: string;
  /** A client secret, a file with a federated token, or the workflow's OIDC token endpoint. */
  proof: { clientSecret: string } | { tokenFile: string } | { requestUrl: string; requestToken: string };
}

/** Credentials other than an API key. `subscription` is a token from `claude setup-token`. */
export type Credentials =
  | { type: 'bearer' | 'subscription'; token: string }
  | { type: 'aws'; region: string; accessKeyId: string; secretAccessKey: string; sessionToken: string | undefined }
  | { type: 'google'; fileContent: object }
  | EntraCredentials;

/** At most one of `api-key` and `credentials` is set. */
export interface Authentication {
  'api-key': string | null;
  credentials?: Credentials | undefined;
  /** Sent with every request to the model. */
  headers?: Record<string, string> | undefined;
}

export type FileReader = (path: string) => Buffer;

/** A required setting is empty, as it is when its value comes from a secret that GitHub withholds. */
export class MissingConnectionError extends InputError {}

/** Reads a variable that becomes part of a host name or URL path. */
export function getUrlSegment(env: Environment, ...names: readonly string[]): string | null {
  const name = names.find((candidate) => getFirstVariable(env, candidate));
  const value = name ? getFirstVariable(env, name) : null;
  if (value === null || /^[a-z0-9][a-z0-9-]*$/i.test(value)) return value;
  throw new InputError(`${name} is ${JSON.stringify(value)}; expected only letters, digits and hyphens.`);
}

export function getAwsRegion(env: Environment): string {
  const region = getUrlSegment(env, 'AWS_REGION', 'AWS_DEFAULT_REGION');
  if (region) return region;
  throw new MissingConnectionError('A bedrock model needs AWS_REGION in the environment, such as us-east-1.');
}

function readAwsCredentials(env: Environment): Credentials | undefined {
  const accessKeyId = getFirstVariable(env, 'AWS_ACCESS_KEY_ID');
  const secretAccessKey = getFirstVariable(env, 'AWS_SECRET_ACCESS_KEY');
  if (!accessKeyId || !secretAccessKey) return undefined;
  const sessionToken = getFirstVariable(env, 'AWS_SESSION_TOKEN') ?? undefined;
  return { type: 'aws', region: getAwsRegion(env), accessKeyId, secretAccessKey, sessionToken };
}

function readEntraProof(env: Environment): EntraCredentials['proof'] | null {
  const clientSecret = getFirstVariable(env, 'AZURE_CLIENT_SECRET');
  if (clientSecret) return { clientSecret };
  const tokenFile = getFirstVariable(env, 'AZURE_FEDERATED_TOKEN_FILE');
  if (tokenFile) return { tokenFile };
  const { ACTIONS_ID_TOKEN_REQUEST_URL: requestUrl, ACTIONS_ID_TOKEN_REQUEST_TOKEN: requestToken } = env;
  return requestUrl && requestToken ? { requestUrl, requestToken } : null;
}

function readEntraCredentials(env: Environment): Credentials | undefined {
  const tenantId = getFirstVariable(env, 'AZURE_TENANT_ID');
  const clientId = getFirstVariable(env, 'AZURE_CLIENT_ID');
  const proof = readEntraProof(env);
  if (!tenantId || !clientId || !proof) return undefined;
  const authority = getFirstVariable(env, 'AZURE_AUTHORITY_HOST') ?? 'login.microsoftonline.com';
  const origin = authority.replace(/^(?!https?:\/\/)/, 'https://').replace(/\/+$/, '');
  return { type: 'entra', tokenUrl: `${origin}/${encodeURIComponent(tenantId)}/oauth2/v2.0/token`, clientId, proof };
}

const GOOGLE_CREDENTIAL_TYPES = [
  'service_account',
  'external_account',
  'authorized_user',
  'impersonated_service_account',
];

/** Instance metadata services use plain HTTP, so only a file, HTTPS and the workflow's OIDC endpoint are allowed. */
function isAllowedTokenSource(source: unknown, env: Environment): boolean {
  if (getValueAt(source, 'environment_id') || getValueAt(source, 'executable')) return false;
  const url = getStringAt(source, 'url');
  if (!url) return Boolean(getStringAt(source, 'file'));
  const oidcUrl = env.ACTIONS_ID_TOKEN_REQUEST_URL;
  return url.startsWith('https://') || Boolean(oidcUrl && url.startsWith(oidcUrl));
}

function readGoogleCredentials(env: Environment, readFile: FileReader): Credentials | undefined {
  const file = getFirstVariable(env, 'GOOGLE_APPLICATION_CREDENTIALS');
  if (!file) return undefined;
  const createError = (problem: string): InputError => new InputError(`GOOGLE_APPLICATION_CREDENTIALS ${problem}.`);
  let fileContent: unknown;
  try {
    const bytes = readFile(file);
    fileContent = tryParseJson(new TextDecoder(bytes[0] === 0xff ? 'utf-16le' : 'utf-8').decode(bytes));
  } catch (error) {
    // The system's message would repeat the value, which can be the key itself, in any encoding.
    const cause = getStringAt(error, 'code') ?? getErrorMessage(error);
    throw createError(
      `names no readable file (${cause}). Set it to the path of a credentials file, not to its content`,
    );
  }
  for (let layer = fileContent ?? {}; layer; layer = getValueAt(layer, 'source_credentials') as object) {
    const type = getStringAt(layer, 'type') ?? '';
    if (!GOOGLE_CREDENTIAL_TYPES.includes(type))
      throw createError(`must name a JSON file whose \`type\` is one of ${GOOGLE_CREDENTIAL_TYPES.join(', ')}`);
    if (type === 'external_account' && !isAllowedTokenSource(getValueAt(layer, 'credential_source'), env)) {
      throw createError(
        'has a `credential_source` that is neither a file nor an HTTPS URL. Instance metadata services and executables are not used; set CLOUDSDK_AUTH_ACCESS_TOKEN instead',
      );
    }
  }
  return { type: 'google', fileContent: fileContent as object };
}

const CLOUD_CREDENTIAL_READERS: Partial<
  Record<Provider, (env: Environment, readFile: FileReader) => Credentials | undefined>
> = {
  azure: readEntraCredentials,
  bedrock: readAwsCredentials,
  vertex: readGoogleCredentials,
};

/** Parses `PROVIDER_CUSTOM_HEADERS`: one `Name: value` per line. A header without a value is omitted. */
function readCustomHeaders(provider: Provider, env: Environment): Record<string, string> | undefined {
  const variable = `${provider.toUpperCase().replace('-', '_')}_CUSTOM_HEADERS`;
  const entries = (env[variable] ?? '').split('\n').flatMap((line, index): [string, string][] => {
    if (!line.trim()) return [];
    const [, name, value] = /^([\w!#$%&'*+.^`|~-]+) *:([\t -~]*)$/.exec(line.trim()) ?? [];
    // The line is not shown, because it can contain a secret.
    if (!name) throw new InputError(`Line ${index + 1} of ${variable} is invalid; expected "Name: value" in ASCII.`);
    return value ? [[name.toLowerCase(), value.trim()]] : [];
  });
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

const SUBSCRIPTION_TOKEN_PREFIX = 'sk-ant-oat';

/** Detects a token that was supplied as an API key. */
function classifyApiKey(provider: Provider, reviewer: string, key: string | null): Authentication {
  if (provider === 'anthropic' && key?.startsWith(SUBSCRIPTION_TOKEN_PREFIX)) {
    if (reviewer === 'claude') return { 'api-key': null, credentials: { type: 'subscription', token: key } };
    throw new InputError(
      'The API key is a Claude subscription token, which only Claude Code accepts. Set `reviewer: claude`, or use an API key.',
    );
  }
  const { tokenPrefix } = PROVIDERS[provider];
  return tokenPrefix && key?.startsWith(tokenPrefix)
    ? { 'api-key': null, credentials: { type: 'bearer', token: key } }
    : { 'api-key': key, credentials: undefined };
}

function readCredentials(
  provider: Provider,
  reviewer: string,
  env: Environment,
  readFile: FileReader,
): Credentials | undefined {
  const { tokenVariable } = PROVIDERS[provider];
  const token = tokenVariable && getFirstVariable(env, tokenVariable);
  if (token) return { type: 'bearer', token };
  const subscriptionToken = reviewer === 'claude' && getFirstVariable(env, 'CLAUDE_CODE_OAUTH_TOKEN');
  if (subscriptionToken) return { type: 'subscription', token: subscriptionToken };
  return CLOUD_CREDENTIAL_READERS[provider]?.(env, readFile);
}

/** The other reviewers take only an API key. */
const REVIEWERS_WITH_CREDENTIALS = ['api', 'claude'];

/** Precedence: `apiKey`, the provider's key variables, a bearer token, then the cloud's own credentials. */
export function resolveAuthentication(
  provider: Provider,
  reviewer: string,
  env: Environment,
  apiKey: string | null,
  readFile: FileReader,
): Authentication {
  const key = apiKey ?? getFirstVariable(env, ...PROVIDERS[provider].keyVariables);
  const authentication = classifyApiKey(provider, reviewer, key);
  if (!REVIEWERS_WITH_CREDENTIALS.includes(reviewer)) return authentication;
  const credentials = key ? authentication.credentials : readCredentials(provider, reviewer, env, readFile);
  return { ...authentication, credentials, headers: readCustomHeaders(provider, env) };
}

const SECRET_FIELD =
  /^(token|accessKeyId|secretAccessKey|sessionToken|clientSecret|requestToken|private_key|client_secret|refresh_token|authorization)$/i;

function findSecretFields(value: unknown): string[] {
  return Object.entries(value ?? {}).flatMap(([name, field]): string[] => {
    if (typeof field === 'object') return findSecretFields(field);
    return typeof field === 'string' && SECRET_FIELD.test(name) ? [field] : [];
  });
}

/** Every value of `authentication` that must be redacted, without an authorization scheme such as `Bearer`. */
export function listSecrets({ 'api-key': apiKey, credentials, headers = {} }: Authentication): string[] {
  const values = [...findSecretFields(credentials), ...Object.values(headers)];
  return [apiKey ?? '', ...values.map((value) => value.replace(/^(Bearer|Basic)( +|$)/i, ''))].filter(Boolean);
}

/** A runner masks each line of a secret anywhere in the log, so a header value such as `1` must not be registered. */
const MIN_MASKED_LENGTH = 8;

export function listMaskableSecrets(authentication: Authentication): string[] {
  return listSecrets(authentication).filter(
    (secret) => secret === authentication['api-key'] || secret.length >= MIN_MASKED_LENGTH,
  );
}
