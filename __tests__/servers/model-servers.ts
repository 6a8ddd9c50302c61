// Starts the real servers that scripts/install-model-servers.sh installs.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createCleanEnvironment, getProjectPath, startProgram } from '../support/bundle.ts';
import { assertLoopbackOnly, serveOnLoopback } from '../support/loopback.ts';
import { MODEL_KEY } from '../support/model-server.ts';
import { createScratchDirectory } from '../support/scratch.ts';

const STARTUP_TIMEOUT_MS = 240_000;
const POLL_INTERVAL_MS = 100;
/** LiteLLM requires this prefix. */
export const LITELLM_KEY = `sk-${MODEL_KEY}`;

const PROGRAM_ENVIRONMENTS = { 'llama-server': 'llama.cpp', ollama: 'ollama', python: 'python' };
const getProgramPath = (name) => getProjectPath(`.tools/servers/${PROGRAM_ENVIRONMENTS[name]}/bin/${name}`);
const runningServers = new Set();

async function runProgram(name, args, env) {
  assertLoopbackOnly();
  const { code, stderr } = await startProgram(getProgramPath(name), args, { env }).finished;
  if (code !== 0) throw new Error(`${name} exited with code ${code}: ${stderr}`);
}

async function findFreePort() {
  const { port, close } = await serveOnLoopback(() => {});
  await close();
  return port;
}

/** The log is a file, so that it is complete as soon as a response has arrived. */
async function startServer(name, args, { port, healthPath, env }) {
  assertLoopbackOnly();
  const directory = createScratchDirectory();
  const logPath = path.join(directory, 'server.log');
  const logDescriptor = openSync(logPath, 'a');
  const child = spawn(getProgramPath(name), args.map(String), {
    cwd: directory,
    env: createCleanEnvironment(env),
    stdio: ['ignore', logDescriptor, logDescriptor],
    detached: true,
  });
  closeSync(logDescriptor);
  const exited = once(child, 'exit');
  const server = {
    url: `http://127.0.0.1:${port}`,
    readLog: () => readFileSync(logPath, 'utf8'),
    /** Signals the process group, which includes Ollama's runner. */
    async kill() {
      if (runningServers.delete(server)) process.kill(-child.pid, 'SIGKILL');
      await exited;
    },
  };
  runningServers.add(server);
  const deadline = Date.now() + STARTUP_TIMEOUT_MS;
  while (!(await fetch(server.url + healthPath).catch(() => null))?.ok) {
    if (child.exitCode !== null || Date.now() > deadline) throw new Error(`${name} did not start: ${server.readLog()}`);
    await sleep(POLL_INTERVAL_MS);
  }
  return server;
}

export const killAllServers = () => Promise.allSettled([...runningServers].map((server) => server.kill()));

/** Returns the path of the GGUF file. */
export async function createTinyModel(...flags) {
  const modelPath = path.join(createScratchDirectory(), 'tiny.gguf');
  await runProgram('python', [getProjectPath('__tests__/servers/make-tiny-model.py'), modelPath, ...flags]);
  return modelPath;
}

export async function startLlamaCpp(modelPath, contextTokens) {
  const port = await findFreePort();
  const limits = ['-c', contextTokens, '-np', 1, '-t', 1, '-n', 2000, '--seed', 1];
  const args = ['-m', modelPath, '--host', '127.0.0.1', '--port', port, '--api-key', MODEL_KEY, ...limits];
  return startServer('llama-server', args, { port, healthPath: '/health' });
}

/** Serves the model as `tiny`. */
export async function startOllama(modelPath, contextTokens) {
  const port = await findFreePort();
  const directory = createScratchDirectory();
  const env = { OLLAMA_HOST: `127.0.0.1:${port}`, OLLAMA_MODELS: directory, OLLAMA_NO_CLOUD: '1' };
  const server = await startServer('ollama', ['serve'], { port, healthPath: '/api/version', env });
  const parameters = Object.entries({ num_ctx: contextTokens, num_thread: 1, num_predict: 2000, seed: 1 });
  // Ollama rejects tools unless the template refers to them.
  const template =
    '{{ range .Tools }}{{ .Function.Name }} {{ end }}{{ range .Messages }}{{ .Role }}: {{ .Content }}\n{{ end }}';
  const lines = [
    `FROM ${modelPath}`,
    `TEMPLATE """${template}"""`,
    ...parameters.map((entry) => `PARAMETER ${entry.join(' ')}`),
  ];
  const modelfilePath = path.join(createScratchDirectory(), 'Modelfile');
  writeFileSync(modelfilePath, lines.join('\n'));
  await runProgram('ollama', ['create', 'tiny', '-f', modelfilePath], env);
  return server;
}

/** `routes` maps each model name to its `litellm_params`. */
export async function startLiteLlm(routes) {
  const port = await findFreePort();
  const configPath = path.join(createScratchDirectory(), 'config.yaml');
  const config = {
    model_list: Object.entries(routes).map(([model_name, litellm_params]) => ({ model_name, litellm_params })),
    general_settings: { master_key: LITELLM_KEY },
    router_settings: { num_retries: 0, disable_cooldowns: true },
  };
  writeFileSync(configPath, JSON.stringify(config));
  const args = ['--config', configPath, '--host', '127.0.0.1', '--port', port, '--telemetry', 'False'];
  const env = { LITELLM_LOCAL_MODEL_COST_MAP: 'True', AWS_EC2_METADATA_DISABLED: 'true', NO_GCE_CHECK: 'true' };
  return startServer('python', [getProjectPath('__tests__/servers/start-litellm.py'), ...args], {
    port,
    healthPath: '/health/liveliness',
    env,
  });
}
