import { MODEL_LABELS_FLAG, RUN_FILTER_FLAGS } from '../../dataset/filter.ts';
import { openDataset } from '../../dataset/index.ts';
import { assertReplayExists, readEvaluationDataset } from '../../evaluation/evaluation-dataset.ts';
import { DEFAULT_METRIC, METRIC_NAMES } from '../../evaluation/metrics.ts';
import { createCommandFormatter } from '../../evaluation/render/command-line.ts';
import { formatQueue } from '../../evaluation/render/queue-text.ts';
import { buildQueue } from '../../evaluation/sampling/queue.ts';
import { defineChoice, defineInteger, withDefault } from '../../options/option.ts';
import { InputError } from '../../util/errors.ts';
import { defineCommand } from '../command.ts';

export const command = defineCommand({
  operands: ['[A]', '[B]'],
  flags: {
    metric: withDefault(DEFAULT_METRIC, defineChoice(METRIC_NAMES, 'The metric that the decisions are for.')),
    limit: withDefault('20', defineInteger(1, 1_000_000, 'The maximum number of decisions to list.')),
    ...RUN_FILTER_FLAGS,
    ...MODEL_LABELS_FLAG,
  },
  retainsAllRuns: true,
  async run({ operands: [a, b], dataset: directory, flags }) {
    if (a !== undefined && b === undefined)
      throw new InputError(
        `Only the reviewer "${a}" is given. Name two reviewers for a comparison, or none for the report.`,
      );
    openDataset(directory).assertIsDataset();
    // No decision depends on a cost, so the price list is not loaded.
    const dataset = readEvaluationDataset(directory, () => null, flags['model-labels']);
    assertReplayExists(dataset, flags);
    const reviewers = a !== undefined && b !== undefined ? { a, b } : null;
    const options = { reviewers, metric: flags.metric, limit: flags.limit };
    const queue = buildQueue(dataset, options, flags);
    return {
      json: queue.isAnswered ? [] : queue.decisions,
      text: () => formatQueue(queue, options, dataset, createCommandFormatter(directory, flags)),
    };
  },
});
