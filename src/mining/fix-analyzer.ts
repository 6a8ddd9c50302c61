// Runs the git commands for batches of fixes: their diffs, their blame, and the diffs of the suspected commits.
import { availableParallelism } from 'node:os';
import pLimit from 'p-limit';
import { type PatchFile, parsePatch } from '../diff/patch.ts';
import { type Commit, type CommitGraph, readMessages, streamPatches } from '../git/history.ts';
import type { GitOptions } from '../git/run-git.ts';
import { collectBlameEvidence } from './blame-evidence.ts';
import { changesBehaviour, type EditedFile, listEdits, selectTracedEdits } from './fix-diff.ts';
import {
  type BlamedFix,
  type CommitSummary,
  createWordWeigher,
  listSuspectCommits,
  rankSuspects,
  type Suspect,
  summarizeCommit,
} from './ranking.ts';

export interface Fix {
  commit: Commit;
  message: string;
  files: PatchFile[];
  tracedFiles: EditedFile[];
  /** False if the fix changes only tests, documentation, comments or formatting. */
  changesBehaviour: boolean;
}

export type AnalyzedFix = Fix & BlamedFix & { suspects: Suspect[] };

const MAX_CACHED_SUMMARIES = 10_000;

export class FixAnalyzer {
  /** Limits the number of concurrent git processes. */
  readonly limit = pLimit(Math.min(8, availableParallelism()));
  readonly #graph: CommitGraph;
  readonly #options: GitOptions;
  readonly #getWordWeight: (word: number) => number;
  readonly #summaries = new Map<string, CommitSummary>();

  constructor(graph: CommitGraph, options: GitOptions) {
    this.#graph = graph;
    this.#options = options;
    this.#getWordWeight = createWordWeigher(graph);
  }

  async readFixes(commits: readonly Commit[]): Promise<Fix[]> {
    const fixes: Fix[] = [];
    await this.#streamCommits(commits, 3, (commit, message, patch) => {
      const files = parsePatch(patch);
      const editedFiles = files.map((file) => ({ file, edits: listEdits(file) }));
      const tracedFiles = selectTracedEdits(editedFiles);
      fixes.push({ commit, message, files, tracedFiles, changesBehaviour: editedFiles.some(changesBehaviour) });
    });
    return fixes;
  }

  async analyzeFixes(fixes: readonly Fix[]): Promise<AnalyzedFix[]> {
    const blamedFixes = await this.limit.map(fixes, async (fix) => {
      const evidence = await collectBlameEvidence(fix.commit.parents[0] ?? '', fix.tracedFiles, this.#options);
      return { ...fix, evidence, suspectCommits: listSuspectCommits({ ...fix, evidence }, this.#graph) };
    });
    if (this.#summaries.size > MAX_CACHED_SUMMARIES) this.#summaries.clear();
    const suspectCommits = new Set(blamedFixes.flatMap((fix) => fix.suspectCommits));
    const unreadCommits = [...suspectCommits].filter(({ sha }) => !this.#summaries.has(sha));
    await this.#streamCommits(unreadCommits, 0, ({ sha }, message, patch) => {
      this.#summaries.set(sha, summarizeCommit(message, patch));
    });
    return blamedFixes.map(({ suspectCommits: commits, ...fix }) => {
      const suspects = commits.map((commit) => ({ commit, summary: this.#summaries.get(commit.sha) as CommitSummary }));
      return { ...fix, suspects: rankSuspects(fix, suspects, this.#getWordWeight) };
    });
  }

  async #streamCommits(
    commits: readonly Commit[],
    contextLines: number,
    onCommit: (commit: Commit, message: string, patch: Buffer) => void,
  ): Promise<void> {
    const messages = await readMessages(
      commits.map(({ sha }) => sha),
      this.#options,
    );
    await streamPatches(commits, contextLines, this.#options, (commit, patch) =>
      onCommit(commit, messages.get(commit.sha) ?? '', patch),
    );
  }
}
