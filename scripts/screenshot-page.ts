// Redraws the pictures in docs/triage.md from synthetic findings. Run `npm run bundle` first, and pngquant afterwards.

import { storeSampleRun } from '../__tests__/support/records.ts';
import { buildLabelRow, createShopDataset, INJECTION, LAST_ITEM, ROUNDING } from '../__tests__/support/shop-dataset.ts';
import { launchChromium, startTriage } from '../__tests__/support/triage-page.ts';
import { writeBatch } from '../src/dataset/batches.ts';

const { dataset, addLabel, injection } = createShopDataset();
addLabel('maintainer', injection, { validity: 'TRUE' });
for (let pullRequest = 2; pullRequest <= 14; pullRequest++) {
  const reported = [ROUNDING, INJECTION, LAST_ITEM].slice(0, 1 + (pullRequest % 3));
  const { findings } = storeSampleRun(dataset, { pullRequest, findings: reported });
  const validity = ['TRUE', 'FALSE', 'TRUE', 'UNCERTAIN'][pullRequest % 4];
  const rows = findings.slice(1).map(({ findingId }) => buildLabelRow('maintainer', findingId, { validity }));
  writeBatch(dataset, 'triage', rows);
}

const server = await startTriage(dataset);
const browser = await launchChromium();
try {
  for (const colorScheme of ['light', 'dark'] as const) {
    const page = await browser.newPage({ colorScheme, viewport: { width: 1440, height: 820 } });
    await page.goto(server.url);
    await page.getByRole('button', { name: /#1 at/ }).click();
    await page.mouse.move(0, 0);
    await page.locator('.hljs-keyword').first().waitFor();
    await page.screenshot({ path: `docs/images/triage-${colorScheme}.png` });
  }
} finally {
  await browser.close();
  await server.stop();
}
