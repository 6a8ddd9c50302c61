// What changed from reviewer a to reviewer b: the prompt, and the false findings that only one of them reported.
import { createTwoFilesPatch, OMIT_HEADERS } from 'diff';
import { readRunPrompt } from '../dataset/index.ts';
import { groupBy } from '../util/collections.ts';
import { buildCodeUrl, getChangeDetails } from './links.ts';
import type { PairedRuns, Side } from './paired-comparison.ts';
import { isCompleted } from './projections.ts';
import type { ReviewerRuns } from './reviewers.ts';
import { createSuspectFinder } from './suspected-duplicates.ts';
import type { UniqueDefect } from './unique-defects.ts';

export type UniqueFalseFinding = Omit<UniqueDefect, 'defectId' | 'severity' | 'unconfirmed'>;

/** Myers' algorithm is quadratic in the number of changed lines. */
const MAX_CHANGED_LINES = 2000;

function readPrompt({ runsByChange }: ReviewerRuns): string | null {
  for (const { directory } of [...runsByChange.values()].flat()) {
    const prompt = readRunPrompt(directory);
    if (prompt !== null) return prompt;
  }
  return null;
}

/** The hunks of a unified diff. Null if the prompts are equal, or if no run of one side has its prompt.md. */
export function diffPrompts(a: ReviewerRuns, b: ReviewerRuns): string | null {
  if (a.identity.config.promptSha256 === b.identity.config.promptSha256) return null;
  const [promptA, promptB] = [readPrompt(a), readPrompt(b)];
  if (promptA === null || promptB === null) return null;
  const options = { context: 1, maxEditLength: MAX_CHANGED_LINES, stripTrailingCr: true, headerOptions: OMIT_HEADERS };
  const patch = createTwoFilesPatch('a', 'b', promptA, promptB, undefined, undefined, options);
  return (patch ?? `More than ${MAX_CHANGED_LINES} lines differ.`).trimEnd() || null;
}

/**
 * The FALSE findings of `side` that resemble no FALSE or pending finding of the other side. A change on which the other
 * side completed no run is omitted, because a failure does not remove a false finding.
 */
export function listUniqueFalseFindings(side: Side, pairs: readonly PairedRuns[]): UniqueFalseFinding[] {
  return [...groupBy(pairs, (pair) => pair.change)].flatMap(([change, changePairs]) => {
    const otherRuns = changePairs.flatMap((pair) => pair[side === 'a' ? 'b' : 'a']);
    const falseFindings = changePairs
      .flatMap((pair) => pair[side].flatMap(({ findings }) => findings))
      .filter(({ label }) => label.validity === 'FALSE');
    if (falseFindings.length === 0 || !otherRuns.some(isCompleted)) return [];
    const ownFindings = [...new Map(falseFindings.map((finding) => [finding.fingerprint, finding])).values()];
    const otherFindings = otherRuns
      .flatMap(({ findings }) => findings)
      .filter(({ label }) => label.validity !== 'TRUE');
    const findSuspects = otherFindings.length > 0 ? createSuspectFinder([...ownFindings, ...otherFindings]) : null;
    const details = getChangeDetails(change);
    return ownFindings
      .filter((_, index) => !findSuspects?.(index).some((suspect) => suspect >= ownFindings.length))
      .map(({ finding }) => {
        const { findingId, path, line, title } = finding;
        const codeUrl = buildCodeUrl(details, finding);
        return { findingId, change: details.change, changeUrl: details.changeUrl, codeUrl, path, line, title };
      });
  });
}
