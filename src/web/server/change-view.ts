import { buildCodeUrl, getChangeDetails, parseWebUrl } from '../../evaluation/links.ts';
import {
  type AuthorLabel,
  filterRowsByAuthor,
  getAuthorKey,
  getAuthorLabel,
  getLabelState,
  LABEL_FIELDS,
  type Label,
  resolveLabel,
} from '../../labels/label.ts';
import type { LabelledFinding } from '../../labels/resolve.ts';
import { linkToDefects } from '../../matching/index.ts';
import { computeFindingReference } from '../../records/ids.ts';
import type { Author, Defect, Finding } from '../../records/types.ts';
import { groupBy } from '../../util/collections.ts';
import { replaceControlCharacters, toSingleLine } from '../../util/text.ts';
import { buildSignalsView, listVisiblePredictions } from './evidence.ts';
import { type FindingPage, getDuplicateGroups, type LayoutEntry, type PageLayout } from './finding-page.ts';
import type { AttributedLabel, ChangeView, DefectView, Filter, FindingView } from './protocol.ts';
import {
  buildQueuedChange,
  createFindingFilter,
  getLinkQuestions,
  isBatchView,
  isDeferred,
  needsRating,
} from './queue.ts';
import type { TriageSession } from './session.ts';

export function isConcealed({ label }: LabelledFinding, filter: Filter, session: TriageSession): boolean {
  return filter.view === 'unlabelledByMe' && getAuthorLabel(session.settings.author, label.rows).validity === null;
}

/** For a concealed finding, the label that the author's own rows resolve to. */
function getVisibleLabel(finding: LabelledFinding, filter: Filter, session: TriageSession): Label {
  if (!isConcealed(finding, filter, session)) return finding.label;
  return resolveLabel(filterRowsByAuthor(session.settings.author, finding.label.rows), session.dataset.defects);
}

/** Hides other authors' defects of origin `reviewer` while any finding is concealed, since they imply a TRUE label. */
function getVisibleDefects(page: FindingPage, filter: Filter, session: TriageSession): readonly Defect[] {
  const { author } = session.settings;
  const { listInChange, getCanonicalId } = session.dataset.defects;
  const defects = listInChange(page.change);
  if (!page.findings.some((finding) => isConcealed(finding, filter, session))) return defects;
  const ownLinks = new Set(
    page.findings.flatMap(({ label }) => getAuthorLabel(author, label.rows).defectIds ?? []).map(getCanonicalId),
  );
  return defects.filter(
    (defect) =>
      defect.origin === 'independent' ||
      ownLinks.has(defect.defectId) ||
      getAuthorKey(defect) === getAuthorKey({ author }),
  );
}

const sanitizeLine = (text: string | null): string | null => text && toSingleLine(text);
const sanitizeText = (text: string | null): string | null => text && replaceControlCharacters(text);

function getSanitizedLabel(author: Author | undefined, rows: Label['rows']): AuthorLabel {
  const authorLabel = getAuthorLabel(author, rows);
  return { ...authorLabel, evidence: replaceControlCharacters(authorLabel.evidence) };
}

function listOtherLabels(currentAuthor: Author, { rows }: Label): AttributedLabel[] {
  const byAuthor = groupBy(rows, getAuthorKey);
  byAuthor.delete(getAuthorKey({ author: currentAuthor }));
  return Array.from(byAuthor.values(), (own) => {
    const author = own.at(-1)?.author;
    return { ...getSanitizedLabel(author, own), author: sanitizeLine(author?.id ?? null) };
  }).filter((label) => label.evidence || LABEL_FIELDS.some((field) => label[field]));
}

/** Uses an allowlist, so that fields added to `Finding` later cannot leak to the client. */
function pickFindingFields({ findingId, path, line, category, title, explanation, evidence }: Finding) {
  return {
    reference: computeFindingReference(findingId),
    path: sanitizeLine(path),
    line,
    category,
    title: sanitizeLine(title),
    explanation: replaceControlCharacters(explanation),
    evidence: sanitizeText(evidence),
  };
}

function pickLabelFields(label: Label, author: Author) {
  const { validity, action, severity, defectIds, inherited, disputed } = label;
  return {
    ...{ validity, action, severity, defectIds: defectIds && [...defectIds], inherited, disputed },
    state: getLabelState(label),
    ownLabel: getSanitizedLabel(author, label.rows),
    others: listOtherLabels(author, label),
  };
}

function pickSourceFields({ run, labelled: { finding } }: LayoutEntry): FindingView['source'] {
  return {
    reviewer: toSingleLine(run.reviewer.name),
    model: sanitizeLine(finding.model),
    severity: finding.severity,
    isNitpick: finding.source?.isNitpick ?? false,
    url: parseWebUrl(finding.source?.url),
  };
}

function buildDefectView({ defectId, path, line, title, description, origin }: Defect): DefectView {
  return {
    defectId,
    path: sanitizeLine(path),
    line,
    title: sanitizeLine(title),
    description: sanitizeText(description),
    origin,
  };
}

export function buildChangeView(
  session: TriageSession,
  id: string,
  { entries, files, diffFileCount }: PageLayout,
  filter: Filter,
): ChangeView {
  const { author, blind } = session.settings;
  const page = session.getPage(id);
  const { change } = page;
  const matchesFilter = createFindingFilter(page, filter, session);
  const defects = getVisibleDefects(page, filter, session);
  const linkQuestions = getLinkQuestions(page, session.dataset.defects);
  const reported = entries.map(({ labelled }) => labelled.finding);
  // Matched per origin: a defect that copies a finding's text would outscore every independent one.
  const matches = [...groupBy(defects, ({ origin }) => origin).values()].flatMap((sameOrigin) =>
    linkToDefects(reported, sameOrigin),
  );
  const links = groupBy(
    matches.sort((a, b) => b.score - a.score),
    ({ from }) => from,
  );
  const changeDetails = getChangeDetails(session.getEvaluatedChange(change));
  const findings = entries.map((entry): FindingView => {
    const { finding } = entry.labelled;
    const isLabelConcealed = isConcealed(entry.labelled, filter, session);
    const signals = session.evaluation.signals?.get(finding.findingId);
    const suspects = isLabelConcealed ? undefined : linkQuestions.get(entry.labelled);
    return {
      id: entry.id,
      group: entry.group,
      matches: matchesFilter(entry.labelled),
      isDeferred: isBatchView(filter) && isDeferred(entry.labelled, session),
      file: entry.file,
      codeUrl: diffFileCount > 0 ? null : buildCodeUrl(changeDetails, finding),
      ...pickFindingFields(finding),
      ...pickLabelFields(getVisibleLabel(entry.labelled, filter, session), author),
      needsLink: suspects !== undefined,
      needsRating: !isLabelConcealed && needsRating(entry.labelled, page, session),
      predictions: listVisiblePredictions(entry.labelled, getDuplicateGroups(page)[entry.group] ?? [], session),
      ...(signals && { signals: buildSignalsView(signals, blind, isLabelConcealed) }),
      suspectIds: entries
        .filter(({ labelled }) => suspects?.includes(labelled) && !isConcealed(labelled, filter, session))
        .map(({ id }) => id),
      ...(!blind && { source: pickSourceFields(entry) }),
      suggestions: (links.get(finding) ?? []).map(({ to, confident }) => ({ defectId: to.defectId, confident })),
    };
  });
  const completed = change.runs.filter(({ run }) => run.status === 'completed').length;
  const isLinkHidden = diffFileCount > 0 || (blind && reported.some(({ source }) => source));
  return {
    ...buildQueuedChange(session, id, filter),
    reviews: { completed, incomplete: change.runs.length - completed },
    files: files.map(({ path }) => toSingleLine(path)),
    diffFileCount,
    url: isLinkHidden ? null : changeDetails.changeUrl,
    findings,
    defects: defects.map(buildDefectView),
  };
}
