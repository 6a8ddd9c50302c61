// fixtures/dataset-extended has the records that were added after release 1.0.0. The CLI stored it, from a mock GitHub,
// scripted models and made-up labels. It must never be edited.
import { expect, test } from 'vitest';
import { openDataset } from '../../src/dataset/index.ts';
import { listPredictions } from '../../src/labels/predictions.ts';
import { listCandidates } from '../../src/mining/candidates.ts';
import { getProjectPath, runCli } from '../support/bundle.ts';
import { createRepository } from '../support/git.ts';
import { createScratchDirectory } from '../support/scratch.ts';
import { computeFixtureDigest, openFixtureCopy } from './frozen-dataset.ts';

const FIXTURE = getProjectPath('__tests__/fixtures/dataset-extended');

test('the fixture is unmodified', () => {
  expect(computeFixtureDigest(FIXTURE)).toBe('d43eb29eb245c920ea1468166b64ad66fb3c7350879aab6e768fda7e655d2134');
});

test('every record verifies, and the report counts the latest revisions', async () => {
  const { runCommand } = openFixtureCopy(FIXTURE);
  expect(await runCommand(['verify'])).toMatchObject({ runs: 10, findings: 10, faults: [] });
  const { reviewers } = await runCommand(['report']);
  expect(Object.fromEntries(reviewers.map((reviewer) => [reviewer.name, reviewer]))).toMatchObject({
    bugbot: {
      runs: { completed: 3 },
      findings: { total: 4, true: 1, pending: 3 },
      recall: { found: 1, known: 1 },
      linesChanged: { changed: 1, known: 4 },
    },
    coderabbit: { runs: { completed: 0, partial: 1, failed: 0 } },
    codex: { runs: { completed: 0, failed: 1 } },
    gemini: { findings: { total: 1, false: 1 }, recall: { found: 0, known: 1 } },
    human: { findings: { total: 1, pending: 1 }, linesChanged: null },
    ours: { runs: { completed: 2 } },
  });
});

test('signals, predictions, candidates, aliases and adaptations keep their values', () => {
  const dataset = openDataset(`${openFixtureCopy(FIXTURE).cwd}/dataset`);
  const labelled = dataset.readLabelledRuns();
  const revised = labelled.runs.find(({ run }) => run.imported?.review?.revision === 2);
  const { findingId } = revised.findings[0].finding;
  expect(dataset.readSignals().get(findingId)).toEqual({
    resolved: true,
    linesChanged: false,
    reactions: { up: 2, down: 0 },
    replies: [{ author: 'contributor', isBot: false, text: 'Fixed in a later pull request.' }],
  });
  expect(listPredictions(labelled, findingId)).toMatchObject([
    { model: 'openai/scripted-judge', validity: 'TRUE', confidence: 0.9 },
  ]);
  expect(Object.fromEntries(listCandidates(dataset).map(({ method, path }) => [method, path]))).toEqual({
    reference: 'src/total.js',
    blame: 'src/tax.js',
  });
  expect([...labelled.defects.active.values()]).toMatchObject([{ path: 'src/total.js', origin: 'independent' }]);
  expect(dataset.readRows('aliases')).toMatchObject([{ alias: 'maintainer-laptop', author: { id: 'maintainer' } }]);
  expect(labelled.runs.flatMap(({ run }) => run.adaptations ?? [])).toEqual(['json-object', 'json-object']);
});

test('every record can be synced to a branch and back', async () => {
  const { cwd, runCommand } = openFixtureCopy(FIXTURE);
  const [{ directory: remote }, pulledDirectory] = [createRepository('--bare'), createScratchDirectory()];
  await runCommand(['sync', '--remote', remote, '--include-unpushed']);
  expect((await runCli(['sync', '--remote', remote], { cwd: pulledDirectory })).code).toBe(0);
  expect(openDataset(`${pulledDirectory}/.reviewset`).listRecordPaths()).toEqual(
    openDataset(`${cwd}/dataset`).listRecordPaths(),
  );
});
