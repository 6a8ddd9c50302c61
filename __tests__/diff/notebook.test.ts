import { expect, test } from 'vitest';
import { elideNotebookImages } from '../../src/diff/notebook.ts';
import { parsePatch } from '../../src/diff/patch.ts';
import { runCliReview, startScriptedModel } from '../review/harness.ts';
import { createRepositoryWithChange } from '../support/git.ts';
import { buildAnswerFinding } from '../support/records.ts';

const IMAGE = Buffer.alloc(160_000, 'plot data').toString('base64');

function formatNotebook(source) {
  const outputs = [{ output_type: 'display_data', data: { 'image/png': `${IMAGE}\n` } }];
  return JSON.stringify({ cells: [{ cell_type: 'code', outputs, source: [source] }], nbformat: 4 }, null, 1);
}

test('the code of a notebook with a 200 KB plot is reviewed, and the elision is recorded', async () => {
  const notebook = formatNotebook('mean = total / 0');
  const line = notebook.split('\n').findIndex((text) => text.includes('total / 0')) + 1;
  const change = createRepositoryWithChange({ 'README.md': 'shop\n' }, { 'sales.ipynb': notebook });
  const model = await startScriptedModel({ findings: [buildAnswerFinding({ path: 'sales.ipynb', line })] });
  const { run, findings, stdout } = await runCliReview(change, model.options);
  expect(run).toMatchObject({ status: 'completed', coverage: [{ state: 'reviewed', reason: 'image data elided' }] });
  expect(findings).toMatchObject([{ anchor: 'added' }]);
  expect(model.requests[0].text).toMatch(new RegExp(`^${line} \\+ *"mean = total / 0"`, 'm'));
  expect(model.requests[0].text.length).toBeLessThan(5000);
  expect(stdout).toContain('image data elided');
});

test.each([
  ['a data URL', 'a.ipynb', JSON.stringify(`<img src="data:image/png;base64,${IMAGE}">`), true],
  ['a string in source code', 'a.ipynb', JSON.stringify(`run({"image/png": "${IMAGE}"})`), false],
  ['another file type', 'a.json', `{"image/png": "${IMAGE}"}`, false],
])('%s in %s', (_name, path, text, isElided) => {
  const [file] = parsePatch(Buffer.from(`diff --git a/${path} b/${path}\n@@ -0,0 +1 @@\n+${text}\n`));
  const sentLine = elideNotebookImages(file).bytes.toString().split('\n')[2].slice(1);
  expect(JSON.stringify(JSON.parse(sentLine)).includes(IMAGE)).toBe(!isElided);
});
