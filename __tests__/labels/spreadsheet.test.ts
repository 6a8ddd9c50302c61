import path from 'node:path';
import Papa from 'papaparse';
import { expect, test } from 'vitest';
import { readCsv } from '../support/csv.ts';
import { storeSampleRun } from '../support/records.ts';
import { createScratchDirectory } from '../support/scratch.ts';
import { createShopFixture, writeScratchFile } from './harness.ts';

/** Exports the findings, and gives the sheet's rows by finding id, to be edited and imported. */
async function openSheet({ run, runAsMaintainer }) {
  const output = createScratchDirectory();
  await run('export', 'csv', '--output', output);
  const file = path.join(output, 'findings.csv');
  const rows = readCsv(file);
  const save = (options = {}, above = '') => writeScratchFile('edited.csv', above + Papa.unparse(rows, options));
  return {
    file,
    rows,
    row: Object.fromEntries(rows.map((row) => [row.findingId, row])),
    save,
    import: (...args) => runAsMaintainer('import', 'triage', save(), ...args),
  };
}

test("an unedited sheet adds no rows, although it shows other authors' labels", async () => {
  const shop = createShopFixture();
  shop.addLabel('colleague', shop.injection, { validity: 'TRUE', action: 'FIXED', evidence: '=1+1\r\nsee "here"' });
  const { file } = await openSheet(shop);
  expect((await shop.runAsMaintainer('import', 'triage', file)).json()).toMatchObject({ rows: 4, imported: 0 });
});

test('edited cells become labels, and formulas stay text both ways', async () => {
  const shop = createShopFixture();
  const formula = '=HYPERLINK("#A1","see")';
  const [{ findingId }] = storeSampleRun(shop.dataset, { findings: [{ title: formula, evidence: '-1+2' }] }).findings;
  const sheet = await openSheet(shop);
  expect(sheet.row[findingId]).toMatchObject({ title: `'${formula}`, reportedEvidence: "'-1+2" });
  Object.assign(sheet.row[findingId], { validity: 'false', evidence: `'${formula}` });
  Object.assign(sheet.row[shop.injection], { validity: 'True', action: 'planned', title: 'Overwritten' });
  expect((await sheet.import()).json()).toMatchObject({ rows: 5, imported: 2 });
  expect(shop.readLabel(findingId)).toMatchObject({ validity: 'FALSE', rows: [{ evidence: formula }] });
  const again = await openSheet(shop);
  expect(again.row[findingId].evidence).toBe(`'${formula}`);
  expect(again.row[shop.injection]).toMatchObject({ action: 'PLANNED', title: 'The coupon code is pasted into SQL' });
  expect((await again.import()).json().imported).toBe(0);
});

test("automatic spreadsheet conversions do not become the importing author's labels", async () => {
  const shop = createShopFixture();
  shop.addLabel('colleague', shop.injection, { validity: 'TRUE', evidence: '0123456' });
  const sheet = await openSheet(shop);
  Object.assign(sheet.row[shop.injection], { validity: 'WAHR', evidence: '123456' });
  sheet.row[shop.rounding].validity = 'FALSCH';
  sheet.rows.reverse();
  const file = sheet.save({ delimiter: ';' }, '\ufeffBefunde;;\r\n;;\r\n');
  await shop.runAsMaintainer('import', 'triage', file);
  expect(shop.readRows().slice(1)).toMatchObject([{ findingId: shop.rounding, validity: 'FALSE' }]);
});

test("clearing a cell retracts the author's value, and overwriting another author's creates a dispute", async () => {
  const shop = createShopFixture();
  shop.addLabel('maintainer', shop.injection, { validity: 'TRUE', action: 'PLANNED' });
  shop.addLabel('colleague', shop.rounding, { validity: 'TRUE' });
  const sheet = await openSheet(shop);
  sheet.row[shop.injection].validity = '';
  sheet.row[shop.rounding].validity = 'FALSE';
  for (const row of sheet.rows) delete row.action;
  expect((await sheet.import()).json()).toMatchObject({ imported: 2, disputed: 1 });
  expect(shop.readLabel(shop.injection)).toMatchObject({ validity: null, action: 'PLANNED' });
});

test('reimporting a sheet does not revert changes made elsewhere', async () => {
  const shop = createShopFixture();
  const { injection, readLabel } = shop;
  const sheet = await openSheet(shop);
  sheet.row[injection].validity = 'TRUE';
  await sheet.import();
  await shop.runAsMaintainer('label', injection, '--validity', 'false');
  sheet.row[injection].action = 'DISMISSED';
  expect((await sheet.import()).stderr).toContain('The newer value is kept');
  expect(readLabel(injection)).toMatchObject({ validity: 'FALSE', action: 'DISMISSED' });
  const fresh = await openSheet(shop);
  fresh.row[injection].validity = 'TRUE';
  await fresh.import();
  expect(readLabel(injection).validity).toBe('TRUE');
});

test("without stamps, a cell that repeats another's label needs --own", async () => {
  const shop = createShopFixture();
  shop.addLabel('colleague', shop.injection, { validity: 'TRUE' });
  const sheet = await openSheet(shop);
  for (const row of sheet.rows) delete row.labelStamp;
  expect(await sheet.import()).toMatchObject({ code: 2, stderr: expect.stringContaining('--own') });
  expect((await sheet.import('--own')).json().imported).toBe(1);
});

test.each([
  ['ID,yes,', /:4: `validity` is "yes"/],
  ['ID9,TRUE,', /:4: There is no finding/],
  ['ID,TRUE,one, two', /:4: The row has more cells/],
  ['ID,TRUE,"open\nID,TRUE,"closed"', /:4: A cell starts with a quote/],
  ['ID,FALSE,', /:4: An earlier row gives this finding the validity TRUE/],
])('the row %j is named by its line, and nothing is imported', async (row, message) => {
  const { runAsMaintainer, readRows, injection } = createShopFixture();
  const text = `findingId,validity,evidence\nID,TRUE,"two\nlines"\n${row}\n`.replaceAll('ID', injection);
  const result = await runAsMaintainer('import', 'triage', writeScratchFile('sheet.csv', text));
  expect(result).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
  expect(readRows()).toEqual([]);
});
