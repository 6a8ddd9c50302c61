// A hosted runner starts with nothing installed. This case needs the npm registry, and Linux for the namespace.
import { execFileSync } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { createCleanEnvironment, getProjectPath } from '../../__tests__/support/bundle.ts';
import { buildNumberedLines, createRepositoryWithChange } from '../../__tests__/support/git.ts';
import { buildNamespaceCommand } from '../../__tests__/support/loopback.ts';
import { buildAnswerFinding } from '../../__tests__/support/records.ts';
import { startScenario } from '../../__tests__/support/scenario.ts';
import { createScratchDirectory } from '../../__tests__/support/scratch.ts';
import { ensureInstalled, type PinnedPackage } from '../../src/reviewers/agent.ts';
import { CLAUDE_PACKAGE } from '../../src/reviewers/claude.ts';
import { CODEX_PACKAGE } from '../../src/reviewers/codex.ts';
import { type BenchmarkResult, computeMedian, measureScript, scaleCount } from '../measure.ts';

const RUNS = scaleCount(3);
const AGENT_PACKAGES: [PinnedPackage, string][] = [
  [CLAUDE_PACKAGE, 'anthropic/claude-sonnet-4-5'],
  [CODEX_PACKAGE, 'openai/gpt-5.5'],
];

async function timeInstallAndReview(pinned: PinnedPackage, model: string, patchFile: string): Promise<number> {
  const cacheRoot = createScratchDirectory();
  const env = { ...process.env, NPM_CONFIG_CACHE: path.join(cacheRoot, 'npm') };
  const { signal } = new AbortController();
  const startedAt = performance.now();
  await ensureInstalled(pinned, {
    env,
    temporaryDirectory: cacheRoot,
    cacheDirectory: cacheRoot,
    signal,
    notify: () => {},
  });
  const installMs = performance.now() - startedAt;
  const args = [getProjectPath('bench/time-agent.ts'), pinned.name, model, cacheRoot, patchFile];
  const runMs = Number(
    execFileSync(...buildNamespaceCommand(process.execPath, args), { env: createCleanEnvironment() }),
  );
  rmSync(cacheRoot, { recursive: true });
  return installMs + runMs;
}

export async function* runBenchmarks(): AsyncGenerator<BenchmarkResult> {
  if (process.platform !== 'linux') return;
  const change = createRepositoryWithChange({}, { 'src/cart.js': buildNumberedLines('const total = price *', 760) });
  const patchFile = path.join(createScratchDirectory(), 'change.patch');
  writeFileSync(patchFile, change.git('diff', change.base, change.head));

  // Each start has a new home and temporary directory, and fetches the commits itself.
  const scenario = await startScenario({ change, reply: { findings: [buildAnswerFinding()] } });
  for (const [pinned, model] of AGENT_PACKAGES) {
    const measurement = await measureScript(() => scenario.job().step('main'));
    const times = [];
    for (let run = 0; run < RUNS; run++) times.push(await timeInstallAndReview(pinned, model, patchFile));
    const baseline = { name: `installing and running ${pinned.name} ${pinned.version}`, ms: computeMedian(times) };
    yield {
      name: 'action from cold: fetch, 20 KiB review, comment and artifact',
      measurement,
      baseline,
      maxRatio: 1 / 12,
    };
  }
  await scenario.close();
}
