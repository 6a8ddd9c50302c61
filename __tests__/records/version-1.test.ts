// fixtures/dataset-v1 was stored by release 1.0.0, from scripted reviews and made-up labels. It must never be edited.
import { readFileSync } from 'node:fs';
import path from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { getProjectPath, runCli } from '../support/bundle.ts';
import { createRepository } from '../support/git.ts';
import { MODEL_KEY, startModelServer } from '../support/model-server.ts';
import { createScratchDirectory } from '../support/scratch.ts';
import { computeFixtureDigest, openFixtureCopy } from './frozen-dataset.ts';

const FIXTURE = getProjectPath('__tests__/fixtures/dataset-v1');

const openCopy = () => openFixtureCopy(FIXTURE);

test('the fixture is unmodified', () => {
  expect(computeFixtureDigest(FIXTURE)).toMatchInlineSnapshot(
    `"a857cad960f6bd042b462c5f62f0ee526a7d8cae81eaf5ac845e4586c02d7a85"`,
  );
});

test('every record verifies, and the report has the expected counts', async () => {
  const { runCommand } = openCopy();
  expect(await runCommand(['verify'])).toMatchObject({ runs: 7, findings: 6, faults: [] });
  expect((await runCommand(['report'])).reviewers).toMatchObject([
    {
      name: 'alpha',
      runs: { completed: 1, skipped: 1, missing: 1 },
      findings: { total: 3, true: 1, false: 1, disputed: 1 },
      recall: { found: 1, known: 1 },
    },
    { name: 'beta', runs: { completed: 1, zeroFindings: 1, failed: 1 }, recall: { found: 0, known: 1 } },
    { name: 'delta', findings: { total: 2, true: 1, inherited: 1, pending: 1 } },
    { name: 'gamma', runs: { completed: 0, partial: 1 } },
    { name: 'linter', findings: { total: 1, pending: 1 } },
  ]);
  const withModels = await runCommand(['report', '--model-labels']);
  expect(JSON.stringify(withModels)).toContain('scripted-judge');
});

test('an export preserves text and labels', async () => {
  const { cwd, runCommand } = openCopy();
  await runCommand(['export', 'ndjson', '--reviewer=alpha']);
  const lines = readFileSync(path.join(cwd, 'reviewset-export/findings.ndjson'), 'utf8').trim().split('\n');
  expect(lines.map((line) => JSON.parse(line))).toMatchObject([
    { title: 'The last item is never counted', validity: 'TRUE', action: 'FIXED', severity: 'MAJOR' },
    { validity: 'FALSE', evidence: 'It costs nothing.' },
    { path: 'src/价格.js', outcome: 'disputed' },
  ]);
});

test('it can be synced to a branch and back', async () => {
  const [{ runCommand }, { directory }, cwd] = [openCopy(), createRepository('--bare'), createScratchDirectory()];
  await runCommand(['sync', '--remote', directory]);
  expect((await runCli(['sync', '--remote', directory], { cwd })).code).toBe(0);
  const pulled = (await runCli(['report', '--json'], { cwd })).json();
  expect(pulled.reviewers).toEqual((await runCommand(['report'])).reviewers);
});

test('its suite replays from the frozen patch', async () => {
  const model = await startModelServer({ findings: [] });
  onTestFinished(model.close);
  await openCopy().runCommand(['replay', 'suite.yml', '--round=later'], {
    OPENAI_BASE_URL: model.baseUrl,
    OPENAI_API_KEY: MODEL_KEY,
  });
  expect(model.requests.map(({ text }) => text)).toEqual([expect.stringContaining('i < items.length - 1')]);
});
