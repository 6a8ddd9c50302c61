import { existsSync } from 'node:fs';
import path from 'node:path';
import { openDataset, readIntactFindings } from '../dataset/index.ts';
import { createRunProjector, type RunProjection } from '../evaluation/projections.ts';
import type { CostCalculator } from '../llm/prices.ts';
import { PROVIDERS, parseModel } from '../options/model.ts';
import { getMissingKeyMessage } from '../options/review-options.ts';
import { ReviewFailure } from '../records/reasons.ts';
import type { ReviewerIdentity, Run } from '../records/types.ts';
import { buildReviewerIdentity } from '../review/identity.ts';
import { readPromptFile } from '../review/load-inputs.ts';
import { getReviewerDescriptor } from '../reviewers/registry.ts';
import type { Reviewer } from '../reviewers/reviewer.ts';
import { type Case, getCommitRangeKey, type Suite, type SuiteReviewer } from '../suite/suite-file.ts';
import { InputError } from '../util/errors.ts';
import type { Host } from '../util/host.ts';
import type { Shard } from './options.ts';

/** The fields of a replay run that are kept in memory. */
export interface CellRun extends Pick<Run, 'runId' | 'status' | 'reason' | 'findingCount' | 'patchSha256'> {
  directory: string;
  round: string;
  /** The case's commit range, as `base..head`. */
  change: string;
  repeat: number;
  name: string;
  configKey: string;
  servedModels: string[];
  tokens: number | null;
  outputTokensPerRequest: number | null;
  costUsd: number | null;
}

/** A suite's reviewer with its prompt and identity resolved. */
export interface ResolvedReviewer extends SuiteReviewer {
  /** Contents of `prompt-file`, read once so that editing the file does not affect a running round. */
  guidance: string | null;
  identity: ReviewerIdentity;
  /** Creates the reviewer on the first call. All of its cells share the instance. */
  getReviewer: () => Promise<Reviewer>;
  ownsRun(run: CellRun): boolean;
}

function readGuidance({ options }: SuiteReviewer, suiteFile: string): string | null {
  const file = options['prompt-file'];
  if (!file) return null;
  const suiteRelativePath = path.resolve(path.dirname(suiteFile), file);
  return readPromptFile(existsSync(suiteRelativePath) ? suiteRelativePath : file);
}

async function resolveReviewer(
  suiteReviewer: SuiteReviewer,
  suite: Suite,
  host: Host,
): Promise<Omit<ResolvedReviewer, 'ownsRun'>> {
  const { options, sourceLocation } = suiteReviewer;
  let instance: Promise<Reviewer> | undefined;
  const getReviewer = (): Promise<Reviewer> => (instance ??= getReviewerDescriptor(options).create(options, host));
  try {
    const guidance = readGuidance(suiteReviewer, suite.file);
    const cliVersion = options.executable ? (await getReviewer()).cliVersion : null;
    const identity = buildReviewerIdentity(options, guidance, host.env, cliVersion);
    return { ...suiteReviewer, guidance, getReviewer, identity };
  } catch (error) {
    throw error instanceof ReviewFailure ? new InputError(`${sourceLocation}: ${error.message}`) : error;
  }
}

/** Runs are matched by `configKey`, so they survive a rename but not a configuration change. */
export async function resolveReviewers(suite: Suite, host: Host): Promise<ResolvedReviewer[]> {
  const resolved = await Promise.all(
    suite.reviewers.map((suiteReviewer) => resolveReviewer(suiteReviewer, suite, host)),
  );
  return resolved.map((reviewer) => {
    const { name, configKey } = reviewer.identity;
    const isConfigShared = resolved.some((other) => other !== reviewer && other.identity.configKey === configKey);
    return { ...reviewer, ownsRun: (run) => run.configKey === configKey && (!isConfigShared || run.name === name) };
  });
}

/** Fails early, because a missing API key would otherwise be recorded as a failure of every cell. */
export function assertApiKeysPresent(reviewers: Iterable<ResolvedReviewer>): void {
  const errors = [...reviewers].flatMap(({ options, keyVariable, sourceLocation }) => {
    if (options['api-key'] || options.credentials || !(keyVariable || getMissingKeyMessage(options))) return [];
    const provider = keyVariable ? null : PROVIDERS[parseModel(options.model ?? '').provider];
    const variable = keyVariable ?? provider?.keyVariables[0];
    return `${sourceLocation}: ${options.name} has no API key. Set ${variable} in the environment; in a workflow, under \`env:\`. ${provider?.otherCredentials ?? ''}`.trim();
  });
  if (errors.length > 0) throw new InputError(errors.join('\n'));
}

/** One review of a round: a case, a reviewer and a repeat. */
export interface Cell<Case, Reviewer> {
  case: Case;
  reviewer: Reviewer;
  /** 1-based. */
  repeat: number;
}

export type RoundCell = Cell<Case, ResolvedReviewer>;

/**
 * Lists the cells of `shard` in execution order: by repeat, then case, then reviewer. The reviewer order rotates per
 * case, so that drift, load and an early stop affect all reviewers equally. A shard is a contiguous range of cases,
 * which tend to share a repository, and includes every reviewer.
 */
export function listCells<Case, Reviewer>(
  { cases, reviewers, repeats }: { cases: readonly Case[]; reviewers: readonly Reviewer[]; repeats: number },
  shard: Shard,
): Cell<Case, Reviewer>[] {
  const cells: Cell<Case, Reviewer>[] = [];
  for (let repeatIndex = 0; repeatIndex < repeats; repeatIndex++) {
    cases.forEach((suiteCase, caseIndex) => {
      const shardIndex = Math.floor(((caseIndex * repeats + repeatIndex) * shard.total) / (cases.length * repeats));
      if (shardIndex + 1 !== shard.index) return;
      const rotation = (caseIndex + repeatIndex) % reviewers.length;
      for (const reviewer of [...reviewers.slice(rotation), ...reviewers.slice(0, rotation)]) {
        cells.push({ case: suiteCase, reviewer, repeat: repeatIndex + 1 });
      }
    });
  }
  return cells;
}

/** Metadata of a case, merged from all of its live and replay runs. */
interface CaseHistory extends Pick<Run, 'repository' | 'repositoryVisibility'> {
  /** Directories of the runs that contain a patch. */
  directories: string[];
}

/** In-memory index of a suite's stored runs, which are the only record of a round's progress. */
export class RunIndex {
  /** The runs of all rounds, oldest first. */
  readonly runs: CellRun[] = [];
  readonly #suiteName: string;
  readonly #projectRun: (run: Run) => RunProjection;
  readonly #runsByCell = new Map<string, CellRun[]>();
  readonly #histories = new Map<string, CaseHistory>();

  constructor(dataset: string, suite: Suite, prices: CostCalculator) {
    this.#suiteName = suite.name;
    this.#projectRun = createRunProjector(prices);
    for (const suiteCase of suite.cases) {
      this.#histories.set(getCommitRangeKey(suiteCase), {
        repository: null,
        repositoryVisibility: null,
        directories: [],
      });
    }
    for (const { directory, run } of openDataset(dataset).readRuns()) {
      // A run with damaged findings is reported but remains indexed, because its usage counts.
      if (this.addRun(run, directory)) readIntactFindings(directory, run);
    }
  }

  /** Returns null if `run` is not a replay of this suite. */
  addRun(run: Run, directory: string): CellRun | null {
    const { runId, status, reason, findingCount, patchSha256, replay, reviewer, usage, parts } = run;
    const change = getCommitRangeKey({ base: run.baseSha ?? '', head: run.headSha ?? '' });
    const history = this.#histories.get(change);
    if (history) {
      history.repository ??= run.repository;
      history.repositoryVisibility = run.repositoryVisibility ?? history.repositoryVisibility;
      if (patchSha256) history.directories.push(directory);
    }
    if (replay?.suite !== this.#suiteName) return null;
    const { inputTokens = null, outputTokens = null } = usage ?? {};
    const cellRun: CellRun = {
      ...{ runId, status, reason, findingCount, patchSha256, directory, change },
      ...{ round: replay.round, repeat: replay.repeat, name: reviewer.name, configKey: reviewer.configKey },
      servedModels: run.servedModels ?? [],
      tokens: inputTokens === null || outputTokens === null ? null : inputTokens + outputTokens,
      outputTokensPerRequest: outputTokens && outputTokens / Math.max(1, parts.length),
      costUsd: this.#projectRun(run).costUsd,
    };
    const cellKey = JSON.stringify([cellRun.round, change, cellRun.repeat]);
    this.#runsByCell.set(cellKey, [...(this.#runsByCell.get(cellKey) ?? []), cellRun]);
    this.runs.push(cellRun);
    return cellRun;
  }

  /** Returns the runs of all reviewers for this round, case and repeat. */
  getRuns(round: string, suiteCase: Case, repeat: number): CellRun[] {
    return this.#runsByCell.get(JSON.stringify([round, getCommitRangeKey(suiteCase), repeat])) ?? [];
  }

  getCaseHistory(suiteCase: Case): CaseHistory {
    return this.#histories.get(getCommitRangeKey(suiteCase)) as CaseHistory;
  }
}
