const EXIT_CODES = { SIGHUP: 129, SIGINT: 130, SIGTERM: 143 } as const;

export interface Cancellation {
  signal: AbortSignal;
  /** The conventional exit code (128 + signal number) of the first signal received, or null. */
  getExitCode(): number | null;
  /** Removes the signal handlers, restoring the default behaviour. */
  stopWatching(): void;
}

/**
 * Aborts `signal` on SIGHUP, SIGINT or SIGTERM. SIGHUP is included because detached children do not receive it. Later
 * signals are ignored: a runner sends a second one while the run is being finalised.
 */
export function watchSignals(): Cancellation {
  const controller = new AbortController();
  let exitCode: number | null = null;
  const cancel = (name: keyof typeof EXIT_CODES): void => {
    exitCode ??= EXIT_CODES[name];
    controller.abort(new Error(`Cancelled by ${name}.`));
  };
  const names = Object.keys(EXIT_CODES);
  for (const name of names) process.on(name, cancel);
  return {
    signal: controller.signal,
    getExitCode: () => exitCode,
    stopWatching() {
      for (const name of names) process.off(name, cancel);
    },
  };
}
