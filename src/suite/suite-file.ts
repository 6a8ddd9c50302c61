import { readFileSync, statSync } from 'node:fs';
import path from 'node:path';
import type { Node } from 'yaml';
import {
  createValueError,
  defineInteger,
  defineName,
  defineString,
  type Option,
  withDefault,
} from '../options/option.ts';
import type { ParsedOptions, ReviewOptions } from '../options/review-options.ts';
import { REVIEWER_OPTIONS, resolveReviewOptions } from '../reviewers/registry.ts';
import { InputError } from '../util/errors.ts';
import { type Environment, getFirstVariable } from '../util/host.ts';
import { formatInteger } from '../util/text.ts';
import { type YamlEntries, YamlSource } from './yaml-source.ts';

export const SUITE_LIMITS = { bytes: 4_000_000, cases: 10_000, reviewers: 100, cells: 100_000 };

export const FULL_SHA = /^([0-9a-fA-F]{40}|[0-9a-fA-F]{64})$/;

function createValidatedOption(
  placeholder: string,
  description: string,
  check: (value: string, name: string) => string,
) {
  const parse = (value: string | undefined, name: string): string | null => (value ? check(value, name) : null);
  return { ...defineString(placeholder, description), parse } satisfies Option<string | null>;
}

function createCommitOption(description: string): Option<string | null> {
  return createValidatedOption('SHA', description, (value, name) => {
    if (FULL_SHA.test(value)) return value.toLowerCase();
    throw createValueError(
      name,
      value,
      'a full commit SHA, which `git rev-parse` prints and `reviewset suite add` fills in',
    );
  });
}

/** The error omits `value`, which may be the API key itself. */
function parseKeyVariable(value: string, name: string): string {
  if (/^[A-Z_][A-Z\d_]*$/.test(value) && !/^(GITHUB_|GH_|ACTIONS_|INPUT_)/.test(value)) return value;
  throw new InputError(
    `\`${name}\` must be the upper-case name of an environment variable, such as OPENROUTER_API_KEY, and must not start with GITHUB_, GH_, ACTIONS_ or INPUT_.`,
  );
}

export const SUITE_KEYS = {
  name: defineName('The suite name, which groups its rounds. Defaults to the file name without its extension.'),
  repeats: withDefault('1', defineInteger(1, 100, 'How many times each reviewer reviews each case.')),
};

export const CASE_KEYS = {
  repository: defineString(
    'REPOSITORY',
    'owner/name on GitHub, a git URL, or a path from the suite file such as ../shop.',
  ),
  base: createCommitOption('The base commit of the change.'),
  head: createCommitOption('The commit to review.'),
  'pull-request': defineInteger(1, 2 ** 31, 'The pull request number. Statistics cluster runs by it.'),
  id: defineName('A name for the case. Defaults to its abbreviated commits.'),
};

export const REVIEWER_KEYS = {
  ...REVIEWER_OPTIONS,
  name: { ...REVIEWER_OPTIONS.name, description: "The reviewer's name in reports. Must be unique." },
  'prompt-file': defineString(
    'PATH',
    'Replaces the review instructions. A path from the suite file or the working directory.',
  ),
  'api-key-env': createValidatedOption(
    'NAME',
    "The environment variable with the API key. Replaces the provider's default variable.",
    parseKeyVariable,
  ),
};

export const REQUIRED_CASE_KEYS = ['repository', 'base', 'head'] as const;
export const REQUIRED_REVIEWER_KEYS = ['name'] as const;

export type RepositoryLocator =
  { kind: 'github'; name: string } | { kind: 'url'; url: string } | { kind: 'path'; directory: string };

/** A path must be absolute or start with a dot, to distinguish it from owner/name. */
export function parseRepositoryLocator(text: string, suiteDirectory: string): RepositoryLocator {
  if (/^\.\.?([\\/]|$)/.test(text) || path.isAbsolute(text)) {
    return { kind: 'path', directory: path.resolve(suiteDirectory, text) };
  }
  if (/^\w[\w.-]*\/[\w.-]+$/.test(text)) return { kind: 'github', name: text.replace(/\.git$/, '') };
  if (/^https?:\/\/[^/]*@/i.test(text)) {
    throw new InputError('`repository` contains credentials. Remove them, and set GITHUB_TOKEN in the environment.');
  }
  if (/^((https?|ssh|git|file):\/\/|(\w[\w.-]*@)?\w[\w.-]+:(?!:|\/\/))[^\p{Cc}]+$/iu.test(text))
    return { kind: 'url', url: text };
  throw createValueError('repository', text, 'owner/name, a git URL, or a path that starts with ./ or ../');
}

export interface CommitRange {
  base: string;
  head: string;
}

export interface Case extends CommitRange {
  id: string;
  repository: RepositoryLocator;
  pullRequest: number | null;
}

export interface SuiteReviewer {
  options: ReviewOptions;
  /** The value of `api-key-env`. */
  keyVariable: string | null;
  /** `file:line`, for error messages. */
  sourceLocation: string;
}

export interface Suite {
  file: string;
  name: string;
  repeats: number;
  cases: Case[];
  reviewers: SuiteReviewer[];
}

export const getCommitRangeKey = ({ base, head }: CommitRange): string => `${base}..${head}`;

const getDefaultCaseId = ({ base, head }: CommitRange): string => `${base.slice(0, 12)}..${head.slice(0, 12)}`;

function validateRequiredKeys(
  source: YamlSource,
  node: Node,
  entries: YamlEntries,
  required: readonly string[],
): boolean {
  const missingKeys = required.filter((name) => !entries.get(name)?.value);
  if (missingKeys.length > 0)
    source.addError(node, `This item requires ${missingKeys.map((name) => `\`${name}\``).join(', ')}.`);
  return missingKeys.length === 0;
}

/** Returns a function that adds an error if `identity` was already seen. */
function createUniquenessCheck(source: YamlSource): (node: Node, identity: string) => void {
  const firstLines = new Map<string, number>();
  return (node, identity) => {
    const firstLine = firstLines.get(identity);
    if (firstLine) source.addError(node, `Line ${firstLine} already has ${identity}.`);
    else firstLines.set(identity, source.getLineNumber(node));
  };
}

function readCases(source: YamlSource, nodes: Node[], directory: string): Case[] {
  const checkUnique = createUniquenessCheck(source);
  return nodes.flatMap((node) => {
    const entries = source.readEntries(node, Object.keys(CASE_KEYS), 'a case');
    const values = source.parseValues(entries, CASE_KEYS);
    if (!validateRequiredKeys(source, node, entries, REQUIRED_CASE_KEYS) || !values) return [];
    const { base, head } = values;
    const repository = source.captureError(entries.get('repository')?.key ?? node, () =>
      parseRepositoryLocator(values.repository ?? '', directory),
    );
    if (!base || !head) source.addError(node, '`base` and `head` must be full commit SHAs.');
    if (!base || !head || !repository) return [];
    checkUnique(node, `the change ${getCommitRangeKey({ base, head })}`);
    if (values.id) checkUnique(node, `the id "${values.id}"`);
    return {
      id: values.id ?? getDefaultCaseId({ base, head }),
      repository,
      base,
      head,
      pullRequest: values['pull-request'],
    };
  });
}

/** With `api-key-env`, the provider's default credentials and headers are not used: they may belong to another server. */
function resolveWithKeyVariable(values: ParsedOptions, keyVariable: string, env: Environment): ReviewOptions {
  const key = getFirstVariable(env, keyVariable);
  const options = { ...resolveReviewOptions(values, env, key), headers: undefined };
  return key ? options : { ...options, 'api-key': null, credentials: undefined };
}

function readReviewers(source: YamlSource, nodes: Node[], file: string, env: Environment): SuiteReviewer[] {
  const checkUnique = createUniquenessCheck(source);
  return nodes.flatMap((node) => {
    const entries = source.readEntries(node, Object.keys(REVIEWER_KEYS), 'a reviewer');
    const values = source.parseValues(entries, REVIEWER_KEYS);
    if (!validateRequiredKeys(source, node, entries, REQUIRED_REVIEWER_KEYS) || !values) return [];
    const { 'api-key-env': keyVariable, ...optionValues } = values;
    if (/\/\/[^/]*@/.test(optionValues['base-url'] ?? '')) {
      source.addError(entries.get('base-url')?.key ?? node, '`base-url` contains credentials. Use `api-key-env`.');
    }
    const options = source.captureError(node, () =>
      keyVariable ? resolveWithKeyVariable(optionValues, keyVariable, env) : resolveReviewOptions(optionValues, env),
    );
    if (!options) return [];
    checkUnique(node, `the name "${options.name}"`);
    return { options, keyVariable, sourceLocation: `${file}:${source.getLineNumber(node)}` };
  });
}

function assertWithinLimit(file: string, amount: number, limitName: keyof typeof SUITE_LIMITS): void {
  if (amount <= SUITE_LIMITS[limitName]) return;
  throw new InputError(
    `${file} has ${formatInteger(amount)} ${limitName}; the limit is ${formatInteger(SUITE_LIMITS[limitName])}. Split it into several suites.`,
  );
}

export function parseSuite(file: string, text: string, env: Environment): Suite {
  if (text.includes('\0')) throw new InputError(`${file} is not UTF-8 text. Save it as UTF-8.`);
  const source = new YamlSource(file, text);
  const knownKeys = [...Object.keys(SUITE_KEYS), 'cases', 'reviewers'];
  const entries: YamlEntries = source.root ? source.readEntries(source.root, knownKeys, 'a suite') : new Map();
  const readList = (name: 'cases' | 'reviewers'): Node[] => {
    const nodes = source.readItems(entries.get(name)?.value, name);
    assertWithinLimit(file, nodes.length, name);
    return nodes;
  };
  const { name, repeats = 1 } = source.parseValues(entries, SUITE_KEYS) ?? {};
  const cases = readCases(source, readList('cases'), path.dirname(file));
  const reviewers = readReviewers(source, readList('reviewers'), file, env);
  source.assertNoErrors();
  assertWithinLimit(file, cases.length * reviewers.length * repeats, 'cells');
  return { file, name: name ?? path.parse(file).name, repeats, cases, reviewers };
}

export function readSuiteText(file: string): string {
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats?.isFile())
    throw new InputError(`There is no suite file at ${file}. Create one with \`reviewset suite add\`.`);
  assertWithinLimit(file, stats.size, 'bytes');
  // The parser does not treat a lone CR as a line break, so a comment would extend to the end of the file.
  return readFileSync(file, 'utf8').replace(/\r(?!\n)/g, '\n');
}

export function readSuite(file: string, env: Environment): Suite {
  return parseSuite(file, readSuiteText(file), env);
}
