import path from 'node:path';
import { MODEL_LABELS_FLAG, RUN_FILTER_FLAGS } from '../../dataset/filter.ts';
import { openDataset } from '../../dataset/index.ts';
import { assertValidOutput, DEFAULT_OUTPUT, isDirectoryPath } from '../../exporters/output.ts';
import { writeSarif } from '../../exporters/sarif.ts';
import { type ExportSource, openExportSource } from '../../exporters/source.ts';
import { exportNdjson, type TableExporter } from '../../exporters/write-tables.ts';
import { defineBoolean, defineString, withDefault } from '../../options/option.ts';
import { formatCount } from '../../util/text.ts';
import { type CliCommand, defineCommand, type Invocation } from '../command.ts';

const EXPORT_FLAGS = {
  output: withDefault(
    DEFAULT_OUTPUT,
    defineString(
      'PATH',
      'Output directory for the runs, findings and defects tables, or the path of the findings file.',
    ),
  ),
  ...MODEL_LABELS_FLAG,
  ...RUN_FILTER_FLAGS,
};

function prepareExport({ dataset, flags, host }: Invocation<typeof EXPORT_FLAGS>): ExportSource {
  assertValidOutput(dataset, flags.output);
  const source = openExportSource(openDataset(dataset), flags, flags['model-labels']);
  if (source.modelRowsIgnored > 0) {
    host.notify(
      `Ignored ${formatCount(source.modelRowsIgnored, 'row')} by models. Add --model-labels to count them, but not in a sheet that people will label.`,
    );
  }
  return source;
}

function createTableCommand(loadExporter: () => Promise<TableExporter>): CliCommand<typeof EXPORT_FLAGS> {
  return {
    operands: [],
    flags: EXPORT_FLAGS,
    async run(invocation) {
      const exportTables = await loadExporter();
      const counts = await exportTables(prepareExport(invocation), invocation.flags.output, invocation.host);
      const rowCounts = [
        formatCount(counts.runs, 'run'),
        formatCount(counts.findings, 'finding'),
        formatCount(counts.defects, 'defect'),
      ];
      return { json: counts, text: () => counts.files.map((file, index) => `${file}: ${rowCounts[index]}`).join('\n') };
    },
  };
}

export const exportNdjsonCommand = createTableCommand(async () => exportNdjson);
export const exportCsvCommand = createTableCommand(async () => (await import('../../exporters/csv.ts')).exportCsv);
export const exportParquetCommand = createTableCommand(
  async () => (await import('../../exporters/parquet.ts')).exportParquet,
);

const SARIF_FILE_NAME = 'findings.sarif';

export const exportSarifCommand = defineCommand({
  operands: [],
  flags: {
    ...EXPORT_FLAGS,
    output: withDefault(`${DEFAULT_OUTPUT}/${SARIF_FILE_NAME}`, defineString('FILE', 'Output file or directory.')),
    'omit-false': defineBoolean('Omit findings labelled FALSE. By default they are suppressed results.'),
  },
  async run(invocation) {
    const { output, 'omit-false': omitFalse } = invocation.flags;
    const file = isDirectoryPath(output) ? path.join(output, SARIF_FILE_NAME) : output;
    const counts = writeSarif(prepareExport(invocation), file, omitFalse);
    const lines = [`${file}: ${formatCount(counts.runs, 'run')}, ${formatCount(counts.findings, 'finding')}`];
    if (counts.unfitForCodeScanning.length > 0) {
      const violations = counts.unfitForCodeScanning.join('; ');
      lines.push(`Incompatible with GitHub code scanning: ${violations}. Filter with --head, --reviewer or --run.`);
    } else if (counts.rejected > 0 && !omitFalse) {
      const suppressed = formatCount(counts.rejected, 'finding');
      lines.push(
        `GitHub code scanning would open alerts for ${suppressed} labelled FALSE. Add --omit-false to omit them.`,
      );
    }
    return { json: counts, text: () => lines.join('\n') };
  },
});
