import {
  appendFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readBatches, writeBatch } from '../../src/dataset/batches.ts';
import { verifyDataset } from '../../src/dataset/verify.ts';
import { addAuthor, getAddedLines, mergeLines } from '../../src/sync/manual-labels.ts';
import { createStoredRun, listRunIds, startSyncScenario } from '../collect/scenario.ts';
import { runCli, startCli } from '../support/bundle.ts';
import { openRepository, runGitSync } from '../support/git.ts';
import { createScratchDirectory } from '../support/scratch.ts';
import { readZipEntries } from '../support/zip.ts';

const BRANCH = 'reviewset-data';

function cloneDataBranch(directory, ...flags) {
  const clone = openRepository(createScratchDirectory());
  runGitSync(clone.directory, ['clone', '--quiet', '--branch', BRANCH, ...flags, directory, '.']);
  return clone;
}

test('transfers runs and labels byte for byte, without logs or unfinished runs, and modifies no checkout', async () => {
  const { github, person, filesOn, git } = await startSyncScenario();
  const [first, second] = [person(), person()];
  const { run, findings, directory } = first.addRun({ patch: Buffer.from('+caf\xe9\r\n\0', 'latin1') });
  const files = readZipEntries(directory);
  for (const log of ['events.ndjson', 'stderr.log']) writeFileSync(`${directory}/${log}`, 'chatter\n');
  first.addRun({ status: 'running' });
  writeBatch(first.dataset, 'triage', [{ findingId: findings[0].findingId, validity: 'TRUE' }]);

  expect((await first.sync()).json()).toMatchObject({ pushed: { runs: 1, batches: 1 }, unfinished: 1, faults: [] });
  expect(filesOn('acme/shop').filter((file) => /events|stderr/.test(file))).toEqual([]);
  expect((await second.sync()).json()).toMatchObject({ pulled: { runs: 1, batches: 1 }, pushed: { runs: 0 } });
  expect(readZipEntries(`${second.dataset}/runs/${run.runId}`)).toEqual(files);
  expect((await first.sync()).json()).toMatchObject({ pulled: { runs: 0 }, pushed: { runs: 0, batches: 0 } });
  expect(git('acme/shop', 'rev-list', '--all', '--count')).toBe('1');
  for (const { checkout } of [first, second]) {
    expect([checkout.git('status', '--porcelain'), checkout.git('for-each-ref')]).toEqual(['', '']);
  }
  expect(() => first.checkout.git('grep', '--no-index', '--no-exclude-standard', '-e', github.token)).toThrow();
});

test("a dataset in a directory with the user's own files adds nothing to git's status", async () => {
  const { checkout, dataset, cli, sync } = (await startSyncScenario()).person();
  mkdirSync(dataset);
  writeFileSync(`${dataset}/prompt.md`, 'Look for bugs.\n');
  const { directory, findings } = createStoredRun();
  await cli('import', 'run', directory);
  writeBatch(dataset, 'triage', [{ findingId: findings[0].findingId, validity: 'TRUE' }]);
  expect((await sync()).code).toBe(0);
  expect(checkout.git('status', '--porcelain', '--untracked-files=all')).toBe('?? .reviewset/prompt.md');
});

test('concurrent pushes all succeed, with a linear history', async () => {
  const { person, hooks, git } = await startSyncScenario();
  const people = Array.from({ length: 4 }, person);
  const runIds = people.map(({ addRun }) => addRun().run.runId);
  const allArrived = Promise.withResolvers();
  let pushes = 0;
  hooks.beforePush = () => {
    if (++pushes === people.length) allArrived.resolve();
    return allArrived.promise;
  };
  const results = await Promise.all(people.map(({ sync }) => sync()));
  expect(results.map(({ code, stderr }) => [code, stderr])).toEqual(people.map(() => [0, '']));
  expect(pushes).toBeGreaterThan(people.length);
  await people[0].sync();
  expect(listRunIds(people[0].dataset)).toEqual(runIds);
  const history = git('acme/shop', 'rev-list', BRANCH).split('\n');
  expect(history.toSorted()).toEqual(results.map((result) => result.json().commit).sort());
});

test('never forces a push, even where the server would allow it', async () => {
  const { person, github, git } = await startSyncScenario();
  git('acme/shop', 'config', 'receive.denyNonFastForwards', 'false');
  const [slow, quick] = [person(), person()];
  // For a local run, sync asks GitHub whether the remote is public.
  const headSha = slow.checkout.commit({});
  slow.checkout.git('update-ref', 'refs/remotes/origin/main', headSha);
  const runIds = [slow.addRun({ trigger: null, headSha }), quick.addRun()].map(({ run }) => run.runId);
  // Between the slower sync's fetch and its push.
  let isFirst = true;
  github.route('GET /repos/acme/shop', null, async () => {
    const overtakes = isFirst;
    isFirst = false;
    if (overtakes) await quick.sync();
    return { json: { private: true } };
  });
  expect((await slow.sync()).json()).toMatchObject({ pulled: { runs: 1 }, pushed: { runs: 1 } });
  expect(git('acme/shop', 'ls-tree', '--name-only', `${BRANCH}:runs`)).toMatch(new RegExp(runIds.join('\n')));
});

test.skipIf(process.platform === 'win32')('a sync that is cancelled during its push loses nothing', async () => {
  const { person, hooks, env, filesOn } = await startSyncScenario();
  const { addRun, sync, checkout } = person();
  const { run } = addRun();
  const { child, finished } = startCli(['sync'], { cwd: checkout.directory, env });
  hooks.beforePush = () => child.kill('SIGINT') && new Promise(() => {});
  expect((await finished).code).toBe(130);
  hooks.beforePush = null;
  expect((await sync()).code).toBe(0);
  expect(filesOn('acme/shop')).toContain(`runs/${run.runId}/run.json`);
});

test('skips a damaged run and the checkpoint that covers it, and pushes the other records', async () => {
  const { person, filesOn } = await startSyncScenario();
  const { addRun, sync, dataset } = person();
  const [damaged] = [addRun(), addRun()];
  appendFileSync(`${damaged.directory}/change.patch`, '+x\n');
  const times = { artifacts: null, jobs: null, threads: null, conversation: null };
  writeBatch(dataset, 'checkpoints', [{ schemaVersion: 1, repository: 'acme/shop', scope: 'a', ...times }]);
  const result = await sync();
  expect(result).toMatchObject({ code: 1, stderr: expect.stringMatching(`${damaged.run.runId}.*has changed`) });
  expect(result.json().pushed).toEqual({ runs: 1, batches: 0, lines: 0 });
  expect(String(filesOn('acme/shop'))).not.toContain(damaged.run.runId);
});

test('pulls only valid records, and restores a run that was removed locally', async () => {
  const { person, directories } = await startSyncScenario();
  const [author, reader] = [person(), person()];
  const [edited, linked, sound] = [author.addRun(), author.addRun(), author.addRun()];
  await author.sync();
  const clone = cloneDataBranch(directories['acme/shop']);
  clone.commit({ [`runs/${edited.run.runId}/findings.ndjson`]: '', 'triage/bad.ndjson': '{', 'hook.sh': 'x' });
  const target = runGitSync(clone.directory, ['hash-object', '-w', '--stdin'], '../../elsewhere');
  clone.git('update-index', '--cacheinfo', `120000,${target},runs/${linked.run.runId}/change.patch`);
  clone.git('commit', '--quiet', '-m', 'Link');
  clone.git('push', '--quiet');
  expect((await reader.sync()).json().faults).toEqual(
    ['has changed', 'contains a symbolic link', 'not valid JSON'].map((cause) => expect.stringContaining(cause)),
  );
  expect([listRunIds(reader.dataset), existsSync(`${reader.dataset}/hook.sh`)]).toEqual([[sound.run.runId], false]);
  rmSync(sound.directory, { recursive: true });
  await author.sync();
  expect(verifyDataset(author.dataset)).toMatchObject({ runs: 3, faults: [] });
});

test('does not push a record that was deleted from the branch, but recreates a deleted branch', async () => {
  const { person, directories, git } = await startSyncScenario();
  const { addRun, sync, dataset } = person();
  const [{ run }] = [addRun(), addRun()];
  await sync();
  const clone = cloneDataBranch(directories['acme/shop']);
  clone.git('rm', '--quiet', '-r', `runs/${run.runId}`);
  clone.commit({});
  clone.git('push', '--quiet');
  expect((await sync()).json().pushed.runs).toBe(0);
  expect(listRunIds(dataset)).toHaveLength(2);
  git('acme/shop', 'branch', '-D', BRANCH);
  expect((await sync()).json().pushed.runs).toBe(2);
});

test('a clone of the branch is a dataset, regardless of line ending conversion, and stays clean', async () => {
  const { person, directories, env } = await startSyncScenario();
  const author = person();
  const { findings } = author.addRun();
  await author.sync();
  const clone = cloneDataBranch(directories['acme/shop'], '--config', 'core.autocrlf=true');
  expect(verifyDataset(clone.directory)).toMatchObject({ runs: 1, faults: [] });
  writeBatch(clone.directory, 'triage', [{ findingId: findings[0].findingId, validity: 'TRUE' }]);
  author.addRun();
  await author.sync();
  const result = await runCli(['sync', '--dataset', clone.directory, '--json'], { env });
  expect(result.json()).toMatchObject({ pulled: { runs: 1 }, pushed: { batches: 1 } });
  expect([clone.git('status', '--porcelain'), clone.git('rev-parse', 'HEAD')]).toEqual(['', result.json().commit]);
  await author.sync('--pull-only');
  expect(readBatches(author.dataset, 'triage')).toHaveLength(1);
});

test('merges the manual labels of two datasets, and does not push an invalid line', async () => {
  const { person } = await startSyncScenario();
  const [first, second] = [person(), person()];
  const { findings } = first.addRun({ findings: [{}, {}, {}] });
  const [a, b, c] = findings.map(({ findingId }) => `{"findingId":"${findingId}","validity":"true"}`);
  const file = ({ dataset }) => `${dataset}/triage.ndjson`;
  first.checkout.git('config', 'user.name', 'first');
  second.checkout.git('config', 'user.name', 'second');
  writeFileSync(file(first), `\ufeff${a}\r\n\r\n`);
  await first.sync();
  await second.sync();
  appendFileSync(file(second), `${b}\n`);
  writeFileSync(file(first), `${c}\r\n`);
  for (const { sync } of [second, first, second]) expect((await sync()).code).toBe(0);
  expect(readFileSync(file(first), 'utf8')).toBe(`${addAuthor(b, 'second')}\n${c}\n`);
  expect(readFileSync(file(second), 'utf8')).toBe(`${b}\n${addAuthor(c, 'first')}\n`);
  appendFileSync(file(first), a.replace('"true"', '"perhaps not"'));
  expect(await first.sync()).toMatchObject({ code: 1, stderr: expect.stringContaining('triage.ndjson:3') });
  expect((await second.sync()).json().pulled.lines).toBe(0);
});

test('reports the cause when it cannot sync, and changes nothing', async () => {
  const { github, person, directories, git, env, filesOn } = await startSyncScenario();
  const { addRun, sync, checkout } = person();
  const { directory } = addRun();
  checkout.commit({ 'src/cart.js': '' });
  checkout.git('push', '--quiet', directories['acme/shop'], 'main');
  const refusals = [
    [sync('--branch', 'main'), 2, /not a data branch: it contains src/],
    [sync('--branch', 'my data'), 2, /git branch name/],
    [sync('--remote', 'orign'), 2, /name of a git remote/],
    [sync('--dataset', directory), 2, /single run directory/],
    [runCli(['sync'], { env }), 2, /no git remote/],
    [
      sync('--remote', `${github.url.replace('//', `//me:${github.token}@`)}/acme/gone`),
      1,
      /could not read http:..127/,
    ],
  ];
  for (const [pending, code, cause] of refusals) {
    const result = await pending;
    expect(result).toMatchObject({ code, stderr: expect.stringMatching(cause) });
    expect(result.stderr).not.toContain(github.token);
  }
  git('acme/shop', 'config', 'receive.hideRefs', `refs/heads/${BRANCH}`);
  expect(await sync()).toMatchObject({ code: 1, stderr: expect.stringMatching(/contents: write.*rejected/s) });
  expect([filesOn('acme/shop'), filesOn('acme/shop', 'main')]).toEqual([[], ['src/cart.js']]);
});

test('four concurrent syncs of one dataset are serialised', async () => {
  const { person } = await startSyncScenario();
  const [local, other] = [person(), person()];
  for (const { addRun } of [local, other]) addRun();
  await other.sync();
  const results = await Promise.all(Array.from({ length: 4 }, () => local.sync()));
  expect(results.map(({ code }) => code)).toEqual([0, 0, 0, 0]);
  expect(results.map((result) => result.json().pushed.runs).sort()).toEqual([0, 0, 0, 1]);
  expect(listRunIds(local.dataset)).toHaveLength(2);
  expect(readdirSync(`${local.dataset}/.sync/locks`)).toEqual([]);
});

test("recovers the lock of a killed sync, an expired lock of another host, and git's locks", async () => {
  const { person, hooks, env } = await startSyncScenario();
  const [{ addRun, sync, checkout, dataset }, other] = [person(), person()];
  addRun();
  const { child, finished } = startCli(['sync'], { cwd: checkout.directory, env });
  const exited = new Promise((resolve) => child.on('exit', resolve));
  hooks.beforePush = () => child.kill('SIGKILL') && exited;
  await finished;
  hooks.beforePush = null;
  expect(readdirSync(`${dataset}/.sync/locks`)).toHaveLength(1);
  const expiredLock = `${dataset}/.sync/locks/00000000-${process.pid}-0`;
  writeFileSync(expiredLock, '');
  utimesSync(expiredLock, 0, 0);
  const store = `${dataset}/.sync/${readdirSync(`${dataset}/.sync`).find((name) => /^[\da-f]{12}$/.test(name))}`;
  mkdirSync(`${store}/refs/reviewset`, { recursive: true });
  for (const name of ['refs/reviewset/tip', 'packed-refs', 'config']) writeFileSync(`${store}/${name}.lock`, '');
  other.addRun();
  await other.sync();
  expect(await sync()).toMatchObject({ code: 0, stderr: '' });
  expect(listRunIds(dataset)).toHaveLength(2);
});

const lines = fc.array(fc.constantFrom('a', 'b', 'c', 'd', '1 a'), { maxLength: 6 });
const versions = fc.record({ base: lines, local: lines, remote: lines, own: lines.map((some) => new Set(some)) });
const countOccurrences = (line, some) => some.filter((other) => other === line).length;

test('the merge keeps the lines that either side added, and adds no others', () => {
  fc.assert(
    fc.property(versions, (given) => {
      const { base, local, remote } = given;
      const merged = mergeLines(given).lines;
      for (const line of [...getAddedLines(base, local), ...getAddedLines(base, remote)])
        expect(merged).toContain(line);
      for (const line of merged)
        expect(countOccurrences(line, merged)).toBeLessThanOrEqual(countOccurrences(line, [...local, ...remote]));
    }),
    { numRuns: 2000 },
  );
});

test("the merge does not delete another dataset's line", () => {
  fc.assert(
    fc.property(versions, (given) => {
      const gone = getAddedLines(mergeLines(given).lines, given.remote);
      expect(gone.filter((line) => !given.own.has(line))).toEqual([]);
    }),
    { numRuns: 2000 },
  );
});

test('merging again, before or after the push, changes nothing', () => {
  fc.assert(
    fc.property(versions, ({ remote, own, ...given }) => {
      const merged = mergeLines({ ...given, remote, own }).lines;
      expect(mergeLines({ base: remote, local: merged, remote, own }).lines).toEqual(merged);
      expect(mergeLines({ base: merged, local: merged, remote: merged, own }).lines).toEqual(merged);
    }),
    { numRuns: 2000 },
  );
});

test("a repeated line counts as new, and is ordered after the remote's lines", () => {
  const base = ['true', 'false'];
  const merged = mergeLines({ base, local: [...base, 'true'], remote: [...base, 'other'], own: new Set() });
  expect(merged.lines).toEqual(['true', 'false', 'other', 'true']);
});

test('a line that its author corrects is replaced; a line from another dataset is restored', () => {
  const base = ['mine', 'theirs'];
  expect(mergeLines({ base, local: ['corrected'], remote: base, own: new Set(['mine']) })).toEqual({
    lines: ['theirs', 'corrected'],
    restoredCount: 1,
  });
});
