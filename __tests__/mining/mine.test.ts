import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { verifyDataset } from '../../src/dataset/verify.ts';
import { decideCandidate, listCandidates } from '../../src/mining/candidates.ts';
import { computeFindingReference } from '../../src/records/ids.ts';
import { createHumanAuthor, MODEL } from '../support/dataset-builder.ts';
import { GIT_ENVIRONMENT, openRepository, runGitSync } from '../support/git.ts';
import { startModelServer } from '../support/model-server.ts';
import { storeSampleRun } from '../support/records.ts';
import { createScratchDirectory } from '../support/scratch.ts';
import { buildCartSource, CORRECT_LOOP, createMinedRepository, DEFECTIVE_LOOP, mineDirectory } from './harness.ts';

test('a reference is a known defect, at its line in the introducing commit; mining is incremental', async () => {
  const { commit, commitDefect, git, cli, mine, dataset, listKnownDefects } = createMinedRepository();
  const introducingSha = commitDefect();
  commit({ 'src/cart.js': null, 'src/total.js': buildCartSource(DEFECTIVE_LOOP, 2) }, 'Move the total');
  const fixSha = commit(
    { 'src/total.js': buildCartSource(CORRECT_LOOP, 2) },
    `Stop at the last item\n\nFixes: ${introducingSha.slice(0, 9)}`,
  );
  const expected = { fixSha, introducingSha, method: 'reference', confident: true, path: 'src/cart.js', line: 3 };
  expect((await cli(['mine', '--dry-run', '--json'])).json()).toMatchObject([expected]);
  expect(existsSync(dataset.directory)).toBe(false);

  expect((await cli(['mine'])).stdout).toMatch(
    /^Found 1 known defect and 0 candidates.*suite add suite.yml --defects 1\n$/s,
  );
  expect(listKnownDefects()).toMatchObject([{ headSha: introducingSha, fixSha, origin: 'independent', line: 3 }]);
  const recordPaths = dataset.listRecordPaths();
  expect(await mine()).toMatchObject({ commitCount: 0, links: [] });
  expect([dataset.listRecordPaths(), git('status', '--porcelain')]).toEqual([recordPaths, '']);
  commit({ 'src/main.js': 'start(1);\n' });
  expect(await mine()).toMatchObject({ commitCount: 1, links: [] });
  expect(verifyDataset(dataset.directory).faults).toEqual([]);
});

test('a blamed commit counts only while a person confirms it', async () => {
  const { commitDefect, commitFix, mine, dataset, listKnownDefects } = createMinedRepository();
  const introducingSha = commitDefect();
  const fixSha = commitFix('fix: stop the cart total at the last item');
  expect((await mine()).links).toMatchObject([
    { introducingSha, method: 'blame', status: 'candidate', confident: true },
  ]);
  const [{ defectId, fixPatch, changePatch }] = listCandidates(dataset);
  expect([fixPatch.includes(CORRECT_LOOP), changePatch.includes(DEFECTIVE_LOOP), listKnownDefects()]).toEqual([
    true,
    true,
    [],
  ]);
  expect(() => decideCandidate(dataset, defectId, 'confirmed', MODEL)).toThrow('Only a person');
  for (const [status, knownCount] of [
    ['confirmed', 1],
    ['pending', 0],
    ['confirmed', 1],
    ['rejected', 0],
  ]) {
    decideCandidate(dataset, defectId, status, createHumanAuthor('first'));
    await mine({ fixRevisions: [fixSha] });
    expect([listCandidates(dataset).map((row) => row.status), listKnownDefects().length]).toEqual([
      [status],
      knownCount,
    ]);
  }
});

test('`method` restricts tracing, and blame ignores the reference', async () => {
  const { commit, commitDefect, commitFix, mine } = createMinedRepository();
  const blamedSha = commitDefect();
  const namedSha = commit({ 'src/main.js': 'start(1);\n' }, 'Pass an argument');
  commitFix(`Stop early\n\nFixes: ${namedSha} ("Pass an argument")`);
  const trace = async (method) =>
    (await mine({ method, isDryRun: true })).links.map((link) => [link.introducingSha, link.path]);
  expect(await trace('blame')).toEqual([[blamedSha, 'src/cart.js']]);
  expect(await trace('reference')).toEqual([[namedSha, null]]);
  expect(await trace('revert')).toEqual([]);
});

test.each([
  ['It crashes on the last item.', 'known'],
  ['', 'candidate'],
])('a revert with the reason %j is %s', async (reason, status) => {
  const { commit, commitDefect, mine } = createMinedRepository();
  const introducingSha = commitDefect();
  commit({ 'src/cart.js': null }, `Revert "Add the cart total"\n\nThis reverts commit ${introducingSha}.\n\n${reason}`);
  expect((await mine()).links).toMatchObject([{ introducingSha, method: 'revert', status, path: 'src/cart.js' }]);
});

test('a merged branch is one change: the line moves to its head, and a fix inside it is left out', async () => {
  const { commit, commitDefect, commitFix, git, mine, rootSha } = createMinedRepository();
  git('switch', '--quiet', '--create', 'feature');
  const introducingSha = commitDefect();
  const ownSha = commit({ 'src/main.js': 'start(wrongArgument);\n' }, 'Pass an argument');
  commit({ 'src/main.js': 'start(argument);\n' }, `Pass the argument\n\nFixes: ${ownSha}`);
  const headSha = commit({ 'src/cart.js': buildCartSource(DEFECTIVE_LOOP, 4) }, 'Add limits');
  git('switch', '--quiet', 'main');
  git('merge', '--no-ff', '-m', 'Merge pull request #7 from acme/feature', 'feature');
  commit({ 'docs/cart.md': 'Text\n', 'tests/cart.js': 'check();\n' }, `fix: document the total\n\nFixes: ${headSha}`);
  commitFix('Stop at the last item\n\nA regression from #7.', 4);
  expect(await mine()).toMatchObject({
    skipped: { cosmetic: 1, sameChange: 1 },
    links: [{ introducingSha, baseSha: rootSha, headSha, pullRequest: 7, line: 7, status: 'known' }],
  });
});

test.each([
  ['a branch is one pull request', 'HEAD~2', 0],
  ['the whole history is not', '--root', 1],
])('without a token, a rebase of %s', async (_name, upstream, linkCount) => {
  const { commitDefect, commitFix, mine, directory } = createMinedRepository();
  commitDefect();
  commitFix('fix: stop the cart total at the last item');
  const env = { ...GIT_ENVIRONMENT, GIT_COMMITTER_DATE: '1700090000 +0000' };
  execFileSync('git', ['rebase', '--quiet', '--force-rebase', upstream], { cwd: directory, env });
  expect((await mine()).links).toHaveLength(linkCount);
});

test('a squashed pull request maps to the newest reviewed push that has the line', async () => {
  const { commit, commitDefect, commitFix, git, mine, rootSha, dataset } = createMinedRepository();
  git('switch', '--quiet', '--create', 'feature');
  const pushes = [commit({ 'src/cart.js': buildCartSource(DEFECTIVE_LOOP, 2) }), commitFix('Try another bound')];
  git('switch', '--quiet', 'main');
  const introducingSha = commitDefect('Add the cart total (#7)');
  commitFix('fix: stop the cart total at the last item (#8)');
  for (const headSha of pushes)
    storeSampleRun(dataset.directory, { repository: null, pullRequest: 7, baseSha: rootSha, headSha });
  expect((await mine()).links).toMatchObject([{ introducingSha, headSha: pushes[0], pullRequest: 7, line: 5 }]);
});

test('a fix that a finding prompted is not independent of its reviewer, also if the label comes later', async () => {
  const { commitDefect, commitFix, mine, dataset, listKnownDefects } = createMinedRepository();
  const introducingSha = commitDefect();
  const [cited, labelled] = ['alpha', 'beta'].map(
    (name) => storeSampleRun(dataset.directory, { name, findings: [{}] }).findings[0].findingId,
  );
  const fixSha = commitFix(`Address finding ${computeFindingReference(cited)}\n\nFixes: ${introducingSha}`);
  await mine();
  expect(listKnownDefects()).toMatchObject([{ contributors: ['alpha'] }]);
  const metadata = { schemaVersion: 1, author: createHumanAuthor('first'), at: new Date().toISOString() };
  dataset.addLabels([{ findingId: labelled, action: 'FIXED', evidence: `See ${fixSha.slice(0, 7)}.`, ...metadata }]);
  await mine();
  expect(listKnownDefects()).toMatchObject([{ contributors: ['alpha', 'beta'] }]);
});

test.each(['--depth=1', '--filter=blob:none'])('a clone with %s is completed outside the checkout', async (flag) => {
  const { commit, commitDefect, commitFix, git, directory } = createMinedRepository();
  git('config', 'uploadpack.allowFilter', 'true');
  git('config', 'uploadpack.allowAnySHA1InWant', 'true');
  const introducingSha = commitDefect();
  commit({ 'src/main.js': 'start(1);\n' });
  commitFix('fix: stop the cart total at the last item');
  const clone = createScratchDirectory();
  runGitSync(clone, ['clone', '--quiet', flag, `file://${directory}`, '.']);
  const listGitFiles = () => readdirSync(`${clone}/.git`, { recursive: true }).sort();
  const gitFiles = listGitFiles();
  expect((await mineDirectory(clone, { isDryRun: true })).links).toMatchObject([{ introducingSha }]);
  expect(listGitFiles()).toEqual(gitFiles);
  openRepository(clone).git('remote', 'remove', 'origin');
  await expect(mineDirectory(clone)).rejects.toThrow(flag === '--depth=1' ? 'git fetch --unshallow' : 'failed');
});

test("a model's choice is a candidate; an unusable answer fails the command and is retried", async () => {
  const { commitDefect, commitFix, cli, dataset, listKnownDefects } = createMinedRepository();
  const introducingSha = commitDefect();
  commitFix('fix: stop at the last item');
  let candidate = 9;
  const model = await startModelServer(() => ({
    text: JSON.stringify({ candidate, title: 'Reads past the end', description: 'Throws.' }),
  }));
  onTestFinished(model.close);
  const mineWithModel = () => cli(['mine', '--json', '--model', 'openai-compatible/mock', '--base-url', model.baseUrl]);
  expect(await mineWithModel()).toMatchObject({ code: 1, stdout: '[]\n' });
  candidate = 1;
  expect((await mineWithModel()).json()).toMatchObject([
    { introducingSha, method: 'model', title: 'Reads past the end' },
  ]);
  expect([listCandidates(dataset)[0].status, listKnownDefects()]).toEqual(['pending', []]);
});

test('invalid input is an error that names the remedy', async () => {
  const { mine, cli } = createMinedRepository();
  await expect(mine({ fixRevisions: ['--all'] })).rejects.toThrow('"--all" is not a commit of this clone');
  await expect(mineDirectory(createScratchDirectory())).rejects.toThrow('Run the command in a clone');
  const result = await cli(['suite', 'add', 'suite.yml', '--defects', '1']);
  expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining('Run `reviewset mine`') });
});

test('`suite add --defects` freezes a defective and an ordinary change, and nothing of the fix', async () => {
  const { commit, commitDefect, commitFix, mine, cli, directory } = createMinedRepository();
  const introducingSha = commitDefect();
  const ordinarySha = commit({ 'src/main.js': 'start(1);\n' });
  commit({ 'README.md': 'Text\n' });
  const fixSha = commitFix(`Stop at the last item\n\nFixes: ${introducingSha}`);
  await mine();
  const result = await cli(['suite', 'add', 'suite.yml', '--defects', '5', '--json']);
  expect(result.json()).toMatchObject({ added: 2, frozen: 2 });
  const suiteText = readFileSync(`${directory}/suite.yml`, 'utf8');
  expect(suiteText.match(/(?<=head: )\w+/g).sort()).toEqual([introducingSha, ordinarySha].sort());
  expect(suiteText).not.toContain(fixSha);
});
