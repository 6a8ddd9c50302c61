import { spawnSync } from 'node:child_process';
import { globSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { PROVIDERS, parseModel } from '../../src/options/model.ts';
import { buildReviewWorkflow } from '../../src/setup/workflow-templates.ts';
import { createCleanEnvironment, getProjectPath } from '../support/bundle.ts';
import { createActionRepository, getToolPath } from './tools.ts';

const readProjectFile = (file) => readFileSync(getProjectPath(file), 'utf8');
const findProjectFiles = (...patterns) => globSync(patterns, { cwd: getProjectPath('') });
const workflowFiles = findProjectFiles('.github/workflows/*.yml', 'examples/workflows/*.yml').map((file) => [
  file,
  readProjectFile(file),
]);
const workflowsInDocs = findProjectFiles('README.md', 'docs/**/*.md').flatMap((file) =>
  [...readProjectFile(file).matchAll(/^```yaml\n([\s\S]*?)^```/gm)]
    .filter(([, text]) => /^jobs:/m.test(text) && /^on:/m.test(text))
    .map(([, text]) => [file, text]),
);

/** Our actions become local ones, which lets actionlint check inputs and outputs against each action.yml. */
function runActionlint(workflow) {
  const local = workflow.replace(/OWNER\/reviewset\/?(\w*)@v1/g, './$1');
  const { directory } = createActionRepository({ 'checked.yml': local });
  const options = { cwd: directory, env: createCleanEnvironment(), encoding: 'utf8' };
  const { status, stdout, stderr } = spawnSync(getToolPath('actionlint'), ['-no-color'], options);
  return { status, output: stdout + stderr };
}

test.each([...workflowFiles, ...workflowsInDocs])('actionlint passes %s', (_, workflow) => {
  expect(runActionlint(workflow)).toEqual({ status: 0, output: '' });
});

test.each(Object.keys(PROVIDERS))('actionlint passes the review workflow that init writes for %s', (provider) => {
  const workflow = buildReviewWorkflow('OWNER/reviewset@v1', parseModel(`${provider}/model-1:0`));
  expect(runActionlint(workflow)).toEqual({ status: 0, output: '' });
});

test('actionlint rejects a misspelt input', () => {
  const misspelt = readProjectFile('examples/workflows/pull-request.yml').replace('api-key:', 'apikey:');
  expect(runActionlint(misspelt)).toEqual({ status: 1, output: expect.stringContaining('"apikey" is not defined') });
});
