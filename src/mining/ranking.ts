// Ranks the commits that may have introduced a defect, with a conditional logit model.
// docs/methodology/mining.md describes the features, and how the weights were fitted.
import { parsePatch } from '../diff/patch.ts';
import type { Commit, CommitGraph } from '../git/history.ts';
import type { BlameEvidence } from './blame-evidence.ts';
import { type EditedFile, isCodeLine, listEdits, removeWhitespace } from './fix-diff.ts';
import { getMessageBody, removeReferences } from './fix-message.ts';

const WEIGHTS = {
  removesComment: 1.05,
  replacementProximity: 1.74,
  insertionProximity: 1.75,
  isNewestBlamed: 0.76,
  logAgeDays: -0.59,
  pathOverlap: 1.54,
  subjectOverlap: 3.88,
  identifierOverlap: 3.24,
  mentionOverlap: 1.76,
  removedLineOverlap: 1.37,
  isRebasedTogether: -3.29,
};
/** The score of the alternative that none of the suspects introduced the defect. */
const NO_SUSPECT_SCORE = 2.82;
export const MIN_PROBABILITY = 0.25;
export const CONFIDENT_PROBABILITY = 0.85;

const RECENT_COMMIT_COUNT = 10;
const REBASE_WINDOW_SECONDS = 60;
const DAY_SECONDS = 86_400;

export type Features = Record<keyof typeof WEIGHTS, number>;

/** The content of a commit as 32-bit hashes, so that thousands of commits fit in memory. */
export interface CommitSummary {
  paths: Uint32Array;
  words: Uint32Array;
  /** Identifiers on added or removed lines; and those on only one of the two sides. */
  identifiers: Uint32Array;
  changedIdentifiers: Uint32Array;
  addedLines: Uint32Array;
}

export interface Suspect {
  commit: Commit;
  features: Features;
  probability: number;
}

export interface BlamedFix {
  commit: Commit;
  message: string;
  tracedFiles: EditedFile[];
  evidence: Map<string, BlameEvidence>;
}

/** FNV-1a. */
function hashText(text: string): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < text.length; index++) hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  return hash >>> 0;
}

const hashAll = (texts: readonly string[]): Set<number> => new Set(texts.map(hashText));
const listIdentifiers = (text: string): string[] => text.match(/[A-Za-z_]\w{2,}/g) ?? [];
const hashLine = (line: string): number => hashText(removeWhitespace(line));
/** Splits camel case, and stems by truncation. */
const hashWords = (text: string): Set<number> =>
  hashAll((text.match(/[A-Z]?[a-z]{3,}|[A-Z]{3,}/g) ?? []).map((word) => word.toLowerCase().slice(0, 6)));
const sumValues = (values: readonly number[]): number => values.reduce((sum, value) => sum + value, 0);

export function summarizeCommit(message: string, patch: Buffer): CommitSummary {
  const files = parsePatch(patch);
  const edits = files.flatMap(listEdits);
  const [added, removed] = [edits.flatMap((edit) => edit.added), edits.flatMap((edit) => edit.removed)];
  const [addedIds, removedIds] = [
    hashAll(listIdentifiers(added.join('\n'))),
    hashAll(listIdentifiers(removed.join('\n'))),
  ];
  const identifiers = new Uint32Array(new Set([...addedIds, ...removedIds]));
  const removedLines = new Set(removed.map(hashLine));
  return {
    paths: new Uint32Array(hashAll(files.map(({ path }) => path))),
    words: new Uint32Array(hashWords(message)),
    identifiers,
    changedIdentifiers: identifiers.filter((id) => addedIds.has(id) !== removedIds.has(id)),
    addedLines: new Uint32Array(added.map(hashLine).filter((line) => !removedLines.has(line))),
  };
}

/** Returns the inverse document frequency of a word among the subjects of `graph`. */
export function createWordWeigher(graph: CommitGraph): (word: number) => number {
  const counts = new Map<number, number>();
  for (const { subject } of graph.values()) {
    for (const word of hashWords(subject)) counts.set(word, (counts.get(word) ?? 0) + 1);
  }
  return (word) => Math.log(graph.size / (counts.get(word) ?? 1));
}

/** Whether one rebase or `git am` created both commits: it gives them one commit time, later than their author times. */
export function isRebasedTogether(a: Commit, b: Commit): boolean {
  const isRebased = ({ authorTime, commitTime }: Commit): boolean => commitTime > authorTime;
  return isRebased(a) && isRebased(b) && Math.abs(a.commitTime - b.commitTime) < REBASE_WINDOW_SECONDS;
}

/** A history that was rewritten from its root has one commit time. Replaces that with each commit's author time. */
export function restoreAuthorTimes(graph: CommitGraph): void {
  const commits = [...graph.values()];
  const root = commits.at(-1);
  const rewritten = commits.filter((commit) => root && isRebasedTogether(commit, root));
  for (const commit of rewritten) commit.commitTime = commit.authorTime;
}

/** The blamed commits and the fix's newest ancestors, which may have caused a defect in a file that they did not touch. */
export function listSuspectCommits({ commit, evidence }: BlamedFix, graph: CommitGraph): Commit[] {
  const getCommits = (shas: Iterable<string>): Commit[] => [...shas].flatMap((sha) => graph.get(sha) ?? []);
  const recent: string[] = [];
  const frontier = new Set(getCommits(commit.parents));
  while (frontier.size > 0 && recent.length < RECENT_COMMIT_COUNT) {
    const newest = [...frontier].reduce((a, b) => (a.index < b.index ? a : b));
    frontier.delete(newest);
    if (newest.parents.length === 1) recent.push(newest.sha);
    for (const parent of getCommits(newest.parents)) frontier.add(parent);
  }
  return getCommits(new Set([...evidence.keys(), ...recent])).sort((a, b) => a.index - b.index);
}

/** For each of `sets`, the weighted share of `terms` that it contains. A term in fewer sets weighs more. */
function computeOverlaps(terms: Set<number>, sets: readonly Uint32Array[]): number[] {
  const matches = sets.map((set) => set.filter((term) => terms.has(term)));
  const counts = new Map<number, number>();
  for (const matched of matches) for (const term of matched) counts.set(term, (counts.get(term) ?? 0) + 1);
  const sumWeights = (keys: Iterable<number>): number =>
    sumValues(Array.from(keys, (term) => 1 / (counts.get(term) ?? 1)));
  const totalWeight = 0.5 + sumWeights(counts.keys());
  return matches.map((matched) => sumWeights(matched) / totalWeight);
}

/** The suspects, the most probable first. No commit reference in the fix's message affects the result. */
export function rankSuspects(
  fix: BlamedFix,
  suspects: readonly { commit: Commit; summary: CommitSummary }[],
  getWordWeight: (word: number) => number,
): Suspect[] {
  const message = removeReferences(fix.message);
  const edits = fix.tracedFiles.flatMap((file) => file.edits);
  const removedLines = edits.flatMap(({ removed }) => removed.filter(isCodeLine).map(hashLine));
  const paths = [...hashAll(fix.tracedFiles.map(({ file }) => file.oldPath))];
  const [subject = ''] = message.split('\n', 1);
  const subjectWords = [...hashWords(subject)];
  const identifierOverlaps = computeOverlaps(
    hashAll(listIdentifiers(edits.flatMap(({ removed, added }) => [...removed, ...added]).join('\n'))),
    suspects.map(({ summary }) => summary.identifiers),
  );
  const mentionOverlaps = computeOverlaps(
    hashAll(listIdentifiers(`${subject} ${getMessageBody(message)}`).filter((word) => /_|[a-z][A-Z]/.test(word))),
    suspects.map(({ summary }) => summary.changedIdentifiers),
  );
  const newestBlamed = suspects.find(({ commit }) => {
    const blame = fix.evidence.get(commit.sha);
    return blame && (blame.removesCode || Math.max(blame.insertionProximity, blame.replacementProximity) > 0.3);
  });
  const isInsertionOnly = ![...fix.evidence.values()].some(({ removesCode }) => removesCode);
  const scored = suspects.map(({ commit, summary }, index) => {
    const blame = fix.evidence.get(commit.sha);
    const addedLines = new Set(blame?.removesCode ? summary.addedLines : []);
    const sharedWords = subjectWords.filter((word) => summary.words.includes(word));
    const features: Features = {
      removesComment: Number(blame?.removesComment ?? false),
      replacementProximity: blame?.replacementProximity ?? 0,
      insertionProximity: isInsertionOnly ? (blame?.insertionProximity ?? 0) : 0,
      isNewestBlamed: Number(commit === newestBlamed?.commit),
      logAgeDays: Math.log1p(Math.max(0, fix.commit.commitTime - commit.commitTime) / DAY_SECONDS),
      pathOverlap: paths.filter((path) => summary.paths.includes(path)).length / Math.max(1, paths.length),
      subjectOverlap: sumValues(sharedWords.map(getWordWeight)) / (3 + sumValues(subjectWords.map(getWordWeight))),
      identifierOverlap: identifierOverlaps[index] ?? 0,
      mentionOverlap: mentionOverlaps[index] ?? 0,
      removedLineOverlap: removedLines.filter((line) => addedLines.has(line)).length / Math.max(1, removedLines.length),
      isRebasedTogether: Number(isRebasedTogether(fix.commit, commit)),
    };
    const terms = Object.entries(WEIGHTS).map(([name, weight]) => weight * features[name as keyof Features]);
    return { commit, features, odds: Math.exp(sumValues(terms)) };
  });
  const totalOdds = Math.exp(NO_SUSPECT_SCORE) + sumValues(scored.map(({ odds }) => odds));
  return scored
    .map(({ commit, features, odds }) => ({ commit, features, probability: odds / totalOdds }))
    .sort((a, b) => b.probability - a.probability);
}
