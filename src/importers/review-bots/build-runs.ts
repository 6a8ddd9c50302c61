// Builds one run for each reviewer and commit of a pull request. A status needs a positive signal.
import { sum } from '../../stats/intervals.ts';
import { groupBy } from '../../util/collections.ts';
import type { PostOutcome } from './bot-parser.ts';
import { type CommitResolver, createCommitResolver } from './commit-resolver.ts';
import { human } from './parsers/human.ts';
import type { PullRequestHistory } from './pull-request-history.ts';
import type { ReviewRun } from './review-run.ts';
import { type Activity, isReviewResult, listActivities } from './reviewer-activity.ts';

type RunOutcome = Pick<ReviewRun, 'status' | 'reason'>;

const COMPLETED: RunOutcome = { status: 'completed', reason: null };
const NOTICE_OUTCOMES: [PostOutcome, RunOutcome][] = [
  ['rate_limited', { status: 'failed', reason: { code: 'rate_limited', message: 'The bot reported a usage limit.' } }],
  ['failed', { status: 'failed', reason: { code: 'bot_error', message: 'The bot reported an error.' } }],
  ['skipped', { status: 'skipped', reason: { code: 'bot_skipped', message: 'The bot skipped this review.' } }],
];

/** Removes the body findings that repeat an inline comment or an earlier post, and keeps their `addressed` signal. */
function removeRepeats(activities: readonly Activity[]): void {
  const originals = new Map<string, { postId: string; finding: Activity['findings'][number] }>();
  for (const activity of [
    ...activities.filter(({ thread }) => thread),
    ...activities.filter(({ thread }) => !thread),
  ]) {
    const { parser, post, thread } = activity;
    activity.findings = activity.findings.filter((finding) => {
      const { path, title, explanation } = finding.answer;
      const key = JSON.stringify([parser.name, title, ...(parser.repeatsByTitle ? [] : [path, explanation])]);
      const original = originals.get(key);
      if (!original) originals.set(key, { postId: post.id, finding });
      if (!original || thread || original.postId === post.id) return true;
      Object.assign(original.finding.signals, finding.signals);
      return false;
    });
  }
}

/** The stated and parsed counts that differ, summed. Returns null if all agree. */
function findCountMismatch(activities: readonly Activity[]): { stated: number; parsed: number } | null {
  const counts = activities.flatMap(({ sectionCounts = [] }) => sectionCounts);
  const statingIds = activities.filter((entry) => entry.statedInlineCount !== undefined).map(({ post }) => post.id);
  if (statingIds.length > 0) {
    // An inline comment names its review by database id, which `gh pr view` does not print.
    const hasNodeId = statingIds.some((id) => !/^\d+$/.test(id));
    const threads = activities.filter(({ thread }) => thread && (hasNodeId || statingIds.includes(thread.reviewId)));
    counts.push({
      stated: sum(activities, ({ statedInlineCount = 0 }) => statedInlineCount),
      parsed: threads.length + sum(activities, ({ replacedInlineCount = 0 }) => replacedInlineCount),
    });
  }
  if (counts.every(({ stated, parsed }) => stated === parsed)) return null;
  const mismatches = counts.filter(({ stated, parsed }) => stated !== parsed);
  return { stated: sum(mismatches, ({ stated }) => stated), parsed: sum(mismatches, ({ parsed }) => parsed) };
}

/** Returns null if the outcome is unknown. */
function decideOutcome(activities: readonly Activity[], isComplete: boolean): RunOutcome | null {
  const mismatch = findCountMismatch(activities);
  if (mismatch) {
    const message = `The bot's stated count is ${mismatch.stated}, and the parsed count is ${mismatch.parsed}.`;
    return { status: 'partial', reason: { code: 'count_mismatch', message } };
  }
  const hasOutcome = (expected: PostOutcome): boolean => activities.some(({ outcome }) => outcome === expected);
  const hasResult = activities.some(
    ({ findings, statedInlineCount }) => findings.length > 0 || statedInlineCount === 0,
  );
  if (hasResult || hasOutcome('clean') || (isComplete && hasOutcome('finished'))) return COMPLETED;
  return NOTICE_OUTCOMES.find(([outcome]) => hasOutcome(outcome))?.[1] ?? null;
}

/** `earlierActivities` are those of the same reviewer, before this run. */
function findSinceSha(
  activities: readonly Activity[],
  earlierActivities: readonly Activity[],
  commits: CommitResolver,
): string | null {
  const { parser, headSha } = activities[0] as Activity;
  if (!headSha) return null;
  const statedSha = activities.find(({ rangeStartSha }) => rangeStartSha)?.rangeStartSha;
  const earlierReviews = earlierActivities.filter(
    (entry) => entry.headSha && entry.headSha !== headSha && isReviewResult(entry),
  );
  if (!statedSha) return (parser.isIncremental && earlierReviews.at(-1)?.headSha) || null;
  if (commits.isPullRequestCommit(statedSha)) return statedSha;
  // The range of a first review starts on the base branch. A later one that starts there too is a full review.
  const firstStartSha = earlierReviews.find(({ rangeStartSha }) => rangeStartSha)?.rangeStartSha;
  return earlierReviews.length > 0 && statedSha !== firstStartSha ? statedSha : null;
}

export interface ParsedReviews {
  runs: ReviewRun[];
  /** The reviewer's name for each review whose outcome is unknown, and which therefore has no run. */
  unknownReviews: string[];
}

/** Pure. The runs are in posting order. */
export function parseReviews(pullRequest: PullRequestHistory): ParsedReviews {
  const commits = createCommitResolver(pullRequest);
  const allActivities = listActivities(pullRequest, commits);
  removeRepeats(allActivities);
  const result: ParsedReviews = { runs: [], unknownReviews: [] };
  for (const activities of groupBy(allActivities, ({ parser, headSha }) => `${parser.name} ${headSha}`).values()) {
    const first = activities[0] as Activity;
    const { parser, headSha } = first;
    const outcome = decideOutcome(activities, pullRequest.isComplete);
    if (!outcome) {
      result.unknownReviews.push(parser.name);
      continue;
    }
    const start = activities.find(isReviewResult) ?? first;
    const earlier = allActivities.slice(0, allActivities.indexOf(start));
    const earlierReviewers = earlier.filter(({ findings }) => findings.length > 0).map((entry) => entry.parser.name);
    result.runs.push({
      pullRequest,
      reviewerName: parser.name,
      canReportClean: parser === human || Boolean(parser.outcomePatterns?.clean ?? parser.outcomePatterns?.finished),
      headSha,
      ...outcome,
      sinceSha: findSinceSha(
        activities,
        earlier.filter((entry) => entry.parser.name === parser.name),
        commits,
      ),
      postedAfter: [...new Set(earlierReviewers)].filter((name) => name !== parser.name),
      postedAt: start.post.postedAt,
      findings: activities.flatMap(({ findings }) => findings),
      posts: [...new Set(activities.map(({ post }) => post))],
    });
  }
  return result;
}
