import { randomUUID } from 'node:crypto';
import { mkdirSync, rmSync, statSync, utimes, writeFileSync } from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { listVisibleEntries } from '../dataset/index.ts';
import { isProcessRunning } from '../process/run-process.ts';
import { computeSha256 } from '../records/ids.ts';
import type { Host } from '../util/host.ts';
import { SYNC_DIRECTORY } from './branch-layout.ts';

const HEARTBEAT_INTERVAL_MS = 2000;
/** Expires the lock of a process on another host, or of one whose pid was reused. */
const STALE_TIMEOUT_MS = 60_000;
const MAX_RETRY_DELAY_MS = 200;
const NOTIFY_DELAY_MS = 5000;

const getHostId = (): string => computeSha256(os.hostname()).slice(0, 8);

function isStaleLock(file: string): boolean {
  const [hostId, pid] = path.basename(file).split('-');
  const modifiedAt = statSync(file, { throwIfNoEntry: false })?.mtimeMs;
  if (modifiedAt === undefined) return false;
  if (!(Number(pid) > 0) || Math.abs(Date.now() - modifiedAt) > STALE_TIMEOUT_MS) return true;
  return hostId === getHostId() && !isProcessRunning(Number(pid));
}

/** Every process has a file of its own, so removing a stale one can never release a lock that was just acquired. */
function tryAcquireLock(lockFile: string): boolean {
  const directory = path.dirname(lockFile);
  // Written before the listing: of two processes that start together, at least one sees the other.
  writeFileSync(lockFile, '');
  const otherFiles = listVisibleEntries(directory)
    .map((name) => path.join(directory, name))
    .filter((file) => file !== lockFile);
  const staleFiles = otherFiles.filter(isStaleLock);
  for (const file of staleFiles) rmSync(file, { force: true, recursive: true });
  if (staleFiles.length === otherFiles.length) return true;
  rmSync(lockFile, { force: true });
  return false;
}

/** Runs `task` while no other sync uses `dataset`. Waits for a live holder, and removes the lock of a dead one. */
export async function runWithSyncLock<Result>(
  dataset: string,
  host: Host,
  task: () => Promise<Result>,
): Promise<Result> {
  const lockFile = path.join(dataset, SYNC_DIRECTORY, 'locks', `${getHostId()}-${process.pid}-${randomUUID()}`);
  mkdirSync(path.dirname(lockFile), { recursive: true });
  const notification = setTimeout(() => host.notify(`Waiting for another sync of ${dataset}.`), NOTIFY_DELAY_MS);
  const heartbeat = setInterval(() => utimes(lockFile, new Date(), new Date(), () => {}), HEARTBEAT_INTERVAL_MS);
  try {
    while (!tryAcquireLock(lockFile)) {
      await sleep(Math.random() * MAX_RETRY_DELAY_MS, undefined, { signal: host.signal });
    }
    clearTimeout(notification);
    return await task();
  } finally {
    clearTimeout(notification);
    clearInterval(heartbeat);
    rmSync(lockFile, { force: true });
  }
}
