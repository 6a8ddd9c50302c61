import { existsSync } from 'node:fs';
import path from 'node:path';
import { listVisibleEntries } from '../dataset/index.ts';
import { defineString } from '../options/option.ts';
import type { Defect, Severity } from '../records/types.ts';
import { InputError } from '../util/errors.ts';
import {
  buildImportedReviewer,
  buildImportedRun,
  buildPublishedDefect,
  defineImporter,
  EMPTY_ANSWER,
  type ImportBatch,
  type ImportedFinding,
  type ImportedRun,
  type JsonObject,
  NO_TEXT,
  parseChangeUrl,
  parseObject,
  parseObjectArray,
  parsePositiveInteger,
  parseText,
  parseUrlField,
  readJsonFile,
} from './importer.ts';

/** One tool on one pull request. */
interface MartianReview {
  url: string;
  tool: string;
  candidates: JsonObject[];
  /** From evaluations.json. All three are empty if the review has no evaluation. */
  matches: JsonObject[];
  unmatched: JsonObject[];
  missed: JsonObject[];
}

const LAYOUT_HINT = 'DIR must contain golden_comments/ and results/; in the published repository it is offline/.';
const CANDIDATES_FILE = 'candidates.json';

export function listJudges(directory: string): string[] {
  const results = path.join(directory, 'results');
  const judges = existsSync(results + path.sep) ? listVisibleEntries(results) : [];
  const complete = judges.filter((judge) => existsSync(path.join(results, judge, CANDIDATES_FILE)));
  if (complete.length === 0)
    throw new InputError(`${directory} has no results/JUDGE/${CANDIDATES_FILE}. ${LAYOUT_HINT}`);
  return complete;
}

/** `query` is the name of a directory under results/, or a unique substring of it. */
function selectJudge(directory: string, query: string | null): string {
  const judges = listJudges(directory);
  const substring = query?.toLowerCase().replaceAll('/', '_') ?? '';
  const exact = judges.find((judge) => judge.toLowerCase() === substring);
  const [first, second] = exact ? [exact] : judges.filter((judge) => judge.toLowerCase().includes(substring));
  if (first && !second) return first;
  const cause =
    query === null
      ? '--judge is required to select one of several judges'
      : `--judge "${query}" matches ${first ? 'several judges' : 'no judge'}`;
  throw new InputError(`${cause} in ${directory}. Set --judge to one of: ${judges.join(', ')}.`);
}

function readGoldenComments(directory: string): { url: string; comment: JsonObject }[] {
  const goldenDirectory = path.join(directory, 'golden_comments');
  const names = listVisibleEntries(goldenDirectory).filter((name) => name.endsWith('.json'));
  if (names.length === 0) throw new InputError(`${directory} has no golden_comments/*.json. ${LAYOUT_HINT}`);
  return names.flatMap((name) => {
    const file = path.join(goldenDirectory, name);
    return parseObjectArray(readJsonFile(file), file).flatMap((pullRequest, index) => {
      const url = parseUrlField(pullRequest, 'url', `${file}, entry ${index + 1}`);
      return parseObjectArray(pullRequest.comments, `${file}, comments on ${url}`).map((comment) => ({ url, comment }));
    });
  });
}

function* readToolResults(file: string): Generator<{ url: string; tool: string; value: unknown; sourceName: string }> {
  for (const [url, tools] of Object.entries(parseObject(readJsonFile(file), file))) {
    for (const [tool, value] of Object.entries(parseObject(tools, `${file}, ${url}`))) {
      if (!url.trim() || !tool) throw new InputError(`${file} has an empty URL or tool name. Remove that entry.`);
      if (value !== null) yield { url: url.trim(), tool, value, sourceName: `${file}, ${tool} on ${url}` };
    }
  }
}

/** Returns the union of the reviews in candidates.json and evaluations.json. */
function readReviews(directory: string, judge: string): MartianReview[] {
  const reviews = new Map<string, MartianReview>();
  function updateReview(url: string, tool: string, fields: Partial<MartianReview>): void {
    const key = `${url} ${tool}`;
    reviews.set(key, {
      url,
      tool,
      candidates: [],
      matches: [],
      unmatched: [],
      missed: [],
      ...reviews.get(key),
      ...fields,
    });
  }
  const judgeDirectory = path.join(directory, 'results', judge);
  for (const { url, tool, value, sourceName } of readToolResults(path.join(judgeDirectory, CANDIDATES_FILE))) {
    updateReview(url, tool, { candidates: parseObjectArray(value, sourceName) });
  }
  const evaluations = path.join(judgeDirectory, 'evaluations.json');
  for (const { url, tool, value, sourceName } of existsSync(evaluations) ? readToolResults(evaluations) : []) {
    const evaluation = parseObject(value, sourceName);
    if (evaluation.skipped === true) continue;
    const parseList = (name: string): JsonObject[] => parseObjectArray(evaluation[name], `${sourceName}, ${name}`);
    updateReview(url, tool, {
      matches: parseList('true_positives'),
      unmatched: parseList('false_positives'),
      missed: parseList('false_negatives'),
    });
  }
  return [...reviews.values()];
}

const SOURCE = 'martian';
const CREDIT =
  'Martian code review benchmark, github.com/withmartian/code-review-benchmark (MIT). Its authors curated the defects; a model judge extracted and labelled the findings.';

const SEVERITIES = new Map<string, Severity>([
  ['low', 'MINOR'],
  ['minor', 'MINOR'],
  ['medium', 'MAJOR'],
  ['high', 'MAJOR'],
  ['major', 'MAJOR'],
  ['critical', 'CRITICAL'],
]);

/** `defectId` does not depend on the judge, so all judges' labels link to the same defects. */
function buildGoldenDefect(url: string, text: unknown, severity: unknown): Defect {
  return buildPublishedDefect(SOURCE, {
    headSha: null,
    changeUrl: url,
    path: null,
    line: null,
    description: parseText(text),
    severity: SEVERITIES.get(String(severity).trim().toLowerCase()) ?? null,
    author: { id: 'Martian benchmark authors', kind: 'human' },
  });
}

/** Labels by finding text. A finding without an evaluation has no entry and stays pending. */
function buildLabels({ url, matches, unmatched }: MartianReview, judge: string): Map<string, ImportedFinding['label']> {
  const attribution = { author: { id: judge, kind: 'model' }, source: SOURCE } as const;
  const labels = new Map<string, ImportedFinding['label']>();
  for (const { candidate } of unmatched) {
    const evidence = 'The judge matched it to no known defect. Nobody checked whether it is true.';
    labels.set(parseText(candidate) ?? NO_TEXT, { validity: 'FALSE', evidence, ...attribution });
  }
  for (const { matched_candidate, golden_comment, reasoning } of matches) {
    const text = parseText(matched_candidate) ?? NO_TEXT;
    const previousLabel = labels.get(text)?.validity === 'TRUE' ? labels.get(text) : undefined;
    const defectIds = [...new Set(previousLabel?.defectIds).add(buildGoldenDefect(url, golden_comment, null).defectId)];
    const evidence = [previousLabel?.evidence, parseText(reasoning)].filter(Boolean).join('\n\n');
    labels.set(text, { validity: 'TRUE', defectIds, ...(evidence && { evidence }), ...attribution });
  }
  return labels;
}

function buildRun(review: MartianReview, judge: string): ImportedRun {
  const { url, tool, candidates } = review;
  const labels = buildLabels(review, judge);
  const answers = candidates.flatMap(({ text, path, line }): ImportedFinding['answer'][] => {
    const explanation = parseText(text);
    return explanation
      ? [{ ...EMPTY_ANSWER, path: parseText(path), line: parsePositiveInteger(line), explanation }]
      : [];
  });
  const candidateTexts = new Set(answers.map(({ explanation }) => explanation));
  for (const explanation of labels.keys())
    if (!candidateTexts.has(explanation)) answers.push({ ...EMPTY_ANSWER, explanation });
  return buildImportedRun(
    // Each judge extracts its own finding texts, so `judge` is part of the configuration.
    buildImportedReviewer(tool, { source: SOURCE, tool, judge }),
    [url],
    {
      ...parseChangeUrl(url),
      repositoryVisibility: 'public',
      imported: { source: SOURCE, url, credit: CREDIT, failuresRecorded: false },
    },
    answers.map((answer) => ({ answer, label: labels.get(answer.explanation) })),
  );
}

export function readMartian(directory: string, judge: string): ImportBatch {
  const golden = readGoldenComments(directory).map(({ url, comment }) =>
    buildGoldenDefect(url, comment.comment, comment.severity),
  );
  const reviews = readReviews(directory, judge);
  const defects = new Map(golden.map((defect) => [defect.defectId, defect]));
  // Evaluations may refer to golden comments that golden_comments/ no longer contains.
  for (const { url, matches, missed } of reviews) {
    for (const { golden_comment, severity } of [...matches, ...missed]) {
      const defect = buildGoldenDefect(url, golden_comment, severity);
      if (!defects.has(defect.defectId)) defects.set(defect.defectId, defect);
    }
  }
  return { runs: reviews.map((review) => buildRun(review, judge)), defects: [...defects.values()] };
}

export const importer = defineImporter({
  operands: ['DIR'],
  flags: {
    judge: defineString('NAME', 'Directory under results/, or a substring of its name. Required if there are several.'),
  },
  readBatch: async ({ operands: [directory = ''], flags }) =>
    readMartian(directory, selectJudge(directory, flags.judge)),
});
