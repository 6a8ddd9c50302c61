import { computeFindingReference } from '../records/ids.ts';
import { getAnchoredPath } from '../records/run.ts';
import { type Finding, SEVERITIES } from '../records/types.ts';
import { formatCount, formatInteger, truncateText } from '../util/text.ts';
import {
  escapeMarkdown,
  joinBlocks,
  measureBlock,
  renderAlert,
  renderCode,
  renderCodeBlock,
  renderLink,
  renderProse,
  sliceToFit,
} from './markdown.ts';

const ICONS = { CRITICAL: '🔴', MAJOR: '🟠', MINOR: '🟡' };
export const ANCHOR_NOTES: Record<string, string> = {
  outside_diff: 'outside the diff',
  unknown_file: 'not a changed file',
};
const MAX_PATH_LENGTH = 500;
const MAX_TITLE_LENGTH = 300;
/** Escaping can make text six times longer, and two such fields must fit in a comment. */
const MAX_THREAD_FIELD_LENGTH = 4000;

/** Stable sort, most severe first. */
export function sortBySeverity(findings: readonly Finding[]): Finding[] {
  const getRank = ({ severity }: Finding): number => (severity ? SEVERITIES.indexOf(severity) : -1);
  return findings.toSorted((a, b) => getRank(b) - getRank(a));
}

/** "🔴 1 critical · 🟡 2 minor" */
export function formatSeverityCounts(findings: readonly Finding[]): string {
  return SEVERITIES.toReversed()
    .map((severity) => ({ severity, size: findings.filter((finding) => finding.severity === severity).length }))
    .filter(({ size }) => size > 0)
    .map(({ severity, size }) => `${ICONS[severity]} ${formatInteger(size)} ${severity.toLowerCase()}`)
    .join(' · ');
}

/** Returns null for a path with an empty, `.` or `..` segment, which could resolve outside the commit. */
export function buildLineUrl(
  finding: Pick<Finding, 'path' | 'line' | 'headSha' | 'anchoredAt'>,
  repositoryUrl: string,
  diffBaseSha: string | null = null,
): string | null {
  const path = getAnchoredPath(finding);
  const sha = finding.anchoredAt?.side === 'base' ? diffBaseSha : finding.headSha;
  if (!path || !sha || path.length > MAX_PATH_LENGTH) return null;
  // The UTF-8 round trip replaces lone surrogates, on which encodeURIComponent throws.
  const segments = Buffer.from(path).toString().split('/');
  if (segments.some((segment) => /^\.{0,2}$/.test(segment))) return null;
  // Without `plain`, GitHub renders these file types and ignores the line anchor.
  const view = /\.(md|mdx|markdown|rst|adoc|csv|tsv|svg|ipynb)$/i.test(path) ? '?plain=1' : '';
  return `${repositoryUrl}/blob/${sha}/${segments.map(encodeURIComponent).join('/')}${view}#L${finding.line ?? 1}`;
}

function renderLocation(finding: Finding, links: FindingLinks): string {
  const label = renderCode(`${truncateText(finding.path ?? '', MAX_PATH_LENGTH)}:${finding.line}`);
  const url = buildLineUrl(finding, links.repositoryUrl, links.diffBaseSha);
  return url ? renderLink(label, url) : label;
}

function renderHeading({ severity, title }: Finding): string {
  return `${severity ? `${ICONS[severity]} ${severity} · ` : ''}${escapeMarkdown(truncateText(title ?? '', MAX_TITLE_LENGTH))}`;
}

function renderMetadata(finding: Finding, links: FindingLinks, thread: string | null): string {
  const reference = `ref ${renderCode(computeFindingReference(finding.findingId))}`;
  return [renderLocation(finding, links), finding.category, ANCHOR_NOTES[finding.anchor ?? ''], reference, thread]
    .filter(Boolean)
    .join(' · ');
}

/** `thread` is a Markdown link to the finding's review thread. */
function renderFindingLine(finding: Finding, links: FindingLinks, thread: string | null): string {
  return `- ${renderHeading(finding)}<br>${renderMetadata(finding, links, thread)}`;
}

function renderFindingSection(finding: Finding, links: FindingLinks, thread: string | null): string {
  return joinBlocks(
    `#### ${renderHeading(finding)}`,
    renderMetadata(finding, links, thread),
    renderProse(finding.explanation),
    finding.evidence && renderCodeBlock(finding.evidence),
  );
}

export function renderThreadBody(finding: Finding, reviewerName: string): string {
  return joinBlocks(
    `#### ${renderHeading(finding)}`,
    renderProse(truncateText(finding.explanation, MAX_THREAD_FIELD_LENGTH)),
    renderCodeBlock(truncateText(finding.evidence ?? '', MAX_THREAD_FIELD_LENGTH)),
    `<sub>Unconfirmed ${finding.category} finding by ${renderCode(reviewerName)}. To label it, reply \`/true\`, \`/false why\`, ` +
      '`/uncertain`, `/fixed SHA`, `/planned`, `/accepted` or `/dismissed`.</sub>',
  );
}

/** Extracts the title and explanation, still escaped, from the output of `renderThreadBody`. */
export function parseThreadBody(body: string): { title: string; explanation: string } {
  const [, title = '', explanation = ''] = /^#### (?:\S+ [A-Z]+ · )?(.*)\s([\s\S]*?)^```/m.exec(body) ?? [];
  return { title, explanation };
}

export interface Thread {
  url: string;
  /** Whether an earlier run opened the thread, for a similar finding. */
  isEarlier: boolean;
}

export interface FindingLinks {
  repositoryUrl: string;
  /** The commit in which a deleted file is linked. */
  diffBaseSha?: string | null;
  artifactUrl: string | null;
  /** By finding id. */
  threads?: ReadonlyMap<string, Thread>;
}

const TRUNCATION_NOTE_BYTES = 1000;

function renderTruncationNote(unexpanded: number, unlisted: number, { artifactUrl }: FindingLinks): string {
  const record = artifactUrl ? renderLink('artifact', artifactUrl) : 'run directory';
  const absent = unlisted > 0 ? ` (${formatInteger(unlisted)} not listed)` : '';
  const note = `Shortened to fit: the text of ${formatCount(unexpanded + unlisted, 'finding')} is left out${absent}.`;
  return renderAlert('NOTE', `${note} All are in \`findings.ndjson\` in the ${record}.`);
}

/**
 * Renders one line for as many findings as fit in `maxBytes`, then expands lines to full sections, in order, while
 * space remains. A finding with a thread from this run is never expanded.
 */
export function renderFindingList(findings: Finding[], links: FindingLinks, maxBytes: number): string {
  const renderWithThread = (render: typeof renderFindingLine, finding: Finding): string => {
    const thread = links.threads?.get(finding.findingId);
    const label = thread?.isEarlier ? 'earlier thread' : 'thread';
    return render(finding, links, thread ? renderLink(label, thread.url) : null);
  };
  const listed = sliceToFit(
    findings,
    (finding) => renderWithThread(renderFindingLine, finding),
    maxBytes - TRUNCATION_NOTE_BYTES,
  );
  const lines = new Map(listed.map((finding) => [finding, renderWithThread(renderFindingLine, finding)]));
  let remainingBytes = maxBytes - TRUNCATION_NOTE_BYTES - measureBlock([...lines.values()].join('\n\n'));
  const threaded: string[] = [];
  const sections: string[] = [];
  const unexpanded: string[] = [];
  for (const [finding, line] of lines) {
    const section = renderWithThread(renderFindingSection, finding);
    const growth = measureBlock(section) - measureBlock(line);
    if (links.threads?.get(finding.findingId)?.isEarlier === false) threaded.push(line);
    else if (growth > remainingBytes) unexpanded.push(line);
    else {
      remainingBytes -= growth;
      sections.push(section);
    }
  }
  const unlisted = findings.length - listed.length;
  const note = unexpanded.length + unlisted > 0 && renderTruncationNote(unexpanded.length, unlisted, links);
  return joinBlocks(threaded.join('\n'), ...sections, note, unexpanded.join('\n'));
}
