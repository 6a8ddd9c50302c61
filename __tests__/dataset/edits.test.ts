import { expect, test } from 'vitest';
import { computeFindingReference } from '../../src/records/ids.ts';
import { createShopFixture, formatNdjson, writeScratchFile } from '../labels/harness.ts';
import { runCli } from '../support/bundle.ts';
import { storeSampleRun } from '../support/records.ts';

test('a label is stored as printed, counts in the report, and leaves the runs unchanged', async () => {
  const { runAsMaintainer, run, readRows, injection } = createShopFixture();
  const result = await runAsMaintainer(
    'label',
    injection,
    '--validity',
    'true',
    '--action',
    'Fixed',
    '--evidence',
    'abc1234',
  );
  expect(readRows()).toEqual([result.json()]);
  expect(result.json()).toMatchObject({
    schemaVersion: 1,
    findingId: injection,
    validity: 'TRUE',
    action: 'FIXED',
    author: { id: 'maintainer', kind: 'human' },
  });
  const alpha = (await run('report')).json().reviewers.find(({ name }) => name === 'alpha');
  expect(alpha.findings).toMatchObject({ true: 1, pending: 1 });
  expect((await run('verify')).code).toBe(0);
});

test("a short reference identifies a finding, and the author is git's user", async () => {
  const { dataset, rounding } = createShopFixture();
  const env = { GIT_CONFIG_GLOBAL: writeScratchFile('gitconfig', '[user]\nname = From Git\n') };
  const reference = `\`${computeFindingReference(rounding).toUpperCase()}\``;
  const { stdout } = await runCli(['label', reference, '--validity=false', '--dataset', dataset], { env });
  expect(stdout).toBe(`${rounding}: validity FALSE, by From Git.\n`);
});

test('an action implies no validity, and `none` retracts a value', async () => {
  const { runAsMaintainer, readLabel, injection } = createShopFixture();
  await runAsMaintainer('label', injection, '--action', 'planned', '--severity', 'major');
  await runAsMaintainer('label', injection, '--severity', 'none');
  expect(readLabel(injection)).toMatchObject({ validity: null, action: 'PLANNED', severity: null });
});

test('disagreement is a dispute until a row settles it', async () => {
  const { runAsMaintainer, addLabel, readLabel, injection } = createShopFixture();
  addLabel('colleague', injection, { validity: 'FALSE' });
  await runAsMaintainer('label', injection, '--validity', 'true');
  expect(readLabel(injection)).toMatchObject({ validity: null, disputed: ['validity'] });
  await runAsMaintainer('label', injection, '--validity', 'true', '--settles');
  expect(readLabel(injection)).toMatchObject({ validity: 'TRUE', disputed: [] });
});

test("a model's label is stored as a model's, and does not count", async () => {
  const { run, readRows, readLabel, injection } = createShopFixture();
  await run('label', injection, '--validity', 'true', '--author', 'judge', '--author-kind', 'model');
  expect(readRows()[0].author).toEqual({ id: 'judge', kind: 'model' });
  expect(readLabel(injection).validity).toBeNull();
});

test.each([
  [[], 'No label field is set'],
  [['--validity', 'maybe'], 'expected one of TRUE, FALSE, UNCERTAIN'],
  [['--action', 'fixed'], 'FIXED needs evidence'],
  [['--validity', 'true', '--defect', 'd-000000000000'], 'has no defect'],
  [['--validity', 'false', '--defect', 'd-000000000000'], 'shows no defect'],
  [['--validity', 'true', '--author-kind', 'model'], 'Name the model'],
])('label %j exits 2 and stores nothing', async (args, message) => {
  const { run, readRows, injection } = createShopFixture();
  expect(await run('label', injection, ...args)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  expect(readRows()).toEqual([]);
});

test('rejects a finding id that its run does not have', async () => {
  const { runAsMaintainer, injection } = createShopFixture();
  const result = await runAsMaintainer('label', injection.replace(/:1$/, ':3'), '--validity', 'true');
  expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining('There is no finding') });
});

test('rejects a label that an undated row of triage.ndjson would override', async () => {
  const { runAsMaintainer, writeManualLabels, readRows, injection } = createShopFixture();
  writeManualLabels(
    formatNdjson({ findingId: computeFindingReference(injection), validity: true, author: 'Maintainer' }),
  );
  const result = await runAsMaintainer('label', injection, '--validity', 'false');
  expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining('triage.ndjson') });
  expect(readRows()).toEqual([]);
  expect((await runAsMaintainer('label', injection, '--action', 'planned')).code).toBe(0);
});

const recordDefect = async ({ runAsMaintainer, headSha }, title, ...rest) =>
  (
    await runAsMaintainer('defect', '--head', headSha.slice(0, 8), '--title', title, '--origin', 'independent', ...rest)
  ).json();

test('a defect is recorded once, and a linked finding counts towards recall', async () => {
  const shop = createShopFixture();
  const { runAsMaintainer, run, readDefects, headSha, lastItem } = shop;
  const where = ['--path', './src/cart.ts', '--line', '13'];
  const defect = await recordDefect(shop, 'One item is free', ...where);
  expect(defect).toMatchObject({ headSha, path: 'src/cart.ts', line: 13, origin: 'independent' });
  expect(await recordDefect(shop, 'one item is FREE', ...where)).toEqual(defect);
  expect(readDefects()).toEqual([defect]);
  await runAsMaintainer('label', lastItem, '--validity', 'true', '--defect', defect.defectId);
  const alpha = (await run('report')).json().reviewers.find(({ name }) => name === 'alpha');
  expect(alpha.recall).toMatchObject({ found: 1, known: 1 });
});

test('defects are updated, merged, withdrawn and restored by later rows', async () => {
  const shop = createShopFixture();
  const { runAsMaintainer, addLabel, readLabel, readDefects, lastItem } = shop;
  const [{ defectId: kept }, { defectId: merged }] = [
    await recordDefect(shop, 'First'),
    await recordDefect(shop, 'Second'),
  ];
  addLabel('maintainer', lastItem, { validity: 'TRUE', defectIds: [merged] });
  await runAsMaintainer('defect', merged, '--merge-into', kept);
  await runAsMaintainer('defect', kept, '--severity', 'major');
  expect(readDefects()).toMatchObject([{ defectId: kept, title: 'First', severity: 'MAJOR' }]);
  expect(readLabel(lastItem).defectIds).toEqual([kept]);
  expect((await runAsMaintainer('defect', kept, '--merge-into', merged)).code).toBe(2);
  await runAsMaintainer('defect', kept, '--withdraw');
  expect(readDefects()).toEqual([]);
  await runAsMaintainer('defect', merged, '--restore');
  expect(readDefects()).toMatchObject([{ defectId: merged }]);
});

test('rejects a link to, or a merge with, a defect of another commit', async () => {
  const shop = createShopFixture();
  const other = storeSampleRun(shop.dataset, { pullRequest: 2 }).run;
  const [here, there] = [
    await recordDefect(shop, 'Here'),
    await recordDefect({ ...shop, headSha: other.headSha }, 'There'),
  ];
  expect((await shop.runAsMaintainer('label', shop.lastItem, '--defect', there.defectId)).stderr).toContain(
    here.defectId,
  );
  expect((await shop.runAsMaintainer('defect', here.defectId, '--merge-into', there.defectId)).stderr).toContain(
    'different',
  );
});

test.each([
  [['--head', 'f'.repeat(40), '--title', 'x'], 'needs --head, --title and --origin'],
  [['--head', 'main', '--title', 'x', '--origin', 'reviewer'], 'a full commit SHA'],
  [['--head', 'f'.repeat(40), '--title', 'x', '--origin', 'reviewer', '--line', '3'], '--line needs --path'],
  [['d-000000000000', '--withdraw'], 'There is no defect'],
  [['--withdraw'], 'require DEFECT'],
])('defect %j exits 2 and stores nothing', async (args, message) => {
  const { runAsMaintainer, readDefects } = createShopFixture();
  expect(await runAsMaintainer('defect', ...args)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  expect(readDefects()).toEqual([]);
});
