// Generates a dataset of several months of synthetic runs and labels.
import { mkdirSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { writeBatch } from '../../src/dataset/batches.ts';
import { serializeFindings, serializeRun } from '../../src/dataset/write-run.ts';
import { normalizeUsage } from '../../src/records/run.ts';
import { buildReviewerIdentity } from '../../src/review/identity.ts';
import { parseReviewOptions } from './options.ts';
import { buildSampleRun, createFakeSha } from './records.ts';
import { createScratchDirectory } from './scratch.ts';
import {
  createDefectRow,
  createLabelRow,
  createSeededRandom,
  SCENARIOS,
  simulateChanges,
} from './simulated-reviews.ts';

const EXPLANATION =
  'The handler reads the order before it takes the lock, so two requests can both see it as unpaid and both charge the card. ' +
  'Take the lock first, or make the update conditional on the state that was read, and return early when no row changed.';
const START = Date.parse('2026-06-01');
const ROWS_PER_BATCH = 100;

function buildSimulatedRun(random, reviewer, { pullRequest, push }, { status, found }, startedMs) {
  const paths = Array.from(
    { length: 1 + (pullRequest % 9) },
    (_, index) => `src/orders/step-${pullRequest}-${index}.ts`,
  );
  const usage =
    status === 'failed'
      ? null
      : normalizeUsage({ inputTokens: 4000 * paths.length, outputTokens: 300 * (1 + found.length) });
  const durationMs = Math.round(5000 + 40_000 * random());
  return buildSampleRun({
    pullRequest,
    status,
    reviewer,
    usage,
    headSha: createFakeSha(`${pullRequest} ${push}`),
    servedModels: usage && [reviewer.model.split('/')[1]],
    coverage: paths.map((file) => ({
      path: file,
      state: usage ? 'reviewed' : 'missed',
      reason: usage ? null : 'timeout',
    })),
    parts: [
      { index: 1, paths, bytes: 9000, usage, durationMs, status, reason: null, findingCount: usage && found.length },
    ],
    startedAt: new Date(startedMs).toISOString(),
    finishedAt: new Date(startedMs + durationMs).toISOString(),
    findings: found.map((_, index) => ({
      path: paths[index % paths.length],
      line: 1 + Math.floor(400 * random()),
      title: `The order can be charged twice (${index + 1})`,
      explanation: EXPLANATION,
    })),
  });
}

/**
 * `reviewers` gives each name a `model` and the parameters of `BASELINE`. `labelled` is the fraction of findings with a label,
 * and `known` the fraction of defects that are known independently.
 */
export function createTeamDataset({
  reviewers,
  runs,
  defects = 2,
  labelled = 0.8,
  known = 0.1,
  days = 180,
  dataset = createScratchDirectory(),
}) {
  const random = createSeededRandom(2027);
  const buildIdentity = (name) =>
    buildReviewerIdentity(
      parseReviewOptions((key) => ({ name, model: reviewers[name].model })[key], {}),
      null,
      {},
    );
  const identities = new Map(Object.keys(reviewers).map((name) => [name, buildIdentity(name)]));
  const rows = { triage: [], defects: [] };
  const totals = { runs: 0, findings: 0 };
  for (const change of simulateChanges(random, { ...SCENARIOS.typical, defects }, reviewers, Infinity)) {
    if (totals.runs >= runs) break;
    for (const simulated of change.runs) {
      const startedMs = START + (days * 86_400_000 * totals.runs++) / runs;
      const { run, findings } = buildSimulatedRun(random, identities.get(simulated.name), change, simulated, startedMs);
      const directory = path.join(dataset, 'runs', run.runId);
      mkdirSync(directory, { recursive: true });
      writeFileSync(path.join(directory, 'run.json'), serializeRun(run));
      if (run.findingCount !== null)
        writeFileSync(path.join(directory, 'findings.ndjson'), serializeFindings(findings));
      totals.findings += findings.length;
      for (const [index, { findingId }] of findings.entries()) {
        const row = { schemaVersion: 1, ...createLabelRow(findingId, simulated.found[index]), at: run.finishedAt };
        if (random() < labelled) rows.triage.push(row);
      }
    }
    const headSha = createFakeSha(`${change.pullRequest} ${change.push}`);
    for (const defectId of change.defectIds)
      if (random() < known) rows.defects.push(createDefectRow(defectId, headSha));
  }
  for (const [kind, kindRows] of Object.entries(rows)) {
    for (let offset = 0; offset < kindRows.length; offset += ROWS_PER_BATCH)
      writeBatch(dataset, kind, kindRows.slice(offset, offset + ROWS_PER_BATCH));
  }
  return { dataset, ...totals };
}
