/** Bad usage or input (exit 2). The message names the cause and the remedy. */
export class InputError extends Error {
  override name = 'InputError';
}

/** A record was written by a later release. It is not damaged, so readers stop instead of skipping it. */
export class UnsupportedVersionError extends InputError {}

export function getErrorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function hasErrorCode(error: unknown, ...codes: string[]): boolean {
  return error instanceof Error && 'code' in error && codes.includes(String(error.code));
}

/** Whether `error` is ENOSPC or EDQUOT, either from Node or quoted from a child process such as git. */
export function isDiskFullError(error: unknown): boolean {
  if (hasErrorCode(error, 'ENOSPC', 'EDQUOT')) return true;
  // libuv on Node 20 has no name for EDQUOT, which is errno 122 on Linux and 69 on macOS.
  return /\bENOSPC\b|no space left on device|dis[ck] quota exceeded|system error -(122|69)\b/i.test(
    getErrorMessage(error),
  );
}

/** Returns the result of `operation`. If it throws an InputError, passes the message to `onError` and returns null. */
export function captureInputError<T>(operation: () => T, onError: (message: string) => void): T | null {
  try {
    return operation();
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    onError(error.message);
    return null;
  }
}
