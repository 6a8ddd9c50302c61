import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { describe, expect, test } from 'vitest';
import { writeBatch } from '../../src/dataset/batches.ts';
import { readDataset } from '../../src/dataset/read-labels.ts';
import { createShopFixture } from '../labels/harness.ts';
import { runCli } from '../support/bundle.ts';
import { storeSampleRun } from '../support/records.ts';
import { createScratchDirectory } from '../support/scratch.ts';
import { buildLabelRow, buildPatch, CART_PATCH, INJECTION, LAST_ITEM, ROUNDING } from '../support/shop-dataset.ts';
import { useBrowser, waitUntil } from './harness.ts';

const openPage = useBrowser();
const AS_COLLEAGUE = { args: ['--author=colleague'] };
const KNOWN_TITLE = 'The subtotal loop stops before the last item';
/** Tall enough for every card of a group, so that a group label needs no confirmation. */
const TALL_WINDOW = { viewport: { width: 1440, height: 2000 } };
const CURRENT_CARD = 'article[aria-current=true]';

const readFindings = (dataset) => readDataset(dataset).runs.flatMap(({ findings }) => findings);
const readValidities = (dataset) =>
  readFindings(dataset)
    .map(({ label }) => label.validity)
    .filter(Boolean)
    .sort();
const readRecall = async ({ run }) => (await run('report')).json().reviewers.map(({ recall }) => recall.found);
const getTrueButton = (page) => page.locator('.verdicts').getByRole('button', { name: 'True' });

async function recordDefect({ runAsMaintainer, headSha }, title, ...args) {
  return (
    await runAsMaintainer('defect', '--head', headSha, '--title', title, '--origin', 'independent', ...args)
  ).json().defectId;
}

/** One change whose only findings are `groupSize` likely duplicates. */
function createGroupDataset(groupSize) {
  const dataset = createScratchDirectory();
  for (let index = 0; index < groupSize; index++) {
    const findings = [{ ...LAST_ITEM, title: `${LAST_ITEM.title} (${index})` }];
    storeSampleRun(dataset, { name: `reviewer-${index}`, patch: CART_PATCH, findings });
  }
  return dataset;
}

describe.each(['tab', 'process'])('with a second %s of the same author', (kind) => {
  async function openBoth() {
    const fixture = createShopFixture();
    const first = await openPage(fixture.dataset);
    return { ...fixture, first, second: await (kind === 'tab' ? first.openTab() : openPage(fixture.dataset)) };
  }

  test("each page shows the other's edits, and undo restores the previous value", async () => {
    const { dataset, first, second } = await openBoth();
    await first.pressKeys('t');
    await second.expectText(CURRENT_CARD, 'YouTrue');
    await second.pressKeys('z');
    expect(readValidities(dataset)).toEqual(['TRUE']);
    await second.pressKeys('f');
    await first.expectText('.cards', 'YouFalse');
    expect(await first.getText('[role=status]')).not.toContain('Saved');
    await second.pressKeys('z');
    expect(readValidities(dataset)).toEqual(['TRUE']);
    await first.expectText('.cards', 'YouTrue');
  });

  test('a page that has not loaded the other edit still restores it on undo', async () => {
    const { dataset, first, second } = await openBoth();
    await second.page.route('**/api/revision', (route) => route.abort());
    await first.pressKeys('t');
    await second.pressKeys('f', 'z');
    expect(readValidities(dataset)).toEqual(['TRUE']);
  });

  test('undo does not erase a later edit from the other page', async () => {
    const { dataset, first, second } = await openBoth();
    await first.pressKeys('t');
    await second.expectText(CURRENT_CARD, 'YouTrue');
    await second.pressKeys('f');
    await first.pressKeys('z');
    await first.expectText('[role=alert]', 'another tab or command');
    expect(readValidities(dataset)).toEqual(['FALSE']);
  });
});

test('a reload keeps the undo stack of the tab', async () => {
  const { dataset } = createShopFixture();
  const { page, pressKeys, expectText } = await openPage(dataset);
  await pressKeys('f');
  await page.reload();
  await expectText('.progress', '1 of 4');
  await pressKeys('z');
  expect(readValidities(dataset)).toEqual([]);
});

test('a defect that two authors confirmed stays until both have undone their links', async () => {
  const { dataset, readDefects, readLabel, lastItem } = createShopFixture();
  const first = await openPage(dataset);
  const second = await openPage(dataset, AS_COLLEAGUE);
  await second.pressKeys('v');
  await first.pressKeys('Shift+T');
  await second.pressKeys('Shift+T');
  expect(readLabel(lastItem).disputed).toEqual([]);
  await first.pressKeys('z');
  expect(readDefects()).toHaveLength(1);
  expect(readLabel(lastItem).defectIds).toEqual([readDefects()[0].defectId]);
  await second.pressKeys('z');
  expect(readDefects()).toEqual([]);
});

test('a finding that is linked to another defect leaves the selection, and the group defect is named first', async () => {
  const dataset = createGroupDataset(3);
  const { headSha } = readDataset(dataset).runs[0].run;
  const runAsMaintainer = (...args) => runCli([...args, '--dataset', dataset, '--json', '--author=maintainer']);
  const otherId = await recordDefect({ runAsMaintainer, headSha }, 'Unknown regions pay no tax');
  const { page, pressKeys, openDialog, submitDialog, expectText } = await openPage(dataset, TALL_WINDOW);
  await openDialog('l');
  await pressKeys('Space');
  await submitDialog();
  await expectText('.group-note', 'saves the 2 ticked as one new defect');
  await expectText('.notes', 'none of the known defects: Unknown regions pay no tax');
  expect(await page.locator('article :checked').count()).toBe(2);
  await pressKeys('Shift+T');
  const links = readFindings(dataset).map(({ label }) => label.defectIds.join());
  expect([links.filter((id) => id === otherId).length, new Set(links).size]).toEqual([1, 2]);
});

test('a group label after x and Shift+T applies only to the unchecked finding', async () => {
  const dataset = createGroupDataset(6);
  const { pressKeys, expectText } = await openPage(dataset, TALL_WINDOW);
  await pressKeys('x', 'Shift+T');
  await expectText('.controls', '1 ticked');
  await pressKeys('Shift+F');
  expect(readValidities(dataset)).toEqual(['FALSE', 'TRUE', 'TRUE', 'TRUE', 'TRUE', 'TRUE']);
});

test('an unchecked finding of a group is not linked to its defect', async () => {
  const dataset = createGroupDataset(3);
  const { pressKeys, expectText } = await openPage(dataset, TALL_WINDOW);
  await pressKeys('x', 'Shift+T', 't');
  expect(
    readFindings(dataset)
      .map(({ label }) => label.defectIds.length)
      .sort(),
  ).toEqual([0, 1, 1]);
  await expectText('main h2', 'Nothing is left to label');
});

test('a single label excludes its finding from the next group label', async () => {
  const dataset = createGroupDataset(3);
  await (await openPage(dataset, TALL_WINDOW)).pressKeys('t', 'Shift+F');
  expect(readValidities(dataset)).toEqual(['FALSE', 'FALSE', 'TRUE']);
});

test('the True button saves the known defect that the page shows', async () => {
  const fixture = createShopFixture();
  await recordDefect(fixture, KNOWN_TITLE);
  const { page, expectText, waitUntilIdle } = await openPage(fixture.dataset);
  for (let index = 0; index < 2; index++) {
    await expectText('.notes', `Looks like a known defect: ${KNOWN_TITLE}`);
    await getTrueButton(page).click();
    await waitUntilIdle();
  }
  expect(await readRecall(fixture)).toEqual([1, 1]);
});

test('t on each of three duplicates counts one defect', async () => {
  const dataset = createGroupDataset(3);
  const { pressKeys, expectText } = await openPage(dataset);
  await pressKeys('t');
  await expectText('.notes', 'Looks like one defect with');
  await pressKeys('t', 't');
  expect(new Set(readFindings(dataset).map(({ defectKeys }) => defectKeys.join())).size).toBe(1);
  await expectText('main h2', 'Nothing is left to label');
});

test("a click on a card's text selects it for the next label", async () => {
  const { dataset } = createShopFixture();
  const { page, getText, waitUntilIdle } = await openPage(dataset);
  const clickedTitle = await getText('article[aria-current=false] h3');
  await page.locator('article[aria-current=false] .prose').click();
  await getTrueButton(page).click();
  await waitUntilIdle();
  const labelled = readFindings(dataset).filter(({ label }) => label.validity);
  expect(labelled.map(({ finding }) => finding.title)).toEqual([clickedTitle]);
});

test('a double click, Space after a click and a held Enter each label one finding', async () => {
  const { dataset, readRows } = createShopFixture();
  const { page, pressKeys, waitUntilIdle } = await openPage(dataset);
  const button = page.locator('.verdicts').getByRole('button', { name: 'False' });
  await button.hover();
  for (const clickCount of [1, 2]) {
    await page.mouse.down({ clickCount });
    await page.mouse.up({ clickCount });
    await waitUntilIdle();
  }
  expect(readRows()).toHaveLength(1);
  await pressKeys('Space', 'Enter');
  expect(readRows()).toHaveLength(1);
  await button.focus();
  for (let index = 0; index < 2; index++) {
    await page.keyboard.down('Enter');
    await waitUntilIdle();
  }
  expect(readRows()).toHaveLength(2);
});

test('a label is not applied to a finding that is scrolled out of view', async () => {
  const dataset = createGroupDataset(6);
  const { page, pressKeys, expectText } = await openPage(dataset);
  await page.locator('article').last().scrollIntoViewIfNeeded();
  await pressKeys('f');
  await expectText('[role=alert]', 'out of view');
  expect(readValidities(dataset)).toEqual([]);
  await pressKeys('f');
  expect(readValidities(dataset)).toEqual(['FALSE']);
});

test('a group label asks for confirmation if one is out of view', async () => {
  const dataset = createGroupDataset(6);
  const { page, pressKeys, openDialog, submitDialog } = await openPage(dataset);
  await openDialog('Shift+F');
  await pressKeys('Escape', 'x');
  await openDialog('Shift+T');
  expect(await page.locator('dialog li').count()).toBe(5);
  expect(readValidities(dataset)).toEqual([]);
  await submitDialog();
  expect(readValidities(dataset)).toEqual(Array(5).fill('TRUE'));
});

test.each(['label', 'diff'])('label commands issued while the %s request is pending are dropped', async (name) => {
  const dataset = createScratchDirectory();
  const patch = CART_PATCH + buildPatch('src/tax.ts', ['+export {};']);
  storeSampleRun(dataset, { patch, findings: [INJECTION, { ...ROUNDING, path: 'src/tax.ts', line: 1 }] });
  const { page, expectStatus, expectText, expectCurrentFinding, waitUntilIdle } = await openPage(dataset);
  const heldRoutes = [];
  await page.route(`**/api/${name}`, (route) => heldRoutes.push(route), { times: 1 });
  await page.keyboard.press('t');
  await waitUntil(() => heldRoutes.length).toBe(1);
  await expectStatus(name === 'label' ? 'Saving…' : 'Saved');
  for (const key of ['f', 'Shift+F', 'u']) await page.keyboard.press(key);
  await heldRoutes[0].continue();
  await waitUntilIdle();
  await expectCurrentFinding(ROUNDING.title);
  await expectText('[role=alert]', 'was ignored');
  expect(readValidities(dataset)).toEqual(['TRUE']);
});

test('a missed defect that is recorded twice counts once', async () => {
  const { dataset, readDefects, run } = createShopFixture();
  const { page, openDialog, insertText, submitDialog, expectStatus } = await openPage(dataset);
  for (const title of ['An unknown region is not taxed', 'an unknown  region is not taxed.']) {
    await openDialog('m');
    await insertText(title);
    await page.getByLabel('From an incident').check();
    await submitDialog();
  }
  await expectStatus('Recorded already');
  expect(readDefects()).toHaveLength(1);
  expect((await run('report')).json().reviewers.map(({ recall }) => recall.known)).toEqual([1, 1]);
});

test.each(['', '  '])('the evidence of a FIXED finding cannot be replaced with %j', async (evidence) => {
  const { dataset, readRows } = createShopFixture();
  const { page, pressKeys, openDialog, insertText, submitDialog } = await openPage(dataset);
  await openDialog('i');
  await insertText('abc1234');
  await submitDialog();
  await openDialog('e');
  await page.locator('textarea').fill(evidence);
  await pressKeys('Enter');
  expect(await page.locator('textarea:invalid, dialog [role=alert]:has-text("FIXED needs evidence")').count()).toBe(1);
  expect(readRows()).toHaveLength(1);
});

test('a settled dispute stays settled when its validity is repeated, and reopens when the settlement is undone', async () => {
  const { dataset, addLabel, readLabel, rounding } = createShopFixture();
  addLabel('maintainer', rounding, { validity: 'TRUE' });
  addLabel('colleague', rounding, { validity: 'FALSE' });
  const { pressKeys, openDialog, submitDialog } = await openPage(dataset);
  await pressKeys('v', 'v');
  await openDialog('s');
  await pressKeys('Space');
  await submitDialog();
  await pressKeys('k', 't');
  expect(readLabel(rounding)).toMatchObject({ validity: 'TRUE', disputed: [], rows: { length: 4 } });
  await pressKeys('z');
  expect(readLabel(rounding).disputed).toEqual([]);
  await pressKeys('z');
  expect(readLabel(rounding).disputed).toEqual(['validity']);
});

test("a second opinion shows the same page regardless of the first author's label", async () => {
  const pageTexts = [];
  for (const key of ['Shift+T', 'Shift+F']) {
    const { dataset } = createShopFixture();
    await (await openPage(dataset, AS_COLLEAGUE)).pressKeys(key);
    const { page, pressKeys, openDialog, getText } = await openPage(dataset);
    await pressKeys('v');
    const texts = [await page.locator('.progress').getAttribute('title')];
    for (const dialogKey of ['l', 'm']) {
      await openDialog(dialogKey);
      texts.push(await getText('.notes, .known, .opinions, .controls, dialog :is(h2, ul, fieldset)'));
      await pressKeys('Escape');
    }
    pageTexts.push(texts);
  }
  expect(pageTexts[0]).toEqual(pageTexts[1]);
  expect(pageTexts[0][1]).toContain('Nothing to link to yet');
});

describe('link questions', () => {
  function createLabelledShop() {
    const fixture = createShopFixture();
    const { addLabel, lastItem, offByOne, injection, rounding } = fixture;
    for (const findingId of [lastItem, offByOne, rounding]) addLabel('maintainer', findingId, { validity: 'FALSE' });
    addLabel('maintainer', injection, { validity: 'TRUE' });
    return fixture;
  }

  test('a TRUE finding returns when an independent defect is recorded later, and one click links it', async () => {
    const fixture = createLabelledShop();
    const { page, pressKeys, expectText, expectCurrentFinding, waitUntilIdle } = await openPage(fixture.dataset);
    await expectText('main h2', 'Nothing is left to label');
    await recordDefect(fixture, 'Incident 7', '--path', 'src/cart.ts', '--line', '21');
    await expectText('.progress', '1 to link');
    await pressKeys('r');
    await expectCurrentFinding(INJECTION.title);
    await page.getByRole('button', { name: 'Incident 7' }).click();
    await waitUntilIdle();
    await expectText('main h2', 'Nothing is left to label');
    expect(await readRecall(fixture)).toEqual([1, 0]);
  });

  test('"None of these" closes the question until another defect is recorded', async () => {
    const fixture = createLabelledShop();
    await recordDefect(fixture, 'Incident 7');
    const { pressKeys, expectText } = await openPage(fixture.dataset);
    await pressKeys('n', 'r');
    await expectText('main h2', 'Nothing is left to label');
    expect(fixture.readLabel(fixture.injection)).toMatchObject({ validity: 'TRUE', defectIds: [] });
    await recordDefect(fixture, 'Incident 8');
    await pressKeys('r');
    await expectText('.link-question', 'Incident 8');
  });

  test('a confirmed group returns for a later independent defect, which replaces its own', async () => {
    const fixture = createShopFixture();
    const { pressKeys, expectText } = await openPage(fixture.dataset, TALL_WINDOW);
    await pressKeys('Shift+T');
    await recordDefect(fixture, KNOWN_TITLE);
    await pressKeys('r');
    await expectText('.group-note', `saves the 2 ticked as “${KNOWN_TITLE}”`);
    await pressKeys('Shift+T');
    expect(await readRecall(fixture)).toEqual([1, 1]);
    expect(fixture.readDefects()).toMatchObject([{ origin: 'independent' }]);
  });

  test('a duplicate that only a report suspects gets a link question', async () => {
    const dataset = createScratchDirectory();
    const { findings } = storeSampleRun(dataset, {
      patch: CART_PATCH,
      findings: [
        { path: 'src/cart.ts', line: 13, title: 'Total is wrong', explanation: 'The loop skips the last item.' },
        { path: 'src/tax.ts', line: 90, title: 'Tax is low', explanation: 'The last item adds no tax to the total.' },
      ],
    });
    writeBatch(
      dataset,
      'triage',
      findings.map(({ findingId }) => buildLabelRow('maintainer', findingId, { validity: 'TRUE' })),
    );
    const { page, expectText, waitUntilIdle } = await openPage(dataset);
    await expectText('.progress', '1 to link');
    expect(await page.locator('article').count()).toBe(1);
    await page.getByRole('button', { name: 'Total is wrong ·' }).click();
    await waitUntilIdle();
    await expectText('main h2', 'Nothing is left to label');
    expect(new Set(readFindings(dataset).flatMap(({ defectKeys }) => defectKeys)).size).toBe(1);
  });

  test.each([
    [['t'], 1],
    [['n', 'n'], 2],
  ])('unlinked TRUE duplicates return, and %j makes them %i defects', async (keys, defectCount) => {
    const dataset = createGroupDataset(2);
    writeBatch(
      dataset,
      'triage',
      readFindings(dataset).map(({ finding }) => buildLabelRow('maintainer', finding.findingId, { validity: 'TRUE' })),
    );
    const { pressKeys, expectText } = await openPage(dataset);
    await expectText('.progress', '2 to link');
    await pressKeys(...keys);
    await expectText('main h2', 'Nothing is left to label');
    expect(new Set(readFindings(dataset).flatMap(({ defectKeys }) => defectKeys)).size).toBe(defectCount);
  });
});

test('damaged records are counted on the page, and the rest can be labelled', async () => {
  const { dataset, readRows } = createShopFixture();
  storeSampleRun(dataset, { pullRequest: 2 });
  writeFileSync(
    path.join(readDataset(dataset).runs.find(({ run }) => run.pullRequest === 2).directory, 'run.json'),
    '',
  );
  const { pressKeys, expectText } = await openPage(dataset);
  await expectText('header', '1 damaged record was skipped');
  await pressKeys('f');
  expect(readRows()).toHaveLength(1);
});
