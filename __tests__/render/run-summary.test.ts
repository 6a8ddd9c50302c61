import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseThreadBody, renderThreadBody } from '../../src/render/findings.ts';
import { renderRunSummary } from '../../src/render/run-summary.ts';
import { listTags, toHtml } from '../support/gfm.ts';
import { buildSampleRun } from '../support/records.ts';

const repositoryUrl = 'https://github.com/acme/shop';
const context = {
  repositoryUrl,
  workflowRunUrl: `${repositoryUrl}/run`,
  artifactUrl: `${repositoryUrl}/zip`,
  problems: [],
};
const buildMissedFile = (path) => ({ path, state: 'missed', reason: 'timeout' });

function renderSampleSummary(fields, maxBytes = 64_000) {
  const { run, findings } = buildSampleRun(fields);
  return renderRunSummary(run, findings, context, maxBytes);
}

test.each([
  [{ findings: [{}, {}] }, '2 findings (unconfirmed)'],
  [{}, 'No findings (not a claim of safety)'],
  [
    { status: 'partial', coverage: [buildMissedFile('a')] },
    'Partial review: 1 file missed, nothing reported in the rest',
  ],
  [
    { status: 'partial', coverage: [buildMissedFile('a')], findings: [{}] },
    '1 file missed, 1 finding (unconfirmed) so far',
  ],
  [{ status: 'failed' }, 'Review FAILED: finding count unknown'],
  [{ status: 'cancelled' }, 'Cancelled: finding count unknown'],
  [{ status: 'skipped' }, 'Skipped: nothing was reviewed'],
])('the first line states the outcome of %j', (fields, headline) => {
  const summary = renderSampleSummary(fields);
  expect(summary.split('\n')[0]).toContain(headline);
  if (fields.status) expect(summary).not.toMatch(/no findings|\b0 findings/i);
  if (fields.status) expect(summary).toContain('**What to do:** Raise `timeout-seconds`');
});

test('a finding links to its line at the head, unless its path would leave the commit', () => {
  const paths = ['文档/a b.ts', 'README.md', '../../../other/repo', '\ud800.js'];
  const { run, findings } = buildSampleRun({ findings: paths.map((path) => ({ path })) });
  const html = toHtml(renderRunSummary(run, findings, context, 64_000));
  expect([...html.matchAll(new RegExp(`/blob/${run.headSha}/(.*?)"`, 'g'))].map(([, rest]) => rest)).toEqual([
    '%E6%96%87%E6%A1%A3/a%20b.ts#L2',
    'README.md?plain=1#L2',
    '%EF%BF%BD.js#L2',
  ]);
});

test('untrusted text in every field adds no element', () => {
  const listRenderedTags = (text) => {
    const findings = [{ path: text, title: text, explanation: text, evidence: text }];
    const reason = { code: 'timeout', message: text };
    const fields = { name: text, status: 'partial', findings, reason, servedModels: [text] };
    const html = toHtml(renderSampleSummary({ ...fields, coverage: [{ ...buildMissedFile(text), reason: text }] }));
    return listTags(html).filter((tag) => tag !== 'br');
  };
  expect(listRenderedTags('x | ![a](b)\n# <img src=c>\n``` x y\n<details> www.example.com')).toEqual(
    listRenderedTags('plain'),
  );
});

test('a long summary lists the most severe first and points to the artifact', () => {
  const findings = Array.from({ length: 2000 }, (_, index) => ({ severity: index === 1999 ? 'CRITICAL' : 'MINOR' }));
  const summary = renderSampleSummary({ findings });
  expect(summary).toContain('2,000 findings (unconfirmed)');
  expect(summary).toMatch(/1 critical · 🟡 1,999 minor\n\n(####|> \[!NOTE\]\n.*\n\n-) 🔴 CRITICAL/);
  expect(summary).toMatch(/Shortened to fit.*not listed.*\[artifact\]/);
});

test('an oversized finding does not displace the text of the others', () => {
  const summary = renderSampleSummary({
    findings: [{ explanation: 'x'.repeat(99_000) }, { explanation: 'Short and useful.' }],
  });
  expect(summary).toContain('Short and useful.');
  expect(summary).toContain('the text of 1 finding is left out');
});

test('no summary or thread exceeds its size limit', () => {
  const text = fc
    .tuple(fc.constantFrom('|', '語', '`', '@a', 'a\n', '<!--'), fc.constantFrom(1, 40, 900, 20_000))
    .map(([unit, times]) => unit.repeat(times));
  const property = fc.property(text, text, fc.constantFrom(1, 20, 150), (name, prose, length) => {
    const { run, findings } = buildSampleRun({
      name: name.slice(0, 200),
      status: 'partial',
      reason: { code: 'timeout', message: prose },
      servedModels: [name, name, name, name],
      coverage: Array.from({ length }, () => buildMissedFile(name)),
      findings: Array.from({ length }, () => ({ path: name, title: name, explanation: prose, evidence: prose })),
    });
    const summary = renderRunSummary(run, findings, { ...context, problems: [prose, prose] }, 64_000);
    expect(Buffer.byteLength(summary)).toBeLessThanOrEqual(64_000);
    expect(renderThreadBody(findings[0], run.reviewer.name).length).toBeLessThan(65_000);
  });
  fc.assert(property, { numRuns: 25 });
});

test('parseThreadBody recovers the title and explanation', () => {
  const [finding] = buildSampleRun({ findings: [{}] }).findings;
  const { title, explanation } = parseThreadBody(`<!-- marker -->\n${renderThreadBody(finding, 'alpha')}`);
  expect([title, explanation.trim()]).toEqual([finding.title, finding.explanation]);
});
