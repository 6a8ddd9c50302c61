// Resolves the address of a provider's API from `base-url` and the provider's conventional variables.
import { type Environment, getFirstVariable } from '../util/host.ts';
import { getStringAt } from '../util/json.ts';
import { type Authentication, getAwsRegion, getUrlSegment, MissingConnectionError } from './credentials.ts';
import { PROVIDERS, type Provider } from './model.ts';
import { createValueError } from './option.ts';

/** `url` is the configured URL, if any. Returns null for a provider whose SDK has the only public address. */
type UrlResolver = (url: string | null, env: Environment, authentication: Authentication) => string | null;

function assertHttpUrl(url: string): void {
  if (URL.canParse(url) && /^https?:\/\//i.test(url)) return;
  throw createValueError(
    'base-url',
    url.replace(/[^/]*@|\?.*/g, '…'),
    'an http or https URL, such as http://localhost:11434/v1',
  );
}

function replacePath(url: string, pattern: RegExp, replacement: string): URL {
  const parsed = new URL(url);
  parsed.pathname = parsed.pathname.replace(pattern, replacement);
  return parsed;
}

/** Accepts the resource's endpoint, or a deployment's target URI from the portal, and selects the v1 API. */
function resolveAzureUrl(url: string | null, env: Environment): string {
  const resourceName = url ? null : getUrlSegment(env, 'AZURE_RESOURCE_NAME');
  const endpoint = url ?? (resourceName && `https://${resourceName}.openai.azure.com`);
  if (!endpoint) {
    throw new MissingConnectionError(
      'An azure model needs `base-url` or AZURE_OPENAI_ENDPOINT, such as https://RESOURCE.openai.azure.com.',
    );
  }
  if (/\/v1\/?$/.test(new URL(endpoint).pathname)) return endpoint;
  const apiUrl = replacePath(endpoint, /\/openai(\/.*)?$|\/?$/, '/openai/v1');
  // The v1 API rejects a dated version.
  apiUrl.searchParams.delete('api-version');
  return apiUrl.href;
}

function getVertexOrigin(location: string): string {
  if (location === 'global') return 'https://aiplatform.googleapis.com';
  const isMultiRegion = location === 'eu' || location === 'us';
  return `https://${isMultiRegion ? `aiplatform.${location}.rep` : `${location}-aiplatform`}.googleapis.com`;
}

/** Appends the project and location, unless `url` has them. An API key needs neither. */
function resolveVertexUrl(url: string | null, env: Environment, authentication: Authentication): string {
  if (url?.includes('/projects/')) return url;
  const location = getUrlSegment(env, 'GOOGLE_VERTEX_LOCATION', 'GOOGLE_CLOUD_LOCATION') ?? 'global';
  const project =
    getFirstVariable(env, 'GOOGLE_VERTEX_PROJECT', 'GOOGLE_CLOUD_PROJECT') ??
    getStringAt(authentication.credentials, 'fileContent', 'project_id') ??
    getStringAt(authentication.credentials, 'fileContent', 'quota_project_id');
  if (!project && authentication.credentials)
    throw new MissingConnectionError('A vertex model needs GOOGLE_CLOUD_PROJECT in the environment: the project id.');
  const resource = project ? `/projects/${encodeURIComponent(project)}/locations/${location}` : '';
  return replacePath(url ?? getVertexOrigin(location), /(\/v1)?\/?$/, `/v1${resource}`).href;
}

/** As in Ollama's own client, OLLAMA_HOST may omit the scheme, host or port, and 11434 applies only without a scheme. */
function resolveOllamaUrl(url: string | null, env: Environment): string {
  const host = (getFirstVariable(env, 'OLLAMA_HOST') ?? '').replace(/^(0\.0\.0\.0)?(?=:\d|$)/, '127.0.0.1');
  const address = url ?? (host.includes('://') ? host : `http://${/:\d+(\/|$)/.test(host) ? host : `${host}:11434`}`);
  assertHttpUrl(address);
  return replacePath(address, /(\/v1|\/api)?\/?$/, '/v1').href;
}

const URL_RESOLVERS: Partial<Record<Provider, UrlResolver>> = {
  azure: resolveAzureUrl,
  bedrock: (url, env) => url ?? `https://bedrock-runtime.${getAwsRegion(env)}.amazonaws.com`,
  vertex: resolveVertexUrl,
  openrouter: (url) => url ?? 'https://openrouter.ai/api/v1',
  ollama: resolveOllamaUrl,
  'openai-compatible'(url) {
    if (url) return url;
    throw new MissingConnectionError(
      "An openai-compatible model needs `base-url`: the server's URL, such as http://localhost:11434/v1.",
    );
  },
};

export function resolveBaseUrl(
  provider: Provider,
  baseUrl: string | null,
  env: Environment,
  authentication: Authentication,
): string | null {
  const url = baseUrl ?? getFirstVariable(env, ...(PROVIDERS[provider].urlVariables ?? []));
  if (url) assertHttpUrl(url);
  return URL_RESOLVERS[provider]?.(url, env, authentication) ?? url;
}
