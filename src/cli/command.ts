import type { OptionTable, OptionValues } from '../options/option.ts';
import type { Environment, Host } from '../util/host.ts';

export interface Invocation<Table extends OptionTable> {
  /** Already validated against `CliCommand.operands`. */
  operands: string[];
  flags: OptionValues<Table>;
  dataset: string;
  host: Host;
}

export interface CommandResult {
  /** Printed under --json. */
  json: unknown;
  /** Printed without --json, after control characters are removed. */
  text: () => string;
  /** Sets exit code 1 (failed or partial). For invalid input, throw an InputError instead. */
  failed?: boolean;
}

export interface CliCommand<Table extends OptionTable = OptionTable> {
  /** Names of the positional arguments. `[NAME]` is optional, and `NAME...` takes the rest. */
  operands: readonly string[];
  flags: Table;
  /** Set if the command shuts down gracefully when `host.signal` aborts. Otherwise a signal terminates it. */
  handlesSignals?: true;
  /** Set if the command keeps data for every run in memory. See `limitHeapGrowth`. */
  retainsAllRuns?: true;
  run(invocation: Invocation<Table>): Promise<CommandResult>;
}

/** Infers the type of `flags` for `run`. */
export function defineCommand<Table extends OptionTable>(command: CliCommand<Table>): CliCommand<Table> {
  return command;
}

export const getGitHubToken = (env: Environment): string | null => (env.GITHUB_TOKEN || env.GH_TOKEN)?.trim() || null;
