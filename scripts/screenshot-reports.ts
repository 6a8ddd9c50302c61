// Redraws the pictures in README.md and docs/comparing.md. Run `npm run demo` first, and pngquant afterwards.
import { pathToFileURL } from 'node:url';
import { launchChromium } from '../__tests__/support/triage-page.ts';

const WIDTH = 1100;
/** Each picture ends below the first element that matches `selector`. */
const PICTURES = [
  { pageName: 'report', imageName: 'ranking', selector: 'section:has(table)' },
  { pageName: 'comparison', imageName: 'comparison', selector: '.plots' },
];

const browser = await launchChromium();
try {
  const page = await browser.newPage({ viewport: { width: WIDTH, height: 2000 } });
  for (const { pageName, imageName, selector } of PICTURES) {
    await page.goto(pathToFileURL(`.reviewset-demo/${pageName}.html`).href);
    // The next step names the dataset by its absolute path.
    await page.locator('section', { hasText: '--dataset' }).evaluateAll((sections) => {
      for (const section of sections) section.remove();
    });
    const { y, height } = await page.locator(selector).first().boundingBox();
    await page.screenshot({
      path: `docs/images/${imageName}.png`,
      clip: { x: 0, y: 0, width: WIDTH, height: y + height + 12 },
    });
  }
} finally {
  await browser.close();
}
