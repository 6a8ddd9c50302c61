import assert from 'node:assert';
import { runCli } from '../../__tests__/support/bundle.ts';
import { createRepository, runGitSync } from '../../__tests__/support/git.ts';
import { createScratchDirectory } from '../../__tests__/support/scratch.ts';
import {
  type BenchmarkResult,
  buildCliRun,
  measureNodeStartup,
  measureScript,
  measureSource,
  scaleCount,
} from '../measure.ts';

const COMMIT_COUNT = scaleCount(3000);
const FILE_COUNT = 60;
const LINE_COUNT = 300;
const FIX_INTERVAL = 7;

/** Each commit rewrites 8 lines of one file. Every seventh is a fix of one line of the commit 3 before it. */
function createHistory(): { directory: string; fixedLocations: [path: string, line: number][] } {
  const { directory } = createRepository();
  const buildLine = (seed: number, line: number): string =>
    `const value${seed}_${line} = compute${seed % 97}(input, ${line});`;
  const files = Array.from({ length: FILE_COUNT }, (_, file) =>
    Array.from({ length: LINE_COUNT }, (_, line) => buildLine(file, line)),
  );
  const formatData = (text: string): string => `data ${text.length}\n${text}\n`;
  const formatFile = (file: number): string =>
    `M 100644 inline src/${file}.js\n${formatData(`${files[file]?.join('\n')}\n`)}`;
  const fixedLocations: [string, number][] = [];
  const commits = Array.from({ length: COMMIT_COUNT }, (_, index) => {
    const isFix = index > 0 && index % FIX_INTERVAL === 0;
    const seed = isFix ? index - 3 : index;
    const [file, start] = [seed % FILE_COUNT, (seed * 37) % (LINE_COUNT - 8)];
    const lines = Array.from({ length: isFix ? 1 : 8 }, (_, offset) => buildLine(FILE_COUNT + index, start + offset));
    files[file]?.splice(start, lines.length, ...lines);
    if (isFix) fixedLocations.unshift([`src/${file}.js`, start + 1]);
    const committer = `committer contributor <contributor@example.com> ${1_600_000_000 + index * 20_000} +0000`;
    const changes = index === 0 ? files.map((_, other) => formatFile(other)).join('') : formatFile(file);
    return `commit refs/heads/main\n${committer}\n${formatData(`${isFix ? 'fix' : 'feat'}: compute value ${seed}`)}${changes}`;
  });
  runGitSync(directory, ['fast-import', '--quiet'], commits.join(''));
  return { directory, fixedLocations };
}

export async function* runBenchmarks(): AsyncGenerator<BenchmarkResult> {
  const { directory: cwd, fixedLocations } = createHistory();
  const gitCommands = `
    import { execFile } from 'node:child_process';
    import { availableParallelism } from 'node:os';
    const git = (args, input) => new Promise((resolve, reject) => {
      const options = { cwd: ${JSON.stringify(cwd)}, maxBuffer: 2 ** 30 };
      execFile('git', args, options, (error, stdout) => (error ? reject(error) : resolve(stdout))).stdin.end(input);
    });
    const commits = (await git(['log', '--format=%H %P %s'])).trim().split('\\n').map((line) => line.split(' '));
    await git(['diff-tree', '--stdin', '-r', '-M', '-U0'], commits.map(([sha]) => sha + '\\n').join(''));
    const locations = ${JSON.stringify(fixedLocations)};
    const fixes = commits.filter((fields) => fields[2] === 'fix:').map(([, parent], index) => [parent, ...locations[index]]);
    await Promise.all(Array.from({ length: Math.min(8, availableParallelism()) }, async () => {
      for (let fix; (fix = fixes.pop()); ) {
        const [parent, path, line] = fix;
        await git(['blame', '--porcelain', '-w', '-M', '-L' + Math.max(1, line - 40) + ',' + (line + 41), parent, '--', path]);
      }
    }));`;
  let dataset = '';
  const measurement = await measureScript(() => {
    dataset = createScratchDirectory();
    return buildCliRun(['mine', '--dataset', dataset], { cwd });
  }, 1);
  const name = `mine, ${COMMIT_COUNT} commits with ${fixedLocations.length} fixes`;
  const baseline = await measureSource('git log, diff-tree and a blame for each fix', gitCommands, 1);
  yield { name, measurement, baseline, maxRatio: 2, maxMiB: 300 };

  assert.match(
    (await runCli(['mine', '--dataset', dataset], { cwd })).stdout,
    /no new commits.*\b[1-9]\d* candidates/s,
  );
  const repeated = await measureScript(() => buildCliRun(['mine', '--dataset', dataset], { cwd }));
  yield { name: `${name}, again`, measurement: repeated, baseline: await measureNodeStartup() };
}
