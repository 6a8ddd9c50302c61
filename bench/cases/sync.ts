// Compares verify, import run and sync with the equivalent I/O in plain Node or git.
import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import { runGitSync } from '../../__tests__/support/git.ts';
import { createScratchDirectory } from '../../__tests__/support/scratch.ts';
import { buildZip, readZipEntries } from '../../__tests__/support/zip.ts';
import { listRunDirectories } from '../../src/dataset/layout.ts';
import { type BenchmarkResult, buildCliRun, measureScript, measureSource, selectSizes } from '../measure.ts';
import { BASELINE_PRELUDE, createRunDataset } from '../synthetic-data.ts';

function createEmptyRemote(): string {
  const directory = createScratchDirectory();
  runGitSync(directory, ['init', '--quiet', '--bare']);
  return pathToFileURL(directory).href;
}

export async function* runBenchmarks(): AsyncGenerator<BenchmarkResult> {
  for (const [runs, repeats] of selectSizes<[number, number]>([1, 9], [2000, 3])) {
    const dataset = createRunDataset(runs);
    const measureCase = async (
      job: string,
      args: () => string[],
      baselineName: string,
      source: string,
    ): Promise<BenchmarkResult> => ({
      name: `${job}, ${runs === 1 ? '1 run' : `${runs} runs`}`,
      measurement: await measureScript(() => buildCliRun(args()), repeats),
      baseline: await measureSource(
        baselineName,
        `${BASELINE_PRELUDE}const dataset = ${JSON.stringify(dataset)};${source}`,
        repeats,
      ),
      maxRatio: 2,
    });
    const eachRun = `for (const run of fs.readdirSync(dataset + '/runs'))`;

    const hash = `import { hash } from 'node:crypto';
      ${eachRun} for (const [, bytes] of readFiles(dataset + '/runs/' + run)) hash('sha256', bytes);`;
    yield await measureCase('verify', () => ['verify', '--dataset', dataset], 'read and hash the files', hash);

    const copy = `const to = createTempDirectory(); ${eachRun} {
      fs.mkdirSync(to + '/' + run);
      for (const [name, bytes] of readFiles(dataset + '/runs/' + run)) fs.writeFileSync(to + '/' + run + '/' + name, bytes);
    }`;
    const zip = path.join(createScratchDirectory(), 'runs.zip');
    writeFileSync(
      zip,
      buildZip(listRunDirectories(dataset).flatMap((run) => readZipEntries(run, `runs/${path.basename(run)}/`))),
    );
    const unzip = `import { inflateRawSync } from 'node:zlib';
      const [zip, to] = [fs.readFileSync(${JSON.stringify(zip)}), createTempDirectory()];
      for (let at = 0; zip.readUInt32LE(at) === 0x04034b50; ) {
        const start = at + 30 + zip.readUInt16LE(at + 26);
        const file = to + '/' + zip.toString('utf8', at + 30, start);
        at = start + zip.readUInt32LE(at + 18);
        if (file.endsWith('/change.patch')) fs.mkdirSync(file.replace('/change.patch', ''), { recursive: true });
        fs.writeFileSync(file, inflateRawSync(zip.subarray(start, at)));
      }`;
    const buildImportArgs = (sourcePath: string) => (): string[] => [
      'import',
      'run',
      sourcePath,
      '--dataset',
      createScratchDirectory(),
    ];
    yield await measureCase('import run, directory', buildImportArgs(dataset), 'copy the files', copy);
    yield await measureCase('import run, zip', buildImportArgs(zip), 'unzip', unzip);

    let remote = '';
    // The generated runs name commits that no remote has.
    const sync = (directory: string): string[] => [
      'sync',
      '--include-unpushed',
      '--dataset',
      directory,
      '--remote',
      remote,
    ];
    const buildFirstPushArgs = (): string[] => {
      remote = createEmptyRemote();
      return sync(dataset);
    };
    const push = `const [own, remote] = [createTempDirectory(), createTempDirectory()];
      for (const directory of [own, remote]) git('init', '--bare', directory);
      for (const args of [['add', '-f', 'runs'], ['commit', '-m', 'Add'], ['push', 'file://' + remote, 'HEAD']]) {
        git('-C', dataset, '--git-dir', own, '--work-tree', '.', ...args);
      }`;
    yield await measureCase('sync, first push', buildFirstPushArgs, 'git add, commit and push', push);
    const clone = `git('clone', '--branch', 'reviewset-data', '${remote}', createTempDirectory());`;
    yield await measureCase('sync, first pull', () => sync(createScratchDirectory()), 'git clone', clone);

    const checkout = createScratchDirectory();
    runGitSync(checkout, ['clone', '--quiet', '--branch', 'reviewset-data', remote, '.']);
    const pullAndStatus = `for (const command of ['pull', 'status']) git('-C', ${JSON.stringify(checkout)}, command);`;
    yield await measureCase('sync, nothing new', () => sync(dataset), 'git pull and status', pullAndStatus);
  }
}
