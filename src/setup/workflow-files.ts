import { readFileSync, statSync } from 'node:fs';
import path from 'node:path';
import { listVisiblePaths } from '../dataset/index.ts';

export type WorkflowKind = 'review' | 'collect';

export const WORKFLOW_DIRECTORY = '.github/workflows';

const USES_PATTERN = /^[ \t-]*uses:[ \t]*["']?[\w.-]+\/([\w.-]+)(\/collect)?@/gm;

/** The path of a workflow under `root` that uses the `kind` action of a repository named `repositoryName`, or null. */
export function findWorkflowFile(root: string, kind: WorkflowKind, repositoryName = 'reviewset'): string | null {
  const directory = path.join(root, WORKFLOW_DIRECTORY);
  if (!statSync(directory, { throwIfNoEntry: false })?.isDirectory()) return null;
  const usesAction = (file: string): boolean =>
    [...readFileSync(file, 'utf8').matchAll(USES_PATTERN)].some(
      ([, name = '', collectPath]) =>
        name.toLowerCase() === repositoryName.toLowerCase() && kind === (collectPath ? 'collect' : 'review'),
    );
  const files = listVisiblePaths(directory).filter(
    (file) => /\.ya?ml$/.test(file) && statSync(file, { throwIfNoEntry: false })?.isFile(),
  );
  return files.find(usesAction) ?? null;
}
