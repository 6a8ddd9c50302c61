import { expect, test } from 'vitest';
import { writeBatch } from '../../src/dataset/batches.ts';
import { createDatasetBuilder } from '../support/dataset-builder.ts';
import { HOSTILE_TEXT, useBrowser } from './harness.ts';

const openPage = useBrowser();
const COMMENT_URL = 'https://github.test/acme/shop/pull/1#discussion_r77';

/** One imported comment with every outcome signal, on a commit whose diff is not stored. */
function createImportedDataset() {
  const builder = createDatasetBuilder();
  const hunk = `@@ -10,1 +10,2 @@\n const total = 0;\n+render('${HOSTILE_TEXT}');`;
  const source = { key: 'thread:77', url: COMMENT_URL, severity: 'Trivial', isNitpick: true, startLine: null, hunk };
  const finding = { title: 'Unescaped markup', path: 'src/view.ts', line: 11, source };
  const [findingId] = builder.addRun('examplebot', 1, '?', { patch: null, findings: [finding] });
  const replies = [
    { author: 'colleague', isBot: false, text: `Good catch. ${HOSTILE_TEXT}` },
    { author: 'examplebot', isBot: true, text: 'Thanks for confirming!' },
  ];
  const signals = { addressed: true, resolved: true, linesChanged: true, reactions: { up: 2, down: 0 }, replies };
  writeBatch(builder.dataset, 'signals', [{ schemaVersion: 1, at: '2027-01-01T10:00:00Z', findingId, ...signals }]);
  return builder.dataset;
}

test("shows signals as evidence and the comment's hunk, and nothing that identifies the reviewer", async () => {
  const { page, server, expectText, captureScreenshots } = await openPage(createImportedDataset());
  await expectText('.signals', 'Lines changed afterwards · Thread resolved · Reactions: 2 up, 0 down');
  await expectText('.signals blockquote', `Reply: Good catch. ${HOSTILE_TEXT}`);
  await expectText('.diff', 'This is the hunk of the comment');
  await expectText('tr[aria-current]', HOSTILE_TEXT);
  await expectText('.progress', '0 of 1 labelled');
  expect(await page.locator('main :is(img, script)').count()).toBe(0);
  expect(await page.locator('main a').getAttribute('href')).toMatch(/\/acme\/shop\/blob\/\w{40}\/src\/view\.ts#L11$/);
  await captureScreenshots('signals');
  const change = await server.callApi('change', { change: (await server.callApi('queue')).changes[0].id });
  expect(JSON.stringify(change)).not.toMatch(
    /examplebot|colleague|confirming|addressed|discussion|thread:|Trivial|nitpick/i,
  );
});

test('--reveal adds the link, the nitpick tag and the replies of the bot', async () => {
  const { page, expectText } = await openPage(createImportedDataset(), { args: ['--reveal'] });
  await expectText('article .source a', 'nitpick');
  expect(await page.locator('article .source a').getAttribute('href')).toBe(COMMENT_URL);
  await expectText('.signals', 'Marked as addressed by the reviewer');
  await expectText('.signals', 'examplebot: Thanks for confirming!');
});
