import { openDataset } from '../../dataset/index.ts';
import { detectRepository, requireGitHubToken } from '../../github/repository.ts';
import { importDump } from '../../importers/review-bots/import-dump.ts';
import { formatImportSummary } from '../../importers/review-bots/summary.ts';
import { HISTORY_OPTIONS } from '../../options/dataset-options.ts';
import { defineString } from '../../options/option.ts';
import { InputError } from '../../util/errors.ts';
import { defineCommand, getGitHubToken } from '../command.ts';

export const command = defineCommand({
  operands: ['[OWNER/NAME...]'],
  flags: {
    ...HISTORY_OPTIONS,
    from: defineString('DIRECTORY', 'Read saved `gh api` output instead of the GitHub API.'),
  },
  handlesSignals: true,
  retainsAllRuns: true,
  async run({ operands, flags: { from, since, limit }, dataset, host }) {
    if (from) {
      if (operands.length > 0 || since || limit)
        throw new InputError('--from imports the whole directory. Omit OWNER/NAME, --since and --limit.');
      const summary = importDump(openDataset(dataset), from, host.notify);
      return { json: summary, text: () => formatImportSummary(summary, dataset) };
    }
    const repositories =
      operands.length > 0 ? operands : [await detectRepository(host, 'reviewset import github OWNER/NAME')];
    const token = requireGitHubToken(getGitHubToken(host.env), 'Reading pull requests');
    const { formatHistoryImport, importGitHubHistory } = await import(
      '../../importers/github-history/import-history.ts'
    );
    const result = await importGitHubHistory({ dataset, repositories, token, since, limit, host });
    for (const fault of result.faults) host.notify(fault);
    const failed = result.stopped !== null || result.faults.length > 0;
    return { json: result, text: () => formatHistoryImport(result, dataset), failed };
  },
});
