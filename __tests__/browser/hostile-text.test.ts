import { expect, test } from 'vitest';
import { writeBatch } from '../../src/dataset/batches.ts';
import { buildNewDefect } from '../../src/labels/defects.ts';
import { storeSampleRun } from '../support/records.ts';
import { createScratchDirectory } from '../support/scratch.ts';
import { buildLabelRow, buildPatch } from '../support/shop-dataset.ts';
import { useBrowser } from './harness.ts';

const openPage = useBrowser();
const buildMarkup = (field) =>
  `${field}'></textarea><img class=planted src=x onerror=alert(1)><script>alert(1)</script>&lt;`;
const buildHostileText = (field) =>
  `${buildMarkup(field)} "[link](javascript:alert(1)) \u202e\u001b[2J ${'W'.repeat(400)}`;

function createHostileDataset() {
  const dataset = createScratchDirectory();
  const path = `${buildMarkup('path')}.html`;
  const finding = {
    path,
    line: 1,
    ...Object.fromEntries(['title', 'evidence'].map((item) => [item, buildHostileText(item)])),
  };
  finding.explanation = `${buildHostileText('explanation')}\n\`${buildMarkup('inline')}\`\n\`\`\`html\n${buildMarkup('block')}\n\`\`\``;
  const patch = buildPatch(path, [`+${buildHostileText('code')}`]);
  const { run, findings } = storeSampleRun(dataset, {
    name: buildHostileText('reviewer'),
    repository: buildHostileText('repository'),
    patch,
    findings: [finding],
  });
  const details = {
    path,
    line: 1,
    title: buildHostileText('defect'),
    description: buildHostileText('description'),
    severity: null,
  };
  const defect = buildNewDefect(
    { ...run, url: null },
    { ...details, origin: 'independent' },
    { id: 'a', kind: 'human' },
  );
  writeBatch(dataset, 'defects', [defect]);
  const [{ findingId }] = findings;
  writeBatch(dataset, 'triage', [
    buildLabelRow(buildHostileText('author'), findingId, {
      action: 'PLANNED',
      evidence: buildHostileText('why'),
      defectIds: [buildHostileText('id')],
    }),
    buildLabelRow('other', findingId, { action: 'ACCEPTED', defectIds: [defect.defectId] }),
  ]);
  return dataset;
}

test.each([1440, 390])('hostile text in every field is escaped, and does not overflow at width %i', async (width) => {
  const options = { args: ['--reveal', '--author', buildHostileText('me')], viewport: { width, height: 820 } };
  const { page, getText, expectText, pressKeys, openDialog, insertText, submitDialog } = await openPage(
    createHostileDataset(),
    options,
  );
  async function expectEscaped() {
    expect(await page.locator('.planted, body script, a:not([href="#findings"], [href="#overview"])').count()).toBe(0);
    expect((await getText('body')).includes('\u202e')).toBe(false);
    const overflowing = await page.$$eval('html, dialog, .cards, .code', (all) =>
      all.filter((item) => item.scrollWidth > item.clientWidth).map((item) => `${item.tagName} ${item.className}`),
    );
    expect(overflowing).toEqual([]);
  }
  await expectText('.code .hljs-name', 'img');
  const shown = await getText('body');
  const fields = 'path title explanation inline block evidence code reviewer repository defect author why id me';
  for (const field of fields.split(' ')) expect(shown).toContain(buildMarkup(field));
  await expectEscaped();
  for (const key of ['l', 's', 'm', 'i']) {
    await openDialog(key);
    await expectEscaped();
    await pressKeys('Escape');
  }
  await openDialog('e');
  await insertText(buildHostileText('typed'));
  await submitDialog();
  await expectText('.opinions', buildMarkup('typed'));
  await expectEscaped();
  await pressKeys('/');
  await insertText(buildMarkup('search'));
  await pressKeys('Enter');
  await expectText('main h2', buildMarkup('search'));
  await expectEscaped();
});
