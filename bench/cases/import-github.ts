import assert from 'node:assert';
import { createBot, createPerson, startGitHubWithReviews } from '../../__tests__/support/fake-github/review-history.ts';
import { buildNumberedLines, createRepository, runGitSync } from '../../__tests__/support/git.ts';
import { createScratchDirectory } from '../../__tests__/support/scratch.ts';
import { openDataset } from '../../src/dataset/index.ts';
import { type BenchmarkResult, buildCliRun, measureScript, measureSource, scaleCount } from '../measure.ts';
import { generateText } from '../synthetic-data.ts';

const PULL_REQUEST_COUNT = scaleCount(1000);
const LATENCY_MS = 50;
const FILES_PER_CHANGE = 3;
const BOTS = [createBot('cursor', 206951365), createBot('gemini-code-assist', 176961590)];

const getPath = (number: number, index: number): string => `src/module-${(number + index * 7) % 50}/index.js`;

/** Each pull request has a reviewed commit that changes FILES_PER_CHANGE files, and a commit that fixes one line. */
function createHistory(): { directory: string; shas: string[] } {
  const { directory } = createRepository();
  const source = buildNumberedLines('const value = computeValue(input, options); // line', 200);
  const formatCommit = (ref: string, parent: string, files: string[][]): string =>
    `commit ${ref}\nmark :1\ncommitter contributor <contributor@example.com> 1700000000 +0000\ndata 0\n${parent}` +
    `${files.map(([path, text = '']) => `M 100644 inline ${path}\ndata ${text.length}\n${text}\n`).join('')}\nget-mark :1\n`;
  const baseFiles = Array.from({ length: 50 }, (_, number) => [getPath(number, 0), source]);
  const commits = [formatCommit('refs/heads/main', '', baseFiles)];
  for (let number = 1; number <= PULL_REQUEST_COUNT; number++) {
    const ref = `refs/pull/${number}/head`;
    const text = source.replace(/line (50|120)\n/g, `change ${number}\n`);
    const files = Array.from({ length: FILES_PER_CHANGE }, (_, index) => [getPath(number, index), text]);
    commits.push(formatCommit(ref, 'from refs/heads/main\n', files));
    commits.push(formatCommit(ref, '', [[getPath(number, 0), text.replace('change', 'fix')]]));
  }
  return { directory, shas: runGitSync(directory, ['fast-import', '--quiet'], commits.join('')).split('\n') };
}

export async function* runBenchmarks(): AsyncGenerator<BenchmarkResult> {
  const { directory, shas } = createHistory();
  const github = await startGitHubWithReviews(directory);
  for (let number = 1; number <= PULL_REQUEST_COUNT; number++) {
    const commits = shas.slice(2 * number - 1, 2 * number + 1);
    const pullRequest = github.addPullRequest({ base: shas[0], commits });
    // Ten comments on average. Every 20th pull request has 124, which need a second page of threads.
    const threadsPerBot = number % 20 === 0 ? 61 : 1;
    for (const bot of BOTS) {
      const comments = Array.from({ length: threadsPerBot }, (_, index) => ({
        path: getPath(number, index % FILES_PER_CHANGE),
        line: 50 + index,
        body: `### ${generateText(6)}\n\n${generateText(250)}`,
      }));
      const [thread] = pullRequest.addReview(bot, commits[0], '', comments);
      thread.addReply(createPerson('contributor'), generateText(20));
    }
  }
  github.latencyMs = LATENCY_MS;

  let dataset = '';
  let initialRequestCount = 0;
  const prepareImport = (directory: string) => {
    dataset = directory;
    github.pointLimit.used = 0;
    initialRequestCount = github.countApiRequests();
    return buildCliRun(['import', 'github', github.repository, '--dataset', dataset], { env: github.env });
  };
  const countRequests = (maxCount: number): number => {
    const requestCount = github.countApiRequests() - initialRequestCount;
    assert(requestCount <= maxCount, `The import sent ${requestCount} API requests; the limit is ${maxCount}.`);
    return requestCount;
  };

  const measurement = await measureScript(() => prepareImport(createScratchDirectory()), 1);
  const runs = Array.from(openDataset(dataset).readRuns());
  assert.equal(runs.filter(({ run }) => run.patchSha256).length, BOTS.length * PULL_REQUEST_COUNT);
  yield {
    name: `import github, ${PULL_REQUEST_COUNT} pull requests with 10 comments each at ${LATENCY_MS} ms: ${countRequests(300)} requests, ${github.pointLimit.used} points`,
    measurement,
    baseline: { name: 'the time limit', ms: 60_000 },
    maxRatio: 1,
    maxMiB: 300,
  };

  const incrementalMeasurement = await measureScript(() => prepareImport(dataset));
  const requestCount = countRequests(5);
  const source = `for (let count = 0; count < ${requestCount}; count++)
    await (await fetch('${github.apiUrl}/repos/acme/shop', { headers: { authorization: 'token ${github.token}' } })).text();`;
  yield {
    name: `import github, nothing new: ${requestCount} requests`,
    measurement: incrementalMeasurement,
    baseline: await measureSource('as many requests', source),
  };
  await github.close();
}
