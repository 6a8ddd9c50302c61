import { GATE_OPTIONS } from '../../evaluation/gate.ts';
import { ASSUME_PUBLIC } from '../../options/dataset-options.ts';
import { defineBoolean, defineChoice, defineName, defineString, withDefault } from '../../options/option.ts';
import { REPLAY_OPTIONS } from '../../replay/options.ts';
import { DATA_BRANCH_INPUTS } from '../collect/inputs.ts';
import { JUDGE_INPUTS } from '../judge-inputs.ts';
import { PUBLISHING_INPUTS } from '../review/inputs.ts';

export const INPUTS = {
  suite: defineString('PATH', 'The suite file, in the checkout. Required.'),
  ...REPLAY_OPTIONS,
  round: defineName('The round to start or resume. By default each workflow run is one round, which a re-run resumes.'),
  'retry-failed': defineChoice(
    ['true', 'false'],
    'Rerun failed and partial cells. Defaults to true in a re-run of the job.',
  ),
  merge: defineBoolean("Collect the runs of this workflow run's shards and summarise the round, without reviewing."),
  'github-token': defineString('TOKEN', "Fetches commits, the data branch and this workflow run's artifacts."),
  dataset: defineString('DIR', 'The dataset directory, for later steps. Defaults to a subdirectory of RUNNER_TEMP.'),
  sync: withDefault(
    'pull',
    defineChoice(
      ['pull', 'push', 'none'],
      'With pull, earlier rounds and labels come from the data branch. With push, the new runs also go to it.',
    ),
  ),
  ...DATA_BRANCH_INPUTS,
  'assume-public': ASSUME_PUBLIC,
  'upload-artifact': defineBoolean("Upload the step's runs as artifacts, whatever the outcome.", true),
  'retention-days': PUBLISHING_INPUTS['retention-days'],
  'fail-on-error': defineBoolean(
    'Fail the step when a cell failed, is partial or is pending. Findings never fail it.',
    true,
  ),
  baseline: defineName("The gate's baseline reviewer. Defaults to the suite's first."),
  candidate: defineName("The gate's candidate reviewer. Defaults to the suite's first other than `baseline`."),
  ...GATE_OPTIONS,
  comment: defineBoolean("Post the gate's result on the pull request. Requires `pull-requests: write`.", true),
  'baseline-round': defineName(
    "The round that drift is measured from. Defaults to the first round of each reviewer's configuration.",
  ),
  'drift-issue': defineChoice(
    ['true', 'false'],
    'Open or update an issue when a reviewer has drifted. Requires `issues: write`. Defaults to true on a schedule.',
  ),
  ...JUDGE_INPUTS,
};

export const OUTPUTS = {
  round: "The round's name.",
  cells: 'Number of cells in the round or shard. `unknown` if the step ends early or is a dry run.',
  completed: 'Number of completed cells. `unknown` if the step ends early or is a dry run.',
  failed: 'Number of failed or partial cells. `unknown` if the step ends early or is a dry run.',
  remaining: 'Number of cells with no finished run. `unknown` if the step ends early or is a dry run.',
  verdict:
    "The gate's result: `pass`, `fail`, `needs-labels` or `inconclusive`. `unknown` if the step ends early or sets none of the gate's inputs.",
  drift: '`true` if a reviewer has drifted since its baseline round, `false` if no tested signal has, or `unknown`.',
  'drift-issue-url': 'The issue that this step opened or updated, if any.',
  dataset: 'The dataset directory.',
  'artifact-ids': 'The ids of the uploaded artifacts, separated by commas.',
};
