import type { ModelPrice } from '@pydantic/genai-prices';
import type { ReviewerIdentity, Usage } from '../records/types.ts';
import type { ListPriceLookup, PriceListKey } from './list-prices.ts';

/** USD per million tokens, by lower-case model name. */
export type PriceOverrides = ReadonlyMap<string, ModelPrice>;

export type PricedReviewer = Pick<ReviewerIdentity, 'model'> & Partial<Pick<ReviewerIdentity, 'config'>>;

/** Returns the cost of `usage` in USD at the prices in effect at `timestamp` (default: now), or null if unknown. */
export type CostCalculator = (
  reviewer: PricedReviewer,
  usage: Usage | null,
  timestamp?: string | null,
) => number | null;

function computeTokenCost(price: ModelPrice, usage: Usage): number | null {
  const { inputTokens, outputTokens } = usage;
  if (inputTokens === null || outputTokens === null) return null;
  const getRate = (name: string): number | undefined => {
    const listedPrice = price[name];
    if (typeof listedPrice !== 'object') return listedPrice;
    return listedPrice.tiers.findLast(({ start }) => inputTokens > start)?.price ?? listedPrice.base;
  };
  const inputRate = getRate('input_mtok');
  const outputRate = getRate('output_mtok');
  if (inputRate === undefined || outputRate === undefined) return null;
  const cacheReadTokens = usage.cacheReadTokens ?? 0;
  const cacheWriteTokens = usage.cacheWriteTokens ?? 0;
  const cacheCost =
    cacheReadTokens * (getRate('cache_read_mtok') ?? inputRate) +
    cacheWriteTokens * (getRate('cache_write_mtok') ?? inputRate);
  return (
    (Math.max(0, inputTokens - cacheReadTokens - cacheWriteTokens) * inputRate +
      cacheCost +
      outputTokens * outputRate) /
    1e6
  );
}

/** The price list's names of the providers that it names differently. */
const PRICE_LIST_PROVIDERS = new Map<string | undefined, string>([
  ['bedrock', 'aws'],
  ['vertex', 'google'],
]);

/** The price of an open model depends on its host, so an `openai-compatible` model is looked up by `baseUrl`. */
function getPriceListKey(model: string, baseUrl: unknown): PriceListKey | null {
  const [, providerId, id = model] = /^([^/]+)\/(.+)$/.exec(model) ?? [];
  if (providerId === 'ollama') return null;
  if (providerId !== 'openai-compatible') return { id, providerId: PRICE_LIST_PROVIDERS.get(providerId) ?? providerId };
  return typeof baseUrl === 'string' && baseUrl.startsWith('https:') ? { id, providerApiUrl: baseUrl } : null;
}

/** Precedence: an override, then the cost that the reviewer reported, then the list price. */
export function createCostCalculator(overrides: PriceOverrides, getListPrice: ListPriceLookup): CostCalculator {
  const sources = new WeakMap<PricedReviewer, { override?: ModelPrice; priceListKey: PriceListKey | null }>();
  return (reviewer, usage, timestamp) => {
    if (!usage || !reviewer.model) return usage?.costUsd ?? null;
    let source = sources.get(reviewer);
    if (!source) {
      const name = reviewer.model.toLowerCase();
      const override = overrides.get(name) ?? overrides.get(name.slice(name.indexOf('/') + 1));
      source = { override, priceListKey: getPriceListKey(name, reviewer.config?.['base-url']) };
      sources.set(reviewer, source);
    }
    if (source.override) return computeTokenCost(source.override, usage) ?? usage.costUsd;
    if (usage.costUsd !== null || !source.priceListKey) return usage.costUsd;
    const price = getListPrice(source.priceListKey, timestamp);
    return price && computeTokenCost(price, usage);
  };
}

export async function loadCostCalculator(overrides: PriceOverrides = new Map()): Promise<CostCalculator> {
  return createCostCalculator(overrides, (await import('./list-prices.ts')).createListPriceLookup());
}
