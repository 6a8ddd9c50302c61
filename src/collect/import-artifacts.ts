import pLimit from 'p-limit';
import { MIB, parseValidRun } from '../dataset/index.ts';
import { listRunsInZip } from '../dataset/run-zip.ts';
import { downloadArtifact, type RunArtifact } from '../github/artifact-download.ts';
import { isForkWorkflowRun } from '../github/workflows.ts';
import { groupBy } from '../util/collections.ts';
import { InputError, UnsupportedVersionError } from '../util/errors.ts';
import { createFetch } from '../util/fetch.ts';
import { formatInteger } from '../util/text.ts';
import { type CollectContext, processConcurrently } from './context.ts';

export interface LostArtifact {
  artifact: RunArtifact;
  runId: string;
  reason: 'expired' | 'invalid';
}

/** Zips are buffered in memory, so those above this size are downloaded one at a time. */
const LARGE_ARTIFACT_BYTES = 8 * MIB;
const PROGRESS_INTERVAL = 200;
const REPLAY_RUN_PATH_PATTERN = /^runs\/([\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})$/;

/** Returns the ids of the runs that are invalid. */
async function importZip({ dataset, result }: CollectContext, artifact: RunArtifact, zip: Buffer): Promise<string[]> {
  const runs = (await listRunsInZip(zip, artifact.name)).map(({ directory, read }) => ({
    read,
    runId: REPLAY_RUN_PATH_PATTERN.exec(directory)?.[1] ?? artifact.runId,
  }));
  if (runs.length === 0) throw new InputError(`${artifact.name} contains no run.json.`);
  // The run in the artifact's name is stored last, because its presence marks the artifact as collected.
  runs.sort((a, b) => Number(a.runId === artifact.runId) - Number(b.runId === artifact.runId));
  const invalidRuns: { runId: string; error: InputError }[] = [];
  for (const { read, runId } of runs) {
    try {
      const runFiles = read();
      if (dataset.addRun(parseValidRun(runFiles, runId), runFiles)) result.runs++;
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      invalidRuns.push({ runId, error });
    }
  }
  // Thrown as a plain Error, so that the artifact stays pending until reviewset is upgraded.
  const versionError = invalidRuns.find(({ error }) => error instanceof UnsupportedVersionError);
  if (versionError) throw new Error(versionError.error.message);
  result.refused.push(...invalidRuns.map(({ error }) => error.message));
  return invalidRuns.map(({ runId }) => runId);
}

/** Downloads the artifacts whose run is not in the dataset. `pendingArtifacts` must be retried, oldest first. */
export async function importArtifacts(
  context: CollectContext,
  artifacts: readonly RunArtifact[],
): Promise<{ lostArtifacts: LostArtifact[]; pendingArtifacts: RunArtifact[] }> {
  const { repository, dataset, host, result } = context;
  const newArtifacts = artifacts.filter(({ runId }) => !dataset.hasRun(runId));
  result.present += artifacts.length - newArtifacts.length;
  const network = { fetch: await createFetch(host.env), signal: host.signal };
  const limitLargeDownloads = pLimit(1);
  const forkChecks = new Map<number, Promise<boolean>>();
  const isFromFork = ({ isHeadInFork, workflowRunId: id }: RunArtifact): boolean | Promise<boolean> => {
    if (isHeadInFork && !forkChecks.has(id)) forkChecks.set(id, isForkWorkflowRun(repository, id));
    return forkChecks.get(id) ?? false;
  };
  const lostArtifacts: LostArtifact[] = [];

  async function importArtifact(artifact: RunArtifact): Promise<void> {
    try {
      const zip = await downloadArtifact(repository, artifact, network);
      if (!zip) return void lostArtifacts.push({ artifact, runId: artifact.runId, reason: 'expired' });
      if (++result.downloaded % PROGRESS_INTERVAL === 0)
        host.notify(`Downloaded ${formatInteger(result.downloaded)} artifacts.`);
      for (const runId of await importZip(context, artifact, zip))
        lostArtifacts.push({ artifact, runId, reason: 'invalid' });
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      result.refused.push(error.message);
      lostArtifacts.push({ artifact, runId: artifact.runId, reason: 'invalid' });
    }
  }

  // After an interrupted upload two artifacts contain the same run, and one is sufficient.
  const groups = [...groupBy(newArtifacts, ({ runId }) => runId).values()].map((copies) => ({
    copies,
    time: Math.min(...copies.map(({ time }) => time)),
  }));
  const pendingGroups = await processConcurrently(context, groups, async ({ copies }) => {
    for (const artifact of copies) {
      if (dataset.hasRun(artifact.runId)) return;
      if (!context.includeForks && (await isFromFork(artifact))) result.forks++;
      else
        await (artifact.sizeBytes > LARGE_ARTIFACT_BYTES
          ? limitLargeDownloads(importArtifact, artifact)
          : importArtifact(artifact));
    }
  });
  return {
    lostArtifacts: lostArtifacts.filter(({ runId }) => !dataset.hasRun(runId)),
    pendingArtifacts: pendingGroups.flatMap(({ copies }) => copies.toSorted((a, b) => a.time - b.time)),
  };
}
