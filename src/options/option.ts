import { distance } from 'fastest-levenshtein';
import { captureInputError, InputError } from '../util/errors.ts';

/** One setting, as action input, CLI flag or suite key. */
export interface Option<T> {
  description: string;
  /** The value's name in help text. Null for a boolean flag. */
  placeholder: string | null;
  /** The default value, unparsed. */
  defaultText: string | null;
  /** Whether a CLI flag may be given more than once; the values are joined by newlines. */
  repeats?: true;
  parse(text: string | undefined, name: string): T;
}

export type OptionTable = Record<string, Option<unknown>>;
export type OptionValues<Table extends OptionTable> = { [Name in keyof Table]: ReturnType<Table[Name]['parse']> };

export function createValueError(name: string, value: string, expected: string): InputError {
  return new InputError(`\`${name}\` is ${JSON.stringify(value)}; expected ${expected}.`);
}

/** Returns " Did you mean `x`?" for the candidate nearest to `input` by edit distance, or '' if none is near. */
export function formatSuggestion(input: string, candidates: readonly string[]): string {
  const getDistance = (candidate: string): number => distance(input.toLowerCase(), candidate.toLowerCase());
  const [nearest] = candidates.toSorted((a, b) => getDistance(a) - getDistance(b));
  return nearest && getDistance(nearest) <= Math.max(2, input.length / 3) ? ` Did you mean \`${nearest}\`?` : '';
}

export function defineString(placeholder: string, description: string): Option<string | null> {
  return { description, placeholder, defaultText: null, parse: (value) => value ?? null };
}

/** A single-line name of at most 200 characters. */
export function defineName(description: string): Option<string | null> {
  const parse = (value: string | undefined, name: string): string | null => {
    if (value === undefined || (value.length <= 200 && !/\p{Cc}/u.test(value))) return value ?? null;
    throw createValueError(name, value, 'one line of at most 200 characters');
  };
  return { ...defineString('NAME', description), parse };
}

export function defineChoice<const Choice extends string>(
  choices: readonly Choice[],
  description: string,
): Option<Choice | null> {
  const parseValue = (value: string | undefined, name: string): Choice | null => {
    if (value === undefined) return null;
    const choice = choices.find((candidate) => candidate.toLowerCase() === value.toLowerCase());
    if (choice === undefined) throw createValueError(name, value, `one of ${choices.join(', ')}`);
    return choice;
  };
  return { description, placeholder: choices.join('|'), defaultText: null, parse: parseValue };
}

function createNumberDefiner(pattern: RegExp, typeName: string) {
  return (min: number, max: number, description: string): Option<number | null> => {
    const parseValue = (value: string | undefined, name: string): number | null => {
      if (value === undefined) return null;
      const number = Number(value);
      if (pattern.test(value) && number >= min && number <= max) return number;
      throw createValueError(name, value, `${typeName} from ${min} to ${max}`);
    };
    return { description, placeholder: 'N', defaultText: null, parse: parseValue };
  };
}

export const defineInteger = createNumberDefiner(/^\d+$/, 'an integer');
export const defineDecimal = createNumberDefiner(/^(\d+\.?\d*|\.\d+)$/, 'a number');

export function defineBoolean(description: string, byDefault = false): Option<boolean> {
  const choice = defineChoice(['true', 'false'], description);
  const parseValue = (value: string | undefined, name: string): boolean =>
    value === undefined ? byDefault : choice.parse(value, name) === 'true';
  return { description, placeholder: null, defaultText: String(byDefault), parse: parseValue };
}

/** Items are separated by newlines or commas, except commas inside a glob's braces. */
export function defineList(placeholder: string, description: string): Option<string[]> {
  const parseValue = (value: string | undefined): string[] =>
    (value ?? '')
      .split(/\n|,(?![^{}\n]*\})/)
      .map((item) => item.trim())
      .filter(Boolean);
  return { description, placeholder, defaultText: null, repeats: true, parse: parseValue };
}

export function defineChoiceList<const Choice extends string>(
  choices: readonly Choice[],
  description: string,
): Option<Choice[]> {
  const choice = defineChoice(choices, description);
  const list = defineList(choice.placeholder as string, description);
  return { ...list, parse: (value, name) => list.parse(value, name).map((item) => choice.parse(item, name) as Choice) };
}

export function withDefault<T>(defaultText: string, option: Option<T>): Option<NonNullable<T>> {
  return { ...option, defaultText, parse: (value, name) => option.parse(value ?? defaultText, name) as NonNullable<T> };
}

/** Parses every option and throws one InputError for all invalid values. A blank value counts as unset. */
export function parseOptions<Table extends OptionTable>(
  table: Table,
  getRawValue: (name: string) => string | undefined,
): OptionValues<Table> {
  const values: Record<string, unknown> = {};
  const errors: string[] = [];
  for (const [name, option] of Object.entries(table)) {
    const rawValue = getRawValue(name)?.trim() || undefined;
    values[name] = captureInputError(
      () => option.parse(rawValue, name),
      (message) => errors.push(message),
    );
  }
  if (errors.length > 0) throw new InputError(errors.join('\n'));
  return values as OptionValues<Table>;
}
