import { writeFileSync } from 'node:fs';
import { request } from 'node:http';
import path from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { createShopFixture, formatNdjson } from '../labels/harness.ts';
import { runCli } from '../support/bundle.ts';
import { storeSampleRun } from '../support/records.ts';
import { createScratchDirectory } from '../support/scratch.ts';
import { LAST_ITEM } from '../support/shop-dataset.ts';
import { startTriage } from '../support/triage-page.ts';

async function startServer(fixture = createShopFixture(), args = []) {
  const server = await startTriage(fixture.dataset, args);
  onTestFinished(() => server.stop());
  const queue = await server.callApi('queue');
  const change = queue.changes[0].id;
  const view = await server.callApi('change', { change });
  const buildEdit = (fields, findings = [view.findings.find(({ title }) => title === LAST_ITEM.title).id]) => ({
    change,
    findings,
    fields,
  });
  return { ...fixture, ...server, queue, change, view, buildEdit };
}

/** Uses `node:http`, because `fetch` does not allow setting Host. Always connects to `url`. */
const requestStatus = (url, options) =>
  new Promise((resolve, reject) => {
    request(url, options, (response) => resolve(response.resume().statusCode))
      .on('error', reject)
      .end();
  });

test('requests require the token, a loopback Host and the same Origin', async () => {
  const { url, post, buildEdit, readRows } = await startServer();
  const { origin, port } = new URL(url);
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/[0-9a-f]{32}\/$/);
  const page = await fetch(url);
  expect(page.status).toBe(200);
  expect(page.headers.get('content-security-policy')).toMatch(/default-src 'none'.*frame-ancestors 'none'/);
  expect(page.headers.has('access-control-allow-origin')).toBe(false);
  expect(await requestStatus(url, { headers: { host: 'localhost:8080' } })).toBe(200);
  for (const host of [`other.test:${port}`, 'localhost.other.test']) {
    expect(await requestStatus(url, { headers: { host } })).toBe(403);
  }
  for (const wrong of ['/', '/page.js', `/${'0'.repeat(32)}/`]) expect(await requestStatus(origin + wrong)).toBe(403);
  for (const other of ['http://other.test', 'null', 'http://127.0.0.1:1']) {
    expect((await post('label', buildEdit({ validity: 'TRUE' }), { origin: other })).status).toBe(403);
  }
  expect(await requestStatus(`${url}api/queue`, { method: 'POST' })).toBe(403);
  expect(await requestStatus(`${url}api/queue`)).toBe(404);
  expect(await requestStatus(url, { path: `${new URL(url).pathname}../cli.js` })).toBe(404);
  expect(readRows()).toEqual([]);
});

test('by default no response reveals the reviewer, the model, the run or the severity', async () => {
  const { callApi, queue, view, change, buildEdit, injection, offByOne } = await startServer();
  const group = view.findings.filter(({ group }) => group === 0).map(({ id }) => id);
  const linked = await callApi('label', {
    ...buildEdit({ validity: 'TRUE' }, group),
    sameAs: { defectIds: [], findings: group },
  });
  expect(linked.change.defects).toHaveLength(1);
  const sent = JSON.stringify([queue, view, linked, await callApi('diff', { change, file: 0 }), await callApi('undo')]);
  expect(sent).not.toMatch(/alpha|beta|openai|v1-|MINOR|MAJOR|CRITICAL/);
  for (const id of [injection, offByOne]) expect(sent).not.toContain(id.split(':')[0]);
  expect((await callApi('queue', { filter: { view: 'open', search: 'alpha' } })).changes).toEqual([]);
  expect(view.findings.map(({ line }) => line)).toEqual([13, 13, 21, 29]);
});

test('--reveal includes the reviewer, the model and the severity', async () => {
  const { view } = await startServer(createShopFixture(), ['--reveal']);
  expect(view.findings.at(-1).source).toEqual({
    reviewer: 'beta',
    model: 'openai/beta',
    severity: 'MINOR',
    isNitpick: false,
    url: null,
  });
});

test('an acknowledged label survives SIGKILL', async () => {
  const { callApi, stop, buildEdit, readLabel, lastItem } = await startServer();
  await callApi('label', buildEdit({ validity: 'FALSE' }));
  await stop('SIGKILL');
  expect(readLabel(lastItem).validity).toBe('FALSE');
});

test('a label that cannot be written is an error, and is not shown as saved', async () => {
  const { dataset, callApi, post, buildEdit, change, view } = await startServer();
  writeFileSync(path.join(dataset, 'triage'), 'in the way');
  expect((await post('label', buildEdit({ validity: 'TRUE' }))).ok).toBe(false);
  expect(await callApi('change', { change })).toEqual(view);
});

test('invalid requests store nothing, and the server keeps running', async () => {
  const fixture = createShopFixture();
  fixture.writeManualLabels(formatNdjson({ findingId: fixture.lastItem, severity: 'minor', author: 'maintainer' }));
  const { callApi, post, buildEdit, readRows } = await startServer(fixture);
  const bad = [
    buildEdit({ validity: 'MAYBE' }),
    buildEdit({ action: 'FIXED' }),
    buildEdit({ severity: 'MAJOR' }),
    buildEdit({ validity: 'TRUE' }, ['unknown']),
    buildEdit({ evidence: 'x'.repeat(2 ** 20) }),
    {},
  ];
  for (const body of bad) expect((await post('label', body)).ok).toBe(false);
  expect(readRows()).toEqual([]);
  expect((await callApi('queue')).canUndo).toBe(false);
});

test('an invalid request body gets status 400 and a message that names the field', async () => {
  const { post, buildEdit, change, readRows, readDefects } = await startServer();
  const details = { title: 'Tax', path: null, line: null, description: null, severity: null, origin: 'independent' };
  const cases = [
    ['label', buildEdit({ validity: 'MAYBE' }), 'fields.validity'],
    ['label', buildEdit({ validity: 'TRUE', author: { id: 'colleague', kind: 'human' } }), 'author'],
    ['label', buildEdit({}), 'at least one label field'],
    ['label', buildEdit({ validity: 'TRUE' }, []), 'findings'],
    ['defect', { change, details: { ...details, title: ' ' } }, 'details.title'],
    ['defect', { change, details: { ...details, line: 3 } }, '`line` requires `path`'],
    ['diff', { change, file: 'length' }, 'file'],
    ['queue', { filter: { view: 'unknown', search: '' } }, 'filter.view'],
  ];
  for (const [name, body, expectedText] of cases) {
    const response = await post(name, body);
    expect([response.status, await response.text()]).toEqual([400, expect.stringContaining(expectedText)]);
  }
  expect([readRows(), readDefects()]).toEqual([[], []]);
});

test('undo restores the previous label with its evidence', async () => {
  const { callApi, buildEdit, readLabel, lastItem } = await startServer();
  await callApi('label', buildEdit({ validity: 'TRUE', action: 'FIXED', evidence: 'abc1234' }));
  await callApi('label', buildEdit({ validity: 'FALSE', action: 'DISMISSED', evidence: 'On second thought' }));
  const { change, finding } = await callApi('undo');
  expect(change.findings.find(({ id }) => id === finding).ownLabel.evidence).toBe('abc1234');
  expect(readLabel(lastItem)).toMatchObject({ validity: 'TRUE', action: 'FIXED' });
  expect((await callApi('undo')).canUndo).toBe(false);
  expect(readLabel(lastItem)).toMatchObject({ validity: null, action: null });
});

test('labels written by other commands are loaded', async () => {
  const { callApi, runAsMaintainer, injection } = await startServer();
  await runAsMaintainer('label', injection, '--validity', 'true');
  expect((await callApi('queue')).progress).toMatchObject({ true: 1, pending: 3 });
});

test('a sample is fixed by its seed, and a larger sample contains a smaller one', async () => {
  const fixture = createShopFixture();
  for (let pullRequest = 2; pullRequest <= 12; pullRequest++) storeSampleRun(fixture.dataset, { pullRequest });
  const listSampledTitles = async (...args) =>
    (await startServer(fixture, args)).queue.changes.map(({ title }) => title);
  const three = await listSampledTitles('--sample', '3');
  expect(three).toHaveLength(3);
  expect((await listSampledTitles('--sample', '6')).slice(0, 3)).toEqual(three);
  expect(await listSampledTitles('--sample', '3', '--seed', 'other')).not.toEqual(three);
});

test('a report on the same sample has nothing pending once the queue is labelled', async () => {
  const fixture = createShopFixture();
  for (let pullRequest = 2; pullRequest <= 12; pullRequest++) {
    storeSampleRun(fixture.dataset, { pullRequest, findings: [LAST_ITEM] });
  }
  const { callApi, queue, run } = await startServer(fixture, ['--sample', '3']);
  for (const { id: change } of queue.changes) {
    const findings = (await callApi('change', { change })).findings.map(({ id }) => id);
    await callApi('label', { change, findings, fields: { validity: 'FALSE' } });
  }
  const [{ findings }] = (await run('report', '--sample', '3')).json().reviewers;
  expect(findings.pending).toBe(0);
  expect(findings.false).toBeGreaterThanOrEqual(2);
});

test('a change with hundreds of findings is paginated', async () => {
  const dataset = createScratchDirectory();
  storeSampleRun(dataset, { findings: Array.from({ length: 250 }, (_, index) => ({ path: `src/${index}.js` })) });
  const { queue } = await startServer({ dataset });
  expect(queue.changes.map(({ matching }) => matching)).toEqual([100, 100, 50]);
  expect(queue.changes[2].title).toMatch(/part 3 of 3$/);
});

test('finishing exits 0 and prints the rows written', async () => {
  const { callApi, buildEdit, finished, readRows } = await startServer(createShopFixture(), ['--json']);
  await callApi('label', buildEdit({ validity: 'TRUE' }));
  await callApi('finish');
  const result = await finished;
  expect([result.code, result.json()]).toEqual([0, { triage: readRows(), defects: [] }]);
});

test('a port in use and an empty dataset exit 2', async () => {
  const { url, runAsMaintainer } = await startServer();
  const portInUse = await runAsMaintainer('triage', '--port', new URL(url).port);
  expect(portInUse).toMatchObject({ code: 2, stderr: expect.stringContaining('is in use') });
  const empty = await runCli(['triage', '--dataset', createScratchDirectory()]);
  expect(empty).toMatchObject({ code: 2, stderr: expect.stringContaining('contains no runs') });
});

test('the run filter limits the queue to matching runs', async () => {
  const { view, runAsMaintainer } = await startServer(createShopFixture(), ['--reviewer=beta', '--reveal']);
  expect(view.findings.map(({ source }) => source.reviewer)).toEqual(['beta', 'beta']);
  const result = await runAsMaintainer('triage', '--reviewer=absent');
  expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining('--reviewer absent') });
});
