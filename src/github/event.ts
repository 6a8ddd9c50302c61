// Derives the change to review from the workflow's event payload.

import { readFileSync } from 'node:fs';
import type { BaseTipHint } from '../git/commits.ts';
import type { ReasonCode } from '../records/reasons.ts';
import type { Run } from '../records/types.ts';
import { getErrorMessage, InputError } from '../util/errors.ts';
import type { Environment } from '../util/host.ts';

interface PullRequestRef {
  sha: string;
  ref?: string;
  /** Null if the fork was deleted. */
  repo?: { full_name: string } | null;
}

interface EventPayload {
  pull_request?: { number?: number; user?: { login: string }; base: PullRequestRef; head: PullRequestRef };
  number?: number;
  issue?: { number: number; pull_request?: object };
  sender?: { login: string };
  workflow_run?: {
    event?: string;
    head_sha: string;
    head_branch: string | null;
    head_repository?: { full_name: string } | null;
  };
  merge_group?: { base_sha: string; head_sha: string };
  before?: string;
  after?: string;
  deleted?: boolean;
  repository?: { visibility?: Run['repositoryVisibility']; private?: boolean; default_branch?: string };
}

/** The run that triggered a `workflow_run` event. */
export interface UpstreamRun {
  headSha: string;
  /** OWNER:BRANCH */
  headLabel: string;
}

export interface WorkflowEvent {
  name: string;
  /** Null if the event has no commit range. All zeros for the first push of a branch. */
  base: string | null;
  /** Null if the `head` input is a pull request ref, which git must resolve. */
  head: string | null;
  /** Used to correct a pull request's stale `base`. */
  baseTipHint: BaseTipHint | null;
  pullRequest: number | null;
  /** The head is unmerged code, so the prompt must not be read from it. */
  isHeadUntrusted: boolean;
  /** The head is a fork's, on `issue_comment` or `workflow_run`, for which GitHub withholds no secret. */
  isForkWithSecrets: boolean;
  /** The user who triggered a comment event, and who needs write access. Null for other events. */
  commenter: string | null;
  upstreamRun: UpstreamRun | null;
  /** Set by `resolveEvent` if the event must not start a review. */
  rejection?: { status: 'skip' | 'fail'; code: ReasonCode; message: string };
  deletesBranch: boolean;
  /** Set if GitHub withholds secrets and write access from this run. */
  restrictedFor: 'a fork' | 'Dependabot' | null;
  repositoryVisibility: Run['repositoryVisibility'];
}

export const PULL_HEAD_REF = /^(?:refs\/)?pull\/(\d+)\/head$/;
const COMMENT_EVENTS = ['issue_comment', 'pull_request_review_comment', 'pull_request_review'];
const DEPENDABOT = 'dependabot[bot]';

function readPayload(file: string | undefined): EventPayload {
  try {
    return (file && JSON.parse(readFileSync(file, 'utf8'))) || {};
  } catch (error) {
    throw new InputError(`Cannot read the event payload at GITHUB_EVENT_PATH (${file}): ${getErrorMessage(error)}`);
  }
}

function getRestriction({ pull_request: pull }: EventPayload, env: Environment): WorkflowEvent['restrictedFor'] {
  const isTarget = env.GITHUB_EVENT_NAME === 'pull_request_target';
  if (env.GITHUB_ACTOR === DEPENDABOT || pull?.user?.login === DEPENDABOT) return 'Dependabot';
  if (isTarget || pull?.head.repo === undefined) return null;
  return pull.head.repo?.full_name === (pull.base.repo?.full_name ?? env.GITHUB_REPOSITORY) ? null : 'a fork';
}

function getEventVisibility({ repository }: EventPayload): Run['repositoryVisibility'] {
  if (repository?.visibility) return repository.visibility;
  if (repository?.private === undefined) return null;
  return repository.private ? 'private' : 'public';
}

function getBaseTipHint({ pull_request: pull, repository }: EventPayload, env: Environment): BaseTipHint | null {
  const sha = env.GITHUB_SHA;
  if (!pull || !sha || sha === pull.base.sha || sha === pull.head.sha) return null;
  if (env.GITHUB_EVENT_NAME !== 'pull_request_target') return { sha, kind: 'merge' };
  return pull.base.ref && pull.base.ref === repository?.default_branch ? { sha, kind: 'tip' } : null;
}

function getUpstreamRun({ workflow_run: run }: EventPayload): UpstreamRun | null {
  if (!run) return null;
  return { headSha: run.head_sha, headLabel: `${run.head_repository?.full_name.split('/')[0]}:${run.head_branch}` };
}

function isUpstreamRunFromFork({ workflow_run: run }: EventPayload, env: Environment): boolean {
  return run !== undefined && run.head_repository?.full_name !== env.GITHUB_REPOSITORY;
}

/** Applies also if the `base` and `head` inputs replace the lookup of the pull request. */
function isUpstreamRunUntrusted(payload: EventPayload, env: Environment): boolean {
  return isUpstreamRunFromFork(payload, env) || /^(pull_request|merge_group)/.test(payload.workflow_run?.event ?? '');
}

/** A `headInput` of refs/pull/N/head associates any event with pull request N. */
export function readEvent(env: Environment, headInput = ''): WorkflowEvent {
  const payload = readPayload(env.GITHUB_EVENT_PATH);
  const { pull_request: pull, merge_group: mergeGroup } = payload;
  const name = env.GITHUB_EVENT_NAME || 'unknown';
  const push = name === 'push' ? payload : null;
  const headPullNumber = Number(PULL_HEAD_REF.exec(headInput)?.[1]) || null;
  const commentedPullNumber = payload.issue?.pull_request ? payload.issue.number : null;
  return {
    name,
    base: pull?.base.sha ?? mergeGroup?.base_sha ?? push?.before ?? null,
    // On a pull request GITHUB_SHA is a merge commit, whose line numbers are not the head's.
    head: headPullNumber ? null : (pull?.head.sha ?? mergeGroup?.head_sha ?? push?.after ?? (env.GITHUB_SHA || null)),
    baseTipHint: getBaseTipHint(payload, env),
    pullRequest: headPullNumber ?? (pull ? (pull.number ?? payload.number ?? null) : commentedPullNumber),
    isHeadUntrusted:
      Boolean(headPullNumber ?? pull ?? commentedPullNumber ?? mergeGroup) || isUpstreamRunUntrusted(payload, env),
    isForkWithSecrets: isUpstreamRunFromFork(payload, env),
    commenter: COMMENT_EVENTS.includes(name) ? (payload.sender?.login ?? env.GITHUB_ACTOR ?? '') : null,
    upstreamRun: getUpstreamRun(payload),
    deletesBranch: Boolean(push && (push.deleted || /^0+$/.test(push.after ?? ''))),
    restrictedFor: getRestriction(payload, env),
    repositoryVisibility: getEventVisibility(payload),
  };
}
