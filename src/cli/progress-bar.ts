import { createProgressLogger, formatProgressBar, type TaskProgress } from '../replay/progress.ts';
import type { Host } from '../util/host.ts';

const CLEAR_LINE = '\r\x1b[K';

interface ProgressDisplay {
  /** `notify` clears the progress bar before it prints. */
  host: Host;
  onProgress: (progress: TaskProgress) => void;
}

/** Shows progress on stderr while `task` runs: redrawn on a TTY, otherwise logged line by line. */
export async function runWithProgressBar<T>(host: Host, task: (display: ProgressDisplay) => Promise<T>): Promise<T> {
  const { stderr } = process;
  if (!stderr.isTTY || host.env.TERM === 'dumb') return task({ host, onProgress: createProgressLogger(host.notify) });
  // CLEAR_LINE cannot erase a wrapped line, so truncate to the terminal width.
  const drawLine = (bar: string): void => void stderr.write(CLEAR_LINE + bar.slice(0, (stderr.columns || 80) - 1));
  const notify = (message: string): void => {
    drawLine('');
    host.notify(message);
  };
  try {
    return await task({ host: { ...host, notify }, onProgress: (progress) => drawLine(formatProgressBar(progress)) });
  } finally {
    drawLine('');
  }
}
