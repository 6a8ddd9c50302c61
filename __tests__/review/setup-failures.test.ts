import { expect, test } from 'vitest';
import { buildNumberedLines, createRepositoryWithChange, createSampleChange } from '../support/git.ts';
import { getSentPaths, runCliReview, startScriptedModel } from './harness.ts';

const repository = createSampleChange();

test.each([
  [402, 'Insufficient credits.', 'rate_limited'],
  [400, 'Your credit balance is too low to access the API.', 'rate_limited'],
  [404, 'The model does not exist.', 'reviewer_unavailable'],
  [400, 'x/y is not a valid model ID', 'reviewer_unavailable'],
])('HTTP %i with %j is recorded as %s, without a retry', async (status, message, expectedCode) => {
  const model = await startScriptedModel({ status, message });
  const { run } = await runCliReview(repository, model.options);
  expect(run).toMatchObject({ status: 'failed', reason: { code: expectedCode } });
  expect(model.requests).toHaveLength(1);
});

test('a stopped server is retried, and recorded as reviewer_unavailable', async () => {
  const model = await startScriptedModel({ findings: [] });
  await model.close();
  const { run, events } = await runCliReview(repository, { ...model.options, 'max-retries': 1 });
  expect(run).toMatchObject({ status: 'failed', reason: { code: 'reviewer_unavailable' } });
  expect(events.filter(({ type }) => type === 'retry')).toHaveLength(1);
});

test.each(['a.js', 'b.js'])('a setup failure on %s takes precedence over an invalid answer', async (failingPath) => {
  const model = await startScriptedModel((request) =>
    getSentPaths(request).includes(failingPath) ? { status: 402 } : { text: 'Not JSON.' },
  );
  const twoFiles = createRepositoryWithChange(
    {},
    { 'a.js': buildNumberedLines('a', 1000), 'b.js': buildNumberedLines('b', 1000) },
  );
  const { run } = await runCliReview(twoFiles, { ...model.options, 'max-part-bytes': 10_000 });
  expect(run.reason.code).toBe('rate_limited');
  expect(run.parts.map(({ reason }) => reason.code)).toContain('invalid_output');
});
