import fc from 'fast-check';
import { expect, test } from 'vitest';
import { checkDrift, listAlarmKeys } from '../../src/evaluation/drift/check.ts';
import { buildDriftDocument } from '../../src/evaluation/drift/document.ts';
import { selectRuns } from '../../src/evaluation/evaluation-dataset.ts';
import { groupRunsByReviewer } from '../../src/evaluation/reviewers.ts';
import { renderText } from '../../src/render/document.ts';
import { computeSignFlipPValue } from '../../src/stats/sign-flip.ts';
import { createCostFields, createDatasetBuilder, createRange } from '../support/dataset-builder.ts';
import { createSeededRandom } from '../support/simulated-reviews.ts';
import { createRoundSimulator, DRIFT_SCENARIOS } from '../support/simulated-rounds.ts';

test('the sign-flip p-value equals an enumeration of all signs', () => {
  const property = fc.property(fc.array(fc.integer({ min: -4, max: 4 }), { maxLength: 8 }), (differences) => {
    const sums = differences.reduce((totals, value) => totals.flatMap((total) => [total + value, total - value]), [0]);
    const expected = sums.filter((total) => total >= sums[0]).length / sums.length;
    expect(computeSignFlipPValue(differences)).toBeCloseTo(expected, 10);
  });
  fc.assert(property, { seed: 17 });
  expect(computeSignFlipPValue([...Array(220).fill(1), ...Array(180).fill(-1)])).toBeCloseTo(0.0228, 3);
});

/** Each round is `[labelCodes, fields]` for all of its `size` runs. The last round is checked. */
function checkRounds(size, ...rounds) {
  const data = createDatasetBuilder();
  for (const [index, [labelCodes, fields]] of rounds.entries()) {
    const replay = { suite: 'weekly', round: `r${index + 1}`, case: 'case', repeat: 1 };
    const startedAt = `2027-01-0${index + 1}T10:00:00.000Z`;
    for (const pullRequest of createRange(size))
      data.addRun('a', pullRequest, labelCodes, { replay, startedAt, ...fields });
  }
  const dataset = data.readForEvaluation();
  const result = checkDrift(dataset, groupRunsByReviewer(selectRuns(dataset, {}))[0], `r${rounds.length}`);
  return Object.fromEntries(result.metrics.map(({ metric, status }) => [metric, status]));
}

test.each([
  ['failures', 12, [['T'], ['', { status: 'failed' }]], { 'failure-rate': 'drifted', defects: 'unknown' }],
  [
    'a doubled cost',
    12,
    [
      ['', createCostFields(1)],
      ['', createCostFields(2)],
    ],
    { cost: 'drifted' },
  ],
  [
    'a 5% higher cost',
    12,
    [
      ['', createCostFields(1)],
      ['', createCostFields(1.05)],
    ],
    { cost: 'stable' },
  ],
  ['more false findings', 12, [['T'], ['T F']], { 'false-findings': 'drifted', defects: 'stable', cost: 'unknown' }],
  ['a loss that began a round earlier', 12, [['T T'], ['T'], ['T']], { defects: 'drifted' }],
  ['reworded findings with no label', 12, [['T'], ['?']], { defects: 'stable' }],
  ['no labels', 12, [['? ?'], ['']], { defects: 'unknown' }],
  ['too few cases', 5, [['T T'], ['']], { defects: 'unknown' }],
])('the drift check on %s', (_, size, rounds, expected) => {
  expect(checkRounds(size, ...rounds)).toMatchObject(expected);
});

test('a simulated drop raises an alarm that is marked as estimated, and an unchanged reviewer raises none', () => {
  const checkRound = createRoundSimulator(
    createSeededRandom(17),
    DRIFT_SCENARIOS['baseline labelled, judge 80% right'],
  );
  expect(createRange(24).flatMap(() => listAlarmKeys(checkRound(1.5)))).toEqual([]);
  const text = renderText(buildDriftDocument('monthly', 'current', [checkRound(0.4)]));
  expect(text).toMatch(/has drifted since round baseline: estimated defects per change.*No person has confirmed it/s);
});
