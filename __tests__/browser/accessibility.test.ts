import { expect, test } from 'vitest';
import { createShopFixture } from '../labels/harness.ts';
import { listViolations, useBrowser } from './harness.ts';

const openPage = useBrowser();

test.each([
  ['light', 1440],
  ['dark', 1440],
  ['light', 390],
])('axe reports no violation in the %s page at width %i, or in its dialogs', async (colorScheme, width) => {
  const { dataset, addLabel, lastItem, offByOne, injection } = createShopFixture();
  for (const findingId of [lastItem, offByOne]) {
    addLabel('maintainer', findingId, { action: 'PLANNED', evidence: 'Seen in a test' });
    addLabel('colleague', findingId, { action: 'ACCEPTED' });
  }
  addLabel('colleague', injection, { validity: 'TRUE' });
  const { page, pressKeys, openDialog, expectText } = await openPage(dataset, {
    colorScheme,
    viewport: { width, height: 820 },
  });
  await expectText('.hljs-keyword', 'for');
  expect(await listViolations(page)).toEqual([]);
  for (const key of ['e', 'l', 's', 'm', '?']) {
    await openDialog(key);
    expect(await listViolations(page)).toEqual([]);
    await pressKeys('Escape');
  }
  await pressKeys('Shift+J');
  await expectText('main h2', 'End of the queue');
  expect(await listViolations(page)).toEqual([]);
});

test('with shortcuts disabled, Tab reaches every control with a visible focus, and a dialog restores the focus', async () => {
  const { dataset, readRows } = createShopFixture();
  const { page, pressKeys, openDialog, expectStatus } = await openPage(dataset);
  const getFocusedElement = () =>
    page.evaluate(() => {
      const element = document.activeElement;
      const name = element.ariaLabel ?? element.lastChild?.textContent ?? '';
      return {
        name: name.trim(),
        isMarked: element === document.body || getComputedStyle(element).outlineStyle !== 'none',
      };
    });
  const focusByTab = async (name) => {
    for (let stops = 0; stops < 80; stops++) {
      await pressKeys('Tab');
      const now = await getFocusedElement();
      expect(now).toMatchObject({ isMarked: true });
      if (now.name === name) return;
    }
    throw new Error(`Tab does not reach ${name}.`);
  };
  await openDialog('?');
  await pressKeys('Space', 'Escape', 't');
  for (const name of ['Missed defect', 'Filter', 'Finish', 'In the group', 'Evidence']) await focusByTab(name);
  await openDialog('Enter');
  await pressKeys('Escape');
  expect((await getFocusedElement()).name).toBe('Evidence');
  await focusByTab('Planned');
  await pressKeys('Enter');
  await expectStatus('Saved · Planned');
  expect(readRows()).toEqual([expect.objectContaining({ action: 'PLANNED' })]);
});
