// `comment: inline`: one review, with a thread for each new finding on a line that GitHub shows.

import { findRepeats } from '../matching/index.ts';
import { getAnchoredPath } from '../records/run.ts';
import type { Finding, Run } from '../records/types.ts';
import type { Thread } from '../render/findings.ts';
import { parseThreadBody, renderThreadBody, sortBySeverity } from '../render/findings.ts';
import { renderCode } from '../render/markdown.ts';
import { formatCount } from '../util/text.ts';
import { PAGE_SIZE, retryIdempotentWrite } from './client.ts';
import { computeReviewerKey, formatThreadMarker, parseThreadMarker } from './comments.ts';
import type { PullRequest } from './pull-request.ts';

/** A larger review exceeds GitHub's content creation limit. Further findings appear in the summary comment. */
const MAX_NEW_THREADS = 30;

async function listReviewerThreads(pull: PullRequest, reviewer: string) {
  const { github, repo, number } = pull;
  const comments = await github.paginate(github.rest.pulls.listReviewComments, {
    ...repo,
    pull_number: number,
    per_page: PAGE_SIZE,
  });
  const markedThreads = comments.flatMap(({ body, user, path, line, original_line, html_url: url, in_reply_to_id }) => {
    const marker = parseThreadMarker(body);
    if (marker?.reviewer !== reviewer || in_reply_to_id) return [];
    // GitHub updates `line` after each push, and clears it if that line was modified.
    return [{ ...marker, ...parseThreadBody(body), user, url, path, line: line ?? original_line ?? null }];
  });
  return pull.filterOwnComments(markedThreads);
}

/** The thread that each finding already has, by finding id. */
async function findExistingThreads(pull: PullRequest, run: Run, findings: Finding[]): Promise<Map<string, Thread>> {
  const { name } = run.reviewer;
  const postedThreads = await listReviewerThreads(pull, computeReviewerKey(name));
  const isFromThisRun = ({ findingId }: { findingId: string }): boolean => findingId.startsWith(`${run.runId}:`);
  const threads = new Map(
    postedThreads.filter(isFromThisRun).map(({ findingId, url }) => [findingId, { url, isEarlier: false }]),
  );
  const unpostedFindings = findings
    .filter(({ findingId }) => !threads.has(findingId))
    .map((finding) => ({
      ...finding,
      path: getAnchoredPath(finding),
      evidence: null,
      ...parseThreadBody(renderThreadBody(finding, name)),
    }));
  const earlierThreads = postedThreads.filter((thread) => !isFromThisRun(thread));
  for (const [{ findingId }, { url }] of findRepeats(unpostedFindings, earlierThreads))
    threads.set(findingId, { url, isEarlier: true });
  return threads;
}

const HUNK_RANGE_PATTERNS = { LEFT: /(?:^|\n)@@ -(\d+)(?:,(\d+))? /g, RIGHT: /(?:^|\n)@@ -\S+ \+(\d+)(?:,(\d+))? @@/g };

const getDiffSide = ({ anchoredAt }: Finding): 'LEFT' | 'RIGHT' => (anchoredAt?.side === 'base' ? 'LEFT' : 'RIGHT');

function isLineInPatch(patch: string, finding: Finding): boolean {
  const line = finding.line ?? 0;
  const hunks = [...patch.matchAll(HUNK_RANGE_PATTERNS[getDiffSide(finding)])];
  return hunks.some(([, start, length = 1]) => line >= Number(start) && line < Number(start) + Number(length));
}

/** GitHub's diff has less context than the reviewer's, and one comment outside it makes GitHub reject the review. */
async function filterCommentableFindings(
  { github, repo, number }: PullRequest,
  findings: Finding[],
): Promise<Finding[]> {
  const remainingPaths = new Set(findings.map(getAnchoredPath));
  const patches = new Map<string | null, string>();
  if (remainingPaths.size === 0) return [];
  const pages = github.paginate.iterator(github.rest.pulls.listFiles, {
    ...repo,
    pull_number: number,
    per_page: PAGE_SIZE,
  });
  for await (const { data: files } of pages) {
    for (const { filename, patch = '' } of files) if (remainingPaths.delete(filename)) patches.set(filename, patch);
    if (remainingPaths.size === 0) break;
  }
  return findings.filter((finding) => isLineInPatch(patches.get(getAnchoredPath(finding)) ?? '', finding));
}

/** Resolves to the thread of each finding that has one, by finding id. Creates no threads for a stale head. */
export function postThreads(pull: PullRequest, run: Run, findings: Finding[]): Promise<Map<string, Thread>> {
  const { name } = run.reviewer;
  const reviewer = computeReviewerKey(name);
  const anchoredFindings = sortBySeverity(findings).filter(({ anchor }) => anchor === 'added' || anchor === 'context');
  return retryIdempotentWrite(async () => {
    const [threads, currentHead] = await Promise.all([findExistingThreads(pull, run, findings), pull.fetchHeadSha()]);
    const isPosted = [...threads.values()].some(({ isEarlier }) => !isEarlier);
    if (isPosted || currentHead !== run.headSha) return threads;
    const candidates = anchoredFindings.filter(({ findingId }) => !threads.has(findingId));
    const selected = (await filterCommentableFindings(pull, candidates)).slice(0, MAX_NEW_THREADS);
    if (selected.length === 0) return threads;
    await pull.github.rest.pulls.createReview({
      ...pull.repo,
      pull_number: pull.number,
      commit_id: currentHead,
      event: 'COMMENT',
      body: `reviewset with ${renderCode(name)}: ${formatCount(selected.length, 'new finding')} (unconfirmed). Its summary comment has the whole review.`,
      comments: selected.map((finding) => ({
        path: getAnchoredPath(finding) as string,
        line: finding.line as number,
        side: getDiffSide(finding),
        body: `${formatThreadMarker({ reviewer, findingId: finding.findingId })}\n${renderThreadBody(finding, name)}`,
      })),
    });
    return findExistingThreads(pull, run, findings);
  }, pull.host);
}
