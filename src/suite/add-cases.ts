import { existsSync, mkdirSync, realpathSync } from 'node:fs';
import path from 'node:path';
import { isMap, isScalar, isSeq, type ParsedNode, parseDocument, stringify, type YAMLMap, type YAMLSeq } from 'yaml';
import { type Dataset, openDataset } from '../dataset/index.ts';
import type { DiffOptions } from '../git/commit-diff.ts';
import { parseOptions } from '../options/option.ts';
import { REVIEWER_OPTIONS } from '../reviewers/registry.ts';
import { writeFileAtomically } from '../util/atomic-file.ts';
import { InputError } from '../util/errors.ts';
import type { Host } from '../util/host.ts';
import { formatCount } from '../util/text.ts';
import { FrozenPatches, freezeCases, ignoreUnpushedPatches, readIgnorePatterns } from './frozen-patches.ts';
import { getDiffOptionsKey } from './git-patch-loader.ts';
import { type GitHubAccess, RepositoryPool } from './repository-pool.ts';
import { type CaseSelection, type SelectedCase, selectByRevisions, selectDatasetCases } from './select-cases.ts';
import { type ReviewerSelection, selectNewReviewers } from './select-reviewers.ts';
import { type Case, getCommitRangeKey, parseSuite, readSuiteText, type Suite } from './suite-file.ts';

interface SerializedCase {
  repository: string;
  'pull-request'?: number;
  base: string;
  head: string;
}

export const SUITE_TEMPLATE = `# List the reviewers, then run \`reviewset replay\` on this file:
#
# reviewers:
#   - name: current
#     model: anthropic/MODEL
#   - name: new-prompt
#     model: anthropic/MODEL
#     prompt-file: new-prompt.md
`;

function replaceRange(text: string, from: number, to: number, inserted: string): string {
  const newline = text.includes('\r\n') ? '\r\n' : '\n';
  return text.slice(0, from) + inserted.replaceAll('\n', newline) + text.slice(to);
}

/** Inserts `lines` after the line that contains offset `end`, so that a trailing comment stays on its line. */
function insertLinesAfter(text: string, end: number, indent: number, lines: string): string {
  const last = text.slice(0, end).trimEnd().length;
  const lineEnd = last + text.slice(last).search(/\r?\n|$/);
  const indented = lines.trimEnd().replace(/^/gm, ' '.repeat(indent));
  return replaceRange(
    text,
    lineEnd,
    lineEnd,
    `${last > 0 ? '\n' : ''}${indented}${lineEnd === text.length ? '\n' : ''}`,
  );
}

function getStartColumn(text: string, { range: [start] }: ParsedNode): number {
  return text.slice(text.lastIndexOf('\n', start) + 1, start).replace('\ufeff', '').length;
}

/** Appends JSON text to a flow collection, so that a JSON suite file remains valid JSON. */
function appendToFlowCollection(text: string, { items, range }: YAMLSeq.Parsed | YAMLMap.Parsed, json: string): string {
  const last = items.at(-1);
  const end = (last && ('range' in last ? last : (last.value ?? last.key)).range[1]) ?? range[0] + 1;
  return replaceRange(text, end, end, `${last ? ', ' : ''}${json}`);
}

/** Edits `text` by insertion, preserving its comments, blank lines and quoting. `text` must be a valid suite. */
export function appendItems(text: string, listName: 'cases' | 'reviewers', newItems: readonly object[]): string {
  if (newItems.length === 0) return text;
  const root = parseDocument(text, { schema: 'failsafe' }).contents;
  const section = stringify({ [listName]: newItems }, { lineWidth: 0 });
  const items = stringify(newItems, { lineWidth: 0 });
  const json = newItems.map((item) => JSON.stringify(item)).join(', ');
  if (!isMap(root)) return insertLinesAfter(text, text.length, 0, section);
  const pair = root.items.find(({ key }) => isScalar(key) && key.value === listName);
  if (!pair) {
    return root.flow
      ? appendToFlowCollection(text, root, `"${listName}": [${json}]`)
      : insertLinesAfter(text, root.range[1], getStartColumn(text, root), section);
  }
  const { key, value } = pair;
  if (isSeq(value) && !value.flow) {
    return insertLinesAfter(text, value.items.at(-1)?.range[1] ?? value.range[1], getStartColumn(text, value), items);
  }
  if (isSeq(value) && (root.flow || value.items.length > 0)) return appendToFlowCollection(text, value, json);
  // The remaining case is an empty list: `[]`, `null` or no value.
  const [from, to] = value?.range ?? [key.range[1], key.range[1]];
  if (root.flow) return replaceRange(text, from, to, `[${json}]`);
  const emptied = from === to ? text : text.slice(0, from).replace(/ +$/, '') + text.slice(to);
  return insertLinesAfter(emptied, key.range[1], getStartColumn(text, root) + 2, items);
}

export interface SuiteAddRequest extends CaseSelection, ReviewerSelection {
  file: string;
  dataset: string;
  base: string | null;
  head: string | null;
  merged: number | null;
  defects: number | null;
  freeze: boolean;
  offline: boolean;
  github: GitHubAccess;
  host: Host;
}

export interface SuiteAddResult {
  added: number;
  /** Number of selected cases that were already in the suite. */
  present: number;
  cases: number;
  addedReviewers: string[];
  /** The names of all reviewers of the suite. */
  reviewers: string[];
  frozen: number;
  frozenDirectory: string;
  unfrozen: { case: string; reason: string }[];
  /** Cases whose frozen patches are git-ignored, because their commits are not pushed. */
  unpushed: string[];
}

const MAX_REASONS_SHOWN = 5;

const usesDataset = ({ run, pr, sample, all }: CaseSelection): boolean => run.length + pr.length > 0 || !!sample || all;

function assertValidRequest(request: SuiteAddRequest): void {
  if (request.head && !request.base) throw new InputError('--head requires --base, such as --base origin/main.');
  if (request.base && usesDataset(request)) {
    throw new InputError(
      '--base cannot be combined with --run, --pr, --sample or --all, which select cases from the dataset.',
    );
  }
  if (request.merged && (request.base || usesDataset(request))) {
    throw new InputError('--merged selects cases from GitHub. Add other cases with a separate command.');
  }
  if (request.model.length > 0 && existsSync(request.file)) return;
  if (request.merged || request.defects || request.base || request.freeze || usesDataset(request)) return;
  throw new InputError(
    'No cases selected. Pass --merged N, --defects N, --run ID, --pr N, --base REVISION, --sample N, --all or --freeze.',
  );
}

async function selectRequestedCases(
  request: SuiteAddRequest,
  repositories: RepositoryPool,
): Promise<Map<string, SelectedCase>> {
  const { base, head, dataset, host } = request;
  const selectedCases = usesDataset(request) ? selectDatasetCases(openDataset(dataset), request) : [];
  if (base) selectedCases.push(await selectByRevisions(base, head ?? 'HEAD', repositories, host));
  if (request.merged) {
    const { selectMergedCases } = await import('./select-merged.ts');
    const selection = { count: request.merged, token: request.github.token, host };
    for (const repository of request.filter?.repository?.length ? request.filter.repository : [null]) {
      selectedCases.push(...(await selectMergedCases({ ...selection, repository }, repositories)));
    }
  }
  if (request.defects) {
    const { selectDefectCases } = await import('./select-defects.ts');
    selectedCases.push(
      ...(await selectDefectCases({ dataset: openDataset(dataset), count: request.defects, seed: request.seed, host })),
    );
  }
  return new Map(selectedCases.map((suiteCase) => [getCommitRangeKey(suiteCase), suiteCase]));
}

/** Returns the default options for a suite without reviewers. */
function getDistinctDiffOptions({ reviewers }: Suite): DiffOptions[] {
  const reviewerOptions = reviewers.map(({ options }): DiffOptions => options);
  if (reviewerOptions.length === 0) return [parseOptions(REVIEWER_OPTIONS, () => undefined)];
  return [...new Map(reviewerOptions.map((options) => [getDiffOptionsKey(options), options])).values()];
}

/** Maps each commit range key to the directories of its runs that contain a patch. */
function groupRunDirectories(dataset: Dataset): Map<string, string[]> {
  const directories = new Map<string, string[]>();
  for (const { directory, run } of dataset.readRuns()) {
    const key = getCommitRangeKey({ base: run.baseSha ?? '', head: run.headSha ?? '' });
    if (run.patchSha256) directories.set(key, [...(directories.get(key) ?? []), directory]);
  }
  return directories;
}

async function appendAndFreezeCases(request: SuiteAddRequest, repositories: RepositoryPool): Promise<SuiteAddResult> {
  const { file, host } = request;
  const initialText = request.model.length > 0 ? '' : SUITE_TEMPLATE;
  const text = existsSync(file) ? readSuiteText(file) : initialText;
  const originalSuite = parseSuite(file, text, host.env);
  const newReviewers = selectNewReviewers(request, originalSuite, host.env);
  const existingKeys = new Set(originalSuite.cases.map(getCommitRangeKey));
  const selectedCases = await selectRequestedCases(request, repositories);
  const added: SerializedCase[] = [];
  for (const [key, { repository, isOnGitHub, pullRequest, base, head }] of selectedCases) {
    if (existingKeys.has(key)) continue;
    const locator = (isOnGitHub && repository) || (await repositories.formatSuiteLocator(repository, file));
    added.push({ repository: locator, ...(pullRequest && { 'pull-request': pullRequest }), base, head });
  }
  const updatedText = appendItems(appendItems(text, 'reviewers', newReviewers), 'cases', added);
  const suite = updatedText === text ? originalSuite : parseSuite(file, updatedText, host.env);
  if (updatedText !== text) {
    mkdirSync(path.dirname(file), { recursive: true });
    writeFileAtomically(existsSync(file) ? realpathSync(file) : file, updatedText);
  }

  const storedRuns = request.freeze ? groupRunDirectories(openDataset(request.dataset)) : null;
  const getRunDirectories = (key: string): string[] =>
    selectedCases.get(key)?.runDirectories ?? storedRuns?.get(key) ?? [];
  const candidates = suite.cases
    .filter((suiteCase) => request.freeze || selectedCases.has(getCommitRangeKey(suiteCase)))
    .map((suiteCase) => ({
      case: suiteCase,
      runDirectories: getRunDirectories(getCommitRangeKey(suiteCase)),
      isOnGitHub: selectedCases.get(getCommitRangeKey(suiteCase))?.isOnGitHub,
    }));
  const frozen = new FrozenPatches(file);
  const context = {
    frozen,
    diffOptions: getDistinctDiffOptions(suite),
    repositories: request.offline ? null : repositories,
  };
  const ignorePatterns = readIgnorePatterns(frozen.directory);
  let errors: Map<Case, string>;
  let unpushed: Case[];
  try {
    errors = await freezeCases(candidates, { ...context, signal: host.signal });
  } finally {
    // Also after a failure or a signal, since some patches may have been written.
    const uncancellableHost = { ...host, signal: new AbortController().signal };
    unpushed = await ignoreUnpushedPatches(frozen.directory, ignorePatterns, candidates, uncancellableHost);
  }
  return {
    added: added.length,
    present: selectedCases.size - added.length,
    cases: suite.cases.length,
    addedReviewers: newReviewers.map(({ name }) => name),
    reviewers: suite.reviewers.map(({ options }) => options.name),
    frozen: candidates.length - errors.size,
    frozenDirectory: frozen.directory,
    unfrozen: Array.from(errors, ([{ id }, reason]) => ({ case: id, reason })),
    unpushed: unpushed.map(({ id }) => id),
  };
}

export async function addCasesToSuite(request: SuiteAddRequest): Promise<SuiteAddResult> {
  assertValidRequest(request);
  const repositories = new RepositoryPool(request.github, request.host);
  try {
    return await appendAndFreezeCases(request, repositories);
  } finally {
    await repositories.close();
  }
}

export function formatSuiteAddResult(result: SuiteAddResult, file: string): string {
  const { addedReviewers, added, present, cases, frozen, frozenDirectory, unfrozen, unpushed } = result;
  const presentNote = present > 0 ? ` Already in the suite: ${formatCount(present, 'case')}.` : '';
  const lines = [
    `Added ${formatCount(added, 'case')} to ${file}, which has ${formatCount(cases, 'case')}.${presentNote}`,
  ];
  if (addedReviewers.length > 0)
    lines.push(`Added ${formatCount(addedReviewers.length, 'reviewer')}: ${addedReviewers.join(', ')}.`);
  if (frozen > 0)
    lines.push(`Frozen in ${frozenDirectory}: ${formatCount(frozen, 'case')}. Commit that directory with the suite.`);
  if (unpushed.length > 0) {
    lines.push(
      `Git ignores the patches of ${formatCount(unpushed.length, 'case')} of unpushed commits. After you push those, run \`reviewset suite add --freeze\`; \`git add --force\` adds them anyway.`,
    );
  }
  if (unfrozen.length === 0) return lines.join('\n');
  lines.push(
    `NOT frozen: ${formatCount(unfrozen.length, 'case')}. A replay needs the commits until --freeze succeeds.`,
  );
  lines.push(...unfrozen.slice(0, MAX_REASONS_SHOWN).map((error) => `  ${error.case}: ${error.reason}`));
  if (unfrozen.length > MAX_REASONS_SHOWN) lines.push('  Use --json to list all cases.');
  return lines.join('\n');
}
