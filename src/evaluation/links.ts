// Links to a change and its code. Records are untrusted, so every URL is parsed and must be HTTP or HTTPS.
import { formatChange } from '../labels/changes.ts';
import type { Finding } from '../records/types.ts';
import { buildLineUrl } from '../render/findings.ts';
import type { EvaluatedChange } from './projections.ts';

export interface ChangeDetails extends Pick<EvaluatedChange, 'repository' | 'pullRequest' | 'headSha'> {
  /** Such as "acme/shop#12 at 1a2b3c4". */
  change: string;
  /** The pull request, or else the commit. */
  changeUrl: string | null;
}

const REPOSITORY_PATTERN = /^[\w-][\w.-]*\/(?!\.+$)[\w.-]+$/;
const CHANGE_PATH_PATTERN = /\/(pull|commit)\/\w+\/?$/;

export function parseWebUrl(text: string | null | undefined): string | null {
  const url = text && URL.canParse(text) ? new URL(text) : null;
  return url && /^https?:$/.test(url.protocol) && !url.username && !url.password ? url.href : null;
}

function buildChangeUrl({ url, repository, pullRequest, headSha, runs }: EvaluatedChange): string | null {
  if (url) return parseWebUrl(url);
  if (!repository || !REPOSITORY_PATTERN.test(repository)) return null;
  const serverUrl = runs.find(({ run }) => run.trigger)?.run.trigger?.serverUrl ?? 'https://github.com';
  const path = pullRequest === null ? headSha && `commit/${headSha}` : `pull/${pullRequest}`;
  return path && parseWebUrl(`${serverUrl}/${repository}/${path}`);
}

export function getChangeDetails(change: EvaluatedChange): ChangeDetails {
  const { repository, pullRequest, headSha } = change;
  return { change: formatChange(change), repository, pullRequest, headSha, changeUrl: buildChangeUrl(change) };
}

/** Returns null unless the repository, the head commit and the path are known. */
export function buildCodeUrl(
  { changeUrl, headSha }: ChangeDetails,
  { path, line }: Pick<Finding, 'path' | 'line'>,
): string | null {
  if (!changeUrl || !CHANGE_PATH_PATTERN.test(changeUrl)) return null;
  return buildLineUrl({ path, line, headSha }, changeUrl.replace(CHANGE_PATH_PATTERN, ''));
}
