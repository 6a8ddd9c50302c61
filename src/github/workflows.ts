import { allowStatus, PAGE_SIZE } from './client.ts';
import { DAY_MS, type GitHubRepository, parseTimestamp } from './repository.ts';

export interface Workflow {
  id: number;
  name: string;
  path: string;
}

export interface WorkflowJob {
  name: string;
  conclusion: string | null;
  run_attempt?: number;
  started_at: string;
  steps?: { name: string; conclusion: string | null }[];
}

export interface FinishedWorkflowRun {
  id: number;
  attempt: number;
  conclusion: string | null;
  headSha: string;
  pullRequest: number | null;
  /** A fork's copy of the workflow file ran. */
  isFromFork: boolean;
  /** The end time of the last attempt. */
  time: number;
}

/** GitHub orders workflow runs by their first attempt, and allows a re-run for 30 days. */
const RERUN_WINDOW_MS = 31 * DAY_MS;

/** Of the events that a fork triggers, only this one runs the base repository's workflow file. */
const BASE_WORKFLOW_EVENT = 'pull_request_target';

/** Omits GitHub's built-in workflows, such as Dependabot's, which have no file. */
export async function listWorkflows({ github, repo }: GitHubRepository): Promise<Workflow[]> {
  const workflows = await github.paginate(github.rest.actions.listRepoWorkflows, { ...repo, per_page: PAGE_SIZE });
  return workflows.filter(({ path }) => path.startsWith('.github/workflows/'));
}

/** The empty string if the file was deleted. */
export async function fetchWorkflowFile({ github, repo }: GitHubRepository, path: string): Promise<string> {
  const response = await allowStatus(github.rest.repos.getContent({ ...repo, path }), 404);
  return response && 'content' in response.data ? Buffer.from(response.data.content, 'base64').toString() : '';
}

/** Whether a workflow run whose head is in a fork ran the fork's workflow file. True if the run was deleted. */
export async function isForkWorkflowRun({ github, repo }: GitHubRepository, workflowRunId: number): Promise<boolean> {
  const response = await allowStatus(github.rest.actions.getWorkflowRun({ ...repo, run_id: workflowRunId }), 404);
  return response?.data.event !== BASE_WORKFLOW_EVENT;
}

/** The runs that ended between `startTime` and `openedAt`, newest first. Any API filter would cap the list at 1,000. */
export async function listFinishedRuns(
  { github, repo, openedAt }: GitHubRepository,
  workflow: Workflow,
  startTime: number,
): Promise<FinishedWorkflowRun[]> {
  // Keyed by id, because a run that starts during pagination shifts another onto the next page.
  const runsById = new Map<number, FinishedWorkflowRun>();
  const query = { ...repo, per_page: PAGE_SIZE, workflow_id: workflow.id };
  for await (const { data } of github.paginate.iterator(github.rest.actions.listWorkflowRuns, query)) {
    const recentRuns = data.filter((run) => parseTimestamp(run.created_at) >= startTime - RERUN_WINDOW_MS);
    if (recentRuns.length === 0) break;
    for (const run of recentRuns) {
      const time = parseTimestamp(run.updated_at);
      if (run.status !== 'completed' || time < startTime || time >= openedAt + 1000) continue;
      runsById.set(run.id, {
        id: run.id,
        attempt: run.run_attempt ?? 1,
        conclusion: run.conclusion,
        headSha: run.head_sha,
        pullRequest: run.pull_requests?.[0]?.number ?? null,
        isFromFork: run.head_repository?.id !== run.repository.id && run.event !== BASE_WORKFLOW_EVENT,
        time,
      });
    }
  }
  return [...runsById.values()];
}

/** Oldest first. A re-run of failed jobs lists the other jobs again with their original start time; those are omitted. */
export async function listJobs({ github, repo }: GitHubRepository, workflowRunId: number): Promise<WorkflowJob[]> {
  const query = { ...repo, per_page: PAGE_SIZE, run_id: workflowRunId, filter: 'all' as const };
  const jobs = (await allowStatus(github.paginate(github.rest.actions.listJobsForWorkflowRun, query), 404)) ?? [];
  const isDuplicate = ({ name, started_at, run_attempt }: WorkflowJob): boolean =>
    jobs.some(
      (job) => Number(job.run_attempt) < Number(run_attempt) && job.name === name && job.started_at === started_at,
    );
  return jobs
    .filter((job) => !isDuplicate(job))
    .sort((a, b) => parseTimestamp(a.started_at) - parseTimestamp(b.started_at));
}
