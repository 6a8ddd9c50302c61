import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { getProjectPath } from '../support/bundle.ts';
import { buildNamespaceCommand } from '../support/loopback.ts';
import { MODEL_KEY } from '../support/model-server.ts';

/** act opens an outside socket whenever it starts, so it and its servers run where there is only loopback. */
function runUnderAct(apiKey) {
  const command = buildNamespaceCommand(process.execPath, [
    getProjectPath('__tests__/workflows/act-session.ts'),
    apiKey,
  ]);
  return JSON.parse(execFileSync(...command, { encoding: 'utf8', timeout: 100_000 }));
}

test('under act, the action reviews, uploads, comments, sets its outputs and runs its post step', () => {
  const { code, log, comments, runs } = runUnderAct(MODEL_KEY);
  expect(log).toContain('status=completed count=[1]');
  expect(log).toMatch(/Success - Post \.\//);
  expect(code).toBe(0);
  expect(runs).toMatchObject([{ status: 'completed', findingCount: 1, pullRequest: 7 }]);
  expect(comments).toMatchObject([{ body: expect.stringContaining('1 finding (unconfirmed)') }]);
});

test('under act, an expired key fails the job and still uploads a run', () => {
  const { code, log, runs } = runUnderAct('an-expired-dummy-key');
  expect(log).toContain('status=failed count=[unknown]');
  expect(code).toBe(1);
  expect(runs).toMatchObject([{ status: 'failed', reason: { code: 'auth_error' } }]);
});
