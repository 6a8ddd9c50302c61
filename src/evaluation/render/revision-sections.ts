// The parts of a comparison that treat a as the baseline and b as its revision: the gate, the prompt diff, and the
// findings that were gained and lost.
import { buildTable, type Listing, removeFalsy, type Section } from '../../render/document.ts';
import { MIN_PULL_REQUESTS } from '../../stats/intervals.ts';
import { formatCount, truncateText } from '../../util/text.ts';
import type { ComparedSide, Comparison } from '../compare.ts';
import type { Gate, GateCheck, GateVerdict } from '../gate.ts';
import { METRICS } from '../metrics.ts';
import type { UniqueFalseFinding } from '../revision.ts';
import { linkToUrl } from './list-links.ts';
import { formatAbsoluteDifference, formatNumber, NONE } from './number-format.ts';
import { countOpenFindings } from './shared-sections.ts';

const MAX_FINDINGS_LISTED = 20;
const MAX_SHORT_DIFF_LINES = 4;
const MAX_SHORT_DIFF_WIDTH = 116;

const GATE_HEADINGS: Record<GateVerdict, string> = {
  pass: 'Gate passed',
  fail: 'Gate FAILED',
  'needs-labels': 'Gate not passed, too few labels',
  inconclusive: 'Gate not passed, too little evidence',
};

export function isRevision({ gate, promptDiff, a, b }: Comparison): boolean {
  return gate !== null || promptDiff !== null || a.name === b.name;
}

/** A predicate whose subject is the candidate. */
function formatCheck({ rule, metric, verdict }: GateCheck, { a, margin, metrics }: Comparison): string {
  const { title, unit } = METRICS[metric];
  const suffix = `than ${a.id} on ${title}`;
  if (rule === 'within-margin') {
    const relation = verdict === 'pass' ? 'at most' : verdict === 'fail' ? 'more than' : 'not shown to be at most';
    return `is ${relation} ${formatAbsoluteDifference(margin?.value ?? 0, unit)} worse ${suffix}`;
  }
  if (metrics[metric].verdict !== 'inconclusive') return `is ${verdict === 'pass' ? 'better' : 'worse'} ${suffix}`;
  if (rule === 'better') return `is not shown to be better ${suffix}`;
  return `${verdict === 'pass' ? 'is not shown to be' : 'may be'} worse ${suffix}`;
}

export function formatGateHeadline({ verdict, checks }: Gate, comparison: Comparison): string {
  const predicates = checks.map((check) => formatCheck(check, comparison));
  return `${GATE_HEADINGS[verdict]}: ${comparison.b.id} ${predicates.join(', and ')}.`;
}

export function formatGateCautions({ gate, pullRequests, metrics, metric, verdict }: Comparison): string[] {
  if (!gate) return [];
  const isPassed = gate.verdict === 'pass';
  return removeFalsy(
    !isPassed &&
      pullRequests < MIN_PULL_REQUESTS &&
      `The gate requires ${MIN_PULL_REQUESTS} pull requests that both reviewed, and has ${pullRequests}.`,
    gate.verdict === 'inconclusive' &&
      pullRequests >= MIN_PULL_REQUESTS &&
      metrics[metric].difference?.high === Infinity &&
      `The gate requires ${MIN_PULL_REQUESTS} pull requests on which ${METRICS[metric].title} is above zero.`,
    isPassed &&
      gate.checks.every((check) => METRICS[check.metric].unknownKinds.length === 0) &&
      'This gate uses no labels, so it is not a pass on quality.',
    isPassed &&
      gate.checks[0]?.rule === 'not-worse' &&
      verdict === 'inconclusive' &&
      METRICS[metric].unknownKinds.length > 0 &&
      metrics[metric].difference !== null &&
      'A loss within the interval is not ruled out. Set `margin` to limit it.',
  );
}

export function formatRevisionCounts({ b, onlyA, onlyB, falseOnlyA, falseOnlyB, a }: Comparison): string | false {
  if ([a, b].every(({ findings }) => findings.true + findings.false === 0)) return false;
  const formatDefectCount = (defects: Comparison['onlyA'], { maxUniqueDefects }: ComparedSide): string => {
    const isConfirmed = defects.filter(({ unconfirmed }) => !unconfirmed).length === maxUniqueDefects;
    return (isConfirmed ? '' : 'up to ') + formatCount(maxUniqueDefects, 'defect');
  };
  // A false finding that resembles an open one of the other side is not listed.
  const formatQualifier = ({ findings }: ComparedSide): string => (countOpenFindings(findings) > 0 ? 'at least ' : '');
  return (
    `Among labelled findings, ${b.id} dropped ${formatQualifier(b)}${formatCount(falseOnlyA.length, 'false finding')} and added ` +
    `${formatQualifier(a)}${formatNumber(falseOnlyB.length)}; it lost ${formatDefectCount(onlyA, a)} and gained ${formatDefectCount(onlyB, b)}.`
  );
}

function buildFalseFindingsSection(title: string, findings: readonly UniqueFalseFinding[]): Section {
  const table = buildTable<UniqueFalseFinding>(
    findings.slice(0, MAX_FINDINGS_LISTED),
    [
      ['change', ({ change, changeUrl }) => linkToUrl(truncateText(change, 70), changeUrl)],
      ['location', formatLinkedLocation],
      ['finding', (finding) => truncateText(finding.title ?? '', 200)],
    ],
    3,
  );
  const omittedCount = findings.length - MAX_FINDINGS_LISTED;
  const notes = removeFalsy(omittedCount > 0 && `And ${formatNumber(omittedCount)} more; --json lists all.`);
  return { title: `${title}: ${formatNumber(findings.length)}`, table, notes, isCollapsed: true };
}

export function formatLinkedLocation({ path, line, codeUrl }: UniqueFalseFinding): ReturnType<typeof linkToUrl> {
  return path ? linkToUrl(truncateText(path, 50) + (line ? `:${line}` : ''), codeUrl) : NONE;
}

export function buildFalseFindingsSections({ falseOnlyA, falseOnlyB }: Comparison): Section[] {
  return [
    buildFalseFindingsSection('False findings that went away', falseOnlyA),
    buildFalseFindingsSection('New false findings', falseOnlyB),
  ];
}

/** Without `isVerbose`, only the first changed lines. */
export function buildPromptListing({ promptDiff, a, b }: Comparison, isVerbose: boolean): Listing | undefined {
  if (promptDiff === null) return undefined;
  const title = `Prompt diff, ${a.id} to ${b.id}`;
  const changedLines = promptDiff.split('\n').filter((line) => /^[-+].*\S/.test(line));
  if (isVerbose || changedLines.length === 0) return { title, text: promptDiff };
  const lines = changedLines.slice(0, MAX_SHORT_DIFF_LINES).map((line) => truncateText(line, MAX_SHORT_DIFF_WIDTH));
  const isComplete = String(lines) === String(changedLines);
  return { title: isComplete ? title : `${title} (abridged)`, text: lines.join('\n') };
}
