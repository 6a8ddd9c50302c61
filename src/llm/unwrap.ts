// Removes the wrapping that models add to a JSON answer. It repairs nothing and extracts nothing from prose.
import { tryParseJson } from '../util/json.ts';

const REASONING_START = /^\s*(<think(ing)?>|\[THINK])/;
const REASONING_END = /<\/think(ing)?>|\[\/THINK]/;
const CODE_FENCE = /^(`{3,}|~{3,})(?:json)?(.*)$/is;

/** Returns the JSON object that is all of `text`, or all of the one code block that is all of `text`. */
function findJsonObject(text: string): string | null {
  const trimmed = text.trim();
  const [, fence = '', rest = ''] = CODE_FENCE.exec(trimmed) ?? [];
  const json = fence && rest.endsWith(fence) ? rest.slice(0, -fence.length).trim() : trimmed;
  return json.startsWith('{') && tryParseJson(json) !== undefined ? json : null;
}

/**
 * Returns the answer in `text`, without inline reasoning or a code fence. `reasoning` is the answer only if it is one
 * JSON object and no text follows it. Anything else is returned for the validator to reject.
 */
export function unwrapAnswer(text: string, reasoning = ''): string {
  const json = findJsonObject(text.trim() ? text : reasoning);
  if (json !== null) return json;
  const end = REASONING_END.exec(text);
  if (!end) return text;
  const [inlineReasoning, answer] = [text.slice(0, end.index), text.slice(end.index + end[0].length)];
  // A chat template may put the start tag in the prompt, so that the output has only the end tag.
  if (!REASONING_START.test(inlineReasoning)) return findJsonObject(answer) ?? text;
  return findJsonObject(answer.trim() ? answer : inlineReasoning.replace(REASONING_START, '')) ?? answer;
}
