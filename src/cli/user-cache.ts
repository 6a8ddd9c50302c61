import { mkdirSync, statSync } from 'node:fs';
import nodeModule from 'node:module';
import os from 'node:os';
import path from 'node:path';
import type { Environment } from '../util/host.ts';

const GROUP_AND_OTHER_WRITE_BITS = 0o022;

export function getCacheDirectory(env: Environment): string {
  return path.join(env.XDG_CACHE_HOME || env.LOCALAPPDATA || path.join(os.homedir(), '.cache'), 'reviewset');
}

/** Windows has no user ids or mode bits, and restricts LOCALAPPDATA to its user. */
function isWritableOnlyByUser(directory: string): boolean {
  const { uid, mode } = statSync(directory);
  return !process.geteuid || (uid === process.geteuid() && (mode & GROUP_AND_OTHER_WRITE_BITS) === 0);
}

/**
 * Caches the bytecode of the modules that are imported afterwards. Node executes it, so it is stored only in an existing
 * cache root that no other user can write to, and never in Node's default location, the shared temporary directory.
 */
export function enableCompileCache(): void {
  // Node 20 has no compile cache.
  if (!nodeModule.enableCompileCache) return;
  try {
    const cacheDirectory = getCacheDirectory(process.env);
    if (!isWritableOnlyByUser(path.dirname(cacheDirectory))) return;
    const directory = path.join(cacheDirectory, 'bytecode');
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    if (isWritableOnlyByUser(directory)) nodeModule.enableCompileCache(directory);
  } catch {
    // The cache root is absent or read-only, and the command runs without a cache.
  }
}
