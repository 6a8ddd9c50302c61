// What the page shows about a finding besides its text and labels: outcome signals, its source and model predictions.
import { getAuthorLabel } from '../../labels/label.ts';
import { listPredictions } from '../../labels/predictions.ts';
import type { LabelledFinding } from '../../labels/resolve.ts';
import type { OutcomeSignals } from '../../records/types.ts';
import { replaceControlCharacters, toSingleLine } from '../../util/text.ts';
import type { PredictionView, SignalsView } from './protocol.ts';
import type { TriageSession } from './session.ts';

/**
 * While blind, omits what identifies the reviewer: its "addressed" marker, its replies, and the names of those who
 * replied. `isConcealed` omits all replies, because one can state another person's label.
 */
export function buildSignalsView(
  { addressed, resolved, linesChanged, reactions, replies = [] }: OutcomeSignals,
  blind: boolean,
  isConcealed: boolean,
): SignalsView {
  return {
    resolved,
    linesChanged,
    reactions: reactions && { up: reactions.up, down: reactions.down },
    ...(!blind && { addressed }),
    replies: replies
      .filter(({ isBot }) => !isConcealed && !(blind && isBot))
      .map(({ author, text }) => ({
        author: blind || !author ? null : toSingleLine(author),
        text: replaceControlCharacters(text),
      })),
  };
}

/** Empty until the author has judged `labelled` and every likely duplicate in `group`, to which it applies too. */
export function listVisiblePredictions(
  labelled: LabelledFinding,
  group: readonly LabelledFinding[],
  { dataset, settings }: TriageSession,
): PredictionView[] {
  const hasOwnValidity = ({ label }: LabelledFinding): boolean =>
    getAuthorLabel(settings.author, label.rows).validity !== null;
  if (!hasOwnValidity(labelled) || !group.every(hasOwnValidity)) return [];
  return listPredictions(dataset, labelled.finding.findingId).map(({ model, validity, confidence, reason }) => ({
    model: toSingleLine(model),
    validity,
    confidence,
    reason: reason && replaceControlCharacters(reason),
  }));
}
