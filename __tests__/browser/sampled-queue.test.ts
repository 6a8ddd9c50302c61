import { expect, test } from 'vitest';
import { runCli } from '../support/bundle.ts';
import { createDatasetBuilder, createPairedDataset, createRange, MODEL } from '../support/dataset-builder.ts';
import { HOSTILE_TEXT, useBrowser } from './harness.ts';

const openPage = useBrowser();
const COMPARE = { args: ['--compare', 'a', 'b'] };

test('--compare serves the decisions of `queue`, batch by batch, until the comparison has a verdict', async () => {
  const { dataset, addRun, compareReviewers, getLabelledFinding, runCli } = createDatasetBuilder();
  for (const pullRequest of createRange(100)) {
    addRun('a', pullRequest, '?');
    addRun('b', pullRequest, '?', { findings: [{ title: 'Invalid claim', path: 'src/other.js' }] });
  }
  const queued = JSON.parse((await runCli('queue', 'a', 'b', '--limit=200', '--json')).stdout);
  const { page, pressKeys, getText, expectText } = await openPage(dataset, COMPARE);
  await expectText('.sampling', 'decisions left');
  let decisionCount = 0;
  for (; await page.locator('article').count(); decisionCount++)
    await pressKeys((await getText('article')).includes('Invalid claim') ? 'f' : 't');
  await expectText('main', 'The question is answered');
  expect(await getText('main code')).toBe(`reviewset compare a b --dataset ${dataset}`);
  expect(decisionCount).toBeLessThan(100);
  expect(compareReviewers()).toMatchObject({ verdict: 'a', sampling: { sampleSize: decisionCount } });
  expect(getLabelledFinding(queued[decisionCount - 1].findingIds[0]).label.validity).not.toBeNull();
  expect(getLabelledFinding(queued[decisionCount].findingIds[0]).label.validity).toBeNull();
});

test('--compare opens only the findings that the comparison lacks', async () => {
  const { dataset, addRun } = createDatasetBuilder();
  for (const pullRequest of createRange(6)) {
    addRun('a', pullRequest, pullRequest === 1 ? '?' : 'T');
    addRun('b', pullRequest, pullRequest === 2 ? '?' : 'T');
    addRun('c', pullRequest, '? ? ?');
  }
  const { page, pressKeys, expectText } = await openPage(dataset, COMPARE);
  await expectText('.sampling', 'About 2 decisions left');
  await expectText('nav h2', '2 changes');
  expect(await page.locator('nav li li').count()).toBe(1);
  await pressKeys('f', 'j');
  await expectText('main h2', 'End of this batch');
  await pressKeys('r', 'u');
  await expectText('main h2', 'No decision is left for this comparison');
  await expectText('main', '1 finding is uncertain or disputed');
});

test('without --compare, the first batch is a prefix of the queue of the report', async () => {
  const { dataset, runCli, getLabelledFinding } = createPairedDataset(60, '?', '?');
  const queued = JSON.parse((await runCli('queue', '--limit=200', '--json')).stdout);
  const { server, expectText, getText } = await openPage(dataset);
  await expectText('.sampling', 'Random sample');
  const { changes } = await server.callApi('queue', { filter: { view: 'open', search: '' } });
  const batchSize = changes.reduce((count, { matching }) => count + matching, 0);
  expect(batchSize).toBeLessThan(120);
  const title = await getText('article h3');
  const index = queued.findIndex(({ findingIds }) => getLabelledFinding(findingIds[0]).finding.title === title);
  expect(index).toSatisfy((value) => value >= 0 && value < batchSize);
});

test('a metric of serious defects asks for the severity of a true finding', async () => {
  const { dataset, ids, getLabel } = createPairedDataset(1, '?', 'F');
  const { pressKeys, expectText } = await openPage(dataset, { args: [...COMPARE.args, '--metric=serious-defects'] });
  await pressKeys('t');
  await expectText('.notes', 'True, and not rated yet');
  await pressKeys('2');
  await expectText('main h2', 'No decision is left');
  expect(getLabel(ids.a[0])).toMatchObject({ validity: 'TRUE', severity: 'MAJOR' });
});

test('no response has a prediction before the verdict, and the card shows it as text afterwards', async () => {
  const { dataset, ids, addLabel } = createPairedDataset(1, '?', '');
  addLabel(ids.a[0], { author: MODEL, validity: 'FALSE', confidence: 0.83, evidence: `Secret reason ${HOSTILE_TEXT}` });
  const { page, server, pressKeys, expectText } = await openPage(dataset, { args: ['--reveal'] });
  const queue = await server.callApi('queue');
  const change = await server.callApi('change', { change: queue.changes[0].id });
  const items = await server.callApi('items', { list: 'findings', reviewer: null, offset: 0 });
  expect(items.totalCount).toBe(1);
  const responses = JSON.stringify([queue, change, items, await server.callApi('overview')]);
  expect(responses).not.toMatch(/Secret reason|FALSE|0\.83|judge|unverified/);
  await pressKeys('t', 'k');
  await expectText('.prediction', `judge predicted False, 83%. Secret reason ${HOSTILE_TEXT}`);
  expect(await page.locator('.prediction :not(b)').count()).toBe(0);
});

test('invalid operands of --compare exit 2 before a server starts', async () => {
  const { dataset } = createPairedDataset(1, '?', '?');
  const runTriage = (...args) => runCli(['triage', '--author=maintainer', '--dataset', dataset, ...args]);
  expect(await runTriage('--compare', 'a')).toMatchObject({ code: 2, stderr: expect.stringMatching(/two reviewers/) });
  expect(await runTriage('--compare', 'a', 'nobody')).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/nobody/),
  });
});

test('the position in a change counts only the findings of the batch', async () => {
  const { dataset, addRun } = createDatasetBuilder();
  const findings = createRange(90).map((index) => ({ title: `claim${index}`, explanation: `cause${index}` }));
  addRun('a', 1, findings.map(() => '?').join(' '), { findings });
  const { page, expectText } = await openPage(dataset);
  const listedCount = await page.locator('nav li li').count();
  expect(listedCount).toBeLessThan(90);
  await expectText('.findings', `Finding 1 of ${listedCount}`);
});
