// A label or a prediction on any revision of an imported run applies to all of its revisions.
import { readFileSync } from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { selectChanges } from '../../../src/dataset/filter.ts';
import { openDataset } from '../../../src/dataset/index.ts';
import { parseReviews } from '../../../src/importers/review-bots/build-runs.ts';
import { ReviewStore } from '../../../src/importers/review-bots/store-runs.ts';
import { listPredictions } from '../../../src/labels/predictions.ts';
import { runCli } from '../../support/bundle.ts';
import { storeSampleRun } from '../../support/records.ts';
import { BASE, createBot, createHistory, createReviewComment, FIRST } from '../../support/review-history.ts';
import { createScratchDirectory } from '../../support/scratch.ts';

const PATCH = 'diff --git a/src/cart.js b/src/cart.js\n--- a/src/cart.js\n+++ b/src/cart.js\n@@ -11,0 +12 @@\n+total\n';
const HUMAN = { id: 'maintainer', kind: 'human' };

/** A dataset with one imported finding. `importComments` with a larger count stores the next revision. */
function createScenario() {
  const cwd = createScratchDirectory();
  const dataset = openDataset(path.join(cwd, '.reviewset'));
  const listCurrentFindings = () =>
    selectChanges(dataset.readLabelledRuns().changes, { reviewer: ['bugbot'] }).flatMap(({ runs }) =>
      runs.flatMap(({ findings }) => findings),
    );
  function importComments(count, diff = undefined) {
    const reviewComments = Array.from({ length: count }, (_, index) =>
      createReviewComment(index + 1, createBot('cursor'), `Defect ${index + 1}.`),
    );
    const { runs } = parseReviews(createHistory({ reviewComments }));
    new ReviewStore(dataset).addRuns(runs.map((run) => ({ ...run, diff })));
    return listCurrentFindings()[0].finding.findingId;
  }
  const addLabel = (findingId, day, fields) =>
    dataset.addLabels([{ schemaVersion: 1, findingId, author: HUMAN, at: `2026-04-0${day}T00:00:00Z`, ...fields }]);
  return { cwd, dataset, listCurrentFindings, importComments, addLabel, originalId: importComments(1) };
}

test('a label that is retracted on the latest revision is not inherited from an earlier one', () => {
  const { listCurrentFindings, importComments, addLabel, originalId } = createScenario();
  addLabel(originalId, 1, { validity: 'TRUE' });
  addLabel(importComments(2), 2, { validity: null });
  expect(listCurrentFindings().map(({ label }) => label.validity)).toEqual([null, null]);
});

test('an edit of the latest revision sees the rows and predictions of earlier ones', () => {
  const { dataset, importComments, addLabel, originalId } = createScenario();
  addLabel(originalId, 1, { validity: 'TRUE' });
  addLabel(originalId, 2, { validity: 'FALSE', author: { id: 'judge', kind: 'model' }, source: 'judge' });
  const latestId = importComments(2);
  const labelled = dataset.readLabelledRuns();
  expect(labelled.rowsByFinding.get(latestId)).toMatchObject([{ validity: 'TRUE' }]);
  expect(listPredictions(labelled, latestId)).toMatchObject([{ model: 'judge', validity: 'FALSE' }]);
});

test('a revision without a diff is superseded when another run of its commit has another merge base', () => {
  const { dataset, listCurrentFindings, importComments } = createScenario();
  const change = { repository: 'acme/shop', pullRequest: 7, baseSha: BASE, headSha: FIRST };
  const runId = '00000000-0000-7000-8000-000000000000';
  storeSampleRun(dataset.directory, { ...change, runId, diffBaseSha: 'c'.repeat(40), patch: PATCH });
  importComments(1, { diffBaseSha: BASE, patch: Buffer.from(PATCH) });
  expect(listCurrentFindings()).toHaveLength(1);
});

test('report and export count each finding once, with its label', async () => {
  const { cwd, importComments, addLabel, originalId } = createScenario();
  addLabel(originalId, 1, { validity: 'TRUE' });
  addLabel(importComments(2), 2, { validity: 'FALSE' });
  importComments(3);
  const runCommand = (...args) => runCli([...args, '--json'], { cwd });
  expect((await runCommand('report')).json().reviewers).toMatchObject([
    { runs: { total: 1 }, findings: { total: 3, true: 0, false: 1, inherited: 0, pending: 2 } },
  ]);
  await runCommand('export', 'ndjson');
  const lines = readFileSync(path.join(cwd, 'reviewset-export/findings.ndjson'), 'utf8').trim().split('\n');
  expect(lines.map((line) => JSON.parse(line).validity)).toEqual(['FALSE', null, null]);
});
