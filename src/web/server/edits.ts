import { buildNewDefect, findInvalidLink, isGeneratedDefectId } from '../../labels/defects.ts';
import { buildDefectRow, buildDefectUndoRow, buildLabelRows } from '../../labels/edits.ts';
import {
  filterRowsByAuthor,
  getAuthorLabel,
  getLatestRowPerAuthor,
  LABEL_FIELDS,
  resolveLabel,
} from '../../labels/label.ts';
import type { LabelledFinding } from '../../labels/resolve.ts';
import { computeSha256 } from '../../records/ids.ts';
import type { Author, Defect, TriageRow } from '../../records/types.ts';
import { groupBy } from '../../util/collections.ts';
import { InputError } from '../../util/errors.ts';
import { toSingleLine, truncateText } from '../../util/text.ts';
import { isConcealed } from './change-view.ts';
import { computeOpaqueId, type FindingPage } from './finding-page.ts';
import type { Filter, LabelEdit } from './protocol.ts';
import type { EditRows, TriageSession } from './session.ts';

/**
 * Copies the first finding's text and location, but not its model-assigned severity. The id is derived from the group,
 * so that two authors who confirm it independently agree after a sync.
 */
function buildGroupDefect(group: readonly LabelledFinding[], { change }: FindingPage, session: TriageSession): Defect {
  const { path, line, title, explanation } = (group[0] as LabelledFinding).finding;
  const headline = title ?? (truncateText(toSingleLine(explanation), 100) || null);
  const details = { path, line, title: headline, description: explanation, severity: null };
  const defect = buildNewDefect(change, { ...details, origin: 'reviewer' }, session.settings.author);
  const [oldest = ''] = group.map(({ finding }) => finding.findingId).sort();
  const defectId = `d-${computeSha256(`defect ${oldest}`).slice(0, 12)}`;
  const { active, getCanonicalId } = session.dataset.defects;
  return active.has(getCanonicalId(defectId)) ? defect : { ...defect, defectId };
}

/** Builds withdrawal rows for the group defects whose last link `rows` remove. */
function withdrawOrphanedDefects(
  rows: readonly TriageRow[],
  { change }: FindingPage,
  session: TriageSession,
): Defect[] {
  if (!rows.some((row) => row.defectIds !== undefined)) return [];
  const { defects } = session.dataset;
  const { author } = session.settings;
  const findings = change.runs.flatMap((member) => member.findings);
  const added = groupBy(rows, ({ findingId }) => findingId);
  const getLinkedIds = (labelRows: readonly TriageRow[]): string[] =>
    getLatestRowPerAuthor(labelRows, 'defectIds').flatMap((row) => row.defectIds?.map(defects.getCanonicalId) ?? []);
  const labelled = findings.filter(({ finding, label }) => label.rows.length > 0 || added.has(finding.findingId));
  const before = new Set(labelled.flatMap(({ label }) => getLinkedIds(label.rows)));
  const after = new Set(
    labelled.flatMap(({ finding, label }) => getLinkedIds(label.rows.concat(added.get(finding.findingId) ?? []))),
  );
  return defects
    .listInChange(change)
    .filter(({ defectId }) => before.has(defectId) && !after.has(defectId))
    .filter((defect) => defect.origin === 'reviewer')
    .filter(({ description }) => findings.some(({ finding }) => finding.explanation === description))
    .map((defect) => buildDefectUndoRow(defect, defects, author));
}

function findByOpaqueIds({ findings }: FindingPage, ids: readonly string[]): LabelledFinding[] {
  const byId = new Map(findings.map((labelled) => [computeOpaqueId(labelled.finding.findingId), labelled]));
  return [...new Set(ids)].map((id) => {
    const labelled = byId.get(id);
    if (!labelled) throw new InputError('That finding is no longer in this change. Reload the page.');
    return labelled;
  });
}

/** Resolves `sameAs` to defect ids, creating a defect if there are none. `unlinked` are the targets with no link. */
function resolveLinks(
  session: TriageSession,
  page: FindingPage,
  selected: LabelledFinding[],
  sameAs: NonNullable<LabelEdit['sameAs']>,
  filter: Filter,
) {
  if (findInvalidLink(sameAs.defectIds, page.change, session.dataset.defects))
    throw new InputError('That defect is no longer active. Reload the page.');
  const targets = findByOpaqueIds(page, sameAs.findings);
  const isLinkable = (id: string): boolean =>
    !isGeneratedDefectId(id) || !findInvalidLink([id], page.change, session.dataset.defects);
  const getLinkedIds = ({ label }: LabelledFinding): string[] => label.defectIds?.filter(isLinkable) ?? [];
  // A link that the author cannot see is adopted only if it joins the same findings: the two labellers agree.
  const isAgreed = new Set(targets.map((target) => getLinkedIds(target).join())).size === 1;
  const visible = targets.filter((target) => isAgreed || !isConcealed(target, filter, session));
  const named = [...new Set([...sameAs.defectIds, ...(visible.map(getLinkedIds).find((ids) => ids.length > 0) ?? [])])];
  const defects = named.length === 0 ? [buildGroupDefect([...targets, ...selected], page, session)] : [];
  const defectIds = [...named, ...defects.map(({ defectId }) => defectId)];
  return { defects, defectIds, unlinked: targets.filter((target) => getLinkedIds(target).length === 0) };
}

/** Clears the author's `defectIds` when `fields` sets a validity other than TRUE. */
function clearStaleLink(fields: LabelEdit['fields'], { label }: LabelledFinding, author: Author): LabelEdit['fields'] {
  const isNotTrue = fields.validity !== undefined && fields.validity !== 'TRUE';
  return isNotTrue && getAuthorLabel(author, label.rows).defectIds ? { ...fields, defectIds: null } : fields;
}

function buildRow({ finding }: LabelledFinding, fields: LabelEdit['fields']): TriageRow {
  return { ...fields, findingId: finding.findingId };
}

function expandLabelEdit(session: TriageSession, page: FindingPage, edit: LabelEdit, filter: Filter): EditRows {
  const { fields, sameAs } = edit;
  const { author } = session.settings;
  const selected = findByOpaqueIds(page, edit.findings);
  if (!sameAs) {
    const triage = selected.map((finding) => buildRow(finding, clearStaleLink(fields, finding, author)));
    return { triage, defects: [] };
  }
  const { defects, defectIds, unlinked } = resolveLinks(session, page, selected, sameAs, filter);
  const targets = unlinked.filter((finding) => !selected.includes(finding));
  const triage = [
    ...selected.map((finding) => buildRow(finding, { ...fields, defectIds })),
    ...targets.map((finding) => buildRow(finding, { defectIds: defectIds.slice(0, 1) })),
  ];
  return { triage, defects };
}

function addRowMetadata({ dataset, settings }: TriageSession, edits: readonly TriageRow[]): TriageRow[] {
  return buildLabelRows(edits, (findingId) => dataset.rowsByFinding.get(findingId), settings.author);
}

export function buildEditRows(session: TriageSession, page: FindingPage, edit: LabelEdit, filter: Filter): EditRows {
  const rows = expandLabelEdit(session, page, edit, filter);
  const triage = addRowMetadata(session, rows.triage);
  const created = rows.defects.map((defect) =>
    buildDefectRow(defect, session.dataset.defects, session.settings.author),
  );
  return { triage, defects: [...created, ...withdrawOrphanedDefects(triage, page, session)] };
}

/** Builds one row per field, since each previous value has its own `evidence` and `settles`. */
function buildRestoringRows(row: TriageRow, earlier: readonly TriageRow[]): TriageRow[] {
  const { findingId } = row;
  const restored = LABEL_FIELDS.filter((field) => field in row).map((field): TriageRow => {
    const [before] = getLatestRowPerAuthor(earlier, field);
    return {
      findingId,
      [field]: before?.[field] ?? null,
      settles: before?.settles ?? false,
      ...(before?.action === 'FIXED' && field === 'action' && { evidence: before.evidence }),
    };
  });
  const touchesEvidence = [row, ...restored].some(({ evidence }) => evidence !== undefined);
  return touchesEvidence
    ? [...restored, { findingId, evidence: getAuthorLabel(row.author, earlier).evidence }]
    : restored;
}

/** Builds the rows that revert an edit, without author or timestamp. Call it before the edit is stored. */
export function buildInverseRows({ dataset, settings }: TriageSession, { triage, defects }: EditRows): EditRows {
  const getOwnRows = ({ findingId }: TriageRow): TriageRow[] =>
    filterRowsByAuthor(settings.author, resolveLabel(dataset.rowsByFinding.get(findingId) ?? [], dataset.defects).rows);
  return {
    triage: triage.flatMap((row) => buildRestoringRows(row, getOwnRows(row))),
    defects: defects.map((defect) => ({ ...defect, withdrawn: !defect.withdrawn })),
  };
}

/**
 * Adds author and timestamp to the result of `buildInverseRows`. A defect stays active while any finding links to it.
 */
export function buildUndoRows(session: TriageSession, page: FindingPage, inverseRows: EditRows): EditRows {
  const { dataset, settings } = session;
  const triage = addRowMetadata(session, inverseRows.triage);
  const reverted = inverseRows.defects.map(({ withdrawn, ...defect }) =>
    (withdrawn ? buildDefectUndoRow : buildDefectRow)(defect, dataset.defects, settings.author),
  );
  const orphaned = withdrawOrphanedDefects(triage, page, session).filter(
    ({ defectId }) => !reverted.some((defect) => defect.defectId === defectId),
  );
  return { triage, defects: [...reverted, ...orphaned] };
}

interface UndoEntry {
  changeId: string;
  storedRows: EditRows;
  /** Rows that restore the previous values, without author or timestamp. */
  inverseRows: EditRows;
  /** The author's rows on the edited findings, just after the edit. */
  knownRowKeys: ReadonlySet<string>;
}

const getRowKey = ({ findingId, at }: TriageRow): string => `${findingId} ${at}`;

function hasCommonField(row: TriageRow, other: TriageRow): boolean {
  return [...LABEL_FIELDS, 'evidence'].some((field) => field in row && field in other);
}

/** One undo stack per browser tab. */
export class UndoHistory {
  readonly #session: TriageSession;
  readonly #stacks = new Map<string | undefined, UndoEntry[]>();
  /** Rows of undone edits and of their undos, which cancel out. */
  readonly #cancelledRowKeys = new Set<string>();

  constructor(session: TriageSession) {
    this.#session = session;
  }

  #getOwnRows({ findingId }: TriageRow): TriageRow[] {
    const { settings, dataset } = this.#session;
    return filterRowsByAuthor(settings.author, dataset.rowsByFinding.get(findingId) ?? []);
  }

  getStack(tabId: string | undefined): UndoEntry[] {
    const stack = this.#stacks.get(tabId) ?? [];
    this.#stacks.set(tabId, stack);
    return stack;
  }

  recordEdit(tabId: string | undefined, edit: Omit<UndoEntry, 'knownRowKeys'>): void {
    const knownRowKeys = new Set(edit.storedRows.triage.flatMap((row) => this.#getOwnRows(row)).map(getRowKey));
    this.getStack(tabId).push({ ...edit, knownRowKeys });
  }

  recordUndo({ storedRows }: UndoEntry, undoRows: EditRows): void {
    for (const row of [...storedRows.triage, ...undoRows.triage]) this.#cancelledRowKeys.add(getRowKey(row));
  }

  /** Whether undoing `entry` would erase a label that the author gave later, in another tab or process. */
  isSuperseded({ inverseRows, knownRowKeys }: UndoEntry): boolean {
    const isNew = (key: string): boolean => !knownRowKeys.has(key) && !this.#cancelledRowKeys.has(key);
    return inverseRows.triage.some((inverse) =>
      this.#getOwnRows(inverse).some((row) => isNew(getRowKey(row)) && hasCommonField(row, inverse)),
    );
  }
}
