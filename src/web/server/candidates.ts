// The API for confirming or rejecting the candidate defects that `reviewset mine` stored.
import { parsePatch } from '../../diff/patch.ts';
import { type CandidateWithStatus, decideCandidate, listCandidates } from '../../mining/candidates.ts';
import { InputError } from '../../util/errors.ts';
import { replaceControlCharacters, toSingleLine } from '../../util/text.ts';
import { buildDiffRows } from './finding-page.ts';
import type { Api, CandidateView, FileRows } from './protocol.ts';
import type { TriageSession } from './session.ts';

function parseFileRows(patch: string): FileRows[] {
  return parsePatch(Buffer.from(patch)).map((file) => ({ path: toSingleLine(file.path), rows: buildDiffRows(file) }));
}

/** Omits `contributors`, which names reviewers. */
function buildCandidateView(candidate: CandidateWithStatus): CandidateView {
  const { defectId, fixSha, headSha, pullRequest, method, confident, line, path, description, model } = candidate;
  return {
    ...{ defectId, fixSha, headSha, pullRequest, method, confident, line },
    path: path && toSingleLine(path),
    title: toSingleLine(candidate.title),
    description: description && replaceControlCharacters(description),
    changeTitle: toSingleLine(candidate.changeTitle),
    model: model && toSingleLine(model),
    fixFiles: parseFileRows(candidate.fixPatch),
    changeFiles: parseFileRows(candidate.changePatch),
  };
}

export interface CandidateService {
  api: Pick<Api, 'candidates' | 'candidate' | 'decide'>;
  /** As of the last request that listed or decided candidates. */
  countPending(): number;
}

export function createCandidateService(session: TriageSession): CandidateService {
  let pendingCandidates: CandidateWithStatus[] = [];

  function readPendingIds(): string[] {
    pendingCandidates = listCandidates(session.storage).filter(({ status }) => status === 'pending');
    return pendingCandidates.map(({ defectId }) => defectId);
  }

  readPendingIds();
  return {
    countPending: () => pendingCandidates.length,
    api: {
      candidates: readPendingIds,
      candidate({ defectId }) {
        const candidate = pendingCandidates.find((pending) => pending.defectId === defectId);
        if (!candidate) throw new InputError('That candidate is no longer pending. Reload the page.');
        return buildCandidateView(candidate);
      },
      decide({ defectId, status }) {
        session.written.defects.push(decideCandidate(session.storage, defectId, status, session.settings.author));
        return readPendingIds();
      },
    },
  };
}
