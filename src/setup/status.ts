// The state of a dataset, and the one next step.
import { existsSync } from 'node:fs';
import path from 'node:path';
import { findWorkTreeRoot, openDataset } from '../dataset/index.ts';
import { readEvaluationDataset } from '../evaluation/evaluation-dataset.ts';
import { type CommandFormatter, createCommandFormatter } from '../evaluation/render/command-line.ts';
import { needsMoreLabels } from '../evaluation/render/next-step.ts';
import { buildReport, type Report, type ReviewerReport } from '../evaluation/report.ts';
import { type CandidateWithStatus, listCandidates } from '../mining/candidates.ts';
import { chooseMiningStep, countPendingCandidates, DEFAULT_SUITE_FILE } from '../mining/next-step.ts';
import { formatNextStep, type NextStep, removeFalsy } from '../render/document.ts';
import { joinBlocks } from '../render/markdown.ts';
import { sum } from '../stats/intervals.ts';
import { formatCount, formatInteger, toSingleLine } from '../util/text.ts';
import { findWorkflowFile } from './workflow-files.ts';

const RUN_STATES = ['completed', 'partial', 'failed', 'cancelled', 'skipped'] as const;
const LABEL_STATES = ['true', 'false', 'uncertain', 'disputed', 'pending'] as const;
const CANDIDATE_STATES = ['confirmed', 'pending'] as const;
const MAX_LISTED_REVIEWERS = 6;

export interface DatasetStatus {
  dataset: string;
  exists: boolean;
  changes: number;
  reviewers: string[];
  /** The stored runs. Missing runs are not in `total`. */
  runs: Record<(typeof RUN_STATES)[number] | 'total' | 'missing', number>;
  findings: Record<(typeof LABEL_STATES)[number] | 'total', number>;
  /** The defects that `reviewset mine` traced. */
  minedDefects: Record<(typeof CANDIDATE_STATES)[number], number>;
  /** A workflow of the work tree that uses the review action. */
  reviewWorkflow: string | null;
  nextStep: NextStep;
}

/** The step that adds the first runs. A suite or mined defects show which route the user has started on. */
function chooseFirstStep(
  candidates: readonly CandidateWithStatus[],
  hasReviewWorkflow: boolean,
  formatCommand: CommandFormatter,
): NextStep {
  if (existsSync(DEFAULT_SUITE_FILE))
    return { purpose: "review the suite's cases", command: formatCommand(['replay', DEFAULT_SUITE_FILE]) };
  return (
    chooseMiningStep(candidates, formatCommand) ??
    (hasReviewWorkflow
      ? { purpose: "download the workflow's reviews", command: formatCommand(['collect']) }
      : { purpose: 'import the reviews on past pull requests', command: formatCommand(['import', 'github']) })
  );
}

/** Returns null if the dataset is undamaged and has no runs. */
function chooseReportStep(report: Report | null, formatCommand: CommandFormatter): NextStep | null {
  if (report?.damagedRecordCount) return { purpose: 'list the damaged records', command: formatCommand(['verify']) };
  if (!report?.reviewers.length) return null;
  return needsMoreLabels(report)
    ? { purpose: 'label the open findings', command: formatCommand(['triage']) }
    : { purpose: 'see the result', command: formatCommand(['report']) };
}

export function readDatasetStatus(directory: string): DatasetStatus {
  const exists = existsSync(directory);
  if (exists) openDataset(directory).assertIsDataset();
  // No count depends on a cost, so the price list is not loaded.
  const report = exists ? buildReport(readEvaluationDataset(directory, () => null)) : null;
  const reviewers = report?.reviewers ?? [];
  const sumCounts = <Key extends string>(
    keys: readonly Key[],
    getCounts: (reviewer: ReviewerReport) => Record<NoInfer<Key>, number | null>,
  ): Record<Key, number> =>
    Object.fromEntries(keys.map((key) => [key, sum(reviewers, (reviewer) => getCounts(reviewer)[key] ?? 0)])) as Record<
      Key,
      number
    >;
  const runs = sumCounts(['total', ...RUN_STATES, 'missing'], (reviewer) => reviewer.runs);
  const root = findWorkTreeRoot(process.cwd());
  const workflowFile = root && findWorkflowFile(root, 'review');
  const candidates = exists ? listCandidates(openDataset(directory)) : [];
  const formatCommand = createCommandFormatter(directory, {});
  return {
    dataset: directory,
    exists,
    changes: report?.changes ?? 0,
    reviewers: reviewers.map(({ id }) => id),
    runs: { ...runs, missing: runs.missing + (report?.unattributedMissing ?? 0) },
    findings: sumCounts(['total', ...LABEL_STATES], (reviewer) => reviewer.findings),
    minedDefects: {
      confirmed: sum(candidates, ({ status }) => Number(status === 'confirmed')),
      pending: countPendingCandidates(candidates),
    },
    reviewWorkflow: workflowFile && path.relative('.', workflowFile),
    nextStep:
      chooseReportStep(report, formatCommand) ?? chooseFirstStep(candidates, workflowFile !== null, formatCommand),
  };
}

function formatCounts<State extends string>(
  heading: string,
  states: readonly State[],
  counts: Record<State, number>,
): string | false {
  const entries = states
    .filter((state) => counts[state] > 0)
    .map((state) => `${formatInteger(counts[state])} ${state}`);
  return entries.length > 0 && `${heading}: ${entries.join(', ')}.`;
}

export function formatDatasetStatus(status: DatasetStatus): string {
  const { dataset, exists, changes, reviewers, runs, findings, minedDefects, reviewWorkflow, nextStep } = status;
  const unlistedCount = reviewers.length - MAX_LISTED_REVIEWERS;
  const names = removeFalsy(...reviewers.slice(0, MAX_LISTED_REVIEWERS), unlistedCount > 0 && `${unlistedCount} more`);
  const scope = runs.total > 0 ? `${formatCount(runs.total, 'run')} on ${formatCount(changes, 'change')}` : 'no runs';
  const lines = removeFalsy(
    exists ? `${dataset} has ${scope}.` : `There is no dataset at ${dataset} yet.`,
    names.length > 0 && `Reviewers: ${names.join(', ')}.`,
    formatCounts('Runs', [...RUN_STATES, 'missing'], runs),
    formatCounts('Findings', LABEL_STATES, findings),
    formatCounts('Mined defects', CANDIDATE_STATES, minedDefects),
    reviewWorkflow && `Review workflow: ${reviewWorkflow}.`,
    runs.total === 0 &&
      !reviewWorkflow &&
      '`reviewset init` sets up reviews of new pull requests, and `reviewset --help` lists the commands.',
  );
  return joinBlocks(lines.map(toSingleLine).join('\n'), formatNextStep(nextStep));
}
