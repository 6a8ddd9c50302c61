import { existsSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import path from 'node:path';
import { parseRepositoryName } from '../git/checkout.ts';
import { computeSha256 } from '../records/ids.ts';
import type { Run, Trigger, Usage } from '../records/types.ts';
import { createRedactor } from '../review/redaction.ts';
import { runReview } from '../review/run-review.ts';
import type { Recorder, Reviewer } from '../reviewers/reviewer.ts';
import type { RepositoryPool } from '../suite/repository-pool.ts';
import { getCommitRangeKey } from '../suite/suite-file.ts';
import { writeFileAtomically } from '../util/atomic-file.ts';
import type { Host } from '../util/host.ts';
import type { PatchLoader } from './patch-loader.ts';
import type { RateLimiter } from './rate-limiter.ts';
import type { CellRun, RoundCell, RunIndex } from './round-state.ts';

interface CachedResponse {
  answer: string;
  usages: (Usage | null)[];
  servedModels: string[];
  filesRead: string[];
  adaptations?: string[];
}

/** Wraps `reviewer` to cache each valid answer in `directory`, so that a resumed cell resends no finished part. */
function withResponseCache(
  reviewer: Reviewer,
  directory: string,
  redact: (text: string) => string,
): Reviewer['review'] {
  return async (request) => {
    const { recorder } = request;
    const file = path.join(directory, `${computeSha256(request.change).slice(0, 32)}.json`);
    if (existsSync(file)) return restoreResponse(JSON.parse(readFileSync(file, 'utf8')), recorder);
    const metadata: Required<Omit<CachedResponse, 'answer'>> = {
      usages: [],
      servedModels: [],
      filesRead: [],
      adaptations: [],
    };
    const captureValues =
      <T>(values: T[], record: (value: T) => void) =>
      (value: T) => {
        values.push(value);
        record(value);
      };
    const answer = await reviewer.review({
      ...request,
      recorder: {
        ...recorder,
        recordUsage: captureValues(metadata.usages, recorder.recordUsage),
        recordServedModel: captureValues(metadata.servedModels, recorder.recordServedModel),
        recordFileRead: captureValues(metadata.filesRead, recorder.recordFileRead),
        recordAdaptation: captureValues(metadata.adaptations, (name) => recorder.recordAdaptation?.(name)),
      },
    });
    if (request.validateAnswer(answer) === null) {
      mkdirSync(directory, { recursive: true });
      writeFileAtomically(file, JSON.stringify({ answer: redact(answer), ...metadata }));
    }
    return answer;
  };
}

function restoreResponse(response: CachedResponse, recorder: Recorder): string {
  const { answer, usages, servedModels, filesRead, adaptations = [] } = response;
  recorder.logEvent({ type: 'resumed', message: 'This part was answered before the replay was interrupted.', answer });
  for (const usage of usages) recorder.recordUsage(usage);
  for (const model of servedModels) recorder.recordServedModel(model);
  for (const file of filesRead) recorder.recordFileRead(file);
  for (const name of adaptations) recorder.recordAdaptation?.(name);
  return answer;
}

/** The workflow run and repository that a replay runs in. */
export interface WorkflowContext extends Pick<Run, 'repository' | 'repositoryVisibility'> {
  trigger: Trigger;
}

export interface RoundContext {
  dataset: string;
  suite: string;
  name: string;
  workDirectory: string;
  workflow: WorkflowContext | null;
  /** Values to redact: every reviewer's API key and the GitHub token. */
  secrets: (string | null | undefined)[];
  runIndex: RunIndex;
  repositories: RepositoryPool;
  patchLoader: PatchLoader;
  rateLimiter: RateLimiter;
  host: Host;
}

function buildRunMetadata({ case: suiteCase, repeat }: RoundCell, name: string | null, round: RoundContext) {
  const { workflow, runIndex } = round;
  const history = runIndex.getCaseHistory(suiteCase);
  const repository = name ?? history.repository;
  const isWorkflowRepository = repository && repository.toLowerCase() === workflow?.repository?.toLowerCase();
  return {
    repository,
    repositoryVisibility: (isWorkflowRepository && workflow?.repositoryVisibility) || history.repositoryVisibility,
    pullRequest: suiteCase.pullRequest,
    trigger: workflow?.trigger,
    replay: { suite: round.suite, round: round.name, case: suiteCase.id, repeat },
  };
}

/** Runs one cell through the review pipeline and adds its run to the index. */
export async function runCell(cell: RoundCell, round: RoundContext): Promise<CellRun> {
  const { dataset, host, secrets, rateLimiter } = round;
  const { options, guidance, identity } = cell.reviewer;
  const { base, head } = cell.case;
  const opened = await round.repositories.openRepository(cell.case).catch(() => null);
  const cellKey = JSON.stringify([getCommitRangeKey(cell.case), cell.repeat, identity.configKey, identity.name]);
  const cacheDirectory = path.join(round.workDirectory, 'answers', computeSha256(cellKey).slice(0, 32));
  const redactAnswer = (text: string): string => createRedactor(options, host.env, secrets).redactAnswer(text);
  let patchSize = 0;

  const loadChange = async () => {
    const change = await round.patchLoader.loadPatch(cell);
    patchSize = change.patch.length;
    return change;
  };
  const getReviewer = async (): Promise<Reviewer> => {
    const reviewer = await cell.reviewer.getReviewer();
    const reviewWithCache = withResponseCache(reviewer, cacheDirectory, redactAnswer);
    return {
      cliVersion: reviewer.cliVersion,
      // A single-part answer finalizes its run immediately, so it is not cached.
      review: (request) => (request.patch.length === patchSize ? reviewer.review(request) : reviewWithCache(request)),
    };
  };

  const { run, directory } = await runReview({
    dataset,
    options,
    host,
    secrets,
    source: { change: loadChange, repository: opened?.repository, base, head },
    prompt: guidance === null ? null : { from: 'text', text: guidance },
    metadata: buildRunMetadata(cell, parseRepositoryName(opened?.url ?? ''), round),
    reviewer: getReviewer,
    scheduler: rateLimiter.createScheduler(JSON.stringify([options.model, options['base-url'], options.command])),
  });
  if (run.status !== 'cancelled') rmSync(cacheDirectory, { recursive: true, force: true });
  return round.runIndex.addRun(run, directory) as CellRun;
}
