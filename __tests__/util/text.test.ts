import fc from 'fast-check';
import { expect, test } from 'vitest';
import { escapeWorkflowCommands, formatInteger, truncateText } from '../../src/util/text.ts';

test('no text can issue a workflow command or a terminal escape', () => {
  const piece = fc.constantFrom(
    ':',
    '::',
    '#',
    '##[',
    '[',
    '\n',
    '\r',
    ' ',
    '\t',
    '\u00a0',
    '\u0085',
    '\u001b',
    'error',
  );
  fc.assert(
    fc.property(fc.array(piece, { maxLength: 12 }), (pieces) => {
      const safe = escapeWorkflowCommands(pieces.join(''));
      expect(safe).not.toMatch(/^\s*::|##\[|[^\P{Cc}\n\t]/mu);
    }),
    { numRuns: 2000 },
  );
});

test('truncated text fits the limit and splits no surrogate pair', () => {
  fc.assert(
    fc.property(fc.string({ unit: 'binary' }), fc.integer({ min: 1, max: 12 }), (text, length) => {
      const short = truncateText(text, length);
      return short.length <= length && short.isWellFormed();
    }),
  );
});

test('numbers are grouped as Intl groups them', () => {
  fc.assert(fc.property(fc.nat(), (number) => formatInteger(number) === number.toLocaleString('en-US')));
});
