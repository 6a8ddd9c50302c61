// Reads saved `gh api` output. Objects are recognized by their fields, so file names and nesting do not matter.
import { readFileSync, statSync } from 'node:fs';
import path from 'node:path';
import { listVisiblePaths, MIB } from '../../dataset/index.ts';
import { getErrorMessage, InputError } from '../../util/errors.ts';
import { getStringAt } from '../../util/json.ts';
import { formatCount } from '../../util/text.ts';
import type { JsonObject } from '../importer.ts';
import { type DumpObject, parseDumpObject } from './dump-objects.ts';
import type { PullRequestHistory } from './pull-request-history.ts';

const MAX_FILE_MIB = 256;
const MAX_NESTING_DEPTH = 12;

function listFiles(location: string, depth = 0): string[] {
  const stats = statSync(location, { throwIfNoEntry: false });
  if (!stats) throw new InputError(`There is no file or directory at ${location}. Check \`from\`.`);
  if (!stats.isDirectory()) return stats.isFile() ? [location] : [];
  return depth < MAX_NESTING_DEPTH ? listVisiblePaths(location).flatMap((entry) => listFiles(entry, depth + 1)) : [];
}

/** Windows PowerShell redirects output as UTF-16. Returns null for a file that is not meant as JSON. */
function readJsonText(file: string): string | null {
  if (statSync(file).size > MAX_FILE_MIB * MIB) throw new InputError(`it is larger than ${MAX_FILE_MIB} MiB`);
  const bytes = readFileSync(file);
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)] ?? 'utf-8';
  const startsAsJson = /^\s*(\[\s*[[\]{]|\{\s*")/.test(new TextDecoder(encoding).decode(bytes.subarray(0, 1024)));
  if (!startsAsJson && !/^\.(nd)?jsonl?$/i.test(path.extname(file))) return null;
  return new TextDecoder(encoding, { fatal: true }).decode(bytes);
}

/** Parses concatenated JSON values, which `gh api --paginate` and `--jq` print. */
export function parseJsonSequence(text: string): unknown[] {
  const values: unknown[] = [];
  let [start, depth, isInString] = [0, 0, false];
  for (const { index, 0: token } of text.matchAll(/\\.|["[\]{}]/g)) {
    if (token === '"') isInString = !isInString;
    if (isInString || !'[]{}'.includes(token)) continue;
    depth += token === '[' || token === '{' ? 1 : -1;
    if (depth > 0) continue;
    values.push(JSON.parse(text.slice(start, index + 1)));
    start = index + 1;
  }
  if (values.length === 0 || text.slice(start).trim()) values.push(JSON.parse(text.slice(start)));
  return values;
}

function* findObjects(value: unknown, depth = 0): Generator<DumpObject> {
  if (typeof value !== 'object' || value === null || depth > MAX_NESTING_DEPTH) return;
  const apiError = getStringAt(value, 'documentation_url') && getStringAt(value, 'message');
  if (apiError) throw new InputError(`it contains the GitHub API error ${JSON.stringify(apiError)}`);
  const parsed = Array.isArray(value) ? null : parseDumpObject(value as JsonObject);
  if (parsed) yield parsed;
  if (parsed && parsed.kind !== 'pullRequest') return;
  for (const child of Object.values(value)) {
    for (const found of findObjects(child, depth + 1))
      yield { ...found, address: found.address ?? parsed?.address ?? null };
  }
}

function readObjects(file: string): DumpObject[] | null {
  try {
    const text = readJsonText(file);
    if (text === null) return null;
    const values = parseJsonSequence(text);
    const objects = [...findObjects(values)];
    if (objects.length === 0 && values.flat(2).length > 0) return null;
    // `gh pr view --json reviews,comments` gives a URL for the comments only.
    const addresses = new Map(objects.flatMap(({ address }) => (address ? [[address.url, address] as const] : [])));
    const [onlyAddress = null] = addresses.size === 1 ? addresses.values() : [];
    return objects.map((found) => ({ ...found, address: found.address ?? onlyAddress }));
  } catch (error) {
    throw new InputError(
      `${file} is malformed: ${getErrorMessage(error)}. Nothing was imported. Save the file again, or remove it.`,
    );
  }
}

/** Of the copies of one post, keeps the one that was edited last. */
function deduplicatePosts<Post extends { id: number | string; html_url: string | null; updated_at?: string }>(
  posts: Post[],
): Post[] {
  const sorted = posts.toSorted((a, b) => (a.updated_at ?? '').localeCompare(b.updated_at ?? ''));
  return [...new Map(sorted.map((post) => [post.id, post])).values()];
}

/** Validates every file before it returns, so that a malformed one prevents the whole import. */
export function readDump(directory: string, notify: (message: string) => void): PullRequestHistory[] {
  const pullRequests = new Map<string, PullRequestHistory>();
  const issueUrls = new Set<string>();
  for (const file of listFiles(directory)) {
    const objects = readObjects(file);
    if (!objects) notify(`Ignored ${file}: it has no GitHub reviews, comments or pull requests.`);
    const orphanCount = objects?.filter(({ address }) => !address).length ?? 0;
    if (orphanCount > 0)
      notify(
        `Ignored ${formatCount(orphanCount, 'review')} in ${file}: the pull request is not named. Save them with \`gh api\`.`,
      );
    for (const found of objects ?? []) {
      if (!found.address) continue;
      const key = found.address.url.toLowerCase();
      if (found.address.isIssue) issueUrls.add(key);
      const pullRequest = pullRequests.get(key) ?? {
        repository: found.address.repository,
        number: found.address.number,
        url: found.address.url,
        repositoryVisibility: null,
        author: null,
        baseSha: null,
        headSha: null,
        reviews: [],
        reviewComments: [],
        issueComments: [],
        isComplete: false,
      };
      pullRequests.set(key, pullRequest);
      if (found.kind === 'pullRequest') Object.assign(pullRequest, found.value);
      else if (found.kind === 'review') pullRequest.reviews.push(found.value);
      else if (found.kind === 'reviewComment') pullRequest.reviewComments.push(found.value);
      else pullRequest.issueComments.push(found.value);
    }
  }
  return [...pullRequests]
    .filter(([key]) => !issueUrls.has(key))
    .map(([, pullRequest]) => ({
      ...pullRequest,
      reviews: deduplicatePosts(pullRequest.reviews),
      reviewComments: deduplicatePosts(pullRequest.reviewComments),
      issueComments: deduplicatePosts(pullRequest.issueComments),
    }));
}
