// What a commit message says: whether the commit is a fix, and which commit or pull request it blames.

export interface Reference {
  method: 'reference' | 'revert';
  /** A full or abbreviated SHA, or a pull request number. */
  target: string | number;
  /** The owner/name that qualifies the target, if any. */
  repository: string | null;
  /** The subject that is quoted after a SHA. It identifies a commit that was rebased since. */
  subject: string | null;
  /** Whether the message says that the target has a defect, and does not merely mention it. */
  statesDefect: boolean;
}

/** Bounds the cost of the patterns below. Of a longer message, the end is kept too, since it has the trailers. */
const MAX_MESSAGE_LENGTH = 8000;

/** A SHA or a pull request, in any form that GitHub links, and the subject that git users quote after a SHA. */
const TARGET = [
  /(?:(?:the\s+)?(?:commit|PR|pull\s+request)\s+)?[[`(]?/,
  /(?:(?:https?:\/\/[^\s/]+\/)?(?<repository>[\w.-]{1,100}\/[\w.-]{1,100})(?:\/commit\/|@|\/pull(?=\/)|(?=#)))?/,
  /(?:(?<sha>[0-9a-f]{7,64})|(?:#|(?<=\/pull)\/|(?<=(?:PR|request)\s))(?<number>\d{1,9}))\b`?/,
  /(?:\s+\(["'“]?(?<subject>[\s\S]{1,200}?)["'”]?\)(?=[\s.,:;]|$))?/,
]
  .map(({ source }) => source)
  .join('');
const createTargetPattern = (prefix: RegExp, suffix = /(?:)/): RegExp =>
  new RegExp(`${prefix.source}${TARGET}${suffix.source}`, 'gim');

/** `Fixes: #12` closes an issue, so this trailer counts only with a SHA. */
const FIXES_TRAILER = createTargetPattern(/^[ \t]*fixes:?[ \t]+/);
const DEFECT_PHRASES = [
  createTargetPattern(
    /\b(?:regression\s+(?:from|in|since|of|after)|regressed[\s-](?:in|by|with|since)|(?:broken|broke)[\s-](?:in|by|with|since)):?\s+/,
  ),
  createTargetPattern(/^(?:introduced|caused)-(?:in|by):\s+/),
  createTargetPattern(
    /(?<![\w/])/,
    /\s+(?:broke|regressed|(?:introduced|caused)\s+an?\s+(?:\w+\s+)?(?:bug|regression|crash|leak|race|deadlock))\b/,
  ),
];
/** Also used for features: "the option introduced in 1a2b3c4". */
const ORIGIN_PHRASE = createTargetPattern(/\b(?:introduced|caused)\s+(?:in|by|with):?\s+/);
const REVERT_PHRASE = createTargetPattern(/^(?:this\s+(?:\w+\s+)?)?reverts\s+/);

const DEFECT_WORD =
  /\b(bugs?|buggy|regress\w*|br(eaks?|eaking|eakage|oken?)|crash\w*|segfaults?|panics?|leak(s|ed|ing)?|hangs?|deadlocks?|races?|racy|corrupt\w*|overflows?|incorrect(ly)?|wrong(ly)?|fail(s|ed|ing|ures?)|vulnerab\w+|defects?|(this|the|an?) (issue|problem|error|mistake)|caus\w+ (issues|problems|errors)|(does not|doesn't|no longer) works?)\b/i;
const NEGATED_DEFECT =
  /\b(not?|never|nothing|without)( (a|any|is|was|known))* (bugs?|regressions?|broken|wrong|defects?)\b/gi;
const FIX_SUBJECT =
  /(?<![\w-])((bug|hot)?fix(es|ing)?|(?<=^|: )fixed|regression|crash(es)?|segfault|panic|leaks?|deadlock|race|overflow|use-after-free|off-by-one|incorrect(ly)?|wrong|broken|correct(ly)?|properly)(?![\w-])/i;
const FIX_BODY =
  /^[ \t]*fixes:?\s+(#\d|https?:|[0-9a-f]{7})|\b(this|that|which) (\w+ )?fixes\b|\b(fix (this|that|it)|to fix this)\b/im;
const CONVENTIONAL_TYPE = /^(fix|feat|docs?|tests?|style|chore|refactor|perf)(\([^)]*\))?!?:/i;
const COSMETIC_SUBJECT =
  /\b(typos?|spelling|grammar|whitespaces?|indentation|formatting|(code|coding) ?style|(py)?lint(er|ing)?|warnings?|comments?|docstrings?)\b/i;
/** In such a commit, a defect in the body is usually the motive for new work. */
const FEATURE_SUBJECT = /(^|: ?)(add(?! missing)|implement|introduce|refactor|rework|rewrite|rename|move|allow|test)/i;
const REVERT_OF_REVERT = /^(revert "revert|reapply)\b/i;
const TRAILER_LINE = /^([A-Z]\w*(-\w+)+|Fixes|Link|Closes|Cc|References): .*$/gm;

function limitMessage(message: string): string {
  const text = message.replaceAll('\r\n', '\n');
  return text.length <= 2 * MAX_MESSAGE_LENGTH
    ? text
    : `${text.slice(0, MAX_MESSAGE_LENGTH)}\n\n${text.slice(-MAX_MESSAGE_LENGTH)}`;
}

const mentionsDefect = (text: string): boolean => DEFECT_WORD.test(text.replace(NEGATED_DEFECT, ''));

/** The message without its subject and trailers. */
export function getMessageBody(message: string): string {
  return limitMessage(message).replace(/^.*/, '').replace(TRAILER_LINE, '').trim();
}

const FOLDED_TRAILER = new RegExp(`${TRAILER_LINE.source}(\\n[ \\t]+\\S.*)*`, 'gm');

/** The body as a defect's description: also without the continuation lines of trailers, or consecutive blank lines. */
export function buildDescription(message: string): string {
  const body = limitMessage(message).replace(/^.*/, '');
  return body
    .replace(FOLDED_TRAILER, '')
    .replace(/\n{3,}/g, '\n\n')
    .trim();
}

/** Removes each SHA with the rest of its paragraph, which may quote a subject; quoted subjects; and `#N`. */
export function removeReferences(message: string): string {
  return limitMessage(message)
    .replace(/\b[0-9a-f]{7,64}\b[\s\S]*?(?=\n\n|$)/g, ' ')
    .replace(/^revert ".*|#\d+/gim, ' ');
}

/** The references of `message`, those that state a defect first. */
export function parseReferences(message: string): Reference[] {
  const text = limitMessage(message);
  if (REVERT_OF_REVERT.test(text)) return [];
  const findReferences = (
    pattern: RegExp,
    method: Reference['method'],
    statesDefect: (offset: number) => boolean,
  ): Reference[] =>
    Array.from(text.matchAll(pattern), ({ groups = {}, index }) => ({
      method,
      target: groups.sha?.toLowerCase() ?? Number(groups.number),
      repository: groups.repository ?? null,
      subject: groups.subject?.replace(/\s+/g, ' ') ?? null,
      statesDefect: statesDefect(index),
    }));
  const getSentenceStart = (offset: number): string =>
    text
      .slice(0, offset)
      .split(/[.!?]\s|\n\n/)
      .at(-1) ?? '';
  const getRevertReason = (): string =>
    text
      .replace(REVERT_PHRASE, '')
      .replace(/^revert:? .*/i, '')
      .replace(TRAILER_LINE, '');
  return [
    ...findReferences(REVERT_PHRASE, 'revert', () => mentionsDefect(getRevertReason())),
    ...findReferences(FIXES_TRAILER, 'reference', () => true).filter(({ target }) => typeof target === 'string'),
    ...DEFECT_PHRASES.flatMap((pattern) => findReferences(pattern, 'reference', () => true)),
    ...findReferences(ORIGIN_PHRASE, 'reference', (offset) => {
      const sentence = getSentenceStart(offset);
      // The phrase has no subject of its own in "Introduced in 1a2b3c4" or "It was introduced in 1a2b3c4".
      const refersToFix = /^\s*((this|it) (was|got) )?$/i.test(sentence) && hasFixWording(text);
      return refersToFix || mentionsDefect(sentence) || /\bfix(e[sd])?\b/i.test(sentence);
    }),
  ].sort((a, b) => Number(b.statesDefect) - Number(a.statesDefect));
}

function hasFixWording(message: string): boolean {
  const [subject = ''] = message.split('\n', 1);
  const conventionalType = CONVENTIONAL_TYPE.exec(subject)?.[1];
  if (conventionalType) return conventionalType.toLowerCase() === 'fix';
  if (COSMETIC_SUBJECT.test(subject) || REVERT_OF_REVERT.test(subject)) return false;
  if (FIX_SUBJECT.test(subject)) return true;
  return !FEATURE_SUBJECT.test(subject) && (FIX_BODY.test(message) || mentionsDefect(getMessageBody(message)));
}

export function isFixMessage(message: string): boolean {
  return (
    hasFixWording(limitMessage(message)) ||
    parseReferences(message).some(({ method, statesDefect }) => statesDefect || method === 'revert')
  );
}
