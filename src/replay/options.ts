import {
  createValueError,
  defineBoolean,
  defineDecimal,
  defineInteger,
  defineName,
  defineString,
  type Option,
  withDefault,
} from '../options/option.ts';

export interface Shard {
  /** 1-based. */
  index: number;
  total: number;
}

export const SINGLE_SHARD: Shard = { index: 1, total: 1 };

/** The maximum size of a GitHub Actions matrix. */
const MAX_SHARDS = 256;

const SHARD_OPTION: Option<Shard> = {
  ...defineString('I/N', 'Run only shard I of N of the round. I starts at 1.'),
  parse(value, name) {
    if (value === undefined) return SINGLE_SHARD;
    const [index = 0, total = 0] = /^(\d+) *\/ *(\d+)$/.exec(value)?.slice(1).map(Number) ?? [];
    if (index >= 1 && index <= total && total <= MAX_SHARDS) return { index, total };
    throw createValueError(name, value, `I/N, such as 2/4, with I from 1 to N and N at most ${MAX_SHARDS}`);
  },
};

/** Flags of the `replay` command, and inputs of the replay action. */
export const REPLAY_OPTIONS = {
  round: withDefault('default', defineName('The round to start or resume.')),
  shard: SHARD_OPTION,
  concurrency: withDefault(
    '8',
    defineInteger(1, 256, 'Maximum number of concurrent requests. Rate-limit responses reduce it.'),
  ),
  'retry-failed': defineBoolean('Rerun failed and partial cells. Their earlier runs remain in the dataset.'),
  'max-tokens': defineInteger(1, 1e12, 'Token budget of this invocation. No review starts after it is reached.'),
  'max-cost': defineDecimal(
    0.000001,
    1e6,
    'Cost budget of this invocation in USD. No review starts after it is reached.',
  ),
  prices: defineString('FILE', 'YAML or JSON file of model prices in USD per million tokens.'),
  'dry-run': defineBoolean('Estimate the requests, tokens and cost of the remaining cells without calling a model.'),
};
