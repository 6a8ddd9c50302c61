/** Below this, the default peak is small, and more major collections would only cost CPU time. */
const LARGE_RUN_COUNT = 20_000;

/**
 * Limits peak memory for a command that retains `runCount` runs. By default V8 grows its young generation by about
 * 100 MiB, and lets the old generation reach four times its live size between collections. Not set for every command,
 * because a changed flag invalidates the code cache of the modules that are loaded afterwards.
 */
export function limitHeapGrowth(runCount = 0): void {
  const { setFlagsFromString } = process.getBuiltinModule('node:v8');
  setFlagsFromString('--semi-space-growth-factor=1');
  if (runCount >= LARGE_RUN_COUNT) setFlagsFromString('--heap-growing-percent=10');
}
