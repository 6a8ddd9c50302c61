import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { runCli } from '../support/bundle.ts';
import { createSampleChange } from '../support/git.ts';

const SUITE_FILE = 'suites/weekly.yml';
const runSuiteAdd = (cwd, ...args) => runCli(['suite', 'add', SUITE_FILE, ...args], { cwd });

test('appends each new combination of model and prompt, and rejects a name with other settings', async () => {
  const { directory } = createSampleChange();
  writeFileSync(path.join(directory, 'strict.md'), 'Report only crashes.');
  await runSuiteAdd(directory, '--base=main', '--model=openai/a');
  const result = await runSuiteAdd(directory, '--model=openai/a', '--prompt-file=default,strict.md', '--json');
  expect(result.json()).toMatchObject({ cases: 1, addedReviewers: ['openai/a+strict'] });
  expect(await runSuiteAdd(directory, '--model=openai/a', '--base-url=http://127.0.0.1:1')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('different `base-url`'),
  });
  expect(parse(readFileSync(path.join(directory, SUITE_FILE), 'utf8')).reviewers).toEqual([
    { name: 'openai/a', model: 'openai/a' },
    { name: 'openai/a+strict', model: 'openai/a', 'prompt-file': '../strict.md' },
  ]);
});

test.each([
  [['--prompt-file=strict.md'], 'require --model'],
  [['--model=openai/a', '--prompt-file=absent.md'], 'does not exist'],
  [['--model=openai/a', '--base-url=http://user:key@127.0.0.1:1'], 'contains credentials'],
  [['--model=openai-compatible/a'], 'needs `base-url`'],
])('%j exits 2 and writes no suite', async (args, message) => {
  const { directory } = createSampleChange();
  const result = await runSuiteAdd(directory, '--base=main', ...args);
  expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  expect(existsSync(path.join(directory, SUITE_FILE))).toBe(false);
});
