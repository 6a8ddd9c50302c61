import { readUtf8File } from '../dataset/manual-labels.ts';
import { type CostCalculator, loadCostCalculator } from '../llm/prices.ts';
import { defineString } from '../options/option.ts';
import { getErrorMessage, InputError } from '../util/errors.ts';
import type { Subscription } from './subscriptions.ts';

export const PRICES_OPTION = defineString(
  'FILE',
  'Your own prices in US dollars, as YAML or JSON: per million tokens of a model, or per month of a reviewer.',
);

const RATE_NAMES = ['input', 'output', 'cache-read', 'cache-write'];
const FORMAT_HINT =
  'Write each model as `openai/ID: {input: 1.25, output: 10}`, in US dollars for a million tokens, or a subscription as `REVIEWER: {monthly: 240}`.';

const isMapping = (value: unknown): value is object => typeof value === 'object' && !!value && !Array.isArray(value);

function parseAmount(value: unknown, name: string, sourceName: string): number {
  const digits = String(value).replace(/^\$/, '');
  if (/^(\d+\.?\d*|\.\d+)$/.test(digits)) return Number(digits);
  throw new InputError(`${sourceName} has ${JSON.stringify(value)} for ${name}; expected a number such as 1.25.`);
}

function isSubscription(entry: unknown): entry is object {
  return isMapping(entry) && Object.keys(entry).some((key) => key.toLowerCase() === 'monthly');
}

function parseSubscription(entry: object, sourceName: string): Subscription {
  const subscription: Subscription = { monthlyUsd: 0, monthlyReviewCount: null };
  for (const [key, value] of Object.entries(entry)) {
    const name = key.toLowerCase();
    if (name === 'monthly') subscription.monthlyUsd = parseAmount(value, name, sourceName);
    else if (name === 'reviews') subscription.monthlyReviewCount = parseAmount(value, name, sourceName);
    else throw new InputError(`${sourceName} has "${key}"; a subscription takes only monthly and reviews.`);
  }
  if (subscription.monthlyReviewCount !== 0) return subscription;
  throw new InputError(`${sourceName} has 0 for reviews; expected the number of reviews in a month.`);
}

function parseRates(entry: unknown, sourceName: string): Record<string, number> {
  const rates: Record<string, number> = {};
  for (const [key, value] of Object.entries(isMapping(entry) ? entry : {})) {
    const name = key.toLowerCase().replace(/^cache[_ ]?(?=[rw])/, 'cache-');
    if (!RATE_NAMES.includes(name))
      throw new InputError(`${sourceName} has "${key}"; expected one of ${RATE_NAMES.join(', ')}, monthly.`);
    rates[`${name.replace('-', '_')}_mtok`] = parseAmount(value, name, sourceName);
  }
  if ('input_mtok' in rates && 'output_mtok' in rates) return rates;
  throw new InputError(`${sourceName} needs both input and output. ${FORMAT_HINT}`);
}

async function readPriceEntries(file: string | null): Promise<[string, unknown][]> {
  if (file === null) return [];
  const source = readUtf8File(file).replace(/\r\n?/g, '\n').replaceAll('\u00a0', ' ');
  const { parse } = await import('yaml');
  let models: unknown;
  try {
    models = parse(source);
  } catch (error) {
    throw new InputError(
      `${file} is not valid YAML or JSON: ${getErrorMessage(error).split(':\n')[0]}. ${FORMAT_HINT}`,
    );
  }
  if (!isMapping(models)) throw new InputError(`${file} lists no models. ${FORMAT_HINT}`);
  return Object.entries(models);
}

export interface Prices {
  calculateCost: CostCalculator;
  /** By lower-case reviewer name. */
  subscriptions: Map<string, Subscription>;
}

/** Loads the bundled list prices. Prices in `file`, if given, override them. */
export async function readPriceFile(file: string | null): Promise<Prices> {
  const overrides = new Map<string, Record<string, number>>();
  const subscriptions = new Map<string, Subscription>();
  for (const [name, entry] of await readPriceEntries(file)) {
    const [key, sourceName] = [name.trim().toLowerCase(), `${file}: ${name}`];
    if (isSubscription(entry)) subscriptions.set(key, parseSubscription(entry, sourceName));
    else overrides.set(key, parseRates(entry, sourceName));
  }
  return { calculateCost: await loadCostCalculator(overrides), subscriptions };
}

/** The token prices of `readPriceFile`. */
export async function readPrices(file: string | null): Promise<CostCalculator> {
  return (await readPriceFile(file)).calculateCost;
}
