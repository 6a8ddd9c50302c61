import { existsSync } from 'node:fs';
import os from 'node:os';
import {
  DEFAULT_DATASET,
  findDefaultDataset,
  findWorkTreeRoot,
  openDataset,
  runWithDamageWarnings,
} from '../dataset/index.ts';
import { formatSuggestion, parseOptions } from '../options/option.ts';
import { type Cancellation, watchSignals } from '../process/cancellation.ts';
import { limitHeapGrowth } from '../process/heap.ts';
import type { DamagedRecord } from '../records/damage.ts';
import { VERSION } from '../records/generated/constants.ts';
import { formatFatalError } from '../records/reasons.ts';
import { InputError } from '../util/errors.ts';
import type { Host } from '../util/host.ts';
import { escapeWorkflowCommands } from '../util/text.ts';
import { assertOperandCount, COMMON_FLAGS, splitArguments } from './arguments.ts';
import { formatCommandHelp, formatOverview, formatUsage } from './help.ts';
import { COMMANDS } from './registry.ts';
import { getCacheDirectory } from './user-cache.ts';

const printText = (text: string): void => void process.stdout.write(`${escapeWorkflowCommands(text)}\n`);
const printNotice = (text: string): void => void process.stderr.write(`${escapeWorkflowCommands(text)}\n`);

/** Escapes `##[` and C1 control characters, which workflow logs and terminals would interpret. */
function printJson(value: unknown): void {
  const escapeCharacter = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  process.stdout.write(`${JSON.stringify(value, null, 2).replace(/#(?=#\[)|[\u007f-\u009f]/g, escapeCharacter)}\n`);
}

/** Adds `damagedRecords` to a result that is a JSON object, if any record was skipped. */
function addDamagedRecords(result: unknown, records: DamagedRecord[]): unknown {
  if (records.length === 0 || typeof result !== 'object' || Array.isArray(result)) return result;
  return { damagedRecords: records.map(({ path, kind, cause }) => ({ path, kind, cause })), ...result };
}

function createLocalHost(signal: AbortSignal): Host {
  const { env } = process;
  return {
    env,
    temporaryDirectory: os.tmpdir(),
    cacheDirectory: getCacheDirectory(env),
    signal,
    notify: printNotice,
  };
}

function createUnknownCommandError([first = '', second = '']: string[]): InputError {
  if (first.startsWith('-'))
    return new InputError('The command must be the first argument: reviewset COMMAND [options].');
  const names = Object.keys(COMMANDS);
  const subcommands = names.filter((name) => name.startsWith(`${first} `)).map((name) => name.slice(first.length + 1));
  if (subcommands.length > 0)
    return new InputError(
      `\`${first}\` requires a subcommand, one of: ${subcommands.join(', ')}.${formatSuggestion(second, subcommands)}`,
    );
  const hint = formatSuggestion(
    first,
    names.map((name) => name.replace(/ .*/, '')),
  );
  return new InputError(
    `Unknown command ${JSON.stringify(first)}.${hint || ' `reviewset --help` lists the commands.'}`,
  );
}

/** Whether `args` has only --dataset and --json. Without arguments, there must be a work tree or a default dataset. */
function selectsDefaultCommand(args: string[]): boolean {
  if (args.length === 0) return findWorkTreeRoot(process.cwd()) !== null || existsSync(DEFAULT_DATASET);
  return args.every((arg, index) => /^--(json|dataset(=.*)?)$/s.test(arg) || args[index - 1] === '--dataset');
}

async function dispatchCommand(args: string[], cancellation: Cancellation): Promise<number> {
  if (args[0] === 'help') return dispatchCommand([...args.slice(1), '--help'], cancellation);
  if (selectsDefaultCommand(args)) return dispatchCommand(['status', ...args], cancellation);
  const entry = Object.entries(COMMANDS).find(([name]) =>
    name.split(' ').every((token, index) => args[index] === token),
  );
  if (!entry) {
    if (args[0] === '--version') printText(VERSION);
    else if (args.length === 0 || args.some((arg) => ['help', '--help', '-h'].includes(arg)))
      printText(formatOverview());
    else throw createUnknownCommandError(args);
    return args.length === 0 ? 2 : 0;
  }
  const [name, { load }] = entry;
  const command = await load();
  const { operands, flagValues } = splitArguments(args.slice(name.split(' ').length), {
    ...command.flags,
    ...COMMON_FLAGS,
  });
  const { dataset, json, help } = parseOptions(COMMON_FLAGS, (flag) => flagValues.get(flag));
  if (help) {
    printText(formatCommandHelp(name, command));
    return 0;
  }
  assertOperandCount(operands, command.operands, formatUsage(name, command));
  const flags = parseOptions(command.flags, (flag) => flagValues.get(flag));
  if (!command.handlesSignals) cancellation.stopWatching();
  const invocation = {
    operands,
    flags,
    dataset: dataset ?? findDefaultDataset(),
    host: createLocalHost(cancellation.signal),
  };
  const openedDataset = openDataset(invocation.dataset);
  openedDataset.protectFromGit();
  if (command.retainsAllRuns) limitHeapGrowth(openedDataset.listRunDirectories().length);
  return runWithDamageWarnings(printNotice, async (damageLog) => {
    const result = await command.run(invocation);
    if (json) printJson(addDamagedRecords(result.json, damageLog.records));
    else printText(result.text());
    return result.failed ? 1 : 0;
  });
}

export async function main(): Promise<void> {
  // A reader such as `head` may close the pipe early.
  process.stdout.on('error', () => {});
  const cancellation = watchSignals();
  let exitCode: number;
  try {
    exitCode = await dispatchCommand(process.argv.slice(2), cancellation);
  } catch (error) {
    printNotice(`reviewset: ${formatFatalError(error)}`);
    exitCode = error instanceof InputError ? 2 : 1;
  }
  cancellation.stopWatching();
  process.exitCode = cancellation.getExitCode() ?? exitCode;
}
