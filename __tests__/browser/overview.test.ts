import { expect, test } from 'vitest';
import { createShopFixture } from '../labels/harness.ts';
import { createDatasetBuilder, createPairedDataset, createRange } from '../support/dataset-builder.ts';
import { INJECTION } from '../support/shop-dataset.ts';
import { HOSTILE_TEXT, listViolations, useBrowser } from './harness.ts';

const openPage = useBrowser();

test('ranks the reviewers, and a count opens its findings', async () => {
  const { dataset } = createPairedDataset(30, 'T T F', 'F F');
  const { page, pressKeys, expectText, waitUntilIdle } = await openPage(dataset);
  await pressKeys('g');
  await expectText('main h2', 'a is better than b');
  await page.locator('td[data-heading=false] a').last().click();
  await expectText('.items h3', 'b: false findings (60)');
  expect(await page.locator('.items article').count()).toBe(50);
  await page.getByRole('button', { name: 'Show more' }).click();
  await waitUntilIdle();
  expect(await page.locator('.items article').count()).toBe(60);
  expect(await page.locator('.items .meta a').first().getAttribute('href')).toMatch(/acme\/shop\/pull\/\d+$/);
  await page.goBack();
  await page.locator('.items').waitFor({ state: 'detached' });
});

test('attributes no open finding to its reviewer, directly or by elimination', async () => {
  const { dataset, addRun } = createDatasetBuilder();
  addRun('a', 1, 'T', { findings: [INJECTION] });
  addRun('b', 1, '?', { findings: [{ ...INJECTION, explanation: `${INJECTION.explanation} Really.` }] });
  addRun('a', 2, 'F', { findings: [{ title: 'Labelled claim' }] });
  addRun('b', 2, '');
  const { server, pressKeys, getText, expectText } = await openPage(dataset);
  const listItems = async (list) => (await server.callApi('items', { list, reviewer: null, offset: 0 })).items;
  expect(await listItems('findings')).toMatchObject([{ title: 'Labelled claim' }]);
  expect((await listItems('runs')).map(({ change }) => change)).toEqual(Array(2).fill(expect.stringContaining('#2')));
  await pressKeys('g', 't');
  expect(await getText('th')).not.toContain('open');
  await pressKeys('g');
  await expectText('.progress', '2 of 3 labelled');
  await pressKeys('f');
  expect(await listItems('findings')).toHaveLength(3);
});

test('lists a missed defect that was recorded on the page', async () => {
  const { dataset } = createShopFixture();
  const { page, pressKeys, openDialog, insertText, submitDialog, expectText } = await openPage(dataset);
  await openDialog('m');
  await insertText('Tax is charged twice');
  await page.getByRole('radio').first().check();
  await submitDialog();
  await pressKeys('g');
  await expectText('section', 'Missed by every reviewer');
  await expectText('td', 'Tax is charged twice');
});

test('hostile and long names stay text and fit a narrow screen', async () => {
  const { dataset, addRun, addLabel, addDefect } = createDatasetBuilder();
  const names = [HOSTILE_TEXT, 'x'.repeat(55), ...createRange(10).map((index) => `reviewer-${index}`)];
  for (const [index, name] of names.entries()) {
    for (const pullRequest of createRange(8)) addRun(name, pullRequest, index < 2 ? 'T T T' : 'F');
  }
  const [findingId] = addRun(names[0], 9, '?', { findings: [{ title: HOSTILE_TEXT, explanation: 'Wrong' }] });
  addLabel(findingId, { validity: 'FALSE', evidence: HOSTILE_TEXT });
  addDefect('d-000000000001', 1, { title: HOSTILE_TEXT });
  const { page, pressKeys, expectText, captureScreenshots } = await openPage(dataset);
  await pressKeys('g');
  await captureScreenshots('overview');
  await page.locator('tr', { hasText: 'onerror' }).locator('[data-heading=false] a').click();
  for (const selector of ['td', '.items h3', '.items h4', '.items .source']) await expectText(selector, HOSTILE_TEXT);
  expect(await page.locator('main :is(img, script)').count()).toBe(0);
  await captureScreenshots('overview-items');
  expect(await listViolations(page)).toEqual([]);
  await page.setViewportSize({ width: 390, height: 800 });
  expect(await page.locator('main').evaluate((main) => main.scrollWidth)).toBeLessThanOrEqual(390);
});

test('offers second opinions to a second labeller, without the verdicts of the first', async () => {
  const { dataset } = createPairedDataset(1, 'F', 'F');
  const { page, expectText, getText } = await openPage(dataset);
  await expectText('main', '2 findings were labelled only by others');
  await page.getByRole('button', { name: 'Give second opinions' }).click();
  await expectText('.findings', 'Finding 1 of 2');
  expect(await getText('article')).not.toContain('False');
});

test('prints the whole overview as tables, without the controls', async () => {
  const { dataset } = createPairedDataset(30, 'T T F', 'F F');
  const { page, pressKeys, expectText } = await openPage(dataset);
  await pressKeys('g');
  await page.locator('td[data-heading=false] a').last().click();
  await expectText('.items h3', 'false findings');
  await page.setViewportSize({ width: 718, height: 1047 });
  await page.emulateMedia({ media: 'print' });
  expect(await page.locator('thead').first().isVisible()).toBe(true);
  expect(await page.getByRole('button').count()).toBe(0);
  const pdfText = (await page.pdf({ format: 'A4' })).toString('latin1');
  expect(pdfText.match(/\/Type \/Page\b/g).length).toBeGreaterThan(1);
});
