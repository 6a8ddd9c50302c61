import { existsSync, readdirSync, rmSync } from 'node:fs';
import path from 'node:path';
import {
  MISSING_REF_ERROR,
  OBJECT_FORMAT_ERROR,
  REMOTE_NAME,
  RemoteClient,
  type RemoteConnection,
  removeUrlCredentials,
} from '../git/remotes.ts';
import { buildUserEnvironment, readBlobs, readObjectSizes, runGit } from '../git/run-git.ts';
import type { Host } from '../util/host.ts';

export interface BranchLocation extends RemoteConnection {
  branch: string;
}

export interface BranchFile {
  path: string;
  objectId: string;
  /** False for a symbolic link or a submodule. */
  isRegularFile: boolean;
}

/** The remote rejected a push, or could not be reached. The message is git's output. */
export class PushError extends Error {}

const TIP_REF = 'refs/reviewset/tip';
const IMPORT_REF = 'refs/reviewset/draft';

/** Reads and extends a remote branch, through a bare repository in `storeDirectory`. */
export class DataBranch {
  readonly location: BranchLocation;
  readonly #client: RemoteClient;
  readonly #host: Host;

  constructor(storeDirectory: string, location: BranchLocation, host: Host) {
    this.location = location;
    this.#client = new RemoteClient(storeDirectory, location, host);
    this.#host = host;
  }

  /**
   * Returns git's output on failure, or null. A SHA-256 remote rejects a SHA-1 repository before anything is
   * transferred, so the repository is then recreated as SHA-256 for the next attempt.
   */
  async #runTransfer(args: string[]): Promise<string | null> {
    const { code, stdout, stderr } = await this.#client.runNetworkCommand(args);
    if (code === 0) return null;
    const errorOutput = removeUrlCredentials(`${stderr}${stdout}`.replace(/^hint:.*\n/gm, '').trim());
    if (OBJECT_FORMAT_ERROR.test(errorOutput)) {
      rmSync(this.#client.directory, { recursive: true, force: true });
      await this.#client.initRepository('sha256');
    }
    return errorOutput;
  }

  /** Removes the lock files that a killed git left. The caller must hold the sync lock. */
  removeStaleLocks(): void {
    const { directory } = this.#client;
    for (const name of readdirSync(directory, { recursive: true, encoding: 'utf8' })) {
      if (name.endsWith('.lock')) rmSync(path.join(directory, name), { force: true });
    }
  }

  /** Returns the branch's tip, or null if the branch does not exist. */
  async fetchTip(): Promise<string | null> {
    const { url, branch } = this.location;
    const exists = ['HEAD', 'objects', 'refs'].every((name) => existsSync(path.join(this.#client.directory, name)));
    if (!exists) await this.#client.initRepository('sha1');
    const args = ['fetch', '--quiet', '--no-tags', REMOTE_NAME, `+refs/heads/${branch}:${TIP_REF}`];
    let errorOutput = await this.#runTransfer(args);
    if (OBJECT_FORMAT_ERROR.test(errorOutput ?? '')) errorOutput = await this.#runTransfer(args);
    if (errorOutput === null) return (await this.#client.runLocalCommand(['rev-parse', TIP_REF])).trim();
    if (MISSING_REF_ERROR.test(errorOutput)) return null;
    throw new Error(
      `git could not read ${removeUrlCredentials(url)}. Check the URL and your credentials.\n${errorOutput}`,
    );
  }

  /** Fast-forwards the remote branch to `commit`, or throws a PushError. */
  async pushCommit(commit: string): Promise<void> {
    const refspec = `${commit}:refs/heads/${this.location.branch}`;
    const errorOutput = await this.#runTransfer(['push', '--quiet', REMOTE_NAME, refspec]);
    if (errorOutput !== null) throw new PushError(errorOutput);
  }

  /** Returns the push URL after the user's `insteadOf` and `pushInsteadOf` rules. */
  async resolvePushUrl(): Promise<string> {
    const remotes = await this.#client.runLocalCommand(['remote', '--verbose']);
    return new RegExp(`^${REMOTE_NAME}\\t(.*) \\(push\\)`, 'm').exec(remotes)?.[1] ?? this.location.url;
  }

  async listFiles(commit: string): Promise<BranchFile[]> {
    const listing = await this.#client.runLocalCommand(['ls-tree', '-r', '-z', commit]);
    return Array.from(listing.matchAll(/(\d+) \w+ (\w+)\t([^\0]+)/g), ([, mode = '', objectId = '', file = '']) => ({
      path: file,
      objectId,
      isRegularFile: mode.startsWith('100'),
    }));
  }

  /** Every path that `commit` or one of its ancestors deleted. */
  async listRemovedPaths(commit: string): Promise<string[]> {
    const flags = ['--format=', '--no-show-signature', '--name-only', '-z', '--no-renames', '--diff-filter=D'];
    return (await this.#client.runLocalCommand(['log', ...flags, commit])).split('\0');
  }

  async isDescendant(commit: string, ancestor: string): Promise<boolean> {
    return (await runGit(['merge-base', '--is-ancestor', ancestor, commit], this.#client.getOptions())).code === 0;
  }

  readBlobSizes(objectIds: readonly string[]): Promise<Map<string, number>> {
    return readObjectSizes(objectIds, this.#client.getOptions());
  }

  readBlobs(objectIds: readonly string[]): Promise<Map<string, Buffer>> {
    return readBlobs(objectIds, this.#client.getOptions());
  }

  /** Creates a commit that adds or replaces `files`, whose paths must need no quoting. Honours `commit.gpgsign`. */
  async createCommit(parent: string | null, message: string, files: Iterable<[string, Buffer]>): Promise<string> {
    const formatData = (bytes: Buffer): (string | Buffer)[] => [`data ${bytes.length}\n`, bytes, '\n'];
    const committer = (await this.#client.runLocalCommand(['var', 'GIT_COMMITTER_IDENT'])).trim();
    const script = [`commit ${IMPORT_REF}\nmark :1\ncommitter ${committer}\n`, ...formatData(Buffer.from(message))];
    if (parent) script.push(`from ${parent}\n`);
    for (const [file, content] of files) script.push(`M 100644 inline ${file}\n`, ...formatData(content));
    // `reset` leaves no ref to update, so that concurrent processes do not contend for its lock.
    script.push(`\nget-mark :1\nreset ${IMPORT_REF}\n`);
    const input = Buffer.concat(script.map((chunk) => (typeof chunk === 'string' ? Buffer.from(chunk) : chunk)));
    const unsignedCommit = (await this.#client.runLocalCommand(['fast-import', '--quiet'], input)).trim();
    const [, gpgSign = ''] = this.location.settings.findLast(([key]) => key === 'commit.gpgsign') ?? [];
    if (!/^(true|yes|on|1)$/i.test(gpgSign)) return unsignedCommit;
    const args = ['commit-tree', '--gpg-sign', ...(parent ? ['-p', parent] : []), `${unsignedCommit}^{tree}`];
    return (await this.#client.runLocalCommand(args, message)).trim();
  }

  /**
   * Fast-forwards HEAD and the index of `cloneDirectory` to `commit`, whose files it already has. Otherwise git would
   * see them as untracked and refuse to pull. Changes no file, and skips a clone that has commits of its own.
   */
  async advanceClone(cloneDirectory: string, commit: string): Promise<void> {
    const options = { env: buildUserEnvironment(this.#host.env), signal: this.#host.signal, cwd: cloneDirectory };
    const commands = [
      ['fetch', '--quiet', '--no-tags', '--', this.#client.directory, commit],
      ['merge-base', '--is-ancestor', 'HEAD', commit],
      ['reset', '--quiet', '--mixed', commit],
    ];
    for (const args of commands) if ((await runGit(args, options)).code !== 0) return;
  }
}
