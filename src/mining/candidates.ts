// Candidate defects and the decisions on them. A decision is a defect row with the candidate's `defectId`.
import type { Dataset } from '../dataset/index.ts';
import type { Defects } from '../labels/defects.ts';
import { buildDefectRow } from '../labels/edits.ts';
import { buildRowMetadata, isByModel } from '../labels/label.ts';
import { computeSha256 } from '../records/ids.ts';
import type { Author, Candidate, Defect } from '../records/types.ts';
import { groupBy } from '../util/collections.ts';
import { InputError } from '../util/errors.ts';

export type CandidateStatus = 'pending' | 'confirmed' | 'rejected';
export type CandidateWithStatus = Candidate & { status: CandidateStatus };

/** Deterministic, so that two machines that mine the same fix record one defect. */
export function computeCandidateId(fixSha: string, headSha: string): string {
  return `fix-${computeSha256(`${fixSha} ${headSha}`).slice(0, 16)}`;
}

function getCandidateStatus(defectId: string, defects: Defects): CandidateStatus {
  const row = defects.getRows(defectId).findLast((candidate) => !isByModel(candidate));
  if (!row) return 'pending';
  if (!row.withdrawn || defects.active.has(defectId)) return 'confirmed';
  return row.keepIfLinked ? 'pending' : 'rejected';
}

/**
 * All candidates, the confident ones first. Omits a pending candidate if its fix was traced again later, or already has
 * a confirmed defect.
 */
export function listCandidates(dataset: Dataset): CandidateWithStatus[] {
  const defects = dataset.readDefects();
  const rows = dataset.readRows('candidates').sort((a, b) => Date.parse(a.at) - Date.parse(b.at));
  return [...groupBy(rows, ({ fixSha }) => fixSha).values()]
    .flatMap((fixRows) => {
      const latestRows = [...new Map(fixRows.map((row) => [row.defectId, row])).values()];
      const candidates = latestRows.map((row) => ({ ...row, status: getCandidateStatus(row.defectId, defects) }));
      const confirmedAt = candidates.find(({ status }) => status === 'confirmed')?.at;
      const currentAt = confirmedAt ?? fixRows.at(-1)?.at;
      return candidates.filter(({ status, at }) => status !== 'pending' || at === currentAt);
    })
    .sort((a, b) => Number(b.confident) - Number(a.confident));
}

export function buildMinedDefect(candidate: Candidate, author: Author): Defect {
  const { defectId, headSha, path, line, title, description, repository, fixSha, contributors } = candidate;
  const details = { path, line, title, description, severity: null, origin: 'independent' } as const;
  return {
    defectId,
    headSha,
    ...details,
    repository,
    fixSha,
    ...(contributors && { contributors }),
    ...buildRowMetadata(author),
  };
}

/** Stores a person's decision on a candidate and returns the row. The status `pending` undoes an earlier decision. */
export function decideCandidate(dataset: Dataset, defectId: string, status: CandidateStatus, author: Author): Defect {
  if (author.kind !== 'human') throw new InputError('Only a person can confirm or reject a candidate defect.');
  const candidate = dataset.readRows('candidates').findLast((row) => row.defectId === defectId);
  if (!candidate) {
    throw new InputError(
      `There is no candidate ${JSON.stringify(defectId)}. \`reviewset triage\` shows the candidates.`,
    );
  }
  const defects = dataset.readDefects();
  const currentRow = defects.getRows(defectId).findLast((row) => !isByModel(row));
  const { withdrawn, ...state } = currentRow ?? buildMinedDefect(candidate, author);
  const row: Defect = {
    ...buildDefectRow(state, defects, author),
    ...(status !== 'confirmed' && { withdrawn: true }),
    ...(status === 'pending' && { keepIfLinked: true }),
  };
  dataset.addDefects([row]);
  return row;
}
