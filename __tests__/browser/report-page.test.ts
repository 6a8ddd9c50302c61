import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import axe from 'axe-core';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import {
  createCostFields,
  createDatasetBuilder,
  createPairedDataset,
  createRange,
} from '../support/dataset-builder.ts';
import { createScratchDirectory } from '../support/scratch.ts';
import { launchChromium } from '../support/triage-page.ts';
import { waitUntil } from './harness.ts';

/** A4 less the page margins, in CSS pixels. */
const PRINT_WIDTH = 703;

let browser = null;
beforeAll(async () => {
  browser = await launchChromium();
});
afterAll(() => browser?.close());

/** Opens the HTML output of `command` offline. A request, a dialog or a page error fails the test. */
async function openOutput(data, command, contextOptions = {}) {
  const file = path.join(createScratchDirectory(), 'page.html');
  writeFileSync(file, (await data.runCli(...command, '--format', 'html')).stdout);
  const context = await browser.newContext({ offline: true, ...contextOptions });
  const page = await context.newPage();
  const errors = [];
  page.on('request', (request) => request.url().startsWith('file:') || errors.push(request.url()));
  page.on('pageerror', (error) => errors.push(error.message));
  page.on('dialog', (dialog) => errors.push(dialog.message()) && dialog.dismiss());
  page.on('console', (message) => message.type() === 'error' && errors.push(message.text()));
  onTestFinished(async () => {
    await context.close();
    expect(errors).toEqual([]);
  });
  await page.goto(pathToFileURL(file).href);
  return page;
}

const expectListTitle = (page, title) => waitUntil(() => page.locator('#list-title').textContent()).toBe(title);

test("one click opens a reviewer's false findings, with reasons and links", async () => {
  const data = createPairedDataset(10, `T ${'F '.repeat(25)}`, 'F');
  data.addLabel(data.ids.a[1], { validity: 'FALSE', evidence: 'The caller checks it.' });
  const page = await openOutput(data, ['report']);
  await page.locator('.primary [data-label=false] a').first().click();
  await expectListTitle(page, 'a: false findings (250)');
  expect(await page.locator('article').count()).toBe(200);
  await page.getByRole('button', { name: 'Show more' }).click();
  expect(await page.locator('article').count()).toBe(250);

  await page.getByRole('searchbox').fill('caller checks');
  expect(await page.locator('article blockquote').allTextContents()).toEqual(['first: FALSE: The caller checks it.']);
  expect(await page.locator('article a').evaluateAll((links) => links.map(({ href }) => href))).toEqual([
    'https://github.com/acme/shop/pull/1',
    expect.stringMatching(/^https:\/\/github.com\/acme\/shop\/blob\/\w{40}\/src\/1.js#L\d+$/),
  ]);
  await page.goBack();
  await page.locator('.primary').waitFor();
});

describe.each([['report'], ['compare']])('%s', (name) => {
  const getCommand = (a, b) => (name === 'compare' ? [name, a, b] : [name]);

  test('every count opens a list of that length', async () => {
    const data = createPairedDataset(3, 'T:d1 T:d1 F U ?', 'T:d2 F F');
    data.addRun('b', 1, '', { status: 'failed' });
    data.addRun('a', 9, 'F');
    data.addDefect('lost', 2);
    data.addLabel(data.ids.a[0], { action: 'FIXED', evidence: 'abc', severity: 'MAJOR' });
    const page = await openOutput(data, getCommand('a', 'b'));
    const links = await page
      .locator('#summary a[href^="#"]')
      .evaluateAll((anchors) => anchors.map(({ hash, textContent }) => ({ hash, text: textContent })));
    // A count of defects opens the findings of those defects, which may be more.
    const counts = links.filter(
      ({ text, hash }) => /^\d+( runs| findings)?$/.test(text) && !hash.includes('defects+that+no'),
    );
    expect(counts.length).toBeGreaterThan(20);
    for (const { hash, text } of counts) {
      await page.evaluate((value) => Object.assign(location, { hash: value }) && null, hash);
      const parameters = new URLSearchParams(hash.slice(1));
      await expectListTitle(
        page,
        `${parameters.get('reviewer') ?? 'All reviewers'}: ${parameters.get('list')} (${Number.parseInt(text, 10)})`,
      );
    }
  });

  test('shows hostile text as text', async () => {
    const hostileText = '</script><img src=x onerror=alert(1)>"\'`&amp;<!--#&=';
    const data = createDatasetBuilder();
    const findings = [
      { path: hostileText, title: hostileText, explanation: `${hostileText}\u202e`, evidence: hostileText },
    ];
    const imported = { source: 'other', url: 'javascript:alert(1)', credit: hostileText, failuresRecorded: true };
    const [id] = data.addRun(hostileText, 1, '?', { findings, imported });
    data.addRun('b', 1, '');
    data.addLabel(id, { validity: 'FALSE', evidence: hostileText, author: { id: hostileText, kind: 'human' } });
    data.addDefect('d1', 1, { title: hostileText, path: hostileText });
    const page = await openOutput(data, getCommand(hostileText, 'b'));
    await page.locator('a[href*="false+findings&reviewer"]:visible').first().click();
    await expectListTitle(page, `${hostileText}: false findings (1)`);
    expect(await page.locator('article :is(h2, p, pre)').allTextContents()).toEqual([
      hostileText,
      `${hostileText}\ufffd`,
      hostileText,
    ]);
    expect(await page.locator('img, a:not([href^="#"])').count()).toBe(0);
  });

  describe('with 55-character names', () => {
    const names = ['a', 'b', 'c'].map((letter) => letter.repeat(55));
    const data = createDatasetBuilder();
    for (const pullRequest of createRange(8)) {
      for (const [index, reviewer] of names.entries()) {
        data.addRun(reviewer, pullRequest, `${'T '.repeat(3 - index)} F ?`, createCostFields(1234.5));
      }
    }

    test.each([
      ['at 390 px', 390, 'screen'],
      ['at 900 px', 900, 'screen'],
      ['on A4', PRINT_WIDTH, 'print'],
    ])('no cell is hidden or clipped %s', async (_, width, media) => {
      const page = await openOutput(data, getCommand(names[0], names[1]), { viewport: { width, height: 800 } });
      await page.emulateMedia({ media });
      if (media === 'screen')
        await page.locator('details').evaluateAll((all) => all.map((details) => details.setAttribute('open', '')));
      const clippedCells = await page.locator('td, .value, .name').evaluateAll((cells) =>
        cells
          .filter((cell) => {
            const limit = cell.closest('section, details, figure').getBoundingClientRect().right;
            return (
              !cell.checkVisibility() ||
              cell.scrollWidth > cell.clientWidth + 1 ||
              cell.getBoundingClientRect().right > limit
            );
          })
          .map(({ textContent }) => textContent),
      );
      expect(clippedCells).toEqual([]);
      expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(width);
    });

    test.each(['light', 'dark'])('has no accessibility violation in %s mode', async (colorScheme) => {
      const page = await openOutput(data, getCommand(names[0], names[1]), { colorScheme });
      await page.evaluate(axe.source);
      const { violations } = await page.evaluate(() => window.axe.run());
      expect(violations.map(({ id }) => id)).toEqual([]);
    });
  });
});
