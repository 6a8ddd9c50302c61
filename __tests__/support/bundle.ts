import { spawn } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { createScratchDirectory } from './scratch.ts';

export const getProjectPath = (relative) => fileURLToPath(new URL(`../../${relative}`, import.meta.url));

/** Only what a program needs to start, so that no real key, proxy or git setting reaches a test. */
export function createCleanEnvironment(extra = {}) {
  const { PATH, PATHEXT, SystemRoot, ComSpec } = process.env;
  const home = createScratchDirectory();
  return { PATH, PATHEXT, SystemRoot, ComSpec, HOME: home, USERPROFILE: home, TMPDIR: home, TEMP: home, ...extra };
}

/** `finished` gives the program's exit code, signal and output. */
export function startProgram(program, args = [], { cwd = createScratchDirectory(), env = {} } = {}) {
  const options = { cwd, env: createCleanEnvironment(env), stdio: ['ignore', 'pipe', 'pipe'] };
  const startedAt = performance.now();
  const child = spawn(program, args, options);
  const output = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr']) {
    child[stream].setEncoding('utf8').on('data', (text) => {
      output[stream] += text;
    });
  }
  const finished = new Promise((resolve, reject) => {
    child.on('error', reject);
    child.on('close', (code, signal) => resolve({ code, signal, ...output, json: () => JSON.parse(output.stdout) }));
  });
  return { child, output, startedAt, finished };
}

export const startScript = (script, args = [], options = {}) =>
  startProgram(process.execPath, [script, ...args], options);
export const startCli = (args, options) => startScript(getProjectPath('dist/cli.js'), args, options);
export const runCli = (args, options) => startCli(args, options).finished;
