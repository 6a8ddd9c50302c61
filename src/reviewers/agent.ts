import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename } from 'node:fs/promises';
import path from 'node:path';
import { createTruncationCheck } from '../llm/prompt-truncation.ts';
import { type ModelName, parseModel } from '../options/model.ts';
import type { ReviewOptions } from '../options/review-options.ts';
import { buildAgentEnvironment, buildInstallerEnvironment, findOnPath } from '../process/environment.ts';
import { ReviewFailure } from '../records/reasons.ts';
import { getErrorMessage } from '../util/errors.ts';
import type { Environment, Host } from '../util/host.ts';
import { tryParseJson } from '../util/json.ts';
import type { Reviewer, ReviewerDescriptor, ReviewRequest } from './reviewer.ts';
import {
  getExitFailure,
  type Program,
  type ProgramResult,
  removeDirectory,
  runAndRecord,
  runInWorkspace,
  type Workspace,
  withWorkspace,
} from './run-program.ts';

const INSTALL_TIMEOUT_SECONDS = 300;
const VERSION_TIMEOUT_SECONDS = 30;
const NPM_FLAGS = ['--ignore-scripts', '--include=optional', '--bin-links', '--no-global', '--no-save', '--no-audit'];

type Command = readonly [string, ...string[]];

export interface PinnedPackage {
  name: string;
  package: string;
  version: string;
  /** A script in the package to start with Node, where its `bin` would need an install script. */
  launcher?: string;
}

interface InstalledProgram {
  command: Command;
  version: string;
}

/** Runs a program before the review, with a separate timeout. Throws `reviewer_unavailable` if it fails. */
async function runSetupStep(
  stepName: string,
  timeoutSeconds: number,
  program: Program,
  workspace: Workspace,
  host: Host,
): Promise<void> {
  const timeoutSignal = AbortSignal.timeout(timeoutSeconds * 1000);
  let failure: string | undefined;
  try {
    failure = getExitFailure(stepName, await runInWorkspace(program, workspace, timeoutSignal, host))?.message;
  } catch (error) {
    host.signal.throwIfAborted();
    failure = timeoutSignal.aborted
      ? `${stepName} timed out after ${timeoutSeconds} s.`
      : `${stepName} failed. ${getErrorMessage(error)}`;
  }
  if (failure) throw new ReviewFailure('reviewer_unavailable', failure);
}

async function detectVersion(
  name: string,
  command: Command,
  passedVariables: readonly string[],
  host: Host,
): Promise<InstalledProgram> {
  const lines: string[] = [];
  await withWorkspace(host, null, (workspace) => {
    const env = buildAgentEnvironment(host.env, passedVariables, workspace.homeDirectory);
    const program: Program = { command: [...command, '--version'], env, onStdout: (line) => void lines.push(line) };
    return runSetupStep(`\`${name} --version\``, VERSION_TIMEOUT_SECONDS, program, workspace, host);
  });
  const version = /\d+\.\d+[\w.+-]*/.exec(lines.join(' '))?.[0] ?? lines[0]?.trim();
  if (!version) throw new ReviewFailure('reviewer_unavailable', `\`${name} --version\` printed nothing.`);
  return { command, version };
}

function getPackageCommand(directory: string, { name, package: packageName, launcher }: PinnedPackage): Command {
  const modulesDirectory = path.join(directory, 'node_modules');
  return launcher
    ? [process.execPath, path.join(modulesDirectory, packageName, launcher)]
    : [path.join(modulesDirectory, '.bin', name)];
}

/** npm treats the staging directory as the project, so it reads the user's .npmrc and never the repository's. */
async function installPackage(pinnedPackage: PinnedPackage, directory: string, host: Host): Promise<void> {
  const spec = `${pinnedPackage.package}@${pinnedPackage.version}`;
  host.notify(`Installing ${spec}.`);
  await mkdir(path.dirname(directory), { recursive: true });
  const stagingDirectory = await mkdtemp(`${directory}-draft-`);
  try {
    const command: Command = ['npm', 'install', '--prefix', stagingDirectory, ...NPM_FLAGS, '--loglevel=error', spec];
    const program = { command, env: buildInstallerEnvironment(host.env) };
    await withWorkspace(host, null, (workspace) =>
      runSetupStep(
        `\`npm install ${spec}\``,
        INSTALL_TIMEOUT_SECONDS,
        program,
        { ...workspace, cwd: stagingDirectory },
        host,
      ),
    );
    // A concurrent process may have installed the same package.
    await rename(stagingDirectory, directory).catch((error: unknown) => {
      if (!existsSync(directory)) throw error;
    });
  } finally {
    await removeDirectory(stagingDirectory, host);
  }
}

/** Deduplicates concurrent installs, by target directory. */
const pendingInstalls = new Map<string, Promise<void>>();

/** Installs the package atomically into the cache directory if it is missing, and returns its directory. */
export async function ensureInstalled(pinnedPackage: PinnedPackage, host: Host): Promise<string> {
  const directoryName = [pinnedPackage.name, pinnedPackage.version, process.platform, process.arch].join('-');
  const directory = path.resolve(host.cacheDirectory, directoryName);
  if (!existsSync(directory)) {
    const pendingInstall =
      pendingInstalls.get(directory) ??
      installPackage(pinnedPackage, directory, host).finally(() => pendingInstalls.delete(directory));
    pendingInstalls.set(directory, pendingInstall);
    await pendingInstall;
  }
  return directory;
}

async function resolvePinnedProgram(pinnedPackage: PinnedPackage, host: Host): Promise<InstalledProgram> {
  const directory = await ensureInstalled(pinnedPackage, host);
  try {
    return await detectVersion(pinnedPackage.name, getPackageCommand(directory, pinnedPackage), [], host);
  } catch (error) {
    // npm exits with 0 even if the optional dependency with the binary is missing, so force a reinstall.
    if (!host.signal.aborted) await removeDirectory(directory, host);
    throw error;
  }
}

/** Looks up a bare name on PATH. Resolves a path against this process's working directory, not the program's. */
async function resolveExecutable(
  executable: string,
  passedVariables: readonly string[],
  host: Host,
): Promise<InstalledProgram> {
  const file = path.basename(executable) === executable ? findOnPath(executable, host.env) : path.resolve(executable);
  if (!file) throw new ReviewFailure('reviewer_unavailable', `There is no program named ${executable} on the PATH.`);
  return detectVersion(executable, [file], passedVariables, host);
}

/** An upper bound on the system prompt and tool definitions that an agent CLI adds. */
const MAX_AGENT_PROMPT_BYTES = 64_000;

interface Invocation {
  args: string[];
  env: Environment;
  input: string;
  /** Receives each stdout line, parsed as JSON. Returning a failure terminates the program and fails the part. */
  onEvent: (event: unknown) => ReviewFailure | undefined;
}

/** An adapter's inputs for one part of a change. */
export interface AgentContext {
  options: ReviewOptions;
  model: ModelName;
  /** Without a trailing slash. */
  baseUrl: string | undefined;
  request: ReviewRequest;
  workspace: Workspace;
  run(invocation: Invocation): Promise<ProgramResult>;
  /** Takes the input tokens of one model request, including cached ones, for the truncation check. */
  recordPromptTokens(tokenCount: number | null): void;
}

interface AgentDefinition extends Pick<ReviewerDescriptor, 'supportsTree' | 'providers'> {
  pinnedPackage: PinnedPackage;
  /** The flags, environment and configuration that can alter an answer. */
  fixedSettings: Record<string, unknown>;
  /** Further settings that can alter an answer, and that depend on the credentials. */
  getCredentialSettings?: (options: ReviewOptions) => Record<string, unknown>;
  /** Runs the CLI through `agent.run` and returns the raw answer. */
  reviewPart(agent: AgentContext): Promise<string>;
}

async function createAgentReviewer(definition: AgentDefinition, options: ReviewOptions, host: Host): Promise<Reviewer> {
  const { executable, 'pass-env': passedVariables } = options;
  const model = parseModel(options.model ?? '');
  const baseUrl = options['base-url']?.replace(/\/+$/, '');
  // A provider's own service rejects an overflow with an error.
  const assertNotTruncated = options['base-url'] ? createTruncationCheck() : null;
  const { command, version } = await (executable
    ? resolveExecutable(executable, passedVariables, host)
    : resolvePinnedProgram(definition.pinnedPackage, host));

  function runCli({ args, env, input, onEvent }: Invocation, request: ReviewRequest, workspace: Workspace) {
    const controller = new AbortController();
    const program: Program = {
      command: [...command, ...args],
      env: { ...buildAgentEnvironment(host.env, passedVariables, workspace.homeDirectory), ...env },
      input,
      onStdout(line) {
        const failure = onEvent(tryParseJson(line));
        if (failure) controller.abort(failure);
      },
    };
    const signal = AbortSignal.any([request.signal, controller.signal]);
    return runAndRecord(program, workspace, { ...request, signal }, host);
  }

  async function runAgent(request: ReviewRequest): Promise<{ answer: string; tokenCount: number | null }> {
    let tokenCount: number | null = null;
    const recordPromptTokens = (count: number | null): void => {
      tokenCount = count;
    };
    const answer = await withWorkspace(host, request.tree, (workspace) => {
      const run = (invocation: Invocation) => runCli(invocation, request, workspace);
      return definition.reviewPart({ options, model, baseUrl, request, workspace, run, recordPromptTokens });
    });
    return { answer, tokenCount };
  }

  async function reviewPart(request: ReviewRequest): Promise<string> {
    // Buffered until the truncation check passes, because drafts from a truncated prompt must not prevent the split.
    const drafts: Parameters<ReviewRequest['recordDraft']>[] = [];
    const flushDrafts = (): void => {
      for (const draft of drafts) request.recordDraft(...draft);
    };
    const { answer, tokenCount } = await runAgent({
      ...request,
      recordDraft: (...draft) => void drafts.push(draft),
    }).catch((error: unknown) => {
      flushDrafts();
      throw error;
    });
    const sendProbe = async (padding: string): Promise<number | null> =>
      (await runAgent({ ...request, change: request.change + padding, recordDraft() {} })).tokenCount;
    const promptText = request.instructions + request.change;
    await assertNotTruncated?.(
      { promptText, tokenCount, overheadBytes: MAX_AGENT_PROMPT_BYTES, sendProbe },
      request.recorder,
    );
    flushDrafts();
    return answer;
  }

  return { cliVersion: version, review: reviewPart };
}

/** Adds what all agent CLIs share: installation, a temporary home, an allow-listed environment and output logging. */
export function defineAgentReviewer(definition: AgentDefinition): ReviewerDescriptor {
  const { pinnedPackage, fixedSettings, supportsTree, providers } = definition;
  return {
    name: pinnedPackage.name,
    exclusiveOptions: ['executable'],
    supportsTree,
    providers,
    getFixedSettings: (options) => ({
      ...fixedSettings,
      ...definition.getCredentialSettings?.(options),
      ...(!options.executable && { version: pinnedPackage.version }),
    }),
    create: (options, host) => createAgentReviewer(definition, options, host),
  };
}
