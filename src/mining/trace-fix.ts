// Links a fix to the commits that introduced its defect: by the author's reference, or else by a model or blame.
import type { Commit } from '../git/history.ts';
import type { Candidate } from '../records/types.ts';
import type { CommitChooser } from './choose-with-model.ts';
import type { MiningContext } from './context.ts';
import type { AnalyzedFix } from './fix-analyzer.ts';
import { buildDescription } from './fix-message.ts';
import { CONFIDENT_PROBABILITY, MIN_PROBABILITY } from './ranking.ts';
import { resolveReferences } from './references.ts';

export type Method = Candidate['method'];

export interface Trace {
  commit: Commit;
  method: Method;
  confident: boolean;
  /** The author stated the defect and its origin, so it needs no confirmation. */
  isKnown: boolean;
  title: string;
  description: string;
}

/** `onlyMethod` restricts tracing to that method. */
export async function traceFix(
  fix: AnalyzedFix,
  onlyMethod: Method | null,
  chooseCommit: CommitChooser | null,
  context: MiningContext,
): Promise<Trace[]> {
  const isAllowed = (method: Method): boolean => (onlyMethod ?? method) === method;
  const text = { title: fix.commit.subject, description: buildDescription(fix.message) };
  const references = isAllowed('reference') || isAllowed('revert') ? await resolveReferences(fix, context) : [];
  const allowedReferences = references.filter(({ method }) => isAllowed(method));
  // A mere mention, such as "the option introduced in 1a2b3c4", is no reference. A revert is one without a reason too.
  const statedReferences = allowedReferences.filter(({ statesDefect, method }) => statesDefect || method === 'revert');
  if (statedReferences.length > 0) {
    return statedReferences.map(({ commit, method, statesDefect }) => ({
      commit,
      method,
      confident: statesDefect,
      isKnown: statesDefect,
      ...text,
    }));
  }
  const [best] = fix.suspects;
  const isConfident = (commit: Commit): boolean => commit === best?.commit && best.probability >= CONFIDENT_PROBABILITY;
  if (chooseCommit && isAllowed('model')) {
    const choice = await chooseCommit(fix, context.gitOptions);
    return choice ? [{ ...choice, method: 'model', confident: isConfident(choice.commit), isKnown: false }] : [];
  }
  if (!isAllowed('blame') || !best || best.probability < MIN_PROBABILITY) return [];
  return [{ commit: best.commit, method: 'blame', confident: isConfident(best.commit), isKnown: false, ...text }];
}
