import { onTestFinished } from 'vitest';
import { openDataset, readRun } from '../../../src/dataset/index.ts';
import { runCli } from '../../support/bundle.ts';
import { createBot, startGitHubWithReviews } from '../../support/fake-github/review-history.ts';
import { buildNumberedLines, createRepository } from '../../support/git.ts';
import { createScratchDirectory } from '../../support/scratch.ts';

export const BUGBOT = createBot('cursor', 206951365);
export const GEMINI = createBot('gemini-code-assist', 176961590);
export const CODEX = createBot('chatgpt-codex-connector', 199175422);
export const SOURCE_PATH = 'src/cart.js';
export const MISSING_SHA = 'd'.repeat(40);

export const buildBugbotComment = (title, line, fields = {}) => ({
  path: SOURCE_PATH,
  line,
  body: `### ${title}\n\n**High Severity**\n\n<!-- DESCRIPTION START -->\nDetails of ${title}.\n<!-- DESCRIPTION END -->\n\n<!-- BUGBOT_BUG_ID: ${line} -->`,
  ...fields,
});

export const buildGeminiComment = (text, line) => ({
  path: SOURCE_PATH,
  line,
  body: `![high](https://www.gstatic.com/codereviewagent/high-priority.svg)\n\n${text}`,
});

/** A fake GitHub whose repository has one 30-line file, and an empty working directory. */
export async function startHistoryScenario(options) {
  const origin = createRepository();
  const baseText = buildNumberedLines('line', 30);
  const base = origin.commit({ [SOURCE_PATH]: baseText });
  const github = await startGitHubWithReviews(origin.directory, options);
  onTestFinished(github.close);
  const cwd = createScratchDirectory();
  const dataset = openDataset(`${cwd}/.reviewset`);
  const runCommand = (...args) => runCli(args, { cwd, env: github.env });
  const readRuns = () => Array.from(dataset.readRuns(), ({ directory }) => readRun(directory));

  /** Commits on a detached head, like a deleted branch. Each of `edits` maps line numbers to new text. */
  function createCommits(...edits) {
    origin.git('switch', '--quiet', '--detach', base);
    const lines = baseText.split('\n');
    return edits.map((edit) => {
      for (const [line, text] of Object.entries(edit)) lines[line - 1] = text;
      return origin.commit({ [SOURCE_PATH]: lines.join('\n') });
    });
  }

  /** Adds `count` pull requests that share one commit, each with one Bugbot finding. */
  function addReviewedPullRequests(count) {
    const commits = createCommits({ 5: 'defect' });
    return Array.from({ length: count }, (_, index) => {
      const pullRequest = github.addPullRequest({ base, commits });
      pullRequest.addReview(BUGBOT, commits[0], '', [buildBugbotComment(`Defect ${index + 1}`, 5)]);
      return pullRequest;
    });
  }

  /** The outcome signals of each finding, by title. */
  function readSignals() {
    const signals = dataset.readSignals();
    const findings = readRuns().flatMap((stored) => stored.findings);
    return Object.fromEntries(findings.map(({ title, findingId }) => [title, signals.get(findingId)]));
  }

  return {
    ...{ readRuns, readSignals },
    ...{ origin, base, github, cwd, dataset, runCommand, createCommits, addReviewedPullRequests },
    runImport: (...args) => runCommand('import', 'github', github.repository, '--json', ...args),
  };
}
