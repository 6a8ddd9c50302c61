// Writes dist/: one ncc bundle with lazy chunks, a small entry file for the CLI and each action step, and the page.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import ncc from '@vercel/ncc';
import { minifySync } from 'rolldown/utils';
import { bundlePage } from './bundle-page.ts';

const ENTRIES = {
  'cli.js': 'cli',
  'review.js': 'reviewAction',
  'review-post.js': 'reviewActionPost',
  'collect.js': 'collectAction',
  'replay.js': 'replayAction',
};

function writeDistFile(name: string, content: string | Buffer, mode = 0o644): void {
  mkdirSync(path.dirname(`dist/${name}`), { recursive: true });
  writeFileSync(`dist/${name}`, content, { mode });
}

/** ncc would minify only the entry. Short ASCII source is also quicker for Node to load, and takes half the memory. */
function minifySource(name: string, source: string | Buffer): string | Buffer {
  if (!name.endsWith('.js')) return source;
  // Some libraries tell their errors apart by class name.
  const keepNames = { class: true, function: false };
  const options = {
    module: true,
    compress: { keepNames, target: 'node20' },
    mangle: { keepNames },
    codegen: { asciiOnly: true },
  };
  const { code, errors } = minifySync(name, source.toString(), options);
  if (errors[0]) throw new Error(`${name}: ${errors[0].message}`);
  return code;
}

const { code, assets } = await ncc(path.resolve('src/index.ts'), {
  cache: false,
  license: 'licenses.txt',
  quiet: true,
  transpileOnly: true,
});
const page = await bundlePage();

rmSync('dist', { recursive: true, force: true });
writeDistFile('index.js', minifySource('index.js', code));
for (const [name, { source }] of Object.entries<{ source: Buffer }>(assets))
  writeDistFile(name, minifySource(name, source));
for (const [name, content] of Object.entries(page)) writeDistFile(`page/${name}`, content);
for (const [name, start] of Object.entries(ENTRIES)) {
  writeDistFile(name, `#!/usr/bin/env node\nimport { ${start} } from './index.js';\n\nawait ${start}();\n`, 0o755);
}
