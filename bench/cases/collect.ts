import assert from 'node:assert';
import { startCli } from '../../__tests__/support/bundle.ts';
import { startGitHubWithHistory } from '../../__tests__/support/fake-github/actions-history.ts';
import { createScratchDirectory } from '../../__tests__/support/scratch.ts';
import { type BenchmarkResult, buildCliRun, measureScript, measureSource, selectSizes } from '../measure.ts';
import { publishRuns } from '../synthetic-data.ts';

const LATENCY_MS = 50;

export async function* runBenchmarks(): AsyncGenerator<BenchmarkResult> {
  for (const artifacts of selectSizes(10, 1000)) {
    const github = await startGitHubWithHistory();
    publishRuns(github, artifacts);
    github.latencyMs = LATENCY_MS;
    const env = { GITHUB_API_URL: github.apiUrl, GITHUB_TOKEN: github.token };
    const buildArgs = (dataset: string): string[] => ['collect', github.repository, '--dataset', dataset];
    const name = `collect, ${artifacts} artifacts at ${LATENCY_MS} ms`;
    const get = `
      import fs from 'node:fs';
      const headers = { authorization: 'token ${github.token}' };
      const get = async (path) => Buffer.from(await (await fetch('${github.apiUrl}/repos/acme/shop' + path, { headers })).arrayBuffer());
      for (const path of ['', '/actions/workflows', '/issues/comments', '/pulls/comments']) await get(path + '?sort=updated&direction=asc');
      const page = async (number) => JSON.parse(await get('/actions/artifacts?per_page=100&page=' + number)).artifacts;`;
    const download = `${get}
      const listed = [];
      for (let number = 1; listed.length < ${artifacts}; number++) listed.push(...(await page(number)));
      await Promise.all(Array.from({ length: 16 }, async () => {
        for (let one; (one = listed.pop()); ) fs.writeFileSync(one.name, await get('/actions/artifacts/' + one.id + '/zip'));
      }));`;

    let dataset = '';
    const measurement = await measureScript(() => {
      dataset = createScratchDirectory();
      return buildCliRun(buildArgs(dataset), { env });
    }, 3);
    yield {
      name,
      measurement,
      baseline: await measureSource('the same requests, zips saved', download, 1),
      maxRatio: 2,
    };

    const downloads = github.storage.requests;
    const incrementalMeasurement = await measureScript(() => buildCliRun(buildArgs(dataset), { env }));
    assert.equal(github.storage.requests, downloads, 'A second collect downloaded something.');
    const listing = await measureSource('one page of each list', `${get} await page(1);`);
    yield { name: `${name}, again: no download`, measurement: incrementalMeasurement, baseline: listing, maxRatio: 2 };

    if (artifacts === 1000) {
      // Timed once: it takes minutes, nearly all of them spent waiting.
      const { finished, startedAt } = startCli([...buildArgs(createScratchDirectory()), '--concurrency', '1'], { env });
      assert.equal((await finished).code, 0);
      yield {
        name,
        measurement,
        baseline: { name: 'one at a time', ms: performance.now() - startedAt },
        maxRatio: 1 / 6,
      };
    }
    await github.close();
  }
}
