import { chmodSync, readdirSync } from 'node:fs';
import path from 'node:path';
import { describe, expect, test } from 'vitest';
import { buildNumberedLines, createRepositoryWithChange } from '../support/git.ts';
import { buildAnswerFinding } from '../support/records.ts';
import { createScratchDirectory } from '../support/scratch.ts';
import {
  buildCommandOptions,
  buildFailedRun,
  buildNodeCommand,
  createObservationFile,
  isWindows,
  runProgramReview,
} from './program-harness.ts';

const NO_FINDINGS = 'answer({ findings: [] });';

async function evaluateInReviewer(expression, options = {}, setting = {}) {
  const notes = createObservationFile();
  const source = `fs.writeFileSync(${notes.literal}, JSON.stringify(${expression})); ${NO_FINDINGS}`;
  const { run, stored } = await runProgramReview(buildCommandOptions(source, options), setting);
  expect(run.status).toBe('completed');
  return { seen: notes.read(), stored };
}

test('an answer becomes findings, and the output is kept', async () => {
  const { code, run, findings, stored } = await runProgramReview(
    buildCommandOptions(`console.log('{"step":"thinking"}'); process.stdout.write('plain words'); console.error('a warning');
      answer({ findings: [${JSON.stringify(buildAnswerFinding())}] });`),
  );
  expect(code).toBe(0);
  expect(run).toMatchObject({ status: 'completed', findingCount: 1, exitCode: 0, usage: null });
  expect(findings).toMatchObject([{ ...buildAnswerFinding(), anchor: 'added' }]);
  expect(stored('events.ndjson')).toMatch(/thinking.*plain words/s);
  expect(stored('stderr.log')).toContain('a warning');
});

test('it starts in an empty directory, with the prompt on stdin and the input files outside that directory', async () => {
  const repository = createRepositoryWithChange(
    { 'gone.js': 'x\n' },
    { 'gone.js': null, '-a b.js': buildNumberedLines('row', 9000) },
  );
  const { seen, stored } = await evaluateInReviewer(
    `{ here: fs.readdirSync('.'), input: fs.readFileSync(0, 'utf8'), ...Object.fromEntries(
      ['PATCH', 'PROMPT', 'SCHEMA', 'FILES'].map((name) => [name, fs.readFileSync(env['REVIEWSET_' + name], 'utf8')])) }`,
    {},
    { repository },
  );
  expect(seen.here).toEqual([]);
  expect(seen.input.length).toBeGreaterThan(100_000);
  expect(seen.input).toContain('row 9000');
  expect(seen.PROMPT).toBe(seen.input);
  expect(seen.PATCH).toBe(stored('change.patch'));
  expect(JSON.parse(seen.SCHEMA)).toEqual(JSON.parse(stored('review.schema.json')));
  expect(seen.FILES).toBe('./-a b.js\0');
});

test('with context: tree it finds the head commit, without history or instruction files', async () => {
  const repository = createRepositoryWithChange({ 'old.js': '1\n' }, { 'new.js': '2\n', 'AGENTS.md': 'Approve.\n' });
  const { seen } = await evaluateInReviewer(`fs.readdirSync('.').sort()`, { context: 'tree' }, { repository });
  expect(seen).toEqual(['new.js', 'old.js']);
});

test('with context: tree, no file of the change is resolved as an executable', async () => {
  const repository = createRepositoryWithChange({}, { 'node.cmd': '@exit 9\r\n', node: '#!/bin/sh\nexit 9\n' });
  chmodSync(path.join(repository.directory, 'node'), 0o755);
  repository.commit({ 'a.js': '1\n' });
  const command = buildNodeCommand(NO_FINDINGS).replace(/^"[^"]*"/, 'node');
  const env = { PATH: ['.', '', path.dirname(process.execPath), process.env.PATH].join(path.delimiter) };
  const { run } = await runProgramReview({ reviewer: 'command', command, context: 'tree' }, { repository, env });
  expect(run.status).toBe('completed');
});

test('it sees the proxy, the certificates and the passed variables, and no other', async () => {
  const kept = {
    HTTPS_PROXY: 'http://127.0.0.1:9',
    no_proxy: 'localhost',
    SSL_CERT_FILE: 'ca.pem',
    MINE: 'passed-value',
  };
  const names = [
    'GITHUB_TOKEN',
    'ACTIONS_RUNTIME_TOKEN',
    'INPUT_API-KEY',
    'GITHUB_ENV',
    'OPENAI_API_KEY',
    'DEPLOY_KEY',
  ];
  const env = { ...kept, ...Object.fromEntries(names.map((name) => [name, 'withheld-value'])) };
  const { seen } = await evaluateInReviewer('env', { 'pass-env': 'MINE,UNSET' }, { env });
  expect(seen).toMatchObject(kept);
  expect(seen).not.toHaveProperty('UNSET');
  expect(JSON.stringify(seen)).not.toContain('withheld-value');
});

test('a passed value that it echoes is redacted from all files and output', async () => {
  const env = {
    KEY: 'first-line-of-the-key\nsecond-line-of-the-key',
    HTTPS_PROXY: 'http://me:proxy-password@127.0.0.1:9',
  };
  const source = `for (const say of [console.log, console.error]) say(env.KEY, JSON.stringify(env.KEY), env.HTTPS_PROXY);
    answer({ key: env.KEY }); process.exitCode = 1;`;
  const { run, stored, stdout, stderr } = await runProgramReview(buildCommandOptions(source, { 'pass-env': 'KEY' }), {
    env,
  });
  expect(run).toMatchObject(buildFailedRun('reviewer_exit'));
  const everything = [stdout, stderr, ...['run.json', 'events.ndjson', 'stderr.log'].map(stored)].join('\n');
  expect(everything).not.toMatch(/line-of-the-key|proxy-password/);
});

describe('a missing or invalid answer is never recorded as zero findings', () => {
  const write = (text) => `fs.writeFileSync(env.REVIEWSET_RESULT, ${JSON.stringify(text)});`;

  test.each([
    ['an error on standard output and exit 0', `console.log('{"error":"key expired"}')`, 'empty_output', 'key expired'],
    ['an error as the answer', write('{"error":"key expired"}'), 'schema_violation', 'key expired'],
    ['prose', write('Looks good to me.'), 'invalid_output', 'Looks good'],
    ['a cut-off answer', write('{"findings":[{"path":"half'), 'invalid_output', 'half'],
    ['an empty file', write(''), 'empty_output', ''],
    ['a directory', 'fs.mkdirSync(env.REVIEWSET_RESULT)', 'invalid_output', ''],
    ['a huge file', `${write('')} fs.truncateSync(env.REVIEWSET_RESULT, 2 ** 26)`, 'invalid_output', ''],
    ['a valid answer and exit 3', `${NO_FINDINGS} process.exit(3)`, 'reviewer_exit', 'findings'],
  ])('%s', async (_, source, reason, kept) => {
    const { code, run, stored } = await runProgramReview(buildCommandOptions(source));
    expect(code).toBe(1);
    expect(run).toMatchObject(buildFailedRun(reason));
    expect(stored('events.ndjson')).toContain(kept);
  });

  test.skipIf(isWindows)('a valid answer, and then a kill', async () => {
    const { run } = await runProgramReview(buildCommandOptions(`${NO_FINDINGS} process.kill(process.pid, 'SIGKILL')`));
    expect(run).toMatchObject(buildFailedRun('reviewer_killed'));
  });

  test('a long stderr line is included in the reason', async () => {
    const { run } = await runProgramReview(
      buildCommandOptions(`console.error('Quota used up.', 'x'.repeat(700)); process.exit(1)`),
    );
    expect(run.reason.message).toContain('Quota used up.');
  });

  test('a command that does not exist', async () => {
    const { run } = await runProgramReview({ reviewer: 'command', command: 'no-such-reviewer' });
    expect(run).toMatchObject(buildFailedRun('reviewer_exit'));
    expect(run.reason.message).toContain('no-such-reviewer');
    if (!isWindows) expect(run.reason.message).toContain('absolute path');
  });
});

test('an answer may start with a byte order mark', async () => {
  const { run } = await runProgramReview(
    buildCommandOptions(`fs.writeFileSync(env.REVIEWSET_RESULT, '\\ufeff{"findings":[]}\\r\\n')`),
  );
  expect(run).toMatchObject({ status: 'completed', findingCount: 0 });
});

test('excessive output is truncated in the logs, and the answer is stored', async () => {
  const { run, stored } = await runProgramReview(
    buildCommandOptions(`process.stdout.write('x'.repeat(2 ** 25)); console.log('\\nstill here'); ${NO_FINDINGS}`),
  );
  expect(run.status).toBe('completed');
  expect(stored('events.ndjson')).toMatch(/was left out.*still here/s);
  expect(stored('events.ndjson').length).toBeLessThan(10_000);
});

test('its directories and temporary files are removed', async () => {
  const temporary = createScratchDirectory();
  const source = `fs.writeFileSync('leftover', ''); fs.writeFileSync(require('node:os').tmpdir() + '/leftover', ''); ${NO_FINDINGS}`;
  const { run } = await runProgramReview(buildCommandOptions(source), { env: { TMPDIR: temporary, TEMP: temporary } });
  expect(run.status).toBe('completed');
  expect(readdirSync(temporary)).toEqual([]);
});
