import { writeFileSync } from 'node:fs';
import path from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { readPriceFile } from '../../src/evaluation/price-file.ts';
import { groupIntoTiers } from '../../src/evaluation/ranking.ts';
import { buildReportDocument } from '../../src/evaluation/render/report-document.ts';
import { buildReport } from '../../src/evaluation/report.ts';
import { applySubscriptions } from '../../src/evaluation/subscriptions.ts';
import {
  createCostFields,
  createDatasetBuilder,
  createPairedDataset,
  createRange,
} from '../support/dataset-builder.ts';
import { createScratchDirectory } from '../support/scratch.ts';

/** `getLabels(name, pullRequest)` returns label codes, or null for no run. */
function createReviewers(names, size, getLabels) {
  const data = createDatasetBuilder();
  for (const pullRequest of createRange(size)) {
    for (const name of names) {
      const labels = getLabels(name, pullRequest);
      if (labels !== null) data.addRun(name, pullRequest, labels);
    }
  }
  return data;
}

const linkDefects = (count) =>
  createRange(count)
    .map((index) => `T:d${index}`)
    .join(' ');

describe('the ranking', () => {
  test('of 12 reviewers is in tiers, best first, and fits one screen', async () => {
    const names = [...'abcdefghijkl'];
    // The size of a change varies more than the reviewers do, so only paired differences separate them.
    const data = createReviewers(names, 16, (name, pullRequest) =>
      linkDefects((pullRequest % 2) * 4 + (name === 'l' ? 2 : Number('jk'.includes(name)))),
    );
    const { ranking, tiers, reviewers } = data.buildReport();
    expect(tiers).toEqual([['l'], ['j', 'k'], names.slice(0, 9)]);
    expect(ranking.slice(0, 2)).toEqual([
      { id: 'l', betterThan: [...'jkabcdefghi'] },
      { id: 'j', betterThan: names.slice(0, 9) },
    ]);
    expect(reviewers[11].defectsPerChange.low).toBeLessThan(reviewers[0].defectsPerChange.high);
    const lines = (await data.runCli('report')).stdout.trimEnd().split('\n');
    expect(lines[0]).toBe('l is better than all 11 others on confirmed defects per change.');
    expect(
      lines.reduce((rowCount, line) => rowCount + Math.max(1, Math.ceil(line.length / 80)), 0),
    ).toBeLessThanOrEqual(24);
  });

  test('corrects for the number of pairs', () => {
    const getLabels = (name, pullRequest) => (name === 'a' && pullRequest <= 8 ? 'T' : '');
    expect(createReviewers(['a', 'b'], 24, getLabels).buildReport().ranking[0].betterThan).toEqual(['b']);
    expect(createReviewers([...'abcdefghijkl'], 24, getLabels).buildReport().tiers).toHaveLength(1);
  });

  test('does not favour a reviewer that saw only the changes with many defects', () => {
    const data = createReviewers(['narrow', 'wide'], 30, (name, pullRequest) => {
      if (pullRequest > 10) return name === 'wide' ? '' : null;
      return linkDefects(name === 'wide' ? 3 : 2);
    });
    expect(data.buildReport().tiers).toEqual([['wide'], ['narrow']]);
  });

  test('lists a reviewer without shared changes last, in no tier', () => {
    const data = createPairedDataset(10, 'T', '');
    data.addRun('alone', 99, 'T T T');
    const report = data.buildReport();
    expect(report.ranking.map(({ id }) => id)).toEqual(['a', 'b', 'alone']);
    expect(report.tiers).toEqual([['a'], ['b']]);
    expect(report.reviewers[1]).toMatchObject({ id: 'alone', uniqueDefects: null });
    expect(buildReportDocument(report).headline).toBe(
      'a is better than b on confirmed defects per change. Not ranked: alone.',
    );
  });

  test('has no tier for an unbeaten reviewer whose runs all failed', () => {
    const data = createPairedDataset(3, 'T', 'T');
    for (const pullRequest of createRange(3)) data.addRun('broken', pullRequest, '', { status: 'failed' });
    expect(data.buildReport().tiers).toEqual([['a', 'b']]);
  });

  test('is absent while findings are unlabelled', () => {
    const report = createPairedDataset(10, '? ?', '?').buildReport();
    expect(report.tiers).toEqual([]);
    expect(buildReportDocument(report).headline).toMatch(/^No ranking .* too few findings are labelled/);
  });

  test('puts the lowest value first on a metric where lower is better', () => {
    const dataset = createPairedDataset(10, 'F F', '').readForEvaluation();
    expect(buildReport(dataset, {}, 'false-findings').tiers).toEqual([['b'], ['a']]);
  });

  test('has tiers that agree with any acyclic wins, and terminates on a cycle', () => {
    const ids = [...'abcdef'];
    const indexes = fc.uniqueArray(fc.nat(5), { minLength: 2, maxLength: 2 });
    const checkTiers = (pairs) => {
      const wins = pairs.map((pair) => ({ winner: ids[Math.max(...pair)], loser: ids[Math.min(...pair)] }));
      const tiers = groupIntoTiers(ids, wins);
      const getTier = (id) => tiers.findIndex((tier) => tier.includes(id));
      expect(tiers.flat().sort()).toEqual(ids);
      for (const { winner, loser } of wins) expect(getTier(winner)).toBeLessThan(getTier(loser));
    };
    fc.assert(fc.property(fc.array(indexes), checkTiers), { seed: 1 });
    const cycle = ['ab', 'bc', 'ca'].map(([winner, loser]) => ({ winner, loser }));
    expect(groupIntoTiers([...'abc'], cycle)).toEqual([[...'abc']]);
  });
});

test('a reviewer has its unique defects and its cost per confirmed defect', () => {
  const report = createPairedDataset(4, 'T:d1 T:d2', 'T:d1', createCostFields(3), createCostFields(1)).buildReport();
  expect(report.reviewers.map(({ uniqueDefects }) => uniqueDefects.length)).toEqual([4, 0]);
  expect(report.reviewers.map(({ costPerDefect }) => costPerDefect.value)).toEqual([1.5, 1]);
  expect(createPairedDataset(4, '?', '', createCostFields(3)).buildReport().reviewers[0].costPerDefect).toBeNull();
});

describe('a subscription', () => {
  function writePrices(text) {
    const file = path.join(createScratchDirectory(), 'prices.yml');
    writeFileSync(file, text);
    return file;
  }

  async function priceRuns(text, startTimes, filter = {}) {
    const data = createDatasetBuilder();
    for (const [index, startedAt] of startTimes.entries()) data.addRun('Bot', index + 1, 'T:d1 T:d2', { startedAt });
    const dataset = data.readForEvaluation();
    const warnings = applySubscriptions(dataset, (await readPriceFile(writePrices(text))).subscriptions);
    return { ...buildReport(dataset, filter).reviewers[0], warnings };
  }

  const ONE_WEEK = ['2027-01-28T00:00:00Z', '2027-02-03T00:00:00Z'];

  test('costs at least one month', async () => {
    expect(await priceRuns('bot: {monthly: $100}', ONE_WEEK)).toMatchObject({
      cost: { totalUsd: 100 },
      costPerDefect: { value: 25 },
    });
  });

  test('is prorated over the period of the runs', async () => {
    const { cost } = await priceRuns('bot: {monthly: 100}', ['2026-01-01T00:00:00Z', '2027-01-01T00:00:00Z']);
    expect(cost.totalUsd).toBeCloseTo(1200, -1);
  });

  test('gives a run the same cost under any filter', async () => {
    expect((await priceRuns('bot: {monthly: 100}', ONE_WEEK, { 'pull-request': 1 })).cost.totalUsd).toBe(50);
  });

  test('needs `reviews` if the runs have no dates', async () => {
    expect(await priceRuns('bot: {monthly: 100}', [null])).toMatchObject({
      costPerDefect: null,
      warnings: [expect.stringContaining('reviews: 100')],
    });
    expect((await priceRuns('bot: {monthly: 100, reviews: 50}', [null])).costPerDefect.value).toBe(1);
  });

  test('warns about an unknown reviewer', async () => {
    expect((await priceRuns('bott: {monthly: 100}', ONE_WEEK)).warnings).toEqual([expect.stringContaining('"bott"')]);
  });

  test.each([
    ['bot: {monthly: -1}', 'expected a number'],
    ['bot: {monthly: 1, reviews: 0}', '0 for reviews'],
    ['bot: {monthly: 1, input: 2}', 'only monthly and reviews'],
  ])('%s is refused', async (text, message) => {
    await expect(readPriceFile(writePrices(text))).rejects.toThrow(message);
  });

  test('is read by report --prices', async () => {
    const { stdout } = await createPairedDataset(2, 'T', 'T').runCli(
      'report',
      '--prices',
      writePrices('a: {monthly: 30}'),
    );
    expect(stdout).toMatch(/ a .* \$15\.00\n.* b .* unknown\n/);
  });
});
