// Usage: node act-session.ts API-KEY, inside a loopback-only namespace. Prints what happened as JSON.
import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { createCleanEnvironment } from '../support/bundle.ts';
import { createRuntimeToken, extractZip } from '../support/fake-github/artifact-service.ts';
import { assertLoopbackOnly } from '../support/loopback.ts';
import { buildAnswerFinding } from '../support/records.ts';
import { startScenario } from '../support/scenario.ts';
import { createScratchDirectory } from '../support/scratch.ts';
import { createActionRepository, getToolPath } from './tools.ts';

assertLoopbackOnly();
const { github, model, pullEvent, close } = await startScenario({ reply: { findings: [buildAnswerFinding()] } });

// act emulates actions/checkout by copying the working directory.
const workflow = `
on: pull_request
jobs:
  review:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - id: review
        uses: ./
        with:
          model: anthropic/scripted
          base-url: ${model.baseUrl}
          api-key: \${{ secrets.MODEL_KEY }}
      - if: always()
        run: echo "status=\${{ steps.review.outputs.status }} count=[\${{ steps.review.outputs.finding-count }}]"
`;
const repository = createActionRepository({ 'review.yml': workflow });
repository.commit({});
const eventFile = path.join(createScratchDirectory(), 'event.json');
writeFileSync(eventFile, JSON.stringify(pullEvent()));

const variables = {
  GITHUB_API_URL: github.apiUrl,
  GITHUB_SERVER_URL: github.serverUrl,
  GITHUB_REPOSITORY: github.repository,
  ACTIONS_RESULTS_URL: github.url,
  ACTIONS_RUNTIME_TOKEN: createRuntimeToken(1),
};
const args = [
  ...['pull_request', '--eventpath', eventFile, '--platform', 'ubuntu-latest=-self-hosted'],
  ...['--no-cache-server', '--container-daemon-socket', '-'],
  ...['--secret', `GITHUB_TOKEN=${github.token}`, '--secret', `MODEL_KEY=${process.argv[2]}`],
  ...Object.entries(variables).flatMap(([name, value]) => ['--env', `${name}=${value}`]),
];
const options = { cwd: repository.directory, env: createCleanEnvironment({ ACT_DISABLE_VERSION_CHECK: '1' }) };
execFile(getToolPath('act'), args, options, async (error, stdout, stderr) => {
  const runs = await Promise.all(
    github.artifacts.map(async ({ zip }) => JSON.parse((await extractZip(zip))['run.json'])),
  );
  console.log(JSON.stringify({ code: error?.code ?? 0, log: stdout + stderr, comments: github.comments, runs }));
  await close();
});
