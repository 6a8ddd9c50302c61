import { cpSync, existsSync, mkdirSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { getProjectPath } from '../support/bundle.ts';
import { createRepository } from '../support/git.ts';

export function getToolPath(name) {
  const file = getProjectPath(`.tools/bin/${name}`);
  if (!existsSync(file)) throw new Error(`${name} is not installed. Run scripts/install-workflow-tools.sh first.`);
  return file;
}

/** A repository that contains our actions and the given workflows, so that `uses: ./` runs this build. */
export function createActionRepository(workflows) {
  const repository = createRepository();
  const resolvePath = (name) => path.join(repository.directory, name);
  for (const name of ['action.yml', 'collect', 'replay', 'dist', 'package.json']) {
    cpSync(getProjectPath(name), resolvePath(name), { recursive: true });
  }
  mkdirSync(resolvePath('.github/workflows'), { recursive: true });
  for (const [name, text] of Object.entries(workflows)) writeFileSync(resolvePath(`.github/workflows/${name}`), text);
  return repository;
}
