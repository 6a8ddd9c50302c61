import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { findRepeats, groupDuplicates, linkFindings, linkToDefects } from '../../src/matching/index.ts';
import { buildAnswerFinding } from '../support/records.ts';

const buildFinding = (runId, fields = {}) => ({ runId, ...buildAnswerFinding(fields) });
const buildTextFinding = (runId, explanation) => ({ runId, path: null, line: null, explanation });
const buildDefect = (description, fields = {}) => ({ path: null, line: null, description, ...fields });
const listConfidentPairs = (links) => links.filter((link) => link.confident).map(({ from, to }) => [from, to]);

const REWORDED = {
  title: 'Off-by-one skips the final item',
  explanation: 'The loop ends before the last item, so the cart total is too low.',
};
const UNRELATED = { title: 'Price may be undefined', explanation: 'A product without a price makes the sum NaN.' };

describe('findRepeats', () => {
  const earlier = buildFinding('first');

  test('matches a finding that is reworded and ten lines lower', () => {
    const again = buildFinding('second', { ...REWORDED, line: 12 });
    expect([...findRepeats([again], [earlier])]).toEqual([[again, earlier]]);
  });

  test('matches neither another defect on the same line nor the same text in another file', () => {
    const fresh = [buildFinding('second', UNRELATED), buildFinding('second', { path: 'src/order.js' })];
    expect(findRepeats(fresh, [earlier]).size).toBe(0);
  });

  test('matches an earlier finding only to the nearer of two similar findings', () => {
    const [far, near] = [buildFinding('second', { line: 15 }), buildFinding('second', { line: 4 })];
    expect([...findRepeats([far, near], [earlier]).keys()]).toEqual([near]);
  });
});

describe('groupDuplicates', () => {
  test('groups paraphrases, and excludes another defect on their line', () => {
    const [one, other, two] = [buildFinding('a'), buildFinding('b', UNRELATED), buildFinding('c', REWORDED)];
    expect(groupDuplicates([one, other, two])).toEqual([[one, two], [other]]);
  });

  test('ignores the code that two findings quote', () => {
    const quote =
      '\n```js\nfor (let index = 0; index < cartItems.length; index++) total += cartItems[index].price;\n```';
    expect(
      linkFindings([buildTextFinding('a', `Use reduce.${quote}`), buildTextFinding('b', `Rounding drifts.${quote}`)]),
    ).toEqual([]);
  });

  test.each([
    ['one run in three files', ['a.js', 'b.js', 'c.js'].map((path) => buildFinding('a', { path }))],
    ['one run at three lines', [2, 14, 300].map((line) => buildFinding('a', { line }))],
    [
      'two runs in two files',
      [buildFinding('a'), buildFinding('b', { path: 'src/order.js', title: 'The last item is skipped' })],
    ],
    [
      'one title with two explanations',
      [buildFinding('a'), buildFinding('a', { path: 'b.js', explanation: 'See above.' })],
    ],
  ])('groups one defect reported by %s', (_, repeats) => {
    const unrelated = buildFinding('a', { ...UNRELATED, path: 'b.js' });
    expect(groupDuplicates([...repeats, unrelated])).toEqual([repeats, [unrelated]]);
    expect(listConfidentPairs(linkFindings(repeats)).length).toBeGreaterThanOrEqual(repeats.length - 1);
  });

  test.each([(id) => `Rule ${id}`, (id) => `eval(x)\n\nReported by lint, rule ${id}.`])(
    'never groups different linter rules, even through a finding that resembles both (%#)',
    (formatEvidence) => {
      const [first, repeat, second] = ['R1', 'R1', 'R2'].map((id) =>
        buildFinding('a', { evidence: formatEvidence(id) }),
      );
      const fromModel = buildFinding('b');
      expect(groupDuplicates([first, repeat, second, fromModel])).toEqual([[first, repeat, fromModel], [second]]);
      expect(findRepeats([second], [first]).size).toBe(0);
    },
  );

  test('tokenizes identifiers in any case convention, and scripts without spaces', () => {
    const names = [
      buildTextFinding('a', '`maxRetryCount` is ignored'),
      buildTextFinding('b', 'Ignores max_retry_count'),
    ];
    const chinese = [
      buildTextFinding('a', '循环少算了最后一个商品'),
      buildTextFinding('b', '最后一个商品没有被循环计算'),
    ];
    expect(groupDuplicates([...names, ...chinese])).toEqual([names, chinese]);
  });

  test('pairs the findings of two runs on a very large change', () => {
    const findings = ['a', 'b'].flatMap((runId) =>
      Array.from({ length: 1000 }, (_, index) =>
        buildFinding(runId, {
          path: `src/file-${index}.js`,
          title: `${runId} n${index}`,
          explanation: `x${index} y${index}`,
        }),
      ),
    );
    expect(new Set(groupDuplicates(findings).map((group) => group.length))).toEqual(new Set([2]));
  });

  test('groups a repeat in more files than one chunk contains', () => {
    const findings = Array.from({ length: 1100 }, (_, index) => buildFinding('a', { path: `src/file-${index}.js` }));
    expect(groupDuplicates(findings)).toHaveLength(1);
  });
});

describe('linkToDefects', () => {
  const race = buildDefect('Race condition: concurrent checkouts can oversell the stock.');

  test('gives a defect one confident finding from each run', () => {
    const best = buildTextFinding('a', 'Concurrent checkouts race and oversell stock');
    const [second, other] = [
      buildTextFinding('a', 'Checkouts may oversell under load'),
      buildTextFinding('b', 'Race lets checkouts oversell'),
    ];
    const links = linkToDefects([second, best, other, buildTextFinding('b', 'Typo in a comment')], [race]);
    expect(listConfidentPairs(links)).toEqual([best, other].map((finding) => [finding, race]));
    expect(links.map(({ from }) => from)).toContain(second);
  });

  test('selects the first of two findings in a run with similar scores', () => {
    const stated = buildTextFinding('a', 'Race condition: concurrent checkouts oversell the stock badly');
    const restated = buildTextFinding('a', 'Race condition: concurrent checkouts oversell the stock');
    const links = linkToDefects([stated, restated], [race]);
    expect(links.map(({ from, confident }) => [from, confident])).toEqual([
      [restated, false],
      [stated, true],
    ]);
  });

  test("links a differently worded finding through another run's paraphrase", () => {
    const remote = buildTextFinding('a', 'reserveUnits reads the inventory row without a lock');
    const bridge = buildTextFinding(
      'b',
      'Race: reserveUnits reads the inventory row without a lock, so concurrent checkouts oversell',
    );
    expect(linkToDefects([remote], [race])).toEqual([]);
    expect(listConfidentPairs(linkToDefects([remote, bridge], [race]))).toContainEqual([remote, race]);
  });

  test('is never confident across files or on location alone, and always lists a finding at the same line', () => {
    const defect = buildDefect(buildAnswerFinding().explanation, { path: 'src/cart.js', line: 2 });
    const links = linkToDefects([buildFinding('a', { path: 'src/order.js' }), buildFinding('b', UNRELATED)], [defect]);
    expect(links.map((link) => [link.from.runId, link.confident])).toEqual([
      ['a', false],
      ['b', false],
    ]);
  });
});

test('for any texts, scores lie between 0 and 1 and every finding is in one group', () => {
  const words = fc.array(fc.constantFrom('cart', 'total', 'the', 'maxCount', '```', '商品', '_'), { maxLength: 6 });
  const item = fc.record({
    runId: fc.constantFrom('a', 'b', 'c'),
    path: fc.constantFrom(null, 'a.js', 'b.js'),
    line: fc.option(fc.integer({ min: 1, max: 60 })),
    explanation: fc.oneof(
      fc.string({ unit: 'binary' }),
      words.map((some) => some.join(' ')),
    ),
  });
  const property = fc.property(fc.array(item), fc.array(item, { maxLength: 3 }), (findings, defects) => {
    for (const { score } of [...linkFindings(findings), ...linkToDefects(findings, defects)]) {
      expect(score > 0 && score < 1.000001).toBe(true);
    }
    const grouped = groupDuplicates(findings).flat();
    expect([grouped.length, new Set(grouped).size]).toEqual([findings.length, findings.length]);
  });
  fc.assert(property);
});
