// Builds the command of a next step, so that it runs on the same dataset and selection as the current command.
import { RUN_FILTER_FLAGS, type RunFilter } from '../../dataset/filter.ts';
import { findDefaultDataset } from '../../dataset/index.ts';

type FlagValue = string | number | boolean | readonly string[] | null | undefined;
type Flags = Record<string, FlagValue>;

/** `words` are the command and its operands. `flags` add to or override the current ones; null removes one. */
export type CommandFormatter = (words: readonly string[], flags?: Flags) => string;

const FILTER_NAMES = Object.keys(RUN_FILTER_FLAGS);
const LIST_NAMES = [...FILTER_NAMES, 'model-labels'];
const EVALUATION_NAMES = [...LIST_NAMES, 'prices'];
/** The flags that each command takes over from the current one. */
const INHERITED_FLAGS: Record<string, readonly string[]> = {
  report: EVALUATION_NAMES,
  compare: EVALUATION_NAMES,
  findings: LIST_NAMES,
  missed: LIST_NAMES,
  triage: [...FILTER_NAMES, 'prices'],
};

/** Quotes for a POSIX shell. */
export function quoteShellWord(word: string): string {
  if (/^[\w@%+:,./-][\w@%+=:,./-]*$/.test(word)) return word;
  return `'${word.replaceAll("'", "'\\''")}'`;
}

function formatFlag(name: string, value: FlagValue): string[] {
  if (typeof value === 'boolean') return value ? [`--${name}`] : [];
  return [value ?? []]
    .flat()
    .map((item) => `--${name}${String(item).startsWith('-') ? '=' : ' '}${quoteShellWord(String(item))}`);
}

/** Omits --dataset if `dataset` is null or the default. */
export function createCommandFormatter(
  dataset: string | null,
  currentFlags: RunFilter & { 'model-labels'?: boolean; prices?: string | null },
): CommandFormatter {
  const current: Flags = { ...currentFlags, seed: currentFlags.seed === '1' ? null : currentFlags.seed };
  const datasetFlag = dataset && dataset !== findDefaultDataset() ? dataset : null;
  return (words, flags = {}) => {
    const inherited = (INHERITED_FLAGS[words[0] ?? ''] ?? []).map((name) => [name, current[name]]);
    const allFlags: Flags = { ...flags, ...Object.fromEntries(inherited), ...flags, dataset: datasetFlag };
    const flagWords = Object.entries(allFlags).flatMap(([name, value]) => formatFlag(name, value));
    return ['reviewset', ...words.map(quoteShellWord), ...flagWords].join(' ');
  };
}
