// Executes the code blocks of docs/getting-started.md in a shell, against a mock GitHub and a scripted model.
import { appendFileSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { labelQueue } from '../../examples/demo/sample-labeller.ts';
import { startSampleGitHub } from '../../examples/demo/sample-repository.ts';
import { startScriptedModel } from '../../examples/demo/scripted-reviews.ts';
import { getProjectPath, startProgram } from '../support/bundle.ts';
import { openRepository } from '../support/git.ts';
import { createScratchDirectory } from '../support/scratch.ts';

const PROMPT_EDIT = 'Report only crashes.';
const page = readFileSync(getProjectPath('docs/getting-started.md'), 'utf8');
const github = await startSampleGitHub();
const model = await startScriptedModel(({ text }) => (text.includes(PROMPT_EDIT) ? 'nnnnb' : 'bbbbf'));
afterAll(() => Promise.all([github.close(), model.close()]));

const binDirectory = createScratchDirectory();
const shim = `#!/bin/sh\nexec "${process.execPath}" "${getProjectPath('dist/cli.js')}" "$@"\n`;
writeFileSync(path.join(binDirectory, 'reviewset'), shim, { mode: 0o755 });
const env = {
  ...github.env,
  PATH: `${binDirectory}${path.delimiter}${process.env.PATH}`,
  ANTHROPIC_BASE_URL: model.url,
  ANTHROPIC_API_KEY: 'dummy-key',
};

/** Runs the commands under `heading` in a new work tree. `outputs` has the standard output of each. */
async function runSection(heading) {
  const [, block] = /```sh\n(.*?)\n```/s.exec(page.split(`\n## ${heading}\n`)[1]);
  const cwd = github.createWorkTree();
  const { git } = openRepository(cwd);
  git('config', 'user.name', 'sample-data');
  git('config', 'user.email', 'sample-data@example.com');
  const outputs = [];
  for (const line of block.split('\n')) {
    const started = startProgram('sh', ['-c', line], { cwd, env });
    if (line.startsWith('reviewset triage')) await labelQueue(started);
    const { code, stdout, stderr } = await started.finished;
    expect(code, `${line}\n${stdout}${stderr}`).toBe(0);
    if (line.startsWith('reviewset prompt')) appendFileSync(path.join(cwd, line.split(' > ')[1]), PROMPT_EDIT);
    outputs.push(stdout);
  }
  return { cwd, outputs };
}

describe.skipIf(process.platform === 'win32')('docs/getting-started.md', () => {
  test('ranks the bots in at most 4 commands, with no file but the dataset', async () => {
    const { cwd, outputs } = await runSection('Compare the bots that we already use');
    expect(outputs.length).toBeLessThanOrEqual(4);
    expect(outputs.at(-1)).toMatch(/^scripted-careful is better than scripted-noisy on precision/);
    expect(readdirSync(cwd).sort()).toEqual(['.git', '.reviewset']);
  });

  test('compares two models in at most 5 commands', async () => {
    const { outputs } = await runSection('Is a cheaper model as good?');
    expect(outputs.length).toBeLessThanOrEqual(5);
    expect(outputs[0]).toMatch(/reviewset replay suite\.yml\n$/);
    expect(outputs[1]).toMatch(/reviewset triage --compare anthropic\/CURRENT anthropic\/CHEAPER\n$/);
    expect(outputs.at(-1)).toMatch(/^anthropic\/CURRENT and anthropic\/CHEAPER are within 0\.20 of each other/);
  });

  test('detects a worse prompt in at most 5 commands', async () => {
    const { outputs } = await runSection('Is a new prompt as good?');
    expect(outputs.length).toBeLessThanOrEqual(5);
    expect(outputs.at(-1)).toMatch(/^anthropic\/CURRENT is better than anthropic\/CURRENT\+new/);
  });

  test('writes both workflows', async () => {
    const { cwd } = await runSection('Review every new pull request');
    expect(readdirSync(path.join(cwd, '.github/workflows'))).toHaveLength(2);
  });
});
