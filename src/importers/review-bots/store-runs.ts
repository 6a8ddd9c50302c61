// Stores imported reviews. A stored run never changes: later information becomes a revision that supersedes it.

import { isDeepStrictEqual } from 'node:util';
import { type Dataset, RUN_FILES, readRun, readRunFiles } from '../../dataset/index.ts';
import { createAnchorResolver } from '../../diff/anchors.ts';
import { parsePatch } from '../../diff/patch.ts';
import { buildFindingId, computeSha256 } from '../../records/ids.ts';
import { type OutcomeSignals, type Run, SCHEMA_VERSION, type SignalRow } from '../../records/types.ts';
import { buildImportedReviewer, buildImportedRun, type ImportedFinding } from '../importer.ts';
import { buildRunFiles } from '../store.ts';
import type { RawPost, ReviewDiff, ReviewRun } from './review-run.ts';
import { type ImportSummary, SummaryBuilder } from './summary.ts';

const SOURCE = 'github';
const POSTS_FILE = 'comments.json';
/** A later status in this list says more about a review. */
const STATUS_ORDER: readonly Run['status'][] = ['skipped', 'failed', 'partial', 'completed'];

type StoredRevision = Pick<Run, 'runId' | 'status' | 'patchSha256'> & { revision: number; sinceSha: string | null };

const getReviewerKey = (name: string, repository: string | null, number: number | null): string =>
  `${name} ${repository?.toLowerCase()}#${number}`;

function addAnchors(findings: ImportedFinding[], diff: ReviewDiff | undefined): ImportedFinding[] {
  if (!diff || findings.length === 0) return findings;
  const resolveAnchor = createAnchorResolver(
    parsePatch(diff.patch),
    diff.details?.leftOut.map(({ path }) => path),
  );
  return findings.map((finding) => {
    const { path: file, line } = finding.answer;
    return { ...finding, anchor: file && line ? resolveAnchor(file, line).anchor : null };
  });
}

export class ReviewStore {
  readonly #dataset: Dataset;
  /** The latest revision on each head commit, for each reviewer and pull request. */
  readonly #revisions = new Map<string, Map<string | null, StoredRevision>>();
  readonly #signals: Map<string, OutcomeSignals>;
  readonly #summary = new SummaryBuilder();

  constructor(dataset: Dataset) {
    dataset.prepareDirectory();
    this.#dataset = dataset;
    this.#signals = dataset.readSignals();
    for (const { run } of dataset.readRuns()) this.#indexRun(run);
  }

  #indexRun({ runId, status, patchSha256, headSha, imported, reviewer, repository, pullRequest }: Run): void {
    if (!imported?.review) return;
    const key = getReviewerKey(reviewer.name, repository, pullRequest);
    const revisions = this.#revisions.get(key) ?? new Map<string | null, StoredRevision>();
    this.#revisions.set(key, revisions);
    const { revision, sinceSha } = imported.review;
    // Of equal revisions, which two machines can create, the last id applies, as in `findSupersededRuns`.
    if (revision >= (revisions.get(headSha)?.revision ?? 0))
      revisions.set(headSha, { runId, status, patchSha256, revision, sinceSha });
  }

  #getRevisions({ reviewerName, pullRequest }: ReviewRun): ReadonlyMap<string | null, StoredRevision> {
    return this.#revisions.get(getReviewerKey(reviewerName, pullRequest.repository, pullRequest.number)) ?? new Map();
  }

  /** The id of each stored finding by the reviewer on the pull request, by `source.key`. */
  #readFindingIds(review: ReviewRun): Map<string | undefined, string> {
    const findings = [...this.#getRevisions(review).values()].flatMap(
      ({ runId }) => readRun(this.#dataset.getRunDirectory(runId)).findings,
    );
    return new Map(findings.map(({ source, findingId }) => [source?.key, findingId]));
  }

  /** False if `review` has no commit, or is already stored with its patch. */
  needsDiff(review: ReviewRun): boolean {
    return review.headSha !== null && !this.#getRevisions(review).get(review.headSha)?.patchSha256;
  }

  /** The content of a stored revision, which the next one repeats unchanged. */
  #readRevision({ runId }: StoredRevision) {
    const directory = this.#dataset.getRunDirectory(runId);
    const { run, findings } = readRun(directory);
    const { files } = readRunFiles(directory, { logs: false });
    const patch = files.get(RUN_FILES.patch);
    return {
      run,
      findings: findings.map(
        ({ path, line, severity, category, title, explanation, evidence, source }): ImportedFinding => ({
          answer: { path, line, severity, category, title, explanation, evidence },
          source,
        }),
      ),
      posts: JSON.parse(String(files.get(POSTS_FILE) ?? '[]')) as RawPost[],
      diff:
        patch && run.diffBaseSha
          ? { patch, diffBaseSha: run.diffBaseSha, details: run.imported?.review?.patch }
          : undefined,
    };
  }

  /** Returns the id of the written run, and its findings. */
  #writeRevision(review: ReviewRun, newFindings: ImportedFinding[], stored: StoredRevision | undefined) {
    const { pullRequest, reviewerName, headSha } = review;
    const previous = stored && this.#readRevision(stored);
    const diff = previous?.diff ?? review.diff;
    const findings = addAnchors([...(previous?.findings ?? []), ...newFindings], diff);
    const keepsStatus = previous && newFindings.length === 0 && !hasBetterStatus(review, previous.run);
    const { status, reason } = keepsStatus ? previous.run : review;
    const postedAfter = [...new Set([...(previous?.run.imported?.review?.postedAfter ?? []), ...review.postedAfter])];
    const details = {
      sinceSha: stored?.sinceSha ?? review.sinceSha,
      postedAfter,
      patch: diff?.details,
      revision: (stored?.revision ?? 0) + 1,
    };
    const patchSha256 = diff ? computeSha256(diff.patch) : null;
    const keys = findings.map(({ source }) => source?.key);
    const imported = buildImportedRun(
      buildImportedReviewer(reviewerName, { source: SOURCE, reviewer: reviewerName }),
      [pullRequest.repository.toLowerCase(), pullRequest.number, headSha, details.revision, status, patchSha256, keys],
      {
        status,
        reason,
        findingCount: status === 'completed' || status === 'partial' ? findings.length : null,
        repository: pullRequest.repository,
        repositoryVisibility: pullRequest.repositoryVisibility ?? previous?.run.repositoryVisibility ?? null,
        pullRequest: pullRequest.number,
        baseSha: pullRequest.baseSha ?? previous?.run.baseSha ?? null,
        headSha,
        diffBaseSha: diff?.diffBaseSha ?? null,
        diffMode: diff ? 'merge-base' : null,
        patchSha256,
        startedAt: previous?.run.startedAt ?? review.postedAt,
        imported: {
          source: SOURCE,
          url: pullRequest.url,
          credit: null,
          failuresRecorded: review.canReportClean,
          review: details,
        },
      },
      findings,
    );
    const storedPostIds = new Set(previous?.posts.map(({ id }) => id));
    const posts = [...(previous?.posts ?? []), ...review.posts.filter(({ id }) => !storedPostIds.has(id))];
    const extraFiles = {
      [POSTS_FILE]: `${JSON.stringify(posts, null, 2)}\n`,
      ...(diff && { [RUN_FILES.patch]: diff.patch }),
    };
    this.#dataset.addRunIfAbsent(imported.run.runId, buildRunFiles(imported, extraFiles));
    this.#indexRun(imported.run);
    return { runId: imported.run.runId, keys };
  }

  /** Returns the signal rows that differ from the stored ones. */
  #addRun(review: ReviewRun, at: string): SignalRow[] {
    const stored = this.#getRevisions(review).get(review.headSha);
    const findingIds = this.#readFindingIds(review);
    const newFindings = review.findings.filter(({ source }) => !findingIds.has(source.key));
    // A rewritten comment can move stored findings to another commit. That is no review without findings.
    const isNew = stored ? hasNewInformation(review, stored) : review.findings.length === 0;
    const signalsByKey = new Map<string | undefined, OutcomeSignals>();
    if (isNew || newFindings.length > 0) {
      const { runId, keys } = this.#writeRevision(review, newFindings, stored);
      keys.forEach((key, index) => {
        signalsByKey.set(key, this.#signals.get(findingIds.get(key) ?? '') ?? {});
        findingIds.set(key, buildFindingId(runId, index + 1));
      });
      this.#summary.countAdded(stored ? 'revisions' : 'runs', newFindings.length);
    }
    for (const { source, signals } of review.findings)
      signalsByKey.set(source.key, { ...signalsByKey.get(source.key), ...signals });
    return [...signalsByKey].flatMap(([key, signals]): SignalRow[] => {
      const findingId = findingIds.get(key) as string;
      const storedSignals = this.#signals.get(findingId) ?? {};
      const mergedSignals = { ...storedSignals, ...signals };
      if (isDeepStrictEqual(mergedSignals, storedSignals)) return [];
      this.#signals.set(findingId, mergedSignals);
      return [{ schemaVersion: SCHEMA_VERSION, findingId, at, ...signals }];
    });
  }

  /** Idempotent, so a second call completes an interrupted one. `unknownReviews` is from `parseReviews`. */
  addRuns(reviews: readonly ReviewRun[], unknownReviews: readonly string[] = []): void {
    const at = new Date().toISOString();
    const rows = reviews.flatMap((review) => this.#addRun(review, at));
    this.#dataset.addSignals(rows);
    this.#summary.countReviews(reviews, unknownReviews, rows.length);
  }

  getSummary(): ImportSummary {
    return this.#summary.buildSummary();
  }
}

function hasBetterStatus(review: ReviewRun, stored: Pick<Run, 'status'>): boolean {
  return STATUS_ORDER.indexOf(review.status) > STATUS_ORDER.indexOf(stored.status);
}

function hasNewInformation(review: ReviewRun, stored: StoredRevision): boolean {
  return (
    hasBetterStatus(review, stored) ||
    Boolean(review.diff && !stored.patchSha256) ||
    Boolean(review.sinceSha && !stored.sinceSha)
  );
}
