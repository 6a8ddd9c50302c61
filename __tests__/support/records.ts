import { v7 as uuidv7 } from 'uuid';
import { createRunDirectory, serializeFindings, serializeRun } from '../../src/dataset/write-run.ts';
import { buildFindingId, computeConfigKey, computeSha256 } from '../../src/records/ids.ts';
import { createInitialRun } from '../../src/records/run.ts';

/** A synthetic commit SHA, derived from `seed`. */
export const createFakeSha = (seed) => computeSha256(String(seed)).slice(0, 40);

export function buildAnswerFinding(overrides = {}) {
  return {
    path: 'src/cart.js',
    line: 2,
    severity: 'MAJOR',
    category: 'correctness',
    title: 'The last item is never counted',
    explanation: 'The loop stops one short, so a cart with one item totals zero.',
    evidence: 'i < items.length - 1',
    ...overrides,
  };
}

/** A finished run on pull request `pullRequest`, with its findings. Any field of run.json can be overridden. */
export function buildSampleRun({ name = 'alpha', pullRequest = 1, findings = [], ...overrides } = {}) {
  const config = { reviewer: 'api', model: `openai/${name}` };
  const reviewer = {
    name,
    kind: 'api',
    model: config.model,
    cliVersion: null,
    configKey: computeConfigKey(config),
    config,
  };
  const status = overrides.status ?? 'completed';
  const run = {
    ...createInitialRun(uuidv7(), reviewer),
    status,
    reason: status === 'completed' ? null : { code: 'timeout', message: 'No answer in time.' },
    findingCount: ['completed', 'partial'].includes(status) ? findings.length : null,
    repository: 'acme/shop',
    pullRequest,
    baseSha: createFakeSha(`base ${pullRequest}`),
    diffBaseSha: createFakeSha(`base ${pullRequest}`),
    headSha: createFakeSha(`head ${pullRequest}`),
    diffMode: 'merge-base',
    startedAt: '2027-01-01T10:00:00.000Z',
    finishedAt: '2027-01-01T10:00:20.000Z',
    ...overrides,
  };
  const { runId, baseSha, headSha } = run;
  const { model, configKey } = run.reviewer;
  const shared = { schemaVersion: 1, runId, baseSha, headSha, model, configKey, anchor: 'added' };
  return {
    run,
    findings: findings.map((fields, index) => ({
      ...shared,
      findingId: buildFindingId(runId, index + 1),
      ...buildAnswerFinding(fields),
    })),
  };
}

/** Stores a sample run, with a change.patch if `patch` is given. */
export function storeSampleRun(dataset, { patch, ...fields } = {}) {
  const { run, findings } = buildSampleRun(fields);
  const files = patch ? { 'change.patch': patch } : {};
  if (run.findingCount !== null) {
    files['findings.ndjson'] = serializeFindings(findings);
    files['result.json'] = JSON.stringify({ findings: (fields.findings ?? []).map(buildAnswerFinding) });
  }
  run.files = Object.fromEntries(Object.entries(files).map(([name, content]) => [name, computeSha256(content)]));
  run.patchSha256 = run.files['change.patch'] ?? null;
  createRunDirectory(dataset, run.runId, { ...files, 'run.json': serializeRun(run) });
  return { run, findings };
}
