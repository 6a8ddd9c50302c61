import { publishRun, startGitHubWithHistory } from '../../__tests__/support/fake-github/actions-history.ts';
import { GITHUB_TOKEN } from '../../__tests__/support/fake-github/server.ts';
import { createGitHttpHandler, runGitSync } from '../../__tests__/support/git.ts';
import { prepareJob, runAction } from '../../__tests__/support/runner.ts';
import { createScratchDirectory } from '../../__tests__/support/scratch.ts';
import { type BenchmarkResult, measureScript, measureSource, selectSizes } from '../measure.ts';
import { BASELINE_PRELUDE, publishRuns } from '../synthetic-data.ts';

const NEW_RUNS = 10;

/** A scheduled run on a new runner: the branch has `storedRunCount` runs, and `NEW_RUNS` are artifacts. */
export async function* runBenchmarks(): AsyncGenerator<BenchmarkResult> {
  for (const storedRunCount of selectSizes(10, 2000)) {
    const remote = createScratchDirectory();
    runGitSync(remote, ['init', '--quiet', '--bare']);
    const git = createGitHttpHandler({ 'acme/shop': remote }, { token: GITHUB_TOKEN });
    const github = await startGitHubWithHistory({ enterprise: true, git });
    publishRuns(github, storedRunCount);
    await runAction({ github, action: 'collect' });
    const createdAt = new Date().toISOString();
    const newArtifactIds = Array.from({ length: NEW_RUNS }, () => publishRun(github, { createdAt }).artifact.id);
    github.latencyMs = 50;

    let runNumber = 0;
    const measurement = await measureScript(() => {
      const branch = `night-${++runNumber}`;
      runGitSync(remote, ['branch', branch, 'reviewset-data']);
      return prepareJob({ github, action: 'collect', inputs: { 'data-branch': branch } }).step('main');
    }, 3);
    const source = `${BASELINE_PRELUDE}
      const headers = { authorization: 'token ${github.token}' };
      const get = async (path) => Buffer.from(await (await fetch('${github.apiUrl}/repos/acme/shop' + path, { headers })).arrayBuffer());
      git('clone', '--branch', 'reviewset-data', '${github.url.replace('//', `//bench:${github.token}@`)}/acme/shop', '.');
      for (const path of ['', '/actions/artifacts', '/actions/workflows', '/issues/comments', '/pulls/comments']) {
        await get(path + '?per_page=100&sort=updated&direction=asc');
      }
      await Promise.all([${newArtifactIds}].map(async (id) => fs.writeFileSync(id + '.zip', await get('/actions/artifacts/' + id + '/zip'))));
      for (const args of [['add', '.'], ['commit', '-m', 'Add'], ['push', 'origin', 'HEAD:refs/heads/bare-' + process.pid]]) git(...args);`;
    const baseline = await measureSource('git clone, the same requests, commit and push', source, 3);
    yield { name: `collect action, ${NEW_RUNS} new runs beside ${storedRunCount}`, measurement, baseline, maxRatio: 2 };
    await github.close();
  }
}
