import { getRemedy } from '../records/reasons.ts';
import { LOSSY_DECODING } from '../records/run.ts';
import type { FileCoverage, Finding, Run } from '../records/types.ts';
import { groupBy } from '../util/collections.ts';
import { formatCount, formatInteger, toSingleLine, truncateText } from '../util/text.ts';
import { ANCHOR_NOTES, sortBySeverity } from './findings.ts';
import { escapeMarkdown, renderAlert, renderCode, renderParagraphs } from './markdown.ts';

const MAX_LISTED_PATHS = 3;
const MAX_PATH_LENGTH = 70;

/** Lists the paths with the highest total size. Sizes are shown, in `unit`, only if it is given. */
export function formatLargestPaths(sizes: Iterable<readonly [path: string, size: number]>, unit?: string): string {
  const totals = new Map<string, number>();
  for (const [path, size] of sizes) totals.set(path, (totals.get(path) ?? 0) + size);
  const listed = [...totals]
    .sort(([, a], [, b]) => b - a)
    .slice(0, MAX_LISTED_PATHS)
    .map(([path, size]) => truncateText(path, MAX_PATH_LENGTH) + (unit ? ` (${formatInteger(size)} ${unit})` : ''));
  const unlistedCount = totals.size - listed.length;
  return listed.join(', ') + (unlistedCount > 0 ? ` and ${formatInteger(unlistedCount)} more` : '');
}

/** Lists the directories, to a depth of two, that contain the most of `paths`. */
export function formatLargestDirectories(paths: readonly string[]): string {
  const getDirectory = (path: string): string => /^(?:[^/]+\/){1,2}/.exec(path)?.[0] ?? './';
  return formatLargestPaths(
    paths.map((path) => [getDirectory(path), 1]),
    'files',
  );
}

export const getFilesInState = (run: Run, state: FileCoverage['state']): FileCoverage[] =>
  run.coverage.filter((file) => file.state === state);

/** One plain-text sentence for each way in which the reviewed text differs from the committed bytes. */
export function describeDecoding(run: Run): { isLossy: boolean; message: string }[] {
  const decoded = getFilesInState(run, 'reviewed').filter(({ reason }) => reason);
  return Array.from(
    groupBy(decoded, ({ reason }) => reason ?? ''),
    ([reason, files]) => {
      const paths = files.map(({ path }) => [path, 0] as const);
      const isLossy = reason.startsWith(LOSSY_DECODING);
      const consequence = isLossy ? ' Undecodable bytes appear in the prompt as replacement characters (U+FFFD).' : '';
      return { isLossy, message: `${formatLargestPaths(paths)}: ${reason}.${consequence}` };
    },
  );
}

export function formatRunHeadline(run: Run): string {
  if (run.status === 'skipped') return 'Skipped: nothing was reviewed';
  if (run.status === 'cancelled') return 'Cancelled: finding count unknown';
  if (run.findingCount === null) return 'Review FAILED: finding count unknown';
  const reported = `${formatCount(run.findingCount, 'finding')} (unconfirmed)`;
  if (run.status === 'completed') return run.findingCount > 0 ? reported : 'No findings (not a claim of safety)';
  const missed = `${formatCount(getFilesInState(run, 'missed').length, 'file')} missed`;
  return `Partial review: ${missed}, ${run.findingCount > 0 ? `${reported} so far` : 'nothing reported in the rest'}`;
}

/** No icon is green, because no outcome is an approval. */
export function getRunIcon({ status, findingCount }: Run): string {
  const icons = { running: '❌', failed: '❌', partial: '⚠️', cancelled: '⏹️', skipped: '⏭️' };
  return status === 'completed' ? (findingCount ? '🔎' : '⚪') : icons[status];
}

/** Replaces the `no_credentials` remedy for runs from which GitHub withholds secrets. */
const NO_SECRETS_REMEDY =
  'Nothing, unless you want these reviewed too. For forks, run on `pull_request_target` as docs/security.md in ' +
  'reviewset shows. For Dependabot, also store the key as a Dependabot secret.';

function getRunRemedy({ status, reason }: Run): string | null {
  if (!reason) return null;
  return status === 'skipped' && reason.code === 'no_credentials' ? NO_SECRETS_REMEDY : getRemedy(reason.code);
}

/** The reason for an incomplete review and its remedy, as plain text. */
export function formatRunReason(run: Run): string {
  return run.reason ? `${run.reason.message} (${run.reason.code})\n${getRunRemedy(run) ?? ''}`.trim() : '';
}

export function renderReasonAlert(run: Run): string | null {
  const { reason, status } = run;
  if (!reason) return null;
  const remedy = getRunRemedy(run);
  const why = `**Why** (${renderCode(reason.code)}): ${renderParagraphs(truncateText(reason.message, 2000))}`;
  const kind = status === 'failed' ? 'CAUTION' : status === 'skipped' ? 'NOTE' : 'WARNING';
  return renderAlert(kind, remedy ? `${why}\n\n**What to do:** ${escapeMarkdown(remedy)}` : why);
}

export function formatTokenUsage({ usage }: Run): string {
  if (!usage) return 'unknown';
  const formatTokens = (tokens: number | null): string => (tokens === null ? 'unknown' : formatInteger(tokens));
  return `${formatTokens(usage.inputTokens)} in, ${formatTokens(usage.outputTokens)} out`;
}

export function formatRunDuration({ startedAt, finishedAt }: Run): string {
  if (!startedAt || !finishedAt) return 'unknown';
  const seconds = (Date.parse(finishedAt) - Date.parse(startedAt)) / 1000;
  return `${seconds < 10 ? seconds.toFixed(1) : formatInteger(seconds)} s`;
}

const MAX_LISTED_FILES = 10;
const MAX_EVIDENCE_LENGTH = 1000;
const LABEL_WIDTH = 10;

const prefixLines = (text: string | null, margin: string): string => (text ?? '').trim().replace(/^/gm, margin);

function formatFinding(finding: Finding): string {
  const { severity, category, path, line, anchor } = finding;
  const anchorNote = ANCHOR_NOTES[anchor ?? ''];
  return [
    `${severity} ${category}  ${toSingleLine(path ?? '')}:${line}${anchorNote ? ` (${anchorNote})` : ''}`,
    `  ${toSingleLine(finding.title ?? '')}`,
    prefixLines(finding.explanation, '  '),
    prefixLines(truncateText(finding.evidence ?? '', MAX_EVIDENCE_LENGTH), '  | '),
    `  ${finding.findingId}`,
  ].join('\n');
}

/** Formats the non-zero file count of each of `states`, such as "3 reviewed, 1 excluded". */
export function formatFileCounts(run: Run, states: readonly FileCoverage['state'][]): string {
  const counts = states.map((state) => ({ state, count: getFilesInState(run, state).length }));
  return counts.flatMap(({ state, count }) => (count > 0 ? `${formatInteger(count)} ${state}` : [])).join(', ');
}

function formatUnreviewedFiles(run: Run): string {
  // If `findingCount` is null, every file is missed and the headline already reports that.
  const missed = run.findingCount === null ? [] : getFilesInState(run, 'missed');
  const files = [...missed, ...getFilesInState(run, 'unreviewable'), ...getFilesInState(run, 'excluded')];
  const lines = files
    .slice(0, MAX_LISTED_FILES)
    .map(({ path, state, reason }) => `${toSingleLine(path)} (${state}: ${reason})`);
  if (files.length > MAX_LISTED_FILES)
    lines.push(`and ${formatInteger(files.length - MAX_LISTED_FILES)} more, listed in run.json`);
  return lines.join('\n');
}

function formatKeyValueTable(rows: Record<string, string | null | undefined>): string {
  const margin = ' '.repeat(LABEL_WIDTH);
  const filled = Object.entries(rows).flatMap(([label, text]) => (text ? [[label, text] as const] : []));
  return filled.map(([label, text]) => label.padEnd(LABEL_WIDTH) + text.replaceAll('\n', `\n${margin}`)).join('\n');
}

/** Renders a run for the terminal. The outcome follows the findings, so that it stays on screen. */
export function renderRunText(run: Run, findings: readonly Finding[], directory: string): string {
  const { diffBaseSha, headSha, reason, servedModels, usage, parts } = run;
  const facts = formatKeyValueTable({
    Why: reason && `${toSingleLine(reason.message)} (${reason.code})`,
    'To do': reason && getRemedy(reason.code),
    Change: diffBaseSha && `${diffBaseSha.slice(0, 7)}..${headSha?.slice(0, 7)} (${run.diffMode}; committed work only)`,
    Reviewer: run.reviewer.name + (servedModels ? `, served by ${toSingleLine(servedModels.join(', '))}` : ''),
    Files: formatFileCounts(run, ['reviewed', 'missed', 'excluded', 'unreviewable']),
    'Left out': formatUnreviewedFiles(run),
    Encoding: describeDecoding(run)
      .map(({ message }) => toSingleLine(message))
      .join('\n'),
    Tokens: usage && formatTokenUsage(run) + (usage.costUsd === null ? '' : `, $${usage.costUsd.toFixed(4)}`),
    Time: formatRunDuration(run) + (parts.length > 1 ? `, ${formatCount(parts.length, 'part')}` : ''),
    Record: directory,
  });
  return [...sortBySeverity(findings).map(formatFinding), formatRunHeadline(run), facts].join('\n\n');
}
