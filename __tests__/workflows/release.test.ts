// Runs the release workflow's git steps against a local remote whose hook models GitHub's rule for tag pushes.
import { spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { getProjectPath } from '../support/bundle.ts';
import { createRepository, GIT_ENVIRONMENT, runGitSync } from '../support/git.ts';
import { createScratchDirectory } from '../support/scratch.ts';

const { jobs } = parse(readFileSync(getProjectPath('.github/workflows/release.yml'), 'utf8'));
const steps = [...jobs.check.steps, ...jobs.publish.steps];

const UPDATE_HOOK = `#!/bin/sh
for tip in $(git for-each-ref --format='%(objectname)' refs/heads); do
  git diff --quiet "$tip" "$3" -- .github/workflows && exit 0
done
exit 1
`;

test('the major tag moves after main changes a workflow, given the release branch', () => {
  const { directory, git, commit } = createRepository();
  const olderCommit = commit({ '.github/workflows/ci.yml': 'first' });
  const releaseCommit = commit({ '.github/workflows/ci.yml': 'second' });
  commit({ '.github/workflows/ci.yml': 'third' });
  git('tag', 'v1.9.0', olderCommit);
  git('tag', 'v1.10.0', releaseCommit);
  mkdirSync(path.join(directory, '.git/hooks'));
  writeFileSync(path.join(directory, '.git/hooks/update'), UPDATE_HOOK, { mode: 0o755 });

  function runStep(namePrefix, tag) {
    const cwd = createScratchDirectory();
    runGitSync(cwd, ['clone', '--quiet', '--branch', tag, directory, '.']);
    const { run } = steps.find(({ name }) => name?.startsWith(namePrefix));
    return spawnSync('bash', ['-e', '-c', run], { cwd, env: { ...GIT_ENVIRONMENT, GITHUB_REF_NAME: tag } }).status;
  }
  const runGitSteps = (tag) => [runStep('The release branch', tag), runStep('Move the major tag', tag)];

  expect(runGitSteps('v1.10.0')).toEqual([1, 1]);
  git('branch', 'release/v1', releaseCommit);
  for (const tag of ['v1.10.0', 'v1.10.0', 'v1.9.0']) {
    expect(runGitSteps(tag)).toEqual([0, 0]);
    expect(git('rev-parse', 'v1')).toBe(releaseCommit);
  }
});
