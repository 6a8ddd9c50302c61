import { createValueError } from './option.ts';

/** The wire format of a model's API. */
export type Protocol = 'openai' | 'anthropic' | 'google' | 'openai-compatible' | 'bedrock';

export interface ProviderDefinition {
  protocol: Protocol;
  /** The conventional environment variables of the API key, in order of precedence. */
  keyVariables: readonly [string, ...string[]];
  /** Variables that replace the default address, in order of precedence. */
  urlVariables?: readonly string[];
  /** The variable of a bearer token, which is used if there is no API key. */
  tokenVariable?: string;
  /** An API key with this prefix is a bearer token. */
  tokenPrefix?: string;
  /** Describes the credentials other than an API key, for error messages. */
  otherCredentials?: string;
  isKeyOptional?: true;
}

const PROVIDER_DEFINITIONS = {
  openai: { protocol: 'openai', keyVariables: ['OPENAI_API_KEY'], urlVariables: ['OPENAI_BASE_URL'] },
  anthropic: {
    protocol: 'anthropic',
    keyVariables: ['ANTHROPIC_API_KEY'],
    urlVariables: ['ANTHROPIC_BASE_URL'],
    tokenVariable: 'ANTHROPIC_AUTH_TOKEN',
  },
  google: { protocol: 'google', keyVariables: ['GOOGLE_GENERATIVE_AI_API_KEY', 'GEMINI_API_KEY'] },
  azure: {
    protocol: 'openai',
    keyVariables: ['AZURE_OPENAI_API_KEY', 'AZURE_API_KEY'],
    urlVariables: ['AZURE_OPENAI_ENDPOINT'],
    tokenVariable: 'AZURE_OPENAI_AD_TOKEN',
    tokenPrefix: 'eyJ',
    otherCredentials:
      'For Entra ID, set AZURE_TENANT_ID and AZURE_CLIENT_ID, with AZURE_CLIENT_SECRET or the job permission `id-token: write`.',
  },
  bedrock: {
    protocol: 'bedrock',
    keyVariables: ['AWS_BEARER_TOKEN_BEDROCK'],
    urlVariables: ['AWS_ENDPOINT_URL_BEDROCK_RUNTIME', 'AWS_ENDPOINT_URL'],
    otherCredentials:
      'For IAM, set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, as aws-actions/configure-aws-credentials and `aws configure export-credentials --format env` do.',
  },
  vertex: {
    protocol: 'google',
    keyVariables: ['GOOGLE_VERTEX_API_KEY'],
    tokenVariable: 'CLOUDSDK_AUTH_ACCESS_TOKEN',
    tokenPrefix: 'ya29.',
    otherCredentials: 'For IAM, set GOOGLE_APPLICATION_CREDENTIALS, as google-github-actions/auth does.',
  },
  openrouter: { protocol: 'openai-compatible', keyVariables: ['OPENROUTER_API_KEY'] },
  ollama: { protocol: 'openai-compatible', keyVariables: ['OLLAMA_API_KEY'], isKeyOptional: true },
  'openai-compatible': {
    protocol: 'openai-compatible',
    keyVariables: ['OPENAI_COMPATIBLE_API_KEY'],
    isKeyOptional: true,
  },
} satisfies Record<string, ProviderDefinition>;

export type Provider = keyof typeof PROVIDER_DEFINITIONS;

export const PROVIDERS: Record<Provider, ProviderDefinition> = PROVIDER_DEFINITIONS;

export interface ModelName {
  provider: Provider;
  /** May contain slashes, as OpenRouter's ids do. */
  id: string;
}

export const MODEL_SYNTAX = `PROVIDER/ID, where PROVIDER is one of ${Object.keys(PROVIDERS).join(', ')}`;

export function parseModel(model: string): ModelName {
  const [, prefix = '', id] = /^([^/]+)\/(\S+)$/.exec(model) ?? [];
  const provider = prefix.toLowerCase();
  if (!id || !Object.hasOwn(PROVIDERS, provider)) throw createValueError('model', model, MODEL_SYNTAX);
  return { provider: provider as Provider, id };
}

/** Bedrock and Vertex AI serve Claude through Anthropic's protocol. Vertex AI serves `PUBLISHER/MODEL` ids through Chat Completions. */
export function getProtocol({ provider, id }: ModelName): Protocol {
  if (provider === 'bedrock' && id.includes('anthropic')) return 'anthropic';
  if (provider === 'vertex' && id.startsWith('claude')) return 'anthropic';
  if (provider === 'vertex' && id.includes('/')) return 'openai-compatible';
  return PROVIDERS[provider].protocol;
}
