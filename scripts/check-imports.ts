// Fails on an import cycle, and on an import that points down the list of layers in docs/architecture.md.
import { globSync, readFileSync } from 'node:fs';
import path from 'node:path';
import ts from 'typescript';

const LAYERS = [
  'util',
  'records',
  'options',
  'render',
  'process',
  'diff',
  'sarif',
  'stats',
  'git',
  'llm',
  'labels',
  'matching',
  'dataset',
  'github',
  'reviewers',
  'review',
  'evaluation',
  'mining',
  'suite',
  'replay',
  'judge',
  'collect',
  'sync',
  'exporters',
  'importers',
  'setup',
  'web',
  'action',
  'cli',
  'index.ts',
];
const PURE_LAYERS = ['records', 'options', 'diff', 'stats', 'labels', 'matching'];
const PUBLIC_DATASET_MODULES = ['index', 'filter', 'manual-labels', 'run-zip', 'edits', 'match', 'verify'];
const IO_MODULE = /^node:(fs|child_process|https?|net)\b/;

const getLayer = (file: string): string => path.relative('src', file).split(path.sep)[0] ?? '';
const resolveImport = (file: string, specifier: string): string => path.join(path.dirname(file), specifier);

function getViolation(file: string, specifier: string): string | null {
  const layer = getLayer(file);
  if (specifier === '@actions/core' && layer !== 'action') return 'only action/ may import it';
  if (IO_MODULE.test(specifier) && PURE_LAYERS.includes(layer)) return `${layer}/ does no I/O`;
  if (!specifier.startsWith('.')) return null;
  const target = getLayer(resolveImport(file, specifier));
  if (
    target === 'dataset' &&
    layer !== 'dataset' &&
    !PUBLIC_DATASET_MODULES.includes(path.basename(specifier, '.ts'))
  ) {
    return 'that module is private to dataset/; use dataset/index.ts';
  }
  return LAYERS.indexOf(target) > LAYERS.indexOf(layer) ? `${target}/ is below ${layer}/` : null;
}

/** Depth-first search; returns one description per back edge. */
function findCycles(specifiersByFile: Map<string, string[]>): string[] {
  const visited = new Set<string>();
  function visitFile(file: string, ancestors: string[]): string[] {
    if (ancestors.includes(file)) {
      return [`import cycle: ${[...ancestors.slice(ancestors.indexOf(file)), file].join(' -> ')}`];
    }
    if (visited.has(file)) return [];
    visited.add(file);
    return (specifiersByFile.get(file) ?? [])
      .filter((specifier) => specifier.startsWith('.'))
      .flatMap((specifier) => visitFile(resolveImport(file, specifier), [...ancestors, file]));
  }
  return [...specifiersByFile.keys()].flatMap((file) => visitFile(file, []));
}

const specifiersByFile = new Map(
  globSync('src/**/*.{ts,tsx}').map((file) => [
    file,
    ts.preProcessFile(readFileSync(file, 'utf8')).importedFiles.map(({ fileName }) => fileName),
  ]),
);
const errors = [...specifiersByFile].flatMap(([file, specifiers]) => {
  if (!LAYERS.includes(getLayer(file))) return [`${file} is in no known layer`];
  return specifiers.flatMap((specifier) => {
    const violation = getViolation(file, specifier);
    return violation ? [`${file} imports ${specifier}: ${violation}`] : [];
  });
});
errors.push(...findCycles(specifiersByFile));

for (const error of errors) console.error(error);
process.exitCode = errors.length > 0 ? 1 : 0;
