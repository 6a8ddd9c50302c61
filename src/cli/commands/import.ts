import { AUTHOR_FLAGS, openDataset, resolveAuthorFlags } from '../../dataset/index.ts';
import type { Importer } from '../../importers/importer.ts';
import { importRuns } from '../../importers/runs.ts';
import { type ImportCounts, storeImport } from '../../importers/store.ts';
import { importTriage } from '../../importers/triage.ts';
import { defineBoolean } from '../../options/option.ts';
import { InputError } from '../../util/errors.ts';
import { formatCount } from '../../util/text.ts';
import { type CliCommand, defineCommand } from '../command.ts';

function formatImportCounts(counts: ImportCounts, dataset: string): string {
  const added = [
    formatCount(counts.runs, 'run'),
    formatCount(counts.findings, 'finding'),
    formatCount(counts.labels, 'label'),
    formatCount(counts.defects, 'defect'),
  ];
  if (counts.missing > 0) added.push(formatCount(counts.missing, 'missing run'));
  const present = counts.present > 0 ? ` ${formatCount(counts.present, 'run was', 'runs were')} already present.` : '';
  return `Added to ${dataset}: ${added.join(', ')}.${present}`;
}

export function createImportCommand(importer: Importer): CliCommand {
  return {
    operands: importer.operands,
    flags: importer.flags,
    async run({ operands, flags, dataset, host }) {
      const batch = await importer.readBatch({ operands, flags, host });
      if (batch.runs.length === 0 && !batch.missing?.length) {
        throw new InputError(`${operands.join(', ')} contains no reviews. Nothing was imported.`);
      }
      const counts = storeImport(openDataset(dataset), batch, host.notify);
      return { json: counts, text: () => formatImportCounts(counts, dataset) };
    },
  };
}

const RUN_PATH_HINT = 'PATH must be an unmodified run artifact: its zip, or the directory from `gh run download`.';

export const importRunCommand = defineCommand({
  operands: ['PATH...'],
  flags: {},
  async run({ operands, dataset, host }) {
    const result = await importRuns(dataset, operands, host.notify);
    const { added, present, faults: errors } = result;
    if (added + present === 0) throw new InputError([...errors, `Nothing was imported. ${RUN_PATH_HINT}`].join('\n'));
    if (errors.length > 0) host.notify([...errors, RUN_PATH_HINT].join('\n'));
    const text = `Added ${formatCount(added, 'run')} to ${dataset}; ${present} already present, ${errors.length} rejected.`;
    return { json: result, text: () => text, failed: errors.length > 0 };
  },
});

export const importTriageCommand = defineCommand({
  operands: ['FILE'],
  flags: {
    ...AUTHOR_FLAGS,
    own: defineBoolean(
      "Attribute every label in a sheet without `labelStamp` to the author, even if it equals another author's.",
    ),
  },
  async run({ operands: [file = ''], flags, dataset, host }) {
    const author = resolveAuthorFlags(flags, host);
    const counts = await importTriage(openDataset(dataset), { file, author, allowCopiedLabels: flags.own }, host);
    const { imported, unchanged, disputed } = counts;
    const disputes = disputed > 0 ? ` ${formatCount(disputed, 'finding is', 'findings are')} now disputed.` : '';
    const text = `Imported ${formatCount(imported, 'label row')}; ${formatCount(unchanged, 'row')} unchanged.${disputes}`;
    return { json: counts, text: () => text };
  },
});
