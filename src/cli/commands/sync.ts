import { ASSUME_PUBLIC, DATA_BRANCH } from '../../options/dataset-options.ts';
import { defineBoolean, defineString } from '../../options/option.ts';
import { formatSyncResult, syncDataset } from '../../sync/sync.ts';
import { defineCommand, getGitHubToken } from '../command.ts';

export const command = defineCommand({
  operands: [],
  flags: {
    remote: defineString(
      'REMOTE',
      "A git remote's name, OWNER/NAME, a URL or a path. By default the last one used, or `origin`.",
    ),
    branch: DATA_BRANCH,
    'pull-only': defineBoolean('Pull without pushing.'),
    'include-unpushed': defineBoolean('Also push the runs, labels and defects of commits that were never pushed.'),
    'assume-public': ASSUME_PUBLIC,
    'private-remote': defineBoolean(
      'Assume that the remote is private if its visibility cannot be queried. A remote known to be public is still rejected.',
    ),
  },
  handlesSignals: true,
  async run({ flags, dataset, host }) {
    const result = await syncDataset({
      dataset,
      remote: flags.remote,
      branch: flags.branch,
      token: getGitHubToken(host.env),
      pullOnly: flags['pull-only'],
      includeUnpushed: flags['include-unpushed'],
      assumePublic: flags['assume-public'],
      privateRemote: flags['private-remote'],
      host,
    });
    for (const error of result.faults) host.notify(`Not synced: ${error}`);
    return { json: result, text: () => formatSyncResult(result), failed: result.faults.length > 0 };
  },
});
