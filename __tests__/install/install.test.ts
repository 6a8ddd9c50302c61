import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { getProjectPath, startProgram } from '../support/bundle.ts';
import { createSampleChange } from '../support/git.ts';
import { MODEL_KEY, PROVIDER_NAMES, startModelServer } from '../support/model-server.ts';
import { buildAnswerFinding } from '../support/records.ts';
import { createScratchDirectory } from '../support/scratch.ts';
import { waitForTriageUrl } from '../support/triage-page.ts';

const OLDEST_NODE = JSON.parse(readFileSync(getProjectPath('package.json'), 'utf8')).engines.node.replace('>=', '');

const runNpm = (cwd, ...args) => execFileSync('npm', args, { cwd, encoding: 'utf8', stdio: 'pipe' }).trim();

/** Returns the `bin` directory of the installed package. */
function installPackage(name, version) {
  const directory = createScratchDirectory();
  const manifest = { dependencies: { [name]: version }, allowScripts: { node: true } };
  writeFileSync(path.join(directory, 'package.json'), JSON.stringify(manifest));
  runNpm(directory, 'install');
  return path.join(directory, 'node_modules', name, 'bin');
}

const GIT_URL = `git+${pathToFileURL(getProjectPath('.git'))}`;

/** The arguments of the install command in `file`, with this checkout in place of the GitHub repository. */
function readInstallArguments(file) {
  const [, args] = /npm (install [^`\n]*github:[^`\s]+)/.exec(readFileSync(getProjectPath(file), 'utf8'));
  return args.split(' ').map((arg) => (arg.startsWith('github:') ? GIT_URL : arg));
}

const SOURCES = {
  'npm pack': (directory) => [
    'install',
    '--global',
    path.join(directory, runNpm(directory, 'pack', '--silent', getProjectPath(''))),
  ],
  'a git URL': () => readInstallArguments('README.md'),
};
const nodeDirectories = { [process.versions.node]: path.dirname(process.execPath) };
const model = await startModelServer({ findings: [buildAnswerFinding()] }, { key: MODEL_KEY });

beforeAll(() => {
  nodeDirectories[OLDEST_NODE] = installPackage('node', OLDEST_NODE);
});
afterAll(() => model.close());

test.each(['10.9.10', '11.21.3', '12.2.3'])("the README's install command works on npm %s", (version) => {
  const prefix = createScratchDirectory();
  const npmScript = path.join(installPackage('npm', version), 'npm-cli.js');
  const args = readInstallArguments('README.md');
  expect(readInstallArguments('docs/getting-started.md')).toEqual(args);
  execFileSync(process.execPath, [npmScript, ...args, '--prefix', prefix], { cwd: prefix, stdio: 'pipe' });
  const output = execFileSync(path.join(prefix, 'bin/reviewset'), ['--version'], { encoding: 'utf8' });
  expect(output).toMatch(/^\d+\.\d+\.\d+\n$/);
});

describe.each(Object.keys(SOURCES))('installed from %s', (source) => {
  const prefix = createScratchDirectory();
  beforeAll(() => {
    runNpm(prefix, ...SOURCES[source](createScratchDirectory()), '--prefix', prefix);
  });

  test('it includes the schemas and licence notices, and no other package', () => {
    const installed = path.join(prefix, 'lib/node_modules/reviewset');
    expect(readdirSync(installed).sort()).toEqual(['LICENSE', 'README.md', 'dist', 'package.json', 'schemas']);
    expect(readFileSync(path.join(installed, 'dist/licenses.txt'), 'utf8')).toContain('@actions/artifact');
  });

  test.each([OLDEST_NODE, process.versions.node])('it reviews, labels and reports on Node %s', async (version) => {
    const { directory: cwd } = createSampleChange();
    const PATH = [path.join(prefix, 'bin'), nodeDirectories[version], process.env.PATH].join(path.delimiter);
    const keys = ['OPENAI', 'ANTHROPIC', 'GEMINI', 'OPENAI_COMPATIBLE'].map((name) => [`${name}_API_KEY`, MODEL_KEY]);
    const startInstalled = (program, ...args) =>
      startProgram(program, args, { cwd, env: { PATH, ...Object.fromEntries(keys) } });
    const runReviewset = async (...args) => {
      const result = await startInstalled('reviewset', ...args, '--json').finished;
      expect(result.code, result.stderr).toBe(0);
      expect(result.stderr).not.toContain('Warning');
      return result.json();
    };
    expect((await startInstalled('node', '--version').finished).stdout.trim()).toBe(`v${version}`);

    for (const provider of PROVIDER_NAMES) {
      const run = await runReviewset('review', '--base=main', `--model=${provider}/m`, `--base-url=${model.baseUrl}`);
      expect(run).toMatchObject({ status: 'completed', findingCount: 1 });
      await runReviewset('label', `${run.runId}:1`, '--validity=true', '--author=maintainer');
    }

    const triage = startInstalled('reviewset', 'triage', '--author=maintainer');
    const url = await waitForTriageUrl(triage);
    expect(await (await fetch(url)).text()).toContain('page.js');
    expect((await fetch(`${url}page.js`)).status).toBe(200);
    triage.child.kill();
    await triage.finished;

    const { reviewers } = await runReviewset('report', '--output=report.html');
    expect(reviewers.map(({ findings }) => findings.true)).toEqual([1, 1, 1, 1]);
    expect(readFileSync(path.join(cwd, 'report.html'), 'utf8')).toContain('<svg');
    await runReviewset('export', 'parquet');
    expect(existsSync(path.join(cwd, 'reviewset-export/findings.parquet'))).toBe(true);
  });
});
