import { describe, expect, test } from 'vitest';
import { buildComparisonDocument } from '../../src/evaluation/render/comparison-document.ts';
import { formatValue } from '../../src/evaluation/render/number-format.ts';
import { renderComparisonPage, renderReportPage } from '../../src/evaluation/render/pages.ts';
import { buildReportDocument } from '../../src/evaluation/render/report-document.ts';
import { renderMarkdown, renderText } from '../../src/render/document.ts';
import {
  createCostFields,
  createDatasetBuilder,
  createPairedDataset,
  createReviewerFields,
  MODEL,
} from '../support/dataset-builder.ts';
import { getVisibleText, listTags, toHtml } from '../support/gfm.ts';

const renderCompactText = (document) => renderText(document).replace(/ +/g, ' ');
const renderComparison = (data, options) => renderCompactText(buildComparisonDocument(data.compareReviewers(options)));
const renderReport = (data, modelLabels) => renderCompactText(buildReportDocument(data.buildReport({}, modelLabels)));

describe('the summary text', () => {
  test('of a verdict has both values, their counts and the interval', () => {
    const text = renderComparison(createPairedDataset(10, 'T T', 'T'));
    expect(text).toContain('a is better than b on confirmed defects per change.');
    expect(text).toMatch(/a has 2.00 and b has 1.00: a difference of \+1.00 \(95% interval: \+0.6\d to \+1.\d\d\)/);
    expect(text).toContain('2.00 (20 in 10) 1.00 (10 in 10)');
  });

  test('of an inconclusive verdict states the required data', () => {
    expect(renderComparison(createPairedDataset(10, 'T', 'F ? ?'))).toContain('reviewset triage --compare a b');
    expect(renderComparison(createPairedDataset(3, 'T', ''))).toMatch(
      /It needs more changes: about \d+ more.* so far there are 3\./,
    );
  });

  test('states the non-inferiority result for the cheaper reviewer', () => {
    const text = renderComparison(createPairedDataset(20, 'T', 'T', createCostFields(1), createCostFields(0.1)), {
      margin: 0.25,
    });
    expect(text).toContain('b, the cheaper one, is at most 0.25 worse than a on confirmed defects per change.');
  });

  test("states whether a model's labels were counted", () => {
    const data = createPairedDataset(1, '?', '');
    data.addLabel(data.ids.a[0], { validity: 'TRUE', author: MODEL });
    expect(renderReport(data)).toContain('unless report or compare has --model-labels: 1 row written by models');
    expect(renderReport(data, true)).toContain('Unconfirmed model labels are counted: judge');
  });
});

describe('zero is not printed for', () => {
  test('unlabelled findings', () => {
    const data = createPairedDataset(10, '?', '?');
    expect(renderComparison(data)).toContain(
      'confirmed defects per change not labelled: up to 1.00 not labelled: up to 1.00 – –',
    );
    for (const output of [
      renderComparison(data),
      renderReport(data),
      renderComparisonPage(data.compareReviewers(), data.readForEvaluation()),
      renderReportPage(data.buildReport(), data.readForEvaluation()),
    ]) {
      expect(output).not.toContain('0.00');
    }
  });

  test('unrated defects or unpriced runs', () => {
    const text = renderComparison(createPairedDataset(10, 'T', 'T'));
    expect(text).toContain('serious defects per change not rated: up to 1.00 not rated: up to 1.00 – –');
    expect(text).toContain('cost per change unknown unknown – –');
  });

  test('the findings of a reviewer that always failed', () => {
    const text = renderReport(createPairedDataset(2, '', '', {}, { status: 'failed' }));
    expect(text).toContain('4 runs: 2 completed, 2 failed (');
    expect(text).toContain(' a 0 0 0 0 0 0 0 0\n b – – – – – – – –\n');
    expect(text).toContain(' b 2 – – – – –\n');
  });

  test('a small non-zero value', () => {
    expect([formatValue(0.001, 'rate'), formatValue(0.9999, 'rate'), formatValue(0.00042, 'usd')]).toEqual([
      '0.1%',
      '>99.9%',
      '$0.00042',
    ]);
  });
});

test.each([
  ['no runs', createDatasetBuilder()],
  ['one change', createPairedDataset(1, 'T', 'F', createCostFields(1), createCostFields(0))],
  ['no findings', createPairedDataset(3, '', '')],
  ['only failures', createPairedDataset(3, '', '', { status: 'failed' }, { status: 'failed' })],
  ['only skips', createPairedDataset(3, '', '', { status: 'skipped' }, { status: 'skipped' })],
])('with %s, no format prints NaN, Infinity, null or undefined', (_, data) => {
  const report = data.buildReport();
  const outputs = [renderReportPage(report, data.readForEvaluation()), renderReport(data)];
  if (report.reviewers.length > 0)
    outputs.push(
      renderComparisonPage(data.compareReviewers({ margin: 1 }), data.readForEvaluation()),
      renderComparison(data, { margin: 1 }),
    );
  for (const output of outputs)
    expect(output.replace(/<script.*/s, '')).not.toMatch(/NaN|Infinity|undefined|null|\[object/);
});

describe('untrusted text is escaped', () => {
  const UNTRUSTED_TEXT = '<img src=x>"\'|[l](//e.example)@team\u001b[2J\n::error::x ##[y]\u202e';
  const [a, b] = [`a${UNTRUSTED_TEXT}`, `b</title></svg><script>${UNTRUSTED_TEXT}`];
  const data = createDatasetBuilder();
  for (const [index, name] of [a, b, a, b].entries()) {
    const [id] = data.addRun(name, 1 + (index >> 1), '?', {
      ...createReviewerFields(name, { [UNTRUSTED_TEXT]: name }),
      ...createCostFields(1),
      findings: [{ path: UNTRUSTED_TEXT, title: name }],
      servedModels: [UNTRUSTED_TEXT + index],
      startedAt: `2027-0${1 + index}-01T00:00:00Z`,
      imported: { source: 'other', url: null, credit: UNTRUSTED_TEXT, failuresRecorded: true },
    });
    data.addLabel(id, { validity: 'TRUE', author: { id: UNTRUSTED_TEXT, kind: 'model' } });
  }
  const getOutput = async (command, format) =>
    (await data.runCli(...command, '--model-labels', '--format', format)).stdout;

  describe.each([[['report']], [['compare', a, b]]])('in command %#', (command) => {
    test('in a terminal', async () => {
      const text = await getOutput(command, 'text');
      expect(text).toContain('<img src=x>');
      expect(text.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e]|##\[/u);
      expect(text).not.toMatch(/^\s*::/m);
    });

    test('in Markdown', async () => {
      const page = toHtml(await getOutput(command, 'markdown'));
      expect(listTags(page).filter((tag) => /^(img|a|script|svg)$/.test(tag))).toEqual([]);
      expect(getVisibleText(page)).toContain('<img src=x>"\'|[l](//e.example)@team');
      expect(page).not.toContain('@team');
    });

    test('in HTML, which loads no external resource', async () => {
      const page = await getOutput(command, 'html');
      expect(listTags(page).filter((tag) => /^(img|script|link)$/.test(tag))).toEqual(['script', 'script']);
      expect(page).toContain('&#60;img src=x&#62;&#34;&#39;');
      expect(page).toContain("default-src 'none'");
      for (const title of ['Did the review run?', 'Quality against cost', 'Trend'])
        expect(page).toContain(`<h2>${title}`);
    });
  });
});

test('Markdown right-aligns numeric columns', () => {
  expect(renderMarkdown(buildComparisonDocument(createPairedDataset(1, 'T', 'T').compareReviewers()))).toContain(
    '| metric | a | b | difference | favours |\n| --- | --: |',
  );
});
