// Constructs the AI SDK model for a provider and protocol. Each SDK is imported only when it is used.
import type { LanguageModelV4, LanguageModelV4CallOptions } from '@ai-sdk/provider';
import { getProtocol, type ModelName, type Protocol, type Provider } from '../options/model.ts';

interface Connection {
  apiKey: string;
  baseUrl: string | undefined;
  fetch: typeof fetch;
}

export interface ProviderModel {
  model: LanguageModelV4;
  defaults?: Partial<LanguageModelV4CallOptions>;
  /** Ollama and vLLM use constrained decoding, so a response schema prevents tool calls. */
  schemaDisablesTools?: boolean;
}

type ModelFactory = (id: string, connection: Connection) => Promise<ProviderModel>;

/** Anthropic's and Google's own clients take a base URL without the API version; the AI SDK needs it included. */
export function appendApiVersion(baseUrl: string, version: string): string {
  return /\/v\d\w*$/.test(baseUrl) ? baseUrl : `${baseUrl}/${version}`;
}

/** The SDK's default for an unknown model id is 4,096 tokens, too few for a long response. */
const UNKNOWN_MODEL_OUTPUT_TOKENS = 16_000;

async function createOpenAiModel(
  id: string,
  { baseUrl = 'https://api.openai.com/v1', ...connection }: Connection,
  headers: Record<string, string> = {},
): Promise<ProviderModel> {
  const { createOpenAI } = await import('@ai-sdk/openai');
  const model = createOpenAI({ baseURL: baseUrl, headers, ...connection }).responses(id);
  // By default OpenAI stores each request, including the source code. A reasoning summary needs a verified organisation.
  return { model, defaults: { providerOptions: { openai: { store: false, reasoningSummary: null } } } };
}

const PROTOCOL_FACTORIES: Record<Protocol, ModelFactory> = {
  openai: createOpenAiModel,
  async anthropic(id, { baseUrl = 'https://api.anthropic.com', ...connection }) {
    const { createAnthropic } = await import('@ai-sdk/anthropic');
    const model = createAnthropic({ baseURL: appendApiVersion(baseUrl, 'v1'), ...connection }).languageModel(id);
    return { model, defaults: id.includes('claude') ? {} : { maxOutputTokens: UNKNOWN_MODEL_OUTPUT_TOKENS } };
  },
  async google(id, { baseUrl = 'https://generativelanguage.googleapis.com', ...connection }) {
    const { createGoogleGenerativeAI } = await import('@ai-sdk/google');
    const provider = createGoogleGenerativeAI({ baseURL: appendApiVersion(baseUrl, 'v1beta'), ...connection });
    return { model: provider.languageModel(id) };
  },
  async 'openai-compatible'(id, { baseUrl = '', ...connection }) {
    const { createOpenAICompatible } = await import('@ai-sdk/openai-compatible');
    const settings = { name: 'compatible', baseURL: baseUrl, supportsStructuredOutputs: true, includeUsage: true };
    return { model: createOpenAICompatible({ ...settings, ...connection }).chatModel(id), schemaDisablesTools: true };
  },
  async bedrock(id, { baseUrl = '', ...connection }) {
    const { createAmazonBedrock } = await import('@ai-sdk/amazon-bedrock');
    return { model: createAmazonBedrock({ baseURL: baseUrl, ...connection }).languageModel(id) };
  },
};

/**
 * The clouds' variants of a protocol. Azure and Vertex AI use the SDK settings of `@ai-sdk/azure` and
 * `@ai-sdk/google-vertex` without those packages, which add their own credential lookup and copies of other SDKs.
 */
const CLOUD_FACTORIES: Partial<Record<`${Provider} ${Protocol}`, ModelFactory>> = {
  'azure openai': (id, connection) => createOpenAiModel(id, connection, { 'api-key': connection.apiKey }),
  // On Converse, the SDK would return only the first JSON object of a Claude answer, and hide an ambiguous one.
  async 'bedrock anthropic'(id, { baseUrl = '', ...connection }) {
    const { createAmazonBedrockAnthropic } = await import('@ai-sdk/amazon-bedrock/anthropic');
    return { model: createAmazonBedrockAnthropic({ baseURL: baseUrl, ...connection }).languageModel(id) };
  },
  async 'vertex google'(id, { baseUrl, ...connection }) {
    const { createGoogleGenerativeAI } = await import('@ai-sdk/google');
    // The name selects Vertex AI's dialect, which has no function call ids.
    const settings = { name: 'google.vertex.chat', baseURL: `${baseUrl}/publishers/google`, ...connection };
    return { model: createGoogleGenerativeAI(settings).languageModel(id) };
  },
  async 'vertex anthropic'(id, { baseUrl, apiKey, fetch }) {
    const { AnthropicLanguageModel } = await import('@ai-sdk/anthropic/internal');
    const model = new AnthropicLanguageModel(id, {
      provider: 'anthropic.messages',
      baseURL: `${baseUrl}/publishers/anthropic/models/${id}`,
      headers: () => ({ 'x-goog-api-key': apiKey }),
      fetch,
      buildRequestUrl: (modelUrl, isStreaming) => `${modelUrl}:${isStreaming ? 'streamRawPredict' : 'rawPredict'}`,
      transformRequestBody: (body) => ({ ...body, model: undefined, anthropic_version: 'vertex-2023-10-16' }),
      // Google Cloud's default organisation policy denies both.
      supportsNativeStructuredOutput: false,
      supportsStrictTools: false,
    });
    return { model };
  },
  'vertex openai-compatible': (id, connection) =>
    PROTOCOL_FACTORIES['openai-compatible'](id, { ...connection, baseUrl: `${connection.baseUrl}/endpoints/openapi` }),
};

export function createSdkModel(name: ModelName, connection: Connection): Promise<ProviderModel> {
  const protocol = getProtocol(name);
  return (CLOUD_FACTORIES[`${name.provider} ${protocol}`] ?? PROTOCOL_FACTORIES[protocol])(name.id, connection);
}
