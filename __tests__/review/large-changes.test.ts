import { expect, test } from 'vitest';
import { buildNumberedLines, createRepository, createRepositoryWithChange, runGitSync } from '../support/git.ts';
import { buildFindingPerFile, getCoverageStates, getSentPaths, runCliReview, startScriptedModel } from './harness.ts';

const TOO_LONG = { status: 400, code: 'context_length_exceeded', message: 'Your input exceeds the context window.' };
const NAMES = ['a.js', 'b.js', 'c.js', 'd.js'];
/** Each file's patch is about 1,100 bytes. */
const fourFiles = createRepositoryWithChange(
  {},
  Object.fromEntries(NAMES.map((name) => [name, buildNumberedLines(name, 100)])),
);
const ONE_FILE_PER_PART = { 'max-part-bytes': 1500 };

/** Writes no working files, which would take most of the test's time. */
function createRepositoryAddingFiles(paths) {
  const repository = createRepository('--bare');
  const commit = (branch) => `commit refs/heads/${branch}\ncommitter c <c> 1 +0000\ndata 0\n`;
  const files = paths.map((name) => `M 644 :1 ${name}\n`).join('');
  const commits = `${commit('main')}\n${commit('feature')}from refs/heads/main\n${files}`;
  runGitSync(repository.directory, ['fast-import'], `blob\nmark :1\ndata 4\none\n${commits}`);
  return repository;
}

test.each([301, 3001])('each of %i files is sent once and is in the coverage', async (count) => {
  const paths = Array.from({ length: count }, (_, index) => `src/area${index % 20}/file${index}.js`).sort();
  const model = await startScriptedModel();
  const { run } = await runCliReview(createRepositoryAddingFiles(paths), { ...model.options, head: 'feature' });
  expect(run.status).toBe('completed');
  expect(run.coverage).toEqual(paths.map((path) => ({ path, state: 'reviewed', reason: null })));
  expect(model.requests.flatMap(getSentPaths).sort()).toEqual(paths);
});

test('parts are sent concurrently, and their findings are stored in plan order', async () => {
  const held = [];
  const model = await startScriptedModel(async (request) => {
    await new Promise((release) => held.push(release) === 4 && held.map((each) => each()));
    return { ...buildFindingPerFile(request), delayMs: request.text.includes('"a.js"') ? 200 : 0, inputTokens: 10 };
  });
  const { run, findings, stderr } = await runCliReview(fourFiles, { ...model.options, ...ONE_FILE_PER_PART });
  expect(findings.map(({ path }) => path)).toEqual(NAMES);
  expect(run).toMatchObject({ status: 'completed', usage: { inputTokens: 40 } });
  expect(stderr).toContain('4 files in 4 parts');
});

test("a failed part makes the run partial, keeps the others' findings and names its files", async () => {
  const model = await startScriptedModel((request) =>
    request.text.includes('"b.js"') ? { text: 'Fine.' } : buildFindingPerFile(request),
  );
  const { code, run, findings, stdout } = await runCliReview(fourFiles, { ...model.options, ...ONE_FILE_PER_PART });
  expect([code, run.status, run.reason.code]).toEqual([1, 'partial', 'invalid_output']);
  expect(findings.map(({ path }) => path)).toEqual(['a.js', 'c.js', 'd.js']);
  expect(stdout).toMatch(/Partial review: 1 file missed.*b\.js \(missed: invalid_output\)/s);
});

test('a file is missed if any one of its parts failed', async () => {
  const model = await startScriptedModel(({ text }) =>
    text.includes('+a.js 100\n') ? { status: 400 } : { findings: [] },
  );
  const { run } = await runCliReview(fourFiles, { ...model.options, 'max-part-bytes': 700 });
  expect(getCoverageStates(run)).toEqual({
    'a.js': 'missed',
    'b.js': 'reviewed',
    'c.js': 'reviewed',
    'd.js': 'reviewed',
  });
  expect([run.status, run.findingCount]).toEqual(['partial', 0]);
});

test('files beyond max-parts are missed', async () => {
  const model = await startScriptedModel();
  const { run } = await runCliReview(fourFiles, { ...model.options, ...ONE_FILE_PER_PART, 'max-parts': 3 });
  expect([run.status, run.reason.code, model.requests.length]).toEqual(['partial', 'too_large', 3]);
  expect(run.coverage.at(-1)).toEqual({ path: 'd.js', state: 'missed', reason: 'beyond `max-parts`' });
});

test('the timeout covers all parts, and completed parts are retained', async () => {
  const model = await startScriptedModel([{ findings: [] }, { hang: true }]);
  const { run } = await runCliReview(fourFiles, {
    ...model.options,
    ...ONE_FILE_PER_PART,
    concurrency: 1,
    'timeout-seconds': 6,
  });
  expect([run.status, run.reason.code, model.requests.length]).toEqual(['partial', 'timeout', 2]);
  expect(Object.values(getCoverageStates(run))).toEqual(['reviewed', 'missed', 'missed', 'missed']);
});

test('no further part is sent after auth_error', async () => {
  const model = await startScriptedModel({ status: 401 });
  const { run } = await runCliReview(fourFiles, { ...model.options, ...ONE_FILE_PER_PART, concurrency: 1 });
  expect([run.status, run.parts.length, model.requests.length]).toEqual(['failed', 4, 1]);
});

test('a part over the context window is split until it fits, and no line is lost or repeated', async () => {
  const taken = [];
  const model = await startScriptedModel(({ texts: [, change] }) => {
    if (change.length > 1000) return TOO_LONG;
    taken.push(...change.match(/(?<=^\d+ \+).*\n/gm));
    return { findings: [] };
  });
  const { run } = await runCliReview(fourFiles, model.options);
  expect([run.status, run.parts[0].status]).toEqual(['completed', 'split']);
  expect(taken.sort()).toEqual(NAMES.flatMap((name) => buildNumberedLines(name, 100).match(/.*\n/g)).sort());
});

test('repeated splitting respects max-parts and lists the missed files', async () => {
  const model = await startScriptedModel((request) =>
    getSentPaths(request).length > 1 ? TOO_LONG : buildFindingPerFile(request),
  );
  const { run, findings } = await runCliReview(fourFiles, { ...model.options, 'max-parts': 2 });
  expect([run.status, run.reason.code]).toEqual(['partial', 'too_large']);
  expect(findings.map(({ path }) => path).sort()).toEqual(['a.js', 'c.js']);
  expect(getCoverageStates(run)).toEqual({
    'a.js': 'reviewed',
    'b.js': 'missed',
    'c.js': 'reviewed',
    'd.js': 'missed',
  });
});

test('the request count is bounded if the provider rejects every part as too long', async () => {
  const model = await startScriptedModel(TOO_LONG);
  const { run } = await runCliReview(fourFiles, { ...model.options, 'max-parts': 4 });
  expect(run).toMatchObject({ status: 'failed', findingCount: null, reason: { code: 'too_large' } });
  expect(run.reason.message).toContain('context window');
  expect(model.requests.length).toBeLessThan(50);
});
