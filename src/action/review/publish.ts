import { setTimeout as sleep } from 'node:timers/promises';
import type { StoredRun } from '../../dataset/index.ts';
import { supportsArtifacts, type UploadedArtifact } from '../../github/artifact-upload.ts';
import { hasStatus } from '../../github/client.ts';
import { computeReviewerKey, type SummaryMarker } from '../../github/comments.ts';
import {
  MAX_COMMENT_BYTES,
  markOutOfDate,
  openPullRequest,
  type PullRequest,
  postSummaryComment,
} from '../../github/pull-request.ts';
import { getRepositoryUrl, getWorkflowRunUrl } from '../../github/urls.ts';
import { getAnchoredPath } from '../../records/run.ts';
import type { Finding, Run } from '../../records/types.ts';
import type { Thread } from '../../render/findings.ts';
import { sortBySeverity } from '../../render/findings.ts';
import { renderLink } from '../../render/markdown.ts';
import { renderCommitLink, renderRunSummary, type SummaryContext } from '../../render/run-summary.ts';
import { formatRunHeadline, formatRunReason } from '../../render/run-text.ts';
import { getErrorMessage } from '../../util/errors.ts';
import type { Environment, Host } from '../../util/host.ts';
import { escapeWorkflowCommands, formatCount, toSingleLine, truncateText } from '../../util/text.ts';
import { uploadRun } from '../run-artifact.ts';
import {
  emitAnnotation,
  failStep,
  logInfo,
  MAX_JOB_SUMMARY_BYTES,
  redactSecrets,
  setOutputs,
  UNKNOWN_COUNT,
  writeJobSummary,
} from '../runner.ts';
import type { ActionSettings } from './inputs.ts';

/** GitHub shows 10 annotations per level and step. Two are reserved for the step's own errors. */
const MAX_ANNOTATIONS_PER_LEVEL = 8;

/** Logs the run's status. A failed or partial run fails the step if `failOnError` is set. */
export function reportOutcome({ run }: StoredRun, failOnError: boolean): void {
  const title = `reviewset: ${formatRunHeadline(run)}`;
  const isError = run.status === 'failed' || run.status === 'partial';
  if (run.status === 'completed') logInfo(title);
  else if (isError && failOnError) failStep(formatRunReason(run), title);
  else emitAnnotation(run.status === 'skipped' ? 'notice' : 'warning', formatRunReason(run), { title });
}

function annotateFinding(level: 'warning' | 'notice', finding: Finding): void {
  const { line, severity, title, explanation, anchor } = finding;
  const path = getAnchoredPath(finding);
  const location =
    path && line && anchor !== 'unknown_file' ? { file: escapeWorkflowCommands(path), startLine: line } : {};
  const heading = escapeWorkflowCommands(truncateText(toSingleLine(`${severity} (unconfirmed): ${title}`), 200));
  emitAnnotation(level, truncateText(explanation, 4000), { title: heading, ...location });
}

/** A finding is never an error, since it is unconfirmed. */
function annotateFindings(findings: readonly Finding[]): void {
  const ordered = sortBySeverity(findings);
  const warnings = ordered.filter(({ severity }) => severity !== 'MINOR').slice(0, MAX_ANNOTATIONS_PER_LEVEL);
  const notices = ordered.slice(warnings.length, warnings.length + MAX_ANNOTATIONS_PER_LEVEL);
  for (const finding of warnings) annotateFinding('warning', finding);
  for (const finding of notices) annotateFinding('notice', finding);
  const remainingCount = findings.length - warnings.length - notices.length;
  if (remainingCount > 0)
    logInfo(`${formatCount(remainingCount, 'more finding')} in the job summary: GitHub limits a step's annotations.`);
}

/** False in a re-run, where the same step may have written `comment`. */
function isFromAnotherStep(comment: SummaryMarker, { runId, trigger }: Run): boolean {
  return trigger?.runAttempt === 1 && comment.workflowRunId === trigger.workflowRunId && comment.runId !== runId;
}

/** Posts the comments of one run on its pull request. */
export class PullRequestCommenter {
  readonly #settings: ActionSettings;
  readonly #host: Host;
  #pull: Promise<PullRequest> | undefined;
  #outOfDateRequest: Promise<void> | undefined;

  /** Null if there is no pull request or `comment` is `none`. */
  static create(settings: ActionSettings, host: Host): PullRequestCommenter | null {
    const isEnabled = settings.event.pullRequest !== null && settings.publishing.comment !== 'none';
    return isEnabled ? new PullRequestCommenter(settings, host) : null;
  }

  private constructor(settings: ActionSettings, host: Host) {
    this.#settings = settings;
    // Ignores cancellation, so that a cancelled run is reported until the runner kills the process.
    this.#host = { ...host, signal: new AbortController().signal };
  }

  async #openPullRequest(): Promise<PullRequest> {
    const token = this.#settings.publishing['github-token'];
    if (!token) throw new Error('`github-token` is empty. Leave it at its default, or set `comment: none`.');
    const repository = this.#host.env.GITHUB_REPOSITORY ?? '';
    this.#pull ??= openPullRequest(repository, this.#settings.event.pullRequest as number, token, this.#host);
    return this.#pull;
  }

  /** Runs concurrently with the review. An error here recurs in `postSummary`, which reports it. */
  markOutOfDate(): void {
    this.#outOfDateRequest = this.#postOutOfDateNotice().catch(() => {});
  }

  async #postOutOfDateNotice(): Promise<void> {
    const { env } = this.#host;
    const pull = await this.#openPullRequest();
    const head = this.#settings.event.head ?? (await pull.fetchHeadSha());
    const review = `${renderLink('A review', getWorkflowRunUrl(env))} of ${renderCommitLink(head, getRepositoryUrl(env))}`;
    const reason = `This is about an earlier commit. ${review} has started and has not reported here.`;
    const reviewer = computeReviewerKey(this.#settings.options.name);
    await markOutOfDate(pull, { reviewer, stepKey: this.#settings.stepKey, headSha: head }, reason);
  }

  async postThreads({ run, findings }: StoredRun): Promise<Map<string, Thread>> {
    if (this.#settings.publishing.comment !== 'inline' || findings.length === 0) return new Map();
    const { postThreads } = await import('../../github/threads.ts');
    return postThreads(await this.#openPullRequest(), run, findings);
  }

  async postSummary({ run, findings }: StoredRun, summaryContext: SummaryContext): Promise<void> {
    await this.#outOfDateRequest;
    const pull = await this.#openPullRequest();
    const { isPosted, previousMarker } = await postSummaryComment(pull, {
      marker: {
        reviewer: computeReviewerKey(run.reviewer.name),
        stepKey: this.#settings.stepKey,
        runId: run.runId,
        // A run that failed before it resolved refs/pull/N/head was about the current head.
        headSha: this.#settings.event.head ?? run.headSha ?? (await pull.fetchHeadSha()),
        workflowRunId: run.trigger?.workflowRunId ?? 0,
      },
      // Reply commands work only for a run whose artifact can be collected.
      markdown: renderRunSummary(
        run,
        findings,
        { ...summaryContext, explainsReplies: summaryContext.artifactUrl !== null },
        MAX_COMMENT_BYTES,
      ),
      // With invalid inputs the name may be wrong too, and no later run would replace a comment under it.
      mayCreate: this.#settings.inputError === null,
      hasResult: run.findingCount !== null,
    });
    if (previousMarker && isFromAnotherStep(previousMarker, run)) {
      emitAnnotation(
        'warning',
        `Two steps of this workflow are named ${run.reviewer.name} and have the same reviewer inputs, so they share one comment. Give each its own \`name\`.`,
      );
    } else if (!isPosted && !this.#settings.inputError) {
      logInfo("No comment is posted, since this run is not the latest of the pull request's head.");
    }
  }
}

/** How long the comment waits for the artifact URL. During an outage the upload is retried for minutes. */
const ARTIFACT_LINK_TIMEOUT_MS = 10_000;

function setRunOutputs({ run, directory }: StoredRun): void {
  setOutputs({
    status: run.status,
    reason: run.reason?.code ?? null,
    // Zero findings in part of a change is not a count of zero for the change.
    'finding-count': run.status === 'completed' ? run.findingCount : run.findingCount || UNKNOWN_COUNT,
    'run-id': run.runId,
    'run-directory': directory,
    'base-sha': run.baseSha,
    'head-sha': run.headSha,
  });
}

async function uploadRunArtifact(
  stored: StoredRun,
  { publishing }: ActionSettings,
  env: Environment,
  addProblem: (problem: string) => void,
) {
  if (!publishing['upload-artifact']) return null;
  if (!supportsArtifacts(env)) {
    const notice =
      'No artifact is uploaded on GitHub Enterprise Server. To keep the run, upload the `run-directory` output ' +
      'in a later step, and set `upload-artifact: false`.';
    emitAnnotation('notice', notice);
    addProblem(notice);
    return null;
  }
  return uploadRun(stored, publishing['retention-days'], env).catch((error): UploadedArtifact | null => {
    const problem = `The artifact was NOT uploaded, so this run is missing from the dataset. ${getErrorMessage(error)}`;
    failStep(`${problem}\nIts files are in ${stored.directory} until the job ends.`, 'reviewset: artifact lost');
    addProblem(problem);
    return null;
  });
}

/** Writes the outputs, job summary, artifact, annotations and comments. A failure of one does not prevent the others. */
export async function publishRun(
  stored: StoredRun,
  settings: ActionSettings,
  commenter: PullRequestCommenter | null,
  env: Environment,
): Promise<void> {
  const { run, findings } = stored;
  const problems: string[] = [];
  const addProblem = (problem: string): void => void problems.push(redactSecrets(problem));
  const createWarningHandler = (description: string) => (error: unknown) => {
    const { restrictedFor } = settings.event;
    if (restrictedFor && hasStatus(error, 403))
      return logInfo(`${description}: the token is read-only for ${restrictedFor}.`);
    emitAnnotation('warning', `${description}. ${getErrorMessage(error)}`);
    addProblem(`${description}. ${getErrorMessage(error)}`);
  };
  const summaryContext: SummaryContext = {
    repositoryUrl: getRepositoryUrl(env),
    workflowRunUrl: getWorkflowRunUrl(env),
    artifactUrl: null,
    problems,
  };
  const writeSummary = (): void =>
    writeJobSummary(renderRunSummary(run, findings, summaryContext, MAX_JOB_SUMMARY_BYTES - 1));
  const trySetOutputs = (write: () => void): void => {
    try {
      write();
    } catch (error) {
      failStep(`The step's outputs were not set. ${getErrorMessage(error)}`);
    }
  };

  // Local writes come first, because the runner kills a cancelled job within seconds.
  trySetOutputs(() => setRunOutputs(stored));
  writeSummary();
  const upload = uploadRunArtifact(stored, settings, env, addProblem);
  const linkTimeout = sleep(ARTIFACT_LINK_TIMEOUT_MS, 'timeout' as const, { ref: false });
  const threads = await commenter
    ?.postThreads(stored)
    .catch(createWarningHandler('The inline threads were not posted'));
  annotateFindings(findings.filter(({ findingId }) => !threads?.has(findingId)));
  const postComment = (overrides: Partial<SummaryContext>) =>
    commenter?.postSummary(stored, { ...summaryContext, threads: threads ?? new Map(), ...overrides });
  if ((await Promise.race([upload, linkTimeout])) === 'timeout') {
    // An error here recurs in the final `postComment`, which reports it.
    await postComment({ problems: [...problems, 'The upload of the artifact has not finished.'] })?.catch(() => {});
  }
  const artifact = await upload;
  summaryContext.artifactUrl = artifact?.url ?? null;
  trySetOutputs(() => setOutputs({ 'artifact-id': artifact?.id ?? null, 'artifact-url': summaryContext.artifactUrl }));
  await postComment({})?.catch(
    createWarningHandler('The comment was not posted, so any comment from this reviewer is out of date'),
  );
  writeSummary();
}
