import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { getProjectPath, startCli } from '../support/bundle.ts';
import { createSampleChange } from '../support/git.ts';
import { createScratchDirectory } from '../support/scratch.ts';

export const isWindows = process.platform === 'win32';

let sample: ReturnType<typeof createSampleChange> | undefined;

/** Starts `reviewset review` with these options. `finished` adds `run`, `findings` and `stored(name)` to its result. */
export function startReview(options, { repository, env } = {}) {
  // This module outlives a test file, and the scratch directory does not.
  if (!sample || !existsSync(sample.directory)) sample = createSampleChange();
  const dataset = createScratchDirectory();
  const flags = Object.entries({ base: 'main', dataset, ...options }).map(([name, value]) => `--${name}=${value}`);
  const started = startCli(['review', '--json', ...flags], { cwd: (repository ?? sample).directory, env });
  const finished = started.finished.then((result) => {
    const run = result.stdout ? result.json() : null;
    const stored = (name) => {
      const file = path.join(dataset, 'runs', run?.runId ?? '', name);
      return existsSync(file) ? readFileSync(file, 'utf8') : '';
    };
    const findings = stored('findings.ndjson').split('\n').filter(Boolean).map(JSON.parse);
    return { ...result, run, stored, findings, seconds: (performance.now() - started.startedAt) / 1000 };
  });
  return { ...started, finished };
}

export const runProgramReview = (options, setting) => startReview(options, setting).finished;

export const buildFailedRun = (code) => ({ status: 'failed', findingCount: null, reason: { code } });

/** A shell line, portable across platforms, that runs this JavaScript with `fs`, `spawn`, `env` and `answer(value)` in scope. */
export function buildNodeCommand(source) {
  const script = path.join(createScratchDirectory(), 'reviewer.cjs');
  writeFileSync(
    script,
    `const fs = require('node:fs'), { spawn } = require('node:child_process'), { env } = process;
     const answer = (value) => fs.writeFileSync(env.REVIEWSET_RESULT, JSON.stringify(value));
     ${source}`,
  );
  return `"${process.execPath}" "${script}"`;
}

export const buildCommandOptions = (source, rest = {}) => ({
  reviewer: 'command',
  command: buildNodeCommand(source),
  ...rest,
});

/** A file for a reviewer to write its observations to. `literal` is its path as JavaScript. */
export function createObservationFile() {
  const file = path.join(createScratchDirectory(), 'notes.json');
  return { literal: JSON.stringify(file), read: () => JSON.parse(readFileSync(file, 'utf8')) };
}

export const FAKE_AICTRL_PATH = getProjectPath('__tests__/reviewers/fake-aictrl.js');

/** A program that runs this shell line with its own arguments: on Windows a .cmd shim, as npm makes them. */
export function createShim(line) {
  const file = path.join(createScratchDirectory(), isWindows ? 'agent.cmd' : 'agent');
  writeFileSync(file, isWindows ? `@${line} %*\r\n` : `#!/bin/sh\nexec ${line} "$@"\n`, { mode: 0o755 });
  return file;
}

/** The two calls by which a model gives aictrl its answer. */
export const buildAictrlToolCalls = (answer, writer = 'write') => ({
  toolCalls: [
    { name: writer, input: { filePath: 'answer.json', content: JSON.stringify(answer) } },
    { name: 'StructuredOutput', input: { path: 'answer.json' } },
  ],
});
