import type { Option } from '../options/option.ts';
import { COMMON_FLAGS } from './arguments.ts';
import type { CliCommand } from './command.ts';
import { COMMANDS } from './registry.ts';

export function formatUsage(name: string, command: CliCommand): string {
  return ['reviewset', name, ...command.operands, '[options]'].join(' ');
}

export function formatFlagSyntax(name: string, { placeholder }: Option<unknown>): string {
  return placeholder ? `--${name} ${placeholder}` : `--${name}`;
}

export function formatOverview(): string {
  return [
    'reviewset turns AI code review into a dataset.',
    '',
    'Usage: reviewset COMMAND [options]',
    '',
    ...Object.entries(COMMANDS).map(([name, { summary }]) => `  ${name.padEnd(16)}${summary}`),
    '',
    'Add --help to a command for its options. `reviewset --version` prints the version.',
    'Exit codes: 0 completed or skipped; 1 failed or partial; 2 invalid usage or input; 130 or 143 cancelled.',
  ].join('\n');
}

export function formatCommandHelp(name: string, command: CliCommand): string {
  const flags = Object.entries<Option<unknown>>({ ...command.flags, ...COMMON_FLAGS }).map(([flag, option]) => {
    const defaultSuffix = option.placeholder && option.defaultText ? ` Default: ${option.defaultText}.` : '';
    return `  ${formatFlagSyntax(flag, option)}\n      ${option.description}${defaultSuffix}`;
  });
  return [COMMANDS[name]?.summary, '', `Usage: ${formatUsage(name, command)}`, '', ...flags].join('\n');
}
