import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { PROVIDERS, parseModel } from '../../src/options/model.ts';
import { parseOptions } from '../../src/options/option.ts';
import { getMissingKeyMessage } from '../../src/options/review-options.ts';
import { REVIEWER_OPTIONS, resolveReviewOptions } from '../../src/reviewers/registry.ts';
import { buildReviewWorkflow, getProviderSetup } from '../../src/setup/workflow-templates.ts';
import { getProjectPath, runCli } from '../support/bundle.ts';
import { createRepository } from '../support/git.ts';

const REVIEW_FILE = '.github/workflows/reviewset-review.yml';
const COLLECT_FILE = '.github/workflows/reviewset-collect.yml';
const readText = (...segments) => readFileSync(path.join(...segments), 'utf8');
const runInit = (cwd, ...args) => runCli(['init', '--model', 'anthropic/MODEL', ...args], { cwd });

test('writes the example workflows at the root of the work tree, names the secret, and is idempotent', async () => {
  const { directory, commit } = createRepository();
  commit({ 'src/cart.js': '' });
  const { code, stdout } = await runInit(path.join(directory, 'src'));
  expect(code).toBe(0);
  expect(stdout).toMatch(/replace OWNER.*gh secret set ANTHROPIC_API_KEY.*git add \.\.\/\.github/s);
  expect(readText(directory, REVIEW_FILE)).toBe(readText(getProjectPath('examples/workflows/pull-request.yml')));
  expect(parse(readText(directory, COLLECT_FILE))).toEqual(
    parse(readText(getProjectPath('examples/workflows/nightly-collect.yml'))),
  );
  const secondResult = await runInit(directory, '--json');
  expect(secondResult.code).toBe(0);
  expect(secondResult.json().workflows.map(({ status }) => status)).toEqual(['unchanged', 'unchanged']);
  expect((await runCli([], { cwd: directory })).stdout).toMatch(/reviewset-review\.yml.*\n {2}reviewset collect\n$/s);
});

test.each([
  [[], 'acme/reviewset/collect@v1'],
  [['--action', 'tools/reviewer@release/v2'], 'tools/reviewer/collect@release/v2'],
])('with %j, the collect workflow uses %s', async (args, expectedAction) => {
  const { directory, git } = createRepository();
  git('remote', 'add', 'origin', 'git@github.example:acme/shop.git');
  await runInit(directory, ...args);
  expect(parse(readText(directory, COLLECT_FILE)).jobs.collect.steps).toEqual([{ uses: expectedAction }]);
});

test('keeps an existing file, and does not write through a dangling symbolic link', async () => {
  const { directory, commit } = createRepository();
  commit({ [REVIEW_FILE]: 'name: Mine\n' });
  symlinkSync(path.join(directory, 'target'), path.join(directory, COLLECT_FILE));
  expect(await runInit(directory)).toMatchObject({ code: 1, stdout: expect.stringMatching(/^Kept .*\nKept /) });
  expect(readText(directory, REVIEW_FILE)).toBe('name: Mine\n');
  expect(existsSync(path.join(directory, 'target'))).toBe(false);
});

test('adds only the collect workflow if another file already uses the review action', async () => {
  const { directory, commit } = createRepository();
  commit({ '.github/workflows/ci.yaml': 'jobs:\r\n  a:\r\n    steps:\r\n      - uses: "acme/reviewset@v1"\r\n' });
  expect((await runInit(directory)).stdout).toContain('ci.yaml, which already exists');
  expect(readdirSync(path.join(directory, '.github/workflows')).sort()).toEqual(['ci.yaml', 'reviewset-collect.yml']);
});

test.each([
  [['--model', 'antropic/m'], 'PROVIDER/ID'],
  [['--model', `openai/$\{{github.token}}`], 'without workflow expressions'],
  [['--action', 'acme/reviewset'], 'OWNER/NAME@REF'],
])('%j exits 2 and writes nothing', async (args, message) => {
  const { directory } = createRepository();
  expect(await runInit(directory, ...args)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  expect(readdirSync(directory)).toEqual(['.git']);
});

test('rejects a directory outside a work tree, and a file in place of the workflow directory', async () => {
  expect(await runInit(undefined)).toMatchObject({ code: 2, stderr: expect.stringContaining('git work tree') });
  const { directory } = createRepository();
  mkdirSync(path.join(directory, '.github'));
  writeFileSync(path.join(directory, '.github/workflows'), '');
  expect(await runInit(directory)).toMatchObject({ code: 2, stderr: expect.stringContaining('writable directory') });
});

const AWS_LOGIN_EXPORTS = { AWS_ACCESS_KEY_ID: 'id', AWS_SECRET_ACCESS_KEY: 'key', AWS_REGION: 'us-east-1' };

test.each(Object.keys(PROVIDERS))('the settings named for %s are sufficient to configure a review', (provider) => {
  const model = parseModel(`${provider}/model#1:`);
  const text = buildReviewWorkflow('acme/reviewset@v1', model);
  const { settings, loginStep } = getProviderSetup(model.provider);
  const referencedNames = Array.from(text.matchAll(/(?:secrets|vars)\.(\w+)/g), ([, name]) => name);
  expect(settings.map(({ name }) => name)).toEqual(referencedNames);

  const { permissions, jobs } = parse(
    text.replace(/\$\{\{ (.*?) \}\}/g, (_, name) => (/URL|ENDPOINT/.test(name) ? 'http://127.0.0.1:1' : 'dummy')),
  );
  expect(permissions).toEqual({
    contents: 'read',
    'pull-requests': 'write',
    ...(loginStep && { 'id-token': 'write' }),
  });
  const step = jobs.review.steps.at(-1);
  const options = resolveReviewOptions(
    parseOptions(REVIEWER_OPTIONS, (name) => step.with[name]),
    { ...(provider === 'bedrock' && AWS_LOGIN_EXPORTS), ...step.env },
    step.with['api-key'],
  );
  expect(options.model).toBe(`${provider}/model#1:`);
  expect(getMissingKeyMessage(options)).toBeNull();
});
