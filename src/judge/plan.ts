// Selects the findings that a judge has not predicted, and groups them into requests. Never reads a human label.
import { assertFilterMatched, type RunFilter, selectChanges } from '../dataset/filter.ts';
import { type Dataset, readIntactFindings, readRunPatch } from '../dataset/index.ts';
import { type PatchFile, parsePatch } from '../diff/patch.ts';
import { type Change, getRunRevision } from '../labels/changes.ts';
import type { Defects } from '../labels/defects.ts';
import { listPredictions, type PredictionSource } from '../labels/predictions.ts';
import type { LabelledRun } from '../labels/resolve.ts';
import { computeSha256 } from '../records/ids.ts';
import type { Defect, Finding, Run } from '../records/types.ts';
import type { CommitRange } from '../suite/suite-file.ts';
import { groupBy } from '../util/collections.ts';
import { buildUserPrompt, MAX_FINDINGS_PER_REQUEST, type PromptItems } from './prompt.ts';
import type { PredictionEdit } from './response.ts';

/** The limit on each of `otherFindings` and `knownDefects`. */
const MAX_REFERENCE_COUNT = 60;
/** A shorter reviewer name would match unrelated words. */
const MIN_MASKED_NAME_LENGTH = 4;

function projectRun(run: Run) {
  const {
    reviewer: { name, configKey },
    startedAt,
    findingCount,
    patchSha256,
  } = run;
  return { ...getRunRevision(run), reviewer: { name, configKey }, startedAt, findingCount, patchSha256 };
}

const projectFinding = ({ findingId, source }: Finding) => ({ findingId, hasHunk: Boolean(source?.hunk) });

type PlannedRun = LabelledRun<ReturnType<typeof projectRun>, ReturnType<typeof projectFinding>>;

export interface ChangePlan {
  /** Includes the runs that the filter excludes. */
  change: Change<PlannedRun>;
  /** Maps the first of each set of identical findings to the ids in that set that need a prediction. */
  pendingIds: Map<string, string[]>;
  /** The judge's predictions on this change, one for each set of identical findings. */
  edits: Map<string, PredictionEdit>;
  knownDefects: Defect[];
  /** The commits to diff. Null if a run stores the patch, a finding has its own hunk, or a commit is unknown. */
  diffRange: CommitRange | null;
}

export interface JudgePlan {
  changes: ChangePlan[];
  /** Predictions that are copied from an identical finding, without a request. */
  copiedEdits: PredictionEdit[];
  selectedCount: number;
  alreadyPredictedCount: number;
  /** Findings for which the judge would see no code. */
  withoutCodeCount: number;
}

interface PlanOptions {
  name: string;
  context: 'diff' | 'tree';
}

/** Excludes each defect that was derived from a finding, because its text would reveal that finding's human label. */
function listIndependentDefects(defects: Defects, change: Change<unknown>): Defect[] {
  return defects.listInChange(change).filter(({ defectId }) => {
    // The resolved defect takes the origin of a merged one, but keeps its own text.
    const row = defects.getRows(defectId).at(-1);
    return row?.origin === 'independent' && !row.contributors?.length;
  });
}

function getStoredEdit(source: PredictionSource, findingId: string, author: string): PredictionEdit | null {
  const prediction = listPredictions(source, findingId).find(
    ({ model }) => model.toLowerCase() === author.toLowerCase(),
  );
  if (!prediction) return null;
  const { validity, confidence, reason, defectIds, duplicateOf } = prediction;
  return {
    findingId,
    validity,
    ...(confidence !== null && { confidence }),
    ...(reason && { evidence: reason }),
    ...(defectIds.length > 0 && { defectIds: [...defectIds] }),
    ...(duplicateOf && { duplicateOf }),
  };
}

function getDiffRange({ runs, diffBaseSha, headSha: head }: Change<PlannedRun>): CommitRange | null {
  if (runs.some(({ run, findings }) => run.patchSha256 || findings.some(({ finding }) => finding.hasHunk))) return null;
  const base = diffBaseSha ?? runs.find(({ run }) => run.baseSha)?.run.baseSha;
  return base && head ? { base, head } : null;
}

/** Findings with a human label are included: they measure the judge's error. */
export function planJudging(dataset: Dataset, filter: RunFilter, { name, context }: PlanOptions): JudgePlan {
  dataset.assertIsDataset();
  const source = dataset.readProjectedRuns({ projectRun, projectFinding });
  const selectedChanges = selectChanges(source.changes, filter);
  assertFilterMatched(filter, selectedChanges.length, dataset.directory);
  const changesByKey = new Map(source.changes.map((change) => [change.key, change]));
  const plan: JudgePlan = {
    changes: [],
    copiedEdits: [],
    selectedCount: 0,
    alreadyPredictedCount: 0,
    withoutCodeCount: 0,
  };
  for (const { key, runs: selectedRuns } of selectedChanges) {
    const change = changesByKey.get(key) as Change<PlannedRun>;
    const selectedFindings = new Set(selectedRuns.flatMap(({ findings }) => findings));
    const diffRange = getDiffRange(change);
    const hasCode =
      diffRange || change.runs.some(({ run }) => run.patchSha256) || (context === 'tree' && change.headSha);
    const pendingIds: ChangePlan['pendingIds'] = new Map();
    const edits: ChangePlan['edits'] = new Map();
    plan.selectedCount += selectedFindings.size;
    for (const identical of groupBy(
      change.runs.flatMap(({ findings }) => findings),
      ({ fingerprint }) => fingerprint,
    ).values()) {
      const storedEdits = identical.map(({ finding }) => getStoredEdit(source, finding.findingId, name));
      const storedEdit = storedEdits.find(Boolean);
      const findingIds = identical
        .filter((labelled, index) => selectedFindings.has(labelled) && !storedEdits[index])
        .map(({ finding }) => finding.findingId);
      const { finding } = identical[0] as PlannedRun['findings'][number];
      plan.alreadyPredictedCount +=
        identical.filter((labelled) => selectedFindings.has(labelled)).length - findingIds.length;
      if (storedEdit) {
        edits.set(finding.findingId, storedEdit);
        for (const findingId of findingIds) plan.copiedEdits.push({ ...storedEdit, findingId });
      } else if (!hasCode && !finding.hasHunk) plan.withoutCodeCount += findingIds.length;
      else if (findingIds.length > 0) pendingIds.set(finding.findingId, findingIds);
    }
    if (pendingIds.size > 0)
      plan.changes.push({
        change,
        pendingIds,
        edits,
        diffRange,
        knownDefects: listIndependentDefects(source.defects, change),
      });
  }
  return plan;
}

/** Runs on one change can differ in `exclude` and `context-lines`. All findings are judged against the largest patch. */
export function readLargestPatch({ runs }: Change<PlannedRun>): Buffer | null {
  const directoriesByDigest = groupBy(
    runs.filter(({ run }) => run.patchSha256),
    ({ run }) => run.patchSha256,
  );
  const patches = [...directoriesByDigest.values()].flatMap(
    ([first]) => readRunPatch((first as PlannedRun).directory)?.content ?? [],
  );
  return patches.sort((a, b) => b.length - a.length)[0] ?? null;
}

/** A review bot may sign its comments. A name that occurs in `patch` is kept, because the finding may refer to code. */
function maskReviewerName(finding: Finding, reviewerName: string, patch: Buffer | null): Finding {
  const name = reviewerName.replace(/\[bot\]$/, '');
  if (name.length < MIN_MASKED_NAME_LENGTH || patch?.includes(name)) return finding;
  const pattern = new RegExp(`(?<!\\w)${name.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')}(\\[bot\\])?(?!\\w)`, 'gi');
  const maskText = (text: string): string => text.replace(pattern, '[reviewer]');
  const { title, explanation, evidence } = finding;
  return {
    ...finding,
    title: title && maskText(title),
    explanation: maskText(explanation),
    evidence: evidence && maskText(evidence),
  };
}

/** Sorts by path, and within a path by a hash, so that a finding's position is independent of its reviewer. */
function sortFindings(findings: readonly Finding[]): Finding[] {
  return findings
    .map((finding) => ({ finding, sortKey: `${finding.path}\0${computeSha256(finding.findingId)}` }))
    .sort((a, b) => (a.sortKey < b.sortKey ? -1 : 1))
    .map(({ finding }) => finding);
}

const assignIds = <Item>(prefix: string, items: readonly Item[]): Map<string, Item> =>
  new Map(items.map((item, index) => [`${prefix}${index + 1}`, item]));

/** Returns at most MAX_REFERENCE_COUNT of `items`, preferring those in the files of `findings`. */
function selectReferences<Item extends { path: string | null }>(
  items: readonly Item[],
  findings: readonly Finding[],
): Item[] {
  const paths = new Set(findings.map(({ path }) => path));
  return items.toSorted((a, b) => Number(paths.has(b.path)) - Number(paths.has(a.path))).slice(0, MAX_REFERENCE_COUNT);
}

export interface JudgeRequest {
  items: PromptItems;
  userPrompt: string;
  /** The number of stored findings that the response predicts, including identical ones. */
  findingCount: number;
}

/** Reads the change's findings, and yields its requests. */
export function* buildRequests(
  { change, pendingIds, edits, knownDefects }: ChangePlan,
  patch: Buffer | null,
  maxPatchBytes: number,
): Generator<JudgeRequest> {
  const files: PatchFile[] | null = patch && parsePatch(patch);
  const findings = sortFindings(
    change.runs.flatMap(({ directory, run }) =>
      (readIntactFindings(directory, run) ?? [])
        .filter(({ findingId }) => pendingIds.has(findingId) || edits.has(findingId))
        .map((finding) => (run.imported ? maskReviewerName(finding, run.reviewer.name, patch) : finding)),
    ),
  );
  const pending = findings.filter(({ findingId }) => pendingIds.has(findingId));
  const predicted = findings.filter(({ findingId }) => !pendingIds.has(findingId));
  for (let start = 0; start < pending.length; start += MAX_FINDINGS_PER_REQUEST) {
    const batch = pending.slice(start, start + MAX_FINDINGS_PER_REQUEST);
    const items = {
      findings: assignIds('F', batch),
      otherFindings: assignIds('O', selectReferences([...predicted, ...pending.slice(0, start)], batch)),
      knownDefects: assignIds('D', selectReferences(knownDefects, batch)),
    };
    const findingCount = batch.flatMap(({ findingId }) => pendingIds.get(findingId) ?? []).length;
    yield { items, userPrompt: buildUserPrompt(items, files, maxPatchBytes), findingCount };
  }
}
