import { RUN_FILTER_FLAGS } from '../../dataset/filter.ts';
import { createCommandFormatter } from '../../evaluation/render/command-line.ts';
import { getGitHubOrigin } from '../../github/urls.ts';
import { defineBoolean, defineInteger, defineList, defineString } from '../../options/option.ts';
import { formatNextStep } from '../../render/document.ts';
import { joinBlocks } from '../../render/markdown.ts';
import { addCasesToSuite, formatSuiteAddResult } from '../../suite/add-cases.ts';
import { SUITE_REVIEWER_FLAGS } from '../../suite/select-reviewers.ts';
import { defineCommand, getGitHubToken } from '../command.ts';

// This command has its own `run`, `pr`, `head` and `sample`, which select cases instead of filtering runs.
const { run: _run, 'pull-request': _pullRequest, head: _head, sample, seed, ...FILTER_FLAGS } = RUN_FILTER_FLAGS;

export const command = defineCommand({
  operands: ['SUITE'],
  flags: {
    merged: defineInteger(
      1,
      10_000,
      'Add this many recently merged pull requests from GitHub, each at its first reviewed commit.',
    ),
    defects: defineInteger(1, 10_000, 'Add this many changes that have known defects, and as many ordinary changes.'),
    run: defineList('ID', 'Add the change that this run reviewed.'),
    pr: defineList('N', 'Add the first commit of this pull request that was reviewed: a number, or OWNER/NAME#N.'),
    sample: { ...sample, description: 'Add a random sample of this many pull requests from the dataset.' },
    seed,
    all: defineBoolean('Add every pull request of the dataset, such as an imported benchmark.'),
    base: defineString('REVISION', 'Add a change of the current repository, with this base revision.'),
    head: defineString('REVISION', 'The revision to review. Defaults to HEAD.'),
    ...SUITE_REVIEWER_FLAGS,
    freeze: defineBoolean('Also freeze the cases already in the suite, for reviewers that have no patch yet.'),
    offline: defineBoolean('Read patches only from stored runs, without fetching.'),
    ...FILTER_FLAGS,
  },
  handlesSignals: true,
  async run({ operands: [file = ''], flags, dataset, host }) {
    const github = { serverUrl: getGitHubOrigin(host.env), token: getGitHubToken(host.env) };
    const { repository, since, until, suite, round, reviewer } = flags;
    const filter = { repository, since, until, suite, round, reviewer };
    const result = await addCasesToSuite({ ...flags, filter, file, dataset, github, host });
    const failed = result.unfrozen.length > 0 && !flags.offline;
    const formatCommand = createCommandFormatter(dataset, {});
    const nextStep =
      result.reviewers.length > 0
        ? { purpose: 'run the reviewers, or add --dry-run for the cost', command: formatCommand(['replay', file]) }
        : { purpose: 'add a reviewer', command: formatCommand(['suite', 'add', file], { model: 'PROVIDER/ID' }) };
    return {
      json: result,
      text: () => joinBlocks(formatSuiteAddResult(result, file), formatNextStep(nextStep)),
      failed,
    };
  },
});
