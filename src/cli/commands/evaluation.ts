// `report` and `compare`: flags and output formats.
import { mkdirSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { MODEL_LABELS_FLAG, RUN_FILTER_FLAGS } from '../../dataset/filter.ts';
import { openDataset } from '../../dataset/index.ts';
import { compareReviewers } from '../../evaluation/compare.ts';
import { assertReplayExists, readEvaluationDataset } from '../../evaluation/evaluation-dataset.ts';
import { GATE_OPTIONS } from '../../evaluation/gate.ts';
import { METRIC_NAMES } from '../../evaluation/metrics.ts';
import { PRICES_OPTION, readPriceFile } from '../../evaluation/price-file.ts';
import { type EvaluationDataset, projectFinding, projectFindingWithEvidence } from '../../evaluation/projections.ts';
import { createCommandFormatter } from '../../evaluation/render/command-line.ts';
import { buildComparisonDocument } from '../../evaluation/render/comparison-document.ts';
import { buildReportDocument } from '../../evaluation/render/report-document.ts';
import type { DocumentOptions } from '../../evaluation/render/shared-sections.ts';
import { buildReport } from '../../evaluation/report.ts';
import { applySubscriptions } from '../../evaluation/subscriptions.ts';
import { defineBoolean, defineChoice, defineString, type OptionValues } from '../../options/option.ts';
import { type Document, renderMarkdown, renderText } from '../../render/document.ts';
import { hasErrorCode, InputError } from '../../util/errors.ts';
import { type CommandResult, defineCommand, type Invocation } from '../command.ts';

const EVALUATION_FLAGS = {
  ...RUN_FILTER_FLAGS,
  ...MODEL_LABELS_FLAG,
  prices: PRICES_OPTION,
  format: defineChoice(
    ['text', 'markdown', 'html'],
    'Output format. Defaults to that of the --output extension, or text.',
  ),
  output: defineString('FILE', 'Write the result to this .html, .md or .txt file, and print it as text.'),
  verbose: defineBoolean('Print every table and interval. HTML and Markdown always have them.'),
};

type EvaluationFlags = OptionValues<typeof EVALUATION_FLAGS>;
type Format = NonNullable<EvaluationFlags['format']>;

interface EvaluationCommand<Result> {
  computeResult(dataset: EvaluationDataset): Result;
  isFailed?(result: Result): boolean;
  buildDocument(result: Result, options: DocumentOptions): Document;
  renderPage(result: Result, dataset: EvaluationDataset, options: DocumentOptions): Promise<string>;
}

const FORMAT_BY_EXTENSION: Record<string, Format> = {
  '.html': 'html',
  '.htm': 'html',
  '.md': 'markdown',
  '.txt': 'text',
};

function resolveFormat({ format, output }: EvaluationFlags): Format {
  const resolvedFormat = format ?? (output === null ? 'text' : FORMAT_BY_EXTENSION[path.extname(output).toLowerCase()]);
  if (resolvedFormat) return resolvedFormat;
  throw new InputError(
    `Cannot infer a format from --output ${output}. Use the extension .html, .md or .txt, or set --format.`,
  );
}

function writeOutputFile(file: string, content: string): void {
  try {
    mkdirSync(path.dirname(file), { recursive: true });
    writeFileSync(file, `${content}\n`);
  } catch (error) {
    if (!hasErrorCode(error, 'EEXIST', 'EISDIR', 'ENOENT', 'ENOTDIR', 'EACCES', 'EPERM', 'EROFS')) throw error;
    throw new InputError(`Cannot write --output ${file}. Specify a writable file path.`);
  }
}

async function runEvaluationCommand<Result>(
  { dataset: directory, flags, host }: Invocation<typeof EVALUATION_FLAGS>,
  command: EvaluationCommand<Result>,
): Promise<CommandResult> {
  const format = resolveFormat(flags);
  openDataset(directory).assertIsDataset();
  const { calculateCost, subscriptions } = await readPriceFile(flags.prices);
  const findingProjector = format === 'html' ? projectFindingWithEvidence : projectFinding;
  const dataset = readEvaluationDataset(directory, calculateCost, flags['model-labels'], findingProjector);
  for (const warning of applySubscriptions(dataset, subscriptions)) host.notify(warning);
  assertReplayExists(dataset, flags);
  const result = command.computeResult(dataset);
  const options = { isVerbose: true, formatCommand: createCommandFormatter(directory, flags) };
  const renderTerminalText = (): string =>
    renderText(command.buildDocument(result, { ...options, isVerbose: flags.verbose }));
  const page = format === 'html' ? await command.renderPage(result, dataset, options) : null;
  const renderResult = (): string =>
    page ?? (format === 'markdown' ? renderMarkdown(command.buildDocument(result, options)) : renderTerminalText());
  const failed = command.isFailed?.(result) ?? false;
  if (flags.output === null) return { json: result, text: renderResult, failed };
  writeOutputFile(flags.output, renderResult());
  return { json: result, text: () => `${renderTerminalText()}\n\nWrote ${flags.output}.`, failed };
}

const loadPages = () => import('../../evaluation/render/pages.ts');

export const reportCommand = defineCommand({
  operands: [],
  flags: {
    metric: defineChoice(
      METRIC_NAMES,
      'The metric of the ranking. Defaults to defects, or to precision for reviewers that record no clean reviews.',
    ),
    ...EVALUATION_FLAGS,
  },
  retainsAllRuns: true,
  run: ({ flags, ...invocation }) =>
    runEvaluationCommand(
      { ...invocation, flags },
      {
        computeResult: (data) => buildReport(data, flags, flags.metric),
        buildDocument: buildReportDocument,
        renderPage: async (result, data, options) => (await loadPages()).renderReportPage(result, data, flags, options),
      },
    ),
});

export const compareCommand = defineCommand({
  operands: ['A', 'B'],
  flags: { ...GATE_OPTIONS, ...EVALUATION_FLAGS },
  retainsAllRuns: true,
  run: ({ flags, ...invocation }) =>
    runEvaluationCommand(
      { ...invocation, flags },
      {
        computeResult: (data) =>
          compareReviewers(
            data,
            {
              a: invocation.operands[0] ?? '',
              b: invocation.operands[1] ?? '',
              metric: flags.metric,
              margin: flags.margin,
              gate:
                flags['fail-if-worse'] || flags['require-better'] ? { requiredMetric: flags['require-better'] } : null,
            },
            flags,
          ),
        isFailed: ({ gate }) => gate !== null && gate.verdict !== 'pass',
        buildDocument: buildComparisonDocument,
        renderPage: async (result, data, options) =>
          (await loadPages()).renderComparisonPage(result, data, flags, options),
      },
    ),
});
