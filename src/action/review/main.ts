import { existsSync } from 'node:fs';
import path from 'node:path';
import { finalizeInterruptedRun, type StoredRun } from '../../dataset/index.ts';
import { resolveCurrentBase } from '../../git/commits.ts';
import { Repository } from '../../git/repository.ts';
import { loadArtifactClient, supportsArtifacts } from '../../github/artifact-upload.ts';
import { getRepositoryUrl } from '../../github/urls.ts';
import { MissingConnectionError } from '../../options/credentials.ts';
import { getMissingKeyMessage } from '../../options/review-options.ts';
import { ReviewFailure } from '../../records/reasons.ts';
import type { LiveSource, RunRequest } from '../../review/request.ts';
import { runReview } from '../../review/run-review.ts';
import type { Environment, Host } from '../../util/host.ts';
import { getInput, getTrigger, initializeCountOutputs, runStep, saveState } from '../runner.ts';
import { type ActionSettings, loadEvent, readSettings } from './inputs.ts';
import { PullRequestCommenter, publishRun, reportOutcome } from './publish.ts';

type PreflightOutcome = Pick<RunRequest, 'skip' | 'fail' | 'skipOnAuthError'>;

/** An untrusted head can edit files in the workspace, so a `prompt-file` inside it is then read from the base commit. */
function getPromptSource({ options, event }: ActionSettings, workspace: string): RunRequest['prompt'] {
  if (!options['prompt-file']) return undefined;
  const file = path.resolve(workspace, options['prompt-file']);
  const segments = path.relative(workspace, file).split(path.sep);
  const isOutside = segments[0] === '..' || path.parse(file).root !== path.parse(workspace).root;
  if (isOutside || (!event.isHeadUntrusted && existsSync(file))) return { from: 'disk', path: file };
  return { from: 'base', path: segments.join('/') };
}

/** The outcome, if it is known before any request is sent. */
function getPreflightOutcome({ event, options, inputError }: ActionSettings, env: Environment): PreflightOutcome {
  const { rejection } = event;
  if (rejection) return { [rejection.status]: new ReviewFailure(rejection.code, rejection.message) };
  if (event.restrictedFor && !getInput('api-key') && !options['api-key'] && !options.credentials) {
    const skip = new ReviewFailure('no_credentials', `GitHub gives no secrets to a run for ${event.restrictedFor}.`);
    const passedVariables = options['pass-env'];
    // `model` or `base-url` may also come from a withheld secret.
    const isConnectionMissing = inputError instanceof MissingConnectionError;
    if (isConnectionMissing || getMissingKeyMessage(options) || passedVariables.some((name) => env[name] === ''))
      return { skip };
    if (!inputError) return { skipOnAuthError: skip };
  }
  if (inputError) return { fail: new ReviewFailure('invalid_options', inputError.message) };
  if (event.isForkWithSecrets && options.reviewer === 'command' && options.context === 'tree') {
    const message = `\`command\` with \`context: tree\` would run among a fork's files, and a tool can execute its configuration file, while ${event.name} has secrets. Run this reviewer on pull_request, or set \`context: diff\`.`;
    return { fail: new ReviewFailure('invalid_options', message) };
  }
  if (!event.deletesBranch || getInput('head')) return {};
  return { skip: new ReviewFailure('nothing_to_review', 'The push deleted a branch or tag.') };
}

function createChangeSource({ event, options, revisions }: ActionSettings, repository: Repository): LiveSource {
  const { baseTipHint: tipHint } = event;
  const isEventRange = revisions.base === event.base && revisions.head === event.head;
  if (!tipHint || !isEventRange || options['diff-mode'] === 'endpoints') return { repository, ...revisions };
  return {
    repository,
    ...revisions,
    resolveBase: (signal) => resolveCurrentBase(repository, { ...revisions, tipHint }, signal),
  };
}

/** Runs the review for the workflow's event and stores the run on disk. */
async function recordReview(
  settings: ActionSettings,
  host: Host,
  extra: Pick<RunRequest, 'onStart' | 'fail'>,
): Promise<StoredRun> {
  const { env } = host;
  const { event, options, revisions, publishing } = settings;
  const workspace = env.GITHUB_WORKSPACE || process.cwd();
  const token = publishing['github-token'];
  const remote = { url: getRepositoryUrl(env), token };
  const repository = new Repository({ directory: workspace, remote, headSha: env.GITHUB_SHA }, host);
  const overrides = { ...getPreflightOutcome(settings, env), ...extra };
  // With invalid inputs the diff is not read, because the fallback options lack the user's `exclude` patterns.
  const change = (): Promise<never> => Promise.reject(overrides.fail ?? overrides.skip);
  try {
    return await runReview({
      dataset: path.join(host.temporaryDirectory, 'reviewset'),
      options,
      host,
      source:
        settings.inputError || event.rejection ? { change, ...revisions } : createChangeSource(settings, repository),
      prompt: getPromptSource(settings, workspace),
      metadata: {
        repository: env.GITHUB_REPOSITORY || null,
        repositoryVisibility: event.repositoryVisibility,
        pullRequest: event.pullRequest,
        trigger: getTrigger(env),
      },
      secrets: [token, env.ACTIONS_RUNTIME_TOKEN],
      ...overrides,
    });
  } finally {
    repository.close();
  }
}

export async function main(): Promise<void> {
  await runStep('reviewset', async (host) => {
    initializeCountOutputs(['finding-count']);
    const event = await loadEvent(host);
    // The pull request may have a new head when the post step runs.
    saveState('event', JSON.stringify(event));
    const settings = readSettings(event, host.env);
    const { publishing, inputError } = settings;
    const commenter = PullRequestCommenter.create(settings, host);
    const onStart = (directory: string): void => {
      saveState('directory', directory);
      if (inputError) return;
      // Both overlap with the review. An import error recurs in the upload, which reports it.
      commenter?.markOutOfDate();
      if (publishing['upload-artifact'] && supportsArtifacts(host.env)) loadArtifactClient().catch(() => {});
    };
    const stored = await recordReview(settings, host, { onStart });
    // `fail-on-error: false` tolerates transient failures only. An invalid input would fail on every run.
    reportOutcome(stored, publishing['fail-on-error'] || inputError !== null);
    await publishRun(stored, settings, commenter, host.env);
    saveState('published', 'true');
  });
}

/** Finalises and publishes the run of a killed main step. A completed upload or comment is not repeated. */
export async function recoverRun(): Promise<void> {
  await runStep('reviewset', async (host) => {
    const savedEvent = host.env.STATE_event;
    const settings = readSettings(savedEvent ? JSON.parse(savedEvent) : await loadEvent(host), host.env);
    const directory = host.env.STATE_directory;
    const fail = new ReviewFailure('interrupted', 'The step was stopped before the review began.');
    const stored = directory ? finalizeInterruptedRun(directory) : await recordReview(settings, host, { fail });
    reportOutcome(stored, false);
    await publishRun(stored, settings, PullRequestCommenter.create(settings, host), host.env);
  });
}
