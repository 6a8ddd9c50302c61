import { expect, test } from 'vitest';
import { createShopFixture } from '../labels/harness.ts';
import { useBrowser } from './harness.ts';

const openPage = useBrowser();

async function openWithSelfDispute() {
  const fixture = createShopFixture();
  fixture.addLabel('Main Tainer', fixture.rounding, { validity: 'TRUE' });
  await fixture.runAsMaintainer('label', fixture.rounding, '--validity', 'false');
  const tab = await openPage(fixture.dataset);
  await tab.expectText('.alias-offer', 'Are you also Main Tainer?');
  const clickAnswer = async (name) => {
    await tab.page.getByRole('button', { name, exact: true }).click();
    await tab.waitUntilIdle();
  };
  return { ...fixture, ...tab, clickAnswer };
}

test('accepting an alias resolves the dispute between two names of one author', async () => {
  const { clickAnswer, getText, expectText, readLabel, rounding, runAsMaintainer } = await openWithSelfDispute();
  await clickAnswer('Yes, that is me');
  expect(readLabel(rounding)).toMatchObject({ validity: 'FALSE', disputed: [] });
  expect(await getText('header')).not.toMatch(/disputed|Are you also/);
  await runAsMaintainer('alias', 'Main Tainer', '--withdraw');
  await expectText('.progress', '1 disputed');
});

test('declining an alias, or requesting one that is not suggested, keeps the authors separate', async () => {
  const { clickAnswer, getText, readLabel, rounding, server } = await openWithSelfDispute();
  await clickAnswer('No');
  expect(await getText('.alias-offer')).toBe('');
  expect((await server.post('alias', { name: 'colleague' })).status).toBe(400);
  expect(readLabel(rounding).disputed).toEqual(['validity']);
});
