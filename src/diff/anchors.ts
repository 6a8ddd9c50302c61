// Locates a reported path and line in a patch.
import type { Finding } from '../records/types.ts';
import { type PatchFile, parseHunkLines } from './patch.ts';

export type Anchoring = Pick<Finding, 'anchor' | 'anchoredAt'>;

interface FileIndex {
  side: 'base' | 'head';
  anchorsByLine: Map<number | null, 'added' | 'context'>;
}

/** A deleted file has no new side, so its removed lines are indexed. */
function indexLines(sections: readonly PatchFile[]): FileIndex {
  const lines = sections.flatMap((file) => file.hunks.flatMap(parseHunkLines));
  if (sections.length > 0 && sections.every(({ status }) => status === 'deleted'))
    return { side: 'base', anchorsByLine: new Map(lines.map(({ oldLine }) => [oldLine, 'context'])) };
  const entries = lines.flatMap(({ kind, newLine }) => (kind === 'removed' ? [] : [[newLine, kind] as const]));
  return { side: 'head', anchorsByLine: new Map(entries) };
}

function normalizePath(path: string): string {
  return path
    .trim()
    .replaceAll('\\', '/')
    .replace(/^(\.?\/)+/, '');
}

const ABSOLUTE_PATH = /^(\/|\w:[\\/])/;

/** Returns a function that anchors a reported location. `otherPaths` are changed files outside the patch. */
export function createAnchorResolver(
  files: readonly PatchFile[],
  otherPaths: readonly string[] = [],
): (path: string, line: number) => Anchoring {
  const sectionsByPath = new Map<string, PatchFile[]>(otherPaths.map((path) => [path, []]));
  for (const file of files) sectionsByPath.set(file.path, [...(sectionsByPath.get(file.path) ?? []), file]);
  const indexesByPath = new Map<string, FileIndex>();

  function getIndex(path: string): FileIndex {
    const index = indexesByPath.get(path) ?? indexLines(sectionsByPath.get(path) ?? []);
    indexesByPath.set(path, index);
    return index;
  }

  function findChangedPath(reportedPath: string, line: number): string | undefined {
    const name = normalizePath(reportedPath);
    const samePath = [reportedPath, name, name.replace(/^[ab]\//, '')].find((path) => sectionsByPath.has(path));
    if (samePath !== undefined) return samePath;
    const isAbsolute = ABSOLUTE_PATH.test(reportedPath);
    const [candidate, otherCandidate] = [...sectionsByPath.keys()].filter(
      (path) => path.endsWith(`/${name}`) || (isAbsolute && name.endsWith(`/${path}`)),
    );
    // A suffix can also be the path of an unchanged file, so the line must confirm it.
    return candidate && !otherCandidate && getIndex(candidate).anchorsByLine.has(line) ? candidate : undefined;
  }

  return (reportedPath, line) => {
    const path = findChangedPath(reportedPath, line);
    if (path === undefined) return { anchor: 'unknown_file' };
    const { side, anchorsByLine } = getIndex(path);
    const anchor = anchorsByLine.get(line) ?? 'outside_diff';
    return path === reportedPath && side === 'head' ? { anchor } : { anchor, anchoredAt: { path, side } };
  };
}
