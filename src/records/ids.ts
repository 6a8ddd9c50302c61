import { hash } from 'node:crypto';
import { stringify } from 'safe-stable-stringify';
import type { Run } from './types.ts';

const CONFIG_KEY_VERSION = 'v1';

export function computeSha256(content: string | Uint8Array): string {
  return hash('sha256', content);
}

/** Runs with equal keys can be pooled. Any change to the algorithm requires a new `CONFIG_KEY_VERSION`. */
export function computeConfigKey(config: Record<string, unknown>): string {
  return `${CONFIG_KEY_VERSION}-${computeSha256(stringify(config)).slice(0, 16)}`;
}

/** `position` is 1-based. */
export function buildFindingId(runId: string, position: number): string {
  return `${runId}:${position}`;
}

export function extractRunId(findingId: string): string {
  return findingId.slice(0, findingId.lastIndexOf(':'));
}

/** A 7-character hash of `findingId`, for use in replies. It identifies one finding of one run. */
export function computeFindingReference(findingId: string): string {
  return computeSha256(findingId).slice(0, 7);
}

/** Findings are numbered from 1, so run.json alone gives their ids. */
export function listFindingIds({ runId, findingCount }: Pick<Run, 'runId' | 'findingCount'>): string[] {
  return Array.from({ length: findingCount ?? 0 }, (_, index) => buildFindingId(runId, index + 1));
}

/** Whether `value` is an unabbreviated, lower-case SHA-1 or SHA-256 git object id. */
export function isFullSha(value: string): boolean {
  return /^[0-9a-f]{40}([0-9a-f]{24})?$/.test(value);
}
