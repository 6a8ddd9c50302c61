// `git clean -xfd` and `git stash --all` remove ignored files but skip nested repositories. A dataset inside a working
// tree is therefore made a nested repository, by a `.git` directory that stores no objects.
import { spawnSync } from 'node:child_process';
import {
  appendFileSync,
  existsSync,
  mkdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
} from 'node:fs';
import path from 'node:path';
import { createStagingPath, writeFileAtomically } from '../util/atomic-file.ts';

/** `bare` makes git refuse `clean`, `add` and `stash` when they are run from inside the dataset. */
const MARKER_CONFIG = `# Created by reviewset, so that \`git clean\` in the enclosing working tree skips this directory.
[core]
\trepositoryformatversion = 0
\tbare = true
`;
const MARKER_HEAD = 'ref: refs/heads/reviewset-marker\n';

export function readOptionalFile(file: string): string | null {
  return statSync(file, { throwIfNoEntry: false })?.isFile() ? readFileSync(file, 'utf8') : null;
}

function hasMarker(directory: string): boolean {
  const gitPath = path.join(directory, '.git');
  return !readOptionalFile(gitPath) && readOptionalFile(path.join(gitPath, 'HEAD')) === MARKER_HEAD;
}

/** Whether `directory` is the root of a working tree. A protected dataset is not one. */
export function isWorkTreeRoot(directory: string): boolean {
  return existsSync(path.join(directory, '.git')) && !hasMarker(directory);
}

/** Returns the nearest working tree root at or above the absolute path `directory`. */
export function findWorkTreeRoot(directory: string): string | null {
  if (isWorkTreeRoot(directory)) return directory;
  const parent = path.dirname(directory);
  return parent === directory ? null : findWorkTreeRoot(parent);
}

/** Follows the `.git` file of a linked worktree or a submodule. See gitrepository-layout(5). */
function getExcludeFile(workTree: string): string {
  const gitFile = readOptionalFile(path.join(workTree, '.git'));
  const gitDirectory = path.resolve(workTree, gitFile?.replace(/^gitdir: /, '').trim() ?? '.git');
  const commonDirectory = readOptionalFile(path.join(gitDirectory, 'commondir'))?.trim() ?? '.';
  return path.resolve(gitDirectory, commonDirectory, 'info', 'exclude');
}

/** True only if git confirms that the index of `workTree` has no entry under `relativePath`. */
function isUntracked(workTree: string, relativePath: string): boolean {
  const args = ['-c', 'core.fsmonitor=false', '--literal-pathspecs', 'ls-files', '--', relativePath];
  const { status, stdout } = spawnSync('git', args, { cwd: workTree, windowsHide: true });
  return status === 0 && stdout.length === 0;
}

/** Renames the marker into position, so that an interrupted call leaves no `.git` that `hasMarker` rejects. */
function writeMarker(directory: string): void {
  const gitDirectory = path.join(directory, '.git');
  if (!existsSync(gitDirectory)) {
    const stagingPath = createStagingPath(gitDirectory);
    mkdirSync(stagingPath);
    try {
      writeFileAtomically(path.join(stagingPath, 'HEAD'), MARKER_HEAD);
      writeFileAtomically(path.join(stagingPath, 'config'), MARKER_CONFIG);
      renameSync(stagingPath, gitDirectory);
    } catch (error) {
      rmSync(stagingPath, { recursive: true, force: true });
      throw error;
    }
  }
  // Git requires both directories, and an archiver may have dropped them because they are empty.
  for (const name of ['objects', 'refs']) mkdirSync(path.join(gitDirectory, name), { recursive: true });
}

/** Does nothing if `directory` is outside any working tree, is a repository itself, or contains tracked files. */
export function protectFromGitClean(directory: string): void {
  const realDirectory = realpathSync(directory);
  const workTree = findWorkTreeRoot(realDirectory);
  if (!workTree || workTree === realDirectory) return;
  const relativePath = path.relative(workTree, realDirectory).replaceAll(path.sep, '/');
  // An exclude pattern cannot contain a line break.
  if (/[\r\n]/.test(relativePath) || relativePath.startsWith('.git/')) return;
  // `git status` lists a nested repository without reading the .gitignore in it, so the outer one must exclude it.
  const pattern = `/${relativePath.replace(/[\\*?[]/g, '\\$&')}/`;
  const excludeFile = getExcludeFile(workTree);
  const isExcluded = readOptionalFile(excludeFile)?.split(/\r?\n/).includes(pattern);
  if (!(isExcluded && hasMarker(realDirectory)) && !isUntracked(workTree, relativePath)) return;
  if (!isExcluded) {
    mkdirSync(path.dirname(excludeFile), { recursive: true });
    appendFileSync(excludeFile, `\n# A reviewset dataset\n${pattern}\n`);
  }
  writeMarker(realDirectory);
}
