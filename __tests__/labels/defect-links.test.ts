import { cpSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { storeSampleRun } from '../support/records.ts';
import { createScratchDirectory } from '../support/scratch.ts';
import { startTriage } from '../support/triage-page.ts';
import { createShopFixture, formatNdjson, writeScratchFile } from './harness.ts';

const formatSheet = (...rows) =>
  writeScratchFile(
    'a.tsv',
    ['findingId\tvalidity\tdefect ids', ...rows.map(([id, link]) => `${id}\tTRUE\t${link}`)].join('\n'),
  );

async function recordDefect({ runAsMaintainer, headSha }) {
  return (await runAsMaintainer('defect', '--head', headSha, '--title', 'Free item', '--origin', 'independent')).json()
    .defectId;
}

/** Starts the triage server, and returns a function that labels the two likely duplicates. */
async function serveGroup(dataset, args = []) {
  const { callApi, stop } = await startTriage(dataset, args);
  onTestFinished(() => stop());
  const change = (await callApi('queue')).changes[0].id;
  const group = (await callApi('change', { change })).findings.filter((it) => it.group === 0).map(({ id }) => id);
  const labelGroup = (validity, findings = group, sameAs = undefined) =>
    callApi('label', { change, findings, fields: { validity }, sameAs });
  return { callApi, group, labelGroup, confirm: () => labelGroup('TRUE', group, { defectIds: [], findings: group }) };
}

test('a user-defined name identifies one defect, regardless of whitespace and case', async () => {
  const { runAsMaintainer, readLabel, lastItem, offByOne, injection, rounding } = createShopFixture();
  await runAsMaintainer(
    'import',
    'triage',
    formatSheet([lastItem, 'Off by one'], [injection, 'SQL; bad input'], [rounding, 'n/a']),
  );
  await runAsMaintainer('import', 'triage', formatSheet([offByOne, 'off  by ONE']));
  expect([lastItem, offByOne, injection, rounding].map((id) => readLabel(id).defectIds)).toEqual([
    ['Off by one'],
    ['Off by one'],
    ['SQL', 'bad input'],
    null,
  ]);
});

test.each([
  ['last item, off by one', 'a.tsv:2: `defectIds` is'],
  ['d-0123456789ab', 'a.tsv:2: There is no defect'],
  ['martian-0123456789abcdef', 'a.tsv:2: There is no defect'],
])('the link %j is rejected', async (link, message) => {
  const { runAsMaintainer, readRows, lastItem } = createShopFixture();
  const result = await runAsMaintainer('import', 'triage', formatSheet([lastItem, link]));
  expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  expect(readRows()).toEqual([]);
});

test("another commit's defect is rejected", async () => {
  const shop = createShopFixture();
  const [{ findingId }] = storeSampleRun(shop.dataset, { pullRequest: 2, findings: [{}] }).findings;
  const result = await shop.runAsMaintainer('import', 'triage', formatSheet([findingId, await recordDefect(shop)]));
  expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining('in another commit') });
});

test('triage.ndjson names a defect in any letter case, and a mistyped id stops the report', async () => {
  const shop = createShopFixture();
  const defectId = await recordDefect(shop);
  shop.writeManualLabels(
    formatNdjson({ findingId: shop.lastItem, validity: true, defectIds: [defectId.toUpperCase()] }),
  );
  expect(shop.readLabel(shop.lastItem).defectIds).toEqual([defectId]);
  shop.writeManualLabels(formatNdjson({ findingId: shop.lastItem, validity: true, defectIds: defectId.slice(0, -1) }));
  const stderr = expect.stringContaining('triage.ndjson:1: There is no defect');
  expect(await shop.run('report')).toMatchObject({ code: 2, stderr });
});

test("a group's defect is withdrawn with its last link, and restored by an undo", async () => {
  const { dataset, readDefects, readLabel, lastItem } = createShopFixture();
  const { callApi, group, labelGroup, confirm } = await serveGroup(dataset);
  await confirm();
  const [{ defectId }] = readDefects();
  await labelGroup('FALSE', [group[0]]);
  expect(readDefects()).toHaveLength(1);
  await labelGroup('FALSE');
  expect(readDefects()).toEqual([]);
  await callApi('undo');
  await callApi('undo');
  expect(readDefects()).toMatchObject([{ defectId }]);
  expect(readLabel(lastItem).defectIds).toEqual([defectId]);
});

test('an explicitly recorded defect stays active without links', async () => {
  const shop = createShopFixture();
  const defectId = await recordDefect(shop);
  const { group, labelGroup } = await serveGroup(shop.dataset);
  await labelGroup('TRUE', group, { defectIds: [defectId], findings: [] });
  await labelGroup('FALSE');
  expect(shop.readDefects()).toMatchObject([{ defectId }]);
});

test('two people who confirm a group in their own copies agree once these are merged', async () => {
  const { dataset, readDefects, readLabel, lastItem } = createShopFixture();
  const copy = createScratchDirectory();
  cpSync(dataset, copy, { recursive: true });
  await (await serveGroup(dataset)).confirm();
  await (await serveGroup(copy, ['--author=colleague'])).confirm();
  cpSync(copy, dataset, { recursive: true });
  expect(readDefects()).toHaveLength(1);
  expect(readLabel(lastItem)).toMatchObject({ disputed: [], defectIds: [readDefects()[0].defectId], rows: [{}, {}] });
});

test('confirming a group keeps the user-defined name that links it to other findings', async () => {
  const { dataset, runAsMaintainer, readLabel, lastItem, offByOne, rounding } = createShopFixture();
  await runAsMaintainer('import', 'triage', formatSheet([lastItem, 'total'], [rounding, 'total']));
  await (await serveGroup(dataset)).confirm();
  expect([lastItem, offByOne].map((id) => readLabel(id).defectIds)).toEqual([['total'], ['total']]);
});
