import { once } from 'node:events';
import { assertFilterMatched } from '../../dataset/filter.ts';
import { suggestAliases } from '../../labels/aliases.ts';
import { findOrBuildDefect } from '../../labels/edits.ts';
import { isDataLost } from '../../records/damage.ts';
import { InputError } from '../../util/errors.ts';
import type { Host } from '../../util/host.ts';
import { formatCount, toSingleLine } from '../../util/text.ts';
import { type CandidateService, createCandidateService } from './candidates.ts';
import { buildChangeView } from './change-view.ts';
import { buildEditRows, buildInverseRows, buildUndoRows, UndoHistory } from './edits.ts';
import { buildDiffRows, computeOpaqueId, createLayoutCache, type FindingPage } from './finding-page.ts';
import { servePage } from './http-server.ts';
import { createOverviewApi } from './overview.ts';
import type { Api, ChangeRequest, ChangeView, SaveResult, SessionStatus } from './protocol.ts';
import {
  countLabelStates,
  countLinkQuestions,
  countSecondOpinions,
  getSamplingStatus,
  invalidateLinkQuestions,
  listQueuedChanges,
} from './queue.ts';
import { type EditRows, TriageSession, type TriageSettings } from './session.ts';

/** Implements the client API. Each edit is built on the rows on disk, and is stored before the response is sent. */
function createApi(session: TriageSession, candidates: CandidateService, onFinish: () => void): Api {
  const { blind } = session.settings;
  const { sample = null } = session.settings.filter;
  const getLayout = createLayoutCache();
  const history = new UndoHistory(session);

  function getChangeView({ change, filter }: ChangeRequest): ChangeView {
    return buildChangeView(session, change, getLayout(session.getPage(change)), filter);
  }

  function getStatus(tabId: string | undefined): SessionStatus {
    return {
      revision: session.revision,
      progress: countLabelStates(session),
      linkQuestionCount: countLinkQuestions(session),
      canUndo: history.getStack(tabId).length > 0,
      sampling: getSamplingStatus(session),
    };
  }

  function getSuggestedAliases(): string[] {
    return suggestAliases(session.settings.author, [...session.dataset.rowsByFinding.values()].flat());
  }

  /** Calls `updateHistory` only once `rows` are on disk. */
  function storeRows(request: ChangeRequest, rows: EditRows, updateHistory: () => void): SaveResult {
    const previousRevision = session.revision;
    const { change } = session.getPage(request.change);
    session.storeRows(change, rows);
    updateHistory();
    // Changes with one head commit share their defects.
    for (const page of session.pages.values()) {
      if (page.change === change || (change.headSha && page.change.headSha === change.headSha))
        invalidateLinkQuestions(page);
    }
    const finding = rows.triage[0] ? computeOpaqueId(rows.triage[0].findingId) : null;
    return { ...getStatus(request.tabId), change: getChangeView(request), previousRevision, finding };
  }

  function applyEdit(request: ChangeRequest, buildRows: (page: FindingPage) => EditRows): SaveResult {
    session.refresh();
    const storedRows = buildRows(session.getPage(request.change));
    const inverseRows = buildInverseRows(session, storedRows);
    return storeRows(request, storedRows, () => {
      if (storedRows.triage.length + storedRows.defects.length === 0) return;
      history.recordEdit(request.tabId, { changeId: request.change, storedRows, inverseRows });
    });
  }

  return {
    ...candidates.api,
    ...createOverviewApi(session),
    revision() {
      session.refresh();
      return session.revision;
    },
    queue({ filter, tabId }) {
      session.refresh();
      session.advanceBatch();
      const changes = session.dataset.changes.length;
      return {
        ...getStatus(tabId),
        author: toSingleLine(session.settings.author.id),
        blind,
        sample: sample === null ? null : { size: Math.min(sample, changes), of: changes },
        damagedRecordCount: session.dataset.damaged.filter(isDataLost).length,
        pendingCandidateCount: candidates.countPending(),
        secondOpinionCount: countSecondOpinions(session),
        suggestedAliases: getSuggestedAliases(),
        changes: listQueuedChanges(session, filter),
      };
    },
    change: getChangeView,
    diff({ change, file }) {
      const patchFile = getLayout(session.getPage(change)).files[file];
      return patchFile ? buildDiffRows(patchFile) : [];
    },
    label: (request) => applyEdit(request, (page) => buildEditRows(session, page, request, request.filter)),
    defect: (request) =>
      applyEdit(request, ({ change }) => {
        if (!change.headSha && !change.url) {
          throw new InputError('The commit of this change is not known. Name it with `reviewset defect --head`.');
        }
        const { dataset, settings } = session;
        const { defect, isNew } = findOrBuildDefect(change, request.details, dataset.defects, settings.author);
        return { triage: [], defects: isNew ? [defect] : [] };
      }),
    undo(request) {
      session.refresh();
      const stack = history.getStack(request.tabId);
      const entry = stack.at(-1);
      if (!entry) throw new InputError('There is nothing to undo in this tab.');
      if (history.isSuperseded(entry)) {
        stack.pop();
        throw new InputError(
          'You have since edited that label in another tab or command, so it stays. The next undo reverts the edit before it.',
        );
      }
      const rows = buildUndoRows(session, session.getPage(entry.changeId), entry.inverseRows);
      return storeRows({ ...request, change: entry.changeId }, rows, () => {
        stack.pop();
        history.recordUndo(entry, rows);
      });
    },
    alias({ name }) {
      session.refresh();
      if (!getSuggestedAliases().includes(name)) {
        throw new InputError(`${JSON.stringify(name)} is not a suggested alias. Reload the page.`);
      }
      session.storage.addAlias(name, session.settings.author);
      return {};
    },
    finish() {
      onFinish();
      return {};
    },
  };
}

function notifyAliasSuggestion({ settings, dataset }: TriageSession, host: Host): void {
  const [name] = suggestAliases(settings.author, [...dataset.rowsByFinding.values()].flat());
  if (!name) return;
  // `name` comes from synced rows, so only a plain login is put into a shell command.
  const operand = /^\w[\w.-]*$/.test(name) ? name : 'NAME';
  host.notify(
    `${JSON.stringify(name)} counts as another author. If that is you, run \`reviewset alias ${operand}\` with the same --author and --dataset.`,
  );
}

function formatWorkload(session: TriageSession, candidateCount: number): string {
  const sampling = session.settings.reviewers && getSamplingStatus(session);
  const candidateText = candidateCount > 0 ? ` and ${formatCount(candidateCount, 'candidate defect')} to check` : '';
  if (sampling?.hasVerdict) return `The comparison is answered. 0 findings to label${candidateText}`;
  if (sampling)
    return `About ${formatCount(sampling.remainingDecisionCount, 'decision')} for this comparison${candidateText}`;
  const findingCount = countLabelStates(session).pending + countLinkQuestions(session);
  return `${formatCount(findingCount, 'finding')} to label${candidateText}`;
}

/** Serves the page until the user finishes or `host.signal` aborts. Returns the rows that were written. */
export async function runTriage(settings: TriageSettings, assets: string, port: number, host: Host): Promise<EditRows> {
  const session = new TriageSession(settings);
  assertFilterMatched(settings.filter, session.pages.size, settings.dataset);
  const candidates = createCandidateService(session);
  if (session.pages.size === 0 && candidates.countPending() === 0) {
    throw new InputError(
      `${settings.dataset} contains no runs. Add some with \`reviewset import github\`, \`review\`, \`collect\` or \`sync\`.`,
    );
  }
  // Throws for an unknown reviewer, so it precedes the start of the server.
  const workload = formatWorkload(session, candidates.countPending());
  notifyAliasSuggestion(session, host);
  const finish = new AbortController();
  const stopSignal = AbortSignal.any([finish.signal, host.signal]);
  // Deferred, so that the response is sent before the server closes.
  const api = createApi(session, candidates, () => setImmediate(() => finish.abort()));
  const server = await servePage(api, assets, port);
  host.notify(`${workload}, as ${settings.author.id}. Open this URL; Ctrl-C stops the server.\n${server.url}`);
  // Computes the first batch while the user opens the URL.
  getSamplingStatus(session);
  if (!stopSignal.aborted) await once(stopSignal, 'abort');
  server.close();
  return session.written;
}
