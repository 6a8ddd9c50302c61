export type Environment = Readonly<Record<string, string | undefined>>;

/** Process-level dependencies, supplied by the CLI or the action. No other module reads `process.env`. */
export interface Host {
  env: Environment;
  /** Parent of temporary directories. The code that creates one removes it. */
  temporaryDirectory: string;
  /** Persistent cache for installed reviewer programs. */
  cacheDirectory: string;
  /** Aborted on SIGINT or SIGTERM. */
  signal: AbortSignal;
  /** Logs a progress message or warning. The implementation escapes untrusted text in `message`. */
  notify: (message: string) => void;
}

/** Returns the trimmed value of the first of `names` that is not blank, or null. */
export function getFirstVariable(env: Environment, ...names: readonly string[]): string | null {
  return names.map((name) => env[name]?.trim()).find(Boolean) ?? null;
}
