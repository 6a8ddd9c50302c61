import { posix } from 'node:path';
import { unescape as decodePercents } from 'node:querystring';
import { ReviewFailure } from '../records/reasons.ts';
import { CATEGORIES, type Category, SEVERITIES, type Severity } from '../records/types.ts';
import { getArrayAt, getStringAt, getValueAt } from '../util/json.ts';
import { createDescriptorResolver, getLevel, parseInteger, resolveMessage } from './descriptor.ts';

const MAX_BASE_DEPTH = 8;

interface SarifLocation {
  path: string | null;
  line: number | null;
  snippet: string | null;
}

const isAbsolute = (uri: string): boolean => /^([a-z][a-z\d+.-]*:)?[\\/]/i.test(uri);

/** Normalises a POSIX or Windows path to forward slashes and an upper-case drive letter. */
function normalizePath(path: string): string {
  const slashed = path.replaceAll('\\', '/');
  return posix.normalize(slashed.replace(/^\/*([a-z]):/i, (_, drive: string) => `${drive.toUpperCase()}:`));
}

function convertUriToPath(uri: string): string {
  if (/^(?!file:)[a-z][a-z\d+.-]+:\/\//i.test(uri)) return uri;
  return normalizePath(decodePercents(uri.replace(/^file:(\/\/localhost)?/i, '')));
}

function stripRoot(root: string, path: string): string | null {
  const prefix = `${root.replace(/\/$/, '')}/`;
  return path.startsWith(prefix) ? path.slice(prefix.length) : null;
}

/** Follows the `uriBaseId` chain. `base` is the absolute URI that ends it, if any. */
function resolveUri(artifact: unknown, run: unknown): { base: string | null; uri: string } | null {
  let uri = getStringAt(artifact, 'uri');
  if (uri === null) return null;
  let link = artifact;
  for (let depth = 0; depth < MAX_BASE_DEPTH && !isAbsolute(uri); depth++) {
    link = getValueAt(run, 'originalUriBaseIds', getStringAt(link, 'uriBaseId') ?? '');
    const base = getStringAt(link, 'uri');
    if (base === null) break;
    if (isAbsolute(base)) return { base, uri };
    uri = `${base.replace(/\/$/, '')}/${uri}`;
  }
  return { base: null, uri };
}

function resolveRepositoryPath(artifact: unknown, run: unknown, root: string | null): string | null {
  const resolved = resolveUri(artifact, run);
  if (!resolved) return null;
  const path = convertUriToPath(resolved.uri);
  const absolute = resolved.base ? `${convertUriToPath(resolved.base).replace(/\/$/, '')}/${path}` : path;
  if (root) return stripRoot(normalizePath(root), absolute) ?? path;
  const workingDirectory = getStringAt(run, 'invocations', 0, 'workingDirectory', 'uri');
  return (workingDirectory && stripRoot(convertUriToPath(workingDirectory), absolute)) ?? path;
}

/** Tools write 0 or -1 for a result about a whole file, which has no line. */
function parseStartLine(value: unknown): number | null {
  const line = parseInteger(value ?? 0);
  if (line !== null) return line >= 1 ? line : null;
  throw new ReviewFailure(
    'invalid_output',
    `A SARIF result has "startLine": ${JSON.stringify(value).slice(0, 80)}; expected an integer.`,
  );
}

/** Parses the first location. An absolute path becomes relative to `root`, or else to the tool's working directory. */
function parseLocation(result: unknown, run: unknown, root: string | null): SarifLocation {
  const physical = getValueAt(result, 'locations', 0, 'physicalLocation');
  const artifact = getValueAt(physical, 'artifactLocation');
  const listed = getValueAt(run, 'artifacts', parseInteger(getValueAt(artifact, 'index')) ?? -1, 'location');
  return {
    path: resolveRepositoryPath(artifact, run, root) || resolveRepositoryPath(listed, run, root) || null,
    line: parseStartLine(getValueAt(physical, 'region', 'startLine')),
    snippet:
      getStringAt(physical, 'region', 'snippet', 'text') ?? getStringAt(physical, 'contextRegion', 'snippet', 'text'),
  };
}

const NO_PROBLEM_KINDS = ['pass', 'notApplicable', 'informational'];
const MAX_TITLE_LENGTH = 200;
const CATEGORY_PATTERNS: [Category, RegExp][] = [
  ['security', /security|vulnerab/i],
  ['performance', /performance|efficiency/i],
  ['correctness', /correctness|reliability|suspicious/i],
  ['maintainability', /maintainability|readability|complexity|\bstyle\b/i],
];

export interface SarifResult extends SarifLocation {
  ruleId: string | null;
  title: string;
  message: string;
  severity: Severity;
  /** Null when neither the rule's id nor its tags name one. */
  category: Category | null;
  /** Whether the result has an accepted suppression, in source or external. */
  suppressed: boolean;
}

/** Looks up `name` in the result's property bag, then in the rule's. */
const getProperty = (name: string, result: unknown, rule: unknown): unknown =>
  getValueAt(result, 'properties', name) ?? getValueAt(rule, 'properties', name);

function deriveSeverity(result: unknown, rule: unknown, configuredLevel: string): Severity {
  const stated = SEVERITIES.find((severity) => severity === getProperty('severity', result, rule));
  if (stated) return stated;
  const given = getProperty('security-severity', result, rule);
  const score = typeof given === 'object' ? 0 : Number(given);
  if (score >= 9) return 'CRITICAL';
  if (score > 0) return score >= 7 ? 'MAJOR' : 'MINOR';
  // Only a result of kind `fail` takes its rule's level (SARIF 2.1.0, 3.27.10).
  const defaultLevel = (getStringAt(result, 'kind') ?? 'fail') === 'fail' ? configuredLevel : 'none';
  return (getLevel(result) ?? defaultLevel) === 'error' ? 'MAJOR' : 'MINOR';
}

function deriveCategory(result: unknown, rule: unknown, ruleId: string | null): Category | null {
  const stated = CATEGORIES.find((category) => category === getProperty('category', result, rule));
  const tags = [result, rule].flatMap((owner) => getArrayAt(owner, 'properties', 'tags'));
  const words = [ruleId, ...tags].filter((word) => typeof word === 'string').join(' ');
  return stated ?? CATEGORY_PATTERNS.find(([, pattern]) => pattern.test(words))?.[0] ?? null;
}

/** The first line of `message`, or `ruleId` if that line is too long for a title. */
export function getHeadline(message: string, ruleId: string | null): string {
  const [firstLine = ''] = message.trim().split(/\r?\n/, 1);
  return firstLine.length > MAX_TITLE_LENGTH ? (ruleId ?? firstLine) : firstLine;
}

/** The titles that results of more than one rule have. */
function findAmbiguousTitles(results: readonly SarifResult[]): Set<string> {
  const ruleIdByTitle = new Map(results.map(({ title, ruleId }) => [title, ruleId]));
  return new Set(results.filter(({ title, ruleId }) => ruleIdByTitle.get(title) !== ruleId).map(({ title }) => title));
}

/**
 * A one-line message is its own title, unless another rule has the same one. Otherwise the title is the rule's
 * `shortDescription`. A title that still fits several rules is prefixed with the rule id.
 */
function assignTitles(ruleSummaries: ReadonlyMap<SarifResult, string | null>): void {
  const results = [...ruleSummaries.keys()];
  const ambiguousHeadlines = findAmbiguousTitles(results);
  for (const [result, summary] of ruleSummaries) {
    const isOwnTitle = result.title === result.message.trim() && !ambiguousHeadlines.has(result.title);
    if (summary && !isOwnTitle) result.title = getHeadline(summary, result.ruleId);
  }
  const ambiguousTitles = findAmbiguousTitles(results);
  for (const result of results) {
    if (result.ruleId && ambiguousTitles.has(result.title)) result.title = `${result.ruleId}: ${result.title}`;
  }
}

/** Parses `entries` of a run's `results`. Omits checks that passed and problems that are gone since the baseline. */
export function parseResults(entries: readonly unknown[], run: unknown, root: string | null): SarifResult[] {
  const resolveRule = createDescriptorResolver(run, 'rules');
  const invocations = getArrayAt(run, 'invocations');
  const defaultInvocationIndex = invocations.length === 1 ? 0 : -1;
  const ruleSummaries = new Map<SarifResult, string | null>();
  for (const entry of entries) {
    if (NO_PROBLEM_KINDS.includes(getStringAt(entry, 'kind') ?? '') || getValueAt(entry, 'baselineState') === 'absent')
      continue;
    const reference = {
      id: getStringAt(entry, 'ruleId') ?? getStringAt(entry, 'rule', 'id'),
      index: getValueAt(entry, 'ruleIndex') ?? getValueAt(entry, 'rule', 'index'),
      guid: getValueAt(entry, 'rule', 'guid'),
      toolComponent: getValueAt(entry, 'rule', 'toolComponent'),
    };
    const invocationIndex = parseInteger(getValueAt(entry, 'provenance', 'invocationIndex')) ?? defaultInvocationIndex;
    const resolved = resolveRule(reference, invocations[invocationIndex]);
    const rule = resolved.descriptor;
    const ruleId = reference.id ?? getStringAt(rule, 'id');
    const summary = getStringAt(rule, 'shortDescription', 'text');
    const message =
      resolveMessage(getValueAt(entry, 'message'), resolved) ?? summary ?? ruleId ?? 'The tool gave no message.';
    const result = {
      ...parseLocation(entry, run, root),
      ruleId,
      title: getHeadline(message, ruleId),
      message,
      severity: deriveSeverity(entry, rule, resolved.configuredLevel),
      category: deriveCategory(entry, rule, ruleId),
      suppressed: getArrayAt(entry, 'suppressions').some(
        (suppression) => (getValueAt(suppression, 'status') ?? 'accepted') === 'accepted',
      ),
    };
    ruleSummaries.set(result, summary);
  }
  assignTitles(ruleSummaries);
  return [...ruleSummaries.keys()];
}
