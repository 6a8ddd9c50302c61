import { publishRun } from '../__tests__/support/fake-github/actions-history.ts';
import { buildAnswerFinding, createFakeSha, storeSampleRun } from '../__tests__/support/records.ts';
import { createScratchDirectory } from '../__tests__/support/scratch.ts';
import { writeBatch } from '../src/dataset/batches.ts';

const SYLLABLES = 'ca ri to mel pos dur in ex lo van ther qui sa bor ne ting'.split(' ');
const VOCABULARY_SIZE = 4000;
const ROW_METADATA = { author: { id: 'sample-data', kind: 'human' }, at: '2027-01-02T00:00:00Z' } as const;

let state = 1;
function generateRandom(): number {
  state = (state * 48271) % 2147483647;
  return state / 2147483647;
}

/** Word ranks are log-uniform, which approximates a Zipf distribution. */
function generateWord(): string {
  const rank = Math.floor(VOCABULARY_SIZE ** generateRandom());
  return Array.from(rank.toString(16), (digit) => SYLLABLES[Number.parseInt(digit, 16)]).join('');
}

export const generateText = (wordCount: number): string => Array.from({ length: wordCount }, generateWord).join(' ');

/** About 400 characters. Findings with the same `sharedText` are near-duplicates. */
export function generateFinding(sharedText: string, line: number): ReturnType<typeof buildAnswerFinding> {
  return buildAnswerFinding({
    line,
    title: generateText(8),
    explanation: `${sharedText} ${generateText(25)}.`,
    evidence: generateText(8),
  });
}

/** Two reviewers on each change, with four findings a run. Half are labelled, and each change has a known defect. */
export function createLabelledDataset(runs: number): string {
  const dataset = createScratchDirectory();
  const [labels, defects]: [object[], object[]] = [[], []];
  for (let pullRequest = 1; pullRequest <= runs / 2; pullRequest++) {
    const sharedTexts = Array.from({ length: 6 }, () => generateText(25));
    const coverage = sharedTexts.map((_, index) => ({ path: `src/file-${index}.js`, state: 'reviewed', reason: null }));
    for (const [first, name] of ['alpha', 'beta'].entries()) {
      const findings = sharedTexts
        .slice(2 * first, 2 * first + 4)
        .map((sharedText, index) => generateFinding(sharedText, 1 + 9 * index));
      const stored = storeSampleRun(dataset, { name, pullRequest, coverage, findings });
      for (const [index, { findingId }] of stored.findings.slice(0, 2).entries()) {
        labels.push({ schemaVersion: 1, findingId, validity: index ? 'FALSE' : 'TRUE', ...ROW_METADATA });
      }
      if (first) continue;
      const location = { headSha: stored.run.headSha, path: null, line: null };
      const details = { title: null, description: sharedTexts[2], severity: null, origin: 'independent' };
      defects.push({ schemaVersion: 1, defectId: `d-${pullRequest}`, ...location, ...details, ...ROW_METADATA });
    }
  }
  writeBatch(dataset, 'triage', labels);
  writeBatch(dataset, 'defects', defects);
  return dataset;
}

/** A run with three findings and a patch of its own, of about 8 KiB. */
function buildRunFields(number: number): object {
  const lines = Array.from(
    { length: 200 },
    (_, index) => `+  const total${index} = price('${createFakeSha(`${number} ${index}`).slice(0, 12)}');\n`,
  );
  return { pullRequest: number, patch: lines.join(''), findings: [{}, { line: 3 }, { line: 4 }] };
}

export function createRunDataset(runs: number, dataset: string = createScratchDirectory()): string {
  for (let number = 1; number <= runs; number++) storeSampleRun(dataset, buildRunFields(number));
  return dataset;
}

/** One artifact an hour, up to now. Returns a dataset of the same runs. */
export function publishRuns(github: object, runs: number): string {
  const store = createScratchDirectory();
  for (let number = 1; number <= runs; number++) {
    const createdAt = new Date(Date.now() - (runs - number) * 3_600_000).toISOString();
    publishRun(github, { ...buildRunFields(number), workflowRunId: number, createdAt, store });
  }
  return store;
}

/** For a baseline script: `createTempDirectory()` is a new directory, and `git(...)` runs git and waits. */
export const BASELINE_PRELUDE = `
import fs from 'node:fs';
import { execFileSync } from 'node:child_process';
const createTempDirectory = () => fs.mkdtempSync(process.env.TMPDIR + '/bare-');
const settings = ['-c', 'user.name=bench', '-c', 'user.email=bench@example.com', '-c', 'gc.auto=0'];
const git = (...args) => execFileSync('git', [...settings, ...args], { stdio: 'ignore' });
const readFiles = (directory) => fs.readdirSync(directory).map((name) => [name, fs.readFileSync(directory + '/' + name)]);
`;
