import path from 'node:path';
import { onTestFinished } from 'vitest';
import { runCli, startCli } from '../support/bundle.ts';
import { startModelServer } from '../support/model-server.ts';
import { createScratchDirectory } from '../support/scratch.ts';
import { buildReviewerConfig, createRepositoryWithCases, readStoredRuns, writeSuite } from '../support/suite.ts';

/** Creates a directory with a suite, a repository and a mock model. `reviewers` maps names to options. */
export async function startSuite({
  cases = 2,
  generateFiles,
  reviewers = { alpha: {} },
  reply = { findings: [] },
  ...rest
} = {}) {
  const model = await startModelServer((request) => (typeof reply === 'function' ? reply(request) : reply));
  onTestFinished(model.close);
  const repository = createRepositoryWithCases(cases, generateFiles);
  const cwd = createScratchDirectory();
  const dataset = path.join(cwd, '.reviewset');
  const rewriteSuite = (changes = {}) => {
    const reviewerConfigs = Object.entries(changes.reviewers ?? reviewers).map((entry) =>
      buildReviewerConfig(model, ...entry),
    );
    return writeSuite(cwd, {
      cases: repository.buildCases(repository.directory),
      ...rest,
      ...changes,
      reviewers: reviewerConfigs,
    });
  };
  const file = rewriteSuite();
  return {
    ...{ model, repository, cwd, dataset, file, rewriteSuite },
    setReply: (next) => {
      reply = next;
    },
    cli: (args, env) => runCli(args, { cwd, env }),
    replay: (...flags) => runCli(['replay', file, '--json', ...flags], { cwd }),
    start: (...flags) => startCli(['replay', file, '--json', ...flags], { cwd }),
    runs: () => readStoredRuns(dataset),
  };
}

/** Answers the first `count` requests and never the rest. `reached` resolves when `pendingCount` are pending. */
export function createHangingResponder(count, pendingCount = 1, reply = { findings: [] }) {
  const { promise: reached, resolve } = Promise.withResolvers();
  const answer = ({ number }) => {
    if (number === count + pendingCount) resolve();
    return number <= count ? reply : { hang: true };
  };
  return { answer, reached };
}
