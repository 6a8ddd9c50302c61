// Determines whether commits have been pushed, from a checkout's remote-tracking refs or from the remote itself.
import { mkdtempSync, rmSync } from 'node:fs';
import path from 'node:path';
import type { Host } from '../util/host.ts';
import { REMOTE_NAME, RemoteClient, type RemoteConnection } from './remotes.ts';
import { buildUserEnvironment, runGit, splitOutputLines } from './run-git.ts';

const REMOTE_TIMEOUT_MS = 60_000;

async function listRevisions(cwd: string, revisions: readonly string[], flags: string[], { env, signal }: Host) {
  const options = { env: buildUserEnvironment(env), signal, cwd, input: `${revisions.join('\n')}\n` };
  const { code, stdout } = await runGit(['rev-list', '--ignore-missing', '--stdin', ...flags], options);
  return code === 0 ? splitOutputLines(stdout) : null;
}

/** Those of `commits` that the repository at `cwd` contains. */
export async function findLocalCommits(cwd: string, commits: readonly string[], host: Host): Promise<string[]> {
  return (await listRevisions(cwd, commits, ['--no-walk'], host)) ?? [];
}

/** Those of `localCommits` that are reachable from `tips`, or from a remote-tracking branch of `remoteNames`. */
export async function findReachableCommits(
  cwd: string,
  localCommits: readonly string[],
  { remoteNames = [], tips = [] }: { remoteNames?: readonly string[]; tips?: readonly string[] },
  host: Host,
): Promise<string[]> {
  if (localCommits.length === 0) return [];
  const revisions = [...localCommits, ...tips.map((tip) => `^${tip}`)];
  const flags = ['--not', ...remoteNames.map((name) => `--remotes=${name}`)];
  const unreachable = new Set((await listRevisions(cwd, revisions, flags, host)) ?? localCommits);
  return localCommits.filter((commit) => !unreachable.has(commit));
}

/** Returns the object ids of the remote's refs, or none if the remote cannot be read. */
async function listRemoteTips(client: RemoteClient): Promise<string[]> {
  const { code, stdout } = await client.runNetworkCommand(['ls-remote', REMOTE_NAME]);
  return code === 0 ? splitOutputLines(stdout).map((line) => line.slice(0, line.indexOf('\t'))) : [];
}

/** Those of `commits` that the remote serves. A fetch fails at the first missing commit, and its error names it. */
async function findServedCommits(client: RemoteClient, commits: readonly string[]): Promise<string[]> {
  const remaining = new Set(commits);
  while (remaining.size > 0) {
    const args = ['fetch', '--quiet', '--no-tags', '--depth=1', '--filter=tree:0', '--stdin', REMOTE_NAME];
    const { code, stderr } = await client.runNetworkCommand(args, `${[...remaining].join('\n')}\n`);
    if (code === 0) break;
    if (!remaining.delete(/not our ref (\w+)/.exec(stderr)?.[1] ?? '')) return [];
  }
  return [...remaining];
}

/**
 * Those of `commits` that the remote of `connection` has. `localCommits`, which the working directory's repository
 * contains, are compared with the remote's refs in one request. A remote that cannot be read has none.
 */
export async function findCommitsOnRemote(
  connection: RemoteConnection,
  commits: readonly string[],
  localCommits: ReadonlySet<string>,
  host: Host,
): Promise<string[]> {
  const directory = mkdtempSync(path.join(host.temporaryDirectory, 'reviewset-probe-'));
  const signal = AbortSignal.any([host.signal, AbortSignal.timeout(REMOTE_TIMEOUT_MS)]);
  // The repository is empty, so that the requests disclose nothing but commit ids.
  const client = new RemoteClient(directory, connection, { ...host, signal });
  const found: string[] = [];
  try {
    await client.initRepository(commits[0]?.length === 64 ? 'sha256' : 'sha1');
    const tips = await listRemoteTips(client);
    if (tips.length === 0) return [];
    const local = commits.filter((commit) => localCommits.has(commit));
    found.push(...(await findReachableCommits('.', local, { tips }, host)));
    const otherCommits = commits.filter((commit) => !localCommits.has(commit));
    found.push(...(await findServedCommits(client, otherCommits)));
  } catch (error) {
    if (host.signal.aborted || !signal.aborted) throw error;
  } finally {
    rmSync(directory, { recursive: true, force: true });
  }
  return found;
}
