import path from 'node:path';
import { type Dataset, openDataset } from '../../dataset/index.ts';
import { type CommandFormatter, createCommandFormatter } from '../../evaluation/render/command-line.ts';
import { listCandidates } from '../../mining/candidates.ts';
import { formatMiningResult } from '../../mining/format-result.ts';
import { mineDefects } from '../../mining/mine.ts';
import { chooseMiningStep, countPendingCandidates } from '../../mining/next-step.ts';
import { COLLECT_OPTIONS } from '../../options/dataset-options.ts';
import { defineBoolean, defineChoice, defineList, parseOptions } from '../../options/option.ts';
import { formatNextStep } from '../../render/document.ts';
import { REVIEWER_OPTIONS, resolveReviewOptions } from '../../reviewers/registry.ts';
import { InputError } from '../../util/errors.ts';
import { formatCount } from '../../util/text.ts';
import { defineCommand, getGitHubToken } from '../command.ts';

function formatMiningStep(dataset: Dataset, formatCommand: CommandFormatter): string {
  const candidates = listCandidates(dataset);
  const pendingCount = countPendingCandidates(candidates);
  const nextStep = chooseMiningStep(candidates, formatCommand) ?? {
    purpose: 'trace a fix that you know',
    command: formatCommand(['mine'], { fix: 'HEAD' }),
  };
  const pendingNote = `${formatCount(pendingCount, 'candidate')} will count only once confirmed in \`${formatCommand(['triage'])}\`.\n`;
  return `${pendingCount > 0 ? pendingNote : ''}\n${formatNextStep(nextStep)}`;
}

export const command = defineCommand({
  operands: [],
  flags: {
    since: { ...COLLECT_OPTIONS.since, description: 'Only fixes committed on or after this date (YYYY-MM-DD, UTC).' },
    fix: defineList('REVISION', 'Trace this commit as a fix, instead of searching the history of HEAD.'),
    method: defineChoice(
      ['reference', 'revert', 'blame', 'model'],
      'Trace only by this method. `blame` and `model` read no commit reference from the message.',
    ),
    model: {
      ...REVIEWER_OPTIONS.model,
      description: 'A model that chooses among the blamed commits and describes the defect.',
    },
    'base-url': REVIEWER_OPTIONS['base-url'],
    'dry-run': defineBoolean('Trace every fix, also those mined before, and store nothing.'),
  },
  handlesSignals: true,
  async run({ flags, dataset: directory, host }) {
    const { since, method, 'dry-run': isDryRun } = flags;
    if (method === 'model' && !flags.model) throw new InputError('--method model requires --model PROVIDER/ID.');
    if (since && flags.fix.length > 0)
      throw new InputError('--since limits the search for fixes, and --fix replaces it. Pass one.');
    const modelFlags = {
      ...parseOptions(REVIEWER_OPTIONS, () => undefined),
      model: flags.model,
      'base-url': flags['base-url'],
    };
    const model = flags.model ? resolveReviewOptions(modelFlags, host.env) : null;
    const dataset = openDataset(directory);
    const [location, token] = [{ directory: path.resolve() }, getGitHubToken(host.env)];
    const result = await mineDefects({
      dataset,
      location,
      since,
      fixRevisions: flags.fix,
      method,
      model,
      isDryRun,
      token,
      host,
    });
    for (const error of result.errors) host.notify(`The model gave no usable answer for the fix ${error}`);
    const formatText = (): string =>
      formatMiningResult(
        result,
        isDryRun
          ? 'Nothing was stored. Next: run the command without --dry-run.'
          : formatMiningStep(dataset, createCommandFormatter(directory, {})),
      );
    return { json: result.links, text: formatText, failed: result.errors.length > 0 };
  },
});
