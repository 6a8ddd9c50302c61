import { expect, test } from 'vitest';
import { writeBatch } from '../../src/dataset/batches.ts';
import { openDataset } from '../../src/dataset/index.ts';
import { listCandidates } from '../../src/mining/candidates.ts';
import { buildCandidate } from '../support/candidates.ts';
import { createScratchDirectory } from '../support/scratch.ts';
import { buildPatch } from '../support/shop-dataset.ts';
import { HOSTILE_TEXT, listViolations, useBrowser } from './harness.ts';

const openPage = useBrowser();

function createCandidateDataset(...candidates) {
  const dataset = createScratchDirectory();
  writeBatch(dataset, 'candidates', candidates.map(buildCandidate));
  return dataset;
}

test('a dataset without runs opens on its candidates, which take one key each', async () => {
  const dataset = createCandidateDataset({ title: 'First fix' }, { title: 'Second fix' }, { title: 'Third fix' });
  const readStatuses = () => listCandidates(openDataset(dataset)).map(({ status }) => status);
  const { page, pressKeys, expectText, captureScreenshots } = await openPage(dataset);
  await expectText('main h2', 'First fix');
  await expectText('[aria-label="Later fix"]', 'i < n; i++');
  await expectText('[aria-label="Original change"] tr[aria-current]', '13');
  const [change, fix] = await Promise.all((await page.locator('.patch').all()).map((pane) => pane.boundingBox()));
  expect(fix.y).toBe(change.y);
  expect(await listViolations(page)).toEqual([]);
  await captureScreenshots('candidate');
  await pressKeys('t', 'j', 'f');
  expect(readStatuses()).toEqual(['confirmed', 'pending', 'rejected']);
  await expectText('main h2', 'Second fix');
  await pressKeys('z');
  await expectText('main h2', 'Third fix');
  expect(readStatuses()).toEqual(['confirmed', 'pending', 'pending']);
  await pressKeys('f', 'f');
  await expectText('main h2', 'No candidate defect is left');
  expect([...openDataset(dataset).readDefects().active.values()]).toMatchObject([
    { title: 'First fix', origin: 'independent', author: { id: 'maintainer' } },
  ]);
});

test('the text of a candidate stays text, and an empty patch is stated', async () => {
  const fields = { title: HOSTILE_TEXT, description: HOSTILE_TEXT, changeTitle: HOSTILE_TEXT, model: HOSTILE_TEXT };
  const fixPatch = buildPatch('a.html', [`+${HOSTILE_TEXT}`]);
  const location = { path: null, line: null };
  const dataset = createCandidateDataset({ ...fields, ...location, method: 'model', fixPatch, changePatch: '' });
  const { page, expectText } = await openPage(dataset);
  for (const selector of ['main h2', '.summary .prose', '.meta', '.patch h3', '.code'])
    await expectText(selector, HOSTILE_TEXT);
  await expectText('.patch', 'No excerpt is stored');
  expect(await page.locator('main :is(img, script, a)').count()).toBe(0);
});
