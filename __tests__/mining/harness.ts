import os from 'node:os';
import { openDataset } from '../../src/dataset/index.ts';
import { mineDefects } from '../../src/mining/mine.ts';
import { createCleanEnvironment, runCli } from '../support/bundle.ts';
import { createRepository } from '../support/git.ts';

export const CORRECT_LOOP = 'index < items.length';
export const DEFECTIVE_LOOP = 'index <= items.length';

/** The loop is on line 3 + `headerLineCount`. */
export function buildCartSource(condition, headerLineCount = 0) {
  const header = Array.from({ length: headerLineCount }, (_, index) => `const limit${index} = ${index};\n`).join('');
  return `${header}export function computeTotal(items) {\n  let total = 0;\n  for (let index = 0; ${condition}; index++) total += items[index].price;\n  return total;\n}\n`;
}

/** Runs `mineDefects` in this process, with the default dataset of `directory`. */
export function mineDirectory(directory, { env, ...overrides } = {}) {
  const { signal } = new AbortController();
  const host = { env: createCleanEnvironment(env), temporaryDirectory: os.tmpdir(), signal, notify: () => {} };
  const defaults = { since: null, fixRevisions: [], method: null, model: null, isDryRun: false, token: null };
  const dataset = openDataset(`${directory}/.reviewset`);
  return mineDefects({ dataset, location: { directory }, ...defaults, host, ...overrides });
}

/** A repository whose root commit has no src/cart.js. */
export function createMinedRepository() {
  const repository = createRepository();
  const rootSha = repository.commit({ 'src/main.js': 'start();\n' }, 'Start');
  const dataset = openDataset(`${repository.directory}/.reviewset`);
  return {
    ...repository,
    rootSha,
    dataset,
    commitDefect: (message = 'Add the cart total') =>
      repository.commit({ 'src/cart.js': buildCartSource(DEFECTIVE_LOOP) }, message),
    commitFix: (message, headerLineCount = 0) =>
      repository.commit({ 'src/cart.js': buildCartSource(CORRECT_LOOP, headerLineCount) }, message),
    mine: (overrides) => mineDirectory(repository.directory, overrides),
    cli: (args, env) => runCli(args, { cwd: repository.directory, env }),
    listKnownDefects: () => [...dataset.readDefects().active.values()],
  };
}
