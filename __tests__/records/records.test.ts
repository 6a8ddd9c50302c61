import { readdirSync, readFileSync } from 'node:fs';
import { Ajv } from 'ajv';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { serializeRun } from '../../src/dataset/write-run.ts';
import { parseAnswer } from '../../src/records/answer.ts';
import openRun from '../../src/records/generated/run.open.ts';
import { computeConfigKey } from '../../src/records/ids.ts';
import { ReviewFailure } from '../../src/records/reasons.ts';
import { normalizeUsage, sumUsage } from '../../src/records/run.ts';
import { parseRecord } from '../../src/records/validation.ts';
import { getProjectPath } from '../support/bundle.ts';
import { buildAnswerFinding, buildSampleRun } from '../support/records.ts';

test.each(readdirSync(getProjectPath('schemas')))('%s compiles with a default ajv', (file) => {
  const schema = JSON.parse(readFileSync(getProjectPath(`schemas/${file}`), 'utf8'));
  expect(new Ajv({ logger: false }).compile(schema)('not a record')).toBe(false);
});

test.each([
  [' \n', 'empty_output'],
  ['No problems found.', 'invalid_output'],
  ['{"findings": [', 'invalid_output'],
  ['{"error": "expired key"}', 'schema_violation'],
  ['null', 'schema_violation'],
  [JSON.stringify({ findings: [buildAnswerFinding(), buildAnswerFinding({ title: '' })] }), 'schema_violation'],
  [JSON.stringify({ findings: [buildAnswerFinding({ validity: 'TRUE' })] }), 'self_labelled'],
])('the answer %j is %s', (text, code) => {
  expect(parseAnswer(text).code).toBe(code);
});

test('no arbitrary text or JSON passes as an answer', () => {
  fc.assert(fc.property(fc.oneof(fc.string(), fc.json()), (text) => parseAnswer(text) instanceof ReviewFailure));
});

test('a failed run cannot be written with a finding count, nor a completed one without', () => {
  expect(() => serializeRun(buildSampleRun({ status: 'failed', findingCount: 0 }).run)).toThrow('findingCount');
  expect(() => serializeRun(buildSampleRun({ findingCount: null }).run)).toThrow('findingCount');
});

test('writers reject an unknown field, readers preserve it, and the error for a newer version names the file', () => {
  const run = { ...buildSampleRun().run, addedLater: 1 };
  expect(() => serializeRun(run)).toThrow('addedLater');
  expect(parseRecord(openRun, JSON.stringify(run), 'a/run.json')).toEqual(run);
  expect(() => parseRecord(openRun, JSON.stringify({ ...run, schemaVersion: 2 }), 'a/run.json')).toThrow(
    /a\/run.json.*Upgrade/,
  );
});

test('a configKey does not depend on the order of keys', () => {
  expect(computeConfigKey({ a: 1, b: { c: 2, d: 3 } })).toBe(computeConfigKey({ b: { d: 3, c: 2 }, a: 1 }));
  expect(computeConfigKey({ a: 1 })).not.toBe(computeConfigKey({ a: 2 }));
});

test('sumUsage adds reported values, and null never becomes zero', () => {
  fc.assert(
    fc.property(fc.array(fc.option(fc.nat(1e6))), (counts) => {
      const total = sumUsage(counts.map((inputTokens) => normalizeUsage({ inputTokens, outputTokens: 'many' })));
      const known = counts.filter((count) => count !== null);
      if (known.length === 0) expect(total).toBeNull();
      else expect(total).toMatchObject({ inputTokens: known.reduce((a, b) => a + b), outputTokens: null });
    }),
  );
});
