import { writeFileSync } from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { writeBatch } from '../../src/dataset/batches.ts';
import { startSyncScenario } from '../collect/scenario.ts';
import { startCli } from '../support/bundle.ts';
import { buildLabelRow } from '../support/shop-dataset.ts';
import { createShopFixture, formatNdjson } from './harness.ts';

const getFindingCounts = (result) => result.json().reviewers[0].findings;

test('an alias joins two names, and withdrawing it separates them', async () => {
  const { runAsMaintainer, addLabel, readLabel, injection } = createShopFixture();
  addLabel('some-login', injection, { validity: 'FALSE' });
  await runAsMaintainer('label', injection, '--validity', 'true');
  expect(readLabel(injection).disputed).toEqual(['validity']);
  expect((await runAsMaintainer('alias', '@Some-Login')).code).toBe(0);
  expect(readLabel(injection)).toMatchObject({ validity: 'TRUE', disputed: [] });
  await runAsMaintainer('alias', 'some-login', '--withdraw');
  expect(readLabel(injection).disputed).toEqual(['validity']);
});

test.each([[['Maintainer']], [['unrelated', '--withdraw']]])('alias %j exits 2', async (args) => {
  expect((await createShopFixture().runAsMaintainer('alias', ...args)).code).toBe(2);
});

test.each([
  'Lead Maintainer <lead@example.com> some-login <other@example.com>\n',
  '\ufeff# Names\r\nLead Maintainer <lead@example.com> <123+some-login@users.noreply.github.com>\r\n',
])("the checkout's .mailmap joins a name and a login: %j", async (mailmap) => {
  const { checkout, dataset, cli, addRun } = (await startSyncScenario()).person();
  const [{ findingId }] = addRun().findings;
  writeBatch(dataset, 'triage', [buildLabelRow('some-login', findingId, { validity: 'FALSE' })]);
  writeFileSync(`${checkout.directory}/.mailmap`, mailmap);
  await cli('label', findingId, '--validity', 'true', '--author', 'Lead Maintainer');
  expect(getFindingCounts(await cli('report'))).toMatchObject({ true: 1, disputed: 0 });
});

test('triage offers an alias for a login that resembles the author', async () => {
  const { dataset, addLabel, injection } = createShopFixture();
  addLabel('lmaintainer', injection, { validity: 'FALSE' });
  const { child, output } = startCli(['triage', '--author', 'Lead Maintainer', '--dataset', dataset]);
  onTestFinished(() => child.kill());
  await vi.waitFor(() => expect(output.stderr).toContain('reviewset alias lmaintainer'), { timeout: 30_000 });
});

test('an alias reaches other datasets through sync', async () => {
  const { person } = await startSyncScenario();
  const [first, second] = [person(), person()];
  const [{ findingId }] = first.addRun().findings;
  writeBatch(first.dataset, 'triage', [buildLabelRow('some-login', findingId, { validity: 'FALSE' })]);
  await first.cli('label', findingId, '--validity', 'true', '--author', 'maintainer');
  await first.cli('alias', 'some-login', '--author', 'maintainer');
  for (const { sync } of [first, second]) expect((await sync()).code).toBe(0);
  expect(getFindingCounts(await second.cli('report'))).toMatchObject({ true: 1, disputed: 0 });
});

test("two people's opposite rows without `author` are a dispute in both datasets, until one is corrected", async () => {
  const { person } = await startSyncScenario();
  const [first, second] = [person(), person()];
  const [{ findingId }] = first.addRun().findings;
  const writeRow = ({ dataset }, validity) =>
    writeFileSync(`${dataset}/triage.ndjson`, formatNdjson({ findingId, validity }));
  first.checkout.git('config', 'user.name', 'first');
  second.checkout.git('config', 'user.name', 'second');
  for (const { sync } of [first, second]) await sync();
  writeRow(first, 'TRUE');
  writeRow(second, 'FALSE');
  for (const { sync } of [first, second, first]) expect((await sync()).code).toBe(0);
  for (const { cli } of [first, second]) expect(getFindingCounts(await cli('report'))).toMatchObject({ disputed: 1 });
  writeRow(second, 'TRUE');
  for (const { sync } of [second, first]) await sync();
  expect(getFindingCounts(await first.cli('report'))).toMatchObject({ true: 1, disputed: 0 });
});
