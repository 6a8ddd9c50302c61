import { setMaxListeners } from 'node:events';

/** Above a child process's 5 s to exit, and below the 7.5 s after which a runner sends its second cancel signal. */
const ABORT_GRACE_PERIOD_MS = 6500;

/**
 * Runs `task` with a signal that aborts when `parentSignal` does, or with `createTimeoutError()` at `deadline` (in
 * `Date.now()` terms). After an abort, rejects with the abort reason when `task` settles or the grace period ends.
 */
export async function runWithDeadline<T>(
  deadline: number,
  createTimeoutError: () => Error,
  parentSignal: AbortSignal,
  task: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  parentSignal.throwIfAborted();
  if (Date.now() >= deadline) throw createTimeoutError();
  const controller = new AbortController();
  const { signal } = controller;
  const timers = [setTimeout(() => controller.abort(createTimeoutError()), deadline - Date.now())];
  const forwardAbort = (): void => controller.abort(parentSignal.reason);
  setMaxListeners(0, parentSignal, signal);
  parentSignal.addEventListener('abort', forwardAbort);
  const gracePeriodEnd = new Promise<never>((_, reject) => {
    signal.addEventListener('abort', () => timers.push(setTimeout(reject, ABORT_GRACE_PERIOD_MS)));
  });
  try {
    return await Promise.race([task(signal), gracePeriodEnd]);
  } finally {
    for (const timer of timers) clearTimeout(timer);
    parentSignal.removeEventListener('abort', forwardAbort);
    signal.throwIfAborted();
  }
}
