// Validates the judge's response, and converts it to triage rows.
import { z } from 'zod';
import { parseAnswerJson } from '../records/answer.ts';
import { ReviewFailure } from '../records/reasons.ts';
import { type TriageRow, VALIDITIES } from '../records/types.ts';
import type { PromptItems } from './prompt.ts';

const PREDICTION = z.object({
  id: z.string(),
  reason: z.string(),
  validity: z.enum(VALIDITIES),
  confidence: z.number(),
  duplicateOf: z.string().nullable(),
  defectIds: z.array(z.string()),
});
const RESPONSE = z.object({ predictions: z.array(PREDICTION) });
const MAX_LISTED_ERRORS = 5;

export type ResponsePrediction = z.infer<typeof PREDICTION>;

/** Has no numeric bounds, which some providers reject. `parseJudgeResponse` enforces them. */
export const RESPONSE_SCHEMA: object = z.toJSONSchema(RESPONSE);
export const CORRECTION_PROMPT =
  'Send the whole answer again as one JSON object that fits the schema, with one prediction for each finding.';

/** The messages are shown to the user, so they contain no value from the response. */
function listPredictionErrors(predictions: readonly ResponsePrediction[], items: PromptItems): string[] {
  const countErrors = [...items.findings.keys()]
    .filter((id) => predictions.filter((prediction) => prediction.id === id).length !== 1)
    .map((id) => `${id} must have exactly one prediction`);
  const fieldErrors = predictions.flatMap(({ id, reason, validity, confidence, duplicateOf, defectIds }, index) => {
    const checks: [isValid: boolean, message: string][] = [
      [items.findings.has(id), 'id must be the id of an element of "findings"'],
      [reason.trim() !== '', 'reason must not be empty'],
      // A lower confidence in TRUE or FALSE would predict the opposite validity.
      [confidence >= (validity === 'UNCERTAIN' ? 0 : 0.5) && confidence <= 1, 'confidence must be from 0.5 to 1'],
      [
        !duplicateOf || items.findings.has(duplicateOf) || items.otherFindings.has(duplicateOf),
        'duplicateOf must be the id of a finding, or null',
      ],
      [
        defectIds.every((defectId) => items.knownDefects.has(defectId)),
        'defectIds must contain only ids from "knownDefects"',
      ],
    ];
    return checks.filter(([isValid]) => !isValid).map(([, message]) => `predictions.${index}.${message}`);
  });
  return [...countErrors, ...fieldErrors];
}

/** Accepts a response only as a whole, so that an invalid one predicts nothing. */
export function parseJudgeResponse(text: string, items: PromptItems): ResponsePrediction[] | ReviewFailure {
  const value = parseAnswerJson(text);
  if (value instanceof ReviewFailure) return value;
  const { data, error } = RESPONSE.safeParse(value);
  const errors = data
    ? listPredictionErrors(data.predictions, items)
    : error.issues.map(({ path, message }) => `${path.join('.') || 'the top level'}: ${message}`);
  if (data && errors.length === 0) return data.predictions;
  return new ReviewFailure(
    'schema_violation',
    `The answer violates the schema: ${errors.slice(0, MAX_LISTED_ERRORS).join('; ')}.`,
  );
}

/** The fields of a triage row that the judge sets. */
export type PredictionEdit = Pick<
  TriageRow,
  'findingId' | 'validity' | 'confidence' | 'evidence' | 'defectIds' | 'duplicateOf'
>;

/** Follows `duplicateOf` to the last finding of the chain or, in a cycle, to the one with the lowest id. */
function findRepresentative(findingId: string, getEdit: (findingId: string) => PredictionEdit | undefined): string {
  const chain: string[] = [];
  let current: string | undefined = findingId;
  for (; current && !chain.includes(current); current = getEdit(current)?.duplicateOf) chain.push(current);
  return (current ? chain.slice(chain.indexOf(current)).sort()[0] : chain.at(-1)) as string;
}

/**
 * Replaces the prompt's ids with stored ids. A TRUE duplicate without links of its own is linked like its group's
 * representative, so that the group counts as one defect. `earlierEdits` has the judge's other predictions, by finding id.
 */
export function buildPredictionEdits(
  predictions: readonly ResponsePrediction[],
  items: PromptItems,
  earlierEdits: ReadonlyMap<string, PredictionEdit>,
): PredictionEdit[] {
  const getFindingId = (id: string): string =>
    (items.findings.get(id) ?? items.otherFindings.get(id))?.findingId as string;
  const edits = new Map(
    predictions.map(({ id, validity, confidence, reason, duplicateOf, defectIds }): [string, PredictionEdit] => {
      const links = validity === 'TRUE' ? [...new Set(defectIds)] : [];
      return [
        getFindingId(id),
        {
          findingId: getFindingId(id),
          validity,
          confidence,
          evidence: reason,
          ...(links.length > 0 && { defectIds: links.map((link) => items.knownDefects.get(link)?.defectId as string) }),
          ...(duplicateOf && { duplicateOf: getFindingId(duplicateOf) }),
        },
      ];
    }),
  );
  const getEdit = (findingId: string): PredictionEdit | undefined =>
    edits.get(findingId) ?? earlierEdits.get(findingId);
  return Array.from(edits.values(), ({ duplicateOf: _, ...edit }) => {
    const representative = findRepresentative(edit.findingId, getEdit);
    if (representative === edit.findingId) return edit;
    const defectIds = edit.defectIds ?? getEdit(representative)?.defectIds ?? [representative];
    return { ...edit, duplicateOf: representative, ...(edit.validity === 'TRUE' && { defectIds }) };
  });
}
