import { DEFAULT_METRIC, METRICS } from '../../evaluation/metrics.ts';
import { projectFinding } from '../../evaluation/projections.ts';
import { createCommandFormatter } from '../../evaluation/render/command-line.ts';
import { createSuspectFinder, findSuspectedDuplicates } from '../../evaluation/suspected-duplicates.ts';
import type { Defects } from '../../labels/defects.ts';
import { getAuthorLabel, getLabelState, type Label } from '../../labels/label.ts';
import type { LabelledFinding } from '../../labels/resolve.ts';
import { computeFindingReference } from '../../records/ids.ts';
import type { Author, Defect, Finding } from '../../records/types.ts';
import { toSingleLine } from '../../util/text.ts';
import { type FindingPage, getDuplicateGroups } from './finding-page.ts';
import type { Filter, LabelStateCounts, QueuedChange, SamplingStatus } from './protocol.ts';
import type { TriageSession, TriageSettings } from './session.ts';

/** A link, or an empty `defectIds`, answers only for the defects that were recorded before it. */
function hasUncheckedDefect(
  { label, defectKeys }: LabelledFinding,
  independent: readonly Defect[],
  defects: Defects,
): boolean {
  if (independent.some(({ defectId }) => defectKeys.includes(defectId))) return false;
  const answer = label.defectIds && label.rows.findLast((row) => row.defectIds);
  return independent.some(({ defectId }) => {
    const recordedAt = Date.parse(defects.getRows(defectId)[0]?.at ?? '');
    // No answer could follow a timestamp in the future.
    return !answer || (recordedAt > Date.parse(answer.at ?? '') && recordedAt <= Date.now());
  });
}

function hasUncheckedDuplicate({ label, defectKeys }: LabelledFinding, group: readonly LabelledFinding[]): boolean {
  const isSeparate = (other: LabelledFinding): boolean => !other.defectKeys.some((key) => defectKeys.includes(key));
  return label.defectIds === null && group.some((other) => other.label.validity === 'TRUE' && isSeparate(other));
}

/**
 * TRUE findings whose relation to a known defect or likely duplicate is unconfirmed, each with the findings that a
 * report suspects it of duplicating.
 */
type LinkQuestions = Map<LabelledFinding, LabelledFinding[]>;

const questionsByPage = new WeakMap<FindingPage, LinkQuestions>();

/** Reports suspect duplicates at a lower similarity than the page groups them, and only an answer narrows the bounds. */
function findReportedSuspects(runFindings: readonly LabelledFinding[]): LinkQuestions {
  const confirmed = runFindings.filter(({ defectKeys }) => defectKeys.length > 0);
  const facts = confirmed.map((labelled) => ({ ...labelled, finding: projectFinding(labelled.finding) }));
  const duplicateKeys = findSuspectedDuplicates(facts);
  const questions: LinkQuestions = new Map();
  if (duplicateKeys.size === 0) return questions;
  const findSuspects = createSuspectFinder(facts);
  confirmed.forEach((finding, index) => {
    if (!duplicateKeys.has(finding.defectKeys[0] as string)) return;
    questions.set(
      finding,
      findSuspects(index).map((suspectIndex) => confirmed[suspectIndex] as LabelledFinding),
    );
  });
  return questions;
}

/** Disputed links are left out: they are in the Disputed filter. */
function findLinkQuestions(page: FindingPage, defects: Defects): LinkQuestions {
  const confirmed = page.findings.filter(
    ({ label }) => label.validity === 'TRUE' && !label.disputed.includes('defectIds'),
  );
  const independent = defects.listInChange(page.change).filter(({ origin }) => origin === 'independent');
  const questions: LinkQuestions = new Map();
  for (const finding of confirmed) if (hasUncheckedDefect(finding, independent, defects)) questions.set(finding, []);
  for (const { findings } of page.change.runs) {
    for (const [finding, suspects] of findReportedSuspects(findings)) {
      if (confirmed.includes(finding)) questions.set(finding, suspects);
    }
  }
  // The matcher is slow, so it runs only where its result can matter.
  if (confirmed.length < 2 || confirmed.every((finding) => finding.label.defectIds || questions.has(finding))) {
    return questions;
  }
  for (const group of getDuplicateGroups(page)) {
    for (const finding of group) {
      if (questions.has(finding) || !confirmed.includes(finding)) continue;
      if (hasUncheckedDuplicate(finding, group)) questions.set(finding, []);
    }
  }
  return questions;
}

export function getLinkQuestions(page: FindingPage, defects: Defects): LinkQuestions {
  const questions = questionsByPage.get(page) ?? findLinkQuestions(page, defects);
  questionsByPage.set(page, questions);
  return questions;
}

/** Call it when the labels or defects of `part` have changed. */
export function invalidateLinkQuestions(page: FindingPage): void {
  questionsByPage.delete(page);
}

function isInView(view: Filter['view'], label: Label, author: Author): boolean {
  if (view === 'all') return true;
  if (view === 'disputed') return label.disputed.length > 0;
  if (view === 'unlabelledByMe') return getAuthorLabel(author, label.rows).validity === null;
  return getLabelState(label) === (view === 'open' ? 'pending' : view);
}

/** Searches visible fields only, so that a search cannot reveal the reviewer. */
function containsTerm({ findingId, path, category, title, explanation, evidence }: Finding, term: string): boolean {
  if (term.length === 7 && computeFindingReference(findingId) === term) return true;
  return [path, category, title, explanation, evidence].some((text) => text?.toLowerCase().includes(term));
}

/** The terms of `search` that do not occur in the page title. */
function getSearchTerms({ title }: FindingPage, search: string): string[] {
  const terms = search.toLowerCase().split(/\s+/).filter(Boolean);
  return terms.filter((term) => !title.toLowerCase().includes(term));
}

/** Whether the "To label" view leaves `labelled` to a later batch, or does not need it. */
export function isDeferred({ finding, label }: LabelledFinding, { batch, settings }: TriageSession): boolean {
  if (batch.isExhaustive || batch.findingIds.has(finding.findingId)) return false;
  return settings.reviewers !== null || getLabelState(label) === 'pending';
}

/** Whether the metric needs a severity for the defect of `labelled`, and nobody has given one. */
export function needsRating(labelled: LabelledFinding, page: FindingPage, session: TriageSession): boolean {
  if (!METRICS[session.settings.metric].unknownKinds.includes('ratings')) return false;
  const isRated = (key: string): boolean =>
    Boolean(session.dataset.defects.active.get(key)?.severity) ||
    page.findings.some(
      ({ defectKeys, label }) => defectKeys.includes(key) && (label.severity || label.disputed.includes('severity')),
    );
  return !labelled.defectKeys.every(isRated);
}

/** A search reaches the findings outside the batch too. */
export const isBatchView = ({ view, search }: Filter): boolean => view === 'open' && search.trim() === '';

export function createFindingFilter(
  page: FindingPage,
  filter: Filter,
  session: TriageSession,
): (finding: LabelledFinding) => boolean {
  const terms = getSearchTerms(page, filter.search);
  const hasQuestion = (labelled: LabelledFinding): boolean =>
    getLinkQuestions(page, session.dataset.defects).has(labelled) || needsRating(labelled, page, session);
  return (labelled) =>
    !(isBatchView(filter) && isDeferred(labelled, session)) &&
    (isInView(filter.view, labelled.label, session.settings.author) ||
      (filter.view === 'open' && hasQuestion(labelled))) &&
    terms.every((term) => containsTerm(labelled.finding, term));
}

/** The ids of the findings that "To label" shows. */
function listOpenFindingIds(session: TriageSession): Set<string> {
  const filter: Filter = { view: 'open', search: '' };
  const findings = [...session.pages.values()].flatMap((page) =>
    page.findings.filter(createFindingFilter(page, filter, session)),
  );
  return new Set(findings.map(({ finding }) => finding.findingId));
}

/** The command that prints the result of the question that the session labels for. */
export function formatResultCommand({ reviewers, metric, dataset, filter }: TriageSettings): string {
  const words = reviewers ? ['compare', reviewers.a, reviewers.b] : ['report'];
  return createCommandFormatter(dataset, filter)(words, { metric: metric === DEFAULT_METRIC ? null : metric });
}

/** The result never names the winner. */
export function getSamplingStatus(session: TriageSession): SamplingStatus | null {
  const { batch, settings } = session;
  if (batch.isExhaustive) return null;
  const openIds = listOpenFindingIds(session);
  const openDecisionCount = batch.decisions.filter(({ findingIds }) => findingIds.some((id) => openIds.has(id))).length;
  return {
    isComparison: settings.reviewers !== null,
    hasVerdict: batch.hasVerdict,
    remainingDecisionCount: openDecisionCount + batch.laterDecisionCount,
    resultCommand: formatResultCommand(settings),
  };
}

export function countSecondOpinions({ pages, settings }: TriageSession): number {
  const isLabelledByOthers = ({ label }: LabelledFinding): boolean =>
    !label.inherited && getLabelState(label) !== 'pending' && isInView('unlabelledByMe', label, settings.author);
  return [...pages.values()].reduce((count, { findings }) => count + findings.filter(isLabelledByOthers).length, 0);
}

export function buildQueuedChange(session: TriageSession, id: string, filter: Filter): QueuedChange {
  const page = session.getPage(id);
  const matching = page.findings.filter(createFindingFilter(page, filter, session)).length;
  return { id, title: toSingleLine(page.title), matching };
}

/** The view `all` includes changes without findings, so that a missed defect can be recorded for them. */
export function listQueuedChanges(session: TriageSession, filter: Filter): QueuedChange[] {
  const isListedWithoutMatches = (id: string): boolean =>
    filter.view === 'all' && getSearchTerms(session.getPage(id), filter.search).length === 0;
  return Array.from(session.pages.keys(), (id) => buildQueuedChange(session, id, filter)).filter(
    ({ id, matching }) => matching > 0 || isListedWithoutMatches(id),
  );
}

export function countLabelStates(session: TriageSession): LabelStateCounts {
  const progress = { true: 0, false: 0, uncertain: 0, disputed: 0, pending: 0 };
  for (const { findings } of session.pages.values()) {
    for (const { label } of findings) progress[getLabelState(label)]++;
  }
  return progress;
}

export function countLinkQuestions({ pages: parts, dataset }: TriageSession): number {
  let questionCount = 0;
  for (const page of parts.values()) questionCount += getLinkQuestions(page, dataset.defects).size;
  return questionCount;
}
