// Usage, inside a loopback-only namespace: time-agent.ts REVIEWER MODEL CACHE PATCH
// Prints the milliseconds that an installed agent CLI takes to review the patch, without our git, records or upload.
import { readFileSync } from 'node:fs';
import os from 'node:os';
import { startStreamingModel } from '../__tests__/agents/streaming-model.ts';
import { assertLoopbackOnly } from '../__tests__/support/loopback.ts';
import { MODEL_KEY } from '../__tests__/support/model-server.ts';
import { parseReviewOptions } from '../__tests__/support/options.ts';
import { buildAnswerFinding } from '../__tests__/support/records.ts';
import { buildInstructions } from '../src/review/prompt.ts';
import { getReviewerDescriptor } from '../src/reviewers/registry.ts';

assertLoopbackOnly();
const [reviewer, model, cacheDirectory, patchFile] = process.argv.slice(2);
const server = await startStreamingModel({ answer: { findings: [buildAnswerFinding()] } });
const rawOptions = { reviewer, model, 'base-url': server.baseUrl, 'api-key': MODEL_KEY };
const signal = AbortSignal.timeout(60_000);
const host = { env: process.env, temporaryDirectory: os.tmpdir(), cacheDirectory, signal, notify: console.error };
const options = parseReviewOptions((name) => rawOptions[name], {});
const agent = await getReviewerDescriptor(options).create(options, host);
const discardValue = (): void => {};
const recorder = {
  logEvent: discardValue,
  recordStderr: discardValue,
  recordUsage: discardValue,
  recordServedModel: discardValue,
  recordExitCode: discardValue,
  recordFileRead: discardValue,
};
const patch = readFileSync(patchFile);
const request = {
  instructions: buildInstructions(null, 'diff'),
  change: patch.toString(),
  patch,
  tree: null,
  signal,
  deadline: Date.now() + 60_000,
  recorder,
  reportedFindings: new Set<string>(),
  validateAnswer: () => null,
  recordDraft: discardValue,
};

const startedAt = performance.now();
const answer = await agent.review(request);
const ms = performance.now() - startedAt;
await server.close();
if (JSON.parse(answer).findings.length !== 1) throw new Error(`${reviewer} answered: ${answer}`);
console.log(ms);
