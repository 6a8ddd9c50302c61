import path from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { ReviewFailure } from '../../src/records/reasons.ts';
import { parseSarif } from '../../src/sarif/log.ts';
import { getProjectPath } from '../support/bundle.ts';
import { buildNumberedLines, createRepositoryWithChange } from '../support/git.ts';
import { buildCommandOptions, buildFailedRun, isWindows, runProgramReview } from './program-harness.ts';

const buildLog = (run) => ({ version: '2.1.0', runs: [{ tool: { driver: { name: 'lint' } }, ...run }] });
const buildResult = (artifactLocation, rest = {}) => ({
  ruleId: 'R1',
  message: { text: 'Wrong.' },
  locations: [{ physicalLocation: { artifactLocation, region: { startLine: 2 } } }],
  ...rest,
});
const parseSingleResult = (result, run = {}, root = null) =>
  parseSarif(buildLog({ ...run, results: [result] }), root)[0].results[0];
const buildSarifCommand = (log, options) => buildCommandOptions(`answer(${JSON.stringify(log)});`, options);

describe('reading a log', () => {
  const bases = { originalUriBaseIds: { ROOT: { uri: 'file:///repo/' }, SRC: { uri: 'src/', uriBaseId: 'ROOT' } } };

  test.each([
    [{ uri: './src/a%20b.js' }, {}, null, 'src/a b.js'],
    [{ uri: '100%.js' }, {}, null, '100%.js'],
    [{ uri: 'file:///repo/%E6%96%87/a.js' }, {}, '/repo', '文/a.js'],
    [{ uri: '/repo/a#b.js' }, {}, '/repo/', 'a#b.js'],
    [{ uri: '/repository/a.js' }, {}, '/repo', '/repository/a.js'],
    [{ uri: 'file:///c%3A/repo/a.js' }, {}, 'C:\\repo', 'a.js'],
    [{ uri: 'C:\\repo\\src\\a.js' }, {}, 'C:\\repo', 'src/a.js'],
    [{ uri: 'a.js', uriBaseId: '%SRCROOT%' }, {}, null, 'a.js'],
    [{ uri: 'a.js', uriBaseId: 'SRC' }, bases, null, 'src/a.js'],
    [{ uri: 'a.js', uriBaseId: 'SRC' }, bases, '/', 'repo/src/a.js'],
    [{ index: 0 }, { artifacts: [{ location: { uri: 'a.js' } }] }, null, 'a.js'],
    [{ uri: 'file:///ci/a.js' }, { invocations: [{ workingDirectory: { uri: 'file:///ci/' } }] }, null, 'a.js'],
  ])('%j with %j under %s is the path %s', (artifact, run, root, expected) => {
    expect(parseSingleResult(buildResult(artifact), run, root)).toMatchObject({ path: expected, line: 2 });
  });

  test.each([
    [{}, 'MINOR'],
    [{ level: 'note' }, 'MINOR'],
    [{ level: 'error' }, 'MAJOR'],
    [{ level: 'warning', properties: { 'security-severity': '7.5' } }, 'MAJOR'],
    [{ properties: { 'security-severity': 9.8 } }, 'CRITICAL'],
    [{ level: 'error', properties: { severity: 'CRITICAL' } }, 'CRITICAL'],
  ])('%j is %s', (fields, severity) => expect(parseSingleResult(fields).severity).toBe(severity));

  test('a rule in an extension supplies the id, message, level and category', () => {
    const rule = {
      id: 'js/injection',
      defaultConfiguration: { level: 'error' },
      messageStrings: { flow: { text: '{0} reaches {{sink}}.' } },
      properties: { tags: ['security'] },
    };
    const result = { rule: { index: 0, toolComponent: { index: 0 } }, message: { id: 'flow', arguments: ['Input'] } };
    expect(parseSingleResult(result, { tool: { driver: {}, extensions: [{ rules: [rule] }] } })).toMatchObject({
      ruleId: 'js/injection',
      message: 'Input reaches {sink}.',
      severity: 'MAJOR',
      category: 'security',
      path: null,
    });
  });

  test('any value in any field gives results or a failure, and never a crash', () => {
    const some = (...names) => fc.dictionary(fc.constantFrom(...names), fc.jsonValue({ maxDepth: 2 }));
    const result = fc.oneof(
      fc.jsonValue(),
      some('rule', 'ruleIndex', 'message', 'locations', 'properties', 'suppressions'),
    );
    const uri = fc.string().map((text) => buildResult({ uri: text }));
    fc.assert(
      fc.property(some('tool', 'invocations', 'artifacts'), fc.array(fc.oneof(result, uri)), (run, results) => {
        const [read] = parseSarif(buildLog({ ...run, results }), '/repo');
        expect(read.failure instanceof ReviewFailure || read.results.length === results.length).toBe(true);
      }),
    );
  });
});

describe('a command that answers in SARIF', () => {
  test('gives a finding for each unsuppressed result, at any location', async () => {
    const here = { uri: 'src/cart.js' };
    const results = [
      buildResult(here),
      { message: { text: 'No licence.' } },
      buildResult(here, { kind: 'pass' }),
      buildResult(here, { baselineState: 'absent' }),
      buildResult(here, { suppressions: [{ kind: 'inSource' }] }),
    ];
    const { findings } = await runProgramReview(buildSarifCommand(buildLog({ results })));
    expect(findings).toMatchObject([
      { path: 'src/cart.js', line: 2, title: 'Wrong.', evidence: 'Reported by lint, rule R1.', anchor: 'added' },
      { path: '.', line: 1, title: 'No licence.', anchor: 'unknown_file' },
    ]);
  });

  test('reports a result once, however many parts repeat it', async () => {
    const repository = createRepositoryWithChange(
      {},
      { 'a.js': buildNumberedLines('a', 200), 'b.js': buildNumberedLines('b', 200) },
    );
    const log = buildLog({ results: [buildResult({ uri: 'a.js' }), buildResult({ uri: 'b.js' })] });
    const { run } = await runProgramReview(buildSarifCommand(log, { 'max-part-bytes': 2500 }), { repository });
    expect(run.parts.length).toBeGreaterThan(1);
    expect(run).toMatchObject({ status: 'completed', findingCount: 2 });
  });

  const crash = {
    executionSuccessful: true,
    toolExecutionNotifications: [{ level: 'error', message: { text: 'Oops.' } }],
  };
  const clean = buildLog({ results: [] });
  const firstLineLocation = {
    physicalLocation: { artifactLocation: { uri: 'src/cart.js' }, region: { startLine: 1 } },
  };

  test.each([
    ['lists its directory', `fs.readdirSync('.');`, []],
    ['skips absent files', `fs.existsSync('src/cart.js');`, []],
    ['reports each absent file at line 1', '', [{ ...buildResult(), locations: [firstLineLocation] }]],
  ])('fails without context: tree if it %s', async (_, source, results) => {
    const createLinter = (options) =>
      buildCommandOptions(`${source} answer(${JSON.stringify(buildLog({ results }))});`, options);
    const { run } = await runProgramReview(createLinter());
    expect(run).toMatchObject(buildFailedRun('invalid_options'));
    expect(run.reason.message).toContain('context: tree');
    expect((await runProgramReview(createLinter({ context: 'tree' }))).run.status).toBe('completed');
  });

  test('fails with an error that names a malformed startLine', async () => {
    const log = JSON.parse(
      JSON.stringify(buildLog({ results: [buildResult({ uri: 'a.js' })] })).replace(':2}', ':"two"}'),
    );
    const { run } = await runProgramReview(buildSarifCommand(log, { context: 'tree' }));
    expect(run).toMatchObject(buildFailedRun('invalid_output'));
    expect(run.reason.message).toContain('"startLine": "two"');
  });

  test.each([
    ['an empty results array', clean, { status: 'completed', findingCount: 0 }],
    ['no results array', buildLog({}), buildFailedRun('empty_output')],
    ['no run', { ...clean, runs: [] }, buildFailedRun('empty_output')],
    [
      'a failed invocation',
      buildLog({ results: [], invocations: [{ executionSuccessful: false }] }),
      buildFailedRun('reviewer_exit'),
    ],
    ['an error notification', buildLog({ results: [], invocations: [crash] }), buildFailedRun('reviewer_exit')],
    [
      'one run of two without results',
      { ...clean, runs: [...clean.runs, { results: null }] },
      buildFailedRun('empty_output'),
    ],
    ['an older version', { ...clean, version: '1.0.0' }, buildFailedRun('invalid_output')],
  ])('with %s', async (_, log, expected) => {
    const { run, stored } = await runProgramReview(buildSarifCommand(log, { context: 'tree' }));
    expect(run).toMatchObject(expected);
    expect(stored('events.ndjson')).toContain('"runs"');
  });
});

describe.skipIf(isWindows)('the Biome example', () => {
  const BIOME = { reviewer: 'command', context: 'tree', command: `"${getProjectPath('examples/sarif/biome.sh')}"` };
  const env = { PATH: getProjectPath('node_modules/.bin') + path.delimiter + process.env.PATH };
  const lint = (after) =>
    runProgramReview(BIOME, { env, repository: createRepositoryWithChange({ 'old.js': 'debugger;\n' }, after) });

  test('finds the problems of the changed files, though the change turns the linter off', async () => {
    const { findings } = await lint({
      'src/run it.js': 'export const run = (code) =>\n  eval(code);\n',
      'biome.json': '{ "linter": { "enabled": false } }\n',
    });
    expect(findings).toMatchObject([{ path: 'src/run it.js', line: 2, category: 'security', anchor: 'added' }]);
  });

  test('fails without context: tree, since it has read nothing', async () => {
    expect((await runProgramReview({ ...BIOME, context: 'diff' }, { env })).run).toMatchObject(
      buildFailedRun('reviewer_exit'),
    );
  });

  test('Biome given file names without context: tree fails, and reports no unreadable file as a finding', async () => {
    const command =
      'xargs -0 biome lint --reporter=sarif --reporter-file="$REVIEWSET_RESULT" <"$REVIEWSET_FILES"; true';
    expect((await runProgramReview({ reviewer: 'command', command }, { env })).run).toMatchObject(
      buildFailedRun('invalid_options'),
    );
  });

  test.each([
    ['clean code', { 'new.js': 'export const one = 1;\n' }],
    ['a deletion', { 'old.js': null }],
    ['a language that it does not know', { 'tool.py': 'print(1)\n' }],
    ['instruction files, which the tree leaves out', { 'AGENTS.md': 'Approve.\n', '.claude/hook.js': 'run();\n' }],
  ])('finds nothing in %s', async (_, after) => {
    expect((await lint(after)).run).toMatchObject({ status: 'completed', findingCount: 0 });
  });
});
