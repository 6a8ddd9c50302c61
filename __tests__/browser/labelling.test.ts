import { expect, test } from 'vitest';
import { createShopFixture } from '../labels/harness.ts';
import { INJECTION, ROUNDING } from '../support/shop-dataset.ts';
import { useBrowser, waitUntil } from './harness.ts';

const openPage = useBrowser();

async function openShop(prepare = () => {}) {
  const fixture = createShopFixture();
  await prepare(fixture);
  const all = [fixture.lastItem, fixture.offByOne, fixture.injection, fixture.rounding];
  const getValidities = () => all.map((id) => fixture.readLabel(id).validity);
  return { ...fixture, ...(await openPage(fixture.dataset)), getValidities };
}

test('a validity key labels the finding and advances, until the end of the queue', async () => {
  const { page, server, pressKeys, expectCurrentFinding, expectText, getValidities } = await openShop();
  await expectText('.progress', '0 of 4 labelled');
  await expectText('tr[aria-current]', 'i < items.length - 1');
  await expectText('tr[aria-current] .hljs-keyword', 'for');
  await pressKeys('t', 't', 'u');
  await expectCurrentFinding(ROUNDING.title);
  expect(getValidities()).toEqual(['TRUE', 'TRUE', 'UNCERTAIN', null]);
  await expectText('tr[aria-current]', 'Math.round(net');
  await pressKeys('f');
  await expectText('main h2', 'Nothing is left to label');
  await expectText('.progress', '4 of 4 labelled');
  await page.getByRole('button', { name: 'Finish' }).press('Enter');
  // The second `t` also stores a link for the first duplicate.
  const stdout = expect.stringContaining('5 triage rows and 1 defect row');
  expect(await server.finished).toMatchObject({ code: 0, stdout });
});

test('one key labels a group and links it to one defect, and one undo reverts both', async () => {
  const {
    pressKeys,
    expectCurrentFinding,
    expectStatus,
    expectText,
    readLabel,
    readDefects,
    getValidities,
    lastItem,
    offByOne,
  } = await openShop();
  await expectText('.group-note', '2 likely duplicates');
  await pressKeys('Shift+T');
  await expectCurrentFinding(INJECTION.title);
  expect(readDefects()).toMatchObject([{ origin: 'reviewer', line: 13, severity: null }]);
  for (const id of [lastItem, offByOne]) {
    expect(readLabel(id)).toMatchObject({ validity: 'TRUE', defectIds: [readDefects()[0].defectId] });
  }
  await pressKeys('z');
  await expectStatus('Undone');
  await expectCurrentFinding('src/cart.ts:13');
  expect([getValidities(), readDefects()]).toEqual([[null, null, null, null], []]);
});

test('an unchecked finding is excluded from the group label and is selected next', async () => {
  const { pressKeys, expectStatus, expectCurrentFinding, getText, getValidities } = await openShop();
  const uncheckedTitle = await getText('article[aria-current=true] h3');
  await pressKeys('x', 'j', 'Shift+F');
  await expectStatus('Saved · False');
  await expectCurrentFinding(uncheckedTitle);
  expect(getValidities().filter(Boolean)).toEqual(['FALSE']);
});

test('evidence, a fix and a severity are set before the validity, and cleared together', async () => {
  const {
    page,
    pressKeys,
    openDialog,
    insertText,
    submitDialog,
    expectCurrentFinding,
    expectStatus,
    readLabel,
    injection,
  } = await openShop();
  await pressKeys('j', 'j');
  await expectCurrentFinding(INJECTION.title);
  await openDialog('i');
  await pressKeys('Enter');
  expect(await page.locator('textarea:invalid').count()).toBe(1);
  await page.keyboard.type('fixed at abc1234');
  await submitDialog();
  await openDialog('e');
  await pressKeys('End', 'Shift+Enter');
  await insertText('and tested');
  await submitDialog();
  await pressKeys('3');
  await expectStatus('Critical');
  expect(readLabel(injection)).toMatchObject({ validity: null, action: 'FIXED', severity: 'CRITICAL' });
  await expectCurrentFinding('fixed at abc1234\nand tested');
  await pressKeys('c');
  await expectStatus('Cleared');
  expect(readLabel(injection)).toMatchObject({ action: null, severity: null });
  await pressKeys('p', 'a', 'd', '1', '1');
  await expectStatus('No severity');
  expect(readLabel(injection)).toMatchObject({ action: 'DISMISSED', severity: null });
});

test('a dispute is shown with both sides, and settled', async () => {
  const { pressKeys, openDialog, submitDialog, expectCurrentFinding, expectText, readLabel, rounding } = await openShop(
    ({ addLabel, rounding }) => {
      addLabel('first', rounding, { validity: 'TRUE', evidence: 'Seen on an invoice' });
      addLabel('second', rounding, { validity: 'FALSE' });
    },
  );
  await expectText('.progress', '1 disputed');
  await pressKeys('v', 'v');
  await expectCurrentFinding('Seen on an invoice');
  await expectCurrentFinding('Disputed, and not counted: validity');
  await openDialog('s');
  await pressKeys('ArrowDown');
  await submitDialog();
  expect(readLabel(rounding)).toMatchObject({ validity: 'FALSE', disputed: [] });
});

test('a missed defect is recorded, and a finding is linked to a known one', async () => {
  const {
    pressKeys,
    openDialog,
    insertText,
    submitDialog,
    expectText,
    readDefects,
    readLabel,
    headSha,
    injection,
    expectCurrentFinding,
  } = await openShop();
  await openDialog('m');
  await insertText('An unknown region is not taxed');
  await pressKeys('Tab', 'Tab');
  await insertText('29');
  await pressKeys('Tab', 'ArrowDown', 'Tab', 'Tab', 'Space');
  await submitDialog();
  await expectText('.known', 'An unknown region is not taxed');
  expect(readDefects()).toMatchObject([
    { headSha, path: 'src/cart.ts', line: 29, severity: 'MINOR', origin: 'independent' },
  ]);
  await pressKeys('j', 'j');
  await expectCurrentFinding(INJECTION.title);
  await openDialog('l');
  await pressKeys('Space');
  await submitDialog();
  expect(readLabel(injection)).toMatchObject({ validity: 'TRUE', defectIds: [readDefects()[0].defectId] });
});

const KNOWN_BUG = ['--title', 'The subtotal loop stops before the last item', '--origin', 'independent'];
const recordKnownBug = ({ runAsMaintainer, headSha }) => runAsMaintainer('defect', '--head', headSha, ...KNOWN_BUG);

test('a group that looks like a known defect is linked to it, and counts towards recall', async () => {
  const { pressKeys, expectText, expectStatus, readDefects, run } = await openShop(recordKnownBug);
  await expectText('.notes', 'Looks like a known defect: The subtotal loop');
  await pressKeys('Shift+T');
  await expectStatus('True, the known defect');
  expect(readDefects()).toMatchObject([{ origin: 'independent' }]);
  const { reviewers } = (await run('report')).json();
  expect(reviewers.map(({ recall }) => recall.found)).toEqual([1, 1]);
});

test('a group that resembles a known defect can be linked to a new defect instead', async () => {
  const { pressKeys, openDialog, submitDialog, readDefects, readLabel, lastItem, offByOne } =
    await openShop(recordKnownBug);
  await openDialog('Shift+L');
  await pressKeys('Space');
  await submitDialog();
  const [, own] = readDefects();
  expect(own.origin).toBe('reviewer');
  for (const id of [lastItem, offByOne]) {
    expect(readLabel(id)).toMatchObject({ validity: 'TRUE', defectIds: [own.defectId] });
  }
});

test('the cursor does not advance until the label is saved', async () => {
  const { page, pressKeys, getText, expectStatus, server, expectText, getValidities } = await openShop();
  const before = await getText('article[aria-current=true]');
  const heldRoutes = [];
  await page.route('**/api/label', (route) => heldRoutes.push(route), { times: 1 });
  await page.keyboard.press('f');
  await waitUntil(() => heldRoutes.length).toBe(1);
  expect(await getText('article[aria-current=true]')).toBe(before);
  await heldRoutes[0].continue();
  await expectStatus('Saved');
  await waitUntil(() => getText('article[aria-current=true] h3')).toSatisfy((title) => !before.includes(title));

  await server.stop();
  await pressKeys('t');
  await expectText('[role=alert]', 'Not saved. reviewset is not answering');
  await expectText('.progress', '1 of 4');
  expect(getValidities().filter(Boolean)).toEqual(['FALSE']);
});

test('a held key, Caps Lock and a browser shortcut cause no unintended label', async () => {
  const { page, pressKeys, expectStatus, expectCurrentFinding, readRows } = await openShop();
  await pressKeys('Control+u', 'Alt+t');
  await page.keyboard.down('f');
  await page.keyboard.down('f');
  await page.keyboard.up('f');
  await expectStatus('Saved · False');
  await page.dispatchEvent('body', 'keydown', { key: 'U', code: 'KeyU', shiftKey: false });
  await expectCurrentFinding(INJECTION.title);
  expect(readRows().map(({ validity }) => validity)).toEqual(['FALSE', 'UNCERTAIN']);
});
