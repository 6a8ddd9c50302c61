// Checks the import on real comments, which are not part of the project.
import { readFileSync } from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { openDataset } from '../../src/dataset/index.ts';
import { importDump } from '../../src/importers/review-bots/import-dump.ts';
import { findParser } from '../../src/importers/review-bots/parsers/registry.ts';
import { groupBy } from '../../src/util/collections.ts';
import { createJsonDirectory } from '../support/published-sets.ts';
import { createScratchDirectory } from '../support/scratch.ts';

if (!process.env.REVIEWSET_BENCHMARKS) throw new Error('Set REVIEWSET_BENCHMARKS to a directory beside review-bots/.');
const readJson = (name) =>
  JSON.parse(readFileSync(path.join(process.env.REVIEWSET_BENCHMARKS, '../review-bots', name), 'utf8'));
const rows = readJson('comments.json');
const dumps = [...groupBy(rows, ({ source }) => `${source.repository}/${source.path}`).values()];
const source = createJsonDirectory(
  Object.fromEntries(dumps.map((dump, index) => [`${index}.json`, dump.map(({ data }) => data)])),
);
const dataset = openDataset(createScratchDirectory());
importDump(dataset, source, () => {});
const { runs } = dataset.readLabelledRuns();
const findings = runs.flatMap(({ run, findings }) =>
  findings.map(({ finding }) => ({ ...finding, name: run.reviewer.name })),
);

test('every thread is imported once, at its original commit and line', () => {
  const threads = rows.filter(({ kind, data }) => kind === 'review-comment' && !data.in_reply_to_id);
  const expected = new Set(
    threads.map(({ data }) => [data.html_url, data.original_commit_id, data.path, data.original_line].join()),
  );
  const imported = findings.filter((finding) => finding.source.key.startsWith('thread:'));
  expect(
    imported.map((finding) => [finding.source.url, finding.headSha, finding.path, finding.line].join()).sort(),
  ).toEqual([...expected].sort());
});

test.each(readJson('stated-counts.json'))('$bot review $reviewId has its stated counts', (stated) => {
  const { data } = rows.find((row) => row.data.id === stated.reviewId);
  const parser = findParser(data.user ?? data.author);
  const { statedInlineCount, sections = [] } = parser.parsePost(data.body);
  const countedSections = Object.entries(stated.statedSections).filter(
    ([name]) => !/^(Duplicate|Additional)/.test(name),
  );
  expect(statedInlineCount).toBe(stated.statedInline);
  expect(sections.map((section) => section.findings.length)).toEqual(countedSections.map(([, count]) => count));
  // Greptile's other findings are in an issue comment, and the first Copilot review names no pull request.
  if (stated.inlineInThisFile < stated.statedInline && parser.name === 'copilot') return;
  const isComplete = stated.inlineInThisFile === stated.statedInline || parser.name === 'greptile';
  const { run } = runs.find(
    ({ run }) => run.reviewer.name === parser.name && run.headSha === (data.commit_id ?? data.commit.oid),
  );
  expect(run.status).toBe(isComplete ? 'completed' : 'partial');
  if (isComplete)
    expect(run.findingCount).toBe(countedSections.reduce((total, [, count]) => total + count, stated.statedInline));
});

test('no finding contains its own brand, an agent prompt or markup', () => {
  const boilerplate =
    /<!--|<\/?(details|summary|picture|sub)>|Prompt (for AI|To Fix)|Committable suggestion|Addressed in|React with/;
  const leaks = findings.filter(({ name, title, explanation }) => {
    const text = `${title}\n${explanation}`;
    const brand = name.split('-')[0];
    return boilerplate.test(text) || (brand !== 'github' && new RegExp(`\\b${brand}\\b`, 'i').test(text));
  });
  expect(leaks).toEqual([]);
});

test('a second import adds nothing', () => {
  expect(importDump(dataset, source, () => {}).added).toEqual({ runs: 0, revisions: 0, findings: 0, signals: 0 });
});
