// The bundle's entry points. Each loads only its own chunks.
import { enableCompileCache } from './cli/user-cache.ts';

export async function cli(): Promise<void> {
  // The actions do not use it: a hosted runner would write the cache in every job and never read it.
  enableCompileCache();
  await (await import('./cli/main.ts')).main();
}

export async function reviewAction(): Promise<void> {
  await (await import('./action/review/main.ts')).main();
}

export async function reviewActionPost(): Promise<void> {
  await (await import('./action/review/post.ts')).main();
}

export async function collectAction(): Promise<void> {
  await (await import('./action/collect/main.ts')).main();
}

export async function replayAction(): Promise<void> {
  await (await import('./action/replay/replay.ts')).main();
}
