import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { MANUAL_LABELS_FILE, openDataset, RUN_FILES } from '../dataset/index.ts';
import { removeUrlCredentials } from '../git/remotes.ts';
import { computeSha256 } from '../records/ids.ts';
import { batchBySize } from '../util/collections.ts';
import { InputError } from '../util/errors.ts';
import { computeBackoffMs, runWithRetry } from '../util/retry.ts';
import { formatCount } from '../util/text.ts';
import { assertDataBranch, groupFilesByRecord, SCAFFOLD_FILES, SYNC_DIRECTORY } from './branch-layout.ts';
import {
  MAX_BATCH_BYTES,
  type SyncContext,
  type SyncRequest,
  type SyncResult,
  type TransferCounts,
} from './context.ts';
import { DataBranch, PushError } from './data-branch.ts';
import { runWithSyncLock } from './lock.ts';
import { mergeManualLabels } from './manual-labels.ts';
import { assertNoPrivateCodeExposed } from './privacy.ts';
import { resolveTarget, type SyncTarget, saveTarget } from './target.ts';
import { findOutgoingRecords, loadOutgoingRecords, pullRecords } from './transfer.ts';
import { formatWithheldRuns, selectSharedRecords } from './withhold.ts';

/** Each rejected push means that another writer succeeded, so this many concurrent writers all succeed. */
const MAX_PUSH_ATTEMPTS = 50;
const INITIAL_RETRY_DELAY_MS = 200;
const MAX_RETRY_DELAY_MS = 3000;

const createTransferCounts = (): TransferCounts => ({ runs: 0, batches: 0, lines: 0 });

function formatTransferCounts({ runs, batches, lines }: TransferCounts): string {
  const parts = [
    runs && formatCount(runs, 'run'),
    batches && formatCount(batches, 'batch', 'batches'),
    lines && formatCount(lines, 'manual label line'),
  ];
  return parts.filter(Boolean).join(', ') || 'nothing';
}

/** Creates the directory of the branch's bare repository. A .gitignore hides it from an enclosing checkout. */
function createStoreDirectory(dataset: string, { url, branch }: SyncTarget): string {
  if (existsSync(path.join(dataset, RUN_FILES.run))) {
    throw new InputError(
      `${dataset} is a single run directory. Add it to a dataset with \`reviewset import run\`, and sync that.`,
    );
  }
  openDataset(dataset).prepareDirectory();
  const storeDirectory = path.resolve(
    dataset,
    SYNC_DIRECTORY,
    computeSha256(`${removeUrlCredentials(url)} ${branch}`).slice(0, 12),
  );
  mkdirSync(storeDirectory, { recursive: true });
  writeFileSync(path.join(storeDirectory, '..', '.gitignore'), '*\n');
  return storeDirectory;
}

/** Pulls the records of `result.commit` and pushes those that it lacks. Throws a PushError if a push fails. */
async function pullAndPush(context: SyncContext, request: SyncRequest): Promise<void> {
  const { branch, result } = context;
  const files = result.commit ? await branch.listFiles(result.commit) : [];
  assertDataBranch(result.branch, files);
  const records = groupFilesByRecord(files);
  await pullRecords(context, records.values());
  const buildManualLabelChange = await mergeManualLabels(context, files);
  if (request.pullOnly) return;

  const candidates = await findOutgoingRecords(context, records);
  const origins = candidates.flatMap((record) => record.origins);
  await assertNoPrivateCodeExposed(context, origins, request);
  const { records: outgoing, isRunShared } = await selectSharedRecords(context, candidates, records, request);
  const manualLabelChange = buildManualLabelChange?.(isRunShared);
  const missingScaffold = Object.entries(SCAFFOLD_FILES).filter(([name]) => !files.some((file) => file.path === name));
  const pushFiles = async (counts: TransferCounts, addedFiles: [string, Buffer][]): Promise<string> => {
    const scaffoldFiles = missingScaffold.splice(0).map(([name, text]): [string, Buffer] => [name, Buffer.from(text)]);
    const message = `Add ${formatTransferCounts(counts)}\n\n[skip ci]\n`;
    const commit = await branch.createCommit(result.commit, message, addedFiles.concat(scaffoldFiles));
    await branch.pushCommit(commit);
    result.commit = commit;
    for (const key of ['runs', 'batches', 'lines'] as const) result.pushed[key] += counts[key];
    return commit;
  };
  const previousErrorCount = result.faults.length;
  for (const batch of batchBySize(loadOutgoingRecords(context, outgoing), ({ bytes }) => bytes, MAX_BATCH_BYTES)) {
    const runCount = batch.filter(({ kind }) => kind === 'runs').length;
    const batchFiles = batch.flatMap((record) => record.files);
    await pushFiles({ runs: runCount, batches: batch.length - runCount, lines: 0 }, batchFiles);
  }
  // A manual label of a run that was not pushed would be an error for every other reader.
  if (!manualLabelChange || result.faults.length > previousErrorCount) return;
  const { lines, content, recordPush } = manualLabelChange;
  recordPush(await pushFiles({ runs: 0, batches: 0, lines }, [[MANUAL_LABELS_FILE, content]]));
}

/** Repeats `pullAndPush` on the new tip after each rejected push. */
async function pullAndPushWithRetry(context: SyncContext, request: SyncRequest): Promise<void> {
  const { branch, result, host } = context;
  const createPushFailure = (errorOutput: string): Error =>
    new Error(
      `git could not push ${result.branch} to ${result.remote}; the local dataset is intact. Pushing requires write access (in a workflow, \`contents: write\`) and an unprotected branch.\n${errorOutput}`,
    );
  let errorOutput = '';
  let unchangedTipCount = 0;
  const runAttempt = async (attemptNumber: number): Promise<void> => {
    if (attemptNumber > 1) {
      const commit = await branch.fetchTip();
      // A push that fails with no concurrent writer is retried once, in case the error was transient.
      if (commit === result.commit && ++unchangedTipCount > 1) throw createPushFailure(errorOutput);
      Object.assign(result, { commit, unfinished: 0, faults: [] });
    }
    await pullAndPush(context, request);
  };
  await runWithRetry(runAttempt, {
    maxRetries: MAX_PUSH_ATTEMPTS - 1,
    getDelayMs: (error, attemptNumber) =>
      error instanceof PushError
        ? computeBackoffMs(attemptNumber, INITIAL_RETRY_DELAY_MS, MAX_RETRY_DELAY_MS, 1)
        : null,
    onRetry: ({ error }) => {
      errorOutput = error.message;
    },
    signal: host.signal,
  }).catch((error) => {
    throw error instanceof PushError ? createPushFailure(error.message) : error;
  });
}

async function syncWithTarget(request: SyncRequest, target: SyncTarget, storeDirectory: string): Promise<SyncResult> {
  const { dataset, host } = request;
  const branch = new DataBranch(storeDirectory, target, host);
  branch.removeStaleLocks();
  const result: SyncResult = {
    remote: removeUrlCredentials(target.url),
    branch: target.branch,
    commit: await branch.fetchTip(),
    pulled: createTransferCounts(),
    pushed: createTransferCounts(),
    unfinished: 0,
    unpublished: 0,
    withheld: [],
    faults: [],
  };
  await pullAndPushWithRetry({ dataset: openDataset(dataset), branch, storeDirectory, host, result }, request);
  if (result.commit) saveTarget(request, request.pullOnly);
  if (target.isClone && result.commit) await branch.advanceClone(dataset, result.commit);
  return result;
}

/** Updates the dataset and the branch to the union of their records. */
export async function syncDataset(request: SyncRequest): Promise<SyncResult> {
  const target = await resolveTarget(request);
  const storeDirectory = createStoreDirectory(request.dataset, target);
  return runWithSyncLock(request.dataset, request.host, () => syncWithTarget(request, target, storeDirectory));
}

export function formatSyncResult(result: SyncResult): string {
  const { remote, branch, commit, pulled, pushed, unfinished, unpublished, withheld } = result;
  const state = commit
    ? `Pulled ${formatTransferCounts(pulled)}. Pushed ${formatTransferCounts(pushed)}.`
    : 'It does not exist yet.';
  const unfinishedNotice = unfinished > 0 ? ` Withheld ${formatCount(unfinished, 'unfinished run')}.` : '';
  const summary = `Branch ${branch} of ${remote}: ${state}${unfinishedNotice}`;
  if (unpublished === 0) return summary;
  return [
    summary,
    `Withheld ${formatCount(unpublished, 'record')} that may contain unpushed code or a credential.`,
    ...formatWithheldRuns(withheld),
    'Runs, labels and defects are synced once their commits are pushed, or with `reviewset sync --include-unpushed`.',
  ].join('\n');
}
