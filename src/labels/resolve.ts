// Resolves the labels of a whole dataset: drops rows by models unless they are enabled, resolves the defects
// (defects.ts) and each finding's own rows (label.ts), then propagates labels between identical findings of a change.
import { hash } from 'node:crypto';
import type { Author, Defect, Finding, MissingRun, Run, TriageRow } from '../records/types.ts';
import { groupBy } from '../util/collections.ts';
import { type Change, groupChanges, type RunRevision } from './changes.ts';
import { type Defects, isGeneratedDefectId, resolveDefects } from './defects.ts';
import { getLabelState, hasHumanValidity, isByModel, type Label, PENDING_LABEL, resolveLabel } from './label.ts';
import { listRevisionCopies, type RevisionMember } from './revisions.ts';

export type FindingCore = Pick<Finding, 'findingId'>;

export interface LabelledFinding<Projected extends FindingCore = Finding> {
  finding: Projected;
  /** A hash of the seven fields that the reviewer wrote. Findings with equal fingerprints are identical. */
  fingerprint: string;
  label: Label;
  /**
   * The distinct defects that a TRUE finding counts as; empty for any other finding. A key is a defect id, or
   * `name@headSha` for a user-defined name, or for an unlinked finding the id of the first identical finding.
   */
  defectKeys: readonly string[];
}

export interface LabelledRun<ProjectedRun extends RunRevision = Run, ProjectedFinding extends FindingCore = Finding> {
  directory: string;
  run: ProjectedRun;
  findings: LabelledFinding<ProjectedFinding>[];
}

export interface LabelledDataset<
  ProjectedRun extends RunRevision = Run,
  ProjectedFinding extends FindingCore = Finding,
> {
  runs: LabelledRun<ProjectedRun, ProjectedFinding>[];
  /** `runs`, grouped by the change that they reviewed. */
  changes: Change<LabelledRun<ProjectedRun, ProjectedFinding>>[];
  defects: Defects;
  missing: MissingRun[];
  /** The triage rows of each finding id, in the order read. The revisions of an imported run share their rows. */
  rowsByFinding: Map<string, TriageRow[]>;
  /** The triage rows by models of each finding id, whatever `modelLabels` is. Read them with predictions.ts. */
  modelRowsByFinding: Map<string, TriageRow[]>;
  /** Whether rows by models are included. */
  modelLabels: boolean;
  /** The number of triage and defect rows by models that were excluded. */
  modelRowsIgnored: number;
}

type AnyFinding = LabelledFinding<FindingCore>;

const NO_DEFECT_KEYS: readonly string[] = [];

export const isFindingId = (key: string): boolean => /:\d+$/.test(key);

function computeFingerprint({ path, line, severity, category, title, explanation, evidence }: Finding): string {
  // The lengths make the concatenation unambiguous.
  const lengths = `${path?.length} ${title?.length} ${evidence?.length}`;
  const content = `${lengths} ${line} ${severity} ${category} ${path}${title}${evidence}${explanation}`;
  return hash('sha256', content, 'base64');
}

export function createPendingFinding<Projected extends FindingCore>(
  finding: Finding,
  projected: Projected,
): LabelledFinding<Projected> {
  return {
    finding: projected,
    fingerprint: computeFingerprint(finding),
    label: PENDING_LABEL,
    defectKeys: NO_DEFECT_KEYS,
  };
}

const isPending = ({ label }: AnyFinding): boolean => getLabelState(label) === 'pending';

/**
 * Gives the other findings the validity of the labelled ones, or a dispute if those disagree. If a human labelled any
 * of them, a finding that only models labelled inherits too.
 */
function propagateValidity(identicalFindings: readonly AnyFinding[]): void {
  if (identicalFindings.length < 2) return;
  const labelled = identicalFindings.filter((finding) => !isPending(finding));
  const humanLabelled = labelled.filter(({ label }) => hasHumanValidity(label));
  const sources = new Set(humanLabelled.length > 0 ? humanLabelled : labelled);
  const validities = Array.from(sources, ({ label }) => label.validity);
  const [first] = validities;
  if (first === undefined) return;
  const validity = validities.every((other) => other === first) ? first : null;
  for (const finding of identicalFindings.filter((candidate) => !sources.has(candidate))) {
    const otherDisputes = finding.label.disputed.filter((field) => field !== 'validity');
    const disputed = validity ? otherDisputes : [...otherDisputes, 'validity' as const];
    finding.label = { ...finding.label, validity, disputed, inherited: true };
  }
}

function getConfirmedLinks({ label }: AnyFinding): readonly string[] | null {
  return label.validity === 'TRUE' && label.defectIds?.length ? label.defectIds : null;
}

/** A TRUE finding uses its own links, else those of an identical finding, else the first identical finding's id. */
function assignDefectKeys(identicalFindings: readonly AnyFinding[], getDefectKey: (defectId: string) => string): void {
  const source = identicalFindings.find(getConfirmedLinks) ?? (identicalFindings[0] as AnyFinding);
  for (const finding of identicalFindings) {
    const links = getConfirmedLinks(finding) ?? getConfirmedLinks(source);
    const isTrue = finding.label.validity === 'TRUE';
    finding.defectKeys = isTrue ? (links?.map(getDefectKey) ?? [source.finding.findingId]) : NO_DEFECT_KEYS;
  }
}

type ChangeMember = RevisionMember & { findings: readonly AnyFinding[] };

/** Gives each finding of an imported run the rows of its copies in all revisions of that run. Idempotent. */
function shareRevisionRows(members: readonly ChangeMember[], rowsByFinding: Map<string, TriageRow[]>): void {
  for (const findingIds of listRevisionCopies(members)) {
    const rows = [...new Set(findingIds.flatMap((findingId) => rowsByFinding.get(findingId) ?? []))];
    if (rows.length > 0) for (const findingId of findingIds) rowsByFinding.set(findingId, rows);
  }
}

/** Sets `label` and `defectKeys` on every finding of `change`. Call it again after adding rows. */
export function resolveChangeLabels(
  change: Change<ChangeMember>,
  rowsByFinding: Map<string, TriageRow[]>,
  defects: Defects,
): void {
  // A user-defined name, such as "1", is scoped to the head commit.
  const getDefectKey = (defectId: string): string =>
    isGeneratedDefectId(defectId) || defects.active.has(defectId) || isFindingId(defectId)
      ? defectId
      : `${defectId}@${change.headSha ?? change.key}`;
  const findings = change.runs.flatMap((run) => run.findings);
  shareRevisionRows(change.runs, rowsByFinding);
  for (const labelled of findings) {
    const rows = rowsByFinding.get(labelled.finding.findingId);
    labelled.label = rows ? resolveLabel(rows, defects) : PENDING_LABEL;
  }
  for (const identicalFindings of groupBy(findings, ({ fingerprint }) => fingerprint).values()) {
    propagateValidity(identicalFindings);
    assignDefectKeys(identicalFindings, getDefectKey);
  }
}

export function resolveDatasetLabels<ProjectedRun extends RunRevision, ProjectedFinding extends FindingCore>(
  runs: LabelledRun<ProjectedRun, ProjectedFinding>[],
  rows: { triage: readonly TriageRow[]; defects: readonly Defect[]; missing: MissingRun[] },
  modelLabels: boolean,
): LabelledDataset<ProjectedRun, ProjectedFinding> {
  const isIncluded = (row: { author?: Author }): boolean => modelLabels || !isByModel(row);
  const triageRows = rows.triage.filter(isIncluded);
  const defectRows = rows.defects.filter(isIncluded);
  const modelRowsIgnored = rows.triage.length - triageRows.length + rows.defects.length - defectRows.length;
  const rowsByFinding = groupBy(triageRows, (row) => row.findingId);
  const defects = resolveDefects(defectRows, () => triageRows);
  const changes = groupChanges(runs);
  for (const change of changes) resolveChangeLabels(change, rowsByFinding, defects);
  const modelRowsByFinding = groupBy(rows.triage.filter(isByModel), (row) => row.findingId);
  if (modelRowsByFinding.size > 0) for (const change of changes) shareRevisionRows(change.runs, modelRowsByFinding);
  const { missing } = rows;
  return { runs, changes, defects, missing, rowsByFinding, modelRowsByFinding, modelLabels, modelRowsIgnored };
}
