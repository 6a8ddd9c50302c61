// Text similarity: cosine of TF-IDF vectors over Porter stems, with a penalty for distant locations.

import { stemmer } from 'stemmer';
import { getAnchoredPath } from '../records/run.ts';
import type { Finding } from '../records/types.ts';

/** The fields of a finding or defect that matching reads. Labels are never read. */
export interface Matchable {
  title?: string | null;
  explanation?: string | null;
  description?: string | null;
  path: string | null;
  anchoredAt?: Finding['anchoredAt'];
  line: number | null;
  /** Read only for a linter's rule id. */
  evidence?: string | null;
}

export type MatchableFinding = Matchable & { runId: string };

/** A suggestion that two items describe the same defect. It affects no metric until a person confirms it. */
export interface Link<From, To> {
  from: From;
  to: To;
  /** From 0 to 1. Not a probability. */
  score: number;
  confident: boolean;
}

export const MIN_LINK_SCORE = 0.2;
/** Added to the document count in the IDF, so that scores depend little on the number of items compared. */
const IDF_SMOOTHING_COUNT = 100;
/** In lines. */
const MAX_NEARBY_DISTANCE = 20;
/** In characters. The rest of a text is ignored. */
const MAX_TEXT_LENGTH = 4000;
const MAX_CACHED_TOKENS = 100_000;

const STOP_WORDS = new Set(
  `a an the and or but if then else when while so than also of to in into on at by for with from as not no
   is are was were be been being do does did has have had can could may might will would should must
   it its this that these those which who what there their they`.split(/\s+/),
);

const CODE_BLOCK_PATTERN = /```[^`]*```/g;
/** Scripts that are written without spaces are split into single characters. */
const TOKEN_PATTERN =
  /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]|(?:(?![\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}])[\p{L}\p{M}\p{N}_])+/gu;
/** Equivalent to TOKEN_PATTERN on ASCII text, and several times faster. */
const ASCII_TOKEN_PATTERN = /\w+/g;
const NON_ASCII_PATTERN = /[\u0080-\uffff]/;
const WORD_BOUNDARY_PATTERN = /_+|(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll})/u;

/** `maxRetries` and `max_retries` both give the stems of their two words, and one term for the full identifier. */
function getTokenTerms(token: string): string[] {
  const words = token.split(WORD_BOUNDARY_PATTERN).flatMap((word) => word.toLowerCase() || []);
  const stems = words.filter((word) => !STOP_WORDS.has(word)).map((word) => stemmer(word));
  return words.length > 1 ? [...stems, `#${words.join('')}`] : stems;
}

/** Omits code blocks, because different defects on one line quote the same code. */
function tokenizeText({ title, explanation, description }: Matchable): string[] {
  const text = [title, explanation, description].join('\n').slice(0, MAX_TEXT_LENGTH);
  const pattern = NON_ASCII_PATTERN.test(text) ? TOKEN_PATTERN : ASCII_TOKEN_PATTERN;
  return text.replace(CODE_BLOCK_PATTERN, ' ').match(pattern) ?? text.match(pattern) ?? [];
}

/** The items that contain one term. A linked list, because most have one or two, and an array reserves 17 slots. */
interface PostingList {
  term: Term;
  length: number;
  last: Posting | null;
}

interface Posting {
  list: PostingList;
  previous: Posting | null;
  itemIndex: number;
  /** The term count while the vector is built, then the normalised TF-IDF weight. */
  weight: number;
}

/** An interned term. `list` is set only while a scorer is built, and saves two hash lookups for each occurrence. */
interface Term {
  list: PostingList | null;
}

// Memoize `getTokenTerms` across scorers, because stemming would dominate the time.
const termsByToken = new Map<string, Term[]>();
const termByText = new Map<string, Term>();

function internTerms(token: string): Term[] {
  const terms = getTokenTerms(token).map((text) => {
    const term = termByText.get(text) ?? { list: null };
    termByText.set(text, term);
    return term;
  });
  termsByToken.set(token, terms);
  return terms;
}

/** Returns one posting for each distinct term of the item, with the term count as its weight. */
function buildCountVector(item: Matchable, itemIndex: number): Posting[] {
  const vector: Posting[] = [];
  for (const token of tokenizeText(item)) {
    for (const term of termsByToken.get(token) ?? internTerms(token)) {
      term.list ??= { term, length: 0, last: null };
      const { list } = term;
      if (list.last?.itemIndex === itemIndex) {
        list.last.weight++;
        continue;
      }
      list.last = { list, previous: list.last, itemIndex, weight: 1 };
      list.length++;
      vector.push(list.last);
    }
  }
  return vector;
}

/** Replaces the term counts of `vector` with TF-IDF weights of unit norm. Uses sublinear TF. */
function applyTfIdf(vector: readonly Posting[], itemCount: number): void {
  let sumOfSquares = 0;
  for (const posting of vector) {
    const idf = Math.log((itemCount + IDF_SMOOTHING_COUNT) / posting.list.length);
    posting.weight = (1 + Math.log(posting.weight)) * idf;
    sumOfSquares += posting.weight ** 2;
  }
  const norm = Math.sqrt(sumOfSquares);
  for (const posting of vector) posting.weight /= norm;
}

/** Returns a function that gives the cosine similarity of `items[index]` with each of `items`, or each earlier one. */
export function createCosineScorer(
  items: readonly Matchable[],
): (index: number, scope?: 'all' | 'earlier') => number[] {
  if (termsByToken.size > MAX_CACHED_TOKENS) for (const cache of [termsByToken, termByText]) cache.clear();
  const vectors = items.map(buildCountVector);
  for (const vector of vectors) for (const { list } of vector) list.term.list = null;
  for (const vector of vectors) applyTfIdf(vector, items.length);
  return (index, scope = 'all') => {
    const isEarlierOnly = scope === 'earlier';
    const cosines = new Array<number>(isEarlierOnly ? index : items.length).fill(0);
    for (const { list, previous, weight } of vectors[index] ?? []) {
      for (let other = isEarlierOnly ? previous : list.last; other; other = other.previous)
        (cosines[other.itemIndex] as number) += weight * other.weight;
    }
    return cosines;
  };
}

export function areInDifferentFiles(a: Matchable, b: Matchable): boolean {
  return a.path !== null && b.path !== null && getAnchoredPath(a) !== getAnchoredPath(b);
}

export function isAtSameLine(a: Matchable, b: Matchable): boolean {
  if (a.line === null || a.line !== b.line || a.path === null || b.path === null) return false;
  return getAnchoredPath(a)?.replace(/^\.\//, '') === getAnchoredPath(b)?.replace(/^\.\//, '');
}

/** Returns 0 if either line is unknown. */
export function computeLineDistance(a: Matchable, b: Matchable): number {
  return a.line === null || b.line === null ? 0 : Math.abs(a.line - b.line);
}

/** Proximity earns no bonus, because different defects on one line already share its identifiers. */
export function applyLocationPenalty(textScore: number, a: Matchable, b: Matchable): number {
  if (areInDifferentFiles(a, b)) return textScore * 0.5;
  return computeLineDistance(a, b) > MAX_NEARBY_DISTANCE ? textScore * 0.75 : textScore;
}

export function compareByScoreDescending(a: { score: number }, b: { score: number }): number {
  return b.score - a.score;
}
