import type { VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { formatCount } from '../../../util/text.ts';
import type { ChangeView, FindingView } from '../../server/protocol.ts';
import { createLinkCommand, EDIT_COMMANDS, focusPaneIfUnfocused } from '../commands.ts';
import { formatDefectTitle, formatFindingTitle, formatLocation, getDefectTitleById } from '../format.ts';
import { getLinkProposal, type LinkProposal, rankDefects } from '../labelling.ts';
import { getCheckedFindings, getCurrentFinding, getCurrentGroup, isListed, state } from '../state.ts';
import { ExternalLink, KeyButton } from './controls.tsx';
import { FindingCard } from './finding-card.tsx';

const MAX_LISTED_CANDIDATES = 4;

function describeProposal({ defectIds, findings }: LinkProposal, selected: readonly FindingView[]): string {
  if (defectIds.length > 0) return `“${defectIds.map(getDefectTitleById).join('; ')}”`;
  const duplicates = findings.filter((finding) => !selected.includes(finding)).map(formatFindingTitle);
  return duplicates.length > 0 ? `one defect with “${duplicates.join('; ')}”` : 'one new defect';
}

/** The known defects and TRUE duplicates that the finding may describe, each as a button that links to it. */
function LinkQuestion({ finding }: { finding: FindingView }): VNode {
  const duplicates = (state.change?.findings ?? [])
    .filter(({ id, group }) => group === finding.group || finding.suspectIds.includes(id))
    .filter((other) => other !== finding && other.validity === 'TRUE');
  const candidates = [
    ...rankDefects(finding)
      .filter(({ origin, defectId }) => origin === 'independent' && !finding.defectIds?.includes(defectId))
      .map((defect) => ({
        title: formatDefectTitle(defect),
        location: defect,
        defectIds: [defect.defectId],
        findings: [],
      })),
    ...duplicates
      .filter((other) => !other.defectIds?.some((defectId) => finding.defectIds?.includes(defectId)))
      .map((other) => ({ title: formatFindingTitle(other), location: other, defectIds: [], findings: [other.id] })),
  ];
  const unlistedCount = candidates.length - MAX_LISTED_CANDIDATES;
  return (
    <div class="hint link-question">
      <b>True, and not linked yet. Is it the same as one of these?</b>
      {candidates.slice(0, MAX_LISTED_CANDIDATES).map(({ title, location, ...sameAs }, index) => (
        <KeyButton key={index} command={createLinkCommand(`${title} · ${formatLocation(location)}`, sameAs)} />
      ))}
      <p>
        <KeyButton
          command={{ ...EDIT_COMMANDS.link, name: unlistedCount > 0 ? `${unlistedCount} more…` : 'Choose…' }}
        />
        <KeyButton command={EDIT_COMMANDS.distinct} />
      </p>
    </div>
  );
}

/** States the link that each TRUE key saves, before it is pressed. */
function LinkNotes({ finding }: { finding: FindingView }): VNode {
  const groupSize = getCurrentGroup().length;
  const ticked = getCheckedFindings();
  const proposal = getLinkProposal([finding]);
  const groupProposal = groupSize > 1 ? getLinkProposal(ticked) : null;
  const independent = rankDefects(finding).filter(({ origin }) => origin === 'independent');
  const excludesKnownDefects = [proposal, groupProposal].some(
    (candidate) => candidate && !independent.some(({ defectId }) => candidate.defectIds.includes(defectId)),
  );
  return (
    <div class="notes">
      {groupSize > 1 && (
        <p class="group-note">
          <b>{groupSize} likely duplicates.</b>{' '}
          {groupProposal && (
            <>
              <kbd>⇧T</kbd> saves the {ticked.length} ticked as {describeProposal(groupProposal, ticked)}.{' '}
            </>
          )}
          <kbd>X</kbd> ticks or unticks one.
        </p>
      )}
      {proposal && (
        <p class="hint">
          {proposal.suggestedDefect ? 'Looks like a known defect: ' : 'Looks like '}
          <b>
            {proposal.suggestedDefect
              ? formatDefectTitle(proposal.suggestedDefect)
              : describeProposal(proposal, [finding])}
          </b>
          <br />
          <kbd>T</kbd> says true and saves this link. <kbd>L</kbd> picks another, or none.
        </p>
      )}
      {excludesKnownDefects && independent.length > 0 && !finding.needsLink && (
        <p class="group-note">
          That also says it is none of the known defects: {independent.map(formatDefectTitle).join('; ')}
        </p>
      )}
      {finding.needsLink && <LinkQuestion finding={finding} />}
      {finding.needsRating && (
        <p class="hint">
          <b>True, and not rated yet.</b> The metric needs its severity: <kbd>1</kbd> minor, <kbd>2</kbd> major or{' '}
          <kbd>3</kbd> critical.
        </p>
      )}
    </div>
  );
}

function NoFindings({ reviews: { completed, incomplete } }: ChangeView): VNode {
  return (
    <div class="message">
      <h3>{completed > 0 ? 'Nothing was reported' : 'No review completed'}</h3>
      <p>
        {formatCount(completed, 'review')} completed and {incomplete} did not. That does not make the change safe.
      </p>
    </div>
  );
}

function KnownDefects({ defects }: ChangeView): VNode {
  return (
    <details class="known">
      <summary>{formatCount(defects.length, 'known defect')} in this commit</summary>
      <ul>
        {defects.map((defect) => (
          <li key={defect.defectId}>
            {defect.title}
            {defect.description && <p class="prose source">{defect.description}</p>}
            <small>{[formatLocation(defect), defect.origin, defect.defectId].join(' · ')}</small>
          </li>
        ))}
      </ul>
    </details>
  );
}

export function FindingPane({ change }: { change: ChangeView }): VNode {
  const current = getCurrentFinding();
  const group = getCurrentGroup();
  const listed = change.findings.filter(isListed);
  const hasDiff = change.files.length > 0;
  const cards = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (!hasDiff) focusPaneIfUnfocused(cards.current as HTMLElement);
  }, [hasDiff, change.id, current?.group]);
  return (
    <section class="findings" aria-label="Findings">
      <div class="pane-head">
        <h2 title={change.title}>{change.title}</h2>
        {current && <span>{`Finding ${listed.indexOf(current) + 1} of ${listed.length}`}</span>}
      </div>
      {current && <LinkNotes finding={current} />}
      <div class="cards" ref={cards} tabIndex={-1} key={`${change.id} ${current?.group}`}>
        {group.map((finding) => (
          <FindingCard key={finding.id} finding={finding} isInGroup={group.length > 1} />
        ))}
        {change.findings.length === 0 && <NoFindings {...change} />}
        {(!hasDiff || change.url) && (
          <p class="source">
            No diff is stored for this change. {change.url && <ExternalLink url={change.url} text="Open the change" />}
          </p>
        )}
        {change.defects.length > 0 && <KnownDefects {...change} />}
      </div>
    </section>
  );
}
