import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { RUN_FILTER_FLAGS } from '../../dataset/filter.ts';
import { AUTHOR_FLAGS, openDataset, resolveAuthorFlags } from '../../dataset/index.ts';
import { DEFAULT_METRIC, METRIC_NAMES } from '../../evaluation/metrics.ts';
import { PRICES_OPTION, readPriceFile } from '../../evaluation/price-file.ts';
import { defineBoolean, defineChoice, defineInteger, withDefault } from '../../options/option.ts';
import { formatNextStep } from '../../render/document.ts';
import { InputError } from '../../util/errors.ts';
import { formatCount } from '../../util/text.ts';
import { formatResultCommand } from '../../web/server/queue.ts';
import { runTriage } from '../../web/server/triage.ts';
import { defineCommand } from '../command.ts';

function parseReviewers([a, b]: readonly string[], isComparison: boolean): { a: string; b: string } | null {
  if (isComparison && a !== undefined && b !== undefined) return { a, b };
  if (!isComparison && a === undefined) return null;
  throw new InputError(
    'Name two reviewers with --compare, as in `reviewset triage --compare A B`, or none to label for the report.',
  );
}

export const command = defineCommand({
  operands: ['[A]', '[B]'],
  flags: {
    compare: defineBoolean('Serve only the decisions that `reviewset compare A B` needs, until it has a verdict.'),
    metric: withDefault(DEFAULT_METRIC, defineChoice(METRIC_NAMES, 'The metric of the queue and of the overview.')),
    author: AUTHOR_FLAGS.author,
    ...RUN_FILTER_FLAGS,
    prices: PRICES_OPTION,
    reveal: defineBoolean("Show each finding's reviewer, model and severity, which are hidden by default."),
    port: defineInteger(0, 65_535, 'Port to listen on at 127.0.0.1. Default: any free port.'),
  },
  handlesSignals: true,
  async run({ operands, flags, dataset, host }) {
    const { reveal, port, metric } = flags;
    const reviewers = parseReviewers(operands, flags.compare);
    const prices = await readPriceFile(flags.prices);
    const author = openDataset(dataset).readAuthorResolver()(resolveAuthorFlags(flags, host));
    const settings = { dataset, author, blind: !reveal, filter: flags, reviewers, metric, prices };
    // This file is bundled into dist/, and the page into dist/page/.
    const assetsDirectory = path.join(path.dirname(fileURLToPath(import.meta.url)), 'page');
    const rows = await runTriage(settings, assetsDirectory, port ?? 0, host);
    const written = `${formatCount(rows.triage.length, 'triage row')} and ${formatCount(rows.defects.length, 'defect row')}`;
    const nextStep = formatNextStep({ purpose: 'see the result', command: formatResultCommand(settings) });
    return { json: rows, text: () => `Wrote ${written} to ${dataset}.\n\n${nextStep}` };
  },
});
