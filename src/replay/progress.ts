import { formatInteger } from '../util/text.ts';

const BAR_WIDTH = 24;

export interface TaskProgress {
  /** Finished tasks, including the failed ones. */
  done: number;
  total: number;
  failed: number;
  elapsedMs: number;
}

function formatDuration(ms: number): string {
  const seconds = Math.ceil(ms / 1000);
  if (seconds < 90) return `${seconds} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

export function formatProgressBar({ done, total, failed, elapsedMs }: TaskProgress): string {
  const bar = '#'.repeat(Math.floor((BAR_WIDTH * done) / total)).padEnd(BAR_WIDTH, '-');
  const details = [`${formatInteger(done)}/${formatInteger(total)}`];
  if (failed > 0) details.push(`${formatInteger(failed)} failed`);
  if (done === total) details.push(`took ${formatDuration(elapsedMs)}`);
  else if (done > 0) details.push(`about ${formatDuration((elapsedMs * (total - done)) / done)} left`);
  return `[${bar}] ${details.join(', ')}`;
}

/** Returns a listener for append-only logs. It writes a line per 10% of progress, or after 60 s without one. */
export function createProgressLogger(write: (line: string) => void): (progress: TaskProgress) => void {
  let last = { decile: -1, elapsedMs: 0 };
  return (progress) => {
    const decile = Math.floor((10 * progress.done) / progress.total);
    if (decile === last.decile && progress.elapsedMs - last.elapsedMs < 60_000) return;
    last = { decile, elapsedMs: progress.elapsedMs };
    write(formatProgressBar(progress));
  };
}
