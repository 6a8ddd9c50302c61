import { computeFindingReference } from '../records/ids.ts';
import { ACTIONS, type Action, type TriageRow, VALIDITIES, type Validity } from '../records/types.ts';
import { groupBy } from '../util/collections.ts';
import { InputError } from '../util/errors.ts';

/** The commands on one line of a comment, such as `/false 1a2b3c4 the caller checks it`. */
export interface ReplyCommand {
  validities: Validity[];
  actions: Action[];
  /** The text after the commands, up to the next command line. */
  rest: string;
}

const COMMAND_PATTERN = new RegExp(`^\`?/(${[...VALIDITIES, ...ACTIONS].join('|')})\`?[.,:;!]?(?:\\s+|$)`, 'i');
const CODE_FENCE_PATTERN = /^(`{3,}(?=[^`]*$)|~{3,})/;
/** A command that was copied from the summary comment with its backticks. */
const LEADING_CODE_SPAN_PATTERN = /^`(\/[^`]*)`/;
const LIST_MARKER_PATTERN = /^([-*+]|\d+[.)]) +/;
const REFERENCE_PATTERN = /^(?:(?:and|ref) )?[`#]?([\da-f]{7})`?(?:[.:;]?(?:\s+|$)|,\s*)/i;

/** Parses the commands at the start of `text`. */
function parseCommandLine(text: string): ReplyCommand | null {
  const values: string[] = [];
  let rest = text.replace(LEADING_CODE_SPAN_PATTERN, '$1');
  for (let match = COMMAND_PATTERN.exec(rest); match; match = COMMAND_PATTERN.exec(rest)) {
    values.push(String(match[1]).toUpperCase());
    rest = rest.slice(match[0].length);
  }
  if (values.length === 0) return null;
  const filterGiven = <Value extends string>(allowed: readonly Value[]): Value[] =>
    allowed.filter((value) => values.includes(value));
  return { validities: filterGiven(VALIDITIES), actions: filterGiven(ACTIONS), rest };
}

/** A command must start a line. Block quotes, code blocks and HTML comments are ignored. */
export function parseReplyCommands(body: string): ReplyCommand[] {
  const commands: ReplyCommand[] = [];
  let fence: string | null = null;
  for (const rawLine of body.replace(/<!--.*?(-->|$)/gs, '').split(/\r\n?|\n/)) {
    const line = rawLine.trim();
    if (line.startsWith('>')) continue;
    const fenceMarker: string | undefined = CODE_FENCE_PATTERN.exec(line)?.[0];
    const command =
      fence || /^( {4}|\t)/.test(rawLine) ? null : parseCommandLine(line.replace(LIST_MARKER_PATTERN, ''));
    if (fenceMarker && !fence) fence = fenceMarker;
    else if (fence && fenceMarker === line && fenceMarker.startsWith(fence)) fence = null;
    const lastCommand = commands.at(-1);
    if (command) commands.push(command);
    else if (lastCommand) lastCommand.rest += `\n${rawLine}`;
  }
  return commands.map((command) => ({ ...command, rest: command.rest.trim() }));
}

/** Splits a 7-character finding reference from the start of `rest`. */
function splitReference(rest: string): { reference: string; evidence: string } | null {
  const match = REFERENCE_PATTERN.exec(rest);
  return match && { reference: String(match[1]).toLowerCase(), evidence: rest.slice(match[0].length) };
}

export type ReplyLabel = Pick<TriageRow, 'findingId' | 'validity' | 'action' | 'evidence'>;

/** A command with its target finding. `rest` is the evidence. */
type ResolvedCommand = ReplyCommand & { findingId: string };

/** The finding's run may not be collected yet. */
export class UnknownFindingError extends InputError {}

interface ReplyScope {
  /** All findings of the pull request. */
  findingIds: readonly string[];
  threadFindingId: string | null;
}

/** An abbreviated commit SHA has the same format as a reference, so parsing stops at one that matches no finding. */
function parseFindingReferences(text: string, { findingIds }: ReplyScope): { referencedIds: string[]; rest: string } {
  const referencedIds: string[] = [];
  let rest = text;
  for (let next = splitReference(rest); next; next = splitReference(rest)) {
    const { reference, evidence } = next;
    const [findingId, otherId] = findingIds.filter((id) => computeFindingReference(id) === reference);
    if (otherId) throw new InputError(`${reference} matches two findings, so use \`reviewset label\``);
    if (!findingId) break;
    referencedIds.push(findingId);
    rest = evidence;
  }
  return { referencedIds, rest };
}

function throwMissingReference({ rest }: ReplyCommand): never {
  const reference = splitReference(rest)?.reference;
  if (reference)
    throw new UnknownFindingError(`no collected finding of this pull request has the reference ${reference}`);
  throw new InputError("outside a finding's thread, the command needs the finding's 7-character reference");
}

/** In `/true 1a2b3c4 /fixed 9f8e7d6`, the second command applies to the findings of the first. */
function resolveCommand(
  command: ReplyCommand,
  scope: ReplyScope,
  previousIds: readonly string[] = [],
): ResolvedCommand[] {
  const { referencedIds, rest } = parseFindingReferences(command.rest, scope);
  const targetIds = [referencedIds, previousIds].find((ids) => ids.length > 0) ?? [
    scope.threadFindingId ?? throwMissingReference(command),
  ];
  const next = referencedIds.length > 0 ? parseCommandLine(rest) : null;
  const resolved = targetIds.map((findingId) => ({ ...command, findingId, rest: next ? '' : rest }));
  return next ? resolved.concat(resolveCommand(next, scope, targetIds)) : resolved;
}

/** Merges the commands of one comment on one finding. */
function mergeCommands(findingId: string, resolved: readonly ResolvedCommand[]): ReplyLabel {
  const getSingleValue = <Value extends string>(values: Value[]): Value | undefined => {
    const distinct = [...new Set(values)];
    if (distinct.length > 1) throw new InputError(`it sets both ${distinct.join(' and ')}`);
    return distinct[0];
  };
  const validity = getSingleValue(resolved.flatMap((command) => command.validities));
  const action = getSingleValue(resolved.flatMap((command) => command.actions));
  const evidence = resolved.flatMap(({ rest }) => rest || []).join('\n') || undefined;
  if (action === 'FIXED' && !evidence) throw new InputError('/fixed needs evidence, such as the commit that fixed it');
  return { findingId, validity, action, evidence };
}

export function resolveReplyLabels(commands: readonly ReplyCommand[], scope: ReplyScope): ReplyLabel[] {
  const resolved = commands.flatMap((command) => resolveCommand(command, scope));
  return [...groupBy(resolved, ({ findingId }) => findingId)].map(([findingId, findingCommands]) =>
    mergeCommands(findingId, findingCommands),
  );
}
