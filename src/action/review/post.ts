/** Runs at the end of every job, so it loads nothing unless the main step was killed. */
export async function main(): Promise<void> {
  if (!process.env.STATE_published) await (await import('./main.ts')).recoverRun();
}
