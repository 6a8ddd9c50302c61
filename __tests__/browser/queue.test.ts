import { expect, test } from 'vitest';
import { createShopFixture } from '../labels/harness.ts';
import { storeSampleRun } from '../support/records.ts';
import { createScratchDirectory } from '../support/scratch.ts';
import { buildPatch, CART_PATCH, INJECTION, ROUNDING } from '../support/shop-dataset.ts';
import { useBrowser, waitUntil } from './harness.ts';

const openPage = useBrowser();

test('the reviewer, its model and its severity show only under --reveal', async () => {
  const { dataset } = createShopFixture();
  const blind = await openPage(dataset);
  expect(await blind.getText('.cards')).not.toMatch(/alpha|beta|openai|major|critical/i);
  await (await openPage(dataset, { args: ['--reveal'] })).expectText('.cards', 'beta · openai/beta · CRITICAL');
});

test('filters and search narrow the queue', async () => {
  const { dataset, addLabel, rounding } = createShopFixture();
  addLabel('colleague', rounding, { validity: 'FALSE', evidence: 'Prices are whole cents' });
  const { pressKeys, insertText, expectCurrentFinding, expectText, getText } = await openPage(dataset);
  await pressKeys('/');
  await insertText('floating-point');
  await pressKeys('Enter');
  await expectText('main h2', 'Nothing in “To label” matches “floating-point”');
  await pressKeys('v');
  await expectCurrentFinding(ROUNDING.title);
  expect(await getText('article')).not.toContain('whole cents');
  await pressKeys('v', 'v', 'v');
  await expectCurrentFinding('Prices are whole cents');
  await pressKeys('/');
  await waitUntil(() => getText('label:has(#search:focus)')).not.toBe('');
  await pressKeys('Escape', 'Shift+V');
  await expectText('main h2', 'Nothing is in “True”');
});

test('--sample limits the queue, and undo works across changes', async () => {
  const dataset = createScratchDirectory();
  for (let pullRequest = 1; pullRequest <= 8; pullRequest++) {
    storeSampleRun(dataset, { pullRequest, patch: CART_PATCH, findings: [INJECTION] });
  }
  const { pressKeys, expectText, getText } = await openPage(dataset, { args: ['--sample', '3'] });
  await expectText('header', 'Sample: 3 of 8 changes');
  const titles = (await getText('nav > ol > li > button .name')).split('\n');
  expect(titles).toHaveLength(3);
  await pressKeys('t', 'Shift+J');
  await expectText('.findings h2', titles[2]);
  await pressKeys('Control+z');
  await expectText('.findings h2', titles[0]);
  await expectText('.progress', '0 of 3');
});

test('a failed review is distinguished from one with no findings', async () => {
  const dataset = createScratchDirectory();
  storeSampleRun(dataset, { pullRequest: 1, patch: CART_PATCH, status: 'failed' });
  storeSampleRun(dataset, { pullRequest: 2, patch: CART_PATCH });
  const { pressKeys, expectText, getText } = await openPage(dataset);
  await expectText('main h2', 'There are no findings to label');
  await pressKeys('Shift+V');
  await expectText('.findings h2', 'acme/shop');
  const first = await getText('.findings');
  await pressKeys('Shift+J');
  await waitUntil(() => getText('.findings')).not.toBe(first);
  const [failed, clean] = [first, await getText('.findings')].sort();
  expect([failed, clean]).toEqual([
    expect.stringMatching(/#1 .*No review completed/),
    expect.stringMatching(/#2 .*Nothing was reported/),
  ]);
});

test('shows a notice for a line outside the diff and keeps other files navigable', async () => {
  const dataset = createScratchDirectory();
  const long = Array.from({ length: 3000 }, (_, index) => `+line ${index + 1}`);
  const findings = [
    { ...INJECTION, line: 900 },
    { path: 'src/long.txt', line: 2500 },
    { ...ROUNDING, path: 'tax.ts' },
  ];
  storeSampleRun(dataset, { patch: CART_PATCH + buildPatch('src/long.txt', long), findings });
  const { page, pressKeys, expectText } = await openPage(dataset);
  await expectText('.diff', 'Line 900 is outside the diff');
  await pressKeys('j');
  await expectText('tr[aria-current]', 'line 2500');
  const getTargetY = async () => (await page.locator('tr[aria-current]').boundingBox()).y;
  await waitUntil(getTargetY).toSatisfy((y) => y > 100 && y < 700);
  const initialY = await getTargetY();
  await pressKeys('ArrowDown');
  await waitUntil(getTargetY).toBeLessThan(initialY);
  await pressKeys('j');
  await expectText('.diff', 'tax.ts is not in this diff');
  await pressKeys('o');
  await expectText('.code', 'function subtotal');
});
