import path from 'node:path';
import { createValueError, defineInteger, defineString } from '../options/option.ts';
import validateMissing from '../records/generated/missing.strict.ts';
import { computeSha256 } from '../records/ids.ts';
import { ReviewFailure } from '../records/reasons.ts';
import type { MissingRun, Run } from '../records/types.ts';
import { listSchemaErrors } from '../records/validation.ts';
import { unescapeMessage } from '../sarif/descriptor.ts';
import { parseSarif, type SarifRun } from '../sarif/log.ts';
import { getHeadline, parseResults, type SarifResult } from '../sarif/result.ts';
import { InputError } from '../util/errors.ts';
import type { Host } from '../util/host.ts';
import { getArrayAt, getStringAt, getValueAt } from '../util/json.ts';
import { formatCount } from '../util/text.ts';
import {
  buildImportedReviewer,
  buildImportedRun,
  computeImportedRunId,
  defineImporter,
  type ImportedFinding,
  type ImportedRun,
  parseChangeUrl,
  parseCommitSha,
  parsePositiveInteger,
  readJsonFile,
} from './importer.ts';

function isMissingRun(sarifRun: unknown): boolean {
  return getValueAt(sarifRun, 'properties', 'reviewset', 'status') === 'missing';
}

/** Parses the row that `export sarif` wrote for a missing run, and applies `overrides`. */
function parseMissingRun(sarifRun: unknown, overrides: SarifOverrides, file: string): MissingRun {
  const exported = getValueAt(sarifRun, 'properties', 'reviewset', 'missing');
  if (!validateMissing(exported)) {
    const problem =
      exported === undefined ? 'is absent' : `is invalid (${listSchemaErrors(validateMissing, exported)[0]})`;
    throw new InputError(
      `${file} has a run with status missing whose \`properties.reviewset.missing\` ${problem}. Nothing was imported. Run \`reviewset export sarif\` again with this version.`,
    );
  }
  const row = exported as MissingRun;
  return {
    ...row,
    reviewerName: overrides.name ?? row.reviewerName,
    repository: overrides.repository ?? row.repository,
    pullRequest: overrides.pullRequest ?? row.pullRequest,
    headSha: overrides.headSha ?? row.headSha,
  };
}

/** Flag values. Each non-null value overrides the value in the log. */
interface SarifOverrides extends Pick<Run, 'repository' | 'pullRequest' | 'baseSha' | 'headSha'> {
  name: string | null;
  /** Directory in which the tool ran. */
  root: string | null;
}

const INCOMPLETE_STATUSES = ['partial', 'failed', 'cancelled', 'skipped', 'running'] as const;
/** Matches the notification in which `export sarif` writes a run's reason. */
const EXPORTED_REASON = /^The review's status is \w+ \(([a-z][a-z0-9_]*)\): (.+)$/s;
const EXPORTED_EVIDENCE = '\n\nEvidence: ';

const UNKNOWN_CHANGE = { repository: null, pullRequest: null, baseSha: null, headSha: null };

function parseTimestamp(text: string | null): string | null {
  const time = Date.parse(text ?? '');
  return time >= 0 && time < Date.UTC(10_000, 0) ? new Date(time).toISOString() : null;
}

/** `cwdPrefix` is the working directory, with forward slashes and a trailing slash. */
function convertResult(result: SarifResult, cwdPrefix: string, isReviewsetExport: boolean): ImportedFinding {
  const { line, severity, category, title, message, snippet, ruleId } = result;
  const file = result.path?.startsWith(cwdPrefix) ? result.path.slice(cwdPrefix.length) || null : result.path;
  // Matching reads the rule id from the last paragraph. The rules of our own export are categories, not linter rules.
  const paragraphs = isReviewsetExport
    ? message.split(EXPORTED_EVIDENCE).slice(1).slice(-1)
    : [snippet, ruleId && `Rule ${ruleId}`];
  const evidence = paragraphs.filter((paragraph) => paragraph?.trim()).join('\n\n') || null;
  return { answer: { path: file, line, severity, category, title, explanation: message, evidence } };
}

/** Drops suppressed results, except in a reviewset export, where a suppression is a FALSE label on a reported finding. */
function getReportedResults(results: SarifResult[], isReviewsetExport: boolean): SarifResult[] {
  if (!isReviewsetExport) return results.filter(({ suppressed }) => !suppressed);
  return results.map((entry) => ({
    ...entry,
    title: unescapeMessage(getHeadline(entry.message, entry.ruleId)),
    message: unescapeMessage(entry.message),
  }));
}

/** SARIF has a single failure state. A reviewset export also stores `status` and `reason`, which affect scoring. */
function getIncompleteOutcome(source: unknown, failure: ReviewFailure, findingCount: number): Partial<Run> {
  const exportedStatus = INCOMPLETE_STATUSES.find(
    (status) => status === getValueAt(source, 'properties', 'reviewset', 'status'),
  );
  const status = findingCount > 0 ? 'partial' : (exportedStatus ?? 'failed');
  const notification = getStringAt(source, 'invocations', 0, 'toolExecutionNotifications', 0, 'message', 'text');
  const [, code, message] = (exportedStatus && EXPORTED_REASON.exec(unescapeMessage(notification ?? ''))) || [];
  const reason = code && message ? { code, message } : failure.reason;
  return {
    status,
    reason: status === 'running' ? null : reason,
    findingCount: status === 'partial' ? findingCount : null,
  };
}

function getChangeFields(source: unknown, overrides: SarifOverrides): Omit<SarifOverrides, 'name' | 'root'> {
  const exported = getValueAt(source, 'properties', 'reviewset');
  const provenance = getValueAt(source, 'versionControlProvenance', 0);
  return {
    repository:
      overrides.repository ??
      getStringAt(exported, 'repository') ??
      parseChangeUrl(getStringAt(provenance, 'repositoryUri') ?? '').repository,
    pullRequest: overrides.pullRequest ?? parsePositiveInteger(getValueAt(exported, 'pullRequest')),
    baseSha: overrides.baseSha ?? parseCommitSha(getValueAt(exported, 'baseSha')),
    headSha:
      overrides.headSha ?? parseCommitSha(getValueAt(exported, 'headSha') ?? getValueAt(provenance, 'revisionId')),
  };
}

/** A tool may report some results before it fails. */
function getResults({ source, results, failure }: SarifRun, root: string | null): SarifResult[] {
  if (!failure) return results;
  if (failure.code !== 'reviewer_exit') return [];
  const entries = getArrayAt(source, 'results').filter((result) => getValueAt(result, 'message'));
  return parseResults(entries, source, root);
}

function convertRun(sarifRun: SarifRun, overrides: SarifOverrides): ImportedRun {
  const { tool, version, source, failure } = sarifRun;
  const exported = getValueAt(source, 'properties', 'reviewset');
  const change = getChangeFields(source, overrides);
  // The prefix of `automationDetails.id` is the analysis category, such as one language of several.
  const category = getStringAt(source, 'automationDetails', 'id')?.replace(/\/?[^/]*$/, '') || null;
  const config = {
    source: 'sarif',
    tool,
    version,
    category,
    name: overrides.name,
    of: getStringAt(exported, 'configKey'),
  };
  const invocations = getArrayAt(source, 'invocations');
  const failuresRecorded =
    failure !== null || invocations.some((entry) => getValueAt(entry, 'executionSuccessful') === true);
  const [exportedRunId, status] = [getStringAt(exported, 'runId'), getStringAt(exported, 'status')];
  const originalRunId = getStringAt(exported, 'original', 'runId') ?? exportedRunId;
  const reported = getReportedResults(getResults(sarifRun, overrides.root), exported !== undefined);
  const [startedAt, finishedAt] = [
    parseTimestamp(getStringAt(invocations[0], 'startTimeUtc')),
    parseTimestamp(getStringAt(invocations.at(-1), 'endTimeUtc')),
  ];
  // The run's identity must not depend on JSON key order or on --root.
  // A reviewset export changes with every label, so it is identified by `runId` and `status`.
  const identityFields = exportedRunId
    ? [exportedRunId, status]
    : [
        getValueAt(source, 'automationDetails', 'id'),
        getValueAt(source, 'automationDetails', 'guid'),
        startedAt,
        finishedAt,
        failure?.reason,
        failuresRecorded,
        reported.map((result) => ({
          ...result,
          path: path.posix.basename(result.path ?? ''),
          title: getHeadline(result.message, result.ruleId),
        })),
      ];
  const cwdPrefix = path.join(process.cwd(), path.sep).replaceAll(path.sep, '/');
  // An exported configKey identifies the reviewer. The exported version does not: a run that failed early has none.
  const versionedReviewer = buildImportedReviewer(overrides.name ?? tool, config);
  const identity = config.of
    ? buildImportedReviewer(overrides.name ?? tool, { ...config, version: null })
    : versionedReviewer;
  const reviewer = { ...identity, cliVersion: version };
  const digest = computeSha256(JSON.stringify(identityFields));
  const run = buildImportedRun(
    reviewer,
    [change.headSha ?? change, digest],
    {
      ...change,
      ...(failure && getIncompleteOutcome(source, failure, reported.length)),
      imported: {
        source: getStringAt(exported, 'imported', 'source') ?? 'sarif',
        url: getStringAt(exported, 'imported', 'url'),
        credit: getStringAt(exported, 'imported', 'credit') ?? getStringAt(source, 'tool', 'driver', 'informationUri'),
        failuresRecorded,
        ...(originalRunId && {
          original: { runId: originalRunId, workflowAttempt: getStringAt(exported, 'original', 'workflowAttempt') },
        }),
      },
      startedAt,
      finishedAt,
    },
    reported.map((result) => convertResult(result, cwdPrefix, exported !== undefined)),
  );
  const commitlessChanges = change.headSha ? [UNKNOWN_CHANGE, { ...change, baseSha: null, headSha: null }] : [];
  const commitlessIds = commitlessChanges.map((commitlessChange) =>
    computeImportedRunId(reviewer, [commitlessChange, digest]),
  );
  if (!exportedRunId) return { ...run, commitlessIds };
  const getIdForStatus = (otherStatus: string): string =>
    computeImportedRunId(reviewer, [
      change.headSha ?? change,
      computeSha256(JSON.stringify([exportedRunId, otherStatus])),
    ]);
  const aliasIds = [exportedRunId, computeImportedRunId(versionedReviewer, [change.headSha ?? change, digest])];
  if (status !== 'running') return { ...run, commitlessIds, aliasIds, runningId: getIdForStatus('running') };
  return {
    ...run,
    commitlessIds,
    aliasIds: [...aliasIds, ...['completed', ...INCOMPLETE_STATUSES].map(getIdForStatus)],
  };
}

/** Returns one run or missing-run row for each SARIF run in `file`. */
function readSarifFile(file: string, overrides: SarifOverrides): { runs: ImportedRun[]; missing: MissingRun[] } {
  try {
    const sarifRuns = parseSarif(readJsonFile(file), overrides.root);
    return {
      runs: sarifRuns.filter(({ source }) => !isMissingRun(source)).map((run) => convertRun(run, overrides)),
      missing: sarifRuns.flatMap(({ source }) =>
        isMissingRun(source) ? parseMissingRun(source, overrides, file) : [],
      ),
    };
  } catch (error) {
    if (!(error instanceof ReviewFailure)) throw error;
    throw new InputError(`${file}: ${error.message} Configure the tool to write SARIF 2.1.0.`);
  }
}

/** Returns a full SHA unchanged, and resolves any other revision in the current repository. */
async function resolveCommitOption(
  flag: string,
  revision: string | null,
  { env, signal }: Host,
): Promise<string | null> {
  if (revision === null || parseCommitSha(revision)) return parseCommitSha(revision);
  const { runGit } = await import('../git/run-git.ts');
  const { stdout } = await runGit(['rev-parse', '--verify', '--end-of-options', `${revision}^{commit}`], {
    env,
    signal,
  });
  const sha = parseCommitSha(stdout.toString());
  if (sha) return sha;
  throw createValueError(flag, revision, 'a full commit SHA, or a revision of the current repository');
}

function listWarnings(runs: readonly ImportedRun[]): string[] {
  const warnings: string[] = [];
  const commitlessCount = runs.filter(({ run }) => !run.headSha && !run.imported?.url).length;
  if (commitlessCount > 0) {
    warnings.push(
      `No commit is known for ${formatCount(commitlessCount, 'run')}. Pass --head to make runs comparable.`,
    );
  }
  const paths = runs.flatMap(({ findings }) => findings.map(({ answer }) => answer.path ?? ''));
  const absolutePath = paths.find((file) => path.win32.isAbsolute(file));
  if (absolutePath)
    warnings.push(`Paths such as ${absolutePath} are absolute and match no other finding. Pass --root.`);
  return warnings;
}

export const importer = defineImporter({
  operands: ['FILE...'],
  flags: {
    head: defineString('REVISION', "The analysed commit. Pairs the run with other reviewers' runs."),
    base: defineString('REVISION', 'The base commit of the change.'),
    repository: defineString('OWNER/NAME', 'The analysed repository.'),
    'pull-request': defineInteger(1, Number.MAX_SAFE_INTEGER, 'The pull request number.'),
    name: defineString('NAME', "Reviewer name. Default: the tool's name."),
    root: defineString(
      'DIR',
      'Directory in which the tool ran, to make paths relative. Default: the current directory.',
    ),
  },
  async readBatch({ operands, flags, host }) {
    const { repository, name, 'pull-request': pullRequest } = flags;
    // The log may come from another OS. win32.isAbsolute accepts both Windows and POSIX absolute paths.
    const root = flags.root && !path.win32.isAbsolute(flags.root) ? path.resolve(flags.root) : flags.root;
    if (repository && !/^[\w.-]+\/[\w.-]+$/.test(repository))
      throw createValueError('repository', repository, 'OWNER/NAME');
    const headSha = await resolveCommitOption('head', flags.head, host);
    const baseSha = await resolveCommitOption('base', flags.base, host);
    const logs = operands.map((file) => readSarifFile(file, { repository, pullRequest, baseSha, headSha, name, root }));
    const runs = logs.flatMap((log) => log.runs);
    return { runs, missing: logs.flatMap((log) => log.missing), defects: [], warnings: listWarnings(runs) };
  },
});
