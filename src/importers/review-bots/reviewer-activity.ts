// Groups everything that was posted on a pull request by reviewer and commit.
import { computeSha256 } from '../../records/ids.ts';
import { groupBy } from '../../util/collections.ts';
import type { BodyFinding, BotParser, ParsedPost, PostOutcome } from './bot-parser.ts';
import type { CommitResolver } from './commit-resolver.ts';
import { buildReviewFinding } from './finding-text.ts';
import { human } from './parsers/human.ts';
import { findParser } from './parsers/registry.ts';
import type { GitHubIssueComment, GitHubReview, GitHubUser, PullRequestHistory } from './pull-request-history.ts';
import type { RawPost, ReviewFinding } from './review-run.ts';
import { buildThreadFinding, normalizeBody } from './threads.ts';

/** What one review, comment or reaction contributes to the run on `headSha`. */
export interface Activity extends Pick<ParsedPost, 'statedInlineCount' | 'rangeStartSha'> {
  parser: BotParser;
  headSha: string | null;
  post: RawPost;
  findings: ReviewFinding[];
  outcome?: PostOutcome;
  /** Set for an inline thread: the id of its review. */
  thread?: { reviewId: string };
  /** The findings that `statedInlineCount` includes although they are in a body. */
  replacedInlineCount?: number;
  sectionCounts?: { stated: number; parsed: number }[];
}

/** Two posts by one bot belong to the same review if they are within this interval. */
const COMPANION_INTERVAL_MS = 120_000;
/** Comments that reviewset posted. Their runs come from `collect`. */
const OWN_COMMENT_PATTERN = /<!-- reviewset[: ]/;

function toRawPost({ id, html_url, user, body }: GitHubReview | GitHubIssueComment, postedAt: string): RawPost {
  return {
    id: String(id),
    url: html_url,
    author: user?.login ?? null,
    postedAt: new Date(postedAt).toISOString(),
    body,
  };
}

function findReviewerParser(user: GitHubUser | null, { author }: PullRequestHistory): BotParser | null {
  const parser = findParser(user);
  return parser === human && user && user.login === author?.login ? null : parser;
}

function findOutcome(body: string, { outcomePatterns = {} }: BotParser): PostOutcome | undefined {
  return Object.entries(outcomePatterns).find(([, pattern]) => pattern.test(body))?.[0] as PostOutcome | undefined;
}

/** Finds a path by its SHA-256 among the paths that the pull request's comments name. */
function resolvePath({ path, pathSha256 }: BodyFinding, pullRequest: PullRequestHistory): string | undefined {
  if (path || !pathSha256) return path;
  const bodies = [...pullRequest.reviews, ...pullRequest.issueComments].map(({ body }) => body);
  const candidates = new Set([
    ...pullRequest.reviewComments.map((comment) => comment.path),
    ...bodies.join(' ').split(/[\s`<>[\]|*:]+/),
  ]);
  return [...candidates].find((candidate) => /[./]/.test(candidate) && computeSha256(candidate) === pathSha256);
}

class ActivityCollector {
  readonly activities: Activity[] = [];
  readonly #threadDetails: NonNullable<ParsedPost['threadDetails']> = new Map();
  readonly #pullRequest: PullRequestHistory;
  readonly #commits: CommitResolver;

  constructor(pullRequest: PullRequestHistory, commits: CommitResolver) {
    this.#pullRequest = pullRequest;
    this.#commits = commits;
  }

  #addPost(parser: BotParser, post: RawPost, review?: GitHubReview): void {
    const body = normalizeBody(post.body);
    for (const text of parser.splitPost?.(body) ?? [body]) {
      const {
        sections = [],
        threadDetails = [],
        statedInlineCount,
        rangeStartSha,
        ...parsed
      } = parser.parsePost?.(text) ?? {};
      for (const [id, details] of threadDetails) this.#threadDetails.set(id, details);
      const outcome = findOutcome(text, parser) ?? (review && text.trim() ? 'unsplit' : undefined);
      const sectionCounts = sections.flatMap(({ statedCount, findings }) =>
        statedCount === undefined ? [] : { stated: statedCount, parsed: findings.length },
      );
      const bodyFindings = sections.flatMap(({ findings }) => findings);
      if (!outcome && statedInlineCount === undefined && sectionCounts.length + bodyFindings.length === 0) continue;
      const headSha = review?.commit_id ?? this.#commits.expandSha(parsed.headSha);
      const replacedInlineCount = sections.flatMap((section) =>
        section.replacesInline ? section.findings : [],
      ).length;
      this.activities.push({
        parser,
        headSha,
        post,
        findings: [],
        outcome,
        statedInlineCount,
        rangeStartSha,
        sectionCounts,
        replacedInlineCount,
      });
      this.#addBodyFindings(parser, post, headSha, bodyFindings);
    }
  }

  /** A key depends on the location and not on the text, so that an edit does not create a second finding. */
  #addBodyFindings(parser: BotParser, post: RawPost, headSha: string | null, findings: BodyFinding[]): void {
    const occurrences = new Map<string, number>();
    for (const parsed of findings) {
      const identity = JSON.stringify(
        parser.repeatsByTitle ? [parsed.title] : [parsed.path, parsed.line, parsed.commitSha],
      );
      occurrences.set(identity, (occurrences.get(identity) ?? 0) + 1);
      const key = `body:${post.id}:${computeSha256(identity).slice(0, 12)}:${occurrences.get(identity)}`;
      const path = resolvePath(parsed, this.#pullRequest);
      const located = path ? { ...parsed, path } : { ...parsed, line: undefined };
      const finding = buildReviewFinding(located, parser, { key, url: post.url, hunk: null });
      this.activities.push({ parser, headSha: parsed.commitSha ?? headSha, post, findings: [finding] });
    }
  }

  addReviews(): void {
    for (const review of this.#pullRequest.reviews) {
      const parser = findReviewerParser(review.user, this.#pullRequest);
      if (!parser || !review.submitted_at || OWN_COMMENT_PATTERN.test(review.body)) continue;
      const post = toRawPost(review, review.submitted_at);
      if (parser === human && review.state === 'APPROVED')
        this.activities.push({ parser, headSha: review.commit_id, post, findings: [], outcome: 'finished' });
      else this.#addPost(parser, post, review);
    }
  }

  addIssueComments(): void {
    for (const comment of this.#pullRequest.issueComments) {
      const parser = findParser(comment.user);
      // Bots rewrite their summary on each push, so its content dates from the last edit.
      if (parser) this.#addPost(parser, toRawPost(comment, comment.updated_at ?? comment.created_at));
    }
  }

  addThreads(): void {
    const { reviewComments, reviews, threadResolutions } = this.#pullRequest;
    const pendingIds = new Set(reviews.filter(({ state }) => state === 'PENDING').map(({ id }) => String(id)));
    const comments = reviewComments
      .filter((comment) => !pendingIds.has(String(comment.pull_request_review_id)))
      .sort((a, b) => Date.parse(a.created_at) - Date.parse(b.created_at) || Number(a.id) - Number(b.id));
    const repliesById = groupBy(comments, (comment) => String(comment.in_reply_to_id));
    for (const comment of comments) {
      const parser = findReviewerParser(comment.user, this.#pullRequest);
      if (!parser || comment.in_reply_to_id || OWN_COMMENT_PATTERN.test(comment.body)) continue;
      const id = String(comment.id);
      const thread = { comment, replies: repliesById.get(id) ?? [], isResolved: threadResolutions?.[id] };
      this.activities.push({
        parser,
        headSha: comment.original_commit_id,
        post: toRawPost(comment, comment.created_at),
        findings: [buildThreadFinding(thread, parser, this.#threadDetails.get(id))],
        thread: { reviewId: String(comment.pull_request_review_id) },
      });
    }
  }

  addReactions(): void {
    for (const { user, content, created_at } of this.#pullRequest.reactions ?? []) {
      const parser = findParser(user);
      if (!parser || parser.cleanReaction !== content) continue;
      const post = toRawPost(
        { id: `reaction:${created_at}`, html_url: null, user, body: content, created_at },
        created_at,
      );
      this.activities.push({
        parser,
        headSha: null,
        post,
        findings: [],
        outcome: 'clean',
      });
    }
  }
}

/** False for a notice that a review was limited, failed or was skipped. */
export function isReviewResult({ outcome }: Activity): boolean {
  return outcome !== 'rate_limited' && outcome !== 'failed' && outcome !== 'skipped';
}

/** Gives each commitless activity from `startIndex` on the commit of a companion post, or else the head commit at its time. */
function inferMissingCommits(activities: readonly Activity[], startIndex: number, commits: CommitResolver): void {
  const locatedResults = activities.filter((activity) => activity.headSha && isReviewResult(activity));
  for (const activity of activities.slice(startIndex).filter(({ headSha }) => !headSha)) {
    const { parser, post } = activity;
    const isCompanion = (other: Activity): boolean =>
      other.parser === parser &&
      Math.abs(Date.parse(other.post.postedAt) - Date.parse(post.postedAt)) <= COMPANION_INTERVAL_MS;
    const companion = isReviewResult(activity) ? locatedResults.find(isCompanion) : undefined;
    activity.headSha = companion?.headSha ?? commits.inferHeadSha(post.postedAt);
  }
}

/** In posting order. */
export function listActivities(pullRequest: PullRequestHistory, commits: CommitResolver): Activity[] {
  const collector = new ActivityCollector(pullRequest, commits);
  collector.addReviews();
  collector.addThreads();
  // A review or thread without a commit was made on one that is gone, so no known commit can be inferred for it.
  const firstInferableIndex = collector.activities.length;
  collector.addIssueComments();
  collector.addReactions();
  inferMissingCommits(collector.activities, firstInferableIndex, commits);
  return collector.activities.sort((a, b) => Date.parse(a.post.postedAt) - Date.parse(b.post.postedAt));
}
