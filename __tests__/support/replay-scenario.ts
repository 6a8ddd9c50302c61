import { startGitHubWithHistory } from './fake-github/actions-history.ts';
import { GITHUB_TOKEN } from './fake-github/server.ts';
import { createGitHttpHandler } from './git.ts';
import { MODEL_KEY, startModelServer } from './model-server.ts';
import { prepareJob } from './runner.ts';
import { createScratchDirectory } from './scratch.ts';
import { buildReviewerConfig, createRepositoryWithCases, writeSuite } from './suite.ts';

/**
 * Starts a mock GitHub and a mock model, with a suite of acme/shop cases. `job(options)` prepares the replay action and
 * `run(options)` runs it; `attempt` is the workflow run attempt.
 */
export async function startReplayScenario({
  cases = 2,
  names = ['alpha', 'beta'],
  reply = { findings: [] },
  ...rest
} = {}) {
  const { enterprise, generateFiles, repeats = 1 } = rest;
  const repository = createRepositoryWithCases(cases, generateFiles);
  const serve = createGitHttpHandler({ 'acme/shop': repository.directory }, { token: GITHUB_TOKEN });
  const git = (request, response, body) =>
    request.url.includes('git-receive-pack') && github.permissions.contents !== 'write'
      ? response.writeHead(403).end('Write access to repository not granted.')
      : serve(request, response, body);
  const github = await startGitHubWithHistory({ git, enterprise });
  const model = await startModelServer((request) => (typeof reply === 'function' ? reply(request) : reply));
  const workspace = createScratchDirectory();
  const reviewers = names.map((name) => buildReviewerConfig(model, name, { 'api-key-env': 'MODEL_KEY' }));
  const rewriteSuite = (changes) =>
    writeSuite(workspace, { repeats, reviewers, cases: repository.buildCases('acme/shop'), ...changes });
  rewriteSuite();

  const job = ({ inputs, attempt = 1, ...options } = {}) =>
    prepareJob({
      ...{ github, workspace, action: 'replay', eventName: 'schedule' },
      event: { repository: { visibility: github.visibility['acme/shop'] } },
      inputs: { suite: 'weekly.yml', ...inputs },
      env: { MODEL_KEY, GITHUB_RUN_ATTEMPT: String(attempt) },
      ...options,
    });

  return {
    ...{ github, model, repository, workspace, rewriteSuite, job },
    run: (options) => job(options).startMain().finished,
    setReply: (next) => {
      reply = next;
    },
    close: () => Promise.all([github.close(), model.close()]),
  };
}
