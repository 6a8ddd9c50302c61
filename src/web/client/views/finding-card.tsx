import type { VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import type { AttributedLabel, FindingView } from '../../server/protocol.ts';
import { EDIT_COMMANDS, toggleChecked } from '../commands.ts';
import { formatLocation, getDefectTitleById, toTitleCase } from '../format.ts';
import { showFindingById } from '../navigation.ts';
import { enqueueTask, isChecked, state } from '../state.ts';
import { ExternalLink, Key } from './controls.tsx';
import { Prediction, Signals } from './finding-evidence.tsx';

/** Renders backtick spans as code. No other markup in untrusted text is interpreted. */
function InlineText({ text }: { text: string }): VNode {
  return <>{text.split(/`([^`\n]+)`/).map((piece, index) => (index % 2 ? <code key={index}>{piece}</code> : piece))}</>;
}

export function Prose({ text }: { text: string }): VNode {
  const blocks = text.split(/^```[\w+#-]*$/m).map((block) => block.replace(/^\n+/, '').trimEnd());
  return (
    <>
      {blocks.map(
        (block, index) =>
          block &&
          (index % 2 ? (
            <pre key={index}>{block}</pre>
          ) : (
            <p key={index} class="prose">
              <InlineText text={block} />
            </p>
          )),
      )}
    </>
  );
}

function Chip({ value }: { value: string | null }): VNode | null {
  return value === null ? null : (
    <span class="chip" data-value={value.toLowerCase()}>
      {toTitleCase(value)}
    </span>
  );
}

function AuthorLabelItem({ author, validity, action, severity, defectIds, evidence, settles }: AttributedLabel): VNode {
  return (
    <li>
      <b>{author ?? 'triage.ndjson'}</b>
      <Chip value={validity} />
      <Chip value={action} />
      <Chip value={severity} />
      {settles && <i>settles it</i>}
      {defectIds?.map((id) => (
        <p key={id}>Defect: {getDefectTitleById(id)}</p>
      ))}
      {defectIds?.length === 0 && <p>A defect of its own</p>}
      {evidence && <p class="prose">{evidence}</p>}
    </li>
  );
}

function StateChip({ finding }: { finding: FindingView }): VNode | null {
  return finding.state === 'pending' ? null : <Chip value={finding.state} />;
}

/** Each author's label for a finding, with notes on inheritance and disputes. */
export function Labels({ finding }: { finding: FindingView }): VNode {
  const { ownLabel, others, disputed, inherited } = finding;
  const own = Object.values(ownLabel).some(Boolean) ? [{ ...ownLabel, author: 'You' }] : [];
  const labels = [...own, ...others];
  return (
    <>
      {labels.length > 0 && (
        <ul class="opinions" aria-label="Labels">
          {labels.map((label, index) => (
            <AuthorLabelItem key={index} {...label} />
          ))}
        </ul>
      )}
      {inherited && <p class="hint">Inherited from an identical finding on this change.</p>}
      {disputed.length > 0 && (
        <p class="hint" data-value="disputed">
          Disputed, and not counted: {disputed.map((field) => (field === 'defectIds' ? 'defect' : field)).join(', ')}.
          Change your label, or settle it with <Key command={EDIT_COMMANDS.settle} />.
        </p>
      )}
    </>
  );
}

interface FindingCardProps {
  finding: FindingView;
  isInGroup: boolean;
}

export function FindingCard({ finding, isInGroup }: FindingCardProps): VNode {
  const { id, reference, title, category, explanation, evidence, source, signals, predictions } = finding;
  const isCurrent = id === state.cursor;
  const card = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    if (isCurrent) card.current?.scrollIntoView({ block: 'nearest' });
  }, [isCurrent]);
  const selectCard = ({ target }: MouseEvent): void => {
    if (!isCurrent && !(target as Element).closest('input, button, a')) enqueueTask(() => showFindingById(id));
  };
  return (
    // biome-ignore lint/a11y/useKeyWithClickEvents: the location button selects the card from the keyboard.
    <article onClick={selectCard} ref={card} aria-current={isCurrent} aria-label={`Finding ${reference}`}>
      <div class="meta">
        {isInGroup && (
          <input
            type="checkbox"
            aria-label="In the group"
            checked={isChecked(finding)}
            onChange={() => toggleChecked(id)}
          />
        )}
        <button type="button" class="place" onClick={() => enqueueTask(() => showFindingById(id))}>
          {formatLocation(finding)}
        </button>
        {finding.codeUrl && <ExternalLink url={finding.codeUrl} text="Open the code" />}
        <StateChip finding={finding} />
        {category && <span>{category}</span>}
        <code title="The reference that `reviewset label` takes">{reference}</code>
      </div>
      {title && (
        <h3>
          <InlineText text={title} />
        </h3>
      )}
      {source && (
        <p class="source">
          <ExternalLink
            url={source.url}
            text={[source.reviewer, source.model, source.severity, source.isNitpick && 'nitpick']
              .filter(Boolean)
              .join(' · ')}
          />
        </p>
      )}
      <Prose text={explanation} />
      {evidence && <pre>{evidence}</pre>}
      {signals && <Signals signals={signals} />}
      <Labels finding={finding} />
      {predictions.map((prediction) => (
        <Prediction key={prediction.model} {...prediction} />
      ))}
    </article>
  );
}
