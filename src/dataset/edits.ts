import { existsSync } from 'node:fs';
import { computeAliasKey } from '../labels/aliases.ts';
import { type ChangeRef, type DefectDetails, type Defects, findInvalidLink, getChangeRef } from '../labels/defects.ts';
import { assertFixHasEvidence, buildDefectRow, buildLabelRows, findOrBuildDefect } from '../labels/edits.ts';
import { isByModel } from '../labels/label.ts';
import { createValueError } from '../options/option.ts';
import { computeFindingReference, extractRunId, isFullSha, listFindingIds } from '../records/ids.ts';
import type { AliasRow, Author, Defect, Run, TriageRow } from '../records/types.ts';
import { InputError } from '../util/errors.ts';
import type { Host } from '../util/host.ts';
import { readAliases, readAuthorResolver, resolveAuthorFlags, writeAlias } from './authors.ts';
import { writeBatch } from './batches.ts';
import { assertDatasetExists, getRunDirectory } from './layout.ts';
import { createFindingLookup, normalizeFindingName } from './manual-labels.ts';
import { readDefects, readUncheckedTriage } from './read-labels.ts';
import { readRunRecord, readRunRecords } from './read-runs.ts';

export type LabelEdit = Pick<TriageRow, 'validity' | 'action' | 'severity' | 'defectIds' | 'evidence' | 'settles'>;

/** A full finding id contains its run id, so only that run is read. A short reference requires all runs. */
function readCandidateRuns(dataset: string, id: string): Iterable<{ run: Run }> {
  const directory = /^[0-9a-f-]{36}:\d+$/.test(id) && getRunDirectory(dataset, extractRunId(id));
  return directory && existsSync(directory) ? [{ run: readRunRecord(directory) }] : readRunRecords(dataset);
}

function locateFinding(dataset: string, name: string): { findingId: string; run: Run } {
  assertDatasetExists(dataset);
  const normalizedName = normalizeFindingName(name);
  const matches = new Map<string, Run>();
  for (const { run } of readCandidateRuns(dataset, normalizedName)) {
    for (const findingId of listFindingIds(run)) {
      if (findingId === normalizedName || computeFindingReference(findingId) === normalizedName)
        matches.set(findingId, run);
    }
  }
  const findingId = createFindingLookup(matches)(name);
  return { findingId, run: matches.get(findingId) as Run };
}

function assertValidLinks(dataset: string, run: Run, { validity, defectIds }: LabelEdit): void {
  if (!defectIds?.length) return;
  if (validity === 'FALSE') throw new InputError('A FALSE finding shows no defect. Leave out --defect.');
  const defects = readDefects(dataset);
  const link = findInvalidLink(defectIds, getChangeRef(run), defects, ['merged']);
  if (!link) return;
  const changeDefectIds = defects.listInChange(getChangeRef(run)).map(({ defectId }) => defectId);
  const remedy =
    changeDefectIds.length > 0 ? `It has ${changeDefectIds.join(', ')}.` : 'Record it first with `reviewset defect`.';
  throw new InputError(`The commit of this finding has no defect ${JSON.stringify(link.defectId)}. ${remedy}`);
}

/** Stores a label by `author` on the finding whose id or short reference is `name`. */
export function labelFinding(dataset: string, name: string, edit: LabelEdit, author: Author): TriageRow {
  assertFixHasEvidence(edit, 'Add --evidence.');
  const { findingId, run } = locateFinding(dataset, name);
  assertValidLinks(dataset, run, edit);
  const rows = buildLabelRows(
    [{ findingId, ...edit }],
    () => readUncheckedTriage(dataset, findingId),
    readAuthorResolver(dataset)(author),
  );
  writeBatch(dataset, 'triage', rows);
  return rows[0] as TriageRow;
}

export interface DefectUpdate {
  details: Partial<DefectDetails>;
  /** Absent when only details change. */
  transition?: { mergedInto: string } | 'withdrawn' | 'restored';
}

/** `head` is a commit, a unique prefix of a reviewed commit, or the URL of a change imported without commits. */
function resolveChangeRef(dataset: string, head: string, host: Host): ChangeRef {
  const sha = head.toLowerCase();
  const matches = new Map<string | null, ChangeRef>();
  for (const { run } of readRunRecords(dataset)) {
    const changeRef = getChangeRef(run);
    if (changeRef.url === head || changeRef.headSha === sha) return changeRef;
    if (sha.length >= 4 && changeRef.headSha?.startsWith(sha)) matches.set(changeRef.headSha, changeRef);
  }
  const [match, otherMatch] = matches.values();
  if (match && !otherMatch) return match;
  if (!isFullSha(sha)) {
    throw createValueError('head', head, 'a full commit SHA, or a prefix of exactly one reviewed commit');
  }
  host.notify(`No run has reviewed ${sha} yet. The defect counts once a run has that commit as its head.`);
  return { headSha: sha, url: null };
}

function writeDefectRows(dataset: string, defect: Defect, duplicates: readonly Defect[] = []): Defect {
  if (defect.line !== null && defect.path === null) throw new InputError('--line needs --path.');
  writeBatch(dataset, 'defects', [defect, ...duplicates]);
  return defect;
}

/** Idempotent: a duplicate defect would lower every reviewer's recall. */
export function recordDefect(
  dataset: string,
  head: string,
  details: DefectDetails,
  author: Author,
  host: Host,
): Defect {
  assertDatasetExists(dataset);
  const changeRef = resolveChangeRef(dataset, head, host);
  const { defect, isNew } = findOrBuildDefect(
    changeRef,
    details,
    readDefects(dataset, author.kind === 'model'),
    author,
  );
  if (isNew) return writeDefectRows(dataset, defect);
  host.notify(
    `This defect is known already, and is left as it is. To change it, run \`reviewset defect ${defect.defectId}\`.`,
  );
  return defect;
}

/** Prefers the latest human row, so that an update does not copy a model's values. */
function getCurrentRow(defects: Defects, defectId: string): Defect {
  const history = defects.getRows(defectId);
  const row = history.findLast((candidate) => !isByModel(candidate)) ?? history.at(-1);
  if (row) return row;
  throw new InputError(
    `There is no defect ${JSON.stringify(defectId)} in the dataset. To record a new one, leave out the id.`,
  );
}

function assertCanMerge(defects: Defects, merged: Defect, targetId: string): void {
  const target = getCurrentRow(defects, targetId);
  const canonicalId = defects.getCanonicalId(targetId);
  if (canonicalId === merged.defectId) throw new InputError(`${targetId} already is ${merged.defectId}. Name another.`);
  if (!defects.active.has(canonicalId)) throw new InputError(`${canonicalId} is withdrawn. Restore it first.`);
  const isSameChange =
    merged.headSha && target.headSha ? merged.headSha === target.headSha : merged.changeUrl === target.changeUrl;
  if (!isSameChange) {
    throw new InputError(`${merged.defectId} and ${targetId} are in different commits, so they stay two defects.`);
  }
}

/** Writes a new row for `defectId` and for each implicitly merged duplicate, which would otherwise count separately. */
export function updateDefect(
  dataset: string,
  defectId: string,
  { details, transition }: DefectUpdate,
  author: Author,
): Defect {
  const defects = readDefects(dataset);
  if (typeof transition === 'object') assertCanMerge(defects, getCurrentRow(defects, defectId), transition.mergedInto);
  const buildUpdatedRow = (id: string): Defect => {
    const current = getCurrentRow(defects, id);
    const { mergedInto, withdrawn, ...activeState } = current;
    // An undone defect that is still active because findings link to it must stay active.
    const isActive = transition || defects.active.has(id);
    const state = {
      ...(isActive ? activeState : current),
      ...details,
      ...(typeof transition === 'object' && transition),
      ...(transition === 'withdrawn' && { withdrawn: true }),
    };
    return buildDefectRow(state, defects, author);
  };
  const isSameKind = (id: string): boolean =>
    isByModel(getCurrentRow(defects, id)) === isByModel(getCurrentRow(defects, defectId));
  const targetId = typeof transition === 'object' && transition.mergedInto;
  const duplicateIds = defects.getDuplicateIds(defectId).filter((id) => id !== targetId && isSameKind(id));
  return writeDefectRows(dataset, buildUpdatedRow(defectId), duplicateIds.map(buildUpdatedRow));
}

/** Validates `name` and stores it as an alias of `flags.author`, or withdraws that alias. */
export function recordAlias(
  dataset: string,
  name: string,
  flags: { author: string | null; withdraw: boolean },
  host: Host,
): AliasRow {
  assertDatasetExists(dataset);
  const author = resolveAuthorFlags(flags, host);
  const alias = name.trim().replace(/^@/, '');
  if (!alias || alias.toLowerCase() === author.id.toLowerCase()) {
    throw new InputError(`NAME must be a name other than ${JSON.stringify(author.id)}, such as your GitHub login.`);
  }
  const key = computeAliasKey({ alias, canonicalName: author.id });
  if (flags.withdraw && !readAliases(dataset).map(computeAliasKey).includes(key)) {
    throw new InputError(`${alias} is not an alias of ${author.id}. Pass its canonical name as --author.`);
  }
  return writeAlias(dataset, alias, author, flags.withdraw);
}
