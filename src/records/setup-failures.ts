import type { Run } from './types.ts';

/** Failures of the operator's credentials, quota, revisions, inputs or machine. Any other code is the reviewer's. */
const SETUP_REASON_CODES: ReadonlySet<string> = new Set([
  'auth_error',
  'no_credentials',
  'rate_limited',
  'commit_unavailable',
  'no_merge_base',
  'git_error',
  'prompt_unavailable',
  'invalid_options',
  'nothing_to_review',
  'unreadable_file',
  'reviewer_unavailable',
  'interrupted',
  'disk_full',
  'internal_error',
  'count_mismatch',
]);

/** Whether a run failed or was partial for a cause that says nothing about its reviewer. */
export function isSetupFailure({
  status,
  reason,
  patchSha256,
}: Pick<Run, 'status' | 'reason' | 'patchSha256'>): boolean {
  if (!reason || (status !== 'failed' && status !== 'partial')) return false;
  // Without a patch, the change exceeded a limit that applies to every reviewer.
  return reason.code === 'too_large' ? patchSha256 === null : SETUP_REASON_CODES.has(reason.code);
}
