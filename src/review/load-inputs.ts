import { isUtf8 } from 'node:buffer';
import { readFileSync, statSync } from 'node:fs';
import path from 'node:path';
import { ChangeTooLargeError } from '../git/changed-files.ts';
import { type CommitDiff, computeCommitDiff } from '../git/commit-diff.ts';
import { resolveCommits } from '../git/commits.ts';
import type { Repository } from '../git/repository.ts';
import { listTreeEntries, readBlob } from '../git/repository.ts';
import { ReviewFailure } from '../records/reasons.ts';
import type { HeadTree } from '../reviewers/reviewer.ts';
import { runWithDeadline } from '../util/deadline.ts';
import { getErrorMessage, hasErrorCode } from '../util/errors.ts';
import type { ReviewPlan } from './plan.ts';
import { createTimeoutFactory, type LiveSource, type RunRequest } from './request.ts';
import type { RunBuilder } from './run-builder.ts';

const MAX_PROMPT_BYTES = 1_000_000;
const MAX_SYMLINK_DEPTH = 4;

function createPromptFailure(file: string, problem: string): ReviewFailure {
  return new ReviewFailure('prompt_unavailable', `The prompt file ${JSON.stringify(file)} ${problem}.`);
}

function assertPromptSize(file: string, byteCount: number): void {
  if (byteCount > MAX_PROMPT_BYTES) throw createPromptFailure(file, 'is larger than 1 MB, the limit');
}

/** Normalises line endings and strips a BOM, which vary between checkouts and must not change configKey. */
function decodePrompt(file: string, content: Buffer): string {
  if (content.includes(0) || !isUtf8(content)) throw createPromptFailure(file, 'is not UTF-8 text. Save it as UTF-8');
  const text = content.toString().replace(/\r\n?/g, '\n').trim();
  if (!text) throw createPromptFailure(file, 'is empty');
  return text;
}

export function readPromptFile(file: string): string {
  let content: Buffer;
  try {
    assertPromptSize(file, statSync(file).size);
    content = readFileSync(file);
  } catch (error) {
    if (error instanceof ReviewFailure) throw error;
    throw createPromptFailure(
      file,
      hasErrorCode(error, 'ENOENT') ? 'does not exist' : `cannot be read: ${getErrorMessage(error)}`,
    );
  }
  return decodePrompt(file, content);
}

/** Follows symbolic links within the commit. */
async function readPromptFromCommit(
  repository: Repository,
  commit: string,
  file: string,
  signal: AbortSignal,
): Promise<string> {
  let treePath = path.posix.normalize(file.replaceAll('\\', '/'));
  for (let linkCount = 0; linkCount <= MAX_SYMLINK_DEPTH && !/^(\/|\.\.(\/|$))/.test(treePath); linkCount++) {
    const entry = (await listTreeEntries(repository, commit, signal, treePath)).find(({ path }) => path === treePath);
    if (!entry) break;
    assertPromptSize(file, (await repository.fetchMissingObjects([entry.blob], signal)).get(entry.blob) ?? 0);
    const content = await readBlob(repository, entry.blob, signal);
    if (entry.kind !== 'link') return decodePrompt(file, content);
    treePath = path.posix.join(path.posix.dirname(treePath), content.toString());
  }
  throw createPromptFailure(
    file,
    `is not a file of the base commit ${commit.slice(0, 7)}. A new one takes effect once it is merged`,
  );
}

/** The prompt file's text, null if there is no prompt file, or the failure to read it. */
export type PromptResult = string | null | ReviewFailure;

export interface ReviewInputs {
  instructions: string;
  plan: ReviewPlan;
  tree: HeadTree | null;
  /** The part of `timeout-seconds` that git did not use. */
  remainingMs: number;
}

function catchPromptFailure(error: unknown): ReviewFailure {
  if (error instanceof ReviewFailure && error.code === 'prompt_unavailable') return error;
  throw error;
}

/** Reads the prompt without git. For `from: base` it returns a failure, which `loadInputs` replaces once `base` resolves. */
export function readLocalPrompt({ prompt, options }: RunRequest): PromptResult {
  if (prompt?.from === 'text') return prompt.text;
  if (prompt?.from === 'base')
    return new ReviewFailure('prompt_unavailable', 'There is no base commit to read the prompt from.');
  const file = prompt?.path ?? options['prompt-file'];
  try {
    return file ? readPromptFile(file) : null;
  } catch (error) {
    return catchPromptFailure(error);
  }
}

async function openTree({ source, host, metadata }: RunRequest, head: string, signal: AbortSignal): Promise<HeadTree> {
  const { repository } = source;
  if (!repository)
    throw new ReviewFailure('commit_unavailable', `\`context: tree\` needs a repository that contains ${head}.`);
  if ('change' in source) {
    const commits = await resolveCommits(repository, { base: head, head, pullRequest: metadata?.pullRequest }, signal);
    if (commits.head instanceof ReviewFailure) throw commits.head;
  }
  const { CommitTree } = await import('../git/commit-tree.ts');
  return CommitTree.open(repository, head, signal, host.signal);
}

/**
 * Loads the prompt, the change and the tree. Each is recorded even if another fails: a failed run needs the prompt for
 * its configKey, and the change to be paired with other runs.
 */
export async function loadInputs(
  request: RunRequest,
  runBuilder: RunBuilder,
  localPrompt: PromptResult,
  willReview: boolean,
): Promise<ReviewInputs> {
  const { source, prompt, options, host, metadata } = request;
  const recordPrompt = (promptResult: PromptResult): string | ReviewFailure =>
    promptResult instanceof ReviewFailure ? promptResult : runBuilder.recordPrompt(promptResult);
  let instructions = recordPrompt(localPrompt);

  const loadFromGit = async (
    { repository, resolveBase, ...namedRevisions }: LiveSource,
    signal: AbortSignal,
  ): Promise<CommitDiff> => {
    const revisions = {
      ...namedRevisions,
      base: (await resolveBase?.(signal)) ?? namedRevisions.base,
      pullRequest: metadata?.pullRequest,
    };
    const { base, head } = await resolveCommits(repository, revisions, signal);
    if (typeof head === 'string') runBuilder.recordCommit('headSha', head);
    if (base instanceof ReviewFailure) throw base;
    runBuilder.recordCommit('baseSha', base);
    if (prompt?.from === 'base') {
      instructions = recordPrompt(
        await readPromptFromCommit(repository, base, prompt.path, signal).catch(catchPromptFailure),
      );
      runBuilder.writeCheckpoint();
    }
    if (head instanceof ReviewFailure) throw head;
    return computeCommitDiff(repository, { baseSha: base, headSha: head }, options, signal);
  };

  const recordOversizedFiles = (error: unknown): never => {
    if (error instanceof ChangeTooLargeError) runBuilder.recordCoverage(error.coverage);
    throw error;
  };
  const changeSource =
    'change' in source
      ? await (typeof source.change === 'function' ? source.change().catch(recordOversizedFiles) : source.change)
      : source;
  const deadline = Date.now() + options['timeout-seconds'] * 1000;
  const createTimeout = createTimeoutFactory(options['timeout-seconds'], 'reading the change from git');
  return runWithDeadline(deadline, createTimeout, host.signal, async (signal) => {
    const change =
      'patch' in changeSource ? changeSource : await loadFromGit(changeSource, signal).catch(recordOversizedFiles);
    const plan = runBuilder.recordChange(change);
    runBuilder.writeCheckpoint();
    if (instructions instanceof ReviewFailure) throw instructions;
    const needsTree = willReview && options.context === 'tree' && plan.parts.length > 0;
    const tree = needsTree ? await openTree(request, change.headSha, signal) : null;
    return { instructions, plan, tree, remainingMs: deadline - Date.now() };
  });
}
