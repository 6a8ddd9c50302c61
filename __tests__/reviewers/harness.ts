import { onTestFinished } from 'vitest';
import { parseAnswer } from '../../src/records/answer.ts';
import { ReviewFailure } from '../../src/records/reasons.ts';
import { API_REVIEWER } from '../../src/reviewers/api.ts';
import { MODEL_KEY, startModelServer } from '../support/model-server.ts';
import { parseReviewOptions } from '../support/options.ts';
import { buildAnswerFinding } from '../support/records.ts';

export const VALID_ANSWER = { findings: [buildAnswerFinding()] };

export const createFakeTree = (files) => ({
  list: async () => Object.entries(files).map(([path, text]) => ({ path, bytes: text.length })),
  read: async (path) => Buffer.from(files[path]),
  search: async (text) => [{ path: 'src/a.js', line: 2, text }],
});

/** Runs the `api` reviewer against a scripted model. `outcome` is its answer or its failure. */
export async function runApiReview(model, script, { options = {}, tree = null, change = 'A patch.', query = '' } = {}) {
  const server = await startModelServer(script, { key: MODEL_KEY });
  onTestFinished(server.close);
  const rawOptions = { model, 'base-url': server.baseUrl + query, 'api-key': MODEL_KEY, ...options };
  const reviewer = await API_REVIEWER.create(
    parseReviewOptions((name) => rawOptions[name], {}),
    { env: {} },
  );
  const recorded = { events: [], usages: [], servedModels: [], filesRead: [], adaptations: [] };
  const recorder = {
    logEvent: (event) => recorded.events.push(event),
    recordUsage: (usage) => recorded.usages.push(usage),
    recordServedModel: (servedModel) => recorded.servedModels.push(servedModel),
    recordAdaptation: (name) => recorded.adaptations.push(name),
    recordFileRead: (path) => recorded.filesRead.push(path),
  };
  const validateAnswer = (answer) => [parseAnswer(answer)].find((result) => result instanceof ReviewFailure) ?? null;
  const request = { instructions: 'Review.', change, tree, recorder, validateAnswer, recordDraft() {} };
  const outcome = await reviewer
    .review({ ...request, signal: new AbortController().signal, deadline: Date.now() + 60_000 })
    .catch((error) => error);
  return { outcome, requests: server.requests, ...recorded };
}
