import { groupBy } from '../util/collections.ts';
import {
  applyLocationPenalty,
  areInDifferentFiles,
  compareByScoreDescending,
  createCosineScorer,
  isAtSameLine,
  type Link,
  type Matchable,
  type MatchableFinding,
  MIN_LINK_SCORE,
} from './similarity.ts';

/** Fitted parameters. scripts/match-quality.ts refits them with leave-one-project-out cross-validation. */
export interface MatchParameters {
  confidentScore: number;
  /** The centroid weight of a defect's own text. A paraphrase's weight is the square of its score. */
  ownWeight: number;
  /** A finding links to an additional defect if its score is at least this fraction of its first link's. */
  minAdditionalRatio: number;
  /** An earlier finding of a run is preferred if its score is at least this fraction of the best one's. */
  minEarlierRatio: number;
}

export const DEFAULT_PARAMETERS: MatchParameters = {
  confidentScore: 0.28,
  ownWeight: 0.3,
  minAdditionalRatio: 0.8,
  minEarlierRatio: 0.8,
};

const MAX_PARAPHRASES = 16;
const MIN_PARAPHRASE_SCORE = 0.05;

/** `finding` and `defect` are indexes into the concatenation of the findings and the defects. */
interface CandidatePair {
  finding: number;
  defect: number;
  runId: string;
  score: number;
}

interface CentroidMember {
  index: number;
  runId: string | null;
  weight: number;
  cosines: number[];
}

/**
 * Greedy assignment in descending score order: each defect gets at most one finding per run. Near ties go to the
 * earlier finding, because reviews state a defect before its consequences. `pairs` are in the order reported.
 */
function assignPairs(
  pairs: readonly CandidatePair[],
  { minAdditionalRatio, minEarlierRatio }: MatchParameters,
  minScore: number,
): CandidatePair[] {
  const getSlotKey = ({ defect, runId }: CandidatePair): string => `${defect} ${runId}`;
  const candidatesBySlot = groupBy(
    pairs.filter(({ score }) => score >= minScore),
    getSlotKey,
  );
  const firstScores = new Map<number, number>();
  const isEligible = ({ finding, score }: CandidatePair): boolean =>
    score >= (firstScores.get(finding) ?? 0) * minAdditionalRatio;
  return pairs.toSorted(compareByScoreDescending).flatMap((best) => {
    const candidates = isEligible(best) ? candidatesBySlot.get(getSlotKey(best)) : undefined;
    const selected = candidates?.find(
      (candidate) => candidate.score >= best.score * minEarlierRatio && isEligible(candidate),
    );
    if (!selected) return [];
    candidatesBySlot.delete(getSlotKey(best));
    if (!firstScores.has(selected.finding)) firstScores.set(selected.finding, selected.score);
    return [selected];
  });
}

/** Returns a function that gives a finding's cosine similarity with the weighted centroid of `centroidMembers`. */
function createCentroidScorer(centroidMembers: readonly CentroidMember[]): (finding: number) => number {
  const computeDotProduct = (index: number): number =>
    centroidMembers.reduce((sum, { weight, cosines }) => sum + weight * (cosines[index] as number), 0);
  const norm = Math.sqrt(
    centroidMembers.reduce((sum, { weight, index }) => sum + weight * computeDotProduct(index), 0),
  );
  return (finding) => computeDotProduct(finding) / norm;
}

/**
 * Links the findings of one change to its known defects, in descending score order. Uses Rocchio pseudo-relevance
 * feedback: the best findings of a first pass (paraphrases) join the defect's text in a centroid for a second pass.
 * A run's findings are scored against a centroid without that run's paraphrases.
 */
export function linkToDefects<From extends MatchableFinding, To extends Matchable>(
  findings: readonly From[],
  defects: readonly To[],
  parameters: MatchParameters = DEFAULT_PARAMETERS,
): Link<From, To>[] {
  if (findings.length === 0 || defects.length === 0) return [];
  const items: readonly Matchable[] = [...findings, ...defects];
  const computeCosines = createCosineScorer(items);
  const runs = [...groupBy(findings.keys(), (finding) => (findings[finding] as From).runId)];

  function scoreCandidates(defect: number, paraphrases: readonly CandidatePair[], minScore: number): CandidatePair[] {
    const centroidMembers = [
      { finding: defect, runId: null, score: Math.sqrt(parameters.ownWeight) },
      ...paraphrases,
    ].map(({ finding, runId, score }) => ({
      index: finding,
      runId,
      weight: score ** 2,
      cosines: computeCosines(finding),
    }));
    return runs.flatMap(([runId, findingIndexes]) => {
      const computeSimilarity = createCentroidScorer(centroidMembers.filter((member) => member.runId !== runId));
      return findingIndexes.flatMap((finding) => {
        const score = applyLocationPenalty(computeSimilarity(finding), items[finding] as From, items[defect] as To);
        if (score >= minScore) return [{ finding, defect, runId, score }];
        // MIN_LINK_SCORE is below every `confidentScore`, so location alone lists a link and never makes it confident.
        const isListed = minScore === MIN_LINK_SCORE && isAtSameLine(items[finding] as From, items[defect] as To);
        return isListed ? [{ finding, defect, runId, score: MIN_LINK_SCORE }] : [];
      });
    });
  }

  const defectIndexes = defects.map((_, index) => findings.length + index);
  const firstPass = defectIndexes.flatMap((defect) => scoreCandidates(defect, [], MIN_PARAPHRASE_SCORE));
  const paraphrases = groupBy(assignPairs(firstPass, parameters, MIN_PARAPHRASE_SCORE), ({ defect }) => defect);
  const pairs = defectIndexes.flatMap((defect) =>
    scoreCandidates(defect, paraphrases.get(defect)?.slice(0, MAX_PARAPHRASES) ?? [], MIN_LINK_SCORE),
  );
  const assigned = new Set(assignPairs(pairs, parameters, parameters.confidentScore));
  return pairs.sort(compareByScoreDescending).map((pair) => {
    const [from, to] = [items[pair.finding] as From, items[pair.defect] as To];
    const confident = assigned.has(pair) && !areInDifferentFiles(from, to);
    return { from, to, score: pair.score, confident };
  });
}
