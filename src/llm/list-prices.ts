import { calcPrice, type ModelPrice } from '@pydantic/genai-prices';

export interface PriceListKey {
  id: string;
  providerId?: string;
  providerApiUrl?: string;
}

export type ListPriceLookup = (priceListKey: PriceListKey, timestamp?: string | null) => ModelPrice | null;

/** Looks up the bundled price list. Memoised, because a lookup takes longer than reading a run. */
export function createListPriceLookup(): ListPriceLookup {
  const constantPrices = new Map<PriceListKey, ModelPrice | null>();
  const pricesByDay = new Map<string, ModelPrice | null>();
  return (priceListKey, timestamp) => {
    const constantPrice = constantPrices.get(priceListKey);
    if (constantPrice !== undefined) return constantPrice;
    const { id, ...provider } = priceListKey;
    const day = timestamp?.slice(0, 10);
    const key = `${id} ${provider.providerId ?? provider.providerApiUrl} ${day}`;
    if (!pricesByDay.has(key)) {
      const match = calcPrice({}, id, { ...provider, timestamp: day ? new Date(`${day}T12:00:00Z`) : new Date() });
      pricesByDay.set(key, match?.model_price ?? null);
      if (!Array.isArray(match?.model.prices)) constantPrices.set(priceListKey, match?.model_price ?? null);
    }
    return pricesByDay.get(key) ?? null;
  };
}
