import axe from 'axe-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { launchChromium, startTriage } from '../support/triage-page.ts';

export const HOSTILE_TEXT = '<img src=x onerror=alert(1)><script>alert(2)</script>[a](javascript:alert(3))';

/** If SCREENSHOT_DIRECTORY is set, saves the page there in light, in dark and at a width of 390 px. */
async function captureScreenshots(page, name) {
  const directory = process.env.SCREENSHOT_DIRECTORY;
  if (!directory) return;
  const viewport = page.viewportSize();
  for (const colorScheme of ['dark', 'light']) {
    await page.emulateMedia({ colorScheme });
    await page.screenshot({ path: `${directory}/${name}-${colorScheme}.png` });
  }
  await page.setViewportSize({ width: 390, height: 1200 });
  await page.screenshot({ path: `${directory}/${name}-narrow.png` });
  await page.setViewportSize(viewport);
}

/** The accessibility violations that axe finds on `page`. */
export async function listViolations(page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate('axe.run({ preload: false, resultTypes: ["violations"] })');
  return violations.flatMap(({ id, nodes }) =>
    nodes.map(({ target, failureSummary }) => `${id} ${target} ${failureSummary}`),
  );
}

/** Polls `read` until the chained assertion passes, for at most 30 s. */
export const waitUntil = (read) => expect.poll(read, { timeout: 30_000, interval: 20 });

/** Starts one Chromium per test file. Returns a function that opens the triage page of a dataset. */
export function useBrowser() {
  let browser = null;
  beforeAll(async () => {
    browser = await launchChromium();
  });
  afterAll(() => browser?.close());
  return (dataset, options) => openPage(browser, dataset, options);
}

/** A request to another URL is aborted and fails the test, as does a page error. */
async function openPage(browser, dataset, { args = [], ...options } = {}) {
  const server = await startTriage(dataset, args);
  const context = await browser.newContext({ viewport: { width: 1440, height: 820 }, ...options });
  const pageErrors = [];
  onTestFinished(async () => {
    await context.close();
    await server.stop();
    expect(pageErrors).toEqual([]);
  });
  await context.route(
    (url) => !url.href.startsWith(server.url),
    (route) => pageErrors.push(route.request().url()) && route.abort(),
  );
  const openTab = () => openTabIn(context, server, pageErrors);
  return { ...(await openTab()), openTab };
}

async function openTabIn(context, server, pageErrors) {
  const page = await context.newPage();
  page.on('pageerror', (error) => pageErrors.push(error.message));
  page.on('dialog', (dialog) => pageErrors.push(dialog.message()) && dialog.dismiss());
  page.on('console', (message) => /Content Security|Trusted/.test(message.text()) && pageErrors.push(message.text()));
  await page.goto(server.url);
  await page.locator('main').waitFor();

  const getText = async (selector) => (await page.locator(selector).allTextContents()).join('\n');
  const expectText = (selector, text) => waitUntil(() => getText(selector)).toContain(text);
  const waitUntilIdle = () => waitUntil(() => page.evaluate(() => document.body.ariaBusy)).toBe('false');
  /** Waits for idle after each key, because the page drops a label command for a finding that it has not rendered. */
  const pressKeys = async (...keys) => {
    for (const key of keys) {
      await page.keyboard.press(key);
      await waitUntilIdle();
    }
  };
  /** Presses the key that opens a dialog, and waits for it. */
  const openDialog = async (key) => {
    await pressKeys(key);
    await page.getByRole('dialog').waitFor();
  };
  const submitDialog = async () => {
    await pressKeys('Enter');
    await page.getByRole('dialog').waitFor({ state: 'detached' });
  };
  const insertText = (text) => page.keyboard.insertText(text);
  const expectCurrentFinding = (text) => expectText('article[aria-current=true]', text);
  const expectStatus = (text) => expectText('[role=status]', text);
  return {
    page,
    server,
    getText,
    expectText,
    pressKeys,
    openDialog,
    submitDialog,
    insertText,
    expectCurrentFinding,
    expectStatus,
    waitUntilIdle,
    captureScreenshots: (name) => captureScreenshots(page, name),
  };
}
