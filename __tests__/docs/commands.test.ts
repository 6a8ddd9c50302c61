import { globSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { COMMANDS } from '../../src/cli/registry.ts';
import { getProjectPath, runCli } from '../support/bundle.ts';

/** Returns the arguments of each `reviewset` command in a shell block, without comments and pipelines. */
function listCommandLines(markdown: string): string[] {
  return [...markdown.matchAll(/^ *```sh\n([\s\S]*?)^ *```/gm)].flatMap(([, script]) =>
    [...script.replaceAll('\\\n', ' ').matchAll(/^ *reviewset +([a-z].*?)(?: [#|>].*)?$/gm)].map(([, line]) => line),
  );
}

const helpByCommand = new Map<string, Promise<string>>();

function readHelp(name: string): Promise<string> {
  const help = helpByCommand.get(name) ?? runCli([...name.split(' '), '--help']).then(({ stdout }) => stdout);
  helpByCommand.set(name, help);
  return help;
}

async function listUsageErrors(commandLine: string): Promise<string[]> {
  const name = Object.keys(COMMANDS).find((candidate) => `${commandLine} `.startsWith(`${candidate} `));
  if (name === undefined) return [`unknown command: ${commandLine}`];
  const flags = new Set((await readHelp(name)).match(/(?<=^ {2}--)[\w-]+/gm));
  return [...commandLine.replace(/"[^"]*"|'[^']*'/g, '').matchAll(/ --([\w-]+)/g)]
    .filter(([, flag]) => !flags.has(flag))
    .map(([, flag]) => `unknown flag: ${name} --${flag}`);
}

test('every documented command and flag exists', async () => {
  const commandLines = globSync(['README.md', 'docs/**/*.md'], { cwd: getProjectPath('') }).flatMap((file) =>
    listCommandLines(readFileSync(getProjectPath(file), 'utf8')),
  );
  expect(commandLines).toContain('export parquet');
  expect((await Promise.all(commandLines.map(listUsageErrors))).flat()).toEqual([]);
});

test('an unknown command or flag is detected', async () => {
  const markdown = '```sh\nreviewset reprot\nreviewset report --json \\\n  --absent   # --comment\n```\n';
  expect((await Promise.all(listCommandLines(markdown).map(listUsageErrors))).flat()).toEqual([
    'unknown command: reprot',
    'unknown flag: report --absent',
  ]);
});
