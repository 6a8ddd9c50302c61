import pLimit from 'p-limit';
import { getUniquePaths, joinPatch, type PatchPart, splitPatch } from '../diff/parts.ts';
import { hasRepeatedFindingsKey, parseAnswer } from '../records/answer.ts';
import { type ReasonCode, ReviewFailure } from '../records/reasons.ts';
import type { Answer, AnswerFinding } from '../records/types.ts';
import type { HeadTree, Reviewer, ReviewRequest } from '../reviewers/reviewer.ts';
import { groupBy } from '../util/collections.ts';
import { runWithDeadline } from '../util/deadline.ts';
import { getNumberAt, getStringAt, getValueAt, tryParseJson } from '../util/json.ts';
import { formatCount } from '../util/text.ts';
import { PART_LIMIT_EXCEEDED, type ReviewPlan } from './plan.ts';
import { formatPartPrompt } from './prompt.ts';
import { createTimeoutFactory, type RunRequest } from './request.ts';
import type { RunLogger } from './run-builder.ts';
import { type PartOutcome, toReviewFailure } from './run-outcome.ts';

/** A field is null where the draft's value is missing or invalid, so that a correction may change it. */
interface DraftFinding {
  title: string | null;
  path: string | null;
  line: number | null;
}

const UNIDENTIFIED_FINDING: DraftFinding = { title: null, path: null, line: null };
const FINDING_KEYS = ['title', 'path', 'file', 'line', 'severity', 'explanation'];
const FINDING_LIST_KEY = /^(findings?|issues|problems|bugs|defects)$/i;
const MAX_JSON_DEPTH = 8;
const MAX_LISTED_TITLES = 5;

const LINE_REFERENCE = /\blines? \d|\w\.[a-z]{1,5}:\d/i;
const DEFECT_TERM =
  /\b(bugs?|defects?|issues?|problems?|vulnerab\w+|injection|leaks?|crash\w*|off.by.one|incorrect\w*|race|overflow\w*|critical|major|minor)\b/i;
const NO_FINDINGS_STATEMENT =
  /(\b(no|not|nothing|without|zero)|n['’]t)\b[^.!?\n]{0,40}\b(findings?|bugs?|defects?|issues?|problems?|vulnerab\w+|wrong|report)\b|\blooks? (good|fine|correct)\b|\bLGTM\b/i;

function collectFindings(value: unknown, isFindingList: boolean, depth = 0): DraftFinding[] {
  if (depth > MAX_JSON_DEPTH) return [];
  if (Array.isArray(value)) {
    return value.flatMap((item) => {
      const findings = collectFindings(item, false, depth + 1);
      const hasContent = Object.keys(item ?? {}).length > 0;
      return findings.length === 0 && isFindingList && hasContent ? [UNIDENTIFIED_FINDING] : findings;
    });
  }
  // Some models encode the list as a JSON string.
  if (typeof value === 'string') return isFindingList ? extractDraftFindings(value, true) : [];
  if (typeof value !== 'object' || value === null) return [];
  const entries = Object.entries(value);
  const hasFindingList = entries.some(([key, item]) => FINDING_LIST_KEY.test(key) && Array.isArray(item));
  if (hasFindingList || !FINDING_KEYS.some((key) => getValueAt(value, key) !== undefined)) {
    return entries.flatMap(([key, item]) => collectFindings(item, FINDING_LIST_KEY.test(key), depth + 1));
  }
  const line = getNumberAt(value, 'line');
  const validLine = line !== null && Number.isInteger(line) && line >= 1 ? line : null;
  return [{ title: getStringAt(value, 'title'), path: getStringAt(value, 'path'), line: validLine }];
}

function countMatches(text: string, pattern: RegExp): number {
  return text.match(pattern)?.length ?? 0;
}

/** For malformed JSON: the occurrences of the most frequent finding key. A key inside a string has escaped quotes. */
function countFindingKeys(text: string): number {
  const countKey = (key: string): number => countMatches(text, new RegExp(`(?<!\\\\)"${key}"\\s*:`, 'g'));
  return Math.max(...FINDING_KEYS.map(countKey)) || countMatches(text, /\bseverity['*]{0,2} ?:/gi);
}

function isDefectReport(prose: string): boolean {
  return prose
    .split(/(?<=[.!?])\s|\n|\b(?:but|however|except)\b/i)
    .some((clause) => (LINE_REFERENCE.test(clause) || DEFECT_TERM.test(clause)) && !NO_FINDINGS_STATEMENT.test(clause));
}

/** With `includeProse`, prose that cites a line or names a defect counts as one finding. */
export function extractDraftFindings(text: string, includeProse: boolean): DraftFinding[] {
  // Some servers leave reasoning inline, which is not part of the answer.
  const answer = text.replace(/^\s*<think>.*?<\/think>/s, '');
  const start = answer.search(/[[{]/);
  const json = tryParseJson(answer.slice(start, Math.max(answer.lastIndexOf('}'), answer.lastIndexOf(']')) + 1));
  const isObject = typeof json === 'object' && !hasRepeatedFindingsKey(answer);
  const findings = isObject ? collectFindings(json, tryParseJson(answer) !== undefined) : [];
  if (findings.length > 0 || (getValueAt(json, 'findings') !== undefined && isObject)) return findings;
  const findingCount = countFindingKeys(answer) || Number(includeProse && isDefectReport(answer));
  return Array.from({ length: findingCount }, () => UNIDENTIFIED_FINDING);
}

/** From the most to the least specific. */
const MATCH_FIELDS: (keyof DraftFinding)[][] = [['title', 'path', 'line'], ['title'], ['path', 'line'], ['path'], []];

/** Pairs findings one to one: by title, or else by every location field that was valid in the draft. */
function findDroppedFindings(draft: readonly DraftFinding[], answer: readonly AnswerFinding[]): DraftFinding[] {
  let unmatchedDraft = [...draft];
  const unmatchedAnswer = new Set(answer);
  for (const fields of MATCH_FIELDS) {
    const getKey = (finding: DraftFinding): string => JSON.stringify(fields.map((field) => finding[field]));
    const candidates = groupBy(unmatchedAnswer, getKey);
    unmatchedDraft = unmatchedDraft.filter((finding) => {
      const locationFieldCount = finding.path === null ? 0 : finding.line === null ? 1 : 2;
      const isComparable = fields.includes('title') || fields.length === locationFieldCount;
      const match = isComparable && candidates.get(getKey(finding))?.pop();
      return !(match && unmatchedAnswer.delete(match));
    });
  }
  return unmatchedDraft;
}

/** Returns a validation error if `answer` lacks a finding of any draft, else null. */
export function validateFindingsRetained(
  drafts: readonly DraftFinding[][],
  answer: readonly AnswerFinding[],
): ReviewFailure | null {
  const dropped = drafts.map((draft) => findDroppedFindings(draft, answer)).find(({ length }) => length > 0);
  if (!dropped) return null;
  const titles = dropped.flatMap(({ title }) => (title ? [JSON.stringify(title)] : [])).slice(0, MAX_LISTED_TITLES);
  const titleList = titles.length > 0 ? `: ${titles.join(', ')}` : '';
  return new ReviewFailure(
    'schema_violation',
    `The answer drops ${formatCount(dropped.length, 'finding')} that an earlier answer reported${titleList}.`,
  );
}

/**
 * Validates the successive answers for one part, and rejects one that drops a finding of an earlier draft. A draft's
 * findings are used only for that check and are never stored.
 */
function createAnswerValidator(logger: RunLogger, partIndex: number) {
  const drafts: DraftFinding[][] = [];
  // The reviewer and the pipeline both validate the final answer, which must be logged only once.
  let cached: { text: string; result: Answer | ReviewFailure } | undefined;

  function recordDraft(text: string, includeProse = false): void {
    const findings = extractDraftFindings(text, includeProse);
    if (findings.length === 0) return;
    drafts.push(findings);
    cached = undefined;
  }

  function validateText(text: string): Answer | ReviewFailure {
    if (cached?.text === text) return cached.result;
    const answer = parseAnswer(text);
    const result =
      answer instanceof ReviewFailure ? answer : (validateFindingsRetained(drafts, answer.findings) ?? answer);
    recordDraft(text, true);
    const reason = result instanceof ReviewFailure ? result.reason : null;
    logger.logEvent(partIndex, { type: reason ? 'answer_rejected' : 'answer_accepted', objection: reason, text });
    cached = { text, result };
    return result;
  }

  return { recordDraft, validateText, hasDraftFindings: (): boolean => drafts.length > 0 };
}

interface SendContext extends Pick<RunRequest, 'options' | 'host' | 'scheduler'> {
  reviewer: Reviewer;
  instructions: string;
  tree: HeadTree | null;
  logger: RunLogger;
  deadline: number;
  reportedFindings: Set<string>;
}

interface PartAttempt extends Pick<ReviewRequest, 'deadline' | 'onRateLimit'> {
  index: number;
  part: PatchPart;
  isSinglePart: boolean;
}

async function reviewPart(attempt: PartAttempt, context: SendContext): Promise<Answer> {
  const { index, part, isSinglePart, deadline, onRateLimit } = attempt;
  const { reviewer, instructions, tree, reportedFindings, logger, options, host } = context;
  const { recordDraft, validateText, hasDraftFindings } = createAnswerValidator(logger, index);
  const createTimeout = createTimeoutFactory(options['timeout-seconds'], 'waiting for the reviewer');
  const text = await runWithDeadline(deadline, createTimeout, host.signal, (signal) => {
    logger.logEvent(index, { type: 'part_sent', files: getUniquePaths(part.files).length, bytes: part.bytes });
    return reviewer.review({
      instructions,
      change: formatPartPrompt(part, isSinglePart),
      patch: joinPatch(part.files),
      tree,
      signal,
      deadline,
      recorder: logger.createRecorder(index),
      reportedFindings,
      recordDraft,
      onRateLimit,
      validateAnswer(answer) {
        const result = validateText(answer);
        return result instanceof ReviewFailure ? result : null;
      },
    });
  }).catch((error: unknown) => {
    if (!hasFailureCode(error, 'too_large') || !hasDraftFindings()) throw error;
    // Splitting the part would discard the findings that the reviewer has already reported.
    const message = `An invalid answer with findings could not be corrected. ${error.message}`;
    throw new ReviewFailure('schema_violation', message);
  });
  const result = validateText(text);
  if (result instanceof ReviewFailure) throw result;
  return result;
}

function hasFailureCode(value: unknown, code: ReasonCode): value is ReviewFailure {
  return value instanceof ReviewFailure && value.code === code;
}

function createUnsentOutcome(index: number, part: PatchPart, result: ReviewFailure): PartOutcome {
  return { index, part, result, wasSplit: false, durationMs: null };
}

/** Returns an empty list if `part` cannot be made smaller. */
function bisectPart(part: PatchPart): PatchPart[] {
  // 60% instead of 50%, because a part rarely reaches its size limit exactly.
  const subparts = [...splitPatch(part.files, Math.ceil(part.bytes * 0.6))];
  return subparts.every(({ bytes }) => bytes < part.bytes) ? subparts : [];
}

/** Reviews up to `concurrency` parts at once, bisecting any that is too large. Outcomes are in plan order. */
export async function sendParts({ parts, isSinglePart }: ReviewPlan, context: SendContext): Promise<PartOutcome[]> {
  const { options, host, scheduler = (send) => send() } = context;
  const limitConcurrency = pLimit(options.concurrency);
  /** Cumulative time that each idle concurrency slot has waited in `scheduler`. Added to its next part's deadline. */
  const idleSlotQueueTimesMs: number[] = [];
  let lastIndex = 0;
  let remainingPartCount = options['max-parts'] - parts.length;
  /** Once set, no further part is sent, because the same API key would be rejected again. */
  let authFailure: ReviewFailure | null = null;

  async function runAttempt(attempt: PartAttempt): Promise<PartOutcome> {
    const { index, part } = attempt;
    if (authFailure) return createUnsentOutcome(index, part, authFailure);
    const startedAt = Date.now();
    const result = await reviewPart(attempt, context).catch((error) => toReviewFailure(error, host.signal));
    const wasSplit = hasFailureCode(result, 'too_large') && bisectPart(part).length > 0;
    if (hasFailureCode(result, 'auth_error')) authFailure = result;
    return { index, part, result, wasSplit, durationMs: Date.now() - startedAt };
  }

  async function schedulePart(index: number, part: PatchPart, parentQueueTimeMs: number) {
    let queueTimeMs = Math.max(idleSlotQueueTimesMs.pop() ?? 0, parentQueueTimeMs);
    const queuedAt = Date.now() - queueTimeMs;
    const send = (onRateLimit: PartAttempt['onRateLimit']): Promise<PartOutcome> => {
      queueTimeMs = Date.now() - queuedAt;
      const deadline = context.deadline + queueTimeMs;
      return runAttempt({ index, part, isSinglePart: isSinglePart && index === 1, deadline, onRateLimit });
    };
    const outcome = await scheduler(send, ({ result }) => hasFailureCode(result, 'rate_limited')).catch((error) =>
      createUnsentOutcome(index, part, toReviewFailure(error, host.signal)),
    );
    idleSlotQueueTimesMs.push(queueTimeMs);
    return { outcome, queueTimeMs };
  }

  async function sendPart(part: PatchPart, parentQueueTimeMs: number): Promise<PartOutcome[]> {
    const { outcome, queueTimeMs } = await limitConcurrency(schedulePart, ++lastIndex, part, parentQueueTimeMs);
    if (!outcome.wasSplit) return [outcome];
    // The first subpart replaces its parent and the others count against `max-parts`, which bounds the requests.
    const subpartOutcomes = bisectPart(part).map(async (subpart, subpartIndex) => {
      if (subpartIndex === 0 || remainingPartCount-- > 0) return sendPart(subpart, queueTimeMs);
      const message = `The model needs smaller parts, and this one is ${PART_LIMIT_EXCEEDED}.`;
      return [createUnsentOutcome(++lastIndex, subpart, new ReviewFailure('too_large', message))];
    });
    return [outcome, ...(await Promise.all(subpartOutcomes)).flat()];
  }

  return (await Promise.all(parts.map((part) => sendPart(part, 0)))).flat();
}
