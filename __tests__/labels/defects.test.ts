import fc from 'fast-check';
import { expect, test } from 'vitest';
import { resolveDefects } from '../../src/labels/defects.ts';
import { createDatasetBuilder, createReviewerFields } from '../support/dataset-builder.ts';
import { createFakeSha } from '../support/records.ts';
import { createDefectRow } from '../support/simulated-reviews.ts';

const getFirstReviewer = (data) => data.buildReport().reviewers[0];

test('a TRUE finding without a link counts as a separate defect, and linked ones count once', () => {
  const data = createDatasetBuilder();
  data.addRun('a', 1, 'T T T:d1 T:d1 F:d2 U:d3');
  expect(getFirstReviewer(data)).toMatchObject({ defects: { confirmed: 3 }, findings: { true: 4, duplicates: 1 } });
});

test('a merge makes two defects one, which stays independent', () => {
  const data = createDatasetBuilder();
  data.addDefect('d1', 1);
  data.addDefect('d2', 1, { origin: 'reviewer' });
  data.addRun('a', 1, 'T:d1 T:d2');
  data.addDefect('d1', 1, { mergedInto: 'd2' });
  expect(getFirstReviewer(data)).toMatchObject({ defects: { confirmed: 1 }, recall: { found: 1, known: 1 } });
});

test('a withdrawn defect is no longer known', () => {
  const data = createDatasetBuilder();
  data.addDefect('d1', 1);
  data.addDefect('d2', 1);
  data.addRun('a', 1, 'T:d1');
  expect(getFirstReviewer(data).recall).toMatchObject({ found: 1, known: 2, value: 0.5 });
  data.addDefect('d2', 1, { withdrawn: true });
  expect(getFirstReviewer(data).recall).toMatchObject({ found: 1, known: 1, value: 1 });
});

test('recall counts only independent defects in the commits reviewed, and a failed run finds none', () => {
  const data = createDatasetBuilder();
  for (const [defectId, pullRequest] of Object.entries({ d1: 1, d2: 1, d3: 2, elsewhere: 3 }))
    data.addDefect(defectId, pullRequest);
  data.addDefect('own', 1, { origin: 'reviewer' });
  data.addRun('a', 1, 'T:d1 T:own');
  data.addRun('a', 2, '', { status: 'failed' });
  expect(getFirstReviewer(data)).toMatchObject({ recall: { found: 1, known: 3, value: 1 / 3 }, noRecallReason: null });
});

test('defects that came from reviewers give no recall, and the report says why', () => {
  const data = createDatasetBuilder();
  data.addDefect('d1', 1, { origin: 'reviewer' });
  data.addRun('a', 1, 'T:d1');
  expect(getFirstReviewer(data)).toMatchObject({
    recall: null,
    noRecallReason: expect.stringContaining('independently'),
  });
});

test('a reviewer gets no recall against any part of a set that it helped to build', () => {
  const data = createDatasetBuilder();
  data.addDefect('d1', 1, { set: 'audit', contributors: ['Model-One'] });
  data.addDefect('d2', 1, { set: 'audit' });
  data.addRun('a', 1, 'T:d1', createReviewerFields('a', { model: 'openai/model-one' }));
  data.addRun('b', 1, 'T:d1');
  expect(data.buildReport().reviewers).toMatchObject([
    { recall: null, noRecallReason: expect.stringContaining('helped to build the known defects (audit)') },
    { recall: { found: 1, known: 2 } },
  ]);
  expect(data.compareReviewers().metrics.recall).toMatchObject({ a: null, b: null, difference: null });
});

test('any merges, including cycles, give each defect one active canonical id', () => {
  const ids = ['d1', 'd2', 'd3', 'd4', 'd5'];
  fc.assert(
    fc.property(fc.array(fc.constantFrom(undefined, ...ids), { minLength: 5, maxLength: 5 }), (targets) => {
      const rows = ids.map((id, index) => ({ ...createDefectRow(id, createFakeSha(1)), mergedInto: targets[index] }));
      const { active: standing, getCanonicalId: survivorOf } = resolveDefects(rows);
      for (const { defectId, mergedInto } of rows) {
        expect(standing.has(survivorOf(defectId))).toBe(true);
        expect(survivorOf(defectId)).toBe(mergedInto ? survivorOf(mergedInto) : defectId);
      }
    }),
  );
});
