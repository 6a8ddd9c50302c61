import fc from 'fast-check';
import { expect, test } from 'vitest';
import { defineInteger, defineList } from '../../src/options/option.ts';
import { getMissingKeyMessage } from '../../src/options/review-options.ts';
import { parseReviewOptions } from '../support/options.ts';

const parseInputs = (inputs, env = {}) => parseReviewOptions((name) => inputs[name], env);
const model = 'openai/m';

test('`model` is the only required option', () => {
  expect(parseInputs({ model })).toMatchObject({
    name: 'openai/m',
    reviewer: 'api',
    'diff-mode': 'merge-base',
    'context-lines': 40,
    context: 'diff',
    'timeout-seconds': 180,
    'max-part-bytes': 200_000,
    'max-parts': 32,
    concurrency: 4,
  });
});

test('letter case, spaces and blank inputs change nothing', () => {
  expect(parseInputs({ model: ' OpenAI/m\n', reviewer: 'API', name: '', 'context-lines': ' 40 ' })).toEqual(
    parseInputs({ model }),
  );
});

test.each([
  [{}, 'No model is set'],
  [{ model: 'gpt' }, '`model` is "gpt"; expected PROVIDER/ID'],
  [{ model: 'constructor/x' }, '`model` is "constructor/x"'],
  [{ model, 'timeout-seconds': '3m' }, '`timeout-seconds` is "3m"; expected a number'],
  [{ model, 'context-lines': '-1', 'max-parts': '0' }, /context-lines.*\n.*max-parts/],
  [{ model: 'openai-compatible/m' }, 'needs `base-url`'],
  [{ model, 'base-url': 'localhost:11434' }, 'expected an http or https URL'],
  [{ reviewer: 'command' }, 'needs `command`'],
  [{ model, command: 'lint' }, '`command` needs `reviewer` to be command'],
  [{ model, reviewer: 'codex', context: 'tree' }, 'does not support `context: tree`'],
  [{ model, reviewer: 'claude' }, 'expected anthropic/ID'],
  [{ reviewer: 'command', command: 'x', 'pass-env': 'A, github_token' }, "never gets GitHub's tokens"],
  [{ reviewer: 'command', command: 'x', 'pass-env': 'KEY=hunter2' }, '`pass-env` is "KEY=…"'],
])('rejects %j', (inputs, message) => {
  expect(() => parseInputs(inputs)).toThrow(message);
});

test("the key comes from the input, else from the model's own provider's variable", () => {
  const env = { OPENAI_API_KEY: 'from-env' };
  expect(parseInputs({ model, 'api-key': 'given' }, env)['api-key']).toBe('given');
  expect(parseInputs({ model }, env)['api-key']).toBe('from-env');
  expect(getMissingKeyMessage(parseInputs({ model: 'anthropic/m' }, env))).toContain('ANTHROPIC_API_KEY');
  const compatible = parseInputs({ model: 'openai-compatible/org/m', 'base-url': 'http://localhost:1/v1' }, env);
  expect([compatible['api-key'], getMissingKeyMessage(compatible)]).toEqual([null, null]);
});

test('a list parses identically with any separator, and is not split inside braces', () => {
  const item = fc.stringMatching(/^[a-z*/.]{1,8}(\{[a-z],[a-z]\})?$/);
  fc.assert(
    fc.property(fc.array(item), fc.constantFrom(',', ', ', '\n', '\r\n', ',\n\n'), (items, separator) => {
      expect(defineList('GLOBS', '').parse(items.join(separator), 'exclude')).toEqual(items);
    }),
  );
});

test('an integer is accepted if and only if it is in range', () => {
  fc.assert(
    fc.property(fc.integer({ min: -20, max: 40 }), (number) => {
      const parseValue = () => defineInteger(1, 20, '').parse(String(number), 'n');
      if (number >= 1 && number <= 20) expect(parseValue()).toBe(number);
      else expect(parseValue).toThrow('from 1 to 20');
    }),
  );
});
