import { v7 as uuidv7 } from 'uuid';
import type { Dataset } from '../dataset/index.ts';
import {
  type Comment,
  type CommentKind,
  fetchComment,
  getCommentFragment,
  getPullRequestNumber,
  hasWriteAccess,
  listCommentPages,
  parseCommentId,
  parseSummaryMarker,
  parseThreadMarker,
} from '../github/comments.ts';
import { DAY_MS, parseTimestamp } from '../github/repository.ts';
import { type AuthorResolver, resolveRowAuthors } from '../labels/aliases.ts';
import { buildLabelRows } from '../labels/edits.ts';
import { filterRowsByAuthor } from '../labels/label.ts';
import { buildSupersedes, sortRows } from '../labels/row-order.ts';
import { computeSha256, extractRunId, listFindingIds } from '../records/ids.ts';
import type { Author, TriageRow } from '../records/types.ts';
import { groupBy } from '../util/collections.ts';
import { InputError } from '../util/errors.ts';
import { type CollectContext, recordFailure } from './context.ts';
import type { CollectedState } from './missing-runs.ts';
import { parseReplyCommands, type ReplyLabel, resolveReplyLabels, UnknownFindingError } from './reply-parser.ts';

type Attribution = Pick<TriageRow, 'author' | 'at' | 'source'>;

/** A content-derived UUIDv7, so two clones that collect the same reply write the same file, and names sort by time. */
function computeBatchName(rows: readonly TriageRow[]): string {
  return uuidv7({
    msecs: parseTimestamp(rows[0]?.at),
    random: Buffer.from(computeSha256(JSON.stringify(rows)), 'hex'),
  });
}

const hasLabelValue = ({ validity, action }: ReplyLabel): boolean => Boolean(validity || action);
const isFieldEqual = (a: ReplyLabel, b: ReplyLabel | undefined, field: keyof ReplyLabel): boolean =>
  (a[field] ?? null) === (b?.[field] ?? null);

/** Sorts an amendment of `previous` directly after it, so it does not override what its author has labelled since. */
function getAmendmentOrder(previous: TriageRow, history: readonly TriageRow[]): Pick<TriageRow, 'at' | 'supersedes'> {
  const ownRows = sortRows(filterRowsByAuthor(previous.author, history));
  const laterRows = ownRows.slice(ownRows.indexOf(previous) + 1);
  const timestamp = Math.min(parseTimestamp(previous.at) + 1, ...laterRows.map(({ at }) => parseTimestamp(at) - 1));
  return { at: new Date(timestamp).toISOString(), supersedes: buildSupersedes([previous]).supersedes };
}

/** The row that changes `previous` to `label`, if they differ. A field that `label` no longer sets is retracted. */
function buildUpdateRows(
  label: ReplyLabel,
  previous: TriageRow | undefined,
  attribution: Attribution,
  history: readonly TriageRow[],
): TriageRow[] {
  const hasNewValue = (['validity', 'action'] as const).some(
    (field) => label[field] && !isFieldEqual(label, previous, field),
  );
  if ((['validity', 'action', 'evidence'] as const).every((field) => isFieldEqual(label, previous, field))) return [];
  const edit = {
    ...label,
    validity: label.validity ?? (previous?.validity ? null : undefined),
    action: label.action ?? (previous?.action ? null : undefined),
    ...attribution,
  };
  const rows = buildLabelRows([edit], () => history, attribution.author as Author);
  return hasNewValue || !previous ? rows : rows.map((row) => ({ ...row, ...getAmendmentOrder(previous, history) }));
}

/** The triage rows that were created from comments. */
class ReplyLabelStore {
  readonly #dataset: Dataset;
  /** The latest row by comment URL fragment and finding id. */
  readonly #rowsByComment = new Map<string, Map<string, TriageRow>>();
  /** The dated rows of every source, by finding id. */
  readonly #histories: Map<string, TriageRow[]>;
  readonly #resolveAuthor: AuthorResolver;

  constructor(dataset: Dataset) {
    this.#dataset = dataset;
    this.#resolveAuthor = dataset.readAuthorResolver();
    const rows = resolveRowAuthors(dataset.readRows('triage'), this.#resolveAuthor).filter(({ at }) => at);
    this.#histories = groupBy(rows, ({ findingId }) => findingId);
    this.#indexRows([...this.#histories.values()].flatMap(sortRows));
  }

  #indexRows(rows: readonly TriageRow[]): void {
    for (const [fragment, commentRows] of groupBy(rows, ({ source }) => getCommentFragment(source))) {
      const entries = commentRows.map((row) => [row.findingId, row] as const);
      if (fragment)
        this.#rowsByComment.set(fragment, new Map([...(this.#rowsByComment.get(fragment) ?? []), ...entries]));
    }
  }

  #getHistory({ findingId }: ReplyLabel): TriageRow[] {
    return this.#histories.get(findingId) ?? [];
  }

  #writeRows(labels: readonly ReplyLabel[], attribution: Attribution): number {
    const storedRows = this.#rowsByComment.get(getCommentFragment(attribution.source)) ?? new Map<string, TriageRow>();
    const currentLabels = new Map<string, ReplyLabel>(
      [...storedRows.keys()].map((findingId) => [findingId, { findingId }]),
    );
    for (const label of labels) currentLabels.set(label.findingId, label);
    const author = this.#resolveAuthor(attribution.author as Author);
    const rows = [...currentLabels.values()].flatMap((label) =>
      buildUpdateRows(label, storedRows.get(label.findingId), { ...attribution, author }, this.#getHistory(label)),
    );
    for (const row of rows) this.#histories.set(row.findingId, [...this.#getHistory(row), row]);
    if (rows.length > 0) this.#dataset.addLabels(rows, computeBatchName(rows));
    this.#indexRows(rows);
    return rows.length;
  }

  hasComment(comment: Comment): boolean {
    return this.#rowsByComment.has(getCommentFragment(comment.html_url));
  }

  /** One row of each comment that still sets a label. */
  listActiveRows(): TriageRow[] {
    return [...this.#rowsByComment.values()].flatMap((rows) => [...rows.values()].find(hasLabelValue) ?? []);
  }

  /** Stores the `labels` that differ from the comment's stored rows. Returns the number of rows written. */
  recordLabels(comment: Comment, labels: readonly ReplyLabel[]): number {
    // An edit of a collected comment is dated by the edit. A comment that is collected for the first time, by its creation.
    const at = new Date(this.hasComment(comment) ? comment.updated_at : comment.created_at).toISOString();
    return this.#writeRows(labels, {
      author: { id: String(comment.user?.login), kind: 'human' },
      at,
      source: comment.html_url,
    });
  }

  /** Retracts every label of the comment that is the `source` of this row. */
  recordDeletion({ author, at, source }: TriageRow): number {
    return this.#writeRows([], { author, at, source });
  }
}

/** GitHub does not list deletions. To detect them, comments of up to this age are read again. */
const DELETION_WINDOW_MS = 30 * DAY_MS;

/** reviewset's own comments quote the commands, and may be posted with a user's token. */
function isHumanReply({ body = '', user }: Comment): boolean {
  return user !== null && user.type !== 'Bot' && !parseSummaryMarker(body) && !parseThreadMarker(body);
}

/** The returned function collects the replies updated since `startTime`, and returns the time of the last one processed. */
export function createReplyCollector(
  context: CollectContext,
  state: CollectedState,
  commentAuthors: readonly string[],
) {
  const { repository, result } = context;
  const runsByPullRequest = groupBy(state.runs, ({ pullRequest }) => pullRequest);
  const trustedLogins = commentAuthors.map((login) => login.toLowerCase());
  const writeAccessByLogin = new Map<string, boolean>();
  /** By comment id: the finding id in its marker and its author, or null if it has no thread marker. */
  const threads = new Map<number, { findingId: string; login: string } | null>();
  const runIds = new Set(state.runs.map(({ runId }) => runId));
  const store = new ReplyLabelStore(context.dataset);

  function cacheThread(id: number, firstComment: Comment | null): void {
    const marker = parseThreadMarker(firstComment?.body ?? '');
    threads.set(id, marker && { findingId: marker.findingId, login: firstComment?.user?.login ?? '' });
  }

  async function fetchThreadFindingId(id: number, findingIds: readonly string[]): Promise<string | null> {
    if (!threads.has(id)) cacheThread(id, await fetchComment(repository, 'threads', id));
    const thread = threads.get(id);
    if (!thread) return null;
    if (!trustedLogins.includes(thread.login.toLowerCase())) {
      throw new InputError(`its thread was started by ${thread.login}, who is not in \`comment-authors\``);
    }
    if (!findingIds.includes(thread.findingId))
      throw new UnknownFindingError("its thread's run has not been collected");
    return thread.findingId;
  }

  async function importReply(comment: Comment): Promise<void> {
    if (!isHumanReply(comment) || !comment.html_url.includes('/pull/')) return;
    const commands = parseReplyCommands(comment.body ?? '');
    if (commands.length === 0 && !store.hasComment(comment)) return;
    const login = String(comment.user?.login);
    if (!writeAccessByLogin.has(login)) writeAccessByLogin.set(login, await hasWriteAccess(repository, login));
    if (!writeAccessByLogin.get(login)) throw new InputError(`${login} has no write access`);
    const findingIds = (runsByPullRequest.get(getPullRequestNumber(comment)) ?? []).flatMap(listFindingIds);
    const threadFindingId = comment.in_reply_to_id
      ? await fetchThreadFindingId(comment.in_reply_to_id, findingIds)
      : null;
    result.labels += store.recordLabels(comment, resolveReplyLabels(commands, { findingIds, threadFindingId }));
  }

  return async (kind: CommentKind, startTime: number): Promise<number> => {
    const activeRows = store
      .listActiveRows()
      .filter((row) => parseCommentId(kind, row.source) && runIds.has(extractRunId(row.findingId)))
      .filter(({ at }) => parseTimestamp(at) >= startTime - DELETION_WINDOW_MS);
    const unlistedRows = new Map(activeRows.map((row) => [Number(parseCommentId(kind, row.source)), row]));
    const listStartTime = activeRows.reduce(
      (earliest, { at }) => Math.min(earliest, parseTimestamp(at) - 1000),
      startTime,
    );
    let processedUntil = 0;
    let isWaitingForRun = false;
    try {
      for await (const comments of listCommentPages(repository, kind, listStartTime)) {
        if (kind === 'threads') for (const comment of comments) cacheThread(comment.id, comment);
        for (const comment of comments) {
          unlistedRows.delete(comment.id);
          if (parseTimestamp(comment.updated_at) < startTime) continue;
          await importReply(comment).catch((error) => {
            if (!(error instanceof InputError)) throw error;
            if (error instanceof UnknownFindingError && state.pendingArtifacts.length > 0) isWaitingForRun = true;
            else result.ignoredReplies.push(`${comment.html_url} was ignored: ${error.message}.`);
          });
          if (!isWaitingForRun) processedUntil = parseTimestamp(comment.updated_at);
        }
      }
      for (const [id, row] of unlistedRows)
        if (!(await fetchComment(repository, kind, id))) result.labels += store.recordDeletion(row);
    } catch (error) {
      recordFailure(context, error);
    }
    return processedUntil;
  };
}
