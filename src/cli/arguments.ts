import { parseArgs } from 'node:util';
import { defineBoolean, defineString, formatSuggestion, type OptionTable } from '../options/option.ts';
import { InputError } from '../util/errors.ts';

export const COMMON_FLAGS = {
  dataset: defineString(
    'DIR',
    'Dataset directory, or a single run directory. Default: `.reviewset` at the root of the current git work tree.',
  ),
  json: defineBoolean('Print one JSON value on standard output.'),
  help: defineBoolean('Show this help.'),
};

interface ParsedArguments {
  operands: string[];
  flagValues: Map<string, string>;
}

export function splitArguments(args: string[], table: OptionTable): ParsedArguments {
  const types = Object.entries(table).map(([name, { placeholder }]) => [
    name,
    { type: placeholder ? 'string' : 'boolean' },
  ]);
  const options = { ...Object.fromEntries(types), help: { type: 'boolean', short: 'h' } };
  const { tokens, positionals } = parseArgs({ args, options, strict: false, tokens: true });
  const flagValues = new Map<string, string>();
  for (const token of tokens) {
    if (token.kind !== 'option') continue;
    const { name, rawName, value, inlineValue } = token;
    const option = Object.hasOwn(table, name) ? table[name] : undefined;
    if (name === 'api-key') {
      throw new InputError(
        "--api-key is not supported, because other users can read a command line. Set the provider's environment variable, such as OPENAI_API_KEY.",
      );
    }
    if (!option) {
      const hint = formatSuggestion(
        rawName,
        Object.keys(table).map((known) => `--${known}`),
      );
      throw new InputError(`Unknown option ${rawName}.${hint || ' Add --help to see the options.'}`);
    }
    if (option.placeholder && (value === undefined || (!inlineValue && value.startsWith('--')))) {
      throw new InputError(`${rawName} needs a value: ${rawName} ${option.placeholder}.`);
    }
    const previousValues = option.repeats && flagValues.has(name) ? `${flagValues.get(name)}\n` : '';
    flagValues.set(name, previousValues + (value ?? 'true'));
  }
  return { operands: positionals, flagValues };
}

export function assertOperandCount(operands: readonly string[], expected: readonly string[], usage: string): void {
  const missingOperand = expected.filter((name) => !name.startsWith('['))[operands.length];
  if (missingOperand) throw new InputError(`${missingOperand} is missing. Usage: ${usage}`);
  if (operands.length > expected.length && !expected.at(-1)?.includes('...')) {
    throw new InputError(`Unexpected argument ${JSON.stringify(operands[expected.length])}. Usage: ${usage}`);
  }
}
