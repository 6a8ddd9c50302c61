import { expect, test } from 'vitest';
import { COMMANDS } from '../../src/cli/registry.ts';
import { VERSION } from '../../src/records/generated/constants.ts';
import { getProjectPath, runCli } from '../support/bundle.ts';

test('--version prints the version', async () => {
  expect(await runCli(['--version'])).toMatchObject({ code: 0, stdout: `${VERSION}\n` });
});

test.each(Object.keys(COMMANDS))('%s has help, with --dataset and --json', async (name) => {
  const { code, stdout } = await runCli([...name.split(' '), '--help']);
  expect(code).toBe(0);
  expect(stdout).toMatch(new RegExp(`Usage: reviewset ${name}.*--dataset DIR.*--json`, 's'));
});

test('help takes the name of a command', async () => {
  expect(await runCli(['help', 'export', 'csv'])).toEqual(
    expect.objectContaining({ code: 0, stdout: expect.stringContaining('Usage: reviewset export csv') }),
  );
});

test.each([
  [['reveiw'], 'Did you mean `review`?'],
  [['export', 'xlsx'], 'one of: ndjson, csv, parquet, sarif'],
  [['review', '--modle', 'openai/m'], 'Did you mean `--model`?'],
  [['review', '--base', '--json'], '--base needs a value'],
  [['review', '--api-key', 'secret'], 'OPENAI_API_KEY'],
  [['compare', 'alpha'], 'B is missing'],
  [['--json', 'report'], 'must be the first argument'],
  [['verify', 'extra'], 'Unexpected argument "extra"'],
])('%j exits 2 with a specific error', async (args, message) => {
  expect(await runCli(args)).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining(message) });
});

test.each(['report', 'match', 'verify', 'export csv'])('%s rejects a directory that is not a dataset', async (name) => {
  const result = await runCli([...name.split(' '), '--dataset', getProjectPath('schemas')]);
  expect(result).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining('holds no records') });
});
