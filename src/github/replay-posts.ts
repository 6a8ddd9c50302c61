// The replay action's pull request comment and drift issue: one of each per suite, found by a hidden first line.
import { computeSha256 } from '../records/ids.ts';
import type { Host } from '../util/host.ts';
import { createGitHubClient, PAGE_SIZE, retryIdempotentWrite } from './client.ts';
import { fetchTokenLogin, type PullRequest } from './pull-request.ts';
import { splitRepositoryName } from './repository.ts';

const computeKey = (text: string): string => computeSha256(text).slice(0, 16);

/** Creates or updates the comment of `subject`. Does nothing if the pull request's head is no longer `headSha`. */
export function postGateComment(
  pull: PullRequest,
  subject: string,
  headSha: string | null,
  markdown: string,
): Promise<void> {
  const { github, repo, number } = pull;
  const marker = `<!-- reviewset:gate subject=${computeKey(subject)} -->\n`;
  const body = marker + markdown;
  return retryIdempotentWrite(async () => {
    const [comments, currentHead] = await Promise.all([
      github.paginate(github.rest.issues.listComments, { ...repo, issue_number: number, per_page: PAGE_SIZE }),
      pull.fetchHeadSha(),
    ]);
    if (currentHead !== headSha) return;
    const [existing] = await pull.filterOwnComments(comments.filter((comment) => comment.body?.startsWith(marker)));
    if (existing) await github.rest.issues.updateComment({ ...repo, comment_id: existing.id, body });
    else await github.rest.issues.createComment({ ...repo, issue_number: number, body });
  }, pull.host);
}

export interface DriftIssue {
  suite: string;
  title: string;
  markdown: string;
  /** From `listAlarmKeys`. */
  alarmKeys: readonly string[];
}

/**
 * Creates, updates or reopens the suite's issue, and returns its URL. Closing the issue accepts the alarms that it has
 * reported: if `alarmKeys` has no other, the issue stays closed and the result is null.
 */
export async function postDriftIssue(
  repository: string,
  issue: DriftIssue,
  token: string,
  host: Host,
): Promise<string | null> {
  const github = await createGitHubClient(token, host);
  const repo = splitRepositoryName(repository);
  const creator = await fetchTokenLogin(github);
  const prefix = `<!-- reviewset:drift suite=${computeKey(issue.suite)} alarms=`;
  const currentKeys = issue.alarmKeys.map(computeKey);
  return retryIdempotentWrite(async () => {
    const query = { ...repo, creator, state: 'all', per_page: PAGE_SIZE } as const;
    const issues = await github.paginate(github.rest.issues.listForRepo, query);
    const existing = issues.find(({ body, pull_request }) => !pull_request && body?.startsWith(prefix));
    const reportedKeys: string[] =
      /^[\da-f,]*/.exec(existing?.body?.slice(prefix.length) ?? '')?.[0].match(/\w+/g) ?? [];
    if (existing?.state === 'closed' && currentKeys.every((key) => reportedKeys.includes(key))) return null;
    const body = `${prefix}${[...new Set([...reportedKeys, ...currentKeys])]} -->\n${issue.markdown}`;
    const { data } = existing
      ? await github.rest.issues.update({ ...repo, issue_number: existing.number, body, state: 'open' })
      : await github.rest.issues.create({ ...repo, title: issue.title, body });
    return data.html_url;
  }, host);
}
