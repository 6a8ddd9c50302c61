// Regression tests for values and verdicts that the data did not support.
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { formatVerdict, formatVerdictDetails } from '../../src/evaluation/render/verdict-text.ts';
import { extractRunId } from '../../src/records/ids.ts';
import {
  createCostFields,
  createDatasetBuilder,
  createPairedDataset,
  createRange,
} from '../support/dataset-builder.ts';

const getRunDirectory = ({ dataset }, findingId) => path.join(dataset, 'runs', extractRunId(findingId));

test('a reviewer does not win on false findings by failing', () => {
  const data = createPairedDataset(12, '', 'T F F', { status: 'failed' });
  const result = data.compareReviewers({ metric: 'false-findings', margin: 0.1 });
  expect(result).toMatchObject({ verdict: 'inconclusive', restsOnFailures: true, margin: { a: 'inconclusive' } });
  expect(formatVerdict(result)).toContain('may come from runs that failed');
  expect(data.compareReviewers()).toMatchObject({
    verdict: 'b',
    metrics: { 'false-findings': { verdict: 'inconclusive' } },
  });
});

test('a lead in false findings holds despite a failure if completed runs show it too', () => {
  const data = createPairedDataset(12, 'T', 'T F F');
  data.addRun('a', 13, '', { status: 'failed' });
  data.addRun('b', 13, 'T F F');
  expect(data.compareReviewers({ metric: 'false-findings' })).toMatchObject({ verdict: 'a', restsOnFailures: false });
});

test('changes on which both scored zero do not establish non-inferiority', () => {
  expect(createPairedDataset(12, '', 'F').compareReviewers({ margin: 0.5 }).margin).toMatchObject({
    a: 'inconclusive',
    b: 'inconclusive',
  });
});

test('a user-chosen defect id and its severity are scoped to one commit', () => {
  const data = createDatasetBuilder();
  const [[first]] = createRange(3).map((pullRequest) => data.addRun('a', pullRequest, 'T:1 T:1'));
  data.addLabel(first, { severity: 'CRITICAL' });
  expect(data.buildReport().reviewers[0].defects).toMatchObject({ confirmed: 3, serious: 1, unrated: 2 });
});

test('a copied run is counted once', () => {
  const data = createDatasetBuilder();
  const directory = getRunDirectory(data, data.addRun('a', 1, 'T')[0]);
  cpSync(directory, `${directory} copy`, { recursive: true });
  expect(data.buildReport()).toMatchObject({ damagedRecordCount: 1, reviewers: [{ runs: { total: 1 } }] });
});

test("findings under another run's ids are skipped, not given its labels", () => {
  const data = createDatasetBuilder();
  const [from, to] = ['T', 'F'].map((label) =>
    path.join(getRunDirectory(data, data.addRun('a', 1, label)[0]), 'findings.ndjson'),
  );
  writeFileSync(to, readFileSync(from));
  expect(data.buildReport()).toMatchObject({ damagedRecordCount: 1, reviewers: [{ findings: { total: 1, true: 1 } }] });
});

test('cost is compared only on changes with a cost for both reviewers', () => {
  const data = createPairedDataset(8, 'T', 'T', createCostFields(0.2), createCostFields(0.1));
  data.addRun('a', 9, 'T', createCostFields(5));
  data.addRun('b', 9, '', { status: 'failed' });
  expect(formatVerdictDetails(data.compareReviewers({ metric: 'cost' }))[0]).toMatch(
    /^On 8 of 9 shared changes, a has \$0.20 /,
  );
});

test('an unknown --suite exits 2 and lists the existing suites', async () => {
  const data = createDatasetBuilder();
  data.addRun('a', 1, 'T', { replay: { suite: 'nightly', round: 'r1', case: 'one', repeat: 1 } });
  const { code, stderr } = await data.runCli('report', '--suite', 'nightly.yml');
  expect([code, stderr]).toEqual([2, expect.stringContaining('The suites are: nightly.')]);
});
