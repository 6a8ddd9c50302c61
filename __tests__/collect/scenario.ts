import { onTestFinished } from 'vitest';
import { getRunDirectory, listVisibleEntries } from '../../src/dataset/layout.ts';
import { runCli } from '../support/bundle.ts';
import { startGitHubWithHistory } from '../support/fake-github/actions-history.ts';
import { GITHUB_TOKEN } from '../support/fake-github/server.ts';
import { createGitHttpHandler, createRepository, runGitSync } from '../support/git.ts';
import { storeSampleRun } from '../support/records.ts';
import { createScratchDirectory } from '../support/scratch.ts';

export const listRunIds = (dataset) => listVisibleEntries(`${dataset}/runs`);

/** A run in a dataset of its own, with its directory. */
export function createStoredRun(fields = {}, dataset = createScratchDirectory()) {
  const stored = storeSampleRun(dataset, { patch: 'diff --git a/a b/a\n', findings: [{}], ...fields });
  return { ...stored, dataset, directory: getRunDirectory(dataset, stored.run.runId) };
}

/** A fake GitHub for one test, and a dataset to collect it into. */
export async function startCollectScenario(options) {
  const github = await startGitHubWithHistory(options);
  onTestFinished(github.close);
  const dataset = `${createScratchDirectory()}/dataset`;
  const env = { GITHUB_API_URL: github.apiUrl, GITHUB_TOKEN: github.token };
  const collect = (...args) => runCli(['collect', github.repository, '--dataset', dataset, '--json', ...args], { env });
  return { github, dataset, env, collect };
}

/** Bare repositories behind the fake GitHub's own port. `git` runs in one of them, `filesOn` lists a branch. */
export function createBareRepositories(...names) {
  const directories = Object.fromEntries(names.map((name) => [name, createScratchDirectory()]));
  for (const directory of Object.values(directories)) {
    runGitSync(directory, ['init', '--quiet', '--bare', '--template=']);
    runGitSync(directory, ['config', 'receive.denyNonFastForwards', 'true']);
  }
  const git = (name, ...args) => runGitSync(directories[name], args);
  const filesOn = (name, branch = 'reviewset-data') =>
    git(name, 'branch', '--list', branch) ? git(name, 'ls-tree', '-r', '--name-only', branch).split('\n') : [];
  return { directories, git, filesOn };
}

/** A GitHub that hosts acme/shop and acme/data for git too. `beforePush`, if set, is awaited as a push arrives. */
export async function startSyncScenario() {
  const hosted = createBareRepositories('acme/shop', 'acme/data');
  const serve = createGitHttpHandler(hosted.directories, { token: GITHUB_TOKEN });
  const hooks = { beforePush: null };
  const git = async (request, ...rest) => {
    if (request.url.endsWith('/git-receive-pack')) await hooks.beforePush?.();
    return serve(request, ...rest);
  };
  const scenario = await startCollectScenario({ enterprise: true, git });
  const { github, env } = scenario;
  github.visibility['acme/data'] = 'private';

  /** A user's checkout of acme/shop, with the default dataset in it. */
  function createClone() {
    const checkout = createRepository();
    checkout.git('remote', 'add', 'origin', `${github.url}/acme/shop.git`);
    const dataset = `${checkout.directory}/.reviewset`;
    const cli = (...args) => runCli([...args, '--json'], { cwd: checkout.directory, env });
    const workflow = { workflow: 'Review', job: 'review', workflowRunId: 1, runAttempt: 1 };
    const trigger = { event: 'pull_request', serverUrl: github.url, ...workflow };
    /** Stores a workflow's run; with `trigger: null`, a local one. */
    const addRun = (fields) => createStoredRun({ trigger, ...fields }, dataset);
    return { checkout, dataset, cli, addRun, sync: (...args) => cli('sync', ...args) };
  }
  return { ...scenario, ...hosted, hooks, person: createClone };
}
