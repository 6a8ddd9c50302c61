import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, statSync } from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import {
  type Alias,
  type AuthorResolver,
  computeAliasKey,
  createAuthorResolver,
  getAlias,
  parseMailmap,
  resolveAliases,
} from '../labels/aliases.ts';
import { buildRowMetadata } from '../labels/label.ts';
import { buildSupersedes } from '../labels/row-order.ts';
import { defineChoice, defineString, withDefault } from '../options/option.ts';
import { computeSha256 } from '../records/ids.ts';
import type { AliasRow, Author } from '../records/types.ts';
import { InputError } from '../util/errors.ts';
import type { Host } from '../util/host.ts';
import { readBatches, writeBatch } from './batches.ts';
import { findWorkTreeRoot } from './git-protection.ts';

export const AUTHOR_FLAGS = {
  author: defineString('NAME', "Label author. Default: git's user.name, else the name of your account."),
  'author-kind': withDefault(
    'human',
    defineChoice(['human', 'model'], 'Labels by a model count only with --model-labels, and require --author.'),
  ),
};

function readGitUserName({ env }: Host): string | undefined {
  return spawnSync('git', ['config', 'user.name'], { env, encoding: 'utf8' }).stdout?.trim();
}

function getAccountName(): string {
  try {
    return os.userInfo().username;
  } catch {
    throw new InputError("Neither git's user.name nor an account name is available. Set --author.");
  }
}

/** The author of triage.ndjson rows that have none. Falls back to a dataset id, as account names such as `root` are shared. */
export function getImplicitAuthorName(dataset: string, host: Host): string {
  return readGitUserName(host) || `dataset-${computeSha256(`${os.hostname()} ${path.resolve(dataset)}`).slice(0, 7)}`;
}

export function resolveAuthorFlags(
  flags: { author: string | null; 'author-kind'?: Author['kind'] },
  host: Host,
): Author {
  const { author, 'author-kind': kind = 'human' } = flags;
  if (kind === 'model' && author === null) throw new InputError('Name the model with --author.');
  return { id: author ?? (readGitUserName(host) || getAccountName()), kind };
}

/** Reads the .mailmap of `dataset` and that of the work tree around it, or else around the current directory. */
function readMailmapAliases(dataset: string): Alias[] {
  const workTree = findWorkTreeRoot(path.dirname(path.resolve(dataset))) ?? findWorkTreeRoot(process.cwd());
  const files = [dataset, workTree].flatMap((directory) => (directory ? path.join(directory, '.mailmap') : []));
  // Like git, this accepts bytes that are not UTF-8: one such name must not stop every command.
  const texts = files
    .filter((file) => existsSync(file) && statSync(file).isFile())
    .map((file) => readFileSync(file, 'utf8'));
  return parseMailmap(texts.join('\n'));
}

export function readAliases(dataset: string): Alias[] {
  return resolveAliases(readBatches(dataset, 'aliases'), readMailmapAliases(dataset));
}

export const readAuthorResolver = (dataset: string): AuthorResolver => createAuthorResolver(readAliases(dataset));

/** Stores that `alias` is another name of `author`, or with `withdrawn` that it is not. */
export function writeAlias(dataset: string, alias: string, author: Author, withdrawn = false): AliasRow {
  const key = computeAliasKey({ alias, canonicalName: author.id });
  const history = readBatches(dataset, 'aliases').filter((row) => computeAliasKey(getAlias(row)) === key);
  const row = { ...buildRowMetadata(author), alias, ...(withdrawn && { withdrawn }), ...buildSupersedes(history) };
  writeBatch(dataset, 'aliases', [row]);
  return row;
}
