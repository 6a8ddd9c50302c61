import path from 'node:path';
import { collectWorkflowRun } from '../../collect/collect.ts';
import { readEvaluationDataset } from '../../evaluation/evaluation-dataset.ts';
import { readPrices } from '../../evaluation/price-file.ts';
import { parseRemoteUrl } from '../../git/remotes.ts';
import { loadArtifactClient, supportsArtifacts } from '../../github/artifact-upload.ts';
import { readEvent } from '../../github/event.ts';
import { type CodeSource, findExposure } from '../../github/exposure.ts';
import { getServerUrl } from '../../github/urls.ts';
import { listMaskableSecrets } from '../../options/credentials.ts';
import type { OptionValues } from '../../options/option.ts';
import { limitHeapGrowth } from '../../process/heap.ts';
import { renderMarkdown, renderText } from '../../render/document.ts';
import { joinBlocks } from '../../render/markdown.ts';
import { createProgressLogger } from '../../replay/progress.ts';
import {
  estimateReplay,
  type ReplayRequest,
  readRunnableSuite,
  replayRound,
  summarizeMergedRound,
} from '../../replay/replay.ts';
import { renderRoundEstimate, renderRoundSummary } from '../../replay/round-document.ts';
import { isUnfinished, type RoundSummary } from '../../replay/round-summary.ts';
import type { WorkflowContext } from '../../replay/run-cell.ts';
import { RepositoryPool } from '../../suite/repository-pool.ts';
import { formatSyncResult, syncDataset } from '../../sync/sync.ts';
import { captureInputError, getErrorMessage, InputError } from '../../util/errors.ts';
import type { Host } from '../../util/host.ts';
import { formatCount } from '../../util/text.ts';
import { readJudgeOptions, runJudgeStep } from '../judge-step.ts';
import { uploadRuns } from '../run-artifact.ts';
import {
  emitAnnotation,
  failStep,
  getTrigger,
  initializeCountOutputs,
  logInfo,
  maskSecret,
  readInputs,
  runStep,
  setOutputs,
  writeJobSummary,
} from '../runner.ts';
import { runDriftStep } from './drift-step.ts';
import { type GateReviewers, readGateReviewers, runGateStep } from './gate-step.ts';
import { INPUTS } from './inputs.ts';
import { ArtifactBatcher, renderLabelledSummary } from './publish.ts';

interface StepContext {
  inputs: OptionValues<typeof INPUTS>;
  dataset: string;
  token: string;
  gateReviewers: GateReviewers | null;
  host: Host;
}

/** Returns the sync's error messages. */
async function syncDataBranch({ inputs, dataset, token, host }: StepContext, pullOnly: boolean): Promise<string[]> {
  const result = await syncDataset({
    dataset,
    remote: inputs['data-repository'] ?? String(host.env.GITHUB_REPOSITORY),
    branch: inputs['data-branch'],
    token: inputs['data-token'] ?? token,
    assumePublic: inputs['assume-public'],
    pullOnly,
    host,
  });
  logInfo(formatSyncResult(result));
  return result.faults;
}

/** Imports the artifacts of this workflow run's other jobs and attempts. Returns the error messages. */
async function collectSiblingRuns({ dataset, token, host }: StepContext): Promise<string[]> {
  const { GITHUB_REPOSITORY, GITHUB_RUN_ID } = host.env;
  const workflowRun = { repository: String(GITHUB_REPOSITORY), workflowRunId: Number(GITHUB_RUN_ID) };
  const { added, faults } = await collectWorkflowRun({ ...workflowRun, dataset, token, host });
  logInfo(`Collected ${formatCount(added, 'run')} from the artifacts of this workflow run.`);
  return faults;
}

async function listCodeSources({ suite, github, host }: ReplayRequest): Promise<CodeSource[]> {
  const repositories = new RepositoryPool(github, host);
  const sources = new Map<string, CodeSource>();
  for (const suiteCase of suite.cases) {
    const { url } = await repositories.openRepository(suiteCase).catch(() => ({ url: null }));
    const address = parseRemoteUrl(url ?? '');
    const name = address?.repository ?? `the repository of case ${suiteCase.id}`;
    sources.set(name, { name, address });
  }
  await repositories.close();
  return [...sources.values()];
}

/** A public repository's artifacts and job summaries are public too, and they contain the code of the cases. */
async function assertNoPrivateCodeExposed(
  request: ReplayRequest,
  { repository, repositoryVisibility }: WorkflowContext,
  assumePublic: boolean,
): Promise<void> {
  const { github, host } = request;
  if (repositoryVisibility && repositoryVisibility !== 'public') return;
  const exposure = await findExposure(
    await listCodeSources(request),
    [{ origin: github.serverUrl, repository: String(repository), visibility: repositoryVisibility ?? undefined }],
    { token: github.token, host, assumePublic },
  );
  if (!exposure) return;
  throw new InputError(
    `Nothing was reviewed. Anyone could read this job's artifacts and summary, and ${exposure.sourceName} is ${exposure.sourceStatus}. Replay it from a private repository${exposure.remedySuffix}.`,
  );
}

const TITLE = 'reviewset replay';

const isRerun = ({ env }: Host): boolean => Number(env.GITHUB_RUN_ATTEMPT) > 1;

function readStepContext(host: Host): StepContext & { request: ReplayRequest } {
  const { env } = host;
  const inputs = readInputs(INPUTS);
  const token = inputs['github-token'];
  maskSecret(inputs['data-token']);
  if (!inputs.suite)
    throw new InputError('`suite` is empty. Set it to the path of a suite file, after actions/checkout.');
  if (!token) throw new InputError('`github-token` is empty. Omit it to use the token of this workflow.');
  if (inputs.merge && (inputs.shard.total > 1 || inputs['dry-run'])) {
    throw new InputError('`merge` cannot be combined with `shard` or `dry-run`. Remove them from this step.');
  }
  if (inputs['judge-model'] && inputs.shard.total > 1) {
    throw new InputError(
      "`judge-model` cannot be combined with `shard`. Set it in the `merge` step, which has every shard's runs.",
    );
  }
  if (inputs.merge && !supportsArtifacts(env) && inputs.sync === 'none') {
    throw new InputError('Enterprise Server has no artifacts to merge. Set `sync: push` in every job.');
  }
  const suite = readRunnableSuite(inputs.suite, host);
  for (const secret of suite.reviewers.flatMap(({ options }) => listMaskableSecrets(options))) maskSecret(secret);
  const dataset = path.resolve(inputs.dataset ?? path.join(host.temporaryDirectory, 'reviewset-dataset'));
  const round = inputs.round ?? `run-${env.GITHUB_RUN_ID}`;
  const options = {
    ...inputs,
    round,
    'retry-failed': inputs['retry-failed'] === 'true' || (!inputs['retry-failed'] && isRerun(host)),
  };
  const github = { serverUrl: getServerUrl(env), token };
  const gateReviewers = readGateReviewers(
    inputs,
    suite.reviewers.map((reviewer) => reviewer.options.name),
  );
  return { inputs, dataset, token, gateReviewers, host, request: { suite, dataset, options, github, host } };
}

/** Uploads runs in batches during the replay, and the final batch even if the replay throws. */
async function replayAndUpload(step: StepContext, request: ReplayRequest, workflow: WorkflowContext, errors: string[]) {
  const { inputs, dataset, host } = step;
  const shouldUpload = inputs['upload-artifact'] && supportsArtifacts(host.env);
  if (inputs['upload-artifact'] && !shouldUpload && inputs.sync !== 'push') {
    throw new InputError(
      'Enterprise Server does not support artifact uploads, so the runs would be lost. Set `sync: push`.',
    );
  }
  const artifactIds: number[] = [];
  const batcher = new ArtifactBatcher(async ({ runId, runCount, files }) => {
    try {
      const upload = { runId, label: 'replay', directory: dataset, files };
      artifactIds.push((await uploadRuns(upload, inputs['retention-days'], host.env)).id);
    } catch (error) {
      errors.push(`An artifact with ${formatCount(runCount, 'run')} was NOT uploaded. ${getErrorMessage(error)}`);
    }
  });
  // Preload during model requests. The upload reports any load error.
  if (shouldUpload) loadArtifactClient().catch(() => {});
  try {
    return await replayRound({
      ...request,
      workflow,
      secrets: [inputs['data-token'], host.env.ACTIONS_RUNTIME_TOKEN],
      onProgress: createProgressLogger(logInfo),
      onRun: (run) => shouldUpload && batcher.addRun(run),
    });
  } finally {
    await batcher.flush();
    setOutputs({ 'artifact-ids': artifactIds.join(',') });
  }
}

async function reportSummary(
  summary: RoundSummary,
  { inputs, dataset, gateReviewers, host }: StepContext,
  errors: string[],
  judgeSummary: string | null,
): Promise<void> {
  const { cells, completed, remaining } = summary;
  setOutputs({ cells, completed, failed: summary.failed + summary.partial, remaining });
  const roundDocument = renderRoundSummary(summary, {
    toFinish: `Re-run ${inputs.merge ? 'the failed jobs' : 'this job'} to resume. No finished review is repeated.`,
    toRetry: `A re-run${inputs['retry-failed'] === 'false' ? ' without `retry-failed: false`' : ''} retries the failed and partial reviews.`,
    whenDone: null,
  });
  const document = { ...roundDocument, cautions: [...errors, ...roundDocument.cautions] };
  logInfo(renderText(document));
  for (const error of errors) failStep(error, TITLE);
  if (isUnfinished(summary) && inputs['fail-on-error']) failStep(document.headline, TITLE);
  else if (isUnfinished(summary)) emitAnnotation('warning', document.headline, { title: TITLE });
  // Skip the comparison for a shard, which has incomplete data, and for a cancelled job, which has seconds to exit.
  if (summary.shard || host.signal.aborted) return writeJobSummary(renderMarkdown(document));

  const prices = await readPrices(inputs.prices);
  // An invalid label must not suppress the round summary.
  const evaluationDataset = captureInputError(
    () => readEvaluationDataset(dataset, prices),
    (message) => {
      document.cautions.push(`Labels are not shown. ${message}`);
      if (gateReviewers) failStep(`The gate was not evaluated. ${message}`, TITLE);
    },
  );
  if (!evaluationDataset) return writeJobSummary(joinBlocks(renderMarkdown(document), judgeSummary));
  const gateSummary = gateReviewers && (await runGateStep(evaluationDataset, summary, gateReviewers, inputs, host));
  const driftSummary = await runDriftStep(evaluationDataset, summary, inputs, host);
  const roundSummary = summary.findings
    ? renderLabelledSummary(document, summary, evaluationDataset, !gateReviewers)
    : renderMarkdown(document);
  writeJobSummary(joinBlocks(gateSummary, roundSummary, driftSummary, judgeSummary));
}

async function runReplayStep(host: Host): Promise<void> {
  limitHeapGrowth();
  initializeCountOutputs(['cells', 'completed', 'failed', 'remaining', 'verdict', 'drift']);
  const { env } = host;
  const { request, ...step } = readStepContext(host);
  const { inputs, dataset } = step;
  const judgeOptions = readJudgeOptions(inputs, env, inputs.prices);
  const { repositoryVisibility } = readEvent(env);
  const workflow = { repository: env.GITHUB_REPOSITORY || null, repositoryVisibility, trigger: getTrigger(env) };
  setOutputs({ round: request.options.round, dataset });
  await assertNoPrivateCodeExposed(request, workflow, inputs['assume-public']);

  const errors = inputs.sync === 'none' ? [] : await syncDataBranch(step, true);
  const hasSiblings = inputs.merge || (isRerun(host) && inputs['upload-artifact']);
  if (hasSiblings && supportsArtifacts(env)) errors.push(...(await collectSiblingRuns(step)));
  if (inputs['dry-run']) {
    const document = { ...renderRoundEstimate(await estimateReplay(request)), footer: errors };
    logInfo(renderText(document));
    return writeJobSummary(renderMarkdown(document));
  }
  const summary = await (inputs.merge
    ? summarizeMergedRound(request)
    : replayAndUpload(step, request, workflow, errors));
  const pushDataset = async (): Promise<void> => {
    if (inputs.sync !== 'push' || host.signal.aborted) return;
    errors.push(...(await syncDataBranch(step, false).catch((error) => [getErrorMessage(error)])));
  };
  // The runs are pushed first, so that a job timeout during judging cannot lose them.
  await pushDataset();
  let judgeSummary: string | null = null;
  if (judgeOptions && summary.findings && !host.signal.aborted) {
    const filter = { suite: summary.suite, round: summary.round };
    judgeSummary = await runJudgeStep({
      dataset,
      filter,
      options: judgeOptions,
      github: request.github,
      secrets: [inputs['data-token']],
      host,
    });
    await pushDataset();
  }
  await reportSummary(summary, step, [...new Set(errors)], judgeSummary);
}

export const main = (): Promise<void> => runStep(TITLE, runReplayStep);
