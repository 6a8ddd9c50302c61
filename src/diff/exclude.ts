import picomatch from 'picomatch';

/** Omits `*-lock.yml` and similar globs, which would match a workflow named issue-lock.yml. */
const LOCK_FILES = [
  '*.lock',
  '*.lockb',
  '*.lockfile',
  '{packages,project}.lock.json',
  '.terraform.lock.hcl',
  'package-lock.json',
  'packages-lock.json',
  'pnpm-lock.yaml',
  'conda-lock.yml',
  'npm-shrinkwrap.json',
  'go.sum',
  'go.work.sum',
  'Package.resolved',
];
/** Conventional roots of a JavaScript package. Elsewhere, `dist/` and `node_modules/` often contain source code. */
const PACKAGE_ROOTS = ['', '**/{packages,apps,actions}/*/', '**/packages/@*/*/', '**/{client,frontend,ui,web}/'];
/** Not `build/`, `out/` or `vendor/`, and no file type in `dist/` that a bundler does not emit. */
const BUILD_OUTPUT = [
  '*.min.{js,mjs,css}',
  '*.{js,mjs,cjs,css,ts}.map',
  '.pnp.{js,cjs,loader.mjs,data.json}',
  ...PACKAGE_ROOTS.flatMap((root) => [`${root}dist/**/*.{js,mjs,cjs,css,d.ts,d.mts,d.cts}`, `${root}node_modules/**`]),
];
const DEFAULT_GLOBS = [...LOCK_FILES, ...BUILD_OUTPUT];
/** Defaults of release 1.0.0, which stored patches record as the `reason` of an excluded file. */
const FORMER_DEFAULT_GLOBS = ['dist/', 'node_modules/', '.pnp.*', '*.lock.{json,hcl}'];

/**
 * Strips the YAML dashes and quotes that a multi-line input retains. Converts `\` to `/`, unless it escapes a bracket.
 */
function normalizeGlob(input: string): string {
  return input
    .replace(/^-\s+/, '')
    .replace(/^(['"])(.+)\1$/, '$2')
    .replace(/\\(?![[\]{}()])/g, '/');
}

/** Expands the keywords `default` and `none` in `exclude`. The result is sorted and has no duplicates. */
export function expandExcludeGlobs(exclude: readonly string[]): string[] {
  const globs = exclude.map(normalizeGlob).flatMap((glob) => {
    if (glob.toLowerCase() === 'none') return [];
    return glob.toLowerCase() === 'default' ? DEFAULT_GLOBS : [glob];
  });
  return [...new Set(globs)].sort();
}

/** True if `exclude` contains the default globs, and `glob` is or was one of them. */
export function isDefaultExclusion(glob: string, exclude: readonly string[]): boolean {
  if (!DEFAULT_GLOBS.includes(glob) && !FORMER_DEFAULT_GLOBS.includes(glob)) return false;
  const globs = expandExcludeGlobs(exclude);
  return DEFAULT_GLOBS.every((defaultGlob) => globs.includes(defaultGlob));
}

/** As in .gitignore, a glob with no inner slash matches at any depth, and a directory matches its contents. */
function compileGlob(glob: string): RegExp {
  // Picomatch would parse the parentheses in app/(shop)/ as a regular expression group.
  const name = glob.replace(/^\.?\/|\/$/g, '').replace(/(?<!\\)[()|]/g, '\\$&') || '**';
  const options = { dot: true, nonegate: true, noextglob: true, windows: false, fastpaths: false, contains: true };
  const start = /\/./.test(glob) ? '^' : '(?:^|/)';
  // A default glob matches files only: `*.lock` must not exclude com.example.lock/Mutex.java.
  const end = glob.endsWith('/') ? '/' : DEFAULT_GLOBS.includes(glob) ? '$' : '(?:/|$)';
  return new RegExp(`${start}(?:${picomatch.makeRe(name, options).source})${end}`, 's');
}

const patternCache = new Map<string, RegExp>();

function getGlobPattern(glob: string): RegExp {
  const pattern = patternCache.get(glob) ?? compileGlob(glob);
  patternCache.set(glob, pattern);
  return pattern;
}

/**
 * Returns a function that gives the glob that excludes a path, or null. A `!` glob takes precedence in any position.
 */
export function createExclusionMatcher(exclude: readonly string[]): (path: string) => string | null {
  const globs = expandExcludeGlobs(exclude);
  const negatedPatterns = globs.filter((glob) => glob.startsWith('!')).map((glob) => getGlobPattern(glob.slice(1)));
  const excludePatterns = globs
    .filter((glob) => !glob.startsWith('!'))
    .map((glob) => ({ glob, pattern: getGlobPattern(glob) }));
  return (path) => {
    const match = excludePatterns.find(({ pattern }) => pattern.test(path));
    return match && !negatedPatterns.some((pattern) => pattern.test(path)) ? match.glob : null;
  };
}
