// Completes a workflow event with what only the API knows: the commenter's permission and the pull request's commits.
import type { ReasonCode } from '../records/reasons.ts';
import { getErrorMessage } from '../util/errors.ts';
import type { Host } from '../util/host.ts';
import { createGitHubClient } from './client.ts';
import { hasWriteAccess } from './comments.ts';
import type { UpstreamRun, WorkflowEvent } from './event.ts';
import { type RepositoryClient, splitRepositoryName } from './repository.ts';

interface PullRequestData {
  number: number;
  base: { sha: string };
  /** `repo` is null if the fork was deleted. */
  head: { sha: string; repo: { full_name: string } | null };
  merge_commit_sha: string | null;
}

/** The result has no pull request, so that the run neither comments there nor replaces an earlier review. */
function rejectEvent(event: WorkflowEvent, status: 'skip' | 'fail', code: ReasonCode, message: string): WorkflowEvent {
  return { ...event, base: null, head: null, pullRequest: null, rejection: { status, code, message } };
}

function attachPullRequest(event: WorkflowEvent, pull: PullRequestData): WorkflowEvent {
  return {
    ...event,
    base: pull.base.sha,
    head: pull.head.sha,
    baseTipHint: pull.merge_commit_sha ? { sha: pull.merge_commit_sha, kind: 'merge' } : null,
    pullRequest: pull.number,
    isHeadUntrusted: true,
  };
}

/** Searches by branch, because the payload's `pull_requests` is empty for a fork. */
async function resolveUpstreamRun(
  event: WorkflowEvent,
  { headLabel, headSha }: UpstreamRun,
  { github, repo }: RepositoryClient,
): Promise<WorkflowEvent> {
  const pulls = await github.paginate(github.rest.pulls.list, { ...repo, state: 'open', head: headLabel });
  const [pull, otherPull] = pulls.filter(({ head }) => head.sha === headSha);
  if (pull && otherPull) {
    const message = `Pull requests ${pull.number} and ${otherPull.number} have the same head. Set \`head\` to refs/pull/N/head.`;
    return rejectEvent(event, 'fail', 'pull_request_unavailable', message);
  }
  if (pull) return attachPullRequest(event, pull);
  const message = `The triggering run's commit ${headSha.slice(0, 7)} is not the head of an open pull request.`;
  return rejectEvent(event, 'skip', 'nothing_to_review', message);
}

async function resolveWithClient(event: WorkflowEvent, hasBaseInput: boolean, client: RepositoryClient) {
  const { commenter, pullRequest, upstreamRun } = event;
  if (commenter !== null && !(await hasWriteAccess(client, commenter)))
    return rejectEvent(event, 'skip', 'no_write_access', `${commenter} has no write access to ${client.fullName}.`);
  if (event.base) return event;
  if (pullRequest !== null) {
    const { data } = await client.github.rest.pulls.get({ ...client.repo, pull_number: pullRequest });
    const isForkComment = commenter !== null && data.head.repo?.full_name !== client.fullName;
    return { ...attachPullRequest(event, data), isForkWithSecrets: event.isForkWithSecrets || isForkComment };
  }
  if (hasBaseInput) return event;
  if (upstreamRun) return resolveUpstreamRun(event, upstreamRun, client);
  return rejectEvent(event, 'skip', 'nothing_to_review', 'The comment is on an issue, not on a pull request.');
}

/** Sends no request if the payload or the `base` input determines the change. An API error rejects the event. */
export async function resolveEvent(
  event: WorkflowEvent,
  { token, hasBaseInput }: { token: string; hasBaseInput: boolean },
  host: Host,
): Promise<WorkflowEvent> {
  const needsCommits = !event.base && !hasBaseInput && (event.pullRequest !== null || event.upstreamRun !== null);
  if (event.commenter === null && !needsCommits) return event;
  try {
    if (!token) throw new Error('`github-token` is empty. Leave it at its default.');
    const fullName = host.env.GITHUB_REPOSITORY ?? '';
    const client = { github: await createGitHubClient(token, host), repo: splitRepositoryName(fullName), fullName };
    return await resolveWithClient(event, hasBaseInput, client);
  } catch (error) {
    return rejectEvent(event, 'fail', 'pull_request_unavailable', getErrorMessage(error));
  }
}
