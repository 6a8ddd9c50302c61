import { ASSUME_PUBLIC, COLLECT_OPTIONS, DATA_BRANCH } from '../../options/dataset-options.ts';
import { defineBoolean, defineList, defineString } from '../../options/option.ts';
import { JUDGE_INPUTS } from '../judge-inputs.ts';

export const DATA_BRANCH_INPUTS = {
  'data-repository': defineString(
    'OWNER/NAME',
    'The repository that contains the dataset. Defaults to the current repository.',
  ),
  'data-branch': DATA_BRANCH,
  'data-token': defineString(
    'TOKEN',
    'A token with `contents: write` on `data-repository`. Defaults to `github-token`.',
  ),
};

export const INPUTS = {
  'github-token': defineString('TOKEN', 'Reads the artifacts, jobs, workflow files and comments of `repositories`.'),
  repositories: defineList(
    'OWNER/NAME',
    'The repositories to collect from, one per line. Defaults to the current repository.',
  ),
  ...COLLECT_OPTIONS,
  'import-reviews': defineBoolean(
    'Also import the reviews that bots and people left on pull requests, as `import github` does.',
  ),
  dataset: defineString('DIR', 'The dataset directory, for later steps. Defaults to a directory in RUNNER_TEMP.'),
  sync: defineBoolean('Pull the data branch before collecting, and push to it afterwards.', true),
  ...DATA_BRANCH_INPUTS,
  'assume-public': ASSUME_PUBLIC,
  mine: defineBoolean(
    'Also mine known defects from the fixes on the default branch. Needs `issues: read` to recognise bug issues.',
  ),
  ...JUDGE_INPUTS,
};

export const OUTPUTS = {
  dataset: 'The dataset directory.',
  runs: 'The number of runs added. `unknown` if the step ends early.',
  missing: 'The number of reviews newly recorded as missing. `unknown` if the step ends early.',
  labels: 'The number of labels collected from replies. `unknown` if the step ends early.',
  complete: '`false` if work remains for the next collect, for example after reaching the rate limit.',
  commit: 'The newest commit of the data branch. Empty if there is none.',
};
