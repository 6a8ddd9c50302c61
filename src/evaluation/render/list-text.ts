// The terminal output of `findings` and `missed`.
import { formatNextStep, removeFalsy } from '../../render/document.ts';
import { joinBlocks } from '../../render/markdown.ts';
import { groupBy } from '../../util/collections.ts';
import { formatCount, formatInteger, replaceControlCharacters, toSingleLine } from '../../util/text.ts';
import { type FindingEntry, hasOutcome, type LabellerEntry } from '../findings.ts';
import type { ChangeDetails } from '../links.ts';
import type { MissedDefect, MissedDefects } from '../missed.ts';
import type { EvaluationDataset } from '../projections.ts';
import type { CommandFormatter } from './command-line.ts';

const indentText = (text: string): string => replaceControlCharacters(text).trim().replace(/^/gm, '    ');

export const formatLocation = ({ path, line }: Pick<FindingEntry, 'path' | 'line'>): string | null =>
  path && (line ? `${path}:${line}` : path);

/** "alice: FALSE, DISMISSED: the caller checks it" */
export function formatLabeller({ author, kind, validity, action, severity, reason }: LabellerEntry): string {
  const name = `${author ?? 'triage.ndjson'}${kind === 'model' ? ' (model)' : ''}`;
  return removeFalsy(name, removeFalsy<string>(validity, severity, action).join(', '), reason).join(': ');
}

/** Groups `entries` by change, under a heading with its link. */
function formatByChange<Entry extends ChangeDetails>(
  entries: readonly Entry[],
  formatEntry: (entry: Entry) => string,
): string {
  return Array.from(
    groupBy(entries, ({ change }) => change),
    ([change, group]) => {
      const url = group[0]?.changeUrl;
      return [toSingleLine(url && url !== change ? `${change} ${url}` : change), ...group.map(formatEntry)].join('\n');
    },
  ).join('\n\n');
}

function formatFinding(finding: FindingEntry, isVerbose: boolean): string {
  const { reference, outcome, reviewer, title, explanation, evidence, labels, inherited } = finding;
  const heading = removeFalsy(
    reference,
    outcome + (inherited ? ' (inherited)' : ''),
    reviewer,
    formatLocation(finding),
  );
  const paragraphs = removeFalsy(
    title,
    (isVerbose || !title) && explanation,
    isVerbose && evidence,
    isVerbose && finding.codeUrl,
    ...labels.map((label) => `> ${toSingleLine(formatLabeller(label))}`),
  );
  return [`  ${heading.map(toSingleLine).join('  ')}`, ...paragraphs.map(indentText)].join('\n');
}

const hasOnlyModelLabels = ({ modelRowsIgnored, rowsByFinding }: EvaluationDataset): boolean =>
  modelRowsIgnored > 0 && rowsByFinding.size === 0;

const MODEL_LABELS_NOTE = '! All labels are by models, and count only with --model-labels.';

export function formatFindingList(
  findings: readonly FindingEntry[],
  dataset: EvaluationDataset,
  formatCommand: CommandFormatter,
  isVerbose: boolean,
): string {
  const counts = Array.from(
    groupBy(findings, ({ outcome }) => outcome),
    ([outcome, group]) => `${formatInteger(group.length)} ${outcome}`,
  );
  const hasOpenFindings = findings.some((finding) => hasOutcome(finding, 'open'));
  return joinBlocks(
    findings.length > 0 ? `${formatCount(findings.length, 'finding')}: ${counts.join(', ')}.` : 'No finding matches.',
    formatByChange(findings, (finding) => formatFinding(finding, isVerbose)),
    hasOnlyModelLabels(dataset) && MODEL_LABELS_NOTE,
    formatNextStep(
      hasOpenFindings
        ? { purpose: 'label the open findings', command: formatCommand(['triage']) }
        : { purpose: 'see the ranking', command: formatCommand(['report'], { reviewer: null }) },
    ),
  );
}

function formatMissedDefect(defect: MissedDefect): string {
  const { defectId, severity, title, description, foundBy, unconfirmed, reviewFailed } = defect;
  const heading = removeFalsy(
    defectId,
    severity,
    formatLocation(defect),
    unconfirmed && '(unconfirmed)',
    reviewFailed && '(review failed)',
  );
  const paragraphs = removeFalsy(
    title,
    description,
    foundBy.length > 0 && `> Found by ${toSingleLine(foundBy.join(', '))}`,
  );
  return [`  ${heading.map(toSingleLine).join('  ')}`, ...paragraphs.map(indentText)].join('\n');
}

export function formatMissedList(
  { reviewerIds, recordedCount, missed }: MissedDefects,
  dataset: EvaluationDataset,
  formatCommand: CommandFormatter,
): string {
  if (recordedCount === 0) {
    return joinBlocks(
      'No defect is recorded on the reviewed changes, so what the reviewers miss is unknown.',
      formatNextStep({ purpose: 'record a missed defect on its change', command: formatCommand(['triage']) }),
    );
  }
  const subject = reviewerIds.length > 3 ? `all ${reviewerIds.length} reviewers` : reviewerIds.join(' and ');
  const unconfirmedCount = missed.filter(({ unconfirmed }) => unconfirmed).length;
  const failedCount = missed.filter(({ reviewFailed }) => reviewFailed).length;
  const quantity = `${unconfirmedCount > 0 ? 'Up to ' : ''}${formatInteger(missed.length)} of ${formatCount(recordedCount, 'known defect')}`;
  return joinBlocks(
    toSingleLine(`${quantity} missed by ${subject}.`) +
      (failedCount > 0 ? `\nFor ${formatInteger(failedCount)} of those, every review of the change failed.` : '') +
      (unconfirmedCount > 0
        ? `\n${formatInteger(unconfirmedCount)} unconfirmed: an open or unlinked finding on the same change may describe the defect.`
        : ''),
    formatByChange(missed, formatMissedDefect),
    hasOnlyModelLabels(dataset) && MODEL_LABELS_NOTE,
    formatNextStep(
      unconfirmedCount > 0
        ? { purpose: 'label and link the findings', command: formatCommand(['triage']) }
        : { purpose: 'see the ranking', command: formatCommand(['report'], { reviewer: null }) },
    ),
  );
}
