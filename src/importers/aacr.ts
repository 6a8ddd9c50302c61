import { existsSync } from 'node:fs';
import path from 'node:path';
import type { Category, Defect } from '../records/types.ts';
import { groupBy } from '../util/collections.ts';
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
  parseCommitSha,
  parseObjectArray,
  parsePositiveInteger,
  parseText,
  parseUrlField,
  readJsonFile,
} from './importer.ts';

const SOURCE = 'aacr';
const CREDIT = "AACR-Bench, github.com/alibaba/aacr-bench (Apache-2.0). Its team's engineers labelled the comments.";
const AUTHOR = { id: 'AACR-Bench engineers', kind: 'human' } as const;

const CATEGORIES = new Map<string, Category>([
  ['code defect', 'correctness'],
  ['security vulnerability', 'security'],
  ['performance', 'performance'],
  ['maintainability and readability', 'maintainability'],
]);

interface AacrComment {
  url: string;
  baseSha: string | null;
  headSha: string | null;
  reviewer: string;
  isConfirmed: boolean;
  answer: ImportedFinding['answer'];
}

/** `line` refers to the head commit, so a line on the old side of the diff is stored in `evidence` instead. */
function parseAnswer(comment: JsonObject): AacrComment['answer'] {
  const lineRange = [comment.from_line, comment.to_line]
    .flatMap((end) => parsePositiveInteger(end) ?? [])
    .sort((a, b) => a - b);
  const onOldSide = parseText(comment.side)?.trim().toLowerCase() === 'left';
  return {
    ...EMPTY_ANSWER,
    path: parseText(comment.path),
    line: onOldSide ? null : (lineRange[0] ?? null),
    category: CATEGORIES.get(String(comment.category).trim().toLowerCase()) ?? null,
    explanation: parseText(comment.note) ?? NO_TEXT,
    evidence:
      onOldSide && lineRange.length > 0 ? `Old side of the diff, line ${[...new Set(lineRange)].join(' to ')}` : null,
  };
}

function readComments(directory: string, name: string, isConfirmed: boolean): AacrComment[] {
  const file = path.join(directory, name);
  if (!existsSync(file)) {
    throw new InputError(
      `${directory} has no ${name}. DIR must contain both positive_samples.json and negative_samples.json; in the published repository it is dataset/.`,
    );
  }
  return parseObjectArray(readJsonFile(file), file).flatMap((pullRequest, index) => {
    const url = parseUrlField(pullRequest, 'githubPrUrl', `${file}, entry ${index + 1}`);
    const commits = {
      baseSha: parseCommitSha(pullRequest.source_commit),
      headSha: parseCommitSha(pullRequest.target_commit),
    };
    return parseObjectArray(pullRequest.comments, `${file}, comments on ${url}`).map((comment) => {
      const reviewer = parseText(comment.source_model)?.trim() ?? 'human';
      return { url, ...commits, reviewer, isConfirmed, answer: parseAnswer(comment) };
    });
  });
}

function buildDefect({ url, headSha, answer }: AacrComment, contributors: string[]): Defect {
  const { path, line, explanation: description } = answer;
  const fields = { headSha, changeUrl: url, path, line, description, severity: null };
  return buildPublishedDefect(SOURCE, { ...fields, contributors, author: AUTHOR });
}

function buildRun(comments: AacrComment[], defects: ReadonlyMap<AacrComment, Defect>): ImportedRun {
  const { url, baseSha, headSha, reviewer } = comments[0] as AacrComment;
  const imported = { source: SOURCE, url, credit: CREDIT, failuresRecorded: false };
  return buildImportedRun(
    buildImportedReviewer(reviewer, { source: SOURCE, reviewer }),
    [url, baseSha, headSha],
    { ...parseChangeUrl(url), repositoryVisibility: 'public', baseSha, headSha, imported },
    comments.map((comment): ImportedFinding => {
      const defect = defects.get(comment);
      const labelFields = defect
        ? { validity: 'TRUE' as const, defectIds: [defect.defectId] }
        : { validity: 'FALSE' as const };
      return { answer: comment.answer, label: { ...labelFields, author: AUTHOR, source: SOURCE } };
    }),
  );
}

/** Creates a run only where a reviewer has a comment: the files do not record reviews without comments. */
function readAacr(directory: string): ImportBatch {
  const comments = readComments(directory, 'positive_samples.json', true).concat(
    readComments(directory, 'negative_samples.json', false),
  );
  const contributors = [...new Set(comments.map(({ reviewer }) => reviewer))].sort();
  const defects = new Map(
    comments.filter(({ isConfirmed }) => isConfirmed).map((comment) => [comment, buildDefect(comment, contributors)]),
  );
  const reviews = groupBy(comments, ({ url, baseSha, headSha, reviewer }) =>
    [url, baseSha, headSha, reviewer].join(' '),
  );
  return { runs: Array.from(reviews.values(), (review) => buildRun(review, defects)), defects: [...defects.values()] };
}

export const importer = defineImporter({
  operands: ['DIR'],
  flags: {},
  readBatch: async ({ operands: [directory = ''] }) => readAacr(directory),
});
