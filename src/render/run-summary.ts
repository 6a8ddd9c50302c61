// One run as Markdown, for the job summary and the pull request comment.
import { computeFindingReference } from '../records/ids.ts';
import type { Finding, Run } from '../records/types.ts';
import { formatCount, formatInteger, truncateText } from '../util/text.ts';
import { type FindingLinks, formatSeverityCounts, renderFindingList, sortBySeverity } from './findings.ts';
import {
  escapeMarkdown,
  joinBlocks,
  measureBlock,
  renderAlert,
  renderCode,
  renderDetails,
  renderLink,
  renderTable,
  sliceToFit,
} from './markdown.ts';
import {
  describeDecoding,
  formatFileCounts,
  formatRunDuration,
  formatRunHeadline,
  formatTokenUsage,
  getFilesInState,
  getRunIcon,
  renderReasonAlert,
} from './run-text.ts';

export interface SummaryContext extends FindingLinks {
  workflowRunUrl: string;
  /** Publishing errors, as plain text. */
  problems: readonly string[];
  explainsReplies?: boolean;
}

const MAX_LISTED_FILES = 300;

export const renderCommitLink = (sha: string, repositoryUrl: string): string =>
  renderLink(renderCode(sha.slice(0, 7)), `${repositoryUrl}/commit/${sha}`);

function renderSubtitle(run: Run, { repositoryUrl }: SummaryContext): string {
  const renderCommit = (label: string, sha: string | null): string | null =>
    sha && `${label} ${renderCommitLink(sha, repositoryUrl)}`;
  const mergeBase = run.diffBaseSha === run.baseSha ? null : run.diffBaseSha;
  const commits = [
    renderCommit('commit', run.headSha),
    renderCommit('base', run.baseSha),
    renderCommit('merge base', mergeBase),
  ];
  // Unnamed commands share a name. The command line is not shown, since it can contain a secret.
  const { name, kind, configKey } = run.reviewer;
  return [`reviewset with ${renderCode(name === kind ? `${name}@${configKey}` : name)}`, ...commits]
    .filter(Boolean)
    .join(' · ');
}

function renderRunTable(run: Run, { artifactUrl, workflowRunUrl }: SummaryContext): string {
  const models = run.servedModels?.length ? run.servedModels.slice(0, 3) : [run.reviewer.model];
  const reviewed = `${formatInteger(getFilesInState(run, 'reviewed').length)} of ${formatInteger(run.coverage.length)}`;
  const cells = {
    Model: models.map((model) => (model ? renderCode(truncateText(model, 100)) : 'unknown')).join(', '),
    'Files reviewed': run.coverage.length > 0 ? reviewed : 'none',
    Tokens: formatTokenUsage(run),
    Time: formatRunDuration(run),
    Record: `${artifactUrl ? renderLink('artifact', artifactUrl) : 'no artifact'} · ${renderLink('log', workflowRunUrl)}`,
  };
  return renderTable(Object.keys(cells), [Object.values(cells)]);
}

function renderUnreviewedFiles(run: Run, maxBytes: number): string | null {
  const states = ['missed', 'unreviewable', 'excluded'] as const;
  const files = states.flatMap((state) => getFilesInState(run, state));
  if (files.length === 0) return null;
  const rows = files
    .slice(0, MAX_LISTED_FILES)
    .map(({ path, state, reason }) => [
      renderCode(truncateText(path, 500)),
      state,
      escapeMarkdown(truncateText(reason ?? '', 200)),
    ]);
  const shown = sliceToFit(rows, (row) => `| ${row.join(' | ')} |`, maxBytes);
  const rest = files.length - shown.length;
  return renderDetails(
    `${formatCount(files.length, 'file')} not reviewed: ${formatFileCounts(run, states)}`,
    joinBlocks(
      renderTable(['File', 'State', 'Reason'], shown),
      rest > 0 && `And ${formatInteger(rest)} more: see \`run.json\`.`,
    ),
    run.status === 'partial',
  );
}

function renderReplyHelp([first]: Finding[]): string | null {
  if (!first) return null;
  const ref = computeFindingReference(first.findingId);
  return (
    `<sub>To label a finding, comment with its ref: \`/true ${ref}\`, \`/false ${ref} why\` or \`/fixed ${ref} SHA\`; ` +
    'also `/uncertain`, `/planned`, `/accepted` and `/dismissed`.</sub>'
  );
}

/** The result is at most `maxBytes` long, provided that `maxBytes` is at least 50,000. */
export function renderRunSummary(
  run: Run,
  findings: readonly Finding[],
  context: SummaryContext,
  maxBytes: number,
): string {
  const ordered = sortBySeverity(findings);
  const top = joinBlocks(
    `### ${getRunIcon(run)} ${formatRunHeadline(run)}`,
    renderSubtitle(run, context),
    findings.length > 1 && formatSeverityCounts(findings),
    renderReasonAlert(run),
    ...describeDecoding(run).map(({ isLossy, message }) =>
      renderAlert(isLossy ? 'WARNING' : 'NOTE', escapeMarkdown(message)),
    ),
    ...context.problems.map((problem) => renderAlert('WARNING', escapeMarkdown(truncateText(problem, 600)))),
  );
  const bottom = joinBlocks(
    findings.length > 0 && '---',
    renderRunTable(run, context),
    renderUnreviewedFiles(run, maxBytes / 5),
    context.explainsReplies && renderReplyHelp(ordered),
  );
  return joinBlocks(
    top,
    renderFindingList(
      ordered,
      { ...context, diffBaseSha: run.diffBaseSha },
      maxBytes - measureBlock(top) - measureBlock(bottom),
    ),
    bottom,
  );
}
