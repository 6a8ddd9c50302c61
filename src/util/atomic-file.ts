import { randomUUID } from 'node:crypto';
import { renameSync, rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';

/** Returns a unique temporary path in the directory of `target`. Dataset readers ignore its name. */
export function createStagingPath(target: string): string {
  return path.join(path.dirname(target), `.${randomUUID()}.tmp`);
}

/** Writes a temporary file and renames it, so that a crash never leaves `file` partially written. */
export function writeFileAtomically(file: string, content: string | Uint8Array): void {
  const staged = createStagingPath(file);
  try {
    writeFileSync(staged, content, { flush: true });
    renameSync(staged, file);
  } catch (error) {
    rmSync(staged, { force: true });
    throw error;
  }
}
