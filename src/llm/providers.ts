import type { Authentication } from '../options/credentials.ts';
import { getProtocol, type Protocol, type Provider, parseModel } from '../options/model.ts';
import type { ReviewOptions } from '../options/review-options.ts';
import { ReviewFailure } from '../records/reasons.ts';
import { createFetch } from '../util/fetch.ts';
import type { Environment } from '../util/host.ts';
import { getNumberAt, getValueAt } from '../util/json.ts';
import type { RequestBody } from './adaptations.ts';
import { createAuthenticatedFetch, PLACEHOLDER_KEY } from './authentication.ts';
import { createSdkModel, type ProviderModel } from './model-factories.ts';
import { sendModelRequest } from './transport.ts';

export type ModelOptions = Pick<
  ReviewOptions,
  | 'model'
  | 'base-url'
  | keyof Authentication
  | 'temperature'
  | 'reasoning'
  | 'max-output-tokens'
  | 'max-retries'
  | 'timeout-seconds'
>;

/** Removes the keywords that some servers reject in a response schema. */
export function toPortableSchema(schema: object): Record<string, unknown> {
  return JSON.parse(JSON.stringify(schema), (key, value) =>
    key === '$schema' || key === 'minLength' ? undefined : value,
  );
}

/** A model without effort levels takes a token budget, which stands for any effort but `none`. */
const TOKEN_BUDGET = 'a token budget';

function getBudgetEffort(budgetTokens: number | null): string | undefined {
  if (budgetTokens === null) return undefined;
  return budgetTokens === 0 ? 'none' : TOKEN_BUDGET;
}

function getAnthropicEffort(fields: unknown): unknown {
  if (getValueAt(fields, 'thinking', 'type') === 'disabled') return 'none';
  return (
    getValueAt(fields, 'output_config', 'effort') ?? getBudgetEffort(getNumberAt(fields, 'thinking', 'budget_tokens'))
  );
}

const SETTING_READERS: Record<Protocol, (body: RequestBody) => { temperature: unknown; reasoning: unknown }> = {
  openai: (body) => ({ temperature: body.temperature, reasoning: getValueAt(body, 'reasoning', 'effort') }),
  'openai-compatible': (body) => ({ temperature: body.temperature, reasoning: body.reasoning_effort }),
  anthropic: (body) => ({ temperature: body.temperature, reasoning: getAnthropicEffort(body) }),
  bedrock: ({ inferenceConfig, additionalModelRequestFields: fields }) => ({
    temperature: getValueAt(inferenceConfig, 'temperature'),
    reasoning:
      getValueAt(fields, 'reasoning_effort') ??
      getValueAt(fields, 'reasoning', 'effort') ??
      getValueAt(fields, 'reasoningConfig', 'maxReasoningEffort'),
  }),
  google: ({ generationConfig: config }) => ({
    temperature: getValueAt(config, 'temperature'),
    reasoning:
      getValueAt(config, 'thinkingConfig', 'thinkingLevel') ??
      getBudgetEffort(getNumberAt(config, 'thinkingConfig', 'thinkingBudget')),
  }),
};

/** The AI SDK silently drops or replaces settings that it considers unsupported, which would falsify the run record. */
function assertSettingsSent(body: RequestBody, protocol: Protocol, options: ModelOptions): void {
  const sentSettings = SETTING_READERS[protocol](body);
  for (const name of ['reasoning', 'temperature'] as const) {
    const [requested, sent] = [options[name], sentSettings[name]];
    if (requested === null || sent === requested || (sent === TOKEN_BUDGET && requested !== 'none')) continue;
    const condition = name === 'temperature' && options.reasoning ? ` with \`reasoning: ${options.reasoning}\`` : '';
    const alternative = sent === undefined || sent === TOKEN_BUDGET ? '' : `, or set it to ${sent}`;
    throw new ReviewFailure(
      'invalid_options',
      `${options.model} does not support \`${name}: ${requested}\`${condition}, so no request was sent. Remove \`${name}\`${alternative}.`,
    );
  }
}

function isOpenRouter({ model, 'base-url': baseUrl }: ModelOptions): boolean {
  if (model?.startsWith('openrouter/')) return true;
  return baseUrl !== null && /(^|\.)openrouter\.ai$/.test(new URL(baseUrl).hostname);
}

/** The clouds' `base-url` is always resolved, so unlike for other providers it does not imply a third-party server. */
const CLOUD_PROVIDERS: readonly Provider[] = ['azure', 'bedrock', 'vertex'];

/** Whether `options` name a hosted service that rejects a context overflow with an error. */
export function isHostedService(options: ModelOptions): boolean {
  return CLOUD_PROVIDERS.includes(parseModel(options.model ?? '').provider) || isOpenRouter(options);
}

/** Adds the fields that the SDK omits. Throws `invalid_options` if a requested setting would not be sent. */
export function prepareRequestBody(sdkBody: RequestBody, protocol: Protocol, options: ModelOptions): RequestBody {
  const body = { ...sdkBody };
  if (protocol === 'openai') {
    body.truncation = 'disabled';
    // The SDK sends an effort only for model ids that it knows, and a deployment can have any id.
    if (options.reasoning) body.reasoning ??= { effort: options.reasoning };
  }
  // Other servers reject an unknown field.
  if (isOpenRouter(options)) body.plugins = [{ id: 'context-compression', enabled: false }];
  assertSettingsSent(body, protocol, options);
  return body;
}

/** Loads only the provider that `model` names. The `ai` package is not used, because it doubles start-up time. */
export async function createProviderModel(options: ModelOptions, env: Environment): Promise<ProviderModel> {
  const modelName = parseModel(options.model ?? '');
  const [baseUrl, query] = options['base-url']?.split('?') ?? [];
  const proxyFetch = await createFetch(env, options['timeout-seconds'] * 1000);
  const authenticatedFetch = await createAuthenticatedFetch(options, proxyFetch);

  const sendRequest: typeof fetch = async (url, init) => {
    const sdkBody = prepareRequestBody(JSON.parse(String(init?.body)), getProtocol(modelName), options);
    // The query of `base-url` must follow the path that the SDK appends. A redirect would leak the API key header.
    const fullUrl = query ? `${url}${String(url).includes('?') ? '&' : '?'}${query}` : url;
    return sendModelRequest(sdkBody, (body) => authenticatedFetch(fullUrl, { ...init, body, redirect: 'manual' }));
  };
  const providerModel = await createSdkModel(modelName, {
    apiKey: options['api-key'] ?? PLACEHOLDER_KEY,
    baseUrl: baseUrl?.replace(/\/+$/, ''),
    fetch: sendRequest,
  });
  const { temperature, reasoning, 'max-output-tokens': maxOutputTokens } = options;
  const defaults = {
    ...providerModel.defaults,
    ...(temperature !== null && { temperature }),
    ...(reasoning !== null && { reasoning }),
    ...(maxOutputTokens !== null && { maxOutputTokens }),
  };
  return { ...providerModel, defaults };
}
