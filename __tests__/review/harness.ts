import { readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { readRun } from '../../src/dataset/read-runs.ts';
import { listRunErrors, parseRunRecord, readRunFiles } from '../../src/dataset/run-files.ts';
import { getProjectPath, startCli } from '../support/bundle.ts';
import { MODEL_KEY, startModelServer } from '../support/model-server.ts';
import { buildAnswerFinding } from '../support/records.ts';
import { createScratchDirectory } from '../support/scratch.ts';

const KEYS = { OPENAI_API_KEY: MODEL_KEY, ANTHROPIC_API_KEY: MODEL_KEY, GEMINI_API_KEY: MODEL_KEY };

/** A scripted model for this test, and the options that reach it. */
export async function startScriptedModel(script, provider = 'openai', serverOptions = {}) {
  const server = await startModelServer(script, {
    key: provider === 'openai-compatible' ? undefined : MODEL_KEY,
    ...serverOptions,
  });
  onTestFinished(server.close);
  return { ...server, options: { model: `${provider}/scripted`, 'base-url': server.baseUrl } };
}

export const getSentPaths = ({ text }) => [...text.matchAll(/^File (".*") \(/gm)].map(([, name]) => JSON.parse(name));

/** A reply with one finding for each file in the request. */
export const buildFindingPerFile = (request) => ({
  findings: getSentPaths(request).map((file) => buildAnswerFinding({ path: file, line: 1 })),
});

/** The options for a reviewer that runs fixtures/scripted-reviewer.js. */
export function buildScriptedCommand(behaviour) {
  const script = getProjectPath('__tests__/fixtures/scripted-reviewer.js');
  return { reviewer: 'command', command: `"${process.execPath}" "${script}" ${behaviour}` };
}

/** A run directory, which must pass every check of `verify`. */
export function readValidRun(directory) {
  const runFiles = readRunFiles(directory, { logs: true });
  expect(listRunErrors(parseRunRecord(runFiles), runFiles)).toEqual([]);
  const file = (name, encoding = 'utf8') => readFileSync(path.join(directory, name), encoding);
  const events = file('events.ndjson').split('\n').filter(Boolean).map(JSON.parse);
  return { ...readRun(directory), file, events, names: readdirSync(directory) };
}

/** Starts the bundle's `review` in a repository. An option that is `true` is a bare flag. */
export function startReview({ directory }, options, env = {}) {
  const dataset = createScratchDirectory();
  const flags = Object.entries({ base: 'main', dataset, ...options }).map(([name, value]) =>
    value === true ? `--${name}` : `--${name}=${value}`,
  );
  return { dataset, ...startCli(['review', ...flags], { cwd: directory, env: { ...KEYS, ...env } }) };
}

export async function waitForReview({ dataset, finished }) {
  const exit = await finished;
  const runs = readdirSync(path.join(dataset, 'runs'));
  expect(runs, exit.stderr).toHaveLength(1);
  return { ...exit, ...readValidRun(path.join(dataset, 'runs', runs[0])) };
}

export const runCliReview = (repository, options, env) => waitForReview(startReview(repository, options, env));

export const getCoverageStates = ({ coverage }) => Object.fromEntries(coverage.map((file) => [file.path, file.state]));
