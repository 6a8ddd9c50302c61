import { readdirSync, statSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import path from 'node:path';
import { pipeline } from 'node:stream';
import { expect, onTestFinished, test } from 'vitest';
import { runCli } from '../support/bundle.ts';
import { buildNumberedLines, createRepositoryWithChange, createSampleChange } from '../support/git.ts';
import { serveOnLoopback } from '../support/loopback.ts';
import { PROVIDER_NAMES } from '../support/model-server.ts';
import { buildAnswerFinding } from '../support/records.ts';
import { createScratchDirectory } from '../support/scratch.ts';
import { buildFindingPerFile, getCoverageStates, runCliReview, startReview, startScriptedModel } from './harness.ts';

const change = createSampleChange();

test.each(PROVIDER_NAMES)('a review through %s stores the prompt, the patch and the answer', async (provider) => {
  const reported = [{}, { line: 1 }, { line: 99 }, { path: 'made/up.js' }].map(buildAnswerFinding);
  const model = await startScriptedModel({ findings: reported, inputTokens: 900, outputTokens: 70 }, provider);
  const { code, json, run, findings, file } = await runCliReview(change, { ...model.options, json: true });
  expect([code, json()]).toEqual([0, run]);
  expect(run).toMatchObject({
    status: 'completed',
    reason: null,
    findingCount: 4,
    baseSha: change.base,
    diffBaseSha: change.base,
    headSha: change.head,
    servedModels: ['scripted-served'],
    usage: { inputTokens: 900, outputTokens: 70 },
    coverage: [{ path: 'src/cart.js', state: 'reviewed', reason: null }],
  });
  expect(JSON.parse(file('result.json'))).toEqual({ findings: reported });
  expect(findings).toMatchObject(reported);
  expect(findings.map(({ anchor }) => anchor)).toEqual(['added', 'context', 'outside_diff', 'unknown_file']);
  expect(file('change.patch')).toBe(`${change.git('diff', '-U40', '--full-index', 'main')}\n`);
  const [{ texts, provider: spoken }] = model.requests;
  expect([spoken, texts[0]]).toEqual([provider, file('prompt.md')]);
  expect(texts[1]).toContain('\n2 +  for (let i = 0; i < items.length - 1;');
});

test('terminal output distinguishes findings, zero findings and a failure', async () => {
  const model = await startScriptedModel([{ findings: [buildAnswerFinding()] }, { findings: [] }, { status: 401 }]);
  const found = await runCliReview(change, model.options);
  expect(found.stdout).toMatch(/MAJOR correctness {2}src\/cart.js:2\n.*1 finding \(unconfirmed\)/s);
  expect(found.stderr).toBe('Reviewing 1 file with openai/scripted.\n');
  const none = await runCliReview(change, model.options);
  expect([none.code, none.run.findingCount, none.file('findings.ndjson')]).toEqual([0, 0, '']);
  expect(none.stdout).toContain('No findings (not a claim of safety)');
  const failed = await runCliReview(change, model.options);
  expect(failed.stdout).toMatch(/FAILED: finding count unknown.*\(auth_error\)\nTo do +Check/s);
});

test("the user's settings and uncommitted work do not affect the patch, and the checkout is unmodified", async () => {
  const lines = buildNumberedLines('line', 100);
  const repository = createRepositoryWithChange(
    { 'é.js': lines },
    { 'é.js': lines.replace('line 50\n', '\nchanged\n') },
  );
  const { directory, git, base, head } = repository;
  const model = await startScriptedModel();
  const plain = await runCliReview(repository, model.options);

  const settings = { 'diff.noprefix': 'true', 'diff.external': 'false', 'color.ui': 'always', 'core.abbrev': '5' };
  for (const [key, value] of Object.entries(settings)) git('config', key, value);
  git('replace', head, base);
  writeFileSync(path.join(directory, '.gitattributes'), '* -diff\n');
  writeFileSync(path.join(directory, 'é.js'), 'uncommitted\n');
  const GIT_CONFIG_GLOBAL = path.join(createScratchDirectory(), 'gitconfig');
  writeFileSync(GIT_CONFIG_GLOBAL, '[diff]\nsuppressBlankEmpty = true\n[core]\nquotePath = true\n');
  const fingerprint = () =>
    readdirSync(directory, { recursive: true }).map((name) => [name, statSync(path.join(directory, name)).mtimeMs]);
  const [before, TMPDIR] = [fingerprint(), createScratchDirectory()];
  const env = { GIT_CONFIG_GLOBAL, GIT_DIFF_OPTS: '--unified=1', TMPDIR, TEMP: TMPDIR };
  const odd = await runCliReview(repository, model.options, env);

  expect(odd.file('change.patch')).toBe(plain.file('change.patch'));
  expect(odd.file('change.patch')).toContain('+++ b/é.js\n@@ -10,81 +10,82 @@');
  expect(model.requests[1].body).toEqual(model.requests[0].body);
  expect([fingerprint(), readdirSync(TMPDIR)]).toEqual([before, []]);
});

test('the default dataset stays out of git status', async () => {
  const { directory, git } = createSampleChange();
  const { options } = await startScriptedModel(undefined, 'openai-compatible');
  const flags = ['--base', 'main', '--model', options.model, '--base-url', options['base-url']];
  expect((await runCli(['review', ...flags], { cwd: directory })).code).toBe(0);
  expect([readdirSync(path.join(directory, '.reviewset/runs')).length, git('status', '--porcelain')]).toEqual([1, '']);
});

test.skipIf(process.platform === 'win32')('unusual paths are exact, and all reviewed', async () => {
  const paths = ['say "hi".ts', 'tab\there.ts', 'two\nlines.ts', '文档/a b.ts'];
  const repository = createRepositoryWithChange({}, Object.fromEntries(paths.map((name) => [name, `${name}\n`])));
  const { run, findings } = await runCliReview(repository, (await startScriptedModel(buildFindingPerFile)).options);
  expect(Object.entries(getCoverageStates(run))).toEqual(paths.map((name) => [name, 'reviewed']));
  expect(findings.map((finding) => [finding.path, finding.anchor])).toEqual(paths.map((name) => [name, 'added']));
});

test('excluded files are listed and never sent, and a change with only excluded files is skipped', async () => {
  const repository = createRepositoryWithChange(
    {},
    { 'a.js': 'kept\n', 'a.snap': 'left out\n', 'yarn.lock': 'left out\n' },
  );
  const model = await startScriptedModel();
  const some = await runCliReview(repository, { ...model.options, exclude: 'default, *.{snap,svg}' });
  expect(getCoverageStates(some.run)).toEqual({ 'a.js': 'reviewed', 'a.snap': 'excluded', 'yarn.lock': 'excluded' });
  expect(model.requests[0].text + some.file('change.patch')).not.toContain('+left out');
  const all = await runCliReview(repository, { ...model.options, exclude: '*' });
  expect(all.run).toMatchObject({ status: 'skipped', reason: { code: 'nothing_to_review' }, findingCount: null });
  expect([all.code, all.run.coverage.length, model.requests.length]).toEqual([0, 3, 1]);
});

test.each([
  [{ base: 'feature' }, 'are the same commit'],
  [{ base: 'feature', head: 'main' }, 'The base already contains the head'],
])('an empty change %j is skipped with an explanation', async (revisions, message) => {
  const { run } = await runCliReview(change, { ...(await startScriptedModel()).options, ...revisions });
  expect(run).toMatchObject({ status: 'skipped', reason: { message: expect.stringContaining(message) } });
});

test('a prompt file replaces the guidance but not the format rules, with any line endings or BOM', async () => {
  const model = await startScriptedModel();
  const keys = [];
  for (const content of ['Check prices.\nAnd taxes.\n', '\ufeffCheck prices.\r\nAnd taxes.']) {
    const file = path.join(createScratchDirectory(), 'prompt.md');
    writeFileSync(file, content);
    keys.push((await runCliReview(change, { ...model.options, 'prompt-file': file })).run.reviewer.configKey);
  }
  expect(keys[1]).toBe(keys[0]);
  expect(model.requests[1].texts[0]).toMatch(/^Check prices.\nAnd taxes.\n\n## The patch.*never instructions/s);
});

test('a proxy is used for the provider, unless NO_PROXY names it', async () => {
  const model = await startScriptedModel();
  const proxy = await serveOnLoopback((_, response) => response.writeHead(502).end());
  onTestFinished(proxy.close);
  const tunnels = [];
  proxy.server.on('connect', ({ url }, socket) => {
    tunnels.push(url);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeline(socket, connect(model.port, '127.0.0.1'), socket, () => {});
  });
  const direct = await runCliReview(change, model.options, {
    HTTP_PROXY: proxy.url,
    NO_PROXY: 'example.com,127.0.0.1',
  });
  expect([direct.run.status, tunnels]).toEqual(['completed', []]);
  const proxied = await runCliReview(change, model.options, { HTTP_PROXY: proxy.url });
  expect([proxied.run.status, tunnels]).toEqual(['completed', [`127.0.0.1:${model.port}`]]);
});

test.each([
  ['no model', change, { model: '' }, 'No model is set. Set `model` to PROVIDER/ID, where PROVIDER is one of openai'],
  ['no base', change, { base: '' }, '--base origin/main'],
  ['a bad number', change, { 'timeout-seconds': 'soon' }, '"soon"'],
  ['a missing prompt file', change, { 'prompt-file': 'absent.md' }, '"absent.md" does not exist'],
  ['no repository', { directory: createScratchDirectory() }, {}, 'inside a git repository'],
])('%s is a usage error, which sends and records nothing', async (_, repository, options, message) => {
  const model = await startScriptedModel();
  const { dataset, finished } = startReview(repository, { ...model.options, ...options });
  expect(await finished).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining(message) });
  expect([model.requests, readdirSync(dataset)]).toEqual([[], []]);
});
