import type { VNode } from 'preact';
import type { PredictionView, SignalsView } from '../../server/protocol.ts';
import { toTitleCase } from '../format.ts';

/** An absent signal is unknown, and is not mentioned. */
function listSignalFacts({ linesChanged, resolved, addressed, reactions }: SignalsView): string[] {
  return [
    linesChanged !== undefined && (linesChanged ? 'Lines changed afterwards' : 'Lines unchanged'),
    resolved !== undefined && (resolved ? 'Thread resolved' : 'Thread not resolved'),
    addressed && 'Marked as addressed by the reviewer',
    reactions && reactions.up + reactions.down > 0 && `Reactions: ${reactions.up} up, ${reactions.down} down`,
  ].filter((fact) => typeof fact === 'string');
}

export function Signals({ signals }: { signals: SignalsView }): VNode | null {
  const facts = listSignalFacts(signals);
  if (facts.length + signals.replies.length === 0) return null;
  return (
    <div class="signals">
      <small>On the pull request. This is evidence, not a label.</small>
      {facts.length > 0 && <p>{facts.join(' · ')}</p>}
      {signals.replies.map(({ author, text }, index) => (
        <blockquote key={index} class="prose">
          <b>{author ?? 'Reply'}:</b> {text}
        </blockquote>
      ))}
    </div>
  );
}

export function Prediction({ model, validity, confidence, reason }: PredictionView): VNode {
  return (
    <p class="prediction source prose">
      <b>
        {model} predicted {toTitleCase(validity)}
        {confidence !== null && `, ${Math.round(confidence * 100)}%`}.
      </b>{' '}
      {reason}
    </p>
  );
}
