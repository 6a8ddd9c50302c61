import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { getProjectPath, runCli } from '../support/bundle.ts';
import { createSampleChange } from '../support/git.ts';
import { MODEL_KEY, startModelServer } from '../support/model-server.ts';
import { createScratchDirectory } from '../support/scratch.ts';

const DIST = getProjectPath('dist');
const files = readdirSync(DIST, { recursive: true }).map((name) => path.join(DIST, name));

/** A string that occurs only in that module of the bundle. */
const MODULE_MARKERS = {
  anthropic: 'anthropic-beta',
  openai: 'OpenAI-Organization',
  google: 'promptFeedback',
  bedrock: 'converse-stream',
  googleAuth: 'service_account_impersonation_url',
  artifacts: 'FinalizeArtifact',
  triage: 'frame-ancestors',
  reports: 'Precision and recall',
  prices: 'cache_audio_read_mtok',
};
const findLoadedModules = (scripts) => {
  const text = scripts.map((file) => readFileSync(file, 'utf8')).join();
  return Object.keys(MODULE_MARKERS).filter((part) => text.includes(MODULE_MARKERS[part]));
};

test('the bundle is at most 11 MiB', () => {
  expect(files.reduce((bytes, file) => bytes + statSync(file).size, 0)).toBeLessThan(11 * 2 ** 20);
});

test('a review loads its own provider, and nothing of the others, triage or reports', async () => {
  const model = await startModelServer();
  onTestFinished(model.close);
  const hook = path.join(createScratchDirectory(), 'hook.cjs');
  const printLoads = 'load: (url, context, next) => (console.error(url), next(url, context))';
  writeFileSync(hook, `require('node:module').registerHooks({ ${printLoads} });`);
  const { code, stderr } = await runCli(['review', '--base=main', '--model=anthropic/m', '--base-url', model.baseUrl], {
    cwd: createSampleChange().directory,
    env: { ANTHROPIC_API_KEY: MODEL_KEY, NODE_OPTIONS: `--require ${JSON.stringify(hook)}` },
  });
  const scripts = files.filter((file) => file.endsWith('.js'));
  expect(code).toBe(0);
  expect(findLoadedModules(scripts)).toEqual(Object.keys(MODULE_MARKERS));
  expect(findLoadedModules(scripts.filter((file) => stderr.includes(`/${path.basename(file)}`)))).toEqual([
    'anthropic',
  ]);
});
