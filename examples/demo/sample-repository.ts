// A mock GitHub whose merged pull requests were reviewed by two scripted bots.
import { createBot, startGitHubWithReviews } from '../../__tests__/support/fake-github/review-history.ts';
import { createRepository } from '../../__tests__/support/git.ts';
import { buildSource, PULL_REQUESTS } from './sample-changes.ts';
import { buildScriptedFindings } from './scripted-reviews.ts';

const BOT_SCRIPTS = { 'scripted-careful': 'bbfbbbbfbbbob', 'scripted-noisy': 'oofoooooofo' };

export async function startSampleGitHub() {
  const origin = createRepository();
  const github = await startGitHubWithReviews(origin.directory);
  let base = origin.commit(
    Object.fromEntries(PULL_REQUESTS.map((change) => [change.path, buildSource(change, change.before)])),
  );
  for (const [index, change] of PULL_REQUESTS.entries()) {
    const head = origin.commit({ [change.path]: buildSource(change, change.after) });
    const pullRequest = github.addPullRequest({ base, commits: [head] });
    for (const [login, script] of Object.entries(BOT_SCRIPTS)) {
      const comments = buildScriptedFindings(script, index).map(({ path, line, title, explanation }) => ({
        path,
        line,
        body: `**${title}**\n\n${explanation}`,
      }));
      pullRequest.addReview(createBot(login, 1), head, '', comments);
    }
    base = head;
  }

  /** Returns the directory of a work tree whose remote is the mock's repository. */
  function createWorkTree(): string {
    const { directory, git } = createRepository();
    git('remote', 'add', 'origin', `${github.url}/${github.repository}.git`);
    return directory;
  }
  return { env: github.env, close: github.close, createWorkTree };
}
