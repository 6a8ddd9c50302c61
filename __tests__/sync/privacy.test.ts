import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { v7 as uuidv7 } from 'uuid';
import { expect, onTestFinished, test } from 'vitest';
import { readBatches, writeBatch } from '../../src/dataset/batches.ts';
import { createBareRepositories, listRunIds, startSyncScenario } from '../collect/scenario.ts';
import { buildScriptedCommand } from '../review/harness.ts';
import { runCli } from '../support/bundle.ts';
import { createRepository, serveGit } from '../support/git.ts';
import { buildAnswerFinding } from '../support/records.ts';

const DEFECT = {
  schemaVersion: 1,
  path: 'b',
  line: 1,
  description: 'It is read from no vault.',
  severity: 'MAJOR',
  author: { id: 'developer', kind: 'human' },
  at: '2027-01-01T10:00:00.000Z',
};
const PUSHED = { code: 0 };
const buildExpectedRefusal = (cause) => ({ code: 2, stderr: expect.stringMatching(cause) });

test.each([
  [
    'private into public',
    'private',
    'private',
    'public',
    [],
    buildExpectedRefusal(/Nothing was pushed.*acme\/shop, which is private/),
  ],
  [
    'the same, whatever is assumed',
    'private',
    'private',
    'public',
    ['--assume-public', '--private-remote'],
    buildExpectedRefusal(/is private/),
  ],
  ['internal into public', 'internal', 'internal', 'public', [], buildExpectedRefusal(/is private/)],
  [
    'a local review of private code',
    null,
    'private',
    'public',
    ['--assume-public'],
    buildExpectedRefusal(/is private/),
  ],
  ['code that was private when reviewed', 'private', 'public', 'public', [], buildExpectedRefusal(/is private/)],
  [
    'code that cannot be seen',
    null,
    undefined,
    'public',
    [],
    buildExpectedRefusal(/not known to be public.*assume-public/),
  ],
  ['the same, assumed public', null, undefined, 'public', ['--assume-public'], PUSHED],
  ['a local review of public code', null, 'public', 'public', [], PUSHED],
  ['public into public', 'public', 'public', 'public', [], PUSHED],
  ['private into private', 'private', 'private', 'private', [], PUSHED],
])('%s', async (_name, repositoryVisibility, source, target, flags, outcome) => {
  const { github, person, filesOn } = await startSyncScenario();
  Object.assign(github.visibility, { 'acme/shop': source, 'acme/data': target });
  const { checkout, addRun, sync } = person();
  addRun({ repositoryVisibility: 'public', repository: 'acme/open', pullRequest: 2 });
  const headSha = checkout.commit({});
  checkout.git('update-ref', 'refs/remotes/origin/main', headSha);
  addRun({ repositoryVisibility, headSha, trigger: null });
  expect(await sync('--remote', 'acme/data', ...flags)).toMatchObject(outcome);
  expect(filesOn('acme/data').filter((file) => file.endsWith('/run.json'))).toHaveLength(outcome === PUSHED ? 2 : 0);
});

test('a local run and its labels are pushed to a public remote only after its commit is', async () => {
  const { github, person, filesOn } = await startSyncScenario();
  github.visibility['acme/shop'] = 'public';
  const { checkout, dataset, addRun, sync, cli } = person();
  const [pushed, unpushed] = ['a', 'b'].map((name) => checkout.commit({ [name]: '' }));
  checkout.git('update-ref', 'refs/remotes/origin/main', pushed);
  checkout.git('remote', 'add', 'embargo', `${github.url}/acme/data.git`);
  checkout.git('update-ref', 'refs/remotes/embargo/main', unpushed);
  const inWorkflow = addRun({ repositoryVisibility: 'public' }).run.headSha;
  for (const headSha of [pushed, inWorkflow]) addRun({ headSha, trigger: null });
  const [secret, amended] = [addRun({ headSha: unpushed, trigger: null }), addRun({ pullRequest: 2, trigger: null })];
  const { findingId } = secret.findings[0];
  await cli('label', findingId, '--validity', 'TRUE', '--author', 'developer');
  const defect = { defectId: uuidv7(), headSha: unpushed, title: 'The key is in the code', origin: 'independent' };
  writeBatch(dataset, 'defects', [{ ...DEFECT, ...defect }]);
  writeFileSync(`${dataset}/triage.ndjson`, `${JSON.stringify({ findingId, action: 'PLANNED' })}\n`);

  expect((await sync()).json()).toMatchObject({
    pushed: { runs: 3, batches: 0, lines: 0 },
    unpublished: 5,
    faults: [],
  });
  checkout.git('update-ref', 'refs/remotes/origin/main', unpushed);
  expect((await sync()).json()).toMatchObject({ pushed: { runs: 1, batches: 2, lines: 1 }, unpublished: 1 });
  expect(String(filesOn('acme/shop'))).not.toContain(amended.run.runId);
  expect((await sync('--assume-public')).json()).toMatchObject({ pushed: { runs: 0 }, unpublished: 1 });
  expect((await sync('--include-unpushed')).json()).toMatchObject({ pushed: { runs: 1 }, unpublished: 0 });
});

test('checks the visibility of the effective push URL', async () => {
  const { github, person } = await startSyncScenario();
  const open = await serveGit(createBareRepositories('acme/data').directories);
  onTestFinished(open.close);
  const { checkout, addRun, sync } = person();
  addRun({ repositoryVisibility: 'private' });
  checkout.git('config', `url.${open.url}/.pushInsteadOf`, `${github.url}/`);
  expect(await sync('--remote', 'acme/data')).toMatchObject(buildExpectedRefusal(/is public/));
  checkout.git('remote', 'set-url', '--push', 'origin', `${open.url}/acme/data`);
  expect(await sync()).toMatchObject(buildExpectedRefusal(/acme\/data is public/));
});

test("does not push a private repository's missing-run records to a public remote", async () => {
  const { github, person } = await startSyncScenario();
  github.visibility['acme/data'] = 'public';
  const { dataset, sync } = person();
  const times = { artifacts: null, jobs: null, threads: null, conversation: null };
  writeBatch(dataset, 'checkpoints', [{ schemaVersion: 1, repository: 'acme/shop', scope: 'a', ...times }]);
  expect(await sync('--remote', 'acme/data')).toMatchObject(buildExpectedRefusal(/is private/));
});

test('does not push the labels of a removed run to a public remote', async () => {
  const { github, person } = await startSyncScenario();
  github.visibility['acme/data'] = 'public';
  const { dataset, addRun, sync } = person();
  const { findings, directory } = addRun({ repositoryVisibility: 'private' });
  writeBatch(dataset, 'triage', [{ findingId: findings[0].findingId, validity: 'TRUE', evidence: 'key = 42' }]);
  rmSync(directory, { recursive: true });
  expect(await sync('--remote', 'acme/data')).toMatchObject(buildExpectedRefusal(/not known to be public/));
});

test('probes another host anonymously, without the token', async () => {
  const { github, person } = await startSyncScenario();
  const { directories, filesOn } = createBareRepositories('team/data');
  const [open, closed] = await Promise.all([serveGit(directories), serveGit(directories, { token: github.token })]);
  onTestFinished(() => Promise.all([open.close(), closed.close()]));
  const { addRun, sync } = person();
  addRun({ repositoryVisibility: 'private' });
  expect(await sync('--remote', `${open.url}/team/data`)).toMatchObject(buildExpectedRefusal(/is public/));
  expect(await sync('--remote', `${closed.url}/team/data`)).toMatchObject({ code: 1 });
  expect(filesOn('team/data')).toEqual([]);
  expect(await sync('--remote', `${closed.url.replace('//', `//me:${github.token}@`)}/team/data`)).toMatchObject(
    PUSHED,
  );
});

test('rejects a remote of unknown visibility unless private-remote is set', async () => {
  const { github, person } = await startSyncScenario();
  const { addRun, sync } = person();
  addRun({ repositoryVisibility: 'private' });
  github.route('GET /repos/acme/data', null, () => {
    github.fail(/data.git\/info\/refs/, { status: 503 });
    return { status: 403, json: { message: 'Resource protected by SAML enforcement' } };
  });
  expect(await sync('--remote', 'acme/data')).toMatchObject(
    buildExpectedRefusal(/visibility of .* is unknown.*private-remote/),
  );
  expect(await sync('--remote', 'acme/data', '--private-remote')).toMatchObject(PUSHED);
});

const SECRET = 'dummy-database-password';
const ANSWER = JSON.stringify({ findings: [buildAnswerFinding({ path: '.env', line: 1 })] });
const COMMAND = `echo '${ANSWER}' > "$REVIEWSET_RESULT"`;
const posixTest = test.skipIf(process.platform === 'win32');

/** A checkout whose `main` is pushed to a private remote, and whose branch `feature` commits a `.env`. */
function createCheckout() {
  const [remote, checkout] = [createRepository('--bare'), createRepository()];
  checkout.git('remote', 'add', 'origin', remote.directory);
  checkout.commit({ 'a.js': 'a\n' });
  checkout.git('push', '--quiet', 'origin', 'main');
  checkout.git('switch', '--quiet', '--create', 'feature');
  const head = checkout.commit({ '.env': `PASSWORD=${SECRET}\n`, 'b.js': 'b\n' });
  const dataset = `${checkout.directory}/.reviewset`;
  const run = async (...args) => {
    const result = await runCli(args, { cwd: checkout.directory });
    expect(result.code, result.stderr).toBe(0);
    return result;
  };
  const runReview = async (...args) => {
    await run('review', '--base', 'main', '--reviewer', 'command', '--command', COMMAND, ...args);
    return listRunIds(dataset).at(-1);
  };
  const removeSecretByAmending = () => {
    checkout.git('rm', '--quiet', '.env');
    checkout.git('commit', '--quiet', '--amend', '--no-edit');
  };
  const readRemoteHistory = () => remote.git('log', '--all', '--patch', '--text');
  return { remote, checkout, head, dataset, run, runReview, removeSecretByAmending, readRemoteHistory };
}

posixTest(
  'a commit that an amend replaced is not pushed to a private remote, in a run, replay, label or defect',
  async () => {
    const { checkout, head, dataset, run, runReview, removeSecretByAmending, readRemoteHistory } = createCheckout();
    const runId = await runReview();
    await run('label', `${runId}:1`, '--validity', 'TRUE', '--evidence', SECRET, '--author', 'developer');
    const author = { id: 'developer', kind: 'human' };
    const defect = { defectId: 'leak', headSha: head, path: '.env', line: 1, title: SECRET, description: null };
    const provenance = { severity: null, origin: 'independent', author, at: '2027-01-01T10:00:00.000Z' };
    writeBatch(dataset, 'defects', [{ schemaVersion: 1, ...defect, ...provenance }]);
    const reviewers = [{ name: 'second', ...buildScriptedCommand('finds-nothing') }];
    writeFileSync(`${checkout.directory}/suite.yml`, `reviewers:\n  - ${JSON.stringify(reviewers[0])}\ncases: []\n`);
    expect((await run('suite', 'add', 'suite.yml', '--all')).stdout).toContain('Git ignores the patches of 1 case');
    removeSecretByAmending();
    await runCli(['replay', 'suite.yml'], { cwd: checkout.directory });
    checkout.commit({}, 'Add the suite');
    checkout.git('push', '--quiet', 'origin', 'feature');
    await runReview();

    const { stdout } = await run('sync');
    expect(stdout).toMatch(/Pushed 1 run\.\nWithheld \d records/);
    expect(stdout.match(new RegExp(`commit ${head.slice(0, 12)} is not known to be pushed`, 'g'))).toHaveLength(2);
    rmSync(`${dataset}/runs/${runId}`, { recursive: true });
    await run('sync');
    expect(readRemoteHistory()).not.toContain(SECRET);
    await run('sync', '--include-unpushed');
    expect(readRemoteHistory()).toContain(SECRET);
  },
);

posixTest('a run and a frozen patch are shared once their commit is pushed, even by URL', async () => {
  const { remote, checkout, run, runReview } = createCheckout();
  await runReview();
  await run('suite', 'add', 'suite.yml', '--all');
  expect((await run('sync', '--json')).json()).toMatchObject({ pushed: { runs: 0 }, unpublished: 1 });
  checkout.git('push', '--quiet', remote.directory, 'HEAD:refs/pull/1/head');
  expect((await run('sync', '--json')).json()).toMatchObject({ pushed: { runs: 1 }, unpublished: 0 });
  expect(checkout.git('status', '--porcelain', '-uall')).not.toContain('.patch');
  checkout.git('push', '--quiet', 'origin', 'feature');
  await run('suite', 'add', 'suite.yml', '--freeze');
  expect(checkout.git('status', '--porcelain', '-uall')).toContain('.patch');
});

posixTest('a patch whose base was never pushed is withheld', async () => {
  const { head, run, runReview, readRemoteHistory } = createCheckout();
  await runReview('--base', head, '--head', 'main', '--diff-mode', 'endpoints');
  expect((await run('sync', '--json')).json().withheld).toMatchObject([{ reason: 'unpushed', commit: head }]);
  expect(readRemoteHistory()).not.toContain(SECRET);
});

test("a commit that the checkout lacks is looked up in the run's repository", async () => {
  const { person, directories } = await startSyncScenario();
  const other = createRepository();
  const headSha = other.commit({ 'a.js': 'a\n' });
  other.commit({ 'a.js': 'b\n' });
  other.git('push', '--quiet', directories['acme/data'], 'main');
  const { addRun, sync } = person();
  const [pruned] = [{}, { headSha }].map((fields) => addRun({ repository: 'acme/data', trigger: null, ...fields }));
  expect((await sync()).json()).toMatchObject({ pushed: { runs: 1 }, withheld: [{ runId: pruned.run.runId }] });
});

test('labels of a withheld run do not block the other labels of their batch or of triage.ndjson', async () => {
  const { person } = await startSyncScenario();
  const [author, reader] = [person(), person()];
  const findingIds = [{ trigger: null, pullRequest: 2 }, {}].map(
    (fields) => author.addRun(fields).findings[0].findingId,
  );
  const rows = findingIds.map((findingId) => ({ findingId, validity: 'TRUE' }));
  writeBatch(author.dataset, 'triage', rows);
  const typedText = rows.map((row) => `${JSON.stringify(row)}\n`).join('');
  writeFileSync(`${author.dataset}/triage.ndjson`, typedText);
  expect((await author.sync()).json().pushed).toEqual({ runs: 1, batches: 1, lines: 1 });
  expect((await author.sync()).json()).toMatchObject({ pushed: { batches: 0, lines: 0 }, unpublished: 3 });
  await reader.sync();
  expect(readBatches(reader.dataset, 'triage')).toEqual([rows[1]]);
  expect(readFileSync(`${reader.dataset}/triage.ndjson`, 'utf8')).not.toContain(findingIds[0]);
  expect(readFileSync(`${author.dataset}/triage.ndjson`, 'utf8')).toContain(findingIds[0]);
});
