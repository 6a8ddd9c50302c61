// `findings` and `missed`: the records behind the counts of `report`.
import { MODEL_LABELS_FLAG, RUN_FILTER_FLAGS } from '../../dataset/filter.ts';
import { openDataset } from '../../dataset/index.ts';
import { assertReplayExists, readEvaluationDataset } from '../../evaluation/evaluation-dataset.ts';
import { listFindings, OUTCOMES } from '../../evaluation/findings.ts';
import { findMissedDefects } from '../../evaluation/missed.ts';
import { type EvaluationDataset, projectFindingWithEvidence } from '../../evaluation/projections.ts';
import { createCommandFormatter } from '../../evaluation/render/command-line.ts';
import { formatFindingList, formatMissedList } from '../../evaluation/render/list-text.ts';
import { defineBoolean, defineChoiceList } from '../../options/option.ts';
import { defineCommand, type Invocation } from '../command.ts';

const LIST_FLAGS = { ...RUN_FILTER_FLAGS, ...MODEL_LABELS_FLAG };

function readDataset({ dataset, flags }: Invocation<typeof LIST_FLAGS>): EvaluationDataset {
  openDataset(dataset).assertIsDataset();
  const data = readEvaluationDataset(dataset, () => null, flags['model-labels'], projectFindingWithEvidence);
  assertReplayExists(data, flags);
  return data;
}

export const findingsCommand = defineCommand({
  operands: [],
  flags: {
    outcome: defineChoiceList(
      OUTCOMES,
      'Only findings with one of these outcomes. `open` is pending, uncertain or disputed; `unique` is a defect that no other reviewer found.',
    ),
    ...LIST_FLAGS,
    verbose: defineBoolean("Also print each finding's explanation and evidence."),
  },
  retainsAllRuns: true,
  async run(invocation) {
    const { flags, dataset } = invocation;
    const data = readDataset(invocation);
    const findings = listFindings(data, flags, flags.outcome);
    const formatCommand = createCommandFormatter(dataset, flags);
    return { json: findings, text: () => formatFindingList(findings, data, formatCommand, flags.verbose) };
  },
});

export const missedCommand = defineCommand({
  operands: [],
  flags: {
    ...LIST_FLAGS,
    reviewer: {
      ...LIST_FLAGS.reviewer,
      description: 'Only defects that all of these reviewers missed. Default: every reviewer.',
    },
  },
  retainsAllRuns: true,
  async run(invocation) {
    const { flags, dataset } = invocation;
    const data = readDataset(invocation);
    const result = findMissedDefects(data, flags);
    return { json: result.missed, text: () => formatMissedList(result, data, createCommandFormatter(dataset, flags)) };
  },
});
