import { IMPORTERS } from '../importers/registry.ts';
import type { CliCommand } from './command.ts';

interface CommandEntry {
  summary: string;
  load: () => Promise<CliCommand>;
}

const IMPORTER_COMMANDS = Object.entries(IMPORTERS).map(([name, { summary, load }]): [string, CommandEntry] => [
  `import ${name}`,
  { summary, load: async () => (await import('./commands/import.ts')).createImportCommand(await load()) },
]);

/** All commands, in help order. A command's module is loaded only when it runs. */
export const COMMANDS: Record<string, CommandEntry> = {
  status: {
    summary: "Show the dataset's state and the next step. This is the default command.",
    load: async () => (await import('./commands/status.ts')).command,
  },
  init: {
    summary: 'Write the review and collect workflows.',
    load: async () => (await import('./commands/init.ts')).command,
  },
  review: {
    summary: 'Review a change in the current repository.',
    load: async () => (await import('./commands/review.ts')).command,
  },
  prompt: {
    summary: 'Print the built-in review instructions, to start a prompt file from.',
    load: async () => (await import('./commands/prompt.ts')).command,
  },
  collect: {
    summary: 'Download run artifacts, and import labels from pull request replies.',
    load: async () => (await import('./commands/collect.ts')).command,
  },
  sync: {
    summary: "Pull and push the dataset's git branch.",
    load: async () => (await import('./commands/sync.ts')).command,
  },
  queue: {
    summary: 'List the next labelling decisions that a comparison or the report needs.',
    load: async () => (await import('./commands/queue.ts')).command,
  },
  triage: {
    summary: 'Label findings in a local web page.',
    load: async () => (await import('./commands/triage.ts')).command,
  },
  label: { summary: 'Label one finding.', load: async () => (await import('./commands/labels.ts')).labelCommand },
  defect: {
    summary: 'Record, merge or withdraw a known defect.',
    load: async () => (await import('./commands/labels.ts')).defectCommand,
  },
  alias: {
    summary: 'Declare NAME an alias of a label author.',
    load: async () => (await import('./commands/labels.ts')).aliasCommand,
  },
  judge: {
    summary: "Predict each finding's validity with a model, so that fewer labels are needed.",
    load: async () => (await import('./commands/judge.ts')).command,
  },
  mine: {
    summary: 'Find known defects by tracing fixes in the git history.',
    load: async () => (await import('./commands/mine.ts')).command,
  },
  match: {
    summary: 'Suggest duplicate findings and finding-to-defect links.',
    load: async () => (await import('./commands/match.ts')).command,
  },
  report: {
    summary: 'Rank the reviewers, with their findings, failures and cost.',
    load: async () => (await import('./commands/evaluation.ts')).reportCommand,
  },
  compare: {
    summary: 'Compare baseline A with candidate B, each a NAME or NAME@ROUND.',
    load: async () => (await import('./commands/evaluation.ts')).compareCommand,
  },
  findings: {
    summary: "List findings with their labellers' reasons.",
    load: async () => (await import('./commands/findings.ts')).findingsCommand,
  },
  missed: {
    summary: 'List the known defects that no reviewer found.',
    load: async () => (await import('./commands/findings.ts')).missedCommand,
  },
  'suite add': {
    summary: 'Add changes to a suite and freeze their patches.',
    load: async () => (await import('./commands/suite-add.ts')).command,
  },
  replay: {
    summary: "Run a suite's reviewers on its cases.",
    load: async () => (await import('./commands/replay.ts')).command,
  },
  'import github': {
    summary: 'Import the reviews that bots and people left on pull requests.',
    load: async () => (await import('./commands/import-github.ts')).command,
  },
  'import run': {
    summary: 'Import runs from artifact zips or directories.',
    load: async () => (await import('./commands/import.ts')).importRunCommand,
  },
  'import triage': {
    summary: 'Import labels from a CSV or NDJSON file.',
    load: async () => (await import('./commands/import.ts')).importTriageCommand,
  },
  ...Object.fromEntries(IMPORTER_COMMANDS),
  'export ndjson': {
    summary: 'Export runs, findings and defects as NDJSON.',
    load: async () => (await import('./commands/export.ts')).exportNdjsonCommand,
  },
  'export csv': {
    summary: 'Export runs, findings and defects as CSV.',
    load: async () => (await import('./commands/export.ts')).exportCsvCommand,
  },
  'export parquet': {
    summary: 'Export runs, findings and defects as Parquet.',
    load: async () => (await import('./commands/export.ts')).exportParquetCommand,
  },
  'export sarif': {
    summary: 'Export findings as SARIF.',
    load: async () => (await import('./commands/export.ts')).exportSarifCommand,
  },
  verify: {
    summary: 'Validate every record and digest.',
    load: async () => (await import('./commands/verify.ts')).command,
  },
};
