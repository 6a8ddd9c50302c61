import { pathToFileURL } from 'node:url';
import { GITHUB_TOKEN, startFakeGitHub } from './fake-github/server.ts';
import { createGitHttpHandler, createRepository, createSampleChange } from './git.ts';
import { MODEL_KEY, startModelServer } from './model-server.ts';
import { prepareJob, runAction } from './runner.ts';

export const PULL_REQUEST = 7;

/** The pull request's files as the REST API lists them, with three lines of context. */
function listChangedFiles({ git }, range) {
  const names = git('diff', '--name-only', '-z', range).split('\0').filter(Boolean);
  const getPatch = (name) => git('--literal-pathspecs', 'diff', range, '--', name).replace(/^[\s\S]*?^(?=@@)/m, '');
  return names.map((filename) => ({ filename, patch: getPatch(filename) }));
}

/**
 * A pull request on a fake GitHub, with a scripted model. `change` is a `repositoryWithChange`.
 * `review(job)` runs the review action on it; `job` adds to or replaces the options of `prepareJob`.
 * `setReply(reply)` changes the model's response, and `push(files)` adds a commit to the pull request.
 */
export async function startScenario({ change = createSampleChange(), reply = { findings: [] }, enterprise } = {}) {
  const git = createGitHttpHandler({ 'acme/shop': change.directory }, { token: GITHUB_TOKEN });
  const github = await startFakeGitHub({ enterprise, git });
  const getReply = (request) => (typeof reply === 'function' ? reply(request) : reply);
  const model = await startModelServer(getReply, { key: MODEL_KEY });
  let workflowRunId = 0;
  let { head } = change;

  function moveHead(sha) {
    head = sha;
    change.git('update-ref', `refs/pull/${PULL_REQUEST}/head`, sha);
    github.pulls.set(PULL_REQUEST, {
      head: { sha },
      get files() {
        return listChangedFiles(change, `${change.base}...${sha}`);
      },
    });
    return sha;
  }
  moveHead(head);

  function pullEvent({ from = github.repository, author = 'contributor', base = change.base } = {}) {
    return {
      repository: { full_name: github.repository, visibility: 'private', default_branch: 'main' },
      pull_request: {
        number: PULL_REQUEST,
        state: 'open',
        user: { login: author },
        base: { sha: base, ref: 'main', repo: { full_name: github.repository } },
        head: { sha: head, ref: 'feature', repo: from && { full_name: from } },
      },
    };
  }

  const buildJobOptions = ({ inputs, ...job } = {}) => ({
    github,
    eventName: 'pull_request',
    event: pullEvent(),
    workflowRunId: ++workflowRunId,
    inputs: { model: 'openai/scripted', 'base-url': model.baseUrl, 'api-key': MODEL_KEY, ...inputs },
    ...job,
  });

  /** What actions/checkout leaves by default: the merge of the head into `main`, with no history. */
  function checkOutMergeRef() {
    const ref = `refs/pull/${PULL_REQUEST}/merge`;
    change.git('switch', '--quiet', '--detach', 'main');
    change.git('merge', '--quiet', '--no-ff', '--no-edit', head);
    change.git('update-ref', ref, 'HEAD');
    change.git('switch', '--quiet', 'feature');
    const checkout = createRepository();
    checkout.git('fetch', '--quiet', '--depth=1', pathToFileURL(change.directory).href, ref);
    checkout.git('switch', '--quiet', '--detach', 'FETCH_HEAD');
    checkout.git('remote', 'add', 'origin', `${github.serverUrl}/${github.repository}`);
    return checkout;
  }

  return {
    github,
    model,
    change,
    pullEvent,
    checkOutMergeRef,
    setReply: (next) => {
      reply = next;
    },
    push: (files) => moveHead(change.commit(files)),
    job: (job) => prepareJob(buildJobOptions(job)),
    review: (job) => runAction(buildJobOptions(job)),
    close: () => Promise.all([github.close(), model.close()]),
  };
}
