import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { writeBatch } from '../../src/dataset/batches.ts';
import { runCli } from '../support/bundle.ts';
import { storeSampleRun } from '../support/records.ts';
import { createScratchDirectory } from '../support/scratch.ts';

function createSampleDataset() {
  const dataset = createScratchDirectory();
  const one = storeSampleRun(dataset, { findings: [{}] });
  const two = storeSampleRun(dataset, { name: 'beta', findings: [{ line: 4, title: 'Last item \u001b[2Jskipped' }] });
  storeSampleRun(dataset, { name: 'gamma', status: 'failed' });
  storeSampleRun(dataset, { name: 'beta', pullRequest: 2, findings: [{}] });
  const defect = {
    ...{ schemaVersion: 1, headSha: one.run.headSha, path: 'src/cart.js', line: 2, severity: null, description: null },
    ...{ title: 'A cart total leaves out the last item', origin: 'independent' },
    ...{ author: { id: 'maintainer', kind: 'human' }, at: '2027-01-01T00:00:00Z' },
  };
  writeBatch(dataset, 'defects', [
    { ...defect, defectId: 'kept' },
    { ...defect, defectId: 'gone', withdrawn: true },
  ]);
  const match = (...args) => runCli(['match', '--dataset', dataset, ...args]);
  return { dataset, match, first: one.findings[0].findingId, second: two.findings[0].findingId };
}

test('links one defect that a run repeats in three files, and lists any finding at the line of a known defect', async () => {
  const { dataset, match } = createSampleDataset();
  const repeat = { title: 'Token is logged', explanation: 'Credentials reach standard output.' };
  const paths = ['src/cart.js', 'src/order.js', 'src/user.js'];
  const { findings } = storeSampleRun(dataset, {
    name: 'repeater',
    findings: paths.map((path) => ({ ...repeat, path })),
  });
  const [first, second, third] = findings.map(({ findingId }) => findingId);
  expect((await match('--reviewer', 'repeater', '--json')).json()).toMatchObject([
    { findingId: first, defectId: 'kept', confident: false },
    { findingId: second, otherFindingId: first, confident: true },
    { findingId: third, confident: true },
    { findingId: third, confident: true },
  ]);
});

test('links findings to active defects and to each other within a change, and writes nothing', async () => {
  const { dataset, match, first, second } = createSampleDataset();
  const before = readdirSync(dataset, { recursive: true });
  const link = { score: expect.any(Number), confident: true };
  const links = (await match('--json')).json();
  expect(links).toHaveLength(3);
  expect(links).toEqual(
    expect.arrayContaining([
      { findingId: first, defectId: 'kept', ...link },
      { findingId: second, defectId: 'kept', ...link },
      { findingId: second, otherFindingId: first, ...link },
    ]),
  );
  expect(readdirSync(dataset, { recursive: true })).toEqual(before);
});

test('labels change no suggestion', async () => {
  const { dataset, match, first } = createSampleDataset();
  const before = await match('--json');
  writeBatch(dataset, 'triage', [{ schemaVersion: 1, findingId: first, validity: 'FALSE' }]);
  expect((await match('--json')).stdout).toBe(before.stdout);
});

test('the text states that links need confirmation, and contains no control character', async () => {
  const { stdout } = await createSampleDataset().match();
  expect(stdout).toMatch(/acme\/shop#1 at .*\n {2}defect kept .*3 confident links.*until a person confirms/s);
  expect(stdout).not.toContain('\u001b');
});

test('the text shows a group of duplicates once', async () => {
  const dataset = createScratchDirectory();
  for (const name of ['a', 'b', 'c', 'd']) storeSampleRun(dataset, { name, findings: [{}] });
  const { stdout } = await runCli(['match', '--dataset', dataset]);
  expect(stdout.match(/^ +\S+/gm)).toEqual(['  finding', ...Array(3).fill('    1.00')]);
  expect(new Set(stdout.match(/finding \w{7}/g)).size).toBe(4);
});

test('a filter narrows the links, and one that matches no run is an error', async () => {
  const { match } = createSampleDataset();
  expect((await match('--json', '--reviewer', 'ALPHA')).json()).toHaveLength(2);
  expect(await match('--reviewer', 'delta')).toMatchObject({ code: 2, stderr: expect.stringContaining('delta') });
});
