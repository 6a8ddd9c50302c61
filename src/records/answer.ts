import validateAnswer from './generated/review.strict.ts';
import { ReviewFailure } from './reasons.ts';
import type { Answer } from './types.ts';
import { listSchemaErrors, type Validator } from './validation.ts';

const LABEL_FIELDS = new Set(['validity', 'action', 'defectIds', 'settles']);
const MAX_LISTED_ERRORS = 8;
const validate: Validator = validateAnswer;

/** Counts unescaped occurrences only, which excludes those inside JSON strings. */
export function hasRepeatedFindingsKey(text: string): boolean {
  return (text.match(/(?<!\\)"findings"\s*:/g)?.length ?? 0) > 1;
}

/** Returns the JSON value of `text`, or a ReviewFailure if `text` is blank or not JSON. */
export function parseAnswerJson(text: string): unknown {
  if (!text.trim()) return new ReviewFailure('empty_output', 'The answer is empty.');
  try {
    return JSON.parse(text);
  } catch {
    return new ReviewFailure('invalid_output', 'The answer is not valid JSON.');
  }
}

/** Parses strictly, with no repair or extraction from prose, so that invalid output never counts as "no findings". */
export function parseAnswer(text: string): Answer | ReviewFailure {
  const value = parseAnswerJson(text);
  if (value instanceof ReviewFailure) return value;
  // JSON.parse keeps only the last value of a repeated key.
  if (hasRepeatedFindingsKey(text))
    return new ReviewFailure('invalid_output', 'The answer repeats the key "findings".');
  const errors = listSchemaErrors(validate, value);
  if (errors.length === 0) return value as Answer;
  const selfLabelled = validate.errors?.some(({ params }) => LABEL_FIELDS.has(params.additionalProperty));
  const more = errors.length > MAX_LISTED_ERRORS ? `; and ${errors.length - MAX_LISTED_ERRORS} more` : '';
  return new ReviewFailure(
    selfLabelled ? 'self_labelled' : 'schema_violation',
    `The answer breaks the schema: ${errors.slice(0, MAX_LISTED_ERRORS).join('; ')}${more}.`,
  );
}
