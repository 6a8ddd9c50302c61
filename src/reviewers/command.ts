import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { parsePatch } from '../diff/patch.ts';
import type { ReviewOptions } from '../options/review-options.ts';
import { buildAllowedEnvironment } from '../process/environment.ts';
import { ANSWER_SCHEMA } from '../records/generated/constants.ts';
import { ReviewFailure } from '../records/reasons.ts';
import type { AnswerFinding } from '../records/types.ts';
import { isSarif, parseSarif } from '../sarif/log.ts';
import type { SarifResult } from '../sarif/result.ts';
import type { Host } from '../util/host.ts';
import { tryParseJson } from '../util/json.ts';
import type { ReviewerDescriptor, ReviewRequest } from './reviewer.ts';
import {
  formatCombinedPrompt,
  getExitFailure,
  getResultPath,
  readResultFile,
  runAndRecord,
  type Workspace,
  withWorkspace,
  writeInputFile,
} from './run-program.ts';

const FILES_NOT_READ_MESSAGE =
  'The command ran in an empty directory, and its SARIF log does not show that it read the changed files. Set `context: tree` to give it the files.';

/** `path` and `line` are required, so a file-level result gets line 1 and a result without a file gets the path ".". */
function convertSarifResult(result: SarifResult, tool: string): AnswerFinding {
  const source = `Reported by ${tool}${result.ruleId ? `, rule ${result.ruleId}` : ''}.`;
  return {
    path: result.path ?? '.',
    line: result.line ?? 1,
    severity: result.severity,
    category: result.category ?? 'correctness',
    title: result.title,
    explanation: result.message,
    evidence: result.snippet ? `${result.snippet}\n\n${source}` : source,
  };
}

/** A linter analyses complete files, so it repeats its results in every part that contains the file. */
function removeReportedFindings(findings: AnswerFinding[], reportedFindings: Set<string>): AnswerFinding[] {
  const newFindings = findings.filter((finding) => !reportedFindings.has(JSON.stringify(finding)));
  for (const finding of newFindings) reportedFindings.add(JSON.stringify(finding));
  return newFindings;
}

/**
 * Without the tree, a linter that skipped absent files writes the same log as one that found nothing, and others report
 * each absent file at line 1 or with no line. Only a snippet or a later line shows that the tool read the change.
 */
function hasReadChange(results: readonly SarifResult[], rootDirectory: string, patch: Buffer): boolean {
  const paths = parsePatch(patch).flatMap(({ status, path }) => (status === 'deleted' ? [] : [path]));
  if (paths.every((path) => existsSync(join(rootDirectory, path)))) return true;
  const suffixes = [...paths, 'change.patch'].map((path) => `/${path}`);
  return results.some(
    ({ path, line, snippet }) =>
      (snippet !== null || (line ?? 1) > 1) && suffixes.some((suffix) => `/${path}`.endsWith(suffix)),
  );
}

/** Throws if a SARIF run failed, or if the tool may not have read the change. `rootDirectory` is the tool's cwd. */
function extractSarifFindings(
  log: unknown,
  rootDirectory: string,
  { recorder, tree, patch }: ReviewRequest,
): AnswerFinding[] {
  recorder.logEvent({ type: 'sarif', log });
  const runs = parseSarif(log, rootDirectory).map((run) => {
    if (run.failure) throw run.failure;
    return run;
  });
  const allResults = runs.flatMap(({ results }) => results);
  if (!tree && !hasReadChange(allResults, rootDirectory, patch))
    throw new ReviewFailure('invalid_options', FILES_NOT_READ_MESSAGE);
  return runs.flatMap(({ tool, results }) =>
    results.filter(({ suppressed }) => !suppressed).map((result) => convertSarifResult(result, tool)),
  );
}

const COMMAND_NOT_FOUND_EXIT_CODE = 127;
const WORKING_DIRECTORY_HINT = '(It starts in a scratch directory, so give a script by its absolute path.)';
const MISSING_RESULT_MESSAGE =
  'The command exited with code 0 but wrote no file at REVIEWSET_RESULT. Its output is only a log.';

/** NUL-separated, for `xargs -0`. The "./" prefix prevents a file name from being parsed as an option. */
function formatFileList({ patch, tree }: ReviewRequest, { cwd }: Workspace): string {
  // The exported tree lacks instruction files, and a linter would report each of them as unreadable.
  const isExported = (file: string): boolean => !tree || existsSync(join(cwd, file));
  const existingFiles = parsePatch(patch).filter(({ status, path }) => status !== 'deleted' && isExported(path));
  return existingFiles.map(({ path }) => `./${path}\0`).join('');
}

async function runCommand(
  options: ReviewOptions,
  host: Host,
  workspace: Workspace,
  request: ReviewRequest,
): Promise<string> {
  const input = formatCombinedPrompt(request);
  const env = {
    ...buildAllowedEnvironment(host.env, options['pass-env']),
    REVIEWSET_PATCH: await writeInputFile(workspace, 'change.patch', request.patch),
    REVIEWSET_PROMPT: await writeInputFile(workspace, 'prompt.md', input),
    REVIEWSET_SCHEMA: await writeInputFile(workspace, 'review.schema.json', JSON.stringify(ANSWER_SCHEMA)),
    REVIEWSET_FILES: await writeInputFile(workspace, 'files', formatFileList(request, workspace)),
    REVIEWSET_RESULT: getResultPath(workspace),
  };
  const programResult = await runAndRecord({ command: options.command ?? '', env, input }, workspace, request, host);
  const failure = getExitFailure('The command', programResult);
  if (failure) {
    const answer = await readResultFile(workspace).catch(() => null);
    if (answer) request.recorder.logEvent({ type: 'discarded_answer', answer });
    if (programResult.code === COMMAND_NOT_FOUND_EXIT_CODE) failure.message += ` ${WORKING_DIRECTORY_HINT}`;
    throw failure;
  }
  const result = await readResultFile(workspace);
  if (result === null) throw new ReviewFailure('empty_output', MISSING_RESULT_MESSAGE);
  const parsed = tryParseJson(result);
  if (!isSarif(parsed)) return result;
  const findings = extractSarifFindings(parsed, workspace.cwd, request);
  return JSON.stringify({ findings: removeReportedFindings(findings, request.reportedFindings) });
}

/** Runs a shell command that writes an answer or a SARIF log to the path in REVIEWSET_RESULT. */
export const COMMAND_REVIEWER: ReviewerDescriptor = {
  name: 'command',
  exclusiveOptions: ['command'],
  supportsTree: true,
  getFixedSettings: () => ({}),
  create: async (options, host) => ({
    cliVersion: null,
    review: (request) =>
      withWorkspace(host, request.tree, (workspace) => runCommand(options, host, workspace, request)),
  }),
};
