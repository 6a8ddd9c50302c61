import { expect, test } from 'vitest';
import { computeCohenKappa } from '../../src/stats/agreement.ts';
import { createDatasetBuilder, MODEL } from '../support/dataset-builder.ts';

test('computes kappa of a known matrix, and null if chance agreement is 1', () => {
  // Observed agreement is 0.7 and chance agreement is 0.5.
  expect(
    computeCohenKappa([
      [20, 5],
      [10, 15],
    ]),
  ).toBeCloseTo(0.4);
  expect(
    computeCohenKappa([
      [0, 5],
      [5, 0],
    ]),
  ).toBe(-1);
  expect(
    computeCohenKappa([
      [4, 0],
      [0, 0],
    ]),
  ).toBeNull();
});

test('a judge that favours one reviewer has a different matrix for each, with or without --model-labels', () => {
  const builder = createDatasetBuilder();
  const addPredictions = (findingIds, validities) =>
    findingIds.forEach(
      (findingId, index) => void builder.addLabel(findingId, { validity: validities[index], author: MODEL }),
    );
  addPredictions(builder.addRun('a', 1, 'T F F ?'), ['TRUE', 'TRUE', 'TRUE', 'TRUE']);
  addPredictions(builder.addRun('b', 1, 'T F U ?'), ['TRUE', 'FALSE', 'UNCERTAIN', 'FALSE']);
  const expected = [
    { model: 'judge', reviewer: 'a', findingCount: 3, matrix: { FALSE: { TRUE: 2 } }, kappa: 0, trueRateBias: 2 / 3 },
    { model: 'judge', reviewer: 'b', findingCount: 3, agreement: 1, kappa: 1, trueRateBias: 0 },
  ];
  expect(builder.buildReport().judges).toMatchObject(expected);
  expect(builder.buildReport({}, true).judges).toMatchObject(expected);
  expect(builder.compareReviewers().judges).toMatchObject(expected);
});

test('under --model-labels, a human label prevails on its finding and on identical ones', () => {
  const builder = createDatasetBuilder();
  const findingIds = ['a', 'b', 'c'].flatMap((name) => builder.addRun(name, 1, '', { findings: [{}] }));
  for (const findingId of findingIds.slice(0, 2)) builder.addLabel(findingId, { validity: 'FALSE', author: MODEL });
  expect(findingIds.map((findingId) => builder.getLabel(findingId, true).validity)).toEqual([
    'FALSE',
    'FALSE',
    'FALSE',
  ]);
  builder.addLabel(findingIds[0], { validity: 'TRUE' });
  for (const findingId of findingIds)
    expect(builder.getLabel(findingId, true)).toMatchObject({ validity: 'TRUE', disputed: [] });
});
