import { existsSync, globSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { formatAnchor } from '../../scripts/markdown-anchor.ts';
import { getProjectPath } from '../support/bundle.ts';
import { getVisibleText, toHtml } from '../support/gfm.ts';

const findProjectFiles = (...patterns: string[]): string[] => globSync(patterns, { cwd: getProjectPath('') });
const readProjectFile = (file: string): string => readFileSync(getProjectPath(file), 'utf8');
const htmlByFile = new Map(
  findProjectFiles('*.md', '{bench,docs,examples}/**/*.md').map((file) => [file, toHtml(readProjectFile(file))]),
);
const markdownFiles = [...htmlByFile.keys()];

function listAnchors(file: string): string[] {
  const headings = (htmlByFile.get(path.normalize(file)) ?? '').matchAll(/<h\d>(.*?)<\/h\d>/g);
  return [...headings].map(([, html]) => formatAnchor(getVisibleText(html)));
}

/** Returns the relative link and image targets in `html`, as paths from the project root with their anchors. */
function listTargets(file: string, html = htmlByFile.get(file) ?? ''): string[] {
  return [...html.matchAll(/<(?:a|img|source)\b[^>]*?\b(?:href|src|srcset)="([^"]*)"/g)]
    .map(([, url]) => decodeURI(url))
    .filter((url) => !URL.canParse(url))
    .map((url) => (url.startsWith('#') ? file + url : path.join(path.dirname(file), url)));
}

function isBrokenTarget(target: string): boolean {
  const [file, anchor] = target.split('#');
  // The licence files are written by `npm run bundle`, and scripts/check-fresh.ts checks dist/.
  if (file.startsWith(`dist${path.sep}`)) return false;
  return !existsSync(getProjectPath(file)) || (anchor !== undefined && !listAnchors(file).includes(anchor));
}

test('every relative link and anchor in the Markdown files resolves', () => {
  const brokenLinks = markdownFiles.flatMap((file) =>
    listTargets(file)
      .filter(isBrokenTarget)
      .map((target) => `${file}: ${target}`),
  );
  expect(brokenLinks).toEqual([]);
});

test('a missing file, anchor or image is detected, and code is ignored', () => {
  const markdown =
    '[a](security.md#forks) [b](absent.md) [c](security.md#absent) <img src="absent.png"> `[d](code.md)`';
  expect(listTargets('docs/page.md', toHtml(markdown)).filter(isBrokenTarget)).toEqual(
    ['docs/absent.md', 'docs/security.md#absent', 'docs/absent.png'].map((target) => path.normalize(target)),
  );
});

test('every page under docs/ is linked from another page', () => {
  const linkedFiles = new Set(
    markdownFiles.flatMap((file) =>
      listTargets(file)
        .map((target) => target.split('#')[0])
        .filter((target) => target !== file),
    ),
  );
  expect(findProjectFiles('docs/**/*.md').filter((file) => !linkedFiles.has(file))).toEqual([]);
});

test('every page that source code or an example names exists', () => {
  const brokenPaths = findProjectFiles('{src,scripts,bench}/**/*.ts', 'examples/**/*.{ts,yml}').flatMap((file) =>
    (readProjectFile(file).match(/(?<![\w/])docs\/[\w/-]+\.md(?:#[\w-]+)?/g) ?? [])
      .filter(isBrokenTarget)
      .map((target) => `${file}: ${target}`),
  );
  expect(brokenPaths).toEqual([]);
});
