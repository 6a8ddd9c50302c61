// Follows docs/getting-started.md with the real bundle, a mock GitHub and a scripted model. Needs no key and no network.
import { rmSync } from 'node:fs';
import { getProjectPath, startCli } from '../../__tests__/support/bundle.ts';
import { labelQueue } from './sample-labeller.ts';
import { startSampleGitHub } from './sample-repository.ts';
import { startScriptedModel } from './scripted-reviews.ts';

const OUTPUT_DIRECTORY = '.reviewset-demo';
const SAMPLE_DATA_NOTE = '\n(A script gave these labels, as the author sample-data. "People" below means that script.)';
const MODEL_SCRIPTS = { 'scripted-large': 'bbbbfbbbbbbbnb', 'scripted-small': `${'nnbnonn'.repeat(7)}pnnbnonnnnb` };
const [LARGE_MODEL, SMALL_MODEL] = Object.keys(MODEL_SCRIPTS).map((id) => `ollama/${id}`);

console.log(
  'This demo runs the real reviewset against a mock GitHub. The bots, the models and the judge are SCRIPTED.',
);
console.log('A script also takes the place of the person who labels, so every label is sample data.');

const dataset = getProjectPath(OUTPUT_DIRECTORY);
rmSync(dataset, { recursive: true, force: true });
const github = await startSampleGitHub();
const model = await startScriptedModel((request) => MODEL_SCRIPTS[request.model]);
const options = { cwd: github.createWorkTree(), env: { ...github.env, OLLAMA_HOST: model.url } };

/** `commandLine` is split at spaces. `whileRunning` receives the started process. */
async function runStep(commandLine: string, { exitCode = 0, whileRunning = async (_process) => {} } = {}) {
  const args = commandLine.replaceAll(OUTPUT_DIRECTORY, '\0').split(' ').filter(Boolean);
  const started = startCli([...args.map((arg) => arg.replace('\0', dataset)), '--dataset', dataset], options);
  await whileRunning(started).catch((error) => {
    started.child.kill();
    throw error;
  });
  const { code, stdout, stderr } = await started.finished;
  if (code !== exitCode) throw new Error(`reviewset ${commandLine} exited ${code}:\n${stdout}${stderr}`);
  const output = stdout.replace(/ --dataset .*/g, '').replaceAll(dataset, OUTPUT_DIRECTORY);
  console.log(`\n$ ${`reviewset ${commandLine}`.trimEnd()}\n${output.trimEnd()}`);
}

const hasLeader = async (callApi): Promise<boolean> => /is better than/.test((await callApi('overview', {})).headline);

console.log('\n━━ 1. Compare the bots that we already use');
await runStep('import github');
await runStep('judge --model ollama/scripted-judge');
await runStep('queue --limit 2');
await runStep('triage --author sample-data', { whileRunning: (triage) => labelQueue(triage, hasLeader) });
console.log(SAMPLE_DATA_NOTE);
await runStep(`report --output ${OUTPUT_DIRECTORY}/report.html`);

console.log(
  '\n━━ 2. Is the smaller model as good? It answers one request in prose, which is a failure and not a clean review',
);
await runStep(`suite add suite.yml --merged 30 --model ${LARGE_MODEL} --model ${SMALL_MODEL}`);
await runStep('replay suite.yml', { exitCode: 1 });
await runStep('judge --model ollama/scripted-judge');
await runStep(`triage --compare ${LARGE_MODEL} ${SMALL_MODEL} --author sample-data`, { whileRunning: labelQueue });
console.log(SAMPLE_DATA_NOTE);
await runStep(`compare ${LARGE_MODEL} ${SMALL_MODEL} --margin 0.2 --output ${OUTPUT_DIRECTORY}/comparison.html`);

console.log('\n━━ 3. What is left? Both answers rest on sample data');
await runStep('');
await Promise.all([github.close(), model.close()]);
console.log(`\nOpen report.html and comparison.html in ${OUTPUT_DIRECTORY}, or label the remaining findings yourself:`);
console.log(`  node dist/cli.js triage --dataset ${OUTPUT_DIRECTORY}`);
