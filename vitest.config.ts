import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

/** Suites that need more than Node and git. Each has an npm script of its own. */
const HEAVY_SUITES = ['agents', 'servers', 'browser', 'workflows', 'benchmarks', 'install'];
const shared = { setupFiles: ['__tests__/support/setup.ts'], testTimeout: 120_000, hookTimeout: 300_000 };

export default defineConfig({
  test: {
    // Many tests wait for a timeout or a backoff, during which the extra workers use the cores.
    maxWorkers: availableParallelism() + 2,
    projects: [
      {
        test: {
          name: 'main',
          include: ['__tests__/**/*.test.ts'],
          exclude: HEAVY_SUITES.map((suite) => `__tests__/${suite}/**`),
          // A worker imports each module once, so a support module must not hold a scratch directory or a hook.
          isolate: false,
          ...shared,
        },
      },
      ...HEAVY_SUITES.map((name) => ({ test: { name, include: [`__tests__/${name}/**/*.test.ts`], ...shared } })),
    ],
  },
});
