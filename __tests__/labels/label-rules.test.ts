import { writeFileSync } from 'node:fs';
import path from 'node:path';
import fc from 'fast-check';
import { beforeEach, describe, expect, test } from 'vitest';
import { resolveDefects } from '../../src/labels/defects.ts';
import { getLabelState, resolveLabel } from '../../src/labels/label.ts';
import { createDatasetBuilder, createHumanAuthor, MODEL } from '../support/dataset-builder.ts';
import { buildAnswerFinding, createFakeSha } from '../support/records.ts';

const second = createHumanAuthor('second');
let data = createDatasetBuilder();
let id = '';
beforeEach(() => {
  data = createDatasetBuilder();
  [id] = data.addRun('a', 1, '?', { findings: [{}] });
});
const getState = (findingId = id, modelLabels = false) => getLabelState(data.getLabel(findingId, modelLabels));

describe('one author', () => {
  test('no row means pending', () => {
    expect(getState()).toBe('pending');
  });

  test('an action implies no validity, and a validity no action', () => {
    data.addLabel(id, { action: 'FIXED', evidence: 'abc1234' });
    expect(data.getLabel(id)).toMatchObject({ validity: null, action: 'FIXED' });
    expect(data.getLabel(data.addRun('a', 2, 'F')[0])).toMatchObject({ validity: 'FALSE', action: null });
  });

  test.each([1, 2])('FIXED without evidence does not count, in %i rows', (rows) => {
    const row = { findingId: id, validity: 'TRUE', action: 'FIXED', evidence: ' ' };
    expect(resolveLabel(Array(rows).fill(row), resolveDefects([]))).toMatchObject({ validity: 'TRUE', action: null });
  });

  test('a later value replaces an earlier one, field by field', () => {
    data.addLabel(id, { validity: 'TRUE', action: 'PLANNED', severity: 'MINOR' });
    data.addLabel(id, { validity: 'FALSE', author: createHumanAuthor('FIRST') });
    expect(data.getLabel(id)).toMatchObject({ validity: 'FALSE', action: 'PLANNED', severity: 'MINOR', disputed: [] });
  });

  test('rows are ordered by `at`, not by file order', () => {
    data.addLabel(id, { validity: 'TRUE', at: '2027-03-01T09:00:00Z' });
    data.addLabel(id, { validity: 'FALSE', at: '2027-03-01T08:00:00Z' });
    expect(getState()).toBe('true');
  });

  test('null retracts a value', () => {
    data.addLabel(id, { validity: 'TRUE' });
    data.addLabel(id, { validity: null });
    expect(getState()).toBe('pending');
  });

  test('rows without `author` or `at` belong to one author, and the last line wins', () => {
    const rows = [{ validity: 'FALSE' }, { validity: 'TRUE', action: 'FIXED', evidence: 'abc1234' }];
    const lines = rows.map((row) => JSON.stringify({ findingId: id, ...row }));
    writeFileSync(path.join(data.dataset, 'triage.ndjson'), lines.join('\n'));
    expect(data.getLabel(id)).toMatchObject({ validity: 'TRUE', action: 'FIXED' });
  });
});

describe('two authors', () => {
  beforeEach(() => {
    data.addLabel(id, { validity: 'TRUE', action: 'PLANNED' });
    data.addLabel(id, { validity: 'FALSE', action: 'PLANNED', author: second });
  });

  test('dispute only the field that they disagree on, and the finding is shown but not counted', () => {
    expect(data.getLabel(id)).toMatchObject({ validity: null, action: 'PLANNED', disputed: ['validity'] });
    const [reviewer] = data.buildReport().reviewers;
    expect(reviewer).toMatchObject({ findings: { disputed: 1, true: 0, false: 0, pending: 0 }, precision: null });
  });

  test('are not outvoted by a third', () => {
    data.addLabel(id, { validity: 'TRUE', author: createHumanAuthor('third') });
    expect(getState()).toBe('disputed');
  });

  test('agree once one of them changes', () => {
    data.addLabel(id, { validity: 'TRUE', author: second });
    expect(getState()).toBe('true');
  });

  test('are overridden by the last row that settles', () => {
    data.addLabel(id, { validity: 'TRUE', author: createHumanAuthor('third'), settles: true });
    expect(getState()).toBe('true');
    data.addLabel(id, { validity: 'FALSE', author: second, settles: true });
    expect(getState()).toBe('false');
  });

  test('are never overridden by a model', () => {
    data.addLabel(id, { validity: 'TRUE', author: MODEL, settles: true });
    expect(getState(id, true)).toBe('disputed');
  });
});

test("a model's labels count only with modelLabels, and the result reports the setting", () => {
  data.addLabel(id, { validity: 'TRUE', author: MODEL });
  data.addDefect('d1', 1, { author: MODEL });
  expect(data.buildReport()).toMatchObject({
    modelAuthors: [],
    modelRowsIgnored: 2,
    reviewers: [{ findings: { pending: 1 }, recall: null }],
  });
  expect(data.buildReport({}, true)).toMatchObject({
    modelLabels: true,
    modelAuthors: ['judge'],
    reviewers: [{ findings: { true: 1 }, recall: { known: 1 } }],
  });
});

describe('an identical finding', () => {
  const again = (finding = {}, fields = {}) => data.addRun('b', 1, '?', { findings: [finding], ...fields })[0];
  beforeEach(() => data.addLabel(id, { validity: 'TRUE', action: 'FIXED', evidence: 'abc1234' }));

  test('on the same change inherits the validity and the defect, but not the action', () => {
    expect(data.getLabelledFinding(again())).toMatchObject({
      label: { validity: 'TRUE', action: null, inherited: true },
      defectKeys: [id],
    });
    expect(data.buildReport().reviewers.map(({ findings }) => findings.inherited)).toEqual([0, 1]);
  });

  test('on the next push inherits nothing', () => {
    expect(getState(again({}, { headSha: createFakeSha('next push') }))).toBe('pending');
  });

  test.each(Object.keys(buildAnswerFinding()))('is not identical with another %s', (field) => {
    const other = { line: 3, severity: 'MINOR', category: 'security' }[field] ?? 'something else';
    expect(getState(again({ [field]: other }))).toBe('pending');
  });

  test('keeps its own label, and a third identical finding inherits the dispute', () => {
    const [twin, third] = [again(), again()];
    data.addLabel(twin, { validity: 'FALSE' });
    expect([id, twin, third].map((one) => getState(one))).toEqual(['true', 'false', 'disputed']);
  });
});

test('a finding that a later run omits is not thereby fixed', () => {
  data.addLabel(id, { validity: 'TRUE', action: 'PLANNED' });
  data.addRun('a', 1, '', { headSha: createFakeSha('next push') });
  expect(data.buildReport().reviewers[0]).toMatchObject({ actions: { planned: 1, fixed: 0 }, defects: { fixed: 0 } });
});

test('dated rows give the same label in any order, and when read twice', () => {
  const row = fc.record(
    {
      author: fc.constantFrom(createHumanAuthor('first'), second, MODEL),
      validity: fc.constantFrom('TRUE', 'FALSE', 'UNCERTAIN', null),
      action: fc.constantFrom('PLANNED', 'DISMISSED'),
      defectIds: fc.subarray(['d1', 'd2']),
      settles: fc.boolean(),
    },
    { requiredKeys: ['author'] },
  );
  const resolved = (rows) => ({ ...resolveLabel(rows, resolveDefects([])), rows: null });
  fc.assert(
    fc.property(fc.array(row, { minLength: 1 }), (undated) => {
      const rows = undated.map((one, index) => ({ ...one, at: new Date(1e12 + index).toISOString() }));
      expect(resolved([...rows.toReversed(), ...rows])).toEqual(resolved(rows));
    }),
  );
});
