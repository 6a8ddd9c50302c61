import { expect, test } from 'vitest';
import { computeFindingReference } from '../../src/records/ids.ts';
import { createShopFixture, formatNdjson, writeScratchFile } from '../labels/harness.ts';

const formatManualLabels = ({ injection, lastItem, rounding }) =>
  [
    `\ufeff{"findingId":"${injection}","validity":"true","action":"Fixed","evidence":"abc1234"}`,
    '',
    `  {"Finding ID":"${lastItem.toUpperCase()}","VALIDITY":true,"ticket":12}  `,
    '\t',
    `{"finding_id":"${computeFindingReference(rounding)}","validity":false}`,
  ].join('\r\n');

test('triage.ndjson counts in any letter case, with booleans, blank lines, CRLF and a BOM', async () => {
  const shop = createShopFixture();
  shop.writeManualLabels(formatManualLabels(shop));
  const { reviewers } = (await shop.run('report')).json();
  expect(Object.fromEntries(reviewers.map(({ name, findings }) => [name, findings]))).toMatchObject({
    alpha: { true: 2, pending: 0 },
    beta: { false: 1, pending: 1 },
  });
});

test('the same file imports as normalized rows with author and timestamp, and only once', async () => {
  const shop = createShopFixture();
  const { runAsMaintainer, readRows, injection, lastItem, rounding } = shop;
  const file = writeScratchFile('labels.txt', formatManualLabels(shop));
  expect((await runAsMaintainer('import', 'triage', file)).json()).toEqual({
    rows: 3,
    imported: 3,
    unchanged: 0,
    disputed: 0,
  });
  expect((await runAsMaintainer('import', 'triage', file)).json()).toMatchObject({ imported: 0, unchanged: 3 });
  expect(readRows()).toMatchObject([
    { findingId: injection, validity: 'TRUE', action: 'FIXED', author: { id: 'maintainer' }, schemaVersion: 1 },
    { findingId: lastItem, validity: 'TRUE' },
    { findingId: rounding, validity: 'FALSE' },
  ]);
});

test('import and report list every invalid line, and nothing is imported', async () => {
  const { runAsMaintainer, run, writeManualLabels, readRows, injection: findingId } = createShopFixture();
  const faults = [
    [formatNdjson({ findingId, validity: 'probably' }), '"probably"; expected one of TRUE, FALSE, UNCERTAIN'],
    [formatNdjson({ findingId, validity: 1 }), '"1"; expected'],
    [formatNdjson({ findingId: `${findingId}0`, validity: true }), 'There is no finding'],
    [formatNdjson({ findingId, action: 'fixed' }), 'FIXED needs evidence'],
    [formatNdjson({ findingId, validty: true }), 'Did you mean `validity`?'],
    [formatNdjson({ findingId, verdict: true }), 'has no label'],
    [formatNdjson({ findingId, valid: true, evidence: 'Tested' }), 'has no label, and `valid` is not known'],
    [formatNdjson({ validity: true }), 'no `findingId`'],
    [formatNdjson({ findingId, validity: true, Validity: false }), 'given twice'],
    [formatNdjson({ findingId, validity: true, at: '01/02/2027' }), 'a time such as'],
    [formatNdjson({ findingId, validity: true, at: '2027-02-30' }), 'a time such as'],
    [formatNdjson({ findingId, validity: true, schemaVersion: 2 }), 'Upgrade reviewset'],
    [formatNdjson({ findingId, severity: 'MAJOR', explanation: 'x' }), 'looks like a finding'],
    ['{“findingId”: 1},\n', 'not one JSON object'],
  ];
  const text = `${formatNdjson({ findingId, validity: true })}\n${faults.map(([line]) => line).join('')}`;
  const imported = await runAsMaintainer('import', 'triage', writeScratchFile('triage.ndjson', text));
  expect(readRows()).toEqual([]);
  writeManualLabels(text);
  for (const { code, stderr } of [imported, await run('report')]) {
    expect(code).toBe(2);
    const reported = stderr.trim().split('\n');
    expect(reported).toHaveLength(faults.length);
    for (const [at, [, message]] of faults.entries()) {
      expect(reported[at]).toContain(`triage.ndjson:${at + 3}: `);
      expect(reported[at]).toContain(message);
    }
  }
});

test("importing the dataset's own triage.ndjson copies nothing, so editing it later is no dispute", async () => {
  const { dataset, runAsMaintainer, writeManualLabels, readLabel, injection: findingId } = createShopFixture();
  writeManualLabels(formatNdjson({ findingId, validity: true }));
  const result = await runAsMaintainer('import', 'triage', `${dataset}/./triage.ndjson`);
  expect(result).toMatchObject({ code: 0, stderr: expect.stringContaining('reads it directly') });
  writeManualLabels(formatNdjson({ findingId, validity: false }));
  expect(readLabel(findingId).validity).toBe('FALSE');
});

test('a row keeps its own author and time, but a model cannot import as a person', async () => {
  const { run, readRows, injection } = createShopFixture();
  const row = { findingId: injection, validity: true, author: 'colleague', at: '2026-03-04 10:00 +01:00' };
  await run(
    'import',
    'triage',
    writeScratchFile('a.jsonl', formatNdjson(row)),
    '--author',
    'judge',
    '--author-kind',
    'model',
  );
  expect(readRows()).toMatchObject([{ author: { id: 'colleague', kind: 'model' }, at: '2026-03-04T09:00:00.000Z' }]);
});

test('importing an old file again does not override a later label', async () => {
  const { runAsMaintainer, readLabel, injection: findingId } = createShopFixture();
  const file = writeScratchFile(
    'a.ndjson',
    formatNdjson({ findingId, validity: true }, { findingId, validity: false }),
  );
  await runAsMaintainer('import', 'triage', file);
  expect(readLabel(findingId).validity).toBe('FALSE');
  await runAsMaintainer('label', findingId, '--validity', 'uncertain');
  expect((await runAsMaintainer('import', 'triage', file)).stderr).toContain(
    'a.ndjson:2: This validity was imported before',
  );
  expect(readLabel(findingId).validity).toBe('UNCERTAIN');
});

test.each([
  ['UTF-16', () => writeScratchFile('a.ndjson', Buffer.from('\ufeff{}', 'utf16le')), 'Save it as UTF-8'],
  ['empty', () => writeScratchFile('a.csv', '\n'), 'is empty'],
  ['an array', () => writeScratchFile('a.json', '[\n{}\n]'), 'a.json:1: This is a JSON array'],
  ['absent', () => 'absent.csv', 'not a file that can be read'],
  ['a workbook', () => writeScratchFile('a.xlsx', Buffer.from('504b0304ffe9', 'hex')), 'CSV UTF-8'],
])('a file that is %s gets a clear refusal', async (_, file, message) => {
  const result = await createShopFixture().runAsMaintainer('import', 'triage', file());
  expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
});
