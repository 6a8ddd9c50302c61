import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { getProjectPath, runCli } from '../support/bundle.ts';
import { createScratchDirectory } from '../support/scratch.ts';
import { createShopFixture, formatNdjson, writeScratchFile } from './harness.ts';

const DAY_MS = 86_400_000;

function runWithClockOffset(offsetMs, dataset, ...args) {
  const preload = pathToFileURL(getProjectPath('__tests__/fixtures/shift-clock.js'));
  const env = { NODE_OPTIONS: `--import=${preload}`, CLOCK_OFFSET_MS: String(offsetMs) };
  return runCli([...args, '--author', 'maintainer', '--dataset', dataset, '--json'], { env });
}

test('a correction supersedes a label that was written with a fast clock', async () => {
  const { dataset, runAsMaintainer, readLabel, injection, rounding } = createShopFixture();
  for (const findingId of [injection, rounding]) {
    const result = await runWithClockOffset(DAY_MS, dataset, 'label', findingId, '--validity', 'true');
    expect(Date.parse(result.json().at)).toBeGreaterThan(Date.now());
  }
  await runAsMaintainer('label', injection, '--validity', 'false');
  await runAsMaintainer(
    'import',
    'triage',
    writeScratchFile('rows.ndjson', formatNdjson({ findingId: rounding, validity: 'UNCERTAIN' })),
  );
  expect([readLabel(injection).validity, readLabel(rounding).validity]).toEqual(['FALSE', 'UNCERTAIN']);
});

test('an update supersedes a defect that was recorded with a fast clock', async () => {
  const { dataset, headSha, runAsMaintainer, readDefects } = createShopFixture();
  const flags = ['--head', headSha, '--title', 'One item is free', '--origin', 'independent'];
  const { defectId } = (await runWithClockOffset(DAY_MS, dataset, 'defect', ...flags)).json();
  await runAsMaintainer('defect', defectId, '--severity', 'major');
  expect(readDefects()).toMatchObject([{ defectId, severity: 'MAJOR' }]);
});

test('a defect that is recorded in two copies of a dataset counts once, and is withdrawn once', async () => {
  const { dataset, headSha, runAsMaintainer, readDefects } = createShopFixture();
  const copy = createScratchDirectory();
  cpSync(dataset, copy, { recursive: true });
  const args = ['defect', '--head', headSha, '--origin', 'independent', '--path', 'src/cart.ts', '--title'];
  const { defectId } = (await runAsMaintainer(...args, 'One item is free')).json();
  expect((await runAsMaintainer(...args, 'one item  is free.')).json().defectId).toBe(defectId);
  expect((await runCli([...args, 'One item is free!', '--author', 'colleague', '--dataset', copy])).code).toBe(0);
  cpSync(`${copy}/defects`, `${dataset}/defects`, { recursive: true });
  expect(readDefects()).toHaveLength(1);
  await runAsMaintainer('defect', defectId, '--withdraw');
  expect(readDefects()).toEqual([]);
});

test('the evidence of a FIXED finding cannot be emptied', async () => {
  const { runAsMaintainer, run, readLabel, injection } = createShopFixture();
  await runAsMaintainer('label', injection, '--action', 'fixed', '--evidence', 'abc1234');
  const sheet = `${createScratchDirectory()}/findings.csv`;
  await run('export', 'csv', '--output', path.dirname(sheet));
  writeFileSync(sheet, readFileSync(sheet, 'utf8').replace('abc1234', ''));
  const refusal = { code: 2, stderr: expect.stringContaining('FIXED needs evidence') };
  expect(await runAsMaintainer('import', 'triage', sheet)).toMatchObject(refusal);
  expect(await runAsMaintainer('label', injection, '--action', 'fixed', '--evidence', ' ')).toMatchObject(refusal);
  expect(readLabel(injection).rows).toMatchObject([{ action: 'FIXED', evidence: 'abc1234' }]);
});

test('a dispute stays settled when its settling author repeats the label, and reopens when they change it', async () => {
  const { runAsMaintainer, addLabel, readLabel, injection } = createShopFixture();
  addLabel('colleague', injection, { validity: 'FALSE' });
  await runAsMaintainer('label', injection, '--validity', 'true', '--settles');
  await runAsMaintainer('label', injection, '--validity', 'true');
  expect(readLabel(injection)).toMatchObject({ validity: 'TRUE', disputed: [] });
  await runAsMaintainer('label', injection, '--validity', 'uncertain');
  expect(readLabel(injection).disputed).toEqual(['validity']);
});
