import { mkdirSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { createScratchDirectory } from './scratch.ts';

/** Writes each value as JSON, under its relative path, into a new directory. */
export function createJsonDirectory(files) {
  const directory = createScratchDirectory();
  for (const [name, value] of Object.entries(files)) {
    if (value === undefined) continue;
    mkdirSync(path.dirname(path.join(directory, name)), { recursive: true });
    writeFileSync(path.join(directory, name), JSON.stringify(value));
  }
  return directory;
}

/** A synthetic directory in the Martian benchmark's layout. `judges` is `{name: {candidates, evaluations}}`. */
export function createMartianDirectory(golden, judges) {
  const results = Object.entries(judges).flatMap(([judge, { candidates, evaluations }]) => [
    [`results/${judge}/candidates.json`, candidates],
    [`results/${judge}/evaluations.json`, evaluations],
  ]);
  return createJsonDirectory({ 'golden_comments/shop.json': golden, ...Object.fromEntries(results) });
}

/** A synthetic directory in AACR's layout. */
export function createAacrDirectory(positive, negative) {
  return createJsonDirectory({ 'positive_samples.json': positive, 'negative_samples.json': negative });
}
