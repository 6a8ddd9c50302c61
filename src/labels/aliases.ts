import type { AliasRow, Author, TriageRow } from '../records/types.ts';
import { groupBy } from '../util/collections.ts';
import { CANONICAL_NAME, getAuthorKey, getLatestRowPerAuthor, type ResolvedAuthor } from './label.ts';
import { sortRows } from './row-order.ts';

// Resolves several names of one person to one author, such as git's user.name and a GitHub login.

export interface Alias {
  alias: string;
  canonicalName: string;
}

/** Returns `author` with the canonical name that `getAuthorKey` compares. `id` is unchanged. */
export type AuthorResolver = (author: Author) => ResolvedAuthor;

/** Ends the author name that `sync` gives to the lines of triage.ndjson that have none. */
export const IMPLICIT_AUTHOR_SUFFIX = ' (triage.ndjson)';

export const getAlias = ({ alias, author }: AliasRow): Alias => ({ alias, canonicalName: author.id });

/** Identifies the unordered pair of names. */
export function computeAliasKey({ alias, canonicalName }: Alias): string {
  return JSON.stringify([alias.toLowerCase(), canonicalName.toLowerCase()].sort());
}

/** The aliases in effect. For each pair of names, the latest of `rows` overrides `mailmapAliases`. */
export function resolveAliases(rows: readonly AliasRow[], mailmapAliases: readonly Alias[]): Alias[] {
  const aliases = new Map(mailmapAliases.map((alias) => [computeAliasKey(alias), alias]));
  for (const [key, history] of groupBy(rows, (row) => computeAliasKey(getAlias(row)))) {
    const latest = sortRows(history).at(-1) as AliasRow;
    if (latest.withdrawn) aliases.delete(key);
    else aliases.set(key, getAlias(latest));
  }
  return [...aliases.keys()].sort().map((key) => aliases.get(key) as Alias);
}

/** Union-find over the names, so chains and cycles of aliases give one author. Models have no aliases. */
export function createAuthorResolver(aliases: readonly Alias[]): AuthorResolver {
  const parents = new Map<string, string>();
  const findRoot = (name: string): string => {
    let root = name;
    for (let parent = parents.get(root.toLowerCase()); parent; parent = parents.get(root.toLowerCase())) root = parent;
    return root;
  };
  for (const { alias, canonicalName } of aliases) {
    const [child, parent] = [findRoot(alias).toLowerCase(), findRoot(canonicalName)];
    if (child !== parent.toLowerCase()) parents.set(child, parent);
  }
  return (author) => {
    const isAlias = author.kind === 'human' && parents.has(author.id.toLowerCase());
    if (!isAlias && !(CANONICAL_NAME in author)) return author;
    return { ...author, [CANONICAL_NAME]: findRoot(author.id) };
  };
}

/** Replaces `author` in each of `rows`, in place. */
export function resolveRowAuthors<Row extends { author?: Author }>(rows: Row[], resolveAuthor: AuthorResolver): Row[] {
  for (const row of rows) if (row.author) row.author = resolveAuthor(row.author);
  return rows;
}

/** "Jane Doe" gives janedoe, doejane, jdoe, janed and jane. */
function listLikelyLogins(name: string): string[] {
  const words =
    name
      .normalize('NFKD')
      .replace(/\p{M}/gu, '')
      .toLowerCase()
      .match(/\p{L}+/gu) ?? [];
  const [first = '', last = ''] = [words[0], words.at(-1)];
  const logins = [words.join(''), first + last, last + first, first.charAt(0) + last, first + last.charAt(0), first];
  return words.length > 1 ? logins : words;
}

function isSimilarName(a: string, b: string): boolean {
  const [loginsA, loginsB] = [listLikelyLogins(a), listLikelyLogins(b)];
  return loginsA.some((login) => login === loginsB[0]) || loginsB.some((login) => login === loginsA[0]);
}

const isReply = ({ source }: TriageRow): boolean => /^https?:/.test(source ?? '');

/**
 * Names in `rows` that may also be `author`, most likely first: similar names, then logins that only ever replied
 * and contradict `author`. The latter are omitted once a reply counts as `author`'s.
 */
export function suggestAliases(author: Author, rows: readonly TriageRow[]): string[] {
  const ownKey = getAuthorKey({ author });
  const humanRows = rows.filter(
    (row) => row.author?.kind === 'human' && !row.author.id.endsWith(IMPLICIT_AUTHOR_SUFFIX),
  );
  const rowsByAuthor = groupBy(humanRows, getAuthorKey);
  const ownRows = rowsByAuthor.get(ownKey) ?? [];
  rowsByAuthor.delete(ownKey);
  const ownRowsByFinding = groupBy(ownRows.some(isReply) ? [] : ownRows, (row) => row.findingId);
  const contradictsAuthor = ({ findingId, validity }: TriageRow): boolean => {
    const [ownRow] = getLatestRowPerAuthor(sortRows(ownRowsByFinding.get(findingId) ?? []), 'validity');
    return Boolean(ownRow && validity && ownRow.validity !== validity);
  };
  const candidates = Array.from(rowsByAuthor.values(), (authorRows) => ({
    name: String(authorRows[0]?.author?.id),
    authorRows,
  }));
  const similar = candidates.filter(({ name }) => isSimilarName(name, author.id));
  const contradicting = candidates.filter(
    ({ authorRows }) => authorRows.every(isReply) && authorRows.some(contradictsAuthor),
  );
  return [...new Set([...similar, ...contradicting].map(({ name }) => name))];
}

const GITHUB_NOREPLY_ADDRESS = /^(?:\d+\+)?([^@+]+)@users\.noreply\./i;

/** The up to two `Name <email>` pairs of a line. Either part may be empty. */
function parseIdentities(line: string): { name: string; email: string }[] {
  if (line.trimStart().startsWith('#')) return [];
  return line
    .split('>')
    .slice(0, -1)
    .slice(0, 2)
    .map((identity) => identity.split('<'))
    .flatMap(([name = '', email]) =>
      email === undefined || name.trim().startsWith('#') ? [] : { name: name.trim(), email: email.trim() },
    );
}

/**
 * The aliases in a gitmailmap(5) file. Rows have no email, so git cannot do this lookup. A commit name, an email and
 * the login in a GitHub noreply address are each an alias of the proper name, unless they match several people.
 */
export function parseMailmap(text: string): Alias[] {
  const entries = text.split('\n').map(parseIdentities);
  const namesByEmail = new Map(
    entries.flatMap(([proper]) => (proper?.name && proper.email ? [[proper.email.toLowerCase(), proper.name]] : [])),
  );
  const aliases = entries.flatMap(([proper, commit]) => {
    const canonicalName = proper && (proper.name || namesByEmail.get(proper.email.toLowerCase()) || proper.email);
    if (!proper || !canonicalName) return [];
    const emails = [proper.email, commit?.email ?? ''];
    const logins = emails.map((email) => GITHUB_NOREPLY_ADDRESS.exec(email)?.[1]);
    return [canonicalName, commit?.name, ...emails, ...logins].flatMap((alias) =>
      alias ? { alias, canonicalName } : [],
    );
  });
  return [...groupBy(aliases, ({ alias }) => alias.toLowerCase())].flatMap(([alias, candidates]) => {
    const canonicalNames = new Set(candidates.map(({ canonicalName }) => canonicalName.toLowerCase()));
    if (canonicalNames.size > 1) canonicalNames.delete(alias);
    const match = candidates.find(({ canonicalName }) => canonicalNames.has(canonicalName.toLowerCase()));
    return match && canonicalNames.size === 1 && !canonicalNames.has(alias) ? match : [];
  });
}
