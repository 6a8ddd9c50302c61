import { collectRepositories, formatCollectResult } from '../../collect/collect.ts';
import { detectRepository, requireGitHubToken } from '../../github/repository.ts';
import { COLLECT_OPTIONS } from '../../options/dataset-options.ts';
import { defineCommand, getGitHubToken } from '../command.ts';

export const command = defineCommand({
  operands: ['[OWNER/NAME...]'],
  flags: COLLECT_OPTIONS,
  handlesSignals: true,
  async run({ operands, flags, dataset, host }) {
    const repositories =
      operands.length > 0 ? operands : [await detectRepository(host, 'reviewset collect OWNER/NAME')];
    const token = requireGitHubToken(getGitHubToken(host.env), 'Downloading artifacts');
    const result = await collectRepositories({ dataset, repositories, token, options: flags, host });
    const { ignoredReplies, refused, faults, stopped } = result;
    for (const line of [...ignoredReplies, ...refused, ...faults]) host.notify(line);
    return {
      json: result,
      text: () => formatCollectResult(result),
      failed: Boolean(stopped || refused[0] || faults[0]),
    };
  },
});
