import { type Authentication, listSecrets } from '../options/credentials.ts';
import type { ReviewOptions } from '../options/review-options.ts';
import type { Environment } from '../util/host.ts';

// Finds credentials that are written literally in a shell command. The patterns match the raw text, not shell words,
// so they also apply inside a nested script such as `sh -c 'TOKEN=x tool'`.

const MASK = '***';

const CREDENTIAL_WORD =
  /(token|secrets?|password|passwd|passphrase|pwd|credentials?|(api|access|auth|secret|private|license)key)$|^(key|pass|pw|pat|jwt|o?auth|authorization|bearer|cookie|creds|sig|signature)$/;
/** Names of settings that refer to a credential, or that use one of its words in another sense. */
const SETTING_NAME =
  /^(old)?pwd$|\b(no|max|min|skip|use|with|stop|(sort|cache|project|primary|public|rule) key)\b|\b(file|path|dir|name|id|url|env|var|type|mode|method|limit|count|budget|length|size|format|helper|stdin|header|user|username|through|scan|scanning|detection)$/;
const SETTING_VALUE = /^(true|false|null|none|on|off|yes|no|auto|basic|\d{1,3}|\*{3}|)$/i;
const FILE_PATH = /^((\.{1,2}|~|\$\w+|\$\{\w+\})\/|\/(etc|run|home|tmp|var|opt|usr|Users)\/|\/[\w./-]+\.\w{1,5}$)/;
const SHELL_EXPANSION = /^(\$\w+$|\$\{\w+\}$|%\w+%$|\$\(|`)/;

const QUOTED = String.raw`\\"[^"]*\\"|"(?:\\.|[^"\\])*"|'[^']*'`;
const UNQUOTED = String.raw`(?:\\[^"\n]|[^\s"'\\;&|<>)])`;
/** A quote that is followed by a separator closes an enclosing string, and does not continue the word. */
const WORD = String.raw`(?:${QUOTED}|${UNQUOTED})(?:(?!["'](?:[\s;&|)]|$))(?:${QUOTED}|${UNQUOTED}))*`;
const NAME = String.raw`(?<![\w.-])(?<name>[\w.-]+)`;
const SEPARATOR = String.raw`(?:[ \t]|\\\r?\n)+`;
const AUTH_SCHEME = '(?:Bearer|Basic|Token|ApiKey)';

/** Each has a `value` group. With a `name` group, it matches only if that is the name of a credential. */
const CREDENTIAL_PATTERNS = [
  // "TOKEN=two words", quoted as a whole
  String.raw`(?<=(?:-e|--env|env|export|set)\s+(?<quote>["']))${NAME}=(?=(?<value>(?:(?!\k<quote>).)+))`,
  // TOKEN=x, --token=x, ?token=x
  `${NAME}=(?=(?<value>${WORD}))`,
  // --token x
  `(?<![\\w.-])(?<name>-[\\w.-]+)(?=${SEPARATOR}(?!-)(?<value>${WORD}))`,
  // "X-Api-Key: x", "Authorization: Bearer x"
  String.raw`(?<quote>["'])${NAME}:[ \t]*(?:${AUTH_SCHEME} +)?(?=(?<value>(?:(?!\\?\k<quote>).)+))`,
  // -H X-Api-Key:x
  `(?<=(?:-H|--header)[ =]+)${NAME}:(?=(?<value>${WORD}))`,
  // {"token": "x"}
  String.raw`${NAME}\\?["']\s*:\s*(?=(?<value>${QUOTED}))`,
  String.raw`\bBearer +(?<value>[\w.~+/=-]{8,})`,
  // scheme://user:x@host, https://x@host
  String.raw`://[^\s/:@"']*:(?<value>[^\s/"']+)@`,
  String.raw`\bhttps?://(?<value>[^\s/:@"']+)@`,
  // curl -u user:x, but not docker -u 1000:1000
  String.raw`(?<!\S)(?:-u[ =]*|--(?:proxy-)?user[ =]+)["']?(?!\d+:|root:root)[\w.@-]+:(?!//)(?<value>[^\s"']+)`,
  // sshpass -p x, docker login -p x
  String.raw`\b(?:sshpass|login)\b[^;&|\n]{0,200}?\s-p\s*(?<value>${WORD})`,
  // Tokens with an issuer's prefix, in any position
  String.raw`(?<![\w/.-])(?<value>(?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|sk-|sq[pua]_)(?=[\w-]*\d)[\w-]{20,})`,
].map((source) => new RegExp(source, 'dgi'));

function isCredentialName(name: string): boolean {
  const words =
    name
      .replace(/([a-z])([A-Z])/g, '$1 $2')
      .toLowerCase()
      .match(/[a-z]+/g) ?? [];
  return words.some((word) => CREDENTIAL_WORD.test(word)) && !SETTING_NAME.test(words.join(' '));
}

/** The value of the shell word `text`, after quote removal. */
function unquoteWord(text: string): string {
  return text.replace(
    /\\"([^"]*)\\"|"((?:\\.|[^"\\])*)"|'([^']*)'|\\(.)/g,
    (_match, nested?: string, double?: string, single?: string, escaped?: string) =>
      nested ?? double?.replace(/\\(["\\$`])/g, '$1') ?? single ?? escaped ?? '',
  );
}

interface CredentialSpan {
  start: number;
  end: number;
  value: string;
}

/** Sorted by `start`, the longest first. Spans may overlap. */
function findCredentialSpans(command: string): CredentialSpan[] {
  const matches = CREDENTIAL_PATTERNS.flatMap((pattern) => [...command.matchAll(pattern)]);
  const spans = matches.flatMap(({ groups = {}, indices }): CredentialSpan[] => {
    const { name, value: text = '' } = groups;
    const [start = 0, end = 0] = indices?.groups?.value ?? [];
    if (name !== undefined && !isCredentialName(name)) return [];
    const value = unquoteWord(text).replace(new RegExp(`^${AUTH_SCHEME} +`, 'i'), '');
    const isExpanded = !text.startsWith("'") && SHELL_EXPANSION.test(value);
    return isExpanded || SETTING_VALUE.test(value) || FILE_PATH.test(value) ? [] : [{ start, end, value }];
  });
  return spans.sort((a, b) => a.start - b.start || b.end - a.end);
}

/** The literal credentials in `command`, as the program receives them. */
export function findCommandCredentials(command: string | null | undefined): string[] {
  return command ? findCredentialSpans(command).map(({ value }) => value) : [];
}

/** Replaces each literal credential and its quotes with `***`, so the result does not depend on their values. */
export function redactCommand(command: string): string {
  let redacted = '';
  let offset = 0;
  for (const { start, end } of findCredentialSpans(command)) {
    if (start >= offset) redacted += command.slice(offset, start) + MASK;
    offset = Math.max(offset, end);
  }
  return redacted + command.slice(offset);
}

/** Shorter encodings, and shorter lines of a multi-line secret, would match unrelated text. */
const MIN_ENCODED_LENGTH = 8;
const MIN_LINE_LENGTH = 16;

const escapeJson = (text: string): string => JSON.stringify(text).slice(1, -1);

/** Inside longer text, such as `user:secret`, base64 has three byte alignments. Each is trimmed to its stable characters. */
function getBase64Encodings(secret: string): string[] {
  const bytes = Buffer.from(secret);
  const alignedEncodings = [0, 1, 2].map((offset) =>
    Buffer.concat([Buffer.alloc(offset), bytes])
      .toString('base64')
      .slice(Math.ceil((offset * 4) / 3), Math.floor(((offset + bytes.length) * 4) / 3)),
  );
  const encodings = [bytes.toString('base64'), ...alignedEncodings].filter(
    (encoding) => encoding.length >= MIN_ENCODED_LENGTH,
  );
  return encodings.flatMap((encoding) => [encoding, encoding.replaceAll('+', '-').replaceAll('/', '_')]);
}

/** The encodings in which `secret` may appear. None spans lines, so redaction never shifts line numbers in a patch. */
function getSecretEncodings(secret: string): string[] {
  const lines = secret.split(/\r?\n/).map((line) => line.trim());
  const plain =
    lines.length === 1 ? lines : lines.filter((line) => line.length >= MIN_LINE_LENGTH && !/^-----/.test(line));
  const formEncoded = new URLSearchParams({ secret }).toString().slice('secret='.length);
  const escaped = [escapeJson(secret), escapeJson(escapeJson(secret)), escapeJson(secret).replaceAll('/', '\\/')];
  const urlEncoded = [encodeURIComponent(Buffer.from(secret).toString()), formEncoded];
  const lowerCaseEscapes = urlEncoded.map((encoding) => encoding.replace(/%../g, (code) => code.toLowerCase()));
  return [...plain, ...escaped, ...urlEncoded, ...lowerCaseEscapes, ...getBase64Encodings(secret)];
}

/** Returns the password (or else the user name) of `url`, and the query values whose names match `keyName`. */
function extractUrlCredentials(url: string | null | undefined, keyName: RegExp): string[] {
  if (!url || !URL.canParse(url)) return [];
  const { username, password, searchParams } = new URL(url);
  const rawCredential = password || username;
  const decoded = new URLSearchParams(`value=${rawCredential.replaceAll('+', '%2B').replaceAll('&', '%26')}`).get(
    'value',
  );
  const queryValues = [...searchParams].filter(([name]) => keyName.test(name)).map(([, value]) => value);
  return [rawCredential, decoded ?? '', ...queryValues];
}

/** Ordered from least to most aggressive: a value that may be ordinary text is redacted only where that cannot corrupt data. */
export interface Redactor {
  /** Redacts only unambiguous credentials. */
  redactPatch(patch: Buffer): Buffer;
  /** Like `redactPatch`, for paths, prompts and settings. */
  redactSource(text: string): string;
  /** Also redacts dictionary-word credentials, and `pass-env` values other than plain ones such as `production` or `8080`. */
  redactAnswer(text: string): string;
  /** Also redacts plain values, at word boundaries. */
  redactMessage(text: string): string;
}

const CREDENTIAL_NAME = /key|token|secret|pass|pwd|credential|auth|private|sig|^code$/i;
const PLAIN_VALUE = /^(.{0,5}|[a-z]{1,11}|[\d.]{1,7})$/i;
/** A shorter word, such as the key `ollama` or `test`, is a placeholder. */
const MIN_PASSWORD_LENGTH = 7;
const TRIVIAL_VALUE = /^(.{0,3}|true|false|null)$/i;
const HIGH_ENTROPY_VALUE = /^(?![/~.]|\w:\\|\w+:\/\/)(?=.*\d)(?=.*[a-z])\S{16,}$/i;
/** A JWT or a Google access token. These are issued during the review, so their values are not known in advance. */
const ISSUED_TOKEN = /(?<![\w.-])(?:eyJ[\w-]+\.[\w-]+\.[\w-]+|ya29\.[\w.-]*[\w-])/;
const PROXY_VARIABLES = ['http_proxy', 'https_proxy', 'all_proxy', 'HTTP_PROXY', 'HTTPS_PROXY', 'ALL_PROXY'];

/** Longest first, so that a secret that contains another is redacted completely. */
function buildAlternation(encodings: readonly string[]): string {
  const longestFirst = [...new Set(encodings)].sort((a, b) => b.length - a.length);
  return longestFirst.map((encoding) => encoding.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')).join('|') || '(?!)';
}

function createMasker(pattern: string): (text: string) => string {
  const expression = new RegExp(pattern, 'g');
  return (text) => text.replace(expression, MASK);
}

const filterSecretValues = (values: readonly (string | null | undefined)[]): string[] =>
  values.map((value) => value?.trim() ?? '').filter((value) => !TRIVIAL_VALUE.test(value));

/** `extraSecrets` takes tokens, and URLs that may contain credentials. */
export function createRedactor(
  options: Pick<ReviewOptions, keyof Authentication | 'base-url' | 'pass-env' | 'command'>,
  env: Environment,
  extraSecrets: readonly (string | null | undefined)[] = [],
): Redactor {
  const passedValues = filterSecretValues(options['pass-env'].map((name) => env[name]));
  const proxies = PROXY_VARIABLES.map((name) => env[name]);
  const credentials = filterSecretValues([
    ...listSecrets(options),
    ...findCommandCredentials(options.command),
    ...extraSecrets.filter((value) => !value?.includes('://')),
    ...options['pass-env'].filter((name) => CREDENTIAL_NAME.test(name)).map((name) => env[name]),
    ...passedValues.filter((value) => HIGH_ENTROPY_VALUE.test(value)),
    ...[options['base-url'], ...proxies, ...passedValues, ...extraSecrets].flatMap((url) =>
      extractUrlCredentials(url, CREDENTIAL_NAME),
    ),
  ]);
  const getDistinctiveEncodings = (values: string[]): string[] =>
    values.filter((value) => !PLAIN_VALUE.test(value)).flatMap(getSecretEncodings);
  const credentialEncodings = getDistinctiveEncodings(credentials);
  const secretPattern = buildAlternation(getDistinctiveEncodings([...credentials, ...passedValues]));
  const buildWordPattern = (values: string[]): string =>
    `(?<![A-Za-z0-9])(?:${buildAlternation(values.filter((value) => PLAIN_VALUE.test(value)))})(?![A-Za-z0-9])`;
  const issuedTokenPattern = options.credentials ? ISSUED_TOKEN.source : '(?!)';
  const passwords = credentials.filter(({ length }) => length >= MIN_PASSWORD_LENGTH);
  return {
    redactPatch(patch) {
      const foundEncodings = credentialEncodings
        .filter((encoding) => patch.includes(encoding))
        .map((encoding) => Buffer.from(encoding).toString('latin1'));
      return foundEncodings.length === 0
        ? patch
        : Buffer.from(createMasker(buildAlternation(foundEncodings))(patch.toString('latin1')), 'latin1');
    },
    redactSource: createMasker(buildAlternation(credentialEncodings)),
    redactAnswer: createMasker(`${secretPattern}|${buildWordPattern(passwords)}`),
    redactMessage: createMasker(
      `${secretPattern}|${issuedTokenPattern}|${buildWordPattern([...credentials, ...passedValues])}`,
    ),
  };
}
