import { readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { parse } from 'yaml';
import { getProjectPath, startScript } from './bundle.ts';
import { createRuntimeToken } from './fake-github/artifact-service.ts';
import { createScratchDirectory } from './scratch.ts';

const STEP_FILES = ['GITHUB_OUTPUT', 'GITHUB_STATE', 'GITHUB_STEP_SUMMARY'];

function readVariables(file) {
  const entries = readFileSync(file, 'utf8').matchAll(/^(.+?)<<(.+)\r?\n([\s\S]*?)\r?\n\2\r?$/gm);
  return Object.fromEntries([...entries].map(([, name, , value]) => [name, value]));
}

/** Every line that a runner would execute as a workflow command, in either syntax. */
function parseWorkflowCommands(log) {
  const decode = (text) => text.replace(/%(25|0D|0A|3A|2C)/g, decodeURIComponent);
  return log.split(/\r\n?|\n/).flatMap((line) => {
    const match = /^\s*::([\w-]+) ?(.*?)::(.*)/.exec(line) ?? /##\[([\w-]+) ?(.*?)\](.*)/.exec(line);
    if (!match) return [];
    const properties = [...match[2].matchAll(/(\w+)=([^,]*)/g)].map(([, name, value]) => [name, decode(value)]);
    return [{ command: match[1], message: decode(match[3]), ...Object.fromEntries(properties) }];
  });
}

function buildInputVariables(declared, inputs, token) {
  const unknown = Object.keys(inputs).find((name) => !declared[name]);
  if (unknown) throw new Error(`action.yml declares no input "${unknown}".`);
  const getDefault = (name) => String(declared[name].default ?? '').replace(/\$\{\{ github\.token \}\}/, token);
  return Object.keys(declared).map((name) => [`INPUT_${name.toUpperCase()}`, String(inputs[name] ?? getDefault(name))]);
}

/**
 * One use of an action in a job, as a runner sets it up from action.yml. `action` is its directory: '.', 'collect' or
 * 'replay'. `startMain()` and `startPost(state)` give `{ child, output, finished }`, and `finished` gives
 * `{ code, signal, stdout, stderr, log, outputs, state, summary, commands, annotations }`.
 * `log` is all output but the lines that register a secret; nothing in it is masked.
 */
export function prepareJob({
  github,
  action = '.',
  inputs = {},
  eventName = 'workflow_dispatch',
  event = {},
  workspace = createScratchDirectory(),
  workflowRunId = 1,
  env = {},
}) {
  const { inputs: declared, runs } = parse(readFileSync(getProjectPath(`${action}/action.yml`), 'utf8'));
  const eventPath = path.join(createScratchDirectory(), 'event.json');
  writeFileSync(eventPath, JSON.stringify(event));
  const jobEnv = {
    CI: 'true',
    GITHUB_ACTIONS: 'true',
    GITHUB_ACTOR: 'contributor',
    GITHUB_API_URL: github.apiUrl,
    GITHUB_SERVER_URL: github.serverUrl,
    GITHUB_REPOSITORY: github.repository,
    GITHUB_EVENT_NAME: eventName,
    GITHUB_EVENT_PATH: eventPath,
    GITHUB_WORKFLOW: 'Review',
    GITHUB_JOB: 'review',
    GITHUB_RUN_ID: String(workflowRunId),
    GITHUB_RUN_ATTEMPT: '1',
    GITHUB_WORKSPACE: workspace,
    RUNNER_TEMP: createScratchDirectory(),
    ACTIONS_RESULTS_URL: `${github.url}/`,
    ACTIONS_RUNTIME_TOKEN: createRuntimeToken(workflowRunId),
    ...Object.fromEntries(buildInputVariables(declared, inputs, github.token)),
    ...env,
  };

  /** The script, directory and environment of one step. */
  function prepareStep(entry, state = {}) {
    const directory = createScratchDirectory();
    const files = STEP_FILES.map((name) => [name, path.join(directory, name)]);
    for (const [, file] of files) writeFileSync(file, '');
    const saved = Object.entries(state).map(([name, value]) => [`STATE_${name}`, value]);
    const script = getProjectPath(`${action}/${runs[entry]}`);
    return { script, cwd: workspace, env: { ...jobEnv, ...Object.fromEntries([...files, ...saved]) } };
  }

  function startStep({ script, ...options }) {
    const started = startScript(script, [], options);
    const finished = started.finished.then((result) => {
      const commands = parseWorkflowCommands(result.stdout + result.stderr);
      return {
        ...result,
        log: (result.stdout + result.stderr).replace(/^::add-mask::.*\r?\n/gm, ''),
        commands,
        annotations: commands.filter(({ command }) => ['notice', 'warning', 'error'].includes(command)),
        outputs: readVariables(options.env.GITHUB_OUTPUT),
        state: readVariables(options.env.GITHUB_STATE),
        summary: readFileSync(options.env.GITHUB_STEP_SUMMARY, 'utf8'),
      };
    });
    return { ...started, finished };
  }

  return {
    env: jobEnv,
    hasPost: Boolean(runs.post),
    step: prepareStep,
    startMain: () => startStep(prepareStep('main')),
    startPost: (state) => startStep(prepareStep('post', state)),
  };
}

/** Runs the main step and then any post step, whose result is in `post`. */
export async function runAction(options) {
  const job = prepareJob(options);
  const main = await job.startMain().finished;
  return { ...main, post: job.hasPost ? await job.startPost(main.state).finished : null };
}
