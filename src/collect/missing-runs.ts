import pLimit from 'p-limit';
import { listRunArtifacts, type RunArtifact } from '../github/artifact-download.ts';
import { formatArtifactName } from '../github/artifact-upload.ts';
import { type GitHubRepository, parseTimestamp } from '../github/repository.ts';
import {
  type FinishedWorkflowRun,
  fetchWorkflowFile,
  listFinishedRuns,
  listJobs,
  listWorkflows,
  type Workflow,
  type WorkflowJob,
} from '../github/workflows.ts';
import { type MissingRun, SCHEMA_VERSION } from '../records/types.ts';
import { groupBy } from '../util/collections.ts';
import { type CollectContext, type CollectedRun, processConcurrently } from './context.ts';
import type { LostArtifact } from './import-artifacts.ts';

// GitHub's API does not report which actions a job used, so review jobs are matched by name. The names come from the
// workflow file and from collected runs.

/** Name patterns of a job that runs a review. */
interface ReviewJob {
  name: RegExp;
  /** Its steps that use the review action. Empty if it calls the action indirectly. */
  steps: RegExp[];
}

/** Parsed YAML, not validated. */
interface WorkflowFile {
  jobs?: Record<string, { name?: unknown; steps?: { name?: unknown; uses?: unknown }[] } | null>;
}

const REVIEW_ACTION_PATTERN = /\/reviewset(@|\/?$)/i;
const UNNAMED_REVIEW_STEP_PATTERN = /^Run \S*\/reviewset(@|\/?$)/i;
const RUNNER_STEP_PATTERN = /^(Pre |Post |Set up job$|Complete job$)/;

const hasFailed = ({ conclusion }: { conclusion: string | null }): boolean =>
  ['failure', 'cancelled', 'timed_out'].includes(conclusion ?? '');

/** A `${{ }}` expression matches any text. */
function buildNamePattern(name: unknown): string {
  return String(name)
    .split(/(?:\$\{\{.*?\}\})+/)
    .map((literal) => literal.replace(/[^\w ]/g, '\\$&'))
    .join('.*');
}

/** `seenJobIds` are the jobs of this workflow that created a collected run. */
export function extractReviewJobs(file: WorkflowFile | null, seenJobIds: ReadonlySet<string>): ReviewJob[] {
  return [...new Set([...Object.keys(file?.jobs ?? {}), ...seenJobIds])].flatMap((id) => {
    const job = file?.jobs?.[id];
    const steps = (Array.isArray(job?.steps) ? job.steps : [])
      .filter((step) => REVIEW_ACTION_PATTERN.test(String(step?.uses)))
      .map((step) => (step.name ? new RegExp(`^${buildNamePattern(step.name)}$`) : UNNAMED_REVIEW_STEP_PATTERN));
    // GitHub prepends the name of a calling job and appends matrix values.
    const name = new RegExp(`(^| / )${buildNamePattern(job?.name ?? id)}( \\(.*)?$`);
    return steps.length > 0 || seenJobIds.has(id) ? [{ name, steps }] : [];
  });
}

async function findReviewJobs(
  repository: GitHubRepository,
  path: string,
  seenJobIds: Set<string>,
): Promise<ReviewJob[]> {
  const text = await fetchWorkflowFile(repository, path);
  if (seenJobIds.size === 0 && !/reviewset/i.test(text)) return [];
  const document = (await import('yaml')).parseDocument(text);
  return extractReviewJobs(document.errors.length === 0 ? (document.toJS() as WorkflowFile) : null, seenJobIds);
}

/** The number of runs that a finished job should have uploaded. A step skipped by its `if` does not count. */
export function countExpectedReviews(job: WorkflowJob, reviewJobs: readonly ReviewJob[]): number {
  const steps = job.steps ?? [];
  if (job.conclusion === 'skipped' || steps.length === 0) return 0;
  const matchingJobs = reviewJobs.filter(({ name }) => name.test(job.name));
  const patterns = matchingJobs.flatMap((reviewJob) => reviewJob.steps);
  const isReviewStep = (name: string): boolean =>
    !RUNNER_STEP_PATTERN.test(name) && [UNNAMED_REVIEW_STEP_PATTERN, ...patterns].some((pattern) => pattern.test(name));
  const firstFailureIndex = steps.findIndex(hasFailed);
  if (steps.some(({ name }) => isReviewStep(name))) {
    const expectedSteps = steps.filter(
      ({ name, conclusion }, index) =>
        isReviewStep(name) && (conclusion !== 'skipped' || (firstFailureIndex >= 0 && index > firstFailureIndex)),
    );
    return Math.min(expectedSteps.length, patterns.length || expectedSteps.length);
  }
  // A job whose set-up failed lists no other step. Otherwise the job ran before the review step was added.
  if (patterns.length > 0) return firstFailureIndex === 0 ? patterns.length : 0;
  // The review step is not identifiable, but a lost artifact would have failed the job.
  return matchingJobs.length > 0 && hasFailed(job) ? 1 : 0;
}

/** A successful job with no identifiable review step. No run is expected from it, but it may have uploaded one. */
function isPossibleReviewJob(job: WorkflowJob, reviewJobs: readonly ReviewJob[]): boolean {
  const isIndirect = reviewJobs.some(({ name, steps }) => steps.length === 0 && name.test(job.name));
  return isIndirect && job.conclusion === 'success' && countExpectedReviews(job, reviewJobs) === 0;
}

/** Recovers the reviewer name by matching its slug in the artifact name against `reviewerNames`. */
export function buildLostArtifactRow(
  repository: string,
  { artifact, runId, reason }: LostArtifact,
  reviewerNames: readonly string[],
): MissingRun {
  const label = artifact.name.slice('reviewset-'.length, -`-${runId}`.length).replace(/^retry-\d+-/, '');
  const knownName = reviewerNames.find((name) => formatArtifactName(runId, name) === formatArtifactName(runId, label));
  return {
    schemaVersion: SCHEMA_VERSION,
    missingId: runId,
    repository,
    workflowRunId: artifact.workflowRunId,
    runAttempt: null,
    job: null,
    runId,
    reviewerName: knownName ?? (label && label !== 'replay' ? label : null),
    headSha: artifact.headSha,
    pullRequest: null,
    reason,
    at: new Date(artifact.time).toISOString(),
  };
}

/** A workflow run that may lack a review. */
interface CandidateWorkflowRun {
  time: number;
  repository: string;
  workflowRun: FinishedWorkflowRun;
  reviewJobs: readonly ReviewJob[];
  runs: readonly CollectedRun[];
  /** Rows for its artifacts that expired or were invalid. */
  lostArtifactRows: readonly MissingRun[];
  /** The reviewers of the nearest workflow run that has a review. */
  expectedReviewerNames: readonly string[];
}

/** One row for each expected review that has neither a run nor a lost artifact in its attempt. `jobs` is oldest first. */
function buildNoArtifactRows(candidate: CandidateWorkflowRun, jobs: readonly WorkflowJob[]): MissingRun[] {
  const { repository, workflowRun, reviewJobs, expectedReviewerNames } = candidate;
  const getAttemptAt = (at: string): number =>
    jobs.findLast((job) => parseTimestamp(job.started_at) <= parseTimestamp(at))?.run_attempt ?? 1;
  return [...groupBy(jobs, (job) => job.run_attempt ?? 1)].flatMap(([attempt, attemptJobs]) => {
    const runs = candidate.runs.filter(({ trigger }) => (trigger?.runAttempt ?? 1) === attempt);
    const lostRows = candidate.lostArtifactRows.filter(({ at }) => getAttemptAt(at) === attempt);
    const otherRunIds = [...new Set([...runs, ...lostRows].map(({ runId }) => String(runId)))];
    const seenNames = [...runs.map(({ name }) => name), ...lostRows.map(({ reviewerName }) => reviewerName)];
    const missingNames = expectedReviewerNames.filter((name) => !seenNames.includes(name));
    const possibleJobCount = attemptJobs.filter((job) => isPossibleReviewJob(job, reviewJobs)).length;
    // Existing runs are attributed to successful jobs first.
    const jobsWithoutRun = attemptJobs
      .toSorted((a, b) => Number(b.conclusion === 'success') - Number(a.conclusion === 'success'))
      .flatMap((job) => Array<WorkflowJob>(countExpectedReviews(job, reviewJobs)).fill(job))
      .slice(Math.max(0, otherRunIds.length - possibleJobCount));
    return jobsWithoutRun.map((job, index) => ({
      schemaVersion: SCHEMA_VERSION,
      missingId: `${workflowRun.id}/${attempt}/${index + 1}`,
      repository,
      workflowRunId: workflowRun.id,
      runAttempt: attempt,
      job: job.name,
      runId: null,
      otherRunIds,
      reviewerName: (missingNames.length === jobsWithoutRun.length && missingNames[index]) || null,
      headSha: workflowRun.headSha,
      pullRequest: workflowRun.pullRequest,
      reason: 'no_artifact',
      at: new Date(parseTimestamp(job.started_at)).toISOString(),
    }));
  });
}

/** The dataset's records of this repository, and the artifacts whose download must be retried. */
export interface CollectedState {
  runs: readonly CollectedRun[];
  missing: readonly MissingRun[];
  pendingArtifacts: readonly RunArtifact[];
}

/** A workflow may be years older than its review step, and listing the jobs of each run costs one request. */
const MAX_CHECKS_BEFORE_FIRST_REVIEW = 50;
const NOT_STARTED_CONCLUSIONS = ['skipped', 'action_required', 'startup_failure'];

/** The runs of `workflow` that ended after `startTime` and may lack a review. */
async function findCandidates(context: CollectContext, workflow: Workflow, state: CollectedState, startTime: number) {
  const { repository, includeForks } = context;
  const triggers = state.runs.flatMap(({ trigger }) =>
    trigger && [workflow.name, workflow.path].includes(trigger.workflow ?? '') ? trigger : [],
  );
  const reviewJobs = await findReviewJobs(repository, workflow.path, new Set(triggers.flatMap(({ job }) => job ?? [])));
  const workflowRuns = reviewJobs.length > 0 ? await listFinishedRuns(repository, workflow, startTime) : [];
  const runsById = groupBy(state.runs, ({ trigger }) => trigger?.workflowRunId);
  const rowsById = groupBy(state.missing, ({ workflowRunId }) => workflowRunId);
  const reviewedIds = [...new Set(triggers.map(({ workflowRunId }) => Number(workflowRunId)))].sort((a, b) => a - b);
  const stepCount = reviewJobs.reduce((total, { steps }) => total + (steps.length || 1), 0);
  const firstReviewId = Math.min(
    reviewedIds[0] ?? Infinity,
    workflowRuns.findLast(({ id }) => rowsById.has(id))?.id ?? Infinity,
  );
  // Without step names, a review cannot be distinguished from a run of the same job before the step was added.
  let remainingChecks = reviewJobs.every(({ steps }) => steps.length > 0) ? MAX_CHECKS_BEFORE_FIRST_REVIEW : 0;

  const candidates = workflowRuns.flatMap((workflowRun): CandidateWorkflowRun | [] => {
    const { id, attempt, conclusion, isFromFork, time } = workflowRun;
    if (NOT_STARTED_CONCLUSIONS.includes(conclusion ?? '') || (isFromFork && !includeForks)) return [];
    const [runs, rows] = [runsById.get(id) ?? [], rowsById.get(id) ?? []];
    if (rows.some(({ runAttempt }) => runAttempt === attempt)) return [];
    if (id < firstReviewId && runs.length === 0 && remainingChecks-- <= 0) return [];
    const lostArtifactRows = rows.filter(({ runId }) => runId && !runs.some((run) => run.runId === runId));
    const nearestId = reviewedIds.findLast((other) => other < id) ?? reviewedIds.find((other) => other > id);
    const expectedReviewerNames = [...new Set(nearestId ? runsById.get(nearestId)?.map(({ name }) => name) : [])];
    const hasAllRuns = runs.length + lostArtifactRows.length >= Math.max(stepCount, expectedReviewerNames.length);
    if (conclusion === 'success' && attempt === 1 && hasAllRuns) return [];
    return {
      repository: repository.fullName,
      workflowRun,
      reviewJobs,
      runs,
      lostArtifactRows,
      expectedReviewerNames,
      time,
    };
  });
  return { candidates, latestTime: workflowRuns.reduce((latest, { time }) => Math.max(latest, time), 0) };
}

/**
 * Finds the review jobs since `startTime` that uploaded no artifact. Every workflow run before `checkedUntil` is checked.
 * `unlistedArtifacts` were absent from the repository's artifact list, which GitHub updates late and in no fixed order.
 */
export async function findMissingRuns(context: CollectContext, state: CollectedState, startTime: number) {
  const { repository, dataset, concurrency } = context;
  const workflows = await listWorkflows(repository);
  const searches = await pLimit(concurrency).map(workflows, (workflow) =>
    findCandidates(context, workflow, state, startTime),
  );
  const pendingIds = new Set(state.pendingArtifacts.map(({ workflowRunId }) => workflowRunId));
  const lostRunIds = new Set(state.missing.map(({ runId }) => runId));
  const rows: MissingRun[] = [];
  const unlistedArtifacts: RunArtifact[] = [];
  let checkedUntil = Math.max(0, ...searches.map(({ latestTime }) => latestTime));
  const markUnchecked = ({ time }: CandidateWorkflowRun): void => {
    checkedUntil = Math.min(checkedUntil, time);
  };
  const candidates = searches.flatMap((search) => search.candidates);
  const failedCandidates = await processConcurrently(context, candidates, async (candidate) => {
    const { id } = candidate.workflowRun;
    if (pendingIds.has(id)) return markUnchecked(candidate);
    const candidateRows = buildNoArtifactRows(candidate, await listJobs(repository, id));
    const artifacts = candidateRows.length > 0 ? await listRunArtifacts(repository, id) : [];
    const unlisted = artifacts.filter(({ runId }) => !lostRunIds.has(runId) && !dataset.hasRun(runId));
    unlistedArtifacts.push(...unlisted);
    if (unlisted.length > 0) markUnchecked(candidate);
    else rows.push(...candidateRows);
  });
  failedCandidates.forEach(markUnchecked);
  return { rows, unlistedArtifacts, checkedUntil };
}
